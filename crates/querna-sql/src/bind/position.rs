//! The forms that depend on the positions of rows, such as `POSITIONAL JOIN`, `LIMIT n%` and `ARRAY(subquery)`.

use querna_expr::{Comparison, Expr, Op, SortKey, Symbol, Type};
use querna_parser::tree;
use querna_plan::{Join, JoinKind, Plan, WindowFunction};

use super::subquery::only_column;
use super::window::{with_row_number, with_window};
use super::{Binder, function, pass};
use crate::{Error, Result};

/// The keys that a plan's rows are sorted by. Any column that only they need is added to its output.
fn expose_order(plan: &mut Plan) -> Vec<SortKey> {
    match plan {
        Plan::Sort { keys, .. } => keys.clone(),
        Plan::Filter { input, .. } | Plan::Limit { input, .. } | Plan::With { input, .. } => expose_order(input),
        Plan::Project { input, columns } => {
            let keys = expose_order(input);
            for symbol in keys.iter().flat_map(|key| key.expr.symbols()) {
                if !columns.iter().any(|(own, _)| own == symbol) {
                    columns.push((symbol.clone(), Expr::column(symbol)));
                }
            }
            keys
        }
        _ => Vec::new(),
    }
}

/// Numbers the rows from one, in their order.
pub(super) fn numbered(mut plan: Plan) -> (Plan, Expr) {
    let order = expose_order(&mut plan);
    with_row_number(plan, Vec::new(), order)
}

pub(super) fn in_order_of(plan: Plan, number: Expr, columns: &[Symbol]) -> Plan {
    let keys = vec![SortKey { expr: number, descending: false, nulls_first: false }];
    Plan::Sort { input: Box::new(plan), keys, limit: None }.project(pass(columns))
}

/// The first distinct values of a query's one column that are not NULL, in the order in which they appear.
pub(super) fn first_of_each(plan: Plan, most: usize) -> Result<Plan> {
    let column = only_column(&plan)?;
    let (plan, number) = numbered(plan);
    let order = vec![SortKey { expr: number.clone(), descending: false, nulls_first: false }];
    let (plan, copy) = with_row_number(plan, vec![Expr::column(&column)], order);
    let is_first = Expr::compare(Comparison::Equal, copy, Expr::literal(1_i64))?;
    let is_present = super::not(Expr::boolean(Op::IsNull, vec![Expr::column(&column)]));
    let values = in_order_of(plan.filter(vec![is_first, is_present]), number, &[column]);
    Ok(Plan::Limit { input: Box::new(values), offset: 0, limit: Some(most) })
}

/// Pairs the nth rows of both sides. The shorter one is filled up with NULL.
pub(super) fn positional_join(Join { left, right, lateral, .. }: Join) -> Result<Plan> {
    if lateral {
        return Err(Error::unsupported("a POSITIONAL JOIN whose right side uses the left's columns"));
    }
    let columns = [left.output(), right.output()].concat();
    let ((left, left_number), (right, right_number)) = (numbered(left), numbered(right));
    let same = Expr::compare(Comparison::Equal, left_number.clone(), right_number.clone())?;
    let number = Expr::coalesce(vec![left_number, right_number])?;
    Ok(in_order_of(left.join(JoinKind::Full, right, vec![same]), number, &columns))
}

impl Binder<'_> {
    /// After `offset` rows, keeps a share of the number of all rows, rounded down.
    pub(super) fn limit_to_share(&mut self, plan: Plan, percent: &tree::ParsedExpr, offset: usize) -> Result<Plan> {
        let percent = self.constant(percent, "LIMIT", Some(&Type::Float64))?.as_f64().unwrap_or(100.0);
        if !(0.0..=100.0).contains(&percent) {
            return Err(Error::invalid("a LIMIT is from 0 to 100 percent"));
        }
        let (columns, (plan, number)) = (plan.output(), numbered(plan));
        let count = function::aggregate("count", Vec::new(), false)?.as_plain().cloned();
        let count = count.ok_or_else(|| querna_source::Error::internal("count is one aggregate"))?;
        let count = (WindowFunction::Aggregate(Box::new(count)), Vec::new());
        let (plan, rows) = with_window(plan, ("rows", Type::Int64), count, Vec::new(), Vec::new());
        let kept = Expr::call("*", vec![Expr::literal(percent / 100.0), rows])?;
        let place = Expr::call("-", vec![number.clone(), Expr::literal(i64::try_from(offset).unwrap_or(i64::MAX))])?;
        let conditions = vec![
            Expr::compare(Comparison::Greater, place.clone(), Expr::literal(0_i64))?,
            Expr::compare(Comparison::LessOrEqual, place, kept)?,
        ];
        Ok(in_order_of(plan.filter(conditions), number, &columns))
    }

    /// The values of a query's one column, as a list in their order.
    pub(super) fn list_of_rows(&mut self, query: &tree::ParsedQuery) -> Result<Expr> {
        let mut plan = self.query(query)?;
        let column = only_column(&plan)?;
        let (order, mut aggregates) = (expose_order(&mut plan), Vec::new());
        let list = function::aggregate("list", vec![Expr::column(&column)], false)?.with(|mut call| -> Result<_> {
            call.order.clone_from(&order);
            let symbol = Symbol::new("list", call.data_type.clone());
            aggregates.push((symbol.clone(), call));
            Ok(Expr::column(&symbol))
        })?;
        let none = Expr::call("list_value", Vec::new())?.cast(&list.data_type)?;
        let (symbol, list) = super::named("list", Expr::coalesce(vec![list, none])?);
        let row = plan.aggregate(Vec::new(), aggregates).project(vec![(symbol.clone(), list)]);
        self.join_step(symbol, JoinKind::Single, row)
    }
}
