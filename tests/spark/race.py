#!/usr/bin/env python3
"""Time a sorted, bucketed export of one Parquet file in querna and in a warm local Spark, both with Snappy."""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from session import literal, querna, start_spark


def seconds(work: Callable[[], object], runs: int) -> list[float]:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(round(time.perf_counter() - start, 2))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a Parquet file, such as TPC-H's lineitem")
    parser.add_argument("--query", type=Path, required=True, help="querna's shell, built for release")
    parser.add_argument("--key", default="l_orderkey")
    parser.add_argument("--buckets", type=int, default=64)
    parser.add_argument("--runs", type=int, default=3, help="the fastest counts, so the first warms Spark up")
    arguments = parser.parse_args()
    source, key, buckets = arguments.source.resolve(), arguments.key, arguments.buckets
    settings = {"spark.driver.memory": "6g", "spark.sql.parquet.compression.codec": "snappy"}

    with tempfile.TemporaryDirectory() as scratch:
        options = f"FORMAT parquet, BUCKET_BY ({key}), BUCKETS {buckets}, SORT_BY ({key}), OVERWRITE"
        copy = f"COPY (FROM {literal(source)}) TO {literal(Path(scratch, 'querna'))} ({options})"
        ours = seconds(lambda: querna(arguments.query.resolve(), copy), arguments.runs)
        print("querna", ours, flush=True)
        with start_spark(Path(scratch, "warehouse"), os.cpu_count() or 1, settings) as spark:
            # With no repartition Spark writes a file for each task and bucket, which spares it a shuffle.
            writer = spark.read.parquet(str(source)).write.bucketBy(buckets, key).sortBy(key).mode("overwrite")
            theirs = seconds(lambda: writer.saveAsTable("exported"), arguments.runs)
            print(f"Spark {spark.version}", theirs)
    print(f"querna takes {min(ours) / min(theirs):.2f} of Spark's time")


if __name__ == "__main__":
    main()
