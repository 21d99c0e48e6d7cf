//! Under any memory limit a query gives the right answer or a clear error, and leaves nothing behind.

use std::fs;

use querna::ErrorKind;

use crate::{Scratch, WRITERS, table};

/// In `t`, `k` counts to 3,000, `g` is `k % 100`, and `s` is unique text. The answers follow by arithmetic.
const QUERIES: [(&str, &str); 8] = [
    ("SELECT count(*), sum(n) FROM (SELECT s, count(*) AS n FROM t GROUP BY s)", "3000 3000"),
    ("SELECT count(DISTINCT s), count(DISTINCT g) FROM t", "3000 100"),
    ("SELECT count(*), sum(a.k + b.k) FROM t a JOIN t b USING (s)", "3000 8997000"),
    ("SELECT count(*), count(b.k) FROM t a FULL JOIN t b ON a.k = b.k + 1000", "4000 3000"),
    ("SELECT count(*), sum(b.k) FROM range(2) a(n) JOIN t b ON a.n = b.k // 2999", "3000 4498500"),
    ("SELECT k FROM (FROM t ORDER BY g DESC, k OFFSET 2999)", "2900"),
    ("SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY g ORDER BY s) AS r FROM t)", "46500"),
    ("SELECT sum(m)::BIGINT FROM (SELECT median(k) AS m FROM t GROUP BY g)", "149950"),
];

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("spill")).unwrap();
    scratch.rows(
        "CREATE TABLE t AS SELECT range AS k, range % 100 AS g, 'a rather long text ' || range AS s FROM range(3000)",
    );
    scratch.rows("SET temp_directory = '$dir/spill'; SET batch_rows = 256; SET threads = 2");
    scratch
}

/// Spill files have no name, so only the process's descriptors show one that is still there.
fn assert_clean(scratch: &Scratch, what: &str) {
    assert_eq!(scratch.session.memory_used(), 0, "{what}");
    assert_eq!(scratch.list("spill"), [""; 0], "{what}");
    for descriptor in fs::read_dir("/proc/self/fd").into_iter().flatten().flatten() {
        assert!(!fs::read_link(descriptor.path()).is_ok_and(|file| file.starts_with(scratch.path("spill"))), "{what}");
    }
}

#[test]
fn every_limit_gives_the_answer_or_names_the_setting() {
    let (scratch, mut refusals) = (scratch(), 0);
    for limit in [1, 1_000, 10_000, 30_000, 100_000, 300_000, 1_000_000, 10_000_000] {
        scratch.rows(&format!("SET memory_limit = '{limit}B'"));
        for (sql, answer) in QUERIES {
            let what = format!("{sql} in {limit} bytes");
            match scratch.try_rows(sql) {
                Ok(rows) => assert_eq!(rows, [answer], "{what}"),
                Err(error) => {
                    assert!(error.kind() == ErrorKind::OutOfMemory && limit < 10_000_000, "{what}: {error}");
                    assert!(error.to_string().contains("needs more memory than memory_limit"), "{error}");
                    refusals += 1;
                }
            }
            assert_clean(&scratch, &what);
        }
    }
    assert!(refusals > 0);
}

#[test]
fn every_writer_spills() {
    let scratch = scratch();
    scratch.rows("SET memory_limit = '400KB'");
    for (name, options) in WRITERS {
        let copy = format!("COPY ({}) TO '$dir/{name}' ({options})", table(20_000, "range % 7"));
        let check = format!("SELECT count(*) FROM '$dir/{name}' WHERE v = k % 7 AND p = k % 3");
        assert_eq!(scratch.rows(&format!("{copy}; {check}")), ["20000"], "{name}");
        assert_clean(&scratch, name);
    }
}

