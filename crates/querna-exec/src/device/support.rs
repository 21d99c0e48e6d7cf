//! Which operators and expressions have kernels, and what the kernels call them.

use arrow::datatypes::DataType;
use querna_cuda::{DeviceAggregate, MAX_KEYS, Operator, supports, supports_cast};
use querna_expr::aggregates::Primitive;
use querna_expr::{Aggregate, Arithmetic, DeviceForm, Expr, Op, Type};
use querna_plan::WindowFunction;
use querna_source::Backing;

use crate::physical::{self, HashJoin, Node, PhysicalPlan, SortWindow};

/// Each item of an `IN` list costs a pass over the column.
const LONGEST_IN_LIST: usize = 16;

/// What stops an operator from running on the device, as the end of "no kernel for".
pub(super) fn obstacle(node: &Node) -> Option<String> {
    use physical::Operator::*;
    let (own, exprs): (_, Vec<_>) = match &node.operator {
        Scan(scan) if !matches!(scan.source.backing(), Backing::Other) => (None, scan.conditions.iter().collect()),
        Filter(conditions) => (None, conditions.iter().collect()),
        Project(columns) => (None, columns.iter().map(|(_, expr)| expr).collect()),
        Join(join) => {
            let keys = join.keys.iter().flat_map(|key| [&key.left, &key.right]);
            (join_obstacle(join), keys.chain(join.pair_exprs()).collect())
        }
        Aggregate(node) => {
            let (keys, calls) = (node.keys.iter().map(|(_, key)| key), node.calls.iter().map(|(_, call)| call));
            let of_calls = calls.clone().any(|call| !has_kernels(call)).then(|| "one of its aggregates".into());
            (keys_obstacle(keys.clone()).or(of_calls), keys.chain(calls.flat_map(|call| call.exprs())).collect())
        }
        Sort(sort) if !sort.keys.is_empty() => {
            let keys = sort.keys.iter().map(|key| &key.expr);
            (keys_obstacle(keys.clone()), keys.collect())
        }
        Window(window) => {
            let keys: Vec<_> = window.partition.iter().chain(window.order.iter().map(|key| &key.expr)).collect();
            (window_obstacle(window).or_else(|| keys_obstacle(keys.iter().copied())), keys)
        }
        Limit { .. } | With | Reference { .. } => (None, Vec::new()),
        _ => return Some("this operator".into()),
    };
    let without_kernel = exprs.into_iter().flat_map(Expr::nodes).find(|expr| !has_kernel(expr));
    let unheld =
        node.columns.iter().map(|symbol| symbol.data_type()).find(|data_type| !supports(&data_type.physical()));
    own.or_else(|| without_kernel.map(Expr::to_string)).or_else(|| unheld.map(Type::to_string))
}

/// Whether an operator's input comes from arrays, with no aggregate between.
pub(super) fn reads_grid(plan: &PhysicalPlan, node: &Node) -> bool {
    if let physical::Operator::Scan(scan) = &node.operator {
        return matches!(scan.source.backing(), Backing::Grid);
    }
    let mut inputs = node.inputs.iter().map(|&input| &plan[input]);
    inputs.any(|input| !matches!(input.operator, physical::Operator::Aggregate(_)) && reads_grid(plan, input))
}

fn keys_obstacle<'a>(mut keys: impl ExactSizeIterator<Item = &'a Expr>) -> Option<String> {
    if keys.len() > MAX_KEYS {
        return Some(format!("more than {MAX_KEYS} keys"));
    }
    keys.find(|key| !supports(&key.data_type.physical())).map(|key| format!("keys of type {}", key.data_type))
}

fn join_obstacle(join: &HashJoin) -> Option<String> {
    // A key on which NULLs match takes two columns.
    let columns = join.keys.iter().flat_map(|key| std::iter::repeat_n(&key.left, 1 + usize::from(key.nulls_match)));
    keys_obstacle(columns.collect::<Vec<_>>().into_iter())
}

fn window_obstacle(window: &SortWindow) -> Option<String> {
    let numbers_rows = window.calls.iter().all(|(_, call)| call.function == WindowFunction::RowNumber);
    (!numbers_rows || !(1..MAX_KEYS).contains(&window.order.len())).then(|| "this window".into())
}

