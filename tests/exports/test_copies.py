"""xarray reads an export as it reads the source."""

from typing import Any

import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from support import DIMS, WAYS, model, refused, sql

LAYOUTS = pytest.mark.parametrize(
    ("path", "options"),
    [
        ("out.nc", ""),
        ("out.zarr", ""),
        ("out.zarr", ", ZARR_FORMAT 2"),
        ("out.zarr", ", CHUNKS (2, 3, 4), SHARDS (4, 6, 4)"),
    ],
    ids=["netcdf", "zarr", "version_2", "shards"],
)


@WAYS
@LAYOUTS
def test_a_selection_keeps_what_describes_it(way: str, path: str, options: str) -> None:
    source = model()
    source["flag"], source["name"] = source.tas > 280, ("lon", np.array(list("abcdefgh"), object))
    source.to_netcdf("source.nc")
    sql(f"{way} COPY (FROM 'source.nc' WHERE lat > -20) TO '{path}' ({DIMS}{options})")
    xr.testing.assert_identical(xr.load_dataset(path), xr.load_dataset("source.nc").sel(lat=slice(90, -20)))


@LAYOUTS
def test_what_was_packed_stays_so_while_it_fits(path: str, options: str) -> None:
    packed = {"dtype": "i2", "scale_factor": np.float32(0.01), "add_offset": np.float32(280), "_FillValue": -9999}
    model().to_netcdf("source.nc", encoding={"tas": packed})
    cells = "SELECT time, lat, lon, tas FROM {} ORDER BY ALL"
    sql(f"COPY (FROM 'source.nc') TO '{path}' ({DIMS}{options})")
    stored = [xr.load_dataset(it, mask_and_scale=False).tas for it in (path, "source.nc")]
    assert stored[0].dtype == "i2" and (stored[0].values == stored[1].values).all()
    assert sql(cells.format(f"'{path}'")) == sql(cells.format("'source.nc'"))

    changed = "CREATE TABLE t AS FROM 'source.nc'; UPDATE t SET tas = tas + 0.001, land = month(time) WHERE lat = 15;"
    assert sql(f"{changed} COPY t TO '{path}' ({DIMS}{options}, OVERWRITE); {cells.format('t')}") == sql(
        cells.format(f"'{path}'")
    )
    copy = xr.load_dataset(path)
    assert (copy.tas.encoding["dtype"], copy.land.dims, copy.tas.units) == ("f4", ("time", "lat", "lon"), "K")
    assert list(copy.lat) == list(model().lat)


@pytest.mark.parametrize("path", ["out.nc", "out.zarr"])
def test_dimensions_with_no_coordinate_or_no_order(path: str) -> None:
    steps = np.array([0, 6, 12], "timedelta64[h]").astype("timedelta64[ns]")
    cells = (("step", "station", "member"), np.arange(18.0).reshape(3, 3, 2))
    source = xr.Dataset({"v": cells}, {"step": steps, "station": np.array(["Oslo", "Bern", "Rome"], object)})
    source.to_netcdf("source.nc")
    sql(f"COPY (FROM 'source.nc' ORDER BY station) TO '{path}' (DIMS (step, station, member))")
    xr.testing.assert_identical(xr.load_dataset(path), xr.load_dataset("source.nc"))


@WAYS
def test_like_gives_the_grid_and_its_coordinates(way: str) -> None:
    model().to_zarr("source.zarr", encoding={"tas": {"chunks": (2, 3, 4)}})
    hot = "SELECT time, lat, lon, tas + 0 AS tas FROM 'source.zarr' WHERE tas > 285 AND lat < 50"
    sql(f"{way} COPY ({hot}) TO 'hot.zarr' (LIKE 'source.zarr')")
    source = xr.load_dataset("source.zarr").drop_vars(["land", "height"])
    xr.testing.assert_identical(xr.load_dataset("hot.zarr"), source.where((source.tas > 285) & (source.lat < 50)))
    assert zarr.open_array("hot.zarr/tas").chunks == (2, 3, 4)
    refused("COPY (SELECT 16 AS lat, 1 AS v) TO 'off.zarr' (LIKE 'source.zarr')", "lat = 16")
    refused("COPY (SELECT 'a' AS lat, 1 AS v) TO 'off.zarr' (LIKE 'source.zarr')", "cast it")


def test_attributes_are_set_removed_and_checked() -> None:
    model().to_netcdf("source.nc")
    chosen = """{'title': NULL, 'years': [1, 2], 'authors': ['A', 'B'], 'time': {'units': 'hours since 2000-01-01'},
                 'tas': {'_FillValue': -1, 'long_name': NULL, 'valid_min': 0, 'weight': 0.5}}"""
    sql(f"COPY (FROM 'source.nc') TO 'out.nc' ({DIMS}, ATTRIBUTES {chosen})")
    with netCDF4.Dataset("out.nc") as file:
        assert (list(file.years), file.authors, "title" in file.ncattrs()) == ([1, 2], ["A", "B"], False)
        assert (file["time"].units, file["time"][0]) == ("hours since 2000-01-01", 304 * 24)
        tas: Any = file["tas"]
        assert (tas._FillValue, tas.weight, "long_name" in tas.ncattrs()) == (-1, 0.5, False)
    xr.testing.assert_equal(xr.load_dataset("out.nc"), model())
    for wrong, words in {
        "{'land': {'_FillValue': 1}}": "would not read back",
        "{'land': {'_FillValue': 1000}}": "would not read back",
        "{'tas': {'valid_max': 250}}": "would not read back",
        "{'tas': {'scale_factor': 2}}": "cannot set 'scale_factor'",
        "{'time': {'calendar': 'julian'}}": "would not read back",
        "{'rain': {'units': 'mm'}}": "'rain'",
    }.items():
        refused(f"COPY (FROM 'source.nc') TO 'out.nc' ({DIMS}, ATTRIBUTES {wrong})", words)


def test_descriptions_last_through_a_union_and_a_parquet_file() -> None:
    parts = [model(), model("2001-06-01")]
    for name, part in zip("ab", parts, strict=True):
        part.assign_attrs(history=name).to_netcdf(f"{name}.nc")
    sql(f"COPY (FROM 'a.nc' UNION ALL FROM 'b.nc') TO 't.parquet'; COPY (FROM 't.parquet') TO 'out.zarr' ({DIMS})")
    sql(f"COPY (FROM '?.nc') TO 'glob.zarr' ({DIMS})")
    whole = xr.concat(parts, "time", data_vars="minimal")
    for path in ("out.zarr", "glob.zarr"):
        copy = xr.load_dataset(path)
        xr.testing.assert_equal(copy, whole)
        assert (copy.tas.units, copy.land.long_name) == ("K", "Land")
