"""Writes the fuzzers' first inputs, with pyarrow, h5py and zarr-python. Each is small and shows one feature.

`src/harness/bundle.rs` describes their form. The arrays come from the samples of querna-arrays.
"""

import datetime
import decimal
import gzip
import io
import re
import shutil
import tempfile
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401 - registers the filters
import numcodecs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from numcodecs.jenkins import jenkins_lookup3
from zarr import codecs

HERE = Path(__file__).parent
SAMPLES = HERE / "../../crates/querna-arrays/tests/data"
SUM, BLOCK_SUM = b"\xf5\xee", b"\xf5\xef"
SIGNATURES = re.compile(rb"\x89HDF|OHDR|OCHK|BT(HD|IN|LF)|FRHP|FHIB|FA(HD|DB)|EA(HD|IB|SB|DB)|SM(TB|LI)")

# A name, the reader's options, and the files.
Seed = tuple[str, str, dict[str, bytes]]


def text() -> Iterator[Seed]:
    plain = (
        b'k,x,s,b,d\n1,0.5,"a, ""long"" text",true,2024-01-31\n2,-1e3,"two\nlines",false,\n3,,\xc3\xa9,,2024-02-29\n'
    )
    times = "a|b|c|d\n31 Jan 2024|1/31/2024 1:05 PM|2024-01-31T10:00:00.5+01:00|10:11:12\n"
    for name, options, contents in [
        ("plain", "", plain),
        ("blocks", "buffer_size => 64, sample_size => 1", plain + plain[10:] * 3),
        ("padded", "null_padding => true, nullstr => ['', 'n/a'], header => false, skip => 1", plain + b"4,n/a\n"),
        ("typed", "types => {'x': 'DECIMAL(9,2)', 'k': 'UTINYINT', 'd': 'TIMESTAMP'}", plain),
        ("formats", "dateformat => '%d/%m/%y', timestampformat => '%Y%m%d %H%M'", b"d,t\n31/01/24,20240131 1005\n"),
        (
            "excel",
            "",
            b"\xef\xbb\xbfsep=;\r\nA title\r\n\r\na; a ;;\r\n1.234,5;31.01.2024;007;\r\n;;;\r\n2,5;01.02.2024;8;\r\n",
        ),
        ("times", "", (times + "Jan 31, 2024|2/1/2024 12:00 AM|2024/01/31 10:00Z|1:02\n").encode()),
        ("utf16", "", 'a\tb\r1,234.5\t5" disk\r2.5\t東京\r'.encode("utf-16")),
        ("shift_jis", "encoding => 'shift_jis', quote => ''", "a,b\n1,東京\n".encode("shift_jis")),
    ]:
        yield f"csv-{name}", options, {"t.csv": contents}
    yield "csv-gzip", "", {"t.csv.gz": gzip.compress(plain, mtime=0)}
    yield "csv-folders", "filename => true", {"t.csv/p=1/a.csv": b"a,b\n1,2\n", "t.csv/p=%41/b.csv": b"b,c\n0.5,x\n"}
    rows = [
        b'{"k": 1, "x": 0.5, "s": "a \\"b\\" \\u00e9\\ud83d\\ude00", "l": [1, null], "r": {"y": [{"z": true}]}}',
        b'{"k": 18446744073709551615, "x": -1e3, "d": "2024-01-31", "t": "2024-01-31T10:00:00Z", "l": [], "e": {}}',
    ]
    yield "json-lines", "", {"t.json": b"\n".join(rows)}
    yield "json-array", "", {"t.json": b"[" + b",\n".join(rows) + b"]"}
    yield "json-mixed", "", {"t.json": b'{"a": 1, "A": [[1], 2]} {"a": "x", "": null} {"a": {"b": [2]}}'}
    yield "json-zstd", "", {"t.json.zst": pa.compress(rows[0], "zstd", asbytes=True)}


