"""Other libraries' data as dataframes. None of those libraries is imported unless the data is its own."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from querna import _native
from querna._export import Exported
from querna._values import is_a

#: A column's name, the name of an operator, and its values.
Filter: TypeAlias = "tuple[str, str, _native.Rows | None]"

PANDAS_ROWS_AT_ONCE = 1 << 20


def read_lazily(session: _native.Session, data: Any) -> _native.Frame | None:
    """The dataframe of an input that is read as a query runs, or None if this is no such thing."""
    if is_a(data, "pyarrow.dataset", "Dataset"):
        return session.read_lazy("dataset", _Dataset(data))
    if is_a(data, "pyarrow.dataset", "Scanner"):
        return session.read_stream(data.to_reader())
    if is_a(data, "polars", "LazyFrame"):
        return session.read_lazy("LazyFrame", _LazyFrame(data))
    if is_a(data, "xarray", "Dataset") or is_a(data, "xarray", "DataArray") or is_a(data, "numpy", "ndarray"):
        from querna import _grids

        return _grids.read(session, data)
    if hasattr(data, "__arrow_c_stream__") and (isinstance(data, Iterator) or hasattr(data, "read_next_batch")):
        return session.read_stream(data)
    return None


def read_variable(session: _native.Session, data: Any) -> _native.Frame | None:
    """The dataframe of a variable that SQL names, if it holds a table."""
    if is_a(data, "pandas", "DataFrame") and _Pandas.suits(data):
        return session.read_lazy("DataFrame", _Pandas(data))
    if isinstance(data, type):
        return None
    return read_lazily(session, data) or (session.read_arrow(data) if hasattr(data, "__arrow_c_stream__") else None)


def _condition(column: Any, operation: str, values: Any, method: str) -> Any:
    """`method` is the library's name for an operation that is no comparison."""
    if operation.startswith("is_"):
        return getattr(column, method)(*([] if values is None else [values]))
    return getattr(operator, operation)(column, values[0])


class _Dataset:
    """A dataset of pyarrow. Each of its files is a partition."""

    def __init__(self, dataset: Any, condition: Any = None, fragments: Sequence[Any] = ()) -> None:
        self.dataset, self.condition, self.fragments = dataset, condition, fragments

    @property
    def empty(self) -> Any:
        return self.dataset.schema.empty_table()

    @property
    def partitions(self) -> int:
        return len(self.fragments)

    def narrow(self, filters: list[Filter], limit: int | None) -> _Dataset:
        import pyarrow.compute

        condition = pyarrow.compute.scalar(True)
        for term in map(self._translated, filters):
            condition = condition if term is None else condition & term
        try:
            fragments = list(self.dataset.get_fragments(condition))
        except ValueError:
            # A dataset that has a filter of its own does not show its fragments.
            fragments = [None]
        return _Dataset(self.dataset, condition, fragments)

    def _translated(self, filter: Filter) -> Any:
        import pyarrow
        import pyarrow.compute

        name, operation, rows = filter
        dtype, types = self.dataset.schema.field(name).type, pyarrow.types
        dtype = dtype.value_type if types.is_dictionary(dtype) else dtype
        values = None
        if rows is not None:
            kinds = (types.is_integer, types.is_string, types.is_large_string, types.is_date, types.is_timestamp)
            # To SQL, NaN is the greatest number, and to pyarrow it compares with none.
            is_alike = any(kind(dtype) for kind in kinds) or types.is_floating(dtype) and operation in ("lt", "le")
            if not is_alike:
                return None
            try:
                values = pyarrow.table(Exported(rows)).column(0).combine_chunks().cast(dtype)
            except pyarrow.ArrowException:
                return None
            if types.is_floating(dtype) and pyarrow.compute.is_nan(values[0]).as_py():
                return None
        method = {"is_in": "isin", "is_not_null": "is_valid"}.get(operation, operation)
        return _condition(pyarrow.compute.field(name), operation, values, method)

    def read(self, partition: int, names: list[str]) -> Iterator[Any]:
        from pyarrow.dataset import ParquetFileFragment, Scanner

        fragment, schema = self.fragments[partition], self.dataset.schema
        # pyarrow reads ahead without regard to any limit, so it gets a row group at a time.
        is_parquet = isinstance(fragment, ParquetFileFragment)
        options = {"columns": names, "filter": self.condition, "batch_readahead": 1, "fragment_readahead": 1}
        for piece in fragment.split_by_row_group(self.condition, schema) if is_parquet else [fragment]:
            if piece is None:
                scanner = self.dataset.scanner(**options)
            else:
                scanner = Scanner.from_fragment(piece, schema=schema, use_threads=False, **options)
            yield from scanner.to_batches() if names else [scanner.count_rows()]


