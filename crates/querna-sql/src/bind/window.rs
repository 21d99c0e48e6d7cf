//! Window functions, their windows and their frames.

use querna_expr::aggregates::is_aggregate;
use querna_expr::{Comparison, Expr, Formula, Op, Scalar, SortKey, Symbol, Type};
use querna_parser::tree::{self, Ident};
use querna_plan::{
    Frame, FrameBound, FrameExclusion, FrameUnit, OrderedCall, Plan, WindowCall, WindowFunction, WindowNode,
};

use super::function::{Call, WINDOW_FUNCTIONS, aggregate};
use super::{Binder, Clause, literal, not, refuse};
use crate::error::At;
use crate::{Error, Result};

/// From the partition's start to the current row's last peer.
const DEFAULT_FRAME: Frame = Frame::new(FrameUnit::Range, FrameBound::Unbounded, FrameBound::Current);

/// What follows `OVER`.
#[derive(Clone, Debug, Default)]
pub(super) struct Over {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub frame: Option<Frame>,
}

/// A window of the `WINDOW` clause. It is bound at its first use, since it may read aliases of the select list.
pub(super) enum NamedWindow {
    Written(Box<tree::WindowSpec>),
    Bound(Box<Over>),
}

/// Numbers the rows of each partition, and gives the number's column.
pub(super) fn with_row_number(input: Plan, partition: Vec<Expr>, order: Vec<SortKey>) -> (Plan, Expr) {
    with_window(input, ("row_number", Type::Int64), (WindowFunction::RowNumber, Vec::new()), partition, order)
}

/// Adds one window function under the default frame, and gives its column.
pub(super) fn with_window(
    input: Plan,
    (name, data_type): (&str, Type),
    (function, args): (WindowFunction, Vec<Expr>),
    partition: Vec<Expr>,
    order: Vec<SortKey>,
) -> (Plan, Expr) {
    let (symbol, call) = (Symbol::new(name, data_type), WindowCall { function, args, frame: DEFAULT_FRAME });
    let window = WindowNode { input, partition, order, calls: vec![(symbol.clone(), call)], first_rows: None };
    (Plan::Window(Box::new(window)), Expr::column(&symbol))
}

/// A function of [`WINDOW_FUNCTIONS`], and its arguments in the types that it takes.
pub(super) fn window_function(name: &str, args: Vec<Expr>) -> Result<(WindowFunction, Vec<Expr>)> {
    use WindowFunction::*;
    let count = |count: &Expr| count.clone().cast(Type::Int64);
    Ok(match (name, &args[..]) {
        ("row_number", []) => (RowNumber, args),
        ("rank", []) => (Rank, args),
        ("dense_rank" | "rank_dense", []) => (DenseRank, args),
        ("percent_rank", []) => (PercentRank, args),
        ("cume_dist", []) => (CumeDist, args),
        ("ntile", [buckets]) => (Ntile, vec![count(buckets)?]),
        ("first_value", [_]) => (FirstValue, args),
        ("last_value", [_]) => (LastValue, args),
        ("nth_value", [value, n]) => (NthValue, vec![value.clone(), count(n)?]),
        ("lag" | "lead", [value, rest @ ..]) if rest.len() <= 2 => {
            let offset = rest.first().map_or(Ok(Expr::literal(1_i64)), count)?;
            let default = rest.get(1).cloned().unwrap_or_else(literal::null);
            let data_type = if value.data_type.is_null() { &default.data_type } else { &value.data_type }.clone();
            let args = vec![value.clone().cast(&data_type)?, offset, default.cast(&data_type)?];
            (if name == "lag" { Lag } else { Lead }, args)
        }
        _ if WINDOW_FUNCTIONS.contains(&name) => {
            return Err(Error::invalid(format!("{name} does not take {} arguments", args.len())));
        }
        _ => {
            let aggregates = querna_expr::function_names().filter(|name| is_aggregate(name));
            return Err(Error::unknown("window function or aggregate", name, aggregates.chain(WINDOW_FUNCTIONS)));
        }
    })
}

