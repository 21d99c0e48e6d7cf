//! Joins and groups tables a few buckets at a time, so that what is held stays small and nothing need be spilled.

use querna_expr::{Expr, Symbol};

use crate::properties::Analyzer;
use crate::walk::equal_columns;
use crate::{Join, JoinKind, Plan};

/// A larger hash table is slower to probe, however much memory there is.
const MOST_PART_BYTES: usize = 64 << 20;
const MOST_PARTS: i32 = 256;
/// What a hash table adds to each row, and what a value of varying size is taken to need.
const ROW_BYTES: usize = 32;
const VARYING_BYTES: usize = 48;

/// Rows that are the union of those that each bucket of the tables below gives.
struct Division {
    /// The lists of columns whose hash gives a row's bucket.
    keys: Vec<Vec<Symbol>>,
    /// It divides each table's number of buckets.
    count: i32,
}

/// Replaces each large join or grouping on the keys of its tables' buckets by a union of parts, which run in turn.
pub fn by_bucket(plan: Plan, memory_limit: Option<usize>) -> Plan {
    if !plan.nodes().any(|node| matches!(node, Plan::Scan(scan) if scan.source.buckets().is_some())) {
        return plan;
    }
    let part_bytes = memory_limit.map_or(MOST_PART_BYTES, |limit| MOST_PART_BYTES.min(limit / 4));
    let divided = division(&plan).and_then(|Division { count, .. }| {
        let wanted = (held_bytes(&plan) / part_bytes as f64).ceil();
        let divisors = || (1..=count.min(MOST_PARTS)).filter(|parts| count % parts == 0);
        let parts =
            divisors().find(|&parts| f64::from(parts) >= wanted).or(divisors().next_back()).filter(|it| *it > 1)?;
        (0..parts).map(|part| only_part(plan.with_fresh_symbols(), part, parts)).collect()
    });
    match divided {
        Some(inputs) => Plan::Union { inputs, columns: plan.output() },
        None => plan.map_inputs(|input| by_bucket(input, memory_limit)),
    }
}

fn only_part(mut plan: Plan, part: i32, parts: i32) -> Option<Plan> {
    if let Plan::Scan(scan) = &mut plan {
        scan.source = scan.source.part(part, parts)?;
    }
    for input in plan.inputs_mut() {
        *input = only_part(input.take(), part, parts)?;
    }
    Some(plan)
}

fn held_bytes(plan: &Plan) -> f64 {
    let bytes = |held: &Plan| {
        let width = |symbol: &Symbol| symbol.data_type().physical().primitive_width().unwrap_or(VARYING_BYTES);
        Analyzer::default().properties(held).rows * (ROW_BYTES + held.output().iter().map(width).sum::<usize>()) as f64
    };
    let held = |node: &Plan| match node {
        Plan::Join(join) => bytes(&join.right),
        Plan::Aggregate { .. } => bytes(node),
        _ => 0.0,
    };
    plan.nodes().map(held).sum()
}

fn division(plan: &Plan) -> Option<Division> {
    match plan {
        Plan::Scan(scan) => {
            let buckets = scan.source.buckets().filter(|buckets| !buckets.is_part)?;
            let symbol = |key: &usize| scan.columns.iter().find(|(column, _)| column == key).map(|(_, it)| it.clone());
            let keys: Vec<_> = buckets.keys.iter().map(symbol).collect::<Option<_>>()?;
            // Equal values of other types may have other bytes.
            let is_plain = |key: &Symbol| !key.data_type().is_floating() && !key.data_type().is_nested();
            keys.iter().all(is_plain).then(|| Division { keys: vec![keys], count: buckets.count })
        }
        Plan::Filter { input, .. } => division(input),
        Plan::Project { input, columns } => Some(division(input)?.through(columns)),
        Plan::Aggregate { input, keys, .. } => Some(division(input)?.through(keys)).filter(|it| !it.keys.is_empty()),
        Plan::Join(join) => of_join(join),
        _ => None,
    }
}

impl Division {
    /// With the keys that these columns pass on unchanged.
    fn through(self, columns: &[(Symbol, Expr)]) -> Self {
        let passed =
            |key: &Symbol| columns.iter().find(|(_, expr)| expr.as_column() == Some(key)).map(|it| it.0.clone());
        Self { keys: self.keys.iter().filter_map(|keys| keys.iter().map(passed).collect()).collect(), ..self }
    }
}

fn of_join(join: &Join) -> Option<Division> {
    let (left, right) = (division(&join.left)?, division(&join.right)?);
    let are_equal = |(a, b): (&Symbol, &Symbol)| {
        a.data_type() == b.data_type()
            && join.conditions.iter().filter_map(equal_columns).any(|pair| pair == (a, b) || pair == (b, a))
    };
    let matches = |a: &Vec<Symbol>| right.keys.iter().any(|b| a.len() == b.len() && a.iter().zip(b).all(are_equal));
    let count = (1..=left.count.min(right.count)).rfind(|count| left.count % count == 0 && right.count % count == 0)?;
    if !left.keys.iter().any(matches) {
        return None;
    }
    // A side that is filled with NULLs no longer shows its bucket.
    let keys = match join.kind {
        JoinKind::Inner => [left.keys, right.keys].concat(),
        JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => right.keys,
        JoinKind::Full => Vec::new(),
        _ => left.keys,
    };
    Some(Division { keys, count })
}
