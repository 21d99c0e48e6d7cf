//! Gives each operator of a plan its backend, and says why.

use hashbrown::HashMap;
use querna_cuda::{Device, MAX_ROWS, can_hold};
use querna_expr::Symbol;
use querna_plan::{Plan, Scan};
use querna_source::{Backing, Result};

use super::cache::{self, Cache};
use super::support;
use crate::Backend;
use crate::context::Context;

/// The backends of a plan's nodes, by address: the plan must not move while this lives.
#[derive(Default)]
pub(crate) struct Placement {
    /// `None` unless the backend is `cuda`.
    device: Option<Device>,
    choices: HashMap<*const Plan, Choice>,
}

struct Choice {
    on_device: bool,
    reason: String,
}

impl Placement {
    /// Only `cuda` loads the driver. `auto` stays on the CPU, since it has no measured times to decide by.
    pub(crate) fn choose(context: &Context, plan: &Plan) -> Result<Self> {
        if context.settings().backend != Backend::Cuda {
            return Ok(Self::default());
        }
        let accelerator = context.engine.accelerator();
        let device = accelerator.start().map_err(super::failed)?;
        let mut placer =
            Placer { cache: &accelerator.cache, cache_budget: cache::budget(&device), choices: HashMap::new() };
        placer.place(plan, Consumer { is_on_device: false, may_stop: false });
        Ok(Self { device: Some(device), choices: placer.choices })
    }

    pub(super) fn device_for(&self, node: &Plan) -> Option<&Device> {
        self.device.as_ref().filter(|_| self.choices.get(&std::ptr::from_ref(node)).is_some_and(|it| it.on_device))
    }

    /// Moves a whole subtree to the CPU.
    pub(super) fn withdraw(&mut self, node: &Plan) {
        self.choices.remove(&std::ptr::from_ref(node));
        node.inputs().into_iter().for_each(|input| self.withdraw(input));
    }

    /// The backend and its reason, for `EXPLAIN`.
    pub(crate) fn describe(&self, node: &Plan) -> String {
        match self.choices.get(&std::ptr::from_ref(node)) {
            Some(Choice { on_device: true, reason }) => format!("cuda: {reason}"),
            Some(Choice { reason, .. }) => format!("cpu: {reason}"),
            None => "cpu".to_owned(),
        }
    }
}

/// The operator that takes a node's rows.
#[derive(Clone, Copy)]
struct Consumer {
    is_on_device: bool,
    /// Whether a `LIMIT` may need only the first rows.
    may_stop: bool,
}

/// Puts on the device every operator that can run there.
struct Placer<'a> {
    cache: &'a Cache,
    cache_budget: usize,
    choices: HashMap<*const Plan, Choice>,
}

impl Placer<'_> {
    fn place(&mut self, plan: &Plan, consumer: Consumer) {
        let is_blocking = matches!(plan, Plan::Aggregate { .. } | Plan::Sort { .. } | Plan::Window(_));
        let may_stop = consumer.may_stop && !is_blocking;
        let (on_device, reason) = match (self.obstacle(plan, may_stop), plan) {
            (Some(obstacle), _) => (false, obstacle),
            _ if only_passes_columns(plan) && !consumer.is_on_device => (false, "it computes nothing".into()),
            (None, Plan::Scan(scan)) if self.is_cached(scan) => (true, "its columns are on the GPU".into()),
            (None, Plan::Scan(_)) => (true, "its columns will stay on the GPU".into()),
            (None, _) => (true, "the backend is cuda".into()),
        };
        self.choices.insert(plan, Choice { on_device, reason });

        for (position, input) in plan.inputs().into_iter().enumerate() {
            let may_stop = match plan {
                Plan::Limit { limit: Some(_), .. } => true,
                Plan::Join(_) => may_stop && position == 0,
                _ => may_stop,
            };
            self.place(input, Consumer { is_on_device: on_device, may_stop });
        }
    }

    fn obstacle(&self, plan: &Plan, may_stop: bool) -> Option<String> {
        let holds_rows_of = |input: &Plan| input.output().iter().all(|symbol| can_hold(&symbol.data_type().physical()));
        let obstacle = match plan {
            _ if may_stop => "a LIMIT may stop it early",
            _ if reads_grid(plan) => "arrays are reduced as they are read",
            Plan::Scan(scan) if !self.fits_in_cache(scan) => "the table is too large to keep on the GPU",
            _ if !plan.inputs().into_iter().all(holds_rows_of) => "the GPU cannot hold one of its input's types",
            _ => return support::obstacle(plan).map(|obstacle| format!("no GPU kernel for {obstacle}")),
        };
        Some(obstacle.to_owned())
    }

    fn fits_in_cache(&self, scan: &Scan) -> bool {
        let rows = scan.source.estimated_rows();
        let row_bytes: usize = scan.columns.iter().map(|(_, symbol)| width(symbol)).sum();
        let fits = rows <= MAX_ROWS as f64 && rows * row_bytes as f64 <= self.cache_budget as f64;
        fits || !matches!(scan.source.backing(), Backing::Memory(_))
    }

    fn is_cached(&self, scan: &Scan) -> bool {
        let Backing::Memory(table) = scan.source.backing() else { return false };
        scan.columns.iter().all(|(position, _)| self.cache.holds(table, *position))
    }
}

fn only_passes_columns(plan: &Plan) -> bool {
    match plan {
        Plan::Scan(scan) => scan.filters.is_empty(),
        Plan::Project { columns, .. } => columns.iter().all(|(_, expr)| expr.args.is_empty()),
        _ => false,
    }
}

/// Whether an operator's input comes from arrays, with no aggregate between.
fn reads_grid(plan: &Plan) -> bool {
    match plan {
        Plan::Scan(scan) => matches!(scan.source.backing(), Backing::Grid),
        _ => plan.inputs().into_iter().any(|input| !matches!(input, Plan::Aggregate { .. }) && reads_grid(input)),
    }
}

/// The bytes of a value on the device, not counting long text.
fn width(column: &Symbol) -> usize {
    match column.data_type().physical() {
        arrow::datatypes::DataType::Boolean => 1,
        other => other.primitive_width().unwrap_or(16),
    }
}
