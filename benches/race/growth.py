#!/usr/bin/env python3
"""Measures how the `query` shell grows with threads, how it takes skewed keys, and how fast it starts."""

from __future__ import annotations

import re
import shlex
import statistics
import subprocess
import time
from argparse import Namespace

import tables
from engines import THREADS, Query
from race import SUITES, common_arguments, generated, read_queries, suite_queries, timed

SCATTERED = "i * 2654435761 % 4000000"
SKEWS = {
    "scattered": f"{SCATTERED} * 1000003",
    "one key in half the rows": f"CASE WHEN i % 2 = 0 THEN 7 ELSE {SCATTERED} * 1000003 END",
    "only high bits differ": f"{SCATTERED} * {1 << 40}",
    "ascending": "i // 2 * 1000003",
    "descending": "-(i // 2) * 1000003",
}
SKEWED_JOBS = ["SELECT k, sum(i) FROM t GROUP BY k", "SELECT sum(n + i) FROM t JOIN g USING (k)", "FROM t ORDER BY k"]


def serial_and_all_ms(engine: Query, sql: str) -> tuple[float, float]:
    """Planning is serial, and so is all of the run that was not on several threads."""
    ending = "".join(engine.execute(f"EXPLAIN ANALYZE {sql}")[-2:])
    ran, shared, planned = map(float, re.findall(r"(\S+) ms", ending))
    serial = planned + ran - shared
    return serial, serial + shared * THREADS


def threads(args: Namespace, suite: str) -> None:
    dataset, in_memory = SUITES[suite]
    folder = generated(args.data / f"{dataset}-1-{args.seed}", lambda to: getattr(tables, dataset)(to, 1, args.seed))
    engine = Query(args.query, shlex.split(args.flags))
    for path in sorted(folder.glob("*.parquet")):
        engine.register(path.stem, path, in_memory)
    speedups, shares = [], []
    for sql in read_queries(suite_queries(dataset), args.only).values():
        medians = []
        for count in (1, THREADS):
            engine.execute(f"SET threads = {count}")
            timed(engine, sql)
            medians.append(statistics.median(timed(engine, sql) for _ in range(args.runs)))
        speedups.append(medians[0] / medians[1])
        shares += [serial_and_all_ms(engine, sql) for _ in range(args.runs)]
    engine.process.kill()
    serial = sum(serial for serial, _ in shares) / sum(total for _, total in shares)
    print(f"{suite}: {THREADS} threads {statistics.geometric_mean(speedups):.2f}x as fast as one; {serial:.1%} serial")


def skew(args: Namespace) -> None:
    print(f"{'ms':26}{'group-by':>10}{'join':>10}{'sort':>10}")
    engine = Query(args.query, shlex.split(args.flags))
    for name, key in SKEWS.items():
        engine.execute(f"CREATE OR REPLACE TABLE t AS SELECT {key} AS k, i FROM range(8000000) r(i)")
        engine.execute("CREATE OR REPLACE TABLE g AS SELECT k, count(*) AS n FROM t GROUP BY k")
        medians = [statistics.median(timed(engine, sql) for _ in range(args.runs)) for sql in SKEWED_JOBS]
        print(f"{name:26}" + "".join(f"{seconds * 1e3:10.0f}" for seconds in medians))
    engine.process.kill()


def start(args: Namespace) -> None:
    def seconds() -> float:
        began = time.perf_counter()
        subprocess.run([args.query, "-c", "SELECT 1"], stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - began

    print(f"query -c 'SELECT 1': {statistics.median(seconds() for _ in range(50)) * 1e3:.1f} ms")


def main() -> None:
    parser = common_arguments(__doc__)
    parser.add_argument("--parts", default=",".join([*SUITES, "skew", "start"]))
    args = parser.parse_args()
    if not args.query or THREADS < 2:
        parser.error("this needs --query, and at least two cores")
    for part in args.parts.split(","):
        if part in SUITES:
            threads(args, part)
        else:
            {"skew": skew, "start": start}[part](args)


if __name__ == "__main__":
    main()
