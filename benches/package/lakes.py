"""Times tables with a log, an index or buckets. It needs a release build of the package, and a folder of TPC-H in Parquet.

cargo run -q -p tpch-queries | python benches/package/lakes.py TPCH_FOLDER [tpch] [files] [buckets] [grids]
"""

import json
import math
import re
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import deltalake
import duckdb
import icechunk
import numpy
import polars
import pyarrow.parquet
import xarray
from embedding import race, seconds
from pyiceberg.catalog.sql import SqlCatalog

import querna


def run(session: querna.Session, query: str) -> None:
    session.sql(query).collect()


def tpch(folder: Path) -> None:
    """The same files are read directly, and through each log."""
    queries = re.findall(r"-- name: \w+\n(.*?);", sys.stdin.read(), re.DOTALL)
    catalog = SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=folder.as_uri())
    catalog.create_namespace("lake")
    sessions = {name: querna.Session() for name in ("Parquet", "Delta Lake", "Iceberg")}
    for source in Path(sys.argv[1]).glob("*.parquet"):
        (delta := folder / source.stem).mkdir()
        file = str(shutil.copy(source, delta))
        deltalake.convert_to_deltalake(delta)
        catalog.create_table(f"lake.{source.stem}", pyarrow.parquet.read_schema(file)).add_files([file])
        for session, path in zip(sessions.values(), (file, delta, folder / "lake" / source.stem), strict=True):
            session.sql(f"CREATE VIEW {source.stem} AS FROM '{path}'")
    times = [[seconds(partial(run, it, query), 5) for it in sessions.values()] for query in queries]
    for place, name in enumerate(list(sessions)[1:], 1):
        ratios = [each[place] / each[0] for each in times]
        print(f"TPC-H from {name}: {math.prod(ratios) ** (1 / len(ratios)):.2f} of Parquet, at worst {max(ratios):.2f}")


def files(folder: Path) -> None:
    ids = numpy.arange(1_000_000)
    deltalake.write_deltalake(folder, pyarrow.table({"id": ids, "part": ids // 100}), partition_by=["part"])
    deltalake.DeltaTable(folder).create_checkpoint()
    race(
        "10,000 files, against Polars",
        lambda: querna.scan_delta(folder).filter(querna.col("id") == 555_555).rows(),
        lambda: polars.scan_delta(str(folder)).filter(polars.col("id") == 555_555).collect(),
    )


def buckets(folder: Path) -> None:
    limit, rows = "128MB", 40_000_000
    for name, step in {"a": 7, "b": 11}.items():
        table = querna.sql(f"SELECT range * {step} % {rows} * 2654435761 AS k, random() AS v FROM range({rows})")
        table.write(folder / name, format="parquet", bucket_by=["k"], buckets=64)
    query = f"SELECT sum(a.v * b.v) FROM '{folder}/a/*.parquet' a JOIN '{folder}/b/*.parquet' b USING (k)"
    ours, theirs = querna.Session(memory_limit=limit), duckdb.connect(config={"memory_limit": limit})
    theirs.execute(f"SET temp_directory = '{folder}/spill'")
    assert "spill" not in str(ours.sql(f"EXPLAIN ANALYZE {query}").rows())
    race("bucketed join, against DuckDB", partial(run, ours, query), lambda: theirs.execute(query).fetchall())


def grids(folder: Path) -> None:
    cells = numpy.random.default_rng(1).normal(280, 9, (730, 180, 360)).round(1).astype("float32")
    grid, encoding = xarray.Dataset({"t": (("time", "lat", "lon"), cells)}), {"t": {"chunks": (30, 90, 90)}}
    grid.to_zarr(folder / "direct", zarr_format=2, consolidated=False, encoding=encoding)
    writer = icechunk.Repository.create(icechunk.local_filesystem_storage(f"{folder}/icechunk")).writable_session(
        "main"
    )
    grid.to_zarr(writer.store, consolidated=False, encoding=encoding)
    writer.commit("write")
    grid.to_zarr(folder / "direct3", consolidated=False, encoding=encoding)
    stored = {
        str(file.relative_to(folder / "direct")): file for file in (folder / "direct").rglob("*") if file.is_file()
    }
    references = {key: file.read_text() if file.name[0] == "." else [str(file)] for key, file in stored.items()}
    (folder / "references").write_text(json.dumps({"version": 1, "refs": references}))
    for job, query in {
        "mean": "SELECT lat, lon, avg(t) FROM {} GROUP BY ALL",
        "series": "FROM {} WHERE lat = 9 AND lon = 9",
    }.items():
        for indexed, direct in [("icechunk", "direct3"), ("references", "direct")]:
            queries = (query.format(f"read_zarr('{folder}/{name}')") for name in (indexed, direct))
            race(f"{job}, {indexed}", *(partial(run, querna.Session(), each) for each in queries))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tpch, files, buckets, grids)}
    for part in sys.argv[2:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
