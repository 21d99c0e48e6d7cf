//! What a service needs: typed rows, parameters, connections and futures.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, NaiveDate, Utc};
use querna::arrow::array::{Int32Array, LargeStringArray, RecordBatch, RecordBatchIterator};
use querna::arrow::datatypes::{DataType, Field, Schema};
use querna::{ErrorKind, RankMethod, Session, col, cols, lit};
use serde::{Deserialize, Serialize};

use crate::rows;

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Order {
    id: u64,
    note: Option<String>,
    tags: Vec<i32>,
    day: NaiveDate,
}

fn day() -> NaiveDate {
    NaiveDate::from_ymd_opt(2024, 2, 29).unwrap()
}

#[test]
fn rows_go_into_and_out_of_structs() {
    let session = Session::new();
    let orders = [
        Order { id: u64::MAX, note: None, tags: vec![1, 2], day: day() },
        Order { id: 2, note: Some("é".into()), tags: Vec::new(), day: day() },
    ];
    assert_eq!(session.read_structs(&orders).unwrap().rows::<Order>().unwrap(), orders);

    let nested = session.sql("SELECT MAP {'a': 1}, {'n': 2, 's': 'x'}, TIMESTAMPTZ '1970-01-01 01:00:07+01'").unwrap();
    let (map, pair, time): (BTreeMap<String, u8>, (i64, String), DateTime<Utc>) = nested.row().unwrap();
    assert_eq!((map["a"], pair, time.timestamp()), (1, (2, "x".into()), 7));
    let streamed = session.sql("FROM range(100000)").unwrap().stream().unwrap().rows::<u64>();
    assert_eq!(streamed.map(Result::unwrap).sum::<u64>(), 4_999_950_000);
}

#[test]
fn a_value_that_does_not_fit_is_an_error_that_names_its_column() {
    let session = Session::new();
    for value in ["300", "-1", "NULL::INTEGER", "1.5", "'1'"] {
        let error = session.sql(&format!("SELECT {value} AS small")).unwrap().value::<u8>().unwrap_err();
        assert!(error.to_string().contains("small"), "{value}: {error}");
    }
    assert!(session.sql("FROM range(2)").unwrap().row::<i64>().is_err());
    assert!(session.sql("FROM range(0)").unwrap().row::<i64>().is_err());
}

#[test]
fn parameters_come_from_everyday_types() {
    let (session, name) = (Session::new(), "it's".to_owned());
    let statement = session.prepare("SELECT ?, ?, ? + 1, list_sum(?), ? IS NULL").unwrap();
    let result = statement.query((&name, 7_usize, day(), &[1, 2][..], None::<i32>)).unwrap();
    assert_eq!(rows(&result), ["it's 7 2024-03-01 3 true"]);
    assert_eq!(session.prepare("SELEC 1").err().map(|error| error.kind()), Some(ErrorKind::Syntax));
}

