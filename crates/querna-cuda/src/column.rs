//! A column on the device, and the forms in which kernels take one.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::DataType;
use bytemuck::{Pod, Zeroable};

use crate::driver::{Address, Buffer, Context, address_of};
use crate::error::require;
use crate::storage::Storage;
use crate::{Error, Result};

/// The most rows in a column. Longer input is worked through in pieces.
pub const MAX_ROWS: usize = i32::MAX as usize;

/// An array in device memory. It never changes while shared, and clones and slices share its memory.
///
/// Every operation returns its result in new memory, so output cannot overlap input.
#[derive(Clone)]
pub struct DeviceColumn {
    pub(crate) data_type: DataType,
    pub(crate) storage: Storage,
    pub(crate) values: Buffer<u8>,
    /// A byte for each row, 0 for NULL.
    pub(crate) validity: Option<Buffer<u8>>,
    pub(crate) text: Option<Arc<TextBuffers>>,
    /// Limits that no value passes, once known.
    pub(crate) bounds: Arc<OnceLock<[i64; 2]>>,
}

/// The bytes of long strings. Kernels only ever copy views, so a download reuses the host's buffers.
pub(crate) struct TextBuffers {
    pub host: Vec<arrow::buffer::Buffer>,
    pub bytes: Buffer<u8>,
    /// Where each of the host's buffers lies in `bytes`.
    pub addresses: Buffer<Address>,
}

/// Mirrors `Column` in `column.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ColumnArg {
    values: Address,
    validity: Address,
    buffers: Address,
    storage: u32,
    step: u32,
}

/// Mirrors `Output` in `column.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct OutputArg {
    values: Address,
    validity: Address,
    storage: u32,
    padding: u32,
}

impl DeviceColumn {
    /// A column without NULLs over `values`, which must have the type's width.
    pub(crate) fn over<T: Pod>(data_type: DataType, values: &Buffer<T>) -> Result<Self> {
        let storage = Storage::of(&data_type)?;
        Ok(Self { data_type, storage, values: values.cast(), validity: None, text: None, bounds: Arc::default() })
    }

    /// Room for a kernel's result.
    pub(crate) fn unset(context: &Arc<Context>, data_type: DataType, rows: usize, nullable: bool) -> Result<Self> {
        let values = Buffer::<u8>::new(context, rows * Storage::of(&data_type)?.width())?;
        let validity = nullable.then(|| Buffer::new(context, rows)).transpose()?;
        Ok(Self { validity, ..Self::over(data_type, &values)? })
    }

    /// The type of the values.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.values.len() / self.storage.width()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device memory that its rows take.
    pub fn bytes(&self) -> usize {
        let text = self.text.as_ref().map_or(0, |text| text.bytes.len());
        self.values.len() + self.validity.as_ref().map_or(0, Buffer::len) + text
    }

    /// `len` rows from `start` on, with no copy.
    pub fn slice(&self, start: usize, len: usize) -> Result<Self> {
        require(start <= self.len() && len <= self.len() - start, "a slice runs past the end of its column")?;
        if len == self.len() {
            return Ok(self.clone());
        }
        let width = self.storage.width();
        Ok(Self {
            values: self.values.slice(start * width, len * width),
            validity: self.validity.as_ref().map(|validity| validity.slice(start, len)),
            bounds: self.inherited_bounds(),
            ..self.clone()
        })
    }

    /// A copy in memory of its own.
    pub fn copy(&self) -> Result<Self> {
        let copy = Self::unset(self.context(), self.data_type.clone(), self.len(), self.validity.is_some())?;
        copy.overwrite(self)?;
        Ok(Self { text: self.text.clone(), ..copy })
    }

    /// Copies `source` over this column, which must have the same shape and not be shared.
    pub(crate) fn overwrite(&self, source: &Self) -> Result<()> {
        self.values.copy_from(&source.values)?;
        self.validity.iter().zip(&source.validity).try_for_each(|(own, other)| own.copy_from(other))
    }

    /// Bounds for some of these rows. They are not shared, since those found for a part do not hold for the whole.
    pub(crate) fn inherited_bounds(&self) -> Arc<OnceLock<[i64; 2]>> {
        Arc::new(OnceLock::clone(&self.bounds))
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        self.values.context()
    }

    /// Fails unless the column lives in `context`, whose one stream is what orders kernels and frees.
    pub(crate) fn require_in(&self, context: &Arc<Context>) -> Result<()> {
        require(Arc::ptr_eq(self.context(), context), "the arguments were not made by one `Device`")
    }

    pub(crate) fn unsupported<T>(&self, operation: impl fmt::Display) -> Result<T> {
        Err(Error::Unsupported(format!("{operation} of {}", self.data_type)))
    }

    /// The column as a kernel reads it. A single row stands for any number.
    pub(crate) fn arg(&self) -> ColumnArg {
        ColumnArg {
            values: self.values.address(),
            validity: address_of(&self.validity),
            buffers: self.text.as_ref().map_or(0, |text| text.addresses.address()),
            storage: self.storage as u32,
            step: (self.len() != 1).into(),
        }
    }

    /// The column as a kernel writes it.
    pub(crate) fn output(&self) -> OutputArg {
        let (values, validity) = (self.values.address(), address_of(&self.validity));
        OutputArg { values, validity, storage: self.storage as u32, padding: 0 }
    }
}

impl fmt::Debug for DeviceColumn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Column({} rows of {})", self.len(), self.data_type)
    }
}

/// Room for the result of a row-by-row operation, if each operand has one row or as many as the others.
pub(crate) fn result_for(operands: &[&DeviceColumn], data_type: DataType) -> Result<DeviceColumn> {
    let context = operands[0].context();
    let rows = operands.iter().map(|operand| operand.len()).find(|&len| len != 1).unwrap_or(1);
    for operand in operands {
        operand.require_in(context)?;
        require(operand.len() == rows || operand.len() == 1, "the operands differ in length")?;
    }
    DeviceColumn::unset(context, data_type, rows, operands.iter().any(|operand| operand.validity.is_some()))
}
