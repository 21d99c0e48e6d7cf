//! Reads the Parquet files that are part of a log.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::Fields;
use querna_expr::Symbol;
use querna_files::Location;
use querna_source::fileset::{FileSet, LoggedFile, Reader, SetOptions, Snapshot};
use querna_source::{Options, Result, ScanRequest, Serial};
use querna_storage::Format;

const BATCH_ROWS: usize = 8192;

pub(crate) fn reader() -> Box<dyn Reader> {
    Format::Parquet.reader(Options::new())
}

/// Gives `visit` all rows of these columns in order, a batch at a time. They are found as a table's columns are.
pub(crate) fn for_each_batch(
    file: LoggedFile,
    columns: &Fields,
    mut visit: impl FnMut(Vec<ArrayRef>) -> Result<()>,
) -> Result<()> {
    let snapshot = Snapshot { columns: columns.clone(), files: vec![file], ..Snapshot::default() };
    let options = SetOptions::take(&mut Options::new())?;
    let table = Arc::new(FileSet::logged(reader(), snapshot, options)).open(&Serial)?;
    let symbols = table.schema().fields().iter().map(|field| Symbol::of(field)).enumerate().collect();
    let morsels = table.scan(ScanRequest {
        columns: symbols,
        filters: Vec::new(),
        limit: None,
        weighted: false,
        usage: None,
        batch_rows: BATCH_ROWS,
        threads: 1,
    })?;
    for morsel in 0..morsels.count() {
        let mut cursor = morsels.clone().open(morsel)?;
        while cursor.advance()?.is_some() {
            visit((0..columns.len()).map(|column| Ok(cursor.read(column, None)?.to_array()?)).collect::<Result<_>>()?)?;
        }
    }
    Ok(())
}

/// Like [`for_each_batch`], for a file of which a log says nothing.
pub(crate) fn read(file: &Location, columns: &Fields, visit: impl FnMut(Vec<ArrayRef>) -> Result<()>) -> Result<()> {
    for_each_batch(LoggedFile::new(file.clone()), columns, visit)
}