#[test]
fn connections_share_tables_and_nothing_else() {
    let session = Session::new();
    session.execute("CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(4)", ()).unwrap();
    let [a, b] = [(); 2].map(|()| session.connect());
    a.execute(
        "SET TimeZone = 'Asia/Tokyo'; BEGIN; UPDATE t SET n = 1 WHERE id = 0; CREATE TEMP TABLE own AS FROM t",
        (),
    )
    .unwrap();
    assert_eq!(rows(&b.sql("SELECT sum(n), hour(to_timestamp(0)) FROM t").unwrap()), ["0 0"]);
    b.execute("BEGIN; UPDATE t SET n = 2 WHERE id = 1; INSERT INTO t VALUES (9, 4); COMMIT", ()).unwrap();
    assert_eq!(rows(&a.sql("SELECT sum(n), hour(to_timestamp(0)) FROM t").unwrap()), ["1 9"]);
    a.execute("COMMIT", ()).unwrap();
    assert_eq!(rows(&session.sql("SELECT sum(n) FROM t").unwrap()), ["7"]);
    assert!(a.table("own").is_ok() && b.table("own").is_err());

    a.execute("BEGIN; UPDATE t SET n = 10 WHERE id = 2", ()).unwrap();
    assert_eq!(b.execute("DELETE FROM t WHERE id = 2", ()).unwrap(), 1);
    assert_eq!(a.execute("COMMIT", ()).unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(rows(&a.sql("SELECT sum(n), count(*) FROM t").unwrap()), ["7 4"]);
}

#[test]
fn transactions_that_add_one_key_do_not_both_commit() {
    let session = Session::new();
    session.execute("CREATE TABLE t (id INTEGER PRIMARY KEY)", ()).unwrap();
    let connections = [(); 2].map(|()| session.connect());
    connections.iter().for_each(|connection| _ = connection.execute("BEGIN; INSERT INTO t VALUES (1)", ()).unwrap());
    assert_eq!(connections.map(|connection| connection.execute("COMMIT", ()).is_ok()), [true, false]);
    assert_eq!(rows(&session.sql("FROM t").unwrap()), ["1"]);
}

#[test]
fn transactions_on_different_rows_never_conflict() {
    let session = Session::new();
    session.execute("CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(4)", ()).unwrap();
    std::thread::scope(|scope| {
        for id in 0..4 {
            let connection = session.connect();
            let change = "BEGIN; UPDATE t SET n = n + 1 WHERE id = ?; COMMIT";
            scope.spawn(move || (0..50).for_each(|_| _ = connection.execute(change, [id]).unwrap()));
        }
    });
    assert_eq!(session.sql("SELECT n FROM t").unwrap().rows::<i32>().unwrap(), [50; 4]);
}

#[test]
fn a_future_that_is_dropped_stops_its_query() {
    let session = Session::new();
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let (stopped, outcome) = std::sync::mpsc::channel();
        let endless = session.spawn(move |session| {
            let result = session.sql("SELECT max(range % 7) FROM range(1000000000000000)")?.collect();
            stopped.send(result.map(drop).map_err(|error| error.kind())).unwrap();
            Ok(())
        });
        assert!(tokio::time::timeout(Duration::from_millis(20), endless).await.is_err());
        assert_eq!(outcome.recv().unwrap(), Err(ErrorKind::Cancelled));

        let (mut batches, mut count) = (session.sql("FROM range(100000)").unwrap().stream_async(), 0);
        while let Some(batch) = batches.next_batch().await.unwrap() {
            count += batch.num_rows();
        }
        assert_eq!(count, 100_000);
    });
}

fn given() -> RecordBatch {
    let fields = vec![Field::new("n", DataType::Int32, false), Field::new("s", DataType::LargeUtf8, true)];
    let columns =
        vec![Arc::new(Int32Array::from(vec![3, 1])) as _, Arc::new(LargeStringArray::from(vec!["a", "b"])) as _];
    RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).unwrap()
}

#[test]
fn a_result_can_keep_the_types_of_its_input() {
    let (session, batch) = (Session::new(), given());
    session.register("t", [batch.clone()]).unwrap();
    assert_eq!(session.sql("FROM t WHERE n > 0").unwrap().with_input_types().collect().unwrap(), [batch]);
    let outer = session.sql("SELECT b.n FROM t a LEFT JOIN t b ON a.n = b.n + 2").unwrap().with_input_types();
    assert!(outer.collect().unwrap()[0].schema().field(0).is_nullable());
}

#[test]
fn polars_methods_work_on_a_stream() {
    let frame = Session::new().read_stream(RecordBatchIterator::new([Ok(given())], given().schema()));
    let changed = frame.select([
        col("s").str().to_uppercase(),
        col("n").cum_sum(),
        col("n").rank(RankMethod::Dense, false).alias("rank"),
        (-col("n")).floor_div(lit(2)).alias("half"),
    ]);
    assert_eq!(rows(&changed), ["A 3 2 -2", "B 4 1 -1"]);
    assert_eq!(rows(&frame.select([cols(["n", "s"]).max()])), ["3 b"]);
}
