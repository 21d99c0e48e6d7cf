//! What stands in for `device` in a build without the feature `cuda`.

use querna_plan::Plan;
use querna_source::{Failure, Result};

use crate::Backend;
use crate::context::Context;

#[derive(Default)]
pub(crate) struct Placement {}

impl Placement {
    pub(crate) fn choose(context: &Context, _: &Plan) -> Result<Self> {
        match context.settings().backend {
            Backend::Cuda => {
                Err(Failure::unsupported("this build uses no GPU: it lacks querna's cargo feature \"cuda\"").into())
            }
            Backend::Auto | Backend::Cpu => Ok(Self {}),
        }
    }

    pub(crate) fn describe(&self, _: &Plan) -> String {
        "cpu".to_owned()
    }
}
