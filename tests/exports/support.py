"""The shell, which QUERY names, and a small model's output to export."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

QUERY = str(Path(os.environ.get("QUERY", "target/debug/query")).resolve())
DIMS = "DIMS (time, lat, lon)"

# The three ways from rows to arrays.
WAYS = pytest.mark.parametrize(
    "way", ["", "SET tiles = false;", "SET tiles = false; SET force_spilling = true;"], ids=["tiles", "rows", "disk"]
)


def run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def sql(text: str) -> list[str]:
    """The rows of the result, as CSV."""
    return run(QUERY, "--format", "csv", "--bail", "-c", text).splitlines()[1:]


def refused(text: str, words: str) -> None:
    done = subprocess.run([QUERY, "--bail", "-c", text], capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 1 and words in done.stderr, done.stderr


def model(first: str = "2000-11-01", months: int = 7, calendar: str = "noleap") -> xr.Dataset:
    """Monthly temperatures with gaps, on a descending latitude, with a mask and two auxiliary coordinates."""
    time = xr.date_range(first, periods=months, freq="MS", calendar=calendar)
    lat, lon = np.arange(75, -90, -30, dtype="f4"), np.arange(22.5, 360, 45)
    cells = np.random.default_rng(int(first.replace("-", ""))).normal(280, 10, (months, len(lat), len(lon)))
    cells = np.where(cells > 295, np.nan, (cells * 8).round() / 8).astype("f4")
    about = {"units": "K", "long_name": "Température", "levels": np.array([2, 10], "i2"), "comment": ""}
    return xr.Dataset(
        {
            "tas": (("time", "lat", "lon"), cells, about),
            "land": (("lat", "lon"), (np.add.outer(lat, lon) > 150).astype("i1"), {"long_name": "Land"}),
        },
        {
            "time": ("time", time, {"axis": "T"}),
            "lat": ("lat", lat, {"units": "degrees_north"}),
            "lon": ("lon", lon, {"units": "degrees_east"}),
            "height": ((), 2.0, {"units": "m"}),
            "zone": ("lat", np.arange(len(lat), dtype="i4")),
        },
        {"title": "A model", "realization": np.int32(3)},
    )


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
