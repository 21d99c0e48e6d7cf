//! What `NEAREST` and `interpolate` read and hold. Their answers are tested in SQL, and from Python against xarray.

use querna::{CancelToken, ErrorKind, Session};

use crate::{rows, sorted_rows};

fn plan(session: &Session, sql: &str) -> String {
    rows(&session.sql(sql).unwrap()).join("\n")
}

#[test]
fn each_kind_of_distance_has_an_index() {
    let session = Session::new();
    session.sql("CREATE TABLE t AS SELECT range AS n, range / 3 AS x, range::FLOAT AS y FROM range(40)").unwrap();
    let is_indexed = |measure: &str| {
        plan(&session, &format!("EXPLAIN FROM t a JOIN t b NEAREST BY DISTANCE {measure}")).contains("Nearest")
    };
    for measure in [
        "abs(a.n - b.n)",
        "abs(b.y + 1 - a.x)",
        "pow(a.x - b.x, 2) + (b.n - a.n) ** 2 + (a.y - b.y) * (a.y - b.y)",
        "((a.x - b.x) ^ 2 + (a.y - b.y) ^ 2) ^ 0.5",
        "great_circle(b.x, b.y, a.x, a.y) / 1000",
        "list_distance([a.x, a.y], [b.x, b.y])",
    ] {
        assert!(is_indexed(measure), "{measure}");
    }
    for measure in
        ["abs(a.n - b.n) * -1", "1 / abs(a.n - b.n)", "abs(a.n - b.n - a.x)", "great_circle(a.x, b.y, b.x, a.y)"]
    {
        assert!(!is_indexed(measure), "{measure}");
    }
}

#[test]
fn a_nearest_join_takes_a_right_side_beyond_the_limit_in_blocks() {
    let session = Session::new();
    let sql = "SELECT x, y, name FROM (SELECT CASE WHEN range > 0 THEN range * 977 + 1 END AS x FROM range(100))
        LEFT JOIN (SELECT range * 7919 % 40000 * 3 AS y, 'the name of row ' || range AS name FROM range(40000))
        NEAREST 3 BY DISTANCE abs(x - y)";
    let expected = sorted_rows(&session.sql(sql).unwrap());
    session.sql("SET memory_limit = '3MB'; SET batch_rows = 1024").unwrap();
    assert_eq!(sorted_rows(&session.sql(sql).unwrap()), expected);
    assert_eq!((expected.len(), session.memory_used()), (298, 0));
}

#[test]
fn rows_that_are_laid_out_as_a_grid_obey_the_limit_and_a_token() {
    let (session, token) = (Session::new(), CancelToken::new());
    let endless = "FROM interpolate((SELECT range AS x, 1e0 AS v FROM range(1000000000000)), onto => (SELECT 1 AS x), dims => ['x'])";
    session.set("memory_limit", "2MB").unwrap();
    assert_eq!(session.sql(endless).unwrap_err().kind(), ErrorKind::OutOfMemory);
    token.cancel();
    assert_eq!(session.with_cancel(&token).sql(endless).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[cfg(feature = "arrays")]
#[test]
fn points_read_only_the_chunks_that_they_fall_in() {
    let (session, folder) = (Session::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("grid.zarr").display().to_string();
    let cells = "SELECT day, lat, lon, (day + lat * lon)::DOUBLE AS v FROM range(4) d(day), range(40) y(lat), range(0, 360, 6) x(lon)";
    session.sql(&format!("COPY ({cells}) TO '{path}' (DIMS (day, lat, lon), CHUNKS (2, 10, 10))")).unwrap();
    // Along a diagonal, so that together they touch every band of latitude. One lies across the seam.
    let points = "(VALUES (1.5, 7), (12.5, 70), (25, 130), (33, 190), (2, 359), (80, 0)) p(lat, lon)";
    session
        .sql(&format!("CREATE VIEW v AS FROM interpolate('{path}', onto => (FROM {points}), dims => ['lat', 'lon'])"))
        .unwrap();
    for (filter, chunks) in [("true", 10), ("day = 3", 5), ("lat > 20", 4)] {
        let text = plan(&session, &format!("EXPLAIN ANALYZE SELECT sum(v) FROM v WHERE {filter}"));
        assert!(text.contains(&format!("chunks read: {chunks};")), "{text}");
    }
}
