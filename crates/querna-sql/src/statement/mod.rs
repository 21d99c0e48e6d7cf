//! Statements, and what each asks of the session.

mod alter;
mod changes;
mod insert;
mod tables;

use querna_expr::Symbol;
use querna_parser::tree::{self, Copied, StatementKind};
use querna_plan::Plan;
use querna_source::{OptionValue, Options};

use crate::bind::{Binder, Context, plain_name, refuse, syntax};
use crate::error::At;
use crate::{Catalog, Error, ParameterValues, Result, View, with_deep_stack, with_distinct_names};

/// A statement whose names and types are settled.
#[derive(Debug)]
pub enum Statement {
    /// Gives rows. The names of the plan's output symbols are those of the columns.
    Query(Plan),
    /// `EXPLAIN [ANALYZE]`.
    Explain {
        /// The query.
        plan: Plan,
        /// Whether to run it.
        analyze: bool,
    },
    /// `CREATE TABLE` or `CREATE VIEW`.
    Create {
        /// The new name.
        name: String,
        /// What it stands for.
        definition: Definition,
        /// What to do if the name is taken.
        if_taken: IfTaken,
    },
    /// `DROP TABLE` or `DROP VIEW`.
    Drop {
        /// What to drop.
        name: String,
        /// Whether it must be a view, or else a table.
        is_view: bool,
        /// Whether it may be missing.
        if_exists: bool,
    },
    /// `INSERT`, `UPDATE`, `DELETE` or `TRUNCATE`.
    Change {
        /// The table, which the statement has asked for with [`Catalog::table_with_row_ids`].
        name: String,
        /// What happens to its rows.
        change: RowChange,
    },
    /// `ALTER TABLE`.
    Alter {
        /// The table, likewise.
        name: String,
        /// Its name from now on.
        new_name: String,
        /// Its columns from now on, each with the position of the old one whose values it keeps. The others are NULL.
        columns: Vec<(Symbol, Option<usize>)>,
        /// What those of the others that are not to stay NULL are then set to.
        computed: Option<Assignments>,
    },
    /// `COPY ... TO`.
    Copy {
        /// The rows.
        plan: Plan,
        /// Where to write them.
        path: String,
        /// How.
        options: Options,
    },
    /// `SET`, or with no value `RESET`.
    Set {
        /// The setting.
        name: String,
        /// Its new value.
        value: Option<OptionValue>,
    },
}

/// What a statement does to a table's rows.
#[derive(Debug)]
pub enum RowChange {
    /// Adds rows, which have all of the table's columns in its types.
    Insert(Plan),
    /// Sets some columns of some rows.
    Update(Assignments),
    /// Removes the rows whose ids are the plan's one column. An id may repeat.
    Delete(Plan),
    /// Removes all rows.
    Truncate,
}

impl RowChange {
    /// The query that must run first.
    pub fn rows(&self) -> Option<&Plan> {
        match self {
            Self::Insert(rows) | Self::Update(Assignments { rows, .. }) | Self::Delete(rows) => Some(rows),
            Self::Truncate => None,
        }
    }
}

/// New values for some columns of some rows.
#[derive(Debug)]
pub struct Assignments {
    /// The positions of the columns in their table.
    pub columns: Vec<usize>,
    /// A value for each of them, and last the row's id, which may repeat.
    pub rows: Plan,
}

/// What `CREATE` makes.
#[derive(Debug)]
pub enum Definition {
    /// A table of these rows.
    Table(Plan),
    /// A view.
    View(View),
}

/// What `CREATE` does when its name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfTaken {
    /// It fails.
    Fail,
    /// `OR REPLACE`.
    Replace,
    /// `IF NOT EXISTS`.
    Keep,
}

/// Parses and binds one statement, or gives `None` if `sql` holds only comments and white space.
pub fn bind(sql: &str, parameters: &ParameterValues, catalog: &dyn Catalog) -> Result<Option<Statement>> {
    with_deep_stack(|| {
        let (statement, text) = querna_parser::parse_statement(sql, syntax(parameters.question_marks()))?;
        statement
            .map(|statement| Context::new(catalog, parameters).binder(text.into()).statement(&statement))
            .transpose()
    })?
}

/// The table or view of this name. Unlike a name in SQL, it is never taken for a path.
pub fn table(name: &str, catalog: &dyn Catalog) -> Result<Plan> {
    let table = catalog.table(name).unwrap_or_else(|| Err(Error::unknown("table", name, catalog.table_names())))?;
    Context::new(catalog, ParameterValues::NONE).binder(Default::default()).named_table(name, table)
}

impl Binder<'_> {
    fn statement(&mut self, statement: &tree::ParsedStatement) -> Result<Statement> {
        let unsupported = |what: &str| Err(Error::unsupported(what).at(statement.span));
        match &statement.kind {
            StatementKind::Query(query) => self.whole_query(query).map(Statement::Query),
            StatementKind::Change(change) => self.change(change),
            StatementKind::Create(create) => self.create(create),
            StatementKind::Alter(alter) => self.alter(alter),
            StatementKind::Drop(drop) => tables::drop(drop),
            StatementKind::Copy(copy) => self.copy(copy),
            StatementKind::Explain { options, .. } if !options.is_empty() => unsupported("EXPLAIN with options"),
            StatementKind::Explain { analyze, statement, .. } => {
                Ok(Statement::Explain { analyze: *analyze, plan: self.rows(statement, "EXPLAIN")? })
            }
            StatementKind::Set { is_variable: true, .. } => unsupported("SET VARIABLE"),
            StatementKind::Set { setting, .. } => {
                let value = setting.value.as_ref().map(|value| self.option_value(value)).transpose()?;
                Ok(Statement::Set { name: setting.name.value.clone(), value })
            }
            StatementKind::Prepare { .. } => unsupported("PREPARE"),
            StatementKind::Execute(..) => unsupported("EXECUTE"),
            StatementKind::Deallocate(_) => unsupported("DEALLOCATE"),
            StatementKind::Begin { .. } => unsupported("BEGIN"),
            StatementKind::Commit => unsupported("COMMIT"),
            StatementKind::Rollback => unsupported("ROLLBACK"),
            StatementKind::Other(words) => unsupported(words),
        }
    }

    /// The plan of a statement that follows some words, and must be a query.
    fn rows(&mut self, statement: &tree::ParsedStatement, words: &str) -> Result<Plan> {
        match &statement.kind {
            StatementKind::Query(query) => self.whole_query(query),
            _ => Err(Error::unsupported(format!("{words} before anything but a query")).at(statement.span)),
        }
    }

    fn copy(&mut self, copy: &tree::Copy) -> Result<Statement> {
        refuse(&[
            (copy.is_from, "COPY ... FROM (write INSERT INTO table FROM 'file')"),
            (!copy.order.is_empty(), "the option ORDER_BY"),
        ])
        .at(copy.path.span)?;
        let plan = match &copy.rows {
            Copied::Query(query) => self.whole_query(query)?,
            Copied::Table(name, columns) => {
                tables::select(self.table(&plain_name(name)?.value).at(name.span())?, columns)?
            }
        };
        let path = match &copy.path.kind {
            tree::ExprKind::Column(_) => None,
            _ => self.constant(&copy.path, "the path of COPY", None)?.as_str().map(str::to_owned),
        };
        let path = path.ok_or_else(|| Error::invalid("COPY needs a path in single quotes").at(copy.path.span))?;
        let mut options = Options::new();
        for tree::Setting { name, value } in &copy.options {
            self.set_option(&mut options, name, value.as_ref())?;
        }
        Ok(Statement::Copy { plan: with_distinct_names(plan), path, options })
    }
}
