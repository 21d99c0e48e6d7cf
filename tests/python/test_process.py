"""Threads, Ctrl-C and fork. What could hang runs in a process of its own."""

import concurrent.futures
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest

import querna

ENDLESS = "SELECT max(range % 7) FROM range(1000000000000000)"
#: Its stream starts at once, and never gives a row.
BARREN = "FROM range(1000000000000000) WHERE range % 7 + range % 5 > 99"


def run(program: str) -> str:
    return subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120)


def test_ctrl_c_stops_each_way_of_running(tmp_path: Path) -> None:
    ways = [
        f"session.sql({ENDLESS!r}).collect()",
        f"session.sql('CREATE TABLE t AS ' + {ENDLESS!r})",
        f"session.sql({ENDLESS!r}).write({str(tmp_path / 'out.csv')!r})",
        f"session.sql({ENDLESS!r}).stream()",
        f"repr(session.sql({ENDLESS!r}))",
        f"pyarrow.table(session.sql({BARREN!r}))",
        f"next(session.sql({BARREN!r}).stream())",
        f"pyarrow.table(session.sql({BARREN!r}).stream())",
        "pyarrow.table(session.sql('FROM range(1000000000000000) WHERE range % 100000 = 0').stream())",
    ]
    program = f"""
import os, signal, threading, time, pyarrow, querna
signal.signal(signal.SIGINT, signal.default_int_handler)
session = querna.Session(threads=2)
for way in {ways!r}:
    try:
        # The timer can fire only if the query lets go of the GIL.
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            eval(way)
        except Exception as error:
            # A consumer makes its own exception, and a program that swallows it must still stop.
            assert "stopped by KeyboardInterrupt" in str(error), error
            time.sleep(0)
    except KeyboardInterrupt:
        print(session.sql("SELECT 1").item(), session.table_names())
"""
    assert run(program) == "1 []\n" * len(ways)


def test_another_thread_can_interrupt(session: querna.Session) -> None:
    with concurrent.futures.ThreadPoolExecutor() as pool:
        query = pool.submit(session.sql(ENDLESS).collect)
        while concurrent.futures.wait([query], timeout=0.02).not_done:
            session.interrupt()
    with pytest.raises(querna.CancelledError):
        query.result()


def test_threads_share_a_session(session: querna.Session) -> None:
    def work(number: int) -> int:
        session.register("shared", pa.table({"x": pa.array(range(10)).to_numpy()}))
        return session.sql("SELECT sum(x) + ? FROM shared", [number]).item()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(100))) == [45 + number for number in range(100)]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_session_survives_a_fork() -> None:
    program = """
import multiprocessing, querna
session = querna.Session(threads=2)
session.sql("CREATE TABLE t AS FROM range(1000000)")
frame = session.sql("SELECT sum(range) FROM t")
def total(_):
    return frame.item()
first = total(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print({first, *pool.map(total, range(4)), total(0)})
"""
    assert run(program) == f"{{{sum(range(1_000_000))}}}\n"


def test_a_notebook_shows_progress_and_takes_it_down(monkeypatch):
    shown = []
    handle = SimpleNamespace(update=lambda bar, raw: shown.append(bar["text/html"]))
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None)))
    monkeypatch.setitem(
        sys.modules, "IPython.display", SimpleNamespace(display=lambda bar, **_: handle.update(bar, True) or handle)
    )
    monkeypatch.setattr("querna._display.ProgressBar.DELAY", 0)
    with pytest.raises(querna.CancelledError):
        querna.Session(timeout="1s").sql("SELECT max(range % 7) FROM range(1000000000000000)").rows()
    assert shown[0].startswith("<progress") and shown[-1] == ""
