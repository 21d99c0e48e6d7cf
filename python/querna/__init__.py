"""SQL and dataframes over Arrow, Parquet, CSV, JSON, HDF5, NetCDF and Zarr.

>>> import querna
>>> querna.sql("SELECT sum(range) FROM range(?)", [10]).item()
45

`sql`, `execute`, `read`, `from_arrow`, `register` and `create_function` belong to a default `Session`.
"""

import importlib
from types import ModuleType

from querna import _native
from querna._dtypes import (
    Binary,
    Boolean,
    DataType,
    Date,
    Datetime,
    Duration,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    Int128,
    String,
    Time,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Utf8,
)
from querna._dtypes import Decimal as Decimal
from querna._dtypes import List as List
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
from querna._expr import Expr, Then, When, lit
from querna._frame import DataFrame, Stream, concat
from querna._functions import all as all
from querna._functions import (
    all_horizontal,
    any_horizontal,
    call,
    coalesce,
    col,
    concat_list,
    concat_str,
    corr,
    count,
    duration,
    exclude,
    first,
    last,
    max_horizontal,
    mean,
    mean_horizontal,
    median,
    min_horizontal,
    n_unique,
    row_index,
    sql_expr,
    sum_horizontal,
    when,
)
from querna._functions import any as any
from querna._functions import date as date
from querna._functions import format as format
from querna._functions import len as len
from querna._functions import max as max
from querna._functions import min as min
from querna._functions import struct as struct
from querna._functions import sum as sum
from querna._groups import GroupBy
from querna._io import (
    from_dict,
    from_dicts,
    read_csv,
    read_delta,
    read_ipc,
    read_json,
    read_ndjson,
    read_parquet,
    scan_csv,
    scan_delta,
    scan_iceberg,
    scan_ipc,
    scan_ndjson,
    scan_parquet,
)
from querna._series import Series
from querna._session import Session, Statement, connect
from querna._session import default as _default

__version__ = _native.VERSION

sql = _default.sql
execute = _default.execute
read = _default.read
from_arrow = from_pandas = _default.from_arrow
register = _default.register
create_function = _default.create_function
LazyFrame = DataFrame


def __getattr__(name: str) -> ModuleType:
    if name == "dbapi":
        return importlib.import_module("querna.dbapi")
    raise AttributeError(f"module 'querna' has no attribute '{name}'")


# A star import must not hide Python's own `len`, `sum`, `date` and their like, so those are left out.
__all__ = [
    "Binary",
    "Boolean",
    "CancelledError",
    "ConflictError",
    "DamagedFileError",
    "DataError",
    "DataFrame",
    "DataType",
    "Date",
    "Datetime",
    "DeniedError",
    "Duration",
    "Error",
    "Expr",
    "Float32",
    "Float64",
    "GroupBy",
    "Int8",
    "Int16",
    "Int32",
    "Int64",
    "Int128",
    "InternalError",
    "LazyFrame",
    "OutOfMemoryError",
    "QueryError",
    "QueryWarning",
    "Series",
    "Session",
    "Statement",
    "StorageError",
    "Stream",
    "String",
    "Then",
    "Time",
    "UInt8",
    "UInt16",
    "UInt32",
    "UInt64",
    "UnsupportedError",
    "Utf8",
    "When",
    "all_horizontal",
    "any_horizontal",
    "call",
    "coalesce",
    "col",
    "concat",
    "concat_list",
    "concat_str",
    "connect",
    "corr",
    "count",
    "create_function",
    "duration",
    "exclude",
    "execute",
    "first",
    "from_arrow",
    "from_dict",
    "from_dicts",
    "from_pandas",
    "last",
    "lit",
    "max_horizontal",
    "mean",
    "mean_horizontal",
    "median",
    "min_horizontal",
    "n_unique",
    "read",
    "read_csv",
    "read_delta",
    "read_ipc",
    "read_json",
    "read_ndjson",
    "read_parquet",
    "register",
    "row_index",
    "scan_csv",
    "scan_delta",
    "scan_iceberg",
    "scan_ipc",
    "scan_ndjson",
    "scan_parquet",
    "sql",
    "sql_expr",
    "sum_horizontal",
    "when",
]
