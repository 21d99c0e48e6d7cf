#!/usr/bin/env python3
"""Checks the answers in sqllogictest files against DuckDB, or with --write fills them in.

A record after `skipif duckdb` is one where querna differs on purpose, and is left alone.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
import tempfile
import unicodedata
from pathlib import Path

import duckdb

FOLDER = Path(__file__).resolve().parent
SCRATCH = "__TEST_DIR__"
ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
# Where the manual says that a type differs: a pattern for the query, DuckDB's type, and querna's.
DEPARTURES = [
    # A sum of signed integers is BIGINT. A query that sums any other integer names HUGEINT.
    (r"\A(?!.*hugeint).*(sum|count_?if)", "HUGEINT", "BIGINT"),
]


class Disagreement(Exception):
    """DuckDB fails where a record expects success, or the reverse."""


def printable(character: str) -> str:
    reorders = "\u2028" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
    if reorders or unicodedata.category(character) == "Cc":
        return ESCAPES.get(character, f"\\u{{{ord(character):x}}}")
    return character


def spell(text: str | None, sql_type: str) -> str:
    """A value as the runner in tests/sql-runner spells it."""
    if text is None:
        return "NULL"
    if sql_type == "DOUBLE":
        return repr(float(f"{float(text):.11e}"))
    if not text.strip(" "):
        return "(blank)" if text else "(empty)"
    return "".join(map(printable, text))


def spell_types(types: list[str], sql: str) -> str:
    """The types that querna must give, as the runner spells them: DuckDB's, but for the departures."""
    word = ",".join(types).replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ")
    word = word.replace('"', "").replace(", ", ",").replace(" ", ":")
    for applies, theirs, ours in DEPARTURES:
        if re.search(applies, sql, re.IGNORECASE | re.DOTALL):
            word = re.sub(rf"\b{theirs}\b", ours, word)
    return word


class Oracle:
    """A fresh DuckDB for one file."""

    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        self.connection = duckdb.connect()
        self.connection.execute("SET TimeZone = 'UTC'")

    def rows(self, sql: str) -> tuple[str, list[list[str]]]:
        result = self.connection.sql(sql)
        types = [str(column_type) for column_type in result.types]
        texts = result.project(", ".join(f"#{n + 1}::VARCHAR" for n in range(len(types)))).fetchall()
        rows = [
            [spell(text, sql_type).replace(self.scratch, SCRATCH) for text, sql_type in zip(row, types, strict=True)]
            for row in texts
        ]
        return spell_types(types, sql), rows

    def answer(self, record: list[str]) -> list[str]:
        """The lines of a record as they should be."""
        start = next((n for n, line in enumerate(record) if line.startswith(("statement", "query"))), None)
        if start is None or any(line.split()[:2] in (["skipif", "duckdb"], ["onlyif", "querna"]) for line in record):
            return record
        end = record.index("----") if "----" in record else len(record)
        header = record[start].split()
        sql = "\n".join(record[start + 1 : end]).replace(SCRATCH, self.scratch)
        expects_error = header[1:2] == ["error"]
        try:
            if header[0] == "query" and not expects_error:
                types, rows = self.rows(sql)
            else:
                self.connection.execute(sql).fetchall()
        except duckdb.Error as error:
            if expects_error:
                return record
            raise Disagreement(f"DuckDB fails: {str(error).splitlines()[0]}") from error
        if expects_error:
            raise Disagreement("DuckDB gives no error")
        if header[0] == "statement":
            return record
        order = [word for word in header[1:] if word in ("rowsort", "nosort")]
        if "rowsort" in order:
            rows.sort()
        query = [*record[:start], " ".join(["query", types, *order]), *record[start + 1 : end]]
        return [*query, "----", *(" ".join(row).strip(" ") for row in rows)]


def process(path: Path, write: bool) -> int:
    """Checks or fills in one file, and gives the number of problems."""
    problems, line, answered = 0, 1, []
    with tempfile.TemporaryDirectory() as scratch:
        oracle = Oracle(scratch)
        for block in path.read_text(encoding="utf-8").rstrip("\n").split("\n\n"):
            answer = record = block.split("\n")
            try:
                answer = oracle.answer(record)
                if not write and [text.split() for text in answer] != [text.split() for text in record]:
                    raise Disagreement("DuckDB answers\n" + "\n".join(answer))
            except Disagreement as problem:
                problems += 1
                print(f"{os.path.relpath(path)}:{line}: {problem}")
            answered.append("\n".join(answer))
            line += len(record) + 1
    if write:
        path.write_text("\n\n".join(answered) + "\n", encoding="utf-8")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="by default, every file of sql-tests/")
    parser.add_argument("--write", action="store_true", help="replace the answers with DuckDB's")
    args = parser.parse_args()
    files = [path.resolve() for path in args.files] or sorted(FOLDER.rglob("*.slt"))
    os.chdir(FOLDER.parent)
    return int(sum(process(path, args.write) for path in files) > 0)


if __name__ == "__main__":
    sys.exit(main())
