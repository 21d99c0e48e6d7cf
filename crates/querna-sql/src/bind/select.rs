//! One `SELECT`, with the `ORDER BY` that follows it.

use hashbrown::HashMap;
use querna_expr::{Aggregate, AggregateFunction, Comparison, Expr, SortKey, Symbol, Type};
use querna_plan::Plan;
use sqlparser::ast::{self, Distinct, OrderByKind, OrderByOptions, OrderBySort, SelectItem, Value};

use super::scope::Scope;
use super::window::with_row_number;
use super::{Binder, Clause, named, pass, refuse};
use crate::error::At;
use crate::syntax::{naming, place};
use crate::{Error, Result};

/// The columns that a `SELECT` computes: the select list, then what only `ORDER BY` and `DISTINCT ON` need.
#[derive(Default)]
pub(super) struct Outputs {
    pub columns: Vec<(Symbol, Expr)>,
    /// The length of the select list.
    pub shown: usize,
    /// Positions in the select list, by name in lower case.
    by_name: HashMap<String, usize>,
}

impl Outputs {
    pub fn push(&mut self, name: String, value: Expr, is_alias: bool) {
        let position = self.by_name.entry(name.to_ascii_lowercase()).or_insert(self.shown);
        if is_alias {
            *position = self.shown;
        }
        self.columns.push(named(name, value));
        self.shown += 1;
    }

    /// The item of the select list that a number such as that of `ORDER BY 2` stands for.
    pub fn by_number(&self, expr: &ast::Expr) -> Result<Option<usize>> {
        let ast::Expr::Value(ast::ValueWithSpan { value: Value::Number(digits, _), span }) = expr else {
            return Ok(None);
        };
        match digits.parse() {
            Ok(number) if (1..=self.shown).contains(&number) => Ok(Some(number - 1)),
            _ => Err(Error::invalid(format!("a column's number must be from 1 to {}", self.shown)).at(*span)),
        }
    }

    pub fn by_name(&self, expr: &ast::Expr) -> Option<usize> {
        let ast::Expr::Identifier(name) = expr else { return None };
        self.by_name.get(&name.value.to_ascii_lowercase()).copied()
    }

    fn reference(&self, position: usize) -> Expr {
        Expr::column(&self.columns[position].0)
    }

    fn symbols(&self) -> Vec<Symbol> {
        self.columns.iter().map(|(symbol, _)| symbol.clone()).collect()
    }

    fn values(&self) -> impl Iterator<Item = &Expr> {
        self.columns.iter().map(|(_, value)| value)
    }
}

