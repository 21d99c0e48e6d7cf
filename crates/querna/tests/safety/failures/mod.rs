//! With a failure at each call on a file in turn, a query gives the right answer or an error, and leaves nothing behind.

mod calls;

use std::fs;

use querna::{ErrorKind, Result};

use self::calls::{Failure, inject};
use crate::{Scratch, WRITERS, table};
use querna_harness::root;

/// Runs `sql` under each failure that it can meet, and has `check` judge the outcome.
fn with_each_failure(scratch: &Scratch, sql: &str, check: impl Fn(Result<Vec<String>>, &str)) {
    let (names, folder) = (scratch.list(""), scratch.path("").canonicalize().unwrap());
    let attempt = |failure| {
        let (result, failed) = inject(&folder, failure, || scratch.try_rows(sql));
        let what = format!("{sql}, with {failure:?} at {failed:?}: {result:?}");
        if let Err(error) = &result {
            assert!(failed.is_some() && !matches!(failure, Failure::Stutter), "{what}");
            assert!(
                error.kind() != ErrorKind::Internal && error.to_string().contains(folder.to_str().unwrap()),
                "{what}"
            );
        }
        assert_eq!((scratch.session.memory_used(), &scratch.list("")), (0, &names), "{what}");
        // A spill file has no name, so only a descriptor shows it.
        let mut open = fs::read_dir("/proc/self/fd").unwrap().filter_map(|entry| entry.ok()?.path().read_link().ok());
        assert!(!open.any(|file| file.starts_with(&folder)), "{what}");
        check(result, &what);
        failed.is_some()
    };
    assert!(attempt(Failure::Stutter), "{sql} touched no file");
    for failure in [Failure::Once, Failure::FullFrom] {
        let _unreached = (0..).find(|&number| !attempt(failure(number)));
    }
}

fn answers(scratch: &Scratch, sql: &str, expected: &str) {
    with_each_failure(scratch, sql, |result, what| {
        assert!(result.ok().is_none_or(|rows| rows == [expected]), "{what}")
    });
}

/// The writers, with the compressors that have a stream of their own to end.
fn outputs() -> impl Iterator<Item = (&'static str, &'static str)> {
    WRITERS.into_iter().chain([("t.csv.gz", "FORMAT csv"), ("t.json.zst", "FORMAT json")])
}

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.rows("SET threads = 2; SET temp_directory = '$dir'");
    scratch
}

#[test]
fn readers() {
    for (name, options) in outputs() {
        let scratch = scratch();
        scratch.rows(&format!("COPY ({}) TO '$dir/{name}' ({options})", table(20, "range + 1")));
        answers(&scratch, &format!("SELECT count(*), sum(k), sum(p), sum(v) FROM '$dir/{name}'"), "20 190 19 210");
    }
}

#[test]
fn readers_of_globs_and_of_nested_columns() {
    let scratch = scratch();
    for (name, v) in [("a/1", 1), ("a/2", 2), ("b/1", 4)] {
        fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        scratch.rows(&format!("COPY (SELECT [{v}] AS v) TO '$dir/{name}.parquet'"));
    }
    for glob in ["*/*.parquet", "**/*.parquet", "*/[12].parquet"] {
        answers(&scratch, &format!("SELECT sum(v[1]) FROM '$dir/{glob}'"), "7");
    }
    answers(&scratch, "SELECT sum(v[1]) FROM '$dir/*/1.parquet'", "5");
}

/// What cannot be read must not pass for a chunk, an attribute or a source that is absent.
#[test]
fn readers_of_other_programs_arrays() {
    let (scratch, samples) = (scratch(), root().join("crates/querna-arrays/tests/data"));
    for name in ["ramps_latest.h5", "ramps_earliest.h5", "classic_2.nc", "ramps_v3.zarr.zip"] {
        scratch.put(name, fs::read(samples.join(name)).unwrap());
    }
    let array = r#""zarr_format": 2, "shape": [4], "chunks": [2], "dtype": "|u1", "fill_value": 0, "order": "C""#;
    scratch.put("v2.zarr/.zgroup", r#"{"zarr_format": 2}"#);
    scratch.put("v2.zarr/v/.zarray", format!(r#"{{{array}, "compressor": null}}"#));
    scratch.put("v2.zarr/v/.zattrs", r#"{"scale_factor": 10}"#);
    scratch.put("v2.zarr/v/1", [1, 2]);
    for (sum, expected) in [
        ("sum(virtual) FROM read_hdf5('$dir/ramps_latest.h5', 'virtual')", "2016"),
        ("sum(masked) FROM read_hdf5('$dir/classic_2.nc', 'masked')", "5"),
        ("sum(sharded) FROM read_zarr('$dir/ramps_v3.zarr.zip', 'sharded')", "1830"),
        ("sum(v)::INT FROM '$dir/v2.zarr'", "30"),
    ] {
        answers(&scratch, &format!("SELECT {sum}"), expected);
    }
}

#[test]
fn writers() {
    for (name, options) in outputs() {
        let scratch = scratch();
        let copy = |v| format!("COPY ({}) TO '$dir/{name}' ({options})", table(16, v));
        scratch.rows(&copy("1"));
        with_each_failure(&scratch, &copy("2"), |result, what| {
            let found = scratch.try_rows(&format!("SELECT count(*), sum(v) FROM '$dir/{name}'"));
            assert_eq!(found.expect(what), [if result.is_ok() { "16 32" } else { "16 16" }], "{what}");
            if result.is_ok() {
                scratch.rows(&copy("1"));
            }
        });
    }
}

#[test]
fn spilling() {
    let scratch = scratch();
    scratch.rows("CREATE TABLE t AS SELECT range AS k, 'a rather long text ' || range % 3 AS s FROM range(6)");
    scratch.rows("SET force_spilling = true");
    for (sql, expected) in [
        ("SELECT count(*), max(n) FROM (SELECT s, sum(k) AS n FROM t GROUP BY s)", "3 7"),
        ("SELECT count(*), sum(a.k + b.k) FROM t a JOIN t b USING (s)", "12 60"),
        ("SELECT k FROM t ORDER BY s, k DESC OFFSET 5", "2"),
        ("SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY s ORDER BY k) AS r FROM t)", "9"),
    ] {
        answers(&scratch, sql, expected);
    }
}
