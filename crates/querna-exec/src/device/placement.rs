//! Gives each operator of a plan its backend, and says why.
//!
//! From the leaves up, each operator gets two times for its whole subtree: with itself on the CPU, and on the device.
//! Rows that cross between the two pay for the link. The cheaper choice at the root then settles all below it.
//!
//! Starting the device and copying tables to it are paid once and serve later queries too. One query seldom repays
//! them, so they are paid when the time that queries have lost without them reaches their price.

use std::borrow::Cow;

use hashbrown::HashMap;
use querna_cuda::{Device, MAX_ROWS, can_hold};
use querna_plan::{Plan, PlanFacts, Scan};
use querna_source::{Backing, Error, Result};

use super::cache::{self, Cache};
use super::{Accelerator, cost, support};
use crate::Backend;
use crate::context::Context;

/// Under `auto`, a query over fewer rows than this is not even estimated, and never touches the driver.
const FEWEST_ROWS: f64 = 1e6;
/// Estimates are rough, so the device must promise to be this many times as fast.
const CAUTION: f64 = 1.5;
/// What work on the CPU costs under `cuda`: more than any copy.
const FORBIDDING: f64 = 1e13;

/// The backends of a plan's nodes, by address: the plan must not move while this lives.
#[derive(Default)]
pub(crate) struct Placement {
    device: Option<Device>,
    choices: HashMap<*const Plan, Choice>,
    /// Why a node without a choice of its own is on the CPU.
    otherwise: Cow<'static, str>,
    /// The accelerator's regret once this query has run, if that changes it.
    regret: Option<f64>,
}

struct Choice {
    on_device: bool,
    reason: String,
}

/// What a choice depends on, beside the plan.
struct Situation<'a> {
    facts: &'a PlanFacts<'a>,
    is_forced: bool,
    threads: usize,
    is_started: bool,
    cache: &'a Cache,
    cache_budget: f64,
    regret: f64,
}

impl Placement {
    /// Starts the device only if an operator goes there, or the backend is `cuda`.
    pub(crate) fn choose(context: &Context, plan: &Plan, facts: &PlanFacts) -> Result<Self> {
        let accelerator = context.engine.accelerator();
        let decide = |device: Option<&Device>, regret| {
            let situation = Situation {
                facts,
                is_forced: context.settings().backend == Backend::Cuda,
                threads: context.settings().threads,
                is_started: device.is_some(),
                cache: &accelerator.cache,
                cache_budget: device.map_or(f64::INFINITY, |device| cache::budget(device) as f64),
                regret,
            };
            Self { device: device.cloned(), ..situation.decide(plan) }
        };
        let by_cost = || {
            let (device, regret) = (accelerator.peek()?, *accelerator.regret.lock());
            let placement = decide(device.as_ref(), regret);
            if device.is_some() || !placement.uses_device() {
                return Ok(placement);
            }
            // Only a started device tells how much it can hold.
            accelerator.start().map(|device| Self { regret: Some(0.0), ..decide(Some(&device), f64::INFINITY) })
        };
        Ok(match context.settings().backend {
            Backend::Cpu => Self::on_cpu("the backend is cpu"),
            Backend::Cuda => decide(Some(&accelerator.start().map_err(super::failed)?), 0.0),
            Backend::Auto if scanned_rows(plan) < FEWEST_ROWS => Self::on_cpu("too few rows for a GPU"),
            Backend::Auto => by_cost().unwrap_or_else(|error| Self::on_cpu(error.to_string())),
        })
    }

    /// Notes that the query is going to run, and is not only being explained.
    pub(crate) fn acted_on(self, accelerator: &Accelerator) -> Self {
        if let Some(regret) = self.regret {
            *accelerator.regret.lock() = regret;
        }
        self
    }

    fn on_cpu(reason: impl Into<Cow<'static, str>>) -> Self {
        Self { otherwise: reason.into(), ..Self::default() }
    }

    fn uses_device(&self) -> bool {
        self.choices.values().any(|choice| choice.on_device)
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
            None => format!("cpu: {}", self.otherwise),
        }
    }
}

fn scanned_rows(plan: &Plan) -> f64 {
    match plan {
        Plan::Scan(scan) => scan.source.estimated_rows(),
        _ => plan.inputs().into_iter().map(scanned_rows).sum(),
    }
}

/// The times of a subtree, in nanoseconds.
struct Estimate<'a> {
    plan: &'a Plan,
    inputs: Vec<Estimate<'a>>,
    rows: f64,
    bytes: f64,
    /// With nothing at all on the device.
    without_device: f64,
    /// With this operator on the CPU, and those below wherever is best.
    on_cpu: f64,
    /// The same with it on the device, or why it cannot be.
    on_device: Result<f64, String>,
    /// Whether its rows come from arrays, with no aggregate between.
    reads_grid: bool,
}

impl Estimate<'_> {
    /// The times until a consumer on the given side has the rows: with this operator on the CPU, and on the device.
    fn delivered(&self, to_device: bool) -> (f64, f64) {
        let on_device = self.on_device.as_ref().map_or(f64::INFINITY, |time| *time);
        match to_device {
            true => (self.on_cpu + CAUTION * self.bytes * cost::UPLOAD, on_device),
            false => (self.on_cpu, on_device + CAUTION * self.bytes * cost::DOWNLOAD),
        }
    }

    fn best(&self, to_device: bool) -> f64 {
        let (on_cpu, on_device) = self.delivered(to_device);
        on_cpu.min(on_device)
    }
}

