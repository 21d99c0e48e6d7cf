//! Operators take one path whatever the limit, keep batches small, and share the memory with other queries.

use std::thread;

use querna::arrow::array::RecordBatch;

use crate::Scratch;

/// What a batch may hold before it is split, and some room for its offsets.
const MOST_BATCH_BYTES: usize = 9 << 20;
/// 1,500 texts of 20 KB.
const LONG_TEXTS: &str =
    "SELECT range AS k, repeat(rpad(lpad((range * 7 % 1500)::VARCHAR, 8, '0'), 200, 'x'), 100) AS s FROM range(1500)";

fn analysis(scratch: &Scratch, sql: &str) -> String {
    scratch.rows(&format!("EXPLAIN ANALYZE {sql}")).join("\n")
}

#[test]
fn a_batch_of_wide_rows_has_few_of_them() {
    let scratch = Scratch::new();
    scratch.rows(&format!("CREATE TABLE t AS {LONG_TEXTS}; COPY t TO '$dir/t.parquet'"));
    scratch.rows("CREATE TABLE one AS SELECT s, range(2500) AS l FROM t WHERE k = 0");
    for sql in [
        LONG_TEXTS,
        "SELECT range(2500 + range % 2) FROM range(1500)",
        "FROM t",
        "FROM '$dir/t.parquet'",
        "FROM t ORDER BY s",
        "FROM t ORDER BY s LIMIT 1500",
        "SELECT [s] FROM t ORDER BY k DESC",
        "SELECT s, rank() OVER (ORDER BY s) FROM t",
        "SELECT s, count(*) FROM t GROUP BY s",
        "SELECT range, s FROM range(1500), one",
        "SELECT range, l FROM range(1500), one",
        "SELECT s FROM range(2000, 9000) RIGHT JOIN t ON range = k",
        "SELECT s, unnest(range(1500)) FROM one",
        "SELECT l, unnest(range(1500)) FROM one",
    ] {
        let batches: Vec<RecordBatch> = scratch.frame(sql).unwrap().collect().unwrap();
        assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 1500, "{sql}");
        let most_rows = batches.iter().map(RecordBatch::num_rows).max().unwrap();
        assert!(most_rows * 20_000 <= MOST_BATCH_BYTES, "{sql}: {most_rows} rows");
    }
    assert_eq!(
        scratch.rows("SELECT count(*) FROM range(1500) WHERE strlen(repeat('x', 20000 + range)) % 3 = 0"),
        ["500"]
    );
}

#[test]
fn long_texts_spill_on_many_threads() {
    let scratch = Scratch::new();
    // The limit is enough for two threads, and a quarter of it too little for the texts.
    scratch.rows(&format!("CREATE TABLE t AS {LONG_TEXTS}; SET memory_limit = '70MB'; SET threads = 64"));
    for (sql, answer) in [
        ("SELECT left(s, 8) FROM (FROM t ORDER BY s OFFSET 1499)", "00001499"),
        ("SELECT max(left(s, 8)) FROM (FROM t ORDER BY s LIMIT 1400)", "00001399"),
        ("SELECT count(*), max(n) FROM (SELECT count(*) AS n FROM t GROUP BY s)", "1500 1"),
        ("SELECT sum(strlen(s)) FROM (SELECT max(s) AS s FROM t GROUP BY k)", "30000000"),
        ("SELECT count(*) FROM t a JOIN t b USING (s) WHERE a.k + b.k >= 0", "1500"),
        (
            "SELECT sum(strlen(s)) FROM (FROM t QUALIFY row_number() OVER (PARTITION BY k // 3 ORDER BY k) <= 2)",
            "20000000",
        ),
    ] {
        assert_eq!(scratch.rows(sql), [answer], "{sql}");
        assert_eq!(scratch.session.memory_used(), 0, "{sql}");
    }
}

