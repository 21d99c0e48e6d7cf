"""Has Spark write the files of its own that `foreign.rs` reads."""

import shutil
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()


def write(name: str, query: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        spark.sql(query).coalesce(1).write.mode("overwrite").parquet(folder)
        shutil.copy(next(Path(folder).glob("*.parquet")), Path(__file__).with_name(name))


write(
    "spark_intervals.parquet",
    """SELECT INTERVAL '1 02:00:00.5' DAY TO SECOND AS wait, INTERVAL '-1-2' YEAR TO MONTH AS term,
    array(named_struct('n', 7, 'term', INTERVAL '3' MONTH)) AS terms, map(1L, INTERVAL '5' MINUTE) AS waits""",
)

spark.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")
spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", "LEGACY")
DAYS = "('0001-01-02'), ('1000-01-01'), ('1582-10-04'), ('1582-10-16'), ('1850-07-01'), ('1890-07-01'), ('2024-07-01')"
for stored in ("INT96", "TIMESTAMP_MICROS", "TIMESTAMP_MILLIS"):
    spark.conf.set("spark.sql.parquet.outputTimestampType", stored)
    write(
        f"spark_legacy_{stored.lower()}.parquet",
        f"""SELECT date(day) AS day, array(date(day)) AS days, timestamp(day || ' 03:00:00Z') AS instant,
        to_timestamp_ntz(day) AS local FROM VALUES {DAYS} AS t(day)""",
    )
