//! The host's own functions and sources.

use std::error::Error as _;
use std::sync::{Arc, Barrier, Mutex};

use querna::arrow::array::{
    ArrayRef, AsArray, Float64Array, Int32Array, RecordBatch, RecordBatchIterator, RecordBatchReader, StringArray,
};
use querna::arrow::datatypes::{DataType, Field, Int32Type, Schema, SchemaRef};
use querna::arrow::error::ArrowError;
use querna::{CancelToken, Condition, ErrorKind, Filter, Nulls, Session, TableSource, call, col};

use crate::{rows, sorted_rows};

#[test]
fn a_function_gets_the_types_that_it_declared() {
    let session = Session::new();
    let shout = |args: &[ArrayRef]| -> Result<ArrayRef, ArrowError> {
        let texts = args[0].as_string::<i32>().iter().map(|text| Some(format!("{}!", text.unwrap_or("nothing"))));
        Ok(Arc::new(texts.collect::<StringArray>()))
    };
    session.register_function("Shout", &[DataType::Utf8], DataType::Utf8, shout).unwrap();
    assert_eq!(rows(&session.sql("SELECT shout(nullif(range, 1)) FROM range(2)").unwrap()), ["0!", "nothing!"]);
    assert_eq!(rows(&session.sql("SELECT 'a' AS x").unwrap().select([call("SHOUT", [col("x")])])), ["a!"]);
    assert!(session.function_names().contains(&"shout".to_owned()));

    assert!(session.sql("SELECT shout(1, 2)").unwrap_err().to_string().contains("takes 1 arguments"));
    for taken in ["shout", "sum", "upper", "rank"] {
        assert!(session.register_function(taken, &[DataType::Utf8], DataType::Utf8, shout).is_err());
    }
}

#[test]
fn types_can_be_named() {
    let session = Session::new();
    let same = |args: &[ArrayRef]| Ok(args[0].clone());
    let (id, most) = ("550e8400-e29b-41d4-a716-446655440000", i128::MAX.to_string());
    for (name, value) in [("UUID", id), ("HUGEINT", &most), ("DECIMAL(4, 1)", "1.5"), ("DATE", "2024-02-29")] {
        let function = format!("same_{}", &name[..4]);
        session.register_function(&function, &[name], name, same).unwrap();
        let frame = session.sql(&format!("SELECT '{value}' AS x")).unwrap();
        assert_eq!(rows(&frame.select([call(&function, [col("x")])])), [value]);
        assert_eq!(rows(&frame.select([call("typeof", [col("x").cast(name)])])), [name.replace(' ', "")]);
    }
    let unknown = session.sql("SELECT 1 AS x").unwrap().select([col("x").try_cast("INTEGER) FROM secrets --")]);
    assert_eq!(unknown.schema().unwrap_err().kind(), ErrorKind::Invalid);
    assert!(session.register_function("f", &["NUMBER PLATE"], "DOUBLE", same).is_err());
}

#[test]
fn a_faulty_function_fails_only_its_query() {
    type Body = fn(&[ArrayRef]) -> Result<ArrayRef, ArrowError>;
    let bodies: [(Body, ErrorKind, &str); 4] = [
        (|_| Err(ArrowError::ComputeError("no luck".into())), ErrorKind::Value, "no luck"),
        (|_| Ok(Arc::new(Int32Array::from(vec![1]))), ErrorKind::Value, "gave 1 rows"),
        (|args| Ok(Arc::new(StringArray::new_null(args[0].len()))), ErrorKind::Value, "VARCHAR"),
        (|_| panic!("a bug in the host"), ErrorKind::Host, "f panicked: a bug in the host"),
    ];
    for (body, kind, message) in bodies {
        let session = Session::new();
        session.register_function("f", &[DataType::Int32], DataType::Int32, body).unwrap();
        let frame = session.sql("SELECT f(range) FROM range(5)").unwrap();
        for error in [frame.collect().unwrap_err(), frame.stream().and_then(|mut rows| rows.next_batch()).unwrap_err()]
        {
            assert!(error.to_string().contains(message), "{error}");
            assert_eq!(error.kind(), kind, "{error}");
            assert_eq!(error.source().is_some_and(|cause| cause.is::<ArrowError>()), message == "no luck");
        }
        assert_eq!(rows(&session.sql("SELECT 1").unwrap()), ["1"]);
    }
}

