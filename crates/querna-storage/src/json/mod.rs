//! JSON files: objects one after another, or in an array.

mod infer;
mod numbers;
mod scalar;
mod spelling;
mod survey;
mod text;
mod writer;

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::task::{Poll, Waker};

use arrow::datatypes::{Schema, SchemaRef};
use arrow::json::ReaderBuilder;
use querna_files::Preload;
use querna_source::fileset::open_each;
use querna_source::{Cursor, Failure, Morsels, Options, Result, ScanRequest, Serial, Source, Workers};

use self::infer::Keys;
pub use self::spelling::{NonFinite, json_type};
use self::survey::{MORSEL_BYTES, Survey};
pub(crate) use self::writer::create;
use crate::error::{InFile, cannot_read};
use crate::files::{BatchCursor, FileCache, InputFile, Reach, Relay, TextFile, TextOptions};

static SURVEYS: FileCache<Survey> = FileCache::new();

/// Measured on 240 MB of flat rows: 32 KiB and 1 MiB are within 2%.
const READ_BYTES: usize = 256 << 10;

pub(crate) fn open(
    inputs: Vec<InputFile>,
    mut options: Options,
    workers: &dyn Workers,
) -> Result<Vec<Arc<dyn Source>>> {
    let text_options = TextOptions::take(&mut options)?;
    // Every layout is recognised without being named, so a name is only checked.
    let wants_array = match options.text("format")?.as_deref() {
        None | Some("auto" | "unstructured") => None,
        Some("array") => Some(true),
        Some("newline_delimited") => Some(false),
        Some(_) => return Err(Options::invalid("format", "'auto', 'array', 'newline_delimited' or 'unstructured'")),
    };
    options.finish("read_json")?;
    let survey = |input: InputFile, workers: &dyn Workers| {
        let text = TextFile::new(input, text_options)?;
        let sized = || Survey::of(&text, workers).map(|survey| (survey.bytes(), survey));
        let survey =
            if text_options == TextOptions::NONE { SURVEYS.get(&text.input, sized)? } else { sized()?.1.into() };
        if survey.morsels.first().is_some_and(|first| wants_array == Some(!first.starts_in_array)) {
            let cause = "its rows are not laid out as the option format says; leave that option out";
            return Err(cannot_read(text.path(), Failure::invalid(cause)));
        }
        Ok((text, survey))
    };
    // The threads share out either the files or the text of each.
    let are_small = inputs.iter().all(|input| input.len() < MORSEL_BYTES as u64) && inputs.len() >= workers.threads();
    let (across, within): (&dyn Workers, &dyn Workers) =
        if are_small { (workers, &Serial) } else { (&Serial, workers) };
    let files = open_each(inputs, InputFile::location, Preload::Start, across, |input| survey(input, within))?;

    // A key has the type that it would have if all files were one.
    let mut keys = Keys::default();
    for (text, survey) in &files {
        keys.merge(survey.keys.clone()).reading(text.path())?;
    }
    if let Some((text, _)) = files.iter().find(|(_, survey)| survey.rows > 0).filter(|_| keys.is_empty()) {
        return Err(cannot_read(text.path(), "it holds no JSON object with a key"));
    }
    let all = keys.fields();
    let table = |(text, survey): (TextFile, Arc<Survey>)| {
        // Rows with no keys are rows of NULLs.
        let has_empty_rows = survey.keys.is_empty() && survey.rows > 0;
        let own = if has_empty_rows { all.clone() } else { keys.fields_of(&survey.keys, &all) };
        Arc::new(JsonTable { schema: Arc::new(Schema::new(own)), text, survey }) as _
    };
    Ok(files.into_iter().map(table).collect())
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

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        let columns: Vec<_> = request.columns.iter().map(|(column, _)| *column).collect();
        let schema = Arc::new(self.schema.project(&columns)?);
        let is_read_apart = self.text.local_seekable_len().is_some();
        let is_relayed = self.text.input.is_remote() || !is_read_apart && self.survey.morsels.len() > 1;
        let relay = is_relayed.then(|| Relay::new(&self.text, 0, MORSEL_BYTES));
        let text_bytes = self.survey.morsels.last().map_or(0, |last| last.part.end);
        let batch_rows = request.rows_in_span((text_bytes / self.survey.rows.max(1)) as usize);
        Ok(Arc::new(JsonScan { table: self, schema, batch_rows, relay }))
    }
}

