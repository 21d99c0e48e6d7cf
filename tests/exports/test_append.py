"""APPEND on stores that xarray wrote."""

import itertools
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from support import DIMS, QUERY, WAYS, model, refused, sql

OLD, NEW = model(), model("2001-06-01", 5)
BOTH = xr.concat([OLD, NEW], "time", data_vars="minimal")
APPEND = f"COPY (FROM 'new.nc') TO 'era.zarr' ({DIMS}, APPEND time)"


def files(folder: str) -> dict[Path, tuple[int, int]]:
    found = {path: path.stat() for path in Path(folder).rglob("*") if path.is_file()}
    return {path: (about.st_ino, about.st_mtime_ns) for path, about in found.items()}


def assert_holds(*choices: xr.Dataset) -> None:
    """With and without the consolidated metadata, and to querna."""
    (cells,) = sql("SELECT count(tas) FROM 'era.zarr'")
    (expected,) = [choice for choice in choices if choice.tas.count() == int(cells)]
    for consolidated in (True, False):
        xr.testing.assert_identical(xr.load_dataset("era.zarr", consolidated=consolidated), expected)


@WAYS
@pytest.mark.parametrize(
    ("version", "encoding"),
    [
        (3, {}),
        (3, {"shards": (4, 6, 8), "compressors": zarr.codecs.BloscCodec(cname="lz4")}),
        (3, {"filters": zarr.codecs.TransposeCodec(order=(2, 0, 1)), "compressors": zarr.codecs.GzipCodec()}),
        (3, {"dtype": "i2", "scale_factor": 0.125, "add_offset": 280.0, "_FillValue": -1000}),
        (2, {}),
        (2, {"compressors": numcodecs.Zlib(), "filters": [numcodecs.Shuffle(4)], "_FillValue": -9.0}),
    ],
)
def test_months_are_added_in_the_stores_own_encoding(way: str, version: int, encoding: dict[str, Any]) -> None:
    OLD.to_zarr("era.zarr", zarr_format=version, encoding={"tas": {"chunks": (2, 3, 4)} | encoding})
    NEW.to_netcdf("new.nc")
    old, before = xr.load_dataset("era.zarr"), files("era.zarr")
    sql(way + APPEND)
    assert_holds(xr.concat([old, NEW.astype(float) if "dtype" in encoding else NEW], "time", data_vars="minimal"))
    rewritten = {str(path) for path, stamp in files("era.zarr").items() if before.get(path, stamp) != stamp}
    assert not any("land" in path or "tas/c/0" in path or "tas/0" in path for path in rewritten)
    model("2001-11-01", 1).drop_vars(["land", "zone", "height"]).to_zarr("era.zarr", append_dim="time")
    assert sql("SELECT count(*) FROM (SELECT time FROM 'era.zarr')") == ["13"]


def test_a_store_is_extended_from_itself_with_its_bounds_and_text() -> None:
    days = np.arange("2020-01-01", "2020-01-06", dtype="M8[D]").astype("M8[ns]")
    whole = xr.Dataset(
        {
            "v": ("time", [1.0, 2, 3, 4]),
            "note": ("time", list("abcd")),
            "edges": (("time", "nv"), np.c_[days[:4], days[1:]]),
        },
        {"time": ("time", days[:4], {"bounds": "edges"})},
    )
    whole.time.encoding["units"] = "days since 2020-01-01"
    whole.isel(time=slice(2)).to_zarr("a.zarr", zarr_format=2, encoding={"v": {"chunks": (3,)}})
    whole.isel(time=slice(2, 4)).to_zarr("b.zarr")
    sql("COPY (FROM 'b.zarr') TO 'a.zarr' (APPEND time)")
    xr.testing.assert_equal(xr.load_dataset("a.zarr"), whole)

    sql("COPY (SELECT range AS x, range / 2 AS v FROM range(3)) TO 'x.zarr' (DIMS (x), CHUNKS (2))")
    assert sql("COPY (SELECT x + 3 AS x, v FROM 'x.zarr') TO 'x.zarr' (APPEND x); SELECT sum(v) FROM 'x.zarr'") == [
        "3.0"
    ]


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (model("2001-05-01"), "already has time = 2001-05-01"),
        (model("1999-01-01"), "does not come after"),
        (model("2001-06-01", calendar="360_day"), "TIMESTAMP_360_DAY"),
        (NEW.assign_coords(lat=NEW.lat + 1), "which the store lacks"),
        (NEW.isel(lon=slice(4)), "no row does"),
        (NEW.assign(tas=NEW.tas.astype("f8")), "DOUBLE"),
        (NEW.assign(tas=NEW.tas.assign_attrs(units="degC")), "degC"),
        (NEW.assign(land=0 * NEW.land), "'land' differs"),
        (NEW.assign(rain=NEW.tas), "no array 'rain'"),
        (
            NEW.rename(tas="time_of_day").drop_vars("time_of_day").assign(land=NEW.land.expand_dims(time=5)),
            "lack its 'tas'",
        ),
        (NEW.assign_coords(time=NEW.indexes["time"].shift(1, "h")), "does not fit"),
    ],
)
def test_what_does_not_fit_is_refused_and_changes_nothing(new: xr.Dataset, words: str) -> None:
    OLD.to_zarr("era.zarr")
    new.to_netcdf("new.nc")
    before = files("era.zarr")
    refused(APPEND, words)
    assert files("era.zarr") == before


@pytest.mark.filterwarnings("ignore:Object at")
@pytest.mark.parametrize("version", [2, 3])
def test_a_kill_at_any_step_leaves_the_old_store_or_the_new(version: int) -> None:
    OLD.to_zarr("old.zarr", zarr_format=version, encoding={"tas": {"chunks": (4, 6, 8)}})
    NEW.to_netcdf("new.nc")
    for step in itertools.count(1):
        shutil.rmtree("era.zarr", ignore_errors=True)
        shutil.copytree("old.zarr", "era.zarr")
        killer = ["strace", "-f", "-o", "/dev/null", f"--inject=/^rename:signal=KILL:when={step}"]
        if subprocess.run([*killer, QUERY, "-c", APPEND], check=False).returncode == 0:
            break
        assert_holds(OLD, BOTH)
        # It is refused if the first got through, and tidies in either case.
        subprocess.run([QUERY, "-c", APPEND], check=False, capture_output=True)
        assert_holds(BOTH)
        assert not any(path.is_symlink() or "querna" in path.name for path in Path("era.zarr").rglob("*"))
    assert step > 8
