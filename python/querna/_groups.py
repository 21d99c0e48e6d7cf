"""Groups of a dataframe's rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from querna import _functions, _native
from querna._expr import Columns, Expr, columns

if TYPE_CHECKING:
    from querna._frame import DataFrame


def _of_others(method: str) -> Callable[[GroupBy], DataFrame]:
    def aggregate(self: GroupBy) -> DataFrame:
        return self.agg(_functions.all()._method(method))

    aggregate.__name__, aggregate.__doc__ = method, f"The `{method}` of each column that is not a key."
    return aggregate


class GroupBy:
    """A dataframe's rows in groups, from `DataFrame.group_by`."""

    def __init__(self, frame: DataFrame, keys: list[_native.Expr], keeps_order: bool) -> None:
        self._frame, self._keys, self._keeps_order = frame, keys, keeps_order

    def agg(self, *aggs: Columns, **named: Expr) -> DataFrame:
        """One row for each group: its keys, then these expressions. One that is no aggregate gives a list."""
        aggregates = columns(aggs, named)
        return type(self._frame)(self._frame._native.aggregate(self._keys, aggregates, self._keeps_order))

    def len(self, name: str = "len") -> DataFrame:
        """The number of rows in each group."""
        return self.agg(_functions.len().alias(name))

    def head(self, n: int = 5) -> DataFrame:
        """The first rows of each group."""
        lists = self.agg(_functions.all().head(n))
        return lists.explode(lists.columns[len(self._keys) :])

    all = _of_others("implode")
    first = _of_others("first")
    last = _of_others("last")
    sum = _of_others("sum")
    mean = _of_others("mean")
    median = _of_others("median")
    min = _of_others("min")
    max = _of_others("max")
    n_unique = _of_others("n_unique")
