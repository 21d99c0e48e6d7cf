//! Pipelines: batches go from a [`Producer`], through [`Transform`]s, to a [`Consumer`] or the reader of a stream.
//!
//! Operators implement those three, and know nothing of threads. The rest of this module makes a pipeline a job for the
//! scheduler.

mod job;
mod morsels;
mod protocol;
mod rows;
mod run;
mod segment;
mod split;
mod stream;
mod transforms;

pub(crate) use self::protocol::{Batches, Consumer, Producer, Transform, slices};
pub(crate) use self::rows::{Pipeline, in_order};
pub(crate) use self::run::Run;
pub(crate) use self::split::{fitting_ranges, fitting_slices, gathered_ranges, is_costly_to_gather, row_sizes};
pub(crate) use self::stream::BatchStream;
pub(crate) use self::transforms::{ExpandWeights, Filter};
