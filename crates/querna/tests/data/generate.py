"""Writes the HDF5 files of the safety tests."""

from pathlib import Path

import h5py

# It names files in a folder beside its own, in each of the three ways that HDF5 has.
with h5py.File(Path(__file__).with_name("reaching.h5"), "w", libver="latest") as file:
    file["own"] = [1, 2, 3]
    file["linked"] = h5py.ExternalLink("../outside/secret.h5", "v")
    file.create_dataset("stored", (3,), "<i8", external=[("../outside/secret.bin", 0, 24)])
    layout = h5py.VirtualLayout((3,), "<i8")
    layout[:] = h5py.VirtualSource("../outside/secret.h5", "v", (3,))
    file.create_virtual_dataset("virtual", layout)

# Cycles of each kind of link, and virtual datasets that each read the one below 12 times over.
with h5py.File(Path(__file__).with_name("tangled.h5"), "w", libver="latest") as file:
    file["hard/up"] = file["/"]
    file["soft"], file["external"] = h5py.SoftLink("/soft"), h5py.ExternalLink("tangled.h5", "external")
    file["level0"] = range(12)
    for name, below in [("itself", "itself"), *((f"level{n + 1}", f"level{n}") for n in range(7))]:
        layout = h5py.VirtualLayout((12,), "<i8")
        for cell in range(12):
            layout[cell : cell + 1] = h5py.VirtualSource(".", below, (12,))[cell : cell + 1]
        file.create_virtual_dataset(name, layout)
