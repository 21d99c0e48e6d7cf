"""Datasets of xarray and arrays of NumPy as grids. Each array is described to the engine as version 2 of Zarr would be."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy

from querna import _native
from querna._errors import UnsupportedError

#: The cells of a chunk, where nothing else decides them. Those in memory then stay in a core's cache.
HELD_CELLS, READ_CELLS = 1 << 17, 1 << 21

#: Stands for a missing string. Unicode keeps it from being a character.
NO_TEXT = "\uffff"

Described = tuple[str, str, str, Any]


def read(session: _native.Session, data: Any) -> _native.Frame:
    if isinstance(data, numpy.ndarray):
        if data.dtype.names and data.ndim == 1:
            import pyarrow

            return session.read_arrow(pyarrow.table({name: data[name] for name in data.dtype.names}))
        dims = [f"dim_{axis}" for axis in range(data.ndim)]
        return session.read_arrays("{}", [_held("value", data, {"_ARRAY_DIMENSIONS": dims})])
    if hasattr(data, "to_dataset"):
        data = data.to_dataset(name="value" if data.name is None or data.name in data.coords else data.name)
    # The levels of a MultiIndex are coordinates of their own.
    stacked = {name for name, index in data.indexes.items() if index.nlevels > 1 and name not in index.names}
    arrays = [_variable(data, name) for name in data.variables if name not in stacked]
    return session.read_arrays(_json(data.attrs), arrays)


def _variable(dataset: Any, name: Any) -> Described:
    variable = dataset.variables[name]
    if "/" in str(name):
        raise UnsupportedError(f"the variable '{name}' has a slash in its name")
    # To xarray, a value outside `valid_range` is a value like any other.
    attributes = {
        key: value for key, value in variable.attrs.items() if key not in ("valid_range", "valid_min", "valid_max")
    }
    attributes["_ARRAY_DIMENSIONS"] = [str(dim) for dim in variable.dims]
    if name in dataset.data_vars and (others := [str(it) for it in dataset[name].coords if it not in dataset.dims]):
        attributes["coordinates"] = " ".join(others)
    is_plain = isinstance(variable.dtype, numpy.dtype) and variable.dtype.kind in "biufmM"
    # xarray has no public way to tell an array in memory from one that it would load from a file.
    if variable._in_memory or not is_plain or variable.ndim == 0:
        return _held(str(name), variable.values, attributes)

    if variable.chunks:
        chunks = [max(*sides, 1) for sides in variable.chunks]
    else:
        stored = variable.encoding.get("preferred_chunks", {})
        chunks = _grown([stored.get(dim, 1) for dim in variable.dims], variable.shape, READ_CELLS)
    # The engine's threads already work side by side.
    options = {"scheduler": "synchronous"} if variable.chunks else {}
    cells = _chunk_reader(lambda box: variable[box].compute(**options).values, chunks, variable.dtype)
    return str(name), _metadata(variable.shape, chunks, variable.dtype), _json(attributes), cells


def _held(name: str, cells: Any, attributes: dict[str, Any]) -> Described:
    if numpy.ma.is_masked(cells):
        cells = cells.astype({"f": cells.dtype, "i": float, "u": float}.get(cells.dtype.kind, object)).filled(math.nan)
    cells = numpy.asarray(cells)
    if cells.dtype.kind in "OT":
        cells, more = _encoded_objects(name, cells)
        attributes = attributes | more
    chunks = _grown([1] * cells.ndim, cells.shape, HELD_CELLS)
    source = cells if cells.flags.c_contiguous else _chunk_reader(cells.__getitem__, chunks, cells.dtype)
    return name, _metadata(cells.shape, chunks, cells.dtype), _json(attributes), source


def _encoded_objects(name: str, cells: Any) -> tuple[Any, dict[str, str]]:
    """Strings or times of cftime as an array of fixed width, and the attributes that tell how to read it."""
    objects = cells.ravel().tolist()
    missing = [item is None or isinstance(item, float) and math.isnan(item) for item in objects]
    present = [item for item, is_missing in zip(objects, missing, strict=True) if not is_missing]
    if all(isinstance(item, str) for item in present):
        texts = [NO_TEXT if is_missing else item for item, is_missing in zip(objects, missing, strict=True)]
        return numpy.array(texts, str).reshape(cells.shape), {}
    if not any(missing) and all(type(item).__module__.startswith("cftime") for item in present):
        import cftime

        encoding = {"units": "microseconds since 1970-01-01", "calendar": present[0].calendar}
        return numpy.asarray(cftime.date2num(cells, **encoding), "int64"), encoding
    raise UnsupportedError(f"the variable '{name}' holds objects that are neither strings nor times of cftime")


def _grown(chunk: Sequence[int], shape: Sequence[int], cells: int) -> list[int]:
    """A multiple of `chunk` of about so many cells. It grows along the last axes first, so that from one cell it is a run."""
    sides = [max(min(side, length), 1) for side, length in zip(chunk, shape, strict=True)]
    for axis in reversed(range(len(shape))):
        sides[axis] = min(sides[axis] * max(cells // math.prod(sides), 1), max(shape[axis], 1))
        if sides[axis] < shape[axis]:
            break
    return sides


def _chunk_reader(cut: Callable[[Any], Any], chunks: Sequence[int], dtype: Any) -> Callable[[list[int]], Any]:
    def read_chunk(position: list[int]) -> Any:
        cells = cut(
            tuple(slice(index * side, (index + 1) * side) for index, side in zip(position, chunks, strict=True))
        )
        if cells.shape == tuple(chunks):
            return cells.astype(dtype, copy=False)
        whole = numpy.zeros(chunks, dtype)
        whole[tuple(map(slice, cells.shape))] = cells
        return whole

    return read_chunk


def _metadata(shape: Sequence[int], chunks: Sequence[int], dtype: Any) -> str:
    fill = {"f": "NaN", "U": NO_TEXT}.get(dtype.kind)
    layout = {"zarr_format": 2, "order": "C", "compressor": None, "filters": None}
    return _json(layout | {"shape": shape, "chunks": chunks, "dtype": dtype.str, "fill_value": fill})


def _json(entries: Mapping[Any, Any]) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if getattr(getattr(value, "dtype", None), "kind", "O") in "biufU" else str(value)

    return json.dumps({str(key): value for key, value in entries.items()}, default=plain)
