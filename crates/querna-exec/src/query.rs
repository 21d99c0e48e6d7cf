//! One query, and the ways to run it.

use std::time::Instant;

use querna_expr::Batch;
use querna_plan::{Plan, PlanProperties};
use querna_source::{Result, Sink, Workers};

use crate::context::Context;
use crate::device::Placement;
use crate::explain::Profile;
use crate::pipeline::Pipeline;
use crate::planner::Planner;
use crate::pool::shared_time;
use crate::{Cancel, Engine, Progress, Stops, Stream, Warnings};

/// A query that has not started.
pub struct Query {
    context: Context,
    plan: Plan,
}

impl Query {
    pub(crate) fn new(engine: Engine, plan: Plan) -> Self {
        Self { context: Context::new(engine), plan }
    }

    /// Gives the query more ways to be stopped.
    pub fn stopped_by(mut self, stops: Stops) -> Self {
        self.context.stops = stops;
        self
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

    /// Makes the plan anew, in a way that stops at a checkpoint when the query is stopped.
    pub fn replanned(self, replan: impl FnOnce(Plan) -> Result<Plan>) -> Result<Self> {
        Ok(Self { plan: self.context.guard(|| replan(self.plan))?, context: self.context })
    }

    /// Computes the whole result, in order.
    pub fn collect(self) -> Result<Vec<Batch>> {
        self.context.guard(|| self.start(None)?.collect(&self.context, |_| Ok(())))
    }

    /// Runs the blocking operators, and computes the rest as it is read.
    pub fn stream(self) -> Result<Stream> {
        let pipeline = self.start(None)?;
        Ok(Stream::new(self.context, pipeline, None))
    }

    /// Streams the result into a sink, and gives the number of rows.
    pub fn write(self, sink: Box<dyn Sink>) -> Result<u64> {
        self.context.guard(|| crate::write::write(&self.context, self.start(None)?, sink))
    }

    /// The plan as text. With `analyze` it runs first, and each operator shows its rows and its time on all threads.
    pub fn explain(self, analyze: bool) -> Result<String> {
        let properties = PlanProperties::of(&self.plan);
        let (mut profile, placement) = (Profile::default(), Placement::choose(&self.context, &self.plan)?);
        let mut total = String::new();
        if analyze {
            let (began, shared_before) = (Instant::now(), shared_time());
            let pipeline = self.start(Some(&mut profile))?;
            self.context.guard(|| pipeline.drive(&self.context, || Ok(()), |(), _, _| Ok(())))?;
            let [all, shared] = [began.elapsed(), shared_time() - shared_before].map(|time| time.as_secs_f64() * 1e3);
            total = format!("Ran in {all:.2} ms, of which {shared:.2} ms on several threads\n");
        }
        Ok(profile.render(&self.plan, &properties, &placement) + &total)
    }

    fn start(&self, profile: Option<&mut Profile>) -> Result<Pipeline> {
        self.context.guard(|| {
            let properties = PlanProperties::of(&self.plan);
            let placement = Placement::choose(&self.context, &self.plan)?;
            Planner::new(&self.context, &properties, placement, profile).whole(&self.plan)
        })
    }
}
