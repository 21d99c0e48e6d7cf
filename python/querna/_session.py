"""Sessions."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FrameType
from typing import Any, TypeAlias

from querna import _dtypes, _export, _native, _sources
from querna._errors import QueryError, UnsupportedError
from querna._frame import DataFrame, Path, holding
from querna._values import to_named, to_value

Parameters: TypeAlias = Sequence[object] | Mapping[str, object]


class Session:
    """Tables, views and settings, and the threads that run queries on them.

    Any number of threads may use a session at once, and a forked process may go on using it. Keywords are settings, as
    in `Session(threads=4, memory_limit="2GB")`.
    """

    def __init__(self, **settings: object) -> None:
        self._native = _native.Session()
        for name, value in settings.items():
            self.set(name, value)

    def connect(self) -> Session:
        """A handle on the same tables and threads, with temporary tables, settings and a transaction of its own."""
        connection = Session.__new__(Session)
        connection._native = self._native.connect()
        return connection

    cursor = connect

    def sql(self, query: str, parameters: Parameters = ()) -> DataFrame:
        """Runs SQL, and gives the result of its last statement.

        A query runs only when its rows are asked for. Any other statement runs at once, and its result has no columns.
        `parameters` is a list for `?` and `$1`, or a dict for `$name`. They never become part of the text. A name that
        is no table's finds the caller's variable, unless the session is confined.
        """
        return DataFrame(self._run(query, parameters, sys._getframe(1), collects=False)[0])

    def execute(self, query: str, parameters: Parameters = ()) -> DataFrame:
        """Like `sql`, but a query runs now, and the result holds its rows."""
        return self._execute(query, parameters, sys._getframe(1))

    def executemany(self, query: str, parameters: Iterable[Parameters]) -> None:
        """Runs a statement once for each set of parameters."""
        for each in parameters:
            self._execute(query, each, sys._getframe(1))

    def prepare(self, query: str) -> Statement:
        """A statement to run many times. Its syntax is checked now."""
        self._native.check_syntax(query)
        return Statement(self, query)

    def _execute(self, query: str, parameters: Parameters, caller: FrameType) -> DataFrame:
        frame, rows = self._run(query, parameters, caller, collects=True)
        assert rows is not None
        return holding(rows, frame.changed_rows())

    def _run(
        self, query: str, parameters: Parameters, caller: FrameType, collects: bool
    ) -> tuple[_native.Frame, _native.Rows | None]:
        if isinstance(parameters, (list, tuple)):
            values = [to_value(value) for value in parameters], to_named({})
        elif isinstance(parameters, Mapping):
            values = [], to_named(parameters)
        elif isinstance(parameters, Sequence) and not isinstance(parameters, (str, bytes)):
            return self._run(query, list(parameters), caller, collects)
        else:
            raise TypeError(f"parameters takes a list or a dict, not {type(parameters).__name__}")
        finder = _Finder(self._native, caller)
        try:
            return self._native.sql(query, values, finder, collects)
        finally:
            finder.close()

    def read(self, path: Path, **options: object) -> DataFrame:
        """A file, a folder, a glob or a URL, in the format of its extension or of the option `format`.

        The other options are those of the format's reader in SQL, such as `delim=";"` or `object="group/array"`.
        """
        return DataFrame(self._native.read(path, to_named(options)))

    def from_arrow(self, data: Any) -> DataFrame:
        """Another library's data as a dataframe. Its memory is shared, not copied.

        It is any table that has the Arrow PyCapsule interface, or one of these, which are read as each query runs: a
        stream, a dataset of pyarrow, a `LazyFrame` of Polars, a `Dataset` or `DataArray` of xarray, an array of NumPy.
        """
        return DataFrame(_sources.read_lazily(self._native, data) or self._native.read_arrow(data))

    def register(self, name: str, data: Any) -> None:
        """Like `from_arrow`, but gives it a name for SQL, replacing any table or view of that name."""
        if lazy := _sources.read_lazily(self._native, data):
            lazy.create_view(name)
        else:
            self._native.register(name, data)

    def create_function(
        self, name: str, function: Callable[..., Any], parameters: Sequence[Any], return_type: Any
    ) -> None:
        """Gives SQL a function of whole batches: it takes an array of pyarrow for each parameter, and returns one.

        Any thread may call it. What it raises is the `__cause__` of the query's error.
        """
        import pyarrow

        def call(rows: _native.Rows) -> pyarrow.Table:
            args = [column.combine_chunks() for column in _export.to_arrow(_export.Exported(rows)).columns]
            return pyarrow.table({name: function(*args)})

        self._native.create_function(name, call, [*map(_dtypes.to_type, parameters)], _dtypes.to_type(return_type))

    def table(self, name: str) -> DataFrame:
        """A table or a view as a dataframe."""
        return DataFrame(self._native.table(name))

    def table_names(self) -> list[str]:
        """The names of all tables and views, in order."""
        return self._native.table_names()

    def set(self, name: str, value: object) -> None:
        """Changes a setting, as `SET` does. `None` restores its default."""
        self._native.set(name, to_value(value))

    def confine(
        self,
        *,
        read: Path | Iterable[Path] = (),
        write: Path | Iterable[Path] = (),
        urls: str | Iterable[str] = (),
        table_changes: bool = False,
    ) -> None:
        """Limits this session for good, so that it can run SQL from people whom you do not trust.

        What is left is queries on its tables, reading within the folders of `read` and under the prefixes of `urls`,
        writing within the folders of `write`, and with `table_changes`, making, changing and dropping tables and views.
        """
        self._native.confine(
            _paths(read), _paths(write), [urls] if isinstance(urls, str) else list(urls), table_changes
        )

    def interrupt(self) -> None:
        """Stops the queries that are under way, in any thread, with `CancelledError`."""
        self._native.interrupt()

    def close(self) -> None:
        """Lets go of the tables. They are freed once no dataframe or connection uses them."""
        self.__dict__.pop("_native", None)

    def __getattr__(self, name: str) -> Any:
        if name == "_native":
            raise QueryError("the session has been closed")
        raise AttributeError(f"'Session' object has no attribute '{name}'")

    def __enter__(self) -> Session:  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Statement:
    """SQL to run many times, from `Session.prepare`."""

    def __init__(self, session: Session, query: str) -> None:
        self._session, self._query = session, query

    def execute(self, parameters: Parameters = ()) -> DataFrame:
        """Runs it, as `Session.execute` does."""
        return self._session._execute(self._query, parameters, sys._getframe(1))


class _Finder:
    """Finds the caller's variables for the length of one call, after which a dataframe must not keep them alive."""

    def __init__(self, session: _native.Session, caller: FrameType) -> None:
        self._scope: tuple[_native.Session, FrameType] | None = session, caller

    def __call__(self, name: str) -> _native.Frame | None:
        if self._scope is None:
            return None
        session, caller = self._scope
        variables = caller.f_locals
        data = variables[name] if name in variables else caller.f_globals.get(name)
        return data._native if isinstance(data, DataFrame) else _sources.read_variable(session, data)

    def close(self) -> None:
        self._scope = None


def connect(database: str = ":memory:", **settings: object) -> Session:
    """A new session, by DuckDB's name for it."""
    if database != ":memory:":
        raise UnsupportedError("database files; a session's tables are in memory, and COPY writes them to files")
    return Session(**settings)


def _paths(paths: Path | Iterable[Path]) -> list[Path]:
    return [paths] if isinstance(paths, (str, os.PathLike)) else list(paths)


default = Session()
