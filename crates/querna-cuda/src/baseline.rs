//! The plainest set of 32-bit keys, which exists to be timed beside [`DeviceSet`](crate::DeviceSet).

use arrow::datatypes::DataType;

use crate::driver::{Buffer, Grid, Module, args};
use crate::error::require;
use crate::{Device, DeviceColumn, MAX_ROWS, Result};

/// Linear probing with a slot for each read. It drops keys once it is full, and takes `u32::MAX` for present.
pub struct BaselineSet(Buffer<u32>);

impl BaselineSet {
    /// An empty set of so many slots.
    pub fn new(device: &Device, capacity: usize) -> Result<Self> {
        require((1..=MAX_ROWS).contains(&capacity), "a set has no slots or too many")?;
        Ok(Self(Buffer::filled(&device.context, capacity, 0xff)?))
    }

    /// Adds `UInt32` keys, and tells which it had.
    pub fn insert(&mut self, keys: &DeviceColumn) -> Result<DeviceColumn> {
        self.probe(keys, true)
    }

    /// Whether each key is in the set.
    pub fn contains(&self, keys: &DeviceColumn) -> Result<DeviceColumn> {
        self.probe(keys, false)
    }

    fn probe(&self, keys: &DeviceColumn, inserts: bool) -> Result<DeviceColumn> {
        let (context, rows) = (self.0.context(), keys.len());
        keys.require_in(context)?;
        require(keys.data_type == DataType::UInt32 && keys.validity.is_none(), "the keys must be UInt32")?;
        let (found, capacity) = (Buffer::<u8>::new(context, rows)?, self.0.len() as u32);
        let arguments =
            args![self.0.address(), capacity, keys.values.address(), rows as u32, u32::from(inserts), found.address()];
        // SAFETY: The kernel keeps to the slots, and there is a flag for each key.
        unsafe { context.launch(Module::Baseline, "plain_probe", Grid::Tiles(4 * rows), arguments)? };
        DeviceColumn::over(DataType::Boolean, &found)
    }
}