impl Binder<'_> {
    pub(super) fn select(&mut self, select: &ast::Select, order_by: Option<&ast::OrderBy>) -> Result<Plan> {
        let place = select.select_token.0.span;
        refuse(&[
            (select.top.is_some(), "TOP"),
            (select.into.is_some(), "SELECT INTO"),
            (!select.lateral_views.is_empty(), "LATERAL VIEW"),
            (!select.connect_by.is_empty(), "CONNECT BY"),
            (!select.cluster_by.is_empty(), "CLUSTER BY"),
            (!select.distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!select.sort_by.is_empty(), "SORT BY"),
        ])
        .at(place)?;
        self.with_datasets(|binder| {
            let (input, scope) = binder.from(&select.from)?;
            Ok(binder.in_block(scope, |binder| binder.clauses(input, select, order_by)).at(place)?.0)
        })
    }

    fn clauses(&mut self, input: Plan, select: &ast::Select, order_by: Option<&ast::OrderBy>) -> Result<Plan> {
        self.block.clause = Clause::Output;
        self.define_windows(&select.named_window)?;
        let mut outputs = self.select_list(select)?;
        let selection = self.conditions(Clause::Plain("WHERE"), select.selection.as_ref())?;
        let grouping = self.group_by(&select.group_by, &outputs, select.having.is_some())?;
        let mut having = self.conditions(Clause::Having, select.having.as_ref())?;
        let mut qualify = self.conditions(Clause::Output, select.qualify.as_ref())?;
        let order = order_by.map_or(Ok(Vec::new()), |order_by| self.order_by(order_by, &mut outputs))?;
        let distinct_on = match &select.distinct {
            Some(Distinct::On(keys)) => keys.iter().map(|key| self.output(key, &mut outputs)).collect::<Result<_>>()?,
            _ => Vec::new(),
        };

        let mut plan = self.filter(input, selection);
        if self.block.grouped.is_some() || !self.block.aggregates.is_empty() || !self.block.groupings.is_empty() {
            let values = outputs.columns.iter_mut().map(|(_, value)| value);
            plan = self.aggregate(plan, grouping, values.chain(&mut having).chain(&mut qualify).collect())?;
        }
        plan = self.filter(plan, having);
        plan = self.block.steps.provide(plan, outputs.values().chain(&qualify)).filter(qualify);

        let symbols = outputs.symbols();
        let (shown, hidden) = symbols.split_at(outputs.shown);
        plan = plan.project(outputs.columns);
        Ok(match &select.distinct {
            Some(Distinct::Distinct) => distinct(plan, shown, hidden, order),
            Some(Distinct::On(_)) => {
                let (numbered, number) = with_row_number(plan, distinct_on, order.clone());
                let first = Expr::compare(Comparison::Equal, number, Expr::literal(1_i64))?;
                sorted(numbered.filter(vec![first]), order, shown)
            }
            Some(Distinct::All) | None => sorted(plan, order, shown),
        })
    }

    fn select_list(&mut self, select: &ast::Select) -> Result<Outputs> {
        let mut outputs = Outputs::default();
        if select.projection.is_empty() {
            return Err(Error::invalid("SELECT needs at least one column"));
        }
        for item in &select.projection {
            match item {
                SelectItem::UnnamedExpr(ast::Expr::Named { expr, name }) => {
                    self.select_item(expr, Some(name), &mut outputs)?
                }
                SelectItem::UnnamedExpr(expr) => self.select_item(expr, None, &mut outputs)?,
                SelectItem::ExprWithAlias { expr, alias } => self.select_item(expr, Some(alias), &mut outputs)?,
                SelectItem::Wildcard(options) => self.star(None, options, &mut outputs)?,
                SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    self.star(Some(super::plain_name(table)?), options, &mut outputs)?;
                }
                other => return Err(Error::unsupported(format!("`{other}` in a select list"))),
            }
        }
        Ok(outputs)
    }

    /// A column keeps the name that its table spells it with.
    pub(super) fn column_name(&self, expr: &ast::Expr) -> String {
        let (table, name) = match expr {
            ast::Expr::Nested(inner) => return self.column_name(inner),
            ast::Expr::Identifier(name) => (None, name),
            ast::Expr::CompoundIdentifier(parts) if parts.len() > 1 => {
                (Some(parts[parts.len() - 2].value.as_str()), &parts[parts.len() - 1])
            }
            _ => return naming::spell(expr),
        };
        match self.block.scope.position(table, &name.value) {
            Ok(Some(position)) => self.block.scope.fields()[position].name.clone(),
            _ => name.value.clone(),
        }
    }

    /// The conjuncts of a clause that may be absent.
    pub(super) fn conditions(&mut self, clause: Clause, condition: Option<&ast::Expr>) -> Result<Vec<Expr>> {
        let Some(condition) = condition else { return Ok(Vec::new()) };
        let each = self.in_clause(clause, |binder| binder.expand(|binder| binder.condition(condition)))?;
        Ok(each.into_iter().flat_map(|(_, condition)| condition.into_conjuncts()).collect())
    }

    fn filter(&mut self, plan: Plan, conditions: Vec<Expr>) -> Plan {
        self.block.steps.provide(plan, &conditions).filter(conditions)
    }

    /// Orders the result of a set operation, of `VALUES` or of a query in brackets.
    pub(crate) fn sort(&mut self, plan: Plan, order_by: &ast::OrderBy) -> Result<Plan> {
        let scope = Scope::of_table(None, &plan.output());
        let mut outputs = Outputs::default();
        for column in plan.output() {
            outputs.push(column.name().to_owned(), Expr::column(&column), false);
        }
        let shown = outputs.symbols();
        let (order, mut block) = self.in_block(scope, |binder| {
            binder.block.clause = Clause::Plain("this ORDER BY");
            binder.order_by(order_by, &mut outputs)
        })?;
        Ok(sorted(block.steps.provide(plan, outputs.values()).project(outputs.columns), order, &shown))
    }

    fn order_by(&mut self, order_by: &ast::OrderBy, outputs: &mut Outputs) -> Result<Vec<SortKey>> {
        match &order_by.kind {
            OrderByKind::All(options) => {
                (0..outputs.shown).map(|position| sort_key(outputs.reference(position), options)).collect()
            }
            OrderByKind::Expressions(keys) => {
                let mut order = Vec::new();
                for key in keys {
                    for (_, value) in self.expand(|binder| binder.output(&key.expr, outputs))? {
                        order.push(sort_key(value, &key.options)?);
                    }
                }
                Ok(order)
            }
        }
    }

    /// A reference to the output that a number, a name or an expression stands for, which is added if need be.
    fn output(&mut self, expr: &ast::Expr, outputs: &mut Outputs) -> Result<Expr> {
        if let Some(position) = outputs.by_number(expr)?.or_else(|| outputs.by_name(expr)) {
            return Ok(outputs.reference(position));
        }
        let value = self.expr(expr)?;
        if matches!(expr, ast::Expr::Value(_)) && value.data_type == Type::Text {
            let message = "ordering by constant text has no effect; a column's name takes double quotes";
            return Err(Error::invalid(message).at(place::of_expr(expr)));
        }
        let known = outputs.values().position(|known| *known == value);
        let position = known.unwrap_or(outputs.columns.len());
        outputs.columns.extend(known.is_none().then(|| named(self.column_name(expr), value)));
        Ok(outputs.reference(position))
    }

    /// The `ORDER BY` of a window or an aggregate, in which a number is just a number.
    pub(super) fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        keys.iter().map(|key| sort_key(self.expr(&key.expr)?, &key.options)).collect()
    }
}

