"""Races the Python package on other libraries' data, from call to result. It needs a release build of the package.

python benches/package/embedding.py [tables] [grids] [load] [lookup] [start] [memory]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import duckdb
import numpy
import pandas
import polars
import pyarrow
import xarray

import querna

ROWS = 10_000_000
LOOKUPS = 2000
MEMORY_LIMIT = 200_000_000


def seconds(work: Callable[[], object], runs: int = 7) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def race(name: str, ours: Callable[[], object], theirs: Callable[[], object], *, turns: int = 3) -> None:
    """They take turns, so that a slow spell of the machine meets both."""
    own, peer = map(min, zip(*[(seconds(ours, 3), seconds(theirs, 3)) for _ in range(turns)], strict=True))
    print(f"{name:<28}{own * 1000:9.1f} ms {peer * 1000:9.1f} ms {own / peer:6.2f}")


def total(engine: Any, sales: object) -> list[Any]:
    query = "SELECT shop, sum(price), count(*) FROM sales WHERE units > 5 GROUP BY shop ORDER BY shop"
    return list(engine.sql(query).fetchall())


def tables() -> None:
    random = numpy.random.default_rng(1)
    columns = {"shop": random.integers(0, 100, ROWS), "units": random.integers(0, 10, ROWS)}
    table = pyarrow.table(columns | {"price": random.integers(0, 400, ROWS) / 4, "note": columns["shop"].astype(str)})
    for name, sales in {"pyarrow": table, "Polars": polars.from_arrow(table), "pandas": table.to_pandas()}.items():
        assert total(querna, sales) == total(duckdb, sales)
        race(f"{name}, against DuckDB", partial(total, querna, sales), partial(total, duckdb, sales), turns=10)


def gridded(query: str, grid: xarray.Dataset) -> xarray.Dataset:
    return querna.sql(query).to_xarray()


def grids() -> None:
    cells = numpy.random.default_rng(1).normal(280, 9, (730, 180, 360)).astype("float32")
    axes = {"time": pandas.date_range("2020", periods=730), "lat": numpy.arange(180) - 89.5, "lon": numpy.arange(360.0)}
    grid = xarray.Dataset({"t": (tuple(axes), cells)}, axes)
    t, by_cell = grid.t, "PARTITION BY lat, lon"
    jobs: dict[str, tuple[str, Callable[[], Any]]] = {
        "mean over time": ("SELECT lat, lon, avg(t) AS t FROM grid GROUP BY ALL", lambda: t.mean("time")),
        "deviation over time": ("SELECT lat, lon, stddev_pop(t) AS t FROM grid GROUP BY ALL", lambda: t.std("time")),
        "weighted series": (
            "SELECT time, sum(t * cos(radians(lat))) / sum(cos(radians(lat))) AS t FROM grid GROUP BY time",
            lambda: t.weighted(numpy.cos(numpy.radians(t.lat))).mean(["lat", "lon"]),
        ),
        "climatology": (
            "SELECT month(time) AS month, lat, lon, avg(t) AS t FROM grid GROUP BY ALL",
            lambda: t.groupby("time.month").mean(),
        ),
        "anomaly": (
            f"SELECT time, lat, lon, t - avg(t) OVER ({by_cell}, month(time)) AS t FROM grid",
            lambda: t.groupby("time.month") - t.groupby("time.month").mean(),
        ),
        "rolling mean": (
            f"SELECT time, lat, lon, avg(t) OVER ({by_cell} ORDER BY time ROWS 6 PRECEDING) AS t FROM grid",
            lambda: t.rolling(time=7, min_periods=1).mean(),
        ),
    }
    for name, (query, theirs) in jobs.items():
        numpy.testing.assert_allclose(gridded(query, grid).t, theirs(), atol=0.01)
        race(name, partial(gridded, query, grid), theirs)


def load() -> None:
    """Ten million cells, from Zarr to a Dataset."""
    cells = numpy.random.default_rng(1).normal(280, 9, (160, 180, 360)).astype("float32")
    axes = {"time": pandas.date_range("2020", periods=160), "lat": numpy.arange(180) - 89.5, "lon": numpy.arange(360.0)}
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/grid.zarr"
        xarray.Dataset({"t": (tuple(axes), cells)}, axes).to_zarr(path, encoding={"t": {"chunks": (40, 90, 90)}})
        query = f"FROM '{path}'"
        numpy.testing.assert_array_equal(querna.sql(query).to_xarray().t, cells)
        race("to_xarray", lambda: querna.sql(query).to_xarray(), partial(xarray.load_dataset, path))


def look_up(session: Any) -> None:
    for key in range(LOOKUPS):
        assert session.execute("SELECT price FROM stock WHERE id = ?", [key * 499]).fetchall() == [(key * 998,)]


def lookup() -> None:
    sessions: list[Any] = [querna.connect(), duckdb.connect()]
    for session in sessions:
        session.execute("CREATE TABLE stock AS SELECT range AS id, range * 2 AS price FROM range(1000000)")
    race(f"{LOOKUPS} lookups", *(partial(look_up, session) for session in sessions))


def in_new_process(program: str) -> str:
    return subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout


def start() -> None:
    program = "import time; t = time.perf_counter(); import querna; querna.sql('SELECT 1').rows(); print(time.perf_counter() - t)"
    print(f"import and a first query: {min(float(in_new_process(program)) for _ in range(9)) * 1000:.1f} ms")


def memory() -> None:
    """The growth of a process that groups a lazy input of ten times its limit."""
    with tempfile.TemporaryDirectory() as folder:
        rows = 10 * MEMORY_LIMIT // 16
        querna.sql(f"SELECT range % 1000 AS k, random() AS v FROM range({rows})").write(f"{folder}/t.parquet")
        for name, module, source in [
            ("Dataset", "pyarrow.dataset", "pyarrow.dataset.dataset"),
            ("LazyFrame", "polars", "polars.scan_parquet"),
        ]:
            growth = in_new_process(f"""
import {module}, querna
kib = lambda name: next(int(line.split()[1]) for line in open('/proc/self/status') if line.startswith(name))
lazy = {source}('{folder}/t.parquet')
before = kib('VmRSS')
querna.Session(memory_limit="{MEMORY_LIMIT}B").sql('SELECT k, sum(v) FROM lazy GROUP BY k').rows()
print(kib('VmHWM') - before)""")
            print(f"{name}: the process grows by {int(growth) * 1024 / MEMORY_LIMIT:.2f} of the limit")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, grids, load, lookup, start, memory)}
    for part in sys.argv[1:] or parts:
        parts[part]()
