//! The statements that change a table's rows. Each is a query, whose rows join those of the table or take their place.

use querna_parser::tree::{self, Assignment, Change, ChangeKind, Ident, Name};
use querna_plan::Plan;

use super::Statement;
use super::tables::{check_distinct, column_name, emptied};
use crate::bind::{Binder, plain_name};
use crate::error::At;
use crate::{Error, Result, limits};

impl Binder<'_> {
    /// The table that a statement changes. Unlike a name in a query, it is never taken for a path.
    pub(super) fn target<'n>(&mut self, name: &'n Name) -> Result<(&'n Ident, Plan)> {
        let (name, catalog) = (plain_name(name)?, self.catalog());
        if catalog.table(&name.value).is_none() {
            return Err(Error::unknown("table", &name.value, catalog.table_names()).at(name.span));
        }
        self.table(&name.value).map(|table| (name, table))
    }

    pub(super) fn change(&mut self, change: &Change) -> Result<Statement> {
        if let Some(item) = change.returning.first() {
            return Err(Error::unsupported("RETURNING").at(item.value.span));
        }
        let (name, table) = self.target(&change.table)?;
        let alias = &change.alias.as_ref().unwrap_or(name).value;
        let rows = self.within(change.with.as_ref(), |binder| binder.changed_rows(table, alias, &change.kind));
        let (name, rows) = (name.value.clone(), rows.at(name.span)?);
        limits::check_depth(&rows)?;
        Ok(match change.kind {
            ChangeKind::Insert(_) => Statement::Insert { name, rows },
            _ => Statement::Replace { new_name: name.clone(), name, rows },
        })
    }

    fn changed_rows(&mut self, table: Plan, alias: &str, kind: &ChangeKind) -> Result<Plan> {
        match kind {
            ChangeKind::Insert(insert) => self.inserted(&table.output(), insert),
            ChangeKind::Update { from, .. } if let [other, ..] = &from[..] => {
                Err(Error::unsupported("UPDATE ... FROM").at(other.span))
            }
            ChangeKind::Update { assignments, filter, .. } => {
                let assignments = one_by_one(assignments)?.into_iter().map(|(column, value)| (column, value, None));
                self.updated(table, alias, assignments, filter.as_ref())
            }
            ChangeKind::Delete { using, .. } if let [other, ..] = &using[..] => {
                Err(Error::unsupported("DELETE ... USING").at(other.span))
            }
            ChangeKind::Delete { filter: Some(filter), .. } => self.without(table, alias, filter),
            ChangeKind::Delete { filter: None, .. } => Ok(emptied(&table)),
            ChangeKind::Merge { .. } => Err(Error::unsupported("MERGE")),
        }
    }
}

/// Each column with its new value.
fn one_by_one(assignments: &[Assignment]) -> Result<Vec<(&Ident, &tree::ParsedExpr)>> {
    let mut pairs = Vec::new();
    for Assignment { columns, value } in assignments {
        let values = if columns.len() == 1 { std::slice::from_ref(value) } else { value.as_row() };
        if values.len() != columns.len() {
            return Err(
                Error::unsupported("setting several columns to anything but a row of as many values").at(value.span)
            );
        }
        for (column, value) in columns.iter().zip(values) {
            pairs.push((column_name(column)?, value));
        }
    }
    check_distinct(pairs.iter().map(|(column, _)| *column)).map(|()| pairs)
}
