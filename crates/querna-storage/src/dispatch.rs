//! The door to each format's reader and writer.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{Fields, Schema, SchemaRef};
use querna_files::{Access, Output};
use querna_source::fileset::{FileSet, Folders, Listing, Reader, SetOptions};
use querna_source::{Options, Result, Serial, Sink, Source, Workers};

use crate::files::{Compression, TextSink};
use crate::reader::{FormatReader, judge};
use crate::{Format, RejectLog, csv, folder, ipc, json, parquet};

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
        options: Options,
    ) -> Result<Arc<FileSet>> {
        self.list_with_rejects(access, workers, patterns, options, None)
    }

    /// Like [`list`](Self::list), for a table whose bad rows may go to a log.
    pub fn list_with_rejects(
        self,
        access: &Access,
        workers: &dyn Workers,
        patterns: &[impl AsRef<Path>],
        mut options: Options,
        rejects: Option<Arc<RejectLog>>,
    ) -> Result<Arc<FileSet>> {
        let set_options = SetOptions::take(&mut options)?;
        let listing = Listing::of(patterns, Folders::Of(self.name(), &|path| judge(self, path)), access, workers)?;
        let recorded =
            if self == Self::Parquet { folder::recorded_partitions(&listing.files)? } else { Fields::empty() };
        let buckets = if self == Self::Parquet { folder::bucketing(&listing.files, &mut options)? } else { None };
        let reader = Box::new(FormatReader { format: self, options, rejects });
        Ok(Arc::new(FileSet::listed(reader, listing, &recorded, set_options)?.with_buckets(buckets)))
    }

    /// The reader of this format, with its own options, for the files that a log lists.
    pub fn reader(self, options: Options) -> Box<dyn Reader> {
        Box::new(FormatReader { format: self, options, rejects: None })
    }

    /// Starts a file that appears, whole, when the sink finishes. `schema` has the engine's types.
    pub fn write(self, output: &dyn Output, schema: SchemaRef, mut options: Options) -> Result<Box<dyn Sink>> {
        // Every output is built out of sight, and keeps the order of its rows.
        options.flag("use_tmp_file")?;
        options.flag("preserve_order")?;
        let is_folder = self != Self::Arrow && folder::is_requested(&mut options)?;
        if !is_folder {
            // A file is always replaced.
            options.flag("overwrite")?;
            options.flag("overwrite_or_ignore")?;
        }
        let encoder = |schema: &Schema, options| match self {
            Self::Csv => csv::encoder(output.name(), schema, options),
            _ => json::encoder(schema, options),
        };
        match self {
            Self::Parquet if is_folder => folder::of_parquet(output, &schema, options),
            Self::Parquet => {
                folder::check_neighbours(output, None)?;
                parquet::create(output, &schema, options)
            }
            Self::Csv | Self::Json if is_folder => folder::of_text(output, self, &schema, options, encoder),
            Self::Csv | Self::Json => {
                let compression = Compression::take(&mut options)?;
                TextSink::create(output, compression, encoder(&schema, options)?)
            }
            Self::Arrow => ipc::create(output, &schema, options),
        }
    }
}
