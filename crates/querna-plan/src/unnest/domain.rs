//! Unnests any subquery, after Neumann and Kemper's "Unnesting Arbitrary Queries".
//!
//! The domain is the set of distinct values of the outer columns that the subquery reads. Each operator of the subquery
//! is changed to work for all of them at once, and to say in extra columns which one a row belongs to. Those columns
//! then join the result to the outer rows.

use querna_expr::{Comparison, Expr, SortKey, Symbol, Type};

use super::surface::results_of_no_rows;
use crate::walk::{SymbolMap, SymbolSet, compare, or_else, passed, reads_any, rename};
use crate::{
    Frame, FrameBound, FrameUnit, Join, JoinKind, NearestJoin, Plan, SharedId, WindowCall, WindowFunction, WindowNode,
};

pub(super) fn flatten(join: Join, outer: &SymbolSet) -> Plan {
    let Join { kind, left, right, mut conditions, .. } = join;
    let used: SymbolSet = right.nodes().flat_map(Plan::exprs).flat_map(Expr::symbols).cloned().collect();

    let (rows_id, rows) = (SharedId::fresh(), left.with_fresh_symbols());
    let visible: Vec<_> = left.output().into_iter().zip(rows.output()).collect();
    let (columns, stored): (Vec<_>, Vec<_>) =
        visible.iter().filter(|(symbol, _)| used.contains(symbol)).cloned().unzip();
    let (source, values) = reference(rows_id, &stored);
    let distinct = source.aggregate(passed(&values), Vec::new());

    let mut domain = Domain { id: SharedId::fresh(), values, columns, outer, shared: Default::default() };
    let (right, tags) = domain.push(right);
    conditions.extend(same_tags(&domain.columns, &tags));
    let joined = Plan::Reference { id: rows_id, columns: visible };
    let output = Plan::Join(Box::new(Join { kind, left: joined, right, conditions, lateral: false }));
    with(rows_id, rows, with(domain.id, distinct, output))
}

/// The columns in which a plan says which domain value each row belongs to.
type Tags = Vec<Symbol>;

struct Domain<'a> {
    id: SharedId,
    /// The columns of the domain's definition.
    values: Vec<Symbol>,
    /// The outer columns that they stand for.
    columns: Vec<Symbol>,
    outer: &'a SymbolSet,
    /// The shared subplans that have been tagged.
    shared: hashbrown::HashMap<SharedId, Tags>,
}

