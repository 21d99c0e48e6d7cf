"""Results as datasets of xarray. The engine places the cells, and this gives its arrays their NumPy types and labels."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from querna import _calendars, _export, _native
from querna._errors import DataError, QueryError

if TYPE_CHECKING:
    import xarray
    from numpy.typing import NDArray

    from querna._frame import DataFrame


def to_xarray(frame: DataFrame, dims: list[str] | None, holding: Callable[[_native.Rows], DataFrame]) -> xarray.Dataset:
    """`holding` makes a dataframe of rows."""
    import xarray

    names = {name.lower(): at for at, name in enumerate(frame.columns)}
    if len(names) < len(frame.columns):
        raise QueryError(f"to_xarray needs columns with distinct names, not {frame.columns}")
    if dims is not None and (not dims or len({name.lower() for name in dims} & names.keys()) < len(dims)):
        raise QueryError(f"dims takes one or more of the columns {frame.columns}, each once, not {dims}")

    arrays, text = frame._native.collect_arrays(None if dims is None else [names[name.lower()] for name in dims])
    description = json.loads(text)
    variables: dict[str, xarray.Variable] = {}
    coordinates: dict[str, xarray.Variable] = {}
    for rows, about in zip(arrays, description["arrays"], strict=True):
        name, cells = about["name"], _cells(rows, holding).reshape(about["shape"])
        variable = xarray.Variable(about["dims"], cells, _attributes(about["attributes"]))
        if about["dims"] == [name] and variable.isnull().any():
            raise DataError(f"the dimension {name} has a NULL or a NaN")
        (coordinates if about["is_coordinate"] else variables)[name] = variable
    return xarray.Dataset(variables, coordinates, _attributes(description["attributes"]))


def _cells(rows: _native.Rows, holding: Callable[[_native.Rows], DataFrame]) -> NDArray[Any]:
    """The values of one column, which nothing else holds."""
    import numpy
    import pyarrow

    table = pyarrow.table(_export.Exported(rows))
    field, values = table.schema.field(0), table.column(0)
    is_number = pyarrow.types.is_floating(field.type) or pyarrow.types.is_integer(field.type)
    is_extension = b"ARROW:extension:name" in (field.metadata or {})
    if is_number and not is_extension and values.null_count == 0 and values.num_chunks == 1:
        return numpy.asarray(_Writable(values.chunk(0).to_numpy()))
    column = holding(rows)
    (dtype,) = column.dtypes
    series = _export.to_pandas(column._with_times_as_text(only_nested=True)._with_durations()).iloc[:, 0]
    if calendar := _calendars.calendar_of(dtype):
        return _calendars.to_cftime(series, calendar)
    # xarray marks what is missing by NaN, and so holds such integers as floats.
    if series.dtype.kind in "iu" and series.hasnans:
        series = series.astype("float64")
    return series.to_numpy(copy=True)


class _Writable:
    """The memory of an array that pyarrow gives as read-only, for an owner who knows that it is not shared."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array
        self.__array_interface__ = array.__array_interface__ | {"data": (array.ctypes.data, False)}


def _attributes(entries: dict[str, Any]) -> dict[str, Any]:
    """Each entry is text, a JSON value, or numbers that are spelled as text beside their type."""
    import numpy

    def value_of(entry: Any) -> Any:
        if isinstance(entry, str):
            return entry
        if "json" in entry:
            return entry["json"]
        numbers = numpy.array(entry["values"], str).astype(entry["type"].lower())
        return numbers[0] if len(numbers) == 1 else numbers

    return {name: value_of(entry) for name, entry in entries.items()}
