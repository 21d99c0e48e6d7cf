//! JSON files: objects one after another, or in an array.

mod given;
mod infer;
mod lines;
mod numbers;
mod options;
mod scalar;
mod spelling;
mod survey;
mod text;
mod writer;

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::task::{Poll, Waker};

use arrow::datatypes::{Fields, Schema, SchemaRef};
use arrow::json::ReaderBuilder;
use querna_files::Preload;
use querna_source::fileset::open_each;
use querna_source::{
    Cursor, Error, Failure, FailureKind, Morsels, Options, Result, ScanRequest, Serial, Source, Workers,
};

use self::infer::Keys;
use self::options::ReadOptions;
pub use self::spelling::{NonFinite, json_type};
use self::survey::{Looking, MORSEL_BYTES, Survey};
pub(crate) use self::writer::encoder;
use crate::error::{InFile, cannot_read};
use crate::files::{BatchCursor, FileCache, InputFile, Reach, Relay, TextFile, TextOptions};

static SURVEYS: FileCache<Survey> = FileCache::new();

/// Measured on 240 MB of flat rows: 32 KiB and 1 MiB are within 2%.
const READ_BYTES: usize = 256 << 10;

fn survey(input: InputFile, options: &ReadOptions, workers: &dyn Workers) -> Result<(TextFile, Arc<Survey>)> {
    let mut text = TextFile::new(input, options.text)?;
    let looking =
        Looking { for_keys: options.columns.is_none(), past_nulls: options.ignores_errors && !options.splits_rows() };
    let sized = || Survey::of(&text, looking, workers).map(|survey| (survey.bytes(), survey));
    let is_usual = options.text == TextOptions::NONE && looking.for_keys && !looking.past_nulls;
    let survey = match if is_usual { SURVEYS.get(&text.input, sized) } else { sized().map(|(_, it)| it.into()) } {
        // One thread mends all lines, so that waits until there is a need.
        Err(Error::Failed(failure))
            if failure.kind() == FailureKind::Damaged
                && options.ignores_errors
                && (options.wants_array == Some(false) || lines::has_a_row_on_each_line(&text)?) =>
        {
            text = text.mended(Arc::new(lines::BadLines { stand_in: if looking.past_nulls { "null" } else { "{}" } }));
            Survey::of(&text, looking, workers)?.into()
        }
        survey => survey?,
    };
    if survey.morsels.first().is_some_and(|first| options.wants_array == Some(!first.starts_in_array)) {
        let cause = "its rows are not laid out as the option format says; leave that option out";
        return Err(cannot_read(text.path(), Failure::invalid(cause)));
    }
    Ok((text, survey))
}

pub(crate) fn open(inputs: Vec<InputFile>, options: Options, workers: &dyn Workers) -> Result<Vec<Arc<dyn Source>>> {
    let options = Arc::new(ReadOptions::take(options)?);
    // The threads share out either the files or the text of each.
    let are_small = inputs.iter().all(|input| input.len() < MORSEL_BYTES as u64) && inputs.len() >= workers.threads();
    let (across, within): (&dyn Workers, &dyn Workers) =
        if are_small { (workers, &Serial) } else { (&Serial, workers) };
    let files =
        open_each(inputs, InputFile::location, Preload::Start, across, |input| survey(input, &options, within))?;

    // A key has the type that it would have if all files were one.
    let mut keys = Keys::default();
    for (text, survey) in &files {
        keys.merge(survey.keys.clone()).reading(text.path())?;
    }
    if let Some((text, _)) =
        files.iter().find(|(_, survey)| survey.rows > 0).filter(|_| keys.is_empty() && options.columns.is_none())
    {
        return Err(cannot_read(text.path(), "it holds no JSON object with a key"));
    }
    let all = keys.fields();
    let table = |(text, survey): (TextFile, Arc<Survey>)| {
        // Rows with no keys are rows of NULLs.
        let has_empty_rows = survey.keys.is_empty() && survey.rows > 0;
        let own = match &options.columns {
            Some(given) => given.clone(),
            None if survey.rows == 0 => Fields::empty(),
            None if has_empty_rows || !options.splits_rows() => options.columns_for(all.clone()),
            None => options.columns_for(keys.fields_of(&survey.keys, &all)),
        };
        Arc::new(JsonTable { schema: Arc::new(Schema::new(own)), text, survey, options: options.clone() }) as _
    };
    Ok(files.into_iter().map(table).collect())
}

#[derive(Debug)]
struct JsonTable {
    text: TextFile,
    survey: Arc<Survey>,
    schema: SchemaRef,
    options: Arc<ReadOptions>,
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

    fn decoder(&self) -> ReaderBuilder {
        let options = &self.table.options;
        let builder = match self.schema.fields().first() {
            Some(whole) if !options.splits_rows() => ReaderBuilder::new_with_field(whole.clone()),
            _ => ReaderBuilder::new(self.schema.clone()),
        };
        let builder = match options.columns.is_some() || options.most_levels.is_some() {
            true => builder.with_decoder_factory(Arc::new(given::Casts(options.clone()))),
            false => builder.with_decoder_factory(Arc::new(text::Decoders)),
        };
        builder
            .with_ignore_type_conflicts(options.ignores_errors)
            .with_batch_size(self.decoded_rows())
            .with_flatten(true)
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
        let mut batches = self.decoder().build(stream).reading(text.path())?;
        Ok(BatchCursor::boxed(&text.input, file, self.batch_rows, move || Ok(batches.next().transpose()?)))
    }
}
