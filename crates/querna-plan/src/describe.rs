//! Plans as text.

use std::fmt::{self, Display};

use querna_expr::{Expr, Symbol};

use crate::{FrameBound, JoinKind, Plan, WindowCall, WindowFunction};

impl Plan {
    /// One line on this node alone, for `EXPLAIN`.
    pub fn describe(&self) -> String {
        match self {
            Self::Scan(scan) => {
                let columns = list(scan.columns.iter().map(|(_, symbol)| symbol.name()));
                format!("Scan {} [{columns}]{}", scan.source.describe(), clause("where", &scan.filters, " AND "))
            }
            Self::Values { columns, rows } => {
                format!("Values [{}], {} rows", list(columns.iter().map(Symbol::name)), rows.len())
            }
            Self::Filter { conditions, .. } => format!("Filter {}", joined(conditions, " AND ")),
            Self::Project { columns, .. } => format!("Project {}", list(columns.iter().map(named))),
            Self::Join(join) => {
                let kind = match &join.kind {
                    JoinKind::Inner if join.conditions.is_empty() => "cross".to_owned(),
                    JoinKind::RightSemi => "right semi".to_owned(),
                    JoinKind::RightAnti => "right anti".to_owned(),
                    JoinKind::Mark { test, .. } => format!("mark{}", clause("any", test.as_slice(), "")),
                    plain => format!("{plain:?}").to_lowercase(),
                };
                format!("Join {kind}{}", clause("on", &join.conditions, " AND "))
            }
            Self::Aggregate { keys, aggregates, .. } => {
                let calls: Vec<_> = aggregates.iter().map(|(_, call)| call).collect();
                let keys: Vec<_> = keys.iter().map(named).collect();
                format!("Aggregate [{}]{}", list(calls), clause("by", &keys, ", "))
            }
            Self::Window(window) => format!(
                "Window {}{}{}{}",
                list(window.calls.iter().map(|(_, call)| window_call(call))),
                clause("partition by", &window.partition, ", "),
                clause("order by", &window.order, ", "),
                clause("first", window.first_rows.as_slice(), ""),
            ),
            Self::Sort { keys, limit, .. } => format!("Sort {}{}", list(keys), clause("first", limit.as_slice(), "")),
            Self::Limit { offset, limit, .. } => {
                let limit = limit.map_or("all".to_owned(), |limit| limit.to_string());
                if *offset == 0 { format!("Limit {limit}") } else { format!("Limit {limit} offset {offset}") }
            }
            Self::Unnest { lists, .. } => format!("Unnest {}", list(lists.iter().map(|(_, list)| list))),
            Self::Recursive { distinct, .. } => format!("Recursive union{}", if *distinct { "" } else { " all" }),
            Self::Previous { columns, .. } => format!("Previous round [{}]", list(columns.iter().map(Symbol::name))),
            Self::Union { .. } => "Union all".to_owned(),
            Self::With { definition, .. } => format!("With [{}]", list(definition.output().iter().map(Symbol::name))),
            Self::Reference { columns, .. } => {
                format!("Reference [{}]", list(columns.iter().map(|(_, defined)| defined.name())))
            }
        }
    }
}

/// The whole tree, a node to a line.
impl Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pending = vec![(0, self)];
        while let Some((indent, plan)) = pending.pop() {
            writeln!(f, "{:indent$}{}", "", plan.describe())?;
            pending.extend(plan.inputs().into_iter().rev().map(|input| (indent + 2, input)));
        }
        Ok(())
    }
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
            return format!("{aggregate} {unit} {} to {}", bound(&call.frame.start), bound(&call.frame.end));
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
