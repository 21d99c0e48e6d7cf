"""The first rows of a dataframe, as text and as HTML."""

from __future__ import annotations

import html
import shutil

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


def _cell(value: str | None) -> str:
    return "<td><i>NULL</i></td>" if value is None else f"<td>{_escaped(value)}</td>"


def _escaped(text: str) -> str:
    return html.escape(text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "…")
