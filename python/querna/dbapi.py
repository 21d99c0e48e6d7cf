"""Python's database interface (PEP 249), with the methods of ADBC. It needs `adbc-driver-manager` and `pyarrow`.

>>> import querna.dbapi
>>> with querna.dbapi.connect() as connection:
...     connection.execute("SELECT ? + 1", [1]).fetchall()
[(2,)]
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import adbc_driver_manager
from adbc_driver_manager import dbapi as _adbc
from adbc_driver_manager.dbapi import *

from querna import _native, from_arrow

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

#: The C library of the driver, for any other manager of ADBC's drivers. Its entry point is `AdbcDriverQuernaInit`.
DRIVER_PATH: str = _native.__file__


class Cursor(_adbc.Cursor):  # type: ignore[no-redef]
    """ADBC's cursor, with DuckDB's names for results."""

    def df(self) -> pandas.DataFrame:
        """The remaining rows, as a dataframe of pandas."""
        return from_arrow(self.arrow()).to_pandas()

    fetchdf = df

    def pl(self) -> polars.DataFrame:
        """The remaining rows, as a dataframe of Polars."""
        return from_arrow(self.arrow()).to_polars()

    def arrow(self) -> pyarrow.Table:
        """The remaining rows, as a table of pyarrow."""
        return self.fetch_arrow_table()


class Connection(_adbc.Connection):  # type: ignore[no-redef]
    """ADBC's connection, whose cursors are querna's."""

    def cursor(self, **options: Any) -> Cursor:
        cursor = super().cursor(**options)
        cursor.__class__ = Cursor
        assert isinstance(cursor, Cursor)
        return cursor


def connect(database: str = ":memory:", *, autocommit: bool = False, **settings: object) -> Connection:  # type: ignore[no-redef]
    """A connection to a new session. Keywords are settings. `adbc_clone` gives another to the same tables."""
    options = {name: str(value) for name, value in settings.items()}
    opened = adbc_driver_manager.AdbcDatabase(
        driver=DRIVER_PATH, entrypoint="AdbcDriverQuernaInit", uri=database, **options
    )
    return Connection(opened, adbc_driver_manager.AdbcConnection(opened), autocommit=autocommit)
