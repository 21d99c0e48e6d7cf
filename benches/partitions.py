"""Times selective queries on a partitioned folder of 10,000 Parquet files, against DuckDB.

    python benches/partitions.py [--query target/release/query] [--runs N] [--calls]

It needs DuckDB and pyarrow. Each engine is started once, and each figure is the fastest of its runs, listing included.
`--calls` also counts querna's system calls and the files that it opens, with strace.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROWS_IN_A_FILE = 1000
# The folder of each file, given its number.
LAYOUTS = {
    "100 folders of 100 files": lambda file: f"day={file // 100}",
    "10,000 folders of one file": lambda file: f"day={file // 100}/shop={file % 100}",
}
QUERIES = {
    "one day": "SELECT sum(v) FROM '{}/**/*.parquet' WHERE day = 42",
    "five days, by group": "SELECT day, max(v) FROM '{}/**/*.parquet' WHERE day BETWEEN 90 AND 94 GROUP BY 1 ORDER BY 1",
}


def write_files(root: Path, layout: str) -> None:
    for file in range(10_000):
        folder = root / LAYOUTS[layout](file)
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"v": range(file, file + ROWS_IN_A_FILE)}), folder / f"part-{file}.parquet")


def race_querna(binary: str, sql: str, runs: int) -> tuple[float, str]:
    command = [binary, "--format", "csv", "--timer", *["-c", sql] * runs]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    header, *lines = done.stdout.splitlines()
    answer = "\n".join(lines).split(f"\n{header}")[0]
    return min(map(float, re.findall(r"time: ([\d.]+) s", done.stderr))), answer


def race_duckdb(sql: str, runs: int) -> tuple[float, str]:
    connection, times = duckdb.connect(), []
    for _ in range(runs):
        start = time.perf_counter()
        rows = connection.sql(sql).fetchall()
        times.append(time.perf_counter() - start)
    return min(times), "\n".join(",".join(map(str, row)) for row in rows)


def count_calls(binary: str, sql: str) -> str:
    with tempfile.NamedTemporaryFile("r") as trace:
        command = ["strace", "-f", "-e", "trace=%file,%desc", "-o", trace.name, binary, "-c", sql]
        subprocess.run(command, capture_output=True, check=True)
        calls = [line for line in trace if "resumed>" not in line]
    opened = {found[1] for call in calls if (found := re.search(r'openat\(.*"(.*\.parquet)"', call))}
    return f"{len(calls):,} calls on files, {len(opened)} files opened"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--query", default="target/release/query")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--calls", action="store_true")
    arguments = parser.parse_args()
    for layout in LAYOUTS:
        with tempfile.TemporaryDirectory() as root:
            write_files(Path(root), layout)
            print(layout)
            for name, template in QUERIES.items():
                sql = template.format(root)
                theirs, expected = race_duckdb(sql, arguments.runs)
                ours, answer = race_querna(arguments.query, sql, arguments.runs)
                if answer != expected:
                    raise SystemExit(f"{name}: querna gives {answer!r}, and DuckDB {expected!r}")
                print(f"  {name:<20} querna {ours * 1000:5.0f} ms, DuckDB {theirs * 1000:5.0f} ms: {ours / theirs:.2f}")
                if arguments.calls:
                    print(f"  {'':<20} {count_calls(arguments.query, sql)}")


if __name__ == "__main__":
    main()
