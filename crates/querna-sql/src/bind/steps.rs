//! Columns that need an operator of their own, held back until a clause uses them.

use std::collections::HashSet;

use querna_expr::{Expr, SortKey, Symbol};
use querna_plan::{Join, JoinKind, Plan, WindowCall, WindowNode};

use super::{Binder, pass};
use crate::Result;

/// A step is an operator over an empty input, whose place the rows will take.
#[derive(Clone, Debug)]
struct Step {
    symbol: Symbol,
    operator: Plan,
    /// The symbols that it takes from its input or from outer queries.
    reads: HashSet<Symbol>,
    /// How many more times a recursive `unnest` opens what this one gives.
    levels_above: usize,
}

/// The steps of one block, each after those that it reads.
#[derive(Clone, Debug, Default)]
pub(super) struct Steps(Vec<Step>);

impl Steps {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn gives(&self, symbol: &Symbol) -> bool {
        self.0.iter().any(|step| step.symbol == *symbol)
    }

    fn push(&mut self, symbol: Symbol, operator: Plan) -> Expr {
        self.push_below(0, symbol, operator)
    }

    fn push_below(&mut self, levels_above: usize, symbol: Symbol, operator: Plan) -> Expr {
        let value = Expr::column(&symbol);
        self.0.push(Step { symbol, reads: free_symbols(&operator), operator, levels_above });
        value
    }

    /// The symbols that `exprs` read, directly or through steps.
    pub fn sources<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> HashSet<Symbol> {
        let mut read: HashSet<_> = exprs.into_iter().flat_map(Expr::symbols).cloned().collect();
        for step in self.0.iter().rev() {
            if read.contains(&step.symbol) {
                read.extend(step.reads.iter().cloned());
            }
        }
        read
    }

    /// The symbols that any step reads.
    pub fn reads(&self) -> HashSet<Symbol> {
        self.0.iter().flat_map(|step| &step.reads).cloned().collect()
    }

    pub fn has_window(&self, expr: &Expr) -> bool {
        let read = self.sources([expr]);
        self.0.iter().any(|step| matches!(step.operator, Plan::Window(_)) && read.contains(&step.symbol))
    }

    /// Whether a window that `exprs` need may leave the rows in another `order` than this, which they come in.
    pub fn reorders(&self, exprs: &[Expr], order: &SortKey) -> bool {
        let read = self.sources(exprs);
        self.0.iter().filter(|step| read.contains(&step.symbol)).any(|step| match &step.operator {
            Plan::Window(window) => !window.partition.is_empty() || window.order.iter().any(|key| key != order),
            _ => false,
        })
    }

    /// Replaces subexpressions in every step, down through its subqueries.
    pub fn replace(&mut self, replacement: &mut impl FnMut(&Expr) -> Option<Expr>) {
        for step in &mut self.0 {
            let mut pending = vec![&mut step.operator];
            while let Some(plan) = pending.pop() {
                plan.exprs_mut().into_iter().for_each(|expr| expr.replace(replacement));
                pending.extend(plan.inputs_mut());
            }
            step.reads = free_symbols(&step.operator);
        }
    }

    /// Stacks on `plan` the steps that `exprs` need.
    pub fn provide<'a>(&mut self, plan: Plan, exprs: impl IntoIterator<Item = &'a Expr>) -> Plan {
        let needed = self.sources(exprs);
        self.0.extract_if(.., |step| needed.contains(&step.symbol)).fold(plan, |plan, step| step.stack_on(plan))
    }

    /// Stacks on `plan` the steps that read none of `unavailable`, and adds the others' symbols to that.
    pub fn provide_without(&mut self, plan: Plan, mut unavailable: HashSet<Symbol>) -> Plan {
        let possible = |step: &mut Step| {
            let possible = step.reads.is_disjoint(&unavailable);
            unavailable.extend((!possible).then(|| step.symbol.clone()));
            possible
        };
        self.0.extract_if(.., possible).fold(plan, |plan, step| step.stack_on(plan))
    }
}

impl Step {
    fn stack_on(self, mut input: Plan) -> Plan {
        // Lists are unnested side by side, and after all else that does not read their items. Recursive ones end level.
        if let Plan::Unnest { input: below, lists } = &mut input
            && !lists.iter().any(|(item, _)| self.reads.contains(item))
        {
            match self.operator {
                Plan::Unnest { lists: more, .. } if self.levels_above == 0 => lists.extend(more),
                _ => {
                    let lower = Self { levels_above: self.levels_above.saturating_sub(1), ..self };
                    **below = lower.stack_on(std::mem::replace(below, Plan::unit()));
                }
            }
            return input;
        }
        match self.operator {
            Plan::Unnest { lists, .. } => Plan::Unnest { input: Box::new(input), lists },
            Plan::Join(join) => Plan::Join(Box::new(Join { left: input, ..*join })),
            Plan::Window(window) => match like_window(&mut input, &window, &self.reads) {
                Some(like) => {
                    like.calls.extend(window.calls);
                    input
                }
                None => Plan::Window(Box::new(WindowNode { input, ..*window })),
            },
            Plan::Project { columns, .. } => {
                let columns = [pass(&input.output()), columns].concat();
                input.project(columns)
            }
            other => other,
        }
    }
}