#[test]
fn arrays_come_out_the_same_when_they_spill() {
    // Rows in no order, with cells missing, on a grid whose last chunks are cut short.
    const ROWS: &str = "SELECT 'site ' || (k * 7 % 11) AS site, DATE '2020-01-01' + (k * 13 % 17)::INT AS day,
        (k * 5 % 19 - 9) / 2 AS depth, nullif(k % 50, 3) AS n, repeat('é', k % 9) AS note, k % 4 = 0 AS flag FROM t";
    let scratch = scratch();
    for (extension, chunks) in [("h5", ""), ("h5", ", CHUNKS (4, 5, 6)"), ("zarr", ""), ("zarr", ", CHUNKS (4, 5, 6)")]
    {
        let written = ["1GB", "200KB"].map(|limit| {
            let path = format!("'$dir/{limit}.{extension}'");
            scratch.rows(&format!("SET memory_limit = '{limit}'"));
            scratch.rows(&format!("COPY ({ROWS}) TO {path} (DIMS (site, day, depth), OVERWRITE{chunks})"));
            assert_clean(&scratch, extension);
            scratch.rows(&format!("FROM {path}"))
        });
        assert_eq!(written[0].len(), 11 * 17 * 19);
        assert_eq!(written[0], written[1], "{extension}{chunks}");
    }
    let copy = |rows| format!("COPY (SELECT {rows} FROM t) TO '$dir/wrong.zarr' (DIMS (a, b))");
    scratch.fails(&copy("least(k, 2998) AS a, 'x' AS b, s"), "two rows are for the cell a = 2998, b = x");
    scratch.fails(&copy("k AS a, nullif(g, 7) AS b, s"), "the dimension 'b' is NULL in some row");
    assert!(!scratch.path("wrong.zarr").exists());
}

#[test]
fn a_spilled_array_is_written_in_several_rounds() {
    let scratch = scratch();
    scratch.rows("SET memory_limit = '20MB'; SET batch_rows = 8192");
    let rows = "SELECT range % 600 AS x, range // 600 AS y, range::INT AS v FROM range(600000)";
    scratch.rows(&format!("COPY ({rows}) TO '$dir/a.zarr' (DIMS (x, y), CHUNKS (170, 300), COMPRESSION none)"));
    assert_eq!(scratch.rows("SELECT count(*) FROM '$dir/a.zarr' WHERE v = 600 * y + x"), ["600000"]);
}

#[test]
fn an_export_to_ten_thousand_buckets_fits_a_small_limit() {
    let scratch = scratch();
    scratch.rows("SET memory_limit = '100KB'");
    scratch.rows("COPY (FROM t WHERE k < 1000) TO '$dir/out' (FORMAT parquet, BUCKET_BY (k), BUCKETS 10000)");
    assert_clean(&scratch, "buckets");
    assert_eq!(scratch.rows("SELECT count(*), sum(k) FROM '$dir/out'"), ["1000 499500"]);
}

#[test]
fn a_writer_that_is_short_of_memory_ends_its_row_groups_early() {
    let scratch = scratch();
    let rows = "SELECT range AS k, range % 3 AS p, repeat('x', 2000) || range AS s FROM range(6000)";
    let groups = ["1GB", "10MB"].map(|limit| {
        scratch.rows(&format!("SET memory_limit = '{limit}'; COPY ({rows}) TO '$dir/{limit}.parquet'"));
        scratch.rows(&format!("COPY ({rows}) TO '$dir/{limit}' (FORMAT parquet, PARTITION_BY (p))"));
        for name in [format!("{limit}.parquet"), limit.into()] {
            let check = format!("SELECT count(*) FROM '$dir/{name}' WHERE s = repeat('x', 2000) || k AND p = k % 3");
            assert_eq!(scratch.rows(&check), ["6000"], "{name}");
        }
        scratch.rows(&format!("EXPLAIN ANALYZE SELECT sum(k) FROM '$dir/{limit}.parquet'")).concat()
    });
    assert_eq!(groups.map(|plan| plan.contains("row groups read: 1;")), [true, false]);
}

#[test]
fn an_open_scan_is_charged() {
    let scratch = scratch();
    scratch.rows("COPY t TO '$dir/t.parquet'");
    let mut stream = scratch.frame("FROM '$dir/t.parquet'").unwrap().stream().unwrap();
    stream.next().unwrap().unwrap();
    assert!(scratch.session.memory_used() > 3000 * "a rather long text".len());
    assert_eq!(stream.by_ref().count(), 3000 / 256);
    assert_clean(&scratch, "a stream at its end");
}

