"""The expressions of dataframes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NoReturn, TypeAlias

from querna import _dtypes, _native
from querna._errors import UnsupportedError
from querna._namespaces import Lists, Names, Strings, Structs, Times, names_of, plain
from querna._values import to_value

#: A column's name, an expression, or a list of them.
Columns: TypeAlias = "str | Expr | Iterable[str | Expr]"


def _rolling(name: str, doc: str) -> Callable[..., Expr]:
    def method(self: Expr, window_size: int, *, min_samples: int | None = None, center: bool = False) -> Expr:
        least = window_size if min_samples is None else min_samples
        return self._method(name, window_size, least, (window_size - 1) // 2 if center else 0)

    method.__name__, method.__doc__ = name, f"{doc} of the last `window_size` rows, if `min_samples` have a value."
    return method


class Expr:
    """A value for each row or each group, built from `col`, `lit`, operators and methods.

    A method with one of Polars' names gives Polars' result, except that overflow is an error. An operand that is not an
    expression is a constant.
    """

    def __init__(self, native: _native.Expr) -> None:
        self._native = native

    def _combine(self, method: str, other: object) -> Expr:
        return Expr(self._native.combine(method, operand(other)))

    def _method(self, name: str, *args: object) -> Expr:
        return Expr(self._native.method(name, [operand(arg) for arg in args]))

    def _call(self, name: str, *args: object) -> Expr:
        return Expr(_native.Expr.call(name, [self._native, *map(operand, args)]))

    def _affixed(self, prefix: str, suffix: str) -> Expr:
        return Expr(self._native.affixed(prefix, suffix))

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

    def __xor__(self, other: object) -> Expr:
        return self._method("xor", other)

    def __invert__(self) -> Expr:
        return Expr(self._native.negated())

    def __neg__(self) -> Expr:
        return self._call("-")

    def __abs__(self) -> Expr:
        return self.abs()

    def __add__(self, other: object) -> Expr:
        return self._method("+", other)

    def __radd__(self, other: object) -> Expr:
        return lit(other) + self

    def __sub__(self, other: object) -> Expr:
        return self._method("-", other)

    def __rsub__(self, other: object) -> Expr:
        return lit(other) - self

    def __mul__(self, other: object) -> Expr:
        return self._call("*", other)

    def __rmul__(self, other: object) -> Expr:
        return lit(other) * self

    def __truediv__(self, other: object) -> Expr:
        return self._call("/", other)

    def __rtruediv__(self, other: object) -> Expr:
        return lit(other) / self

    def __floordiv__(self, other: object) -> Expr:
        return self._method("//", other)

    def __rfloordiv__(self, other: object) -> Expr:
        return lit(other) // self

    def __mod__(self, other: object) -> Expr:
        return self._method("%", other)

    def __rmod__(self, other: object) -> Expr:
        return lit(other) % self

    def __pow__(self, other: object) -> Expr:
        return self._method("pow", other)

    def __rpow__(self, other: object) -> Expr:
        return lit(other) ** self

    # NumPy's scalars then leave `scalar * expression` to the expression.
    __array_ufunc__ = None

    eq, ne, lt, le, gt, ge = __eq__, __ne__, __lt__, __le__, __gt__, __ge__
    add, sub, mul, truediv, floordiv, mod, pow = __add__, __sub__, __mul__, __truediv__, __floordiv__, __mod__, __pow__
    and_, or_, xor, not_, neg = __and__, __or__, __xor__, __invert__, __neg__

    def alias(self, name: str) -> Expr:
        """Names the column that this gives. Without an alias it is named after its leftmost column."""
        return Expr(self._native.alias(name))

    def eq_missing(self, other: object) -> Expr:
        """Equality in which NULL equals NULL."""
        return self._combine("eq_missing", other)

    def ne_missing(self, other: object) -> Expr:
        """Inequality in which NULL equals NULL."""
        return ~self.eq_missing(other)

    def exclude(self, *names: str | Iterable[str]) -> Expr:
        """Leaves these out of an expression of several columns."""
        return Expr(self._native.exclude(names_of(*names)))

    def pipe(self, function: Callable[..., Expr], *args: object, **named: object) -> Expr:
        """`function(self, ...)`."""
        return function(self, *args, **named)

    def is_null(self) -> Expr:
        """Whether the value is NULL."""
        return Expr(self._native.is_null())

    def is_not_null(self) -> Expr:
        """Whether the value is not NULL."""
        return ~self.is_null()

    def is_not_nan(self) -> Expr:
        """Whether the value is not NaN."""
        return ~self.is_nan()

    def is_in(self, other: Iterable[object]) -> Expr:
        """Whether the value is one of these constants."""
        if isinstance(other, (str, bytes)) or not isinstance(other, Iterable):
            raise TypeError("is_in takes a list of values")
        return Expr(self._native.is_in([to_value(value) for value in other if value is not None]))

    def is_between(
        self, lower_bound: object, upper_bound: object, closed: Literal["both", "left", "right", "none"] = "both"
    ) -> Expr:
        """Whether the value is between the bounds, with those included that `closed` names."""
        lower, upper = {
            "both": ("gt_eq", "lt_eq"),
            "left": ("gt_eq", "lt"),
            "right": ("gt", "lt_eq"),
            "none": ("gt", "lt"),
        }[closed]
        return self._combine(lower, lower_bound) & self._combine(upper, upper_bound)

    def fill_null(self, value: object = None, strategy: str | None = None) -> Expr:
        """The value, or where it is NULL, `value` or else the `forward`, `backward`, `min`, `max`, `mean`, `zero` or `one`."""
        match strategy:
            case None:
                return self._call("coalesce", value)
            case "forward" | "backward" if value is None:
                return self._method(f"{strategy}_fill")
            case "min" | "max" | "mean" if value is None:
                return self._call("coalesce", self._method("like_self", self._method(strategy)))
            case "zero" | "one" if value is None:
                return self.fill_null(int(strategy == "one"))
        raise ValueError(f"fill_null takes a value or one of its strategies, not {strategy!r}")

    def fill_nan(self, value: object) -> Expr:
        """The value, or `value` where it is NaN."""
        return self._method("fill_nan", value)

    def replace(self, old: Any, new: Any = None) -> Expr:
        """The value, or what a dict, or two lists, put in its place."""
        return self._replaced(old, new, self)

    def replace_strict(self, old: Any, new: Any = None, *, default: object = ...) -> Expr:
        """What a dict, or two lists, put in the value's place. Any other value is `default`, or else an error."""
        return self._replaced(old, new, self._method("unmatched") if default is ... else default)

    def _replaced(self, old: Any, new: Any, otherwise: object) -> Expr:
        if not isinstance(old, Mapping):
            old = old if isinstance(old, (list, tuple)) else [old]
            old = dict(zip(old, new, strict=True)) if isinstance(new, (list, tuple)) else dict.fromkeys(old, new)
        branches = [(self.eq_missing(key)._native, operand(value)) for key, value in old.items()]
        return self._method("second", Expr(_native.Expr.case(branches, operand(otherwise))))

    def cast(self, dtype: Any, *, strict: bool = True) -> Expr:
        """The value in a type, such as `querna.Int32` or `"DECIMAL(12,2)"`. Unless `strict`, one that does not fit is NULL."""
        dtype = _dtypes.to_type(dtype)
        method = _dtypes.method_before_cast(dtype)
        return Expr((self._method(method) if method else self)._native.cast(dtype, strict))

    abs = plain("abs", "The value without its sign.")
    sign = plain("sign", "-1, 0 or 1.")
    floor = plain("floor", "The value rounded down.")
    ceil = plain("ceil", "The value rounded up.")
    sqrt = plain("sqrt", "The square root.")
    cbrt = plain("cbrt", "The cube root.")
    exp = plain("exp", "e to this power.")
    log10 = plain("log10", "The logarithm to base 10.")
    sin = plain("sin", "The sine.")
    cos = plain("cos", "The cosine.")
    tan = plain("tan", "The tangent.")
    is_nan = plain("is_nan", "Whether the value is NaN.")
    is_finite = plain("is_finite", "Whether the value is neither infinite nor NaN.")
    is_infinite = plain("is_infinite", "Whether the value is infinite.")

    def log(self, base: object = None) -> Expr:
        """The logarithm, by default the natural one."""
        return self._method("log") if base is None else self._method("log", base)

    def round(self, decimals: int = 0, mode: Literal["half_to_even", "half_away_from_zero"] = "half_to_even") -> Expr:
        """The value rounded to this many decimal places."""
        return {"half_to_even": self._method, "half_away_from_zero": self._call}[mode]("round", decimals)

    def clip(self, lower_bound: object = None, upper_bound: object = None) -> Expr:
        """The value, or the bound that it passes."""
        return self._method("clip", lower_bound, upper_bound)

    sum = plain("sum", "The total of the values, or 0 if there are none.")
    product = plain("product", "The product of the values.")
    mean = plain("mean", "The mean of the values.")
    median = plain("median", "The middle value.")
    min = plain("min", "The least value.")
    max = plain("max", "The greatest value.")
    first = plain("first", "The first value.")
    last = plain("last", "The last value.")
    count = plain("count", "The number of values that are not NULL.")
    len = plain("len", "The number of values, NULLs included.")
    null_count = plain("null_count", "The number of NULLs.")
    n_unique = plain("n_unique", "The number of distinct values, of which NULL is one.")
    any = plain("any", "Whether some value is true.")
    all = plain("all", "Whether no value is false.")
    implode = plain("implode", "The list of the values.")

    def std(self, ddof: int = 1) -> Expr:
        """The standard deviation of a sample, or with `ddof=0` of a population."""
        return self._method("std", ddof)

    def var(self, ddof: int = 1) -> Expr:
        """The variance of a sample, or with `ddof=0` of a population."""
        return self._method("var", ddof)

    def quantile(self, quantile: float, interpolation: str = "nearest") -> Expr:
        """The value that this share of them is below: the `nearest`, `lower`, `higher`, `midpoint` or `linear` one."""
        return self._method(f"quantile.{interpolation}", quantile)

    def filter(self, *predicates: Columns) -> Expr:
        """Lets aggregates see only some rows: `col("x").filter(col("x") > 0).sum()`."""
        return Expr(self._native.combine("filter", all_of(predicates)))

    def drop_nulls(self) -> Expr:
        """Lets an aggregate see only the values that are not NULL."""
        return self.filter(self.is_not_null())

    def unique(self, *, maintain_order: bool = False) -> Expr:
        """Lets an aggregate see each value once."""
        return Expr(self._native.unique())

    def arg_min(self) -> Expr:
        """The place of the first of the least values."""
        return self._place_of(self.min())

    def arg_max(self) -> Expr:
        """The place of the first of the greatest values."""
        return self._place_of(self.max())

    def _place_of(self, value: Expr) -> Expr:
        return self._method("place").filter(self == value).min()

    def top_k(self, k: int = 5) -> Expr:
        """The greatest values of a group."""
        return self.sort_by(self, descending=True, nulls_last=True).head(k)

    def head(self, n: int = 10) -> Expr:
        """The first values of a group."""
        return Expr(self._native.head(n))

    def sort(self, *, descending: bool = False) -> Expr:
        """Lets an aggregate see the values in order."""
        return Expr(self._native.sort(descending))

    def sort_by(
        self, *by: Columns, descending: bool | Sequence[bool] = False, nulls_last: bool | Sequence[bool] = False
    ) -> Expr:
        """Lets an aggregate see the values in the order of other columns."""
        return Expr(self._native.sort_by(sort_keys(by, descending, nulls_last)))

    cum_sum = plain("cum_sum", "The total up to each row.")
    cum_prod = plain("cum_prod", "The product up to each row.")
    cum_min = plain("cum_min", "The least value up to each row.")
    cum_max = plain("cum_max", "The greatest value up to each row.")
    cum_count = plain("cum_count", "The number of values up to each row.")
    forward_fill = plain("forward_fill", "The value, or else the last one before it.")
    backward_fill = plain("backward_fill", "The value, or else the next one after it.")
    is_unique = plain("is_unique", "Whether no other row has the value.")
    is_duplicated = plain("is_duplicated", "Whether another row has the value.")
    is_first_distinct = plain("is_first_distinct", "Whether no earlier row has the value.")
    is_last_distinct = plain("is_last_distinct", "Whether no later row has the value.")
    rolling_sum = _rolling("rolling_sum", "The total")
    rolling_mean = _rolling("rolling_mean", "The mean")
    rolling_median = _rolling("rolling_median", "The middle value")
    rolling_min = _rolling("rolling_min", "The least value")
    rolling_max = _rolling("rolling_max", "The greatest value")
    rolling_std = _rolling("rolling_std", "The standard deviation")

    def interpolate(self) -> Expr:
        """The value, or where it is NULL, that on the line between its neighbours."""
        place, value = self._method("place"), self.cast("DOUBLE")
        known = When([], self.is_not_null()._native).then(place)
        share = (place - known.forward_fill()) / (known.backward_fill() - known.forward_fill())
        return value.fill_null(value.forward_fill() + (value.backward_fill() - value.forward_fill()) * share)

    def shift(self, n: int = 1, *, fill_value: object = None) -> Expr:
        """The value `n` rows earlier."""
        return self._method("shift", n, fill_value)

    def diff(self, n: int = 1) -> Expr:
        """The change since `n` rows earlier."""
        return self._method("diff", n)

    def pct_change(self, n: int = 1) -> Expr:
        """The change since `n` rows earlier, as a share of the value there."""
        return self._method("pct_change", n)

    def rank(self, method: str = "average", *, descending: bool = False) -> Expr:
        """The place among the values, from 1. Ties get their `average`, `min`, `max`, `dense` or `ordinal` one."""
        return self._method(f"rank.{method}", descending)

    def map_elements(self, *args: object, **named: object) -> NoReturn:
        """Not supported."""
        raise UnsupportedError("map_elements and map_batches; use Session.create_function and querna.call")

    map_batches = map_elements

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

    # Last, since they hide Python's `str` and `list` from the annotations that follow them.
    dt = property(Times, doc=Times.__doc__)
    struct = property(Structs, doc=Structs.__doc__)
    name = property(Names, doc=Names.__doc__)
    list = property(Lists, doc=Lists.__doc__)
    str = property(Strings, doc=Strings.__doc__)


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

    def when(self, *predicates: Columns) -> When:
        """Adds a condition."""
        return When(self._branches, all_of(predicates))

    def otherwise(self, value: object) -> Expr:
        """Ends the choice with the value for all other rows. A string names a column."""
        return Expr(_native.Expr.case(self._branches, column(value)))


def lit(value: object) -> Expr:
    """A constant. As in SQL, text stands for a value of whichever type it meets: `col("day") > "2024-01-31"`."""
    return Expr(operand(value))


def operand(value: object) -> _native.Expr:
    """An expression in a place where a string is a constant."""
    return value._native if isinstance(value, Expr) else _native.Expr.lit(to_value(value))


def column(value: object) -> _native.Expr:
    """An expression in a place where a string names a column."""
    return named_columns([value]) if isinstance(value, str) else operand(value)


def named_columns(names: Sequence[str]) -> _native.Expr:
    """`*` is all columns, and `^...$` those that match."""
    is_one = len(names) == 1 and names[0] != "*" and not (names[0].startswith("^") and names[0].endswith("$"))
    return _native.Expr.col(names[0]) if is_one else _native.Expr.cols(names)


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
        if len(flags) != len(keys):
            raise ValueError(f"{name} takes one flag, or one for each key")
        return flags

    return list(zip(keys, for_each_key("descending", descending), for_each_key("nulls_last", nulls_last)))