impl Domain<'_> {
    fn is_correlated(&self, plan: &Plan) -> bool {
        plan.nodes().any(|node| match node {
            Plan::Reference { id, .. } | Plan::Previous { id, .. } => self.shared.contains_key(id),
            _ => node.exprs().into_iter().any(|expr| reads_any(expr, self.outer)),
        })
    }

    /// Makes expressions read the tags in place of the outer columns.
    fn bind<'e>(&self, exprs: impl IntoIterator<Item = &'e mut Expr>, tags: &Tags) {
        let names: SymbolMap<_> = self.columns.iter().cloned().zip(tags.iter().cloned()).collect();
        exprs.into_iter().for_each(|expr| rename(expr, &names));
    }

    fn push_into(&mut self, plan: &mut Plan) -> Tags {
        let (pushed, tags) = self.push(plan.take());
        *plan = pushed;
        tags
    }

    /// The rows of `plan` for every value of the domain.
    fn push(&mut self, mut plan: Plan) -> (Plan, Tags) {
        if !self.is_correlated(&plan) {
            let (domain, tags) = reference(self.id, &self.values);
            return (plan.join(JoinKind::Inner, domain, Vec::new()), tags);
        }
        let tags = match &mut plan {
            Plan::Scan(scan) => {
                let conditions = std::mem::take(&mut scan.filters);
                return self.push(plan.filter(conditions));
            }
            Plan::Values { columns, rows } => {
                let row = |row: Vec<Expr>| Plan::unit().project(columns.iter().map(Symbol::fresh).zip(row).collect());
                let inputs = rows.drain(..).map(row).collect();
                return self.push(Plan::Union { inputs, columns: columns.clone() });
            }
            Plan::Limit { .. } | Plan::Sort { limit: Some(_), .. } => return self.push_limit(plan),
            Plan::Join(join) => {
                return self.push_join(Join { left: join.left.take(), right: join.right.take(), ..(**join).clone() });
            }
            Plan::Nearest(join) => {
                let join =
                    NearestJoin { left: join.left.take(), right: join.right.take(), ..(**join).clone() }.into_lateral();
                let (output, left) = (join.output(), join.left.output_set());
                return self.push(flatten(join, &left).project(passed(&output)));
            }
            Plan::Aggregate { keys, .. } if keys.is_empty() => return self.push_total(plan),
            Plan::Filter { input, .. } | Plan::Sort { input, .. } | Plan::Unnest { input, .. } => self.push_into(input),
            Plan::Project { input, columns } | Plan::Aggregate { input, keys: columns, .. } => {
                let tags = self.push_into(input);
                columns.extend(passed(&tags));
                tags
            }
            Plan::Window(window) => {
                let tags = self.push_into(&mut window.input);
                window.partition.extend(tags.iter().map(Expr::column));
                tags
            }
            Plan::Union { inputs, columns } => self.push_positional(inputs, columns),
            Plan::Recursive { id, inputs, columns, .. } => {
                self.shared.insert(*id, Tags::new());
                self.push_positional(&mut **inputs, columns)
            }
            Plan::Previous { columns, .. } => self.push_positional(&mut [], columns),
            Plan::With { id, definition, input } => {
                if self.is_correlated(definition) {
                    let tags = self.push_into(definition);
                    self.shared.insert(*id, tags);
                }
                self.push_into(input)
            }
            Plan::Reference { id, columns } => {
                let tags = fresh(&self.values);
                columns.extend(tags.iter().cloned().zip(self.shared.get(id).cloned().unwrap_or_default()));
                tags
            }
        };
        self.bind(plan.exprs_mut(), &tags);
        (plan, tags)
    }

    /// Makes the tags the last columns of each input, and of the output.
    fn push_positional(&mut self, inputs: &mut [Plan], columns: &mut Vec<Symbol>) -> Tags {
        for input in inputs {
            let output = input.output();
            let tags = self.push_into(input);
            *input = input.take().project(passed(output.iter().chain(&tags)));
        }
        let tags = fresh(&self.values);
        columns.extend(tags.clone());
        tags
    }

    /// An aggregation without keys gives a row even for domain values that have no input.
    fn push_total(&mut self, mut plan: Plan) -> (Plan, Tags) {
        let (mut group, mut results) = (Tags::new(), Vec::new());
        if let Plan::Aggregate { input, keys, aggregates } = &mut plan {
            group = self.push_into(input);
            *keys = passed(&group);
            results = results_of_no_rows(aggregates);
        }
        self.bind(plan.exprs_mut(), &group);
        let (domain, tags) = reference(self.id, &self.values);
        (domain.join(JoinKind::Left, plan, same_tags(&tags, &group).collect()).extend(results), tags)
    }

    fn push_join(&mut self, mut join: Join) -> (Plan, Tags) {
        let (in_left, in_right) = (self.is_correlated(&join.left), self.is_correlated(&join.right));
        // A side whose rows may come out without a pair needs tags of its own.
        let (tag_left, tag_right) = match join.kind {
            JoinKind::Inner => (in_left || !in_right, in_right),
            JoinKind::Full => (true, true),
            JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => (in_left, true),
            _ => (true, in_right),
        };
        let left = if tag_left { self.push_into(&mut join.left) } else { Tags::new() };
        let right = if tag_right { self.push_into(&mut join.right) } else { Tags::new() };
        join.conditions.extend(same_tags(&left, &right));
        let full = join.kind == JoinKind::Full;
        let from_right = !tag_left || matches!(join.kind, JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti);
        let tags = if from_right { &right } else { &left };
        let mut plan = Plan::Join(Box::new(join));
        self.bind(plan.exprs_mut(), tags);
        if !full {
            return (plan, tags.clone());
        }
        let tags = fresh(tags);
        let either = left.iter().zip(&right).map(|(left, right)| or_else(Expr::column(left), Expr::column(right)));
        (plan.extend(tags.iter().cloned().zip(either).collect()), tags)
    }

    /// A limit holds for each domain value, so it becomes a bound on row numbers.
    fn push_limit(&mut self, plan: Plan) -> (Plan, Tags) {
        let (mut input, offset, limit) = match plan {
            Plan::Limit { input, offset, limit } => (*input, offset, limit),
            Plan::Sort { input, keys, limit } => (Plan::Sort { input, keys, limit: None }, 0, limit),
            other => (other, 0, None),
        };
        let order = expose_order(&mut input);
        let tags = self.push_into(&mut input);
        let number = Symbol::new("row_number", Type::Int64);
        let frame = Frame::new(FrameUnit::Rows, FrameBound::Unbounded, FrameBound::Current);
        let calls = vec![(number.clone(), WindowCall { function: WindowFunction::RowNumber, args: Vec::new(), frame })];
        let partition = tags.iter().map(Expr::column).collect();
        let bound = |comparison, rows: usize| {
            compare(comparison, Expr::column(&number), Expr::literal(i64::try_from(rows).unwrap_or(i64::MAX)))
        };
        let first = (offset > 0).then(|| bound(Comparison::Greater, offset));
        let last = limit.map(|limit| bound(Comparison::LessOrEqual, offset.saturating_add(limit)));
        let numbered = Plan::Window(Box::new(WindowNode { input, partition, order, calls, first_rows: None }));
        (numbered.filter(first.into_iter().chain(last).collect()), tags)
    }
}

