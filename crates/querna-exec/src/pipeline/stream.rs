//! A pipeline's batches in order, computed a little ahead of their reader.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use querna_expr::Batch;
use querna_source::Result;

use super::job::PipelineJob;
use super::protocol::{Consumer, Valve};
use super::rows::Pipeline;
use crate::context::Context;
use crate::memory::{Reservation, settle_waiting};
use crate::scheduler::{Depth, Priority, Ticket};

/// How far each thread may run ahead of the reader. Most morsels end sooner.
const ROWS_AHEAD: usize = 1 << 18;
/// The same in morsels, which bounds the work that a selective filter wastes if the reader stops.
const MORSELS_AHEAD: usize = 4;
/// About the same in batches.
const BATCHES_AHEAD: usize = 16;
/// The reader is soon back from a batch this small, so no thread is woken to go on meanwhile.
const FEW_BYTES: usize = 8 << 10;

/// The batches of a pipeline, in order. An error waits its turn, so that one beyond a limit is never seen.
///
/// Helpers fill a buffer while the reader is away, and pause when it is full. Dropping the stream stops them.
pub(crate) struct BatchStream {
    context: Context,
    /// `None` once the stream has ended.
    job: Option<Arc<PipelineJob<Buffer>>>,
    /// `None` until the first read.
    ticket: Option<Ticket>,
}

impl BatchStream {
    /// `wanted` is the most rows that will be read, if that is known.
    pub(crate) fn new(context: &Context, pipeline: Pipeline, wanted: Option<usize>) -> Self {
        Self::cancelling(context.child(), pipeline, wanted)
    }

    /// A stream that cancels `context` when it is dropped, and with it all work of the operators that were given it.
    pub(crate) fn cancelling(context: Context, pipeline: Pipeline, wanted: Option<usize>) -> Self {
        let buffer = Buffer::new(&context, wanted.unwrap_or(usize::MAX));
        let job = Arc::new(PipelineJob::new(context.clone(), pipeline.segments, buffer));
        Self { context, job: Some(job), ticket: None }
    }

    /// The next batch, if it has been computed already.
    pub(crate) fn next_ready(&mut self) -> Option<Batch> {
        let job = self.job.as_ref()?;
        let (batch, bytes, depth) = job.consumer.ahead.lock().pop()?;
        self.context.clock.follow(depth);
        if bytes > FEW_BYTES {
            job.recruit();
        }
        Some(batch)
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let Some(job) = self.job.clone() else { return Ok(None) };
        self.context.check_cancelled()?;
        let ticket = self.ticket.get_or_insert_with(|| {
            job.begin();
            self.context.queue.submit(job.clone(), Priority::Morsels)
        });
        let ahead = &job.consumer.ahead;
        ahead.lock().is_reader_waiting = true;
        self.context.clock.paused(|| ticket.work_until(&|| job.is_done() || ahead.lock().has_next()));
        match self.next_ready() {
            Some(batch) => Ok(Some(batch)),
            None => job.finish().map(|()| None),
        }
    }

    fn end(&mut self) {
        if self.job.as_ref().is_some_and(|job| !job.is_done()) {
            self.context.cancel.cancel();
        }
        (self.ticket, self.job) = (None, None);
    }
}

impl Iterator for BatchStream {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.next_batch();
        if !matches!(next, Ok(Some(_))) {
            self.end();
        }
        next.transpose()
    }
}

impl Drop for BatchStream {
    fn drop(&mut self) {
        self.end();
    }
}

struct Buffer {
    context: Context,
    ahead: Mutex<Ahead>,
    /// The most that a waiting batch may keep alive of pages that it hardly uses.
    uncopied_bytes: usize,
}

/// The batches that wait for the reader.
struct Ahead {
    /// The number of the morsel that the reader is at, which is the first of `morsels`.
    front: usize,
    morsels: VecDeque<Waiting>,
    rows: usize,
    bytes: usize,
    most_bytes: usize,
    memory: Reservation,
    /// How many more rows the reader may want.
    wanted: usize,
    is_reader_waiting: bool,
}

#[derive(Default)]
struct Waiting {
    /// Each with its bytes, and the depth at which it was made.
    batches: VecDeque<(Batch, usize, Depth)>,
    rows: usize,
    bytes: usize,
    has_ended: bool,
}

