//! Tables that live in memory.

mod chunk;
mod dictionary;
mod encode;
mod narrow;
mod rank;
mod scan;
mod statistics;

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use querna_expr::{Batch, Column};
use querna_source::prune::Zone;
use querna_source::{Backing, ColumnStatistics, Dependents, Morsels, Result, ScanRequest, Source, Workers};

use self::chunk::Chunk;
use crate::files::engine_schema;

/// How many rows [`Source::sample`] gives.
const SAMPLE_ROWS: usize = 1024;

/// Appended rows join the last chunk while it stays this small, so that single inserts do not make a chunk each.
const SMALL_CHUNK_ROWS: usize = 1024;

/// An immutable table in memory.
pub struct MemoryTable {
    schema: SchemaRef,
    chunks: Vec<Arc<Chunk>>,
    chunk_rows: Vec<usize>,
    rows: usize,
    statistics: Vec<OnceLock<ColumnStatistics>>,
    samples: Vec<OnceLock<ArrayRef>>,
    /// Each column's zones side by side, so that pruning does not miss the cache for every chunk.
    zones: Vec<OnceLock<Vec<Zone>>>,
    dependents: Dependents,
}

impl MemoryTable {
    fn new(schema: SchemaRef, chunks: impl IntoIterator<Item = Arc<Chunk>>) -> Self {
        let chunks: Vec<_> = chunks.into_iter().filter(|chunk| chunk.rows > 0).collect();
        let chunk_rows: Vec<_> = chunks.iter().map(|chunk| chunk.rows).collect();
        Self {
            rows: chunk_rows.iter().sum(),
            chunk_rows,
            statistics: vec![OnceLock::new(); schema.fields().len()],
            samples: vec![OnceLock::new(); schema.fields().len()],
            zones: vec![OnceLock::new(); schema.fields().len()],
            dependents: Dependents::default(),
            schema,
            chunks,
        }
    }

    /// A table over Arrow batches, with no copy. Columns are converted to the engine's types as they are read.
    pub fn from_arrow(schema: &Schema, batches: impl IntoIterator<Item = RecordBatch>) -> Result<Self> {
        let schema = engine_schema(schema);
        let mut chunks = Vec::new();
        for batch in batches {
            check_types(&schema, engine_schema(batch.schema_ref()).fields().iter().map(|field| field.data_type()))?;
            chunks.extend(Chunk::from_arrow(&batch).map(Arc::new));
        }
        Ok(Self::new(schema, chunks))
    }

    /// A table over the batches of a result, kept as they are. `schema` has their types.
    pub fn from_batches(schema: SchemaRef, batches: Vec<Batch>) -> Self {
        Self::new(schema, batches.into_iter().map(|batch| Arc::new(Chunk::from_batch(batch))))
    }

    /// A table that is worth preparing for many queries: it gets dictionaries, narrow integers and statistics now.
    pub fn load(schema: SchemaRef, batches: Vec<Batch>, workers: &dyn Workers) -> Result<Self> {
        let chunks = encode::encode(&schema, batches, workers)?;
        let table = Self::new(schema, chunks.into_iter().map(Arc::new));
        workers.run(table.statistics.len(), &|column| {
            table.statistics(column);
            table.sample_of(column).map(drop)
        })?;
        Ok(table)
    }

    /// A table with these rows after this one's, whose memory it shares.
    pub fn append(&self, batches: Vec<Batch>) -> Result<Self> {
        let mut chunks = self.chunks.clone();
        for batch in batches {
            check_types(&self.schema, batch.columns.iter().map(Column::data_type))?;
            let chunk = Chunk::from_batch(batch);
            let small = chunks.pop_if(|last| last.rows + chunk.rows <= SMALL_CHUNK_ROWS);
            chunks.push(Arc::new(if let Some(last) = small { last.followed_by(&chunk)? } else { chunk }));
        }
        Ok(Self::new(self.schema.clone(), chunks))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    fn zones(&self, column: usize) -> &[Zone] {
        let of_chunk = |chunk: &Arc<Chunk>| chunk.zones.get(column).cloned().unwrap_or_default();
        self.zones[column].get_or_init(|| self.chunks.iter().map(of_chunk).collect())
    }

    fn sample_of(&self, column: usize) -> Result<Column> {
        let sample = match self.samples[column].get() {
            Some(sample) => sample,
            None => {
                let sample = statistics::sample(self, column, SAMPLE_ROWS)?;
                self.samples[column].get_or_init(|| sample)
            }
        };
        Ok(Column::Flat(sample.clone()))
    }
}

fn check_types<'a>(schema: &Schema, found: impl Iterator<Item = &'a DataType>) -> Result<()> {
    let found: Vec<_> = found.collect();
    let expected: Vec<_> = schema.fields().iter().map(|field| field.data_type()).collect();
    if found == expected {
        return Ok(());
    }
    Err(querna_expr::Error::Type(format!("a batch has the types {found:?}, but its table has {expected:?}")).into())
}

impl Source for MemoryTable {
    fn describe(&self) -> String {
        "memory".into()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        self.rows as f64
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        // A column that cannot be converted has no statistics. Its scan reports why.
        self.statistics[column].get_or_init(|| statistics::compute(self, column).unwrap_or_default()).clone()
    }

    fn sample(&self, columns: &[usize]) -> Result<Option<Batch>> {
        let columns = columns.iter().map(|&column| self.sample_of(column)).collect::<Result<_>>()?;
        Ok(Some(Batch::new(columns, self.rows.min(SAMPLE_ROWS))))
    }

    fn backing(&self) -> Backing<'_> {
        Backing::Memory(&self.dependents)
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        Ok(Arc::new(scan::MemoryScan::new(self, &request)))
    }
}

impl fmt::Debug for MemoryTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MemoryTable({} rows)", self.rows)
    }
}
