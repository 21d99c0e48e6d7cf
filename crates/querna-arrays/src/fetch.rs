//! Reads stored chunks, and has those of a remote array fetched before they are needed.

use std::io;
use std::sync::Arc;
use std::task::{Poll, Waker};

use arrow::array::ArrayRef;
use querna_files::{Extent, ReadAhead, guarded};

use crate::error::{Result, fault};
use crate::indices::Indices;
use crate::model::{Array, StoredChunk};

/// The places of an array's stored chunks in a queue. Chunks that are not in it are fetched when they are read.
#[derive(Default)]
pub(crate) struct Tickets(Option<(Arc<ReadAhead>, Vec<Option<usize>>)>);

impl Tickets {
    /// Queues the remote ones among `stored`, which will be read in the order of `key`.
    pub fn new<K: Ord>(stored: &[StoredChunk], queue: &Arc<ReadAhead>, key: impl Fn(&StoredChunk) -> K) -> Self {
        let remote = stored.iter().enumerate().filter_map(|(number, chunk)| Some((number, chunk.remote.as_deref()?)));
        let mut remote: Vec<(usize, &Extent)> = remote.collect();
        if remote.is_empty() {
            return Self::default();
        }
        remote.sort_by_cached_key(|(number, _)| key(&stored[*number]));
        let mut tickets = vec![None; stored.len()];
        for (ticket, (number, _)) in queue.plan(remote.iter().map(|(_, extent)| (*extent).clone())).zip(&remote) {
            tickets[*number] = Some(ticket);
        }
        Self(Some((queue.clone(), tickets)))
    }

    /// Whether any chunk is queued.
    pub fn has_any(&self) -> bool {
        self.0.is_some()
    }

    /// Starts the requests for the chunks with these numbers. It is ready once they can be fetched with no wait.
    pub fn poll(&self, numbers: &[usize], waker: &Waker) -> Poll<()> {
        let Some((queue, tickets)) = &self.0 else { return Poll::Ready(()) };
        queue.poll(numbers.iter().filter_map(|&number| tickets[number]), waker)
    }

    /// Says that any of these chunks that were polled and not fetched need not be held.
    pub fn pass_over(&self, numbers: &[usize]) {
        if let Some((queue, tickets)) = &self.0 {
            queue.pass_over(numbers.iter().filter_map(|&number| tickets[number]));
        }
    }

    /// The bytes of the chunk with this number, unless its server has none.
    pub fn fetch(&self, number: usize, extent: &Extent) -> io::Result<Option<Vec<u8>>> {
        match self.0.as_ref().and_then(|(queue, tickets)| Some((queue, tickets[number]?))) {
            Some((queue, ticket)) => queue.take(ticket),
            None => extent.fetch(),
        }
    }
}

impl Array {
    /// Decodes one of the `stored` chunks, unless it turns out to be absent. The result reaches at least to the chunk's
    /// last cell inside the array.
    pub fn read_chunk(&self, stored: &[StoredChunk], number: usize, tickets: &Tickets) -> Result<Option<ArrayRef>> {
        self.read_numbered(&stored[number], number, tickets)
    }

    /// [`Self::read_chunk`] for a reader of only the indices that `selection` has along each axis. Other cells may be zeros.
    pub fn read_selected(
        &self,
        stored: &[StoredChunk],
        number: usize,
        tickets: &Tickets,
        selection: &[Indices],
    ) -> Result<Option<ArrayRef>> {
        let needed = self.needed_cells(&stored[number].position, selection).map(Vec::into_boxed_slice);
        self.read_numbered(&StoredChunk { needed, ..stored[number].clone() }, number, tickets)
    }

    fn read_numbered(&self, chunk: &StoredChunk, number: usize, tickets: &Tickets) -> Result<Option<ArrayRef>> {
        let failed = |fault| self.chunk_error(chunk, fault);
        let fetched = chunk.remote.as_ref().map(|extent| tickets.fetch(number, extent));
        let fetched = match fetched.transpose().map_err(|error| failed(error.into()))? {
            Some(None) if !self.chunks.is_indexed() => return Ok(None),
            fetched => fetched.flatten(),
        };
        let cells = guarded(|| self.chunks.read(chunk, fetched, &self.element)).map_err(failed)?;
        let last: usize =
            self.axes.iter().zip(self.extent(chunk)).map(|(axis, len)| len.saturating_sub(1) * axis.stride).sum();
        if cells.len() <= last {
            return Err(self.chunk_error(chunk, fault!("it holds only {} cells", cells.len())));
        }
        Ok(Some(cells))
    }
}
