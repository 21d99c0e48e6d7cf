"""Writes the files in this folder with h5py, netCDF4, xarray and zarr-python.

Every array in `ramps*` holds 1, 2, 3, ... in C order, so a test needs no copy of it. Run on x86-64, where NumPy's
long double is the x87 format.
"""

import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import h5py
import hdf5plugin
import netCDF4
import numcodecs
import numpy as np
import xarray as xr
import zarr
from h5py import h5d, h5p, h5s, h5t, h5z
from numpy.typing import NDArray
from zarr import codecs

HERE = Path(__file__).parent


def ramp(*shape: int, dtype: str = "<i2") -> NDArray[Any]:
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)


def add_bytes(file: h5py.File, name: str, stored: h5t.TypeID, data: NDArray[Any], plist: Any = None) -> None:
    dataset = h5d.create(file.id, name.encode(), stored, h5s.create_simple(data.shape), plist)
    dataset.write(h5s.ALL, h5s.ALL, data, mtype=stored)


def hdf5_ramps(libver: str) -> None:
    grid = ramp(7, 9)
    with h5py.File(HERE / f"ramps_{libver}.h5", "w", libver=libver, userblock_size=512) as file:
        compact, implicit, packed = (h5p.create(h5p.DATASET_CREATE) for _ in range(3))
        compact.set_layout(h5d.COMPACT)
        implicit.set_alloc_time(h5d.ALLOC_TIME_EARLY)
        layouts: dict[str, dict[str, Any]] = {
            "contiguous": {},
            "compact": {"dcpl": compact},
            "fixed": {"chunks": (3, 4), "maxshape": (12, 20), "compression": "gzip", "shuffle": True},
        }
        if libver == "latest":
            layouts |= {
                "single": {"chunks": (7, 9), "compression": "gzip"},
                "implicit": {"chunks": (3, 4), "maxshape": (12, 20), "dcpl": implicit},
                "grow_first": {"chunks": (3, 4), "maxshape": (None, 20)},
                "grow_last": {"chunks": (3, 4), "maxshape": (7, None), "compression": "gzip"},
                "grow_both": {"chunks": (3, 4), "maxshape": (None, None), "compression": "gzip"},
            }
            filters: dict[str, Any] = {
                "fletcher32": {"fletcher32": True},
                "lzf": {"compression": "lzf"},
                "szip": {"compression": "szip"},
                "scaleoffset": {"scaleoffset": 0},
                "blosc": hdf5plugin.Blosc("lz4"),
                "blosc2": hdf5plugin.Blosc2("zstd"),
                "zstd": hdf5plugin.Zstd(),
                "lz4": hdf5plugin.LZ4(),
                "bitshuffle": hdf5plugin.Bitshuffle(),
                "bzip2": hdf5plugin.BZip2(),
            }
            for name, options in filters.items():
                file.create_dataset(f"filters/{name}", data=ramp(10, 16, dtype="<i4"), chunks=(8, 16), **options)
            twelve_bits = h5t.STD_U16LE.copy()
            twelve_bits.set_precision(12)
            packed.set_chunk((4, 9))
            packed.set_filter(h5z.FILTER_NBIT)
            add_bytes(file, "filters/nbit", twelve_bits, grid, packed)
            file.create_dataset("paged", data=ramp(1100), chunks=(1,))
            file.create_dataset("super_blocks", data=ramp(300), chunks=(1,), maxshape=(None,))
            file["odd"], file["even"] = h5py.SoftLink("/compact"), h5py.ExternalLink("ramps_earliest.h5", "fixed")
            stripes = h5py.VirtualLayout(grid.shape, "<i4")
            stripes[::2] = h5py.VirtualSource(".", "odd", grid.shape)[::2]
            stripes[1::2] = h5py.VirtualSource("ramps_earliest.h5", "fixed", grid.shape)[1::2]
            file.create_virtual_dataset("virtual", stripes)
        else:
            file.create_dataset("deep_tree", data=ramp(100), chunks=(1,))
            for code in (">i2", ">u4", ">i8", "<f2", ">f4", ">f8", "u1"):
                file[f"types/{code.lstrip('<>')}"] = grid.astype(code)
        for name, options in layouts.items():
            file.create_dataset(name, data=grid, **options)


