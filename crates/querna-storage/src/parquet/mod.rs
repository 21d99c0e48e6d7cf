//! Parquet files.
//!
//! The `parquet` crate parses footers and writes files. Flat columns in the common encodings are read by [`decode`],
//! which works only on the rows that a query still wants; all else goes through the crate's reader, in [`general`].

mod decode;
mod estimate;
mod footer;
mod general;
mod retype;
mod scan;
mod writer;
mod zones;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use querna_expr::types::is_stored_as_integer;
use querna_plan::{ColumnStatistics, Options, Pieces, Result, ScanRequest, Source};

use self::footer::Footer;
pub(crate) use self::writer::{ParquetWriter, WriterSettings, create};
use crate::files::InputFile;
use crate::prune::overall_numbers;

pub(crate) fn open(inputs: Vec<InputFile>, options: Options) -> Result<Vec<Arc<dyn Source>>> {
    options.finish("read_parquet")?;
    inputs.into_iter().map(|input| Ok(Arc::new(ParquetTable { footer: Footer::of(&input)?, input }) as _)).collect()
}

#[derive(Debug)]
struct ParquetTable {
    input: InputFile,
    footer: Arc<Footer>,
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

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Pieces>> {
        Ok(Arc::new(scan::ParquetScan::new(self, &request)))
    }
}
