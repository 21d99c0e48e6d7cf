//! A started device.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::Int64Type;

use crate::driver::Context;
use crate::{Aggregate, Error, Measure, Result};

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

    /// Starts the driver and checks that the device answers a small group-by correctly.
    ///
    /// This is slow, so call it only once there is work that repays it. Nothing else in the crate starts the driver.
    pub fn open() -> Result<Self> {
        let device = Self { context: Arc::new(Context::open()?) };
        device.self_check()?;
        Ok(device)
    }

    fn self_check(&self) -> Result<()> {
        const ROWS: i64 = 300;
        const GROUPS: i64 = 7;
        let key = |row: i64| (row % GROUPS) << 40;
        let upload = |values: Int64Array| self.upload(&[Arc::new(values) as ArrayRef]);
        let (keys, values) = (upload((0..ROWS).map(key).collect())?, upload((0..ROWS).collect())?);
        let grouped = self.group_by(keys.len(), &[keys], &[Measure::Of(Aggregate::Sum, values)])?;
        let (keys, sums) = (grouped.keys()[0].download()?, grouped.finish()?[0].download()?);

        let (keys, sums) = (keys.as_primitive::<Int64Type>().iter(), sums.as_primitive::<Int64Type>().iter());
        let mut found: Vec<_> = keys.zip(sums).collect();
        found.sort_unstable();
        let sum = |group| (0..ROWS).filter(|row| row % GROUPS == group).sum();
        let expected = (0..GROUPS).map(|group| (Some(key(group)), Some(sum(group))));
        if found.into_iter().eq(expected) { Ok(()) } else { Err(Error::SelfCheck) }
    }

    /// The card's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        &self.context.name
    }

    /// The card's memory in bytes.
    pub fn memory(&self) -> usize {
        self.context.memory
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
