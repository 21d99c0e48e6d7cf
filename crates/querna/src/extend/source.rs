//! Tables that the host program supplies.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatchReader;
use arrow::compute::nullif;
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use querna_expr::missing::not_nan;
use querna_expr::{Batch, Column, types};
use querna_plan::Plan;
use querna_source::{Cause, ColumnStatistics, Cursor, Failure, FailureKind, Morsels, ScanRequest, Source, Span};

use super::{Filter, catch_panic};
use crate::{DataFrame, Result, Session};

/// What the planner assumes of a source that gives no estimate.
const UNKNOWN_ROWS: u64 = 1_000_000;

/// How a column of a [`TableSource`] marks its NULLs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Nulls {
    /// As Arrow does.
    Bitmap,
    /// Also as NaN, as pandas' floats do. querna looks for those only in the rows that pass a query's other filters.
    NaN,
    /// It has none, which makes it a cheaper key. A batch with one is an error.
    Never,
}

/// A table whose rows the host program produces, anew for each query.
pub trait TableSource: Send + Sync + 'static {
    /// The columns. They are asked for once, when the source is registered.
    fn schema(&self) -> SchemaRef;

    /// How many parts the rows come in. Parts are read in parallel.
    fn partitions(&self) -> usize {
        1
    }

    /// About how many rows there are, for the choice of a join order.
    fn estimated_rows(&self) -> Option<u64> {
        None
    }

    /// How a column marks its NULLs.
    fn nulls(&self, _column: usize) -> Nulls {
        Nulls::Bitmap
    }

    /// A source with the same columns, but without rows that a query does not need. `None` reads this one.
    ///
    /// The query uses only rows that meet all of `filters`. They are hints: querna tests each row itself, so a source
    /// may act on any of them, in part or not at all. A `limit` says that only this many of the first rows are used,
    /// and comes only with a query that has no condition, so it is always safe to obey.
    fn narrow(&self, _filters: &[Filter], _limit: Option<usize>) -> Result<Option<Box<dyn TableSource>>, ArrowError> {
        Ok(None)
    }

    /// Reads one part. Its batches must have just these columns of the schema, in this order. There may be none, as
    /// for `count(*)`, and then the batches have only their number of rows.
    fn read(&self, partition: usize, columns: &[usize]) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError>;
}

impl Session {
    /// Makes a source a view, replacing any table or view of that name.
    pub fn register_source(&self, name: &str, source: impl TableSource) -> Result<()> {
        self.read_source(name, source).create_view(name)
    }

    /// A source as a dataframe. Only errors and plans use its `name`.
    pub fn read_source(&self, name: &str, source: impl TableSource) -> DataFrame {
        let declared = source.schema();
        let field = |field: &Arc<Field>| types::internal_field(field);
        let schema = Arc::new(Schema::new(declared.fields().iter().map(field).collect::<Vec<_>>()));
        let nulls = (0..schema.fields().len()).map(|column| source.nulls(column)).collect();
        let table = HostTable { name: name.to_owned(), declared, schema, nulls, source: Arc::new(source) };
        DataFrame::of_plan(self, Plan::scan(Arc::new(table)))
    }
}

struct HostTable {
    name: String,
    /// The columns in the host's types, and in the engine's.
    declared: SchemaRef,
    schema: SchemaRef,
    nulls: Vec<Nulls>,
    source: Arc<dyn TableSource>,
}

impl HostTable {
    fn failure(&self, kind: FailureKind, cause: impl Into<Cause>) -> querna_source::Error {
        Failure::caused_by(kind, cause).within(format_args!("cannot read the source \"{}\"", self.name)).into()
    }

    /// Runs the source's own code.
    fn call<T>(&self, host_code: impl FnOnce() -> Result<T, ArrowError>) -> querna_source::Result<T> {
        catch_panic(host_code)
            .map_err(|message| self.failure(FailureKind::Host, format!("it panicked: {message}")))?
            .map_err(|error| self.failure(FailureKind::Io, error))
    }
}

