//! The ways to stop a query.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use querna_source::{Error, Result};

/// Stops a query from any thread.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Flag>);

#[derive(Debug, Default)]
struct Flag {
    is_set: AtomicBool,
    parent: Option<Cancel>,
}

impl Cancel {
    /// Makes the query fail at its next batch or checkpoint.
    pub fn cancel(&self) {
        self.0.is_set.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        let mut lineage = std::iter::successors(Some(self), |cancel| cancel.0.parent.as_ref());
        lineage.any(|cancel| cancel.0.is_set.load(Ordering::Relaxed))
    }

    /// A handle for a part of the work, which stops with the whole or by itself.
    pub fn child(&self) -> Self {
        Self(Arc::new(Flag { is_set: AtomicBool::new(false), parent: Some(self.clone()) }))
    }
}

/// What stops a query, besides its own handle.
#[derive(Clone, Debug, Default)]
pub struct Stops {
    /// A handle that other queries may share.
    pub cancel: Option<Cancel>,
    /// When the query began, and how long it may take.
    pub timeout: Option<(Instant, Duration)>,
}

impl Stops {
    pub(crate) fn check(&self) -> Result<()> {
        if self.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            return Err(Error::Cancelled);
        }
        match self.timeout {
            Some((start, timeout)) if start.elapsed() > timeout => Err(Error::TimedOut(timeout)),
            _ => Ok(()),
        }
    }
}
