//! One producer with the transforms after it, and a thread's way through them.

use std::sync::Arc;

use querna_expr::Batch;
use querna_source::Result;

use super::protocol::{Batches, Producer, Transform};
use crate::meter::Meter;

/// A part of a pipeline: an arm of a union, say, or the unpaired rows of a join.
pub(super) struct Segment {
    pub(super) origin: Origin,
    /// Whether it starts only when all before it has ended.
    pub(super) waits: bool,
    pub(super) meter: Option<Meter>,
    pub(super) transforms: Transforms,
}

pub(super) enum Origin {
    Ready(Arc<dyn Producer>),
    /// A task that gives the segments to put in its place.
    Deferred(Expansion),
}

pub(super) type Expansion = Box<dyn FnOnce() -> Result<Vec<Segment>> + Send>;

/// Transforms in order, each with the meter of its operator.
#[derive(Default)]
pub(super) struct Transforms(pub(super) Vec<(Box<dyn Transform>, Option<Meter>)>);

impl Transforms {
    pub(super) fn fork(&self) -> Self {
        Self(self.0.iter().map(|(transform, meter)| (transform.fork(), meter.clone())).collect())
    }

    /// Takes the next batch, of a transform that has output left or else of the morsel, as far as it has any rows.
    pub(super) fn next(&mut self, morsel: &mut Batches, producer_meter: &Meter) -> Result<Option<Batch>> {
        let (first, mut batch) = match self.resume()? {
            Some(resumed) => resumed,
            None => match producer_meter.time(|| morsel.next()) {
                Some(batch) => (0, batch?),
                None => return Ok(None),
            },
        };
        for (transform, meter) in &mut self.0[first..] {
            if batch.rows == 0 {
                break;
            }
            batch = timed(meter, || transform.push(batch))?;
        }
        Ok(Some(batch))
    }

    /// A batch from the last transform that has output left, and the transform that it goes to.
    fn resume(&mut self) -> Result<Option<(usize, Batch)>> {
        for (index, (transform, meter)) in self.0.iter_mut().enumerate().rev() {
            if let Some(batch) = timed(meter, || transform.resume())? {
                return Ok(Some((index + 1, batch)));
            }
        }
        Ok(None)
    }
}

fn timed<T>(meter: &Option<Meter>, work: impl FnOnce() -> T) -> T {
    match meter {
        Some(meter) => meter.time(work),
        None => work(),
    }
}
