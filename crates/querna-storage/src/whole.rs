//! `glob`, `read_text` and `read_blob`: a row for each file.

use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use arrow::array::{ArrayRef, BinaryViewBuilder, Int64Array, RecordBatch, StringViewArray, TimestampMicrosecondArray};
use arrow::buffer::Buffer;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use querna_expr::{Column, Type};
use querna_files::{Access, Location, Preload};
use querna_source::fileset::{FileSet, Listing, Reader, SetOptions, open_each};
use querna_source::{Cursor, Failure, FailureKind, Morsels, Options, Result, ScanRequest, Source, Span, Workers};

use crate::MemoryTable;
use crate::error::{InFile, cannot_read};
use crate::files::{InputFile, SharedQueue};
use crate::report::Report;

/// The position of the column that takes reading.
const CONTENT: usize = 1;

/// The paths of the files that the patterns match.
pub fn glob(access: &Access, workers: &dyn Workers, patterns: &[impl AsRef<Path>]) -> Result<RecordBatch> {
    let files = Listing::of_any(patterns, access, workers)?.files;
    Report::of(&files).text("file", |file| Some(file.path().to_string_lossy())).finish()
}

/// What a whole file is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// UTF-8.
    Text,
    /// Bytes.
    Blob,
}

impl Content {
    /// The files that the patterns match, each with its name, content, size, time and partitions.
    pub fn read(
        self,
        access: &Access,
        workers: &dyn Workers,
        patterns: &[impl AsRef<Path>],
    ) -> Result<Arc<dyn Source>> {
        let listing = Listing::of_any(patterns, access, workers)?;
        if listing.files.is_empty() {
            return Ok(Arc::new(MemoryTable::from_batches(self.schema(), Vec::new())));
        }
        let options = SetOptions::take(&mut Options::new())?;
        Arc::new(FileSet::listed(Box::new(self), listing, &Fields::empty(), options)?).open(workers)
    }

    fn schema(self) -> SchemaRef {
        let content = if self == Self::Text { Type::Text } else { Type::Blob };
        let columns = [
            ("filename", Type::Text),
            ("content", content),
            ("size", Type::Int64),
            ("last_modified", Type::timestamp_tz()),
        ];
        Arc::new(Schema::new(columns.iter().map(|(name, data_type)| data_type.field(*name)).collect::<Fields>()))
    }
}

impl Reader for Content {
    fn format(&self) -> &'static str {
        if *self == Self::Text { "text" } else { "blob" }
    }

    fn preload(&self) -> Preload {
        Preload::Version
    }

    fn open(&self, files: &[Location], workers: &dyn Workers) -> Result<Vec<Option<Arc<dyn Source>>>> {
        let (queue, schema) = (SharedQueue::default(), self.schema());
        let table = |file: Location| {
            let input = InputFile::new(&file, &queue)?;
            Ok(Some(Arc::new(WholeFile { input, content: *self, schema: schema.clone() }) as _))
        };
        open_each(files.to_vec(), |file| file, Preload::Version, workers, table)
    }
}

#[derive(Debug)]
struct WholeFile {
    input: InputFile,
    content: Content,
    schema: SchemaRef,
}

impl WholeFile {
    fn content(&self) -> Result<ArrayRef> {
        let (path, len) = (self.input.path(), self.input.len());
        let too_large = |_| cannot_read(path, Failure::new(FailureKind::TooLarge, "a value may have at most 2 GiB"));
        let view_len = i32::try_from(len).map_err(too_large)? as u32;
        let bytes = self.input.open()?.checked_bytes_at(0, len).reading(path)?;
        let mut builder = BinaryViewBuilder::new();
        let block = builder.append_block(Buffer::from(bytes));
        builder.try_append_view(block, 0, view_len)?;
        let blob = builder.finish();
        let not_text = |_| cannot_read(path, Failure::invalid("it is not UTF-8; read_blob takes any bytes"));
        Ok(if self.content == Content::Text {
            Arc::new(blob.to_string_view().map_err(not_text)?)
        } else {
            Arc::new(blob)
        })
    }

    fn modified(&self) -> ArrayRef {
        let microseconds = self.input.modified().and_then(|time| match time.duration_since(UNIX_EPOCH) {
            Ok(after) => i64::try_from(after.as_micros()).ok(),
            Err(before) => i64::try_from(before.duration().as_micros()).ok().map(|before| -before),
        });
        Arc::new(TimestampMicrosecondArray::from(vec![microseconds]).with_data_type(Type::timestamp_tz().physical()))
    }
}

impl Source for WholeFile {
    fn describe(&self) -> String {
        format!("{} '{}'", self.content.format(), self.input.path().display())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        1.0
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        let columns = request.columns.iter().map(|(column, _)| *column).collect();
        Ok(Arc::new(OneRow { file: self, columns, is_read: false }))
    }
}

#[derive(Clone)]
struct OneRow {
    file: Arc<WholeFile>,
    columns: Vec<usize>,
    is_read: bool,
}

impl Morsels for OneRow {
    fn count(&self) -> usize {
        1
    }

    fn cursor_bytes(&self) -> usize {
        if self.columns.contains(&CONTENT) { self.file.input.len() as usize } else { 0 }
    }

    fn open(self: Arc<Self>, _: usize) -> Result<Box<dyn Cursor>> {
        Ok(Box::new(Self::clone(&self)))
    }
}

impl Cursor for OneRow {
    fn advance(&mut self) -> Result<Option<Span>> {
        Ok((!std::mem::replace(&mut self.is_read, true)).then(|| Span::of(1)))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        let input = &self.file.input;
        let value: ArrayRef = match self.columns[column] {
            0 => Arc::new(StringViewArray::from_iter_values([input.path().to_string_lossy()])),
            CONTENT => self.file.content()?,
            2 => Arc::new(Int64Array::from(vec![input.len() as i64])),
            _ => self.file.modified(),
        };
        Ok(Column::Flat(value.slice(0, rows.map_or(1, <[u32]>::len))))
    }
}
