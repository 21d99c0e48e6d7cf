"""Inputs that are read as a query runs, the caller's variables, and users' functions."""

import gc
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import dask.array
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
import xarray as xr

import querna

TABLE = pa.table(
    {
        "k": [1, 2, None, 4],
        "x": [0.5, float("nan"), None, 7.0],
        "s": ["a", None, "c", "d"],
        "day": [date(2024, 1, day) for day in (1, 2, 3, 4)],
    }
)
FILTERS = ["k = 2", "k <> 2", "k IN (1, 4)", "k > 1.5", "k IS NULL", "s IS NOT NULL", "s >= 'c'", "x > 1", "x < 'nan'"]
FILTERS += [
    "x <> 7",
    "x = 'nan'",
    "day < '2024-01-03'",
    "day >= TIMESTAMP '2024-01-02 12:00'",
    "k < 9999999999",
    "true",
]


@pytest.mark.parametrize("condition", FILTERS)
@pytest.mark.parametrize(
    "lazy", [pyarrow.dataset.dataset, lambda table: pl.from_arrow(table).lazy(), pa.Table.to_reader]
)
def test_a_filter_that_is_handed_down_keeps_its_meaning(lazy, condition):
    session = querna.Session()
    session.register("held", TABLE)
    session.register("lazy", lazy(TABLE))
    for columns in ("day, s", "count(*)"):
        held, read = (
            session.sql(f"SELECT {columns} FROM {name} WHERE {condition}").rows() for name in ("held", "lazy")
        )
        assert read == held


def test_a_dataset_opens_only_the_files_that_can_match(tmp_path):
    pq.write_to_dataset(pa.table({"day": [1, 2], "v": [10, 20]}), tmp_path, partition_cols=["day"])
    dataset = pyarrow.dataset.dataset(tmp_path, partitioning="hive")
    next(tmp_path.glob("day=2/*")).unlink()
    assert querna.sql("SELECT sum(v) FROM dataset WHERE day = 1").item() == 10
    assert querna.from_arrow(dataset.filter(pc.field("day") == 1)).rows() == [(10, 1)]
    with pytest.raises(querna.Error, match="day=2") as raised:
        querna.sql("SELECT sum(v) FROM dataset").item()
    assert isinstance(raised.value.__cause__, FileNotFoundError)


def test_a_lazy_frame_computes_only_the_columns_that_are_read():
    frame = pl.LazyFrame({"a": [1, 2], "b": ["x", "y"]}).with_columns(pl.col("b").cast(pl.Int64))
    assert querna.from_arrow(frame).select("a").rows() == [(1,), (2,)]
    with pytest.raises(querna.Error, match="conversion"):
        querna.from_arrow(frame).rows()


def test_a_stream_is_read_as_far_as_needed_and_can_be_queried_again():
    batch, given = pa.record_batch({"v": np.arange(10_000)}), []
    feed = pa.RecordBatchReader.from_batches(batch.schema, (given.append(n) or batch for n in range(2000)))
    session = querna.Session()
    session.register("feed", feed)
    assert len(session.sql("FROM feed LIMIT 5").rows()) == 5
    assert len(given) < 200
    for _ in range(2):
        assert session.sql("SELECT count(*), max(v) FROM feed").rows() == [(20_000_000, 9999)]


def test_a_stream_of_a_session_feeds_the_same_session():
    session = querna.Session(threads=1)
    session.register("own", session.sql("FROM range(1000000)").stream())
    assert session.sql("SELECT sum(range) FROM own").item() == 499_999_500_000


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_nan_of_pandas_is_null_in_filters_keys_and_results(dtype):
    frame = pd.DataFrame({"n": np.arange(40_000), "x": np.tile([1.5, np.nan, np.inf, -2], 10_000).astype(dtype)})
    frame["kept"] = pd.arrays.ArrowExtensionArray(pa.array(frame.x.to_numpy(dtype="f8")))
    assert querna.sql("SELECT count(x), count(kept) FROM frame").rows() == [(30_000, 40_000)]
    assert querna.sql("SELECT count(*) FROM frame WHERE x > 0").item() == 20_000
    assert querna.sql("SELECT x FROM frame WHERE n IN (0, 1, 39997) ORDER BY n").rows() == [(1.5,), (None,), (None,)]
    assert querna.sql("SELECT DISTINCT x FROM frame ORDER BY x").rows() == [(-2,), (1.5,), (np.inf,), (None,)]


