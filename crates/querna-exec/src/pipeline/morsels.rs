//! Decides which of a pipeline's tasks may run next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;

use super::protocol::{Producer, Valve};
use super::segment::{Expansion, Origin, Segment, Transforms};
use crate::context::Context;
use crate::memory::Reservation;
use crate::meter::Meter;

/// A segment whose morsels are being read. All that it holds is freed with the last of them.
pub(super) struct ActiveSegment {
    pub(super) producer: Arc<dyn Producer>,
    pub(super) meter: Meter,
    transforms: Transforms,
    /// Copies of `transforms` that no thread is using, with what they have learnt.
    spare: Mutex<Vec<Transforms>>,
    /// The number in the pipeline of its first morsel.
    first: usize,
    count: usize,
    /// How many morsels may be open at once.
    width: usize,
    _buffers: Reservation,
}

impl ActiveSegment {
    pub(super) fn lend_transforms(&self) -> Transforms {
        let spare = self.spare.lock().pop();
        spare.unwrap_or_else(|| self.transforms.fork())
    }

    pub(super) fn take_back(&self, transforms: Transforms) {
        self.spare.lock().push(transforms);
    }

    /// How many of its morsels come before this one, and how many there are.
    pub(super) fn progress(&self, morsel: Morsel) -> (usize, usize) {
        (morsel.turn - self.first, self.count)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Morsel {
    /// What its producer calls it.
    pub(super) index: usize,
    /// Its place in the order of the pipeline's rows.
    pub(super) number: usize,
    /// How many morsels were handed out before it.
    pub(super) turn: usize,
}

pub(super) enum Ready {
    Morsel(Arc<ActiveSegment>, Morsel),
    /// A deferred segment, whose results go to [`MorselQueue::expanded`].
    Expansion(Expansion, Transforms),
}

/// What decides whether a task may start, besides the queue's own state.
pub(super) struct Conditions<'a> {
    pub(super) context: &'a Context,
    pub(super) valve: Option<&'a dyn Valve>,
    pub(super) waker: &'a Waker,
    /// How many tasks are running or paused.
    pub(super) open: usize,
}

/// The morsels that have not been handed out.
pub(super) struct MorselQueue {
    current: Option<Arc<ActiveSegment>>,
    later: VecDeque<Segment>,
    is_expanding: bool,
    /// How many morsels have been handed out.
    pub(super) turn: usize,
    /// How many times a segment has waited for all before it.
    pub(super) barriers: usize,
}

impl MorselQueue {
    pub(super) fn new(segments: Vec<Segment>) -> Self {
        Self { current: None, later: segments.into(), is_expanding: false, turn: 0, barriers: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.current.is_none() && self.later.is_empty()
    }

    /// Whether [`Self::take`] is likely to give a task.
    pub(super) fn has_ready(&self, conditions: &Conditions) -> bool {
        match (&self.current, self.later.front()) {
            (Some(segment), _) => self.has_room(segment, conditions),
            (None, Some(segment)) => self.may_start(segment, conditions),
            (None, None) => false,
        }
    }

    pub(super) fn take(&mut self, conditions: &Conditions) -> Option<Ready> {
        loop {
            if let Some(segment) = self.current.clone() {
                return self.take_from(&segment, conditions).map(|morsel| Ready::Morsel(segment, morsel));
            }
            if !self.may_start(self.later.front()?, conditions) {
                return None;
            }
            let Segment { origin, waits, meter, transforms } = self.later.pop_front()?;
            self.barriers += usize::from(waits);
            match origin {
                Origin::Ready(producer) => self.activate(producer, meter.unwrap_or_default(), transforms, conditions),
                Origin::Deferred(expansion) => {
                    self.is_expanding = true;
                    return Some(Ready::Expansion(expansion, transforms));
                }
            }
        }
    }

    /// The next morsel, if it is one of this segment's and may start.
    pub(super) fn take_from(&mut self, segment: &ActiveSegment, conditions: &Conditions) -> Option<Morsel> {
        let own_turn = self.turn - segment.first;
        if own_turn >= segment.count || !self.has_room(segment, conditions) {
            return None;
        }
        let index = if conditions.valve.is_some() { own_turn } else { segment.producer.morsel_in_turn(own_turn) };
        if segment.producer.poll(index, conditions.waker).is_pending() {
            return None;
        }
        let morsel = Morsel { index, number: segment.first + index, turn: self.turn };
        self.turn += 1;
        if own_turn + 1 == segment.count {
            self.current = None;
        }
        Some(morsel)
    }

    pub(super) fn expanded(&mut self, segments: Vec<Segment>) {
        self.is_expanding = false;
        segments.into_iter().rev().for_each(|segment| self.later.push_front(segment));
    }

    fn has_room(&self, segment: &ActiveSegment, conditions: &Conditions) -> bool {
        conditions.open < segment.width && conditions.valve.is_none_or(|valve| valve.has_room(self.turn))
    }

    fn may_start(&self, segment: &Segment, conditions: &Conditions) -> bool {
        if self.is_expanding || segment.waits && conditions.open > 0 {
            return false;
        }
        match (&segment.origin, conditions.valve) {
            // It may take for ever, as a recursion can, so a reader that has enough must not have to wait for it.
            (Origin::Deferred(_), Some(valve)) => valve.is_waiting_for(self.turn),
            (Origin::Ready(_), Some(valve)) => valve.has_room(self.turn),
            (_, None) => true,
        }
    }

    fn activate(&mut self, producer: Arc<dyn Producer>, meter: Meter, transforms: Transforms, conditions: &Conditions) {
        let (context, count) = (conditions.context, producer.morsels());
        if count == 0 {
            return;
        }
        let (threads, mut buffers) = (context.threads(), context.reserve("a scan"));
        let wanted = count.min(threads);
        let fitting = buffers.admit(wanted, producer.morsel_bytes());
        // Morsels of earlier segments may still be open, and count against it only if memory is short.
        let width = if fitting == wanted { threads } else { fitting };
        let (spare, first) = (Mutex::default(), self.turn);
        let segment = ActiveSegment { producer, meter, transforms, spare, first, count, width, _buffers: buffers };
        self.current = Some(Arc::new(segment));
    }
}
