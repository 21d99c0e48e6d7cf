//! The tables that `WITH` defines, recursive ones too.

use querna_expr::{Batch, Expr, Symbol};
use querna_plan::{Plan, SharedId};
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::steps::free_symbols;
use super::{Binder, from, refuse};
use crate::error::At;
use crate::syntax::place;
use crate::{Error, Result, limits};

/// A table that `WITH` defines.
pub(super) struct CommonTable {
    name: String,
    id: SharedId,
    state: State,
    used: bool,
}

enum State {
    /// A table of `WITH RECURSIVE`, in a place where it cannot be read.
    Undefined,
    /// Its second part is being bound, and may read these columns of the round before.
    Recurring(Vec<Symbol>),
    Defined(Plan),
}

impl Binder<'_> {
    /// Brings the tables of a `WITH` into sight.
    pub(super) fn with(&mut self, with: &ast::With) -> Result<()> {
        let outer_tables = self.common_tables.len();
        for ast::Cte { alias, query, .. } in &with.cte_tables {
            self.context.count_relation()?;
            let name = &alias.name.value;
            if self.common_tables[outer_tables..].iter().any(|table| table.name.eq_ignore_ascii_case(name)) {
                return Err(Error::invalid(format!("WITH defines \"{name}\" twice")).at(alias.name.span));
            }
            let table = |state| CommonTable { name: name.clone(), id: SharedId::fresh(), state, used: false };
            let position = self.common_tables.len();
            let definition = if with.recursive {
                self.common_tables.push(table(State::Undefined));
                self.recursive(query, alias, position)?
            } else {
                self.query(query)?
            };
            self.common_tables.truncate(position);
            self.common_tables.push(table(State::Defined(from::rename_as(definition, alias)?)));
        }
        Ok(())
    }

    /// Binds the definition of `common_tables[position]`, which may read itself after a `UNION`.
    fn recursive(&mut self, query: &ast::Query, alias: &ast::TableAlias, position: usize) -> Result<Plan> {
        let SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, left, right } = &*query.body else {
            return self.query(query);
        };
        query.with.iter().try_for_each(|with| self.with(with))?;
        let first = from::rename_as(self.body(left)?, alias)?;
        let columns: Vec<_> = first.output().iter().map(Symbol::fresh).collect();
        self.common_tables[position].state = State::Recurring(columns.clone());
        let step = self.body(right)?;
        if !self.common_tables[position].used {
            let parts = super::set_operation::combine(SetOperator::Union, *set_quantifier, vec![first, step])?;
            return self.finish_query(parts, query, position + 1);
        }
        let distinct = matches!(set_quantifier, SetQuantifier::None | SetQuantifier::Distinct);
        refuse(&[
            (
                query.order_by.is_some() || query.limit_clause.is_some() || query.fetch.is_some(),
                "ORDER BY or LIMIT in a recursive CTE",
            ),
            (!distinct && *set_quantifier != SetQuantifier::All, "UNION BY NAME in a recursive CTE"),
        ])?;
        let given = step.output();
        if given.len() != columns.len() {
            let message = format!("the sides of UNION have {} and {} columns", columns.len(), given.len());
            return Err(Error::invalid(message).at(place::of_body(right)));
        }
        // As in DuckDB, the first part alone decides the types.
        let cast = |(from, to): (&Symbol, &Symbol)| Ok((to.fresh(), Expr::column(from).cast(to.data_type())?));
        let step = step.project(given.iter().zip(&columns).map(cast).collect::<Result<_>>().at(place::of_body(right))?);
        let plan =
            Plan::Recursive { id: self.common_tables[position].id, inputs: Box::new([first, step]), columns, distinct };
        Ok(self.close_common_tables(plan, position + 1))
    }

    /// Puts out of sight all tables but the first `kept`, and defines for `plan` those that were read.
    pub(super) fn close_common_tables(&mut self, mut plan: Plan, kept: usize) -> Plan {
        for table in self.common_tables.drain(kept..).rev() {
            if let CommonTable { id, state: State::Defined(definition), used: true, .. } = table {
                plan = Plan::With { id, definition: Box::new(definition), input: Box::new(plan) };
            }
        }
        plan
    }

    /// Reads the innermost `WITH` table of this name, if there is one.
    pub(super) fn common_table(&mut self, name: &str) -> Option<Result<Plan>> {
        let table = self.common_tables.iter_mut().rfind(|table| table.name.eq_ignore_ascii_case(name))?;
        table.used = true;
        Some(match &table.state {
            State::Undefined => Err(Error::invalid(format!("\"{name}\" can read itself only after its last UNION"))),
            State::Recurring(columns) => {
                Ok(Plan::Previous { id: table.id, columns: columns.iter().map(Symbol::fresh).collect() })
            }
            State::Defined(definition) => {
                let columns = definition.output().into_iter().map(|column| (column.fresh(), column)).collect();
                Ok(Plan::Reference { id: table.id, columns })
            }
        })
    }

    /// Runs a part of the query now, with the `WITH` tables that it may read.
    pub(super) fn run_now(&self, mut plan: Plan, purpose: &str) -> Result<Vec<Batch>> {
        for CommonTable { id, state, .. } in self.common_tables.iter().rev().filter(|table| table.used) {
            let State::Defined(definition) = state else {
                return Err(Error::unsupported(format!("{purpose} in a recursive CTE")));
            };
            plan = Plan::With { id: *id, definition: Box::new(definition.clone()), input: Box::new(plan) };
        }
        if !free_symbols(&plan).is_empty() {
            return Err(Error::unsupported(format!("a column of an outer query in {purpose}")));
        }
        limits::check_depth(&plan)?;
        self.context.catalog.run(plan)
    }

    pub(super) fn common_table_names(&self) -> impl Iterator<Item = String> {
        self.common_tables.iter().map(|table| table.name.clone())
    }
}
