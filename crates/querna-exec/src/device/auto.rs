//! The backend `auto`: finds the fragments that may be raced, and runs each as its [`history`](super::history) says.
//!
//! A race runs a fragment three times, so it must be wholly on the device, over tables in memory. It then has no
//! effects, and reads the same rows each time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use querna_cuda::{Device, Error as DeviceError};
use querna_source::{Backing, Result};

use super::accelerator::Accelerator;
use super::digest::Yardstick;
use super::history::{Key, Turn};
use super::{Attempt, Failure, Job, Rows, placement};
use crate::context::Context;
use crate::physical::{Node, NodeId, Operator, PhysicalPlan, Placement, TableScan};
use crate::pipeline::Pipeline;

/// A query whose tables are all smaller does not even look for a driver.
const FEWEST_ROWS: f64 = 10_000.0;

pub(super) fn place(context: &Context, plan: &mut PhysicalPlan) {
    let is_large = |scan: &TableScan| is_in_memory(scan) && scan.source.estimated_rows() >= FEWEST_ROWS;
    if !scans(&plan.nodes).any(is_large) || !Device::has_driver() {
        return;
    }
    let found = Accelerator::of(context).and_then(|accelerator| {
        let memory = accelerator.started().map(|device| device?.available_memory()).transpose();
        Ok((memory.inspect_err(|error| accelerator.retire(error.clone()))?, accelerator))
    });
    let (memory, accelerator) = match found {
        Ok(found) => found,
        Err(cause) => return assign(plan, PhysicalPlan::ROOT, Turn::Cpu, cause.to_string()),
    };

    placement::place(context, plan, &accelerator.cache, memory.unwrap_or(usize::MAX));
    let mut next = 0;
    while next < plan.nodes.len() {
        let top = NodeId(next);
        if may_race(plan, top) {
            let (turn, reason) = turn(&accelerator, plan, top, key(context, plan, top));
            assign(plan, top, turn, reason);
            next += plan.subtree(top).len();
        } else {
            let placement = &mut plan.nodes[next].placement;
            if placement.is_on_device {
                *placement = Placement::default();
            }
            next += 1;
        }
    }
}

fn is_in_memory(scan: &TableScan) -> bool {
    matches!(scan.source.backing(), Backing::Memory(_))
}

fn scans(nodes: &[Node]) -> impl Iterator<Item = &TableScan> {
    nodes.iter().filter_map(|node| if let Operator::Scan(scan) = &node.operator { Some(scan) } else { None })
}

/// Whether a subtree is wholly on the device, does more than stream, and gains nothing from the operators above it.
fn may_race(plan: &PhysicalPlan, top: NodeId) -> bool {
    use Operator::*;
    let nodes = plan.subtree(top);
    let leans_on_above = |node: &Node| match &node.operator {
        Scan(scan) => {
            let joins = scan.join_filters.iter().map(|filter| filter.join);
            joins.chain(scan.cutoff.as_ref().map(|(sort, _)| *sort)).any(|narrower| narrower < top)
        }
        Reference { with, .. } => *with < top,
        _ => false,
    };
    nodes.iter().all(|node| node.placement.is_on_device && !leans_on_above(node))
        && scans(nodes).all(is_in_memory)
        && nodes.iter().any(|node| matches!(node.operator, Aggregate(_) | Join(_) | Sort(_) | Window(_)))
}

fn assign(plan: &mut PhysicalPlan, top: NodeId, turn: Turn, reason: String) {
    let (len, mut reason) = (plan.subtree(top).len(), Some(reason));
    for node in &mut plan.nodes[top.0..][..len] {
        let (is_on_device, is_only_timed) = (turn != Turn::Cpu, turn == Turn::TimedOnCpu);
        node.placement = Placement { is_on_device, is_only_timed, reason: reason.take() };
    }
}

fn key(context: &Context, plan: &PhysicalPlan, top: NodeId) -> Key {
    let (nodes, mut hasher) = (plan.subtree(top), DefaultHasher::new());
    context.threads().hash(&mut hasher);
    (top.0..).zip(nodes).for_each(|(id, node)| (plan.describe(NodeId(id)), node.columns.len()).hash(&mut hasher));
    for scan in scans(nodes) {
        if let Backing::Memory(table) = scan.source.backing() {
            table.id().hash(&mut hasher);
        }
    }
    hasher.finish()
}

