#!/usr/bin/env python3
"""Runs random SQL over awkward tables in the `query` shell and in DuckDB, and prints where they differ."""

from __future__ import annotations

import argparse
import datetime
import decimal
import math
import random
import re
import shlex
import sys
import tempfile
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from engines import DuckDB, Query

TEXTS = ["", " ", "a", "A", "ab", "é", "日本語", "a_b%", "twelve bytes", "thirteen byte", "thirteen bytf", "x" * 70]
# column: (Arrow type, SQL kind, values to draw from)
COLUMNS: dict[str, tuple[pa.DataType, str, list[object]]] = {
    "tiny": (pa.int8(), "int", [-128, -1, 0, 1, 2, 3, 127]),
    "dense": (pa.int32(), "int", list(range(-3, 60))),
    "wide": (pa.int64(), "key", [-(2**63), 2**63 - 1, -1, 0, 1, 2**32, *range(0, 2**60, 2**55)]),
    "odd": (pa.float64(), "odd", [0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, 1.0, -2.5, 5e-324]),
    "ratio": (pa.float64(), "float", [n / 8 for n in range(-40, 200)]),
    "price": (pa.decimal128(12, 2), "decimal", [decimal.Decimal(n * 37) / 100 for n in range(-50, 200)]),
    "word": (pa.string(), "text", [*TEXTS]),
    "tag": (pa.dictionary(pa.int32(), pa.string()), "text", [*TEXTS[2:7]]),
    "born": (pa.date32(), "date", [datetime.date(1968, 2, 29) + datetime.timedelta(n * 97) for n in range(40)]),
    "flag": (pa.bool_(), "bool", [True, False]),
}
SIZE, EITHER = "ENUM('s', 'm', 'l')", "UNION(n INTEGER, s VARCHAR)"
# Types that the tables' files do not have. column: (kind, its value from the columns above)
DERIVED = {
    "size": ("enum", f"['s', 'm', 'l'][dense % 4]::{SIZE}"),
    "pairs": (
        "map",
        "CASE WHEN flag THEN MAP {'a': tiny::INTEGER} WHEN NOT flag THEN MAP {'b': dense % 3, 'a': 1} END",
    ),
    "doc": ("json", "CASE WHEN flag IS NOT NULL THEN to_json({'a': [tiny], 'b': tag}) END"),
    "duo": ("array", "CASE WHEN flag IS NOT NULL THEN array_value(tiny::INTEGER, dense % 2) END"),
    "couple": ("tuple", "CASE WHEN flag IS NOT NULL THEN (dense % 3, tag::VARCHAR) END"),
    "either": ("union", f"CASE WHEN dense % 2 = 0 THEN dense::{EITHER} WHEN word > '' THEN word::{EITHER} END"),
    "bits": ("bit", "tiny::BIT"),
    "vast": ("uhugeint", "(dense + 3)::UHUGEINT << 122"),
    "clock": ("timetz", "('12:00:00+0' || (dense + 3) % 7)::TIMETZ"),
}
KIND_OF = {name: kind for name, (_, kind, _) in COLUMNS.items()} | {name: kind for name, (kind, _) in DERIVED.items()}
LITERALS = {
    "int": ["0", "1", "3", "-1", "40"],
    "key": ["0", "-1", "4294967296"],
    "odd": ["0.0", "1.0"],
    "float": ["0.5", "7.25"],
    "decimal": ["0.37", "12.5", "20"],
    "text": ["'a'", "''", "'thirteen byte'", "'é'"],
    "date": ["DATE '1970-01-01'", "DATE '1975-06-30'"],
    "bool": ["true", "false"],
    "enum": [f"'m'::{SIZE}", f"'l'::{SIZE}"],
    "map": ["MAP {'a': 1}", "'{b=2, a=1}'::MAP(VARCHAR, INTEGER)"],
    "json": ["'[]'::JSON", "to_json({'a': [1], 'b': 'a'})"],
    "array": ["array_value(1, 0)", "'[2, NULL]'::INTEGER[2]"],
    "tuple": ["row(1, 'a')", "row(0, NULL::VARCHAR)"],
    "union": [f"2::{EITHER}", f"'a'::{EITHER}"],
    "bit": ["'00000001'::BIT", "'1'::BIT"],
    "uhugeint": ["0::UHUGEINT", "170141183460469231731687303715884105728"],
    "timetz": ["TIMETZ '12:00:00+02'", "TIMETZ '10:00:00+00'"],
}
TABLES = {"void": 0, "one": 1, "few": 9, "some_rows": 70, "many": 1500}
SMALL = ["void", "one", "few", "few", "some_rows", "some_rows"]


