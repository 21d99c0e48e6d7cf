//! What operators are expected to cost on each backend, in nanoseconds.

use std::iter::Sum;

use querna_expr::{Expr, Op, Symbol};
use querna_plan::{Plan, Scan};

/// The time of some work on one CPU thread, and on the device.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) cpu: f64,
    pub(super) device: f64,
}

// The table of rates, for an H100. They are estimates, not measurements: `gpu-check rates queries` measures them.

/// Starting the driver and loading kernels, once in a process.
pub(super) const START: f64 = 1.0e9;
/// The launches and waits of one operator, however few its rows.
const OPERATOR: f64 = 150e3;
/// For each byte.
pub(super) const UPLOAD: f64 = 0.05;
pub(super) const DOWNLOAD: f64 = 0.1;
/// For each row. Each pair is for a table that fits in the caches, and one that does not.
const EXPRESSION: Cost = Cost { cpu: 0.7, device: 0.008 };
const GATHER: [Cost; 2] = [Cost { cpu: 1.0, device: 0.005 }, Cost { cpu: 6.0, device: 0.035 }];
const GROUP: [Cost; 2] = [Cost { cpu: 1.5, device: 0.01 }, Cost { cpu: 20.0, device: 0.1 }];
const AGGREGATE: [Cost; 2] = [Cost { cpu: 1.0, device: 0.005 }, Cost { cpu: 6.0, device: 0.02 }];
const BUILD: [Cost; 2] = [Cost { cpu: 5.0, device: 0.02 }, Cost { cpu: 20.0, device: 0.1 }];
const PROBE: [Cost; 2] = [Cost { cpu: 2.0, device: 0.012 }, Cost { cpu: 12.0, device: 0.06 }];
/// The entries of the largest table that counts as fitting in the caches.
const CACHED_ENTRIES: f64 = 200_000.0;

impl Cost {
    fn times(self, count: f64) -> Self {
        Self { cpu: self.cpu * count, device: self.device * count }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self { cpu: a.cpu + b.cpu, device: a.device + b.device })
    }
}

/// The bytes of a row of these columns on the device, not counting long text.
pub(super) fn row_bytes<'a>(columns: impl IntoIterator<Item = &'a Symbol>) -> f64 {
    let width = |symbol: &Symbol| match symbol.data_type() {
        arrow::datatypes::DataType::Boolean => 1,
        other => other.primitive_width().unwrap_or(16),
    };
    columns.into_iter().map(width).sum::<usize>() as f64
}

/// An operator's own work, given the rows that it gives and those of each input. One that only passes columns on
/// costs nothing.
pub(super) fn of(plan: &Plan, rows: f64, input_rows: &[f64]) -> Cost {
    let sized = |rates: [Cost; 2], entries: f64| rates[usize::from(entries > CACHED_ENTRIES)];
    let kept = |columns: usize| GATHER[0].times(rows * columns as f64);
    let (rows_in, own) = match (plan, input_rows) {
        (Plan::Scan(Scan { filters, .. }), _) if filters.is_empty() => return Cost::default(),
        (Plan::Scan(scan), _) => (scan.source.estimated_rows(), vec![kept(scan.columns.len())]),
        (Plan::Filter { .. }, &[input]) => (input, vec![kept(plan.output().len())]),
        (Plan::Project { columns, .. }, _) if columns.iter().all(|(_, expr)| expr.args.is_empty()) => {
            return Cost::default();
        }
        (Plan::Project { .. }, &[input]) => (input, Vec::new()),
        (Plan::Join(join), &[probe, build]) => {
            let payload = if join.kind.outputs_right() { join.right.output().len().saturating_sub(1) } else { 0 };
            let work = vec![
                sized(BUILD, build).times(build),
                sized(PROBE, build).times(probe),
                sized(GATHER, build).times(rows * payload as f64),
                kept(join.left.output().len()),
            ];
            (probe, work)
        }
        (Plan::Aggregate { keys, aggregates, .. }, &[input]) => {
            let grouping = sized(GROUP, rows).times(if keys.is_empty() { 0.0 } else { input });
            (input, vec![grouping, sized(AGGREGATE, rows).times(input * aggregates.len() as f64)])
        }
        _ => return Cost::default(),
    };
    let nodes = plan.exprs().into_iter().flat_map(Expr::nodes);
    let operations = nodes.filter(|node| !matches!(node.op, Op::Column(_) | Op::Literal(_))).count();
    own.into_iter().chain([EXPRESSION.times(rows_in * operations as f64), Cost { cpu: 0.0, device: OPERATOR }]).sum()
}
