"""Sessions, parameters, errors and warnings, and the manual's examples."""

import datetime as dt
import functools
import http.server
import pickle
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import querna
from querna import Session


def test_the_examples_in_the_manual_run(run_examples: Callable[[str], int]) -> None:
    assert run_examples("docs/python.md") > 5
    run_examples("README.md")


def test_a_query_needs_no_other_package(data: Path) -> None:
    program = """
import sys, querna
frame = querna.read(sys.argv[1]).select(querna.len())
repr(frame)
print(frame.item(), {"numpy", "pandas", "polars", "pyarrow", "pyspark", "xarray"} & sys.modules.keys())
"""
    output = subprocess.check_output([sys.executable, "-c", program, data / "climate.nc"], text=True)
    assert output == f"{24 * 18 * 18} set()\n"


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, "BOOLEAN"),
        (-7, "INTEGER"),
        (-(2**63), "BIGINT"),
        (2**64 - 1, "UBIGINT"),
        (-(2**127), "HUGEINT"),
        (uuid.UUID(int=7), "UUID"),
        (0.1, "DOUBLE"),
        (float("inf"), "DOUBLE"),
        (Decimal("-12.50"), "DECIMAL(4,2)"),
        (Decimal("0.001"), "DECIMAL(3,3)"),
        (Decimal("1E+3"), "DECIMAL(4,0)"),
        ("'); DROP TABLE t; --\0é", "VARCHAR"),
        (b"\xff\0", "BLOB"),
        (dt.date.min, "DATE"),
        (dt.datetime.max, "TIMESTAMP"),
        (dt.datetime(1969, 12, 31, 23, 59, 59, 1), "TIMESTAMP"),
        (dt.datetime(2024, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=5))), "TIMESTAMP WITH TIME ZONE"),
        (dt.time(23, 59, 59, 999_999), "TIME"),
        (dt.timedelta(days=-3, microseconds=1), "INTERVAL"),
        (dt.timedelta(days=400_000, hours=23), "INTERVAL"),
        ([1, None, 3], "INTEGER[]"),
        ([["a"], ["b", "c"]], "VARCHAR[][]"),
    ],
)
def test_a_parameter_comes_back_as_it_went_in(session: Session, value: object, dtype: str) -> None:
    result = session.sql("SELECT ?", [value])
    assert (result.item(), result.dtypes) == (value, [dtype])


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, None),
        (pd.NA, None),
        (pd.NaT, None),
        (np.datetime64("NaT", "ns"), None),
        (np.int8(3), "3"),
        (np.float32(0.5), "0.5"),
        (np.bool_(True), "true"),
        (np.array([1, 2]), "[1, 2]"),
        (np.datetime64("2024-02-29"), "2024-02-29"),
        (np.datetime64("2024-02-29T01:02:03.000000004"), "2024-02-29 01:02:03.000000004"),
        (pd.Timestamp("2024-02-29 01:02:03.000000004"), "2024-02-29 01:02:03.000000004"),
        (np.timedelta64(90 * 10**9, "ns"), "00:01:30"),
        (Path("a/b"), "a/b"),
    ],
)
def test_values_of_other_libraries_are_parameters(session: Session, value: object, text: str | None) -> None:
    assert session.sql("SELECT $value::VARCHAR", {"value": value}).item() == text


def test_wrong_parameters_are_refused(session: Session) -> None:
    for value in (object(), 1j, {1}, np.timedelta64(1, "M"), dt.time(1, tzinfo=dt.timezone.utc)):
        with pytest.raises(TypeError, match="no type"):
            session.sql("SELECT ?", [value])
    with pytest.raises(querna.DataError, match="HUGEINT"):
        session.sql("SELECT ?", [2**127])
    with pytest.raises(TypeError, match="list or a dict"):
        session.sql("SELECT ?", "a")
    with pytest.raises(querna.QueryError):
        session.sql("SELECT ?, ?", [1])


def test_rows_are_those_of_duckdb(session: Session) -> None:
    query = """
        SELECT * FROM (VALUES
            (1::TINYINT, 2::UBIGINT, 1.5::FLOAT, -1.25, 'é', 'a'::BLOB, DATE '0001-01-01', TIME '01:02:03.5',
             '1960-01-01 00:00:00.25'::TIMESTAMP_MS, '2000-01-01 00:00:00.123456789'::TIMESTAMP_NS,
             INTERVAL '1 month 2 days 3 seconds', [{'a': [1.5, NULL]}, NULL], {'x': DATE '2000-01-01', 'y': NULL}),
            (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
        )"""
    assert session.sql(query).rows() == duckdb.execute(query).fetchall()
    with pytest.raises(querna.DataError, match="9999"):
        session.sql("SELECT DATE '9999-12-31' + 1").rows()