fn sort_key(expr: Expr, options: &OrderByOptions) -> Result<SortKey> {
    refuse(&[(matches!(options.sort, Some(OrderBySort::Using(_))), "ORDER BY ... USING")])?;
    let descending = options.sort == Some(OrderBySort::Desc);
    Ok(SortKey { expr, descending, nulls_first: options.nulls_first.unwrap_or(false) })
}

/// Orders the rows, then drops all columns but `shown`.
fn sorted(mut plan: Plan, keys: Vec<SortKey>, shown: &[Symbol]) -> Plan {
    if !keys.is_empty() {
        plan = Plan::Sort { input: Box::new(plan), keys, limit: None };
    }
    if plan.output().len() == shown.len() { plan } else { plan.project(pass(shown)) }
}

/// Each distinct row is ordered by the `hidden` values of one of its copies.
fn distinct(plan: Plan, shown: &[Symbol], hidden: &[Symbol], mut order: Vec<SortKey>) -> Plan {
    let mut firsts = Vec::new();
    for column in hidden {
        let (before, after) = (Expr::column(column), column.fresh());
        order.iter_mut().filter(|key| key.expr == before).for_each(|key| key.expr = Expr::column(&after));
        let (function, data_type) = (AggregateFunction::First, before.data_type.clone());
        let first =
            Aggregate { function, args: vec![before], distinct: false, filter: None, order: Vec::new(), data_type };
        firsts.push((after, first));
    }
    sorted(plan.aggregate(pass(shown), firsts), order, shown)
}
