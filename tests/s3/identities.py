"""Credentials are found where each cloud's own tools keep them, go only to their own server, and show in no message."""

from __future__ import annotations

import base64
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from clouds import ACCOUNT, ACCOUNT_KEY, shared_access
from servers import KEY, PRIVATE, PUBLIC, SECRET
from shell import Asked, Handler, Server, Shell

COUNT = "SELECT count(*) FROM '$/files/t.parquet';"
EXPORT = "COPY (SELECT 1 AS p, 1 AS v) TO '$/signed' (FORMAT parquet, PARTITION_BY p, OVERWRITE);"


def put(path: Path, text: str) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return str(path)


def program(home: Path, name: str, arguments: str, printed: dict[str, Any]) -> dict[str, str]:
    """Stands in for a cloud's tool, and counts its runs. Gives the variable that finds it."""
    script = (
        f"#!/bin/sh\necho >> {home}/runs\necho '{json.dumps(printed)}'\ncase \"$*\" in {arguments}) ;; *) exit 1; esac"
    )
    os.chmod(put(home / "bin" / name, script), 0o755)
    return {"PATH": f"{home}/bin:/usr/bin:/bin"}


def tokens(shell: Shell) -> set[str | None]:
    return {request.headers["Authorization"] for request in shell.requests}


def refusing_tokens(asked: Asked) -> int | None:
    return 401 if asked.headers["Authorization"] else None


def issuer(token: str) -> tuple[str, list[str]]:
    """A server that gives this token to all, and what it has been asked."""
    asked = []

    def answer(client: Handler, body: bytes) -> None:
        asked.append(f"{client.path} {body.decode()}")
        client.reply(200, json.dumps({"access_token": token, "expires_in": 3600, "expires_on": "4102444800"}).encode())

    return Server(answer).url, asked


def amazon(shell: Shell, scratch: str) -> None:
    home, keys = Path(scratch, "aws"), f"aws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    put(home / ".aws/credentials", f"[default]\n{keys}[work]\n{keys}[wrong]\n{keys.replace('secret+', 'hush')}")
    profiles = {"work": "region = eu-north-1", "process": "credential_process = aws give 'a b'", "wrong": ""}
    profiles |= {"sso": "sso_session = own", "broken": "credential_process = aws fail"}
    sections = {"default": "", **{f"profile {name}": text for name, text in profiles.items()}}
    put(home / ".aws/config", "".join(f"[{name}]\nendpoint_url = {shell.url}\n{it}\n" for name, it in sections.items()))
    printed = {"Version": 1, "AccessKeyId": KEY, "SecretAccessKey": SECRET, "Expiration": "2100-01-01T00:00:00+00:00"}
    by_profile = {"HOME": str(home), **program(home, "aws", "'give a b'|'configure export-credentials'*=sso", printed)}
    by_variable = {**by_profile, "AWS_ENDPOINT_URL": "{}"}

    assert shell.value(COUNT, by_profile) == "3000"
    assert shell.value(COUNT, {**by_profile, "AWS_PROFILE": "work"}) == "3000"
    assert all("/eu-north-1/s3/" in str(token) for token in tokens(shell))
    for name in ("process", "sso"):
        shell.value(f"SET s3_profile = '{name}'; {EXPORT}", by_variable)
    assert (home / "runs").read_text() == "\n\n"
    # A variable's keys win over a profile that a variable names, but not over one that a setting does.
    assert shell.value(COUNT, {**by_variable, **shell.cloud.variables, "AWS_PROFILE": "wrong"}) == "3000"
    errors = shell.error(f"SET s3_profile = 'wrong'; {COUNT}", "403", {**by_variable, **shell.cloud.variables})
    errors += shell.error(COUNT, "credential_process failed", {**by_variable, "AWS_PROFILE": "broken"})
    errors += shell.error(COUNT, 'no AWS profile named "none"', {**by_variable, "AWS_PROFILE": "none"})
    assert "of-this-test" not in errors, errors

    # A default profile that the server does not know shuts nobody out of a public bucket.
    stranger = put(home / "stranger", f"[default]\n{keys.replace(KEY, 'other')}")
    by_stranger = {**by_variable, "AWS_SHARED_CREDENTIALS_FILE": stranger}
    assert shell.value(f"SELECT count(*) FROM 's3://{PUBLIC}/open*.csv'", by_stranger) == "2"
    shell.error(COUNT, "403", by_stranger)


