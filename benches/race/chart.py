#!/usr/bin/env python3
"""Draws each query's ratio from the printed output of the races: chart.py docs/races.svg < races.txt"""

from __future__ import annotations

import re
import statistics
import sys

from matplotlib import rcParams
from matplotlib.figure import Figure

TICKS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2]


def ratios_by_suite(output: str) -> dict[str, list[float]]:
    parts = re.findall(r"^== (\S+)\n(.*?)^all right", output, re.DOTALL | re.MULTILINE)
    return {suite: [float(ratio) for ratio in re.findall(r"(\d+\.\d+)x\b", rows)] for suite, rows in parts}


def draw(suites: dict[str, list[float]]) -> Figure:
    figure = Figure(figsize=(7.5, 0.6 + 0.4 * len(suites)), layout="constrained")
    axes = figure.subplots()
    for row, ratios in enumerate(suites.values()):
        mean = statistics.geometric_mean(ratios)
        axes.plot(ratios, [row] * len(ratios), "o", color="#2a6fb0", alpha=0.45, markeredgewidth=0)
        axes.plot([mean, mean], [row - 0.3, row + 0.3], color="black")
    axes.axvline(1, color="#b03a2a", linewidth=1)
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
    axes.minorticks_off()
    axes.set_yticks(range(len(suites)), list(suites))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("querna's time over the fastest peer's: each query, and the geometric mean")
    return figure


if __name__ == "__main__":
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "querna"})
    draw(ratios_by_suite(sys.stdin.read())).savefig(sys.argv[1], metadata={"Date": None})
