//! A map: a [`DeviceSet`] with a value beside each slot.

use arrow::datatypes::DataType;

use crate::driver::{Buffer, Grid, Module, args};
use crate::error::require;
use crate::storage::Storage;
use crate::{Device, DeviceColumn, DeviceSet, Error, Result};

/// A map on the device, from 32- or 64-bit integers to values of fixed width. Neither may be NULL.
pub struct DeviceMap {
    keys: DeviceSet,
    values: DeviceColumn,
}

impl DeviceMap {
    /// An empty map with at least `capacity` slots. It does not grow by itself.
    pub fn new(device: &Device, key_type: &DataType, value_type: &DataType, capacity: usize) -> Result<Self> {
        if matches!(Storage::of(value_type)?, Storage::Text | Storage::I128) {
            return Err(Error::Unsupported(format!("a map to {value_type}")));
        }
        let keys = DeviceSet::new(device, key_type, capacity)?;
        Ok(Self { values: DeviceColumn::unset(&device.context, value_type.clone(), keys.capacity() + 1, false)?, keys })
    }

    /// The keys, which answer `len`, `capacity` and `contains`.
    pub fn keys(&self) -> &DeviceSet {
        &self.keys
    }

    /// Adds entries. A key that is present keeps its value, and one that repeats takes any of its values.
    ///
    /// A map that fails is not given back, since it may hold keys without values.
    pub fn insert(mut self, keys: &DeviceColumn, values: &DeviceColumn) -> Result<Self> {
        let context = self.values.context().clone();
        values.require_in(&context)?;
        require(values.data_type == self.values.data_type, "the values are not of the map's type")?;
        require(values.len() == keys.len() && values.validity.is_none(), "a map needs a value for each key")?;
        let placed = self.keys.insert_and_find(keys)?;
        let slots: Buffer<u8> = placed.slots.to_column()?.values;
        let (is_new, rows) = (placed.is_new.values.address(), keys.len());
        let arguments = args![values.arg(), is_new, slots.address(), rows as u32, self.values.output()];
        // SAFETY: There is a value for every slot, and only one row is new for each.
        unsafe { context.launch(Module::Rows, "scatter", Grid::Tiles(rows), arguments)? };
        Ok(self)
    }

    /// The value of each key, or NULL for one that is absent.
    pub fn find(&self, keys: &DeviceColumn) -> Result<DeviceColumn> {
        self.values.gather(&self.keys.find(keys)?)
    }

    /// Every key, and every value in the same order.
    pub fn retrieve_all(&self) -> Result<(DeviceColumn, DeviceColumn)> {
        // The values are shared only when every slot is in use, and then no insert writes to them again.
        let (slots, keys) = self.keys.occupied()?;
        Ok((keys, self.values.gather(&slots)?))
    }

    /// Moves the entries to a table of at least `capacity` slots. If that fails, the map is unchanged.
    pub fn rehash(&mut self, capacity: usize) -> Result<()> {
        let (keys, values) = self.retrieve_all()?;
        let slots = self.keys.empty_like(capacity)?;
        let room = DeviceColumn::unset(values.context(), values.data_type.clone(), slots.capacity() + 1, false)?;
        *self = Self { keys: slots, values: room }.insert(&keys, &values)?;
        Ok(())
    }
}