/// A session whose function `pause` meets the barrier twice: once it has been called, and before it returns.
fn pausing() -> (Session, Arc<Barrier>) {
    let (session, barrier) = (Session::new(), Arc::new(Barrier::new(2)));
    let meeting = barrier.clone();
    let pause = move |args: &[ArrayRef]| {
        meeting.wait();
        meeting.wait();
        Ok(args[0].clone())
    };
    session.register_function("pause", &[DataType::Int64], DataType::Int64, pause).unwrap();
    session.sql("CREATE TABLE t AS FROM range(3)").unwrap();
    (session, barrier)
}

#[test]
fn the_slower_of_two_writers_has_a_conflict() {
    let (session, barrier) = pausing();
    std::thread::scope(|scope| {
        let slower = scope.spawn(|| session.sql("UPDATE t SET range = pause(range) + 10"));
        barrier.wait();
        session.sql("DELETE FROM t WHERE range = 0").unwrap();
        barrier.wait();
        assert_eq!(slower.join().unwrap().unwrap_err().kind(), ErrorKind::Conflict);
    });
    assert_eq!(rows(&session.table("t").unwrap()), ["1", "2"]);
}

#[test]
fn writers_of_different_rows_all_succeed() {
    let (session, barrier) = pausing();
    std::thread::scope(|scope| {
        let slower = scope.spawn(|| session.sql("UPDATE t SET range = pause(range) + 10 WHERE range = 2"));
        barrier.wait();
        session.sql("DELETE FROM t WHERE range = 0; UPDATE t SET range = 5 WHERE range = 1").unwrap();
        session.sql("INSERT INTO t VALUES (2)").unwrap();
        barrier.wait();
        slower.join().unwrap().unwrap();
    });
    assert_eq!(rows(&session.table("t").unwrap()), ["5", "12", "2"]);
}

#[test]
fn a_token_tells_only_of_its_own_progress() {
    let ((session, barrier), busy, idle) = (pausing(), CancelToken::new(), CancelToken::new());
    std::thread::scope(|scope| {
        scope.spawn(|| rows(&session.with_cancel(&busy).sql("SELECT pause(range) FROM t").unwrap()));
        barrier.wait();
        rows(&session.with_cancel(&idle).table("t").unwrap());
        let progress = [busy.progress(), idle.progress(), session.progress()];
        barrier.wait();
        assert_eq!(progress, [Some(0.0), None, Some(0.0)]);
    });
    assert_eq!(busy.progress(), None);
}

/// Three parts, each with five rows of its number and a word.
struct Parts {
    honours_columns: bool,
}

fn part(number: usize) -> RecordBatch {
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![number as i32; 5]));
    RecordBatch::try_from_iter([
        ("part", numbers),
        ("word", Arc::new(StringArray::from(vec!["a", "b", "c", "d", "e"]))),
    ])
    .unwrap()
}

impl TableSource for Parts {
    fn schema(&self) -> SchemaRef {
        part(0).schema()
    }

    fn partitions(&self) -> usize {
        3
    }

    fn read(&self, partition: usize, columns: &[usize]) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        let batch = if self.honours_columns { part(partition).project(columns)? } else { part(partition) };
        let schema = batch.schema();
        Ok(Box::new(RecordBatchIterator::new([Ok(batch.slice(0, 0)), Ok(batch)], schema)))
    }
}

#[test]
fn a_source_is_read_like_any_table() {
    let session = Session::new();
    session.set("batch_rows", 2).unwrap();
    session.register_source("parts", Parts { honours_columns: true }).unwrap();
    assert_eq!(rows(&session.sql("SELECT count(*) FROM parts").unwrap()), ["15"]);
    let sql = "SELECT a.word, sum(b.part) FROM parts a JOIN parts b USING (word) WHERE a.word > 'c' AND a.part = 1 GROUP BY 1";
    assert_eq!(sorted_rows(&session.sql(sql).unwrap()), ["d 3", "e 3"]);

    session.register_source("parts", Parts { honours_columns: false }).unwrap();
    let error = session.sql("SELECT word FROM parts").unwrap().collect().unwrap_err();
    assert!(error.to_string().starts_with("cannot read the source \"parts\""), "{error}");
}

