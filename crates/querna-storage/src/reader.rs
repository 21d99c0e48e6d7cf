//! Gives a set of files the reader of their format, and tells it which files of a folder are data.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::Fields;
use querna_expr::Type;
use querna_files::{Location, Preload};
use querna_source::fileset::{Reader, Verdict, open_each};
use querna_source::{Options, Result, Source, Workers};

use crate::error::cannot_read;
use crate::files::{Compression, InputFile, SharedQueue};
use crate::{Format, RejectLog, csv, ipc, json, parquet};

/// The extensions of what people keep beside data, and which holds no rows.
const DOCUMENTS: &[&str] = &[
    "crc", "html", "ipynb", "jpg", "md", "md5", "pdf", "png", "py", "rst", "sh", "sha1", "sha256", "sql", "svg",
    "toml", "yaml", "yml",
];

pub(crate) struct FormatReader {
    pub format: Format,
    pub options: Options,
    pub rejects: Option<Arc<RejectLog>>,
}

impl Reader for FormatReader {
    fn format(&self) -> &'static str {
        self.format.name()
    }

    fn preload(&self) -> Preload {
        if self.format == Format::Parquet { Preload::End } else { Preload::Start }
    }

    /// JSON has no header, so no rows are no text. DuckDB gives that table a column of this name too.
    fn columns_of_empty(&self) -> Result<Option<Fields>> {
        let of_json = || (self.format == Format::Json).then(|| vec![("json".into(), Type::Text)]);
        let columns = self.options.clone().types("columns")?.or_else(of_json);
        Ok(columns.map(|columns| columns.iter().map(|(name, given)| given.field(name)).collect()))
    }

    fn open(&self, files: &[Location], workers: &dyn Workers) -> Result<Vec<Option<Arc<dyn Source>>>> {
        let queue = SharedQueue::default();
        let inputs = open_each(
            files.to_vec(),
            |file| file,
            Preload::Version,
            workers,
            |file| {
                let input = InputFile::new(&file, &queue)?;
                match self.format {
                    Format::Csv | Format::Json => Ok(Some(input).filter(|input| !is_empty_text(input))),
                    // Hive leaves such a file for a bucket with no rows.
                    _ if input.len() == 0 && is_hives(file.path()) => Ok(None),
                    _ if input.len() == 0 => Err(cannot_read(file.path(), "the file is empty")),
                    _ => Ok(Some(input)),
                }
            },
        )?;
        let has_content: Vec<_> = inputs.iter().map(Option::is_some).collect();
        let (inputs, options) = (inputs.into_iter().flatten().collect(), self.options.clone());
        let tables = match self.format {
            Format::Parquet => parquet::open(inputs, options, workers),
            Format::Csv => csv::open(inputs, options, self.rejects.as_ref()),
            Format::Json => json::open(inputs, options, workers),
            Format::Arrow => ipc::open(inputs, options, workers),
        };
        let mut tables = tables?.into_iter();
        let table = |has_content: bool| has_content.then(|| tables.next()).flatten();
        Ok(has_content
            .into_iter()
            .map(table)
            .map(|table| table.filter(|it| !it.schema().fields().is_empty()))
            .collect())
    }
}

/// Whether a file has a name such as `000003_0`.
fn is_hives(path: &Path) -> bool {
    let parts = path.file_name().and_then(|name| name.to_str()?.split_once('_'));
    parts.is_some_and(|(task, attempt)| task.parse::<u32>().is_ok() && attempt.parse::<u32>().is_ok())
}

/// Spark writes a part for a task with no rows, and compresses it like the others.
fn is_empty_text(input: &InputFile) -> bool {
    /// No compressor needs more to say that there is nothing, even with the file's name in its header.
    const MOST_BYTES: u64 = 512;
    let compression = Compression::from_path(input.path());
    let first_bytes = || compression.decoder(input.open().ok()?.stream(0)).ok()?.read(&mut [0]).ok();
    input.len() == 0 || compression != Compression::None && input.len() <= MOST_BYTES && first_bytes() == Some(0)
}

/// What a file is, by its name, in a folder that is read as `format`.
pub(crate) fn judge(format: Format, path: &Path) -> Verdict {
    let extension = Compression::inner_extension(path).unwrap_or_default();
    let stem = path.file_prefix().unwrap_or_default();
    // Hive's parts have no extension, Spark's may end in `.c000`, and rotated logs in a number.
    let is_numbered = extension.trim_start_matches('c').bytes().all(|byte| byte.is_ascii_digit());
    let is_binary = matches!(format, Format::Parquet | Format::Arrow);
    match Format::from_name(&extension) {
        Some(named) if named == format => Verdict::Data,
        _ if ["readme", "license"].iter().any(|name| stem.eq_ignore_ascii_case(name)) => Verdict::Document,
        Some(_) => Verdict::Foreign,
        None if DOCUMENTS.contains(&&*extension) || is_binary && ["txt", "log"].contains(&&*extension) => {
            Verdict::Document
        }
        // A binary format's reader knows its own by their bytes, and refuses any other.
        None if is_numbered || is_binary => Verdict::Data,
        None => Verdict::Foreign,
    }
}
