//! The queries that are under way, so that they can be stopped and followed, and their warnings gathered.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use querna_exec::{Cancel, Progress, Query, Warnings};

/// A program that never asks for warnings should not pay for them without end.
const MOST_WARNINGS: usize = 100;

/// A handle on the queries of one [`Session::with_cancel`](crate::Session::with_cancel), for any thread: it stops them,
/// and tells of their progress and warnings, and of no other query's. Clones are one token.
#[derive(Clone, Debug, Default)]
pub struct CancelToken {
    pub(crate) cancel: Cancel,
    pub(crate) activity: Arc<Activity>,
}

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// A token that this one also stops and follows.
    pub(crate) fn child(&self) -> Self {
        Self { cancel: self.cancel.child(), activity: self.activity.clone() }
    }

    /// Stops this token's queries, those under way and any to come, with
    /// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// [`Session::progress`](crate::Session::progress), of this token's queries alone.
    pub fn progress(&self) -> Option<f64> {
        self.activity.progress()
    }

    /// The warnings of this token's queries that have ended since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        self.activity.take_warnings()
    }
}

/// The queries of a session or of a token.
#[derive(Debug, Default)]
pub(crate) struct Activity(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    started: u64,
    running: HashMap<u64, (Cancel, Progress)>,
    warnings: Vec<String>,
}

/// Keeps a query among the running ones until it is dropped.
pub(crate) struct Running {
    /// Those who follow it, each with its number there.
    followers: Vec<(Arc<Activity>, u64)>,
    warnings: Warnings,
}

impl Running {
    pub fn new<'a>(query: &Query, followers: impl IntoIterator<Item = &'a Arc<Activity>>) -> Self {
        let followers = followers.into_iter().map(|activity| (activity.clone(), activity.begin(query))).collect();
        Self { followers, warnings: query.warnings() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let warnings = self.warnings.take();
        self.followers.iter().for_each(|(activity, number)| activity.end(*number, &warnings));
    }
}

impl Activity {
    fn begin(&self, query: &Query) -> u64 {
        let State { started, running, .. } = &mut *self.0.lock();
        *started += 1;
        running.insert(*started, (query.cancel_handle(), query.progress()));
        *started
    }

    fn end(&self, number: u64, warnings: &[String]) {
        let mut state = self.0.lock();
        state.running.remove(&number);
        for warning in warnings {
            if state.warnings.len() < MOST_WARNINGS && !state.warnings.contains(warning) {
                state.warnings.push(warning.clone());
            }
        }
    }

    pub fn interrupt(&self) {
        self.0.lock().running.values().for_each(|(cancel, _)| cancel.cancel());
    }

    pub fn progress(&self) -> Option<f64> {
        self.0.lock().running.iter().max_by_key(|&(&number, _)| number).map(|(_, (_, progress))| progress.share())
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().warnings)
    }
}
