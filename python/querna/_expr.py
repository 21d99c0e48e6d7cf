"""The expressions of dataframes."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn, TypeAlias

from querna import _native
from querna._values import to_value

#: A column's name, an expression, or a list of them.
Columns: TypeAlias = "str | Expr | Iterable[str | Expr]"


class Expr:
    """A value for each row or each group, built from `col`, `lit`, operators and methods.

    Names follow Polars, and values follow SQL: overflow is an error, NULL is unknown, and `//` and `%` round towards
    zero. An operand that is not an expression is a constant.
    """

    def __init__(self, native: _native.Expr) -> None:
        self._native = native

    def _combine(self, method: str, other: object) -> Expr:
        return Expr(self._native.combine(method, operand(other)))

    def __bool__(self) -> NoReturn:
        raise TypeError("an expression is neither true nor false; combine conditions with &, | and ~, in brackets")

    def __eq__(self, other: object) -> Expr:  # type: ignore[override]
        return self._combine("eq", other)

    def __ne__(self, other: object) -> Expr:  # type: ignore[override]
        return self._combine("neq", other)

    def __lt__(self, other: object) -> Expr:
        return self._combine("lt", other)

    def __le__(self, other: object) -> Expr:
        return self._combine("lt_eq", other)

    def __gt__(self, other: object) -> Expr:
        return self._combine("gt", other)

    def __ge__(self, other: object) -> Expr:
        return self._combine("gt_eq", other)

    def __and__(self, other: object) -> Expr:
        return self._combine("and", other)

    def __rand__(self, other: object) -> Expr:
        return lit(other) & self

    def __or__(self, other: object) -> Expr:
        return self._combine("or", other)

    def __ror__(self, other: object) -> Expr:
        return lit(other) | self

    def __invert__(self) -> Expr:
        return Expr(self._native.negated())

    def __neg__(self) -> Expr:
        return call("-", self)

    def __abs__(self) -> Expr:
        return self.abs()

    def __add__(self, other: object) -> Expr:
        return call("+", self, other)

    def __radd__(self, other: object) -> Expr:
        return call("+", other, self)

    def __sub__(self, other: object) -> Expr:
        return call("-", self, other)

    def __rsub__(self, other: object) -> Expr:
        return call("-", other, self)

    def __mul__(self, other: object) -> Expr:
        return call("*", self, other)

    def __rmul__(self, other: object) -> Expr:
        return call("*", other, self)

    def __truediv__(self, other: object) -> Expr:
        return call("/", self, other)

    def __rtruediv__(self, other: object) -> Expr:
        return call("/", other, self)

    def __floordiv__(self, other: object) -> Expr:
        return call("//", self, other)

    def __rfloordiv__(self, other: object) -> Expr:
        return call("//", other, self)

    def __mod__(self, other: object) -> Expr:
        return call("%", self, other)

    def __rmod__(self, other: object) -> Expr:
        return call("%", other, self)

    def __pow__(self, other: object) -> Expr:
        return call("pow", self, other)

    def __rpow__(self, other: object) -> Expr:
        return call("pow", other, self)

    # NumPy's scalars then leave `scalar * expression` to the expression.
    __array_ufunc__ = None

    def alias(self, name: str) -> Expr:
        """Names the column that this gives. Without an alias it is named after its leftmost column."""
        return Expr(self._native.alias(name))

    def eq_missing(self, other: object) -> Expr:
        """Equality in which NULL equals NULL."""
        return self._combine("eq_missing", other)

    def is_null(self) -> Expr:
        """Whether the value is NULL."""
        return Expr(self._native.is_null())

    def is_not_null(self) -> Expr:
        """Whether the value is not NULL."""
        return ~self.is_null()

    def is_in(self, other: Iterable[object]) -> Expr:
        """Whether the value is one of these constants."""
        if isinstance(other, (str, bytes)):
            raise TypeError("is_in takes a list of values")
        return Expr(self._native.is_in([to_value(value) for value in other]))

    def is_between(self, lower_bound: object, upper_bound: object) -> Expr:
        """Whether the value is between the bounds, both included."""
        return (self >= lower_bound) & (self <= upper_bound)

    def fill_null(self, value: object) -> Expr:
        """The value, or `value` where it is NULL."""
        return call("coalesce", self, value)

    def cast(self, dtype: str, *, strict: bool = True) -> Expr:
        """The value in a type of SQL, such as `"DECIMAL(12,2)"`. Unless `strict`, one that does not fit is NULL."""
        return Expr(self._native.cast(dtype, strict))

    def abs(self) -> Expr:
        """The value without its sign."""
        return call("abs", self)

    def round(self, decimals: int = 0) -> Expr:
        """The value rounded to this many decimal places, halves away from zero."""
        return call("round", self, decimals)

    def sum(self) -> Expr:
        """The total of the values, or NULL if there are none."""
        return call("sum", self)

    def mean(self) -> Expr:
        """The mean of the values."""
        return call("avg", self)

    def median(self) -> Expr:
        """The middle value."""
        return call("median", self)

    def std(self) -> Expr:
        """The sample standard deviation."""
        return call("stddev_samp", self)

    def min(self) -> Expr:
        """The least value."""
        return call("min", self)

    def max(self) -> Expr:
        """The greatest value."""
        return call("max", self)

    def count(self) -> Expr:
        """The number of values that are not NULL."""
        return call("count", self)

    def n_unique(self) -> Expr:
        """The number of distinct values that are not NULL."""
        return Expr(self._native.n_unique())

    def filter(self, predicate: Expr) -> Expr:
        """Lets the aggregates in this expression see only some rows: `col("x").sum().filter(col("x") > 0)`."""
        return self._combine("filter", predicate)

    def over(
        self,
        *partition_by: Columns,
        order_by: Columns = (),
        descending: bool | Sequence[bool] = False,
        nulls_last: bool | Sequence[bool] = False,
        rows: tuple[int | None, int | None] = (None, None),
    ) -> Expr:
        """Computes the aggregates and window functions in this expression for each row, over those that share its keys.

        `rows` gives the first and last row that count, as distances from the current one: `(None, 0)` for a running
        total, `(-3, 3)` for a moving mean.
        """
        order = sort_keys([order_by], descending, nulls_last)
        return Expr(self._native.over(columns(partition_by), order, *rows))


class When:
    """A choice whose last condition has no value yet."""

    def __init__(self, branches: list[tuple[_native.Expr, _native.Expr]], condition: _native.Expr) -> None:
        self._branches, self._condition = branches, condition

    def then(self, value: object) -> Then:
        """The value for the rows that meet the last condition and no earlier one. A string names a column."""
        return Then([*self._branches, (self._condition, column(value))])


class Then(Expr):
    """A choice that is NULL for the rows that meet no condition."""

    def __init__(self, branches: list[tuple[_native.Expr, _native.Expr]]) -> None:
        super().__init__(_native.Expr.case(branches, operand(None)))
        self._branches = branches

    def when(self, condition: Expr) -> When:
        """Adds a condition."""
        return When(self._branches, column(condition))

    def otherwise(self, value: object) -> Expr:
        """Ends the choice with the value for all other rows. A string names a column."""
        return Expr(_native.Expr.case(self._branches, column(value)))


def col(name: str) -> Expr:
    """The column of this name, in any letter case."""
    return Expr(_native.Expr.col(name))


def lit(value: object) -> Expr:
    """A constant. As in SQL, text stands for a value of whichever type it meets: `col("day") > "2024-01-31"`."""
    return Expr(operand(value))


def call(name: str, *args: object) -> Expr:
    """Any function, aggregate or window function of SQL, by name: `call("date_trunc", "month", col("day"))`."""
    return Expr(_native.Expr.call(name, [operand(arg) for arg in args]))


def sql_expr(sql: str) -> Expr:
    """An expression written in SQL, over the dataframe's columns: `sql_expr("day + INTERVAL 1 MONTH")`."""
    return Expr(_native.Expr.sql(sql))


