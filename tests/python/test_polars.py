"""Lines that a user of Polars types, on both libraries."""

import math
from datetime import date, datetime, timedelta
from pathlib import Path

import polars
import pytest

import querna

LINES = [line for line in Path(__file__).with_name("polars_lines.txt").read_text().splitlines() if line[0] != "#"]

MAIN = polars.DataFrame(
    {
        "id": [1, 2, 3, 4, 5, 6],
        "name": ["ab", "c", "ab", None, "c", "ab"],
        "n": [1, -7, 4, 2, None, 4],
        "x": [0.5, None, math.nan, 2.5, -1.75, 8.0],
        "y": [2.5, -1.25, 0.5, 3.5, 10.0, 1.15],
        "flag": [True, False, None, True, True, False],
        "text": ["Hello world", "  straße 12 ", "", None, "a.b", "héllo 7 8"],
        "digits": ["12", "-3", "x", None, "007", "12345"],
        "day": [date(2024, 3, 31), date(2023, 1, 1), date(2024, 2, 29), None, date(1969, 12, 31), date(2024, 1, 31)],
        "at": [datetime(2024, 1, 1, 7) + timedelta(minutes=777 * n, microseconds=1_234_567 * n) for n in range(6)],
        "tags": [["x"], ["y", "x", "y"], None, [], ["z", None], ["x", "w"]],
        "point": [{"a": n, "b": str(n)} for n in range(5)] + [None],
    }
)
OTHER = polars.DataFrame({"name": ["ab", "d", None], "id": [2, 4, 5], "w": [0.5, 1.5, None]})


def plain(value):
    match value:
        case float():
            return "NaN" if math.isnan(value) else float(f"{value:.10g}")
        case list() | tuple():
            return [plain(item) for item in value]
        case dict():
            return {name: plain(item) for name, item in value.items()}
    return value


def outcome(line, library, tables):
    names = {"pl": library, "c": library.col, "date": date, "timedelta": timedelta}
    result = eval(line, names | dict(zip("tu", tables, strict=True)))
    if isinstance(result, library.Series):
        result = result.to_frame()
    if not hasattr(result, "rows"):
        return plain(result)
    rows = plain(result.rows())
    return result.columns, sorted(rows, key=repr) if line.endswith("# any order") else rows


@pytest.mark.filterwarnings("ignore:Sortedness")
@pytest.mark.parametrize("line", LINES)
def test_a_line_gives_what_polars_gives(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MAIN.write_parquet("t.parquet")
    MAIN.select("id", "name", "y", "flag", "day").write_csv("t.csv")
    MAIN.select("id", "name", "y", "tags").write_ndjson("t.ndjson")
    assert outcome(line, querna, map(querna.from_arrow, (MAIN, OTHER))) == outcome(line, polars, (MAIN, OTHER))


def test_order_holds_across_many_batches():
    table = polars.select(n=polars.int_range(300_000)).with_columns(k=polars.col("n") * 7919 % 1009)
    for line in [
        't.group_by("k", maintain_order=True).agg(c("n").first(), last=c("n").last())',
        't.with_columns(c("n").diff().over("k"), s=c("k").cum_sum()).tail(5)',
        't.unique("k", keep="last", maintain_order=True)',
        't.sort("k", maintain_order=True).with_row_index().slice(150_000, 9)',
    ]:
        assert outcome(line, querna, [querna.from_arrow(table)] * 2) == outcome(line, polars, [table] * 2), line
