"""`interpolate` on random grids, against xarray and SciPy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.spatial import KDTree

import querna


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def interpolate(source: str, onto: str, method: str, dims: str = "'lat', 'lon'") -> pd.DataFrame:
    call = f"interpolate('{source}', onto => '{onto}', dims => [{dims}], method => '{method}')"
    return querna.sql(f"FROM {call}").to_pandas()


def assert_same(frame: pd.DataFrame, expected: xr.DataArray) -> None:
    found = frame.set_index(list(expected.dims))[expected.name].astype("f8").to_xarray()
    assert len(frame) == expected.size
    np.testing.assert_allclose(found.reindex_like(expected), expected, rtol=1e-9)


def axis(random: np.random.Generator, start: float, stop: float, cells: int) -> np.ndarray:
    """Uneven, and descending half of the time."""
    step = (stop - start) / cells
    return (start + step * (np.arange(cells) + random.uniform(0.4, 0.6, cells)))[:: random.choice([1, -1])]


def globe(random: np.random.Generator, path: str) -> xr.DataArray:
    """Writes a grid with its axes in any order and any chunks, in which some cells are missing."""
    west = random.choice([-180, 0])
    coordinates = {
        "time": pd.date_range("2020-01-01", periods=3),
        "lat": axis(random, -90, 90, int(random.integers(4, 20))),
        "lon": axis(random, west, west + 360, int(random.integers(4, 30))),
    }
    cells = random.normal(280, 10, [len(values) for values in coordinates.values()])
    cells[random.random(cells.shape) < 0.05] = np.nan
    grid = xr.DataArray(cells, coordinates, name="t2m").transpose(*map(str, random.permutation(list(coordinates))))
    chunks = [int(random.integers(1, length + 1)) for length in grid.shape]
    grid.to_netcdf(path, encoding={"t2m": {"chunksizes": chunks}})
    return grid


def three_times_round(grid: xr.DataArray) -> xr.DataArray:
    return xr.concat([grid.assign_coords(lon=grid.lon + turn) for turn in (-360, 0, 360)], "lon").sortby("lon")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("method", ["linear", "nearest"])
def test_points_and_grids(method: str, seed: int) -> None:
    random = np.random.default_rng(seed)
    source, other = three_times_round(globe(random, "source.nc")), globe(random, "other.nc")
    assert_same(
        interpolate("source.nc", "other.nc", method), source.interp(lat=other.lat, lon=other.lon, method=method)
    )

    points = pd.DataFrame({"name": range(50), "lat": random.uniform(-90, 90, 50), "lon": random.uniform(-180, 360, 50)})
    points.to_parquet("points.parquet")
    places = points.set_index("name").to_xarray()
    assert_same(interpolate("source.nc", "points.parquet", method), source.interp(places, method=method))


def overlaps(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The length that each cell of the target shares with each of the source, given their ascending edges."""
    return np.clip(np.minimum.outer(target[1:], source[1:]) - np.maximum.outer(target[:-1], source[:-1]), 0, None)


def edges(centres: np.ndarray) -> np.ndarray:
    padded = np.pad(centres, 1, "reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2


@pytest.mark.parametrize("seed", range(8))
def test_conservative_means(seed: int) -> None:
    random = np.random.default_rng(seed)
    source = three_times_round(globe(random, "source.nc")).sortby("lat").transpose("time", "lat", "lon")
    other = globe(random, "other.nc").sortby(["lat", "lon"])
    heights = overlaps(*(np.sin(np.radians(edges(grid.lat.values).clip(-90, 90))) for grid in (source, other)))
    count = len(other.lon)
    widths = overlaps(edges(source.lon.values), edges(three_times_round(other).lon.values)[count : 2 * count + 1])
    sums, areas = (heights @ cells.values @ widths.T for cells in (source.fillna(0), source.notnull()))
    means = sums / np.where(areas > 0, areas, np.nan)
    expected = xr.DataArray(means, {"time": source.time, "lat": other.lat, "lon": other.lon}, name="t2m")
    assert_same(interpolate("source.nc", "other.nc", "conservative"), expected)


def test_conservative_cells_end_at_their_bounds() -> None:
    def write(path: str, lon: list[float], bounds: list[list[float]], values: list[float]) -> None:
        coordinates = {"lon": ("lon", lon, {"bounds": "lon_bnds"})}
        xr.Dataset({"v": ("lon", values), "lon_bnds": (("lon", "side"), bounds)}, coordinates).to_netcdf(path)

    write("source.nc", [200, 50, 0], [[350, 100], [100, 10], [10, 350]], [1, 2, 4])
    write("other.nc", [0], [[-20, 20]], [0])
    assert interpolate("source.nc", "other.nc", "conservative", "'lon'").v.tolist() == [(10 * 1 + 20 * 4 + 10 * 2) / 40]


def test_a_track_through_daily_files() -> None:
    random = np.random.default_rng(0)
    source = globe(random, "whole.nc").transpose("lat", "time", "lon")
    for day in range(3):
        source.isel(time=[day]).to_netcdf(f"day{day}.nc")
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 60, 30), "h")
    track = pd.DataFrame({"step": range(30), "time": times, "lat": np.linspace(-50, 50, 30), "lon": 20.5})
    track.to_csv("track.csv", index=False)
    expected = three_times_round(source).interp(track.set_index("step").to_xarray())
    assert_same(interpolate("day*.nc", "track.csv", "linear", "'time', 'lat', 'lon'"), expected)


