//! The device, what is kept on it and what has been measured of it, shared by all engines of a process.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use querna_cuda::{Device, Error};

use super::cache::Cache;
use super::history::History;
use super::idle::{IdleTimer, Step};
use crate::context::Context;

/// Working memory is quick to take again, so other programs get it soon. Columns must be uploaded, so they stay longer.
const KEEPS_WORKING_MEMORY: Duration = Duration::from_secs(1);
const KEEPS_COLUMNS: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Accelerator {
    state: Mutex<State>,
    pub(super) cache: Arc<Cache>,
    pub(super) history: Mutex<History>,
    /// Held while `auto` uses the device, so that its times and its memory are one fragment's own.
    pub(super) turn: Mutex<()>,
}

#[derive(Default)]
enum State {
    #[default]
    Unstarted,
    Started(Device, IdleTimer),
    /// It did not start, or cannot be trusted. Nothing of its context is held, so a later accelerator gets a new one.
    Retired(Error),
}

impl Accelerator {
    /// The one that other engines use, so that a change of settings keeps it. It goes with the last engine.
    pub(super) fn of(context: &Context) -> Result<Arc<Self>, Error> {
        static CURRENT: Mutex<Weak<Accelerator>> = Mutex::new(Weak::new());
        // A thread that did not come along may hold any of the locks.
        if Device::is_inherited() {
            return Err(Error::Forked);
        }
        let mut current = CURRENT.lock();
        let shared = current.upgrade().unwrap_or_default();
        *current = Arc::downgrade(&shared);
        context.engine.keep(shared.clone());
        Ok(shared)
    }

    /// The device, or why it is retired. `None` until it has been started.
    pub(super) fn started(&self) -> Option<Result<Device, Error>> {
        self.state.lock().device()
    }

    /// Starts the device, the first time.
    pub(super) fn start(&self) -> Result<Device, Error> {
        let mut state = self.state.lock();
        state.device().unwrap_or_else(|| {
            let opened = Device::open();
            *state = match opened.clone() {
                Ok(device) => State::Started(device.clone(), self.idle_timer(device)),
                Err(error) => State::Retired(error),
            };
            opened
        })
    }

    fn idle_timer(&self, device: Device) -> IdleTimer {
        let (cache, for_columns) = (self.cache.clone(), device.clone());
        IdleTimer::start(vec![
            Step { after: KEEPS_WORKING_MEMORY, action: Box::new(move || trim(&device)) },
            Step { after: KEEPS_COLUMNS, action: Box::new(move || free_all(&cache, &for_columns)) },
        ])
    }

    pub(super) fn note_use(&self) {
        if let State::Started(_, timer) = &*self.state.lock() {
            timer.restart();
        }
    }

    /// Leaves the device alone from now on. The first cause is the one that is remembered.
    pub(super) fn retire(&self, cause: Error) {
        let mut state = self.state.lock();
        if !matches!(*state, State::Retired(_)) {
            *state = State::Retired(cause);
        }
        self.cache.clear();
    }

    /// Gives up all that can be made again, so that the next query has the whole device.
    pub(super) fn free_memory(&self) {
        if let Some(Ok(device)) = self.started() {
            free_all(&self.cache, &device);
        }
    }
}

impl State {
    fn device(&self) -> Option<Result<Device, Error>> {
        match self {
            Self::Unstarted => None,
            Self::Started(device, _) => Some(Ok(device.clone())),
            Self::Retired(cause) => Some(Err(cause.clone())),
        }
    }
}

fn trim(device: &Device) {
    // A device that cannot do this will fail its next query too, which reports it.
    let _ = device.release_unused_memory();
}

fn free_all(cache: &Cache, device: &Device) {
    cache.clear();
    trim(device);
}
