"""The methods of expressions for one kind of value: `str`, `dt`, `list`, `struct` and `name`."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from querna import _dtypes

if TYPE_CHECKING:
    from querna._expr import Expr


class _Namespace:
    _prefix = ""

    def __init__(self, expr: Expr) -> None:
        self._expr = expr

    def _method(self, name: str, *args: object) -> Expr:
        return self._expr._method(self._prefix + name, *args)


def plain(name: str, doc: str) -> Callable[[Any], Expr]:
    """A method that takes no argument."""

    def method(self: Any) -> Expr:
        result: Expr = self._method(name)
        return result

    method.__name__, method.__doc__ = name, doc
    return method


def _given(*args: object) -> list[object]:
    return [arg for arg in args if arg is not None]


class Strings(_Namespace):
    """Methods of text. Patterns are regular expressions unless `literal`."""

    _prefix = "str."

    to_uppercase = plain("to_uppercase", "The text in capitals.")
    to_lowercase = plain("to_lowercase", "The text in small letters.")
    len_chars = plain("len_chars", "The number of characters.")
    len_bytes = plain("len_bytes", "The number of bytes.")
    reverse = plain("reverse", "The text backwards.")

    def contains(self, pattern: str | Expr, *, literal: bool = False) -> Expr:
        """Whether the pattern occurs."""
        return self._method("contains_literal" if literal else "contains", pattern)

    def starts_with(self, prefix: str | Expr) -> Expr:
        """Whether it starts so."""
        return self._method("starts_with", prefix)

    def ends_with(self, suffix: str | Expr) -> Expr:
        """Whether it ends so."""
        return self._method("ends_with", suffix)

    def strip_chars(self, characters: str | Expr | None = None) -> Expr:
        """The text without these characters, or white space, at its ends."""
        return self._method("strip_chars", *_given(characters))

    def strip_chars_start(self, characters: str | Expr | None = None) -> Expr:
        """The text without these characters, or white space, at its start."""
        return self._method("strip_chars_start", *_given(characters))

    def strip_chars_end(self, characters: str | Expr | None = None) -> Expr:
        """The text without these characters, or white space, at its end."""
        return self._method("strip_chars_end", *_given(characters))

    def strip_prefix(self, prefix: str | Expr) -> Expr:
        """The text without this start."""
        return self._method("strip_prefix", prefix)

    def strip_suffix(self, suffix: str | Expr) -> Expr:
        """The text without this end."""
        return self._method("strip_suffix", suffix)

    def slice(self, offset: int | Expr, length: int | Expr | None = None) -> Expr:
        """The characters from `offset`, which counts from 0, or from the end if it is negative."""
        return self._method("slice", offset, length)

    def head(self, n: int | Expr) -> Expr:
        """The first characters."""
        return self._method("head", n)

    def tail(self, n: int | Expr) -> Expr:
        """The last characters."""
        return self._method("tail", n)

    def pad_start(self, length: int | Expr, fill_char: str = " ") -> Expr:
        """The text, filled at its start to this length."""
        return self._method("pad_start", length, fill_char)

    def pad_end(self, length: int | Expr, fill_char: str = " ") -> Expr:
        """The text, filled at its end to this length."""
        return self._method("pad_end", length, fill_char)

    def zfill(self, length: int | Expr) -> Expr:
        """The text, filled to this length with zeros after any sign."""
        return self._method("zfill", length)

    def split(self, by: str | Expr) -> Expr:
        """The list of the pieces between separators."""
        return self._method("split", by)

    def replace(self, pattern: str | Expr, value: str | Expr, *, literal: bool = False) -> Expr:
        """The text with its first match replaced. `$1` is the first group."""
        return self._method("replace_literal" if literal else "replace", pattern, value)

    def replace_all(self, pattern: str | Expr, value: str | Expr, *, literal: bool = False) -> Expr:
        """The text with each match replaced."""
        return self._method("replace_all_literal" if literal else "replace_all", pattern, value)

    def extract(self, pattern: str | Expr, group_index: int = 1) -> Expr:
        """A group of the first match."""
        return self._method("extract", pattern, group_index)

    def extract_all(self, pattern: str | Expr) -> Expr:
        """The list of all matches."""
        return self._method("extract_all", pattern)

    def count_matches(self, pattern: str | Expr) -> Expr:
        """The number of matches."""
        return self._method("count_matches", pattern)

    def json_path_match(self, json_path: str | Expr) -> Expr:
        """The text at a path in JSON."""
        return self._method("json_path_match", json_path)

    def join(self, delimiter: str = "") -> Expr:
        """An aggregate: all the texts as one."""
        return self._method("join", delimiter)

    def to_integer(self, *, strict: bool = True) -> Expr:
        """The integer that the text spells."""
        return self._expr.cast(_dtypes.Int64, strict=strict)

    def to_date(self, format: str | None = None, *, strict: bool = True) -> Expr:
        """The date that the text spells, in a format of `strptime` or else as ISO 8601 does."""
        return self._method("to_date", format, strict) if format else self._expr.cast("DATE", strict=strict)

    def to_datetime(self, format: str | None = None, *, strict: bool = True) -> Expr:
        """The timestamp that the text spells, in a format of `strptime` or else as ISO 8601 does."""
        return self._method("to_datetime", format, strict) if format else self._expr.cast("TIMESTAMP", strict=strict)

    def strptime(self, dtype: Any, format: str | None = None, *, strict: bool = True) -> Expr:
        """The date, time or timestamp that the text spells."""
        return (self.to_datetime(format, strict=strict) if format else self._expr).cast(dtype, strict=strict)


class Times(_Namespace):
    """Methods of dates, timestamps and durations. A duration is a `timedelta`, or text such as `1mo2d`."""

    _prefix = "dt."

    year = plain("year", "The year.")
    iso_year = plain("iso_year", "The year of the ISO week.")
    quarter = plain("quarter", "The quarter, from 1.")
    month = plain("month", "The month, from 1.")
    week = plain("week", "The ISO week.")
    weekday = plain("weekday", "The day of the week, from 1 for Monday.")
    day = plain("day", "The day of the month.")
    ordinal_day = plain("ordinal_day", "The day of the year.")
    hour = plain("hour", "The hour.")
    minute = plain("minute", "The minute.")
    second = plain("second", "The whole second.")
    millisecond = plain("millisecond", "The milliseconds within the second.")
    microsecond = plain("microsecond", "The microseconds within the second.")
    date = plain("date", "The date.")
    time = plain("time", "The time of day.")
    is_leap_year = plain("is_leap_year", "Whether the year has 366 days.")
    month_start = plain("month_start", "The same time on the first day of the month.")
    month_end = plain("month_end", "The same time on the last day of the month.")
    total_days = plain("total_days", "The whole days of a duration.")
    total_hours = plain("total_hours", "The whole hours of a duration.")
    total_minutes = plain("total_minutes", "The whole minutes of a duration.")
    total_seconds = plain("total_seconds", "The whole seconds of a duration.")
    total_milliseconds = plain("total_milliseconds", "The whole milliseconds of a duration.")
    total_microseconds = plain("total_microseconds", "The whole microseconds of a duration.")

    def strftime(self, format: str) -> Expr:
        """The time as text."""
        return self._method("strftime", format)

    to_string = strftime

    def truncate(self, every: str | datetime.timedelta) -> Expr:
        """The start of the span of this length that the time is in."""
        return self._method("truncate", _duration(every))

    def offset_by(self, by: str | datetime.timedelta) -> Expr:
        """The time that is this much later."""
        return self._method("offset_by", _duration(by))

    def epoch(self, time_unit: str = "us") -> Expr:
        """The whole `us`, `ms`, `s` or `d` since 1970."""
        return self._method("epoch_us") // {"us": 1, "ms": 10**3, "s": 10**6, "d": 86_400 * 10**6}[time_unit]


def _duration(length: str | datetime.timedelta) -> str:
    return length if isinstance(length, str) else f"{length // datetime.timedelta(microseconds=1)}us"


class Lists(_Namespace):
    """Methods of lists. Places count from 0, or from the end if they are negative."""

    _prefix = "list."

    len = plain("len", "The number of items.")
    sum = plain("sum", "The total of the items.")
    mean = plain("mean", "The mean of the items.")
    median = plain("median", "The middle item.")
    min = plain("min", "The least item.")
    max = plain("max", "The greatest item.")
    first = plain("first", "The first item.")
    last = plain("last", "The last item.")
    reverse = plain("reverse", "The items backwards.")
    n_unique = plain("n_unique", "The number of distinct items.")
    drop_nulls = plain("drop_nulls", "The items that are not NULL.")

    def unique(self, *, maintain_order: bool = False) -> Expr:
        """The distinct items, in order."""
        return self._method("unique")

    def get(self, index: int | Expr, *, null_on_oob: bool = False) -> Expr:
        """The item at a place."""
        return self._method("get", index, null_on_oob)

    def contains(self, item: object) -> Expr:
        """Whether it has this item."""
        return self._method("contains", item)

    def join(self, separator: str | Expr) -> Expr:
        """The items as one text."""
        return self._method("join", separator)

    def sort(self, *, descending: bool = False) -> Expr:
        """The items in order."""
        return self._method("sort", descending)

    def head(self, n: int | Expr = 5) -> Expr:
        """The first items."""
        return self._method("head", n)

    def tail(self, n: int | Expr = 5) -> Expr:
        """The last items."""
        return self._method("tail", n)

    def slice(self, offset: int | Expr, length: int | Expr | None = None) -> Expr:
        """The items from a place."""
        return self._method("slice", offset, length)


class Structs(_Namespace):
    """Methods of structs."""

    _prefix = "struct."

    def field(self, name: str) -> Expr:
        """One field, under its own name."""
        return self._method("field", name).alias(name)

    __getitem__ = field


class Names(_Namespace):
    """Names the columns of an expression after their inputs."""

    def prefix(self, prefix: str) -> Expr:
        """Puts this before each name."""
        return self._expr._affixed(prefix, "")

    def suffix(self, suffix: str) -> Expr:
        """Puts this after each name."""
        return self._expr._affixed("", suffix)

    def keep(self) -> Expr:
        """Keeps each name."""
        return self._expr._affixed("", "")


def names_of(*given: str | Iterable[str]) -> list[str]:
    """The names among a call's arguments, with lists opened."""
    return [name for names in given for name in ([names] if isinstance(names, str) else names)]
