#!/usr/bin/env python3
"""Measures what `memory_limit` costs and how well it holds. It needs only Linux.

    benches/memory.py target/release/query [--limit 300] [--threads N] [--only sort,wide] [--data FOLDER]

`peaks` runs each operator, scan and export on narrow rows and on texts of 20 KB, with an input of about twice the limit,
and gives the peak resident size over the limit. `roomy` gives the time of queries under a limit that they fit in, over
their time with none. The exit status is 1 if a query fails or misses its target.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MOST_PEAK = 1.25
MOST_SLOWDOWN = 1.1
TIMED_RUNS = 7

# `k` counts the rows, `r` has the same numbers in another order, and `s` is different in each row.
SHUFFLED = "range * 1000003 % {rows}"
COLUMNS = f"range AS k, {SHUFFLED} AS r, range % 1000 AS g, sin(range) AS x"
TEXTS = {
    "narrow": f"'a rather long text ' || {SHUFFLED}",
    "wide": f"repeat(md5(({SHUFFLED})::VARCHAR), 625)",
}
ROW_BYTES = {"narrow": 75, "wide": 20_000}

# Each reads every text, and gives one row.
ALL = "SELECT count(*), sum(strlen(s)) FROM"
OPERATORS = {
    "sort": f"{ALL} (FROM t ORDER BY r OFFSET 1)",
    "sort by text": f"{ALL} (FROM t ORDER BY s OFFSET 1)",
    "sort with lists": "SELECT sum(strlen(l[1])) FROM (SELECT [s] AS l FROM t ORDER BY r OFFSET 1)",
    "sort after a filter": f"{ALL} (FROM t WHERE k % 50 = 0 ORDER BY r OFFSET 1)",
    "limit after a filter": f"{ALL} (FROM t WHERE k % 50 = 0 OFFSET 1)",
    "top rows": f"{ALL} (FROM t ORDER BY r LIMIT 100000)",
    "top rows of groups": f"{ALL} (FROM t QUALIFY row_number() OVER (PARTITION BY k // 4 ORDER BY r) <= 3)",
    "group-by on text": f"{ALL} (SELECT s, count(*) AS n FROM t GROUP BY s) WHERE n = 1",
    "group-by on two keys": f"{ALL} (SELECT s, g, count(*) AS n FROM t GROUP BY s, g) WHERE n = 1",
    "group-by keeping text": f"{ALL} (SELECT min(s) AS s, any_value(s) AS a FROM t GROUP BY r // 2) WHERE s <= a",
    "distinct count": "SELECT count(DISTINCT s) FROM t",
    "median": "SELECT median(x), strlen(quantile_disc(s, 0.5)) FROM t",
    "lists of groups": "SELECT sum(strlen(l[1])) FROM (SELECT list(s) AS l FROM t GROUP BY g)",
    "join": "SELECT sum(strlen(a.s) + strlen(b.s)) FROM t a JOIN t b ON a.k = b.r",
    "join on text": "SELECT sum(a.k + b.k) FROM t a FULL JOIN t b USING (s)",
    "join that repeats lists": """SELECT sum(strlen(l[1 + k % 2])) FROM (SELECT k FROM t) a
        JOIN (SELECT k AS n, [s, s] AS l FROM t WHERE k < 10) b ON k % 10 = n""",
    "range join": "SELECT sum(strlen(b.s)) FROM t a ASOF JOIN t b ON a.g = b.g AND a.k > b.k",
    "rank": f"{ALL} (SELECT s, rank() OVER (PARTITION BY g ORDER BY r) AS n FROM t) WHERE n > 0",
    "moving aggregates": f"""{ALL} (SELECT s, max(x) OVER w + stddev(x) OVER w + median(x) OVER w AS n FROM t
        WINDOW w AS (PARTITION BY g ORDER BY r ROWS 20 PRECEDING)) WHERE n < 9""",
    "one partition": f"{ALL} (SELECT lag(s) OVER (ORDER BY r) AS s FROM t)",
    "unnest": "SELECT sum(strlen(l[n])) FROM (SELECT [s, s] AS l, unnest([1, 2]) AS n FROM t)",
    "projection": "SELECT sum(strlen(repeat(left(s, 20), 1000 + k % 2))) FROM t WHERE k < 50000",
    "shared subquery": f"WITH w AS MATERIALIZED (SELECT s FROM t) {ALL} (FROM w UNION ALL FROM w)",
    "recursion": f"WITH RECURSIVE w(s, n) AS (SELECT s, 0 FROM t UNION ALL SELECT s, 1 FROM w WHERE n = 0) {ALL} w",
    "unspillable list": "SELECT len(list(s)) FROM t",
    "unspillable text": "SELECT strlen(string_agg(s)) FROM t",
    "unspillable frame": f"{ALL} (SELECT quantile_disc(s, 0.5) OVER (ORDER BY r) AS s FROM t)",
    "unspillable recursion": f"WITH RECURSIVE w(s) AS (SELECT s FROM t UNION FROM w) {ALL} w",
}
EXPORTS = {
    "t.parquet": "FORMAT parquet",
    "t.csv": "FORMAT csv",
    "t.json": "FORMAT json",
    "t.arrow": "FORMAT arrow",
    "parts.parquet": "FORMAT parquet, PARTITION_BY (g)",
    "buckets.parquet": "FORMAT parquet, BUCKET_BY (k), BUCKETS 64",
    "t.h5": "FORMAT hdf5, DIMS (k)",
    "t.zarr": "FORMAT zarr, DIMS (k)",
}

ROOMY_TABLE = f"""CREATE TABLE t AS SELECT {COLUMNS}, range % 100000 AS h, {TEXTS["narrow"]} AS s,
    'kind number ' || range % 100 AS kind FROM range({{rows}})"""
ROOMY_QUERIES = {
    "top rows of groups": "SELECT sum(x) FROM (FROM t QUALIFY row_number() OVER (PARTITION BY h ORDER BY x) <= 2)",
    "top texts of groups": f"{ALL} (FROM t QUALIFY row_number() OVER (PARTITION BY g ORDER BY x) <= 3)",
    "group-by on two keys": "SELECT max(n) FROM (SELECT count(*) AS n FROM t GROUP BY kind, g)",
    "sort after a filter": f"{ALL} (FROM t WHERE k % 10 = 0 ORDER BY r OFFSET 1)",
    "join": "SELECT sum(strlen(b.s)) FROM t a JOIN t b ON a.k = b.r WHERE b.g < 100",
}


@dataclass
class Shell:
    command: list[str]
    folder: Path

    def peak_bytes(self, sql: str, limit: int, may_be_refused: bool = False) -> int:
        """A child starts with its parent's peak, which is small here. Only what cannot spill may be refused."""
        command = [*self.command, "--memory-limit", f"{limit}B", "-c", sql]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
            message = child.stderr.read().decode() if child.stderr else ""
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode and not (may_be_refused and "than memory_limit" in message):
            raise RuntimeError(message.strip() or f"exit status {child.returncode}")
        return usage.ru_maxrss * 1024

    def seconds(self, setup: str, statements: list[tuple[str, str]]) -> list[float]:
        """The time of each query after its own setting, all in one process."""
        command = [*self.command, "--format", "csv"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
            assert child.stdin and child.stdout

            def run(sql: str) -> float:
                began = time.perf_counter()
                print(f"{sql}; SELECT 1 AS done;", file=child.stdin, flush=True)
                if "done\n" not in (child.stdout or []):
                    raise RuntimeError(f"{sql} failed")
                return time.perf_counter() - began

            run(setup)
            return [(run(setting), run(query))[1] for setting, query in statements]


def statements(width: str, rows: int) -> dict[str, str]:
    """Each scan reads what the export before it wrote."""
    view = f"CREATE VIEW t AS FROM '{width}-{rows}.parquet'"
    jobs = {name: f"{view}; {sql}" for name, sql in OPERATORS.items()}
    for name, options in EXPORTS.items():
        jobs[f"export {name}"] = f"{view}; COPY t TO 'out/{name}' ({options})"
        jobs[f"scan {name}"] = f"SELECT sum(k + r + g + x), sum(strlen(s)) FROM 'out/{name}'"
    return jobs


def is_chosen(name: str, only: list[str]) -> bool:
    return not only or any(word in name for word in only)


def peaks(shell: Shell, limit: int, only: list[str]) -> int:
    misses = 0
    for width, text in TEXTS.items():
        rows = 2 * limit // ROW_BYTES[width]
        jobs = {f"{width} {name}": sql for name, sql in statements(width, rows).items()}
        chosen = [name for name in jobs if is_chosen(name, only) or is_chosen(name.replace("export", "scan"), only)]
        if chosen and not (shell.folder / f"{width}-{rows}.parquet").exists():
            table = f"SELECT {COLUMNS}, {text} AS s FROM range({rows})".format(rows=rows)
            shell.peak_bytes(f"COPY ({table}) TO '{width}-{rows}.parquet'", 10 * limit)
        for name in chosen:
            if "export" in name:
                shutil.rmtree(shell.folder / "out", ignore_errors=True)
                (shell.folder / "out").mkdir()
            began = time.perf_counter()
            try:
                ratio = shell.peak_bytes(jobs[name], limit, "unspillable" in name) / limit
                outcome = f"{ratio:5.2f} of the limit, in {time.perf_counter() - began:5.1f} s"
            except RuntimeError as error:
                ratio, outcome = float("inf"), str(error)
            misses += ratio > MOST_PEAK
            print(f"{name:32} {outcome}{'  MISSED' if ratio > MOST_PEAK else ''}", flush=True)
    shutil.rmtree(shell.folder / "out", ignore_errors=True)
    return misses


def roomy(shell: Shell, limit: int, only: list[str]) -> int:
    chosen = {f"roomy {name}": sql for name, sql in ROOMY_QUERIES.items() if is_chosen(f"roomy {name}", only)}
    if not chosen:
        return 0
    settings = ["RESET memory_limit", f"SET memory_limit = '{limit}B'"]
    runs = [(setting, sql) for sql in chosen.values() for _ in range(TIMED_RUNS) for setting in settings]
    times = iter(shell.seconds(ROOMY_TABLE.format(rows=limit // 75), runs))
    misses = 0
    for name in chosen:
        unlimited, limited = map(min, zip(*[(next(times), next(times)) for _ in range(TIMED_RUNS)], strict=True))
        ratio = limited / unlimited
        misses += ratio > MOST_SLOWDOWN
        print(f"{name:32} {ratio:5.2f} of {unlimited * 1e3:.0f} ms{'  MISSED' if ratio > MOST_SLOWDOWN else ''}")
    return misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("query", type=Path, help="the shell, built for release")
    parser.add_argument("--limit", type=int, default=300, help="memory_limit, in MB")
    parser.add_argument("--threads", help="by default, one for each core")
    parser.add_argument("--only", default="", help="parts of the names of the rows to measure, with commas between")
    parser.add_argument("--data", type=Path, help="a folder that keeps the inputs for the next run")
    args = parser.parse_args()
    only, limit = [word for word in args.only.split(",") if word], args.limit * 1_000_000
    command = [str(args.query.resolve()), "--bail", *(["--threads", args.threads] if args.threads else [])]
    with tempfile.TemporaryDirectory() as temporary:
        shell = Shell(command, args.data or Path(temporary))
        shell.folder.mkdir(parents=True, exist_ok=True)
        misses = peaks(shell, limit, only) + roomy(shell, limit, only)
    print(f"{misses} missed")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
