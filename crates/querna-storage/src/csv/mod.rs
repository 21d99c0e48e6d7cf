//! CSV and TSV files.
//!
//! Opening a file looks at its start: [`sniff`] finds the separator and the header, and [`infer`] the types. A scan cuts
//! the rest into pieces at record [`boundaries`] (or, if it cannot seek, in [`sequence`]), reads each in [`blocks`] of
//! whole [`records`], and [`convert`]s only the fields that are asked for.

mod blocks;
mod boundaries;
mod convert;
mod infer;
mod numbers;
mod options;
mod records;
mod scan;
mod sequence;
mod sniff;
mod writer;

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use querna_files::Preload;
use querna_source::{Options, Pieces, Result, ScanRequest, Source};

use self::convert::Kind;
use self::options::ReadOptions;
use self::sniff::Layout;
pub(crate) use self::writer::create;
use crate::files::{InputFile, TextFile};

pub(crate) fn open(inputs: Vec<InputFile>, options: Options) -> Result<Vec<Arc<dyn Source>>> {
    let options = Arc::new(ReadOptions::take(options)?);
    let files = InputFile::preloading(inputs, Preload::Start).map(|input| {
        let text = TextFile::new(input, options.text)?;
        Ok(CsvFile { layout: sniff::layout(&text, &options)?, text, options: options.clone() })
    });
    let files = files.collect::<Result<Vec<_>>>()?;
    let inferred = infer::infer(&files)?;
    let tables = files.into_iter().zip(inferred).map(|(file, inferred)| {
        let fields = file.layout.names.iter().zip(&inferred.kinds);
        let fields: Vec<_> = fields.map(|(name, kind)| Field::new(name, kind.data_type(), true)).collect();
        let rows = file.text.estimated_len() / inferred.row_bytes;
        let schema = Arc::new(Schema::new(fields));
        Arc::new(CsvTable { file, schema, kinds: inferred.kinds, rows, warnings: inferred.warnings }) as _
    });
    Ok(tables.collect())
}

/// A file whose records can be found, but whose types are not yet known.
#[derive(Debug)]
struct CsvFile {
    text: TextFile,
    layout: Layout,
    options: Arc<ReadOptions>,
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

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Pieces>> {
        Ok(Arc::new(scan::CsvScan::new(self, &request)))
    }
}
