//! Whole queries: their body, `VALUES` and `LIMIT`.

use querna_expr::{Expr, Symbol, Type};
use querna_plan::Plan;
use sqlparser::ast::{self, LimitClause, SetExpr};

use super::scope::Scope;

use super::{Binder, Clause, named, refuse, types};
use crate::error::At;
use crate::syntax::short_forms::nested_statement;
use crate::syntax::{self, place};
use crate::{Error, Result};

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
        let SetExpr::Select(select) = &**body else {
            let plan = self.body(body)?;
            return self.finish_query(plan, query, outer_tables);
        };
        let plan = self.select(select, order_by.as_ref())?;
        let plan = self.limit(plan, query)?;
        Ok(self.close_common_tables(plan, outer_tables))
    }

    /// Orders and limits a body that is not a `SELECT`, and closes all common tables but the outer ones.
    pub(super) fn finish_query(&mut self, body: Plan, query: &ast::Query, outer_tables: usize) -> Result<Plan> {
        let plan = query.order_by.iter().try_fold(body, |plan, order_by| self.sort(plan, order_by))?;
        let plan = self.limit(plan, query)?;
        Ok(self.close_common_tables(plan, outer_tables))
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
        syntax::parse(sql, |parser| {
            let plan = self.any_query(parser)?;
            syntax::expect_end(parser)?;
            Ok(plan)
        })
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
        let value = self.constant(count, "LIMIT or OFFSET", Some(&Type::Int64))?;
        let negative = |_| Error::invalid("LIMIT and OFFSET cannot be negative").at(place::of_expr(count));
        value.stored_integer().map(|rows| usize::try_from(rows).map_err(negative)).transpose()
    }
}
