//! Each of the executor's fast paths is reached, and gives what the general path gives.
//!
//! The general path is the same query, unoptimised, over columns that have no statistics, ranges or dictionaries.

use querna::Session;

use crate::rows;

const COLUMNS: &str = "range AS id, range * 7919 % 1009 AS small, range * 7919 % 5003 * 400 AS sparse,
    range * 7919 % 5003 * 1000000007 AS spread, range // 100 AS run, 'tag ' || range % 7 AS tag,
    'kind ' || range % 3 AS kind, 'a longer text ' || range * 31 % 60000 AS text,
    CASE WHEN range % 11 > 0 THEN DATE '1999-01-01' + (range * 13 % 900)::INTEGER END AS day";

fn sessions(count: usize) -> [Session; 2] {
    let [fast, general] = [Session::new(), Session::new()];
    let hidden = "id, small::DOUBLE AS small, sparse::DOUBLE AS sparse, spread::VARCHAR AS spread, run::DOUBLE AS run,
        tag, kind, text, day::TIMESTAMP AS day";
    rows(&fast, &format!("CREATE TABLE t AS SELECT {COLUMNS} FROM range({count})"));
    rows(&general, &format!("CREATE VIEW t AS SELECT {hidden} FROM (SELECT {COLUMNS} FROM range({count}))"));
    general.set("optimizer", false).unwrap();
    [fast, general]
}

/// `sign` is what `EXPLAIN ANALYZE` says on the fast path alone.
#[track_caller]
fn check([fast, general]: &[Session; 2], sql: &str, sign: &str) {
    let plan = |session| rows(session, &format!("EXPLAIN ANALYZE {sql}")).join("\n");
    assert!(plan(fast).contains(sign), "no {sign:?} in\n{}", plan(fast));
    assert!(!plan(general).contains(sign), "{sign:?} in\n{}", plan(general));
    assert_eq!(rows(fast, sql), rows(general, sql), "{sql}");
}

#[test]
fn joins() {
    let sessions = sessions(20_000);
    let on = |keys| format!("SELECT count(*), sum(a.id * b.id) FROM t a JOIN (FROM t WHERE id < 700) b USING ({keys})");
    check(&sessions, &on("small"), "direct array");
    check(&sessions, &on("small"), "join keys filter small");
    check(&sessions, &on("sparse"), "ranked bitmap");
    check(&sessions, &on("spread"), "packed into 43 bits, hash table");
    check(&sessions, &on("spread"), "join keys filter spread");
    check(&sessions, &on("small, spread, sparse"), "packed into 74 bits");
    check(&sessions, "SELECT sum(id) FROM t WHERE small IN (SELECT small FROM t WHERE id < 99)", "bits, bitmap");
}

#[test]
fn filters_on_narrow_integers() {
    let sessions = sessions(40_000);
    let conditions = [
        "small = 7",
        "small > 1000",
        "small >= 5 AND 900 > small",
        "sparse BETWEEN -5 AND 800000",
        "run <= 130 AND run < 9000000000",
        "day < DATE '1999-03-01'",
        "day IS NOT DISTINCT FROM DATE '1999-01-14'",
        "day IN (SELECT day FROM t WHERE text LIKE '%77')",
        "sparse IN (SELECT sparse - 800 FROM t WHERE text LIKE '%777')",
        "run IN (SELECT small - 500 FROM t WHERE text LIKE '%777')",
        // Too far apart for a bitmap, and then only different in their high bits.
        "id IN (SELECT id + id // 1000 % 2 * 1000000007 FROM t WHERE text LIKE '%777')",
        "id IN (SELECT id + id // 1000 % 2 * 4294967296 FROM t WHERE text LIKE '%777')",
    ];
    for condition in conditions {
        check(&sessions, &format!("SELECT count(*), sum(id) FROM t WHERE {condition}"), "tests of narrow integers");
    }
}

#[test]
fn group_bys() {
    let sessions = sessions(20_000);
    let by = |keys| format!("SELECT min(id), count(*), sum(id), max(text) FROM t GROUP BY {keys}");
    check(&sessions, &by("small"), "packed into 10 bits");
    check(&sessions, &by("run"), "packed into 8 bits");
    check(&sessions, &by("tag, kind"), "packed into 5 bits");
    check(&sessions, &by("spread, day"), "packed into 53 bits");
}

#[test]
fn a_group_by_that_gives_up_its_first_pass() {
    let groups = |keys| format!("SELECT min(id) AS first, count(*) AS size FROM t GROUP BY {keys}");
    let sql = |keys| format!("SELECT count(*), sum(first * size) FROM ({})", groups(keys));
    let [fast, _] = sessions(0);
    rows(&fast, "CREATE OR REPLACE VIEW t AS SELECT range AS id FROM range(300000); SET threads = 1");
    // Both make a group of `id` and `id + 200000`. The second key is small enough for a direct array.
    let hashed = sql("id % 200000 * 1000000007");
    assert!(rows(&fast, &format!("EXPLAIN ANALYZE {hashed}")).concat().contains("gave up its first pass"));
    assert_eq!(rows(&fast, &hashed), rows(&fast, &sql("id % 200000")));
}

#[test]
fn totals_that_are_joined_back() {
    let sessions = sessions(5_000);
    check(&sessions, "SELECT id, sum(id) OVER (PARTITION BY day, kind), count(*) OVER () FROM t", "Join single");
    let distinct = "count(DISTINCT small), count(DISTINCT tag) FILTER (id > 4990), sum(id)";
    check(&sessions, &format!("SELECT {distinct} FROM t"), "Join single");
    check(&sessions, &format!("SELECT min(id), {distinct} FROM t GROUP BY day"), "Join single");
}

