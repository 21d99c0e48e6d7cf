//! How the engine reads a table.

use std::fmt::Debug;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, FieldRef, SchemaRef};
use querna_expr::{Batch, Expr, Symbol};

use crate::grid::Grid;
use crate::{ColumnStatistics, Error, FillEstimate, Morsels, Result, Usage};

/// A table that can be scanned. Its rows and statistics do not change while it lives.
pub trait Source: Debug + Send + Sync {
    /// What `EXPLAIN` calls the table, such as `parquet 'sales.parquet'`.
    fn describe(&self) -> String;

    /// The columns, in the engine's [types](querna_expr::types).
    fn schema(&self) -> SchemaRef;

    /// A column as the host program gave it, if it did.
    fn given_field(&self, _column: usize) -> Option<Field> {
        None
    }

    /// An estimate of the number of rows.
    fn estimated_rows(&self) -> f64;

    /// What is known about one column.
    fn statistics(&self, _column: usize) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    /// About a thousand rows of these columns, spread over the table, if they cost next to nothing to get.
    fn sample(&self, _columns: &[usize]) -> Result<Option<Batch>> {
        Ok(None)
    }

    /// How Spark's hash divides the rows, if it does.
    fn buckets(&self) -> Option<Buckets> {
        None
    }

    /// Of a table with [buckets](Self::buckets), the rows whose bucket leaves `part` when it is divided by `parts`.
    fn part(&self, _part: i32, _parts: i32) -> Option<Arc<dyn Source>> {
        None
    }

    /// What the rows are kept in.
    fn backing(&self) -> Backing<'_> {
        Backing::Other
    }

    /// The other tables that a query can mean by this one, if it is the main table of a group of arrays.
    fn dataset(&self) -> Option<&dyn Dataset> {
        None
    }

    /// Whether its columns were judged by some of its rows, so that a scan may fail with
    /// [`Error::Misjudged`](crate::Error::Misjudged).
    fn may_be_misjudged(&self) -> bool {
        false
    }

    /// The rows that a [scan](Self::scan) would give as a grid, if they make one. Its columns are those of the request.
    ///
    /// This reads no more than coordinates. As in a scan, the filters only allow cells to be left out.
    fn grid(self: Arc<Self>, _request: &ScanRequest) -> Result<Option<Arc<dyn Grid>>> {
        Ok(None)
    }

    /// Whether a column depends on just one dimension of a grid.
    fn is_coordinate(&self, _column: usize) -> bool {
        false
    }

    /// For a column that is a dimension of arrays: its values in each file, in their own order.
    fn coordinates(&self, _column: usize) -> Result<Vec<ArrayRef>> {
        Ok(Vec::new())
    }

    /// The array with the edges of the cells along such a dimension, and for each of [`Self::coordinates`] its values.
    fn bounds(&self, _column: usize) -> Result<Option<(FieldRef, Vec<ArrayRef>)>> {
        Ok(None)
    }

    /// What a scan would make of a grid's fill. This may list a store.
    fn fill(&self, _request: &ScanRequest) -> Result<FillEstimate> {
        Ok(FillEstimate::default())
    }

    /// Starts a scan.
    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>>;
}

/// A division of rows by Spark's hash.
#[derive(Clone, Debug)]
pub struct Buckets {
    /// The columns that are hashed, in order.
    pub keys: Vec<usize>,
    /// How many buckets there are.
    pub count: i32,
    /// Whether the table is a [part](Source::part) of another.
    pub is_part: bool,
}

/// A table whose rows depend on the columns that a query names: arrays on differing dimensions.
///
/// Take `t(time, x)`, `area(x)` and `u(time, x_edge)`:
///
/// | A query that names | has a row for each |
/// | --- | --- |
/// | `area` | `x` |
/// | `area` and `t` | `time` and `x` |
/// | `u` | `time` and `x_edge` |
///
/// As a [`Source`] it is its main table, which is what `*` stands for: here the cells of `t`, with `area` repeated.
/// Columns are numbered through that table's schema and on through [`other_columns`](Self::other_columns).
pub trait Dataset {
    /// The columns that the main table lacks.
    fn other_columns(&self) -> &[FieldRef];

    /// The other column that has just one field of a struct, if that can be read alone.
    fn field_of(&self, column: usize, position: usize) -> Option<usize>;

    /// The table of just these columns, in this order, unless they leave the rows to the main table.
    fn spanning(&self, columns: &[usize]) -> Result<Option<Arc<dyn Source>>>;

    /// Why a query on the main table cannot have one of the other columns.
    fn not_in_main_table(&self, column: usize) -> Error;

    /// Fails if a sum or a count over the main table that reads only these columns would take each cell many times.
    fn check_sum(&self, columns: &[usize]) -> Result<()>;
}

/// What a table's rows are kept in, which decides whether a device may work on them.
#[derive(Clone, Copy)]
pub enum Backing<'a> {
    /// Memory. The same table serves query after query, so a copy on a device is worth keeping.
    Memory(&'a Dependents),
    /// Arrays, whose scans can cost far less than their rows suggest.
    Grid,
    /// Anything else.
    Other,
}

/// Values that are dropped with a table, such as the claim to its copy on a device.
pub struct Dependents {
    id: u64,
    values: Mutex<Vec<Box<dyn Send>>>,
}

impl Default for Dependents {
    fn default() -> Self {
        static TABLES: AtomicU64 = AtomicU64::new(0);
        Self { id: TABLES.fetch_add(1, Ordering::Relaxed), values: Mutex::default() }
    }
}

impl Dependents {
    /// A number that no other table has.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Keeps `value` for as long as the table lives.
    pub fn add(&self, value: impl Send + 'static) {
        self.values.lock().unwrap_or_else(PoisonError::into_inner).push(Box::new(value));
    }
}

/// What a scan is for.
#[derive(Clone, Debug)]
pub struct ScanRequest {
    /// The columns that may be read: each one's position in the schema, and the symbol that filters know it by.
    pub columns: Vec<(usize, Symbol)>,
    /// Rows for which one of these is not true will be dropped, so the source may leave them out. They include ranges
    /// and `IN` lists of join keys.
    pub filters: Vec<Expr>,
    /// Only this many of the table's first rows will be used. A scan with filters has no limit.
    pub limit: Option<usize>,
    /// Whether the consumer takes [weighted](crate::Span::weights) rows, in any order.
    pub weighted: bool,
    /// What the consumer does with the rows, if that is known. Only a grid is told.
    pub usage: Option<Arc<Usage>>,
    /// The most rows in a span.
    pub batch_rows: usize,
    /// How many threads have no other work. Up to this many morsels pay even if they repeat some of it.
    pub threads: usize,
}

impl ScanRequest {
    /// The most rows in a span, if each takes about this many bytes once it is decoded.
    pub fn rows_in_span(&self, row_bytes: usize) -> usize {
        querna_expr::size::rows_in_batch(row_bytes, self.batch_rows)
    }
}
