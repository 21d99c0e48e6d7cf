//! The file formats, and the door to their readers and writers.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use querna_files::{Access, Output};
use querna_source::{Options, Result, Serial, Sink, Source, Workers};

use crate::files::{self, Compression, FileSet, InputFile, PathColumns};
use crate::{csv, folder, ipc, json, parquet};

/// A format of files that hold tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Apache Parquet.
    Parquet,
    /// Text with separators, such as commas or tabs.
    Csv,
    /// JSON objects, one after another or in an array.
    Json,
    /// Arrow IPC, also known as Feather.
    Arrow,
}

impl Format {
    /// The format with this name or extension, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "parquet" => Some(Self::Parquet),
            "csv" | "tsv" => Some(Self::Csv),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            "arrow" | "arrows" | "feather" | "ipc" => Some(Self::Arrow),
            _ => None,
        }
    }

    /// The format that a path's extension stands for, looking past `.gz` and `.zst`.
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        Self::from_name(&Compression::inner_extension(path.as_ref())?)
    }

    /// The format's name, as in `FORMAT parquet` and `read_parquet`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Arrow => "arrow",
        }
    }

    /// Opens files, folders or globs as one table: `read_parquet`, `read_csv`, `read_json` and `read_arrow`.
    ///
    /// The table stands for the files as they are now. Open it again for each query.
    pub fn read(self, patterns: &[impl AsRef<Path>], options: Options) -> Result<Arc<dyn Source>> {
        self.read_within(&Access::default(), &Serial, patterns, options)
    }

    /// Like [`read`](Self::read), and fails before it opens any file if one of them is not allowed.
    /// `workers` help to find the columns.
    pub fn read_within(
        self,
        access: &Access,
        workers: &dyn Workers,
        patterns: &[impl AsRef<Path>],
        mut options: Options,
    ) -> Result<Arc<dyn Source>> {
        let path_columns = PathColumns::take(&mut options)?;
        let found = files::find(patterns, self, access)?;
        let paths: Vec<_> = found.iter().map(|file| file.path().to_path_buf()).collect();
        let inputs = found.iter().map(InputFile::new).collect::<Result<Vec<_>>>()?;
        let tables = match self {
            Self::Parquet => parquet::open(inputs, options),
            Self::Csv => csv::open(inputs, options),
            Self::Json => json::open(inputs, options, workers),
            Self::Arrow => ipc::open(inputs, options),
        }?;
        FileSet::combine(self, &paths, tables, &path_columns)
    }

    /// Starts a file that appears, whole, when the sink finishes. `schema` has the engine's types.
    pub fn write(self, output: &dyn Output, schema: SchemaRef, options: Options) -> Result<Box<dyn Sink>> {
        match self {
            Self::Parquet if folder::is_requested(&options) => folder::create(output, &schema, options),
            Self::Parquet => parquet::create(output, &schema, options),
            Self::Csv => csv::create(output, &schema, options),
            Self::Json => json::create(output, &schema, options),
            Self::Arrow => ipc::create(output, &schema, options),
        }
    }
}
