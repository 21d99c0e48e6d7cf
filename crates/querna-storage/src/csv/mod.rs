//! CSV and TSV files.
//!
//! Opening a file looks at its start: [`sniff`] finds the dialect, [`header`] the names, and [`infer`] the types. A
//! scan cuts the rest into morsels at record [`boundaries`] (or, if compressed or remote, in [`sequence`]), reads each in
//! [`blocks`] of whole [`records`], and [`convert`]s only the fields that are asked for. Where the start of a file has
//! misled, it leaves [`lessons`].

mod agreement;
mod blocks;
mod boundaries;
mod convert;
mod evidence;
mod header;
mod infer;
mod lessons;
mod numbers;
mod options;
mod records;
mod scan;
mod sequence;
mod sniff;
mod writer;

use std::fmt::Display;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use querna_files::Preload;
use querna_source::{Failure, Morsels, Options, Result, ScanRequest, Source};

use self::convert::Kind;
use self::lessons::Lessons;
use self::options::ReadOptions;
use self::sniff::{Head, Layout};
pub(crate) use self::writer::create;
use crate::files::{InputFile, TextFile};

pub(crate) fn open(inputs: Vec<InputFile>, options: Options) -> Result<Vec<Arc<dyn Source>>> {
    let options = Arc::new(ReadOptions::take(options)?);
    let heads = InputFile::preloading(inputs, Preload::Start)
        .map(|input| Head::of(TextFile::new(input, options.text)?, &options));
    let heads = heads.collect::<Result<Vec<_>>>()?;
    let has_header = agreement::have_headers(&heads, &options)?;
    let files = heads.into_iter().map(|head| {
        let layout = head.layout(has_header, &options)?;
        Ok(CsvFile { layout, text: head.text, lessons: head.lessons, options: options.clone() })
    });
    let files = files.collect::<Result<Vec<_>>>()?;
    let inferred = infer::infer(&files)?;
    let tables = files.into_iter().zip(inferred).map(|(file, inferred)| {
        let fields = file.layout.spelled.iter().zip(&inferred.kinds);
        let fields: Vec<_> = fields.map(|(name, kind)| kind.data_type().field(name)).collect();
        let rows = file.text.estimated_len() / inferred.row_bytes;
        let schema = Arc::new(Schema::new(fields));
        Arc::new(CsvTable { file, schema, kinds: inferred.kinds, rows, warnings: inferred.warnings }) as _
    });
    Ok(tables.collect())
}

/// A file whose records can be found, but whose types are not yet known.
#[derive(Debug)]
struct CsvFile {
    text: TextFile,
    layout: Layout,
    options: Arc<ReadOptions>,
    /// What was known when it was opened.
    lessons: Lessons,
}

impl CsvFile {
    /// Whether its types come from a sample that the user did not choose.
    fn is_judged_by_sample(&self) -> bool {
        self.options.sample_rows.is_none() && !self.lessons.has_late_values
    }

    #[inline]
    fn is_null(&self, value: &[u8], is_quoted: bool) -> bool {
        self.options.spells_null(value) && (self.layout.quoted_nulls || !is_quoted)
    }
}

/// The failure of a sound file that needs other options, because of what stands at `offset`.
fn unsuited(text: &TextFile, offset: u64, cause: impl Display) -> Failure {
    let line = text.line_at(offset).map_or_else(|_| format!("byte {offset}"), |line| format!("line {line}"));
    Failure::invalid(format!("{line}: {cause}")).reading(text.path())
}

/// A value as a message shows it: escaped, and not too long.
fn shown(value: &[u8]) -> String {
    const MAX_CHARS: usize = 60;
    let text = String::from_utf8_lossy(value);
    let start: String = text.chars().take(MAX_CHARS).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}

#[derive(Debug)]
struct CsvTable {
    file: CsvFile,
    schema: SchemaRef,
    kinds: Vec<Kind>,
    rows: f64,
    /// Each concerns a column, and is given when that is read.
    warnings: Vec<(usize, String)>,
}

impl Source for CsvTable {
    fn describe(&self) -> String {
        format!("csv '{}'", self.file.text.path().display())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        self.rows
    }

    fn may_be_misjudged(&self) -> bool {
        self.file.is_judged_by_sample()
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        Ok(Arc::new(scan::CsvScan::new(self, &request)))
    }
}
