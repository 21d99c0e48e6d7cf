//! Which queries run on tiles, what they read, and that fill stays a weight. The answers are worked out from the cells.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use querna::Session;
use tempfile::TempDir;

use crate::stores::{Axis, Chunking, write_array, write_group, write_metadata};
use crate::{on_tiles, rows};

fn session_over(folder: &Path, names: &[&str]) -> Session {
    let session = Session::new();
    for name in names {
        rows(&session, &format!("CREATE VIEW {name} AS FROM '{}.zarr'", folder.join(name).display()));
    }
    session
}

/// The grids `a` and `b` of 12 x 4 x 6 ones, in 12 and 6 chunks that lie across each other.
fn dense() -> (TempDir, Session) {
    let folder = tempfile::tempdir().unwrap();
    let axis = |(name, length): (&'static str, i32)| Axis { name, values: (0..length).map(f64::from).collect() };
    let axes = [("t", 12), ("y", 4), ("x", 6)].map(axis);
    for (name, shape) in [("a.zarr", vec![4, 2, 3]), ("b.zarr", vec![2, 4, 6])] {
        let (path, chunking) = (folder.path().join(name), Chunking { shape, stored: 1.0 });
        write_group(&path, &axes);
        write_array(&mut Rng::with_seed(0), &path.join("v"), &axes, &chunking, ("float64", "0.0"), |_| {
            1_f64.to_le_bytes()
        });
    }
    let session = session_over(folder.path(), &["a", "b"]);
    session.set("batch_rows", 4).unwrap();
    (folder, session)
}

const MOVING: &str = "(SELECT t, y, x, sum(v) OVER (PARTITION BY y, x ORDER BY t ROWS 2 PRECEDING) AS v FROM a)";

#[test]
fn the_result_of_one_operator_is_a_grid_for_the_next() {
    let (_folder, session) = dense();
    let sql = format!(
        "SELECT floor(t / 6), sum(m.v + b.v) FROM {MOVING} m JOIN b USING (t, y, x) GROUP BY ALL ORDER BY 1 DESC"
    );
    let mut operators = on_tiles(&session, &sql);
    operators.sort();
    assert_eq!(operators, ["Aggregate", "Join", "Scan", "Scan", "Sort", "Window"]);
    // Each of 24 lanes has 1 + 2 + 3 * 4 in the first half and 3 * 6 in the second, and `b` adds 6 to both.
    assert_eq!(rows(&session, &sql), ["1.0 576.0", "0.0 504.0"]);
}

#[test]
fn a_rule_that_cannot_be_sure_leaves_plain_rows() {
    let (_folder, session) = dense();
    for sql in [
        "SELECT x + y, sum(v) FROM a GROUP BY 1",
        "SELECT x, sum(v * random()) FROM a GROUP BY 1",
        "SELECT x, list(v + t) FROM a GROUP BY 1",
        "SELECT lag(v) OVER (PARTITION BY y, x ORDER BY t) FROM a WHERE v + t > 3",
        "SELECT lag(v) OVER (PARTITION BY y ORDER BY t) FROM a",
        "SELECT a.v, b.v FROM a JOIN b USING (t, y)",
        "SELECT v FROM a ORDER BY t % 2, x",
    ] {
        assert_eq!(on_tiles(&session, sql), [""; 0], "{sql}");
    }
}

#[test]
fn a_join_reads_only_the_chunks_where_the_grids_meet() {
    let (_folder, session) = dense();
    let sql = "SELECT sum(a.v + b.v) FROM a JOIN b ON a.t = b.t + 9 AND a.y = b.y AND a.x = b.x";
    assert_eq!(rows(&session, sql), ["144.0"]);
    let plan = rows(&session, &format!("EXPLAIN ANALYZE {sql}"));
    let scan_of = |name: &str| plan.iter().find(|line| line.contains(name)).unwrap();
    assert!(
        scan_of("a.zarr").contains("chunks read: 4;") && scan_of("b.zarr").contains("chunks read: 2;"),
        "{plan:#?}"
    );
}

/// The grids `a` and `b` of 10^12 cells, whose fill is 1 and 2. Each has one chunk of 1,000 fives, and those cross in 100.
fn vast() -> (TempDir, Session) {
    let folder = tempfile::tempdir().unwrap();
    for (name, chunks, fill, key) in [("a.zarr", [100, 10], "1", "c.3.50"), ("b.zarr", [10, 100], "2", "c.31.5")] {
        let path = folder.path().join(name);
        write_group(&path, &[]);
        write_metadata(&path.join("v"), &["y", "x"], &[1_000_000; 2], &chunks, ("int32", fill));
        fs::write(path.join("v").join(key), 5_i32.to_le_bytes().repeat(1000)).unwrap();
    }
    let session = session_over(folder.path(), &["a", "b"]);
    (folder, session)
}

#[test]
fn absent_chunks_join_to_a_weight() {
    let (_folder, session) = vast();
    let sql = "SELECT a.v * b.v AS product, count(*) FROM a JOIN b USING (y, x) GROUP BY ALL ORDER BY ALL";
    assert_eq!(rows(&session, sql), ["2 999999998100", "5 900", "10 900", "25 100"]);
    let sql = "SELECT count(*), min(y), max(x) FROM a JOIN b USING (y, x) WHERE a.v + b.v = 10";
    assert_eq!(rows(&session, sql), ["100 310 509"]);
}

#[test]
fn a_sweep_over_absent_chunks_gives_a_weight() {
    let (_folder, session) = vast();
    let steps = "SELECT v - lag(v) OVER (PARTITION BY x ORDER BY y) AS step FROM a";
    let sql = format!("SELECT step, count(*) FROM ({steps}) GROUP BY ALL ORDER BY ALL");
    assert_eq!(rows(&session, &sql), ["-4 10", "0 999998999980", "4 10", "NULL 1000000"]);
}

#[test]
fn a_large_grid_that_is_read_twice_stays_on_tiles() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.zarr");
    write_group(&path, &[]);
    write_metadata(&path.join("v"), &["y", "x"], &[2000, 1000], &[100, 10], ("int32", "1"));
    fs::write(path.join("v/c.3.50"), 5_i32.to_le_bytes().repeat(1000)).unwrap();
    let session = session_over(folder.path(), &["a"]);

    // Ten columns have 100 fives each among 2,000 cells, and so a mean of 1.2.
    let anomaly = "SELECT round(max(v - mean), 9) FROM (SELECT v, avg(v) OVER (PARTITION BY x) AS mean FROM a)";
    let steps = "WITH s AS (SELECT y, x, v - lag(v) OVER (PARTITION BY x ORDER BY y) AS step FROM a)
        SELECT min(step * high) FROM s JOIN (SELECT x, max(step) AS high FROM s GROUP BY x) USING (x)";
    for (sql, expected) in [(anomaly, "3.8"), (steps, "-16")] {
        assert!(on_tiles(&session, sql).contains(&"Join".to_owned()), "{sql}");
        assert_eq!(rows(&session, sql), [expected]);
    }
}

