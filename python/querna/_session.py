"""Sessions."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from querna import _native
from querna._frame import DataFrame, Path
from querna._values import to_named, to_value


class ArrowTable(Protocol):
    """A table of pyarrow, pandas, Polars, DuckDB or any other library that has the Arrow PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None, /) -> object: ...


class Session:
    """Tables, views and settings, and the threads that run queries on them.

    Any number of threads may use a session at once, and a forked process may go on using it. Keywords are settings, as
    in `Session(threads=4, memory_limit="2GB")`.
    """

    def __init__(self, **settings: object) -> None:
        self._native = _native.Session()
        for name, value in settings.items():
            self.set(name, value)

    def sql(self, query: str, parameters: Sequence[object] | Mapping[str, object] = ()) -> DataFrame:
        """Runs SQL, and gives the result of its last statement.

        A query runs only when its rows are asked for. Any other statement runs at once, and its result has no columns.
        `parameters` is a list for `?` and `$1`, or a dict for `$name`. They never become part of the text.
        """
        if isinstance(parameters, Mapping):
            return DataFrame(self._native.sql(query, [], to_named(parameters)))
        if isinstance(parameters, (str, bytes)) or not isinstance(parameters, Sequence):
            raise TypeError(f"parameters takes a list or a dict, not {type(parameters).__name__}")
        return DataFrame(self._native.sql(query, [to_value(value) for value in parameters], []))

    def read(self, path: Path, **options: object) -> DataFrame:
        """A file, a folder, a glob or a URL, in the format of its extension or of the option `format`.

        The other options are those of the format's reader in SQL, such as `delim=";"` or `object="group/array"`.
        """
        return DataFrame(self._native.read(path, to_named(options)))

    def from_arrow(self, data: ArrowTable) -> DataFrame:
        """Another library's table as a dataframe. It is read to its end now, and its memory is shared, not copied."""
        return DataFrame(self._native.read_arrow(data))

    def register(self, name: str, data: ArrowTable) -> None:
        """Like `from_arrow`, but makes a table for SQL, replacing any table or view of that name."""
        self._native.register(name, data)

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


def _paths(paths: Path | Iterable[Path]) -> list[Path]:
    return [paths] if isinstance(paths, (str, os.PathLike)) else list(paths)
