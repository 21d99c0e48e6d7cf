#!/usr/bin/env python3
"""Runs the array race's box and mean over S3 on loopback: the bytes of the box, and the mean against xarray with dask.

It needs the packages of `benches/race` and `tests/s3`, and SeaweedFS. It fails if the box fetches more than 1.2 times
its chunks, if xarray is faster, or if the answers differ.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import dask
import h5py
import numpy as np
import xarray as xr
import zarr

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "benches/race"), str(ROOT / "tests/s3")]

import servers
from race_arrays import generate, read_queries, suite_queries

DELAY = 0.02
MOST_OVERREAD = 1.2
BOX = {"lat": slice(50, 40), "lon": slice(10, 20), "time": slice("2020-01-10", "2020-04-09")}


def ours(query: str, port: int, name: str, label: str) -> list[float]:
    """The last column of the answer, or for one row all of them. The time includes starting the process."""
    job = read_queries(suite_queries("arrays"), None)[label]
    sql = f"""
        SET s3_endpoint = 'http://{servers.HOST}:{port}';
        SET s3_access_key_id = '{servers.KEY}'; SET s3_secret_access_key = '{servers.SECRET}';
        {job.replace("FROM climate", f"FROM 's3://{servers.PRIVATE}/{name}'")}"""
    output = subprocess.run([query, "--format", "csv"], input=sql, stdout=subprocess.PIPE, text=True, check=True)
    rows = [line.split(",") for line in sorted(output.stdout.splitlines()[1:])]
    return [float(value) for value in (rows[0] if len(rows) == 1 else [row[-1] for row in rows])]


def theirs(port: int, threads: int) -> list[float]:
    store = zarr.storage.ObjectStore(servers.bucket(port, prefix="climate.zarr"), read_only=True)
    t2m = xr.open_zarr(store, chunks={}).t2m
    return [float(value) for value in dask.compute(t2m.mean(), t2m.min(), t2m.max(), num_workers=threads)]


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


def measure(query: str, folder: Path, port: int, runs: int) -> bool:
    proxy, is_met = servers.Proxy(port, DELAY), True
    local = xr.open_zarr(folder / "climate.zarr").t2m.astype("f8")
    for name in ("climate.zarr", "climate.nc"):
        np.testing.assert_allclose(ours(query, proxy.port, name, "box"), local.sel(BOX).mean(["lat", "lon"]))
        requests, needed = proxy.take(), box_bytes(folder, name)
        fetched = sum(request.bytes for request in requests)
        print(f"box, {name}: {fetched} bytes in {len(requests)} requests, {fetched / needed:.3f} times its chunks")
        is_met &= fetched <= MOST_OVERREAD * needed

    expected = [float(value) for value in dask.compute(local.mean(), local.min(), local.max())]
    jobs: dict[str, Callable[[], list[float]]] = {
        "query, Zarr": partial(ours, query, proxy.port, "climate.zarr", "mean"),
        "query, NetCDF": partial(ours, query, proxy.port, "climate.nc", "mean"),
        **{f"xarray+dask, Zarr, {count} threads": partial(theirs, proxy.port, count) for count in (2, 8, 32)},
    }
    times: dict[str, list[float]] = {label: [] for label in jobs}
    for _ in range(runs):
        for label, job in jobs.items():
            start = time.perf_counter()
            answer = job()
            times[label].append(time.perf_counter() - start)
            # xarray sums in single precision.
            np.testing.assert_allclose(answer, expected, rtol=1e-4)
    medians = {label: statistics.median(seconds) for label, seconds in times.items()}
    for label, seconds in medians.items():
        print(f"mean, {label}: {seconds:.2f} s")
    return is_met and all(medians["query, Zarr"] < medians[label] for label in medians if label.startswith("xarray"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--query", required=True, help="querna's shell, built for release")
    parser.add_argument("--weed", required=True, help="SeaweedFS's program")
    parser.add_argument("--data", type=Path, help="a folder that holds the array race's data already")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    servers.forget_surroundings()
    with tempfile.TemporaryDirectory() as scratch, servers.seaweed(arguments.weed) as port:
        if not arguments.data:
            generate(Path(scratch), scale=1, seed=1)
        folder = arguments.data or Path(scratch)
        servers.upload(servers.bucket(port, prefix="climate.zarr"), folder / "climate.zarr")
        servers.bucket(port).put("climate.nc", folder / "climate.nc", use_multipart=False)
        return 0 if measure(arguments.query, folder, port, arguments.runs) else 1


if __name__ == "__main__":
    sys.exit(main())
