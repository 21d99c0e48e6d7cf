//! JSON files: objects one after another, or in an array.

mod convert;
mod infer;
mod lines;
mod options;
mod scalar;
mod scan;
mod spelling;
mod split;
mod survey;
mod writer;

use std::sync::Arc;

use arrow::datatypes::{Fields, Schema, SchemaRef};
use querna_files::Preload;
use querna_source::fileset::open_each;
use querna_source::{Error, Failure, FailureKind, Morsels, Options, Result, ScanRequest, Serial, Source, Workers};

use self::infer::Keys;
use self::options::ReadOptions;
use self::scan::JsonScan;
pub use self::spelling::{NonFinite, json_type};
use self::survey::{Looking, MORSEL_BYTES, Survey};
pub(crate) use self::writer::encoder;
use crate::error::{InFile, cannot_read};
use crate::files::{FileCache, InputFile, TextFile, TextOptions};

static SURVEYS: FileCache<Survey> = FileCache::new();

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
        Ok(Arc::new(JsonScan::new(self, &request)?))
    }
}
