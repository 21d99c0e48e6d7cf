"""ncdump, CDO and NCO do on an export what they do on its source."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
from support import DIMS, WAYS, model, run, sql

PACKED = {"dtype": "i2", "scale_factor": np.float32(0.125), "add_offset": np.float32(280), "_FillValue": -32767}


def write_source(path: str, first: str = "2000-11-01", calendar: str = "noleap", packed: bool = False) -> None:
    source = model(first, calendar=calendar)
    starts = xr.date_range(first, periods=8, freq="MS", calendar=calendar).values
    source["time_bnds"] = (("time", "bnds"), np.stack([starts[:-1], starts[1:]], 1))
    source["lat_bnds"] = (("lat", "bnds"), np.array([[90, 65, 30, 0, -30, -65], [65, 30, 0, -30, -65, -90.0]]).T)
    source["lon_bnds"] = (("lon", "bnds"), np.add.outer(source.lon.values, [-22.5, 22.5]))
    for name in ("time", "lat", "lon"):
        source[name].attrs["bounds"] = f"{name}_bnds"
    source.time.encoding = {"units": "days since 1850-01-01", "dtype": "f8"}
    source.to_netcdf(path, unlimited_dims=["time"], encoding={"tas": PACKED if packed else {"_FillValue": 1e20}})


def times(path: str) -> str:
    return run("ncdump", "-t", "-v", "time", path).split("data:")[1]


@pytest.mark.parametrize("calendar", ["noleap", "standard", "360_day"])
@pytest.mark.parametrize("packed", [False, True])
def test_cdo_and_ncdump_see_the_source(calendar: str, packed: bool) -> None:
    write_source("source.nc", calendar=calendar, packed=packed)
    sql(f"COPY (FROM 'source.nc') TO 'copy.nc' ({DIMS})")
    assert run("ncdump", "-k", "copy.nc").strip() == "netCDF-4"
    assert times("copy.nc") == times("source.nc")
    for operator in ("-fldmean", "-yearmean"):
        command = ["cdo", "-s", "outputtab,date,lat,value", operator, "-selname,tas"]
        assert run(*command, "copy.nc") == run(*command, "source.nc")


@WAYS
def test_ncrcat_joins_two_exports(way: str) -> None:
    for name, first in {"a": "2000-11-01", "b": "2001-06-01"}.items():
        write_source(f"{name}.nc", first)
        sql(f"{way} COPY (FROM '{name}.nc') TO '{name}_copy.nc' ({DIMS}, CHUNKS (3, 4, 8))")
    run("ncrcat", "-h", "a.nc", "b.nc", "sources.nc")
    run("ncrcat", "-h", "a_copy.nc", "b_copy.nc", "copies.nc")
    xr.testing.assert_identical(xr.load_dataset("copies.nc"), xr.load_dataset("sources.nc"))


def test_computed_times_are_dates_to_cdo() -> None:
    write_source("source.nc", calendar="standard")
    years = "SELECT date_trunc('year', time) AS time, lat, lon, avg(tas) AS tas FROM 'source.nc' GROUP BY ALL"
    sql(f"COPY ({years}) TO 'years.nc' ({DIMS})")
    assert run("cdo", "-s", "showdate", "years.nc").split() == ["2000-01-01", "2001-01-01"]
    assert '"2000-01-01", "2001-01-01"' in times("years.nc")
    assert run("cdo", "-s", "showunit", "years.nc").strip() == "K"


def test_the_netcdf_library_adds_a_record_and_a_variable() -> None:
    write_source("source.nc")
    sql(f"COPY (FROM 'source.nc') TO 'copy.nc' ({DIMS}, CHUNKS (4, 6, 8))")
    with netCDF4.Dataset("copy.nc", "a") as file:
        file["time"][7], file["tas"][7] = file["time"][6] + 31, 300
        file.createVariable("more", "f4", ["time"])[:] = 1
    assert sql("SELECT count(*), max(tas), min(more) FROM 'copy.nc' WHERE month(time) = 6") == ["48,300.0,1.0"]
