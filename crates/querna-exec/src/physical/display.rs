//! Operators as text, for `EXPLAIN`.

use std::fmt::Display;

use querna_expr::{Expr, Symbol};
use querna_plan::{FrameBound, JoinKey, JoinKind, WindowCall, WindowFunction};

use super::join::HashJoin;
use super::operator::{HashAggregate, Operator, Sort};
use super::plan::{NodeId, PhysicalPlan};

impl PhysicalPlan {
    /// One line on a node alone.
    pub(crate) fn describe(&self, id: NodeId) -> String {
        let node = &self[id];
        match &node.operator {
            Operator::Scan(scan) => {
                let columns = names(scan.columns.iter().map(|(_, symbol)| symbol));
                format!("Scan {} [{columns}]{}", scan.source.describe(), clause("where", &scan.conditions, " AND "))
            }
            Operator::Values(rows) => format!("Values [{}], {} rows", names(&node.columns), rows.len()),
            Operator::Filter(conditions) => format!("Filter {}", joined(conditions, " AND ")),
            Operator::Project(columns) => format!("Project {}", list(columns.iter().map(named))),
            Operator::Join(node) => join(node),
            Operator::Nearest(join) => {
                format!("Nearest {}{} by {}", join.count, if join.is_outer { " or none" } else { "" }, join.measure)
            }
            Operator::Aggregate(HashAggregate { keys, calls, .. }) => {
                let keys: Vec<_> = keys.iter().map(named).collect();
                format!("Aggregate [{}]{}", list(calls.iter().map(|(_, call)| call)), clause("by", &keys, ", "))
            }
            Operator::Window(window) => format!(
                "Window {}{}{}{}",
                list(window.calls.iter().map(|(_, call)| window_call(call))),
                clause("partition by", &window.partition, ", "),
                clause("order by", &window.order, ", "),
                clause("first", window.first_rows.as_slice(), ""),
            ),
            Operator::Sort(Sort { keys, limit }) => {
                format!("Sort {}{}", list(keys), clause("first", limit.as_slice(), ""))
            }
            Operator::Limit { offset, limit } => {
                let limit = limit.map_or("all".to_owned(), |limit| limit.to_string());
                if *offset == 0 { format!("Limit {limit}") } else { format!("Limit {limit} offset {offset}") }
            }
            Operator::Unnest(lists) => format!("Unnest {}", list(lists.iter().map(|(_, list)| list))),
            Operator::Recursive { distinct } => format!("Recursive union{}", if *distinct { "" } else { " all" }),
            Operator::Previous { .. } => format!("Previous round [{}]", names(&node.columns)),
            Operator::Union(_) => "Union all".to_owned(),
            Operator::With => format!("With [{}]", names(&self[node.inputs[0]].columns)),
            Operator::Reference { defined, .. } => format!("Reference [{}]", names(defined)),
        }
    }
}

fn join(join: &HashJoin) -> String {
    let equality = |key: &JoinKey| key.condition().to_string();
    let mut conditions: Vec<_> =
        join.keys.iter().map(equality).chain(join.residual.iter().map(Expr::to_string)).collect();
    let kind = match &join.kind {
        JoinKind::Inner if conditions.is_empty() => "cross".to_owned(),
        JoinKind::RightSemi => "right semi".to_owned(),
        JoinKind::RightAnti => "right anti".to_owned(),
        JoinKind::Mark { test, .. } => {
            let is_keyed_by_test = test.is_some() && join.test.is_none();
            conditions.retain(|_| !is_keyed_by_test);
            format!("mark{}", clause("any", test.as_slice(), ""))
        }
        plain => format!("{plain:?}").to_lowercase(),
    };
    format!("Join {kind}{}", clause("on", &conditions, " AND "))
}

fn names<'a>(columns: impl IntoIterator<Item = &'a Symbol>) -> String {
    list(columns.into_iter().map(Symbol::name))
}

fn named((symbol, expr): &(Symbol, Expr)) -> String {
    let text = expr.to_string();
    if text == symbol.name() || expr.as_column() == Some(symbol) {
        text
    } else {
        format!("{text} AS {}", symbol.name())
    }
}

fn window_call(call: &WindowCall) -> String {
    let name = match &call.function {
        WindowFunction::RowNumber => "row_number",
        WindowFunction::Rank => "rank",
        WindowFunction::DenseRank => "dense_rank",
        WindowFunction::PercentRank => "percent_rank",
        WindowFunction::CumeDist => "cume_dist",
        WindowFunction::Ntile => "ntile",
        WindowFunction::Lag => "lag",
        WindowFunction::Lead => "lead",
        WindowFunction::FirstValue => "first_value",
        WindowFunction::LastValue => "last_value",
        WindowFunction::NthValue => "nth_value",
        WindowFunction::Aggregate(aggregate) => {
            let bound = |bound: &FrameBound| match bound {
                FrameBound::Unbounded => "unbounded".to_owned(),
                FrameBound::Current => "current".to_owned(),
                FrameBound::At(expr) => expr.to_string(),
            };
            let unit = format!("{:?}", call.frame.unit).to_lowercase();
            let but =
                call.frame.exclusion.map(|exclusion| format!(" but {exclusion:?}").to_lowercase()).unwrap_or_default();
            return format!("{aggregate} {unit} {} to {}{but}", bound(&call.frame.start), bound(&call.frame.end));
        }
        WindowFunction::Ordered(ordered) => {
            let plain = WindowCall { function: ordered.function.clone(), ..call.clone() };
            return format!("{} within its frame", window_call(&plain));
        }
    };
    format!("{name}({})", list(&call.args))
}

/// ` keyword items`, or nothing if there are no items.
fn clause(keyword: &str, items: &[impl Display], separator: &str) -> String {
    if items.is_empty() { String::new() } else { format!(" {keyword} {}", joined(items, separator)) }
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    joined(items, ", ")
}

fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
