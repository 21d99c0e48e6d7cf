//! Writes a text format: groups of rows are formatted and compressed in parallel, and written in order.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use querna_expr::{Batch, Column, Evaluator, Expr, Symbol, Type};
use querna_files::{NewFile, Output};
use querna_source::{Result, Sink};

use super::{Compression, Encode, GroupWriter, GroupedFile, Regrouper};
use crate::error::{Attempt, InFile};

/// The rows that one task formats, unless they are wide.
const GROUP_ROWS: usize = 1 << 14;
const GROUP_BYTES: usize = 4 << 20;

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
    path: Arc<Path>,
    file: Box<dyn NewFile>,
    encoder: Arc<dyn TextEncoder>,
    compression: Compression,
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
        let file = output.file().writing(path)?;
        let mut sink = Self { path: path.into(), file, encoder: encoder.into(), compression, has_rows: false };
        sink.write_text(sink.encoder.head())?;
        Ok(Box::new(GroupWriter::new(sink, Regrouper::bounded(GROUP_ROWS, GROUP_BYTES))))
    }

    fn write_text(&mut self, text: Vec<u8>) -> Result<()> {
        self.compression.compress(text).and_then(|bytes| self.file.write_all(&bytes)).writing(&self.path)
    }
}

impl GroupedFile for TextSink {
    type Encoded = Vec<u8>;

    fn encode(&mut self, group: Vec<Batch>) -> Result<Vec<Encode<Vec<u8>>>> {
        let (path, encoder, compression) = (self.path.clone(), self.encoder.clone(), self.compression);
        let is_first = !std::mem::replace(&mut self.has_rows, true);
        Ok(vec![Box::new(move || {
            let mut text = Vec::new();
            for (position, batch) in group.into_iter().enumerate() {
                encoder.rows(&batch, is_first && position == 0, &mut text).writing(&path)?;
            }
            compression.compress(text).writing(&path)
        })])
    }

    fn append(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.file.write_all(&bytes).writing(&self.path)
    }

    fn commit(mut self) -> Result<()> {
        self.write_text(self.encoder.tail())?;
        self.file.commit().writing(&self.path)
    }
}
