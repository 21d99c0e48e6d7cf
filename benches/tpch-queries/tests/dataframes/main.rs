//! The 22 TPC-H queries as dataframes give the answers of their SQL, on generated data.

mod queries;

use std::fmt::Display;
use std::path::Path;
use std::process::Command;

use querna::arrow::array::AsArray;
use querna::arrow::datatypes::Float64Type;
use querna::{DataFrame, Session};
use tpchgen::csv::*;
use tpchgen::distribution::Distributions;
use tpchgen::generators::*;
use tpchgen::text::TextPool;

/// Large enough that every query has rows to show.
const SCALE: f64 = 0.01;

fn load(session: &Session, folder: &Path, name: &str, header: &str, rows: impl Iterator<Item = impl Display>) {
    let path = folder.join(format!("{name}.csv"));
    let lines: Vec<_> = [header.to_owned()].into_iter().chain(rows.map(|row| row.to_string())).collect();
    std::fs::write(&path, lines.join("\n")).unwrap();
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
    let words = Distributions::static_default();
    let text = &TextPool::new(1 << 20, words);
    macro_rules! load {
        ($name:literal, $csv:ident, $generator:ident $(, $argument:expr)*) => {
            let generator = $generator::new_with_distributions_and_text_pool($($argument,)* words, text);
            load(&session, folder.path(), $name, $csv::header(), generator.iter().map($csv::new));
        };
    }
    load!("region", RegionCsv, RegionGenerator);
    load!("nation", NationCsv, NationGenerator);
    load!("part", PartCsv, PartGenerator, SCALE, 1, 1);
    load!("supplier", SupplierCsv, SupplierGenerator, SCALE, 1, 1);
    load!("customer", CustomerCsv, CustomerGenerator, SCALE, 1, 1);
    load!("orders", OrderCsv, OrderGenerator, SCALE, 1, 1);
    load!("lineitem", LineItemCsv, LineItemGenerator, SCALE, 1, 1);
    let generator = PartSuppGenerator::new_with_text_pool(SCALE, 1, 1, text);
    load(&session, folder.path(), "partsupp", PartSuppCsv::header(), generator.iter().map(PartSuppCsv::new));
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
