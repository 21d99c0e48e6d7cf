"""Tables to and from pyarrow, pandas, Polars, DuckDB and xarray."""

import datetime as dt
import gc
import uuid
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import querna
from querna import Session

TABLE = pa.table(
    {
        "n": [1, None, 3],
        "x": [0.5, 1.5, None],
        "text": ["a", None, "longer than twelve bytes"],
        "day": [dt.date(2024, 2, 29), None, dt.date(1900, 1, 1)],
        "moment": [None, dt.datetime(2024, 1, 1, 12), dt.datetime(1960, 1, 1)],
        "price": [Decimal("1.50"), Decimal("-2.25"), None],
        "items": [[1, 2], None, []],
        "point": [{"x": 1, "name": "p"}, None, {"x": None, "name": "q"}],
    }
)
ROWS = [tuple(row.values()) for row in TABLE.to_pylist()]


def address(table: pa.Table) -> int:
    return table.column(0).chunk(0).buffers()[1].address


def test_tables_of_each_library_come_in(session: Session) -> None:
    for table in (TABLE, TABLE.to_reader(2), pl.DataFrame(TABLE), duckdb.from_arrow(TABLE), session.from_arrow(TABLE)):
        session.register("t", table)
        assert session.sql("FROM t").rows() == ROWS
    assert session.from_arrow(TABLE.to_pandas(types_mapper=pd.ArrowDtype)).rows() == ROWS
    assert session.from_arrow(TABLE.slice(1)).rows() == ROWS[1:]
    assert session.from_arrow(pa.Table.from_batches([], TABLE.schema)).columns == TABLE.column_names


def test_categories_and_columns_of_nulls_come_in(session: Session) -> None:
    values = {"kind": ["b", None, "a"], "nothing": [None] * 3}
    polars = pl.DataFrame(values, schema={"kind": pl.Categorical, "nothing": pl.Int8})
    for table in (pd.DataFrame(values).astype({"kind": "category"}), polars):
        assert session.from_arrow(table).rows() == [("b", None), (None, None), ("a", None)]


def test_a_struct_that_is_null_is_a_row_of_nulls() -> None:
    structs = pa.StructArray.from_arrays([pa.array([1, 99])], ["v"], mask=pa.array([False, True]))
    assert querna.from_arrow(pa.chunked_array([structs])).rows() == [(1,), (None,)]


def test_each_library_takes_a_dataframe_or_a_stream(session: Session) -> None:
    frame = session.from_arrow(TABLE)
    for make in (lambda: frame, frame.collect, frame.stream):
        assert pa.table(make()).to_pylist() == TABLE.to_pylist()
        assert pl.DataFrame(make()).rows() == ROWS
        assert pd.DataFrame.from_arrow(make())["x"].sum() == 2
        result = make()  # noqa: F841
        assert duckdb.execute("FROM result").fetchall() == ROWS
    assert pa.schema(frame).names == TABLE.column_names
    assert frame.to_polars().rows() == ROWS
    assert frame.head(0).to_arrow().column_names == TABLE.column_names


def test_pandas_gets_types_that_it_computes_with(session: Session) -> None:
    frame = session.from_arrow(TABLE).select("x", "text", "day", "price").to_pandas()
    assert [dtype.kind for dtype in frame.dtypes] == ["f", "O", "M", "f"]
    assert frame["price"].sum() == -0.75 and frame["text"].str.upper()[0] == "A"


def test_pandas_keeps_every_digit_of_integers_beside_nulls(session: Session) -> None:
    big = 2**53 + 1
    frame = session.sql(f"FROM (VALUES ({big}, ['a'], [{big}, NULL], 1), (NULL, [], [], 2)) t(id, tags, ids, n)")
    table = frame.to_pandas()
    assert list(table.columns) == frame.columns and [str(table[name].dtype) for name in ("id", "n")] == [
        "Int64",
        "int32",
    ]
    assert (table.id[0], table.id[1], list(table.tags[0]), list(table.ids[0])) == (big, pd.NA, ["a"], [big, None])
    assert frame.select("id").to_pandas().id.tolist() == [big, pd.NA]


