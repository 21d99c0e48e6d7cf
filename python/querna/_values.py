"""Turns Python objects into the engine's values: parameters, literals, settings and options."""

import datetime
import os
import sys
from collections.abc import Mapping
from typing import Any

from querna._errors import DataError
from querna._native import Value

MOST_DIGITS = 38


def is_a(value: object, module: str, name: str) -> bool:
    """`isinstance`, with no import: an object's module has been imported already."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def to_value(value: Any) -> Value:
    # pandas' NA and NaT are known by name, so that pandas is not imported.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return Value.null()
    match value:
        case bool():
            return Value.boolean(value)
        case int() if -(2**63) <= value < 2**63:
            return Value.integer(value)
        case int() if 0 <= value < 2**64:
            return Value.parse(f"{value:d}", "UInt64")
        case int():
            return Value.hugeint(f"{value:d}")
        case _ if is_a(value, "decimal", "Decimal"):
            return _decimal(value)
        case _ if is_a(value, "uuid", "UUID"):
            return Value.uuid(str(value))
        case float():
            return Value.double(value)
        case str():
            return Value.text(value)
        case bytes() | bytearray() | memoryview():
            return Value.blob(bytes(value))
        case os.PathLike():
            return Value.text(os.fsdecode(value))
        case datetime.datetime():
            return _timestamp(value)
        case datetime.date():
            return Value.parse(value.isoformat(), "Date32")
        case datetime.time() if value.tzinfo is None:
            return Value.parse(value.isoformat(), "Time64(Microsecond)")
        case datetime.timedelta():
            return _interval(value // datetime.timedelta(microseconds=1) * 1000 + getattr(value, "nanoseconds", 0))
        case list() | tuple() | range():
            return Value.items([to_value(item) for item in value])
        case Mapping():
            return Value.named(to_named(value))
        case _ if type(value).__module__ == "numpy" and hasattr(value, "dtype"):
            return _numpy(value)
    raise TypeError(f"querna has no type for {value!r}, a {type(value).__name__}")


def to_named(values: Mapping[str, object]) -> list[tuple[str, Value]]:
    return [(name, to_value(value)) for name, value in values.items()]


def _decimal(value: Any) -> Value:
    _, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):
        return Value.double(float(value))
    scale = max(-exponent, 0)
    precision = max(len(digits) + exponent, 0) + scale
    if precision > MOST_DIGITS:
        raise DataError(f"{value} has more than {MOST_DIGITS} digits")
    return Value.parse(f"{value:f}", f"Decimal128({precision}, {scale})")


def _timestamp(value: datetime.datetime) -> Value:
    unit = "Nanosecond" if getattr(value, "nanosecond", 0) else "Microsecond"
    if value.utcoffset() is None:
        return Value.parse(value.isoformat(), f"Timestamp({unit}, None)")
    return Value.parse(value.astimezone(datetime.timezone.utc).isoformat(), f'Timestamp({unit}, Some("UTC"))')


def _interval(nanoseconds: int) -> Value:
    days, rest = divmod(abs(nanoseconds), 86_400 * 10**9)
    sign = "-" if nanoseconds < 0 else ""
    return Value.parse(f"{sign}{days} days {sign}{rest} nanoseconds", "Interval(MonthDayNano)")


def _numpy(value: Any) -> Value:
    if value.ndim > 0:
        return to_value(list(value))
    item = value.item()
    # Times that Python's own types cannot hold come as bare numbers.
    if isinstance(item, int) and value.dtype.name == "datetime64[ns]":
        return Value.parse(str(value), "Timestamp(Nanosecond, None)")
    if isinstance(item, int) and value.dtype.name == "timedelta64[ns]":
        return _interval(item)
    if isinstance(item, int) and value.dtype.kind in "mM" or type(item).__module__ == "numpy":
        raise TypeError(f"querna has no type for {value!r}")
    return to_value(item)
