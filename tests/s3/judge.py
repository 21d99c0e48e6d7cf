"""Reads from a real S3 server, and holds the answers to DuckDB's and NumPy's, and the requests to what is needed."""

from __future__ import annotations

import argparse
import csv
import hashlib
import json
import os
import shutil
import ssl
import subprocess
import tempfile
import threading
from collections.abc import Iterable
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal

import deltalake
import duckdb
import h5py
import icechunk
import numpy as np
import pyarrow.feather
import zarr
from pyiceberg.catalog.sql import SqlCatalog
from servers import HOST, KEY, PRIVATE, PUBLIC, SECRET, Exchange, Proxy, bucket, forget_surroundings, seaweed, upload

ROOT = Path(__file__).parents[2]
CUBE = np.arange(24 * 30 * 40, dtype="i4").reshape(24, 30, 40) % 997
# Whole chunks of fill, which are not stored.
CUBE[4:8, :10] = 0
SIGNED = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}


def generate(folder: Path) -> None:
    rows = "SELECT range AS k, range % 150 AS p, md5(range::VARCHAR) AS s, [range, 1] AS l FROM range({})"
    small, large = rows.format(3300), rows.format(100_000)
    duckdb.sql(f"COPY ({small}) TO '{folder}/parts' (FORMAT parquet, PARTITION_BY p)")
    (folder / "parts/_SUCCESS").touch()
    duckdb.sql(f"COPY ({large}) TO '{folder}/t.parquet' (ROW_GROUP_SIZE 10000)")
    for name in ("t.csv", "t.csv.gz", "t.json", "a b+ü%20.csv"):
        duckdb.sql(f"COPY ({small}) TO '{folder}/{name}'")
    pyarrow.feather.write_feather(pyarrow.table(duckdb.sql(small)), folder / "t.arrow", chunksize=500)

    added = '{"path": "s3a://elsewhere/stream/day=1/kept.parquet", "isDir": false, "action": "add"}'
    for name, text in {"stream/_spark_metadata/0": f"v1\n{added}", "delta/_delta_log/0.json": "{}"}.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    for name in ("stream/day=1/kept", "stream/day=1/retried", "delta/day=1/a", "hive/a", "hive/_temporary/a"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        duckdb.sql(f"COPY (SELECT 1 AS v) TO '{folder}/{name}.parquet' (FORMAT parquet)")
    shutil.copy(folder / "hive/a.parquet", folder / "hive/000000_0")

    stores: list[tuple[str, Literal[2, 3], dict[str, Any]]] = [
        ("slashes.zarr", 3, {"chunks": (2, 3, 4)}),
        ("dots.zarr", 2, {"chunks": (2, 15, 20)}),
        ("shards", 3, {"chunks": (2, 5, 10), "shards": (4, 10, 40)}),
    ]
    for name, version, layout in stores:
        zarr.open_group(folder / name, mode="w", zarr_format=version).create_array("v", data=CUBE, **layout)
    zarr.open_group(folder / "many.zarr", zarr_format=2).create_array(
        "v", data=np.full(1100, ord("x"), "u1"), chunks=(1,), compressors=None
    )
    vast = zarr.open_group(folder / "vast.zarr", mode="w").create_array(
        "v", shape=(10**9,) * 2, chunks=(9, 9), dtype="i4"
    )
    vast[5, 5], vast[10**8, 7], vast[-1, -1] = 1, 2, 3
    with h5py.File(folder / "cube.h5", "w") as file:
        file.create_dataset("v", data=CUBE, chunks=(2, 3, 4), compression="gzip")
    shutil.copy(ROOT / "examples/data/climate.nc", folder)
    (folder / "links").mkdir()
    with h5py.File(folder / "links/to.h5", "w") as file:
        file["v"] = h5py.ExternalLink("../cube.h5", "v")


def generate_logged(folder: Path) -> None:
    """Tables of three files each, and a repository. All are written on the disk, and so have moved once they are uploaded."""
    parts = [pyarrow.table({"k": [first, first + 1], "p": ["a b"] * 2}) for first in (0, 10, 20)]
    catalog = SqlCatalog("lake", uri="sqlite:///:memory:", warehouse=folder.as_uri())
    catalog.create_namespace("logged")
    iceberg = catalog.create_table("logged.iceberg", parts[0].schema)
    for part in parts:
        iceberg.append(part)
        deltalake.write_deltalake(folder / "logged/delta", part, mode="append", partition_by=["p"])
        if part is parts[1]:
            deltalake.DeltaTable(folder / "logged/delta").create_checkpoint()
    storage = icechunk.local_filesystem_storage(str(folder / "logged/icechunk"))
    writer = icechunk.Repository.create(storage).writable_session("main")
    zarr.open_group(writer.store).create_array("v", data=CUBE, chunks=(4, 10, 40))
    writer.commit("write")
    cells = np.arange(6, dtype="<i4").tobytes()
    (folder / "logged/raw").write_bytes(cells)
    # An object that was put in one request has its MD5 as its ETag.
    for name, referenced in {"virtual": cells, "stale": b"earlier bytes"}.items():
        storage = icechunk.local_filesystem_storage(str(folder / "logged" / name))
        writer = icechunk.Repository.create(storage).writable_session("main")
        zarr.create_array(writer.store, name="v", shape=(6,), dtype="i4", compressors=None)
        url, tag = f"s3://{PRIVATE}/logged/raw", hashlib.md5(referenced).hexdigest()
        writer.store.set_virtual_ref("v/c/0", url, offset=0, length=len(cells), checksum=tag, validate_container=False)
        writer.commit("refer")


class Judge:
    def __init__(self, query: str, proxy: Proxy, folder: Path) -> None:
        self.query, self.proxy, self.folder = query, proxy, folder
        self.requests: list[Exchange] = []

    def run(self, sql: str, variables: dict[str, str], *files: str) -> subprocess.CompletedProcess[str]:
        # Even a client that wrongly asked for an instance's role would reach only our proxy.
        ours = dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"], f"http://{HOST}:{self.proxy.port}")
        environment = {**os.environ, **ours, **variables}
        sql = sql.replace("$", f"s3://{PRIVATE}")
        command = [self.query, "--format", "csv", "--bail", *files]
        done = subprocess.run(command, input=sql, env=environment, capture_output=True, text=True, check=False)
        self.requests = self.proxy.take()
        return done

    def expect(self, sql: str, rows: Iterable[Iterable[Any]], variables: dict[str, str] = SIGNED) -> None:
        done = self.run(sql, variables)
        assert done.returncode == 0, (sql, done.stderr)
        found, expected = list(csv.reader(done.stdout.splitlines()))[1:], [list(map(str, row)) for row in rows]
        assert found == expected, (sql, found[:5], expected[:5])
        print(f"{len(self.requests):5} requests {self.bytes():9} bytes  {sql[:110]}")

    def as_duckdb(self, sql: str) -> None:
        self.expect(sql, duckdb.execute(sql.replace("$", str(self.folder))).fetchall())

    def refuses(self, sql: str, cause: str, variables: dict[str, str] = SIGNED) -> None:
        done = self.run(sql, variables)
        assert done.returncode != 0 and cause in done.stderr, (sql, done.stdout, done.stderr)
        assert not any(secret in done.stderr for secret in [*variables.values(), SECRET]), done.stderr

    def bytes(self) -> int:
        return sum(request.bytes for request in self.requests)

    def listings(self) -> list[Exchange]:
        return [request for request in self.requests if "list-type" in request.target]


def tables(judge: Judge) -> None:
    for name in ("t.parquet", "t.csv", "t.csv.gz", "t.json", "a b+ü%20.csv", "parts/*/*.parquet"):
        judge.as_duckdb(f"SELECT count(*), sum(k), sum(p), max(s) FROM '$/{name}'")
    # The listings, the export's record, and each file once.
    assert len(judge.listings()) == 2 and len(judge.requests) == 2 + 1 + 150, judge.requests
    judge.as_duckdb("SELECT count(*), sum(k) FROM read_csv('$/t.cs?')")
    judge.as_duckdb("SELECT p, sum(l[1]) FROM '$/parts/p=1?/**/*.parquet' GROUP BY p ORDER BY p")
    for folder in ("parts", "parts/"):
        judge.expect(f"SELECT sum(k) FROM '$/{folder}' WHERE p = 149", [[sum(range(149, 3300, 150))]])
        assert sum(".parquet" in request.target for request in judge.requests) == 1, judge.requests
    judge.expect("SELECT count(*), sum(k) FROM '$/t.arrow'", [[3300, sum(range(3300))]])
    judge.as_duckdb("SELECT sum(k), sum(l[1]) FROM '$/t.parquet'")
    judge.as_duckdb("SELECT sum(k) FROM '$/t.parquet' WHERE k < 5000")
    assert judge.bytes() < (judge.folder / "t.parquet").stat().st_size / 20, judge.requests


def logs(judge: Judge) -> None:
    for table in (
        "'$/logged/delta'",
        "delta_scan('$/logged/delta')",
        "'$/logged/iceberg'",
        "iceberg_scan('$/logged/iceberg')",
    ):
        judge.expect(f"SELECT sum(k), min(p) FROM {table}", [[63, "a b"]])
        judge.expect(f"SELECT k FROM {table} WHERE k = 11", [[11]])
        opened = {
            request.target
            for request in judge.requests
            if ".parquet" in request.target and "_delta_log" not in request.target
        }
        assert len(opened) == 1, judge.requests
    judge.expect("SELECT sum(v) FROM '$/logged/icechunk'", [[CUBE.sum()]])
    judge.expect("SELECT sum(v) FROM '$/logged/virtual'", [[15]])
    judge.refuses("SELECT sum(v) FROM '$/logged/stale'", "has changed since its chunks were referenced")


def folders(judge: Judge) -> None:
    for files in ("", "/day=1", "/**/*.parquet", "/*/*.parquet", "/day=*/*.parquet", "/day=1/*.parquet"):
        judge.expect(f"SELECT sum(v) FROM '$/stream{files}'", [[1]])
        judge.refuses(f"SELECT sum(v) FROM '$/delta{files}'", "Delta")
    for files, total in {"": 2, "/*": 2, "/**/*.parquet": 1, "/000000_0": 1}.items():
        judge.expect(f"SELECT sum(v) FROM '$/hive{files}'", [[total]])


def arrays(judge: Judge) -> None:
    sources = ["'$/slashes.zarr'", "'$/dots.zarr/v'", "'$/shards'", "read_hdf5('$/cube.h5')", "'$/links/to.h5'"]
    for source in sources:
        judge.expect(f"SELECT dim_1, sum(v) FROM {source} GROUP BY 1 ORDER BY 1", enumerate(CUBE.sum((0, 2))))
        judge.expect(
            f"SELECT sum(v) FROM {source} WHERE dim_0 > 2 AND dim_2 % 9 < 5",
            [[CUBE[3:, :, np.arange(40) % 9 < 5].sum()]],
        )
    judge.expect("SELECT sum(v) FROM '$/*s.zarr' WHERE dim_0 = 5", [[2 * CUBE[5].sum()]])
    judge.expect("SELECT chunks_stored FROM arrays('$/many.zarr')", [[1100]])
    # The chunks are also lines of text, and so a glob over more names than one page of a listing holds.
    judge.expect("SELECT count(*) FROM read_csv('$/many.zarr/v/*9', header => false)", [[110]])
    judge.expect("SELECT sum(v), count(*) FROM '$/vast.zarr'", [[6, 10**18]])
    assert len(judge.requests) < 20, judge.requests
    stored = sum(path.is_file() for path in (judge.folder / "slashes.zarr/v/c").rglob("*"))
    assert stored > 1000
    judge.expect("SELECT chunks_stored FROM arrays('$/slashes.zarr')", [[stored]])

    # One column of chunks among them all needs no listing of chunks.
    point = "SELECT v FROM read_zarr('$/slashes.zarr', 'v') WHERE dim_1 = 3 AND dim_2 = 5 ORDER BY dim_0"
    judge.expect(point, CUBE[:, 3, 5:6])
    assert not judge.listings() and len(judge.requests) < 32, judge.requests


def manual(judge: Judge) -> None:
    """The examples of the manual run, with our server in place of those that they name."""
    sql = (ROOT / "docs/remote.md").read_text("utf-8").split("```sql\n")[1].split("```")[0]
    sql = sql.replace("s3://bucket", "$").replace("https://example.com", f"http://{HOST}:{judge.proxy.port}/{PUBLIC}")
    assert "https:" not in sql, sql
    done = judge.run(sql, SIGNED)
    assert done.returncode == 0 and done.stdout.split()[-5:] == ["count_star()", "220", "a", "1", "2"], done


def command_line(judge: Judge) -> None:
    """A URL on the command line becomes a view."""
    done = judge.run("SELECT count(*) FROM t", SIGNED, f"s3://{PRIVATE}/t.csv")
    assert done.stdout.split()[1:] == ["3300"], done


def refusals(judge: Judge) -> None:
    count = "SELECT count(*) FROM '$/t.csv'"
    judge.refuses(count, "403 Forbidden (AccessDenied) to a request with no credentials", {})
    judge.refuses(count, "403", {**SIGNED, "AWS_SECRET_ACCESS_KEY": "wrong-secret", "AWS_SESSION_TOKEN": "a-token"})
    judge.refuses(f"SET s3_credentials = 'anonymous'; {count}", "403")
    judge.refuses("SELECT sum(v) FROM '$/slashes.zarr'", "403", {})
    judge.refuses("FROM '$/missing.csv'", "no such object")
    judge.refuses("FROM '$/missing.zarr'", "no Zarr store")
    judge.refuses("FROM '$/missing/*.csv'", "no file matches")
    judge.refuses("FROM '$/parts/../t.csv'", "not supported")
    judge.refuses("FROM read_csv('$/parts/_SUCCESS')", "empty")


def credentials(judge: Judge) -> None:
    count = "SELECT count(*) FROM '$/t.csv'"
    judge.expect(f"SELECT count(*) FROM 's3://{PUBLIC}/open*.csv'", [[2]], {})
    settings = f"SET s3_access_key_id = '{KEY}'; SET s3_secret_access_key = '{SECRET}';"
    judge.expect(settings + count, [[3300]], {"AWS_ACCESS_KEY_ID": "other", "AWS_SESSION_TOKEN": "of-the-other"})

    asked: list[str] = []

    class Instance(BaseHTTPRequestHandler):
        """What an EC2 instance's metadata service answers."""

        def do_GET(self) -> None:
            role = {"AccessKeyId": KEY, "SecretAccessKey": SECRET, "Token": "", "Expiration": "2100-01-01T00:00:00Z"}
            body = (json.dumps(role) if self.path.endswith("/role") else "role").encode()
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_PUT = do_GET

        def log_message(self, *_: Any) -> None:
            pass

    with HTTPServer((HOST, 0), Instance) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        variables = {"AWS_METADATA_ENDPOINT": f"http://{HOST}:{mock.server_port}"}
        judge.refuses(count, "no credentials", variables)
        assert not asked
        judge.expect(f"SET s3_credentials = 'instance'; {count}", [[3300]], variables)
        assert asked
        mock.shutdown()


def encryption(judge: Judge) -> None:
    """A web server with a certificate of its own, which ignores ranges."""

    class Files(SimpleHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        def handle_error(self, *_: Any) -> None:
            """A client hangs up on the requests that it no longer needs."""

    key, certificate = judge.folder / "key.pem", judge.folder / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext basicConstraints=CA:FALSE -addext"
    subprocess.run(
        [*command.split(), f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate],
        capture_output=True,
        check=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Server((HOST, 0), partial(Files, directory=str(judge.folder))) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site, trust = f"https://{HOST}:{server.server_port}", {"SSL_CERT_FILE": str(certificate)}
        for source in (f"'{site}/cube.h5'", f"read_zarr('{site}/shards', 'v')", f"'{site}/dots.zarr/v'"):
            judge.expect(f"SELECT sum(v) FROM {source}", [[CUBE.sum()]], trust)
        judge.refuses(f"FROM '{site}/t.csv'", "certificate", {})
        server.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--query", required=True, help="querna's shell")
    parser.add_argument("--weed", required=True, help="SeaweedFS's program")
    arguments = parser.parse_args()
    forget_surroundings()
    with tempfile.TemporaryDirectory() as scratch, seaweed(arguments.weed) as port:
        generate(Path(scratch))
        generate_logged(Path(scratch))
        print(upload(bucket(port), Path(scratch)), "objects")
        bucket(port, PUBLIC).put("open.csv", b"a\n1\n2\n")
        judge = Judge(arguments.query, Proxy(port, delay=0), Path(scratch))
        for check in (arrays, tables, logs, folders, manual, command_line, refusals, credentials, encryption):
            check(judge)
    print("All answers from S3 are right.")


if __name__ == "__main__":
    main()
