//! Starts a device, and checks that it computes correctly.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::Int64Type;

use crate::driver::{Context, REPLACEMENTS};
use crate::error::require;
use crate::{Device, DeviceAggregate, Error, Measure, Result};

impl Device {
    /// Starts the driver and checks that the device answers a small group-by correctly.
    ///
    /// This is slow, so call it only once there is work that repays it. Nothing else in the crate starts the driver.
    pub fn open() -> Result<Self> {
        let device = Self { context: Arc::new(Context::open()?) };
        device.self_check()?;
        Ok(device)
    }

    /// Has every device of this process run this PTX in place of the shipped files with these stems. It is for tuning,
    /// and must come before any kernel is loaded.
    ///
    /// # Safety
    /// The kernels must keep the promises of those that they replace. Downloads trust the views of text that they write.
    pub unsafe fn replace_kernels(ptx: HashMap<String, String>) -> Result<()> {
        require(REPLACEMENTS.set(ptx).is_ok(), "kernels are replaced once, before any is loaded")
    }

    fn self_check(&self) -> Result<()> {
        const ROWS: i64 = 300;
        const GROUPS: i64 = 7;
        let key = |row: i64| (row % GROUPS) << 40;
        let upload = |values: Int64Array| self.upload(&[Arc::new(values) as ArrayRef]);
        let (keys, values) = (upload((0..ROWS).map(key).collect())?, upload((0..ROWS).collect())?);
        let grouped = self.group_by(keys.len(), &[keys], &[Measure::Of(DeviceAggregate::Sum, values)])?;
        let (keys, sums) = (grouped.keys()[0].download()?, grouped.finish()?[0].download()?);

        let (keys, sums) = (keys.as_primitive::<Int64Type>().iter(), sums.as_primitive::<Int64Type>().iter());
        let mut found: Vec<_> = keys.zip(sums).collect();
        found.sort_unstable();
        let sum = |group| (0..ROWS).filter(|row| row % GROUPS == group).sum();
        let expected = (0..GROUPS).map(|group| (Some(key(group)), Some(sum(group))));
        if found.into_iter().eq(expected) { Ok(()) } else { Err(Error::SelfCheck) }
    }
}
