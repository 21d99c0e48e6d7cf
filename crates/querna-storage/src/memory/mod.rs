//! Tables that live in memory, each as a series of immutable versions that share what did not change.
//!
//! ```text
//! MemoryTable       one version, with its dictionaries and statistics
//!   Segment         about a million rows, with their zones
//!     Chunk         up to 32,768 rows, and which of them are deleted
//!       ColumnChunk one column of those rows, encoded
//! ```
//!
//! An [`Edit`] copies the column chunks that it writes and the lists above them. Everything else is shared, and is freed
//! with the last version that holds it.
//!
//! Two hidden columns follow the table's own. A row's *id* never changes, and ids ascend in the table's order. Its
//! *stamp* is the number of the version that last updated it, which is how an edit finds that another came first.

mod chunk;
mod column;
mod dictionary;
mod difference;
mod edit;
mod encode;
mod garbage;
mod index;
mod narrow;
mod numbering;
mod pack;
mod rank;
mod scan;
mod segment;
mod statistics;
mod subset;
mod targets;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use querna_expr::{Batch, Column};
use querna_source::{Backing, ColumnStatistics, Dependents, Morsels, Result, ScanRequest, Source, Workers};

use self::chunk::{CHUNK_ROWS, Chunk};
use self::column::ColumnChunk;
use self::dictionary::Dictionary;
pub use self::edit::Edit;
use self::index::Index;
use self::segment::Segment;
use self::statistics::Knowledge;
pub use self::subset::RowIds;
use crate::categoricals;
use crate::files::{Regrouper, engine_schema};

/// To find the zones of a column of so many rows takes a millisecond.
const LARGE_ROWS: usize = 1 << 21;

/// One version of a table in memory.
pub struct MemoryTable {
    schema: SchemaRef,
    /// The columns as the host gave them, if it did.
    given: Option<SchemaRef>,
    /// Whether it is a large table of the host's that no query has read. Its zones would cost the only one too much.
    is_unread: AtomicBool,
    /// What the versions of one table with the same columns have in common, and no other table has.
    lineage: u64,
    /// How many edits led here.
    version: i64,
    next_id: i64,
    segments: Vec<Arc<Segment>>,
    rows: usize,
    columns: Vec<TableColumn>,
    /// One for each key.
    indexes: Vec<Index>,
    dependents: Dependents,
}

/// What a version holds for a whole column.
#[derive(Default)]
struct TableColumn {
    /// What the codes of its coded chunks stand for.
    dictionary: Option<Arc<Dictionary>>,
    /// The rows inserted, deleted or updated since the dictionary was chosen and the values were counted.
    changed_rows: usize,
    known: Knowledge,
}

impl MemoryTable {
    /// The first version of a table. Each chunk is given as its number of rows, and its columns.
    fn new(schema: SchemaRef, chunks: impl IntoIterator<Item = (usize, Vec<ColumnChunk>)>) -> Self {
        let mut next_id = 0;
        let chunks = chunks.into_iter().filter(|&(rows, _)| rows > 0);
        let segments = Segment::cut(chunks.map(|(rows, columns)| Chunk::new(rows, columns, &mut next_id)).collect());
        Self {
            given: None,
            is_unread: false.into(),
            lineage: new_lineage(),
            version: 0,
            next_id,
            segments,
            rows: next_id as usize,
            columns: schema.fields().iter().map(|_| TableColumn::default()).collect(),
            indexes: Vec::new(),
            dependents: Dependents::default(),
            schema,
        }
    }

    /// A table over Arrow batches, with no copy. Columns are converted to the engine's types as they are read.
    pub fn from_arrow(schema: &Schema, batches: impl IntoIterator<Item = RecordBatch>) -> Result<Self> {
        let (batches, declared) = (Vec::from_iter(batches), engine_schema(schema));
        let marked = categoricals::has_any(schema).then(|| categoricals::of_batches(schema, &batches));
        let mut chunks = Vec::new();
        for batch in &batches {
            let found = engine_schema(batch.schema_ref());
            check_types(types_of(&declared), types_of(&found))?;
            chunks.extend(ColumnChunk::cut_arrow(
                batch,
                marked.as_ref().unwrap_or(batch.schema_ref()).fields(),
                CHUNK_ROWS,
            ));
        }
        let given = Some(Arc::new(schema.clone()));
        let is_large = batches.iter().map(RecordBatch::num_rows).sum::<usize>() >= LARGE_ROWS;
        Ok(Self {
            given,
            is_unread: is_large.into(),
            ..Self::new(marked.as_ref().map_or(declared, engine_schema), chunks)
        })
    }

    /// A table over the batches of a result, kept as they are. `schema` has their types.
    pub fn from_batches(schema: SchemaRef, batches: Vec<Batch>) -> Self {
        Self::new(schema, batches.into_iter().map(ColumnChunk::of_batch))
    }

