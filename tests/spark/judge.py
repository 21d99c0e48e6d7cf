#!/usr/bin/env python3
"""Have real Spark judge querna's bucketed exports, and querna read Spark's. Exits 0 if all is well."""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession, Window, functions
from session import literal, querna, start_spark

ROWS = 2000
BUCKETS = 7
AWKWARD_NAME = "a `b`; -- \"c\" 'd'.e"
SETTINGS = {
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    # Spark then skips its own sort, so rows that are out of order get lost.
    "spark.sql.legacy.bucketedTableScan.outputOrdering": "true",
}


@dataclass(frozen=True)
class Export:
    name: str
    keys: tuple[str, ...]
    order: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    compression: str = "snappy"

    def options(self) -> str:
        lists = {"BUCKET_BY": self.keys, "SORT_BY": self.order, "PARTITION_BY": self.partitions}
        named = [f"{option} ({', '.join(map(double_quoted, names))})" for option, names in lists.items() if names]
        return ", ".join(["FORMAT parquet", f"BUCKETS {BUCKETS}", f"COMPRESSION {self.compression}", *named])


TEXT_KEY = Export("text", ("text",), ("text",))
EXPORTS = [
    Export("integer", ("integer",), ("integer", "real")),
    TEXT_KEY,
    Export("wide_decimal", ("wide",), ("wide",), compression="zstd"),
    Export("timestamp", ("instant",), ("instant",), compression="gzip"),
    Export("three_columns", ("day", "narrow", "bytes"), ("day", "narrow", "bytes"), compression="lz4"),
    Export("cast_first", ("u32", "u64", "millis"), ("u32", "u64", "millis")),
    Export("nested", ("pairs",)),
    Export("partitioned", (AWKWARD_NAME,), (AWKWARD_NAME,), ("region", "noon")),
]


def double_quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def column(name: str) -> Column:
    return functions.col("`" + name.replace("`", "``") + "`")


