#!/usr/bin/env python3
"""Print criterion's latest kernel results side by side, with querna's time over the best baseline's."""

from __future__ import annotations

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

Times = dict[str, float]


def load(folder: Path, pattern: str) -> dict[str, dict[str, Times]]:
    """Nanoseconds per element, or per call, in the fastest sample: the one that other load disturbed least."""
    groups: dict[str, dict[str, Times]] = defaultdict(lambda: defaultdict(dict))
    for path in sorted(folder.glob("*/*/*/new/benchmark.json")):
        benchmark = json.loads(path.read_text())
        if re.search(pattern, benchmark["full_id"]):
            samples = json.loads(path.with_name("sample.json").read_text())
            fastest = min(time / calls for time, calls in zip(samples["times"], samples["iters"]))
            elements = (benchmark["throughput"] or {}).get("Elements", 1)
            groups[benchmark["group_id"]][benchmark["value_str"]][benchmark["function_id"]] = fastest / elements
    return groups


def ratio(times: Times) -> float | None:
    """querna's slowest variant over the fastest baseline that does the same job."""
    ours = [time for name, time in times.items() if name.startswith("querna")]
    theirs = [time for name, time in times.items() if not name.startswith("querna") and name != "read"]
    return max(ours) / min(theirs) if ours and theirs else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for benchmark names")
    parser.add_argument("--results", type=Path, default=Path(__file__).parents[2] / "target" / "criterion")
    arguments = parser.parse_args()
    for group, cases in load(arguments.results, arguments.pattern).items():
        contenders = sorted({name for times in cases.values() for name in times})
        print(f"\n{group:32}", *(f"{name:>14}" for name in [*contenders, "ratio"]))
        for case, times in sorted(cases.items()):
            cells = [*map(times.get, contenders), ratio(times)]
            print(f"{case:32}", *(" " * 14 if cell is None else f"{cell:14.2f}" for cell in cells))
        if ratios := list(filter(None, map(ratio, cases.values()))):
            print(f"geometric mean of {len(ratios)} ratios: {geometric_mean(ratios):.2f}, worst: {max(ratios):.2f}")


if __name__ == "__main__":
    main()
