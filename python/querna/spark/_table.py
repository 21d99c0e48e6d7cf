"""The table that a data source's options describe, and its splits. This module knows nothing of Spark."""

from __future__ import annotations

import glob
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from querna import DataFrame, Session, col, lit
from querna import len as row_count

#: Unless told, a split has about this many cells, which take longer to read than a task takes to start.
SPLIT_CELLS = 1 << 25
#: A sparse array may have any number of cells, and little work in them.
MOST_SPLITS = 200

READER = ("object", "encoding", "raw", "nan_as_null", "fill_as_null", "indices", "filename")
OPTIONS = ("path", "paths", "format", "dims", *READER, "sql", "splits", "pushdown", "memory_limit")


@dataclass(frozen=True)
class Split:
    """Split `index` of `count` in some files."""

    paths: list[str]
    index: int = 0
    count: int = 1
    #: Whether these are only some of the files, which must not be judged as a dataset of their own.
    is_part: bool = False


class Table:
    """The cells of some files, or what the option `sql` makes of them. It is pickled and sent to each task."""

    def __init__(self, given: Mapping[str, str]) -> None:
        options = {name.lower(): value for name, value in given.items()}
        if unknown := sorted(options.keys() - OPTIONS):
            raise ValueError(f"the format querna has no option {unknown[0]}; it takes {', '.join(OPTIONS)}")
        paths = ([options["path"]] if "path" in options else []) + json.loads(options.get("paths", "[]"))
        if not paths:
            raise ValueError("the format querna needs a path to load")
        paths = [_without_file_scheme(path) for path in paths]
        self._paths = [_absolute(path) for path in paths]

        is_store = ".zarr" in os.path.basename(paths[0].rstrip("/")).lower() or os.path.isdir(paths[0])
        self._format = options.get("format", "zarr" if is_store else "hdf5").lower()
        if self._format not in ("hdf5", "zarr"):
            raise ValueError(f"the option format takes hdf5, which reads NetCDF too, or zarr, not {self._format}")

        self._reader: dict[str, object] = {name: options[name] for name in READER if name in options}
        if "dims" in options:
            self._reader["dims"] = [name.strip() for name in options["dims"].split(",")]
        self._sql, self._memory_limit = options.get("sql"), options.get("memory_limit")
        splits = options.get("splits")
        if splits is not None and not (splits.isdecimal() and int(splits) > 0):
            raise ValueError(f"the option splits takes a number from 1 up, not {splits}")
        self._splits = int(splits) if splits else None
        pushdown = options.get("pushdown", "false").lower()
        if pushdown not in ("true", "false"):
            raise ValueError(f"the option pushdown takes true or false, not {pushdown}")
        self.takes_filters = pushdown == "true"

        cells = self._read(Session(), self._paths)
        self._types = dict(zip(cells.columns, cells.dtypes))

    def whole(self) -> DataFrame:
        """The query on all cells as one split. Its columns are those of every split."""
        return self.query(Split(self._paths), threads=1)

    def query(self, split: Split, threads: int) -> DataFrame:
        session = Session(threads=threads, memory_limit=self._memory_limit)
        stacking = {"filename": True} if split.is_part else {}
        cells = self._read(session, split.paths, split=[split.index, split.count], **stacking)
        # Other files may have more columns, in another order, or in wider types.
        own = dict(zip(cells.columns, cells.dtypes))
        columns = {name: col(name) if name in own else lit(None) for name in self._types}
        cells = cells.select(
            (column if own.get(name) == self._types[name] else column.cast(self._types[name])).alias(name)
            for name, column in columns.items()
        )
        if self._sql is None:
            return cells
        cells.create_view("split")
        return session.sql(self._sql)

    def splits(self) -> list[Split]:
        """Cuts large files, and gathers small ones. Together the splits hold each cell once."""
        files = [file for path in self._paths for file in self._files(path)]
        total = sum(cells for _, cells in files)
        if total == 0:
            return [Split(self._paths)]
        wanted = self._splits or min(-(-total // SPLIT_CELLS), MOST_SPLITS)
        # Files that are merged into fewer rows are read together, as are those whose indices run through all.
        # Files that overlap fail here.
        if self._read(Session(), self._paths).select(row_count()).rows()[0][0] != total or "indices" in self._reader:
            return [Split(self._paths, index, wanted) for index in range(wanted)]
        splits: list[Split] = []
        gathered = 0
        for path, cells in files:
            if (count := round(cells * wanted / total)) > 1:
                splits += [Split([path], index, count, is_part=True) for index in range(count)]
                gathered = 0
                continue
            if gathered == 0 or gathered * wanted >= total:
                splits.append(Split([], is_part=True))
                gathered = 0
            splits[-1].paths.append(path)
            gathered += cells
        return splits

    def _files(self, pattern: str) -> list[tuple[str, int]]:
        """The files that a path or a glob stands for, each with its number of cells. Only metadata is read."""
        cells = self._read(Session(), [pattern], filename=True)
        name = cells.columns[-1]
        files = cells.group_by(name).agg(row_count()).sort(name).rows()
        # The name of a file leaves out a URL's secrets.
        return [(pattern, files[0][1])] if len(files) == 1 and "?" in pattern else files

    def _read(self, session: Session, paths: list[str], **more: object) -> DataFrame:
        options = self._reader | more
        arguments = "".join(f", {name} => ${name}" for name in options)
        return session.sql(f"FROM read_{self._format}($paths{arguments})", {"paths": paths, **options})


def _without_file_scheme(path: str) -> str:
    """Hadoop writes a local path as `file:/data`, `file:///data` or `file://localhost/data`, and escapes nothing."""
    return re.sub(r"^file:(//(localhost)?(?=/)|(?=/(?!/)))", "", path, flags=re.IGNORECASE)


def _absolute(pattern: str) -> str:
    """The same files for executors, which have working directories of their own."""
    if "://" in pattern:
        return pattern
    return os.path.join(os.getcwd() if os.path.exists(pattern) else glob.escape(os.getcwd()), pattern)