def random_table(rng: random.Random, rows: int) -> pa.Table:
    columns = {"id": pa.array(rng.sample(range(rows), rows), pa.int64())}
    for name, (arrow_type, _, values) in COLUMNS.items():
        nulls = rng.choice([0, 0, 0.1, 0.1, 0.5, 1] if rows < 100 else [0, 0.1])
        columns[name] = pa.array(
            [None if rng.random() < nulls else rng.choice(values) for _ in range(rows)], arrow_type
        )
    return pa.table(columns)


class Grammar:
    """Writes queries whose answers are fixed by SQL itself: no overflow, and no ties under an ordering."""

    def __init__(self, rng: random.Random) -> None:
        self.rng, self.pick = rng, rng.choice

    def column(self, alias: str, *kinds: str) -> tuple[str, str]:
        name = self.pick([n for n, kind in KIND_OF.items() if not kinds or kind in kinds])
        return f"{alias}.{name}", KIND_OF[name]

    def value(self, alias: str, *kinds: str) -> str:
        c, kind = self.column(alias, *kinds)
        literal = self.pick(LITERALS[kind])
        forms = [c] * 5 + [f"coalesce({c}, {literal})", f"nullif({c}, {literal})"]
        forms += [f"CASE WHEN {self.test(alias)} THEN {c} ELSE {literal} END"]
        forms += {
            "int": [f"{c}::BIGINT * 3 - {alias}.dense", f"{c}::BIGINT % 4", f"abs({c}::BIGINT)"],
            "float": [f"{c} * 2 + {alias}.dense", f"floor({c})"],
            "decimal": [f"{c} * (1 - {alias}.price)", f"{c} + 0.5"],
            "text": [f"upper({c})", f"{c} || {alias}.word", f"substring({c}, 2, 3)"],
            "date": [f"{c} + 30"],
            "enum": [f"upper({c})", f"enum_code({c})"],
            "map": [f"{c}['a']", f"map_keys({c})", f"map_concat({c}, MAP {{'a': {alias}.dense}})", f"{c}::VARCHAR"],
            "json": [f"{c}->>'b'", f"{c}->'$.a[*]'", f"({c}->'$.a[0]')::INTEGER"],
            "array": [f"{c}[1]", f"{c}::VARCHAR::BIGINT[]"],
            "tuple": [f"{c}[2]", f"{c}::STRUCT(n BIGINT, s VARCHAR)"],
            "union": [f"union_tag({c})", f"{c}.s"],
            "bit": [f"{c} << 1", f"{c}::TINYINT"],
            "uhugeint": [f"{c} // 3", f"{c} % 1000"],
            "timetz": [f"{c} + INTERVAL 13 HOUR", f"{c}::TIME"],
        }.get(kind, [])
        return self.pick(forms)

    def test(self, alias: str) -> str:
        c, kind = self.column(alias)
        one, two = self.pick(LITERALS[kind]), self.pick(LITERALS[kind])
        forms = [f"{c} {self.pick(['=', '<>', '<', '<=', '>', '>='])} {one}"] * 3
        forms += [f"{c} IS NULL", f"{c} IS NOT NULL", f"{c} IN ({one}, {two})", f"{c} NOT IN ({one}, NULL)"]
        forms += [f"{c} BETWEEN {one} AND {two}", f"{c} IS DISTINCT FROM {one}"]
        if kind == "text":
            forms += [f"{c} LIKE '{self.pick(['a%', '%e', '%t%e%', '_', '%'])}'"] * 2
        return self.pick(forms)

    def predicate(self, alias: str) -> str:
        a, b = self.test(alias), self.test(alias)
        return self.pick(["true", a, a, f"({a} OR {b})", f"({a} AND {b})", f"NOT ({a} AND {b})"])

    def pair(self, left: str, right: str) -> tuple[str, str]:
        c, kind = self.column(left)
        return c, self.column(right, kind)[0]

    def condition(self, left: str, right: str) -> str:
        first = self.pick([" = "] * 6 + [" IS NOT DISTINCT FROM ", " < "]).join(self.pair(left, right))
        extra = [self.pick([" = ", " <> ", " <= "]).join(self.pair(left, right)), self.test(left), self.test(right)]
        return " AND ".join(f"({part})" for part in [first, *self.rng.sample(extra, self.pick([0, 0, 1, 2]))])

    def aggregate(self, alias: str) -> str:
        number, anything = self.value(alias, "int", "float", "decimal"), self.value(alias)
        forms = [
            "count(*)",
            f"count({anything})",
            f"count(DISTINCT {anything})",
            f"min({anything})",
            f"max({anything})",
        ]
        forms += [f"sum({number})", f"avg({number})", f"sum(DISTINCT {number})", f"bool_or({alias}.flag)"]
        forms += [f"var_samp({alias}.ratio)", f"median({alias}.ratio)"]
        return self.pick(forms) + self.pick(["", "", "", f" FILTER (WHERE {self.test(alias)})"])

    def table(self) -> str:
        return self.pick([*SMALL, "many", "many"])

    def joined(self) -> str:
        def join(left: str, right: str) -> str:
            kind = self.pick(["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
            return f" {kind} {self.pick(SMALL)} {right} ON {self.condition(left, right)}"

        third = f" LEFT JOIN few c ON {self.condition(self.pick('ab'), 'c')}"
        return f"{self.table()} a{join('a', 'b')}{self.pick(['', '', third])}"

    def scan(self) -> str:
        return (
            f"SELECT {self.value('a')} AS x, {self.value('a')} AS y FROM {self.table()} a WHERE {self.predicate('a')}"
        )

    def join(self) -> str:
        return f"SELECT a.id AS x, b.id AS y, {self.value('b')} AS z FROM {self.joined()} WHERE {self.predicate(self.pick('ab'))}"

    def group(self) -> str:
        source, alias = self.pick([(f"{self.table()} a", "a"), (self.joined(), self.pick("ab"))])
        keys = [f"{self.value('a')} AS k{i}" for i in range(self.pick([0, 1, 1, 2, 3]))]
        outputs = ", ".join([*keys, f"{self.aggregate(alias)} AS x", f"{self.aggregate(alias)} AS y"])
        group_by = " GROUP BY " + ", ".join(str(i + 1) for i in range(len(keys))) if keys else ""
        having = self.pick(["", "", " HAVING count(*) > 1"])
        return f"SELECT {outputs} FROM {source} WHERE {self.predicate('a')}{group_by}{having}"

    def subquery(self) -> str:
        outer, inner = self.pair("a", "b")
        body = f"FROM {self.pick(SMALL)} b WHERE {self.pick([self.predicate('b'), self.condition('a', 'b')])}"
        test = self.pick([f"EXISTS (SELECT 1 {body})", f"{outer} IN (SELECT {inner} {body})"])
        scalar = self.pick(["count(*)", f"max({inner})", "sum(b.dense)"])
        return self.pick(
            [
                f"SELECT a.id FROM {self.table()} a WHERE {self.pick(['', 'NOT '])}({test})",
                f"SELECT a.id FROM {self.table()} a WHERE {test} OR {self.test('a')}",
                f"SELECT a.id, {test} AS x FROM {self.table()} a",
                f"SELECT a.id, (SELECT {scalar} {body}) AS x FROM {self.table()} a",
            ]
        )

    def set_operation(self) -> str:
        left, right = self.pair("a", "b")
        operator = self.pick(["UNION", "UNION ALL", "INTERSECT", "EXCEPT"])
        return f"SELECT {left} AS x FROM {self.table()} a {operator} SELECT {right} FROM {self.table()} b"

    def ordering(self) -> str:
        return f"{self.column('a')[0]} {self.pick(['ASC', 'DESC'])}{self.pick(['', ' NULLS FIRST', ' NULLS LAST'])}"

    def top(self) -> str:
        limit = self.pick(["", " LIMIT 0", " LIMIT 5", " LIMIT 20 OFFSET 3"])
        return f"SELECT a.id, {self.value('a')} AS x FROM {self.table()} a ORDER BY {self.ordering()}, {self.ordering()}, a.id{limit}"

    def window(self) -> str:
        over = f"{self.pick(['', 'PARTITION BY ' + self.column('a')[0]])} ORDER BY {self.ordering()}"
        frame = self.pick(["", " ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING", " ROWS UNBOUNDED PRECEDING"])
        call = self.pick(
            [
                f"{self.pick(['rank()', 'dense_rank()', 'count(*)', 'sum(a.dense)'])} OVER ({over})",
                f"{self.pick(['row_number()', 'lag(a.word)', 'lead(a.dense, 2)', 'ntile(3)'])} OVER ({over}, a.id)",
                f"{self.pick(['sum(a.price)', 'avg(a.ratio)', 'min(a.word)', 'last_value(a.born)'])} OVER ({over}, a.id{frame})",
            ]
        )
        return f"SELECT a.id, {call} AS x FROM {self.table()} a"


KINDS = ["scan", "join", "group", "subquery", "set_operation", "top", "window"]


def spelled(sql: str, result: duckdb.DuckDBPyRelation) -> str:
    """The query with text in place of the types that the two engines give to Arrow in differing forms."""
    is_odd = [re.search(r"ENUM|MAP|JSON|TUPLE|UNION|BIT|UHUGEINT|ZONE|\[", str(it)) for it in result.types]
    columns = [f"#{n + 1}{'::VARCHAR' if odd else ''} AS c{n}" for n, odd in enumerate(is_odd)]
    return f"SELECT {', '.join(columns)} FROM ({sql})" if any(is_odd) else sql


def plain(value: object) -> object:
    """Numbers of every type become comparable; all NaNs are one value, and so are the two zeros."""
    if isinstance(value, float | decimal.Decimal):
        return "NaN" if math.isnan(value) else float(value) + 0.0
    return value


def rows_of(table: pa.Table, ordered: bool) -> list[tuple[object, ...]]:
    rows = list(zip(*([plain(v) for v in column.to_pylist()] for column in table.columns), strict=True))

    def key(value: object) -> tuple[int, float, str]:
        return (0, float(f"{value:.7g}"), "") if isinstance(value, int | float) else (1, 0, repr(value))

    return (
        rows
        if ordered
        else sorted(rows, key=lambda row: [(key(v), v if isinstance(v, int) and abs(v) > 2**53 else 0) for v in row])
    )


def close(a: object, b: object) -> bool:
    inexact = isinstance(a, int | float) and isinstance(b, int | float) and float in (type(a), type(b))
    return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9) if inexact else a == b  # type: ignore[arg-type]


def difference(expected: pa.Table, actual: pa.Table, ordered: bool) -> str | None:
    if expected.shape != actual.shape:
        return f"expected (rows, columns) {expected.shape}, got {actual.shape}"
    for want, got in zip(rows_of(expected, ordered), rows_of(actual, ordered), strict=True):
        if not all(map(close, want, got)):
            return f"expected {want}, got {got}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--query", required=True, help="path of the binary")
    parser.add_argument("--flags", default="--backend cpu", help="further flags for the binary")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--kinds", default=",".join(KINDS))
    args = parser.parse_args()

    rng = random.Random(args.seed)
    folder = Path(tempfile.gettempdir()) / "querna-races" / f"differ-{args.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    ours, oracle = Query(args.query, shlex.split(args.flags)), DuckDB()
    oracle.connection.execute("PRAGMA disable_optimizer")
    for name, rows in TABLES.items():
        path = folder / f"{name}.parquet"
        pq.write_table(random_table(rng, rows), path, row_group_size=400)
        ours.register(f"{name}_stored", path, in_memory=rng.random() < 0.5)
        oracle.register(f"{name}_stored", path, in_memory=True)
        derived = ", ".join(f"{value} AS {column}" for column, (_, value) in DERIVED.items())
        ours.execute(f"CREATE {rng.choice(['TABLE', 'VIEW'])} {name} AS SELECT *, {derived} FROM {name}_stored")
        oracle.connection.execute(f"CREATE TABLE {name} AS SELECT *, {derived} FROM {name}_stored")

    grammar, answer, judged, wrong = Grammar(rng), folder / "answer.out", 0, 0
    for _ in range(args.count):
        kind = rng.choice(args.kinds.split(","))
        sql = getattr(grammar, kind)()
        try:
            sql = spelled(sql, oracle.connection.sql(sql))
            expected = oracle.connection.sql(sql).to_arrow_table()
        except duckdb.Error:
            continue
        try:
            answer.unlink(missing_ok=True)
            ours.execute(f"COPY ({sql}) TO '{answer}' (FORMAT parquet)")
            problem = difference(expected, pq.read_table(answer), ordered=kind == "top")
        except RuntimeError as error:
            problem = str(error).splitlines()[0]
            ours.restart()
        judged += 1
        if problem:
            wrong += 1
            print(f"{sql};\n  -- {problem}")
    print(f"{wrong} of {judged} queries differ from DuckDB (tables in {folder})")
    return int(wrong > 0 or judged == 0)


if __name__ == "__main__":
    sys.exit(main())
