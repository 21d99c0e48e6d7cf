//! Murmur3 of columns, in its standard form and as Spark computes it.

use arrow::datatypes::{DataType, TimeUnit};

use crate::driver::{Buffer, Grid, Module, args};
use crate::error::require;
use crate::rows::sequence;
use crate::storage::Storage;
use crate::{DeviceColumn, Result};

const SPARK_SEED: usize = 42;

impl DeviceColumn {
    /// The standard 32-bit Murmur3 of each value's little-endian bytes, as `UInt32`. NULL gives NULL.
    ///
    /// Floats that SQL holds equal hash alike.
    pub fn murmur3(&self, seed: u32) -> Result<Self> {
        if self.storage == Storage::I128 {
            return self.unsupported("Murmur3");
        }
        let hashes = sequence(self.context(), seed as usize, 0, self.len())?;
        self.hash_into(&hashes, self.storage.width(), false)?;
        Ok(Self { validity: self.validity.clone(), ..Self::over(DataType::UInt32, &hashes)? })
    }

    /// Spark's `hash()` of one or more columns, as `Int32`. Timestamps must be in microseconds.
    pub fn spark_hash(columns: &[Self]) -> Result<Self> {
        require(!columns.is_empty(), "a hash needs at least one column")?;
        let hashes = sequence(columns[0].context(), SPARK_SEED, 0, columns[0].len())?;
        for column in columns {
            use DataType::*;
            let length = match column.data_type {
                Boolean | Int8 | Int16 | Int32 | UInt8 | UInt16 | Date32 | Float32 | Utf8View => 4,
                Int64 | UInt32 | Float64 | Decimal64(..) | Timestamp(TimeUnit::Microsecond, _) => 8,
                _ => return column.unsupported("Spark's hash"),
            };
            column.hash_into(&hashes, length, true)?;
        }
        Self::over(DataType::Int32, &hashes)
    }

    fn hash_into(&self, hashes: &Buffer<u32>, length: usize, spark: bool) -> Result<()> {
        self.require_in(hashes.context())?;
        require(self.len() == hashes.len(), "the hashed columns differ in length")?;
        let arguments = args![self.arg(), self.len() as u32, length as u32, u32::from(spark), hashes.address()];
        // SAFETY: There is a hash for each row, and both callers turn away 128-bit values.
        unsafe { self.context().launch(Module::Hash, "murmur3", Grid::Tiles(self.len()), arguments) }
    }
}
