//! Writes a folder of Parquet, CSV or JSON files: one for each partition and Spark bucket.
//!
//! The sink has the engine sort its input by partition, bucket and `SORT_BY`, so each file's rows arrive together.
//! Neither open files nor memory then grow with the number of files.

mod arrival;
mod buckets;
mod existing;
mod files;
mod layout;
mod names;
mod neighbours;
mod record;
mod script;
mod spark;

use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::partition;
use arrow::datatypes::Schema;
use querna_expr::{Batch, Column, Scalar, Symbol};
use querna_files::{Output, Replacing, Sign};
use querna_source::{Arrangement, Backlog, Options, Result, Sink, Workers};

use self::arrival::Arrival;
pub(crate) use self::buckets::bucketing;
use self::files::{Files, Folder, Start};
use self::layout::Layout;
use self::names::Names;
pub(crate) use self::neighbours::check_neighbours;
use self::record::RECORD;
pub(crate) use self::record::recorded_partitions;
use self::script::SCRIPT;
use crate::Format;
use crate::error::{Attempt, InFile};
use crate::files::{Compression, GroupedFile, TextEncoder, TextSink};
use crate::parquet::{ParquetFile, WriterSettings};

/// The empty file by which Spark and Hadoop tell that a folder is whole.
const SUCCESS: &str = "_SUCCESS";

/// Files of one format, `key=value` folders of them, and what their writers keep beside them.
fn data_set(format: Format, overwrite: bool) -> Replacing {
    let (kind, file): (_, fn(&str) -> bool) = match format {
        Format::Csv => ("a CSV data set", |name| belongs_to(Format::Csv, name)),
        Format::Json => ("a JSON data set", |name| belongs_to(Format::Json, name)),
        _ => ("a Parquet data set", |name| belongs_to(Format::Parquet, name)),
    };
    Replacing { overwrite, kind, sign: Sign::OnlyHolds { file, folder: |name| name.contains('=') } }
}

fn belongs_to(format: Format, name: &str) -> bool {
    const BOOKKEEPING: [&str; 6] = [SUCCESS, RECORD, SCRIPT, "_metadata", "_common_metadata", ".DS_Store"];
    let is_checksum = name.starts_with('.') && name.ends_with(".crc");
    Format::from_path(name) == Some(format) || BOOKKEEPING.contains(&name) || is_checksum
}

/// Whether these options ask for a folder in place of a file.
pub(crate) fn is_requested(options: &mut Options) -> Result<bool> {
    let per_thread = options.flag("per_thread_output")? == Some(true);
    Ok(per_thread || ["partition_by", "bucket_by", "buckets"].iter().any(|name| options.contains(name)))
}

pub(crate) fn of_parquet(output: &dyn Output, schema: &Schema, mut options: Options) -> Result<Box<dyn Sink>> {
    let (path, settings) = (output.name(), WriterSettings::take(&mut options)?);
    let layout = Layout::take(schema, &mut options, Some(settings.compression)).writing(path)?;
    let arrival = Arrival::take(&mut options, &layout)?;
    options.finish("FORMAT parquet")?;
    check_neighbours(output, Some(&layout))?;
    let (stored, compression) = (layout.stored_schema(), settings.compression);
    let start = Box::new(move |file, path: &Path| ParquetFile::start(file, path, &stored, &settings));
    let files = files(output, Format::Parquet, &arrival, start)?;
    // Only now has a writer in a store its turn, and sees what those before it wrote.
    let is_recorded = arrival.check(output, Format::Parquet, &layout)?;
    let names = match arrival.pattern.as_deref() {
        None if !layout.partitions.is_empty() || layout.buckets.is_some() => {
            Names::of_spark(&layout, names::parquet_extension(compression))
        }
        pattern => Names::of_pattern(&layout, pattern, "parquet"),
    };
    // The script knows an export by the names of its files.
    let script = (is_recorded && names.are_ours() && !layout.stores_partitions())
        .then(|| spark::fields(&layout.fields, compression).map(|fields| script::script(&layout, &fields, path)));
    Ok(Box::new(FolderSink { layout, names, arrival, is_recorded, script, files, current_keys: None }))
}

