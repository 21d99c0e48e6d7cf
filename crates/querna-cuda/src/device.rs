//! A started device.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::Result;
use crate::driver::Context;

/// The machine's first CUDA device. Clones share it, and any thread may use it.
#[derive(Clone)]
pub struct Device {
    pub(crate) context: Arc<Context>,
}

impl Device {
    /// Whether the machine has a CUDA driver. This loads its library, but does not start it.
    pub fn has_driver() -> bool {
        crate::driver::is_installed()
    }

    /// The card's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        &self.context.name
    }

    /// Whether this process was forked from one that had started the driver. It can then use no device.
    pub fn is_inherited() -> bool {
        crate::driver::is_inherited()
    }

    /// The bytes that this device could hold now: those that it has, and those that no other program has taken.
    pub fn available_memory(&self) -> Result<usize> {
        self.context.available_memory()
    }

    /// Runs `work`, and times it by the device's clock. That goes on while the device waits for the host.
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Duration)> {
        let start = self.context.event()?;
        Ok((work(), start.elapsed()?))
    }

    /// The names of the kernels that have run since [`launches`](Self::launches) gave this number.
    pub fn kernels_since(&self, launches: u64) -> Vec<&'static str> {
        self.context.kernels.lock().launched_since(launches)
    }

    /// The bytes that live columns and tables hold.
    pub fn allocated(&self) -> usize {
        self.context.allocated.load(Relaxed)
    }

    /// How many kernels have been launched.
    pub fn launches(&self) -> u64 {
        self.context.launches.load(Relaxed)
    }

    /// Waits for all work asked for so far. Only timing needs this: whatever reads a result waits by itself.
    pub fn synchronize(&self) -> Result<()> {
        self.context.synchronize()
    }

    /// Gives other programs the memory that the pool keeps for reuse.
    pub fn release_unused_memory(&self) -> Result<()> {
        self.context.trim()
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Device").field(&self.name()).finish()
    }
}