class _LazyFrame:
    """A query of Polars, which runs with our columns and filters on top."""

    partitions = 1

    def __init__(self, frame: Any) -> None:
        self.frame = frame

    @property
    def empty(self) -> Any:
        import polars

        return polars.DataFrame(schema=self.frame.collect_schema())

    def narrow(self, filters: list[Filter], limit: int | None) -> _LazyFrame:
        import polars

        frame, schema = self.frame, self.frame.collect_schema()
        for name, operation, rows in filters:
            values = None if rows is None else polars.Series(Exported(rows)).struct.unnest().to_series()
            # Polars takes some names for patterns.
            column = polars.nth(schema.names().index(name))
            if values is None or values.dtype == schema[name]:
                values = values if values is None or operation != "is_in" else values.implode()
                operands = values if values is None or operation == "is_in" else [polars.lit(values).first()]
                frame = frame.filter(_condition(column, operation, operands, operation))
        return _LazyFrame(frame if limit is None or filters else frame.head(limit))

    def read(self, partition: int, names: list[str]) -> Iterator[Any]:
        import polars

        if names:
            places = map(self.frame.collect_schema().names().index, names)
            yield from self.frame.select(polars.nth(*places)).collect_batches()
        else:
            yield self.frame.select(polars.len()).collect().item()


class _Pandas:
    """A table of pandas, of which only the columns that a query reads are converted."""

    def __init__(self, frame: Any) -> None:
        import numpy
        import pyarrow

        self.frame, self.rows = frame.copy(deep=False), len(frame)
        self.kinds = [dtype.kind if isinstance(dtype, numpy.dtype) else None for dtype in frame.dtypes]
        #: The columns that Arrow takes as they are.
        self.numbers: dict[str, Any] = {}
        fields = []
        for (name, column), kind in zip(self.frame.items(), self.kinds, strict=True):
            if kind in ("i", "u", "f"):
                self.numbers[name] = column.to_numpy()
            # Only Python's objects must be looked at for their type.
            sample = self.numbers[name][:0] if name in self.numbers else column if kind == "O" else column.iloc[:0]
            fields.append((name, pyarrow.array(sample, from_pandas=True).type))
        self.schema = pyarrow.schema(fields)

    @staticmethod
    def suits(frame: Any) -> bool:
        """Any other index is a column too."""
        has_plain_names = frame.columns.is_unique and all(isinstance(name, str) for name in frame.columns)
        return is_a(frame.index, "pandas", "RangeIndex") and has_plain_names

    @property
    def empty(self) -> Any:
        return self.schema.empty_table()

    @property
    def partitions(self) -> int:
        return -(-self.rows // PANDAS_ROWS_AT_ONCE)

    def narrow(self, filters: list[Filter], limit: int | None) -> _Pandas:
        return self

    def read(self, partition: int, names: list[str]) -> Any:
        import pyarrow

        rows = slice(partition * PANDAS_ROWS_AT_ONCE, (partition + 1) * PANDAS_ROWS_AT_ONCE)
        arrays = [self._converted(name, rows) for name in names]
        return pyarrow.table(arrays, names) if names else len(self.frame.index[rows])

    def _converted(self, name: str, rows: slice) -> Any:
        import pyarrow

        if name in self.numbers:
            return pyarrow.array(self.numbers[name][rows])
        return pyarrow.array(self.frame[name].iloc[rows], self.schema.field(name).type, from_pandas=True)
