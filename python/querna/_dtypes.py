"""Polars' names for types. Each is the text of a type of SQL, so it goes wherever that does."""

from __future__ import annotations

from typing import Any

from querna._errors import UnsupportedError


class DataType(str):
    """A type by Polars' name. A cast to it cuts off a fraction, as Polars' does, where SQL's rounds."""

    __slots__ = ()


Boolean = DataType("BOOLEAN")
Int8 = DataType("TINYINT")
Int16 = DataType("SMALLINT")
Int32 = DataType("INTEGER")
Int64 = DataType("BIGINT")
Int128 = DataType("HUGEINT")
UInt8 = DataType("UTINYINT")
UInt16 = DataType("USMALLINT")
UInt32 = DataType("UINTEGER")
UInt64 = DataType("UBIGINT")
Float32 = DataType("FLOAT")
Float64 = DataType("DOUBLE")
String = Utf8 = DataType("VARCHAR")
Binary = DataType("BLOB")
Date = DataType("DATE")
Time = DataType("TIME")
Duration = DataType("INTERVAL")

_INTEGERS = (Int8, Int16, Int32, Int64, Int128, UInt8, UInt16, UInt32, UInt64)


class _Datetime(DataType):
    __slots__ = ()

    def __call__(self, time_unit: str = "us", time_zone: str | None = None) -> DataType:
        if time_zone not in (None, "UTC"):
            raise UnsupportedError("a column has no time zone of its own; use the setting TimeZone")
        return DataType(
            "TIMESTAMPTZ" if time_zone else {"ms": "TIMESTAMP_MS", "us": self, "ns": "TIMESTAMP_NS"}[time_unit]
        )


Datetime = _Datetime("TIMESTAMP")


def Decimal(precision: int = 38, scale: int = 0) -> DataType:
    """Numbers of `precision` digits, of which `scale` follow the point."""
    return DataType(f"DECIMAL({precision:d},{scale:d})")


def List(inner: Any) -> DataType:
    """Lists of one type."""
    return DataType(f"{to_type(inner)}[]")


def to_type(dtype: Any) -> str:
    """The SQL for a type of SQL, of this module, of Python or of Polars."""
    if isinstance(dtype, str):
        return dtype
    if known := {int: Int64, float: Float64, str: String, bool: Boolean, bytes: Binary}.get(dtype):
        return known
    if dtype.__module__.startswith("polars") and isinstance(known := globals().get(str(dtype)), DataType):
        return known
    raise TypeError(f"{dtype!r} is not a type that querna knows; name one of SQL, such as 'DECIMAL(12,2)'")


def method_before_cast(dtype: str) -> str | None:
    """What brings a value to where SQL's cast gives Polars' result."""
    if not isinstance(dtype, DataType):
        return None
    return "truncated" if dtype in _INTEGERS else "spelled" if dtype == String else None


def kind_of(dtype: str) -> str:
    """The type, or one name for all types of numbers."""
    return "number" if dtype in (*_INTEGERS, Float32, Float64) or dtype.startswith("DECIMAL") else dtype
