"""Breaks each request of reads and writes, on each cloud. What comes of it is the right result or a clean error."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass

from shell import Asked, Fault, Rule, Shell

PASSING: list[Fault] = [500, 429, "drop", "lose", "cut"]


@dataclass
class Output:
    """In it, `v` is one number in every row."""

    name: str
    rows: str
    options: str
    count: int

    def write(self, value: int) -> str:
        return f"COPY (SELECT {value} AS v, {self.rows}) TO '$/{self.name}' ({self.options});"

    def read(self) -> str:
        return f"SELECT count(*), min(v), max(v) FROM '$/{self.name}';"

    def holding(self, value: int) -> str:
        return f"{self.count},{value},{value}"


TABLE = Output("faults/table", "range AS p FROM range(2)", "FORMAT parquet, PARTITION_BY p, OVERWRITE", 2)
ARRAY = Output("faults/t.zarr", "range AS k FROM range(2)", "DIMS (k), CHUNKS (1), OVERWRITE", 2)
LONG = Output("faults/t.arrow", "repeat('x', 999) || range AS s FROM range(6000)", "FORMAT arrow", 6000)


def each_at_first(fault: Fault) -> Rule:
    """Breaks every request once, and lets it through when it comes again."""
    broken: set[tuple[object, ...]] = set()

    def rule(asked: Asked) -> Fault | None:
        request = (asked.method, asked.target, asked.headers["Range"], asked.body)
        broken.symmetric_difference_update([request])
        return fault if request in broken else None

    return rule


def only(number: int, fault: Fault) -> Rule:
    return lambda asked: fault if asked.number == number else None


def forget_lock(shell: Shell, output: Output) -> None:
    """Spares the next writer the wait for a lease."""
    for key in shell.cloud.client.keys(f"{output.name}/.querna-write"):
        if key.endswith("/lock"):
            with suppress(FileNotFoundError):
                shell.cloud.client.delete(key)


def passing(shell: Shell, _: str) -> None:
    for output in (TABLE, ARRAY, LONG):
        for value, fault in enumerate(PASSING):
            if output is ARRAY:
                # It is written by the same requests as the table, and read by others.
                shell.value(output.write(value))
            else:
                done, errors = shell.run(output.write(value), each_at_first(fault))
                # A server may forget an upload as soon as it is complete.
                assert done is not None or (fault in ("lose", "cut") and "NoSuchUpload" in errors), (fault, errors)
            found, errors = shell.run(output.read(), each_at_first(fault))
            assert found == output.holding(value), (output.name, fault, found, errors)


def lasting(shell: Shell, _: str) -> None:
    for output in (TABLE, LONG):
        shell.value(output.write(held := 0))
        for number in range(len(shell.requests)):
            done, errors = shell.run(output.write(number + 1), only(number, 400))
            assert done is not None or re.search(r"faults.*400 Bad Request", errors), errors
            is_committed = done is not None or "is committed" in errors
            held = number + 1 if is_committed else held
            assert shell.value(output.read()) == output.holding(held), (output.name, number, errors)
            forget_lock(shell, output)
            if "is committed" in errors:
                shell.value(output.write(held))
    for output in (TABLE, ARRAY):
        right = shell.value(output.read())
        for number in range(len(shell.requests)):
            found, errors = shell.run(output.read(), only(number, 400))
            assert found == right or (found is None and "400 Bad Request" in errors), (number, found, errors)


def kills(shell: Shell, _: str) -> None:
    """A writer is killed just before its commit, and the next halfway through putting its chunks in place."""

    def killing(part: str) -> Rule:
        def rule(asked: Asked) -> Fault | None:
            if asked.method in ("PUT", "POST") and part in asked.target.replace("%2F", "/"):
                shell.process.kill()
                return "drop"
            return None

        return rule

    shell.value(ARRAY.write(1))
    for value, part, left in [(2, "journal", 1), (3, "v/c/1", 3)]:
        shell.run("SET http_timeout = '1s';" + ARRAY.write(value), killing(part))
        assert shell.process.returncode < 0 and shell.value(ARRAY.read()) == ARRAY.holding(left)
    assert f"{ARRAY.name}/zarr.json" not in shell.cloud.client.keys(ARRAY.name)
    shell.error(ARRAY.write(4).replace(", OVERWRITE", ""), "OVERWRITE replaces it")
    keys = shell.cloud.client.keys(ARRAY.name)
    assert f"{ARRAY.name}/zarr.json" in keys and not any(".querna-" in key for key in keys), keys
    assert shell.value(ARRAY.read()) == ARRAY.holding(3)
