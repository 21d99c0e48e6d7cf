//! A window over one partition that does not fit in memory.
//!
//! The rows are sorted onto disk, and each page of them is a morsel of the result. A page knows its places in the whole
//! partition, so ranks and frames come out as they do in memory, and a call reads whatever other rows it needs.

mod aggregates;
mod merged;
mod pages;

use std::sync::Arc;

use querna_expr::Symbol;
use querna_plan::{WindowCall, WindowFunction};
use querna_source::{Error, Result};

use self::aggregates::Method;
pub(super) use self::pages::Pages;
use super::layout::{Layout, Neighbours};
use super::{Prepared, WindowCalls, positional};
use crate::context::Context;
use crate::order::external::Divisible;
use crate::order::sort;
use crate::pipeline::{Batches, Pipeline, Producer, slices};
use crate::spill::Store;

/// `rows` are one partition, in any order.
pub(super) fn run(window: &WindowCalls, context: &Context, mut rows: Store) -> Result<Pipeline> {
    let order = &window.keys[window.partition.len()..];
    let mut methods = Vec::new();
    for (_, call) in &window.calls {
        let method = match &call.function {
            WindowFunction::Aggregate(aggregate) => Method::of(aggregate, &call.frame, !order.is_empty())?,
            _ => None,
        };
        if method.is_none() && matches!(call.function, WindowFunction::Aggregate(_) | WindowFunction::Ordered(_)) {
            let memory = rows.reserve_work(rows.rows() * window.index_bytes_per_row())?;
            return window.in_memory(context, rows, memory);
        }
        methods.push(method);
    }
    if u32::try_from(rows.rows()).is_err() {
        return Err(Error::unsupported("a window partition of more than 4 billion rows"));
    }
    if !order.is_empty() {
        let keys: Vec<_> = order.iter().map(|key| key.over(&rows.columns)).collect();
        let sorted = sort(context, rows.into_pipeline(context), &keys, None, None)?.wait(context)?;
        rows = Store::collect(context, sorted, "a window")?;
    }
    let needs_peers = window.calls.iter().any(|(_, call)| positional::needs_peers(call));
    let mut paged = Paged::new(Arc::new(Pages::new(context, rows, order)), needs_peers, window.kept.clone())?;
    let first = paged.layout(0)?;
    let prepare = |((symbol, call), method): (&(Symbol, WindowCall), Option<Method>)| match (&call.function, method) {
        (WindowFunction::Aggregate(aggregate), Some(method)) => {
            method.prepare(&paged.pages, &first, aggregate, &call.frame)
        }
        _ => positional::prepare(context, &first, call, symbol.data_type()),
    };
    paged.calls = window.calls.iter().zip(methods).map(prepare).collect::<Result<_>>()?;
    Ok(Pipeline::new(window.output.clone(), paged).bounded())
}

struct Paged {
    pages: Arc<Pages>,
    needs_peers: bool,
    neighbours: Vec<Neighbours>,
    kept: Vec<usize>,
    calls: Vec<Prepared>,
}

impl Paged {
    fn new(pages: Arc<Pages>, needs_peers: bool, kept: Vec<usize>) -> Result<Self> {
        let alone = Neighbours { start: 0, end: pages.table.rows() as u32, earlier_runs: 0 };
        let mut paged = Self { neighbours: vec![alone; pages.count()], pages, needs_peers, kept, calls: Vec::new() };
        if !needs_peers {
            return Ok(paged);
        }
        // How many runs of peers start on each page, and where the first and the last do.
        let starts = paged.pages.context.map(0..paged.pages.count(), |page| {
            let layout = paged.layout(page)?;
            let starts = layout.peers.inner_starts();
            Ok((starts.len(), starts.first().copied(), starts.last().copied()))
        })?;
        for page in 1..starts.len() {
            let (before, (count, _, last)) = (paged.neighbours[page - 1], starts[page - 1]);
            paged.neighbours[page].start = last.unwrap_or(before.start);
            paged.neighbours[page].earlier_runs = before.earlier_runs + count;
        }
        for page in (1..starts.len()).rev() {
            paged.neighbours[page - 1].end = starts[page].1.unwrap_or(paged.neighbours[page].end);
        }
        Ok(paged)
    }

    /// A page's rows and the one before them, which shows whether the first starts a run of peers.
    fn layout(&self, page: usize) -> Result<Layout> {
        let places = self.pages.places(page);
        let first = places.start.saturating_sub(1);
        let layout = self.pages.layout(first..places.end, self.needs_peers)?;
        Ok(layout.within(self.pages.clone(), self.pages.table.rows(), first, self.neighbours[page]))
    }
}

impl Producer for Paged {
    fn morsels(&self) -> usize {
        self.pages.count()
    }

    fn open(self: Arc<Self>, page: usize) -> Result<Batches> {
        let batch = self.layout(page)?.results(&self.kept, &self.calls, self.pages.places(page))?;
        Ok(Box::new(slices(batch, self.pages.context.settings().batch_rows).map(Ok)))
    }

    fn morsel_bytes(&self) -> usize {
        self.pages.working_bytes()
    }
}
