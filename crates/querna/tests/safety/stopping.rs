//! Timeouts, cancellation, dropped streams, and many threads on one session.

use std::thread;

use querna::{CancelToken, ErrorKind, Session};

use crate::{Scratch, WRITERS, rows};

/// None of these ends in a lifetime.
const ENDLESS: [&str; 10] = [
    "SELECT max(range % 7) FROM range(1000000000000000)",
    "FROM range(1000000000000000) WHERE range % 7 = 9",
    "SELECT range % 1000, count(*) FROM range(1000000000000000) GROUP BY ALL",
    "SELECT count(DISTINCT range % 1000) FROM range(1000000000000000)",
    "FROM range(1000000000000000) ORDER BY range % 1001",
    "FROM range(1000000000000000) ORDER BY range % 1001 LIMIT 5",
    "SELECT rank() OVER (PARTITION BY range % 9 ORDER BY range) FROM range(1000000000000000)",
    "SELECT max(a + b + c) FROM range(100000) x(a) JOIN range(100000) y(b) ON a % 2 = b % 2 JOIN range(100000) z(c) ON b % 2 = c % 2",
    "FROM range(10000000000) x(a), range(100000) y(b) WHERE (a + b) % 7 = 9",
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
];

#[test]
fn a_timeout_stops_every_operator() {
    let scratch = Scratch::new();
    for spilling in [false, true] {
        scratch.rows(&format!("SET force_spilling = {spilling}; SET timeout = '30ms'"));
        for sql in ENDLESS {
            assert_eq!(scratch.fails(sql, "timeout (30ms)").kind(), ErrorKind::TimedOut);
            assert_eq!(scratch.session.memory_used(), 0, "{sql}");
        }
    }
    for wrong in ["5", "'0s'", "'-1s'", "'1 day'", "'1e30h'"] {
        scratch.fails(&format!("SET timeout = {wrong}"), "timeout takes a time");
    }
    assert_eq!(scratch.rows("RESET timeout; SELECT count(*) FROM range(100000)"), ["100000"]);
}

#[test]
fn a_timeout_stops_a_costly_function_within_its_batch() {
    let scratch = Scratch::new();
    scratch.rows("SET batch_rows = 1048576; SET timeout = '1s'");
    let cost = "levenshtein(repeat('a', 10000), range::VARCHAR)";
    for sql in [
        format!("SELECT {cost} FROM range(2000000)"),
        format!("FROM range(2000000) WHERE TRY_CAST({cost} AS TINYINT) = 1"),
    ] {
        assert_eq!(scratch.fails(&sql, "timeout").kind(), ErrorKind::TimedOut);
    }
    assert_eq!(scratch.rows("SELECT levenshtein('a', range::VARCHAR) FROM range(1)"), ["1"]);
}

#[test]
fn a_stopped_write_leaves_nothing() {
    let scratch = Scratch::new();
    scratch.rows("SET timeout = '20ms'");
    for (name, options) in WRITERS {
        let rows = crate::table(1_000_000_000_000, "1");
        scratch.fails(&format!("COPY ({rows}) TO '$dir/{name}' ({options})"), "timeout");
        assert_eq!(scratch.list(""), [""; 0]);
    }
}

#[test]
fn a_token_stops_its_own_queries_and_no_others() {
    let session = Session::new();
    let mut bystander = session.sql("FROM range(1000000000000000)").unwrap().stream().unwrap();
    for sql in ENDLESS {
        let token = CancelToken::new();
        let stoppable = session.with_cancel(&token);
        let error = thread::scope(|scope| {
            let running = scope.spawn(|| stoppable.sql(&format!("CREATE TABLE t AS {sql}")));
            thread::sleep(std::time::Duration::from_millis(20));
            token.cancel();
            running.join().unwrap().unwrap_err()
        });
        assert_eq!(error.kind(), ErrorKind::Cancelled, "{sql}: {error}");
        assert_eq!(rows(&stoppable.sql("SELECT 1").unwrap()).unwrap_err().kind(), ErrorKind::Cancelled);
        assert!(bystander.next_batch().unwrap().is_some());
    }
    assert!(session.table_names().is_empty());
}

#[test]
fn a_dropped_stream_frees_its_memory() {
    let session = Session::new();
    for sql in [
        "FROM range(50000) ORDER BY range % 1001",
        "SELECT range * 7919 % 1000003, count(*) FROM range(50000) GROUP BY ALL",
        "FROM range(1000000000000) x(a) JOIN range(50000) y(b) ON a % 50000 = b",
        "SELECT rank() OVER (PARTITION BY range % 9 ORDER BY range) FROM range(50000)",
    ] {
        let mut stream = session.sql(sql).unwrap().stream().unwrap();
        session.set("threads", 2).unwrap();
        assert!(session.memory_used() > 0, "{sql}");
        assert!(stream.next_batch().unwrap().is_some());
        drop(stream);
        assert_eq!(session.memory_used(), 0, "{sql}");
    }
}

#[test]
fn readers_see_whole_tables_while_others_replace_and_drop_them() {
    let scratch = Scratch::new();
    let create = |value| format!("CREATE OR REPLACE TABLE t AS SELECT range AS k, {value} AS v FROM range(300)");
    thread::scope(|scope| {
        for thread in 0..8 {
            let (scratch, create) = (&scratch, &create);
            scope.spawn(move || {
                for round in 0..25 {
                    let sql = match (thread + round) % 5 {
                        0 => "DROP TABLE IF EXISTS t".to_owned(),
                        1 | 2 => create(100 * thread + round),
                        _ => "SELECT count(*), count(DISTINCT v), sum(k) FROM (FROM t ORDER BY -k)".to_owned(),
                    };
                    match scratch.try_rows(&sql) {
                        Ok(rows) => assert!(!sql.starts_with("SELECT") || rows == ["300 1 44850"], "{rows:?}"),
                        Err(error) => {
                            assert!(sql.starts_with("SELECT") && error.kind() == ErrorKind::Invalid, "{error}")
                        }
                    }
                }
            });
        }
    });
    assert_eq!(scratch.session.memory_used(), 0);
}
