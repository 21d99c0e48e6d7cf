//! A grid's cells as plain rows, for a scan that has no [`Host`] to charge and so tells what its cursors hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Poll, Waker};

use querna_source::grid::{self, Charge, Grid, Host};
use querna_source::{Cursor, Error, Morsels, Result, ScanRequest, Serial, Workers};

/// With no grid there are no rows.
pub(super) fn scan(grid: Option<Arc<dyn Grid>>, request: &ScanRequest) -> Result<Arc<dyn Morsels>> {
    let (columns, tally) = (Vec::from_iter(0..request.columns.len()), Tally::default());
    let rows = grid.map(|grid| grid::rows(grid, &columns, None, false, request.batch_rows, &tally)).transpose()?;
    Ok(Arc::new(Measured { rows, bytes: tally.0.into_inner() }))
}

/// Adds up what a scan on one thread would charge.
#[derive(Default)]
struct Tally(AtomicUsize);

impl Workers for Tally {
    fn threads(&self) -> usize {
        1
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        Serial.run(tasks, task)
    }
}

impl Host for Tally {
    fn charge(&self, bytes: usize) -> Charge {
        self.0.fetch_add(bytes, Ordering::Relaxed);
        Box::new(())
    }
}

struct Measured {
    rows: Option<Arc<dyn Morsels>>,
    bytes: usize,
}

impl Morsels for Measured {
    fn count(&self) -> usize {
        self.rows.as_ref().map_or(0, |rows| rows.count())
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        self.rows.as_ref().map_or(Poll::Ready(()), |rows| rows.poll(morsel, waker))
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        self.rows.clone().ok_or_else(|| Error::internal("a scan of no rows was opened"))?.open(morsel)
    }

    fn cursor_bytes(&self) -> usize {
        self.bytes
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        self.rows.iter().flat_map(|rows| rows.counters()).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.rows.iter().flat_map(|rows| rows.warnings()).collect()
    }
}
