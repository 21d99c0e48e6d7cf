//! Dataframes: lazy results, and the ways to run them.

mod expr;
mod order;
mod steps;
mod stream;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use querna_expr::Batch;
use querna_plan::Plan;
use querna_source::Workers;
use querna_sql::{IfTaken, with_distinct_names};

pub use self::expr::{Expr, Then, When, call, col, count, len, lit, max, mean, median, min, sql_expr, sum, when};
pub use self::order::{SortKey, Window};
pub use self::steps::{GroupBy, JoinType};
pub use self::stream::Stream;
use crate::catalog::Entry;
use crate::error::{Public, guarded};
use crate::execute::result_schema;
use crate::text::Table;
use crate::{CancelToken, Options, Result, Session};

/// A query that has not run: the result of SQL, a file, or steps on top of either.
///
/// A dataframe sees its tables as they were when it was made. It is cheap to clone, and runs anew each time that it is
/// collected, streamed or written. A mistake in one of its steps is reported then.
#[derive(Clone)]
pub struct DataFrame {
    session: Session,
    plan: Result<Arc<Plan>>,
}

impl DataFrame {
    pub(crate) fn new(session: &Session, plan: Result<Plan>) -> Self {
        Self { session: session.clone(), plan: plan.map(Arc::new) }
    }

    fn plan(&self) -> Result<&Plan> {
        self.plan.as_deref().map_err(Clone::clone)
    }

    /// This dataframe, with runs that `token` stops, in place of any earlier token. See [`Session::with_cancel`].
    #[must_use]
    pub fn with_cancel(&self, token: &CancelToken) -> Self {
        Self { session: self.session.with_cancel(token), plan: self.plan.clone() }
    }

    /// The names and types of the columns.
    pub fn schema(&self) -> Result<SchemaRef> {
        guarded(|| Ok(result_schema(self.plan()?)))
    }

    /// Computes all rows, in order. There is at least one batch, so that an empty result has its columns.
    pub fn collect(&self) -> Result<Vec<RecordBatch>> {
        guarded(|| {
            let schema = result_schema(self.plan()?);
            let mut batches = self.session.run(self.plan()?.clone(), querna_exec::Query::collect).public()?;
            batches.retain(|batch| batch.rows > 0);
            if batches.is_empty() {
                return Ok(vec![RecordBatch::new_empty(schema)]);
            }
            let workers: &dyn Workers = &self.session.engine();
            workers.map(batches, |batch: Batch| Ok(batch.export(&schema)?)).public()
        })
    }

    /// Computes rows as they are read. Sorts, groupings and the like run before this returns.
    pub fn stream(&self) -> Result<Stream> {
        guarded(|| {
            let (query, running) = self.session.start(self.plan()?.clone()).public()?;
            Ok(Stream::new(self.schema()?, query.stream().public()?, running))
        })
    }

    /// Writes a file in the format of its extension, as `COPY` does, and gives the number of rows.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<u64> {
        self.write_with(path, Options::new())
    }

    /// Like [`write`](Self::write), with the options of `COPY`.
    pub fn write_with(&self, path: impl AsRef<Path>, options: Options) -> Result<u64> {
        guarded(|| self.session.write(with_distinct_names(self.plan()?.clone()), path.as_ref(), options.0))
    }

    /// The plan that would run, as `EXPLAIN` shows it.
    pub fn explain(&self) -> Result<String> {
        guarded(|| self.session.run(self.plan()?.clone(), |query| query.explain(false)).public())
    }

    /// Gives this query a name for SQL, replacing any table or view of that name.
    pub fn create_view(&self, name: &str) -> Result<()> {
        self.session.entries().write().create(name, Entry::Frame(self.plan.clone()?), IfTaken::Replace)
    }

    /// Runs this query and keeps its rows as a table, replacing any table or view of that name.
    pub fn create_table(&self, name: &str) -> Result<()> {
        guarded(|| self.session.create_table(name, with_distinct_names(self.plan()?.clone()), false, IfTaken::Replace))
    }
}

/// Runs the query, and draws the first and last rows of its result, or its error.
impl fmt::Display for DataFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = || -> Result<Table> {
            let (mut table, mut rows) = (Table::new(self.schema()?).max_rows(20).max_width(120), self.stream()?);
            while let Some(batch) = rows.next_batch()? {
                table.push(&batch)?;
            }
            Ok(table)
        };
        match table() {
            Ok(table) => table.fmt(f),
            Err(error) => write!(f, "error: {error}"),
        }
    }
}

impl fmt::Debug for DataFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataFrame").field("schema", &self.schema()).finish_non_exhaustive()
    }
}
