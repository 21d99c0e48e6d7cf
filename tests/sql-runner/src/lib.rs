//! Runs one file of `sql-tests/`, and checks each result's values and types.

use std::path::Path;
use std::sync::Arc;

use querna::arrow::array::{ArrayRef, AsArray};
use querna::arrow::datatypes::{Float64Type, Schema};
use querna::{Session, text};
use sqllogictest::harness::Failed;
use sqllogictest::{ColumnType, DB, DBOutput, Runner, TestError, TestErrorKind, strict_column_validator};

/// Goes on after a failure, to show all of a file's at once.
pub fn run_file(path: &Path, mode: &str, settings: &str) -> Result<(), Failed> {
    let (session, scratch) = (Session::new(), tempfile::tempdir()?);
    session.sql(settings)?;
    let database = Database { session, scratch: scratch.path().display().to_string() };
    let mut runner = Runner::new(move || std::future::ready(Ok(database.clone())));
    runner.add_label(mode);
    runner.with_column_validator(strict_column_validator);
    let records = sqllogictest::parse_file(path)?.into_iter();
    let failures: Vec<_> = records.filter_map(|record| runner.run(record).err().map(describe)).collect();
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}

/// The crate would compare the names of types letter by letter.
fn describe(error: TestError) -> String {
    match error.kind() {
        TestErrorKind::QueryResultColumnsMismatch { sql, expected, actual } => {
            format!(
                "query columns mismatch:\n[SQL] {sql}\n[Expected] {expected}\n[Actual] {actual}\nat {}\n",
                error.location()
            )
        }
        _ => error.to_string(),
    }
}

#[derive(Clone)]
struct Database {
    session: Session,
    /// What `__TEST_DIR__` stands for.
    scratch: String,
}

impl DB for Database {
    type Error = querna::Error;
    type ColumnType = Letter;

    fn run(&mut self, sql: &str) -> querna::Result<DBOutput<Letter>> {
        let batches = self.session.sql(&sql.replace("__TEST_DIR__", &self.scratch))?.collect()?;
        if batches[0].num_columns() == 0 {
            return Ok(DBOutput::StatementComplete(0));
        }
        let mut rows = Vec::new();
        for batch in &batches {
            let mut own = vec![Vec::new(); batch.num_rows()];
            for (column, field) in batch.columns().iter().zip(batch.schema_ref().fields()) {
                for (row, value) in own.iter_mut().zip(&text::values(&rounded(column), field)?) {
                    row.push(self.spell(value));
                }
            }
            rows.extend(own);
        }
        Ok(DBOutput::Rows { types: header(batches[0].schema_ref()), rows })
    }

    fn engine_name(&self) -> &str {
        "querna"
    }
}

impl Database {
    /// As `sql-tests/oracle.py` spells a value.
    fn spell(&self, value: Option<&str>) -> String {
        match value {
            None => "NULL".into(),
            Some("") => "(empty)".into(),
            Some(text) if text.bytes().all(|byte| byte == b' ') => "(blank)".into(),
            Some(text) => text::printable(&text.replace(&self.scratch, "__TEST_DIR__")).into_owned(),
        }
    }
}

/// The format has one letter for each column's type. Here the letters spell out the names of all the types.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Letter(char);

impl ColumnType for Letter {
    fn from_char(letter: char) -> Option<Self> {
        Some(Self(letter))
    }

    fn to_char(&self) -> char {
        self.0
    }
}

/// The types as one word, as `sql-tests/oracle.py` spells them.
fn header(schema: &Schema) -> Vec<Letter> {
    let names: Vec<_> = schema.fields().iter().map(|field| text::type_name(field)).collect();
    let word = names.join(",").replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ");
    let word = word.replace('"', "").replace(", ", ",").replace(' ', ":");
    word.chars().map(Letter).collect()
}

/// DOUBLEs count to 12 digits, since the order of a sum moves the last few.
fn rounded(column: &ArrayRef) -> ArrayRef {
    let round = |value: f64| format!("{value:.11e}").parse().unwrap_or(value);
    match column.as_primitive_opt::<Float64Type>() {
        Some(doubles) => Arc::new(doubles.unary::<_, Float64Type>(round)),
        None => column.clone(),
    }
}