/// `encoder` gets the columns that the files hold, and the options that are left.
pub(crate) fn of_text(
    output: &dyn Output,
    format: Format,
    schema: &Schema,
    mut options: Options,
    encoder: impl FnOnce(&Schema, Options) -> Result<Arc<dyn TextEncoder>>,
) -> Result<Box<dyn Sink>> {
    let layout = Layout::take(schema, &mut options, None).writing(output.name())?;
    let (arrival, compression) = (Arrival::take(&mut options, &layout)?, Compression::take(&mut options)?);
    let (encoder, compression) = (encoder(&layout.stored_schema(), options)?, compression.unwrap_or(Compression::None));
    let extension = format!("{}{}", format.name(), compression.suffix());
    let names = Names::of_pattern(&layout, arrival.pattern.as_deref(), &extension);
    let start = Box::new(move |file, path: &Path| TextSink::start(file, path, compression, encoder.clone()));
    let files = files(output, format, &arrival, start)?;
    arrival.check(output, format, &layout)?;
    Ok(Box::new(FolderSink { layout, names, arrival, is_recorded: false, script: None, files, current_keys: None }))
}

fn files<F: GroupedFile + 'static>(
    output: &dyn Output,
    format: Format,
    arrival: &Arrival,
    start: Start<F>,
) -> Result<Files<F>> {
    let folder = output.folder(data_set(format, arrival.allows_old_folder())).writing(output.name())?;
    Ok(Files::new(Folder { output: folder, path: output.name().to_owned(), start }))
}

struct FolderSink<F: GroupedFile> {
    layout: Layout,
    names: Names,
    arrival: Arrival,
    /// Whether the folder gets a record of its layout.
    is_recorded: bool,
    /// Or why Spark cannot read the folder, which only one with no buckets is written in spite of.
    script: Option<Attempt<String>>,
    files: Files<F>,
    /// The partition values and the bucket of the file that is being written.
    current_keys: Option<Vec<Scalar>>,
}

impl<F: GroupedFile + 'static> FolderSink<F> {
    fn start_file(&mut self, keys: Vec<Scalar>, workers: &dyn Workers) -> Result<()> {
        let name = self.names.of(&keys).writing(self.files.folder())?;
        self.arrival.note_file(&name);
        self.current_keys = Some(keys);
        self.files.start(name, workers)
    }
}

impl<F: GroupedFile + 'static> Sink for FolderSink<F> {
    fn arrangement(&self, columns: &[Symbol]) -> Result<Option<Arrangement>> {
        self.layout.arrangement(columns).map(Some)
    }

    fn warnings(&self) -> Vec<String> {
        let no_script = |cause| format!("'{}' gets no {SCRIPT}: {cause}", self.files.folder().display());
        let cause =
            |script: &Attempt<_>| script.as_ref().err().map(ToString::to_string).or_else(|| self.names.misfit.clone());
        let cause = self.script.as_ref().and_then(cause);
        spark::warnings(self.layout.bucket_keys()).into_iter().chain(cause.map(no_script)).collect()
    }

    fn write(&mut self, mut batch: Batch, workers: &dyn Workers) -> Result<()> {
        let keys = batch.columns.split_off(self.layout.stored.len());
        let keys = keys.iter().map(Column::to_array).collect::<Result<Vec<ArrayRef>, _>>()?;
        let runs = if keys.is_empty() { std::iter::once(0..batch.rows).collect() } else { partition(&keys)?.ranges() };
        for rows in runs {
            let keys: Vec<_> = keys.iter().map(|key| Scalar::at(key, rows.start)).collect();
            if self.current_keys.as_ref() != Some(&keys) {
                self.start_file(keys, workers)?;
            }
            self.files.push(batch.slice(rows.start, rows.len()), workers)?;
        }
        Ok(())
    }

    fn backlog(&self) -> Backlog {
        self.files.backlog()
    }

    fn catch_up(&mut self, workers: &dyn Workers) -> Result<()> {
        self.files.catch_up(workers)
    }

    fn flush(&mut self, workers: &dyn Workers) -> Result<()> {
        self.files.flush(workers)
    }

    fn finish(mut self: Box<Self>, workers: &dyn Workers) -> Result<()> {
        // An empty file keeps the columns of an empty table, for any reader. Its partitions are NULL.
        if self.current_keys.is_none() && !self.arrival.adds() {
            let partitions =
                self.layout.partitions.iter().map(|&column| Scalar::null(self.layout.fields[column].data_type()));
            let keys: Vec<_> = partitions.chain(self.layout.buckets.as_ref().map(|_| 0.into())).collect();
            self.start_file(keys, workers)?;
        }
        if let Some(Ok(script)) = self.script.filter(|_| self.names.misfit.is_none()) {
            self.files.put(SCRIPT, script.as_bytes())?;
        }
        if self.is_recorded {
            self.files.put(RECORD, &record::encode(&self.layout))?;
        }
        self.files.commit(self.arrival.into_keep(), workers)
    }
}
