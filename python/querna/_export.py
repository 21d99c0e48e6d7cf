"""Results as the objects of other libraries, each of which is imported only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from querna import _native
    from querna._frame import DataFrame


class Exported:
    """Rows as other libraries take them, with no table made of them."""

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.export_stream()


def to_arrow(frame: DataFrame | Exported) -> pyarrow.Table:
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


def to_polars(frame: DataFrame, unsigned: list[str]) -> polars.DataFrame:
    import polars

    table = polars.DataFrame(frame).cast(dict.fromkeys(unsigned, polars.UInt128))
    for name, dtype in zip(table.columns, frame.dtypes, strict=True):
        if dtype == "HUGEINT":
            table = table.with_columns(table[name].to_physical())
        elif dtype == "UUID":
            # Polars has no UUIDs, and would show their bytes.
            digits = table[name].bin.encode("hex")
            table = table.with_columns(digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-"))
    return table


def to_pandas(frame: DataFrame) -> pandas.DataFrame:
    import pandas
    import pyarrow

    table = to_arrow(frame)
    objects: dict[int, list[object]] = {}
    for at, (field, dtype) in enumerate(zip(table.schema, frame.dtypes, strict=True)):
        column = table.column(at)
        if dtype in ("HUGEINT", "UHUGEINT"):
            try:
                table = table.set_column(at, field.name, column.cast(pyarrow.int64()))
            except pyarrow.ArrowInvalid:
                objects[at] = [None if value is None else int(value) for value in column.to_pylist()]
        elif pyarrow.types.is_decimal(field.type):
            # pandas computes with no decimals, and would hold each as an object.
            table = table.set_column(at, field.name, column.cast(pyarrow.float64()))
        elif pyarrow.types.is_nested(field.type) and "arrow.uuid" in str(field.type):
            # pyarrow has no conversion for these.
            objects[at] = column.to_pylist()
    # NumPy's integers have no NULL, and floats would round large ones.
    with_nulls = {at for at, column in enumerate(table.columns) if _is_integer_with_nulls(column)}
    others = [at for at in range(table.num_columns) if at not in with_nulls and at not in objects]
    result = table.select(others).to_pandas(date_as_object=False, integer_object_nulls=True)
    for at in sorted(with_nulls | objects.keys()):
        if at in objects:
            values = pandas.Series(objects[at], dtype=object)
        else:
            name = str(table.column(at).type).replace("uint", "UInt").replace("int", "Int")
            values = pandas.api.types.pandas_dtype(name).__from_arrow__(table.column(at))
        result.insert(at, table.column_names[at], values, allow_duplicates=True)
    return result


def _is_integer_with_nulls(column: pyarrow.ChunkedArray) -> bool:
    import pyarrow

    return column.null_count > 0 and pyarrow.types.is_integer(column.type)