impl Buffer {
    fn new(context: &Context, wanted: usize) -> Self {
        let memory = context.reserve("a scan");
        // For the front morsel, and as much for the rest. The reader may be an operator that needs a share too.
        let most_bytes = memory.share() / 4;
        let morsels = VecDeque::new();
        let ahead =
            Ahead { front: 0, morsels, rows: 0, bytes: 0, most_bytes, memory, wanted, is_reader_waiting: false };
        let uncopied_bytes = most_bytes / (BATCHES_AHEAD * context.threads());
        Self { context: context.clone(), ahead: Mutex::new(ahead), uncopied_bytes }
    }
}

impl Ahead {
    fn of(&mut self, morsel: usize) -> &mut Waiting {
        let place = morsel - self.front;
        if place >= self.morsels.len() {
            self.morsels.resize_with(place + 1, Waiting::default);
        }
        &mut self.morsels[place]
    }

    fn has_next(&self) -> bool {
        self.morsels.front().is_some_and(|front| !front.batches.is_empty())
    }

    fn push(&mut self, morsel: usize, batch: Batch, bytes: usize, depth: Depth) {
        self.rows += batch.rows;
        self.bytes += bytes;
        self.memory.claim(self.bytes);
        let own = self.of(morsel);
        own.rows += batch.rows;
        own.bytes += bytes;
        own.batches.push_back((batch, bytes, depth));
    }

    fn pop(&mut self) -> Option<(Batch, usize, Depth)> {
        let front = self.morsels.front_mut()?;
        let (batch, bytes, depth) = front.batches.pop_front()?;
        front.rows -= batch.rows;
        front.bytes -= bytes;
        self.rows -= batch.rows;
        self.bytes -= bytes;
        self.memory.claim(self.bytes);
        self.wanted = self.wanted.saturating_sub(batch.rows);
        self.is_reader_waiting = false;
        self.pass_ended();
        Some((batch, bytes, depth))
    }

    fn pass_ended(&mut self) {
        while self.morsels.pop_front_if(|front| front.has_ended && front.batches.is_empty()).is_some() {
            self.front += 1;
        }
    }
}

impl Consumer for Buffer {
    type Local = ();
    type Output = ();

    fn start(&self) -> Result<()> {
        Ok(())
    }

    fn consume(&self, (): &mut (), morsel: usize, mut batch: Batch) -> Result<()> {
        let (bytes, depth) = (settle_waiting(&mut batch, self.uncopied_bytes), self.context.clock.now());
        self.ahead.lock().push(morsel, batch, bytes, depth);
        self.context.queue.notify();
        Ok(())
    }

    fn finish(&self, _: Vec<()>) -> Result<()> {
        Ok(())
    }

    fn valve(&self) -> Option<&dyn Valve> {
        Some(self)
    }
}

impl Valve for Buffer {
    fn has_room(&self, morsel: usize) -> bool {
        let (ahead, threads) = (self.ahead.lock(), self.context.threads());
        if morsel == ahead.front {
            let (rows, bytes) = ahead.morsels.front().map_or((0, 0), |front| (front.rows, front.bytes));
            let is_needed = rows == 0 && ahead.is_reader_waiting;
            return is_needed || rows < ahead.wanted.min(ROWS_AHEAD) && bytes < ahead.most_bytes;
        }
        // A small limit is usually met by the first morsel alone.
        let may_suffice = ahead.front == 0 && ahead.wanted < ROWS_AHEAD;
        !may_suffice
            && morsel < ahead.front + MORSELS_AHEAD * threads
            && ahead.rows < ahead.wanted.min(ROWS_AHEAD * threads)
            && ahead.bytes < ahead.most_bytes
    }

    fn is_waiting_for(&self, morsel: usize) -> bool {
        let ahead = self.ahead.lock();
        ahead.is_reader_waiting && ahead.front == morsel
    }

    fn end(&self, morsel: usize) {
        let mut ahead = self.ahead.lock();
        ahead.of(morsel).has_ended = true;
        ahead.pass_ended();
        drop(ahead);
        self.context.queue.notify();
    }
}
