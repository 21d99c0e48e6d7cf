#!/usr/bin/env python3
"""Tries the shell with kills, full disks, damaged files, very large statements and timeouts. It needs only Linux.

    benches/robustness.py target/release/query [kills] [full] [damage] [sizes] [stops]

Each trial works in a temporary folder. The exit status is 1 if any finds a fault.
"""

import argparse
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ARRAY_SAMPLES = Path(__file__).parent.parent / "crates/querna-arrays/tests/data"
MOST_MEMORY = 2 << 30
MOST_SECONDS = 20

WRITERS = {
    "t.parquet": "FORMAT parquet",
    "t.csv": "FORMAT csv",
    "t.json": "FORMAT json",
    "t.arrow": "FORMAT arrow",
    "parts": "FORMAT parquet, PARTITION_BY (p), OVERWRITE",
    "buckets": "FORMAT parquet, BUCKET_BY (k), BUCKETS 8, OVERWRITE",
    "t.h5": "FORMAT hdf5, DIMS (k), CHUNKS (2000)",
    "t.zarr": "FORMAT zarr, DIMS (k), CHUNKS (2000), OVERWRITE",
}
WRITTEN_ROWS = 20_000

FLAT = """range AS k, range / 7 AS f, CASE WHEN range % 5 > 0 THEN 'a longer text ' || range % 9 END AS s,
    range % 2 = 0 AS b, DATE '2024-01-01' + range::INT AS d, (range / 4)::DECIMAL(9, 2) AS m"""
NESTED = FLAT + ", [range, NULL] AS l, {'x': range, 'y': 'z'} AS r"
# For each format: the name, columns and options of the samples that the shell writes, and a glob of the others.
SAMPLES: dict[str, tuple[list[tuple[str, str, str]], str | None]] = {
    "parquet": (
        [
            (f"{codec}.parquet", NESTED, f"COMPRESSION {codec}, ROW_GROUP_SIZE 100")
            for codec in ("uncompressed", "snappy", "zstd", "gzip", "lz4", "brotli")
        ],
        None,
    ),
    "arrow": ([(f"{codec}.arrow", NESTED, f"COMPRESSION {codec}") for codec in ("uncompressed", "lz4", "zstd")], None),
    "csv": ([(name, FLAT, "FORMAT csv") for name in ("t.csv", "t.tsv", "t.csv.gz", "t.csv.zst")], None),
    "json": (
        [("t.json", NESTED, "ARRAY true"), ("t.jsonl", NESTED, "ARRAY false"), ("t.json.gz", NESTED, "ARRAY false")],
        None,
    ),
    "hdf5": ([("t.h5", FLAT, "DIMS (k), CHUNKS (64)")], "*.[hn][5c]"),
    "zarr": ([("t.zarr", FLAT, "DIMS (k), CHUNKS (64)")], "*.zarr.zip"),
}

MOST_LATENESS = 0.1
STOPPED_TABLES = """
    CREATE TABLE t AS SELECT range AS k, range * 7919 % 5000011 AS r, range % 100 AS g, sin(range) AS x,
        'a rather long text ' || range * 7919 % 5000011 AS s FROM range(5000000);
    CREATE TABLE u AS SELECT k, repeat(s, 10) AS long, repeat('/', 60) || s AS path, [r, k] AS l FROM t LIMIT 1000000"""
STOPPED_QUERIES = {
    "sort": "FROM t ORDER BY x OFFSET 4999999",
    "sort by text": "FROM t ORDER BY s OFFSET 4999999",
    "sort by texts that start alike": "SELECT k FROM u ORDER BY path OFFSET 999999",
    "sort by lists": "SELECT k FROM u ORDER BY l OFFSET 999999",
    "group-by": "SELECT max(n) FROM (SELECT s, count(*) AS n FROM t GROUP BY s)",
    "distinct count": "SELECT count(DISTINCT s) FROM t",
    "median": "SELECT median(x), mode(g) FROM t",
    "ordered aggregate": "SELECT length(string_agg(s ORDER BY x)) FROM t WHERE k < 2000000",
    "join": "SELECT max(a.x + b.x) FROM t a FULL JOIN t b USING (s)",
    "range join": "SELECT max(b.k) FROM u a ASOF JOIN u b ON a.k > b.k",
    "rank": "SELECT max(n) FROM (SELECT rank() OVER (PARTITION BY g ORDER BY x) AS n FROM t)",
    "moving maximum": "SELECT min(n) FROM (SELECT max(x) OVER (ORDER BY r ROWS 1000 PRECEDING) AS n FROM t)",
    "moving median": "SELECT min(n) FROM (SELECT median(l[1]) OVER (ORDER BY k ROWS 1000 PRECEDING) AS n FROM u)",
    "costly function": "SELECT max(levenshtein(long, reverse(long))) FROM (FROM u LIMIT 8000)",
    "many functions": f"SELECT max({'md5(' * 190}s{')' * 190}) FROM (FROM t LIMIT 8000)",
    "costly pattern": f"SELECT max(repeat('a', 999) || s LIKE '%{'a_' * 40}b') FROM (FROM t LIMIT 8000)",
    "Parquet export": "COPY t TO 'stopped.parquet' (COMPRESSION zstd)",
    "CSV export": "COPY (FROM t LIMIT 500000) TO 'stopped.csv.gz'",
    "Zarr export": "COPY (SELECT r, x FROM t) TO 'stopped.zarr' (DIMS (r), OVERWRITE)",
    "load": "CREATE OR REPLACE TABLE loaded AS FROM 'stopped.parquet'",
}


