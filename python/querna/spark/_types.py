"""The types that Spark takes, for those that querna gives."""

from __future__ import annotations

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from querna import UnsupportedError

_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.string_view(): pa.string(),
    pa.binary_view(): pa.binary(),
}


def spark_schema(schema: pa.Schema) -> StructType:
    fields = handed_over(schema)
    return StructType([StructField(it.name, from_arrow_type(it.type, prefer_timestamp_ntz=True)) for it in fields])


def handed_over(schema: pa.Schema) -> pa.Schema:
    """The columns of the batches that Spark gets."""
    return pa.schema([(field.name, _known(field.type, field.name)) for field in schema])


def _known(dtype: pa.DataType, column: str) -> pa.DataType:
    """A type that Spark has a name for, and that holds every value of `dtype`."""
    if pa.types.is_struct(dtype):
        return pa.struct([(field.name, _known(field.type, column)) for field in dtype])
    if pa.types.is_list(dtype) or pa.types.is_large_list(dtype) or pa.types.is_fixed_size_list(dtype):
        return pa.list_(_known(dtype.value_type, column))
    if pa.types.is_interval(dtype) or pa.types.is_time(dtype):
        raise UnsupportedError(
            f"Spark takes no {'INTERVAL' if pa.types.is_interval(dtype) else 'TIME'}, the type in the column {column}; "
            f'convert it in the option sql, as in SELECT * REPLACE (epoch("{column}") AS "{column}") FROM split'
        )
    if pa.types.is_timestamp(dtype):
        return pa.timestamp("us", tz=dtype.tz and "UTC")
    if pa.types.is_duration(dtype):
        return pa.duration("us")
    if pa.types.is_fixed_size_binary(dtype):
        return pa.binary()
    return _WIDER.get(dtype, dtype)
