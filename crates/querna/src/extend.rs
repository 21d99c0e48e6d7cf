//! Functions and tables that the host program supplies.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatchReader};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use querna_expr::{Batch, Column, Expr, types};
use querna_plan::Plan;
use querna_source::{Cause, Cursor, Failure, FailureKind, Pieces, ScanRequest, Source, Span};
use querna_sql::IfTaken;

use crate::catalog::Entry;
use crate::{Error, Result, Session};

/// What the planner assumes of a source that gives no estimate.
const UNKNOWN_ROWS: u64 = 1_000_000;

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

    /// Reads one part. Its batches must have just these columns of the schema, in this order. There may be none, as
    /// for `count(*)`, and then the batches have only their number of rows.
    fn read(&self, partition: usize, columns: &[usize]) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError>;
}

impl Session {
    /// Adds a scalar function, for SQL and for [`call`](crate::call). Its name must be new.
    ///
    /// `body` gets an array of each of the `parameters` types, NULLs included, and gives an array of the `result` type
    /// and the same length. It may run on many threads at once, and must give equal results for equal arguments.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use querna::arrow::array::AsArray;
    /// use querna::arrow::datatypes::{DataType, Float64Type};
    ///
    /// let session = querna::Session::new();
    /// session.register_function("kelvin", &[DataType::Float64], DataType::Float64, |args| {
    ///     Ok(Arc::new(args[0].as_primitive::<Float64Type>().unary::<_, Float64Type>(|celsius| celsius + 273.15)))
    /// })?;
    /// assert!(session.sql("SELECT kelvin(20)")?.to_string().contains("293.15"));
    /// # Ok::<(), querna::Error>(())
    /// ```
    pub fn register_function(
        &self,
        name: &str,
        parameters: &[DataType],
        result: DataType,
        body: impl Fn(&[ArrayRef]) -> Result<ArrayRef, ArrowError> + Send + Sync + 'static,
    ) -> Result<()> {
        let key = name.to_ascii_lowercase();
        if parameters.is_empty() {
            return Err(Error::invalid(format!("{key} needs a parameter, to tell it how many rows to give")));
        }
        let (name, parameters, body) = (key.clone(), Arc::<[DataType]>::from(parameters), Arc::new(body));
        let bind = move |args: Vec<Expr>| {
            if args.len() != parameters.len() {
                let message = format!("{name} takes {} arguments, not {}", parameters.len(), args.len());
                return Err(querna_expr::Error::Type(message));
            }
            let args = args.into_iter().zip(&*parameters).map(|(arg, to)| arg.cast(&types::internal(to)));
            let args = args.collect::<Result<_, _>>()?;
            let (label, parameters, body) = (name.clone(), parameters.clone(), body.clone());
            Ok(Expr::custom(&name, args, types::internal(&result), move |arrays, _| {
                let strict = CastOptions { safe: false, ..CastOptions::default() };
                let arrays = arrays.iter().zip(&*parameters).map(|(array, to)| cast_with_options(array, to, &strict));
                body(&arrays.collect::<Result<Vec<_>, _>>()?)
                    .map_err(|error| querna_expr::Error::Value(format!("{label} failed: {error}")))
            }))
        };
        let mut entries = self.entries().write();
        if entries.functions.contains_key(&key) || querna_sql::function_names().any(|known| known == key) {
            return Err(Error::invalid(format!("a function \"{key}\" exists already")));
        }
        entries.functions.insert(key, Arc::new(bind));
        Ok(())
    }

    /// Makes a source a view, replacing any table or view of that name.
    pub fn register_source(&self, name: &str, source: impl TableSource) -> Result<()> {
        let field = |field: &Arc<Field>| Field::new(field.name(), types::internal(field.data_type()), true);
        let schema = Arc::new(Schema::new(source.schema().fields().iter().map(field).collect::<Vec<_>>()));
        let table = HostTable { name: name.to_owned(), schema, source: Box::new(source) };
        self.entries().write().create(name, Entry::Frame(Arc::new(Plan::scan(Arc::new(table)))), IfTaken::Replace)
    }
}

struct HostTable {
    name: String,
    schema: SchemaRef,
    source: Box<dyn TableSource>,
}

impl HostTable {
    fn failure(&self, cause: impl Into<Cause>) -> querna_source::Error {
        Failure::caused_by(FailureKind::Io, cause)
            .within(format_args!("cannot read the source \"{}\"", self.name))
            .into()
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

    fn estimated_rows(&self) -> f64 {
        self.source.estimated_rows().unwrap_or(UNKNOWN_ROWS) as f64
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> querna_source::Result<Arc<dyn Pieces>> {
        let columns = request.columns.iter().map(|(position, _)| *position).collect();
        Ok(Arc::new(HostScan {
            partitions: self.source.partitions(),
            table: self,
            columns,
            batch_rows: request.batch_rows,
        }))
    }
}

struct HostScan {
    table: Arc<HostTable>,
    partitions: usize,
    columns: Vec<usize>,
    batch_rows: usize,
}

impl Pieces for HostScan {
    fn count(&self) -> usize {
        self.partitions
    }

    fn open(self: Arc<Self>, piece: usize) -> querna_source::Result<Box<dyn Cursor>> {
        let reader = self.table.source.read(piece, &self.columns).map_err(|error| self.table.failure(error))?;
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
            let Some(batch) = self.reader.next() else { return Ok(None) };
            let batch = Batch::import(&batch.map_err(|error| table.failure(error))?)?;
            let expected = columns.iter().map(|&column| table.schema.field(column).data_type());
            if !batch.columns.iter().map(Column::data_type).eq(expected) {
                return Err(table.failure(format!("a batch does not have the columns {columns:?} of its schema")));
            }
            self.rest = batch;
        }
        let rows = self.rest.rows.min(*batch_rows);
        (self.span, self.rest) = (self.rest.slice(0, rows), self.rest.slice(rows, self.rest.rows - rows));
        Ok(Some(Span::of(rows)))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> querna_source::Result<Column> {
        let column = &self.span.columns[column];
        Ok(rows.map_or_else(|| Ok(column.clone()), |rows| column.take(rows))?)
    }
}
