"""Dataframes: their steps, and the ways to get their rows."""

from __future__ import annotations

import builtins
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from querna import _dtypes, _export, _native
from querna._errors import DataError
from querna._expr import Columns, Expr, all_of, columns, operand, sort_keys
from querna._functions import call, col, row_index, struct
from querna._functions import len as row_count
from querna._groups import GroupBy
from querna._namespaces import names_of
from querna._series import Series
from querna._values import to_named

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    import xarray

    from querna import _display
    from querna._native import Expr as NativeExpr
    from querna._native import Rows

Path: TypeAlias = str | os.PathLike[str]
JoinType: TypeAlias = Literal["inner", "left", "right", "full", "semi", "anti"]

#: The name of a column of row numbers, for the length of one step.
_PLACE = "querna's row"


def _of_all(method: str) -> Callable[[DataFrame], DataFrame]:
    def aggregate(self: DataFrame) -> DataFrame:
        return self.select(getattr(col("*"), method)())

    aggregate.__name__, aggregate.__doc__ = method, f"One row, with the `{method}` of each column."
    return aggregate


def _writer(format: str) -> Callable[..., int]:
    def write(self: DataFrame, file: Path, **options: object) -> int:
        names = {"separator": "delimiter", "include_header": "header", "null_value": "nullstr", "quote_char": "quote"}
        return self.write(file, format=format, **{names.get(name, name): value for name, value in options.items()})

    write.__doc__ = f"`write`, as {format}."
    return write