/// Among the windows on top of `plan`, one that partitions and orders as `wanted` does, and whose input has what it `reads`.
fn like_window<'a>(plan: &'a mut Plan, wanted: &WindowNode, reads: &HashSet<Symbol>) -> Option<&'a mut WindowNode> {
    let Plan::Window(window) = plan else { return None };
    if window.calls.iter().any(|(symbol, _)| reads.contains(symbol)) {
        return None;
    } else if window.partition == wanted.partition && window.order == wanted.order {
        return Some(window);
    }
    like_window(&mut window.input, wanted, reads)
}

/// The symbols that a plan uses and does not define.
pub(super) fn free_symbols(plan: &Plan) -> HashSet<Symbol> {
    let (mut used, mut defined, mut pending) = (HashSet::new(), HashSet::new(), vec![plan]);
    while let Some(plan) = pending.pop() {
        used.extend(plan.exprs().into_iter().flat_map(Expr::symbols));
        match plan {
            Plan::Filter { .. } | Plan::Sort { .. } | Plan::Limit { .. } | Plan::With { .. } => {}
            Plan::Window(window) => defined.extend(window.calls.iter().map(|(symbol, _)| symbol.clone())),
            Plan::Join(join) => {
                if let JoinKind::Mark { mark, .. } = &join.kind {
                    defined.insert(mark.clone());
                }
            }
            Plan::Project { columns, .. } | Plan::Unnest { lists: columns, .. } => defined.extend(computed(columns)),
            Plan::Aggregate { keys, aggregates, .. } => {
                defined.extend(computed(keys).chain(aggregates.iter().map(|(symbol, _)| symbol.clone())));
            }
            _ => defined.extend(plan.output()),
        }
        pending.extend(plan.inputs());
    }
    used.into_iter().filter(|symbol| !defined.contains(symbol)).cloned().collect()
}

/// The columns that are not just passed through.
fn computed(columns: &[(Symbol, Expr)]) -> impl Iterator<Item = Symbol> {
    columns.iter().filter(|(symbol, value)| value.as_column() != Some(symbol)).map(|(symbol, _)| symbol.clone())
}

impl Binder<'_> {
    /// The value `symbol`, which a join with a subquery gives.
    pub(super) fn join_step(&mut self, symbol: Symbol, kind: JoinKind, right: Plan) -> Result<Expr> {
        self.context.count_relation()?;
        let lateral = !free_symbols(&right).is_empty();
        let join = Join { kind, left: Plan::unit(), right, conditions: Vec::new(), lateral };
        Ok(self.block.steps.push(symbol, Plan::Join(Box::new(join))))
    }

    /// The value `symbol`, which a window gives.
    pub(super) fn window_step(
        &mut self,
        symbol: Symbol,
        call: WindowCall,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
    ) -> Result<Expr> {
        let same = |step: &&Step| match &step.operator {
            Plan::Window(other) => other.calls[0].1 == call && other.partition == partition && other.order == order,
            _ => false,
        };
        if let Some(step) = self.block.steps.0.iter().find(same) {
            return Ok(Expr::column(&step.symbol));
        }
        self.context.count_relation()?;
        let calls = vec![(symbol.clone(), call)];
        let window = WindowNode { input: Plan::unit(), partition, order, calls, first_rows: None };
        Ok(self.block.steps.push(symbol, Plan::Window(Box::new(window))))
    }

    /// The value `item`, which unnesting `list` gives.
    pub(super) fn unnest_step(&mut self, item: Symbol, list: Expr, levels_above: usize) -> Result<Expr> {
        // So an item of the select list is the key of `GROUP BY` that is written as it is.
        let is_same = |step: &&Step| {
            step.levels_above == levels_above
                && matches!(&step.operator, Plan::Unnest { lists, .. } if lists[0].1 == list)
        };
        if let Some(step) = self.block.steps.0.iter().find(is_same).filter(|_| !list.is_volatile()) {
            return Ok(Expr::column(&step.symbol));
        }
        self.context.count_relation()?;
        let operator = Plan::Unnest { input: Box::new(Plan::unit()), lists: vec![(item.clone(), list)] };
        Ok(self.block.steps.push_below(levels_above, item, operator))
    }

    /// An expression that gives the same value wherever it is copied: `random() BETWEEN a AND b` draws once.
    pub(super) fn stable(&mut self, value: Expr) -> Result<Expr> {
        if !value.is_volatile() {
            return Ok(value);
        }
        self.context.count_relation()?;
        let symbol = Symbol::computed(value.to_string(), &value);
        Ok(self.block.steps.push(symbol.clone(), Plan::unit().project(vec![(symbol, value)])))
    }
}
