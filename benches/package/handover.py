"""Times the hand-over of a result of 10 million rows to other libraries, against its query alone.

    python benches/package/handover.py [--rows N] [--runs N]

It needs a release build of the package, pyarrow and Polars. Each figure is the fastest of its runs.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars
import pyarrow

import querna

TABLE = "SELECT range AS id, random() AS price, 'shop ' || range % 1000 AS shop FROM range(?)"
QUERIES = {
    "scan": "SELECT id, price * 1.2 AS gross, shop FROM orders",
    "sort": "SELECT * FROM orders ORDER BY price",
}


def seconds(work: Callable[[], object], runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        result = work()
        elapsed = time.perf_counter() - start
        del result
        return elapsed

    return min(once() for _ in range(runs))


def report(name: str, frame: querna.DataFrame, runs: int) -> None:
    query, held = seconds(frame.collect, runs), frame.collect()
    print(f"{name}: the query alone takes {query * 1000:.1f} ms")
    for label, take in {"pyarrow.table": pyarrow.table, "polars.DataFrame": polars.DataFrame}.items():
        added = seconds(partial(take, held), runs)
        print(f"  {label:<17} adds {added * 1000:6.1f} ms, {added / query:.1%}")
    del held
    for label, work in {"at once": frame.to_arrow, "as a stream": lambda: pyarrow.table(frame.stream())}.items():
        total = seconds(work, runs)
        print(f"  query and pyarrow.table, {label}: {total * 1000:.1f} ms, {total / query - 1:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "orders.parquet")
        querna.sql(TABLE, [arguments.rows]).write(path)
        querna.read(path).create_view("orders")
        for name, query in QUERIES.items():
            report(name, querna.sql(query), arguments.runs)


if __name__ == "__main__":
    main()
