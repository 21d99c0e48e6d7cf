"""The exceptions and the warning. The native module raises them by these names."""

import sys
import warnings
from types import FrameType


class Error(Exception):
    """The base of querna's exceptions."""

    __module__ = "querna"


class QueryError(Error):
    """The query is not SQL, names something that does not exist, mixes types, or is past a limit on size."""

    __module__ = "querna"


class UnsupportedError(Error):
    """The query or the file is valid, and uses something that querna lacks."""

    __module__ = "querna"


class DataError(Error, ValueError):
    """A value overflows, cannot be converted, or is outside what an operation accepts."""

    __module__ = "querna"


class StorageError(Error, OSError):
    """A file, a server or a device failed, or a path leads outside a confined session's folders."""

    __module__ = "querna"


class DamagedFileError(StorageError):
    """A file's bytes are not what its format allows."""

    __module__ = "querna"


class ConflictError(QueryError):
    """Another statement changed the same table meanwhile. This one changed nothing, and may be run again."""

    __module__ = "querna"


class OutOfMemoryError(Error, MemoryError):
    """The query needs more than `memory_limit` allows."""

    __module__ = "querna"


class CancelledError(Error):
    """`Session.interrupt` or the setting `timeout` stopped the query."""

    __module__ = "querna"


class DeniedError(Error):
    """The session's confinement rules out the statement."""

    __module__ = "querna"


class InternalError(Error):
    """A bug in querna."""

    __module__ = "querna"


class QueryWarning(UserWarning):
    """The query ran, and its answer may not be what was meant."""

    __module__ = "querna"


def warn(message: str) -> None:
    """Warns at the nearest line outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, QueryWarning, stacklevel=level)
