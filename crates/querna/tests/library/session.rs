//! Arrow in and out, parameters, errors, and many threads on one session.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use querna::arrow::array::{ArrayRef, AsArray, Date32Array, Int64Array, RecordBatch, RecordBatchReader, StringArray};
use querna::arrow::datatypes::{DataType, Field, Int64Type, Schema};
use querna::{DataFrame, Error, ErrorKind, Options, Parameters, Session, Value};

use crate::{names, rows};

#[test]
fn the_public_types_cross_threads() {
    fn is_shared<T: Send + Sync + 'static>() {}
    fn is_reader<T: RecordBatchReader + Send + 'static>() {}
    is_shared::<(Session, DataFrame, Error, querna::Expr, querna::GroupBy, querna::SortKey, querna::Window)>();
    is_shared::<(querna::Value, querna::Options, querna::Parameters, querna::Confinement, querna::CancelToken)>();
    is_reader::<querna::Stream>();
}

#[test]
fn registered_batches_are_not_copied() {
    let numbers = Int64Array::from_iter_values(0..1000);
    let address = numbers.values().as_ptr();
    let session = Session::new();
    session.register("t", [RecordBatch::try_from_iter([("n", Arc::new(numbers) as ArrayRef)]).unwrap()]).unwrap();
    let result = session.sql("SELECT n FROM t").unwrap().collect().unwrap();
    assert_eq!(result[0]["n"].as_primitive::<Int64Type>().values().as_ptr(), address);
}

#[test]
fn registering_needs_one_schema() {
    let batch = |array: ArrayRef| RecordBatch::try_from_iter([("n", array)]).unwrap();
    let session = Session::new();
    assert!(session.register("t", []).is_err());
    let mixed = [batch(Arc::new(Int64Array::from(vec![1]))), batch(Arc::new(StringArray::from(vec!["x"])))];
    assert!(session.register("t", mixed).is_err());
    assert!(session.table_names().is_empty());

    session.register_with_schema("t", &Schema::new(vec![Field::new("n", DataType::Int64, false)]), []).unwrap();
    let result = session.table("T").unwrap().collect().unwrap();
    assert_eq!((result.len(), result[0].num_rows(), result[0].num_columns()), (1, 0, 1));
}

#[test]
fn results_have_the_announced_types() {
    let frame = Session::new().sql("SELECT 1.5 AS price, 'tea' AS item").unwrap();
    let schema = frame.schema().unwrap();
    assert_eq!(schema.field(0).data_type(), &DataType::Decimal128(2, 1));
    assert_eq!(schema.field(1).data_type(), &DataType::Utf8View);
    assert_eq!(frame.collect().unwrap()[0].schema(), schema);
    assert_eq!(frame.stream().unwrap().next().unwrap().unwrap().schema(), schema);
}

#[test]
fn a_stream_computes_only_what_is_read() {
    let mut stream = Session::new().sql("FROM range(1000000000000000)").unwrap().stream().unwrap();
    assert_eq!(stream.next_batch().unwrap().unwrap()["range"].as_primitive::<Int64Type>().value(0), 0);
}

#[test]
fn a_stream_ends_at_its_first_error() {
    let frame = Session::new().sql("SELECT ('x' || range)::INTEGER FROM range(3)").unwrap();
    let mut stream = frame.stream().unwrap();
    assert_eq!(stream.next_batch().unwrap_err().kind(), ErrorKind::Value);
    assert!(stream.next().is_none());
}

#[test]
fn reset_restores_the_default_that_the_host_chose() {
    let session = Session::new();
    session.set_default("timezone", "Asia/Tokyo").unwrap();
    let hour =
        |setting| rows(&session.sql(&format!("{setting}; SELECT hour(TIMESTAMPTZ '2020-01-01 00:00:00+00')")).unwrap());
    assert_eq!([hour("SELECT 1"), hour("SET TimeZone = 'UTC'"), hour("RESET TimeZone")], [["9"], ["0"], ["9"]]);
    assert!(session.set_default("backend", "tpu").is_err());
    session.sql("RESET backend").unwrap();
}

