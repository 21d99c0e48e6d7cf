//! A table of files that has been opened, and whether it still stands for them.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use querna_files::Access;
use querna_source::{OptionValue, Options};

use crate::formats::Found;

/// To ask a server whether anything has changed costs as much as to open the table again. So its replies count as
/// current for this long, which is enough for a query that runs as soon as it is made.
const REPLIES_LAST: Duration = Duration::from_millis(50);

/// How a query names a table that is not in the catalog.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reading {
    Path(String, Options),
    Call(String, Vec<OptionValue>, Options),
}

pub(crate) struct Opening {
    pub(super) reading: Reading,
    /// What was opened before a session was confined must not serve its later SQL.
    pub(super) is_confined: bool,
    pub(super) found: Found,
    access: Access,
    opened_at: Mutex<Instant>,
}

impl Opening {
    pub(super) fn new(reading: Reading, is_confined: bool, found: Found, access: Access) -> Self {
        Self { reading, is_confined, found, access, opened_at: Mutex::new(Instant::now()) }
    }

    /// Whether its rows come from files, and not from a function such as `range`.
    pub(super) fn has_files(&self) -> bool {
        !self.access.observed().is_empty()
    }

    pub(super) fn can_be_repeated(&self) -> bool {
        !self.access.observed().has_pipe()
    }

    /// Whether a run may use it in place of opening the files anew.
    pub(super) fn is_current(&self) -> bool {
        let observed = self.access.observed();
        let is_recent = || !observed.has_server() || self.opened_at.lock().elapsed() < REPLIES_LAST;
        !self.has_files() || !self.can_be_repeated() || is_recent() && observed.is_unchanged()
    }

    /// Notes that the statement which opened it has only now been bound.
    pub(super) fn renew(&self) {
        *self.opened_at.lock() = Instant::now();
    }

    /// Forgets the bad rows of a run that is to be repeated.
    pub(super) fn discard_rejects(&self) {
        if let Found::Rejecting(_, log) = &self.found {
            log.discard();
        }
    }

    /// Notes that a run has taken it. The next opens the files anew.
    pub(super) fn spend(&self) {
        self.access.observed().stop();
    }
}
