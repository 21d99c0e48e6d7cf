//! The statements that change a table's rows. Each is a query for the new rows, or for the ids of those to change.

use std::sync::Arc;

use querna_expr::{Expr, Symbol, Type};
use querna_parser::tree::{self, Assignment, Body, ChangeKind, Ident, Insert};
use querna_plan::{Plan, SharedId};
use querna_source::Source;

use super::BoundStatement;
use crate::bind::{Binder, Picking, named, pass, with_generated};
use crate::error::At;
use crate::{QualifiedName, Result, StoredTable, TableRules, limits};

/// `INSERT`, `UPDATE`, `DELETE`, `TRUNCATE`, `MERGE` or `COPY ... FROM`.
#[derive(Debug)]
pub struct TableChange {
    /// The table, which the statement has asked for with [`Catalog::stored_table`](crate::Catalog::stored_table).
    pub name: QualifiedName,
    /// What happens to its rows.
    pub change: RowChange,
    /// What the statement gives.
    pub returning: Option<Returning>,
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
    /// Adds some rows, sets the columns of others, and removes yet others.
    Merge {
        /// A value for each of the table's columns, the row's id or for a new row NULL, and whether it is removed.
        rows: Plan,
        /// The positions of the columns that are set in the old rows that stay.
        updated: Vec<usize>,
    },
}

