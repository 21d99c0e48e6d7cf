"""The data source, as Spark's planner and tasks call it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSource, DataSourceReader, Filter, InputPartition
from pyspark.sql.types import StructType

from querna.spark._filters import translate
from querna.spark._table import Table
from querna.spark._types import handed_over, spark_schema


class QuernaSource(DataSource):
    @classmethod
    def name(cls) -> str:
        return "querna"

    def schema(self) -> StructType:
        return spark_schema(pa.schema(Table(self.options).whole()))

    def reader(self, schema: StructType) -> Reader:
        table = Table(self.options)
        return (FilteringReader if table.takes_filters else Reader)(table, schema)


class Reader(DataSourceReader):
    def __init__(self, table: Table, schema: StructType) -> None:
        """`schema` is the table's own, or some of its columns if the user gave one."""
        whole = table.whole().select(schema.names)
        given = pa.schema(whole)
        for asked, own in zip(schema, spark_schema(given)):
            if asked.dataType != own.dataType:
                raise TypeError(f"the column {own.name} is {own.dataType.simpleString()}; read it so, and then cast it")
        self._table, self._schema = table, pa.schema(zip(schema.names, handed_over(given).types))
        # Spark's order of lists and structs is left to Spark.
        self._plain = {name for name, field in zip(schema.names, given) if not pa.types.is_nested(field.type)}
        self._filters: list[Filter] = []

    def partitions(self) -> list[InputPartition]:
        return [InputPartition(split) for split in self._table.splits()]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        frame = self._table.query(partition.value, threads=task.cpus() if task else 1)
        conditions = (translate(pushed, self._plain) for pushed in self._filters)
        frame = frame.filter(condition for condition in conditions if condition is not None)
        for rows in frame.select(self._schema.names).stream():
            # This cast refuses to lose anything, such as the nanoseconds of a timestamp.
            yield from rows.to_arrow().rename_columns(self._schema.names).cast(self._schema).to_batches()


class FilteringReader(Reader):
    """Takes Spark's filters, but only when the user asks for that.

    Spark keeps one reader for each `load`, the last that it pushed filters into, and uses it for every scan of that
    dataframe. A scan with other filters, or none, then lacks rows, and nothing here can tell.
    """

    def pushFilters(self, filters: list[Filter]) -> Iterable[Filter]:
        self._filters = [pushed for pushed in filters if translate(pushed, self._plain) is not None]
        return [pushed for pushed in filters if translate(pushed, self._plain) is None]