def len() -> Expr:
    """The number of rows."""
    return call("len")


def when(condition: Expr) -> When:
    """Starts a choice between values, as SQL's `CASE` does."""
    return When([], column(condition))


def operand(value: object) -> _native.Expr:
    """An expression in a place where a string is a constant."""
    return value._native if isinstance(value, Expr) else _native.Expr.lit(to_value(value))


def column(value: object) -> _native.Expr:
    """An expression in a place where a string names a column."""
    return _native.Expr.col(value) if isinstance(value, str) else operand(value)


def columns(given: Iterable[Columns], named: Mapping[str, object] | None = None) -> list[_native.Expr]:
    """The expressions of a call's arguments, with lists opened and keywords as aliases."""
    lists = (item if isinstance(item, Iterable) and not isinstance(item, str) else [item] for item in given)
    aliased = [column(value).alias(name) for name, value in (named or {}).items()]
    return [column(item) for items in lists for item in items] + aliased


def all_of(predicates: Iterable[Columns]) -> _native.Expr:
    """The condition that all of these hold."""
    return functools.reduce(lambda both, term: both.combine("and", term), columns(predicates) or [operand(True)])


def sort_keys(
    by: Iterable[Columns], descending: bool | Sequence[bool], nulls_last: bool | Sequence[bool]
) -> list[tuple[_native.Expr, bool, bool]]:
    keys = columns(by)

    def for_each_key(name: str, flags: bool | Sequence[bool]) -> Sequence[bool]:
        if not isinstance(flags, Sequence):
            return [flags for _ in keys]
        if builtins.len(flags) != builtins.len(keys):
            raise ValueError(f"{name} takes one flag, or one for each key")
        return flags

    return list(zip(keys, for_each_key("descending", descending), for_each_key("nulls_last", nulls_last)))
