//! Dataframes: lazy results, and the ways to run them.

#[cfg(feature = "arrays")]
mod arrays;
mod expr;
mod joins;
mod layout;
mod methods;
mod order;
mod recipe;
mod steps;
mod stream;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use querna_expr::Batch;
use querna_plan::Plan;
use querna_source::Workers;
use querna_sql::{TableRules, with_distinct_names};

pub use self::expr::{Expr, Then, When, all, call, col, cols, dtype_cols, lit, row_index, sql_expr, when};
pub use self::expr::{all_horizontal, any_horizontal, as_struct, coalesce, concat_list, concat_str};
pub use self::expr::{count, len, max, mean, median, min, sum};
pub use self::expr::{max_horizontal, mean_horizontal, min_horizontal, sum_horizontal};
pub use self::joins::{AsOfStrategy, JoinOptions, JoinType};
use self::layout::Layout;
pub use self::methods::{ListMethods, QuantileMethod, RankMethod, StringMethods, StructMethods, TimeMethods};
pub use self::order::{SortKey, Window};
pub(crate) use self::recipe::{Recipe, Source, unknown_format};
pub use self::steps::GroupBy;
pub use self::stream::Stream;
use crate::binding::{Binding, Origin, Prepared, Surroundings};
use crate::catalog::Entry;
use crate::error::{Public, guarded};
use crate::text::Table;
use crate::{CancelToken, ErrorKind, Options, Result, Session};

/// A query that has not run: the result of SQL, a file, or steps on top of either.
///
/// A dataframe sees its tables as they were when it was made, and its files as they are when it runs. It is cheap to
/// clone, and runs anew each time that it is collected, streamed or written. A mistake in one of its steps is reported
/// then.
#[derive(Clone)]
pub struct DataFrame {
    session: Session,
    recipe: Result<Arc<Recipe>>,
    /// The plan that it was last bound to.
    prepared: Arc<Mutex<Option<Prepared>>>,
    changed_rows: Option<u64>,
    keeps_input_types: bool,
}

impl DataFrame {
    pub(crate) fn new(session: &Session, recipe: Result<Arc<Recipe>>, prepared: Option<Prepared>) -> Self {
        let (session, prepared) = (session.clone(), Arc::new(Mutex::new(prepared)));
        Self { session, recipe, prepared, changed_rows: None, keeps_input_types: false }
    }

    pub(crate) fn with_changed_rows(self, changed_rows: Option<u64>) -> Self {
        Self { changed_rows, ..self }
    }

    pub(crate) fn session(&self) -> &Session {
        &self.session
    }

    pub(crate) fn into_recipe(self) -> Result<Arc<Recipe>> {
        self.recipe
    }

    /// Of a plan that reads neither files nor the session's tables.
    pub(crate) fn of_plan(session: &Session, plan: Plan) -> Self {
        let recipe = Recipe::new(Origin::now(session), Source::Plan(plan.clone()));
        Self::new(session, Ok(recipe), Some(Prepared::fixed(plan)))
    }

    /// Its plan for the files as they are now. Unless it is `to_run`, the plan may read drafts of their tables.
    fn plan(&self, binding: &Binding, to_run: bool) -> Result<Arc<Plan>> {
        let (recipe, last) = (self.recipe.clone()?, self.prepared.lock().clone());
        if let Some(prepared) = last.filter(|prepared| binding.adopt(prepared)) {
            return recipe.origin.zone.label(prepared.plan).public();
        }
        let plan =
            binding.settle(|| recipe.bind(Surroundings::top(binding)), |plan| to_run.then_some(plan)).public()?;
        let plan = Arc::new(plan);
        *self.prepared.lock() = binding.prepared(&plan);
        recipe.origin.zone.label(plan).public()
    }

    fn layout(&self, plan: &Plan) -> Layout {
        Layout::of(plan, self.keeps_input_types)
    }

    fn run<T>(&self, run: impl Fn(Plan, &Binding) -> Result<T>) -> Result<T> {
        guarded(|| {
            self.session.with_binding(|binding| {
                let plan = self.plan(binding, true)?;
                binding.start_run();
                run(Arc::unwrap_or_clone(plan), binding)
            })
        })
    }