#[test]
fn a_limit_that_is_not_reached_changes_no_choice() {
    let scratch = Scratch::new();
    scratch.rows("CREATE TABLE t AS SELECT range AS k, range % 10 AS g, 'kind ' || range % 7 AS s FROM range(20000)");
    scratch.rows("SET memory_limit = '1GB'; SET threads = 1");
    let top = analysis(&scratch, "FROM t QUALIFY row_number() OVER (PARTITION BY g ORDER BY k) <= 2");
    assert!(top.contains(" 20 candidates"), "{top}");
    assert!(analysis(&scratch, "SELECT s, g, count(*) FROM t GROUP BY s, g").contains("keys packed"));
}

#[test]
fn numbered_texts_that_outgrow_memory_are_given_up() {
    let scratch = Scratch::new();
    let text = "repeat('x', 200) || range % 3000";
    scratch.rows(&format!("CREATE TABLE t AS SELECT range AS k, range % 2 AS g, {text} AS s FROM range(9000)"));
    scratch.rows("SET batch_rows = 64; SET memory_limit = '1MB'");
    for (call, total) in [("sum(k)", "40495500"), ("first(k)", "4498500"), ("median(k)", "13498500")] {
        let sql = format!("SELECT count(*), sum(n)::BIGINT FROM (SELECT {call} AS n FROM t GROUP BY s, g)");
        assert_eq!(scratch.rows(&sql), [format!("3000 {total}")], "{call}");
        assert!(analysis(&scratch, &sql).contains("gave up numbering"), "{call}");
    }
}

#[test]
fn nested_text_is_not_charged_for_what_it_shares() {
    let scratch = Scratch::new();
    scratch.rows("SET batch_rows = 64; SET memory_limit = '2MB'");
    let lists = "SELECT range AS id, [md5(range::VARCHAR)] AS l FROM range(30000)";
    let sql = format!("SELECT count(l[1]) FROM (SELECT l FROM ({lists}) ORDER BY id * 7919 % 1000, id OFFSET 5)");
    assert_eq!(scratch.rows(&sql), ["29995"]);
    assert_eq!(analysis(&scratch, &sql).matches("spilled").count(), 1);
}

/// Its one value takes half of 3 MB, and cannot spill.
const LIST: &str = "SELECT list(range) AS l FROM range(50000)";

#[test]
fn concurrent_queries_do_not_fail_for_each_other() {
    let scratch = Scratch::new();
    scratch.rows("SET batch_rows = 1024; SET memory_limit = '3MB'");
    let queries = [
        (format!("SELECT len(l) FROM ({LIST})"), "50000"),
        ("SELECT range FROM range(60000) ORDER BY -range OFFSET 59999".into(), "0"),
        ("SELECT count(*) FROM range(40000) a JOIN range(40000) b ON a.range = b.range + 1".into(), "39999"),
    ];
    thread::scope(|scope| {
        for (sql, answer) in queries.iter().cycle().take(9) {
            scope.spawn(|| assert_eq!(scratch.rows(sql), [*answer], "{}", *sql));
        }
    });
    assert_eq!(scratch.session.memory_used(), 0);
}

#[test]
fn unread_streams_hold_up_no_query_for_good() {
    let scratch = Scratch::new();
    scratch.rows("SET batch_rows = 1024; SET memory_limit = '3MB'");
    let mut streams = Vec::new();
    while scratch.session.memory_used() < 3_000_000 {
        let mut stream = scratch.frame(&format!("SELECT unnest(l) FROM ({LIST})")).unwrap().stream().unwrap();
        let first_rows = stream.next().unwrap().unwrap().num_rows();
        streams.push((stream, first_rows));
        assert!(streams.len() < 20, "a stream is not charged for its list");
    }
    assert_eq!(scratch.rows(&format!("SELECT len(l) FROM ({LIST})")), ["50000"]);
    for (stream, first_rows) in streams {
        assert_eq!(first_rows + stream.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 50000);
    }
    assert_eq!(scratch.session.memory_used(), 0);
}