def test_hugeints_and_uuids_keep_their_values(session: Session) -> None:
    key, most = uuid.UUID(int=2**127 + 5), 2**127 - 1
    frame = session.sql("SELECT ? AS h, sum(?::UBIGINT) AS s, ? AS u, ? AS us", [most, 2**53 + 1, key, [key]])
    assert frame.rows() == [(most, 2**53 + 1, key, [key])]
    table = frame.to_pandas()
    assert (table["h"][0], table["s"][0], table["us"][0]) == (most, 2**53 + 1, [key])
    assert table["s"].dtype == np.int64
    assert frame.to_polars().drop("us").rows() == [(most, 2**53 + 1, str(key))]
    assert querna.from_arrow(frame.to_arrow()).dtypes == ["HUGEINT", "HUGEINT", "UUID", "UUID[]"]


def test_maps_unions_and_rarer_types_become_python_objects(session: Session) -> None:
    frame = session.sql(
        "SELECT MAP {'k': 1}, (1, 'a'), 2::UNION(s TEXT, n INT), 'a'::ENUM('a'), ~0::UHUGEINT, TIMETZ '12:00:00.5+02'"
    )
    noon = dt.time(12, 0, 0, 500_000, dt.timezone(dt.timedelta(hours=2)))
    assert frame.rows() == [({"k": 1}, (1, "a"), 2, "a", 2**128 - 1, noon)]


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_ordered_categoricals_keep_their_order(session: Session, tmp_path: Path, suffix: str) -> None:
    sizes = pd.Categorical(["large", None, "small"], ["small", "medium", "large"], ordered=True)
    path = tmp_path / f"sizes.{suffix}"
    getattr(pd.DataFrame({"size": sizes}), f"to_{suffix}")(path)
    assert session.sql(f"SELECT size FROM '{path}' ORDER BY size").rows() == [("small",), ("large",), (None,)]


def test_pyarrow_gets_plain_text_at_every_depth(session: Session) -> None:
    table = session.sql("SELECT 'b' AS name, [{'raw': 'x'::BLOB}] AS parts UNION ALL SELECT 'a', []").to_arrow()
    assert table.schema.types == [pa.string(), pa.list_(pa.struct([("raw", pa.binary())]))]
    assert table.sort_by("name").to_pylist() == [{"name": "a", "parts": []}, {"name": "b", "parts": [{"raw": b"x"}]}]


def test_intervals_are_durations_in_polars_and_pandas(session: Session) -> None:
    frame = session.sql(
        """SELECT TIMESTAMP '2020-01-02 06:00' - TIMESTAMP '2020-01-01' AS gap, [INTERVAL 1 MONTH] AS gaps"""
    )
    assert frame.to_polars().rows() == [(dt.timedelta(hours=30), [dt.timedelta(days=30)])]
    assert frame.to_pandas().gap.dt.total_seconds()[0] == 30 * 3600


def test_nothing_is_copied(session: Session) -> None:
    numbers = np.arange(1000, dtype=np.float64)
    for table in (pa.table({"x": numbers}), pd.DataFrame({"x": numbers}, copy=False), pl.DataFrame({"x": numbers})):
        assert address(session.from_arrow(table).to_arrow()) == numbers.ctypes.data
    held = session.sql("SELECT range * 2 FROM range(1000)").collect()
    assert address(held.to_arrow()) == address(held.to_arrow()) == address(held.to_polars().to_arrow())


def test_shared_memory_lives_as_long_as_it_is_used() -> None:
    gc.collect()
    before, session = pa.total_allocated_bytes(), Session()
    session.register("t", pa.table({"x": range(100_000)}))
    result = session.sql("FROM t").to_arrow()
    unused = session.sql("FROM t").__arrow_c_stream__()
    del session
    assert pa.total_allocated_bytes() > before and result["x"][-1].as_py() == 99_999
    del result, unused
    assert pa.total_allocated_bytes() == before


