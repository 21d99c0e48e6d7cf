"""Writes `conventions.nc`, whose variables each need one rule of the CF conventions, and `sql-tests/arrays/values.slt`
says what netCDF4, xarray and cftime make of them."""

from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray

with netCDF4.Dataset(Path(__file__).parent / "conventions.nc", "w", format="NETCDF3_64BIT_DATA") as file:
    for dimension, size in {"n": 4, "lat": 3, "hour": 24, "time": 720, "early": 3}.items():
        file.createDimension(dimension, size)

    def add(name: str, dimension: str, data: NDArray[Any], **attributes: Any) -> None:
        variable = file.createVariable(name, data.dtype, [dimension])
        variable.set_auto_maskandscale(False)
        variable.setncatts(attributes)
        variable[: len(data)] = data

    single = np.float32
    add("unwritten", "n", np.array([1, 3], "f4"))
    add("unwritten_bytes", "n", np.array([1, 3], "i1"))
    add("ranged", "n", np.array([-1, 0, 100, 101], "i2"), valid_range=np.array([0, 100], "i2"))
    add("at_least", "n", np.array([0.05, 0.1, 0.2, 9], "f4"), valid_min=0.1)
    add("text_marker", "n", np.array([1, -999, 3, 4], "f4"), missing_value="-999.")
    add("unsigned", "n", np.array([1, -2, -1, 0], "i1"), _Unsigned="true", missing_value=np.int16(255))
    add("unsigned_range", "n", np.array([1, -7, -6, -5], "i1"), _Unsigned="true", valid_range=np.array([0, -6], "i1"))
    packed = np.array([9, 10, 11, 500], "i2")
    add("scaled_32", "n", packed, scale_factor=single(0.1))
    add("scaled_64", "n", packed, scale_factor=single(0.1), add_offset=1.0)
    add("packed_range", "n", packed, scale_factor=0.5, valid_max=np.int16(10))
    add("unpacked_range", "n", packed, scale_factor=0.5, add_offset=200.0, valid_range=np.array([205, 300.0]))
    add("lead", "n", np.array([6, -(2**63), 36, 0], "i8"), units="hours", dtype="timedelta64[ns]")
    add("lat", "lat", np.array([40.1, 40.2, 40.3], "f4"))
    add("doubles", "hour", 736_000 + np.arange(24) / 24, units="days since 0001-01-01")
    add("singles", "hour", (100 + np.arange(24) / 24).astype("f4"), units="days since 2000-01-01")
    add("time", "time", np.arange(720, dtype="i2"), units="days since 2000-01-01 12:00", calendar="360_day")
    add("early", "early", np.array([59, 30_226, 30_227], "i4"), units="days since 1500-01-01")
