#!/usr/bin/env python3
"""Races the `query` shell against xarray, with and without dask, on Zarr and HDF5, and checks its answers."""

from __future__ import annotations

import shlex
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import dask
import dask.array
import duckdb
import h5py
import numpy as np
import pandas as pd
import xarray as xr
import zarr
from digest import same_rows
from engines import THREADS, Engine, Query
from floor import floor
from race import Scoreboard, common_arguments, generated, race, read_queries, suite_queries

TILE = 512
BOX = {"lat": slice(50, 40), "lon": slice(10, 20), "time": slice("2020-01-10", "2020-04-09")}
FILES = {"zarr": ("climate.zarr", "sparse.zarr"), "hdf5": ("climate.nc", "sparse.h5")}


def generate(folder: Path, scale: float, seed: int) -> None:
    """At scale 1: 95 million cells of temperature, and a billion cells with 2% of their chunks stored."""
    rng = np.random.default_rng(seed)
    time = pd.date_range("2020-01-01", periods=int(1460 * scale), freq="6h")
    lat, lon = np.arange(89.5, -90, -1), np.arange(0.5, 360)
    t2m = rng.standard_normal((len(time), len(lat), len(lon)), dtype="f4") * 3
    t2m += (255 + 45 * np.cos(np.radians(lat)))[:, None].astype("f4")
    region = (np.arange(180)[:, None] // 30 * 8 + np.arange(360) // 45).astype("i2")
    variables = {"t2m": (("time", "lat", "lon"), (t2m * 64).round() / 64), "region": (("lat", "lon"), region)}
    climate = xr.Dataset(variables, {"time": time, "lat": lat, "lon": lon})
    chunks = (min(73, len(time)), 90, 90)
    climate.to_zarr(folder / "climate.zarr", mode="w", encoding={"t2m": {"chunks": chunks}})
    climate.to_netcdf(folder / "climate.nc", encoding={"t2m": {"chunksizes": chunks, "zlib": True, "complevel": 1}})
    stations = {"station": np.arange(20), "lat": rng.choice(lat[20:60], 20), "lon": rng.choice(lon[:150], 20)}
    pd.DataFrame(stations).to_parquet(folder / "stations.parquet")

    tiles = max(int(64 * scale**0.5), 8)
    layout: dict[str, Any] = {"shape": (tiles * TILE,) * 2, "chunks": (TILE, TILE), "dtype": "f4"}
    store = zarr.open_group(folder / "sparse.zarr", mode="w").create_array("v", fill_value=0, **layout)
    with h5py.File(folder / "sparse.h5", "w") as file:
        dataset = file.create_dataset("v", compression="gzip", shuffle=True, **layout)
        for tile in rng.choice(tiles**2, max(tiles**2 // 50, 1), replace=False):
            where = tuple(slice(i * TILE, (i + 1) * TILE) for i in divmod(int(tile), tiles))
            store[where] = dataset[where] = rng.random((TILE, TILE), dtype="f4")


class Xarray:
    """Answers each job, named by its label, as an xarray user would write it."""

    def __init__(self, folder: Path, kind: str, lazy: bool, exact: bool = False) -> None:
        self.name, self.lazy, self.exact = "xarray+dask" if lazy else "xarray", lazy, exact
        self.climate_path, sparse_path = (folder / name for name in FILES[kind])
        self.sparse = zarr.open_array(sparse_path / "v") if kind == "zarr" else h5py.File(sparse_path)["v"]
        self.stations = pd.read_parquet(folder / "stations.parquet").set_index("station").to_xarray()
        self.labels = {sql: label for label, sql in read_queries(suite_queries("arrays"), None).items()}

    def run(self, sql: str) -> None:
        label = self.labels[sql]
        self.result = (self.sparse_job if label.startswith("sp_") else self.climate_job)(label).compute()

    def release(self) -> None:
        self.result = xr.Dataset()

    def rows(self) -> pd.DataFrame:
        result = self.result.reset_coords(drop=True)
        if not result.dims:
            return result.expand_dims("row").to_dataframe()
        return result.to_dataframe(next(iter(result.values())).dims).reset_index()

    def climate_job(self, label: str) -> xr.Dataset:
        climate = xr.open_dataset(self.climate_path, chunks={} if self.lazy else None)
        t2m = climate.t2m.astype("f8") if self.exact else climate.t2m
        match label:
            case "mean":
                t2m = t2m if self.lazy else t2m.load()
                return xr.Dataset({"mean": t2m.mean(), "low": t2m.min(), "high": t2m.max()})
            case "weighted":
                answer = t2m.weighted(np.cos(np.radians(climate.lat))).mean(["lat", "lon"])
            case "monthly":
                answer = t2m.groupby("time.month").mean().transpose("month", "lat", "lon")
            case "box":
                answer = t2m.sel(BOX).mean(["lat", "lon"])
            case "zonal":
                answer = t2m.mean("time").compute().groupby(climate.region.compute()).mean()
            case "stations":
                answer = t2m.sel(lat=self.stations.lat, lon=self.stations.lon).max("time")
            case "hot":
                answer = (t2m > 300).sum(["time", "lon"])
        return answer.to_dataset(name="answer")

    def sparse_job(self, label: str) -> xr.Dataset:
        v = xr.DataArray(dask.array.from_array(self.sparse, chunks=4 * TILE) if self.lazy else self.sparse[...])
        v = v.astype("f8") if self.exact else v
        match label:
            case "sp_total":
                total = v.sum(skipna=False)
                return xr.Dataset({"total": total, "mean": total / v.size, "high": v.max(skipna=False)})
            case "sp_rows":
                return xr.Dataset({"total": v.sum("dim_1", skipna=False)})
            case _:
                return xr.Dataset({"cells": (v > 0.5).sum()})


def floor_of(label: str, folder: Path, kind: str) -> float:
    climate_path, sparse_path = (folder / name for name in FILES[kind])
    if label.startswith("sp_"):
        return floor(sparse_path, "v")
    climate = xr.open_dataset(climate_path)
    wanted: dict[str, Any] = {}
    if label == "box":
        wanted = BOX
    elif label == "stations":
        stations = pd.read_parquet(folder / "stations.parquet")
        wanted = {"lat": stations.lat.to_numpy(), "lon": stations.lon.to_numpy()}
    selected = climate.sel(wanted)
    return floor(climate_path, "t2m", [climate.indexes[dim].get_indexer(selected[dim]) for dim in climate.t2m.dims])


def main() -> int:
    parser = common_arguments(__doc__)
    parser.add_argument("kind", choices=FILES)
    parser.add_argument("--scale", type=float, default=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    dask.config.set(scheduler="threads", num_workers=THREADS)

    folder = generated(
        args.data / f"arrays-{args.scale:g}-{args.seed}", lambda into: generate(into, args.scale, args.seed)
    )
    ours = Query(args.query, shlex.split(args.flags)) if args.query else None
    if ours:
        ours.register("stations", folder / "stations.parquet", in_memory=False)
        for view, name in zip(["climate", "sparse"], FILES[args.kind], strict=True):
            ours.prepare(f"CREATE VIEW {view} AS SELECT * FROM read_{args.kind}('{folder / name}')")
    engines: list[Engine] = [
        *([ours] if ours else []),
        Xarray(folder, args.kind, True),
        Xarray(folder, args.kind, False),
    ]
    oracle, connection = Xarray(folder, args.kind, lazy=True, exact=True), duckdb.connect()

    board = Scoreboard([engine.name for engine in engines])
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch) / "answer.parquet"
        for label, sql in read_queries(suite_queries("arrays"), args.only).items():
            times, right = race(engines, sql, args.runs), False
            if ours and ours.name in times:
                ours.save(answer)
                oracle.run(sql)
                connection.register("expected", oracle.rows())
                right = same_rows(connection, "expected", f"read_parquet('{answer}')")
            board.add(label, times, right, floor_of(label, folder, args.kind))
    return board.finish(args.at_most)


if __name__ == "__main__":
    sys.exit(main())
