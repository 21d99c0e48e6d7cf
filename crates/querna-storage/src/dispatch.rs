//! The door to each format's reader and writer.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{Fields, SchemaRef};
use querna_files::{Access, Output};
use querna_source::fileset::{FileSet, Folders, Listing, Reader, SetOptions};
use querna_source::{Options, Result, Serial, Sink, Source, Workers};

use crate::reader::{FormatReader, judge};
use crate::{Format, csv, folder, ipc, json, parquet};

impl Format {
    /// Opens files, folders or globs as one table: `read_parquet`, `read_csv`, `read_json` and `read_arrow`.
    ///
    /// The table stands for the files as they are now. Open it again for each query.
    pub fn read(self, patterns: &[impl AsRef<Path>], options: Options) -> Result<Arc<dyn Source>> {
        self.list(&Access::default(), &Serial, patterns, options)?.open(&Serial)
    }

    /// Lists the files of such a table, and opens none.
    pub fn list(
        self,
        access: &Access,
        workers: &dyn Workers,
        patterns: &[impl AsRef<Path>],
        mut options: Options,
    ) -> Result<Arc<FileSet>> {
        let set_options = SetOptions::take(&mut options)?;
        let listing = Listing::of(patterns, Folders::Of(self.name(), &|path| judge(self, path)), access, workers)?;
        let recorded =
            if self == Self::Parquet { folder::recorded_partitions(&listing.files)? } else { Fields::empty() };
        Ok(Arc::new(FileSet::listed(self.reader(options), listing, &recorded, set_options)?))
    }

    /// The reader of this format, with its own options, for the files that a log lists.
    pub fn reader(self, options: Options) -> Box<dyn Reader> {
        Box::new(FormatReader { format: self, options })
    }

    /// Starts a file that appears, whole, when the sink finishes. `schema` has the engine's types.
    pub fn write(self, output: &dyn Output, schema: SchemaRef, options: Options) -> Result<Box<dyn Sink>> {
        match self {
            Self::Parquet if folder::is_requested(&options) => folder::create(output, &schema, options),
            Self::Parquet => {
                folder::check_neighbours(output, None)?;
                parquet::create(output, &schema, options)
            }
            Self::Csv => csv::create(output, &schema, options),
            Self::Json => json::create(output, &schema, options),
            Self::Arrow => ipc::create(output, &schema, options),
        }
    }
}
