"""A real S3 server on loopback, and a proxy that delays and counts its requests."""

from __future__ import annotations

import json
import multiprocessing
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from multiprocessing.connection import Connection
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

HOST = "127.0.0.1"
KEY, SECRET = "tester", "a/secret+of-this-test"
# Only the second may be read without the key.
PRIVATE, PUBLIC = "private", "public"
CLOUD_VARIABLES = ("AWS_", "AZURE_", "IDENTITY_", "GOOGLE_", "GCE_", "CLOUDSDK_", "STORAGE_")


def bucket(port: int, name: str = PRIVATE, prefix: str | None = None) -> S3Store:
    return S3Store(
        name,
        prefix=prefix,
        endpoint=f"http://{HOST}:{port}",
        region="us-east-1",
        access_key_id=KEY,
        secret_access_key=SECRET,
        client_options={"allow_http": True},
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
    )


def upload(store: S3Store, folder: Path) -> int:
    """Copies all files in a folder, and tells how many."""
    files = [path for path in folder.rglob("*") if path.is_file()]

    def put(path: Path) -> None:
        store.put(path.relative_to(folder).as_posix(), path.read_bytes(), use_multipart=False)

    with ThreadPoolExecutor(8) as pool:
        return len(list(pool.map(put, files)))


def forget_surroundings() -> None:
    """Keeps this process and its children from using the user's own account or proxy."""
    for name in list(os.environ):
        if name.startswith(CLOUD_VARIABLES) or name.lower().endswith("_proxy"):
            del os.environ[name]
    # No folder can lie under this one, so no profile or login is found there.
    os.environ["HOME"] = os.devnull


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def seaweed(program: str) -> Iterator[int]:
    """Runs SeaweedFS with an empty disk, and gives the port of its S3 service."""
    identities = [
        {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin", "Read", "Write"]},
        {"name": "anonymous", "actions": [f"Read:{PUBLIC}", f"List:{PUBLIC}"]},
    ]
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+") as log:
        Path(folder, "s3.json").write_text(json.dumps({"identities": identities}))
        options = {
            **ports,
            "ip": HOST,
            "ip.bind": HOST,
            "dir": folder,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 512,
            "volume.max": 64,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": f"{folder}/filer.sock",
            "s3": "true",
            "s3.config": f"{folder}/s3.json",
            "s3.iam": "false",
            "s3.localSocket": f"{folder}/s3.sock",
            "s3.port.iceberg": 0,
        }
        program = os.path.abspath(shutil.which(program) or program)
        command = [program, "-logtostderr", "server", *(f"-{name}={value}" for name, value in options.items())]
        with subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
            try:
                deadline = time.monotonic() + 90
                while not takes_writes(ports["s3.port"]):
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError("SeaweedFS did not start:\n" + Path(log.name).read_text()[-4000:])
                    time.sleep(0.3)
                yield ports["s3.port"]
            finally:
                process.kill()


def takes_writes(port: int) -> bool:
    """The first write makes a bucket."""
    with suppress(BaseError, OSError):
        for name in (PRIVATE, PUBLIC):
            bucket(port, name).put("ready", b"yes")
        return True
    return False


@dataclass
class Exchange:
    """A request, and how many bytes its reply had, headers included."""

    method: str
    target: str
    bytes: int = 0


class Proxy:
    """Runs in a process of its own, so that it does not compete with a client for Python's lock."""

    def __init__(self, upstream: int, delay: float) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("spawn")
        context.Process(target=serve, args=(theirs, upstream, delay), daemon=True).start()
        self.port: int = self.pipe.recv()

    def take(self) -> list[Exchange]:
        """What has passed since the last call."""
        self.pipe.send(None)
        return self.pipe.recv()


def serve(pipe: Connection, upstream: int, delay: float) -> None:
    listener = socket.create_server((HOST, 0), backlog=512)
    log: list[Exchange] = []

    def accept() -> None:
        while True:
            threading.Thread(target=relay, args=(listener.accept()[0], upstream, delay, log), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    pipe.send(listener.getsockname()[1])
    with suppress(EOFError):
        while pipe.recv() is None:
            pipe.send([log.pop(0) for _ in range(len(log))])


def relay(client: socket.socket, upstream: int, delay: float, log: list[Exchange]) -> None:
    """Passes on requests. A client sends each only after the last reply has ended."""
    current = Exchange("", "")

    def pass_replies() -> None:
        buffer = memoryview(bytearray(1 << 20))
        with suppress(OSError):
            while count := server.recv_into(buffer):
                current.bytes += count
                client.sendall(buffer[:count])
            client.shutdown(socket.SHUT_RDWR)

    with client, socket.create_connection((HOST, upstream)) as server, suppress(OSError):
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=pass_replies, daemon=True).start()
        lines: list[bytes] = []
        for line in (requests := client.makefile("rb")):
            lines.append(line)
            if line == b"\r\n":
                method, target, _ = lines[0].decode().split()
                log.append(current := Exchange(method, target))
                time.sleep(delay)
                server.sendall(b"".join(lines))
                length = re.search(rb"(?im)^content-length: (\d+)", b"".join(lines))
                server.sendall(requests.read(int(length[1]) if length else 0))
                lines.clear()
        server.shutdown(socket.SHUT_RDWR)
