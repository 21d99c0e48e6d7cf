//! Reductions of arrays run on the device, and their fill reaches it as weights.
#![cfg(target_os = "linux")]

use querna::Session;
use querna_cuda_testkit::StandIn;

const VAST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../querna-arrays/tests/data/sparse.h5");

fn text(session: &Session, backend: &str, sql: &str) -> String {
    session.set("backend", backend).unwrap();
    let batches = session.sql(sql).unwrap().collect().unwrap();
    let cell = |array, row| arrow::util::display::array_value_to_string(array, row).unwrap();
    let rows = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
    rows.flat_map(|(batch, row)| batch.columns().iter().map(move |array| cell(array, row) + "\n")).collect()
}

#[test]
fn sums_counts_means_and_extremes_take_fill_as_a_weight() {
    let (_stand_in, session, folder) = (StandIn::take(), Session::new(), tempfile::tempdir().unwrap());
    let [sevens, nulls] = ["sevens.zarr", "nulls.zarr"].map(|name| folder.path().join(name).display().to_string());
    let cells = "SELECT y, x, (y * x % 11)::INTEGER AS n FROM range(40) a(y), range(50) b(x) WHERE y < 9 OR x = 0";
    for (path, fill) in [(&sevens, ", FILL_VALUE 7"), (&nulls, "")] {
        session.sql(&format!("COPY ({cells}) TO '{path}' (DIMS (y, x), CHUNKS (8, 10){fill})")).unwrap();
    }
    let measures = "count(*), count(n), sum(n), avg(n), min(n), max(n), sum(n * 0.5), sum(n / 4) FILTER (WHERE n > 3)";
    for sql in [
        format!("SELECT {measures} FROM '{sevens}'"),
        format!("SELECT y, {measures} FROM '{sevens}' GROUP BY y ORDER BY y"),
        format!("SELECT x, y > 20 AS south, {measures} FROM '{nulls}' GROUP BY ALL ORDER BY x, south"),
        format!("SELECT {measures} FROM '{nulls}' WHERE n * n = 2"),
        // A trillion cells, which only weights get through.
        format!("SELECT count(*), sum(v), avg(v), min(v), max(v) FROM '{VAST}'"),
    ] {
        assert_eq!(text(&session, "cuda", &sql), text(&session, "cpu", &sql), "{sql}");
        let plan = text(&session, "cuda", &format!("EXPLAIN ANALYZE {sql}"));
        assert_ran_on_tiles(&plan);
    }
}

fn assert_ran_on_tiles(plan: &str) {
    let is_on_device = |operator| plan.lines().any(|line| line.contains(operator) && line.contains("[cuda"));
    assert!(is_on_device("Aggregate") && is_on_device("Scan"), "{plan}");
    assert!(!plan.contains("ran again") && !plan.contains("came as rows"), "{plan}");
}

#[test]
fn the_device_finds_the_tiles_of_fill_in_a_stored_chunk() {
    let (_stand_in, session, folder) = (StandIn::take(), Session::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("corner.zarr").display().to_string();
    // The one chunk has three tiles of 64 rows each, and only the first holds anything.
    let cells = "SELECT y, x, CASE WHEN y < 2 THEN y + x ELSE 7 END AS n FROM range(192) a(y), range(128) b(x)";
    session.sql(&format!("COPY ({cells}) TO '{path}' (DIMS (y, x), CHUNKS (192, 128), FILL_VALUE 7)")).unwrap();
    for (key, rows) in [("n > 7", 64 * 128 + 2), ("y", 64 * 128 + 2 * 64), ("x", 64 * 128 + 2 * 128)] {
        let sql = format!("SELECT {key} AS k, count(*), sum(n), min(n) FROM '{path}' GROUP BY k ORDER BY k");
        assert_eq!(text(&session, "cuda", &sql), text(&session, "cpu", &sql), "{sql}");
        let plan = text(&session, "cuda", &format!("EXPLAIN ANALYZE {sql}"));
        assert_ran_on_tiles(&plan);
        assert!(
            plan.lines().any(|line| line.contains("Scan") && line.contains(&format!("gave {rows} rows"))),
            "{plan}"
        );
    }
}
