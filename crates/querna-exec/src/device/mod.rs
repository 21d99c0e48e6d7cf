//! Runs parts of a plan on a CUDA device.
//!
//! Before a query starts, [`place`] gives each operator a backend. Neighbouring operators on the device form a
//! fragment, within which rows pass from one to the next as device columns. A fragment runs to its end before any of
//! its rows are handed on, so after any failure the CPU can compute the same rows from the start.
//!
//! Under `cuda`, every fragment runs on the device. Under `auto`, [`auto`] races each against the CPU.

mod accelerator;
mod aggregate;
mod auto;
mod cache;
mod cells;
mod digest;
mod eval;
mod fragment;
mod frame;
mod history;
mod idle;
mod input;
mod join;
mod order;
mod placement;
mod statistics;
mod support;
mod tiles;

use querna_cuda::{Device, Error as DeviceError};
use querna_expr::Batch;
use querna_source::{Error, Result};

use self::accelerator::Accelerator;
use self::fragment::{Fragment, RowsOf};
use crate::context::Context;
use crate::engine::Backend;
use crate::memory::Reservation;
use crate::meter::Meter;
use crate::physical::{Backends, NodeId, PhysicalPlan};
use crate::pipeline::{Pipeline, slices};
use crate::spill::Store;

/// Why a fragment stopped.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Host(#[from] Error),
}

impl From<querna_expr::Error> for Failure {
    fn from(error: querna_expr::Error) -> Self {
        Self::Host(error.into())
    }
}

type Attempt<T = ()> = Result<T, Failure>;

/// Gives each operator its backend, under `cuda` or `auto`.
pub(crate) fn place(context: &Context, plan: &mut PhysicalPlan) -> Result<()> {
    if context.settings().backend == Backend::Auto {
        auto::place(context, plan);
        return Ok(());
    }
    let accelerator = Accelerator::of(context).map_err(failed)?;
    let memory = accelerator.start().and_then(|device| device.available_memory()).map_err(failed)?;
    placement::place(context, plan, &accelerator.cache, memory);
    Ok(())
}

/// The rows of a node that is placed on the device. `meters` has one for each node, or none.
pub(crate) fn run(
    context: &Context,
    plan: &PhysicalPlan,
    meters: &[Meter],
    top: NodeId,
    rows_of: RowsOf,
) -> Result<Pipeline> {
    let is_auto = context.settings().backend == Backend::Auto;
    let accelerator = match Accelerator::of(context) {
        Err(_) if is_auto => return rows_of(top, Backends::CpuOnly),
        found => found.map_err(failed)?,
    };
    let job = Job { context, plan, meters, top, rows_of, accelerator: &accelerator };
    if is_auto {
        return auto::run(&job);
    }
    match accelerator.start().map_err(Failure::from).and_then(|device| job.on_device(&device)) {
        Ok(rows) => Ok(job.pipeline(rows)),
        Err(failure) => match job.recover_from(failure)? {
            Failure::Device(error) if !is_left_to_cpu(&error) => Err(failed(error)),
            failure => job.again_on_cpu(&failure),
        },
    }
}

/// The device computes every branch on every row, so only the CPU can tell whether an overflow is the query's fault.
fn is_left_to_cpu(error: &DeviceError) -> bool {
    matches!(error, DeviceError::Overflow(_) | DeviceError::Unsupported(_) | DeviceError::TableFull { .. })
}

/// A fragment that is to run.
#[derive(Clone, Copy)]
struct Job<'a> {
    context: &'a Context,
    plan: &'a PhysicalPlan,
    meters: &'a [Meter],
    top: NodeId,
    rows_of: RowsOf<'a>,
    accelerator: &'a Accelerator,
}

/// A fragment's whole result, with what is charged for it.
struct Rows {
    batches: Vec<Batch>,
    memory: Reservation,
}

impl Job<'_> {
    fn on_device(&self, device: &Device) -> Attempt<Rows> {
        let (context, columns) = (self.context, &self.plan[self.top].columns);
        let mut rows = Rows { batches: Vec::new(), memory: context.reserve("the result of a GPU operator") };
        let fragment = Fragment::new(self, device)?;
        let outcome = context.meter.time(|| {
            fragment.operator(self.top, &mut |frame| {
                let batch = frame.download(columns)?;
                rows.memory.hold(&batch.columns)?;
                rows.batches.extend(slices(batch, context.settings().batch_rows));
                Ok(())
            })
        });
        self.accelerator.note_use();
        outcome.map(|()| rows)
    }

    fn on_cpu(&self) -> Result<Pipeline> {
        (self.rows_of)(self.top, Backends::CpuOnly)
    }

    fn again_on_cpu(&self, failure: &Failure) -> Result<Pipeline> {
        self.context.meter.note(|| format!("ran again on the cpu, after: {failure}"));
        self.on_cpu()
    }

    fn pipeline(&self, rows: Rows) -> Pipeline {
        Store::of(self.plan[self.top].columns.clone(), rows.batches, rows.memory).into_pipeline(self.context)
    }

    /// Leaves the device fit for the next query, or retires it. Gives the failure back, unless the query was stopped.
    fn recover_from(&self, failure: Failure) -> Result<Failure> {
        match failure {
            Failure::Host(stop @ (Error::Cancelled | Error::TimedOut(_))) => return Err(stop),
            Failure::Device(DeviceError::OutOfMemory) => self.accelerator.free_memory(),
            Failure::Device(ref error) if !is_left_to_cpu(error) => self.accelerator.retire(error.clone()),
            _ => {}
        }
        Ok(failure)
    }
}

fn failed(error: DeviceError) -> Error {
    querna_source::Failure::caused_by(querna_source::FailureKind::Io, error).into()
}
