"""Writes climate.nc, two years of made-up monthly temperatures, and cities.csv, the grid cell of each of six cities.

Needs xarray and netCDF4.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

HERE = Path(__file__).parent
CITIES = {
    "Cairo": (30.0, 31.2),
    "Lima": (-12.0, -77.0),
    "Nairobi": (-1.3, 36.8),
    "Oslo": (59.9, 10.8),
    "Sydney": (-33.9, 151.2),
    "Tokyo": (35.7, 139.7),
}


def climate() -> xr.Dataset:
    grid = xr.Dataset(
        coords={
            "time": pd.date_range("2023-01-01", periods=24, freq="MS"),
            "lat": ("lat", np.arange(85.0, -90, -10), {"units": "degrees_north"}),
            "lon": ("lon", np.arange(-170.0, 180, 20), {"units": "degrees_east"}),
        }
    )
    season = -np.cos(np.radians(30.0 * (grid.time.dt.month - 1)))
    celsius = season * grid.lat / 6 + 45 * np.cos(np.radians(grid.lat)) - 18 + 2 * np.sin(np.radians(grid.lon))
    grid["t2m"] = np.floor(4 * celsius + 0.1).astype("f4") / 4
    grid["t2m"].attrs = {"long_name": "air temperature at 2 m", "units": "degC"}
    grid["region"] = (2 * (grid.lat < 0) + (grid.lon > 0)).astype("i1")
    grid["region"].attrs = {"long_name": "quarter of the globe"}
    return grid


if __name__ == "__main__":
    dataset = climate()
    dataset.to_netcdf(HERE / "climate.nc", encoding={"t2m": {"chunksizes": (12, 9, 9), "zlib": True}})
    cells = {city: dataset.sel(lat=lat, lon=lon, method="nearest") for city, (lat, lon) in CITIES.items()}
    rows = [{"city": city, "lat": float(cell.lat), "lon": float(cell.lon)} for city, cell in cells.items()]
    pd.DataFrame(rows).to_csv(HERE / "cities.csv", index=False)
