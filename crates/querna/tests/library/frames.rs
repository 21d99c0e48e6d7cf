//! Dataframes against the SQL that means the same, and Polars' rules for names.

use querna::arrow::datatypes::DataType;
use querna::{DataFrame, JoinType, Session, Window, call, col, len, lit, max, mean, sql_expr, sum, when};

use crate::{names, rows, sorted_rows};

fn tables() -> (Session, DataFrame, DataFrame) {
    let session = Session::new();
    let script = "
        CREATE TABLE t AS FROM (VALUES (1, 'a', 10), (2, 'b', 20), (3, 'a', NULL), (4, NULL, 40), (5, 'b', 20)) v(id, kind, n);
        CREATE TABLE u AS FROM (VALUES (2, 'x'), (5, 'b'), (9, 'z')) v(id, kind)";
    session.sql(script).unwrap();
    let [t, u] = ["t", "u"].map(|name| session.table(name).unwrap());
    (session, t, u)
}

#[track_caller]
fn assert_same(session: &Session, frame: DataFrame, sql: &str) {
    let expected = session.sql(sql).unwrap();
    assert_eq!((names(&frame), sorted_rows(&frame)), (names(&expected), sorted_rows(&expected)));
}

#[test]
fn columns_are_computed_added_and_dropped() {
    let (session, t, _) = tables();
    let same = |frame, sql| assert_same(&session, frame, sql);
    same(t.select(["n", "id"]), "SELECT n, id FROM t");
    same(
        t.select([col("id") / lit(2), -col("n") % lit(3), lit("x")]),
        "SELECT id / 2 id, (-n % 3 + 3) % 3 n, 'x' literal FROM t",
    );
    same(t.select([lit(1)]), "SELECT 1 literal");
    same(
        t.with_columns([col("id") * lit(2), (col("id") + lit(1)).alias("next")]),
        "SELECT id * 2 id, kind, n, t.id + 1 AS next FROM t",
    );
    same(t.drop(["kind"]).rename([("id", "n"), ("n", "id")]), "SELECT id n, n id FROM t");
    same(
        t.select([when(col("n").lt(lit(15)))
            .then(col("kind"))
            .when(col("n").is_null())
            .then(lit("?"))
            .otherwise(lit("-"))]),
        "SELECT CASE WHEN n < 15 THEN kind WHEN n IS NULL THEN '?' ELSE '-' END kind FROM t",
    );
    same(
        t.select([
            col("kind").try_cast(DataType::Int8),
            col("n").fill_null(lit(0)).cast(DataType::Utf8),
            sql_expr("id + 1"),
        ]),
        "SELECT TRY_CAST(kind AS TINYINT) kind, coalesce(n, 0)::TEXT n, id + 1 AS \"id + 1\" FROM t",
    );
}

#[test]
fn rows_are_filtered_and_combined() {
    let (session, t, u) = tables();
    let same = |frame, sql| assert_same(&session, frame, sql);
    same(t.filter(col("n").is_between(lit(10), lit(20)).and(!col("kind").like("a%"))), "FROM t WHERE id IN (2, 5)");
    same(t.filter(col("kind").is_in(["a"]).or(col("n").eq_missing(lit(40)))), "FROM t WHERE id IN (1, 3, 4)");
    same(t.filter(!col("id").is_in(Vec::<i32>::new())), "FROM t");
    same(t.filter(col("n").gt(mean("n"))), "FROM t WHERE n > (SELECT avg(n) FROM t)");
    same(t.filter(sql_expr("id IN (SELECT id FROM u)")), "FROM t SEMI JOIN u USING (id)");
    same(t.drop(["n"]).union(&u).unique(), "SELECT id, kind FROM t UNION FROM u");
    same(u.union(&u), "FROM u UNION ALL FROM u");
}

#[test]
fn aggregates_reduce_or_spread() {
    let (session, t, _) = tables();
    let same = |frame, sql| assert_same(&session, frame, sql);
    same(t.select([sum("n") + lit(1), len()]), "SELECT sum(n) + 1 n, count(*) len FROM t");
    same(t.select([col("id"), col("n") - max("n")]), "SELECT id, n - max(n) OVER () n FROM t");
    same(
        t.group_by(["kind"]).agg([col("n").n_unique(), (sum("id") / len()).filter(col("id").gt(lit(1)))]),
        "SELECT kind, count(DISTINCT coalesce(n, -1)) n, avg(id) FILTER (WHERE id > 1) id FROM t GROUP BY kind",
    );
    same(t.group_by([col("id") % lit(2)]).agg([col("n").median()]), "SELECT id % 2 id, median(n) n FROM t GROUP BY 1");
    same(
        t.with_columns([(col("n") / sum("n")).over(["kind"])]),
        "SELECT id, kind, n / sum(n) OVER (PARTITION BY kind) n FROM t",
    );
    let by_id = Window::new().order_by([col("id").desc()]);
    same(
        t.select([
            sum("id").over(by_id.clone().rows(-1..1)),
            call("lag", [col("n")]).over(by_id.clone()),
            len().over(by_id),
        ]),
        "SELECT sum(id) OVER (w ROWS 1 PRECEDING) id, lag(n) OVER w n, 5 len FROM t WINDOW w AS (ORDER BY id DESC)",
    );
}

