//! A pipeline at work: threads take its morsels, and push their batches through to its consumer.
//!
//! A morsel can be paused after any batch, and be taken up by another thread. So a helper can leave for another query,
//! and a stream holds no thread while nobody reads it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::task::Waker;

use parking_lot::Mutex;
use querna_source::{Error, Result};

use super::morsels::{ActiveSegment, Conditions, Morsel, MorselQueue, Ready};
use super::protocol::{Batches, Consumer};
use super::segment::{Expansion, Segment, Transforms};
use crate::context::Context;
use crate::scheduler::{Depth, Job, Stage, contain_panic};

/// Each thread that finds more work than it can take wakes this many, so all are awake after a few rounds.
const RECRUITS: usize = 2;

pub(super) struct PipelineJob<C: Consumer> {
    context: Context,
    pub(super) consumer: C,
    waker: Waker,
    state: Mutex<State<C::Local>>,
    /// The turn of the first morsel that has failed. Earlier ones go on, so that timing does not choose the error.
    failed_turn: AtomicUsize,
    is_done: AtomicBool,
    stage: Stage,
}

struct State<Local> {
    morsels: MorselQueue,
    /// How many tasks are running or paused.
    open: usize,
    paused: Vec<Lane<Local>>,
    spare_locals: Vec<Local>,
    failure: Option<Error>,
    /// The depth at which a morsel could start, and how many barriers that accounts for.
    start: (Depth, usize),
}

/// All that a thread needs to go on with a morsel.
struct Lane<Local> {
    segment: Arc<ActiveSegment>,
    morsel: Morsel,
    depth: Depth,
    /// These three are made by the thread that first needs them, so that it finds them in its cache.
    batches: Option<Batches>,
    transforms: Option<Transforms>,
    local: Option<Local>,
}

enum Task<Local> {
    Morsel(Lane<Local>),
    Expansion { expansion: Expansion, above: Transforms, turn: usize, depth: Depth },
}

/// Why a thread has stopped working on a morsel.
enum Halt {
    Ended,
    Paused,
    /// An earlier morsel has failed.
    Abandoned,
}

impl<C: Consumer> PipelineJob<C> {
    pub(super) fn new(context: Context, segments: Vec<Segment>, consumer: C) -> Self {
        let state = State {
            morsels: MorselQueue::new(segments),
            open: 0,
            paused: Vec::new(),
            spare_locals: Vec::new(),
            failure: None,
            start: (Depth::default(), 0),
        };
        Self {
            waker: context.queue.clone().into(),
            context,
            consumer,
            state: Mutex::new(state),
            failed_turn: AtomicUsize::new(usize::MAX),
            is_done: AtomicBool::new(false),
            stage: Stage::starting(Depth::default()),
        }
    }

    /// Notes that its tasks follow from what this thread has done so far.
    pub(super) fn begin(&self) {
        let now = self.context.clock.now();
        self.state.lock().start.0 = now;
        self.stage.extend(now);
    }

    pub(super) fn is_done(&self) -> bool {
        self.is_done.load(SeqCst)
    }

    /// The consumer's result, once the job is done.
    pub(super) fn finish(&self) -> Result<C::Output> {
        self.context.clock.follow(self.stage.end());
        let (failure, mut locals) = {
            let mut state = self.state.lock();
            (state.failure.take(), std::mem::take(&mut state.spare_locals))
        };
        if let Some(error) = failure {
            return Err(error);
        }
        if locals.is_empty() {
            locals.push(self.consumer.start()?);
        }
        self.consumer.finish(locals)
    }

    /// Wakes threads if there are tasks for them.
    pub(super) fn recruit(&self) {
        let has_ready = self.has_ready(&self.state.lock());
        if has_ready {
            self.context.queue.recruit(RECRUITS);
        }
    }

