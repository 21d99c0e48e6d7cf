//! Whole queries: `WITH`, `VALUES`, `LIMIT`, and the body between them.

use querna_expr::{Batch, Expr, Symbol};
use querna_plan::{Plan, SharedId};
use sqlparser::ast::{self, LimitClause, SetExpr};

use super::scope::Scope;
use super::steps::free_symbols;
use super::{Binder, Clause, from, named, refuse, types};
use crate::error::At;
use crate::syntax::short_forms::nested_statement;
use crate::syntax::{self, place};
use crate::{Error, Result, limits};

/// A table that `WITH` defines.
pub(super) struct CommonTable {
    name: String,
    id: SharedId,
    /// `None` while a recursive definition is being bound.
    definition: Option<Plan>,
    used: bool,
}

impl Binder<'_> {
    /// Binds a query. The names of the plan's output symbols are those of its columns.
    pub(crate) fn query(&mut self, query: &ast::Query) -> Result<Plan> {
        let ast::Query { with, body, order_by, locks, for_clause, settings, format_clause, pipe_operators, .. } = query;
        refuse(&[
            (!locks.is_empty() || for_clause.is_some(), "FOR after a query"),
            (settings.is_some() || format_clause.is_some(), "SETTINGS or FORMAT after a query"),
            (!pipe_operators.is_empty(), "the pipe operator"),
        ])?;
        let outer_tables = self.common_tables.len();
        with.iter().try_for_each(|with| self.with(with))?;
        let plan = match (&**body, order_by) {
            (SetExpr::Select(select), _) => self.select(select, order_by.as_ref())?,
            (body, None) => self.body(body)?,
            (body, Some(order_by)) => {
                let plan = self.body(body)?;
                self.sort(plan, order_by)?
            }
        };
        let mut plan = self.limit(plan, query)?;
        for table in self.common_tables.drain(outer_tables..).rev() {
            if let Some(definition) = table.definition.filter(|_| table.used) {
                plan = Plan::With { id: table.id, definition: Box::new(definition), input: Box::new(plan) };
            }
        }
        Ok(plan)
    }

    pub(super) fn body(&mut self, body: &SetExpr) -> Result<Plan> {
        match body {
            SetExpr::Select(select) => self.select(select, None),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { .. } => self.set_operation(body),
            SetExpr::Values(values) => self.values(values, None),
            SetExpr::Table(table) => match (&table.schema_name, &table.table_name) {
                (None, Some(name)) => match nested_statement(name) {
                    Some(sql) => self.nested_statement(sql).map_err(Error::elsewhere).at(name.span),
                    None => self.table(&name.value).at(name.span),
                },
                _ => Err(Error::unsupported("a schema name")),
            },
            _ => Err(Error::unsupported("a change to a table within a query")),
        }
    }

    fn nested_statement(&mut self, sql: &str) -> Result<Plan> {
        let parser = &mut syntax::parser(sql)?;
        let plan = self.any_query(parser)?;
        syntax::expect_end(parser)?;
        Ok(plan)
    }

    /// Brings the tables of a `WITH` into sight.
    fn with(&mut self, with: &ast::With) -> Result<()> {
        let outer_tables = self.common_tables.len();
        for ast::Cte { alias, query, .. } in &with.cte_tables {
            self.context.count_relation()?;
            let name = &alias.name.value;
            if self.common_tables[outer_tables..].iter().any(|table| table.name.eq_ignore_ascii_case(name)) {
                return Err(Error::invalid(format!("WITH defines \"{name}\" twice")).at(alias.name.span));
            }
            let table = |definition| CommonTable { name: name.clone(), id: SharedId::fresh(), definition, used: false };
            let position = self.common_tables.len();
            self.common_tables.extend(with.recursive.then(|| table(None)));
            let definition = from::rename_as(self.query(query)?, alias)?;
            self.common_tables.truncate(position);
            self.common_tables.push(table(Some(definition)));
        }
        Ok(())
    }

    /// Reads the innermost `WITH` table of this name, if there is one.
    pub(super) fn common_table(&mut self, name: &str) -> Option<Result<Plan>> {
        let table = self.common_tables.iter_mut().rfind(|table| table.name.eq_ignore_ascii_case(name))?;
        table.used = true;
        let Some(definition) = &table.definition else { return Some(Err(Error::unsupported("a recursive CTE"))) };
        let columns = definition.output().into_iter().map(|column| (column.fresh(), column)).collect();
        Some(Ok(Plan::Reference { id: table.id, columns }))
    }

    /// Runs a part of the query now, with the `WITH` tables that it may read.
    pub(super) fn run_now(&self, mut plan: Plan, purpose: &str) -> Result<Vec<Batch>> {
        for CommonTable { id, definition, .. } in self.common_tables.iter().rev().filter(|table| table.used) {
            if let Some(definition) = definition {
                plan = Plan::With { id: *id, definition: Box::new(definition.clone()), input: Box::new(plan) };
            }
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

    /// Binds `VALUES`. With a `target`, each value is cast straight to the type of its column there.
    pub(crate) fn values(&mut self, values: &ast::Values, target: Option<&[Symbol]>) -> Result<Plan> {
        let width = target.map(<[_]>::len).or(values.rows.first().map(|row| row.content.len())).unwrap_or(0);
        let (mut rows, mut block) = self.in_block(Scope::default(), |binder| {
            binder.block.clause = Clause::Plain("VALUES");
            let bind_row = |row: &ast::Parens<Vec<ast::Expr>>| {
                if row.content.len() != width {
                    let message = format!("this row has {} values, where {width} are expected", row.content.len());
                    return Err(Error::invalid(message).at(row.opening_token.0.span));
                }
                binder.exprs(&row.content)
            };
            values.rows.iter().map(bind_row).collect::<Result<Vec<_>>>()
        })?;
        let mut columns = Vec::new();
        for column in 0..width {
            let place = |row: usize| place::of_expr(&values.rows[row].content[column]);
            let data_type = match target {
                Some(target) => target[column].data_type().clone(),
                None => types::of_values(rows.iter().map(|row| &row[column])).at(place(0))?,
            };
            for (number, row) in rows.iter_mut().enumerate().filter(|(_, row)| row[column].data_type != data_type) {
                row[column] = row[column].clone().cast(&data_type).at(place(number))?;
            }
            columns.push(Symbol::new(format!("col{column}"), data_type));
        }
        if rows.iter().flatten().all(|value| value.symbols().next().is_none()) {
            return Ok(Plan::Values { columns, rows });
        }
        // Subqueries and outer columns are not constants, so each row becomes a SELECT.
        let select = |row: Vec<Expr>| {
            block.steps.provide(Plan::unit(), &row).project(row.into_iter().map(|value| named("col", value)).collect())
        };
        Ok(Plan::Union { inputs: rows.into_iter().map(select).collect(), columns })
    }

    fn limit(&mut self, plan: Plan, query: &ast::Query) -> Result<Plan> {
        let (limit, offset) = match &query.limit_clause {
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(_) => return Err(Error::unsupported("this form of LIMIT")),
        };
        let (mut limit, offset) = (self.row_count(limit)?, self.row_count(offset)?.unwrap_or(0));
        if let Some(fetch) = &query.fetch {
            refuse(&[
                (fetch.with_ties, "FETCH WITH TIES"),
                (fetch.percent, "FETCH PERCENT"),
                (limit.is_some(), "LIMIT together with FETCH"),
            ])?;
            limit = if fetch.quantity.is_some() { self.row_count(fetch.quantity.as_ref())? } else { Some(1) };
        }
        Ok(if limit.is_none() && offset == 0 { plan } else { Plan::Limit { input: Box::new(plan), offset, limit } })
    }

    /// NULL is as good as no count.
    pub(crate) fn row_count(&mut self, count: Option<&ast::Expr>) -> Result<Option<usize>> {
        let Some(count) = count else { return Ok(None) };
        let value = self.constant(count, "LIMIT or OFFSET", Some(&arrow::datatypes::DataType::Int64))?;
        let negative = |_| Error::invalid("LIMIT and OFFSET cannot be negative").at(place::of_expr(count));
        value.stored_integer().map(|rows| usize::try_from(rows).map_err(negative)).transpose()
    }
}
