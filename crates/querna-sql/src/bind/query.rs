//! Whole queries: their body, `VALUES` and `LIMIT`.

use querna_expr::{Expr, Symbol, Type};
use querna_parser::tree::{self, Body};
use querna_plan::Plan;

use super::scope::Scope;
use super::set_operation::column_of_a_part;
use super::summarize::summarize;
use super::{Binder, Clause, named, refuse, types};
use crate::error::At;
use crate::{ColumnRules, Error, Result, limits};

impl Binder<'_> {
    /// Binds a query that is inside no other.
    pub(crate) fn whole_query(&mut self, query: &tree::ParsedQuery) -> Result<Plan> {
        let plan = self.query(query)?;
        limits::check_depth(&plan).map(|()| plan)
    }

    /// Binds a query. The names of the plan's output symbols are those of its columns.
    pub(crate) fn query(&mut self, query: &tree::ParsedQuery) -> Result<Plan> {
        self.within(query.with.as_ref(), |binder| match &query.body {
            Body::Select(select) => binder.select(select, &query.order).and_then(|plan| binder.limit(plan, query)),
            body => binder.body(body).and_then(|plan| binder.order_and_limit(plan, query)),
        })
    }

    /// For a body that is not a `SELECT`.
    pub(super) fn order_and_limit(&mut self, body: Plan, query: &tree::ParsedQuery) -> Result<Plan> {
        let mut order = query.order.clone();
        for key in order.iter_mut().filter_map(|key| key.value.as_mut()) {
            let is_own = |name: &tree::Ident| body.output().iter().any(|column| name.is(column.name()));
            if key.as_number().is_none()
                && !matches!(key.kind, tree::ExprKind::Position(_))
                && !key.as_name().is_some_and(is_own)
                && let Some(position) = column_of_a_part(&query.body, &body, key, &|it| self.text.tidy(it.span))
            {
                key.kind = tree::ExprKind::Position((position + 1).to_string());
            }
        }
        let plan = if order.is_empty() { body } else { self.sort(body, &order)? };
        self.limit(plan, query)
    }

    pub(super) fn body(&mut self, body: &Body) -> Result<Plan> {
        match body {
            Body::Select(select) => self.select(select, &[]),
            Body::Query(query) => self.query(query),
            Body::Combined(first, operations) => self.combined(first, operations),
            Body::Values(rows) => self.values(rows, None),
            Body::Table(name) => self.table(name).at(name.span()),
            Body::Describe(table) => self.describe(table),
            Body::Summarize(table) => summarize(self.relation(table)?),
            Body::Show(list, schema) => self.show(list, schema.as_ref()),
            Body::Pivot(pivot) => self.pivot(pivot),
            Body::Unpivot(unpivot) => self.unpivot(unpivot),
        }
    }

    /// Binds `VALUES`. With a `target`, each value is cast straight to the type of its column there.
    pub(crate) fn values(&mut self, written: &[tree::Row], target: Option<&[&ColumnRules]>) -> Result<Plan> {
        let width = target.map(<[_]>::len).or(written.first().map(|row| row.values.len())).unwrap_or(0);
        let (mut rows, mut block) = self.in_block(Scope::default(), |binder| {
            binder.block.clause = Clause::Plain("VALUES");
            let bind_row = |row: &tree::Row| {
                if row.values.len() != width {
                    let message = format!("this row has {} values, where {width} are expected", row.values.len());
                    return Err(Error::invalid(message).at(row.span));
                }
                match target {
                    Some(target) => {
                        row.values.iter().zip(target).map(|(value, to)| binder.new_value(value, to)).collect()
                    }
                    None => binder.exprs(&row.values),
                }
            };
            written.iter().map(bind_row).collect::<Result<Vec<Vec<_>>>>()
        })?;
        let mut columns = Vec::new();
        for column in 0..width {
            let place = |row: usize| written[row].values[column].span;
            let data_type = match target {
                Some(target) => target[column].symbol.data_type().clone(),
                None => types::of_values(rows.iter().map(|row| &row[column])).at(place(0))?,
            };
            for (number, row) in rows.iter_mut().enumerate().filter(|(_, row)| row[column].data_type != data_type) {
                row[column] = row[column].clone().cast(&data_type).at(place(number))?;
            }
            let collation = rows.iter().map(|row| row[column].collation()).find(|collation| !collation.is_binary());
            let attributes = collation.unwrap_or_default().among(Default::default());
            columns.push(Symbol::with_attributes(format!("col{column}"), data_type, attributes));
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

    fn limit(&mut self, plan: Plan, query: &tree::ParsedQuery) -> Result<Plan> {
        let offset = self.row_count(query.offset.as_ref())?.unwrap_or(0);
        if let Some(tree::Limit { count, is_percent, with_ties }) = &query.limit {
            refuse(&[(*with_ties, "FETCH WITH TIES")]).at(count.span)?;
            if *is_percent {
                return self.limit_to_share(plan, count, offset).at(count.span);
            }
        }
        let limit = self.row_count(query.limit.as_ref().map(|limit| &limit.count))?;
        Ok(if limit.is_none() && offset == 0 { plan } else { Plan::Limit { input: Box::new(plan), offset, limit } })
    }

    /// NULL is as good as no count.
    pub(super) fn row_count(&mut self, count: Option<&tree::ParsedExpr>) -> Result<Option<usize>> {
        let Some(count) = count else { return Ok(None) };
        let value = self.constant(count, "LIMIT or OFFSET", Some(&Type::Int64))?;
        let negative = |_| Error::invalid("LIMIT and OFFSET cannot be negative").at(count.span);
        value.stored_integer().map(|rows| usize::try_from(rows).map_err(negative)).transpose()
    }
}
