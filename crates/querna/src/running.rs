//! The queries that a session has under way, so that it can stop them, follow them and gather their warnings.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use querna_exec::{Cancel, Progress, Query, Warnings};

/// A program that never asks for warnings should not pay for them without end.
const MOST_WARNINGS: usize = 100;

/// Stops the queries of one [`Session::with_cancel`](crate::Session::with_cancel), from any thread. Clones are one token.
#[derive(Clone, Debug, Default)]
pub struct CancelToken(pub(crate) Cancel);

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops this token's queries, those under way and any to come, with
    /// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

#[derive(Default)]
pub(crate) struct Activity(Mutex<State>);

#[derive(Default)]
struct State {
    started: u64,
    running: HashMap<u64, (Cancel, Progress)>,
    warnings: Vec<String>,
}

/// Keeps a query among the running ones until it is dropped.
pub(crate) struct Running {
    activity: Arc<Activity>,
    number: u64,
    warnings: Warnings,
}

impl Activity {
    pub fn track(self: &Arc<Self>, query: &Query) -> Running {
        let mut state = self.0.lock();
        state.started += 1;
        let number = state.started;
        state.running.insert(number, (query.cancel_handle(), query.progress()));
        Running { activity: self.clone(), number, warnings: query.warnings() }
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

impl Drop for Running {
    fn drop(&mut self) {
        let mut state = self.activity.0.lock();
        state.running.remove(&self.number);
        for warning in self.warnings.take() {
            if state.warnings.len() < MOST_WARNINGS && !state.warnings.contains(&warning) {
                state.warnings.push(warning);
            }
        }
    }
}