#[test]
fn a_script_gives_its_last_result() {
    let session = Session::new();
    assert_eq!(rows(&session.sql("CREATE TABLE t AS SELECT ';' AS s; FROM t; -- done").unwrap()), [";"]);
    assert!(names(&session.sql("SELECT 1; DROP TABLE t").unwrap()).is_empty());
    assert!(names(&session.sql(" ;; ").unwrap()).is_empty());
}

#[test]
fn a_dataframe_keeps_the_tables_that_it_was_made_from() {
    let session = Session::new();
    let frame = session.sql("CREATE TABLE t AS SELECT 1; FROM t").unwrap();
    session.sql("INSERT INTO t VALUES (2); DROP TABLE t").unwrap();
    assert_eq!(rows(&frame), ["1"]);
}

#[test]
fn parameters_are_values_and_never_text() {
    let session = Session::new();
    let run = |sql, parameters| rows(&session.sql_with(sql, parameters).unwrap());
    assert_eq!(
        run("SELECT ?, '?', ?", Parameters::new().with("'; DROP TABLE t; --").with(None::<i32>)),
        ["'; DROP TABLE t; -- ? NULL"]
    );
    assert_eq!(
        run("SELECT $2, $1, $2, $Name", Parameters::new().with(1).with(2.5).with_named("name", true)),
        ["2.5 1 2.5 true"]
    );
    assert_eq!(run("FROM range(?) WHERE range > ? LIMIT ?", Parameters::new().with(9).with(4).with(2)), ["5", "6"]);
    let day = Value::from_array(&Date32Array::from(vec![0, 365]), 1).unwrap();
    assert_eq!(run("SELECT ? + 1, list_contains(?, 2)", Parameters::new().with(day).with([1, 2])), ["1971-01-02 true"]);

    let error = session.sql_with("CREATE VIEW v AS SELECT ?", Parameters::new().with(1)).unwrap_err();
    assert_eq!(error.to_string(), "a view cannot hold a parameter");
}

#[test]
fn question_marks_are_numbered_through_the_whole_text() {
    let session = Session::new();
    session.sql("CREATE TABLE account AS FROM (VALUES (1, 100), (2, 100)) t(id, balance)").unwrap();
    let transfer = "UPDATE account SET balance = balance - ? WHERE id = ?; -- why?
        UPDATE account SET balance = balance + ? WHERE id = ? AND '?' != ''";
    let values = |values: &[i32]| values.iter().fold(Parameters::new(), |all, &value| all.with(value));
    let balances = || rows(&session.sql("SELECT balance FROM account ORDER BY id").unwrap());
    session.sql_with(transfer, values(&[10, 1, 10, 2])).unwrap();
    assert_eq!(balances(), ["90", "110"]);

    for (sql, given, message) in [
        (transfer, &[10, 1][..], "no value is given for the parameter $3"),
        (transfer, &[10, 1, 10, 2, 7], "a value is given for the parameter $5"),
        ("DELETE FROM account WHERE id = $2", &[1, 2], "a value is given for the parameter $1"),
        ("DELETE FROM account", &[1], "a value is given for the parameter $1"),
    ] {
        let error = session.sql_with(sql, values(given)).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().starts_with(message), "{sql}: {error}");
        assert_eq!(balances(), ["90", "110"]);
    }
    let nested =
        session.sql_with("SELECT ? + sum(\"2\") FROM (PIVOT account ON id IN (?) USING max(balance))", values(&[1, 2]));
    assert_eq!(rows(&nested.unwrap()), ["111"]);
}