/// Compares a query's rows under a limit that is a fraction of `t` with those under none.
fn assert_same_in_little_memory(scratch: &Scratch, sql: &str) {
    let [unlimited, limited] = ["1GB", "60KB"].map(|limit| {
        let mut rows = scratch.rows(&format!("SET batch_rows = 32; SET memory_limit = '{limit}'; {sql}"));
        assert_clean(scratch, sql);
        rows.sort();
        rows
    });
    assert!(!unlimited.is_empty(), "{sql}");
    assert_eq!(unlimited.len(), limited.len(), "{sql}");
    unlimited.iter().zip(&limited).for_each(|(expected, found)| assert_eq!(expected, found, "{sql}"));
}

/// Nine rows in ten have one `p`. `o` has NULLs and runs of peers both short and long, and `x` has NULLs.
const SKEWED: &str = "CREATE TABLE u AS SELECT k, s, CASE WHEN k % 10 = 0 THEN k % 70 END AS p,
    CASE WHEN k % 7 = 0 THEN 150 WHEN k % 31 > 0 THEN k * 37 % 401 END AS o, nullif(k * 53 % 211, 5) AS x FROM t";

#[test]
fn a_window_partition_may_be_larger_than_memory() {
    let scratch = scratch();
    scratch.rows(SKEWED);
    let by_peers = "rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, sum(x) OVER w";
    let by_place =
        "row_number() OVER w, ntile(7) OVER w, lag(s) OVER w, lead(x, 500, -1) OVER w, lag(k, x - 100) OVER w";
    let merged = "count(*) OVER w, sum(x) OVER w, round(avg(x) OVER w, 6), min(s) OVER w, round(stddev(x) OVER w, 6),
        max(x) FILTER (k % 3 = 0) OVER w";
    let picked = "first_value(s) OVER w, last_value(x) OVER w, nth_value(k, 40) OVER w, arg_max(k, x) OVER w,
        last(x) FILTER (k % 3 = 0) OVER w";
    let holistic = "median(x) OVER w, count(DISTINCT x) OVER w, mode(x) OVER w";
    for (calls, window) in [
        (by_peers, "ORDER BY o"),
        (by_peers, "PARTITION BY p ORDER BY o DESC NULLS FIRST"),
        (by_place, "PARTITION BY p ORDER BY o, k"),
        (by_place, ""),
        (merged, "PARTITION BY p"),
        (merged, "ORDER BY s ROWS BETWEEN 700 PRECEDING AND 3 FOLLOWING"),
        (merged, "ORDER BY o DESC RANGE BETWEEN 5 FOLLOWING AND 90 FOLLOWING"),
        (picked, "ORDER BY o, k ROWS BETWEEN 2 FOLLOWING AND UNBOUNDED FOLLOWING"),
        (picked, "ORDER BY k RANGE BETWEEN 100 PRECEDING AND 1 PRECEDING"),
        (holistic, "PARTITION BY p"),
        (holistic, "ORDER BY s ROWS BETWEEN 9 PRECEDING AND 5 FOLLOWING"),
    ] {
        assert_same_in_little_memory(&scratch, &format!("SELECT k, {calls} FROM u WINDOW w AS ({window})"));
    }
    scratch.fails("SELECT median(x) OVER (ORDER BY s) FROM u", "a window needs more memory than memory_limit");
}

#[test]
fn a_group_may_be_larger_than_memory() {
    let scratch = scratch();
    scratch.rows(SKEWED);
    for calls in [
        "count(DISTINCT s), sum(DISTINCT x), count(DISTINCT o) FILTER (x > 100), sum(k), min(s)",
        "median(x), quantile_cont(k, 0.37), quantile_disc(s, 0.9), median(DISTINCT o), mode(o), mode(x)",
        "first(s), last(s), arg_min(s, x), arg_max(k, o), last(k ORDER BY o DESC), median(x) FILTER (k < 0)",
        "list(DISTINCT x % 5), string_agg(DISTINCT right(s, 1), '' ORDER BY right(s, 1)), count(DISTINCT s)",
    ] {
        assert_same_in_little_memory(&scratch, &format!("SELECT {calls} FROM u"));
        assert_same_in_little_memory(&scratch, &format!("SELECT p, {calls} FROM u GROUP BY p"));
    }
    scratch.fails("SELECT list(s) FROM u", "a group-by needs more memory than memory_limit");
}

