//! A pipeline's batches in order, computed only as they are asked for.

use std::collections::VecDeque;

use querna_expr::Batch;
use querna_source::{Result, Workers};

use crate::context::Context;
use crate::memory::{Reservation, columns_bytes};
use crate::pipeline::{Lane, Pipeline, Segment, Segments};

/// How far a morsel may run ahead of the reader. Most morsels end sooner, and so run wholly in parallel.
const ROWS_AHEAD: usize = 1 << 18;

/// The batches of a result, in order.
///
/// Work happens in waves, inside `next`: each thread takes a morsel some way forward. Nothing runs between calls, so
/// dropping a stream is all it takes to stop it.
pub struct Stream {
    context: Context,
    later: Segments,
    segment: Option<Segment>,
    /// How many of its morsels may be open at once, and the charge for them.
    width: Option<(usize, Reservation)>,
    /// Charged for the batches that wait for the reader.
    ahead: Reservation,
    /// How many morsels of `segment` have been handed out.
    started: usize,
    running: VecDeque<Morsel>,
    idle: Vec<Lane>,
    /// How many more rows the reader may want.
    wanted: usize,
}

struct Morsel {
    lane: Lane,
    unopened: Option<usize>,
    ready: VecDeque<Result<Batch>>,
    ended: bool,
    /// The size of a row, going by one recent batch.
    row_bytes: usize,
}

impl Stream {
    /// `wanted` keeps a small `LIMIT` from reading ahead.
    pub(crate) fn new(context: Context, pipeline: Pipeline, wanted: Option<usize>) -> Self {
        let (later, wanted) = (pipeline.into_segments(), wanted.unwrap_or(usize::MAX));
        let (ahead, running) = (context.reserve("a scan"), VecDeque::new());
        Self { context, later, segment: None, width: None, ahead, started: 0, running, idle: Vec::new(), wanted }
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.context.check_cancelled()?;
        loop {
            if let Some(batch) = self.running.front_mut().and_then(|morsel| morsel.ready.pop_front()) {
                return batch.inspect(|batch| self.wanted = self.wanted.saturating_sub(batch.rows)).map(Some);
            }
            match self.running.pop_front_if(|morsel| morsel.ended) {
                Some(morsel) => self.idle.push(morsel.lane),
                None if self.start_morsels()? => self.run_wave()?,
                None => return Ok(None),
            }
        }
    }

    /// Gives each thread a morsel, as far as there are any, and tells whether any is running.
    fn start_morsels(&mut self) -> Result<bool> {
        loop {
            // A small limit is usually met by the first morsel alone.
            let width = match self.width {
                Some((width, _)) if self.started > 0 || self.wanted >= ROWS_AHEAD => width,
                _ => 1,
            };
            while let Some(segment) =
                self.segment.as_ref().filter(|segment| self.running.len() < width && self.started < segment.morsels())
            {
                let lane = self.idle.pop().unwrap_or_else(|| segment.lane(&self.context));
                self.running.push_back(Morsel {
                    lane,
                    unopened: Some(self.started),
                    ready: VecDeque::new(),
                    ended: false,
                    row_bytes: 0,
                });
                self.started += 1;
            }
            if !self.running.is_empty() {
                return Ok(true);
            }
            self.end_segment();
            let Some(segment) = self.later.next().transpose()? else { return Ok(false) };
            self.width = Some(segment.width(&self.context));
            self.segment = Some(segment);
        }
    }

    fn end_segment(&mut self) {
        (self.segment, self.width, self.running, self.idle, self.started) = Default::default();
        self.ahead.claim(0);
    }

    fn run_wave(&mut self) -> Result<()> {
        let morsels = self.segment.as_ref().map_or(0, Segment::morsels);
        self.context.progress.report(self.started - self.running.len(), morsels);
        // Half of a share, since the reader may be an operator that is about to ask for its own.
        let (rows, bytes) = (self.wanted.clamp(1, ROWS_AHEAD), self.ahead.share() / 2 / self.running.len());
        let workers: &dyn Workers = &self.context.engine;
        workers.map(self.running.iter_mut().filter(|morsel| !morsel.ended), |morsel| {
            // An error waits its turn, so that one beyond a limit is never seen.
            if let Err(error) = morsel.fill(rows, bytes) {
                morsel.ready.push_back(Err(error));
                morsel.ended = true;
            }
            Ok(())
        })?;
        self.ahead.claim(self.running.iter().map(|morsel| morsel.ready_rows() * morsel.row_bytes).sum());
        Ok(())
    }
}

impl Morsel {
    fn ready_rows(&self) -> usize {
        self.ready.iter().flatten().map(|batch| batch.rows).sum()
    }

    /// Runs until so many rows or bytes are ready, and at least one batch.
    fn fill(&mut self, rows: usize, bytes: usize) -> Result<()> {
        if let Some(number) = self.unopened.take() {
            self.lane.open(number)?;
        }
        let mut ready = self.ready_rows();
        while ready < rows && ready * self.row_bytes <= bytes && !self.ended {
            match self.lane.next_batch()? {
                Some(batch) => {
                    if ready == 0 {
                        self.row_bytes = columns_bytes(&batch.columns).div_ceil(batch.rows);
                    }
                    ready += batch.rows;
                    self.ready.push_back(Ok(batch));
                }
                None => self.ended = true,
            }
        }
        Ok(())
    }
}

impl Iterator for Stream {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let end = |stream: &mut Self| {
            stream.later = Segments::default();
            stream.end_segment();
        };
        self.context.clone().guard(|| self.next_batch()).inspect_err(|_| end(self)).transpose()
    }
}