#[test]
fn first_rows() {
    let sessions = sessions(70_000);
    for order in ["id DESC", "run DESC", "run, small DESC", "day NULLS FIRST", "day DESC", "text DESC", "tag"] {
        let sql = format!("SELECT id, text FROM t WHERE small > 5 ORDER BY {order} LIMIT 300");
        check(&sessions, &sql, "a sort's cutoff filters");
    }
    let joined = "SELECT a.id, b.id FROM t a JOIN (FROM t WHERE id < 9) b USING (small) ORDER BY 1 DESC LIMIT 5";
    check(&sessions, joined, "a sort's cutoff filters");
    let best = "SELECT id FROM t QUALIFY row_number() OVER (PARTITION BY small ORDER BY run DESC, id) <= 2";
    check(&sessions, best, "first 2");
    check(&sessions, "SELECT DISTINCT ON (small) id FROM t ORDER BY small, run DESC, id", "first 1");
}

#[test]
fn functions_of_few_values() {
    let [fast, general] = sessions(20_000);
    for value in [
        "strftime(day, '%Y week %W')",
        "CASE WHEN id % 9 = 0 THEN monthname(day) END",
        "coalesce(date_trunc('month', day)::DATE::VARCHAR, 'never')",
        // This overflows for some days around those in the table.
        "((year(day) - 1999) * dayofyear(day) // 400)::UTINYINT - (year(day) < 1999)::UTINYINT",
        "tag || ', ' || kind",
        "replace(tag, right(kind, 1), kind)",
    ] {
        let sql = format!("SELECT {value}, sum(id) FROM t GROUP BY 1");
        assert_eq!(rows(&fast, &sql), rows(&general, &sql), "{sql}");
    }
}

#[test]
fn bitmaps_of_many_stripes() {
    let [session, _] = sessions(40_000);
    let sql = |scale| {
        let keys = format!("SELECT id, id // 2 * 97 * {scale} AS key FROM t");
        format!("SELECT count(*), sum(a.id * b.id) FROM t a FULL JOIN ({keys}) b ON a.id * 41 * {scale} = key")
    };
    for (scale, sign) in [(1, "ranked bitmap"), (1_000_003, "hash table")] {
        assert!(rows(&session, &format!("EXPLAIN ANALYZE {}", sql(scale))).concat().contains(sign));
    }
    assert_eq!(rows(&session, &sql(1)), rows(&session, &sql(1_000_003)));
}

#[test]
fn aggregates_of_one_row_in_each_group() {
    let [session, _] = sessions(70_000);
    for (call, list) in [
        ("arg_max(id, day)", "list(id ORDER BY day DESC) FILTER (day IS NOT NULL)[1]"),
        ("arg_min(id, text)", "list(id ORDER BY text)[1]"),
        ("first(day)", "list(day)[1]"),
        ("last(day) FILTER (id % 1000 < 3)", "list(day) FILTER (id % 1000 < 3)[-1]"),
        ("first(id ORDER BY day NULLS FIRST, small)", "list(id ORDER BY day NULLS FIRST, small)[1]"),
        ("last(id ORDER BY tag, day DESC)", "list(id ORDER BY tag, day DESC)[-1]"),
    ] {
        for key in ["()", "small", "run", "text"] {
            let sql = |calls: &str| format!("SELECT first(id), {calls} FROM t GROUP BY {key}");
            let drops_rows =
                |calls| rows(&session, &format!("EXPLAIN ANALYZE {}", sql(calls))).concat().contains("candidate");
            assert!(drops_rows(call) && !drops_rows(list), "{call} by {key}");
            assert_eq!(rows(&session, &sql(call)), rows(&session, &sql(list)), "{call} by {key}");
        }
    }
}

#[test]
fn ranges_are_searched_whichever_side_is_built() {
    let [session, _] = sessions(3_000);
    let open = "(SELECT id, sparse AS low, CASE WHEN id % 50 > 0 THEN sparse + 900 END AS high FROM t WHERE id < 200)";
    // Most keys have one row, and one has half of them.
    let skewed = "(SELECT *, id % 2 * id AS key FROM t)";
    for (left, right, condition) in [
        ("t", open, "sparse >= low AND (sparse < high OR high IS NULL)"),
        (open, "t", "sparse >= low AND (high IS NULL OR sparse < high)"),
        (open, skewed, "a.id = key AND sparse BETWEEN low AND low + 900000"),
    ] {
        let sql =
            |condition| format!("SELECT count(*), sum(a.id * b.id) FROM {left} a LEFT JOIN {right} b ON {condition}");
        let (searched, tried) = (sql(condition.to_owned()), sql(format!("coalesce({condition}, false)")));
        session.set("optimizer", false).unwrap();
        assert!(rows(&session, &format!("EXPLAIN ANALYZE {searched}")).concat().contains("ranges searched"));
        assert_eq!(rows(&session, &searched), rows(&session, &tried), "{condition}");
    }
}

#[test]
fn an_asof_join_is_expected_to_keep_its_left_rows() {
    let [session, _] = sessions(3_000);
    let plan = rows(&session, "EXPLAIN SELECT a.id, b.id FROM t a ASOF JOIN t b ON a.sparse >= b.small");
    let join = plan.iter().find(|line| line.contains("Join")).unwrap();
    assert!(join.contains("about 3000 rows"), "{join}");
}
