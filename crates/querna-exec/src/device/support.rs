//! Which operators and expressions have kernels, and what the kernels call them.

use querna_cuda::{MAX_KEYS, Operator, can_hold, supports, supports_cast};
use querna_expr::aggregates::Primitive;
use querna_expr::{Aggregate, Arithmetic, Expr, Op, Type};
use querna_plan::JoinKind;
use querna_source::Backing;

use crate::physical::{self, HashJoin, Node};

/// Each item of an `IN` list costs a pass over the column.
const LONGEST_IN_LIST: usize = 16;

/// What stops an operator from running on the device, as the end of "no kernel for".
pub(super) fn obstacle(node: &Node) -> Option<String> {
    use physical::Operator::*;
    let (own, exprs): (_, Vec<_>) = match &node.operator {
        Scan(scan) if matches!(scan.source.backing(), Backing::Memory(_)) => (None, scan.conditions.iter().collect()),
        Filter(conditions) => (None, conditions.iter().collect()),
        Project(columns) => (None, columns.iter().map(|(_, expr)| expr).collect()),
        Join(join) => {
            let keys = join.keys.iter().flat_map(|key| [&key.left, &key.right]);
            (join_obstacle(join), keys.chain(join.pair_exprs()).collect())
        }
        Aggregate(node) => {
            let (keys, calls) = (node.keys.iter().map(|(_, key)| key), node.calls.iter().map(|(_, call)| call));
            let of_calls = calls.clone().any(|call| aggregate(call).is_none()).then(|| "one of its aggregates".into());
            (keys_obstacle(keys.clone()).or(of_calls), keys.chain(calls.flat_map(|call| call.exprs())).collect())
        }
        _ => return Some("this operator".into()),
    };
    let without_kernel = exprs.into_iter().flat_map(Expr::nodes).find(|expr| !has_kernel(expr));
    let unheld =
        node.columns.iter().map(|symbol| symbol.data_type()).find(|data_type| !can_hold(&data_type.physical()));
    own.or_else(|| without_kernel.map(Expr::to_string)).or_else(|| unheld.map(Type::to_string))
}

fn keys_obstacle<'a>(mut keys: impl ExactSizeIterator<Item = &'a Expr>) -> Option<String> {
    if keys.len() > MAX_KEYS {
        return Some(format!("more than {MAX_KEYS} keys"));
    }
    keys.find(|key| !supports(&key.data_type.physical())).map(|key| format!("keys of type {}", key.data_type))
}

fn join_obstacle(join: &HashJoin) -> Option<String> {
    let keys = &join.keys;
    match join_kind(&join.kind) {
        None => Some("this kind of join".into()),
        Some(_) if keys.is_empty() => Some("a join without equal keys".into()),
        Some(_) if keys.iter().any(|key| key.nulls_match) => Some("a join in which NULLs match".into()),
        Some(_) if join.residual.is_some() && join.kind != JoinKind::Inner => {
            Some("further conditions in such a join".into())
        }
        Some(_) => keys_obstacle(keys.iter().map(|key| &key.left)),
    }
}

/// The device's kind of join, and whether it needs the sides swapped.
pub(super) fn join_kind(kind: &JoinKind) -> Option<(querna_cuda::DeviceJoinKind, bool)> {
    use querna_cuda::DeviceJoinKind::*;
    Some(match kind {
        JoinKind::Inner => (Inner, false),
        JoinKind::Left => (Left, false),
        JoinKind::Semi => (Semi, false),
        JoinKind::Anti => (Anti, false),
        JoinKind::Right => (Left, true),
        JoinKind::RightSemi => (Semi, true),
        JoinKind::RightAnti => (Anti, true),
        _ => return None,
    })
}

pub(super) fn aggregate(call: &Aggregate) -> Option<querna_cuda::DeviceAggregate> {
    use querna_cuda::DeviceAggregate::*;
    let function = match call.traits().device_form? {
        _ if call.distinct || !call.order.is_empty() => return None,
        Primitive::Count => Count,
        Primitive::Sum => Sum,
        Primitive::Mean => Avg,
        Primitive::Min => Min,
        Primitive::Max => Max,
    };
    let input = call.args.first().map_or(&Type::Boolean, |argument| &argument.data_type);
    // The device divides doubles, which would round such a value twice.
    let is_long_mean = matches!((function, input), (Avg, Type::Decimal(digits, _)) if u32::from(*digits) > f64::DIGITS);
    let can_filter = call.filter.is_none() || can_choose(input);
    (call.args.len() <= 1
        && can_filter
        && !is_long_mean
        && input.computed().is_plain()
        && function.result_type(&input.physical())? == call.data_type.physical())
    .then_some(function)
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
        Op::Column(_) | Op::Literal(_) => can_hold(&node.data_type.physical()),
        Op::And | Op::Or | Op::Not | Op::IsNull => true,
        Op::Compare(_) => supports(&node.args[0].data_type.physical()),
        Op::InList(items) => {
            supports(&node.args[0].data_type.physical()) && (1..=LONGEST_IN_LIST).contains(&items.len())
        }
        Op::Case | Op::Coalesce => can_choose(&node.data_type),
        // The device knows only physical forms, whose casts and arithmetic are not those of every type.
        _ if !node.data_type.is_plain() || node.args.iter().any(|arg| !arg.data_type.computed().is_plain()) => false,
        Op::Cast { .. } => supports_cast(&node.args[0].data_type.physical(), &node.data_type.physical()),
        Op::Call(_) => operator(node).is_some(),
    }
}
