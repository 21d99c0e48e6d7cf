#!/usr/bin/env python3
"""Races querna against Polars and xarray over S3 on loopback, with a delay added to each request.

It needs the packages of `benches/race` and `tests/s3`, and SeaweedFS. It fails if the array race's box fetches more than
1.2 times its chunks, if querna loses a scan, a point series or an export, or if the answers differ.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# This folder's sparse.py would hide the package that dask looks for.
sys.path[:1] = [str(ROOT / "benches/race"), str(ROOT / "tests/s3")]

import dask
import dask.array
import h5py
import numpy as np
import polars as pl
import servers
import xarray as xr
import zarr
from engines import Query
from race_arrays import generate, read_queries, suite_queries

MOST_OVERREAD = 1.2
BOX = {"lat": slice(50, 40), "lon": slice(10, 20), "time": slice("2020-01-10", "2020-04-09")}
ROOT_URL = f"s3://{servers.PRIVATE}"
THREADS = (2, 8, 32)
COLUMNS = 16

# Each gives some numbers, which all contenders must agree on.
Job = Callable[[], list[float]]


@cache
def shell(query: str, port: int) -> Query:
    """It stays open, as the peers' process does."""
    opened = Query(query, [])
    opened.execute(f"""
        SET s3_endpoint = 'http://{servers.HOST}:{port}';
        SET s3_access_key_id = '{servers.KEY}'; SET s3_secret_access_key = '{servers.SECRET}'""")
    return opened


def ours(query: str, port: int, sql: str) -> list[float]:
    """The last column of the answer, or for one row all of them."""
    rows = [line.split(",") for line in sorted(shell(query, port).execute(sql)[1:])]
    return [float(value) for value in (rows[0] if len(rows) == 1 else [row[-1] for row in rows])]


def of_race(label: str, name: str) -> str:
    return str(read_queries(suite_queries("arrays"), None)[label]).replace("FROM climate", f"FROM '{ROOT_URL}/{name}'")


def zarr_store(port: int, name: str) -> zarr.storage.ObjectStore:
    return zarr.storage.ObjectStore(servers.bucket(port, prefix=name))


def polars_options(port: int) -> dict[str, str]:
    keys = {"aws_access_key_id": servers.KEY, "aws_secret_access_key": servers.SECRET, "aws_region": "us-east-1"}
    return {**keys, "aws_endpoint_url": f"http://{servers.HOST}:{port}", "aws_allow_http": "true"}


def with_xarray(job: Callable[[], Any]) -> dict[str, Job]:
    """The job on each number of threads, since most of them only wait."""

    def run(threads: int) -> list[float]:
        with dask.config.set(num_workers=threads), zarr.config.set({"async.concurrency": max(threads, 10)}):
            return [float(value) for value in job()]

    return {f"xarray, {threads} threads": partial(run, threads) for threads in THREADS}


def race(title: str, jobs: dict[str, Job], runs: int, after: Job | None = None) -> bool:
    """Whether the first job is no slower than any other. `after` gives the answer of a job that writes."""
    times: dict[str, list[float]] = {label: [] for label in jobs}
    answers = []
    for _ in range(runs):
        for label, job in jobs.items():
            start = time.perf_counter()
            answer = job()
            times[label].append(time.perf_counter() - start)
            answers.append(after() if after else answer)
            # xarray sums in single precision.
            np.testing.assert_allclose(answers[-1], answers[0], rtol=1e-4)
    medians = [statistics.median(seconds) for seconds in times.values()]
    print(f"{title}:", "; ".join(f"{label} {seconds:.2f} s" for label, seconds in zip(jobs, medians, strict=True)))
    return medians[0] <= min(medians)


