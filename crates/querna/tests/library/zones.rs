//! The zones that results are computed in and labelled with.

use std::sync::Arc;

use querna::Session;
use querna::arrow::array::{ArrayRef, AsArray, RecordBatch, TimestampMicrosecondArray};
use querna::arrow::datatypes::TimestampMicrosecondType;

const HOUR: i64 = 3_600_000_000;

/// With a column that is labelled with New York, and holds 02:00 UTC on 2 January 1970.
fn session() -> Session {
    let (session, instants) = (Session::new(), TimestampMicrosecondArray::from(vec![26 * HOUR]));
    let column: ArrayRef = Arc::new(instants.with_timezone("America/New_York"));
    session.register("t", [RecordBatch::try_from_iter([("t", column)]).unwrap()]).unwrap();
    session
}

/// The hours since 1970, and the label.
fn instant(frame: &querna::DataFrame) -> (i64, String) {
    let batches = frame.collect().unwrap();
    let instants = batches[0].column(0).as_primitive::<TimestampMicrosecondType>();
    (instants.value(0) / HOUR, instants.timezone().unwrap().to_owned())
}

#[test]
fn a_result_is_labelled_with_the_zone_that_it_was_computed_in() {
    let session = session();
    let of = |value: &str| instant(&session.sql(&format!("SELECT {value} FROM t")).unwrap());
    assert_eq!(of("t"), (26, "America/New_York".into()));
    assert_eq!(of("date_trunc('day', t)"), (24, "UTC".into()));
    assert_eq!(of("t::DATE::TIMESTAMPTZ"), (24, "UTC".into()));

    session.set("TimeZone", "asia/tokyo").unwrap();
    assert_eq!(of("t"), (26, "Asia/Tokyo".into()));
    assert_eq!(of("date_trunc('day', t)"), (15, "Asia/Tokyo".into()));
    assert_eq!(of("coalesce(t + NULL::INTERVAL, TIMESTAMP '1970-01-02')"), (15, "Asia/Tokyo".into()));

    session.set("TimeZone", "-3").unwrap();
    assert_eq!(of("date_trunc('day', t)"), (3, "-03:00".into()));
}

#[test]
fn a_dataframe_keeps_its_zone() {
    let session = session();
    let days = session.sql("SET TimeZone = 'America/New_York'; SELECT date_trunc('day', t) FROM t").unwrap();
    session.sql("RESET TimeZone").unwrap();
    assert_eq!(instant(&days), (5, "America/New_York".into()));
}