fn is_resident(accelerator: &Accelerator, plan: &PhysicalPlan, top: NodeId) -> bool {
    scans(plan.subtree(top)).all(|scan| accelerator.cache.holds(scan))
}

fn turn(accelerator: &Accelerator, plan: &PhysicalPlan, top: NodeId, key: Key) -> (Turn, String) {
    let (is_started, is_resident) = (accelerator.started().is_some(), is_resident(accelerator, plan, top));
    accelerator.history.lock().turn(key, is_started, is_resident)
}

pub(super) fn run(job: &Job) -> Result<Pipeline> {
    let (accelerator, key) = (job.accelerator, key(job.context, job.plan, job.top));
    if job.plan[job.top].placement.is_only_timed {
        // This times all but the last pipeline, which goes on streaming. A race times the whole.
        let started = Instant::now();
        let rows = job.on_cpu()?;
        accelerator.history.lock().note_cpu_run(key, started.elapsed());
        return Ok(rows);
    }
    let (turn, _) = turn(accelerator, job.plan, job.top, key);
    let Some(_own_turn) = accelerator.turn.try_lock().filter(|_| matches!(turn, Turn::Race | Turn::Device)) else {
        job.context.meter.note(|| "ran on the cpu, since another query came between".into());
        return job.on_cpu();
    };
    match use_device(job, key, turn == Turn::Race) {
        Ok(rows) => Ok(job.pipeline(rows)),
        Err(failure) => {
            let failure = set_back(job, key, failure)?;
            job.again_on_cpu(&failure)
        }
    }
}

/// Keeps a fragment that failed on the CPU from now on, and warns if that goes for all.
fn set_back(job: &Job, key: Key, failure: Failure) -> Result<Failure> {
    let failure = job.recover_from(failure)?;
    job.accelerator.history.lock().note_unfit(key, format!("its run on the GPU ended in: {failure}"));
    if let Some(Err(cause)) = job.accelerator.started() {
        job.context.warnings.extend(vec![format!("queries stay on the CPU, since {cause}")]);
    }
    Ok(failure)
}

/// The device's rows, or the CPU's if both were needed.
fn use_device(job: &Job, key: Key, is_race: bool) -> Attempt<Rows> {
    let (accelerator, history) = (job.accelerator, &job.accelerator.history);
    let (device, was_resident) = (accelerator.start()?, is_resident(accelerator, job.plan, job.top));
    let first_launch = device.launches();
    // In a race, the CPU's run is the one that is metered.
    let on_device = Job { meters: if is_race { &[] } else { job.meters }, ..*job };
    let timed = || -> Attempt<(Rows, Duration)> {
        // Wrong numbers from a kernel may fail an assertion.
        let (rows, time) = device.time(|| job.context.guard(|| Ok(on_device.on_device(&device))))?;
        Ok((rows??, time))
    };

    let (mut found, cold) = timed()?;
    let mut warm = None;
    if is_race {
        drop(found);
        let (again, time) = timed()?;
        (found, warm) = (again, Some(time));
    } else {
        history.lock().note_device_run(key, cold, was_resident);
    }
    let kernels = device.kernels_since(first_launch);
    if !is_race && history.lock().has_checked(&kernels) {
        return Ok(found);
    }

    let yardstick = Yardstick::of(job.plan, job.top);
    let digest = yardstick.digest(job.context, &found.batches)?;
    drop(found);
    let (expected, cpu) = all_on_cpu(job)?;
    if digest.agrees_with(&yardstick.digest(job.context, &expected.batches)?) {
        let mut history = history.lock();
        history.note_checked(&kernels);
        warm.inspect(|&warm| history.note_race(key, cpu, cold, warm));
    } else if yardstick.has_one_answer {
        set_back(job, key, DeviceError::Mismatch.into())?;
    } else {
        history.lock().note_unfit(key, "the GPU broke ties or rounded in another way".into());
    }
    Ok(expected)
}

fn all_on_cpu(job: &Job) -> Result<(Rows, Duration)> {
    let started = Instant::now();
    let batches = job.on_cpu()?.collect(job.context)?;
    let (time, memory) = (started.elapsed(), job.context.reserve("the result of a GPU operator"));
    batches.iter().try_for_each(|batch| memory.hold(&batch.columns))?;
    Ok((Rows { batches, memory }, time))
}
