//! The device and what is kept on it, shared by all engines of a process.

use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use querna_cuda::{Device, Error};

use super::cache::Cache;

#[derive(Default)]
pub(crate) struct Accelerator {
    device: OnceLock<Result<Device, Error>>,
    pub(super) cache: Arc<Cache>,
}

impl Accelerator {
    /// The one that other engines use, so that a change of settings keeps it. It goes with the last engine.
    pub(crate) fn shared() -> Arc<Self> {
        static CURRENT: Mutex<Weak<Accelerator>> = Mutex::new(Weak::new());
        let mut current = CURRENT.lock();
        let shared = current.upgrade().unwrap_or_default();
        *current = Arc::downgrade(&shared);
        shared
    }

    /// Starts the device, the first time.
    pub(super) fn start(&self) -> Result<Device, Error> {
        self.device.get_or_init(Device::open).clone()
    }

    /// Gives up all that can be made again, so that the next query has the whole device.
    pub(super) fn free_memory(&self) {
        self.cache.clear();
        if let Some(Ok(device)) = self.device.get() {
            // A device that cannot do this will fail its next query too, which reports it.
            let _ = device.release_unused_memory();
        }
    }
}
