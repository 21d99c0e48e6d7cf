//! `INSERT`.

use std::collections::HashMap;

use querna_expr::{Expr, Scalar, Symbol};
use querna_parser::tree::{Body, Ident, Insert};
use querna_plan::Plan;

use super::tables::pick;
use crate::bind::Binder;
use crate::{Error, Result};

impl Binder<'_> {
    /// The new rows for a table with these columns.
    pub(super) fn inserted(&mut self, table: &[Symbol], insert: &Insert) -> Result<Plan> {
        if let Some(on_conflict) = &insert.on_conflict {
            return Err(Error::unsupported("ON CONFLICT, OR IGNORE or OR REPLACE in INSERT").at(on_conflict.span));
        }
        let mut targets = pick(table, &insert.columns)?;
        let rows = match &insert.rows {
            None => {
                targets.clear();
                Plan::unit()
            }
            Some(query) if let (Body::Values(rows), false) = (&query.body, insert.by_name || query.has_modifiers()) => {
                self.within(query.with.as_ref(), |binder| binder.values(rows, Some(&targets)))?
            }
            Some(query) => self.query(query)?,
        };
        let given = rows.output();
        if insert.by_name && insert.rows.is_some() {
            targets = pick(&targets, &given.iter().map(|column| Ident::new(column.name())).collect::<Vec<_>>())?;
        }
        if given.len() != targets.len() {
            let (given, expected) = (given.len(), targets.len());
            return Err(Error::invalid(format!("the query gives {given} columns, where {expected} are expected")));
        }
        let sources: HashMap<_, _> = targets.iter().zip(&given).collect();
        let column = |column: &Symbol| {
            let value = match sources.get(column) {
                Some(source) => Expr::column(source).cast(column.data_type())?,
                None => Expr::literal(Scalar::null(column.data_type())),
            };
            Ok((column.fresh(), value))
        };
        Ok(rows.project(table.iter().map(column).collect::<Result<_>>()?))
    }
}
