//! Stops the work of a statement or a connection from another thread.

use std::sync::Arc;

use adbc_core::CancelHandle;
use adbc_core::error::Result;
use parking_lot::Mutex;
use querna::{CancelToken, Session};

/// The token of the latest run. A token stays cancelled, so each run gets a new one.
#[derive(Clone, Debug, Default)]
pub(crate) struct LatestRun(Arc<Mutex<CancelToken>>);

impl LatestRun {
    pub fn start(&self, session: &Session) -> Session {
        let token = CancelToken::new();
        self.0.lock().clone_from(&token);
        session.with_cancel(&token)
    }
}

impl CancelHandle for LatestRun {
    fn try_cancel(&self) -> Result<()> {
        self.0.lock().cancel();
        Ok(())
    }
}

pub(crate) struct AllRuns(pub Session);

impl CancelHandle for AllRuns {
    fn try_cancel(&self) -> Result<()> {
        self.0.interrupt();
        Ok(())
    }
}
