//! CSV and TSV files.
//!
//! Opening a file looks at its start: [`sniff`] finds the dialect, [`header`] the names, and [`infer`] the types. A
//! scan cuts the rest into morsels at record [`boundaries`] (or, if compressed or remote, in [`sequence`]), reads each in
//! [`blocks`] of whole [`records`], and [`convert`]s only the fields that are asked for. Where the start of a file has
//! misled, it leaves [`lessons`]. Where errors are ignored, it [`sift`]s each block, and may log the [`rejects`].

mod agreement;
mod blocks;
mod boundaries;
mod convert;
mod evidence;
mod header;
mod infer;
mod lessons;
mod normalize;
mod numbers;
mod options;
mod records;
mod rejects;
mod respell;
mod scan;
mod sequence;
mod sift;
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
pub use self::rejects::RejectLog;
use self::sniff::{Head, Layout, NO_DELIMITER};
pub(crate) use self::writer::encoder;
use crate::files::{InputFile, TextFile};

pub(crate) fn open(
    inputs: Vec<InputFile>,
    options: Options,
    rejects: Option<&Arc<RejectLog>>,
) -> Result<Vec<Arc<dyn Source>>> {
    let mut options = ReadOptions::take(options)?;
    let heads = InputFile::preloading(inputs, Preload::Start).map(|input| {
        let text = TextFile::new(input, options.text)?;
        Head::of(options.respelling().into_iter().fold(text, |text, it| text.mended(Arc::new(it))), &options)
    });
    let heads = heads.collect::<Result<Vec<_>>>()?;
    let has_header = agreement::have_headers(&heads, &options)?;
    let layouts = heads.iter().map(|head| head.layout(has_header, &options)).collect::<Result<Vec<_>>>()?;
    layouts.iter().take(1).try_for_each(|first| options.name_first_types(&first.names))?;
    let options = Arc::new(options);
    let file = |(head, layout): (Head, _)| CsvFile {
        layout,
        text: head.text,
        lessons: head.lessons,
        options: options.clone(),
    };
    let files: Vec<_> = heads.into_iter().zip(layouts).map(file).collect();
    let inferred = infer::infer(&files)?;
    let tables = files.into_iter().zip(inferred).map(|(file, inferred)| {
        let fields = file.layout.spelled.iter().zip(&inferred.kinds);
        let fields: Vec<_> = fields.map(|(name, kind)| kind.data_type().field(name)).collect();
        let rows = file.text.estimated_len() / inferred.row_bytes;
        let schema = Arc::new(Schema::new(fields));
        Arc::new(CsvTable {
            file,
            schema,
            kinds: inferred.kinds,
            rows,
            warnings: inferred.warnings,
            rejects: rejects.cloned(),
        }) as _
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

    /// The delimiter as the file has it. One column needs none, and is said to have a comma.
    fn delimiter(&self) -> String {
        let byte = Some(self.layout.dialect.delimiter).filter(|&byte| byte != NO_DELIMITER).unwrap_or(b',');
        self.options.long_delimiter.clone().unwrap_or_else(|| char::from(byte).into())
    }

    fn may_be_null(&self, column: usize) -> bool {
        !self.options.never_null.iter().any(|name| name.to_lowercase() == self.layout.names[column].to_lowercase())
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
    rejects: Option<Arc<RejectLog>>,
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
        Ok(Arc::new(scan::CsvScan::new(self, &request)?))
    }
}
