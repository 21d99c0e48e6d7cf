"""The functions that start an expression."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable
from typing import Any

from querna import _dtypes, _native
from querna._expr import Columns, Expr, When, all_of, column, columns, lit, named_columns, operand


class _Col:
    """The columns of these names, in any letter case, or of these types. `"*"` is all, and `"^...$"` those that match."""

    def __call__(self, *names: Any) -> Expr:
        given = [name for item in names for name in (item if isinstance(item, (list, tuple)) else [item])]
        if builtins.all(isinstance(name, str) and not isinstance(name, _dtypes.DataType) for name in given):
            return Expr(named_columns(given))
        return Expr(_native.Expr.dtype_cols([_dtypes.to_type(dtype) for dtype in given]))

    def __getattr__(self, name: str) -> Expr:
        if name.startswith("_"):
            raise AttributeError(name)
        return self(name)


col = _Col()


def call(name: str, *args: object) -> Expr:
    """Any function, aggregate or window function of SQL, by name: `call("date_trunc", "month", col("day"))`."""
    return Expr(_native.Expr.call(name, [operand(arg) for arg in args]))


def sql_expr(sql: str) -> Expr:
    """An expression written in SQL, over the dataframe's columns: `sql_expr("day + INTERVAL 1 MONTH")`."""
    return Expr(_native.Expr.sql(sql))


def when(*predicates: Columns, **equal: object) -> When:
    """Starts a choice between values, as SQL's `CASE` does."""
    return When([], all_of([*predicates, [col(name) == to for name, to in equal.items()]]))


def len() -> Expr:
    """The number of rows."""
    return call("len")


def all(*names: str) -> Expr:
    """All columns, or with names, whether each of those is true throughout."""
    return col(*names).all() if names else col("*")


def exclude(*names: str | Iterable[str]) -> Expr:
    """All columns but these."""
    return all().exclude(*names)


def row_index(name: str = "index") -> Expr:
    """The number of each row, from 0."""
    return Expr(_native.Expr.row_index()).alias(name)


def _of_columns(method: str) -> Callable[..., Expr]:
    def function(*names: str) -> Expr:
        return col(*names)._method(method)

    function.__name__, function.__doc__ = method, f"`col(*names).{method}()`."
    return function


any = _of_columns("any")
count = _of_columns("count")
first = _of_columns("first")
last = _of_columns("last")
max = _of_columns("max")
mean = _of_columns("mean")
median = _of_columns("median")
min = _of_columns("min")
n_unique = _of_columns("n_unique")
sum = _of_columns("sum")


def _across(name: str, doc: str) -> Callable[..., Expr]:
    def function(*exprs: Columns, **named: object) -> Expr:
        if "ignore_nulls" in named:
            raise TypeError(f"{name} does not take ignore_nulls")
        return Expr(_native.Expr.across(name, columns(exprs, named), ""))

    function.__name__, function.__doc__ = name, doc
    return function


sum_horizontal = _across("sum_horizontal", "The total of these columns in each row.")
mean_horizontal = _across("mean_horizontal", "The mean of these columns in each row.")
min_horizontal = _across("min_horizontal", "The least of these columns in each row.")
max_horizontal = _across("max_horizontal", "The greatest of these columns in each row.")
all_horizontal = _across("all_horizontal", "Whether all of these columns are true.")
any_horizontal = _across("any_horizontal", "Whether one of these columns is true.")
coalesce = _across("coalesce", "The first of these that is not NULL.")
concat_list = _across("concat_list", "These values, and the items of these lists, as one list.")
struct = _across("as_struct", "These columns as the fields of a struct.")


def concat_str(*exprs: Columns, separator: str = "") -> Expr:
    """These values as one text, or NULL if one is."""
    return Expr(_native.Expr.across("concat_str", columns(exprs), separator))


def format(text: str, *args: str | Expr) -> Expr:
    """The text, with a value for each `{}`."""
    first, *rest = map(lit, text.split("{}"))
    return concat_str(first, *(piece for pair in zip(args, rest, strict=True) for piece in pair))


def corr(a: str | Expr, b: str | Expr) -> Expr:
    """Pearson's correlation."""
    return call("corr", Expr(column(a)), Expr(column(b)))


def date(year: str | int | Expr, month: str | int | Expr, day: str | int | Expr) -> Expr:
    """A date from its parts."""
    return call("make_date", *(Expr(column(part)) for part in (year, month, day))).alias("date")


def duration(**parts: str | int | Expr) -> Expr:
    """A duration of so many `weeks`, `days`, `hours`, `minutes`, `seconds`, `milliseconds` and `microseconds`."""
    lengths = [call(f"to_{unit}", Expr(column(count))) for unit, count in parts.items()]
    return builtins.sum(lengths, call("to_days", 0)).alias("duration")