def test_what_is_no_table_is_refused(session: Session) -> None:
    with pytest.raises(TypeError, match="not dict"):
        session.register("t", {"a": [1]})  # type: ignore[arg-type]
    with pytest.raises(querna.DataError):
        session.register("t", pa.chunked_array([[1]]))

    def failing() -> Iterator[pa.RecordBatch]:
        yield from TABLE.to_batches()
        raise RuntimeError("the producer broke")

    assert session.table_names() == []
    session.register("t", pa.RecordBatchReader.from_batches(TABLE.schema, failing()))
    for _ in range(2):
        with pytest.raises(querna.Error, match="the producer broke"):
            session.sql("SELECT count(*) FROM t").rows()


def test_errors_reach_the_consumer(session: Session) -> None:
    frame = session.sql("SELECT (? || range)::INTEGER FROM range(3)", ["with\0nul"])
    with pytest.raises(querna.DataError):
        pa.table(frame)
    with pytest.raises(pa.ArrowInvalid, match="with"):
        pa.table(frame.stream())
    with pytest.raises(querna.DataError):
        session.sql("SELECT 1 AS a").rename({"a": "\0"}).to_arrow()


def test_a_stream_is_computed_as_it_is_read(session: Session) -> None:
    endless = session.sql("FROM range(1000000000000000)")
    assert next(endless.stream()).head(2).rows() == [(0,), (1,)]
    assert pa.RecordBatchReader.from_stream(endless.stream()).read_next_batch()["range"][1].as_py() == 1
    parts = [part.to_arrow() for part in endless.head(600_000).stream()]
    assert len(parts) > 1 and np.array_equal(pa.concat_tables(parts)["range"], np.arange(600_000))


def test_a_used_or_failed_stream_never_looks_empty(session: Session) -> None:
    stream = session.sql("FROM range(3)").stream()
    early = pa.RecordBatchReader.from_stream(stream)
    assert pa.table(stream).num_rows == 3
    with pytest.raises(querna.QueryError, match="only once"):
        pa.table(stream)
    with pytest.raises(pa.ArrowInvalid, match="only once"):
        early.read_all()

    stream = session.sql("SELECT (range * 100)::TINYINT FROM range(3)").stream()
    with pytest.raises(querna.DataError):
        next(stream)
    with pytest.raises(querna.QueryError, match="earlier error"):
        next(stream)


def test_to_xarray_gives_what_xarray_reads(session: Session, data: Path) -> None:
    cells = session.read(data / "climate.nc")
    with xr.open_dataset(data / "climate.nc") as dataset:
        expected = dataset.t2m.sortby(["time", "lat", "lon"]).load()
    xr.testing.assert_equal(cells.to_xarray(["time", "LAT", "lon"]).t2m, expected)
    means = cells.group_by("lat").agg(querna.col("t2m").mean()).to_xarray("lat")
    xr.testing.assert_allclose(means.t2m, expected.astype(float).mean(["time", "lon"]))