/// The reduction that a call is, if it takes one pass.
pub(super) fn reduction(call: &Aggregate) -> Option<DeviceAggregate> {
    Some(match call.traits().device_form? {
        Primitive::Count => DeviceAggregate::Count,
        Primitive::Sum => DeviceAggregate::Sum,
        Primitive::Mean => DeviceAggregate::Avg,
        Primitive::Min => DeviceAggregate::Min,
        Primitive::Max => DeviceAggregate::Max,
        Primitive::Any | Primitive::Median | Primitive::Deviation | Primitive::Correlation => return None,
    })
}

/// Whether the results for pieces of the input can be merged.
pub(super) fn merges(call: &Aggregate) -> bool {
    reduction(call).is_some() && !call.distinct
}

/// Whether a call's result has 128 bits. Its values are then reduced in 64, and if one needs more the CPU takes over.
pub(super) fn is_wide(call: &Aggregate) -> bool {
    let is_exact =
        |argument: &Expr| matches!(argument.data_type, Type::Decimal(_, 0..)) || argument.data_type.is_signed_integer();
    matches!(call.data_type.physical(), DataType::Decimal128(..)) && call.args.first().is_some_and(is_exact)
}

fn has_kernels(call: &Aggregate) -> bool {
    let Some(form) = call.traits().device_form.filter(|_| call.order.is_empty()) else { return false };
    let Some(function) = reduction(call) else {
        let takes_doubles = call.args.iter().all(|argument| argument.data_type == Type::Float64);
        return form == Primitive::Any || takes_doubles && !call.distinct;
    };
    let input = call.args.first().map_or(&Type::Boolean, |argument| &argument.data_type);
    // The device divides doubles, which would round such a value twice.
    let is_long_mean =
        form == Primitive::Mean && matches!(input, Type::Decimal(digits, _) if u32::from(*digits) > f64::DIGITS);
    let has_result = function.result_type(&input.physical()) == Some(call.data_type.physical());
    call.args.len() <= 1 && !is_long_mean && (is_wide(call) || input.computed().is_plain() && has_result)
}

pub(super) fn operator(call: &Expr) -> Option<Operator> {
    let (Op::Call(function), [left, right]) = (&call.op, &call.args[..]) else { return None };
    let operator = match function.arithmetic()? {
        Arithmetic::Add => Operator::Add,
        Arithmetic::Subtract => Operator::Subtract,
        Arithmetic::Multiply => Operator::Multiply,
        Arithmetic::Divide => Operator::Divide,
    };
    let [left, right, result] = [left, right, call].map(|expr| expr.data_type.physical());
    operator.supports(&left, &right, &result).then_some(operator)
}

fn can_choose(data_type: &Type) -> bool {
    supports(&data_type.physical()) && data_type != &Type::Text
}

fn has_kernel(node: &Expr) -> bool {
    match &node.op {
        Op::Column(_) | Op::Literal(_) => supports(&node.data_type.physical()),
        Op::And | Op::Or | Op::Not | Op::IsNull => true,
        Op::Compare(_) => supports(&node.args[0].data_type.physical()),
        Op::InList(items) => {
            supports(&node.args[0].data_type.physical()) && (1..=LONGEST_IN_LIST).contains(&items.len())
        }
        Op::Case | Op::Coalesce => can_choose(&node.data_type),
        // The device knows only physical forms, whose casts and arithmetic are not those of every type.
        _ if !node.data_type.is_plain() || node.args.iter().any(|arg| !arg.data_type.computed().is_plain()) => false,
        // The device goes through a double, which would round these twice.
        Op::Cast { .. }
            if node.data_type == Type::Float32 && node.args[0].data_type.physical().primitive_width() > Some(4) =>
        {
            false
        }
        Op::Cast { .. } => supports_cast(&node.args[0].data_type.physical(), &node.data_type.physical()),
        Op::Call(function) => match function.device_form() {
            Some(DeviceForm::Like) => node.args.len() == 2,
            Some(DeviceForm::Substring | DeviceForm::Square) => true,
            Some(DeviceForm::Year | DeviceForm::Quarter | DeviceForm::Month | DeviceForm::Day) => {
                node.args[0].data_type == Type::Date
            }
            None => operator(node).is_some(),
        },
    }
}
