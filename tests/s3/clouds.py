"""The three clouds on loopback, each with a client of its own that owes nothing to querna."""

from __future__ import annotations

import base64
import hmac
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

from obstore.store import AzureStore, S3Store
from servers import HOST, KEY, PRIVATE, PUBLIC, SECRET, bucket, free_ports

ACCOUNT, ACCOUNT_KEY = "tester", base64.b64encode(b"the key of this test").decode()


class Client(Protocol):
    def keys(self, prefix: str) -> list[str]: ...
    def get(self, key: str) -> bytes: ...
    def put(self, key: str, contents: bytes) -> None: ...
    def delete(self, key: str) -> None: ...


@dataclass
class Cloud:
    # The URL of the private bucket.
    root: str
    port: int
    client: Client
    # What lets querna in, with `{}` for the server's URL.
    variables: dict[str, str]


@dataclass
class Obstore:
    store: S3Store | AzureStore

    def keys(self, prefix: str) -> list[str]:
        return sorted(found["path"] for found in self.store.list(prefix).collect())

    def get(self, key: str) -> bytes:
        return bytes(self.store.get(key).bytes())

    def put(self, key: str, contents: bytes) -> None:
        self.store.put(key, contents, use_multipart=False)

    def delete(self, key: str) -> None:
        self.store.delete(key)


def ask(method: str, url: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> bytes:
    with urlopen(Request(url, body, headers or {}, method=method), timeout=60) as reply:
        return bytes(reply.read())


@dataclass
class Google:
    """obstore speaks only Google's XML API, which the emulator lacks."""

    server: str

    def url(self, key: str) -> str:
        return f"{self.server}/storage/v1/b/{PRIVATE}/o/{quote(key, safe='')}"

    def keys(self, prefix: str) -> list[str]:
        page = json.loads(ask("GET", f"{self.server}/storage/v1/b/{PRIVATE}/o?prefix={quote(prefix)}/"))
        return sorted(item["name"] for item in page["items"])

    def get(self, key: str) -> bytes:
        return ask("GET", self.url(key) + "?alt=media")

    def put(self, key: str, contents: bytes) -> None:
        url = f"{self.server}/upload/storage/v1/b/{PRIVATE}/o?uploadType=media&name={quote(key, safe='')}"
        ask("POST", url, contents, {"Content-Type": "application/octet-stream"})

    def delete(self, key: str) -> None:
        ask("DELETE", self.url(key))


@contextmanager
def listening(command: list[str], port: int, variables: dict[str, str]) -> Iterator[None]:
    """Runs a server, from when it takes connections."""
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+") as log:
        environment = {**os.environ, **variables}
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as process:
            try:
                deadline = time.monotonic() + 90
                while not is_open(port):
                    if process.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        raise RuntimeError(f"{command[0]} did not start:\n{log.read()[-4000:]}")
                    time.sleep(0.1)
                yield
            finally:
                process.kill()


def is_open(port: int) -> bool:
    with suppress(OSError), socket.create_connection((HOST, port)):
        return True
    return False


def amazon(port: int) -> Cloud:
    variables = {"AWS_ENDPOINT_URL": "{}", "AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
    return Cloud(f"s3://{PRIVATE}", port, Obstore(bucket(port)), variables)


def shared_access(permissions: str) -> str:
    """An account's shared access signature, in the form of 2019."""
    fields = {"sp": permissions, "ss": "b", "srt": "sco", "st": "", "se": "2100-01-01T00:00:00Z", "sip": "", "spr": ""}
    fields["sv"] = "2019-12-12"
    signed = "\n".join([ACCOUNT, *fields.values(), ""]).encode()
    fields["sig"] = base64.b64encode(hmac.digest(base64.b64decode(ACCOUNT_KEY), signed, "sha256")).decode()
    return urlencode({name: value for name, value in fields.items() if value})


@contextmanager
def azure(program: str) -> Iterator[Cloud]:
    [port] = free_ports(1)
    options = f"--blobHost {HOST} --blobPort {port} --inMemoryPersistence --disableTelemetry --silent"
    with listening([program, *options.split()], port, {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"}):
        endpoint, signature = f"http://{HOST}:{port}/{ACCOUNT}", shared_access("rwc")
        for name, headers in {PRIVATE: {}, PUBLIC: {"x-ms-blob-public-access": "container"}}.items():
            ask("PUT", f"{endpoint}/{name}?restype=container&{signature}", headers=headers)
        options_of_client: Any = {"account_name": ACCOUNT, "account_key": ACCOUNT_KEY, "endpoint": endpoint}
        stores = [
            AzureStore(name, client_options={"allow_http": True}, **options_of_client) for name in (PRIVATE, PUBLIC)
        ]
        stores[1].put("open.csv", b"a\n1\n2\n")
        connection = f"AccountName={ACCOUNT};AccountKey={ACCOUNT_KEY};BlobEndpoint={{}}/{ACCOUNT};"
        yield Cloud(f"az://{PRIVATE}", port, Obstore(stores[0]), {"AZURE_STORAGE_CONNECTION_STRING": connection})


@contextmanager
def google() -> Iterator[Cloud]:
    [port] = free_ports(1)
    # It answers one request at a time, and by default lets only five wait.
    program = f"""
import socketserver, gcp_storage_emulator.server as emulator
socketserver.TCPServer.request_queue_size = 512
emulator.create_server({HOST!r}, {port}, in_memory=True, default_bucket={PRIVATE!r}).run()"""
    with listening([sys.executable, "-c", program], port, {}):
        yield Cloud(f"gs://{PRIVATE}", port, Google(f"http://{HOST}:{port}"), {"STORAGE_EMULATOR_HOST": "{}"})
