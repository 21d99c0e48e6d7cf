//! The host's own functions and sources.

use std::sync::Arc;

use querna::arrow::array::{
    ArrayRef, AsArray, Int32Array, RecordBatch, RecordBatchIterator, RecordBatchReader, StringArray,
};
use querna::arrow::datatypes::{DataType, SchemaRef};
use querna::arrow::error::ArrowError;
use querna::{Session, TableSource, call, col};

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
fn a_faulty_function_fails_only_its_query() {
    type Body = fn(&[ArrayRef]) -> Result<ArrayRef, ArrowError>;
    let bodies: [(Body, &str); 4] = [
        (|_| Err(ArrowError::ComputeError("no luck".into())), "no luck"),
        (|_| Ok(Arc::new(Int32Array::from(vec![1]))), "gave 1 rows"),
        (|args| Ok(Arc::new(StringArray::new_null(args[0].len()))), "VARCHAR"),
        (|_| panic!("a bug in the host"), "a bug in the host"),
    ];
    for (body, message) in bodies {
        let session = Session::new();
        session.register_function("f", &[DataType::Int32], DataType::Int32, body).unwrap();
        let frame = session.sql("SELECT f(range) FROM range(5)").unwrap();
        for error in [frame.collect().unwrap_err(), frame.stream().and_then(|mut rows| rows.next_batch()).unwrap_err()]
        {
            assert!(error.to_string().contains(message), "{error}");
        }
        assert_eq!(rows(&session.sql("SELECT 1").unwrap()), ["1"]);
    }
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
