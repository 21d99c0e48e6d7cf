//! The 22 TPC-H queries as dataframes give the answers of their SQL, on generated data.

mod queries;

use std::path::Path;
use std::process::Command;

use querna::arrow::array::AsArray;
use querna::arrow::datatypes::Float64Type;
use querna::{DataFrame, Session};

/// Large enough that every query has rows to show.
const SCALE: f64 = 0.01;

fn load(session: &Session, folder: &Path, name: &str) {
    let path = folder.join(format!("{name}-01.csv"));
    // CSV has no decimals, and sums of floats would depend on their order.
    let rows = session.read(&path).unwrap();
    let schema = rows.schema().unwrap();
    let money = schema.fields().iter().filter(|field| field.data_type().is_floating());
    let exact =
        money.map(|field| querna::col(field.name()).cast(querna::arrow::datatypes::DataType::Decimal128(15, 2)));
    rows.with_columns(exact).create_table(name).unwrap();
}

fn generate() -> Session {
    let (session, folder) = (Session::new(), tempfile::tempdir().unwrap());
    tpch_queries::write_tables(folder.path(), SCALE, 1).unwrap();
    tpch_queries::TABLES.iter().for_each(|name| load(&session, folder.path(), name));
    session
}

/// The values of each column as text, with DOUBLEs rounded.
fn columns(frame: &DataFrame) -> Vec<Vec<String>> {
    let mut columns = vec![Vec::new(); frame.schema().unwrap().fields().len()];
    for batch in frame.collect().unwrap() {
        for ((column, array), field) in columns.iter_mut().zip(batch.columns()).zip(batch.schema_ref().fields()) {
            match array.as_primitive_opt::<Float64Type>() {
                Some(doubles) => column.extend(doubles.iter().map(|value| format!("{value:.9?}"))),
                None => {
                    column.extend(querna::text::values(array, field).unwrap().iter().map(|value| format!("{value:?}")))
                }
            }
        }
    }
    columns
}

#[test]
fn dataframes_give_the_answers_of_sql() {
    let session = generate();
    let script = String::from_utf8(Command::new(env!("CARGO_BIN_EXE_tpch-queries")).output().unwrap().stdout).unwrap();
    let statements: Vec<_> = script.trim().split_terminator(';').collect();
    assert_eq!(statements.len(), queries::ALL.len());
    let tables = queries::Tables::of(&session);
    for ((number, sql), query) in (1..).zip(statements).zip(queries::ALL) {
        let expected = columns(&session.sql(sql).unwrap());
        assert!(!expected[0].is_empty(), "query {number} has no rows at this scale");
        assert_eq!(columns(&query(&tables)), expected, "query {number}");
    }
}
