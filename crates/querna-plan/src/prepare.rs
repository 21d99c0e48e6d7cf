//! The order in which rewrites run.

use crate::unnest::unnest;
use crate::{Plan, Result};

/// Makes a bound plan ready to run. It gives the same rows, under the same symbols in the same order.
pub fn prepare(plan: Plan, _optimize: bool) -> Result<Plan> {
    unnest(plan)
}