def box_bytes(folder: Path, name: str) -> int:
    """The stored size of the chunks that the box touches."""
    t2m = xr.open_zarr(folder / "climate.zarr").t2m
    shape = t2m.encoding["chunks"]
    sides = [t2m.indexes[str(axis)].slice_indexer(BOX[str(axis)].start, BOX[str(axis)].stop) for axis in t2m.dims]
    spans = [range(side.start // size, (side.stop - 1) // size + 1) for side, size in zip(sides, shape, strict=True)]
    chunks = [(i, j, k) for i in spans[0] for j in spans[1] for k in spans[2]]
    if name.endswith(".zarr"):
        return sum(folder.joinpath(name, "t2m/c", *map(str, chunk)).stat().st_size for chunk in chunks)
    with h5py.File(folder / name) as file:
        return sum(file["t2m"].id.get_chunk_info_by_coord(tuple(np.multiply(chunk, shape))).size for chunk in chunks)


def read_arrays(query: str, folder: Path, proxy: servers.Proxy, runs: int) -> list[bool]:
    run, met = partial(ours, query, proxy.port), []
    local = xr.open_zarr(folder / "climate.zarr").t2m.astype("f8")
    for name in ("climate.zarr", "climate.nc"):
        np.testing.assert_allclose(run(of_race("box", name)), local.sel(BOX).mean(["lat", "lon"]))
        requests, needed = proxy.take(), box_bytes(folder, name)
        fetched = sum(request.bytes for request in requests)
        print(f"box, {name}: {fetched} bytes in {len(requests)} requests, {fetched / needed:.3f} times its chunks")
        met.append(fetched <= MOST_OVERREAD * needed)

    def remote() -> xr.DataArray:
        return xr.open_zarr(zarr_store(proxy.port, "climate.zarr"), chunks={})["t2m"]

    def scan() -> Any:
        t2m = remote()
        return dask.compute(t2m.mean(), t2m.min(), t2m.max())

    met.append(race("scan, Zarr", {"querna": partial(run, of_race("mean", "climate.zarr")), **with_xarray(scan)}, runs))
    race("scan, NetCDF", {"querna": partial(run, of_race("mean", "climate.nc"))}, runs)
    lat, lon = float(local.lat[len(local.lat) // 3]), float(local.lon[len(local.lon) // 3])
    point = f"SELECT time, t2m FROM '{ROOT_URL}/climate.zarr' WHERE lat = {lat} AND lon = {lon}"
    theirs = with_xarray(lambda: remote().sel(lat=lat, lon=lon).values)
    return [*met, race("point series, Zarr", {"querna": partial(run, point), **theirs}, runs)]


def export(query: str, folder: Path, port: int, proxy: servers.Proxy, size: int, runs: int) -> list[bool]:
    """Random numbers go from the disk to the store, and each export is then checked and deleted, outside its time."""
    run, table, grid = partial(ours, query, proxy.port), folder / "table.parquet", folder / "grid.zarr"
    random, rows = np.random.default_rng(1), size // (8 * COLUMNS)
    pl.DataFrame({f"c{column}": random.random(rows) for column in range(COLUMNS)}).write_parquet(table)
    cells = dask.array.random.default_rng(1).random((max(size >> 22, 1), 1024, 1024), "f4", chunks=(1, 1024, 1024))
    xr.Dataset({"v": (("t", "y", "x"), cells)}).to_zarr(grid)

    def checked(name: str, column: str) -> list[float]:
        answer, store = (
            ours(query, port, f"SELECT count(*), sum({column}) FROM '{ROOT_URL}/out/{name}'"),
            servers.bucket(port),
        )
        store.delete([found["path"] for found in store.list("out").collect()])
        return answer

    def polars_export() -> list[float]:
        url, options = f"{ROOT_URL}/out/t.parquet", polars_options(proxy.port)
        pl.scan_parquet(table).sink_parquet(url, compression="snappy", storage_options=options)
        return []

    def xarray_export() -> list[float]:
        xr.open_zarr(grid).to_zarr(zarr_store(proxy.port, "out/t.zarr"))
        return []

    def polars_scan() -> list[float]:
        remote = pl.scan_parquet(f"{ROOT_URL}/table.parquet", storage_options=polars_options(proxy.port))
        return list(remote.select(pl.col("c0", "c5", "c10", "c15").sum()).collect().row(0))

    servers.bucket(port).put("table.parquet", table)
    scan = f"SELECT sum(c0), sum(c5), sum(c10), sum(c15) FROM '{ROOT_URL}/table.parquet'"
    to_parquet = partial(run, f"COPY (FROM '{table}') TO '{ROOT_URL}/out/t.parquet' (COMPRESSION snappy)")
    to_zarr = partial(run, f"COPY (FROM '{grid}') TO '{ROOT_URL}/out/t.zarr' (DIMS (t, y, x), CHUNKS (1, 1024, 1024))")
    return [
        race("scan, Parquet", {"querna": partial(run, scan), "Polars": polars_scan}, runs),
        race(
            "export, Parquet",
            {"querna": to_parquet, "Polars": polars_export},
            runs,
            partial(checked, "t.parquet", "c0"),
        ),
        race("export, Zarr", {"querna": to_zarr, **with_xarray(xarray_export)}, runs, partial(checked, "t.zarr", "v")),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--query", required=True, help="querna's shell, built for release")
    parser.add_argument("--weed", required=True, help="SeaweedFS's program")
    parser.add_argument("--data", type=Path, help="a folder that holds the array race's data already")
    parser.add_argument("--export-mb", type=int, default=1000, help="the size of each export")
    parser.add_argument("--delay-ms", type=float, default=30, help="what is added to each request")
    parser.add_argument("--runs", type=int, default=3, help="each leaves six exports on the disk")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    servers.forget_surroundings()
    with tempfile.TemporaryDirectory() as scratch, servers.seaweed(arguments.weed) as port:
        if not arguments.data:
            generate(Path(scratch), scale=1, seed=1)
        folder = arguments.data or Path(scratch)
        servers.upload(servers.bucket(port, prefix="climate.zarr"), folder / "climate.zarr")
        servers.bucket(port).put("climate.nc", folder / "climate.nc", use_multipart=False)
        proxy, size = servers.Proxy(port, arguments.delay_ms / 1000), arguments.export_mb * 10**6
        met = read_arrays(arguments.query, folder, proxy, arguments.runs)
        met += export(arguments.query, Path(scratch), port, proxy, size, arguments.runs)
        return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