@dataclass
class Trial:
    binary: Path
    folder: Path
    arguments: argparse.Namespace
    chance: random.Random

    def start(self, sql: str, most_file_bytes: int = resource.RLIM_INFINITY) -> subprocess.Popen[str]:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
            resource.setrlimit(resource.RLIMIT_FSIZE, (most_file_bytes, most_file_bytes))
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

        script = self.folder / "script.sql"
        script.write_text(sql)
        return subprocess.Popen(
            [self.binary, "--format", "csv", "--threads", "2", "--backend", "cpu", "-f", script],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            preexec_fn=limit,  # noqa: PLW1509 - this script has one thread
        )

    def run(self, sql: str, most_file_bytes: int = resource.RLIM_INFINITY) -> tuple[int, str, str]:
        """The exit status, the output and the errors."""
        with self.start(sql, most_file_bytes) as shell:
            try:
                output, errors = shell.communicate(timeout=MOST_SECONDS)
            except subprocess.TimeoutExpired:
                shell.kill()
                return -1, "", f"no answer in {MOST_SECONDS} s"
        return shell.returncode, output, errors

    def answer(self, sql: str) -> str:
        """The last line of the result, or what went wrong."""
        status, output, errors = self.run(sql)
        return output.strip().rpartition("\n")[2] if status == 0 else f"status {status}: {errors[:200]}"

    def version(self, name: str) -> str:
        return self.answer(f"SELECT count(*), count(DISTINCT k), min(v), max(v) FROM '{name}'")


def copy(name: str, version: int) -> str:
    rows = f"SELECT range AS k, range % 8 AS p, range * 7919 % 100003 AS x, {version} AS v FROM range({WRITTEN_ROWS})"
    return f"COPY ({rows}) TO '{name}' ({WRITERS[name]});"


def whole(version: int) -> str:
    return f"{WRITTEN_ROWS},{WRITTEN_ROWS},{version},{version}"


