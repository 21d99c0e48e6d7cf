//! What a table demands of its rows, and how it fills in what a statement leaves out.

use querna_expr::{Expr, Symbol};

use crate::QualifiedName;
use crate::names::StoredSql;

/// Expressions and constraints know a column by its symbol here, which stays when the column is renamed or moved.
#[derive(Clone, Debug, Default)]
pub struct TableRules {
    /// One for each column of the table.
    pub columns: Vec<ColumnRules>,
    /// In the order of their definition.
    pub constraints: Vec<TableConstraint>,
}

/// The rules for one column.
#[derive(Clone, Debug)]
pub struct ColumnRules {
    pub(crate) name: String,
    /// What stands for it in expressions and constraints.
    pub symbol: Symbol,
    pub(crate) fill: Fill,
}

/// Where a column's value comes from when none is given.
#[derive(Clone, Debug)]
pub(crate) enum Fill {
    Null,
    Default(StoredSql),
    /// It is never given. The value reads no generated column.
    Generated {
        written: String,
        value: Expr,
    },
}

/// A constraint or an index.
#[derive(Clone, Debug)]
pub struct TableConstraint {
    /// As it was given, or else as DuckDB would make it up.
    pub name: String,
    /// The columns that it reads.
    pub columns: Vec<Symbol>,
    /// What it demands.
    pub demand: Demand,
}

/// What a constraint demands of its columns.
#[derive(Clone, Debug)]
pub enum Demand {
    /// The one column is never NULL.
    NotNull,
    /// A condition is never false.
    Check {
        /// Its text.
        written: String,
        /// It.
        condition: Expr,
    },
    /// No two rows are equal in them. Each also has a `NotNull`.
    PrimaryKey,
    /// No two rows are equal in them, unless one of the values is NULL.
    Unique,
    /// `CREATE INDEX`.
    Index {
        /// Whether it demands what `Unique` does, or else nothing.
        is_unique: bool,
    },
    /// They hold a NULL, or a key of a table.
    ForeignKey {
        /// That table.
        table: QualifiedName,
        /// The names of the columns there, in the order of these.
        referenced: Vec<String>,
    },
}

impl ColumnRules {
    pub(crate) fn of(column: &Symbol) -> Self {
        Self { name: column.name().to_owned(), symbol: column.fresh(), fill: Fill::Null }
    }

    pub(crate) fn generated(&self) -> Option<&Expr> {
        if let Fill::Generated { value, .. } = &self.fill { Some(value) } else { None }
    }
}

impl TableConstraint {
    /// Whether no two rows may be equal in its columns.
    pub fn is_key(&self) -> bool {
        matches!(self.demand, Demand::PrimaryKey | Demand::Unique | Demand::Index { is_unique: true })
    }

    pub(crate) fn is_index(&self) -> bool {
        matches!(self.demand, Demand::Index { .. })
    }
}

impl TableRules {
    /// For a table that demands nothing.
    pub fn of(columns: &[Symbol]) -> Self {
        Self { columns: columns.iter().map(ColumnRules::of).collect(), constraints: Vec::new() }
    }

    /// Whether they neither demand nor fill in anything.
    pub fn is_empty(&self) -> bool {
        self.constraints.is_empty() && self.columns.iter().all(|column| matches!(column.fill, Fill::Null))
    }

    /// Where these columns stand in the table.
    pub fn positions(&self, columns: &[Symbol]) -> Vec<usize> {
        columns.iter().filter_map(|symbol| self.columns.iter().position(|column| column.symbol == *symbol)).collect()
    }

    /// The names that these columns have now.
    pub fn names(&self, columns: &[Symbol]) -> Vec<&str> {
        self.positions(columns).into_iter().map(|position| self.columns[position].name.as_str()).collect()
    }

    /// The positions of the columns of each key.
    pub fn keys(&self) -> Vec<Vec<usize>> {
        self.constraints.iter().filter(|it| it.is_key()).map(|key| self.positions(&key.columns)).collect()
    }

    /// The positions of the columns with these names, if they make up a key.
    pub fn key_named(&self, names: &[String]) -> Option<Vec<usize>> {
        let position = |name: &String| self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
        let positions = names.iter().map(position).collect::<Option<Vec<_>>>()?;
        let is_it = |key: &Vec<usize>| key.len() == positions.len() && key.iter().all(|it| positions.contains(it));
        self.keys().iter().any(is_it).then_some(positions)
    }

    /// Each foreign key, with the table and the columns that it refers to.
    pub fn references(&self) -> impl Iterator<Item = (&TableConstraint, &QualifiedName, &[String])> {
        self.constraints.iter().filter_map(|constraint| match &constraint.demand {
            Demand::ForeignKey { table, referenced } => Some((constraint, table, &referenced[..])),
            _ => None,
        })
    }

    /// Whether a constraint of some kind is on this column.
    pub(crate) fn has(&self, column: &ColumnRules, is_kind: impl Fn(&Demand) -> bool) -> bool {
        self.constraints.iter().any(|it| is_kind(&it.demand) && it.columns.contains(&column.symbol))
    }

    /// The positions of the columns that `INSERT` takes values for.
    pub(crate) fn given_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|&position| self.columns[position].generated().is_none()).collect()
    }

    /// These columns, and the generated ones that read them.
    pub(crate) fn with_dependents(&self, mut changed: Vec<usize>) -> Vec<usize> {
        let is_changed = |symbol: &Symbol| changed.iter().any(|&position| self.columns[position].symbol == *symbol);
        let reads_one =
            |position: &usize| self.columns[*position].generated().is_some_and(|it| it.symbols().any(is_changed));
        let dependents: Vec<_> = (0..self.columns.len()).filter(reads_one).collect();
        changed.extend(dependents);
        changed
    }

    /// An expression over the table's columns, as one over the first of these.
    pub(crate) fn applied(&self, value: &Expr, row: &[Symbol]) -> Expr {
        let mut value = value.clone();
        value.replace(&mut |node| {
            let symbol = node.as_column()?;
            self.columns.iter().position(|column| column.symbol == *symbol).map(|at| Expr::column(&row[at]))
        });
        value
    }
}
