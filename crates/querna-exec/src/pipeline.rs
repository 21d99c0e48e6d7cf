//! Pipelines: a producer of independent morsels, and the steps that each batch is pushed through.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use querna_expr::{Batch, Expr, Symbol};
use querna_source::{Result, Workers};

use crate::context::Context;
use crate::engine::contain_panic;
use crate::explain::Meter;
use crate::memory::Reservation;
use crate::steps::{Count, Pick, Project, as_columns, positions};

/// The batches of one morsel.
pub(crate) type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// The start of a pipeline.
pub(crate) trait Producer: Send + Sync {
    fn morsels(&self) -> usize;

    /// The morsel to read in each turn, for a consumer that takes them in any order.
    fn morsel_in_turn(&self, turn: usize) -> usize {
        turn
    }

    /// Starts on a morsel. Each is opened at most once, on the thread that will read it.
    fn open(self: Arc<Self>, morsel: usize) -> Result<Batches>;

    /// About the most bytes that an open morsel holds.
    fn morsel_bytes(&self) -> usize {
        0
    }
}

/// Cuts a batch of any length into slices of at most `batch_rows` rows.
pub(crate) fn slices(batch: Batch, batch_rows: usize) -> impl Iterator<Item = Batch> + Send {
    (0..batch.rows).step_by(batch_rows).map(move |start| batch.slice(start, batch_rows.min(batch.rows - start)))
}

/// A streaming operator.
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

/// Rows that have not been computed yet.
pub(crate) struct Pipeline {
    /// What the columns of each batch are.
    pub(crate) columns: Vec<Symbol>,
    /// They run one after another: the sides of a union, or a join's pairs and then its unpaired rows.
    segments: Segments,
}

#[derive(Default)]
pub(crate) struct Segments(VecDeque<Segment<Origin>>);

pub(crate) struct Segment<P = Arc<dyn Producer>> {
    producer: (P, Option<Meter>),
    steps: Vec<(Box<dyn Transform>, Option<Meter>)>,
}

enum Origin {
    Ready(Arc<dyn Producer>),
    Deferred(Box<dyn FnOnce() -> Result<Pipeline> + Send>),
}

impl Pipeline {
    pub(crate) fn new(columns: Vec<Symbol>, producer: impl Producer + 'static) -> Self {
        Self::starting(columns, Origin::Ready(Arc::new(producer)))
    }

    /// A pipeline that is made only when its turn comes, and what came before it has freed its memory.
    pub(crate) fn deferred(columns: Vec<Symbol>, make: impl FnOnce() -> Result<Self> + Send + 'static) -> Self {
        Self::starting(columns, Origin::Deferred(Box::new(make)))
    }

    fn starting(columns: Vec<Symbol>, origin: Origin) -> Self {
        Self { columns, segments: Segments([Segment { producer: (origin, None), steps: Vec::new() }].into()) }
    }

    pub(crate) fn empty(columns: Vec<Symbol>) -> Self {
        Self { columns, segments: Segments::default() }
    }

    /// Adds a step that gives `columns`.
    pub(crate) fn then(mut self, columns: Vec<Symbol>, step: impl Transform + 'static) -> Self {
        let mut segments = self.segments.0.iter_mut();
        let last = segments.next_back();
        segments.for_each(|segment| segment.steps.push((step.fork(), None)));
        if let Some(last) = last {
            last.steps.push((Box::new(step), None));
        }
        Self { columns, ..self }
    }

    /// Adds the rows of `other`, whose columns match by position. It starts only when this has ended.
    pub(crate) fn chain(mut self, other: Self) -> Self {
        self.segments.0.extend(other.segments.0);
        self
    }

    /// Computes `columns` and drops all others.
    pub(crate) fn project(self, columns: impl IntoIterator<Item = (Symbol, Expr)>) -> Result<Self> {
        let (columns, exprs): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        if exprs.iter().map(Expr::as_column).eq(self.columns.iter().map(Some)) {
            return Ok(Self { columns, ..self });
        }
        if let Some(picked) = as_columns(&exprs) {
            let step = Pick(positions(&picked, &self.columns)?);
            return Ok(self.then(columns, step));
        }
        let step = Project::new(&exprs, &self.columns)?;
        Ok(self.then(columns, step))
    }

