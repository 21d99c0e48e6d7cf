"""querna's shell, which reaches a cloud through a proxy that shows each request and breaks those that it is told to."""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

from clouds import Cloud
from servers import HOST

# A status to answer with, or when to hang up: at once, once the server has done its work, or within its reply.
Fault = int | Literal["drop", "lose", "cut"]


@dataclass
class Asked:
    # Counted from the start of the shell.
    number: int
    method: str
    target: str
    headers: Message
    body: bytes


Rule = Callable[[Asked], Fault | None]


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, answer: Callable[[Handler, bytes], None]) -> None:
        super().__init__((HOST, 0), Handler)
        self.answer, self.url = answer, f"http://{HOST}:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        """A client hangs up on the requests that it no longer needs."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) == length:
            self.server.answer(self, body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def reply(self, status: int, body: bytes, headers: dict[str, str] | None = None) -> None:
        self.send_response_only(status)
        for name, value in {"content-length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_: Any) -> None:
        pass


class Shell:
    """In its SQL, `$` stands for the private bucket."""

    def __init__(self, query: str, cloud: Cloud) -> None:
        self.query, self.cloud, self.lock = query, cloud, threading.Lock()
        self.requests: list[Asked] = []
        self.rule: Rule | None = None
        self.process: subprocess.Popen[str]
        self.url = Server(self.relay).url

    def relay(self, client: Handler, body: bytes) -> None:
        with self.lock:
            self.requests.append(asked := Asked(len(self.requests), client.command, client.path, client.headers, body))
            fault = self.rule(asked) if self.rule else None
        client.close_connection = isinstance(fault, str)
        if isinstance(fault, int):
            # As a cloud's does, the refusal quotes the request.
            client.reply(fault, f"{client.path}\n{client.headers}".encode())
        elif fault != "drop":
            server = HTTPConnection(HOST, self.cloud.port)
            server.request(client.command, client.path, body or None, dict(client.headers))
            response = server.getresponse()
            contents, headers = response.read(), {name.lower(): value for name, value in response.getheaders()}
            server.close()
            headers.setdefault("content-length", str(len(contents)))
            headers = {
                name: value for name, value in headers.items() if name not in ("connection", "transfer-encoding")
            }
            if fault is None or (fault == "cut" and contents):
                client.reply(response.status, contents[: len(contents) // 2] if fault else contents, headers)

    def run(
        self, sql: str, rule: Rule | None = None, variables: dict[str, str] | None = None
    ) -> tuple[str | None, str]:
        """The last line of the output, or None if it failed, and the errors."""
        given = self.cloud.variables if variables is None else variables
        # Even a client that wrongly asked a real cloud, or for a machine's identity, would reach only the proxy.
        metadata = dict.fromkeys(["AWS_METADATA_ENDPOINT", "IDENTITY_ENDPOINT", "HTTPS_PROXY"], self.url)
        metadata |= dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], self.url.removeprefix("http://"))
        environment = {**os.environ, **metadata, **{name: it.replace("{}", self.url) for name, it in given.items()}}
        self.requests, self.rule, pipe = [], rule, subprocess.PIPE
        command = [self.query, "--format", "csv", "--bail"]
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, text=True)
        output, errors = self.process.communicate(sql.replace("$", self.cloud.root), timeout=300)
        assert "panicked" not in errors, errors
        return ("\n" + output).splitlines()[-1] if self.process.returncode == 0 else None, errors

    def value(self, sql: str, variables: dict[str, str] | None = None) -> str:
        found, errors = self.run(sql, variables=variables)
        assert found is not None, (self.cloud.root, sql, errors)
        return found

    def error(self, sql: str, cause: str, variables: dict[str, str] | None = None) -> str:
        found, errors = self.run(sql, variables=variables)
        assert found is None and cause in errors, (self.cloud.root, sql, found, errors)
        return errors
