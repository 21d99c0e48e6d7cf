//! The front door.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use parking_lot::RwLock;
use querna_exec::{Engine, Query, Stops};
use querna_parser::lexer::statement_length;
use querna_parser::tree::Object;
use querna_plan::Plan;
use querna_source::Workers;
use querna_sql::{Environment, HostFunction, TableRules};
use querna_storage::MemoryTable;

use crate::binding::{Binding, Origin, Reading, Surroundings};
use crate::catalog::{Entries, Entry, TableVersion};
use crate::confinement::Rights;
use crate::connection::Connection;
use crate::environment::GETENV;
use crate::error::{Public, guarded};
use crate::execute::nothing;
use crate::frame::{Recipe, Source, unknown_format};
use crate::rejects::RejectLogs;
use crate::running::Running;
use crate::settings::Configuration;
use crate::{CancelToken, Confinement, DataFrame, Error, Options, Parameters, Result, Value};

/// Tables, views and settings, and the threads that run queries on them.
///
/// A session is cheap to make and starts no thread until a query needs one. Clones share everything, a transaction
/// too, and any number of threads may use one at once. [`connect`](Self::connect) gives one that shares only the tables.
#[derive(Clone)]
pub struct Session {
    shared: Arc<Shared>,
    connection: Arc<Connection>,
    token: Option<CancelToken>,
    table_finder: Option<Arc<TableFinder>>,
}

/// Gives a dataframe for a name that is no table's, if it has one.
type TableFinder = dyn Fn(&str) -> Option<Result<DataFrame>> + Send + Sync;

struct Shared {
    /// Unlike that of any other session.
    id: u64,
    /// By their names in lower case.
    functions: RwLock<BTreeMap<String, HostFunction>>,
    /// Set once the session is confined.
    rights: OnceLock<Rights>,
}

