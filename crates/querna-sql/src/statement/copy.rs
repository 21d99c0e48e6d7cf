//! `COPY`, to a file and from one.

use querna_expr::{Expr, Symbol};
use querna_parser::tree::{self, Copied, Ident};
use querna_plan::Plan;
use querna_source::Options;

use super::{BoundStatement, RowChange, TableChange};
use crate::bind::{Binder, check_distinct, named, refuse};
use crate::error::At;
use crate::{Error, Result, TableRules, with_distinct_names};

impl Binder<'_> {
    pub(super) fn copy(&mut self, copy: &tree::Copy) -> Result<BoundStatement> {
        refuse(&[(!copy.order.is_empty(), "the option ORDER_BY")]).at(copy.path.span)?;
        let path = match &copy.path.kind {
            tree::ExprKind::Column(_) => None,
            _ => self.constant(&copy.path, "the path of COPY", None)?.as_str().map(str::to_owned),
        };
        let path = path.ok_or_else(|| Error::invalid("COPY needs a path in single quotes").at(copy.path.span))?;
        let mut options = Options::new();
        for tree::Setting { name, value } in &copy.options {
            self.set_option(&mut options, name, value.as_ref())?;
        }
        let plan = match (&copy.rows, copy.is_from) {
            (Copied::Table(name, columns), true) => return self.load(name, columns, &path, options).at(copy.path.span),
            (Copied::Query(query), true) => return Err(Error::invalid("COPY ... FROM fills a table").at(query.span)),
            (Copied::Table(name, columns), false) => select(self.table(name).at(name.span())?, columns)?,
            (Copied::Query(query), false) => self.whole_query(query)?,
        };
        Ok(BoundStatement::Copy { plan: with_distinct_names(plan), path, options })
    }

    fn load(&mut self, name: &tree::Name, columns: &[Ident], path: &str, options: Options) -> Result<BoundStatement> {
        let table = self.stored_table(name)?;
        let (targets, all) = (table.rules.targets(columns)?, table.rows.output());
        let wanted: Vec<Symbol> = targets.iter().map(|&position| all[position].clone()).collect();
        let rows = self.whole_rows(&table.rules, &targets, self.catalog().rows_to_load(path, options, &wanted)?)?;
        Ok(BoundStatement::Change(TableChange { name: table.name, change: RowChange::Insert(rows), returning: None }))
    }
}

/// The columns with these names, or all if there are no names.
fn select(plan: Plan, names: &[Ident]) -> Result<Plan> {
    check_distinct(names)?;
    let (columns, rules) = (plan.output(), TableRules::of(&plan.output()));
    let column = |position: usize| named(columns[position].name(), Expr::column(&columns[position]));
    Ok(plan.project(rules.targets(names)?.into_iter().map(column).collect()))
}
