//! Rows that are kept for the caller, or for a table. No limit covers them, but the process must have room.

use std::sync::Arc;

use querna_expr::Batch;
use querna_source::Result;

use super::budget::Account;
use super::footprint::Footprint;

/// Up to this fraction of the free memory, a result saves the time of copying values out of larger buffers.
const UNCOPIED_FRACTION: usize = 16;

/// One thread's part of a result.
pub(crate) struct ResultMemory {
    account: Arc<Account>,
    footprint: Footprint,
    uncopied_room: usize,
}

impl ResultMemory {
    pub(crate) fn new(account: Arc<Account>, threads: usize) -> Self {
        let uncopied_room = account.room(0) / UNCOPIED_FRACTION / threads;
        Self { account, footprint: Footprint::default(), uncopied_room }
    }

    /// The batch to keep.
    pub(crate) fn keep(&mut self, batch: Batch) -> Result<Batch> {
        let keeping = self.footprint.plan(&batch, self.uncopied_room);
        self.uncopied_room = self.uncopied_room.saturating_sub(keeping.bytes);
        self.account.budget().admit_result(keeping.bytes)?;
        self.footprint.merge(keeping.shared);
        Ok(keeping.copies.apply(batch))
    }
}