impl Session {
    /// A session with no tables, which uses every core.
    pub fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, (functions, rights)) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), Default::default());
        let (shared, connection) = (Arc::new(Shared { id, functions, rights }), Arc::new(Connection::first()));
        Self { shared, connection, token: None, table_finder: None }
    }

    /// A handle for one request or one user, with its own temporary tables, settings, variables and transaction.
    ///
    /// It starts with these settings, and shares the other tables, the functions, the threads, the memory budget and
    /// any confinement. When its last clone and dataframe are dropped, so is what is temporary or not committed.
    ///
    /// ```
    /// let session = querna::Session::new();
    /// let request = session.connect();
    /// request.sql("CREATE TEMP TABLE basket AS SELECT 'tea' AS item")?;
    /// assert!(request.table("basket").is_ok() && session.table("basket").is_err());
    /// # Ok::<(), querna::Error>(())
    /// ```
    #[must_use]
    pub fn connect(&self) -> Self {
        Self { connection: Arc::new(self.connection.another()), ..self.clone() }
    }

    /// Whether `BEGIN` has run, and neither `COMMIT` nor `ROLLBACK` since.
    pub fn is_in_transaction(&self) -> bool {
        self.connection.is_in_transaction()
    }

    /// Runs SQL, and gives the result of its last statement.
    ///
    /// A query does not run until its dataframe is collected, streamed or written. Any other statement runs at once and
    /// gives a dataframe with no columns, or with the rows of its `RETURNING`.
    ///
    /// ```
    /// let session = querna::Session::new();
    /// let result = session.sql("CREATE TABLE t AS FROM range(10); SELECT sum(range) FROM t")?.collect()?;
    /// assert_eq!(result[0].num_rows(), 1);
    /// # Ok::<(), querna::Error>(())
    /// ```
    pub fn sql(&self, sql: &str) -> Result<DataFrame> {
        self.sql_with(sql, Parameters::new())
    }

    /// Like [`sql`](Self::sql), with values for `?`, `$1` or `$name`.
    ///
    /// `?` is numbered through all of the statements. If a value has no place in them, none runs.
    pub fn sql_with(&self, sql: &str, parameters: impl Into<Parameters>) -> Result<DataFrame> {
        let parameters = parameters.into();
        guarded(|| {
            let mut parameters = querna_sql::ParameterValues::new(sql, parameters.into_scalars()?).public()?;
            let (mut result, mut offset) = (None, 0);
            while offset < sql.len() {
                let rest = &sql[offset..];
                let text = &rest[..statement_length(rest).unwrap_or(rest.len())];
                let outcome =
                    guarded(|| self.with_binding(|binding| self.statement(text, offset, &parameters, binding)));
                result = outcome.inspect_err(|_| self.connection().note_failure(text))?.or(result);
                parameters.pass(text);
                offset += text.len();
            }
            Ok(result.unwrap_or_else(|| DataFrame::of_plan(self, nothing())))
        })
    }

    /// Runs SQL for its effect, and gives the [number of rows](DataFrame::changed_rows) that its last statement changed.
    ///
    /// ```
    /// let session = querna::Session::new();
    /// session.execute("CREATE TABLE stock (item VARCHAR, units INTEGER)", ())?;
    /// assert_eq!(session.execute("INSERT INTO stock VALUES (?, ?), ('jam', 0)", ("tea", 12))?, 2);
    /// assert_eq!(session.sql("SELECT sum(units) FROM stock")?.value::<i64>()?, 12);
    /// # Ok::<(), querna::Error>(())
    /// ```
    pub fn execute(&self, sql: &str, parameters: impl Into<Parameters>) -> Result<u64> {
        let result = self.sql_with(sql, parameters)?;
        if let Some(count) = result.changed_rows() {
            return Ok(count);
        }
        let mut rows = result.stream()?;
        while rows.next_batch()?.is_some() {}
        Ok(0)
    }

    /// Makes Arrow batches a table, with no copy, replacing any table or view of that name.
    ///
    /// The first batch gives the columns. Where there may be none, use
    /// [`register_with_schema`](Self::register_with_schema).
    pub fn register(&self, name: &str, batches: impl IntoIterator<Item = RecordBatch>) -> Result<()> {
        let mut batches = batches.into_iter().peekable();
        let missing =
            || Error::invalid(format!("\"{name}\" has no batch to give its columns; use register_with_schema"));
        let schema = batches.peek().ok_or_else(missing)?.schema();
        self.register_with_schema(name, &schema, batches)
    }

    /// Like [`register`](Self::register), for batches that may be none.
    pub fn register_with_schema(
        &self,
        name: &str,
        schema: &Schema,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> Result<()> {
        let table = MemoryTable::from_arrow(schema, batches).public()?;
        self.store(name, Entry::Table(TableVersion::new(table, TableRules::default())))
    }

    /// Arrow batches as a dataframe, with no copy and no name.
    pub fn read_batches(&self, schema: &Schema, batches: impl IntoIterator<Item = RecordBatch>) -> Result<DataFrame> {
        let table = MemoryTable::from_arrow(schema, batches).public()?;
        Ok(DataFrame::of_plan(self, Plan::scan(Arc::new(table))))
    }

    /// Reads a file, a folder or a glob, by a path or a URL, in the format that it is seen to have.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        self.read_with(path, Options::new())
    }

    /// Like [`read`](Self::read), with the options of the format's SQL reader. `format` overrides the extension.
    pub fn read_with(&self, path: impl AsRef<Path>, options: Options) -> Result<DataFrame> {
        let path = path.as_ref();
        let text =
            path.to_str().ok_or_else(|| Error::invalid(format!("the path '{}' is not UTF-8", path.display())))?;
        let (origin, reading) = (Origin::now(self), Reading::Path(text.to_owned(), options.0));
        let open = |binding: &Binding| {
            let table = Surroundings::top(binding).lookup(&origin, None).open(&reading).public()?;
            Ok(binding.prepared_table(table.ok_or_else(|| unknown_format(&reading)).public()?))
        };
        let prepared = guarded(|| self.with_binding(open))?;
        Ok(DataFrame::new(self, Ok(Recipe::new(origin, Source::Files(reading))), prepared))
    }

    /// A table or a view as a dataframe.
    pub fn table(&self, name: &str) -> Result<DataFrame> {
        let frame = DataFrame::new(self, Ok(Recipe::new(Origin::now(self), Source::Table(name.to_owned()))), None);
        frame.check().map(|()| frame)
    }

    /// The names of all tables and views, in order. One in a schema that `CREATE SCHEMA` has made starts with that.
    pub fn table_names(&self) -> Vec<String> {
        self.entries().read().names(self.connection.number).iter().map(ToString::to_string).collect()
    }

    /// The names of all functions: scalar, aggregate, window and table, and of macros.
    pub fn function_names(&self) -> Vec<String> {
        let built_in = querna_sql::function_names().chain(crate::formats::table_function_names()).chain([GETENV]);
        let definitions = self.entries().read().definitions();
        let seen = definitions.keys().filter(|(_, name)| name.is_seen_by(self.connection.number));
        let macros = seen.filter(|(object, _)| *object == Object::Macro).map(|(_, name)| name.to_string());
        let mut names: Vec<_> =
            built_in.map(str::to_owned).chain(self.functions().read().keys().cloned()).chain(macros).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Changes a setting, as `SET` does. [`Value::null`] restores its default. Queries under way keep the old value.
    pub fn set(&self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.configuration().write().set(name, Some(value.into().0))
    }

    /// Changes a setting, and makes that value the one which `RESET` restores.
    pub fn set_default(&self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.configuration().write().set_default(name, value.into().0)
    }

    /// Limits this session and all its clones, for good, so that it can run SQL from people whom you do not trust.
    ///
    /// It fails if a folder does not exist, or if the session is confined already.
    pub fn confine(&self, confinement: Confinement) -> Result<()> {
        self.shared.rights.set(confinement.resolve()?).map_err(|_| Error::invalid("the session is confined already"))
    }

    /// This session, with the same tables and settings, but whose queries and dataframes `token` stops and follows.
    ///
    /// ```
    /// use querna::{CancelToken, ErrorKind, Session};
    ///
    /// let (session, token) = (Session::new(), CancelToken::new());
    /// let endless = session.with_cancel(&token).sql("SELECT max(range % 7) FROM range(1000000000000000)")?;
    /// std::thread::spawn(move || token.cancel());
    /// assert_eq!(endless.collect().unwrap_err().kind(), ErrorKind::Cancelled);
    /// # Ok::<(), querna::Error>(())
    /// ```
    #[must_use]
    pub fn with_cancel(&self, token: &CancelToken) -> Self {
        Self { token: Some(token.clone()), ..self.clone() }
    }

    /// This session, but whose SQL asks `finder` for a name that is no table's, unless it is confined.
    #[doc(hidden)]
    #[must_use]
    pub fn with_table_finder(
        &self,
        finder: impl Fn(&str) -> Result<Option<DataFrame>, ArrowError> + Send + Sync + 'static,
    ) -> Self {
        let failed = |error: ArrowError| Error::invalid(error.to_string()).caused_by(Arc::new(error));
        let finder = move |name: &str| finder(name).map_err(failed).transpose();
        Self { table_finder: Some(Arc::new(finder)), ..self.clone() }
    }

    /// The bytes that queries under way have charged to `memory_limit`.
    pub fn memory_used(&self) -> usize {
        self.engine().memory_used()
    }

    /// Stops every query of this session and of its [connections](Self::connect) that is under way, with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    /// Tables, and queries that start later, are not touched.
    pub fn interrupt(&self) {
        self.connection.activities[0].interrupt();
    }

    /// How far the newest query under way has got in its current step, from 0 to 1, or `None` if there is no query.
    ///
    /// A query with joins, groups or sorts has several steps, and each starts again from 0. Where several queries
    /// may run at once, give each a [`CancelToken`] and ask that.
    pub fn progress(&self) -> Option<f64> {
        self.connection.activities[0].progress()
    }

    /// The warnings of all queries that have ended since the last call. A [`CancelToken`] has those of its own.
    pub fn take_warnings(&self) -> Vec<String> {
        self.connection.activities[0].take_warnings()
    }

    pub(crate) fn id(&self) -> u64 {
        self.shared.id
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.shared.rights.get().is_some()
    }

    pub(crate) fn rights(&self) -> Rights {
        self.shared.rights.get().cloned().unwrap_or_else(Rights::all)
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    pub(crate) fn table_finder(&self) -> Option<&TableFinder> {
        self.table_finder.as_deref().filter(|_| !self.is_confined())
    }

    pub(crate) fn token(&self) -> Option<&CancelToken> {
        self.token.as_ref()
    }

    pub(crate) fn entries(&self) -> Arc<RwLock<Entries>> {
        self.connection().entries()
    }

    pub(crate) fn environment(&self) -> Environment {
        let is_denied = self.shared.rights.get().is_some_and(|rights| !rights.changes_tables);
        let (definitions, locals) = (self.entries().read().definitions(), self.connection().locals());
        let is_read_only = is_denied || self.connection().is_read_only();
        Environment { definitions, locals, is_read_only, connection: self.connection.number }
    }

    pub(crate) fn functions(&self) -> &RwLock<BTreeMap<String, HostFunction>> {
        &self.shared.functions
    }

    pub(crate) fn reject_logs(&self) -> &RejectLogs {
        &self.connection.reject_logs
    }

    pub(crate) fn configuration(&self) -> &RwLock<Configuration> {
        &self.connection.configuration
    }

    pub(crate) fn engine(&self) -> Engine {
        self.configuration().read().engine.clone()
    }

    /// Optimises a plan. The query counts as under way for as long as the second value lives.
    pub(crate) fn start(&self, plan: Plan) -> querna_source::Result<(Query, Running)> {
        let optimize = self.configuration().read().optimize;
        let memory_limit = self.engine().settings().memory_limit;
        self.start_with(plan, |plan| {
            let plan = querna_plan::prepare(plan, optimize)?;
            Ok(if optimize { querna_plan::by_bucket(plan, memory_limit) } else { plan })
        })
    }

    /// Lists or opens files. That can take long, so it counts as a query under way, and stops as one does.
    pub(crate) fn as_query<T>(
        &self,
        work: impl FnOnce(&dyn Workers) -> querna_source::Result<T>,
    ) -> querna_source::Result<T> {
        let (query, _running) = self.start_with(nothing(), Ok)?;
        query.lend_workers(work)
    }

    fn start_with(
        &self,
        plan: Plan,
        replan: impl FnOnce(Plan) -> querna_source::Result<Plan>,
    ) -> querna_source::Result<(Query, Running)> {
        let configuration = self.configuration().read().clone();
        let stops = Stops {
            cancel: self.token.as_ref().map(|token| token.cancel.clone()),
            timeout: configuration.timeout.map(|timeout| (Instant::now(), timeout)),
        };
        configuration.engine.set_table_bytes(self.entries().read().table_bytes());
        let query = configuration.engine.query(plan).stopped_by(stops);
        let followers = self.token.iter().map(|token| &token.activity).chain(&self.connection.activities);
        let running = Running::new(&query, followers);
        Ok((query.replanned(replan)?, running))
    }

    /// Optimises a plan, and runs it to its end in the given way.
    pub(crate) fn run<T>(
        &self,
        plan: Plan,
        run: impl FnOnce(Query) -> querna_source::Result<T>,
    ) -> querna_source::Result<T> {
        let (query, _running) = self.start(plan)?;
        run(query)
    }
}

impl Default for Session {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("tables", &self.table_names()).finish_non_exhaustive()
    }
}