/// Makes the keys that order `plan` part of its output, and gives them. A sort that does nothing else is removed.
fn expose_order(plan: &mut Plan) -> Vec<SortKey> {
    match plan {
        Plan::Sort { input, keys, limit } => {
            let name = |key: &mut SortKey| {
                let symbol = Symbol::computed("order", &key.expr);
                (symbol.clone(), std::mem::replace(&mut key.expr, Expr::column(&symbol)))
            };
            **input = input.take().extend(keys.iter_mut().map(name).collect());
            let order = keys.clone();
            if limit.is_none() {
                *plan = input.take();
            }
            order
        }
        Plan::Project { input, columns } => {
            let order = expose_order(input);
            columns.extend(passed(order.iter().filter_map(|key| key.expr.as_column())));
            order
        }
        Plan::Filter { input, .. } | Plan::With { input, .. } => expose_order(input),
        Plan::Limit { input, .. } => {
            let order = expose_order(input);
            if !order.is_empty() {
                **input = Plan::Sort { input: Box::new(input.take()), keys: order.clone(), limit: None };
            }
            order
        }
        _ => Vec::new(),
    }
}

fn same_tags<'a>(left: &'a [Symbol], right: &'a [Symbol]) -> impl Iterator<Item = Expr> + 'a {
    left.iter()
        .zip(right)
        .map(|(left, right)| compare(Comparison::NotDistinct, Expr::column(left), Expr::column(right)))
}

fn fresh(symbols: &[Symbol]) -> Vec<Symbol> {
    symbols.iter().map(Symbol::fresh).collect()
}

/// Reads columns of a shared subplan under new symbols, which it also gives.
fn reference(id: SharedId, defined: &[Symbol]) -> (Plan, Vec<Symbol>) {
    let symbols = fresh(defined);
    (Plan::Reference { id, columns: symbols.iter().cloned().zip(defined.iter().cloned()).collect() }, symbols)
}

fn with(id: SharedId, definition: Plan, input: Plan) -> Plan {
    Plan::With { id, definition: Box::new(definition), input: Box::new(input) }
}