@pytest.mark.parametrize("condition", ["true", "t2m IS NULL OR t2m > -1000"], ids=["tiles", "rows"])
def test_to_xarray_finds_dimensions_and_attributes(session: Session, tmp_path: Path, condition: str) -> None:
    cells = np.random.default_rng(1).normal(280, 10, (5, 130, 210)).astype("f4")
    cells[cells > 295] = np.nan
    dims = ("time", "lat", "lon")
    source = xr.Dataset(
        {
            "t2m": (dims, cells, {"units": "K", "weights": np.array([1, 2], "i2")}),
            "count": (dims, np.where(cells > 280, 1.0, np.nan)),
            "land": (("lon", "lat"), (cells[0].T > 280).astype("i1"), {"long_name": "Land"}),
            "name": ("time", np.array(list("abcde"), object)),
        },
        {
            "time": xr.date_range("2020-01-01", periods=5),
            "lat": ("lat", np.linspace(80, -80, 130), {"units": "degrees_north"}),
            "height": ("lon", np.arange(210.0), {"units": "m"}),
        },
        {"title": "Test"},
    )
    encoding: dict[str, Any] = {"t2m": {"chunksizes": (2, 50, 64)}, "count": {"dtype": "i4", "_FillValue": -1}}
    source.to_netcdf(tmp_path / "era.nc", encoding=encoding)
    frame = session.sql(f"FROM '{tmp_path / 'era.nc'}' WHERE {condition}")
    dataset = frame.to_xarray()
    xr.testing.assert_identical(dataset, source)
    assert (dataset.t2m.dtype, dataset.land.dtype) == ("f4", "i1")
    dataset.t2m[0] = 0

    repeated = frame.to_xarray(["lon", "lat", "time"])
    assert repeated.land.dims == ("lon", "lat", "time") and list(repeated.lon) == list(range(210))
    np.testing.assert_array_equal(repeated.t2m, source.t2m.sortby("lat").T)


def test_the_keys_of_a_grouping_are_dimensions(session: Session, data: Path) -> None:
    means = session.sql(f"SELECT month(time) AS month, lat, avg(t2m) AS t2m FROM '{data / 'climate.nc'}' GROUP BY ALL")
    expected = xr.load_dataset(data / "climate.nc").t2m.astype(float).groupby("time.month").mean(["time", "lon"])
    xr.testing.assert_allclose(means.to_xarray().t2m, expected)
    assert means.to_xarray().t2m.units == "degC"
    with pytest.raises(querna.QueryError, match="give dims"):
        session.sql("FROM range(3)").to_xarray()


def test_to_xarray_fills_gaps_and_refuses_clashes(session: Session) -> None:
    frame = session.sql("FROM (VALUES (2, 'b', 1.5, NULL), (1, 'b', 2.5, 1), (2, 'a', 3.5, 1)) t(i, j, v, w)")
    grid = frame.to_xarray(["i", "j"])
    assert (list(grid.i), list(grid.j)) == ([1, 2], ["a", "b"])
    np.testing.assert_array_equal(grid.v, [[np.nan, 2.5], [3.5, 1.5]])
    with pytest.raises(querna.DataError, match="two rows are for the cell"):
        frame.to_xarray("i")
    with pytest.raises(querna.DataError, match="NULL"):
        frame.to_xarray(["v", "w"])
    with pytest.raises(querna.QueryError, match="dims takes"):
        frame.to_xarray(["i", "nothing"])


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "all_leap", "julian"])
def test_times_of_a_model_calendar_leave_as_cftime_objects(session: Session, calendar: str) -> None:
    times = xr.date_range("0100-02-27T00:00:00", periods=4, calendar=calendar, use_cftime=True)
    frame = session.sql(
        f"""SELECT '0100-02-27'::TIMESTAMP_{calendar} + to_days(3 - range) AS time, 0 AS x, 3 - range AS v,
                   CASE WHEN range > 0 THEN time + INTERVAL 1 MICROSECOND END AS after FROM range(4)"""
    )
    for dims in (["time"], ["x", "time"]):
        dataset = frame.to_xarray(dims).squeeze()
        assert dataset.indexes["time"].equals(times) and dataset.time.dt.calendar == calendar
        assert dataset.v.values.tolist() == [0, 1, 2, 3]
        assert dataset.after.values[:3].tolist() == [time + dt.timedelta(microseconds=1) for time in times[:3]]
        assert dataset.after.isnull()[3]
    spelled = [str(time) for time in times[::-1]]
    assert frame.to_pandas().time.tolist() == frame.to_polars()["time"].to_list() == spelled
    assert frame.select(querna.sql_expr("[time]").alias("all")).to_polars()["all"].to_list() == [[t] for t in spelled]
