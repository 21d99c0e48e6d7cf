"""A Spark data source for HDF5, NetCDF and Zarr.

    querna.spark.register(spark)
    cells = spark.read.format("querna").load("s3://bucket/daily/*.nc")

querna and pyarrow must be installed on the driver and on every executor.
"""

from pyspark.sql import SparkSession

from querna.spark._source import QuernaSource

__all__ = ["register"]


def register(spark: SparkSession) -> None:
    """Adds the format `querna` to a session, and turns on the Spark setting that its option `pushdown` needs."""
    spark.conf.set("spark.sql.python.filterPushdown.enabled", "true")
    spark.dataSource.register(QuernaSource)