    fn conditions(&self, open: usize) -> Conditions<'_> {
        Conditions { context: &self.context, valve: self.consumer.valve(), waker: &self.waker, open }
    }

    fn has_ready(&self, state: &State<C::Local>) -> bool {
        state.paused.iter().any(|lane| self.may_resume(lane))
            || state.failure.is_none() && state.morsels.has_ready(&self.conditions(state.open))
    }

    /// One that is to be abandoned is resumed too, so that it is freed outside the lock.
    fn may_resume(&self, lane: &Lane<C::Local>) -> bool {
        self.is_abandoned(lane.morsel) || self.has_room(lane.morsel)
    }

    fn is_abandoned(&self, morsel: Morsel) -> bool {
        morsel.turn >= self.failed_turn.load(SeqCst)
    }

    fn has_room(&self, morsel: Morsel) -> bool {
        self.consumer.valve().is_none_or(|valve| valve.has_room(morsel.number))
    }

    fn claim(&self) -> Option<Task<C::Local>> {
        let state = &mut *self.state.lock();
        let claimed = contain_panic(|| {
            self.context.check_cancelled()?;
            Ok(match self.context.queue.dice.upsets() {
                true => self.new_task(state).or_else(|| self.paused_task(state)),
                false => self.paused_task(state).or_else(|| self.new_task(state)),
            })
        });
        let task = claimed.unwrap_or_else(|error| {
            self.fail(state, 0, error);
            self.paused_task(state)
        });
        self.note_if_done(state);
        task
    }

    fn paused_task(&self, state: &mut State<C::Local>) -> Option<Task<C::Local>> {
        state.paused.sort_by_key(|lane| lane.morsel.turn);
        self.context.queue.dice.shuffle(&mut state.paused);
        let place = state.paused.iter().position(|lane| self.may_resume(lane))?;
        Some(Task::Morsel(state.paused.swap_remove(place)))
    }

    fn new_task(&self, state: &mut State<C::Local>) -> Option<Task<C::Local>> {
        if state.failure.is_some() {
            return None;
        }
        let ready = state.morsels.take(&self.conditions(state.open))?;
        state.open += 1;
        if state.start.1 != state.morsels.barriers {
            state.start = (self.stage.end(), state.morsels.barriers);
        }
        let depth = state.start.0;
        Some(match ready {
            Ready::Morsel(segment, morsel) => {
                let local = state.spare_locals.pop();
                Task::Morsel(Lane { segment, morsel, depth, batches: None, transforms: None, local })
            }
            Ready::Expansion(expansion, above) => Task::Expansion { expansion, above, turn: state.morsels.turn, depth },
        })
    }

    fn fail(&self, state: &mut State<C::Local>, turn: usize, error: Error) {
        if turn < self.failed_turn.fetch_min(turn, SeqCst) {
            state.failure = Some(error);
        }
    }

    fn note_if_done(&self, state: &State<C::Local>) {
        let is_done = state.open == 0 && (state.failure.is_some() || state.morsels.is_empty());
        if is_done && !self.is_done.swap(true, SeqCst) {
            self.context.queue.notify();
        }
    }

    fn expand(&self, expansion: Expansion, above: Transforms, turn: usize, depth: Depth) {
        let (segments, end) = self.context.clock.task(depth, || {
            self.context.guard(|| {
                let mut segments = expansion()?;
                segments.iter_mut().for_each(|segment| segment.transforms.0.extend(above.fork().0));
                Ok(segments)
            })
        });
        drop(above);
        self.stage.extend(end);
        let state = &mut *self.state.lock();
        match segments {
            Ok(segments) => state.morsels.expanded(segments),
            Err(error) => self.fail(state, turn, error),
        }
        state.start.0 = end;
        state.open -= 1;
        self.note_if_done(state);
    }

    /// Works on a morsel, and then on later ones of its segment.
    fn run_lane(&self, mut lane: Lane<C::Local>, should_leave: &dyn Fn() -> bool) {
        let failure = loop {
            let depth = lane.depth;
            let (halt, end) =
                self.context.clock.task(depth, || self.context.guard(|| self.pump(&mut lane, should_leave)));
            self.stage.extend(end);
            match halt {
                Ok(Halt::Ended) if !should_leave() && self.move_on(&mut lane) => self.recruit(),
                Ok(Halt::Ended | Halt::Abandoned) => break None,
                Ok(Halt::Paused) => return self.state.lock().paused.push(Lane { depth: end, ..lane }),
                Err(error) => break Some(error),
            }
        };
        // A segment that waits for this one counts on its memory being free.
        let Lane { segment, morsel, batches, transforms, local, .. } = lane;
        if let (None, None, Some(transforms)) = (&failure, batches, transforms) {
            segment.take_back(transforms);
        }
        drop(segment);

        let state = &mut *self.state.lock();
        state.spare_locals.extend(local);
        if let Some(error) = failure {
            self.fail(state, morsel.turn, error);
        }
        state.open -= 1;
        self.note_if_done(state);
    }

    /// Gives the lane the next morsel of its segment, if that may start.
    fn move_on(&self, lane: &mut Lane<C::Local>) -> bool {
        let state = &mut *self.state.lock();
        if state.failure.is_some() {
            return false;
        }
        let next = contain_panic(|| Ok(state.morsels.take_from(&lane.segment, &self.conditions(state.open - 1))));
        let Ok(Some(morsel)) = next else { return false };
        (lane.morsel, lane.depth) = (morsel, state.start.0);
        true
    }

    /// Takes at least one batch of the lane's morsel to the consumer.
    fn pump(&self, lane: &mut Lane<C::Local>, should_leave: &dyn Fn() -> bool) -> Result<Halt> {
        let Lane { segment, morsel, .. } = lane;
        if self.is_abandoned(*morsel) {
            return Ok(Halt::Abandoned);
        }
        let transforms = lane.transforms.get_or_insert_with(|| segment.lend_transforms());
        let local = match &mut lane.local {
            Some(local) => local,
            unmade => unmade.insert(self.consumer.start()?),
        };
        let batches = match &mut lane.batches {
            Some(batches) => batches,
            unopened => {
                let (earlier, all) = segment.progress(*morsel);
                self.context.progress.report(earlier, all);
                unopened.insert(segment.meter.time(|| segment.producer.clone().open(morsel.index))?)
            }
        };
        loop {
            self.context.check_cancelled()?;
            self.context.account.note_progress();
            let Some(batch) = transforms.next(batches, &segment.meter)? else { break };
            if batch.rows > 0 {
                self.context.meter.time(|| self.consumer.consume(local, morsel.number, batch))?;
            }
            if self.is_abandoned(*morsel) || !self.has_room(*morsel) || should_leave() {
                return Ok(Halt::Paused);
            }
        }
        lane.batches = None;
        if let Some(valve) = self.consumer.valve() {
            valve.end(morsel.number);
        }
        Ok(Halt::Ended)
    }
}

impl<C: Consumer> Job for PipelineJob<C> {
    fn work(&self, should_leave: &dyn Fn() -> bool) -> bool {
        let Some(task) = (!self.is_done()).then(|| self.claim()).flatten() else { return false };
        self.recruit();
        match task {
            Task::Morsel(lane) => self.run_lane(lane, should_leave),
            Task::Expansion { expansion, above, turn, depth } => self.expand(expansion, above, turn, depth),
        }
        true
    }
}
