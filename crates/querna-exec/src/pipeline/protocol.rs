//! The three parts that operators play in a pipeline.

use std::sync::Arc;
use std::task::{Poll, Waker};

use querna_expr::Batch;
use querna_source::Result;

pub(crate) use crate::context::Batches;

/// The start of a pipeline: rows in morsels that threads read apart. Their order is that of the morsels.
pub(crate) trait Producer: Send + Sync {
    fn morsels(&self) -> usize;

    /// The morsel to read in each turn, for a consumer that takes them in any order.
    fn morsel_in_turn(&self, turn: usize) -> usize {
        turn
    }

    /// Whether a morsel can be read without waiting for a server. If not, `waker` is woken when it can.
    fn poll(&self, _morsel: usize, _waker: &Waker) -> Poll<()> {
        Poll::Ready(())
    }

    /// Starts on a morsel. Each is opened at most once, and may be paused after any batch.
    fn open(self: Arc<Self>, morsel: usize) -> Result<Batches>;

    /// About the most bytes that an open morsel holds.
    fn morsel_bytes(&self) -> usize {
        0
    }
}

/// An operator that streams.
pub(crate) trait Transform: Send + Sync {
    /// A copy for another thread.
    fn fork(&self) -> Box<dyn Transform>;

    /// The first output for a batch of at least one row. It may be empty, and then needs no columns.
    fn push(&mut self, batch: Batch) -> Result<Batch>;

    /// Further output for the last batch, until there is none.
    fn resume(&mut self) -> Result<Option<Batch>> {
        Ok(None)
    }
}

/// The end of a pipeline: an operator that needs all of its input.
pub(crate) trait Consumer: Send + Sync + 'static {
    /// What one thread at a time adds to. It gets whole morsels, in the producer's turns.
    type Local: Send;
    type Output;

    fn start(&self) -> Result<Self::Local>;

    /// Takes a batch that is not empty. The numbers of the morsels order the rows.
    fn consume(&self, local: &mut Self::Local, morsel: usize, batch: Batch) -> Result<()>;

    /// Takes at least one local state, once the input has ended.
    fn finish(&self, locals: Vec<Self::Local>) -> Result<Self::Output>;

    /// What holds the pipeline back, if its batches are used in order as they come.
    fn valve(&self) -> Option<&dyn Valve> {
        None
    }
}

/// Back-pressure from a reader.
pub(crate) trait Valve {
    /// Whether another batch of this morsel is welcome now.
    fn has_room(&self, morsel: usize) -> bool;

    /// Whether the reader has had all that comes before this morsel, and is waiting for more.
    fn is_waiting_for(&self, morsel: usize) -> bool;

    /// Notes that a morsel has given all of its batches.
    fn end(&self, morsel: usize);
}

/// Cuts a batch of any length into slices of at most `batch_rows` rows.
pub(crate) fn slices(batch: Batch, batch_rows: usize) -> impl Iterator<Item = Batch> + Send {
    (0..batch.rows).step_by(batch_rows).map(move |start| batch.slice(start, batch_rows.min(batch.rows - start)))
}
