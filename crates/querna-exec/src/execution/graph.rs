//! Runs pipelines as soon as those before them have ended, as many at once as there are threads.
//!
//! The outcome is that of running them in order. So an error counts only when all earlier pipelines have ended, since
//! one of those may fail too, or show that the failed one is not needed.

use std::ops::Range;

use parking_lot::Mutex;
use querna_source::{Error, Result};

use crate::context::Context;
use crate::physical::PlannedPipeline;
use crate::pipeline::Run;
use crate::scheduler::{Depth, Job, Priority};

/// The later pipelines that one's result has made needless.
pub(super) type Needless = Range<usize>;

/// What the pipelines of a graph do.
pub(super) trait Pipelines: Sync {
    fn start(&self, context: &Context, pipeline: &PlannedPipeline) -> Result<Run<Needless>>;

    /// Whether it is worth waking a thread for.
    fn is_long(&self, pipeline: &PlannedPipeline) -> bool;
}

pub(super) fn run(context: &Context, planned: &[PlannedPipeline], pipelines: &dyn Pipelines) -> Result<()> {
    if planned.is_empty() {
        return Ok(());
    }
    let state = State {
        statuses: planned.iter().map(|_| Status::Waiting).collect(),
        active: Vec::new(),
        first_unended: 0,
        first_waiting: 0,
    };
    let graph = Graph { context, planned, pipelines, start: context.clock.now(), state: Mutex::new(state) };
    context.clock.paused(|| context.queue.run(&graph, Priority::Pipelines, &|| graph.is_done()));

    let State { statuses, first_unended, .. } = graph.state.into_inner();
    for (number, status) in statuses.into_iter().enumerate() {
        match status {
            Status::Ended(depth) => context.clock.follow(depth),
            Status::Failed(error) if number == first_unended => return Err(error),
            _ => return Err(Error::internal("a pipeline did not end")),
        }
    }
    Ok(())
}

struct Graph<'a> {
    context: &'a Context,
    planned: &'a [PlannedPipeline],
    pipelines: &'a dyn Pipelines,
    start: Depth,
    state: Mutex<State>,
}

struct State {
    statuses: Vec<Status>,
    active: Vec<Active>,
    first_unended: usize,
    first_waiting: usize,
}

enum Status {
    Waiting,
    Active,
    /// It has its result, or is needless.
    Ended(Depth),
    Failed(Error),
}

/// A pipeline that has started and not finished.
struct Active {
    number: usize,
    context: Context,
    /// `None` while a thread is starting or finishing it.
    run: Option<Run<Needless>>,
}

enum Task {
    Start(Depth),
    Finish(Run<Needless>),
}

impl State {
    fn has_failed(&self) -> bool {
        matches!(self.statuses.get(self.first_unended), Some(Status::Failed(_)))
    }

    /// Stops the pipelines in a range that have started.
    fn cancel(&self, numbers: &Range<usize>) {
        self.active
            .iter()
            .filter(|active| numbers.contains(&active.number))
            .for_each(|active| active.context.cancel.cancel());
    }
}

impl Graph<'_> {
    fn is_done(&self) -> bool {
        let state = self.state.lock();
        state.active.is_empty() && (state.first_unended == self.planned.len() || state.has_failed())
    }

    /// The pipelines that may start now, each with the depth at which it could have.
    fn ready<'a>(&'a self, state: &'a State) -> impl Iterator<Item = (usize, Depth)> + 'a {
        // Pipelines that run at once divide the memory, and would each spill what one alone could keep.
        let at_once = if self.context.account.is_short() { 1 } else { self.context.threads() };
        let room = if state.has_failed() { 0 } else { at_once.saturating_sub(state.active.len()) };
        let start_of = |number: usize| {
            self.planned[number].after.iter().try_fold(self.start, |start, &earlier| match state.statuses[earlier] {
                Status::Ended(end) => Some(start.max(end)),
                _ => None,
            })
        };
        let waiting = (state.first_waiting..self.planned.len())
            .filter(|&number| matches!(state.statuses[number], Status::Waiting));
        waiting.filter_map(move |number| Some((number, start_of(number)?))).take(room)
    }

    fn claim(&self) -> Option<(usize, Context, Task)> {
        let state = &mut *self.state.lock();
        for active in &mut state.active {
            if let Some(run) = active.run.take_if(|run| run.has_consumed()) {
                return Some((active.number, active.context.clone(), Task::Finish(run)));
            }
        }
        let mut ready: Vec<_> = self.ready(state).take(2).collect();
        self.context.queue.dice.shuffle(&mut ready);
        let &(number, start) = ready.first()?;
        if ready.get(1).is_some_and(|&(next, _)| self.pipelines.is_long(&self.planned[next])) {
            self.context.queue.recruit(1);
        }
        let context = self.context.child();
        state.statuses[number] = Status::Active;
        state.active.push(Active { number, context: context.clone(), run: None });
        while state.statuses.get(state.first_waiting).is_some_and(|status| !matches!(status, Status::Waiting)) {
            state.first_waiting += 1;
        }
        Some((number, context, Task::Start(start)))
    }

    fn start(&self, number: usize, context: &Context, start: Depth) {
        let (started, end) = context.clock.task(start, || {
            context.guard(|| {
                let mut run = self.pipelines.start(context, &self.planned[number])?;
                run.submit(context);
                Ok(run)
            })
        });
        match started {
            Ok(run) => {
                let mut state = self.state.lock();
                if let Some(active) = state.active.iter_mut().find(|active| active.number == number) {
                    active.run = Some(run);
                }
                // This thread may go back to an earlier pipeline, and stay there.
                if state.active.len() > 1 && self.pipelines.is_long(&self.planned[number]) {
                    self.context.queue.recruit(1);
                }
            }
            Err(error) => self.end(number, Err(error), end),
        }
    }

    fn end(&self, number: usize, outcome: Result<Needless>, depth: Depth) {
        let state = &mut *self.state.lock();
        state.active.retain(|active| active.number != number);
        // Otherwise it has been found needless meanwhile.
        if matches!(state.statuses[number], Status::Active) {
            state.statuses[number] = match outcome {
                Ok(needless) => {
                    state.cancel(&needless);
                    state.statuses[needless].fill_with(|| Status::Ended(depth));
                    Status::Ended(depth)
                }
                Err(error) => Status::Failed(error),
            };
        }
        while matches!(state.statuses.get(state.first_unended), Some(Status::Ended(_))) {
            state.first_unended += 1;
        }
        if state.has_failed() {
            state.cancel(&(0..self.planned.len()));
        }
    }
}

impl Job for Graph<'_> {
    fn work(&self, _: &dyn Fn() -> bool) -> bool {
        let Some((number, context, task)) = self.claim() else { return false };
        match task {
            Task::Start(start) => self.start(number, &context, start),
            Task::Finish(run) => {
                let (outcome, end) = context.clock.task(self.start, || context.guard(|| run.finish()));
                self.end(number, outcome, end);
            }
        }
        true
    }
}
