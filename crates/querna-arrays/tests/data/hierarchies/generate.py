"""Writes the files in this folder. The layouts of openPMD and AnnData follow their specifications.

Needs h5py, netCDF4, scipy, xarray and zarr.
"""

import warnings
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse
import xarray as xr
from zarr.storage import ZipStore

HERE = Path(__file__).parent


def component(group: h5py.Group, name: str, values: Any, unit: float = 1.0, **attributes: Any) -> None:
    group[name] = values
    group[name].attrs.update({"unitSI": unit, **attributes})


def constant(group: h5py.Group, name: str, value: Any, shape: list[int], unit: float = 1.0) -> None:
    group.create_group(name).attrs.update({"value": value, "shape": np.array(shape, "u8"), "unitSI": unit})


def openpmd() -> None:
    """Iteration 1000 has as many patches as particles, and only iteration 20 has ions."""
    with h5py.File(HERE / "run.h5", "w", libver="latest") as file:
        file.attrs.update({"openPMD": np.bytes_("1.1.0"), "basePath": np.bytes_("/data/%T/")})
        for iteration, positions in {20: [1, 3], 100: [2, 4, 6], 1000: [8]}.items():
            species, count = file.create_group(f"data/{iteration}/particles/e"), len(positions)
            component(species, "position/x", np.array(positions, "f4"), 0.5)
            constant(species, "position/y", np.float32(3), [count], 2.0)
            species["position"].attrs["unitDimension"] = [1.0, 0, 0, 0, 0, 0, 0]
            component(species, "id", np.arange(count, dtype="u8") + 2**63 + 1)
            constant(species, "mass", 7.0, [count])
            component(species, "particlePatches/numParticles", np.array([count], "u8"))
        component(file, "data/20/particles/ion/position/x", [10.0], 0.5)
        component(file, "data/20/meshes/E/x", np.arange(6.0).reshape(2, 3), 10.0)
        constant(file, "data/20/meshes/E/y", -1.0, [2, 3])
        file["data/20/meshes/E"].attrs["unitDimension"] = [1.0, 1, -3, -1, 0, 0, 0]
        constant(file, "data/20/vast", 0.5, [10**6, 10**6])


def marked(group: h5py.Group, name: str, kind: str, version: str = "0.1.0", **attributes: Any) -> h5py.Group:
    element = group.create_group(name)
    element.attrs.update({"encoding-type": kind, "encoding-version": version, **attributes})
    return element


def sparse(group: h5py.Group, name: str, matrix: Any, **storage: Any) -> None:
    element = marked(group, name, f"{matrix.format}_matrix", shape=matrix.shape)
    for part in ["data", "indices", "indptr"]:
        element.create_dataset(part, data=getattr(matrix, part), **storage)


def anndata() -> None:
    counts = np.array([[4, 0, 0, 8], [0, 0, 0, 0], [0, 2, 0, 0]], "f4")
    with h5py.File(HERE / "cells.h5ad", "w", libver="latest") as file:
        sparse(file, "X", scipy.sparse.csr_matrix(counts))
        sparse(marked(file, "layers", "dict"), "twice", scipy.sparse.csc_matrix(2 * counts.astype("i2")))
        obs = marked(file, "obs", "dataframe", "0.2.0", **{"_index": "cell", "column-order": ["kind"]})
        obs["cell"] = ["a", "b", "c"]
        kind = marked(obs, "kind", "categorical", "0.2.0")
        kind["codes"], kind["categories"] = np.array([1, 0, 1], "i1"), ["B", "T"]
        var = marked(file, "var", "dataframe", "0.3.0")
        var["columns"], var["column_0"], var["column_1"] = ["", "a/b"], ["g0", "g1", "g2", "g3"], [5, 6, 7, 8]
        obs["nothing"] = False
        obs["nothing"].attrs["encoding-type"] = "null"
        file["obsm/pca"] = np.arange(6.0).reshape(3, 2)

    with h5py.File(HERE / "matrices.h5", "w", libver="latest") as file:
        # Unsorted, and with two entries for one cell.
        sparse(file, "untidy", scipy.sparse.csr_matrix(([1, 2, 4], [2, 0, 2], [0, 3]), shape=(1, 3)))
        sparse(file, "flags", scipy.sparse.csr_matrix(np.eye(2, dtype=bool)))
        sparse(file, "empty", scipy.sparse.csr_matrix((2, 2)))
        corners = scipy.sparse.coo_matrix(([1.0, 2.0, 4.0], ([0, 0, 999], [5, 10**9 - 1, 31])), (1000, 10**9))
        sparse(file, "vast", corners.tocsr(), compression="gzip")
        sparse(file, "vast_by_column", corners.T.tocsc(), compression="gzip")
        # Several bands, over several blocks of entries.
        rows, columns = np.indices((700, 400))
        sparse(file, "bands", scipy.sparse.csr_matrix((rows % 7) * (columns % 2)), compression="gzip", shuffle=True)
        sparse(file, "damaged", scipy.sparse.csr_matrix(np.eye(2)))
        file["damaged/indices"][1] = 2


def groups() -> None:
    """A tree whose `wind` lies on the root's dimensions, and whose `coarse` does not."""
    ramp, dims = np.arange(6.0).reshape(2, 3), ("time", "x")
    coordinates = {"time": [10, 20], "x": [1, 2, 3], "lat": ("x", [50.0, 51, 52], {"units": "degrees_north"})}
    tree = xr.DataTree.from_dict(
        {
            "/": xr.Dataset({"t": (dims, ramp, {"units": "K", "long_name": "Air"})}, coordinates, {"title": "Tree"}),
            "/wind": xr.Dataset({"u": (dims, ramp + 10), "v": (dims[::-1], -ramp.T), "height": ("x", [7, 8, 9])}),
            "/wind/gust": xr.Dataset({"peak": ("time", [0.5, np.nan])}),
            "/coarse": xr.Dataset({"t": ("cell", [1.5, 2.5, 3.5, 4.5])}),
        }
    )
    tree.to_netcdf(HERE / "tree.nc")
    with ZipStore(HERE / "tree.zarr.zip", mode="w") as store:
        tree.to_zarr(store, consolidated=False, zarr_format=2)

    with h5py.File(HERE / "plain.h5", "w", libver="latest") as file:
        # Its edge chunks are ragged, and those of `b` run across them.
        rows, columns = np.indices((300, 700), "i4")
        file.create_dataset("grid/pair/a", data=rows, chunks=(290, 260), compression="gzip", shuffle=True)
        file.create_dataset("grid/pair/b", data=columns, chunks=(300, 50), compression="gzip", shuffle=True)
        file["loop/v"], file["loop/inner/w"], file["loop/inner/up"] = [1, 2], [3, 4], h5py.SoftLink("/loop")
        for name, value in {"run_007": 7, "run_010": 10, "other": 0, "{braces}": 1}.items():
            file[f"runs/{name}/v"] = [value]
    # The same cells of two members, with one variable in each file.
    for name, first in {"a": 1, "b": 5}.items():
        with h5py.File(HERE / f"part_{name}.h5", "w", libver="latest") as file:
            file[f"1/s/{name}"], file[f"2/s/{name}"] = [first, first + 1], [first + 2]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    openpmd()
    anndata()
    groups()
