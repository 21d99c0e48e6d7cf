"""Writes reaching.h5, which names files in a folder beside its own in each of the three ways that HDF5 has."""

from pathlib import Path

import h5py

with h5py.File(Path(__file__).with_name("reaching.h5"), "w", libver="latest") as file:
    file["own"] = [1, 2, 3]
    file["linked"] = h5py.ExternalLink("../outside/secret.h5", "v")
    file.create_dataset("stored", (3,), "<i8", external=[("../outside/secret.bin", 0, 24)])
    layout = h5py.VirtualLayout((3,), "<i8")
    layout[:] = h5py.VirtualSource("../outside/secret.h5", "v", (3,))
    file.create_virtual_dataset("virtual", layout)