def test_a_name_finds_a_variable_unless_a_table_has_it_or_the_session_is_confined():
    session, prices = querna.Session(), pd.DataFrame({"price": [1.0, np.nan, 2.0], "item": ["a", "b", None]})
    counted = session.sql("SELECT count(price), count(item), count(*) FROM prices")
    assert session.sql("FROM counted").rows() == [(2, 2, 3)]
    assert session.sql("SELECT count(*) FROM TABLE_OF_MODULE").item() == 4
    session.sql("CREATE TABLE prices AS SELECT 5 AS price")
    assert session.sql("FROM prices").rows() == [(5,)]
    assert counted.rows() == [(2, 2, 3)]
    assert len(prices) == 3
    session.confine()
    with pytest.raises(querna.QueryError, match="counted"):
        session.sql("FROM counted")


TABLE_OF_MODULE = TABLE


def test_a_dataframe_keeps_no_other_variable_alive():
    def query():
        other = threading.Event()
        return querna.sql("FROM TABLE_OF_MODULE"), weakref.ref(other)

    frame, other = query()
    gc.collect()
    assert other() is None
    assert frame.height == 4


def weather():
    values = np.random.default_rng(1).normal(size=(50, 70, 90))
    values[values > 1.5] = np.nan
    variables = {"t": (("time", "lat", "lon"), values, {"units": "K"}), "area": ("lat", np.arange(70, dtype="int16"))}
    coordinates = {"time": pd.date_range("2020-01-01", periods=50), "lat": np.linspace(69, 0, 70), "lon": np.arange(90)}
    return xr.Dataset(variables, coordinates, {"title": "weather"})


def from_file(dataset, folder):
    dataset.to_netcdf(folder / "a.nc", encoding={"t": {"chunksizes": (7, 30, 40)}})
    return xr.open_dataset(folder / "a.nc")


@pytest.mark.parametrize(
    "backed",
    [
        lambda dataset, _: dataset,
        lambda dataset, _: dataset.chunk(time=(7, 3, 40), lon=40),
        lambda dataset, _: dataset.transpose("lon", "time", "lat"),
        lambda dataset, _: dataset.isel(lon=slice(None, None, -2)),
        from_file,
    ],
)
def test_a_dataset_is_a_grid(backed, tmp_path):
    grid = backed(weather(), tmp_path)
    means = querna.sql("SELECT lat, avg(t) AS t FROM grid WHERE time >= '2020-01-09' GROUP BY lat").to_xarray()
    xr.testing.assert_allclose(means.t, grid.t.sel(time=slice("2020-01-09", None)).mean(["time", "lon"]))
    assert means.t.attrs == {"units": "K"}
    assert querna.sql("SELECT sum(area * t) FROM grid").item() == pytest.approx(float((grid.area * grid.t).sum()))
    xr.testing.assert_identical(querna.from_arrow(grid).to_xarray(), grid.compute())


def test_only_the_chunks_that_are_needed_are_computed():
    computed = []
    cells = dask.array.ones((8, 3), chunks=(2, 3))
    cells = cells.map_blocks(lambda block, block_id=None: computed.append(block_id) or block, meta=np.empty((0, 0)))
    grid = xr.DataArray(cells, {"t": np.arange(8), "x": [30, 20, 10]}, name="value")
    assert querna.from_arrow(grid).filter(querna.col("t") == 5).select(querna.sum("value")).item() == 3
    assert computed == [(2, 0)]


