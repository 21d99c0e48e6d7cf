//! The statements that change a table's rows. Each is a query for the new rows, or for the ids of those to change.

use querna_parser::tree::{self, Assignment, Change, ChangeKind, Ident, Name};
use querna_plan::Plan;

use super::tables::{check_distinct, column_name, position};
use super::{Assignments, RowChange, Statement};
use crate::bind::{Binder, Picking, plain_name};
use crate::error::At;
use crate::{Error, Result, limits};

impl Binder<'_> {
    /// The table that a statement changes, with the row's id as its last column. Its name is never taken for a path.
    pub(super) fn target<'n>(&mut self, name: &'n Name) -> Result<(&'n Ident, Plan)> {
        let (name, catalog) = (plain_name(name)?, self.catalog());
        match catalog.table_with_row_ids(&name.value) {
            Some(table) => Ok((name, table)),
            None if catalog.table(&name.value).is_some() => {
                Err(Error::invalid(format!("\"{}\" is not a table", name.value)).at(name.span))
            }
            None => Err(Error::unknown("table", &name.value, catalog.table_names()).at(name.span)),
        }
    }

    pub(super) fn change(&mut self, change: &Change) -> Result<Statement> {
        if let Some(item) = change.returning.first() {
            return Err(Error::unsupported("RETURNING").at(item.value.span));
        }
        let (name, table) = self.target(&change.table)?;
        let alias = &change.alias.as_ref().unwrap_or(name).value;
        let mut columns = table.output();
        columns.pop();
        let with = change.with.as_ref();
        let bound = match &change.kind {
            ChangeKind::Insert(insert) => {
                self.within(with, |binder| binder.inserted(&columns, insert)).map(RowChange::Insert)
            }
            ChangeKind::Update { assignments, from, filter } => {
                let picking = Picking { alias, others: from, condition: filter.as_ref() };
                let assignments = one_by_one(assignments)?;
                let positions = assignments.iter().map(|(column, _)| position(&columns, column));
                let positions = positions.collect::<Result<Vec<_>>>()?;
                let values = |binder: &mut Self| {
                    let types = positions.iter().map(|&position| columns[position].data_type());
                    assignments
                        .iter()
                        .zip(types)
                        .map(|((column, value), to)| binder.assigned(column, value, to))
                        .collect()
                };
                let rows = self.within(with, |binder| binder.picked(table, &picking, values));
                rows.map(|rows| RowChange::Update(Assignments { columns: positions, rows }))
            }
            ChangeKind::Delete { using, filter: None } if using.is_empty() => Ok(RowChange::Truncate),
            ChangeKind::Delete { using, filter } => {
                let picking = Picking { alias, others: using, condition: filter.as_ref() };
                self.within(with, |binder| binder.picked(table, &picking, |_| Ok(Vec::new()))).map(RowChange::Delete)
            }
            ChangeKind::Merge { .. } => Err(Error::unsupported("MERGE")),
        };
        let change = bound.at(name.span)?;
        change.rows().map(limits::check_depth).transpose()?;
        Ok(Statement::Change { name: name.value.clone(), change })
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
