"""Polars' readers and constructors, on the default session. `scan_*` reads when a query runs, and `read_*` reads now."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from querna import _dtypes
from querna._frame import DataFrame, Path, concat
from querna._session import default

#: Polars' options that have another name in SQL. Any other is passed as it is, and an unknown one is an error.
_SQL_NAMES = {
    "separator": "delim",
    "has_header": "header",
    "quote_char": "quote",
    "skip_rows": "skip",
    "skip_lines": "skip",
    "null_values": "nullstr",
    "comment_prefix": "comment",
    "new_columns": "names",
    "schema_overrides": "types",
    "snapshot_id": "snapshot_from_id",
}


def _scanner(format: str) -> Callable[..., DataFrame]:
    def scan(
        source: Path | Sequence[Path],
        *,
        columns: Sequence[str] | None = None,
        n_rows: int | None = None,
        **options: Any,
    ) -> DataFrame:
        if isinstance(source, (list, tuple)):
            frame = concat(scan(path, **options) for path in source)
        else:
            frame = default.read(source, format=format, **_sql_options(format, options))  # type: ignore[arg-type]
        frame = frame if columns is None else frame.select(columns)
        return frame if n_rows is None else frame.head(n_rows)

    scan.__doc__ = f"A query of {format} files, with the options of their reader in SQL or Polars' names for those."
    return scan


def _sql_options(format: str, options: dict[str, Any]) -> dict[str, Any]:
    options = {_SQL_NAMES.get(name, name): value for name, value in options.items()}
    if isinstance(types := options.get("types"), Mapping):
        options["types"] = {name: _dtypes.to_type(dtype) for name, dtype in types.items()}
    if format == "csv":
        options.setdefault("header", True)
        if not options.pop("try_parse_dates", False):
            options.setdefault("auto_type_candidates", ["BOOLEAN", "BIGINT", "DOUBLE", "VARCHAR"])
    return options


def _reader(scan: Callable[..., DataFrame]) -> Callable[..., DataFrame]:
    def read(source: Path | Sequence[Path], **options: Any) -> DataFrame:
        """Runs the `scan_*` of the same name, and holds its rows."""
        return scan(source, **options).collect()

    return read


scan_csv = _scanner("csv")
scan_parquet = _scanner("parquet")
scan_ndjson = _scanner("json")
scan_ipc = _scanner("arrow")
scan_delta = _scanner("delta")
scan_iceberg = _scanner("iceberg")
read_csv = _reader(scan_csv)
read_parquet = _reader(scan_parquet)
read_json = read_ndjson = _reader(scan_ndjson)
read_ipc = _reader(scan_ipc)
read_delta = _reader(scan_delta)


def from_dict(data: Mapping[str, Any]) -> DataFrame:
    """A dataframe of columns by name. This needs pyarrow."""
    import pyarrow

    return default.from_arrow(pyarrow.table(dict(data)))


def from_dicts(data: Sequence[Mapping[str, Any]]) -> DataFrame:
    """A dataframe of rows. This needs pyarrow."""
    names = dict.fromkeys(name for row in data for name in row)
    return from_dict({name: [row.get(name) for row in data] for name in names})


def from_any(data: Any) -> DataFrame:
    if isinstance(data, dict):
        return from_dict(data)
    return from_dicts(data) if isinstance(data, list) else default.from_arrow(data)
