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
fn writers_spill_or_say_that_they_cannot() {
    let scratch = scratch();
    scratch.rows("SET memory_limit = '400KB'");
    for (name, options) in WRITERS {
        let copy = format!("COPY ({}) TO '$dir/{name}' ({options})", table(30_000, "1"));
        if options.contains("DIMS") {
            scratch.fails(&copy, "a writer that holds all rows needs more memory than memory_limit");
            assert!(!scratch.path(name).exists());
        } else {
            assert_eq!(scratch.rows(&format!("{copy}; SELECT sum(v) FROM '$dir/{name}'")), ["30000"]);
        }
        assert_clean(&scratch, name);
    }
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