struct JsonScan {
    table: Arc<JsonTable>,
    /// The requested columns, named by their keys.
    schema: SchemaRef,
    batch_rows: usize,
    /// Present if the morsels must be read one after another.
    relay: Option<Relay>,
}

impl JsonScan {
    fn read_morsel(&self, number: usize, text: &mut dyn BufRead, bytes: &mut Vec<u8>) -> io::Result<Reach> {
        let morsels = &self.table.survey.morsels;
        let (part, last_end) = (&morsels[number].part, morsels[..number].last().map_or(0, |last| last.part.end));
        io::copy(&mut text.take(part.start - last_end), &mut io::sink())?;
        bytes.resize((part.end - part.start) as usize, 0);
        text.read_exact(bytes).map(|()| Reach::Read)
    }

    /// How many rows to decode at a time. The decoder makes room for every value of that many before it reads any.
    fn decoded_rows(&self) -> usize {
        const MAX_VALUES: usize = 1 << 20;
        let fitting = MAX_VALUES / self.schema.flattened_fields().len().max(1);
        fitting.min(self.table.survey.rows as usize).clamp(1, self.batch_rows)
    }
}

impl Morsels for JsonScan {
    fn count(&self) -> usize {
        self.table.survey.morsels.len()
    }

    fn cursor_bytes(&self) -> usize {
        // The decoder's record of each value, its text, and its place in an array.
        let is_respelled = self.table.survey.morsels.iter().any(|morsel| morsel.has_non_finite);
        let text = READ_BYTES + MORSEL_BYTES * (usize::from(self.relay.is_some()) + 2 * usize::from(is_respelled));
        // The decoder copies the text of its rows, and the arrays copy that.
        text + 2 * MORSEL_BYTES.min(self.table.text.estimated_len() as usize)
            + 64 * self.decoded_rows() * self.schema.flattened_fields().len()
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        self.relay.as_ref().map_or(Poll::Ready(()), |relay| relay.poll(morsel, waker))
    }

    fn open(self: Arc<Self>, number: usize) -> Result<Box<dyn Cursor>> {
        let (text, morsel) = (&self.table.text, &self.table.survey.morsels[number]);
        let file = text.input.open()?;
        let cut = |number, text: &mut dyn BufRead, bytes: &mut Vec<u8>| self.read_morsel(number, text, bytes);
        let rows = match &self.relay {
            Some(relay) => relay.take(number, &file, &cut).map(|(rows, _)| rows),
            None => text.stream(&file, morsel.part.clone()),
        };
        let mut rows = rows.reading(text.path())?;
        if morsel.has_non_finite {
            let mut bytes = Vec::new();
            rows.read_to_end(&mut bytes).reading(text.path())?;
            rows = Box::new(io::Cursor::new(numbers::with_non_finite_quoted(&bytes)));
        }
        let (open, close) = (b"[".take(morsel.starts_in_array.into()), b"]".take(morsel.ends_in_array.into()));
        let stream = BufReader::with_capacity(READ_BYTES, open.chain(rows).chain(close));
        let builder = ReaderBuilder::new(self.schema.clone()).with_batch_size(self.decoded_rows());
        let builder = builder.with_decoder_factory(Arc::new(text::Decoders));
        let mut batches = builder.with_flatten(true).build(stream).reading(text.path())?;
        Ok(BatchCursor::boxed(&text.input, file, self.batch_rows, move || Ok(batches.next().transpose()?)))
    }
}