impl fmt::Debug for HostTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

impl Source for HostTable {
    fn describe(&self) -> String {
        format!("source \"{}\"", self.name)
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn given_field(&self, column: usize) -> Option<Field> {
        Some(self.declared.field(column).clone())
    }

    fn estimated_rows(&self) -> f64 {
        // A source that cannot tell may still be able to read.
        catch_panic(|| self.source.estimated_rows()).ok().flatten().unwrap_or(UNKNOWN_ROWS) as f64
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        ColumnStatistics { never_null: self.nulls[column] == Nulls::Never, ..ColumnStatistics::default() }
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> querna_source::Result<Arc<dyn Morsels>> {
        let filters: Vec<_> =
            request.filters.iter().filter_map(|filter| Filter::of(filter, &request.columns, &self.declared)).collect();
        let narrowed = self.call(|| self.source.narrow(&filters, request.limit))?;
        let source = narrowed.map_or_else(|| self.source.clone(), Arc::from);
        let partitions = self.call(|| Ok(source.partitions()))?;
        let columns = request.columns.iter().map(|(position, _)| *position).collect();
        Ok(Arc::new(HostScan { table: self, source, partitions, columns, batch_rows: request.batch_rows }))
    }
}

struct HostScan {
    table: Arc<HostTable>,
    /// The table's source, or what that has narrowed itself to.
    source: Arc<dyn TableSource>,
    partitions: usize,
    columns: Vec<usize>,
    batch_rows: usize,
}

impl Morsels for HostScan {
    fn count(&self) -> usize {
        self.partitions
    }

    fn open(self: Arc<Self>, morsel: usize) -> querna_source::Result<Box<dyn Cursor>> {
        let reader = self.table.call(|| self.source.read(morsel, &self.columns))?;
        Ok(Box::new(HostCursor { scan: self, reader, span: Batch::default(), rest: Batch::default() }))
    }
}

struct HostCursor {
    scan: Arc<HostScan>,
    reader: Box<dyn RecordBatchReader + Send>,
    span: Batch,
    /// What is left of the reader's last batch.
    rest: Batch,
}

impl Cursor for HostCursor {
    fn advance(&mut self) -> querna_source::Result<Option<Span>> {
        let HostScan { table, columns, batch_rows, .. } = &*self.scan;
        while self.rest.rows == 0 {
            let Some(batch) = table.call(|| self.reader.next().transpose())? else { return Ok(None) };
            let batch = Batch::import(&batch)?;
            let expected = columns.iter().map(|&column| table.schema.field(column).data_type());
            if !batch.columns.iter().map(Column::data_type).eq(expected) {
                let fault = format!("a batch does not have the columns {columns:?} of its schema");
                return Err(table.failure(FailureKind::Io, fault));
            }
            let breaks_promise = |(at, values): &(&usize, &Column)| {
                table.nulls[**at] == Nulls::Never && values.nulls().is_some_and(|nulls| nulls.null_count() > 0)
            };
            if let Some((&at, _)) = columns.iter().zip(&batch.columns).find(breaks_promise) {
                let fault =
                    format!("its column {:?} has a NULL, and says that it never has", table.schema.field(at).name());
                return Err(table.failure(FailureKind::Io, fault));
            }
            self.rest = batch;
        }
        let rows = self.rest.rows.min(*batch_rows);
        (self.span, self.rest) = (self.rest.slice(0, rows), self.rest.slice(rows, self.rest.rows - rows));
        Ok(Some(Span::of(rows)))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> querna_source::Result<Column> {
        let all = &self.span.columns[column];
        let values = rows.map_or_else(|| Ok(all.clone()), |rows| all.take(rows))?;
        if self.scan.table.nulls[self.scan.columns[column]] != Nulls::NaN {
            return Ok(values);
        }
        let array = values.to_array()?;
        Ok(Column::Flat(match not_nan(&array) {
            Some(present) => nullif(&array, &(!&present).into())?,
            None => array,
        }))
    }
}