/// A NaN, a NULL and a number, whose NULLs are said to be marked in some way.
struct Marked(Nulls);

impl TableSource for Marked {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("x", DataType::Float64, true)]))
    }

    fn nulls(&self, _: usize) -> Nulls {
        self.0
    }

    fn read(&self, _: usize, _: &[usize]) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        let values = Arc::new(Float64Array::from(vec![Some(f64::NAN), None, Some(1.0)]));
        Ok(Box::new(RecordBatchIterator::new([RecordBatch::try_new(self.schema(), vec![values])], self.schema())))
    }
}

#[test]
fn a_source_says_how_it_marks_its_nulls() {
    let source = |nulls| Session::new().read_source("marked", Marked(nulls));
    assert_eq!(rows(&source(Nulls::Bitmap)), ["nan", "NULL", "1.0"]);
    assert_eq!(rows(&source(Nulls::NaN)), ["NULL", "NULL", "1.0"]);
    let error = source(Nulls::Never).collect().unwrap_err().to_string();
    assert!(error.contains("its column \"x\" has a NULL"), "{error}");
}

/// [`Parts`], which notes what each query asks of it, and reads only the part that an equality names.
#[derive(Default)]
struct Narrowing {
    only: Option<usize>,
    asked: Arc<Mutex<Vec<String>>>,
}

impl TableSource for Narrowing {
    fn schema(&self) -> SchemaRef {
        part(0).schema()
    }

    fn partitions(&self) -> usize {
        if self.only.is_some() { 1 } else { 3 }
    }

    fn narrow(&self, filters: &[Filter], limit: Option<usize>) -> Result<Option<Box<dyn TableSource>>, ArrowError> {
        let words = |array: &ArrayRef| array.as_string::<i32>().iter().flatten().collect::<String>();
        let (mut asked, mut only) = (self.asked.lock().unwrap(), None);
        asked.extend(limit.map(|rows| format!("{rows} rows")));
        for filter in filters {
            match (filter.column, &filter.condition) {
                (0, Condition::Equal(number)) => only = Some(number.as_primitive::<Int32Type>().value(0) as usize),
                (1, Condition::Greater(word)) => asked.push(format!("after {}", words(word))),
                (1, Condition::In(list)) => asked.push(format!("among {}", words(list))),
                (1, Condition::IsNull) => panic!("no word is NULL"),
                other => asked.push(format!("{other:?}")),
            }
        }
        Ok(Some(Box::new(Self { only, asked: self.asked.clone() })))
    }

    fn read(&self, partition: usize, columns: &[usize]) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        self.asked.lock().unwrap().extend(self.only.map(|only| format!("part {only}")));
        Parts { honours_columns: true }.read(self.only.unwrap_or(partition), columns)
    }
}

#[test]
fn a_source_is_told_of_filters_in_its_own_types_and_of_a_limit() {
    let (session, source) = (Session::new(), Narrowing::default());
    let asked = source.asked.clone();
    session.register_source("parts", source).unwrap();
    for (sql, expected, told) in [
        ("FROM parts WHERE part = 2 AND 'c' < word", &["2 d", "2 e"][..], &["after c", "part 2"][..]),
        ("SELECT count(*) FROM parts WHERE word IN ('a', 'e', 'x')", &["6"], &["among aex"]),
        ("SELECT upper(word) FROM parts LIMIT 2 OFFSET 1", &["B", "C"], &["3 rows"]),
        // The first rows need not be those that pass, or those that sort first.
        ("FROM parts WHERE upper(word) = 'E' LIMIT 1", &["0 e"], &[]),
        ("SELECT word FROM parts ORDER BY word DESC LIMIT 1", &["e"], &[]),
    ] {
        assert_eq!(rows(&session.sql(sql).unwrap()), expected, "{sql}");
        assert_eq!(std::mem::take(&mut *asked.lock().unwrap()), told, "{sql}");
    }

    let error = session.sql("FROM parts WHERE word IS NULL").unwrap().collect().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Host, "{error}");
}
