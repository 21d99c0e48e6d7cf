"""Reads and writes on SeaweedFS, Azurite and an emulator of Google's store, with faults and with each kind of key."""

from __future__ import annotations

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context

import clouds
import exports
import faults
import identities
from servers import PUBLIC, bucket, forget_surroundings, seaweed
from shell import Shell

CLOUDS = {"amazon": identities.amazon, "google": identities.google, "azure": identities.azure}


def check_cloud(name: str, arguments: argparse.Namespace) -> None:
    with ExitStack() as running:
        if name == "amazon":
            cloud = clouds.amazon(running.enter_context(seaweed(arguments.weed)))
            bucket(cloud.port, PUBLIC).put("open.csv", b"a\n1\n2\n")
        else:
            cloud = running.enter_context(clouds.google() if name == "google" else clouds.azure(arguments.azurite))
        shell, scratch = Shell(arguments.query, cloud), running.enter_context(tempfile.TemporaryDirectory())
        written = [exports.files, exports.folders, exports.large, exports.arrays, exports.absences]
        for check in [*written, CLOUDS[name], faults.passing, faults.lasting, faults.kills]:
            start = time.monotonic()
            check(shell, scratch)
            print(f"{time.monotonic() - start:5.1f} s  {name}: {check.__module__}.{check.__name__}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--query", required=True, help="querna's shell")
    parser.add_argument("--weed", required=True, help="SeaweedFS's program")
    parser.add_argument("--azurite", required=True, help="Azurite's program azurite-blob")
    parser.add_argument("--cloud", action="append", choices=list(CLOUDS), help="all, if none is named")
    arguments = parser.parse_args()
    forget_surroundings()
    # Much of the time goes into pauses between attempts.
    with ProcessPoolExecutor(len(CLOUDS), get_context("spawn")) as pool:
        for outcome in [pool.submit(check_cloud, name, arguments) for name in arguments.cloud or CLOUDS]:
            outcome.result()
    print("All that was written and read is right.")


if __name__ == "__main__":
    main()
