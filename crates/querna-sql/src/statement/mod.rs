//! Statements, and what each asks of the session.

mod alter;
mod changes;
mod copy;
mod definitions;
mod locals;
mod tables;

use querna_parser::tree::{self, Ident, Object, StatementKind};
use querna_plan::Plan;
use querna_source::{OptionValue, Options};

pub use self::alter::TableAlteration;
pub use self::changes::{Assignments, Returning, RowChange, TableChange};
use crate::bind::{Binder, Context, syntax};
use crate::{
    Catalog, Defined, Error, LocalChange, ParameterValues, QualifiedName, Result, TableRules, View, with_deep_stack,
};

/// What these do for a database on a disk, tables in memory do by themselves.
const UPKEEP: [&str; 5] = ["ANALYSE", "ANALYZE", "CHECKPOINT", "FORCE CHECKPOINT", "VACUUM"];

/// A statement whose names and types are settled.
#[derive(Debug)]
pub enum BoundStatement {
    /// Gives rows. The names of the plan's output symbols are those of the columns.
    Query(Plan),
    /// `EXPLAIN [ANALYZE]`.
    Explain {
        /// The query.
        plan: Plan,
        /// Whether to run it.
        analyze: bool,
    },
    /// `CREATE`.
    Create {
        /// The new name.
        name: QualifiedName,
        /// What it stands for.
        definition: Definition,
        /// What to do if the name is taken.
        if_taken: IfTaken,
    },
    /// `DROP`, of all its names or none.
    Drop {
        /// The kind of thing.
        object: Object,
        /// What to drop.
        names: Vec<QualifiedName>,
        /// Whether they may be missing.
        if_exists: bool,
        /// Whether a schema goes with all that it holds.
        cascade: bool,
    },
    /// Changes the rows of a table.
    Change(TableChange),
    /// Changes the name, the columns or the rules of a table.
    Alter(Box<TableAlteration>),
    /// `ALTER VIEW ... RENAME TO`.
    RenameView {
        /// The view.
        name: QualifiedName,
        /// Its name from now on.
        new_name: QualifiedName,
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
    /// Changes the search path, a variable or a prepared statement.
    Local(LocalChange),
    /// `BEGIN`.
    Begin {
        /// Whether the transaction may change nothing.
        read_only: bool,
    },
    /// `COMMIT`.
    Commit,
    /// `ROLLBACK`.
    Rollback,
    /// There is nothing to do.
    Nothing,
}

/// What `CREATE` makes.
#[derive(Debug)]
pub enum Definition {
    /// A table of these rows. If it has rules, it has no rows.
    Table(Plan, TableRules),
    /// A view.
    View(View),
    /// Any other kind of thing.
    Other(Object, Defined),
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
pub fn bind(sql: &str, parameters: &ParameterValues, catalog: &dyn Catalog) -> Result<Option<BoundStatement>> {
    with_deep_stack(|| {
        let (statement, text) = querna_parser::parse_statement(sql, syntax(parameters.question_marks()))?;
        statement
            .map(|statement| Context::new(catalog, parameters).binder(text.into()).statement(&statement))
            .transpose()
    })?
}

/// The table or view of this name. Unlike a name in SQL, it is never taken for a path.
pub fn table(name: &str, catalog: &dyn Catalog) -> Result<Plan> {
    let context = Context::new(catalog, ParameterValues::NONE);
    let (binder, name) = (context.binder(Default::default()), Ident::new(name).into());
    binder.named_table(&binder.table_name(&name).ok_or_else(|| binder.unknown_table(&name))?)
}

/// Fails if a text is not one statement, or none.
pub fn check_syntax(sql: &str) -> Result<()> {
    with_deep_stack(|| Ok(querna_parser::parse_statement(sql, syntax(0)).map(drop)?))?
}

/// Whether a text is a statement that only reads, or only shows how another would run.
pub fn only_reads(sql: &str) -> bool {
    let kind = querna_parser::parse_statement(sql, syntax(0)).ok().and_then(|(parsed, _)| parsed).map(|it| it.kind);
    matches!(kind, Some(StatementKind::Query(_) | StatementKind::Call(_) | StatementKind::Explain { .. }))
}

impl Binder<'_> {
    fn statement(&mut self, statement: &tree::ParsedStatement) -> Result<BoundStatement> {
        let unsupported = |what: &str| Err(Error::unsupported(what).at(statement.span));
        match &statement.kind {
            StatementKind::Query(query) => self.whole_query(query).map(BoundStatement::Query),
            StatementKind::Call(function) => self.relation(function).map(BoundStatement::Query),
            StatementKind::Change(change) => self.change(change),
            StatementKind::Create(create) => self.create(create, statement.span),
            StatementKind::Alter(alter) => self.alter(alter),
            StatementKind::Drop(drop) => self.drop(drop),
            StatementKind::Copy(copy) => self.copy(copy),
            StatementKind::Explain { options, .. } if !options.is_empty() => unsupported("EXPLAIN with options"),
            StatementKind::Explain { analyze, statement, .. } => match (self.statement(statement)?, analyze) {
                (BoundStatement::Query(plan), _) => Ok(BoundStatement::Explain { analyze: *analyze, plan }),
                (BoundStatement::Change(ref it), false) if let Some(rows) = it.change.rows() => {
                    Ok(BoundStatement::Explain { analyze: false, plan: rows.clone() })
                }
                (_, false) => unsupported("EXPLAIN before anything but a query or a change of some rows"),
                (_, true) => unsupported("EXPLAIN ANALYZE before anything but a query"),
            },
            StatementKind::Set { is_variable, setting } => self.set(setting, *is_variable),
            StatementKind::Prepare { name, statement: inner, .. } => self.prepare(name, inner, statement),
            StatementKind::Execute(name, arguments) => self.execute(name, arguments),
            StatementKind::Deallocate(name) => {
                Ok(BoundStatement::Local(LocalChange::Prepared(name.value.clone(), None)))
            }
            StatementKind::Begin { read_only } => Ok(BoundStatement::Begin { read_only: *read_only }),
            StatementKind::Commit => Ok(BoundStatement::Commit),
            StatementKind::Rollback => Ok(BoundStatement::Rollback),
            StatementKind::Other(words) if UPKEEP.contains(&words.as_str()) => Ok(BoundStatement::Nothing),
            StatementKind::Other(words) => unsupported(words),
        }
    }

    /// The plan of a statement that follows some words, and must be a query.
    fn rows(&mut self, statement: &tree::ParsedStatement, words: &str) -> Result<Plan> {
        match self.statement(statement)? {
            BoundStatement::Query(plan) => Ok(plan),
            _ => Err(Error::unsupported(format!("{words} before anything but a query")).at(statement.span)),
        }
    }
}
