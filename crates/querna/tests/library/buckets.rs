//! Bucketed tables, read by their buckets.

use std::fs;
use std::path::{Path, PathBuf};

use querna::Session;
use tempfile::TempDir;

use crate::{rows, sorted_rows};

/// `a` has 8 buckets and `b` 16, both by `k`. `plain_a` and `plain_b` have the same rows.
fn tables() -> (Session, TempDir) {
    let (session, folder) = (Session::new(), TempDir::new().unwrap());
    for (name, step, buckets) in [("a", 3, 8), ("b", 5, 16)] {
        let path = folder.path().join(name).display().to_string();
        let sql = format!(
            "CREATE TABLE plain_{name} AS SELECT nullif(range * {step} % 150000, 30) AS k, range % 7 AS v FROM range(100000);
             COPY plain_{name} TO '{path}' (FORMAT parquet, BUCKET_BY (k), BUCKETS {buckets});
             CREATE VIEW {name} AS FROM '{path}'"
        );
        session.execute(&sql, ()).unwrap();
    }
    session.set("memory_limit", "4MB").unwrap();
    (session, folder)
}

fn analyzed(session: &Session, sql: &str) -> String {
    rows(&session.sql(&format!("EXPLAIN ANALYZE {sql}")).unwrap()).join("\n")
}

fn files(table: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(table).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "parquet")).collect();
    files.sort();
    files
}

#[test]
fn a_lookup_reads_one_bucket() {
    let (session, folder) = tables();
    assert!(analyzed(&session, "FROM a WHERE k = 300").contains("files read: 1;"));
    fs::remove_file(folder.path().join("a/_querna.json")).unwrap();
    assert!(analyzed(&session, "FROM a WHERE k = 300").contains("files read: 8;"));
    let of_spark = format!("read_parquet('{}/a', bucket_by => ['k'], buckets => 8)", folder.path().display());
    assert!(analyzed(&session, &format!("FROM {of_spark} WHERE k = 300")).contains("files read: 1;"));
    for condition in ["k = 300", "k IN (3, 6, 7)", "k = 3 OR v = 2", "k IS NULL", "k = 9 OR k IS NULL", "k = 1e12"] {
        let [read, held] = [&of_spark, "plain_a"].map(|table| session.sql(&format!("FROM {table} WHERE {condition}")));
        assert_eq!(sorted_rows(&read.unwrap()), sorted_rows(&held.unwrap()), "{condition}");
    }
}

#[test]
fn joins_and_groupings_run_by_bucket() {
    let (session, _folder) = tables();
    let kinds = ["INNER", "LEFT", "RIGHT", "FULL"].map(|kind| {
        format!("SELECT count(*), sum(n * n), count(k) FROM (SELECT x.k, count(*) + sum(y.v) AS n FROM $a x {kind} JOIN $b y ON x.k = y.k GROUP BY 1)")
    });
    let others = [
        "SELECT count(*), sum(v) FROM $a ANTI JOIN $b USING (k)",
        "SELECT count(*), sum(n * n) FROM (SELECT k, v, count(*) AS n FROM $a GROUP BY ALL)",
    ];
    for sql in kinds.iter().map(String::as_str).chain(others) {
        let [by_bucket, whole] = ["", "plain_"].map(|prefix| session.sql(&sql.replace('$', prefix)).unwrap());
        assert_eq!(rows(&by_bucket), rows(&whole), "{sql}");
        assert!(by_bucket.explain().unwrap().contains("Union"), "{sql}");
    }
    assert!(!analyzed(&session, "SELECT sum(a.v * b.v) FROM a JOIN b USING (k)").contains("spill"));
    for sql in [
        "SELECT count(*) FROM $a WHERE k NOT IN (SELECT k FROM $b)",
        "SELECT count(*) FROM $a x JOIN $b y ON x.k = y.k + 5",
    ] {
        let [by_bucket, whole] = ["", "plain_"].map(|prefix| rows(&session.sql(&sql.replace('$', prefix)).unwrap()));
        assert_eq!(by_bucket, whole, "{sql}");
    }
}

#[test]
fn a_row_in_the_wrong_bucket_is_an_error() {
    let (session, folder) = tables();
    let key: i64 = session.sql("SELECT min(k) FROM plain_a WHERE spark_bucket(8, k) = 0").unwrap().value().unwrap();
    let parts = files(&folder.path().join("a"));
    let [first, second] = [0, 1].map(|bucket| fs::read(&parts[bucket]).unwrap());
    fs::write(&parts[0], second).and_then(|()| fs::write(&parts[1], first)).unwrap();
    let misdescribed =
        format!("FROM read_parquet('{}/b', bucket_by => ['v'], buckets => 16) WHERE v = 1", folder.path().display());
    for sql in [&format!("FROM a WHERE k = {key}"), "SELECT sum(a.v * b.v) FROM a JOIN b USING (k)", &misdescribed] {
        let error = session.sql(sql).and_then(|frame| frame.collect()).unwrap_err();
        assert!(error.to_string().contains("holds a row of bucket"), "{sql}: {error}");
    }
    let unbucketed =
        format!("SELECT count(*) FROM read_parquet('{}/a', buckets => 0) WHERE k = {key}", folder.path().display());
    assert_eq!(rows(&session.sql(&unbucketed).unwrap()), ["2"]);
}
