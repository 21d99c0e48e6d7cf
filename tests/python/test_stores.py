"""Tables with a log and stores with an index, which their own libraries write and read back."""

import json
import re
import shutil
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import deltalake
import fsspec
import icechunk
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr
import zarr
from kerchunk.df import refs_to_dataframe
from kerchunk.hdf import SingleHdf5ToZarr
from pyiceberg import transforms
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.types import LongType, StringType

import querna


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(sql):
    return querna.sql(sql).rows()


def files_read(sql):
    plan = "\n".join(str(cell) for row in rows(f"EXPLAIN ANALYZE {sql}") for cell in row)
    return int(re.search(r"files read\D+(\d+)", plan)[1])


def events(first, count=4):
    ids = range(first, first + count)
    start = datetime(2024, 1, 1, 0, 0, 0, 999)
    return pa.table(
        {
            "id": pa.array(ids, pa.int32()),
            "kind": [["a b", "x/y=%20", None, "é"][n % 4] for n in ids],
            "day": [date(2024, 1, 1 + n // 4) for n in ids],
            "at": [start.replace(tzinfo=UTC) + timedelta(hours=6 * n) for n in ids],
            "local": [start + timedelta(hours=n) for n in ids],
            "price": pa.array([Decimal(n - 5) / 4 for n in ids], pa.decimal128(9, 2)),
            "x": [float("inf") if n == 3 else n / 2 for n in ids],
            "inner": [{"n": n, "tags": [str(n)]} for n in ids],
        }
    )


def assert_reads_as(source, expected):
    """With filters on each value, since statistics that are misread would lose its file."""
    assert querna.sql(f"FROM {source} ORDER BY id").rows(named=True) == expected.sort_by("id").to_pylist()
    for name in set(expected.column_names) - {"inner"}:
        values = expected[name].to_pylist()
        for value in set(values):
            found = querna.sql(f'SELECT count(*) FROM {source} WHERE "{name}" IS NOT DISTINCT FROM ?', [value]).item()
            assert found == values.count(value), (name, value)


@pytest.mark.parametrize("partitions", [None, ["kind"], ["day", "at"]])
def test_delta_at_each_version(partitions):
    for first in (0, 4, 8):
        deltalake.write_deltalake("t", events(first), mode="append", partition_by=partitions)
    deltalake.DeltaTable("t").delete("id = 5")
    deltalake.DeltaTable("t").create_checkpoint()
    deltalake.write_deltalake("t", events(12).append_column("note", [list("wxyz")]), mode="append", schema_mode="merge")
    for version in (0, 2, 3, 4):
        expected = deltalake.DeltaTable("t", version=version).to_pyarrow_table()
        assert_reads_as(f"delta_scan('t', version => {version})", expected)
    assert (
        rows("FROM 't' ORDER BY id")
        == rows("FROM read_parquet('t') ORDER BY id")
        == querna.scan_delta("t").sort("id").rows()
    )
    assert files_read("FROM 't' WHERE id = 9") == 1


def test_a_delta_table_that_is_not_whole_is_refused():
    for first in (0, 4, 8):
        deltalake.write_deltalake("t", events(first), mode="append")
    commit = Path("t/_delta_log/00000000000000000001.json")
    text = commit.read_text()
    with pytest.raises(querna.Error, match="no version 7"):
        rows("FROM delta_scan('t', version => 7)")
    with pytest.raises(querna.Error, match="only whole"):
        rows("FROM 't/*.parquet'")
    unknown = {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["teleport"]}}
    for changed, cause in [
        (text[:-9], commit.name),
        ("", "empty"),
        (json.dumps(unknown), "teleport"),
        (None, "commit 1"),
    ]:
        commit.unlink() if changed is None else commit.write_text(changed)
        with pytest.raises(querna.Error, match=cause):
            rows("FROM 't'")
    commit.write_text(text)
    lost = next(Path("t").glob("*.parquet"))
    lost.unlink()
    with pytest.raises(querna.StorageError, match=lost.name):
        rows("SELECT sum(id) FROM 't'")


def test_a_log_cannot_lead_out_of_a_confined_folder():
    deltalake.write_deltalake("t", events(0))
    commit, part = Path("t/_delta_log/00000000000000000000.json"), next(Path("t").glob("*.parquet"))
    original, outside = commit.read_text(), part.rename("secret.parquet")
    session = querna.Session()
    session.confine(read="t")
    for path in ("../secret.parquet", outside.resolve().as_uri()):
        commit.write_text(original.replace(part.name, path))
        assert len(rows("FROM 't'")) == 4
        with pytest.raises(querna.StorageError):
            session.sql("FROM 't'").rows()


def iceberg(version=2):
    catalog = SqlCatalog("lake", uri="sqlite:///catalog.db", warehouse=Path("lake").resolve().as_uri())
    catalog.create_namespace("shop")
    return catalog.create_table("shop.t", events(0).schema, properties={"format-version": str(version)})


@pytest.mark.parametrize("version", [1, 2])
def test_iceberg_through_changes_of_columns_and_partitions(version):
    table = iceberg(version)
    assert rows("FROM 'lake/shop/t'") == []
    table.append(events(0))
    first = table.current_snapshot().snapshot_id
    with table.update_spec() as spec:
        spec.add_identity("kind").add_field("at", transforms.DayTransform())
    table.append(events(4))
    with table.update_schema() as schema:
        schema.rename_column("x", "y").rename_column("inner.n", "m").update_column("id", LongType())
        schema.delete_column("local")
    with table.update_schema() as schema:
        schema.add_column("x", StringType())
    table.delete("id = 1")
    assert_reads_as("'lake/shop/t'", table.scan().to_arrow())
    assert_reads_as(f"iceberg_scan('{table.metadata_location}', snapshot_from_id => {first})", events(0))
    assert files_read("FROM 'lake/shop/t' WHERE id = 6") == 1
    expected = table.scan().to_arrow()
    shutil.move("lake/shop/t", "moved")
    assert_reads_as("'moved'", expected)


@pytest.mark.parametrize("key", ["id", "kind", "day"])
def test_iceberg_by_bucket(key):
    table = iceberg()
    with table.update_spec() as spec:
        spec.add_field(key, transforms.BucketTransform(5))
    table.append(events(0, 60))
    assert_reads_as("'lake/shop/t'", events(0, 60).select(range(8)))
    assert files_read(f"FROM 'lake/shop/t' WHERE {key} = '{events(31)[key][0]}'") == 1


@pytest.mark.parametrize(
    ("key", "transform"),
    [
        ("id", transforms.IdentityTransform()),
        ("x", transforms.IdentityTransform()),
        ("kind", transforms.TruncateTransform(2)),
        ("day", transforms.YearTransform()),
        ("day", transforms.MonthTransform()),
        ("day", transforms.DayTransform()),
        ("at", transforms.MonthTransform()),
        ("at", transforms.HourTransform()),
    ],
    ids=str,
)
def test_iceberg_reads_only_the_manifests_whose_partitions_can_match(key, transform):
    def commit(year):
        """The first and the last moment of a year."""
        moments = [datetime(year, 1, 1, tzinfo=UTC), datetime(year, 12, 31, 23, 59, 59, 999999, tzinfo=UTC)]
        numbers = [2 * year, 2 * year + 1]
        own = {"id": numbers, "x": numbers, "kind": [f"{year % 100:02}", f"{year % 100:02}é"], "at": moments}
        own["day"] = [moment.date() for moment in moments]
        return pa.Table.from_pydict(events(0, 2).to_pydict() | own, events(0).schema)

    table, commits = iceberg(), [commit(year) for year in (1960, 1969, 1970, 2024)]
    with table.update_spec() as spec:
        spec.add_field(key, transform, "part")
    for rows_of_commit in commits:
        table.append(rows_of_commit)
    assert_reads_as("'lake/shop/t'", pa.concat_tables(commits))
    first, last = commits[0][key][0], commits[3][key][1]
    ends = [f"SELECT id FROM 'lake/shop/t' WHERE \"{key}\" = '{value}'" for value in (first, last)]
    assert sorted(rows(" UNION ALL ".join(ends))) == [(3920,), (4049,)]

    manifests = table.current_snapshot().manifests(table.io)
    oldest = min(manifests, key=lambda manifest: manifest.sequence_number)
    Path(oldest.manifest_path.removeprefix("file://")).unlink()
    assert rows(ends[1]) == [(4049,)]
    for needs_it in (ends[0], "SELECT count(*) FROM 'lake/shop/t'"):
        with pytest.raises(querna.Error, match=Path(oldest.manifest_path).name):
            rows(needs_it)


def test_iceberg_with_two_last_commits_is_ambiguous():
    table = iceberg()
    table.append(events(0))
    current = Path(table.metadata_location.removeprefix("file://"))
    shutil.copy(current, current.with_name("00001-other.metadata.json"))
    with pytest.raises(querna.Error, match="00001-other"):
        rows("FROM 'lake/shop/t'")


def grid(level):
    values = np.full((40, 60), np.nan)
    values[:20, :31] = level + np.random.default_rng(1).random((20, 31))
    return xr.Dataset({"v": (("y", "x"), values, {"units": "m"})}, {"y": np.arange(40), "x": np.arange(60)})


def read_grid(source):
    return querna.sql(f"FROM {source}").to_xarray()


def test_icechunk_by_branch_tag_and_snapshot():
    repository = icechunk.Repository.create(icechunk.local_filesystem_storage("repo"))
    snapshots = []
    for level in (1.0, 5.0):
        session = repository.writable_session("main")
        grid(level).to_zarr(session.store, mode="w", consolidated=False, encoding={"v": {"chunks": (20, 30)}})
        snapshots.append(session.commit("write"))
    repository.create_tag("first", snapshots[0])
    repository.create_branch("old", snapshots[0])
    xr.testing.assert_identical(read_grid("'repo'"), grid(5.0))
    for version in ("first", "old", snapshots[0]):
        xr.testing.assert_identical(read_grid(f"read_zarr('repo', version => '{version}')"), grid(1.0))
    repository.delete_tag("first")
    with pytest.raises(querna.Error, match="first"):
        read_grid("read_zarr('repo', version => 'first')")
    shutil.rmtree("repo/chunks")
    with pytest.raises(querna.StorageError, match="chunks"):
        read_grid("'repo'")


def test_icechunk_with_virtual_chunks(tmp_path):
    Path("raw").write_bytes(b"head" + np.arange(6, dtype="<i4").tobytes())
    config = icechunk.RepositoryConfig.default()
    prefix = tmp_path.as_uri() + "/"
    config.set_virtual_chunk_container(
        icechunk.VirtualChunkContainer(prefix, icechunk.local_filesystem_store(str(tmp_path)))
    )
    session = icechunk.Repository.create(icechunk.local_filesystem_storage("repo"), config).writable_session("main")
    zarr.create_array(
        session.store, name="v", shape=(9,), chunks=(3,), dtype="i4", compressors=None, dimension_names=["x"]
    )
    for chunk, offset in [(0, 16), (2, 4)]:
        session.store.set_virtual_ref(f"v/c/{chunk}", prefix + "raw", offset=offset, length=12)
    session.commit("refer")
    assert [v for (v,) in rows("SELECT v FROM 'repo' ORDER BY x")] == [3, 4, 5, 0, 0, 0, 0, 1, 2]


@pytest.mark.parametrize("inline", [0, 500])
def test_references_in_json_and_parquet(inline):
    grid(2.0).to_netcdf("a.nc", encoding={"v": {"chunksizes": (7, 30), "zlib": True, "shuffle": True}})
    references = SingleHdf5ToZarr(str(Path("a.nc").resolve()), inline_threshold=inline).translate()
    Path("refs.json").write_text(json.dumps(references))
    refs_to_dataframe(references, "refs.parq", record_size=5)
    assert fsspec.filesystem("reference", fo="refs.parq", remote_protocol="file").exists("v/0.0")
    for source in ("refs.json", "refs.parq"):
        xr.testing.assert_equal(read_grid(f"read_zarr('{source}')"), grid(2.0))
    if not inline:
        Path("a.nc").unlink()
        with pytest.raises(querna.StorageError, match=r"a\.nc"):
            read_grid("read_zarr('refs.json')")
