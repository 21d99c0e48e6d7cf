"""Spark's pushed filters as expressions. Names and values never pass through SQL text.

The two agree on all that these can ask: NULL is unknown, NaN equals NaN and is the greatest, `-0.0` equals `0.0`, and
text compares by its bytes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyspark.sql import datasource as spark

from querna import Expr, call, col

_TESTS: dict[type[spark.Filter], Callable[[Expr, Any], Expr]] = {
    spark.EqualTo: Expr.__eq__,
    spark.EqualNullSafe: Expr.eq_missing,
    spark.LessThan: Expr.__lt__,
    spark.LessThanOrEqual: Expr.__le__,
    spark.GreaterThan: Expr.__gt__,
    spark.GreaterThanOrEqual: Expr.__ge__,
    spark.In: Expr.is_in,
    spark.IsNull: lambda column, _: column.is_null(),
    spark.IsNotNull: lambda column, _: column.is_not_null(),
    spark.StringStartsWith: lambda column, text: call("starts_with", column, text),
    spark.StringEndsWith: lambda column, text: call("ends_with", column, text),
    spark.StringContains: lambda column, text: call("contains", column, text),
}


def translate(pushed: Any, names: set[str]) -> Expr | None:
    """The same condition, or `None` unless it is of a known kind and on one of these columns."""
    if isinstance(pushed, spark.Not):
        condition = translate(pushed.child, names)
        return None if condition is None else ~condition
    if type(pushed) not in _TESTS or len(pushed.attribute) != 1 or pushed.attribute[0] not in names:
        return None
    return _TESTS[type(pushed)](col(pushed.attribute[0]), getattr(pushed, "value", None))
