//! `PIVOT`, which turns values into columns.

use std::collections::{HashMap, HashSet};

use querna_expr::{Comparison, Expr, Op, Scalar, SortKey, Symbol, Type};
use querna_parser::tree::{Item, Pivot, PivotValues};
use querna_plan::Plan;

use super::scope::Scope;
use super::{Binder, Clause, function, named, not};
use crate::error::At;
use crate::{Error, Result, limits};

/// The parts of a new column's name, and the conditions for its rows.
type Heading = (Vec<String>, Vec<Expr>);

impl Binder<'_> {
    pub(super) fn pivot(&mut self, pivot: &Pivot) -> Result<Plan> {
        if pivot.on.is_empty() && pivot.using.is_empty() && pivot.group_by.is_empty() {
            return Err(Error::invalid("PIVOT needs ON, USING or GROUP BY").at(pivot.source.span));
        }
        let (input, scope) = self.table_item(&pivot.source)?;
        Ok(self.in_block(scope, |binder| binder.pivot_rows(input, pivot))?.0)
    }

    fn pivot_rows(&mut self, input: Plan, pivot: &Pivot) -> Result<Plan> {
        self.block.clause = Clause::Plain("ON or GROUP BY of a PIVOT");
        let on = self.exprs(pivot.on.iter().map(|(on, _)| on))?;
        let group_by = pivot.group_by.iter().map(|key| Ok(named(self.column_name(key), self.expr(key)?)));
        let mut keys = group_by.collect::<Result<Vec<_>>>()?;
        let cells = self.in_clause(Clause::Having, |binder| binder.cells(pivot))?;
        let calls = std::mem::take(&mut self.block.aggregates).into_vec();
        if !self.block.steps.is_empty() {
            return Err(Error::unsupported("a subquery in PIVOT"));
        }
        // With no ON, it is a plain aggregation.
        if keys.is_empty() && !on.is_empty() {
            let read = self.block.steps.sources(on.iter().chain(calls.iter().flat_map(|(_, call)| call.exprs())));
            keys = unread_columns(&self.block.scope, &read);
        }
        let mut headings = vec![Heading::default()];
        for (key, (written, values)) in on.iter().zip(&pivot.on) {
            let values = self.pivot_values(&input, key, values).at(written.span)?;
            headings = multiply(&headings, key, &values)?;
        }

        let mut columns = super::pass(&keys.iter().map(|(symbol, _)| symbol.clone()).collect::<Vec<_>>());
        let mut aggregates = Vec::new();
        for (name_parts, conditions) in headings {
            let own: HashMap<_, _> = calls.iter().map(|(symbol, _)| (symbol, symbol.fresh())).collect();
            for (symbol, call) in &calls {
                let mut call = call.clone();
                call.filter = Some(Expr::all(call.filter.into_iter().chain(conditions.iter().cloned())));
                aggregates.push((own[symbol].clone(), call));
            }
            for (suffix, cell) in &cells {
                let mut cell = cell.clone();
                cell.replace(&mut |node| own.get(node.as_column()?).map(Expr::column));
                let name: Vec<_> = name_parts.iter().chain(suffix).map(String::as_str).collect();
                columns.push(named(name.join("_"), cell));
            }
        }
        if columns.is_empty() {
            return Err(Error::invalid("this PIVOT gives no column"));
        }
        Ok(input.aggregate(keys, aggregates).project(columns))
    }

    /// Each expression of `USING`, with what it adds to the names of its columns.
    fn cells(&mut self, Pivot { on, using, .. }: &Pivot) -> Result<Vec<(Option<String>, Expr)>> {
        if using.is_empty() && !on.is_empty() {
            return Ok(vec![(
                None,
                function::aggregate("count", Vec::new(), false)?.with(|call| self.add_aggregate(call))?,
            )]);
        }
        let cell = |Item { value: expr, alias }: &Item| {
            let value = self.expr(expr)?;
            let is_aggregate = |symbol| self.block.aggregates.gives(symbol);
            if value.symbols().next().is_none() || !value.symbols().all(is_aggregate) {
                return Err(Error::invalid("the cells of a PIVOT must be aggregates").at(expr.span));
            }
            let suffix = alias.as_ref().map(|alias| alias.value.clone());
            Ok((suffix.or_else(|| (using.len() > 1 || on.is_empty()).then(|| self.spell(expr))), value))
        };
        using.iter().map(cell).collect()
    }

    /// The values that become columns, with their names.
    fn pivot_values(&mut self, input: &Plan, key: &Expr, written: &PivotValues) -> Result<Vec<(String, Expr)>> {
        let found = match written {
            PivotValues::List(items) => return items.iter().map(|item| self.listed_value(item, key)).collect(),
            PivotValues::Found => {
                let (symbol, key) = named("value", key.clone());
                let keys = vec![SortKey { expr: Expr::column(&symbol), descending: false, nulls_first: false }];
                let present = not(Expr::boolean(Op::IsNull, vec![key.clone()]));
                let distinct = input.clone().filter(vec![present]).aggregate(vec![(symbol, key)], Vec::new());
                Plan::Sort { input: Box::new(distinct), keys, limit: Some(limits::PIVOT_COLUMNS + 1) }
            }
            PivotValues::Query(query) => super::position::first_of_each(self.query(query)?, limits::PIVOT_COLUMNS + 1)?,
            PivotValues::Enum(name) => {
                let Type::Enum(labels) = self.named_type(&name.clone().into(), &[]).at(name.span)? else {
                    return Err(Error::invalid(format!("{} is no ENUM", name.value)).at(name.span));
                };
                return Ok(labels.iter().map(|label| (label.to_owned(), Expr::literal(label))).collect());
            }
        };
        let (columns, mut values) = (found.output(), Vec::new());
        for batch in self.run_now(found, "a PIVOT with no list after IN")? {
            let array = batch.columns[0].to_array()?;
            for value in (0..batch.rows).map(|row| Scalar::typed(&array, row, columns[0].data_type())) {
                values.push((value.to_text()?, Expr::literal(value)));
            }
        }
        Ok(values)
    }

    /// One of the values after `IN`, which is a row if `key` is one.
    fn listed_value(&mut self, Item { value, alias }: &Item, key: &Expr) -> Result<(String, Expr)> {
        let parts = value.as_row().iter().map(|part| match part.as_name() {
            Some(name) if self.macro_argument(name).is_none() => Ok(Scalar::from(name.value.as_str())),
            _ => self.constant(part, "IN of a PIVOT", None),
        });
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let name = parts.iter().map(Scalar::to_text).collect::<Result<Vec<_>, _>>()?.join("_");
        let mut parts: Vec<_> = parts.into_iter().map(Expr::literal).collect();
        if parts.len() > 1
            && let Type::Struct(fields) = &key.data_type
            && fields.len() == parts.len()
        {
            let typed = parts.into_iter().zip(fields).map(|(part, field)| part.cast(Type::of(field)));
            parts = vec![Expr::call("row", typed.collect::<Result<_, _>>()?)?];
        }
        let [value] =
            parts.try_into().map_err(|_| Error::invalid("a row after IN needs a value for each of those before"))?;
        Ok((alias.as_ref().map_or(name, |alias| alias.value.clone()), value))
    }
}

pub(super) fn unread_columns(scope: &Scope, read: &HashSet<Symbol>) -> Vec<(Symbol, Expr)> {
    let unread = scope.visible().filter(|field| !field.value.symbols().any(|symbol| read.contains(symbol)));
    unread.map(|field| named(&field.name, field.value.clone())).collect()
}

/// Splits each heading by the values of one more key.
fn multiply(headings: &[Heading], key: &Expr, values: &[(String, Expr)]) -> Result<Vec<Heading>> {
    if headings.len() * values.len() > limits::PIVOT_COLUMNS {
        return Err(Error::too_large("this PIVOT gives too many columns", limits::PIVOT_COLUMNS));
    }
    let mut split = Vec::new();
    for heading in headings {
        for (name, value) in values {
            let (mut names, mut conditions) = heading.clone();
            names.push(name.clone());
            conditions.push(Expr::compare(Comparison::NotDistinct, key.clone(), value.clone())?);
            split.push((names, conditions));
        }
    }
    Ok(split)
}
