//! Runs parts of a plan on a CUDA device.
//!
//! Before a query starts, [`place`] gives each operator a backend. Neighbouring operators on the device form a
//! fragment, within which rows pass from one to the next as device columns. A fragment runs to its end before any of
//! its rows are handed on, so after an overflow the CPU can compute the same rows from the start.

mod accelerator;
mod cache;
mod eval;
mod fragment;
mod frame;
mod input;
mod placement;
mod support;

use querna_cuda::Error as DeviceError;
use querna_source::{Error, Result};

use self::accelerator::Accelerator;
use self::fragment::{Fragment, RowsOf};
pub(crate) use self::placement::place;
use crate::context::Context;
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

/// The rows of a node that is placed on the device. `meters` has one for each node, or none.
pub(crate) fn run(
    context: &Context,
    plan: &PhysicalPlan,
    meters: &[Meter],
    top: NodeId,
    rows_of: RowsOf,
) -> Result<Pipeline> {
    let accelerator = Accelerator::shared();
    let (device, columns) = (accelerator.start().map_err(failed)?, plan[top].columns.clone());
    let fragment = Fragment { context, plan, meters, rows_of, device: &device, cache: &accelerator.cache };
    let (mut batches, reservation) = (Vec::new(), context.reserve("the result of a GPU operator"));
    let outcome = context.meter.time(|| {
        fragment.operator(top, &mut |frame| {
            let batch = frame.download(&columns)?;
            reservation.hold(&batch.columns)?;
            batches.extend(slices(batch, context.settings().batch_rows));
            Ok(())
        })
    });
    let failure = match outcome {
        Ok(()) => return Ok(Store::of(columns, batches, reservation).into_pipeline(context)),
        Err(Failure::Host(stop @ (Error::Cancelled | Error::TimedOut(_)))) => return Err(stop),
        Err(failure) => failure,
    };

    if matches!(failure, Failure::Device(DeviceError::OutOfMemory)) {
        accelerator.free_memory();
    }
    match failure {
        // The device computes every branch on every row, so only the CPU can tell whether the query is at fault.
        Failure::Host(_) | Failure::Device(DeviceError::Overflow(_) | DeviceError::Unsupported(_)) => {}
        Failure::Device(error) => return Err(failed(error)),
    }
    context.meter.note(|| format!("ran again on the cpu, after: {failure}"));
    drop((batches, reservation));
    rows_of(top, Backends::CpuOnly)
}

fn failed(error: DeviceError) -> Error {
    querna_source::Failure::caused_by(querna_source::FailureKind::Io, error).into()
}
