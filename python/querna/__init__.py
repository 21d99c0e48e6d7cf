"""SQL and dataframes over Arrow, Parquet, CSV, JSON, HDF5, NetCDF and Zarr.

>>> import querna
>>> querna.sql("SELECT sum(range) FROM range(?)", [10]).item()
45

`sql`, `read`, `from_arrow` and `register` belong to a default `Session`.
"""

from querna import _native
from querna._errors import (
    CancelledError,
    ConflictError,
    DamagedFileError,
    DataError,
    DeniedError,
    Error,
    InternalError,
    OutOfMemoryError,
    QueryError,
    QueryWarning,
    StorageError,
    UnsupportedError,
)
from querna._expr import Expr, Then, When, call, col, lit, sql_expr, when
from querna._expr import len as len
from querna._frame import DataFrame, GroupBy, Stream, concat
from querna._session import Session

__version__ = _native.VERSION

_default = Session()
sql = _default.sql
read = _default.read
from_arrow = _default.from_arrow
register = _default.register

# `len` is left out, so that a star import does not hide Python's own.
__all__ = [
    "CancelledError",
    "ConflictError",
    "DamagedFileError",
    "DataError",
    "DataFrame",
    "DeniedError",
    "Error",
    "Expr",
    "GroupBy",
    "InternalError",
    "OutOfMemoryError",
    "QueryError",
    "QueryWarning",
    "Session",
    "StorageError",
    "Stream",
    "Then",
    "UnsupportedError",
    "When",
    "call",
    "col",
    "concat",
    "from_arrow",
    "lit",
    "read",
    "register",
    "sql",
    "sql_expr",
    "when",
]
