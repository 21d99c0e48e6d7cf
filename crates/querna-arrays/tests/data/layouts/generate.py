"""Writes the files in this folder, each with the library whose layout it has.

Needs anndata, h5py, hdf5storage, netCDF4, pandas, pcodec, tables and zarr.
"""

import lzma
import warnings
from pathlib import Path
from typing import Any

import anndata
import h5py
import hdf5storage
import netCDF4
import numcodecs
import numpy as np
import pandas as pd
import scipy.sparse
import zarr
from zarr.codecs import BytesCodec, ShardingCodec, TransposeCodec
from zarr.codecs.numcodecs import LZMA, PCodec
from zarr.storage import ZipStore

HERE = Path(__file__).parent


def codecs() -> None:
    """Every array holds 1, 2, 3, ... in C order."""
    ramp = np.arange(1, 97).reshape(4, 4, 6)
    raw = [{"id": lzma.FILTER_DELTA, "dist": 4}, {"id": lzma.FILTER_LZMA2, "preset": 1}]
    turned = TransposeCodec(order=(2, 0, 1))
    variants: dict[str, dict[str, Any]] = {
        "xz": {"zarr_format": 2, "compressors": numcodecs.LZMA()},
        "alone": {"zarr_format": 2, "compressors": numcodecs.LZMA(lzma.FORMAT_ALONE)},
        "raw": {"zarr_format": 2, "compressors": numcodecs.LZMA(lzma.FORMAT_RAW, filters=raw)},
        "pcodec_v2": {"zarr_format": 2, "compressors": numcodecs.PCodec(equal_pages_up_to=20), "dtype": "f8"},
        "lzma": {"compressors": LZMA()},
        "pcodec": {"serializer": PCodec()},
        "turned_shards": {"filters": [turned], "serializer": ShardingCodec(chunk_shape=(2, 2, 2))},
        "turned_twice": {
            "filters": [turned],
            "serializer": ShardingCodec(chunk_shape=(2, 2, 2), codecs=[TransposeCodec(order=(1, 0, 2)), BytesCodec()]),
        },
    }
    with ZipStore(HERE / "codecs.zarr.zip", mode="w") as store:
        zarr.create_group(store)
        for name, options in variants.items():
            options = {"dtype": "i4", "compressors": None} | options
            array = zarr.create_array(store, name=name, shape=ramp.shape, chunks=(2, 4, 6), **options)
            array[:] = ramp
            assert (array[:] == ramp).all(), name


def add(file: netCDF4.Dataset, name: str, dimensions: str, cells: Any, chunks: Any = None, **attributes: Any) -> None:
    cells = np.asarray(cells)
    for dimension, length in zip(dimensions.split(), cells.shape, strict=True):
        if dimension not in file.dimensions:
            file.createDimension(dimension, length)
    variable = file.createVariable(name, cells.dtype, dimensions.split(), chunksizes=chunks)
    variable[tuple(slice(length) for length in cells.shape)] = cells
    variable.setncatts(attributes)


def letters(*words: bytes) -> Any:
    return np.array(words).view("S1").reshape(len(words), -1)


def model() -> None:
    """Arrays on differing dimensions, as ocean and weather models write them."""
    with netCDF4.Dataset(HERE / "model.nc", "w", format="NETCDF3_CLASSIC") as file:
        add(file, "corners", "y x vertex", np.ones((2, 3, 16), "i1"))
        add(file, "lat", "y x", np.ones((2, 3)), bounds="corners")
        add(file, "area", "x", [1.0, 2.0, 3.0])
        add(file, "t", "time y x", np.arange(24.0).reshape(4, 2, 3), coordinates="lat")
        add(file, "u", "time x_edge", np.ones((4, 4)))
        add(file, "valid", "time", [0.5, 1.5, 2.5, 3.5], units="days since 2000-01-01", bounds="span")
        add(file, "span", "time side", [[0.0, 1.0], [1.0, 2.0], [2.0, 3.0], [3.0, 4.0]])


