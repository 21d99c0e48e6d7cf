"""Results as the objects of other libraries, each of which is imported only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from querna import _calendars
from querna._errors import DataError, QueryError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    import xarray

    from querna._frame import DataFrame


def to_arrow(frame: DataFrame) -> pyarrow.Table:
    import pyarrow

    table = pyarrow.table(frame)
    for at, field in enumerate(table.schema):
        try:
            column = table.column(at).cast(_without_views(field.type, large=False))
        except (pyarrow.ArrowCapacityError, pyarrow.ArrowInvalid):
            column = table.column(at).cast(_without_views(field.type, large=True))
        table = table.set_column(at, field.with_type(column.type), column)
    return table


def _without_views(dtype: pyarrow.DataType, large: bool) -> pyarrow.DataType:
    """`large` is for a batch with over 2 GiB of text."""
    import pyarrow as pa

    def plain(field: pyarrow.Field) -> pyarrow.Field:
        return field.with_type(_without_views(field.type, large))

    match dtype:
        case pa.StructType():
            return pa.struct(map(plain, dtype))
        case pa.MapType():
            return pa.map_(plain(dtype.key_field), plain(dtype.item_field), dtype.keys_sorted)
        case pa.ListType():
            return pa.list_(plain(dtype.value_field))
        case pa.LargeListType():
            return pa.large_list(plain(dtype.value_field))
        case pa.FixedSizeListType():
            return pa.list_(plain(dtype.value_field), dtype.list_size)
    if pa.types.is_string_view(dtype):
        return pa.large_string() if large else pa.string()
    if pa.types.is_binary_view(dtype):
        return pa.large_binary() if large else pa.binary()
    return dtype


def to_polars(frame: DataFrame) -> polars.DataFrame:
    import polars

    return polars.DataFrame(frame)


def to_pandas(frame: DataFrame) -> pandas.DataFrame:
    import pandas
    import pyarrow

    table = to_arrow(frame)
    # pandas computes with no decimals, and would hold each as an object.
    for at, field in enumerate(table.schema):
        if pyarrow.types.is_decimal(field.type):
            table = table.set_column(at, field.name, table.column(at).cast(pyarrow.float64()))
    # NumPy's integers have no NULL, and floats would round large ones.
    with_nulls = {at for at, column in enumerate(table.columns) if _is_integer_with_nulls(column)}
    others = [at for at in range(table.num_columns) if at not in with_nulls]
    result = table.select(others).to_pandas(date_as_object=False, integer_object_nulls=True)
    for at in sorted(with_nulls):
        name = str(table.column(at).type).replace("uint", "UInt").replace("int", "Int")
        masked = pandas.api.types.pandas_dtype(name).__from_arrow__(table.column(at))
        result.insert(at, table.column_names[at], masked, allow_duplicates=True)
    return result


def _is_integer_with_nulls(column: pyarrow.ChunkedArray) -> bool:
    import pyarrow

    return column.null_count > 0 and pyarrow.types.is_integer(column.type)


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
    columns = zip(frame.columns, frame.dtypes, strict=True)
    calendars = {name: calendar for name, dtype in columns if (calendar := _calendars.calendar_of(dtype))}
    for name in calendars.keys() - dims:
        table[name] = _calendars.to_cftime(table[name], calendars[name])
    # xarray marks what is missing by NaN, and so holds such integers as floats.
    table = table.astype({name: "float64" for name, values in table.select_dtypes("integer").items() if values.hasnans})
    table = table.set_index(dims)
    if table.index.has_duplicates:
        raise DataError(f"two rows are for the same cell of {dims}; aggregate them, or give more dimensions")
    # An index of several columns has sorted levels, and those become the coordinates.
    dataset = xarray.Dataset.from_dataframe(table.sort_index() if len(dims) == 1 else table)
    # Dimensions are converted last, when each time is there only once.
    times = {name: _calendars.to_cftime(dataset[name].values, calendars[name]) for name in calendars.keys() & dims}
    return dataset.assign_coords(times)