class DataFrame:
    """A query: the result of SQL, a file or another library's table, or steps on top of those.

    It runs anew each time that its rows are asked for, unless it came from `collect`. It sees its tables as they were
    when it was made, and its files as they are. pyarrow, pandas, Polars and DuckDB take it as it is.
    """

    _rows: _native.Rows | None = None
    #: How many rows the statement inserted, changed, deleted or wrote. It is None for a query.
    changed_rows: int | None

    def __init__(self, data: Any) -> None:
        """Takes a dict of columns, a list of dicts, or what `from_arrow` does."""
        if not isinstance(data, _native.Frame):
            from querna import _io

            data = _io.from_any(data)._native
        self._native, self.changed_rows = data, data.changed_rows()

    @functools.cached_property
    def _native(self) -> _native.Frame:
        """Most rows that are held are only ever fetched, and so need no plan."""
        return _native.Frame.of_rows(self._collected())

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return [name for name, _ in self._native.columns()]

    @property
    def dtypes(self) -> list[str]:
        """The types of the columns, as SQL names them. `pyarrow.schema(frame)` gives Arrow's."""
        return [dtype for _, dtype in self._native.columns()]

    @property
    def schema(self) -> dict[str, str]:
        """The type of each column, by its name."""
        return dict(self._native.columns())

    @property
    def height(self) -> int:
        """The number of rows. Unless they are held, a query counts them."""
        return self._rows.count() if self._rows else int(self.select(row_count()).item())

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.height, self.width

    def __len__(self) -> int:
        return self.height

    def __bool__(self) -> bool:
        # Python would ask `__len__`, and run the query.
        return True

    def __getitem__(self, key: str | int | builtins.slice | list[str]) -> Any:
        """A column by its name, several by a list, or rows by their places."""
        if isinstance(key, builtins.slice):
            start, stop, step = key.indices(self.height)
            if step != 1:
                raise ValueError("a slice of rows takes no step")
            return self.slice(start, max(stop - start, 0))
        return (
            self.get_column(key)
            if isinstance(key, str)
            else self.slice(key, 1)
            if isinstance(key, int)
            else self.select(key)
        )

    def __iter__(self) -> Iterator[Series]:
        return map(self.get_column, self.columns)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def get_column(self, name: str) -> Series:
        """One column."""
        column = Expr(_native.Expr.col(name))
        self.select(column)
        return Series(self, column)

    def to_series(self, index: int = 0) -> Series:
        """The column at a place."""
        return self.get_column(self.columns[index])

    def _columns(self, given: Iterable[Any], named: Mapping[str, object]) -> list[NativeExpr]:
        def own(item: Any) -> Any:
            return item.expr_of(self) if isinstance(item, Series) else item

        return columns(map(own, given), {name: own(item) for name, item in named.items()})

    def is_empty(self) -> bool:
        """Whether there are no rows."""
        return not self.head(1).rows()

    def lazy(self) -> DataFrame:
        """Itself, since each step is lazy."""
        return self

    def pipe(self, function: Callable[..., Any], *args: object, **named: object) -> Any:
        """`function(self, ...)`."""
        return function(self, *args, **named)

    def select(self, *exprs: Columns, **named: object) -> DataFrame:
        """Computes these columns and drops all others. Aggregates alone give one row."""
        return DataFrame(self._native.select(self._columns(exprs, named)))

    def with_columns(self, *exprs: Columns, **named: object) -> DataFrame:
        """Adds columns, or replaces those of the same name. All are computed from the columns as they were."""
        return DataFrame(self._native.with_columns(self._columns(exprs, named)))

    def drop(self, *names: str | Iterable[str]) -> DataFrame:
        """Drops columns."""
        return DataFrame(self._native.drop(names_of(*names)))

    def rename(self, mapping: Mapping[str, str] | Callable[[str], str]) -> DataFrame:
        """Renames columns, each from its key to its value, or by a function."""
        pairs = [(name, mapping(name)) for name in self.columns] if callable(mapping) else list(mapping.items())
        return DataFrame(self._native.rename(pairs))

    def cast(self, dtypes: Any, *, strict: bool = True) -> DataFrame:
        """Casts the columns of a dict each to its type, or all to one."""
        dtypes = dtypes if isinstance(dtypes, Mapping) else {"*": dtypes}
        return self.with_columns(col(name).cast(dtype, strict=strict) for name, dtype in dtypes.items())

    def fill_null(self, value: object = None, strategy: str | None = None) -> DataFrame:
        """`Expr.fill_null`, on each column that is of the value's kind."""
        wanted = None if strategy else _dtypes.kind_of(self.select(Expr(operand(value))).dtypes[0])
        names = [name for name, dtype in self.schema.items() if wanted in (None, _dtypes.kind_of(dtype))]
        return self.with_columns(col(names).fill_null(value, strategy)) if names else self

    def fill_nan(self, value: object) -> DataFrame:
        """Replaces each NaN."""
        return self.with_columns(col(_dtypes.Float32, _dtypes.Float64).fill_nan(value))

    def shift(self, n: int = 1, *, fill_value: object = None) -> DataFrame:
        """Moves all values `n` rows down."""
        return self.select(col("*").shift(n, fill_value=fill_value))

    def with_row_index(self, name: str = "index", offset: int = 0) -> DataFrame:
        """Puts a column with the number of each row before the others."""
        return DataFrame(self._native.with_row_index(name, offset))

    def filter(self, *predicates: Columns, **equal: object) -> DataFrame:
        """Keeps the rows that meet all the conditions. An aggregate in one is of all rows. `x=1` is `col("x") == 1`."""
        return DataFrame(
            self._native.filter(
                all_of([map(Expr, self._columns(predicates, {})), [col(name) == to for name, to in equal.items()]])
            )
        )

    def remove(self, *predicates: Columns) -> DataFrame:
        """Drops the rows that meet all the conditions."""
        return self.filter(Expr(all_of(predicates)).ne_missing(True))

    def sample(self, n: int = 1) -> DataFrame:
        """So many rows, picked at random at each run."""
        return self.sort(call("random")).head(n)

    def drop_nulls(self, subset: Columns | None = None) -> DataFrame:
        """Drops the rows that have a NULL, or one in these columns."""
        return DataFrame(self._native.drop_nulls(columns(["*" if subset is None else subset])))

    def group_by(self, *by: Columns, maintain_order: bool = False, **named: object) -> GroupBy:
        """Groups the rows that agree in these keys. With `maintain_order`, groups are in the order of their first rows."""
        return GroupBy(self, columns(by, named), maintain_order)

    def group_by_dynamic(self, index_column: str, *, every: Any, group_by: Columns = ()) -> GroupBy:
        """Groups the rows by the span of time that they are in, such as `1h` or `1mo`."""
        return self.group_by(group_by, col(index_column).dt.truncate(every), maintain_order=True)

    sum = _of_all("sum")
    mean = _of_all("mean")
    median = _of_all("median")
    min = _of_all("min")
    max = _of_all("max")
    std = _of_all("std")
    var = _of_all("var")
    count = _of_all("count")
    null_count = _of_all("null_count")

    def describe(self) -> DataFrame:
        """The count, the NULLs, the mean, the deviation, the extremes and the quartiles of each column."""
        return DataFrame(self._native.describe())

    def sort(
        self,
        by: Columns = (),
        *more_by: Columns,
        descending: bool | Sequence[bool] = False,
        nulls_last: bool | Sequence[bool] = False,
        maintain_order: bool = False,
    ) -> DataFrame:
        """Orders the rows. Later steps keep the order, apart from joins, groupings and `unique`."""
        ties = sort_keys([row_index()], False, False) if maintain_order else []
        return DataFrame(self._native.sort(sort_keys([by, *more_by], descending, nulls_last) + ties))

    def top_k(self, k: int, *, by: Columns) -> DataFrame:
        """The rows with the greatest keys."""
        return self.sort(by, descending=True, nulls_last=True).head(k)

    def bottom_k(self, k: int, *, by: Columns) -> DataFrame:
        """The rows with the least keys."""
        return self.sort(by, nulls_last=True).head(k)

    def reverse(self) -> DataFrame:
        """The rows from the last to the first."""
        return DataFrame(self._native.reverse())

    def tail(self, n: int = 5) -> DataFrame:
        """Keeps the last rows, or if `n` is negative, all but the first."""
        return self.slice(-n) if n < 0 else DataFrame(self._native.tail(n))

    def head(self, n: int = 5) -> DataFrame:
        """Keeps the first rows, or if `n` is negative, all but the last."""
        return self.filter(row_index() < row_count() + n) if n < 0 else self.slice(0, n)

    limit = head

    def slice(self, offset: int, length: int | None = None) -> DataFrame:
        """Skips `offset` rows, or if that is negative all but the last, and keeps the next `length` or all the rest."""
        if length is not None and length < 0:
            raise ValueError("the length of a slice cannot be negative")
        if offset < 0:
            return self.filter(
                (row_index() - row_count() - offset).is_between(0, -offset if length is None else length, "left")
            )
        return DataFrame(self._native.slice(offset, sys.maxsize if length is None else length))

    def unique(
        self,
        subset: Columns | None = None,
        *,
        keep: Literal["any", "first", "last", "none"] = "any",
        maintain_order: bool = False,
    ) -> DataFrame:
        """Keeps one of each set of rows that are equal, or equal in these columns, or with `none` only lone rows."""
        if subset is None and keep != "none" and not maintain_order:
            return DataFrame(self._native.unique())
        test = {
            "any": "is_first_distinct",
            "first": "is_first_distinct",
            "last": "is_last_distinct",
            "none": "is_unique",
        }
        return self.filter(struct("*" if subset is None else subset)._method(test[keep]))

    def n_unique(self, subset: Columns | None = None) -> int:
        """The number of distinct rows."""
        return self.select("*" if subset is None else subset).unique().height

    def explode(self, *names: str | Iterable[str]) -> DataFrame:
        """Gives a row for each item of the lists in these columns, which must be equally long."""
        return DataFrame(self._native.explode(names_of(*names)))

    def unnest(self, *names: str | Iterable[str]) -> DataFrame:
        """Replaces these structs by their fields."""
        return DataFrame(self._native.unnest(names_of(*names)))

    def pivot(
        self,
        on: str,
        *,
        index: str | Iterable[str] = (),
        values: str | Iterable[str] = (),
        aggregate_function: str | None = None,
    ) -> DataFrame:
        """Gives a row for each combination of `index`, and a column for each value of `on`. This runs the query now."""
        return DataFrame(self._native.pivot(on, names_of(index), names_of(values), aggregate_function))

    def unpivot(
        self,
        on: str | Iterable[str] = (),
        *,
        index: str | Iterable[str] = (),
        variable_name: str = "variable",
        value_name: str = "value",
    ) -> DataFrame:
        """Turns the columns `on`, or else all but `index`, into rows of their name and their value."""
        return DataFrame(self._native.unpivot(names_of(on), names_of(index), variable_name, value_name))

    def hstack(self, other: DataFrame) -> DataFrame:
        """The columns of both, side by side."""
        if taken := self.schema.keys() & other.schema.keys():
            raise ValueError(f"both dataframes have the columns {sorted(taken)}")
        both = self.with_row_index(_PLACE).join(other.with_row_index(_PLACE), _PLACE, "full", coalesce=True)
        return both.sort(_PLACE).drop(_PLACE)

    def vstack(self, other: DataFrame) -> DataFrame:
        """The rows of both."""
        return concat([self, other])

    def join(
        self,
        other: DataFrame,
        on: Columns = (),
        how: JoinType | Literal["cross"] = "inner",
        *,
        left_on: Columns = (),
        right_on: Columns = (),
        suffix: str = "_right",
        nulls_equal: bool = False,
        coalesce: bool | None = None,
        maintain_order: Literal["none", "left"] = "none",
    ) -> DataFrame:
        """Joins on equal keys. NULL matches nothing, unless `nulls_equal`.

        A repeated key is dropped, except by a full join; `coalesce` says otherwise. A right column whose name is taken
        gets the suffix.
        """
        if {"none": False, "left": True}[maintain_order]:
            options: dict[str, Any] = {"suffix": suffix, "nulls_equal": nulls_equal, "coalesce": coalesce}
            joined = self.with_row_index(_PLACE).join(other, on, how, left_on=left_on, right_on=right_on, **options)
            return joined.sort(_PLACE, nulls_last=True).drop(_PLACE)
        keys = _join_keys(on, left_on, right_on)
        if how != "cross":
            return DataFrame(self._native.join(_native_of(other), keys, how, (suffix, nulls_equal, coalesce)))
        if any(keys):
            raise ValueError("a cross join has no keys")
        return self.join_where(other.rename({name: name + suffix for name in other.columns if name in self.schema}))

    def join_asof(
        self,
        other: DataFrame,
        *,
        on: Columns = (),
        left_on: Columns = (),
        right_on: Columns = (),
        by: Columns = (),
        by_left: Columns = (),
        by_right: Columns = (),
        strategy: Literal["backward", "forward"] = "backward",
        suffix: str = "_right",
    ) -> DataFrame:
        """Joins each row to the last right row that is not after it, or `forward` the first that is not before it.

        They must agree in `by`. Neither side need be sorted.
        """
        if strategy not in ("backward", "forward"):
            raise ValueError(f"strategy takes backward or forward, not {strategy!r}")
        equal, near = _join_keys(by, by_left, by_right), _join_keys(on, left_on, right_on)
        if [len(keys) for keys in near] != [1, 1]:
            raise ValueError("join_asof takes one column in on, or in each of left_on and right_on")
        keys = equal[0] + near[0], equal[1] + near[1]
        return DataFrame(self._native.join(_native_of(other), keys, strategy, (suffix, False, None)))

    def join_where(self, other: DataFrame, *predicates: Expr, how: JoinType = "inner") -> DataFrame:
        """Joins on any conditions. They know a right column whose name is taken by the suffix `_right`."""
        return DataFrame(self._native.join_where(_native_of(other), all_of(predicates), how))

    def collect(self) -> DataFrame:
        """Runs the query, and gives a dataframe that holds its rows."""
        return holding(self._collected())

    def stream(self) -> Stream:
        """Computes rows as they are read, for a result that need not fit in memory. Sorts and groupings run now."""
        return Stream(self._native.stream())

    def rows(self, *, named: bool = False) -> list[Any]:
        """All rows, as tuples of Python objects, or as dicts if `named`."""
        rows, names = self._collected().tuples(), self.columns if named else None
        return rows if names is None else [dict(zip(names, row, strict=True)) for row in rows]

    fetchall = rows

    def iter_rows(self, *, named: bool = False) -> Iterator[Any]:
        """Like `rows`, but computed as they are read."""
        return (row for part in self.stream() for row in part.rows(named=named))

    def fetchone(self) -> tuple[Any, ...] | None:
        """The next row at each call, and then None."""
        return next(self._unfetched, None)

    @functools.cached_property
    def _unfetched(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.rows()) if self._rows and self._rows.count() < 1000 else self.iter_rows()

    def row(self, index: int, *, named: bool = False) -> Any:
        """One row, counted from the end if `index` is negative."""
        return self.slice(index, 1).rows(named=named)[0]

    def to_dicts(self) -> list[dict[str, Any]]:
        """All rows, as dicts."""
        return self.rows(named=True)

    def to_dict(self, *, as_series: Literal[False]) -> dict[str, list[Any]]:
        """All columns, as lists."""
        rows = self.rows()
        return {name: [row[at] for row in rows] for at, name in enumerate(self.columns)}

    def item(self) -> Any:
        """The value of a result that has one row and one column."""
        rows = (self if self._rows and self._rows.count() < 2 else self.head(2)).rows()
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

    arrow, df, fetchdf, pl = to_arrow, to_pandas, to_pandas, to_polars

    def to_xarray(self, dims: str | Iterable[str] | None = None) -> xarray.Dataset:
        """All rows, as a dataset of xarray, with the attributes of the arrays that they come from. This needs pyarrow too.

        The dimensions are the keys of the last grouping, or else the columns that are dimensions of arrays. Coordinates
        keep their order, and an array that lacks a dimension stays without it. With `dims`, the sorted distinct values of
        each of those columns are a coordinate, and each other column is a variable on them all.

        Cells with no row are NaN. A NULL in a dimension, or two rows for one cell, is an error. Times in a model calendar
        become objects of cftime.
        """
        from querna import _xarray

        return _xarray.to_xarray(self, None if dims is None else names_of(dims), holding)

    def write(self, path: Path, **options: object) -> int:
        """Writes a file in the format of its extension, with the options of `COPY`, and gives the number of rows."""
        return self._native.write(path, to_named(options))

    write_csv = sink_csv = _writer("csv")
    write_parquet = sink_parquet = _writer("parquet")
    write_ndjson = sink_ndjson = _writer("json")
    write_ipc = sink_ipc = _writer("arrow")

    def create_view(self, name: str) -> None:
        """Gives this query a name for its session's SQL, replacing any table or view of that name."""
        self._native.create_view(name)

    def explain(self) -> str:
        """The plan that would run, as `EXPLAIN` shows it."""
        return self._native.explain()

    def show(self) -> None:
        """Prints the first rows."""
        print(self)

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
        from querna import _display

        return _display.Preview(self._native, self._rows)

    def _with_times_as_text(self, only_nested: bool = False) -> DataFrame:
        """Spells the times of model calendars, for which pandas and Polars have no type."""
        from querna import _calendars

        casts = [
            col(name).cast(_calendars.as_text(dtype)).alias(name)
            for name, dtype in self._native.columns()
            if _calendars.as_text(dtype) != dtype and not (only_nested and _calendars.calendar_of(dtype))
        ]
        return self.with_columns(casts) if casts else self

    def _with_durations(self) -> DataFrame:
        return holding(self._collected().with_durations())

    def _collected(self) -> Rows:
        return self._rows or self._native.collect()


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
        return holding(rows)

    def __arrow_c_schema__(self) -> object:
        return self._native.export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._native.export_stream()


