//! Writes a folder of Parquet files: one for each partition and Spark bucket.
//!
//! The sink has the engine sort its input by partition, bucket and `SORT_BY`, so each file's rows arrive together.
//! Neither open files nor memory then grow with the number of files.

mod files;
mod layout;
mod names;
mod neighbours;
mod record;
mod script;
mod spark;

use arrow::array::ArrayRef;
use arrow::compute::partition;
use arrow::datatypes::Schema;
use querna_expr::{Batch, Column, Scalar, Symbol};
use querna_files::{Output, Replacing, Sign};
use querna_source::{Arrangement, Backlog, Options, Result, Sink, Workers};

use self::files::{Files, Folder};
use self::layout::Layout;
use self::names::Names;
pub(crate) use self::neighbours::check_neighbours;
use self::record::RECORD;
pub(crate) use self::record::recorded_partitions;
use self::script::SCRIPT;
use crate::Format;
use crate::error::{Attempt, InFile};
use crate::parquet::WriterSettings;

/// The empty file by which Spark and Hadoop tell that a folder is whole.
const SUCCESS: &str = "_SUCCESS";

/// Parquet files, `key=value` folders of them, and what their writers keep beside them.
const DATA_SET: Sign = Sign::OnlyHolds { file: belongs_to_data_set, folder: |name| name.contains('=') };

fn belongs_to_data_set(name: &str) -> bool {
    const BOOKKEEPING: [&str; 6] = [SUCCESS, RECORD, SCRIPT, "_metadata", "_common_metadata", ".DS_Store"];
    let is_checksum = name.starts_with('.') && name.ends_with(".crc");
    Format::from_path(name) == Some(Format::Parquet) || BOOKKEEPING.contains(&name) || is_checksum
}

/// Whether these options ask for a folder in place of a file.
pub(crate) fn is_requested(options: &Options) -> bool {
    ["partition_by", "bucket_by", "buckets"].iter().any(|name| options.contains(name))
}

pub(crate) fn create(output: &dyn Output, schema: &Schema, mut options: Options) -> Result<Box<dyn Sink>> {
    let path = output.name();
    let settings = WriterSettings::take(&mut options)?;
    let layout = Layout::take(schema, &mut options, settings.compression).writing(path)?;
    let overwrite = options.flag("overwrite")?.unwrap_or(false);
    options.finish("FORMAT parquet")?;
    check_neighbours(output, Some(&layout))?;
    let names = Names::new(&layout, settings.compression);
    let script =
        spark::fields(&layout.fields, settings.compression).map(|fields| script::script(&layout, &fields, path));

    let folder = output.folder(Replacing { overwrite, kind: "a Parquet data set", sign: DATA_SET }).writing(path)?;
    let files = Files::new(Folder { output: folder, path: path.to_owned(), schema: layout.stored_schema(), settings });
    Ok(Box::new(FolderSink { layout, names, script, files, current_keys: None }))
}

struct FolderSink {
    layout: Layout,
    names: Names,
    /// Or why Spark cannot read the folder, which only one with no buckets is written in spite of.
    script: Attempt<String>,
    files: Files,
    /// The partition values and the bucket of the file that is being written.
    current_keys: Option<Vec<Scalar>>,
}

impl Sink for FolderSink {
    fn arrangement(&self, columns: &[Symbol]) -> Result<Option<Arrangement>> {
        self.layout.arrangement(columns).map(Some)
    }

    fn warnings(&self) -> Vec<String> {
        let no_script = |cause| format!("'{}' gets no {SCRIPT}: {cause}", self.files.folder().display());
        let cause = self.script.as_ref().err().map(ToString::to_string).or_else(|| self.names.misfit.clone());
        spark::warnings(self.layout.bucket_keys()).into_iter().chain(cause.map(no_script)).collect()
    }

    fn write(&mut self, mut batch: Batch, workers: &dyn Workers) -> Result<()> {
        let keys = batch.columns.split_off(self.layout.stored.len());
        let keys = keys.iter().map(Column::to_array).collect::<Result<Vec<ArrayRef>, _>>()?;
        for rows in partition(&keys)?.ranges() {
            let keys: Vec<_> = keys.iter().map(|key| Scalar::at(key, rows.start)).collect();
            if self.current_keys.as_ref() != Some(&keys) {
                let name = self.names.of(&keys).writing(self.files.folder())?;
                self.files.start(name, workers)?;
                self.current_keys = Some(keys);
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
        if self.current_keys.is_none() {
            let partitions =
                self.layout.partitions.iter().map(|&column| Scalar::null(self.layout.fields[column].data_type()));
            let keys: Vec<_> = partitions.chain(self.layout.buckets.as_ref().map(|_| 0.into())).collect();
            let name = self.names.of(&keys).writing(self.files.folder())?;
            self.files.start(name, workers)?;
        }
        if let Some(script) = self.script.ok().filter(|_| self.names.misfit.is_none()) {
            self.files.put(SCRIPT, script.as_bytes())?;
        }
        self.files.put(RECORD, &record::encode(&self.layout))?;
        self.files.commit(workers)
    }
}