def test_a_region_across_the_date_line_in_32_bits() -> None:
    coordinates = {"lat": np.array([40.1, 40.2], "f4"), "lon": np.array([179.1, 179.7, -179.7], "f4")}
    xr.DataArray([[1, 2, 4], [8, 16, 32]], coordinates, name="v").to_netcdf("region.nc")
    Path("points.csv").write_text("lat,lon\n40.1,179.1\n40.2,180.3\n40.1,-180\n40.1,0\n40.3,179.5\n")
    found = interpolate("region.nc", "points.csv", "linear").sort_values(["lat", "lon"]).v
    np.testing.assert_allclose(found, [3, np.nan, 1, 32, np.nan], rtol=1e-4)


def unit_vectors(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    lat, lon = np.radians(lat).ravel(), np.radians(lon).ravel()
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)


@pytest.mark.parametrize("repeats_coordinates", [False, True])
def test_the_nearest_cell_of_a_curvilinear_grid(repeats_coordinates: bool) -> None:
    random, (y, x) = np.random.default_rng(0), np.mgrid[:30, :40]
    lat, lon, cells = 30 + y + 0.3 * x, 160 + x - 0.2 * y, random.normal(size=(2, 30, 40))
    places = xr.Dataset({"lat": (("y", "x"), lat), "lon": (("y", "x"), (lon + 180) % 360 - 180)})
    places = places.expand_dims(time=2) if repeats_coordinates else places
    places.assign(sst=(("time", "y", "x"), cells)).set_coords(["lat", "lon"]).to_netcdf("ocean.nc")
    grid = xr.DataArray(np.zeros((3, 4)), {"lat": [45, 50.2, 55], "lon": [170, 179.9, 185, 300]}, name="other")
    grid.to_netcdf("grid.nc")

    nearest = KDTree(unit_vectors(lat, lon)).query(unit_vectors(*np.meshgrid(grid.lat, grid.lon, indexing="ij")))[1]
    coordinates = {"time": [0, 1], "lat": grid.lat, "lon": grid.lon}
    expected = xr.DataArray(cells.reshape(2, -1)[:, nearest].reshape(2, 3, 4), coordinates, name="sst")
    assert_same(interpolate("ocean.nc", "grid.nc", "nearest"), expected.where(expected.lon < 300))
    with pytest.raises(querna.Error, match="only method => 'nearest'"):
        interpolate("ocean.nc", "grid.nc", "linear")

    source = globe(random, "source.nc")
    expected = three_times_round(source).interp(
        lat=xr.DataArray(lat, dims=("y", "x")), lon=xr.DataArray(lon, dims=("y", "x"))
    )
    if not repeats_coordinates:
        assert_same(interpolate("source.nc", "ocean.nc", "linear"), expected)


def test_a_coordinate_that_is_not_monotonic() -> None:
    xr.DataArray([1.0, 2, 3], {"lat": [10, 30, 20]}, name="v").to_netcdf("source.nc")
    Path("points.csv").write_text("lat\n15\n")
    with pytest.raises(querna.Error, match="'lat' of the grid is not monotonic: it repeats or turns at index 2"):
        interpolate("source.nc", "points.csv", "linear", "'lat'")
