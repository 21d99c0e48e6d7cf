"""Dataframes: their steps, and the ways to get their rows."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from querna import _calendars, _display, _export, _native, _xarray
from querna._errors import DataError
from querna._expr import Columns, Expr, all_of, col, columns, operand, sort_keys
from querna._values import to_named

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    import xarray

Path: TypeAlias = str | os.PathLike[str]
JoinType: TypeAlias = Literal["inner", "left", "right", "full", "semi", "anti"]


class DataFrame:
    """A query: the result of SQL, a file or another library's table, or steps on top of those.

    It runs anew each time that its rows are asked for, unless it came from `collect`. It sees its tables as they were
    when it was made, and its files as they are. pyarrow, pandas, Polars and DuckDB take it as it is.
    """

    def __init__(self, native: _native.Frame, rows: _native.Rows | None = None) -> None:
        if not isinstance(native, _native.Frame):
            raise TypeError("a DataFrame comes from querna.sql, querna.read or querna.from_arrow")
        self._native, self._rows = native, rows

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return [name for name, _ in self._native.columns()]

    @property
    def dtypes(self) -> list[str]:
        """The types of the columns, as SQL names them. `pyarrow.schema(frame)` gives Arrow's."""
        return [dtype for _, dtype in self._native.columns()]

    def select(self, *exprs: Columns, **named: object) -> DataFrame:
        """Computes these columns and drops all others. Aggregates alone give one row."""
        return DataFrame(self._native.select(columns(exprs, named)))

    def with_columns(self, *exprs: Columns, **named: object) -> DataFrame:
        """Adds columns, or replaces those of the same name. All are computed from the columns as they were."""
        return DataFrame(self._native.with_columns(columns(exprs, named)))

    def drop(self, *names: str | Iterable[str]) -> DataFrame:
        """Drops columns."""
        return DataFrame(self._native.drop([name for given in names for name in _names(given)]))

    def rename(self, mapping: Mapping[str, str]) -> DataFrame:
        """Renames columns, each from its key to its value."""
        return DataFrame(self._native.rename(list(mapping.items())))

    def filter(self, *predicates: Columns, **equal: object) -> DataFrame:
        """Keeps the rows that meet all the conditions. An aggregate in one is of all rows. `x=1` is `col("x") == 1`."""
        return DataFrame(self._native.filter(all_of([*predicates, [col(name) == to for name, to in equal.items()]])))

    def group_by(self, *by: Columns, **named: object) -> GroupBy:
        """Groups the rows that agree in these keys."""
        return GroupBy(self._native, columns(by, named))

    def sort(
        self, *by: Columns, descending: bool | Sequence[bool] = False, nulls_last: bool | Sequence[bool] = False
    ) -> DataFrame:
        """Orders the rows. Selections, filters and limits keep the order; joins, groupings and windows do not."""
        return DataFrame(self._native.sort(sort_keys(by, descending, nulls_last)))

    def head(self, n: int = 5) -> DataFrame:
        """Keeps the first rows."""
        return self.slice(0, n)

    limit = head

    def slice(self, offset: int, length: int | None = None) -> DataFrame:
        """Skips `offset` rows, and keeps the next `length` or all the rest."""
        if offset < 0 or length is not None and length < 0:
            raise ValueError("rows cannot be counted from the end; sort the other way instead")
        return DataFrame(self._native.slice(offset, sys.maxsize if length is None else length))

    def unique(self) -> DataFrame:
        """Keeps one of each set of equal rows."""
        return DataFrame(self._native.unique())

    def join(
        self,
        other: DataFrame,
        on: Columns = (),
        how: JoinType | Literal["cross"] = "inner",
        *,
        left_on: Columns = (),
        right_on: Columns = (),
    ) -> DataFrame:
        """Joins on equal keys. NULL matches nothing.

        A repeated key is dropped, except by a full join. A right column whose name is taken gets the suffix `_right`.
        """
        both, left, right = columns([on]), columns([left_on]), columns([right_on])
        if how == "cross":
            if both or left or right:
                raise ValueError("a cross join has no keys")
            return DataFrame(self._native.join_where(_native_of(other), operand(True), "inner"))
        if both and (left or right):
            raise ValueError("a join takes either on, or left_on and right_on")
        return DataFrame(self._native.join(_native_of(other), both or left, both or right, how))

    def join_where(self, other: DataFrame, *predicates: Expr, how: JoinType = "inner") -> DataFrame:
        """Joins on any conditions. They know a right column whose name is taken by the suffix `_right`."""
        return DataFrame(self._native.join_where(_native_of(other), all_of(predicates), how))

    def collect(self) -> DataFrame:
        """Runs the query, and gives a dataframe that holds its rows."""
        return _holding(self._collected())

    def stream(self) -> Stream:
        """Computes rows as they are read, for a result that need not fit in memory. Sorts and groupings run now."""
        return Stream(self._native.stream())

    def rows(self) -> list[tuple[Any, ...]]:
        """All rows, as Python objects."""
        return self._collected().tuples()

    def item(self) -> Any:
        """The value of a result that has one row and one column."""
        rows = self.head(2).rows()
        if [len(row) for row in rows] != [1]:
            raise DataError("item() needs a result of one row and one column")
        return rows[0][0]

    def to_arrow(self) -> pyarrow.Table:
        """All rows, as a table of pyarrow. Only text and bytes are copied, since most of pyarrow takes no views."""
        return _export.to_arrow(self)

    def to_pandas(self) -> pandas.DataFrame:
        """All rows, as a dataframe of pandas. This needs pyarrow too."""
        return _export.to_pandas(self._with_times_as_text()._with_durations())

    def to_polars(self) -> polars.DataFrame:
        """All rows, as a dataframe of Polars."""
        # Polars takes no decimal of 256 bits, and reads its own unsigned integers from text.
        unsigned = [name for name, dtype in self._native.columns() if dtype == "UHUGEINT"]
        frame = self.with_columns([col(name).cast("VARCHAR").alias(name) for name in unsigned]) if unsigned else self
        return _export.to_polars(frame._with_times_as_text()._with_durations(), unsigned)

    def to_xarray(self, dims: str | Iterable[str] | None = None) -> xarray.Dataset:
        """All rows, as a dataset of xarray, with the attributes of the arrays that they come from. This needs pyarrow too.

        The dimensions are the keys of the last grouping, or else the columns that are dimensions of arrays. Coordinates
        keep their order, and an array that lacks a dimension stays without it. With `dims`, the sorted distinct values of
        each of those columns are a coordinate, and each other column is a variable on them all.

        Cells with no row are NaN. A NULL in a dimension, or two rows for one cell, is an error. Times in a model calendar
        become objects of cftime.
        """
        return _xarray.to_xarray(self, None if dims is None else _names(dims), _holding)

    def write(self, path: Path, **options: object) -> int:
        """Writes a file in the format of its extension, with the options of `COPY`, and gives the number of rows."""
        return self._native.write(path, to_named(options))

    def create_view(self, name: str) -> None:
        """Gives this query a name for its session's SQL, replacing any table or view of that name."""
        self._native.create_view(name)

    def explain(self) -> str:
        """The plan that would run, as `EXPLAIN` shows it."""
        return self._native.explain()

    def __arrow_c_schema__(self) -> object:
        return self._native.export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # The query runs here and not inside the consumer, so that errors and Ctrl-C arrive as themselves.
        return self._collected().export_stream()

    def __repr__(self) -> str:
        return self._preview.text()

    def _repr_html_(self) -> str:
        return self._preview.html()

    @functools.cached_property
    def _preview(self) -> _display.Preview:
        return _display.Preview(self._native, self._rows)

    def _with_times_as_text(self, only_nested: bool = False) -> DataFrame:
        """Spells the times of model calendars, for which pandas and Polars have no type."""
        casts = [
            col(name).cast(_calendars.as_text(dtype)).alias(name)
            for name, dtype in self._native.columns()
            if _calendars.as_text(dtype) != dtype and not (only_nested and _calendars.calendar_of(dtype))
        ]
        return self.with_columns(casts) if casts else self

    def _with_durations(self) -> DataFrame:
        return _holding(self._collected().with_durations())

    def _collected(self) -> _native.Rows:
        return self._rows or self._native.collect()


