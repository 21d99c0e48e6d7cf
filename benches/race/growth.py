#!/usr/bin/env python3
"""Measures how the `query` shell grows with threads and with data, how it takes skewed keys, and how fast it starts."""

from __future__ import annotations

import os
import re
import shlex
import statistics
import subprocess
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import race_arrays
import tables
from engines import THREADS, DuckDB, Query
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
MANY_THREADS = 64


def threads(args: Namespace, suite: str) -> None:
    """Two processes that share nothing show what a second core is worth here, which on a shared host is below 2."""
    dataset, in_memory = SUITES[suite]
    folder = generated(args.data / f"{dataset}-1-{args.seed}", lambda to: getattr(tables, dataset)(to, 1, args.seed))
    engines = [Query(args.query, shlex.split(args.flags)) for _ in range(3)]
    alone, both = engines[0], engines[2]
    for engine in engines:
        for path in sorted(folder.glob("*.parquet")):
            engine.register(path.stem, path, in_memory)
        engine.execute(f"SET threads = {2 if engine is both else 1}")
    speedups, ceilings = [], []
    with ThreadPoolExecutor(2) as pool:
        for sql in read_queries(suite_queries(dataset), args.only).values():
            rounds = [
                (timed(alone, sql), timed(both, sql), statistics.harmonic_mean(pool.map(timed, engines[:2], [sql] * 2)))
                for _ in range(1 + args.runs)
            ]
            one, two, apart = map(statistics.median, zip(*rounds[1:], strict=True))
            speedups.append(one / two)
            ceilings.append(2 * one / apart)
    for engine in engines:
        engine.process.kill()
    speedup, ceiling = map(statistics.geometric_mean, (speedups, ceilings))
    print(f"{suite}: two threads {speedup:.2f}x as fast as one, two processes {ceiling:.2f}x")


def work_over_path(engine: Query, sql: str) -> float:
    report = "".join(engine.execute(f"EXPLAIN ANALYZE {sql}"))
    ((work, path),) = re.findall(r"(\S+) ms of work, with a critical path of (\S+) ms", report)
    return float(work) / float(path)


def parallelism(args: Namespace) -> None:
    """How many cores a query could keep busy. Work is cut for `MANY_THREADS`, however few cores there are."""
    engine = Query(args.query, [*shlex.split(args.flags), "--threads", str(MANY_THREADS)])
    tpch = generated(args.data / f"tpch-10-{args.seed}", lambda to: tables.tpch(to, 10, args.seed))
    arrays = generated(args.data / f"arrays-1-{args.seed}", lambda to: race_arrays.generate(to, 1, args.seed))
    for path in [*tpch.glob("*.parquet"), arrays / "stations.parquet"]:
        engine.register(path.stem, path, in_memory=False)
    engine.execute(f"CREATE VIEW climate AS FROM '{arrays / 'climate.zarr'}'")
    for suite in ("tpch", "arrays"):
        ratios = {}
        for name, sql in read_queries(suite_queries(suite), None).items():
            if "FROM sparse" not in sql and (not args.only or name in args.only.split(",")):
                ratios[name] = statistics.median(work_over_path(engine, sql) for _ in range(args.runs))
        if ratios:
            each = ", ".join(f"{name} {ratio:.0f}" for name, ratio in ratios.items())
            print(f"{suite}: work over critical path {statistics.median(ratios.values()):.0f} at the median: {each}")
    engine.process.kill()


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


def print_peak_memory(args: Namespace, folder: Path, is_ours: bool) -> None:
    engine = Query(args.query, shlex.split(args.flags)) if is_ours else DuckDB()
    for path in sorted(folder.glob("*.parquet")):
        engine.register(path.stem, path, in_memory=False)
    seconds = sum(timed(engine, sql) for sql in read_queries(suite_queries("tpch"), args.only).values())
    process = engine.process.pid if isinstance(engine, Query) else os.getpid()
    (peak_kb,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    print(f"{engine.name}: TPC-H at scale 10 in {seconds:.0f} s, with at most {int(peak_kb) * 1024 / 1e6:.0f} MB")


def memory(args: Namespace) -> None:
    """A process's peak never falls, so each engine gets a fresh one."""
    folder = generated(args.data / f"tpch-10-{args.seed}", lambda to: tables.tpch(to, 10, args.seed))
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for is_ours in (True, False):
            pool.submit(print_peak_memory, args, folder, is_ours).result()


def main() -> None:
    parser = common_arguments(__doc__)
    parser.add_argument("--parts", default=",".join([*SUITES, "skew", "start"]), help="also `parallelism` and `memory`")
    args = parser.parse_args()
    if not args.query or THREADS < 2:
        parser.error("this needs --query, and at least two cores")
    for part in args.parts.split(","):
        if part in SUITES:
            threads(args, part)
        else:
            {"skew": skew, "start": start, "parallelism": parallelism, "memory": memory}[part](args)


if __name__ == "__main__":
    main()
