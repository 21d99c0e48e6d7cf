"""One column of a dataframe."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from querna._expr import Expr
from querna._functions import col

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from querna._frame import DataFrame

_AGGREGATES = {"all", "any", "arg_max", "arg_min", "count", "first", "last", "len", "max", "mean", "median", "min"}
_AGGREGATES |= {"n_unique", "null_count", "product", "quantile", "std", "sum", "var"}
_STEPS = {"drop_nulls", "head", "reverse", "slice", "tail"}


def _operator(name: str) -> Callable[..., Any]:
    return lambda self, *other: self._applied(getattr(self._expr, name), other, {})


class Series:
    """An expression with the dataframe that it is of. It has the methods of `Expr`, and an aggregate gives its value."""

    def __init__(self, frame: DataFrame, expr: Any) -> None:
        """`expr` may be a namespace, such as `col("a").str`."""
        self._frame, self._expr = frame, expr

    def expr_of(self, frame: DataFrame) -> Expr:
        if frame is not self._frame:
            raise ValueError("a column goes only with the dataframe that it came from; use querna.col, or a join")
        expr: Expr = self._expr
        return expr

    def _applied(self, method: Callable[..., Expr], args: tuple[Any, ...], named: dict[str, Any]) -> Series:
        args = tuple(arg.expr_of(self._frame) if isinstance(arg, Series) else arg for arg in args)
        return Series(self._frame, method(*args, **named))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _STEPS:
            return lambda *args: getattr(self.to_frame(), name)(*args).to_series()
        method = getattr(self._expr, name)
        if not callable(method):
            return Series(self._frame, method)
        if name in _AGGREGATES and isinstance(self._expr, Expr):
            return lambda *args, **named: self._frame.select(method(*args, **named)).item()
        return lambda *args, **named: self._applied(method, args, named)

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = (
        _operator(f"__{it}__") for it in ("eq", "ne", "lt", "le", "gt", "ge")
    )
    __add__, __sub__, __mul__, __truediv__ = (_operator(f"__{it}__") for it in ("add", "sub", "mul", "truediv"))
    __and__, __or__, __invert__, __neg__ = (_operator(f"__{it}__") for it in ("and", "or", "invert", "neg"))

    @property
    def name(self) -> str:
        """The column's name."""
        return self.to_frame().columns[0]

    def to_frame(self) -> DataFrame:
        """A dataframe of just this column."""
        return self._frame.select(self._expr)

    def to_list(self) -> list[Any]:
        """The values, as Python objects."""
        return [value for (value,) in self.to_frame().rows()]

    def to_numpy(self) -> NDArray[Any]:
        """The values, as an array of NumPy."""
        array: NDArray[Any] = self.to_frame().to_arrow().column(0).to_numpy()
        return array

    def sort(self, *, descending: bool = False, nulls_last: bool = False) -> Series:
        """The values in order."""
        return self.to_frame().sort(self.name, descending=descending, nulls_last=nulls_last).to_series()

    def unique(self, *, maintain_order: bool = False) -> Series:
        """The distinct values."""
        return self.to_frame().unique(maintain_order=maintain_order).to_series()

    def filter(self, predicate: Series) -> Series:
        """The values where another column of the same dataframe is true."""
        both = self._frame.select(value=self._expr, keep=predicate.expr_of(self._frame))
        return Series(both.filter("keep"), col("value").alias(self.name))

    def value_counts(self, *, sort: bool = False, name: str = "count") -> DataFrame:
        """How often each value occurs, with `sort` from the most frequent down."""
        counts = self.to_frame().group_by(self.name, maintain_order=sort).len(name)
        return counts.sort(name, descending=True, maintain_order=True) if sort else counts

    def __bool__(self) -> bool:
        return bool(self._expr)

    def __len__(self) -> int:
        return self._frame.height

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_list())

    def __getitem__(self, index: int) -> Any:
        return self.to_frame().row(index)[0]

    def __repr__(self) -> str:
        return repr(self.to_frame())