    /// A table that is worth preparing for many queries: it gets dictionaries, narrow integers and statistics now.
    pub fn load(schema: SchemaRef, batches: Vec<Batch>, workers: &dyn Workers) -> Result<Self> {
        let mut regrouper = Regrouper::new(CHUNK_ROWS);
        batches.into_iter().for_each(|batch| regrouper.push(batch));
        let mut chunks = Vec::new();
        // For each column and chunk, the parts that make it up. A column is freed as soon as it is encoded.
        let mut columns: Vec<Vec<Vec<Column>>> = vec![Vec::new(); schema.fields().len()];
        for group in regrouper.take_all() {
            for (column, parts) in columns.iter_mut().enumerate() {
                parts.push(group.iter().map(|batch| batch.columns[column].clone()).collect());
            }
            chunks.push((group.iter().map(|batch| batch.rows).sum(), Vec::new()));
        }
        let mut dictionaries = Vec::new();
        for parts in columns {
            let (dictionary, encoded) = match Dictionary::build(&parts, workers)? {
                Some((dictionary, coded)) => (Some(dictionary), coded),
                None => (None, workers.map(parts, |parts| encode::encode(&parts, None))?),
            };
            chunks.iter_mut().zip(encoded).for_each(|((_, columns), column)| columns.push(column));
            dictionaries.push(dictionary);
        }
        let mut table = Self::new(schema, chunks);
        table.columns = dictionaries.into_iter().map(|dictionary| TableColumn::new(dictionary, table.rows)).collect();
        workers.run(table.columns.len(), &|column| {
            table.statistics(column);
            table.sample_of(column).map(drop)
        })?;
        Ok(table)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// About the memory that this version holds. Each segment is measured once, for all versions that share it.
    pub fn bytes(&self) -> usize {
        let dictionaries = self.columns.iter().filter_map(|column| column.dictionary.as_ref());
        let dictionaries = dictionaries.map(|dictionary| dictionary.entries().get_array_memory_size());
        self.segments
            .iter()
            .map(|segment| segment.bytes())
            .chain(dictionaries)
            .chain(self.indexes.iter().map(Index::bytes))
            .sum()
    }

    /// This version with one more column at the end: a BIGINT with the id that an [`Edit`] knows each row by.
    pub fn with_row_ids(self: Arc<Self>) -> Arc<dyn Source> {
        let id = Arc::new(Field::new("rowid", DataType::Int64, true));
        let fields: Vec<_> = self.schema.fields().iter().cloned().chain([id]).collect();
        Arc::new(WithRowIds { schema: Arc::new(Schema::new(fields)), table: self })
    }

    fn id_column(&self) -> usize {
        self.columns.len()
    }

    fn chunks(&self) -> impl Iterator<Item = &Arc<Chunk>> {
        self.segments.iter().flat_map(|segment| &segment.chunks)
    }

    /// A hidden column has none.
    fn dictionary(&self, column: usize) -> Option<&Dictionary> {
        self.columns.get(column)?.dictionary.as_deref()
    }

    /// The column's dictionary, if every chunk is coded against it.
    fn complete_dictionary(&self, column: usize) -> Option<&Dictionary> {
        self.dictionary(column).filter(|_| self.segments.iter().all(|segment| segment.summary(column).is_coded))
    }
}

impl TableColumn {
    /// For a column that has just been encoded from `stored_rows` values, each of which its dictionary holds.
    fn new(dictionary: Option<Dictionary>, stored_rows: usize) -> Self {
        let is_unique = dictionary.as_ref().is_some_and(|dictionary| dictionary.len() == stored_rows);
        Self { dictionary: dictionary.map(Arc::new), changed_rows: 0, known: Knowledge::new(is_unique) }
    }
}

fn new_lineage() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn types_of(schema: &Schema) -> impl Iterator<Item = &DataType> + Clone {
    schema.fields().iter().map(|field| field.data_type())
}

fn check_types<'a>(
    expected: impl Iterator<Item = &'a DataType>,
    found: impl Iterator<Item = &'a DataType>,
) -> Result<()> {
    let (expected, found): (Vec<_>, Vec<_>) = (expected.collect(), found.collect());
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
        self.statistics_of(column)
    }

    fn sample(&self, columns: &[usize]) -> Result<Option<Batch>> {
        let columns = columns.iter().map(|&column| self.sample_of(column)).collect::<Result<_>>()?;
        Ok(Some(Batch::new(columns, self.rows.min(statistics::SAMPLE_ROWS))))
    }

    fn backing(&self) -> Backing<'_> {
        Backing::Memory(&self.dependents)
    }

    fn given_field(&self, column: usize) -> Option<Field> {
        let field = self.given.as_ref()?.field(column).clone();
        // An edit may have written a NULL.
        let is_nullable = field.is_nullable() || self.version > 0;
        Some(field.with_nullable(is_nullable))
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

#[derive(Debug)]
struct WithRowIds {
    table: Arc<MemoryTable>,
    schema: SchemaRef,
}

impl Source for WithRowIds {
    fn describe(&self) -> String {
        self.table.describe()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        self.table.estimated_rows()
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        if column < self.table.id_column() {
            return self.table.statistics(column);
        }
        let range = Some(0..=i128::from(self.table.next_id));
        ColumnStatistics { range, never_null: true, unique: true, ..ColumnStatistics::default() }
    }

    fn sample(&self, columns: &[usize]) -> Result<Option<Batch>> {
        if columns.contains(&self.table.id_column()) { Ok(None) } else { self.table.sample(columns) }
    }

    fn backing(&self) -> Backing<'_> {
        self.table.backing()
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        self.table.clone().scan(request)
    }
}