    /// Gives one column for each expression, for a consumer that knows them by position.
    pub(crate) fn compute<'a>(self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Self> {
        self.project(exprs.into_iter().map(|expr| (Symbol::new("", expr.data_type.clone()), expr.clone())))
    }

    /// Gives exactly these columns, in this order.
    pub(crate) fn select(self, columns: &[Symbol]) -> Result<Self> {
        if self.columns == columns {
            return Ok(self);
        }
        self.project(columns.iter().map(|symbol| (symbol.clone(), Expr::column(symbol))))
    }

    /// Counts the rows so far, and the time of whatever no other meter has claimed.
    pub(crate) fn metered(self, meter: &Meter) -> Self {
        let columns = self.columns.clone();
        let mut counted = self.then(columns, Count(meter.clone()));
        for Segment { producer, steps } in &mut counted.segments.0 {
            for claim in steps.iter_mut().map(|(_, claim)| claim).chain([&mut producer.1]) {
                claim.get_or_insert_with(|| meter.clone());
            }
        }
        counted
    }

    pub(crate) fn into_segments(self) -> Segments {
        self.segments
    }

    /// Runs to the end on all threads. Each has a state from `start`, and gives `consume` its batches, none empty,
    /// with the number of their morsel. Those numbers order the rows. There is always at least one state.
    pub(crate) fn drive<S: Send>(
        self,
        context: &Context,
        start: impl Fn() -> Result<S> + Sync,
        consume: impl Fn(&mut S, usize, Batch) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        // A state may be large, so its own thread makes it.
        let mut states = vec![None];
        let mut earlier_morsels = 0;
        for segment in self.segments {
            let segment = segment?;
            let (morsels, next, done) = (segment.morsels(), AtomicUsize::new(0), AtomicUsize::new(0));
            context.progress.report(0, morsels);
            let (width, _buffers) = segment.width(context);
            states.resize_with(width.max(states.len()), || None);
            let work = |slot: &mut Option<S>| {
                let state = match slot {
                    Some(state) => state,
                    None => slot.insert(start()?),
                };
                let mut lane = segment.lane(context);
                while let Some(turn) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&turn| turn < morsels) {
                    let morsel = segment.producer.0.morsel_in_turn(turn);
                    lane.open(morsel)?;
                    while let Some(batch) = lane.next_batch()? {
                        context.meter.time(|| consume(state, earlier_morsels + morsel, batch))?;
                    }
                    context.progress.report(done.fetch_add(1, Ordering::Relaxed) + 1, morsels);
                }
                Ok(())
            };
            let stop_others = |_: &_| next.store(morsels, Ordering::Relaxed);
            let workers: &dyn Workers = &context.engine;
            workers.map(states.iter_mut().take(width), |state| work(state).inspect_err(stop_others))?;
            earlier_morsels += morsels;
        }
        states.into_iter().map(|state| state.map_or_else(&start, Ok)).collect()
    }

    /// All batches in order. `keep` sees each one first, on the thread that made it.
    pub(crate) fn collect(self, context: &Context, keep: impl Fn(&Batch) -> Result<()> + Sync) -> Result<Vec<Batch>> {
        let consume = |batches: &mut Vec<_>, morsel, batch| keep(&batch).map(|()| batches.push((morsel, batch)));
        let mut batches: Vec<_> = self.drive(context, || Ok(Vec::new()), consume)?.into_iter().flatten().collect();
        batches.sort_by_key(|&(morsel, _)| morsel);
        Ok(batches.into_iter().map(|(_, batch)| batch).collect())
    }
}

impl Iterator for Segments {
    type Item = Result<Segment>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Segment { producer: (origin, meter), steps } = self.0.pop_front()?;
            let made = match origin {
                Origin::Ready(producer) => return Some(Ok(Segment { producer: (producer, meter), steps })),
                Origin::Deferred(make) => contain_panic(make),
            };
            match made {
                Ok(made) => made.segments.0.into_iter().rev().for_each(|mut segment| {
                    segment.steps.extend(steps.iter().map(|(step, meter)| (step.fork(), meter.clone())));
                    self.0.push_front(segment);
                }),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

impl Segment {
    pub(crate) fn morsels(&self) -> usize {
        self.producer.0.morsels()
    }

    /// How many morsels may be open at once, and the charge for their buffers.
    pub(crate) fn width(&self, context: &Context) -> (usize, Reservation) {
        let mut buffers = context.reserve("a scan");
        (buffers.admit(self.morsels().min(context.threads()), self.producer.0.morsel_bytes()), buffers)
    }

    pub(crate) fn lane(&self, context: &Context) -> Lane {
        Lane {
            context: Context { meter: self.producer.1.clone().unwrap_or_default(), ..context.clone() },
            producer: self.producer.0.clone(),
            batches: Box::new(std::iter::empty()),
            steps: self.steps.iter().map(|(step, meter)| (step.fork(), meter.clone().unwrap_or_default())).collect(),
        }
    }
}

/// One thread's copy of a segment. It can pause after any batch, so a stream holds no thread while nobody reads it.
pub(crate) struct Lane {
    context: Context,
    producer: Arc<dyn Producer>,
    batches: Batches,
    steps: Vec<(Box<dyn Transform>, Meter)>,
}

impl Lane {
    pub(crate) fn open(&mut self, morsel: usize) -> Result<()> {
        self.batches = self.context.meter.time(|| self.producer.clone().open(morsel))?;
        Ok(())
    }

    /// The next batch of the open morsel that has any rows.
    pub(crate) fn next_batch(&mut self) -> Result<Option<Batch>> {
        while let Some((first_step, mut batch)) = self.next_input()? {
            for (step, meter) in &mut self.steps[first_step..] {
                if batch.rows > 0 {
                    batch = meter.time(|| step.push(batch))?;
                }
            }
            if batch.rows > 0 {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    /// A batch from the last step that has output left, or else the producer, and the step that it goes to.
    fn next_input(&mut self) -> Result<Option<(usize, Batch)>> {
        self.context.check_cancelled()?;
        for (index, (step, meter)) in self.steps.iter_mut().enumerate().rev() {
            if let Some(batch) = meter.time(|| step.resume())? {
                return Ok(Some((index + 1, batch)));
            }
        }
        Ok(self.context.meter.time(|| self.batches.next()).transpose()?.map(|batch| (0, batch)))
    }
}