#[test]
fn errors_point_at_their_place() {
    let session = Session::new();
    session
        .sql("CREATE TABLE t (a INT, b INT); CREATE TABLE u (c INT); CREATE VIEW v AS SELECT c FROM u; DROP TABLE u")
        .unwrap();
    for (sql, kind, marked) in [
        ("SELECT 'é日本',\n  a + nope FROM t", ErrorKind::Invalid, "nope"),
        ("SELECT 1; SELECT * FROM\r\nnothing", ErrorKind::Invalid, "nothing"),
        ("SELECT a, 1 + t.b FROM t GROUP BY a", ErrorKind::Invalid, "b"),
        ("SELECT 1 + sqrt(1, 2)", ErrorKind::Invalid, "sqrt"),
        ("SELECT DATE '2021-02-30'", ErrorKind::Value, "'2021-02-30'"),
        ("SELECT 1 FROM v", ErrorKind::Invalid, "v"),
        ("FROM 'no such file.csv'", ErrorKind::Io, "'no such file.csv'"),
        ("FROM t ASOF JOIN t u NEAREST BY DISTANCE 1", ErrorKind::Unsupported, "ASOF JOIN"),
        ("FROM (DESCRIBE SELECT nope FROM t)", ErrorKind::Invalid, "nope"),
        ("FROM (PIVOT t ON a USING sum(nope))", ErrorKind::Invalid, "nope"),
    ] {
        let error = session.sql(sql).unwrap_err();
        assert_eq!((error.kind(), &sql[error.place().unwrap()]), (kind, marked), "{sql}: {error}");
    }
    let error = session.sql("SELECT (1 2)").unwrap_err();
    assert_eq!((error.kind(), error.place()), (ErrorKind::Syntax, Some(10..11)));
}

#[test]
fn an_interrupt_stops_the_query_and_keeps_the_session() {
    let (session, ended) = (Session::new(), AtomicBool::new(false));
    session.sql("CREATE TABLE t AS SELECT 1").unwrap();
    let result = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !ended.load(Ordering::Relaxed) {
                session.interrupt();
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        });
        let result = session.sql("CREATE OR REPLACE TABLE t AS SELECT max(range % 7) FROM range(1000000000000000)");
        ended.store(true, Ordering::Relaxed);
        result
    });
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(rows(&session.table("t").unwrap()), ["1"]);
}

#[test]
fn threads_share_a_session_and_lose_no_row() {
    let session = Session::new();
    session.sql("CREATE TABLE log (n INTEGER)").unwrap();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let session = &session;
            scope.spawn(move || {
                for _ in 0..10 {
                    let own = format!("own{thread}");
                    let script =
                        format!("CREATE TABLE {own} AS SELECT {thread}; INSERT INTO log FROM {own}; DROP TABLE {own}");
                    session.sql(&script).unwrap();
                    session.set("threads", 1 + thread).unwrap();
                }
            });
        }
    });
    assert_eq!(rows(&session.sql("SELECT count(*), sum(n) FROM log").unwrap()), ["40 60"]);
}

#[test]
fn files_are_written_and_read_with_options() {
    let (session, folder) = (Session::new(), tempfile::tempdir().unwrap());
    let frame = session.sql("SELECT range AS n, 'a;b' AS n FROM range(2)").unwrap();
    for name in ["it's.parquet", "t.CSV", "t.json", "t.arrow"] {
        let path = folder.path().join(name);
        assert_eq!(frame.write(&path).unwrap(), 2);
        let read = session.read(&path).unwrap();
        assert_eq!((names(&read), rows(&read)), (vec!["n".into(), "n_1".into()], rows(&frame)), "{name}");
    }
    let (path, options) = (folder.path().join("t.txt"), Options::new().with("format", "csv").with("delim", "|"));
    frame.write_with(&path, options.clone()).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "n|n_1\n0|a;b\n1|a;b\n");
    assert_eq!(rows(&session.read_with(&path, options).unwrap()), rows(&frame));
    assert!(session.read(&path).unwrap_err().to_string().contains("t.txt"));
}