#[test]
fn groups_may_outgrow_memory_hundreds_of_times() {
    let scratch = scratch();
    let groups =
        "SELECT repeat('x', 300) || range // 2 AS s, count(*) AS n, sum(range) AS k FROM range(30000) GROUP BY s";
    scratch.rows("SET memory_limit = '20KB'; SET batch_rows = 8; SET threads = 1");
    let totals = scratch.rows(&format!("SELECT count(*), min(n), max(n), sum(k) FROM ({groups})"));
    assert_eq!(totals, ["15000 2 2 449985000"]);
}

#[test]
fn the_first_rows_of_an_order_may_be_larger_than_memory() {
    assert_same_in_little_memory(&scratch(), "FROM t ORDER BY s DESC LIMIT 2000");
}

#[test]
fn a_subquery_may_have_most_rows_under_one_key() {
    let scratch = scratch();
    scratch.rows(SKEWED);
    scratch.rows("CREATE TABLE few AS SELECT k * 97 AS k, k % 3 // 2 AS z, nullif(k * 9, 18) AS x FROM t WHERE k < 32");
    scratch.rows("CREATE TABLE many AS SELECT k, s, x, k // 2990 AS z FROM u; SET optimizer = false");
    for subquery in [
        "EXISTS (FROM many m WHERE m.z = f.z AND m.s < 'a rather long text 1' || f.k AND m.x = f.x + 0 * m.k)",
        "f.x IN (SELECT m.x + 0 * length(m.s) FROM many m WHERE m.z = f.z)",
        "f.x > ANY (SELECT x + 100 FROM many)",
        "(SELECT m.s FROM many m WHERE m.z = f.z AND m.k - f.k = 1)",
    ] {
        assert_same_in_little_memory(&scratch, &format!("SELECT k, {subquery} FROM few f"));
    }
    let twice = "SELECT (SELECT m.s FROM many m WHERE m.z = f.z AND abs(m.k - f.k) = 1000) FROM few f";
    scratch.fails(twice, "a subquery used as a value gave more than one row");
}

#[test]
fn shared_and_recursive_subqueries_keep_to_the_limit() {
    let scratch = scratch();
    let shared =
        "WITH w AS MATERIALIZED (SELECT s, k + 1 AS n FROM t) SELECT max(s), sum(n) FROM (FROM w UNION ALL FROM w)";
    assert_same_in_little_memory(&scratch, shared);
    let recursive = |union| {
        format!("WITH RECURSIVE r(s, n) AS (SELECT s, 0 FROM t {union} SELECT s, n + 1 FROM r WHERE n < 2) FROM r")
    };
    assert_same_in_little_memory(&scratch, &recursive("UNION ALL"));
    scratch.fails(&recursive("UNION"), "a recursive CTE needs more memory than memory_limit");
}

#[test]
fn a_temp_directory_that_cannot_be_written_is_named() {
    let (scratch, mut refusals) = (scratch(), 0);
    scratch.put("file", "not a folder");
    for directory in ["file", "missing", "spill"] {
        scratch.rows(&format!("SET force_spilling = true; SET temp_directory = '$dir/{directory}'"));
        for (sql, answer) in QUERIES {
            match scratch.try_rows(sql) {
                Ok(rows) => assert_eq!(rows, [answer], "{sql}"),
                Err(error) => {
                    let message = error.to_string();
                    assert!(directory != "spill" && message.contains("temp_directory"), "{sql}: {message}");
                    refusals += 1;
                }
            }
            assert_clean(&scratch, sql);
        }
    }
    assert!(refusals >= QUERIES.len());
}
