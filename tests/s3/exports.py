"""What querna writes to a cloud is fetched by another client, and read by DuckDB, h5py and zarr-python."""

from __future__ import annotations

import tempfile
from pathlib import Path

import duckdb
import h5py
import numpy as np
import pyarrow.feather
import zarr
from shell import Shell

ROWS = "SELECT range AS k, ['a b', 'ü/%+', NULL][range % 3 + 1] AS p, range * 7 AS v FROM range({})"
TOTALS = "SELECT count(*), count(p), sum(k), sum(v) FROM {}"


def download(shell: Shell, prefix: str, scratch: str) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for key in shell.cloud.client.keys(prefix):
        assert ".querna-" not in key, key
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(shell.cloud.client.get(key))
    return folder / prefix


def totals(source: str) -> str:
    return ",".join(map(str, duckdb.execute(TOTALS.format(source)).fetchall()[0]))


def files(shell: Shell, scratch: str) -> None:
    rows, names = ROWS.format(3000), ["t.parquet", "a b+ü=.csv", "t.csv.gz", "t.json"]
    shell.value(";".join(f"COPY ({rows}) TO '$/files/{name}'" for name in [*names, "t.arrow"]))
    shell.value(f"COPY (SELECT k, v FROM ({rows})) TO '$/files/t.nc' (DIMS (k))")
    shell.value("COPY (SELECT 1 WHERE false) TO '$/files/empty.csv' (HEADER false)")
    # Three parts.
    shell.value("COPY (SELECT lpad(range::VARCHAR, 999, '0') FROM range(12000)) TO '$/files/long.csv' (HEADER false)")
    assert sum(len(request.body) >= 1 << 20 for request in shell.requests) == 3
    folder, expected = download(shell, "files", scratch), totals(f"({rows})")
    for name in names:
        assert totals(f"'{folder / name}'") == expected == shell.value(TOTALS.format(f"'$/files/{name}'")), name
    assert pyarrow.feather.read_table(folder / "t.arrow")["v"].to_pylist() == list(range(0, 21000, 7))
    with h5py.File(folder / "t.nc") as file:
        assert file["v"][:].sum() == int(shell.value("SELECT sum(v) FROM '$/files/t.nc'")) == 7 * sum(range(3000))
    assert (folder / "empty.csv").read_bytes() == b""
    assert (folder / "long.csv").read_text() == "".join(f"{number:0999}\n" for number in range(12000))


def folders(shell: Shell, scratch: str) -> None:
    layout = "FORMAT parquet, PARTITION_BY p, BUCKET_BY k, BUCKETS 2"
    first, second, third = ROWS.format(30), ROWS.format(60), f"FROM ({ROWS.format(90)}) WHERE p = 'a b'"
    loads = [
        (third, "", third),
        (first, ", OVERWRITE", first),
        (second, ", APPEND", f"{first} UNION ALL {second}"),
        (
            third,
            ", OVERWRITE_PARTITIONS",
            f"FROM ({first} UNION ALL {second}) WHERE p IS DISTINCT FROM 'a b' UNION ALL {third}",
        ),
    ]
    for rows, mode, whole in loads:
        shell.value(f"COPY ({rows}) TO '$/sales' ({layout}{mode})")
        writes = [
            request for request in shell.requests if request.method in ("PUT", "POST") and "lock" not in request.target
        ]
        assert "_SUCCESS" in writes[-1].target
        folder, expected = download(shell, "sales", scratch), totals(f"({whole})")
        assert totals(f"'{folder}/*/*.parquet'") == expected and (folder / "_SUCCESS").read_bytes() == b"", mode
        for source in ("'$/sales'", "'$/sales/p=*/*.parquet'"):
            assert shell.value(TOTALS.format(source)) == expected, mode
    shell.error(f"COPY ({first}) TO '$/sales' ({layout})", "OVERWRITE replaces it")
    shell.error(f"COPY ({first}) TO '$/sales' ({layout}4, APPEND)", "it has 2 buckets")


def large(shell: Shell, scratch: str) -> None:
    """A file of a folder with more parts than Google composes at once, and longer than S3 is asked to copy at once."""
    rows = (
        "SELECT 1 AS p, range AS k, repeat(lpad(range::VARCHAR, 4, '0') || repeat('x', 996), 100) AS s FROM range(1750)"
    )
    options = "FORMAT parquet, PARTITION_BY p, COMPRESSION uncompressed, ROW_GROUP_SIZE 100"
    shell.value(f"COPY ({rows}) TO '$/large' ({options})")
    assert sum(len(request.body) == 5 << 20 for request in shell.requests) > 32
    alike = f"FROM '{download(shell, 'large', scratch)}/*/*.parquet' a JOIN ({rows}) b USING (k) WHERE a.s = b.s"
    assert duckdb.execute(f"SELECT count(*) {alike}").fetchall() == [(1750,)]


def arrays(shell: Shell, scratch: str) -> None:
    def cells(times: str, gap: int) -> str:
        return f"SELECT t, x, if(t = {gap}, 0, 10 * t + x) AS v FROM range({times}) a(t), range(4) b(x)"

    layout = "DIMS (t, x), CHUNKS (1, 2), FILL_VALUE 0"
    for rows, options, length, gap in [
        (cells("5", 1), f"{layout}, ZARR_FORMAT 2", 5, 1),
        (cells("4", 2), f"{layout}, OVERWRITE", 4, 2),
        (cells("4, 6", 2), "APPEND t", 6, 2),
    ]:
        shell.value(f"COPY ({rows}) TO '$/cube.zarr' ({options})")
        expected = np.add.outer(10 * np.arange(length), np.arange(4))
        expected[gap] = 0
        found = zarr.open_array(download(shell, "cube.zarr", scratch) / "v", mode="r")
        np.testing.assert_array_equal(found[:], expected)
        assert shell.value("SELECT count(*), sum(v) FROM '$/cube.zarr'") == f"{expected.size},{expected.sum()}"


def absences(shell: Shell, _: str) -> None:
    shell.error("FROM '$/files/missing.csv'", "no such object")
    shell.error("FROM '$/missing/*.csv'", "no file matches")
    shell.error("FROM '$/missing.zarr'", "no Zarr store")