def profiles() -> None:
    with netCDF4.Dataset(HERE / "profiles.nc", "w") as file:
        file.createDimension("cast", None)
        add(file, "level", "level cast", [[-0.25, -0.3], [-0.75, -0.8], [-1.0, -1.0]])
        add(file, "salt", "cast level", [[10.0, 30.0, 99.0], [20.0, 34.0, 8.0]])
        add(file, "flag", "cast level", letters(b"114", b"141"))
        add(file, "ship", "cast letter", letters(b"Fram", b"Maud"), chunks=(2, 3))
        add(file, "port", "cast letter", letters("Bodø".encode("latin-1"), b"Oslo"))
        add(file, "wind", "cast", [5.0])
    with netCDF4.Dataset(HERE / "profiles.nc") as file:
        assert file["wind"][:].tolist() == [5, None]


def steps() -> None:
    """Files whose first dimension has no coordinate, and whose lesser arrays agree."""
    for name, hours in {"early": [0, 1], "late": [2, 3], "restart": [1, 2, 3]}.items():
        with netCDF4.Dataset(HERE / f"steps_{name}.nc", "w", format="NETCDF3_CLASSIC") as file:
            add(file, "xtime", "step", np.float32(hours), units="hours since 2000-01-01")
            add(file, "rain", "step x", np.ones((len(hours), 2)), coordinates="xtime")
            add(file, "theta", "step z x", np.ones((len(hours), 2, 2)), coordinates="xtime")
    for number, length in enumerate([3, 3, 2]):
        with netCDF4.Dataset(HERE / f"casts_{number}.nc", "w", format="NETCDF3_CLASSIC") as file:
            file.createDimension("cast", None)
            add(file, "bottles", "cast", np.ones(length))
            add(file, "salt", "cast level", np.full((length, 2), float(number)))
            add(file, "depth", "level", [5.0, 10.0])


def months() -> None:
    """Old files, with bounds that nothing names, and bytes that only their range shows to be unsigned."""
    for year in (2000, 2001):
        with netCDF4.Dataset(HERE / f"months_{year}.nc", "w", format="NETCDF3_CLASSIC") as file:
            add(file, "time", "time", [0.0, 1.0, 2.0], units=f"months since {year}-01-01")
            add(file, "time_bnds", "time side", [[0.0, 1.0], [1.0, 2.0], [2.0, 3.0]])
            add(file, "cloud", "time", np.uint8([10, 200, 255]).view("i1"), valid_range=np.int16([0, 250]))
    # A name that ends in a zero byte, which the library still reads.
    path = HERE / "months_2001.nc"
    path.write_bytes(path.read_bytes().replace(b"\5cloud", b"\6cloud"))
    with netCDF4.Dataset(path) as file:
        assert "cloud" in file.variables


def scales() -> None:
    with h5py.File(HERE / "scales.h5", "w", libver="latest") as file:
        for motor, positions in {"coarse": [1.0, 2.0], "fine": [10.0, 20.0]}.items():
            file[f"{motor}/x"], file[f"{motor}_counts"] = positions, [5, 6]
            file[f"{motor}/x"].make_scale()
            file[f"{motor}_counts"].dims[0].attach_scale(file[f"{motor}/x"])
        file["plain/long"], file["plain/short"] = [1, 2, 3], [4, 5]


def libraries() -> None:
    columns = {
        "kind": pd.Categorical(["T", None, "B"]),
        "genes": pd.array([5, None, 7], "Int64"),
        "alive": pd.array([None, True, False], "boolean"),
        "dose": pd.Categorical([0.5, 2.0, 0.5]),
    }
    obs = pd.DataFrame(columns, pd.Index(["c1", "c2", "c3"], dtype=object))
    obs["kind"] = obs["kind"].cat.set_categories(pd.Index(["B", "T"], dtype=object))
    with h5py.File(HERE / "cells.h5ad", "w", libver="latest") as file:
        anndata.io.write_elem(file, "obs", obs)
        anndata.io.write_elem(file, "X", scipy.sparse.csr_matrix(np.eye(3)))
    pd.DataFrame({"a": [1, 2]}).to_hdf(HERE / "pandas.h5", key="frame", mode="w")
    variables = {"m": np.arange(6.0).reshape(2, 3), "mask": np.array([[True, False]]), "word": "hi", "none": np.ones(0)}
    options = {"store_python_metadata": False, "truncate_existing": True}
    hdf5storage.savemat(str(HERE / "variables.mat"), variables, **options)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    codecs()
    model()
    profiles()
    steps()
    months()
    scales()
    libraries()
