//! Parquet files.
//!
//! The `parquet` crate parses footers and writes files. Flat columns in the common encodings are read by [`decode`],
//! which works only on the rows that a query still wants; all else goes through the crate's reader, in [`general`].

mod annotations;
mod categoricals;
mod decode;
mod estimate;
mod fetch;
mod footer;
mod general;
mod inspect;
mod intervals;
mod numbered;
mod parts;
mod retype;
mod scan;
mod settings;
mod shared;
mod spark;
mod variety;
mod vetted;
mod writer;
mod zones;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use querna_expr::types::is_stored_as_integer;
use querna_files::Preload;
use querna_source::fileset::open_each;
use querna_source::prune::overall_numbers;
use querna_source::{ColumnStatistics, Morsels, Options, Result, ScanRequest, Source, Workers};

use self::footer::Footer;
pub use self::inspect::ParquetFacts;
use self::numbered::Numbered;
use self::retype::Bytes;
pub(crate) use self::settings::WriterSettings;
pub(crate) use self::writer::{ParquetFile, create};
use crate::files::InputFile;

/// Estimates go by the dictionaries of only the first so many files.
const PROBED_FILES: usize = 64;

pub(crate) fn open(
    inputs: Vec<InputFile>,
    mut options: Options,
    workers: &dyn Workers,
) -> Result<Vec<Arc<dyn Source>>> {
    let bytes = if options.flag("binary_as_string")? == Some(true) { Bytes::AsText } else { Bytes::AsBlobs };
    let numbers_rows = options.flag("file_row_number")? == Some(true);
    options.finish("read_parquet")?;
    let inputs = inputs.into_iter().enumerate().collect();
    open_each(
        inputs,
        |(_, input)| input.location(),
        Preload::End,
        workers,
        |(number, input)| {
            let may_probe = number < PROBED_FILES;
            let table = Arc::new(ParquetTable { footer: Footer::of(&input, bytes)?, input, may_probe });
            Ok(if numbers_rows { Arc::new(Numbered::new(table)) as _ } else { table as _ })
        },
    )
}

#[derive(Debug)]
struct ParquetTable {
    input: InputFile,
    footer: Arc<Footer>,
    /// Whether estimates go by its dictionaries.
    may_probe: bool,
}

impl Source for ParquetTable {
    fn describe(&self) -> String {
        format!("parquet '{}'", self.input.path().display())
    }

    fn schema(&self) -> SchemaRef {
        self.footer.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        self.footer.rows as f64
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let statistics = self.footer.columns[column].statistics.get_or_init(|| {
            let zones = self.footer.zones(column);
            let integers = is_stored_as_integer(self.footer.schema.field(column).data_type());
            let range = overall_numbers(zones).filter(|_| integers);
            ColumnStatistics {
                range: range.map(|(min, max)| min..=max),
                never_null: zones.iter().all(|zone| zone.never_null),
                distinct: estimate::distinct(self, column, range),
                ..ColumnStatistics::default()
            }
        });
        statistics.clone()
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        Ok(Arc::new(scan::ParquetScan::new(self, &request)))
    }
}
