//! One query, and the ways to run it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use querna_expr::Batch;
use querna_plan::Plan;
use querna_source::{Error, Result, Sink, Workers};

use crate::cancel::{Cancel, Stops};
use crate::context::{Context, Progress, Warnings};
use crate::engine::{Backend, Engine};
use crate::execution::{self, Program};
use crate::explain::explain;
use crate::meter::Meter;
use crate::physical::{PhysicalPlan, lower};
use crate::pipeline::{BatchStream, Pipeline};
use crate::scheduler::{Clock, Depth};
use crate::{device, grid};

/// A query that has not started.
pub struct Query {
    context: Context,
    plan: Plan,
}

impl Engine {
    /// A query, not yet started, for a plan that [`querna_plan::prepare`] gave.
    pub fn query(&self, prepared: Plan) -> Query {
        Query { context: Context::new(self.clone(), execution::stream), plan: prepared }
    }
}

impl Query {
    /// Gives the query more ways to be stopped.
    pub fn stopped_by(self, stops: Stops) -> Self {
        Self { context: self.context.stopped_by(stops), ..self }
    }

    /// What it is to run.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// A handle that stops this query.
    pub fn cancel_handle(&self) -> Cancel {
        self.context.cancel.clone()
    }

    /// Where this query's warnings will arrive.
    pub fn warnings(&self) -> Warnings {
        self.context.warnings.clone()
    }

    /// Where this query tells how far it has got.
    pub fn progress(&self) -> Progress {
        self.context.progress.clone()
    }

    /// The query's threads, for work on its result that should stop when it is stopped.
    pub fn workers(&self) -> impl Workers + use<> {
        self.context.clone()
    }

    /// Runs other work in the query's place: on its threads, and stopped when it is stopped.
    pub fn lend_workers<T>(self, work: impl FnOnce(&dyn Workers) -> Result<T>) -> Result<T> {
        self.context.guard(|| work(&self.context))
    }

    /// Makes the plan anew, in a way that stops at a checkpoint when the query is stopped.
    pub fn replanned(self, replan: impl FnOnce(Plan) -> Result<Plan>) -> Result<Self> {
        Ok(Self { plan: self.context.guard(|| replan(self.plan))?, context: self.context })
    }

    /// Computes the whole result, in order.
    pub fn collect(self) -> Result<Vec<Batch>> {
        self.context.guard(|| self.start()?.collect_result(&self.context))
    }

    /// Likewise, but fails as soon as the result outgrows the memory limit. The error names `operator`.
    pub fn collect_within_limit(self, operator: &'static str) -> Result<Vec<Batch>> {
        let memory = self.context.reserve(operator);
        // Rows that are constant or coded are to be held one by one.
        let hold = |batch: Batch| memory.grow(querna_expr::size::of_values(&batch.columns)).map(|()| batch);
        self.stream()?.map(|batch| hold(batch?)).filter(|batch| !matches!(batch, Ok(Batch { rows: 0, .. }))).collect()
    }

    /// Runs the blocking operators, and computes the rest as it is read.
    pub fn stream(self) -> Result<ResultStream> {
        let pipeline = self.context.guard(|| self.start())?;
        let batches = BatchStream::cancelling(self.context.clone(), pipeline, None);
        Ok(ResultStream { context: self.context, batches: Some(batches) })
    }

    /// Streams the result into a sink, and gives the number of rows.
    pub fn write(self, mut sink: Box<dyn Sink>) -> Result<u64> {
        self.context.guard(|| {
            if sink.takes_grid()
                && let Some(rows) = crate::write::write_grid(&self.context, &self.plan, &mut *sink)?
            {
                return sink.finish(&self.context).map(|()| rows);
            }
            crate::write::write(&self.context, self.start()?, sink)
        })
    }

    /// The physical plan as text. With `analyze` it runs first, and each operator shows its rows and its time on all
    /// threads.
    pub fn explain(self, analyze: bool) -> Result<String> {
        let program = self.context.guard(|| self.program(analyze))?;
        if !analyze {
            return Ok(explain(&self.context, &program.plan, &[]));
        }
        let (context, began) = (Context { clock: Clock::measuring(), ..self.context }, Instant::now());
        let run = || program.rows(&context, PhysicalPlan::ROOT)?.discard(&context);
        let (outcome, depth) = context.clock.task(Depth::default(), || context.guard(run));
        outcome?;
        let times = [began.elapsed(), context.clock.work(), Duration::from(depth)];
        let [all, work, path] = times.map(|time| time.as_secs_f64() * 1e3);
        let total = format!("Ran in {all:.2} ms: {work:.2} ms of work, with a critical path of {path:.2} ms\n");
        Ok(explain(&context, &program.plan, &program.meters) + &total)
    }

    fn program(&self, is_metered: bool) -> Result<Program> {
        let mut plan = lower(&self.plan)?;
        if self.context.settings().backend != Backend::Cpu {
            device::place(&self.context, &mut plan)?;
        }
        let meters: Arc<[Meter]> = plan.nodes.iter().filter(|_| is_metered).map(|_| Meter::on()).collect();
        grid::place(&self.context, &mut plan, &meters);
        let mut program = Program::new(plan);
        program.meters = meters;
        Ok(program)
    }

    fn start(&self) -> Result<Pipeline> {
        self.program(false)?.rows(&self.context, PhysicalPlan::ROOT)
    }
}

/// The batches of a result, in order. Other threads compute a few ahead, and stop when it is dropped.
pub struct ResultStream {
    context: Context,
    /// `None` once it has been found in a forked process.
    batches: Option<BatchStream>,
}

impl ResultStream {
    /// The threads that were at work on it did not come along, so a forked child can neither read nor stop it.
    fn disown_if_inherited(&mut self) -> Result<()> {
        if self.batches.is_some() && self.context.queue.is_inherited() {
            std::mem::forget(self.batches.take());
            return Err(Error::unsupported("reading a stream that was started before the process forked"));
        }
        Ok(())
    }
}

impl Iterator for ResultStream {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.disown_if_inherited() {
            Ok(()) => self.batches.as_mut()?.next(),
            Err(error) => Some(Err(error)),
        }
    }
}

impl Drop for ResultStream {
    fn drop(&mut self) {
        let _ = self.disown_if_inherited();
    }
}