def test_item_needs_one_value(session: Session) -> None:
    for query in ("SELECT 1, 2", "FROM range(0)", "FROM range(1000000000000)"):
        with pytest.raises(querna.DataError, match="one row and one column"):
            session.sql(query).item()


def test_sessions_have_their_own_tables(session: Session) -> None:
    assert session.sql("CREATE TABLE t AS FROM range(3)").columns == []
    assert (session.table_names(), session.table("T").rows()) == (["t"], [(0,), (1,), (2,)])
    with pytest.raises(querna.QueryError):
        querna.sql("FROM t")


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ("SELEC 1", querna.QueryError),
        ("SELECT nothing", querna.QueryError),
        ("ATTACH ':memory:' AS other", querna.UnsupportedError),
        ("SELECT range * 9223372036854775807 FROM range(3)", querna.DataError),
        ("FROM 'missing.h5'", querna.StorageError),
        ("SET timeout = '10ms'; SELECT max(range % 7) FROM range(1000000000000000)", querna.CancelledError),
        ("SET memory_limit = '1kB'; SELECT len(list(range)) FROM range(1000000)", querna.OutOfMemoryError),
    ],
)
def test_each_cause_has_its_exception(session: Session, query: str, error: type[querna.Error]) -> None:
    with pytest.raises(error) as raised:
        session.sql(query).collect()
    assert type(pickle.loads(pickle.dumps(raised.value))) is error
    assert session.sql("RESET timeout; SELECT 1").item() == 1


def test_an_error_shows_its_place(session: Session) -> None:
    with pytest.raises(querna.QueryError) as raised:
        session.sql("SELECT 1;\nSELECT 'é', nothing\nFROM range(1)")
    assert str(raised.value).splitlines()[-2:] == ["line 2: SELECT 'é', nothing", " " * 20 + "^"]


def test_a_warning_points_at_the_users_line(session: Session, array_data: Path) -> None:
    frame = session.read(array_data / "xarray_v2.zarr.zip").select(querna.col("rain").sum())
    for run in (frame.rows, frame.to_arrow, lambda: list(frame.stream())):
        with pytest.warns(querna.QueryWarning, match="every 0 in 'rain' is NULL") as caught:
            run()
        assert [warning.filename for warning in caught] == [__file__]


def test_confinement(session: Session, data: Path, tmp_path: Path) -> None:
    session.confine(read=data, write=[tmp_path])
    assert session.read(data / "products.csv").write(tmp_path / "out.parquet") > 0
    with pytest.raises(querna.StorageError):
        session.read(tmp_path / "out.parquet")
    with pytest.raises(querna.StorageError):
        session.sql("SELECT 1").write(tmp_path.parent / "out.csv")
    for statement in ("SET threads = 1", "CREATE TABLE t AS SELECT 1"):
        with pytest.raises(querna.DeniedError):
            session.sql(statement)

    changing = Session()
    changing.confine(table_changes=True)
    assert changing.sql("CREATE TABLE t AS SELECT 1; FROM t").item() == 1


def test_urls_are_read_where_they_are_granted(session: Session, data: Path) -> None:
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=data.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{server.server_port}"
        session.confine(urls=f"{root}/data/")
        assert session.read(f"{root}/data/cities.csv").rows() == querna.read(data / "cities.csv").rows()
        with pytest.raises(querna.StorageError):
            session.read(f"{root}/revenue.sql", format="csv")
        server.shutdown()


def test_readers_and_writers_take_options(session: Session, tmp_path: Path) -> None:
    (tmp_path / "a.txt").write_text("zip;n\n1234;1\n")
    frame = session.read(tmp_path / "a.txt", format="csv", delim=";", types={"zip": "VARCHAR"})
    assert frame.write(tmp_path / "a.zarr", dims=["n"], chunks=[1]) == 1
    assert session.read(tmp_path / "a.zarr", object="zip").rows() == [(1, "1234")]
    with pytest.raises(querna.Error, match="no option colour"):
        session.read(tmp_path / "a.zarr", colour="red")


def test_html_is_escaped(session: Session) -> None:
    html = session.sql("""SELECT '<script>&' AS "<b>", NULL, {'<u>': 1}""")._repr_html_()
    assert "<th>&lt;b&gt;</th>" in html and "<td>&lt;script&gt;&amp;</td><td><i>NULL</i></td>" in html
    assert "<u>" not in html.lower()


def test_showing_computes_only_the_first_rows(session: Session) -> None:
    endless = session.sql("FROM range(1000000000000000)")
    assert repr(endless).endswith("│     19 │\n└────────┘\nmore than 20 rows (20 shown)")
    assert endless._repr_html_().count("<tr>") == 22
    assert repr(endless.head(50).collect()).endswith("\n50 rows (20 shown)")
    assert repr(endless.head(1)).endswith("\n1 row")
    assert repr(session.sql("SET threads = 1")) == ""
