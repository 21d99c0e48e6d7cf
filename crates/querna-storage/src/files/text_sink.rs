//! Writes a text format: groups of rows are formatted and compressed in parallel, and written in order.

use std::io::Write;
use std::path::PathBuf;

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use querna_expr::{Batch, Column, Evaluator, Expr, Symbol, Type};
use querna_files::{NewFile, Output};
use querna_source::{Result, Sink, Workers};

use super::{Compression, Regrouper};
use crate::error::{Attempt, InFile};

/// The rows that one task formats.
const GROUP_ROWS: usize = 1 << 14;

/// Several tasks for each thread even out their lengths.
const GROUPS_PER_THREAD: usize = 2;

/// How a format spells rows.
pub(crate) trait TextEncoder: Send + Sync {
    /// What comes before the rows.
    fn head(&self) -> Vec<u8>;

    /// Appends some rows, which may be the `first` of the file.
    fn rows(&self, batch: &Batch, first: bool, text: &mut Vec<u8>) -> Attempt<()>;

    /// What comes after the rows.
    fn tail(&self) -> Vec<u8> {
        Vec::new()
    }
}

/// Casts the columns of a batch to the types that a text format can spell.
pub(crate) struct Speller(Evaluator);

impl Speller {
    pub(crate) fn new(schema: &Schema, spelled: fn(&Type) -> Type) -> Result<Self> {
        let symbols: Vec<_> = schema.fields().iter().map(|field| Symbol::of(field)).collect();
        let columns = symbols.iter().map(Expr::column);
        let columns = columns.map(|column| {
            let to = spelled(&column.data_type);
            column.cast(to)
        });
        Ok(Self(Evaluator::new(&columns.collect::<Result<Vec<_>, _>>()?, &symbols)?))
    }

    /// All columns, as they leave the engine.
    pub(crate) fn arrays(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        Ok(self.0.clone().evaluate(batch)?.iter().map(Column::export).collect::<Result<_, _>>()?)
    }
}

pub(crate) struct TextSink {
    path: PathBuf,
    file: Box<dyn NewFile>,
    encoder: Box<dyn TextEncoder>,
    compression: Compression,
    pending: Regrouper,
    has_rows: bool,
}

impl TextSink {
    /// Starts a file. Its extension gives the compression, unless that is given.
    pub(crate) fn create(
        output: &dyn Output,
        compression: Option<Compression>,
        encoder: Box<dyn TextEncoder>,
    ) -> Result<Box<dyn Sink>> {
        let path = output.name();
        let compression = compression.unwrap_or_else(|| Compression::from_path(path));
        let (file, pending) = (output.file().writing(path)?, Regrouper::new(GROUP_ROWS));
        let mut sink = Self { path: path.to_owned(), file, encoder, compression, pending, has_rows: false };
        sink.write_text(sink.encoder.head())?;
        Ok(Box::new(sink))
    }

    fn write_text(&mut self, text: Vec<u8>) -> Result<()> {
        self.compression.compress(text).and_then(|bytes| self.file.write_all(&bytes)).writing(&self.path)
    }

    fn write_groups(&mut self, groups: Vec<Vec<Batch>>, workers: &dyn Workers) -> Result<()> {
        let parts = workers.map(groups.into_iter().enumerate(), |(index, group)| {
            let mut text = Vec::new();
            for (position, batch) in group.iter().enumerate() {
                let first = !self.has_rows && index == 0 && position == 0;
                self.encoder.rows(batch, first, &mut text).writing(&self.path)?;
            }
            self.compression.compress(text).writing(&self.path)
        })?;
        self.has_rows |= !parts.is_empty();
        parts.iter().try_for_each(|part| self.file.write_all(part)).writing(&self.path)
    }
}

impl Sink for TextSink {
    fn write(&mut self, batch: Batch, workers: &dyn Workers) -> Result<()> {
        self.pending.push(batch);
        let groups = self.pending.take_full(GROUPS_PER_THREAD * workers.threads());
        groups.map_or(Ok(()), |groups| self.write_groups(groups, workers))
    }

    fn waiting_rows(&self) -> usize {
        self.pending.rows()
    }

    fn flush(&mut self, workers: &dyn Workers) -> Result<()> {
        let groups = self.pending.take_all();
        self.write_groups(groups, workers)
    }

    fn finish(mut self: Box<Self>, workers: &dyn Workers) -> Result<()> {
        self.flush(workers)?;
        self.write_text(self.encoder.tail())?;
        self.file.commit().writing(&self.path)
    }
}
