"""Times in the calendars of climate models, for libraries that would take their microseconds for plain integers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TYPE = re.compile(r"\bTIMESTAMP_(360_DAY|NOLEAP|ALL_LEAP|JULIAN|STANDARD|PROLEPTIC_GREGORIAN)\b(?=$|[,)\[])")


def calendar_of(dtype: str) -> str | None:
    """The CF name of the calendar, if this is such a type."""
    found = _TYPE.fullmatch(dtype)
    return found[1].lower() if found else None


def as_text(dtype: str) -> str:
    """The type with text in place of each such time, at any depth."""
    return _TYPE.sub("VARCHAR", dtype)


def to_cftime(microseconds: Iterable[Any], calendar: str) -> NDArray[Any]:
    """An object for each count since the calendar's 1970, and None for each that is missing."""
    import cftime
    import numpy
    import pandas

    codes, distinct = pandas.factorize(microseconds)
    times = cftime.num2date(numpy.asarray(distinct, "int64"), "microseconds since 1970-01-01", calendar)
    # The code of what is missing is -1.
    return numpy.array([*times, None], object)[codes]
