"""Results as the objects of other libraries, each of which is imported only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from querna._errors import DataError, QueryError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    import xarray

    from querna._frame import DataFrame


def to_arrow(frame: DataFrame) -> pyarrow.Table:
    import pyarrow

    return pyarrow.table(frame)


def to_polars(frame: DataFrame) -> polars.DataFrame:
    import polars

    return polars.DataFrame(frame)


def to_pandas(frame: DataFrame) -> pandas.DataFrame:
    import pyarrow

    table = to_arrow(frame)
    # pandas computes with no decimals, and would hold each as an object.
    for at, field in enumerate(table.schema):
        if pyarrow.types.is_decimal(field.type):
            table = table.set_column(at, field.name, table.column(at).cast(pyarrow.float64()))
    return table.to_pandas(date_as_object=False)


def to_xarray(frame: DataFrame, dims: list[str]) -> xarray.Dataset:
    import xarray

    names = {name.lower(): name for name in frame.columns}
    if len(names) < len(frame.columns):
        raise QueryError(f"to_xarray needs columns with distinct names, not {frame.columns}")
    if not dims or len({name.lower() for name in dims} & names.keys()) < len(dims):
        raise QueryError(f"dims takes one or more of the columns {frame.columns}, each once, not {dims}")
    dims = [names[name.lower()] for name in dims]

    table = to_pandas(frame)
    for name in dims:
        if table[name].hasnans:
            raise DataError(f"the dimension {name} has a NULL or a NaN")
    table = table.set_index(dims)
    if table.index.has_duplicates:
        raise DataError(f"two rows are for the same cell of {dims}; aggregate them, or give more dimensions")
    # An index of several columns has sorted levels, and those become the coordinates.
    return xarray.Dataset.from_dataframe(table.sort_index() if len(dims) == 1 else table)