def kills(trial: Trial) -> Iterator[str]:
    """Kills a shell that replaces its output again and again. One whole version must be left."""
    for name in WRITERS:
        start = time.monotonic()
        trial.run(copy(name, 0))
        seconds, left = time.monotonic() - start, Counter[str]()
        before = whole(0)
        for kill in range(trial.arguments.kills // len(WRITERS)):
            versions = range(100 * kill + 1, 100 * kill + 100)
            with trial.start("\n".join(copy(name, version) for version in versions)) as shell:
                time.sleep(trial.chance.uniform(0, 2 * seconds))
                shell.kill()
            found = trial.version(name)
            if found != before and found not in map(whole, versions):
                yield f"{name} after a kill: {found}"
            left["old" if found == before else "new"] += 1
            before = found
        print(f"kills, {name}: {left['old']} left the old output and {left['new']} a new one")


def full(trial: Trial) -> Iterator[str]:
    """Lets writes fail at each of many sizes, as on a full disk. The old output must be left, and nothing else."""
    for name in WRITERS:
        trial.run(copy(name, 0))
        version, failures = 0, 0
        for power in range(0, 22, 2):
            status, _, errors = trial.run(copy(name, power + 1), most_file_bytes=1 << power)
            version, failures = (power + 1, failures) if status == 0 else (version, failures + 1)
            found, litter = trial.version(name), list(trial.folder.glob(".querna-*"))
            if found != whole(version) or litter or status != 0 and (status != 1 or name not in errors):
                yield f"{name} with files of {1 << power} bytes: status {status}, {errors[:200]!r}, {found}, {litter}"
        print(f"full, {name}: {failures} writes failed")


def damaged(original: bytes, chance: random.Random) -> bytes:
    data = bytearray(original)
    if not data or chance.random() < 0.1:
        return original[: chance.randint(0, len(data))]
    for _ in range(chance.choice([1, 1, 2, 4, 10])):
        # Long runs of zeros are unused space.
        places = (chance.randrange(len(data)) for _ in range(50))
        at = next((at for at in places if any(data[max(at - 7, 0) : at + 1])), 0)
        one = [bytes([byte]) for byte in (0, 0x7F, 0xFF, ord("9"), ord('"'), data[at] ^ 1, chance.randrange(256))]
        new = chance.choice([*one, b"\xff\xff\xff\x7f", b"\xff" * 8])
        data[at : at + len(new)] = new
    return bytes(data)


def samples(trial: Trial, kind: str) -> list[Path]:
    written, others = SAMPLES[kind]
    for name, columns, options in written:
        trial.run(f"COPY (SELECT {columns} FROM range(200)) TO '{name}' ({options})")
    paths = [trial.folder / name for name, _, _ in written]
    for other in sorted(ARRAY_SAMPLES.glob(others)) if others else []:
        paths.append(Path(shutil.copy(other, trial.folder)))
        if other.suffix == ".zip":
            # The checksums of a zip file would stop most damage before it reached a decoder.
            paths.append(trial.folder / other.stem)
            zipfile.ZipFile(other).extractall(paths[-1])
    return paths


def reads(trial: Trial, kind: str, name: str) -> str:
    """Statements that read all of a sample. A damaged shape may be valid and vast, so each has a LIMIT."""
    if kind not in ("hdf5", "zarr"):
        return f"FROM '{name}'; SELECT count(*), max(s), sum(k) FROM '{name}' WHERE f > 3 AND s <> 'x';"
    arrays = trial.run(f"SELECT name FROM arrays('{name}')")[1].splitlines()[1:]
    cells = "".join(f"FROM read_{kind}('{name}', '{array}') LIMIT 2000;\n" for array in arrays)
    return f"FROM arrays('{name}'); FROM attributes('{name}');\n{cells}"


def damage(trial: Trial) -> Iterator[str]:
    """Reads damaged copies of each format. None may crash, hang, or give an error of the engine's own."""
    for kind in trial.arguments.formats:
        paths, statuses, caught = samples(trial, kind), Counter[int](), 0
        scripts = {path: reads(trial, kind, path.name) for path in paths}
        for number in range(trial.arguments.copies):
            path = paths[number % len(paths)]
            file = trial.chance.choice(sorted(filter(Path.is_file, path.rglob("*")))) if path.is_dir() else path
            original = file.read_bytes()
            file.write_bytes(damaged(original, trial.chance))
            status, _, errors = trial.run(scripts[path])
            statuses[status] += 1
            caught += "panicked" in errors
            if status not in (0, 1) or "internal error" in errors.lower():
                if trial.arguments.keep:
                    kept = trial.arguments.keep / f"{number}-{path.name}"
                    shutil.copytree(path, kept, dirs_exist_ok=True) if path.is_dir() else shutil.copy(path, kept)
                signs = [line for line in errors.splitlines() if "internal error" in line.lower()]
                yield f"copy {number} of {path.name}: status {status}, {(signs or [errors[-200:]])[0]!r}"
            file.write_bytes(original)
        print(f"damage, {kind}: {statuses[0]} gave only answers, {statuses[1]} an error ({caught} from a caught panic)")


def large_statements(trial: Trial, scale: int) -> Iterator[tuple[str, str, str]]:
    """What is large, the SQL, and part of the last line of its result. A scale of 10 is the full size."""
    many, some, few = 10_000 * scale, 1_000 * scale, 5 * scale

    def each(template: str, count: int, separator: str = ", ") -> str:
        return separator.join(template.format(n=n, next=n + 1) for n in range(count))

    yield f"{many} brackets", f"SELECT {'(' * many}1{')' * many}", "status 1"
    rows = f"SELECT count(*) FROM range({2 * many}) x WHERE"
    yield f"IN, {many} numbers", f"{rows} x * 3 IN ({each('{n}', many)})", str((many + 2) // 3)
    yield f"IN, {many} texts", f"{rows} 'k' || x IN ({each(chr(39) + 'k{n}' + chr(39), many)})", str(many)
    yield f"VALUES, {many} rows", f"SELECT count(*) FROM (VALUES {each('({n}, {next})', many)})", str(many)
    wide = f"CREATE TABLE w AS SELECT {each('range + {n} AS c{n}', some)} FROM range(10);"
    yield f"{some} columns", f"{wide} FROM w ORDER BY c7", f",{some + 8}"
    yield f"{some} sums", f"{wide} SELECT {each('sum(c{n})', some)} FROM w GROUP BY c0 < 99", f",{10 * some + 35}"
    yield f"{some} columns, DISTINCT", f"{wide} SELECT DISTINCT * FROM w ORDER BY c0", f",{some + 8}"
    yield f"{some} columns, joined", f"{wide} FROM w a JOIN w b USING (c0) ORDER BY c0", f",{some + 8}"
    for name in ("w.parquet", "w.csv", "w.json", "w.arrow"):
        yield f"{some} columns, {name}", f"{wide} COPY w TO '{name}'; FROM '{name}'", f",{some + 8}"
    tables = "CREATE TABLE t AS SELECT range AS a, range AS b FROM range(1000); SELECT count(*) FROM"
    for shape, condition in ("chain", "t{n}.b = t{next}.a"), ("star", "t0.a = t{next}.a"):
        join = f"{tables} {each('t t{n}', few)} WHERE {each(condition, few - 1, ' AND ')}"
        yield f"a {shape} join of {few} tables", join, "1000"
    for suffix in ("parquet", "csv", "json", "arrow", "h5"):
        trial.run(f"COPY (SELECT 0 AS k, 2 AS v) TO 'one.{suffix}' {'(DIMS (k))' * (suffix == 'h5')}")
        (trial.folder / suffix).mkdir(exist_ok=True)
        for number in range(some):
            shutil.copy(trial.folder / f"one.{suffix}", trial.folder / suffix / f"{number}.{suffix}")
        yield f"{some} {suffix} files", f"SELECT sum(v) FROM '{suffix}/*.{suffix}'", str(2 * some)


def sizes(trial: Trial) -> Iterator[str]:
    """Runs each large statement at a fifth of its size and at full size. Time should grow about five times."""
    earlier: list[float] = []
    for scale in (2, 10):
        for number, (what, sql, expected) in enumerate(large_statements(trial, scale)):
            start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            found = trial.answer(sql)
            earlier.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start)
            if expected not in found:
                yield f"{what}: {found[-200:]}"
            if scale == 10:
                print(f"sizes, {what}: {earlier[-1]:.2f} s of CPU, {earlier[-1] / earlier[number]:.1f} times a fifth's")


def stops(trial: Trial) -> Iterator[str]:
    """Times out each kind of work at moments spread over its run. The shell must be free again within 100 ms."""
    command = [trial.binary, "--timer", "--backend", "cpu"]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=trial.folder, text=True, bufsize=1, **streams) as shell:  # type: ignore[call-overload]

        def seconds(sql: str) -> float:
            start = time.monotonic()
            print(f"{sql};", file=shell.stdin)
            reply = shell.stderr.readline()
            assert reply.startswith("time:") or "timeout" in reply, f"{sql}: {reply}"
            return time.monotonic() - start

        for statement in STOPPED_TABLES.split(";"):
            seconds(statement)
        for what, sql in STOPPED_QUERIES.items():
            seconds("RESET timeout")
            whole_run, lateness, count = seconds(sql), 0.0, trial.arguments.stops
            for timeout in (whole_run * (stop + trial.chance.random()) / count for stop in range(count)):
                seconds(f"SET timeout = '{timeout:.6f}s'")
                lateness = max(lateness, seconds(sql) - timeout)
            print(f"stops, {what}: at most {1000 * lateness:.0f} ms late, in a run of {1000 * whole_run:.0f} ms")
            if lateness > MOST_LATENESS:
                yield f"{what} went on for {1000 * lateness:.0f} ms after its timeout"


TRIALS: dict[str, Callable[[Trial], Iterator[str]]] = {
    trial.__name__: trial for trial in (kills, full, damage, sizes, stops)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("trials", nargs="*", help=f"some of {', '.join(TRIALS)}; all if left out")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--stops", type=int, default=8, help="timeouts for each kind of work")
    parser.add_argument("--copies", type=int, default=1000, help="damaged copies of each format")
    parser.add_argument("--formats", nargs="+", choices=SAMPLES, default=list(SAMPLES))
    parser.add_argument("--keep", type=Path, help="a folder for the damaged copies that cause a fault")
    arguments, faults = parser.parse_args(), 0
    if unknown := set(arguments.trials) - set(TRIALS):
        parser.error(f"there is no trial {unknown.pop()}")
    for name in arguments.trials or TRIALS:
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(arguments.binary.resolve(), Path(folder), arguments, random.Random(arguments.seed))
            for fault in TRIALS[name](trial):
                print(f"FAULT: {fault}", flush=True)
                faults += 1
    print(f"{faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