def columns() -> Iterator[Seed]:
    def table(rows: int, **types: tuple[Any, Any]) -> pa.Table:
        def column(kind: Any, value: Any) -> pa.Array:
            return pa.array([None if row % 7 == 3 else value(row) for row in range(rows)], kind)

        values = {name: column(*how) for name, how in types.items()}
        return pa.table({"k": pa.array(range(rows), pa.int32()), **values})

    def parquet(name: str, rows: pa.Table, **options: Any) -> Seed:
        file = io.BytesIO()
        pq.write_table(rows, file, **{"compression": "none", "store_schema": False, **options})
        return f"parquet-{name}", "", {"t.parquet": file.getvalue()}

    def arrow(name: str, rows: pa.Table, start: Any = pa.ipc.new_file, compression: str | None = None) -> Seed:
        file = io.BytesIO()
        with start(file, rows.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
            writer.write_table(rows)
        return f"arrow-{name}", "", {"t.arrow": file.getvalue()}

    def words(row: int) -> str:
        return "é" * (row % 2) + "some text " * (row % 3) + str(row % 11)

    def cents(row: int) -> decimal.Decimal:
        return decimal.Decimal(row - 4).scaleb(-2)

    common = table(40, s=(pa.string(), words), x=(pa.float64(), lambda row: row // 9))
    groups = {
        "numbers": table(9, a=(pa.int8(), int), b=(pa.uint64(), int), c=(pa.float32(), float), d=(pa.bool_(), bool)),
        "decimals": table(9, a=(pa.decimal128(9, 2), cents), b=(pa.decimal128(30, 2), cents)),
        "times": table(9, a=(pa.date32(), int), b=(pa.timestamp("ms", "UTC"), int), c=(pa.time64("us"), int)),
        "bytes": table(9, a=(pa.binary(), bytes), b=(pa.uuid(), lambda row: uuid.UUID(int=row).bytes)),
        "nested": table(
            5,
            a=(pa.list_(pa.int32()), lambda row: [row, None]),
            b=(pa.struct({"y": pa.string()}), lambda row: {"y": words(row)}),
            c=(pa.map_(pa.string(), pa.int8()), lambda row: [("key", row)]),
        ),
    }
    for name, rows in groups.items():
        yield parquet(name, rows, store_schema=name in ("bytes", "times"))
        yield arrow(name, rows)
    for codec in ("none", "snappy", "zstd", "gzip", "lz4", "brotli"):
        yield parquet(codec, common, compression=codec)
    pages = {"data_page_size": 1, "write_batch_size": 16, "write_statistics": False}
    yield parquet("plain", common, use_dictionary=False, **pages)
    yield parquet("v2", common, data_page_version="2.0", compression="snappy", **pages)
    yield parquet("fallback", common, dictionary_pagesize_limit=20, **pages)
    yield parquet("groups", common.select(["k", "s"]), row_group_size=20)
    encodings = {"k": "DELTA_BINARY_PACKED", "s": "DELTA_BYTE_ARRAY", "x": "BYTE_STREAM_SPLIT"}
    yield parquet("delta", common, use_dictionary=False, column_encoding=encodings)
    yield parquet("int96", groups["times"].select(["b"]), use_deprecated_int96_timestamps=True)
    yield parquet("integer-decimals", groups["decimals"], store_decimal_as_integer=True)
    # These are long enough for the vector paths of the Snappy and hybrid decoders.
    long = table(400, s=(pa.string(), words), n=(pa.int64(), lambda row: row * row % 53))
    yield parquet("long-snappy", long.select(["s"]), use_dictionary=False, compression="snappy")
    required = pa.schema([pa.field("n", pa.int64(), nullable=False)])
    yield parquet("long-codes", long.select(["n"]).drop_null().cast(required))
    rare = table(
        5,
        a=(pa.dictionary(pa.int8(), pa.string()), words),
        b=(pa.string_view(), words),
        c=(pa.duration("s"), lambda row: datetime.timedelta(row)),
        d=(pa.list_(pa.float32(), 2), lambda row: [row, 1]),
        e=(pa.run_end_encoded(pa.int16(), pa.int8()), int),
    )
    yield arrow("rare", rare)
    yield arrow("stream", rare.select(["k", "a"]), pa.ipc.new_stream)
    for codec in ("lz4", "zstd"):
        yield arrow(codec, common, compression=codec)


def unsealed(original: bytes) -> bytes:
    """An HDF5 file with a marker in place of each checksum."""
    assert SUM not in original and BLOCK_SUM not in original
    data = bytearray(original)

    def is_sum(at: int, covered: bytes) -> bool:
        return bool(jenkins_lookup3(covered).to_bytes(4, "little") == original[at : at + 4])

    # A virtual dataset's mappings are the first object of a global heap.
    starts = [match.start() for match in SIGNATURES.finditer(original)]
    starts += [match.start() + 32 for match in re.finditer(b"GCOL", original)]
    for start in starts:
        if at := next((at for at in range(start + 1, len(data)) if is_sum(at, original[start:at])), None):
            data[at : at + 4] = SUM + (at - start).to_bytes(2, "little")
            starts.append(at + 4)  # A page has no signature.
    for start in (match.start() for match in re.finditer(b"FHDB", original)):
        for at, size in ((start + offset, 512 << power) for offset in range(13, 22) for power in range(4)):
            if start + size <= len(data) and is_sum(
                at, original[start:at] + bytes(4) + original[at + 4 : start + size]
            ):
                data[at : at + 4] = BLOCK_SUM + size.to_bytes(2, "little")
    return bytes(data)


def hdf5(folder: Path) -> Iterator[Seed]:
    def create(libver: str = "latest") -> h5py.File:
        return h5py.File(folder / "t.h5", "w", libver=libver, meta_block_size=8)

    def seed(name: str) -> Seed:
        return f"hdf5-{name}", "", {"t.h5": unsealed((folder / "t.h5").read_bytes())}

    for sample, libver in {"ramps_earliest": "earliest", "ramps_latest": "latest", "types": "latest"}.items():
        with h5py.File(SAMPLES / f"{sample}.h5") as source:
            names: list[str] = []
            source.visit(names.append)
            for name in names:
                left_out = name.startswith("types/") or name in ("virtual", "paged")
                if isinstance(source[name], h5py.Dataset) and not left_out:
                    with create(libver) as file:
                        source.copy(name, file, "v")
                    yield seed(f"{sample}-{name.rpartition('/')[2]}")
    with create() as file:
        file.create_dataset("v", (1100,), "i1", chunks=(1,), fillvalue=3)[1099] = 1
    yield seed("paged")
    with create() as file:
        file["g/a"], file["soft"], file["far"] = [1, 2], h5py.SoftLink("g/a"), h5py.ExternalLink("t.h5", "soft")
        layout = h5py.VirtualLayout((5,), "i4")
        layout[1::2] = h5py.VirtualSource(".", "g/a", (2,))[:]
        file.create_virtual_dataset("v", layout, 9)
        file.create_dataset("outer", (3,), "i1", external=[("t.h5", 1, 3)])
    yield seed("links")
    with create() as file:
        file["type"] = np.dtype(">f2")
        file.create_dataset("v", (2,), file["type"])
        for number in range(9):
            file[f"l{number}"], file.attrs[f"a{number}"] = h5py.SoftLink("v"), [number]
    yield seed("dense")
    with create() as file:
        file["time"], file["v"] = [0.0, 1.5], np.array([1, -9], "i2")
        file["time"].attrs["units"] = np.bytes_("days since 2000-02-28 12:00 +01:00")
        file["v"].attrs.update(scale_factor=0.25, _FillValue=np.int16(-9))
        file["time"].make_scale("time")
        file["v"].dims[0].attach_scale(file["time"])
    yield seed("scales")
    yield "hdf5-sparse", "", {"t.h5": (SAMPLES / "sparse.h5").read_bytes()}
    yield "netcdf-4", "", {"t.nc": unsealed((SAMPLES / "cf.nc").read_bytes())}
    for version in (1, 2, 5):
        yield f"netcdf-classic-{version}", "", {"t.nc": (SAMPLES / f"classic_{version}.nc").read_bytes()}


def compact(files: dict[str, bytes]) -> dict[str, bytes]:
    """Indentation would take most of the mutations."""
    is_json = re.compile(r"(\.json|/\.z\w+)$").search
    return {name: re.sub(rb"\n\s*", b"", data) if is_json(name) else data for name, data in files.items()}


def stores(folder: Path) -> Iterator[Seed]:
    for sample in sorted(SAMPLES.glob("*.zarr.zip")):
        archive, stem = zipfile.ZipFile(sample), sample.name.partition(".")[0]
        files = {name: archive.read(name) for name in archive.namelist()}
        if stem.startswith("xarray"):
            yield f"zarr-{stem}", "", compact({f"t.zarr/{name}": data for name, data in files.items()})
            continue
        for array in sorted({name.partition("/")[0] for name in files if "/" in name}):
            own = {"t.zarr" + name[len(array) :]: data for name, data in files.items() if name.startswith(array + "/")}
            yield f"zarr-{stem}-{array}", "", compact(own)
    # A shard's index has no checksum here, so that a changed one is still used.
    shards = codecs.ShardingCodec(chunk_shape=(1, 2), index_codecs=[codecs.BytesCodec()])
    variants: dict[str, dict[str, Any]] = {
        "open-shards": {"data": np.eye(4, dtype="i1"), "chunks": (2, 4), "serializer": shards},
        "packbits": {"data": np.eye(3, dtype=bool), "filters": [numcodecs.PackBits()], "zarr_format": 2},
        "records": {"data": np.ones(2, [("a", ">i2"), ("b", "S3")]), "zarr_format": 2},
    }
    for name, options in variants.items():
        zarr.create_array(folder / "t.zarr", compressors=None, overwrite=True, **options)
        paths = sorted(filter(Path.is_file, (folder / "t.zarr").rglob("*")))
        files = compact({path.relative_to(folder).as_posix(): path.read_bytes() for path in paths})
        yield f"zarr-{name}", "", files
    for name, method in {"stored": zipfile.ZIP_STORED, "deflated": zipfile.ZIP_DEFLATED}.items():
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for member, data in files.items():
                archive.writestr(zipfile.ZipInfo(member.removeprefix("t.zarr/")), data, method)
        yield f"zip-{name}", "", {"t.zarr.zip": file.getvalue()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        arrays = [*hdf5(Path(scratch)), *stores(Path(scratch))]
    for target, seeds in {"text": list(text()), "columns": list(columns()), "arrays": arrays}.items():
        shutil.rmtree(HERE / target, ignore_errors=True)
        (HERE / target).mkdir()
        for seed, options, files in seeds:
            parts = (f"\n--file {name}\n".encode() + data for name, data in files.items())
            (HERE / target / seed).write_bytes(options.encode() + b"".join(parts))
