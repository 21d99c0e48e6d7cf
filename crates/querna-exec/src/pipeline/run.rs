//! A pipeline with its consumer.

use std::sync::Arc;

use querna_source::Result;

use super::job::PipelineJob;
use super::protocol::Consumer;
use super::segment::Segment;
use crate::context::Context;
use crate::scheduler::{Job, Priority, Ticket};

/// A pipeline's job, whatever its consumer.
trait Progressing: Job {
    fn begin(&self);
    fn is_done(&self) -> bool;
}

impl<C: Consumer> Progressing for PipelineJob<C> {
    fn begin(&self) {
        self.begin();
    }

    fn is_done(&self) -> bool {
        self.is_done()
    }
}

/// Work that will give a `T`: the morsels of a pipeline, if there are any, and then a task that finishes.
#[must_use]
pub(crate) struct Run<T> {
    morsels: Option<Arc<dyn Progressing>>,
    ticket: Option<Ticket>,
    finish: Box<dyn FnOnce() -> Result<T> + Send>,
}

impl<T: 'static> Run<T> {
    pub(super) fn new(context: &Context, segments: Vec<Segment>, consumer: impl Consumer<Output = T>) -> Self {
        let job = Arc::new(PipelineJob::new(context.clone(), segments, consumer));
        Self { morsels: Some(job.clone()), ticket: None, finish: Box::new(move || job.finish()) }
    }

    /// A result that needs no input.
    pub(crate) fn ready(result: T) -> Self
    where
        T: Send,
    {
        Self { morsels: None, ticket: None, finish: Box::new(|| Ok(result)) }
    }

    /// Adds to the task that finishes.
    pub(crate) fn then<U>(self, next: impl FnOnce(T) -> Result<U> + Send + 'static) -> Run<U> {
        let Self { morsels, ticket, finish } = self;
        Run { morsels, ticket, finish: Box::new(move || next(finish()?)) }
    }

    /// Gives the morsels to the scheduler.
    pub(crate) fn submit(&mut self, context: &Context) {
        if let Some(job) = &self.morsels {
            job.begin();
            self.ticket = Some(context.queue.submit(job.clone(), Priority::Morsels));
        }
    }

    /// Whether only [`Self::finish`] is left.
    pub(crate) fn has_consumed(&self) -> bool {
        self.morsels.as_ref().is_none_or(|job| job.is_done())
    }

    pub(crate) fn finish(self) -> Result<T> {
        let Self { morsels, ticket, finish } = self;
        drop((ticket, morsels));
        finish()
    }

    /// Adds the work to the running query, and takes part in it until it is done.
    pub(crate) fn wait(mut self, context: &Context) -> Result<T> {
        self.submit(context);
        if let Some(ticket) = &self.ticket {
            context.clock.paused(|| ticket.work_until(&|| self.has_consumed()));
        }
        self.finish()
    }
}
