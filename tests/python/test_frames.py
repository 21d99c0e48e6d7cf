"""Dataframes. The same lines run on Polars, whose answers they must give."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
import pytest

import querna
from querna import call, col

LEFT = pl.DataFrame({"k": [1, 2, 2, None, 3], "x": [5, None, 7, 1, 4], "s": ["a", "b", None, "b", "a"]})
RIGHT = pl.DataFrame({"k": [2, 3, 4, None], "x": [0.5, 1.5, 2.5, 3.5]})

# Each takes the library, and its two dataframes.
ORDERED: list[Callable[[Any, Any, Any], Any]] = [
    lambda q, a, _: a.select(["s", q.col("x") + 1, "k"], twice=2 * q.col("x"), one=1),
    lambda q, a, _: a.select(a=10 - q.col("x"), b=q.col("x") / 2, c=q.col("x") // 2, d=9 % q.col("x"), e=-q.col("x")),
    lambda q, a, _: a.select(a=q.col("x") ** 2, b=abs(3 - q.col("x")), c=(1 / q.col("x")).round(2), d=9 // q.col("x")),
    lambda q, a, _: a.with_columns(q.col("x").fill_null(0), share=q.col("x") / q.col("x").sum()),
    lambda q, a, _: a.filter(q.col("x") > 1, (q.col("s") == "a") | q.col("s").is_null()),
    lambda q, a, _: a.filter(~(q.col("x") <= 4) & (q.col("k") != 1)),
    lambda q, a, _: a.filter(q.col("x").is_between(4, 5) | q.col("s").is_in(["b", "c"])),
    lambda q, a, _: a.filter(q.col("x").is_in([])),
    lambda q, a, _: a.filter(q.col("x") > 0, s="a").limit(1),
    lambda q, a, _: a.filter(q.col("k").eq_missing(None) | (q.col("x") >= q.col("x").max())),
    lambda q, a, _: a.drop("x").rename({"s": "t"}).slice(1).head(3),
    lambda q, a, _: a.sort("k", "x", descending=[True, False]),
    lambda q, a, _: a.sort(["s", "x"], nulls_last=True),
    lambda q, a, _: a.select(q.when(q.col("x") > 5).then("k").when(q.col("x") < 2).then(0).otherwise(-1)),
    lambda q, a, _: a.select(q.when(q.col("x") > 4).then(q.lit("big")).alias("size")),
    lambda q, a, _: a.select(q.len(), q.col("x").median(), sd=q.col("x").std().round(9), n=q.col("s").count()),
]
UNORDERED: list[Callable[[Any, Any, Any], Any]] = [
    lambda q, a, _: a.group_by("s").agg(q.col("x").mean(), n=q.len(), low=q.col("k").min()),
    lambda q, a, _: a.group_by(odd=q.col("k") % 2).agg([q.col("x").max()]),
    lambda q, a, _: a.with_columns(most=q.col("x").max().over("s")),
    lambda q, a, _: a.select("s").unique(),
    lambda q, a, _: q.concat([a, a.head(2), a]),
    lambda q, a, b: a.join(b, how="cross"),
    lambda q, a, b: a.join(b.rename({"k": "id"}), left_on="k", right_on="id"),
    lambda q, a, b: a.join_where(b, q.col("k") < q.col("k_right"), q.col("x") > 2 * q.col("k_right")),
    *[lambda q, a, b, how=how: a.join(b, "k", how) for how in ("inner", "left", "right", "full", "semi", "anti")],
]


@pytest.mark.parametrize("steps", ORDERED + UNORDERED)
def test_steps_give_the_answers_of_polars(steps: Callable[[Any, Any, Any], Any]) -> None:
    ours, theirs = steps(querna, querna.from_arrow(LEFT), querna.from_arrow(RIGHT)), steps(pl, LEFT, RIGHT)
    arrange: Any = list if steps in ORDERED else lambda rows: sorted(rows, key=repr)
    assert (ours.columns, arrange(ours.rows())) == (theirs.columns, arrange(theirs.rows()))


def test_windows_and_the_rest_of_sql() -> None:
    frame = querna.sql("FROM range(4) t(n)").with_columns(
        so_far=col("n").sum().over(order_by="n", rows=(None, 0)),
        place=call("rank").over(col("n") % 2, order_by="n", descending=True),
        evens=col("n").count().filter(col("n") % 2 == 0),
        kinds=(col("n") // 3).n_unique(),
        text=call("concat", "n", querna.sql_expr("n + 1")),
        half=np.float64(0.5) * col("n"),
    )
    assert frame.sort("n").rows() == [
        (0, 0, 2, 2, 2, "n1", 0.0),
        (1, 1, 2, 2, 2, "n2", 0.5),
        (2, 3, 1, 2, 2, "n3", 1.0),
        (3, 6, 1, 2, 2, "n4", 1.5),
    ]


def test_casts() -> None:
    frame = querna.sql("SELECT '1.5' AS a, 'x' AS b")
    cast = frame.select(col("a").cast("decimal(4, 2)"), col("b").cast("INTEGER", strict=False))
    assert (cast.dtypes, cast.rows()) == (["DECIMAL(4,2)", "INTEGER"], [(1.5, None)])
    with pytest.raises(querna.DataError):
        frame.select(col("b").cast("INTEGER")).collect()
    with pytest.raises(querna.QueryError, match="cannot cast to 'numbr'"):
        col("a").cast("numbr")


def test_sql_and_dataframes_mix(session: querna.Session) -> None:
    frame = session.sql("FROM range(10)").filter(col("range") > 7)
    frame.create_view("lazy")
    frame.collect().with_columns(col("range") * 2).create_view("held")
    assert session.sql("FROM lazy UNION ALL FROM held ORDER BY 1").rows() == [(8,), (9,), (16,), (18,)]
    assert "range" in frame.explain()


def test_collect_runs_the_query_once() -> None:
    lazy = querna.sql("SELECT random() FROM range(3)")
    held = lazy.collect()
    assert held.rows() == held.head().rows() != lazy.rows()


def test_many_frames_concatenate() -> None:
    assert querna.concat([querna.sql("SELECT 1 AS a")] * 1500).select(col("a").sum()).item() == 1500


def test_mistakes_are_raised_by_their_step() -> None:
    frame = querna.from_arrow(LEFT)
    with pytest.raises(querna.QueryError, match="nothing"):
        frame.select("nothing")
    with pytest.raises(TypeError, match="&"):
        frame.filter(1 < col("x") < 5)
    with pytest.raises(TypeError, match="from_arrow"):
        frame.join(RIGHT, "k")  # type: ignore[arg-type]
    with pytest.raises(ValueError, match="how takes"):
        frame.join(frame, "k", "outer")  # type: ignore[arg-type]
    with pytest.raises(ValueError, match="one for each key"):
        frame.sort("k", "x", descending=[True])
    with pytest.raises(ValueError, match="same columns"):
        querna.concat([frame.select("k", "x"), frame.select("x", "k")])
    with pytest.raises(ValueError, match="negative"):
        frame.slice(0, -1)
