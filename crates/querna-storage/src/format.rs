//! The file formats, by name and extension.

use std::path::Path;

use crate::files::Compression;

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

    /// The format that a path's extension stands for, looking past that of a compression.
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
}
