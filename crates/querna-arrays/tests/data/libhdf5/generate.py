"""Writes the HDF5 files in this folder, and asserts that libhdf5 reads from them what the tests expect."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np

CRATE = Path(__file__).resolve().parents[3]
HERE = Path(__file__).resolve().parent.relative_to(CRATE)


def expect(file: str, name: str, cells: list[Any]) -> None:
    with h5py.File(HERE / file) as opened:
        assert opened[name][()].tolist() == cells, name


def scale_offset() -> None:
    cases: dict[str, tuple[str, list[Any], int]] = {
        "all_bits": (">u2", [1, 2, 40000], 0),
        "few_bits": (">u2", [258, 259, 261], 0),
        "bypassed": (">i4", [1, -2, 70000], 32),
        "doubles": (">f8", [1.5, 1e18 * 1000, 2.5], 2),
        "little": ("<u2", [1, 2, 40000], 0),
    }
    with h5py.File(HERE / "scale_offset.h5", "w", libver="latest") as file:
        for name, (dtype, cells, digits) in cases.items():
            file.create_dataset(name, data=np.array(cells, dtype), scaleoffset=digits)
        times = np.array(["2020-01-02T03:04:05", "NaT"], "M8[s]")
        file["times"] = times.astype(h5py.opaque_dtype(times.dtype))
    for name, (_, cells, _) in cases.items():
        expect("scale_offset.h5", name, cells)


def greatest_fill() -> None:
    with h5py.File(HERE / "greatest_fill.h5", "w", libver="latest") as file:
        file["x"] = [1, 2]
        file["x"].make_scale()
        counts = file.create_dataset("counts", (2,), "u2", chunks=(1,), fillvalue=65535)
        counts.dims[0].attach_scale(file["x"])
        counts[0] = 7
    expect("greatest_fill.h5", "counts", [7, 65535])


def links() -> None:
    with h5py.File(HERE / "50%.h5", "w", libver="latest") as file:
        file["g/x"], file["g/v"], file["odd"], file["even"] = [10.0, 20.0], [1, 2], [1, 3, 5], [0, 2, 4]
        file["g/x"].make_scale("x")
        file["g/v"].dims[0].attach_scale(file["g/x"])
        file["records"] = np.array([(1, 2)], [("a", "i4"), ("b", "i4")])
    (HERE / "cells.bin").write_bytes(np.int8([7, 8]).tobytes())
    with h5py.File(HERE / "index.h5", "w") as file:
        file["group"] = h5py.ExternalLink("50%.h5", "g")
        file["alone/v"] = h5py.ExternalLink("50%.h5", "g/v")
        file["both/v"], file["both/x"] = h5py.ExternalLink("50%.h5", "g/v"), h5py.ExternalLink("50%.h5", "g/x")
        file["moved"] = h5py.ExternalLink("/no/such/folder/50%.h5", "odd")
        file["from_working_folder"] = h5py.ExternalLink(str(HERE / "50%.h5"), "odd")
        file["broken/own"], file["broken/v"] = [7, 8], h5py.ExternalLink("gone.h5", "v")
        file.create_dataset("raw", (2,), "i1", external=[(str(HERE / "cells.bin"), 0, 2)])

        def source(name: str, cells: int = 3) -> h5py.VirtualSource:
            return h5py.VirtualSource("50%%.h5", name, (cells,))

        interleaved, listed = h5py.VirtualLayout((6,), "i8"), h5py.VirtualLayout((2, 5), "i8")
        interleaved[::2], interleaved[1::2] = source("even"), source("odd")
        listed[1, [0, 1, 4]] = source("odd")
        renamed = h5py.VirtualLayout((1,), np.dtype([("b", "i4"), ("c", "i4")]))
        renamed[:] = source("records", 1)
        for name, layout in {"interleaved": interleaved, "listed": listed, "renamed": renamed}.items():
            file.create_virtual_dataset(name, layout)
    expected: dict[str, list[Any]] = {
        "moved": [1, 3, 5],
        "from_working_folder": [1, 3, 5],
        "raw": [7, 8],
        "interleaved": [0, 1, 2, 3, 4, 5],
        "listed": [[0] * 5, [1, 3, 0, 0, 5]],
        "renamed": [(2, 0)],
    }
    for name, cells in expected.items():
        expect("index.h5", name, cells)


def unclosed() -> None:
    writer = f"""
import h5py, os
file = h5py.File({str(HERE / "unclosed.h5")!r}, "w", libver="latest")
cells = file.create_dataset("v", (4,), "i4", chunks=(2,))
cells[:2] = 5
file.flush()
cells[2:] = 5
os._exit(0)"""
    subprocess.run([sys.executable, "-c", writer], check=True)


if __name__ == "__main__":
    # The tests run there, and some files are named from the working folder.
    os.chdir(CRATE)
    scale_offset()
    greatest_fill()
    links()
    unclosed()