def hdf5_types() -> None:
    with h5py.File(HERE / "types.h5", "w", libver="latest") as file:
        file["text"] = np.array(["", "Zürich"], h5py.string_dtype())
        file["fixed_text"] = np.array([b"ab", b"cdef"])
        file["flag"] = [True, False]
        file["colour"] = np.array([7, 9], h5py.enum_dtype({"RED": -1, "GREEN": 7}, basetype=">i2"))
        file["complex"] = [1 + 2j, -0.5j]
        add_bytes(file, "native_complex", h5t.COMPLEX_IEEE_F64LE, np.array([1 + 2j, -0.5j]))
        members: list[Any] = [("id", ">i4"), ("name", h5py.string_dtype()), ("pair", "<i2", (2,))]
        file["records"] = np.array([(1, "one", [1, 2]), (2, "two", [3, 4])], members)
        file.create_dataset("lists", (2,), h5py.vlen_dtype("<i4"))[0] = [1, 2, 3]
        file.create_dataset("reference", (2,), h5py.ref_dtype)[0] = file.ref

        # One third, and a tie between two doubles that rounds to even.
        long = np.longdouble
        file["x87"] = np.array([long(1) / 3, 1 + 3 * long(2) ** -53])
        file.attrs["third"] = long(1) / 3
        quad = h5t.IEEE_F64LE.copy()
        quad.set_size(16)
        quad.set_precision(128)
        quad.set_fields(127, 112, 15, 0, 112)
        quad.set_ebias(16383)
        quad.set_order(h5t.ORDER_BE)
        bits = [16381 << 112 | (1 << 112) // 3, 16383 << 112 | 3 << 59]
        add_bytes(file, "binary128", quad, np.frombuffer(b"".join(b.to_bytes(16, "big") for b in bits), "V16"))

    with h5py.File(HERE / "sparse.h5", "w") as file:
        grid = file.create_dataset("v", (10**6, 10**6), "f4", chunks=(100, 100), compression="gzip", fillvalue=0.5)
        grid[0, 1], grid[500_000, 123_456], grid[999_999, 999_999] = 2.5, -1.5, 8.5
        grid[200:300, :100] = 0.5


def netcdf(name: str, kind: Any) -> None:
    with netCDF4.Dataset(HERE / name, "w", format=kind) as file:
        for dimension, size in {"time": None, "lat": 2, "n": 3, "chars": 4}.items():
            file.createDimension(dimension, size)

        def add(name: str, dimensions: str, data: NDArray[Any], fill: Any = None, **attributes: Any) -> None:
            variable = file.createVariable(name, data.dtype, dimensions.split(), fill_value=fill)
            variable.set_auto_maskandscale(False)
            variable.setncatts(attributes)
            variable[: len(data)] = data

        add("time", "time", np.array([0, 18, 48.0]), units="hours since 2000-02-28")
        add("lat", "lat", np.array([60, -60], "f4"))
        packed = np.array([[1, -9], [3, 4], [-9, -9]], "i2")
        add("packed", "time lat", packed, -9, scale_factor=0.25, add_offset=273.0)
        add("masked", "lat", np.array([-1, 5], "i4"), missing_value=np.int32(-1))
        add("short", "time", ramp(2), -1)
        for calendar in ("360_day", "noleap"):
            add(f"t_{calendar}", "n", ramp(3), units="days since 2000-02-28", calendar=calendar)
        add("unsigned", "n", np.array([-1, 1, -128], "i1"), _Unsigned="true")
        add("code", "n chars", np.array([b"ab", b"cdef", b""]).view("S1").reshape(3, 4))
        add("square", "lat lat", ramp(2, 2))
        if kind == "NETCDF4":
            add("child/height", "lat", ramp(2))


@contextmanager
def zipped(name: str, method: int = zipfile.ZIP_DEFLATED) -> Iterator[Path]:
    """A folder whose contents end up in a zip file."""
    folder = Path(tempfile.mkdtemp())
    yield folder
    with zipfile.ZipFile(HERE / name, "w") as archive:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            archive.writestr(zipfile.ZipInfo(path.relative_to(folder).as_posix()), path.read_bytes(), method)
    shutil.rmtree(folder)


def zarr_ramps(version: Literal[2, 3]) -> None:
    variants: dict[str, dict[str, Any]] = {"plain": {"compressors": None}}
    if version == 2:
        compressors = [numcodecs.Blosc("zstd", 3, 2), numcodecs.Zlib(), numcodecs.LZ4(), numcodecs.BZ2()]
        checksums = [numcodecs.CRC32(), numcodecs.Adler32(), numcodecs.Fletcher32()]
        filters = [numcodecs.Delta("<i4"), numcodecs.Shuffle(4), numcodecs.FixedScaleOffset(5, 2, "<i4", "<i2")]
        variants |= {codec.codec_id: {"compressors": codec} for codec in compressors + checksums}
        variants |= {codec.codec_id: {"filters": [codec]} for codec in filters}
        variants |= {"fortran": {"order": "F"}, "slashes": {"chunk_key_encoding": {"name": "v2", "separator": "/"}}}
    else:
        variants |= {
            "gzip": {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]},
            "big": {"serializer": codecs.BytesCodec(endian="big")},
            "transposed": {"filters": [codecs.TransposeCodec(order=(1, 2, 0))]},
            "dots": {"chunk_key_encoding": {"name": "default", "separator": "."}},
            "sharded": {"shards": (4, 4, 6)},
            "index_first": {"shards": {"shape": (2, 8, 3), "index_location": "start"}},
        }
    method = zipfile.ZIP_DEFLATED if version == 2 else zipfile.ZIP_STORED
    with zipped(f"ramps_v{version}.zarr.zip", method) as folder:
        root = zarr.open_group(folder, mode="w", zarr_format=version)
        for name, options in variants.items():
            root.create_array(name, data=ramp(3, 4, 5, dtype="<i4"), chunks=(2, 4, 3), **options)


