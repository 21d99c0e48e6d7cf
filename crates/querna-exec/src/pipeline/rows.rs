//! How a pipeline is put together.

use std::sync::Arc;

use querna_expr::{Batch, Evaluator, Expr, Symbol};
use querna_source::Result;

use super::protocol::{Batches, Consumer, Producer, Transform};
use super::run::Run;
use super::segment::{Origin, Segment, Transforms};
use super::split;
use super::transforms::{Count, Pick, Project};
use crate::columns::{as_columns, positions};
use crate::context::Context;
use crate::memory::ResultMemory;
use crate::meter::Meter;

/// Rows that have not been computed yet.
pub(crate) struct Pipeline {
    /// What the columns of each batch are.
    pub(crate) columns: Vec<Symbol>,
    /// In the order of their rows.
    pub(super) segments: Vec<Segment>,
}

impl Pipeline {
    pub(crate) fn new(columns: Vec<Symbol>, producer: impl Producer + 'static) -> Self {
        Self::starting(columns, Origin::Ready(Arc::new(producer)))
    }

    /// Batches that are in memory, as a morsel each.
    pub(crate) fn of(columns: Vec<Symbol>, batches: Vec<Batch>) -> Self {
        Self::new(columns, InMemory(batches))
    }

    /// A pipeline that a task makes when its turn comes. That task may run other pipelines first.
    pub(crate) fn deferred(columns: Vec<Symbol>, make: impl FnOnce() -> Result<Self> + Send + 'static) -> Self {
        Self::starting(columns, Origin::Deferred(Box::new(|| Ok(make()?.segments))))
    }

    fn starting(columns: Vec<Symbol>, origin: Origin) -> Self {
        Self {
            columns,
            segments: vec![Segment { origin, waits: false, meter: None, transforms: Transforms::default() }],
        }
    }

    pub(crate) fn empty(columns: Vec<Symbol>) -> Self {
        Self { columns, segments: Vec::new() }
    }

    /// Adds a transform that gives `columns`.
    pub(crate) fn then(mut self, columns: Vec<Symbol>, transform: impl Transform + 'static) -> Self {
        if let Some((last, others)) = self.segments.split_last_mut() {
            others.iter_mut().for_each(|segment| segment.transforms.0.push((transform.fork(), None)));
            last.transforms.0.push((Box::new(transform), None));
        }
        Self { columns, ..self }
    }

    /// Adds the rows of `other`, whose columns match by position. Both may run at once.
    pub(crate) fn beside(mut self, other: Self) -> Self {
        self.segments.extend(other.segments);
        self
    }

    /// As [`Self::beside`], but `other` starts only when this has ended and freed its memory.
    pub(crate) fn chain(self, mut other: Self) -> Self {
        if let Some(first) = other.segments.first_mut() {
            first.waits = true;
        }
        self.beside(other)
    }

    /// Computes `columns` and drops all others.
    pub(crate) fn project(self, columns: impl IntoIterator<Item = (Symbol, Expr)>) -> Result<Self> {
        let (columns, exprs): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let only_renames = exprs.iter().map(Expr::as_column).eq(self.columns.iter().map(Some));
        if only_renames {
            return Ok(Self { columns, ..self });
        }
        if let Some(picked) = as_columns(&exprs) {
            let pick = Pick(positions(&picked, &self.columns)?);
            return Ok(self.then(columns, pick));
        }
        let evaluator = Evaluator::new(&exprs, &self.columns)?;
        Ok(self.bounded_for(&evaluator).then(columns, Project(evaluator)))
    }

    /// Splits the batches whose texts or lists are too long for their number of rows.
    pub(crate) fn bounded(self) -> Self {
        let split = split::by_size(&self.columns);
        self.then_split(split)
    }

    /// Splits the batches from which `evaluator` would make too much.
    pub(crate) fn bounded_for(self, evaluator: &Evaluator) -> Self {
        self.then_split(split::by_results(evaluator))
    }

    fn then_split(self, split: Option<impl Transform + 'static>) -> Self {
        let Some(split) = split else { return self };
        let columns = self.columns.clone();
        self.then(columns, split)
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
        if !meter.is_on() {
            return self;
        }
        let columns = self.columns.clone();
        let mut counted = self.then(columns, Count(meter.clone()));
        for segment in &mut counted.segments {
            let of_transforms = segment.transforms.0.iter_mut().map(|(_, claim)| claim);
            for claim in of_transforms.chain([&mut segment.meter]) {
                claim.get_or_insert_with(|| meter.clone());
            }
        }
        counted
    }

    /// Ends the pipeline in a consumer. Nothing runs yet.
    pub(crate) fn feed<C: Consumer>(self, context: &Context, consumer: C) -> Run<C::Output> {
        Run::new(context, self.segments, consumer)
    }

    /// Runs to the end, and gives all batches in order.
    pub(crate) fn collect(self, context: &Context) -> Result<Vec<Batch>> {
        self.feed(context, Collect).wait(context)
    }

    /// As [`Self::collect`], for batches that outlive the query.
    pub(crate) fn collect_result(self, context: &Context) -> Result<Vec<Batch>> {
        self.feed(context, CollectResult(context.clone())).wait(context)
    }

    /// Runs to the end, and keeps nothing.
    pub(crate) fn discard(self, context: &Context) -> Result<()> {
        self.feed(context, Discard).wait(context)
    }
}

struct InMemory(Vec<Batch>);

impl Producer for InMemory {
    fn morsels(&self) -> usize {
        self.0.len()
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Batches> {
        Ok(Box::new(std::iter::once(Ok(self.0[morsel].clone()))))
    }
}

struct Collect;

impl Consumer for Collect {
    type Local = Vec<(usize, Batch)>;
    type Output = Vec<Batch>;

    fn start(&self) -> Result<Self::Local> {
        Ok(Vec::new())
    }

    fn consume(&self, local: &mut Self::Local, morsel: usize, batch: Batch) -> Result<()> {
        local.push((morsel, batch));
        Ok(())
    }

    fn finish(&self, locals: Vec<Self::Local>) -> Result<Vec<Batch>> {
        Ok(in_order(locals))
    }
}

struct CollectResult(Context);

impl Consumer for CollectResult {
    type Local = (Vec<(usize, Batch)>, ResultMemory);
    type Output = Vec<Batch>;

    fn start(&self) -> Result<Self::Local> {
        Ok((Vec::new(), ResultMemory::new(self.0.account.clone(), self.0.threads())))
    }

    fn consume(&self, (batches, memory): &mut Self::Local, morsel: usize, batch: Batch) -> Result<()> {
        batches.push((morsel, memory.keep(batch)?));
        Ok(())
    }

    fn finish(&self, locals: Vec<Self::Local>) -> Result<Vec<Batch>> {
        Ok(in_order(locals.into_iter().map(|(batches, _)| batches).collect()))
    }
}

struct Discard;

impl Consumer for Discard {
    type Local = ();
    type Output = ();

    fn start(&self) -> Result<()> {
        Ok(())
    }

    fn consume(&self, (): &mut (), _: usize, _: Batch) -> Result<()> {
        Ok(())
    }

    fn finish(&self, _: Vec<()>) -> Result<()> {
        Ok(())
    }
}

/// What the threads have kept of each morsel, in the order of the rows.
pub(crate) fn in_order<T>(locals: Vec<Vec<(usize, T)>>) -> Vec<T> {
    let mut all: Vec<_> = locals.into_iter().flatten().collect();
    all.sort_by_key(|&(morsel, _)| morsel);
    all.into_iter().map(|(_, kept)| kept).collect()
}
