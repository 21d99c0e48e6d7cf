"""Writes the files of other programs that `foreign.rs` reads."""

from datetime import date, datetime, time
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.ipc
import pyarrow.parquet as pq

HERE = Path(__file__).parent

wide = pl.DataFrame(
    {
        "signed": pl.Series([2**100, -2, None], dtype=pl.Int128),
        "unsigned": pl.Series([2**100, 2, None], dtype=pl.UInt128),
        "nested": pl.Series([[-1, 256], [], None], dtype=pl.List(pl.Int128)),
        "beyond": pl.Series([2**127, 0, 0], dtype=pl.UInt128),
        "wait": pl.Series([1, 2, 3], dtype=pl.Duration("ms")),
    }
)
wide.write_parquet(HERE / "polars.parquet")
wide.write_ipc(HERE / "polars.arrow")
wide.write_ipc_stream(HERE / "polars.arrows")

table = pa.table(
    {
        "n": pa.array([1, None, -3], pa.int16()),
        "flag": [True, False, None],
        "text": ["é", None, "three"],
        "kind": pa.array(["b", None, "a"]).dictionary_encode(),
        "day": [date(2024, 1, 31), None, date(1969, 12, 31)],
        "at": pa.array([datetime(2024, 1, 31, 12), None, None], pa.timestamp("ms")),
        "clock": pa.array([time(1, 2, 3), None, None], pa.time32("s")),
    }
)
pa.feather.write_feather(table, HERE / "version_1.feather", version=1)
before_0_15 = pa.ipc.IpcWriteOptions(use_legacy_format=True, metadata_version=pa.ipc.MetadataVersion.V4)
for name, start in {"old.arrow": pa.ipc.new_file, "old.arrows": pa.ipc.new_stream}.items():
    with start(HERE / name, table.schema, options=before_0_15) as writer:
        writer.write_table(table)

checked = pa.table({"flat": [1234.5], "nested": [[6789.5]]})
options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
pq.write_table(checked, HERE / "checksums.parquet", write_page_checksum=True, **options)