#[test]
fn time_steps_that_are_folded_together_give_what_plain_rows_give() {
    let (folder, session) = (tempfile::tempdir().unwrap(), Session::new());
    let path = folder.path().join("steps.zarr").display().to_string();
    // Several whole sets of layers and a rest. The one step with a NULL breaks a set in some places.
    let value = "CASE WHEN t <> 11 OR x <> 4 THEN 1e6 + (t * t * (y + 2) + x) % 23 END";
    let cells = format!("SELECT t, y, x, ({value})::DOUBLE AS v FROM range(21) a(t), range(4) b(y), range(6) c(x)");
    session.sql(&format!("COPY ({cells}) TO '{path}' (DIMS (t, y, x), CHUNKS (21, 4, 3))")).unwrap();
    session.set("batch_rows", 12).unwrap();
    let calls = ["stddev(v)", "regr_slope(v, t)", "corr(v, t * t)", "skewness(v - 1e6)", "bit_xor(v::BIGINT)"];
    let calls = calls.map(|call| format!("round({call}, 6)")).join(", ");
    let sql = format!("SELECT y, x, {calls} FROM '{path}' GROUP BY y, x ORDER BY y, x");
    assert!(on_tiles(&session, &sql).contains(&"Aggregate".to_owned()));
    let tiled = rows(&session, &sql);
    session.set("tiles", false).unwrap();
    assert_eq!(tiled, rows(&session, &sql));
}
