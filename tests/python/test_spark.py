"""The data source on real Spark, with two executor processes, against one machine's answers."""

import datetime as dt
import glob
import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import xarray as xr

import querna

pytest.importorskip("pyspark")
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

import querna.spark
from querna.spark._table import Table

ODD = 'v "x"; --'


@pytest.fixture(scope="module")
def spark(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SparkSession]:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, SPARK_SCALA_VERSION="2.13")
    builder = SparkSession.builder.master("local-cluster[2,1,1024]")
    for name, value in {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.cores.max": "2",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }.items():
        builder = builder.config(name, value)
    spark = builder.getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    querna.spark.register(spark)
    yield spark
    spark.stop()


@pytest.fixture(scope="module")
def grids(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Three files whose coordinates are unsorted, repeated and NULL, and whose types differ."""
    folder = tmp_path_factory.mktemp("it's [odd]")
    for number, (days, dtype) in enumerate([(7, "u1"), (1, "i2"), (2, "u1")]):
        values = np.resize([0.1, -0.0, 0.0, np.nan, np.inf, 2.5, -1.0], (days, 5)).astype("f4")
        dataset = xr.Dataset(
            {
                ODD: (("time", "x"), values, {}, {"chunksizes": (min(days, 2), 2), "_FillValue": -1.0}),
                "count": (("time", "x"), (np.arange(days * 5) * 7).reshape(days, 5).astype(dtype)),
                "name": ("x", ["it's", "50%", "a_b", "é", ""]),
            },
            {"time": np.datetime64("2024-01-09", "s") - np.arange(days) // 2 * 86_400, "x": [3, 1, np.nan, 1, 2]},
        )
        dataset.to_netcdf(folder / f"{number}.nc")
    return folder


def load(spark: SparkSession, path: Any, **options: Any) -> DataFrame:
    return spark.read.format("querna").options(**options).load(path if isinstance(path, list) else str(path))


def in_order(rows: Any) -> list[str]:
    return sorted(repr(tuple(row)) for row in rows)


@pytest.mark.parametrize("splits", [1, 2, 3, 5, 17, 100])
def test_splits_hold_each_cell_once(grids: Path, splits: int, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(grids)
    table = Table({"path": "*.nc", "splits": str(splits), "filename": "true"})
    rows = [row for split in table.splits() for row in table.query(split, threads=1).rows()]
    assert in_order(rows) == in_order(querna.read(f"{glob.escape(str(grids))}/*.nc", filename=True).rows())
    assert splits / 2 <= len(table.splits()) <= splits + 2


def test_a_local_path_may_be_spelled_as_hadoop_does(grids: Path) -> None:
    for scheme in ("file:", "file://", "file://localhost"):
        assert len(Table({"path": f"{scheme}{grids}/0.nc"}).whole().rows()) == 35


def test_splits_merge_files_and_refuse_overlaps_as_a_query_does(grids: Path, tmp_path: Path) -> None:
    for name in ("a", "b"):
        xr.Dataset({name: ("x", [1, 2, 3])}, {"x": [7, 8, 9]}).to_netcdf(tmp_path / f"{name}.nc")
    table = Table({"path": str(tmp_path / "*.nc"), "splits": "2"})
    rows = [row for split in table.splits() for row in table.query(split, threads=1).rows()]
    assert sorted(rows) == [(7, 1, 1), (8, 2, 2), (9, 3, 3)]
    with pytest.raises(querna.QueryError, match="overlap"):
        Table({"path": f"{glob.escape(str(grids))}/*.nc"}).splits()


def test_wrong_options_are_refused(grids: Path) -> None:
    for name, value in {"colour": "red", "splits": "0", "pushdown": "yes", "format": "csv('x') --"}.items():
        with pytest.raises(ValueError, match=name):
            Table({"path": str(grids / "0.nc"), name: value})


def test_two_executors_read_every_cell(spark: SparkSession, grids: Path) -> None:
    paths = [str(grids / name) for name in ("0.nc", "1.nc", "2.nc", "1.nc")]
    cells = load(spark, paths, splits=6, filename=True)
    assert in_order(cells.collect()) == in_order(querna.sql("FROM read_hdf5(?, filename => true)", [paths]).rows())
    executors = cells.rdd.mapPartitions(lambda _: [os.getppid()]).collect()
    assert len(executors) > 4 and len(set(executors)) == 2


def test_pushed_filters_keep_the_meaning_that_spark_gives_them(spark: SparkSession, grids: Path) -> None:
    value, name = f.col(f"`{ODD}`"), f.col("name")
    conditions = [
        (value > f.lit(0.1).cast("float")) & (f.col("count") <= 200),
        value.isin([f.lit(number).cast("float") for number in (0.0, 0.1, math.nan)]),
        ~value.eqNullSafe(f.lit(-0.0).cast("float")) & (f.col("x") != 1),
        (f.col("time") < f.lit("2024-01-09").cast("timestamp_ntz")) & (name >= "a_b") & value.isNull(),
        ~name.startswith("it's") & ~name.contains("%") & ~name.endswith("_"),
        ~f.col("count").isin([7, None]),
    ]
    judged = load(spark, grids / "0.nc", nan_as_null=False).select("*", f.array(*conditions)).collect()
    for number, condition in enumerate(conditions):
        pushed = load(spark, grids / "0.nc", nan_as_null=False, pushdown=True).filter(condition)
        assert in_order(pushed.collect()) == in_order(row[:-1] for row in judged if row[-1][number]), condition
        assert number > 0 or "Filter (" not in pushed._jdf.queryExecution().executedPlan().toString()


def test_by_default_a_filter_stays_with_its_own_scan(spark: SparkSession, grids: Path) -> None:
    cells = load(spark, grids / "0.nc")
    assert cells.filter("count < 70").union(cells.filter("count >= 70")).union(cells).count() == 2 * 35


def test_partial_aggregates_keep_the_fill_shortcut(spark: SparkSession, array_data: Path) -> None:
    """Reading this file's 10^12 cells one by one would take days."""
    path, sql = array_data / "sparse.h5", "SELECT count(*) AS cells, sum(v) AS total FROM split"
    merged = load(spark, path, splits=4, sql=sql).agg(f.sum("cells"), f.sum("total")).collect()
    assert [tuple(row) for row in merged] == querna.sql("SELECT count(*), sum(v) FROM read_hdf5(?)", [path]).rows()


def test_zarr_and_types_that_spark_lacks(spark: SparkSession, tmp_path: Path) -> None:
    cells = querna.sql(f"SELECT range AS i, ({2**64 - 1} - range)::UBIGINT AS big, 'é' AS text FROM range(5)")
    cells.write(tmp_path / "a.zarr", dims=["i"], chunks=[2])
    sql = "SELECT *, {'a': [text], 'b': 200::UTINYINT} AS nested, '2000-01-02'::TIMESTAMP_NS AS t FROM split"
    rows = load(spark, tmp_path / "a.zarr", splits=2, sql=sql, pushdown=True).filter("i > 2").sort("i").collect()
    assert [tuple(row) for row in rows] == [
        (i, 2**64 - 1 - i, "é", (["é"], 200), dt.datetime(2000, 1, 2)) for i in (3, 4)
    ]
    with pytest.raises(PySparkException, match="Spark takes no INTERVAL"):
        load(spark, tmp_path / "a.zarr", sql="SELECT to_days(i::INTEGER) AS step FROM split")


def test_a_schema_picks_columns(spark: SparkSession, grids: Path) -> None:
    reader = spark.read.format("querna").option("dims", "x")
    assert reader.schema("name string").load(str(grids / "0.nc")).filter("name < 'a'").count() == 2
    with pytest.raises(PySparkException, match="the column x is double"):
        reader.schema("x int").load(str(grids / "0.nc")).collect()


def test_the_examples_in_the_manual_run(spark: SparkSession, run_examples: Callable[[str], int], data: Path) -> None:
    # The last example reads what the page's shell command exports.
    (export,) = re.findall(r'query -c "(.*?)"', (data / "../../docs/spark.md").read_text("utf-8"), re.DOTALL)
    querna.sql(export)
    assert run_examples("docs/spark.md") > 1
