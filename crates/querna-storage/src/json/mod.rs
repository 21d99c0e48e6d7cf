//! JSON files: objects one after another, or in an array.

mod infer;
mod survey;
mod text;
mod writer;

use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use arrow::json::ReaderBuilder;
use querna_plan::{Cursor, Options, Pieces, Result, ScanRequest, Source};

use self::survey::Survey;
pub(crate) use self::writer::create;
use crate::error::InFile;
use crate::files::{BatchCursor, FileCache, InputFile, TextFile, TextOptions, table_schema};

static SURVEYS: FileCache<Survey> = FileCache::new();

const READ_BYTES: usize = 256 << 10;

pub(crate) fn open(inputs: Vec<InputFile>, mut options: Options) -> Result<Vec<Arc<dyn Source>>> {
    let text_options = TextOptions::take(&mut options)?;
    // Every layout is recognised without being named.
    if options
        .text("format")?
        .is_some_and(|name| !["auto", "array", "newline_delimited", "unstructured"].contains(&&*name))
    {
        return Err(Options::invalid("format", "'auto', 'array', 'newline_delimited' or 'unstructured'"));
    }
    options.finish("read_json")?;
    let tables = inputs.into_iter().map(|input| {
        let text = TextFile::new(input, text_options)?;
        let sized = || Survey::of(&text).map(|survey| (survey.bytes(), survey));
        let survey =
            if text_options == TextOptions::NONE { SURVEYS.get(&text.input, sized)? } else { sized()?.1.into() };
        Ok(Arc::new(JsonTable { schema: table_schema(&survey.schema), text, survey }) as _)
    });
    tables.collect()
}

#[derive(Debug)]
struct JsonTable {
    text: TextFile,
    survey: Arc<Survey>,
    schema: SchemaRef,
}

impl Source for JsonTable {
    fn describe(&self) -> String {
        format!("json '{}'", self.text.path().display())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        self.survey.rows as f64
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Pieces>> {
        let columns: Vec<_> = request.columns.iter().map(|(column, _)| *column).collect();
        let schema = Arc::new(self.survey.schema.project(&columns)?);
        Ok(Arc::new(JsonScan { table: self, schema, batch_rows: request.batch_rows }))
    }
}

struct JsonScan {
    table: Arc<JsonTable>,
    /// The requested columns, named by their keys.
    schema: SchemaRef,
    batch_rows: usize,
}

impl JsonScan {
    /// How many rows to decode at a time. The decoder makes room for every value of that many before it reads any.
    fn decoded_rows(&self) -> usize {
        const MAX_VALUES: usize = 1 << 20;
        let fitting = MAX_VALUES / self.schema.flattened_fields().len().max(1);
        fitting.min(self.table.survey.rows as usize).clamp(1, self.batch_rows)
    }
}

impl Pieces for JsonScan {
    fn count(&self) -> usize {
        self.table.survey.pieces.len()
    }

    fn open(self: Arc<Self>, piece: usize) -> Result<Box<dyn Cursor>> {
        let (text, piece) = (&self.table.text, &self.table.survey.pieces[piece]);
        let file = text.input.open()?;
        let rows = text.stream(&file, piece.part.clone()).reading(text.path())?;
        let (open, close) = (b"[".take(piece.starts_in_array.into()), b"]".take(piece.ends_in_array.into()));
        let stream = BufReader::with_capacity(READ_BYTES, open.chain(rows).chain(close));
        let builder = ReaderBuilder::new(self.schema.clone()).with_batch_size(self.decoded_rows());
        let builder = builder.with_decoder_factory(Arc::new(text::AnyAsText));
        let mut batches = builder.with_flatten(true).build(stream).reading(text.path())?;
        Ok(BatchCursor::boxed(&text.input, file, self.batch_rows, move || Ok(batches.next().transpose()?)))
    }
}
