//! The device and what is kept on it, shared by all engines of a process.

use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use querna_cuda::{Device, Error};

use super::cache::Cache;

#[derive(Default)]
pub(crate) struct Accelerator {
    has_driver: OnceLock<bool>,
    device: OnceLock<Result<Device, Error>>,
    pub(super) cache: Arc<Cache>,
    /// The nanoseconds that queries have lost for want of a started device with their tables on it.
    pub(super) regret: Mutex<f64>,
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

    /// The device if it has been started, or an error if it is known that it cannot be.
    pub(super) fn peek(&self) -> Result<Option<Device>, Error> {
        match self.device.get() {
            Some(started) => started.clone().map(Some),
            None if *self.has_driver.get_or_init(Device::has_driver) => Ok(None),
            None => Err(Error::DriverMissing),
        }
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
