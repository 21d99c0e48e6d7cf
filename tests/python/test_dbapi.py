"""ADBC, from its manager and from C, and DuckDB's habits."""

import os
import subprocess
import threading
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import querna
from querna import dbapi


@pytest.fixture
def connection():
    with dbapi.connect(threads=2) as connection:
        with connection.cursor() as cursor:
            assert cursor.adbc_ingest("t", pa.table({"k": [1, 2, 3], "s": ["a", None, "c"]})) == 3
        connection.commit()
        yield connection


def rows(connection, *args):
    with connection.cursor() as cursor:
        return cursor.execute(*args).fetchall()


def test_parameters(connection):
    values = (1, 2.5, "it's", None, date(2024, 2, 29), Decimal("1.50"), b"\0", True)
    assert rows(connection, "SELECT ?, ?, ?, ?, ?, ?, ?, ?", values) == [values]
    assert rows(connection, "SELECT s FROM t WHERE k = $key", {"key": 3}) == [("c",)]
    with connection.cursor() as cursor:
        cursor.executemany("INSERT INTO t VALUES (?, ?)", [(4, "d"), (5, None)])
        assert cursor.rowcount == 2
        assert cursor.execute("SELECT k, s FROM t WHERE k > 3 ORDER BY k").fetchone() == (4, "d")
        assert [column[0] for column in cursor.description] == ["k", "s"]


def test_other_libraries_read_through_it(connection):
    assert pd.read_sql("SELECT k FROM t WHERE k > 1", connection).k.tolist() == [2, 3]
    assert pl.read_database("FROM t", connection).rows() == [(1, "a"), (2, None), (3, "c")]
    pd.DataFrame({"x": [0.5]}).to_sql("made", connection, index=False)
    assert pd.read_sql_table("made", connection).x.tolist() == [0.5]
    with connection.execute("SELECT sum(k) AS total FROM t") as cursor:
        assert cursor.df().total.tolist() == [6]


def test_ingestion_in_each_mode(connection):
    with connection.cursor() as cursor:
        cursor.adbc_ingest("t", pa.table({"s": ["z"], "k": [9]}), mode="append")
        cursor.adbc_ingest('odd "name"', pa.table({"v": [1]}), mode="create_append")
        cursor.adbc_ingest('odd "name"', pa.table({"w": [2]}), mode="replace")
        with pytest.raises(dbapi.Error, match="exists"):
            cursor.adbc_ingest("t", pa.table({"k": [1]}))
    assert rows(connection, 'SELECT (SELECT sum(k) FROM t), w FROM "odd ""name"""') == [(15, 2)]


def test_metadata(connection):
    assert connection.adbc_get_info()["vendor_name"] == "querna"
    assert connection.adbc_get_table_schema("t").names == ["k", "s"]
    (catalog,) = (
        connection.adbc_get_objects(catalog_filter=connection.adbc_current_catalog, table_name_filter="t")
        .read_all()
        .to_pylist()
    )
    (table,) = [table for schema in catalog["catalog_db_schemas"] for table in schema["db_schema_tables"]]
    assert [column["column_name"] for column in table["table_columns"]] == ["k", "s"]


def test_a_transaction_is_its_connections_own(connection):
    with connection.adbc_clone() as other:
        rows(connection, "DELETE FROM t")
        assert rows(other, "SELECT count(*) FROM t") == [(3,)]
        connection.rollback()
        assert rows(connection, "SELECT count(*) FROM t") == [(3,)]


def test_results_are_streamed_and_can_be_cancelled(connection):
    with connection.cursor() as cursor:
        assert cursor.execute("FROM range(1000000000000)").fetchmany(2) == [(0,), (1,)]
        threading.Timer(0.3, cursor.adbc_cancel).start()
        with pytest.raises(Exception, match="cancelled"):
            cursor.execute("SELECT max(range * 7 % 11) FROM range(1000000000000)").fetchall()
        with pytest.raises(dbapi.ProgrammingError, match="missing"):
            cursor.execute("FROM missing")


def test_a_program_in_c(tmp_path):
    program = tmp_path / "program"
    subprocess.run(["cc", "-Wall", "-Werror", Path(__file__).with_name("adbc_program.c"), "-o", program], check=True)
    # The library of the package needs Python's symbols, and so the program gets the one that is built apart.
    library = Path(__file__).parents[2] / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/libquerna_adbc.so"
    assert subprocess.run([program, library], capture_output=True, text=True, check=True).stdout == "499500\n"


def test_duckdbs_habits():
    with querna.connect() as session:
        session.execute("CREATE TABLE t (k INTEGER)")
        session.executemany("INSERT INTO t VALUES (?)", [[1], [2]])
        assert session.execute("UPDATE t SET k = k + 1").changed_rows == 2
        result = session.execute("FROM t ORDER BY k")
        assert [result.fetchone() for _ in range(3)] == [(2,), (3,), None]
        assert session.sql("FROM t").df().k.tolist() == [2, 3]
        lookup = session.prepare("SELECT count(*) FROM t WHERE k > ?")
        assert [lookup.execute([k]).fetchall() for k in (0, 2)] == [[(2,)], [(1,)]]
        session.cursor().execute("CREATE TEMP TABLE own AS FROM t")
        assert session.table_names() == ["t"]
    with pytest.raises(querna.Error, match="closed"):
        session.sql("FROM t")
