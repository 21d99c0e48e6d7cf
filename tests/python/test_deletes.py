"""Deleted rows, in the forms that the Python libraries cannot write. They are put together here from the specifications."""

import json
import struct
import uuid
import zlib
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import manifest
from pyiceberg.avro.file import AvroOutputFile
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.typedef import Record
from pyroaring import BitMap64

import querna

ROWS = pa.table({"id": range(20_000), "kind": [None if n % 5 == 0 else f"k{n % 5}" for n in range(20_000)]})
GONE = [0, 7, *range(9000, 17_000), 19_999]
Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
VECTOR = struct.pack("<I", 1681511377) + BitMap64(GONE).serialize()
FRAMED = struct.pack(">I", len(VECTOR)) + VECTOR + struct.pack(">I", zlib.crc32(VECTOR))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ids(source):
    return [id for (id,) in querna.sql(f"SELECT id FROM {source}").rows()]


def without(gone):
    return sorted(set(range(len(ROWS))) - set(gone))


def z85(data):
    words = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    return "".join(Z85[word // 85**power % 85] for (word,) in words for power in range(4, -1, -1))


@pytest.mark.parametrize("kind", ["u", "i", "p"])
def test_deletion_vectors_of_delta(kind):
    deltalake.write_deltalake("t", ROWS, configuration={"delta.enableDeletionVectors": "true"})
    first = Path("t/_delta_log/00000000000000000000.json")
    (add,) = [action["add"] for action in map(json.loads, first.read_text().splitlines()) if "add" in action]
    name = uuid.UUID(int=12345)
    file = Path(f"t/ab/deletion_vector_{name}.bin").resolve()
    file.parent.mkdir()
    file.write_bytes(b"\1" + FRAMED)
    place = {"u": "ab" + z85(name.bytes), "i": z85(VECTOR), "p": file.as_uri()}[kind]
    vector = {"storageType": kind, "pathOrInlineDv": place, "sizeInBytes": len(VECTOR), "cardinality": len(GONE)}
    vector |= {} if kind == "i" else {"offset": 1}
    actions = [{"add": add | {"deletionVector": vector}}, {"remove": {"path": add["path"], "dataChange": True}}]
    first.with_name("00000000000000000001.json").write_text("\n".join(map(json.dumps, actions)))

    theirs = deltalake.QueryBuilder().register("t", deltalake.DeltaTable("t")).execute("SELECT id FROM t ORDER BY id")
    assert ids("'t'") == pa.table(theirs.read_all())["id"].to_pylist() == without(GONE)
    deltalake.DeltaTable("t").create_checkpoint()
    assert querna.sql("SELECT count(*), min(id), max(id) FROM 't'").rows() == [(len(ROWS) - len(GONE), 1, 19_998)]
    assert ids("delta_scan('t', version => 0)") == without([])
    if kind != "i":
        file.write_bytes(b"\1" + FRAMED[:40] + b"?" + FRAMED[41:])
        with pytest.raises(querna.DamagedFileError, match="checksum"):
            ids("'t'")


def iceberg_with(delete, sequence):
    """A table whose rows have the sequence number 1, and the metadata file of it with one delete file."""
    catalog = SqlCatalog("lake", uri="sqlite:///catalog.db", warehouse=Path("lake").resolve().as_uri())
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.t", ROWS.schema)
    table.append(ROWS)
    snapshot, (task,) = table.current_snapshot(), table.scan().plan_files()
    path = Path("deletes").resolve()
    about = {"file_path": str(path), "partition": Record(), "file_format": manifest.FileFormat.PARQUET}
    about |= {"record_count": len(GONE)} | delete(path, task.file.file_path)
    file = manifest.DataFile.from_args(_table_format_version=3, file_size_in_bytes=path.stat().st_size, **about)

    output, schema = Path("deletes.avro").resolve(), manifest.manifest_entry_schema_with_data_file
    entries = schema(3, manifest.data_file_with_partition(table.spec().partition_type(table.schema()), 3))
    with AvroOutputFile(table.io.new_output(str(output)), entries, "manifest_entry") as writer:
        writer.write_block([manifest.ManifestEntry.from_args(status=1, data_file=file)])
    counts = {f"{status}_{what}_count": 0 for status in ("added", "existing", "deleted") for what in ("files", "rows")}
    listed = manifest.ManifestFile.from_args(
        manifest_path=str(output),
        manifest_length=output.stat().st_size,
        partition_spec_id=0,
        content=manifest.ManifestContent.DELETES,
        sequence_number=sequence,
        min_sequence_number=sequence,
        added_snapshot_id=snapshot.snapshot_id,
        **counts | {"added_files_count": 1},
    )
    manifests = [*snapshot.manifests(table.io), listed]
    Path(snapshot.manifest_list.removeprefix("file://")).unlink()
    list_file = table.io.new_output(snapshot.manifest_list)
    with manifest.write_manifest_list(2, list_file, snapshot.snapshot_id, None, 1, "deflate") as writer:
        writer.add_manifests(manifests)
    return "'lake/shop/t'"


def positions(path, data):
    pq.write_table(pa.table({"file_path": ["other", *[data] * len(GONE)], "pos": [1, *GONE]}), path)
    return {"content": 1}


def vector(path, data):
    path.write_bytes(b"PFA1" + FRAMED)
    place = {"referenced_data_file": data, "content_offset": 4, "content_size_in_bytes": len(FRAMED)}
    return {"content": 1, "file_format": manifest.FileFormat.PUFFIN} | place


def equalities(path, _):
    field = pa.field("older_name", pa.string(), metadata={"PARQUET:field_id": "2"})
    pq.write_table(pa.table([["k1", None]], pa.schema([field])), path)
    return {"content": 2, "equality_ids": [2]}


@pytest.mark.parametrize(
    ("delete", "sequence", "gone"),
    [
        (positions, 1, GONE),
        (positions, 0, []),
        (vector, 2, GONE),
        (equalities, 2, [n for n in range(len(ROWS)) if n % 5 < 2]),
        (equalities, 1, []),
    ],
)
def test_deletes_of_iceberg(delete, sequence, gone):
    assert ids(iceberg_with(delete, sequence)) == without(gone)
