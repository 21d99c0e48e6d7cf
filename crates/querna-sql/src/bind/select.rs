//! One `SELECT`, with the `ORDER BY` that follows it.

use hashbrown::HashMap;
use querna_expr::{Comparison, Expr, SortKey, Symbol, Type};
use querna_parser::tree::{self, ExprKind, Item, OrderKey};
use querna_plan::Plan;

use super::scope::Scope;
use super::window::with_row_number;
use super::{Binder, Clause, collation, named, pass};
use crate::error::At;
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
    pub fn by_number(&self, expr: &tree::ParsedExpr) -> Result<Option<usize>> {
        let digits = match &expr.kind {
            ExprKind::Position(digits) => digits,
            _ if let Some(digits) = expr.as_number() => digits,
            _ => return Ok(None),
        };
        match digits.parse() {
            Ok(number) if (1..=self.shown).contains(&number) => Ok(Some(number - 1)),
            _ => Err(Error::invalid(format!("a column's number must be from 1 to {}", self.shown)).at(expr.span)),
        }
    }

    pub fn by_name(&self, expr: &tree::ParsedExpr) -> Option<usize> {
        self.by_name.get(&expr.as_name()?.value.to_ascii_lowercase()).copied()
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
    pub(super) fn select(&mut self, select: &tree::Select, order_by: &[OrderKey]) -> Result<Plan> {
        self.with_datasets(|binder| {
            let (input, scope) = binder.from(&select.from)?;
            let input = select.sample.iter().try_fold(input, |input, sample| binder.sample(input, sample))?;
            Ok(binder.in_block(scope, |binder| binder.clauses(input, select, order_by)).at(select.span)?.0)
        })
    }

    fn clauses(&mut self, input: Plan, select: &tree::Select, order_by: &[OrderKey]) -> Result<Plan> {
        self.block.clause = Clause::Output;
        self.define_windows(&select.windows)?;
        let mut outputs = self.select_list(&select.items)?;
        let selection = self.conditions(Clause::Plain("WHERE"), select.filter.as_ref())?;
        let grouping = self.group_by(&select.group_by, &outputs, select.having.is_some())?;
        let mut having = self.conditions(Clause::Having, select.having.as_ref())?;
        let mut qualify = self.conditions(Clause::Output, select.qualify.as_ref())?;
        let order = self.order_by(order_by, &mut outputs)?;
        let mut distinct_on = Vec::new();
        for key in select.distinct.iter().flatten() {
            for (_, value) in self.expand(|binder| binder.output(key, &mut outputs))? {
                distinct_on.push(value.collation_key()?);
            }
        }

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
            Some(keys) if keys.is_empty() => distinct(plan, shown, hidden, order)?,
            Some(_) => {
                let (numbered, number) = with_row_number(plan, distinct_on, order.clone());
                let first = Expr::compare(Comparison::Equal, number, Expr::literal(1_i64))?;
                sorted(numbered.filter(vec![first]), order, shown)
            }
            None => sorted(plan, order, shown),
        })
    }

    pub(super) fn select_list(&mut self, items: &[Item]) -> Result<Outputs> {
        let mut outputs = Outputs::default();
        if items.is_empty() {
            return Err(Error::invalid("SELECT needs at least one column"));
        }
        for Item { value, alias } in items {
            match &value.kind {
                ExprKind::Star(star) if alias.is_none() => self.star(star, &mut outputs).at(value.span)?,
                _ => self.select_item(value, alias.as_ref(), &mut outputs)?,
            }
        }
        if outputs.shown == 0 {
            return Err(Error::invalid("EXCLUDE leaves no column"));
        }
        Ok(outputs)
    }

    /// The conjuncts of a clause that may be absent. Each may hold `COLUMNS` of its own.
    pub(super) fn conditions(&mut self, clause: Clause, condition: Option<&tree::ParsedExpr>) -> Result<Vec<Expr>> {
        let terms = match condition {
            Some(tree::ParsedExpr { kind: ExprKind::And(terms), .. }) => terms,
            Some(condition) => std::slice::from_ref(condition),
            None => &[],
        };
        let mut conjuncts = Vec::new();
        for term in terms {
            let each = self.in_clause(clause, |binder| binder.expand(|binder| binder.condition(term)))?;
            conjuncts.extend(each.into_iter().flat_map(|(_, condition)| condition.into_conjuncts()));
        }
        Ok(conjuncts)
    }

    fn filter(&mut self, plan: Plan, conditions: Vec<Expr>) -> Plan {
        self.block.steps.provide(plan, &conditions).filter(conditions)
    }

    /// Orders the result of a set operation, of `VALUES` or of a query in brackets.
    pub(super) fn sort(&mut self, plan: Plan, order_by: &[OrderKey]) -> Result<Plan> {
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

    fn order_by(&mut self, order_by: &[OrderKey], outputs: &mut Outputs) -> Result<Vec<SortKey>> {
        let mut order = Vec::new();
        for key in order_by {
            let is_all = |value: &&tree::ParsedExpr| matches!(&value.kind, ExprKind::Star(star) if star.is_plain());
            let Some(value) = key.value.as_ref().filter(|value| !is_all(value)) else {
                for position in 0..outputs.shown {
                    order.push(sort_key(outputs.reference(position), key)?);
                }
                continue;
            };
            let values = self.expand(|binder| binder.output(value, outputs))?;
            for (_, value) in values {
                order.push(sort_key(value, key)?);
            }
        }
        Ok(order)
    }

    /// A reference to the output that a number, a name or an expression stands for, which is added if need be.
    fn output(&mut self, expr: &tree::ParsedExpr, outputs: &mut Outputs) -> Result<Expr> {
        if let Some(position) = outputs.by_number(expr)?.or_else(|| outputs.by_name(expr)) {
            return Ok(outputs.reference(position));
        }
        if let ExprKind::Collate(inner, name) = &expr.kind {
            return Ok(self.output(inner, outputs)?.collate(collation::named(name)?)?);
        }
        let value = self.expr(expr)?;
        if matches!(expr.kind, ExprKind::Literal(_) | ExprKind::Parameter(_)) && value.data_type == Type::Text {
            let message = "ordering by constant text has no effect; a column's name takes double quotes";
            return Err(Error::invalid(message).at(expr.span));
        }
        let known = outputs.values().position(|known| *known == value);
        let position = known.unwrap_or(outputs.columns.len());
        outputs.columns.extend(known.is_none().then(|| named(self.column_name(expr), value)));
        Ok(outputs.reference(position))
    }

    /// The `ORDER BY` of a window or an aggregate, in which a number is just a number.
    pub(super) fn sort_keys(&mut self, keys: &[OrderKey]) -> Result<Vec<SortKey>> {
        let all = || Error::unsupported("ORDER BY ALL in a window or an aggregate");
        keys.iter().map(|key| sort_key(self.expr(key.value.as_ref().ok_or_else(all)?)?, key)).collect()
    }
}

fn sort_key(expr: Expr, key: &OrderKey) -> Result<SortKey> {
    Ok(SortKey {
        expr: expr.collation_key()?,
        descending: key.descending,
        nulls_first: key.nulls_first.unwrap_or(false),
    })
}

/// Orders the rows, then drops all columns but `shown`.
fn sorted(mut plan: Plan, keys: Vec<SortKey>, shown: &[Symbol]) -> Plan {
    if !keys.is_empty() {
        plan = Plan::Sort { input: Box::new(plan), keys, limit: None };
    }
    if plan.output() == shown { plan } else { plan.project(pass(shown)) }
}

/// Each distinct row is ordered by the `hidden` values of one of its copies.
fn distinct(plan: Plan, shown: &[Symbol], hidden: &[Symbol], mut order: Vec<SortKey>) -> Result<Plan> {
    let (plan, columns) = collation::distinct(plan, shown, hidden)?;
    let renamed: HashMap<_, _> = shown.iter().chain(hidden).zip(&columns).collect();
    for key in &mut order {
        key.expr.replace(&mut |node| renamed.get(node.as_column()?).map(|column| Expr::column(column)));
    }
    Ok(sorted(plan, order, &columns[..shown.len()]))
}
