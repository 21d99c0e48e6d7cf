"""What a person sees: the first rows of a dataframe, as text and as HTML, and the progress of a query."""

from __future__ import annotations

import html
import shutil
import sys
import time
from typing import Any

from querna import _native

SHOWN_ROWS = 20
#: A longer value is cut, so that a notebook stays small.
MOST_CHARACTERS = 200


class Preview:
    """Computes only the rows that are shown, and one more to tell whether that is all."""

    def __init__(self, frame: _native.Frame, rows: _native.Rows | None) -> None:
        self._columns = frame.columns()
        # A statement's result has no columns, and so takes no steps.
        self._rows = rows or (frame.slice(0, SHOWN_ROWS + 1) if self._columns else frame).collect()
        count = self._rows.count()
        if count <= SHOWN_ROWS:
            self._summary = "1 row" if count == 1 else f"{count} rows"
        else:
            self._summary = f"{count if rows else f'more than {SHOWN_ROWS}'} rows ({SHOWN_ROWS} shown)"

    def text(self) -> str:
        if not self._columns:
            return ""
        drawing, _, summary = self._rows.draw(SHOWN_ROWS, shutil.get_terminal_size((120, 0)).columns).rpartition("\n")
        _, comma, columns_shown = summary.partition(",")
        return f"{drawing}\n{self._summary}{comma}{columns_shown}"

    def html(self) -> str:
        if not self._columns:
            return ""
        names = "".join(f"<th>{_escaped(name)}</th>" for name, _ in self._columns)
        types = "".join(f"<td><small>{_escaped(dtype.lower())}</small></td>" for _, dtype in self._columns)
        body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in self._rows.texts(SHOWN_ROWS))
        head = f"<thead><tr>{names}</tr><tr>{types}</tr></thead>"
        return f'<table class="dataframe">{head}<tbody>{body}</tbody></table><small>{self._summary}</small>'


class ProgressBar:
    """A bar in a notebook, from when a query has run for two seconds. Anywhere else it does nothing."""

    DELAY, PAUSE = 2.0, 0.2

    def __init__(self) -> None:
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        self._due = time.monotonic() + self.DELAY if hasattr(shell, "kernel") else float("inf")
        self._shown: Any = None

    def show(self, progress: float | None) -> None:
        if time.monotonic() < self._due:
            return
        from IPython.display import display

        self._due = time.monotonic() + self.PAUSE
        value, text = ("", "running") if progress is None else (f' value="{progress:.3f}"', f"{progress:.0%}")
        bar = {"text/html": f"<progress{value}></progress> {text}", "text/plain": text}
        if self._shown:
            self._shown.update(bar, raw=True)
        else:
            self._shown = display(bar, raw=True, display_id=True)

    def close(self) -> None:
        if self._shown:
            self._shown.update({"text/html": "", "text/plain": ""}, raw=True)


def _cell(value: str | None) -> str:
    return "<td><i>NULL</i></td>" if value is None else f"<td>{_escaped(value)}</td>"


def _escaped(text: str) -> str:
    return html.escape(text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "…")