#[test]
fn sorting_puts_nulls_first_unless_told() {
    let (_, t, _) = tables();
    assert_eq!(rows(&t.sort(["n", "id"]).select(["id"])), ["3", "1", "2", "5", "4"]);
    assert_eq!(
        rows(&t.sort([col("n").desc().nulls_last(), col("id").asc()]).slice(1, 3).select(["id"])),
        ["2", "5", "1"]
    );
}

#[test]
fn joins_name_their_columns_as_polars_does() {
    let (session, t, u) = tables();
    let same = |frame, sql| assert_same(&session, frame, sql);
    let join = |how| t.join(&u, ["id"], ["id"], how);
    same(join(JoinType::Inner), "SELECT t.*, u.kind kind_right FROM t JOIN u USING (id)");
    same(join(JoinType::Left), "SELECT t.*, u.kind kind_right FROM t LEFT JOIN u USING (id)");
    same(join(JoinType::Right), "SELECT t.kind, n, u.id, u.kind kind_right FROM t RIGHT JOIN u USING (id)");
    same(join(JoinType::Full), "SELECT t.*, u.id id_right, u.kind kind_right FROM t FULL JOIN u USING (id)");
    same(join(JoinType::Semi), "FROM t SEMI JOIN u USING (id)");
    same(join(JoinType::Anti), "FROM t ANTI JOIN u USING (id)");
    same(
        u.join(&u, [col("id") + lit(3)], ["id"], JoinType::Inner),
        "SELECT a.*, b.id id_right, b.kind kind_right FROM u a JOIN u b ON a.id + 3 = b.id",
    );
    same(t.join_where(&t, col("n").lt(col("n_right")), JoinType::Anti), "FROM t WHERE n = 40 OR n IS NULL");
    same(t.cross_join(&u).select([len()]), "SELECT 15 len");
}

#[test]
fn sql_and_dataframes_mix() {
    let (session, t, _) = tables();
    t.filter(col("n").gt(lit(10))).create_view("large").unwrap();
    session.sql("SELECT a.id FROM large a JOIN large b USING (n)").unwrap().unique().create_table("ids").unwrap();
    assert_eq!(rows(&session.sql("SELECT sum(id) FROM ids").unwrap()), ["11"]);
    assert!(t.filter(col("n").gt(lit(10))).explain().unwrap().contains("n > 10"));
}

#[test]
fn names_and_values_stay_what_they_are() {
    let (_, t, _) = tables();
    let odd = "a\"b.c; --";
    let frame = t.limit(1).select([lit("it's").alias(odd)]).filter(col(odd).eq(lit("it's")));
    assert_eq!((names(&frame), rows(&frame)), (vec![odd.to_owned()], vec!["it's".to_owned()]));
}

#[test]
fn the_first_mistake_is_reported_at_the_end() {
    let (_, t, u) = tables();
    let no_keys: [&str; 0] = [];
    for (frame, message) in [
        (t.select(["knid"]).filter(col("other")).limit(1), "there is no column \"knid\"; did you mean \"kind\"?"),
        (t.union(&u.drop(["nope"])), "there is no column \"nope\""),
        (t.select([col("n"), sum("n")]), "two columns are named \"n\""),
        (t.with_columns([col("n"), -col("n")]), "two columns are named \"n\""),
        (t.select([sum(max("n"))]), "cannot hold an aggregate"),
        (t.select([call("rank", [])]), "rank needs over(...) with a window that has an order"),
        (t.select([sum("n").over(Window::new().rows(..=0))]), "needs order_by"),
        (t.with_columns([col("n").filter(lit(true))]), "an aggregate must follow them"),
        (t.select([lit(1).sum()]), "a constant alone"),
        (t.filter(sql_expr("sum(n) > 1")), "an aggregate in SQL text needs OVER"),
        (t.filter(sql_expr("true; DROP TABLE t")), "syntax error"),
        (t.join(&u, ["id"], no_keys, JoinType::Inner), "keys in pairs"),
        (t.select(no_keys), "at least one column"),
    ] {
        let error = frame.collect().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