impl Binder<'_> {
    pub(super) fn define_windows(&mut self, definitions: &[(Ident, tree::WindowSpec)]) -> Result<()> {
        for (name, definition) in definitions {
            let window = NamedWindow::Written(Box::new(definition.clone()));
            if self.block.named_windows.insert(name.value.to_ascii_lowercase(), window).is_some() {
                return Err(Error::invalid(format!("the window \"{}\" is defined twice", name.value)).at(name.span));
            }
        }
        Ok(())
    }

    fn named_window(&mut self, name: &Ident) -> Result<Over> {
        // It is out of sight while it is bound, so that it cannot build on itself.
        let (key, windows) = (name.value.to_ascii_lowercase(), &mut self.block.named_windows);
        let over = match windows.remove(&key) {
            Some(NamedWindow::Bound(over)) => *over,
            Some(NamedWindow::Written(window)) => {
                self.context.count_relation().and_then(|()| crate::with_deep_stack(|| self.over(&window)))??
            }
            None => return Err(Error::unknown("window", &name.value, windows.keys()).at(name.span)),
        };
        self.block.named_windows.insert(key, NamedWindow::Bound(Box::new(over.clone())));
        Ok(over)
    }

    pub(super) fn window(&mut self, call: &Call, window: &tree::WindowSpec) -> Result<Expr> {
        self.block.clause.allow_window()?;
        self.in_clause(Clause::WindowArgument, |binder| {
            let name = match call.name.as_str() {
                "first" if call.ignores_nulls => "first_value",
                "last" if call.ignores_nulls => "last_value",
                name => name,
            };
            if is_aggregate(name) {
                refuse(&[(call.ignores_nulls, "IGNORE NULLS in an aggregate")])?;
                let (formula, over) = (binder.aggregate_call(call)?, binder.over(window)?);
                return binder.add_formula_window(&call.name, formula, &over);
            }
            call.require_only_order()?;
            let (function, args) = window_function(name, binder.arguments(call.arguments.iter().copied())?)?;
            let (order, over) = (binder.sort_keys(call.order)?, binder.over(window)?);
            binder.positional(name, OrderedCall { function, order, skips_nulls: call.ignores_nulls }, args, over)
        })
    }

    /// A function that is no aggregate.
    fn positional(&mut self, name: &str, mut call: OrderedCall, args: Vec<Expr>, mut over: Over) -> Result<Expr> {
        use WindowFunction::*;
        let (is_shift, has_order) = (matches!(call.function, Lag | Lead), !call.order.is_empty());
        let is_pick = matches!(call.function, FirstValue | LastValue | NthValue);
        let excludes = over.frame.as_ref().is_some_and(|frame| frame.exclusion.is_some());
        call.skips_nulls &= is_shift || is_pick;
        if has_order && call.function == DenseRank {
            return Err(Error::invalid(format!("{name} takes no ORDER BY among its arguments")));
        } else if has_order && excludes && !is_pick {
            return Err(Error::invalid(format!("{name} takes no EXCLUDE beside an ORDER BY of its own")));
        }
        if !has_order {
            let is_neighbour =
                args.get(1).is_none_or(|it| is_shift && it.as_literal().and_then(Scalar::stored_integer) == Some(1));
            if call.skips_nulls && is_neighbour {
                return self.nearest_value(name, &call.function, args, over);
            } else if !(call.skips_nulls || is_pick && excludes) {
                return self.add_window(name, call.function, args, over);
            } else if is_shift {
                over.frame = Some(Frame::new(FrameUnit::Rows, FrameBound::Unbounded, FrameBound::Unbounded));
            }
        }
        self.add_window(name, Ordered(Box::new(call)), args, over)
    }

    pub(super) fn add_formula_window(&mut self, name: &str, formula: Formula, over: &Over) -> Result<Expr> {
        formula.with(|call| self.add_window(name, WindowFunction::Aggregate(Box::new(call)), Vec::new(), over.clone()))
    }

    /// The first or last value with `IGNORE NULLS`, or the next or previous one, as an aggregate, which can spill.
    fn nearest_value(
        &mut self,
        name: &str,
        function: &WindowFunction,
        args: Vec<Expr>,
        mut over: Over,
    ) -> Result<Expr> {
        use WindowFunction::*;
        let value = self.stable(args.first().cloned().unwrap_or_else(literal::null))?;
        let rows = |start, end| Some(Frame::new(FrameUnit::Rows, start, end));
        match function {
            Lag => over.frame = rows(FrameBound::Unbounded, FrameBound::At(Expr::literal(-1_i64))),
            Lead => over.frame = rows(FrameBound::At(Expr::literal(1_i64)), FrameBound::Unbounded),
            _ => {}
        }
        let is_present = not(Expr::boolean(Op::IsNull, vec![self.context.copy(&value)?]));
        let mut formula =
            aggregate(if matches!(function, FirstValue | Lead) { "first" } else { "last" }, vec![value], false)?;
        formula.filter(&is_present);
        let nearest = self.add_formula_window(name, formula, &over)?;
        Ok(match args.into_iter().nth(2) {
            Some(default) => Expr::coalesce(vec![nearest, default])?,
            None => nearest,
        })
    }

    pub(super) fn add_window(
        &mut self,
        name: &str,
        function: WindowFunction,
        args: Vec<Expr>,
        over: Over,
    ) -> Result<Expr> {
        use WindowFunction::*;
        let symbol = match if let Ordered(call) = &function { &call.function } else { &function } {
            RowNumber | Rank | DenseRank | Ntile => Symbol::new(name, Type::Int64),
            PercentRank | CumeDist => Symbol::new(name, Type::Float64),
            Aggregate(aggregate) => aggregate.symbol(name),
            _ => Symbol::measured_as(name, args[0].data_type.clone(), args.first()),
        };
        let call = WindowCall { function, args, frame: over.frame.unwrap_or(DEFAULT_FRAME) };
        self.window_step(symbol, call, over.partition, over.order)
    }

    /// A window may add an order and a frame to a named one.
    fn over(&mut self, window: &tree::WindowSpec) -> Result<Over> {
        let mut over = Over::default();
        if let Some(name) = &window.base {
            over = self.named_window(name)?;
            if window.partition.is_empty() && window.order.is_empty() && window.frame.is_none() {
                return Ok(over);
            }
            let reorders = !over.order.is_empty() && !window.order.is_empty();
            if !window.partition.is_empty() || reorders || over.frame.is_some() {
                let message =
                    format!("a window built on \"{}\" cannot replace its clauses or copy its frame", name.value);
                return Err(Error::invalid(message).at(name.span));
            }
        }
        for key in &window.partition {
            over.partition.push(self.expr(key)?.collation_key()?);
        }
        over.order.extend(self.sort_keys(&window.order)?);
        if window.frame.as_ref().is_some_and(|frame| frame.unit == tree::FrameClauseUnit::Groups) {
            // Groups of peers are a range of their dense ranks.
            let expr = self.add_window("dense_rank", WindowFunction::DenseRank, Vec::new(), over.clone())?;
            over.order = vec![SortKey { expr, descending: false, nulls_first: false }];
        }
        over.frame =
            window.frame.as_ref().map(|frame| self.frame(frame, &mut over.order).at(frame.span)).transpose()?;
        Ok(over)
    }

    fn frame(&mut self, frame: &tree::FrameClause, order: &mut [SortKey]) -> Result<Frame> {
        use tree::FrameClauseBound::*;
        let (start, end) = (&frame.start, &frame.end);
        if matches!(start, Following(None)) || matches!(end, Preceding(None)) {
            return Err(Error::invalid("a frame cannot start at UNBOUNDED FOLLOWING or end at UNBOUNDED PRECEDING"));
        }
        if matches!((start, end), (Following(_), Preceding(_) | CurrentRow) | (CurrentRow, Preceding(_))) {
            return Err(Error::invalid("a frame cannot end before it starts"));
        }
        let unit = match frame.unit {
            tree::FrameClauseUnit::Rows => FrameUnit::Rows,
            tree::FrameClauseUnit::Range | tree::FrameClauseUnit::Groups => FrameUnit::Range,
        };
        let mut bound = |bound: &tree::FrameClauseBound| match bound {
            CurrentRow => Ok(FrameBound::Current),
            Preceding(None) | Following(None) => Ok(FrameBound::Unbounded),
            Preceding(Some(distance)) | Following(Some(distance)) => {
                let at = |distance| bound_at(unit, distance, matches!(bound, Preceding(_)), order);
                self.expr(distance).and_then(at).map(FrameBound::At).at(distance.span)
            }
        };
        let exclusion = frame.exclude.map(|exclusion| match exclusion {
            tree::Exclusion::CurrentRow => FrameExclusion::CurrentRow,
            tree::Exclusion::Group => FrameExclusion::Group,
            tree::Exclusion::Ties => FrameExclusion::Ties,
        });
        let mut frame = Frame { unit, start: bound(start)?, end: bound(end)?, exclusion };
        if let (FrameUnit::Range, [key]) = (unit, order) {
            widen(&mut key.expr, &mut frame)?;
        }
        Ok(frame)
    }
}