def zarr_types(version: Literal[2, 3]) -> None:
    """Two stored cells, then one of fill."""
    with zipped(f"types_v{version}.zarr.zip") as folder:
        root = zarr.open_group(folder, mode="w", zarr_format=version)
        cases: dict[str, tuple[Any, Any, Any]] = {
            "flag": ([True, False], bool, True),
            "number": ([np.nan, -1.5], "f8", 9.969209968386869e36),
            "complex": ([1 + 2j, 3], "c8", 1 - 2j),
            "text": (["", "東京"], str, "n/a"),
            "utf32": (["a", "Zürich"], "<U6", ""),
            "day": (["2000-02-29", "NaT"], "M8[D]", np.datetime64("NaT")),
            "wait": ([60, 90_000], "m8[s]", 0),
        }
        for name, (values, dtype, fill) in cases.items():
            array = root.create_array(name, shape=(3,), chunks=(2,), dtype=dtype, fill_value=fill)
            array[:2] = np.array(values, array.dtype)


def xarray_store(version: Literal[2, 3]) -> None:
    rain = np.zeros((2, 2, 3), "f4")
    rain[0, 1] = 1, 0, 3
    dataset = xr.Dataset(
        {
            "rain": (("time", "y", "x"), rain),
            "sst": (("time", "y", "x"), np.where(np.arange(3) == 0, np.nan, ramp(2, 2, 3, dtype="f4"))),
            "area": (("x", "y"), ramp(3, 2)),
        },
        {"time": np.array(["2001-01-01", "2001-02-01"], "M8[s]"), "x": [10, 20, 30]},
    )
    zero = {"_FillValue": 0.0} if version == 2 else {"_FillValue": None, "fill_value": 0.0}
    encoding = {"rain": {"chunks": (1, 1, 3), **zero}, "sst": {"chunks": (2, 2, 1), "_FillValue": 1e20}}
    with zipped(f"xarray_v{version}.zarr.zip") as folder:
        dataset.to_zarr(folder, mode="w", zarr_format=version, encoding=encoding, write_empty_chunks=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    hdf5_ramps("earliest")
    hdf5_ramps("latest")
    hdf5_types()
    netcdf("cf.nc", "NETCDF4")
    for number, suffix in {1: "CLASSIC", 2: "64BIT_OFFSET", 5: "64BIT_DATA"}.items():
        netcdf(f"classic_{number}.nc", f"NETCDF3_{suffix}")
    versions: list[Literal[2, 3]] = [2, 3]
    for zarr_format in versions:
        zarr_ramps(zarr_format)
        zarr_types(zarr_format)
        xarray_store(zarr_format)