class GroupBy:
    """A dataframe's rows in groups, from `DataFrame.group_by`."""

    def __init__(self, frame: _native.Frame, keys: list[_native.Expr]) -> None:
        self._frame, self._keys = frame, keys

    def agg(self, *aggs: Expr | Iterable[Expr], **named: Expr) -> DataFrame:
        """One row for each group: its keys, then these expressions over aggregates."""
        return DataFrame(self._frame.aggregate(self._keys, columns(aggs, named)))


class Stream:
    """The rows of a query in order, computed as they are read. It can be read once, and dropping it stops the query.

    Iterating gives dataframes that hold the next rows. Other libraries read it by the Arrow PyCapsule interface.
    """

    def __init__(self, native: _native.Stream) -> None:
        self._native = native

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> DataFrame:
        if (rows := self._native.fetch()) is None:
            raise StopIteration
        return _holding(rows)

    def __arrow_c_schema__(self) -> object:
        return self._native.export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._native.export_stream()


def concat(items: Iterable[DataFrame]) -> DataFrame:
    """The rows of all these dataframes, repeats included. Their columns must have the same names in the same order."""
    frames = [_native_of(item) for item in items]
    names = {tuple(name.lower() for name, _ in frame.columns()) for frame in frames}
    if len(names) != 1:
        raise ValueError("concat takes one or more dataframes that have the same columns in the same order")
    # In pairs, since the depth of a query has a limit.
    while len(frames) > 1:
        frames = [functools.reduce(_native.Frame.union, frames[at : at + 2]) for at in range(0, len(frames), 2)]
    return DataFrame(frames[0])


def _holding(rows: _native.Rows) -> DataFrame:
    return DataFrame(_native.Frame.of_rows(rows), rows)


def _native_of(frame: DataFrame) -> _native.Frame:
    if not isinstance(frame, DataFrame):
        raise TypeError(f"expected a querna.DataFrame, not {type(frame)}; querna.from_arrow makes one of a table")
    return frame._native


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
