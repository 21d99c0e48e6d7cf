//! What stands in for `device` in a build without the feature `cuda`.

use querna_source::{Error, Failure, Result};

use crate::context::Context;
use crate::engine::Backend;
use crate::meter::Meter;
use crate::physical::{Backends, NodeId, PhysicalPlan};
use crate::pipeline::Pipeline;

fn unsupported() -> Error {
    Failure::unsupported("this build uses no GPU: it lacks querna's cargo feature \"cuda\"").into()
}

pub(crate) fn place(context: &Context, _: &mut PhysicalPlan) -> Result<()> {
    if context.settings().backend == Backend::Cuda { Err(unsupported()) } else { Ok(()) }
}

pub(crate) fn run(
    _: &Context,
    _: &PhysicalPlan,
    _: &[Meter],
    _: NodeId,
    _: &dyn Fn(NodeId, Backends) -> Result<Pipeline>,
) -> Result<Pipeline> {
    Err(unsupported())
}