/// What [`FrameBound::At`] holds for a bound at this distance from the current row.
fn bound_at(unit: FrameUnit, distance: Expr, preceding: bool, order: &[SortKey]) -> Result<Expr> {
    let zero = if distance.data_type == Type::Interval { "0 days" } else { "0" };
    let negative = Expr::compare(Comparison::Less, distance.clone(), Expr::literal(zero))?.evaluate_constant();
    if negative.is_ok_and(|negative| negative.as_bool() == Some(true)) {
        return Err(Error::invalid("a frame's distance cannot be negative"));
    }
    if unit == FrameUnit::Rows {
        let distance = distance.cast(Type::Int64)?;
        return Ok(if preceding { Expr::call("-", vec![distance])? } else { distance });
    }
    let [key] = order else {
        return Err(Error::invalid("a RANGE frame with a distance needs exactly one ORDER BY key"));
    };
    // A bound may lie outside the range of a narrow key.
    let is_narrow = key.expr.data_type.is_integer() && key.expr.data_type.physical().primitive_width() < Some(8);
    let value = if is_narrow { key.expr.clone().cast(Type::Int64)? } else { key.expr.clone() };
    Ok(Expr::call(if preceding != key.descending { "-" } else { "+" }, vec![value, distance])?)
}

/// Casts the key and its bounds to one type, which keeps the order: a date minus six hours is a timestamp.
fn widen(key: &mut Expr, frame: &mut Frame) -> Result<()> {
    let mut values = vec![key];
    values.extend([&mut frame.start, &mut frame.end].into_iter().filter_map(|bound| match bound {
        FrameBound::At(value) => Some(value),
        _ => None,
    }));
    let data_type = super::types::of_union(values.iter().map(|value| &value.data_type))?;
    for value in values {
        *value = value.clone().cast(&data_type)?;
    }
    Ok(())
}