    /// This dataframe, with runs that `token` stops, in place of any earlier token. See [`Session::with_cancel`].
    #[must_use]
    pub fn with_cancel(&self, token: &CancelToken) -> Self {
        Self { session: self.session.with_cancel(token), ..self.clone() }
    }

    /// This dataframe, with results in the Arrow types of its input. It is the last step.
    ///
    /// A column that comes unchanged from the program's own batches or source keeps its type and its nullability. Other
    /// text gets the type of the input's text, or else `Utf8`. Otherwise results are nullable, and text is `Utf8View`.
    #[must_use]
    pub fn with_input_types(&self) -> Self {
        Self { keeps_input_types: true, ..self.clone() }
    }

    /// How many rows were added, changed, removed or written, if this is the result of a statement that does so.
    pub fn changed_rows(&self) -> Option<u64> {
        self.changed_rows
    }

    /// The names and types of the columns.
    pub fn schema(&self) -> Result<SchemaRef> {
        guarded(|| self.session.with_binding(|binding| Ok(self.layout(&*self.plan(binding, true)?).schema)))
    }

    /// Reports a mistake in a step, as [`schema`](Self::schema) does, but opens as few files as it can.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let check = |trusts_openings| {
            self.session.with_binding(|binding| {
                binding.trust_openings(trusts_openings);
                self.plan(binding, false).map(drop)
            })
        };
        guarded(|| {
            check(true).or_else(|error| if error.kind() == ErrorKind::Invalid { check(false) } else { Err(error) })
        })
    }

    /// Computes all rows, in order. There is at least one batch, so that an empty result has its columns.
    pub fn collect(&self) -> Result<Vec<RecordBatch>> {
        self.run(|plan, _| {
            let layout = self.layout(&plan);
            let (workers, mut batches) =
                self.session.run(plan, |query| Ok((query.workers(), query.collect()?))).public()?;
            batches.retain(|batch| batch.rows > 0);
            if batches.is_empty() {
                return Ok(vec![RecordBatch::new_empty(layout.schema)]);
            }
            let engine = self.session.engine();
            let export = |batch: Batch| {
                // A dictionary or a constant grows to a value for each row.
                engine.admit_result(querna_expr::size::of_values(&batch.columns))?;
                Ok(layout.export(&batch)?)
            };
            (&workers as &dyn Workers).map(batches, export).public()
        })
    }

    /// Computes rows as they are read. Sorts, groupings and the like run before this returns.
    pub fn stream(&self) -> Result<Stream> {
        self.run(|plan, binding| Stream::start(&self.session, self.layout(&plan), plan, binding.can_be_repeated()))
    }

    /// Writes a file in the format of its extension, as `COPY` does, and gives the number of rows.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<u64> {
        self.write_with(path, Options::new())
    }

    /// Like [`write`](Self::write), with the options of `COPY`.
    pub fn write_with(&self, path: impl AsRef<Path>, options: Options) -> Result<u64> {
        let path = path.as_ref();
        self.run(|plan, binding| self.session.write(with_distinct_names(plan), path, options.0.clone(), binding))
    }

    /// The plan that would run, as `EXPLAIN` shows it.
    pub fn explain(&self) -> Result<String> {
        self.run(|plan, _| self.session.run(plan, |query| query.explain(false)).public())
    }

    /// Gives this query a name for SQL, replacing any table or view of that name.
    ///
    /// Like any view, it reads its tables and files anew at each use.
    pub fn create_view(&self, name: &str) -> Result<()> {
        self.check()?;
        self.session.store(name, Entry::Frame(self.recipe.clone()?))
    }

    /// Runs this query and keeps its rows as a table, replacing any table or view of that name.
    pub fn create_table(&self, name: &str) -> Result<()> {
        let table = self.run(|plan, _| self.session.new_table(with_distinct_names(plan), TableRules::default(), false));
        self.session.store(name, Entry::Table(table?))
    }
}

/// Runs the query, and draws the first and last rows of its result, or its error.
impl fmt::Display for DataFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = || -> Result<Table> {
            let mut rows = self.stream()?;
            let mut table = Table::new(rows.schema()).max_rows(20).max_width(120);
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
