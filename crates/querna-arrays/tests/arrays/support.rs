//! Stands in for the engine: runs a scan and shows its rows as text.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use querna_arrays::ArrayFormat;
use querna_expr::{Batch, Symbol};
use querna_source::{Error, FailureKind, Morsels, Options, Result, ScanRequest, Source};

pub fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

pub fn open(path: &Path, object: &str, options: Options) -> Result<Arc<dyn Source>> {
    ArrayFormat::from_path(path).expect("a known extension").read(&[path], Some(object), options)
}

pub fn raw() -> Options {
    Options::new().with("raw", true)
}

/// A request for every cell of every column.
pub fn everything(source: &Arc<dyn Source>) -> ScanRequest {
    let schema = source.schema();
    let symbols = schema.fields().iter().map(|field| Symbol::of(field));
    ScanRequest {
        limit: None,
        columns: symbols.enumerate().collect(),
        filters: Vec::new(),
        weighted: false,
        usage: None,
        batch_rows: 50,
        threads: 1,
    }
}

/// The batches of a scan, one at a time and unfiltered.
pub fn batches(morsels: &Arc<dyn Morsels>, columns: usize) -> impl Iterator<Item = Result<Batch>> {
    (0..morsels.count()).flat_map(move |morsel| {
        let mut cursor = morsels.clone().open(morsel).unwrap();
        std::iter::from_fn(move || {
            Some(cursor.advance().transpose()?.and_then(|span| {
                let columns = (0..columns).map(|column| cursor.read(column, None)).collect::<Result<_>>()?;
                Ok(Batch { weights: span.weights, ..Batch::new(columns, span.rows) })
            }))
        })
    })
}

pub fn texts(array: &dyn Array) -> Vec<String> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("NULL")).unwrap();
    (0..array.len()).map(|row| formatter.value(row).to_string()).collect()
}

/// Each row's values, between bars.
pub fn lines(batch: &Batch) -> Vec<String> {
    let columns: Vec<_> = batch.columns.iter().map(|column| texts(&column.to_array().unwrap())).collect();
    (0..batch.rows).map(|row| columns.iter().map(|column| column[row].as_str()).collect::<Vec<_>>().join("|")).collect()
}

pub fn rows(source: Arc<dyn Source>) -> Result<Vec<String>> {
    let request = everything(&source);
    let width = request.columns.len();
    let morsels = source.scan(request)?;
    Ok(batches(&morsels, width).map(|batch| Ok(lines(&batch?))).collect::<Result<Vec<_>>>()?.concat())
}

/// The table's header, then its rows sorted.
pub fn table(path: &Path, object: &str, options: Options) -> Result<Vec<String>> {
    let source = open(path, object, options)?;
    let header = source.schema().fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>().join("|");
    let mut rows = rows(source)?;
    rows.sort();
    Ok([vec![header], rows].concat())
}

/// The table's last column, in the order of a scan.
pub fn last_column(path: &Path, object: &str) -> Result<Vec<String>> {
    let rows = rows(open(path, object, Options::new())?)?;
    Ok(rows.iter().filter_map(|row| row.rsplit('|').next()).map(str::to_owned).collect())
}

pub fn array_names(path: &Path) -> Result<Vec<String>> {
    let arrays = querna_arrays::arrays(&Default::default(), &[path], Options::new())?;
    Ok(arrays["name"].as_string_view().iter().flatten().map(str::to_owned).collect())
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, fragments: &[&str]) {
    let message = result.err().expect("an error").to_string();
    assert!(fragments.iter().all(|fragment| message.contains(fragment)), "{message}");
}

#[track_caller]
pub fn assert_fails_as<T>(kind: FailureKind, result: Result<T>, fragments: &[&str]) {
    let error = result.as_ref().err();
    assert!(matches!(error, Some(Error::Failed(failure)) if failure.kind() == kind), "{error:?}");
    assert_fails(result, fragments);
}