impl Situation<'_> {
    fn decide(&self, plan: &Plan) -> Placement {
        let (estimate, mut placement) = (self.estimate(plan, false), Placement::default());
        let copying = self.assign(&estimate, false, &mut placement);
        let price = copying + if self.is_started { 0.0 } else { cost::START };
        if self.is_forced || price == 0.0 || !placement.uses_device() {
            return placement;
        }
        let saving = estimate.without_device - estimate.best(false);
        if saving + self.regret >= price {
            return Placement { regret: Some(0.0), ..placement };
        }
        let reason = format!("the GPU would save {}, but readying it costs {}", shown(saving), shown(price));
        for choice in placement.choices.values_mut().filter(|choice| choice.on_device) {
            *choice = Choice { on_device: false, reason: reason.clone() };
        }
        Placement { regret: Some(self.regret + saving), ..placement }
    }

    /// `may_stop` says that a `LIMIT` above may need only the first rows.
    fn estimate<'p>(&self, plan: &'p Plan, may_stop: bool) -> Estimate<'p> {
        let is_blocking = matches!(plan, Plan::Aggregate { .. } | Plan::Sort { .. } | Plan::Window(_));
        let input_may_stop = |position| match plan {
            Plan::Limit { limit: Some(_), .. } => true,
            Plan::Join(_) => may_stop && position == 0,
            _ => may_stop && !is_blocking,
        };
        let inputs = plan.inputs().into_iter().enumerate();
        let inputs: Vec<_> = inputs.map(|(position, input)| self.estimate(input, input_may_stop(position))).collect();
        let reads_grid = matches!(plan, Plan::Scan(scan) if matches!(scan.source.backing(), Backing::Grid))
            || inputs.iter().any(|input| input.reads_grid);

        let obstacle = match plan {
            _ if may_stop && !is_blocking => Some("a LIMIT may stop it early".to_owned()),
            _ if reads_grid => Some("arrays are reduced as they are read".to_owned()),
            Plan::Scan(scan) if !self.fits_in_cache(scan) => {
                Some("the table is too large to keep on the GPU".to_owned())
            }
            _ if !inputs.iter().flat_map(|input| input.plan.output()).all(|symbol| can_hold(symbol.data_type())) => {
                Some("the GPU cannot hold one of its input's types".to_owned())
            }
            _ => support::obstacle(plan).map(|obstacle| format!("no GPU kernel for {obstacle}")),
        };
        let rows = self.facts.rows(plan);
        let own = cost::of(plan, rows, &inputs.iter().map(|input| input.rows).collect::<Vec<_>>());
        let (own_cpu, own_device) = match self.is_forced {
            true => (if own.device > 0.0 && obstacle.is_none() { FORBIDDING } else { 0.0 }, 0.0),
            false => (own.cpu / self.threads as f64, CAUTION * own.device),
        };
        let below = |to_device| inputs.iter().map(|input| input.best(to_device)).sum::<f64>();
        Estimate {
            plan,
            rows,
            bytes: rows * cost::row_bytes(&plan.output()),
            without_device: own_cpu + inputs.iter().map(|input| input.without_device).sum::<f64>(),
            on_cpu: own_cpu + below(false),
            on_device: obstacle.map_or_else(|| Ok(own_device + below(true)), Err),
            reads_grid: reads_grid && !matches!(plan, Plan::Aggregate { .. }),
            inputs,
        }
    }

    fn fits_in_cache(&self, scan: &Scan) -> bool {
        let rows = scan.source.estimated_rows();
        let bytes = rows * cost::row_bytes(scan.columns.iter().map(|(_, symbol)| symbol));
        !matches!(scan.source.backing(), Backing::Memory(_)) || (rows <= MAX_ROWS as f64 && bytes <= self.cache_budget)
    }

    /// Records the choices for a subtree. Returns the time to copy those of its tables that are not yet there.
    fn assign(&self, estimate: &Estimate, to_device: bool, placement: &mut Placement) -> f64 {
        let (cpu, device) = estimate.delivered(to_device);
        let on_device = estimate.on_device.is_ok() && (device < cpu || (device == cpu && to_device));
        let mut copying = 0.0;
        let reason = match (estimate.plan, &estimate.on_device) {
            (_, Err(obstacle)) => obstacle.clone(),
            (Plan::Scan(scan), _) if on_device => {
                copying = self.missing_bytes(scan) * cost::UPLOAD;
                if copying > 0.0 { "its columns will stay on the GPU" } else { "its columns are on the GPU" }.to_owned()
            }
            _ if self.is_forced => if on_device { "the backend is cuda" } else { "it computes nothing" }.to_owned(),
            _ if on_device => format!("{}, against {} on the CPU", shown(device), shown(cpu)),
            _ => format!("{}, against {} on the GPU", shown(cpu), shown(device)),
        };
        placement.choices.insert(estimate.plan, Choice { on_device, reason });
        copying + estimate.inputs.iter().map(|input| self.assign(input, on_device, placement)).sum::<f64>()
    }

    fn missing_bytes(&self, scan: &Scan) -> f64 {
        let Backing::Memory(table) = scan.source.backing() else { return 0.0 };
        let missing = scan.columns.iter().filter(|(position, _)| !self.cache.holds(table, *position));
        scan.source.estimated_rows() * cost::row_bytes(missing.map(|(_, symbol)| symbol))
    }
}

fn shown(nanoseconds: f64) -> String {
    format!("{:.1} ms", nanoseconds / 1e6)
}
