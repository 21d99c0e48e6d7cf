#!/usr/bin/env python3
"""Times queries on sparse arrays of 10^12 cells, each in a new process, and checks their answers. It needs h5py and zarr.

benches/sparse.py target/release/query
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import zarr

SIDE, STORED_CHUNKS, MOST_SECONDS = 1_000_000, 20, 0.2
CIRCLE = "(y - 400000) * (y - 400000) + (x - 500000) * (x - 500000) < 300000::BIGINT * 300000"
Cells = tuple[np.ndarray, np.ndarray, np.ndarray]


def generate(folder: Path, name: str, chunk: tuple[int, int], seed: int) -> Cells:
    """Writes an array in both formats, and gives its stored cells. One chunk lies in the corner."""
    rng = np.random.default_rng(seed)
    store = zarr.open_group(folder / f"{name}.zarr", mode="w")
    array = store.create_array("v", shape=(SIDE, SIDE), chunks=chunk, dtype="f4", fill_value=0)
    corners = {(0, 0), *(tuple(rng.integers(SIDE // n) * n for n in chunk) for _ in range(STORED_CHUNKS - 1))}
    parts = []
    with h5py.File(folder / f"{name}.h5", "w") as file:
        dataset = file.create_dataset("v", (SIDE, SIDE), "f4", chunks=chunk, compression="gzip")
        for y, x in corners:
            where, values = np.s_[y : y + chunk[0], x : x + chunk[1]], rng.random(chunk, dtype="f4") + 0.5
            array[where] = dataset[where] = values
            parts.append((*(axis.ravel() for axis in np.mgrid[where]), values.ravel().astype("f8")))
    ys, xs, vs = map(np.concatenate, zip(*parts, strict=True))
    return ys, xs, vs


def jobs(a: Cells, b: Cells) -> dict[str, tuple[str, float]]:
    """Each query, and the first number of its answer."""
    y, x, v = a
    in_circle = (y - 400_000) ** 2 + (x - 500_000) ** 2 < 300_000**2
    _, own, other = np.intersect1d(y * SIDE + x, b[0] * SIDE + b[1], return_indices=True)
    blocks = "SELECT sum(v) AS total FROM a GROUP BY y // 100000, x // 100000"
    copy = "COPY (SELECT y, x, v * 2 AS v FROM a) TO 'out.zarr' (DIMS (y, x), OVERWRITE)"
    return {
        "top ten": ("SELECT v, y, x FROM a ORDER BY v DESC LIMIT 10", v.max()),
        "median": ("SELECT median(v) FROM a", 0),
        "mode": ("SELECT mode(v) FROM a", 0),
        "SUMMARIZE": ("SELECT max::DOUBLE FROM (SUMMARIZE a) WHERE column_name = 'v'", v.max()),
        "arg_max": ("SELECT arg_max(y, v), arg_max(x, v) FROM a", y[v.argmax()]),
        "centroid": ("SELECT sum(y * v::DOUBLE) / sum(v), sum(x * v::DOUBLE) / sum(v) FROM a", (y * v).sum() / v.sum()),
        "blocks": (f"SELECT sum(total) FROM ({blocks})", v.sum()),
        "circle": (f"SELECT sum(v) FROM a WHERE {CIRCLE}", v[in_circle].sum()),
        "cross": ("SELECT sum(v) FROM a WHERE y = 3 OR x = 5", v[(y == 3) | (x == 5)].sum()),
        "largest coordinates": ("SELECT max(y), max(x) FROM a", SIDE - 1),
        "NOT IN": (
            "SELECT count(*) FROM range(5) WHERE range NOT IN (SELECT v FROM a)",
            5 - np.isin(range(5), [0, *v]).sum(),
        ),
        "join": ("SELECT sum(a.v * b.v) FROM a JOIN b USING (y, x)", (v[own] * b[2][other]).sum()),
        "copy": (f"{copy}; SELECT sum(v) FROM 'out.zarr'", 2 * v.sum()),
    }


def main() -> int:
    shell, misses = Path(sys.argv[1]).resolve(), 0
    with tempfile.TemporaryDirectory() as folder:
        a, b = generate(Path(folder), "a", (250, 250), 1), generate(Path(folder), "b", (50, 1000), 2)
        print(f"{'ms':20}{'zarr':>8}{'hdf5':>8}")
        for name, (sql, expected) in jobs(a, b).items():
            line = f"{name:20}"
            for extension in ("zarr", "h5"):
                views = "".join(
                    f"CREATE VIEW {v} AS SELECT dim_0 AS y, dim_1 AS x, v FROM '{v}.{extension}';" for v in "ab"
                )
                command = [str(shell), "--format", "csv", "-c", f"SET timeout = '5s'; {views} {sql}"]
                began = time.perf_counter()
                run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
                seconds = time.perf_counter() - began
                is_right = run.returncode == 0 and np.isclose(float(run.stdout.splitlines()[1].split(",")[0]), expected)
                misses += not is_right or seconds > MOST_SECONDS
                line += f"{seconds * 1e3:8.0f}" + ("" if is_right else f" WRONG {run.stdout}{run.stderr}")
            print(line, flush=True)
    print(f"{misses} missed")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