def sample() -> pa.Table:
    """Repeated keys of every kind, a tenth of them NULL."""
    random = Random(1)

    def values(kind: pa.DataType, make: Callable[[], Any]) -> pa.Array:
        pool = [make() for _ in range(ROWS // 4)]
        return pa.array([None if random.random() < 0.1 else random.choice(pool) for _ in range(ROWS)], kind)

    def signed(bits: int) -> int:
        return random.choice([-1, 1]) * random.getrandbits(random.randint(1, bits - 1))

    def text() -> str:
        return "".join(random.choices("ab\u00e9\uffee\U0001f600", k=random.randint(0, 9)))

    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    pair = pa.struct([("x", pa.uint32()), ("y `z`", pa.string())])
    return pa.table(
        {
            "id": range(ROWS),
            "flag": values(pa.bool_(), lambda: random.random() < 0.5),
            "u8": values(pa.uint8(), lambda: random.getrandbits(8)),
            "integer": values(pa.int32(), lambda: signed(32)),
            "u32": values(pa.uint32(), lambda: random.getrandbits(32)),
            "u64": values(pa.uint64(), lambda: random.getrandbits(64)),
            "real": values(pa.float64(), lambda: random.choice([0.0, -0.0, -1.5, float("inf"), float("nan")])),
            "digit": values(pa.decimal128(1, 0), lambda: Decimal(signed(4))),
            "narrow": values(pa.decimal128(9, 2), lambda: Decimal(f"{signed(29)}E-2")),
            "wide": values(pa.decimal128(38, 6), lambda: Decimal(f"{signed(126)}E-6")),
            "text": values(pa.string(), text),
            "bytes": values(pa.binary(), lambda: random.randbytes(random.randint(0, 20))),
            "day": values(pa.date32(), lambda: date(1970, 1, 1) + timedelta(days=signed(6))),
            "instant": values(pa.timestamp("us", "UTC"), lambda: signed(52)),
            "millis": values(pa.timestamp("ms"), lambda: signed(42)),
            "pairs": values(pa.list_(pair), lambda: [(random.getrandbits(32), text())] * random.randint(0, 3)),
            "lookup": values(pa.map_(pa.string(), pa.uint16()), lambda: [(text(), random.getrandbits(16))]),
            AWKWARD_NAME: values(pa.int64(), lambda: signed(64)),
            "region": values(pa.string(), lambda: random.choice(["../a=b c%41", "NULL"])),
            "noon": values(pa.timestamp("us", "UTC"), lambda: epoch + timedelta(hours=12, microseconds=5)),
        }
    )


def register(spark: SparkSession, folder: Path) -> DataFrame:
    for statement in (folder / "_spark_table.sql").read_text(encoding="utf-8").split(";\n")[:-1]:
        spark.sql(statement.replace("${location}", str(folder)))
    return spark.table(folder.name)


def contents(rows: DataFrame) -> list[str]:
    as_json = functions.to_json(functions.struct(*map(column, sorted(rows.columns))))
    micros = [functions.unix_micros(name) for name in ("instant", "noon")]  # JSON stops at milliseconds.
    return sorted(map(str, rows.select(as_json.alias("row"), *micros).collect()))


def join(left: DataFrame, right: DataFrame, keys: tuple[str, ...]) -> tuple[int, list[int]]:
    """The number of shuffles in the join, and the ids that it keeps."""
    right = right.select(*(column(key).alias(f"key_{place}") for place, key in enumerate(keys)))
    joined = left.join(right, [column(key) == column(f"key_{place}") for place, key in enumerate(keys)]).select("id")
    plan: str = joined._jdf.queryExecution().executedPlan().toString()
    return plan.count("Exchange "), sorted(row["id"] for row in joined.collect())


def faults(spark: SparkSession, source: DataFrame, folder: Path, export: Export) -> Iterator[str]:
    table = register(spark, folder)
    if contents(table) != contents(source):
        yield "rows differ from the source"

    keys = list(map(column, export.keys))
    named = functions.regexp_extract("_metadata.file_name", r"_(\d{5})\.c000\.", 1).cast("int")
    if table.where(named != functions.pmod(functions.hash(*keys), functions.lit(BUCKETS))).count():
        yield "rows are in the wrong bucket"

    if export.order:
        rank = functions.struct(*map(column, export.order)).alias("rank")
        placed = table.select(rank, "_metadata.file_path", "_metadata.row_index")
        previous = functions.lag("rank").over(Window.partitionBy("file_path").orderBy("row_index"))
        if placed.select((previous > column("rank")).alias("falls")).where("falls").count():
            yield "rows are out of order"

    # Spark buckets the other side, since a join of the export with itself would hide a wrong hash.
    names = [f"key_{place}" for place in range(len(keys))]
    distinct = source.select(*keys).distinct().coalesce(1)
    writer = distinct.toDF(*names).write.bucketBy(BUCKETS, *names).sortBy(*names)
    writer.saveAsTable(f"{folder.name}_keys")
    shuffles, ids = join(table, spark.table(f"{folder.name}_keys").toDF(*export.keys), export.keys)
    plain_shuffles, plain_ids = join(source, source.select(*keys).distinct(), export.keys)
    if shuffles or not plain_shuffles:
        yield f"the join has {shuffles} shuffles, and the plain join {plain_shuffles}"
    if ids != plain_ids or not ids:
        yield "the join differs from a shuffled one"


def textbook_export(shell: Path, model: Path, folder: Path) -> None:
    """Repeats the export `model` with the textbook Murmur3, which differs from Spark's in a string's last bytes."""
    folder.mkdir()
    script = (model / "_spark_table.sql").read_text(encoding="utf-8")
    creation = script.split(";\n")[-2].replace(model.name, folder.name, 1)
    (folder / "_spark_table.sql").write_text(creation + ";\n", encoding="utf-8")
    for bucket in range(BUCKETS):
        rows = f"FROM {literal(model)} WHERE coalesce(murmur3(text, 42), 42) % {BUCKETS} = {bucket}"
        path = folder / f"part_{bucket:05}.c000.parquet"
        querna(shell, f"COPY (SELECT * {rows} ORDER BY text NULLS FIRST) TO {literal(path)}")


def reads_back(shell: Path, rows: DataFrame, source: Path, scratch: Path) -> bool:
    """Whether querna finds the source's rows in a partitioned, bucketed table that Spark wrote."""
    table = rows.select("id", "text", "wide", "region").where("region IS DISTINCT FROM 'NULL'")
    table.write.partitionBy("region").bucketBy(BUCKETS, "text").saveAsTable("by_spark", path=str(scratch / "by_spark"))
    select = "SELECT id, text, wide, region FROM {} WHERE region IS DISTINCT FROM 'NULL' ORDER BY id"
    return querna(shell, select.format(literal(scratch / "by_spark"))) == querna(shell, select.format(literal(source)))


def registers_anew(spark: SparkSession, shell: Path, folder: Path) -> bool:
    """Whether each script of a folder that is exported again gives the new table, also when it is run twice."""
    found = []
    for rows, day, options in [
        (3, "7", ", BUCKET_BY (id), BUCKETS 2"),
        (4, "DATE '0001-01-01' - 400", ", BUCKET_BY (id), BUCKETS 3"),
        (5, "'12'", ""),
        (0, "'12'", ""),
    ]:
        select = f"SELECT range::UINTEGER AS id, {day} AS day FROM range({rows})"
        querna(shell, f"COPY ({select}) TO {literal(folder)} (FORMAT parquet, PARTITION_BY (day), OVERWRITE{options})")
        register(spark, folder)
        found.append(tuple(register(spark, folder).selectExpr("count(id)", "max(CAST(day AS STRING))").collect()[0]))
    return found == [(3, "7"), (4, "-0001-11-28"), (5, "12"), (0, None)]


def spares_another_table(spark: SparkSession, shell: Path, folder: Path) -> bool:
    """Whether the script stops at a table of the same name whose data Spark manages."""
    spark.range(5).write.saveAsTable(folder.name)
    querna(shell, f"COPY (SELECT 1 AS id) TO {literal(folder)} (FORMAT parquet, BUCKET_BY (id), BUCKETS 2)")
    try:
        register(spark, folder)
    except PySparkException as error:
        return "not an export" in str(error) and spark.table(folder.name).count() == 5
    return False


def verdicts(spark: SparkSession, shell: Path, scratch: Path) -> Iterator[tuple[bool, str]]:
    source = scratch / "source.parquet"
    pq.write_table(sample(), source)
    rows = spark.read.parquet(str(source))
    for export in EXPORTS:
        querna(shell, f"COPY (FROM {literal(source)}) TO {literal(scratch / export.name)} ({export.options()})")
        found = list(faults(spark, rows, scratch / export.name, export))
        yield not found, f"{export.name}: {', '.join(found) or 'Spark agrees'}"

    textbook_export(shell, scratch / TEXT_KEY.name, scratch / "wrong_hash")
    found = list(faults(spark, rows, scratch / "wrong_hash", TEXT_KEY))
    expected = ["rows are in the wrong bucket", "the join differs from a shuffled one"]
    yield found == expected, f"an export with a wrong hash is caught: {', '.join(found)}"
    yield reads_back(shell, rows, source, scratch), "querna reads a table that Spark wrote"
    yield spares_another_table(spark, shell, scratch / "managed"), "a script spares another table of its name"
    yield registers_anew(spark, shell, scratch / "again"), "a script can be run again"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--query", type=Path, required=True, help="querna's shell")
    shell = parser.parse_args().query.resolve()
    passed = True
    with tempfile.TemporaryDirectory() as scratch, start_spark(Path(scratch, "warehouse"), 1, SETTINGS) as spark:
        print(f"Spark {spark.version}")
        for is_right, message in verdicts(spark, shell, Path(scratch)):
            print("ok  " if is_right else "FAIL", message, flush=True)
            passed &= is_right
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