def test_strings_calendars_and_numpy():
    times = xr.date_range("2000-02-29", periods=2, calendar="360_day", use_cftime=True)
    names = np.array(["a", None], object)
    grid = xr.Dataset({"name": ("time", names), "ok": ("time", [True, False])}, {"time": times, "height": 2.0})  # noqa: F841
    rows = querna.sql("SELECT time::VARCHAR, name, ok, height FROM grid").rows()
    assert rows == [("2000-02-29 00:00:00", "a", True, 2.0), ("2000-02-30 00:00:00", None, False, 2.0)]
    assert querna.from_arrow(np.array([[5, 0], [7, 8]])).rows() == [(0, 0, 5), (0, 1, 0), (1, 0, 7), (1, 1, 8)]
    assert querna.from_arrow(np.ma.masked_equal([1, 2], 2)).rows() == [(0, 1), (1, None)]
    assert querna.from_arrow(np.array([(1, 2.5)], "i4,f8")).rows() == [(1, 2.5)]
    assert querna.from_arrow(np.zeros((0, 3))).rows() == []


def test_values_outside_the_valid_range_count_as_in_xarray():
    cells = xr.DataArray([1.0, 300.0], name="v", attrs={"valid_range": [0, 100]})
    assert querna.from_arrow(cells).select(querna.sum("v")).item() == cells.sum() == 301


def test_a_function_takes_and_gives_arrays():
    session = querna.Session()
    session.create_function("shout", pc.utf8_upper, ["VARCHAR"], "VARCHAR")
    session.create_function("hypot", np.hypot, [float, float], float)
    session.create_function("short", lambda values: values[1:], ["BIGINT"], "BIGINT")
    assert session.sql("SELECT shout(s), hypot(3, 4) FROM (VALUES ('a'), (NULL)) t(s)").rows() == [("A", 5), (None, 5)]
    with pytest.raises(querna.Error, match="short"):
        session.sql("SELECT short(range) FROM range(3)").rows()


def test_the_exception_of_a_function_is_the_cause():
    session = querna.Session()
    session.create_function("broken", lambda _: 1 / 0, ["BIGINT"], "BIGINT")
    with pytest.raises(querna.Error, match="broken") as raised:
        session.sql("SELECT broken(range) FROM range(3)").rows()
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("threads", [1, 4])
def test_functions_that_run_queries_and_are_streamed_do_not_deadlock(threads):
    session = querna.Session(threads=threads)
    inner = "SELECT count(*) FROM range(300000)"
    session.create_function("nested", lambda values: pc.add(values, session.sql(inner).item()), ["BIGINT"], "BIGINT")
    frame = session.sql("SELECT nested(range) AS n FROM range(100000)")
    readers = [frame.to_arrow, lambda: pa.table(frame.stream()), lambda: pl.DataFrame(frame.stream()).to_arrow()]
    with ThreadPoolExecutor(3) as pool:
        assert [pc.max(table["n"]).as_py() for table in pool.map(lambda read: read(), readers)] == [399_999] * 3
    next(frame.stream())


def test_a_function_that_never_ends_is_stopped():
    def endless(_):
        while True:
            time.sleep(0.01)

    session = querna.Session(timeout="200ms")
    session.create_function("endless", endless, ["BIGINT"], "BIGINT")
    with pytest.raises(querna.CancelledError):
        session.sql("SELECT endless(range) FROM range(1000000)").rows()


PROFILED_AFTER_A_CALL = """
import cProfile, contextlib, querna, time
session = querna.Session(timeout="1s")
session.create_function("slow", lambda values: time.sleep({seconds}) or values, ["BIGINT"], "BIGINT")
with contextlib.suppress(querna.CancelledError):
    session.sql("SELECT slow(range) FROM range(3)").rows()
print(cProfile.Profile().runcall(lambda: 7))
"""


@pytest.mark.parametrize("seconds", [0, 1.5])
def test_a_profiler_runs_after_a_function_has_ended_or_been_stopped(seconds):
    program = PROFILED_AFTER_A_CALL.format(seconds=seconds)
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60) == "7\n"