def google(shell: Shell, scratch: str) -> None:
    home, endpoint = Path(scratch, "google"), f"SET gcs_endpoint = '{shell.url}';"
    key = subprocess.run(["openssl", "genpkey", "-algorithm", "RSA"], capture_output=True, text=True, check=True).stdout
    account = {"type": "service_account", "client_email": "a@test", "private_key_id": "1", "private_key": key}
    file = put(home / ".config/gcloud/application_default_credentials.json", json.dumps(account))
    for variables in ({"HOME": str(home)}, {"GOOGLE_APPLICATION_CREDENTIALS": file}):
        assert shell.value(endpoint + COUNT, variables) == "3000"
        [token] = tokens(shell)
        head, claims, signature = str(token).removeprefix("Bearer ").split(".")
        assert json.loads(base64.urlsafe_b64decode(claims + "=="))["iss"] == "a@test"
        sign = ["openssl", "dgst", "-sha256", "-sign", put(home / "key.pem", key)]
        expected = subprocess.run(sign, input=f"{head}.{claims}".encode(), capture_output=True, check=True).stdout
        assert base64.urlsafe_b64decode(signature + "==") == expected

    server, asked = issuer("of-the-machine")
    machine = dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], server.removeprefix("http://"))
    for settings, variables, token in [
        ("", {**shell.cloud.variables, "HOME": str(home)}, None),
        (endpoint, machine, None),
        (endpoint + "SET gcs_credentials = 'anonymous';", {"HOME": str(home)}, None),
        (endpoint + "SET gcs_token = 'own';", {"HOME": str(home)}, "Bearer own"),
        (endpoint, {"CLOUDSDK_AUTH_ACCESS_TOKEN": "given"}, "Bearer given"),
    ]:
        assert shell.value(settings + COUNT, variables) == "3000" and tokens(shell) == {token} and not asked, settings
    shell.value(endpoint + "SET gcs_credentials = 'instance';" + COUNT, machine)
    assert tokens(shell) == {"Bearer of-the-machine"}
    federated = put(home / "federated.json", json.dumps({"type": "external_account", "client_secret": "hush"}))
    assert "hush" not in shell.error(
        endpoint + COUNT, "external_account", {"GOOGLE_APPLICATION_CREDENTIALS": federated}
    )


def azure(shell: Shell, scratch: str) -> None:
    home = Path(scratch, "azure")
    account = {"AZURE_STORAGE_ACCOUNT": ACCOUNT, "AZURE_STORAGE_SERVICE_ENDPOINT": f"{{}}/{ACCOUNT}"}
    host = f"{ACCOUNT}.dfs.core.windows.net"
    for root in (
        f"abfss://{PRIVATE}@{host}",
        f"wasbs://{PRIVATE}@{host.replace('dfs', 'blob')}",
        f"az://{host}/{PRIVATE}",
    ):
        assert shell.value(COUNT.replace("$", root), {**account, "AZURE_STORAGE_KEY": ACCOUNT_KEY}) == "3000"
    shell.value(EXPORT.replace("$", f"abfss://{PRIVATE}@{host}"))
    assert shell.value(
        f"SELECT filename FROM read_parquet('abfss://{PRIVATE}@{host}/signed', filename => true)"
    ).startswith(f"abfss://{PRIVATE}@{host}/signed/p=1/")
    connection = f"BlobEndpoint={shell.url}/{ACCOUNT};SharedAccessSignature={shared_access('rwdlc')}"
    shell.value(f"SET azure_storage_connection_string = '{connection}'; {EXPORT}", {})
    reader = {**account, "AZURE_STORAGE_SAS_TOKEN": "?" + shared_access("rl")}
    assert shell.value(COUNT, reader) == "3000"
    assert "sig=" not in shell.error(EXPORT, "403", reader)
    assert "hush" not in shell.error(COUNT, "malformed", {**account, "AZURE_STORAGE_KEY": "hush!"})
    shell.error(COUNT, "to a request with no credentials", account)
    shell.error("FROM 'az://missing/t.csv'", "ContainerNotFound")

    # Azurite checks no token over plain HTTP. Each is seen and refused, and the public container is then read without.
    public, (server, asked) = f"SELECT count(*) FROM 'az://{PUBLIC}/open*.csv'", issuer("issued")
    identity = {**account, "AZURE_TENANT_ID": "t", "AZURE_CLIENT_ID": "c", "AZURE_AUTHORITY_HOST": server}
    assert (
        shell.value(public, {**identity, "IDENTITY_ENDPOINT": server}) == "2" and tokens(shell) == {None} and not asked
    )
    put(home / ".azure/azureProfile.json", json.dumps({"subscriptions": [{"tenantId": "t"}]}))
    login = {"HOME": str(home), **program(home, "az", "'account get-access-token'*", {"accessToken": "of-login"})}
    for settings, variables, token, proof in [
        ("", {"AZURE_CLIENT_SECRET": "hush"}, "issued", "client_secret=hush"),
        ("", {"AZURE_FEDERATED_TOKEN_FILE": put(home / "token", "of-pod")}, "issued", "client_assertion=of-pod"),
        ("SET azure_credentials = 'instance';", {"IDENTITY_ENDPOINT": server}, "issued", "client_id=c"),
        ("", login, "of-login", ""),
    ]:
        asked.clear()
        found, errors = shell.run(settings + public, refusing_tokens, {**identity, **variables})
        assert found == "2", errors
        assert tokens(shell) == {f"Bearer {token}", None} and proof in "".join(asked), (tokens(shell), asked)
