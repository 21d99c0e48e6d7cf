"""Start a local Spark, and run statements in querna's shell."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from pyspark.sql import SparkSession


def start_spark(warehouse: Path, threads: int, settings: dict[str, str]) -> SparkSession:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    builder = SparkSession.builder.master(f"local[{threads}]")
    for name, value in {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(warehouse),
        "spark.sql.session.timeZone": "UTC",
        **settings,
    }.items():
        builder = builder.config(name, value)
    spark = builder.getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    return spark


def querna(shell: Path, sql: str) -> str:
    """What the statements print, as CSV. A failure raises, after the shell has shown its error."""
    command = [str(shell), "--bail", "--format", "csv", "-c", sql]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def literal(path: Path) -> str:
    """A path as text in querna's SQL."""
    return "'" + str(path).replace("'", "''") + "'"