def concat(items: Iterable[DataFrame], *, how: str = "vertical") -> DataFrame:
    """The rows of all these dataframes, repeats included.

    Their columns must have the same names in the same order. With `how="diagonal"`, those that one lacks are NULL there.
    """
    if how == "horizontal":
        return functools.reduce(DataFrame.hstack, items)
    if how.removesuffix("_relaxed") not in ("vertical", "diagonal"):
        raise ValueError(f"how takes vertical, diagonal or horizontal, not {how!r}")
    frames, by_name = [_native_of(item) for item in items], how.startswith("diagonal")
    names = {tuple(name.lower() for name, _ in frame.columns()) for frame in frames}
    if not frames or len(names) > 1 and not by_name:
        raise ValueError("concat takes one or more dataframes that have the same columns in the same order")

    def union(first: _native.Frame, second: _native.Frame) -> _native.Frame:
        return first.union(second, by_name)

    # In pairs, since the depth of a query has a limit.
    while len(frames) > 1:
        frames = [functools.reduce(union, frames[at : at + 2]) for at in range(0, len(frames), 2)]
    return DataFrame(frames[0])


def holding(rows: _native.Rows, changed_rows: int | None = None) -> DataFrame:
    frame = DataFrame.__new__(DataFrame)
    frame._rows, frame.changed_rows = rows, changed_rows
    return frame


def _native_of(frame: DataFrame) -> _native.Frame:
    if not isinstance(frame, DataFrame):
        raise TypeError(f"expected a querna.DataFrame, not {type(frame)}; querna.from_arrow makes one of a table")
    return frame._native


def _join_keys(on: Columns, left_on: Columns, right_on: Columns) -> tuple[list[_native.Expr], list[_native.Expr]]:
    both, left, right = columns([on]), columns([left_on]), columns([right_on])
    if both and (left or right):
        raise ValueError("a join takes either on, or left_on and right_on")
    return both or left, both or right
