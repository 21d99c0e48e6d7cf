//! What the binder asks of the session around it.

use std::sync::Arc;

use querna_expr::{Batch, Expr, Symbol};
use querna_plan::Plan;
use querna_source::{OptionValue, Options};

use crate::{Environment, QualifiedName, Result, TableRules};

/// The tables and table functions that a statement can name. Names are case-insensitive.
pub trait Catalog {
    /// The table or view of this name.
    fn table(&self, name: &QualifiedName) -> Option<Result<Relation>>;

    /// Whether there is a table or view of this name.
    fn has_table(&self, name: &QualifiedName) -> bool {
        self.table(name).is_some()
    }

    /// The table of this name, if it is one that can be changed.
    fn stored_table(&self, _name: &QualifiedName) -> Option<StoredTable> {
        None
    }

    /// The names of all tables and views, in order.
    fn table_names(&self) -> Vec<QualifiedName>;

    /// All else that has a name.
    fn environment(&self) -> Environment {
        Environment::default()
    }

    /// Reads a file for `COPY ... FROM`, with one column for each of these, though not always of its type.
    fn rows_to_load(&self, _path: &str, _options: Options, _columns: &[Symbol]) -> Result<Plan> {
        Err(crate::Error::unsupported("COPY ... FROM"))
    }

    /// Reads the file that stands where a table's name should, if its format can be told.
    fn file(&self, path: &str) -> Option<Result<Plan>>;

    /// Calls a table function, whose name is in lower case.
    fn table_function(&self, name: &str, arguments: Vec<OptionValue>, options: Options) -> Result<Plan>;

    /// The table function `interpolate`. It may run either plan now.
    fn interpolate(&self, _grid: Plan, _onto: Plan, _options: Options) -> Result<Plan> {
        Err(crate::Error::unsupported("interpolate"))
    }

    /// The host program's scalar function of this name, which is in lower case.
    fn function(&self, name: &str) -> Option<HostFunction>;

    /// Runs a query whose answer decides the shape of another, such as the columns of a `PIVOT`.
    fn run(&self, plan: Plan) -> Result<Vec<Batch>>;
}

/// Makes a call of a function from its arguments.
pub type HostFunction = Arc<dyn Fn(Vec<Expr>) -> querna_expr::Result<Expr> + Send + Sync>;

/// What a name in the catalog stands for.
#[derive(Clone, Debug)]
pub enum Relation {
    /// A plan with symbols of its own.
    Plan(Plan),
    /// The scan of a group of arrays, whose rows span the dimensions that a query names.
    Arrays(Plan),
    /// A query that is bound anew at each use.
    View(Arc<View>),
}

/// A table that can be changed.
#[derive(Clone, Debug)]
pub struct StoredTable {
    /// Its name, as it was spelled when it was made.
    pub name: QualifiedName,
    /// Its rows, with one more column at the end: the id of each.
    pub rows: Plan,
    /// Its defaults and constraints.
    pub rules: Arc<TableRules>,
}

impl StoredTable {
    pub(crate) fn id(&self) -> Symbol {
        self.rows.output().swap_remove(self.rules.columns.len())
    }
}

/// A stored query.
#[derive(Debug)]
pub struct View {
    pub(crate) sql: String,
    /// New names for the first columns.
    pub(crate) columns: Vec<String>,
}