impl RowChange {
    /// The query that must run first.
    pub fn rows(&self) -> Option<&Plan> {
        match self {
            Self::Insert(rows) | Self::Delete(rows) | Self::Merge { rows, .. } => Some(rows),
            Self::Update(assignments) => Some(&assignments.rows),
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

/// The query of `RETURNING`, which waits for the changed rows.
#[derive(Debug)]
pub struct Returning {
    id: SharedId,
    /// The table's columns, and what was done to the row.
    columns: Vec<Symbol>,
    query: Plan,
}

impl Returning {
    /// The query on these rows of the table, each group with the word for what was done to it.
    pub fn over(self, changed: impl IntoIterator<Item = (&'static str, Arc<dyn Source>)>) -> Plan {
        let part = |(action, rows)| {
            let rows = Plan::scan(rows);
            let columns = [pass(&rows.output()), vec![named("action", Expr::literal(action))]].concat();
            rows.project(columns)
        };
        let (inputs, columns): (Vec<_>, _) = (changed.into_iter().map(part).collect(), self.columns);
        let rows = if inputs.is_empty() {
            Plan::Values { columns, rows: Vec::new() }
        } else {
            Plan::Union { inputs, columns }
        };
        Plan::With { id: self.id, definition: Box::new(rows), input: Box::new(self.query) }
    }
}

impl Binder<'_> {
    pub(super) fn change(&mut self, written: &tree::Change) -> Result<BoundStatement> {
        let table = self.stored_table(&written.table)?;
        let (alias, with) = (&written.alias.as_ref().unwrap_or(&written.table.last).value, written.with.as_ref());
        let mut updated = Vec::new();
        let rows = self.within(with, |binder| {
            let rows;
            (rows, updated) = binder.changed_rows(&table, alias, &written.kind)?;
            Ok(rows)
        });
        let rows = rows.at(written.table.span())?;
        limits::check_depth(&rows)?;
        let change = match &written.kind {
            ChangeKind::Insert(Insert { on_conflict: None, .. }) => RowChange::Insert(rows),
            ChangeKind::Insert(_) | ChangeKind::Merge { .. } => RowChange::Merge { rows, updated },
            ChangeKind::Update { .. } => RowChange::Update(Assignments { columns: updated, rows }),
            ChangeKind::Delete { using, filter: None } if using.is_empty() => RowChange::Truncate,
            ChangeKind::Delete { .. } => RowChange::Delete(rows),
        };
        let returning = (!written.returning.is_empty()).then(|| {
            let own = table.rows.output().into_iter().take(table.rules.columns.len());
            let columns: Vec<_> = own.map(|it| it.fresh()).chain([Symbol::new("merge_action", Type::Text)]).collect();
            let id = SharedId::fresh();
            let rows = Plan::Reference { id, columns: columns.iter().map(|it| (it.fresh(), it.clone())).collect() };
            let query = self.within(with, |binder| binder.returned(rows, alias, &written.returning))?;
            limits::check_depth(&query).map(|()| Returning { id, columns, query })
        });
        Ok(BoundStatement::Change(TableChange { returning: returning.transpose()?, name: table.name, change }))
    }

    /// The query of a [`RowChange`], and the columns that it sets in old rows.
    fn changed_rows(&mut self, table: &StoredTable, alias: &str, kind: &ChangeKind) -> Result<(Plan, Vec<usize>)> {
        match kind {
            ChangeKind::Insert(insert) => {
                let (rows, targets) = self.inserted(&table.rules, insert)?;
                match &insert.on_conflict {
                    Some(clause) => self.upsert((table, alias), (rows, &targets), clause),
                    None => Ok((rows, Vec::new())),
                }
            }
            ChangeKind::Update { assignments, from, filter } => {
                self.updated(table, &Picking { alias, others: from, condition: filter.as_ref() }, assignments)
            }
            ChangeKind::Delete { using, filter } => {
                let picking = Picking { alias, others: using, condition: filter.as_ref() };
                Ok((self.picked(table.rows.clone(), &picking, |_| Ok(Vec::new()))?, Vec::new()))
            }
            ChangeKind::Merge { source, pairing, branches } => self.merge((table, alias), source, pairing, branches),
        }
    }

    fn updated(
        &mut self,
        table: &StoredTable,
        picking: &Picking,
        written: &[Assignment],
    ) -> Result<(Plan, Vec<usize>)> {
        let (rules, mut assigned) = (&table.rules, Vec::new());
        let rows = self.picked(table.rows.clone(), picking, |binder| {
            let mut row = pass(&table.rows.output()[..rules.columns.len()]);
            for (position, value) in binder.assignments(rules, written)? {
                row[position] = named(&rules.columns[position].name, value);
                assigned.push(position);
            }
            Ok(row)
        })?;
        let (rows, updated) = (with_generated(rows, rules), rules.with_dependents(assigned));
        let row = rows.output();
        let kept: Vec<_> = updated.iter().map(|&position| &row[position]).chain(row.last()).cloned().collect();
        Ok((rows.project(pass(&kept)), updated))
    }

    /// The new rows for a table, and the positions of the columns that the statement gives.
    fn inserted(&mut self, rules: &TableRules, insert: &Insert) -> Result<(Plan, Vec<usize>)> {
        let mut targets = rules.targets(&insert.columns)?;
        let rows = match &insert.rows {
            None => {
                targets.clear();
                Plan::unit()
            }
            Some(query) if let (Body::Values(rows), false) = (&query.body, insert.by_name || query.has_modifiers()) => {
                let columns: Vec<_> = targets.iter().map(|&position| &rules.columns[position]).collect();
                self.within(query.with.as_ref(), |binder| binder.values(rows, Some(&columns)))?
            }
            Some(query) => self.query(query)?,
        };
        if insert.by_name && insert.rows.is_some() {
            targets = rules.targets(&rows.output().iter().map(|it| Ident::new(it.name())).collect::<Vec<_>>())?;
        }
        Ok((self.whole_rows(rules, &targets, rows)?, targets))
    }

    /// Rows for a table, from rows for some of its columns.
    pub(super) fn whole_rows(&self, rules: &TableRules, targets: &[usize], rows: Plan) -> Result<Plan> {
        let values = self.new_row(rules, targets, rows.output().iter().map(Expr::column).collect())?;
        let columns = rules.columns.iter().zip(values).map(|(column, value)| named(&column.name, value));
        Ok(with_generated(rows.project(columns.collect()), rules))
    }
}
