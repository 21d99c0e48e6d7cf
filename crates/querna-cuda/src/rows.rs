//! Lists of row numbers, as filters and joins give them, and gathering by them.

use std::sync::Arc;

use arrow::datatypes::DataType;

use crate::driver::{Buffer, Context, Grid, Module, args};
use crate::error::require;
use crate::select::{Marks, Test};
use crate::{Device, DeviceColumn, MAX_ROWS, Result};

/// The number that names no row.
pub(crate) const NO_ROW: u32 = u32::MAX;

/// Rows picked from a column, in any order and any number of times. A pick may name no row, and then gathers NULL.
///
/// Each is known to be in bounds for columns of the length that it was made for.
#[derive(Clone)]
pub struct DeviceRows {
    context: Arc<Context>,
    source_len: usize,
    picks: Picks,
}

#[derive(Clone)]
enum Picks {
    Range { start: usize, len: usize },
    List { numbers: Buffer<u32>, has_gaps: bool },
}

impl DeviceRows {
    pub(crate) fn range(context: &Arc<Context>, source_len: usize, start: usize, len: usize) -> Self {
        Self { context: context.clone(), source_len, picks: Picks::Range { start, len } }
    }

    /// # Safety
    /// Each number must be less than `source_len`, or be `NO_ROW` if `has_gaps`.
    pub(crate) unsafe fn list(numbers: Buffer<u32>, source_len: usize, has_gaps: bool) -> Self {
        Self { context: numbers.context().clone(), source_len, picks: Picks::List { numbers, has_gaps } }
    }

    /// The rows of `column` that pass `test`, in order.
    pub(crate) fn passing(column: &DeviceColumn, test: Test) -> Result<Self> {
        Self::marked(column.context(), &Marks::new(column, test)?, column.len())
    }

    pub(crate) fn marked(context: &Arc<Context>, marks: &Marks, source_len: usize) -> Result<Self> {
        if marks.count == source_len {
            return Ok(Self::range(context, source_len, 0, source_len));
        }
        // SAFETY: Only rows of the source are marked.
        Ok(unsafe { Self::list(marks.list()?, source_len, false) })
    }

    /// The number of picks.
    pub fn len(&self) -> usize {
        match &self.picks {
            Picks::Range { len, .. } => *len,
            Picks::List { numbers, .. } => numbers.len(),
        }
    }

    /// Whether there are no picks.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `len` picks from `first` on, which must exist.
    pub(crate) fn slice(&self, first: usize, len: usize) -> Self {
        assert!(first + len <= self.len());
        let picks = match &self.picks {
            Picks::Range { start, .. } => Picks::Range { start: start + first, len },
            Picks::List { numbers, has_gaps } => {
                Picks::List { numbers: numbers.slice(first, len), has_gaps: *has_gaps }
            }
        };
        Self { picks, ..self.clone() }
    }

    /// Some of these picks.
    pub fn gather(&self, rows: &Self) -> Result<Self> {
        require(!rows.has_gaps(), "picks cannot be gathered by no row")?;
        let numbers = self.to_column()?.gather(rows)?.values.cast();
        // SAFETY: Each number is one of ours.
        Ok(unsafe { Self::list(numbers, self.source_len, self.has_gaps()) })
    }

    fn has_gaps(&self) -> bool {
        matches!(self.picks, Picks::List { has_gaps: true, .. })
    }

    /// The row numbers as `UInt32`, with NULL where no row is named.
    pub fn to_column(&self) -> Result<DeviceColumn> {
        match &self.picks {
            Picks::Range { start, len } => {
                DeviceColumn::over(DataType::UInt32, &sequence(&self.context, *start, 1, *len)?)
            }
            Picks::List { numbers, has_gaps } => {
                let validity = has_gaps.then(|| names_a_row(numbers)).transpose()?;
                Ok(DeviceColumn { validity, ..DeviceColumn::over(DataType::UInt32, numbers)? })
            }
        }
    }
}

/// `len` numbers from `first` on, `step` apart.
pub(crate) fn sequence(context: &Arc<Context>, first: usize, step: usize, len: usize) -> Result<Buffer<u32>> {
    let out = Buffer::new(context, len)?;
    let arguments = args![len as u32, first as u32, step as u32, out.address()];
    // SAFETY: `out` has `len` places.
    unsafe { context.launch(Module::Rows, "sequence", Grid::Tiles(len), arguments)? };
    Ok(out)
}

fn names_a_row(numbers: &Buffer<u32>) -> Result<Buffer<u8>> {
    let out = Buffer::new(numbers.context(), numbers.len())?;
    let arguments = args![numbers.address(), numbers.len() as u32, out.address()];
    // SAFETY: The two buffers have one length.
    unsafe { out.context().launch(Module::Rows, "names_a_row", Grid::Tiles(numbers.len()), arguments)? };
    Ok(out)
}

/// The numbered values of `width` bytes each, with zeros for `NO_ROW`.
///
/// # Safety
/// Each number must be `NO_ROW` or name one of the values.
pub(crate) unsafe fn gather(values: &Buffer<u8>, width: usize, numbers: &Buffer<u32>) -> Result<Buffer<u8>> {
    let out = Buffer::new(values.context(), numbers.len() * width)?;
    let arguments = args![values.address(), width as u32, numbers.address(), numbers.len() as u32, out.address()];
    // SAFETY: `out` has a place for each number, and the caller vouches for the numbers.
    unsafe { out.context().launch(Module::Rows, "gather", Grid::Tiles(numbers.len()), arguments)? };
    Ok(out)
}

/// A flag for each row of a column, which is set once the row has been picked.
pub struct RowFlags(Buffer<u8>);

impl RowFlags {
    /// So many flags, none of them set.
    pub fn new(device: &Device, rows: usize) -> Result<Self> {
        require(rows <= MAX_ROWS, "there are too many flags")?;
        Ok(Self(Buffer::filled(&device.context, rows, 0)?))
    }

    /// Sets the flags of these rows.
    pub fn set(&mut self, rows: &DeviceRows) -> Result<()> {
        let (context, numbers) = (self.0.context(), rows.to_column()?);
        numbers.require_in(context)?;
        require(rows.source_len == self.0.len(), "the rows were picked from a column of another length")?;
        let arguments = args![numbers.values.address(), rows.len() as u32, self.0.address()];
        // SAFETY: The numbers are in bounds for this length, and the flags have not been handed out.
        unsafe { context.launch(Module::Rows, "flag_rows", Grid::Tiles(rows.len()), arguments) }
    }

    /// The flags as booleans.
    pub fn finish(self) -> Result<DeviceColumn> {
        DeviceColumn::over(DataType::Boolean, &self.0)
    }
}

impl Device {
    /// `len` picks from `source_len` rows that name no row, and so gather NULLs.
    pub fn no_rows(&self, source_len: usize, len: usize) -> Result<DeviceRows> {
        require(len <= MAX_ROWS, "there are too many picks")?;
        // SAFETY: Every number is `NO_ROW`.
        Ok(unsafe { DeviceRows::list(Buffer::filled(&self.context, len, 0xff)?, source_len, true) })
    }

    /// The numbers from 0 up to `len`, as `UInt32`.
    pub fn sequence(&self, len: usize) -> Result<DeviceColumn> {
        require(len <= MAX_ROWS, "a sequence has too many rows")?;
        DeviceRows::range(&self.context, len, 0, len).to_column()
    }
}

impl DeviceColumn {
    /// The rows in which a boolean column is true, in order: what a filter keeps.
    pub fn true_rows(&self) -> Result<DeviceRows> {
        require(self.data_type == DataType::Boolean, "a filter needs booleans")?;
        DeviceRows::passing(self, Test::IsTrue)
    }

    /// The values of a `UInt32` column, such as dictionary codes, as picks from `source_len` rows. NULL names no row.
    pub fn to_rows(&self, source_len: usize) -> Result<DeviceRows> {
        require(self.data_type == DataType::UInt32, "row numbers must be UInt32")?;
        let is_in_bounds = self.find_bounds()?[1] < source_len as i64 || self.is_valid()?.true_rows()?.is_empty();
        require(is_in_bounds, "a row number is out of bounds")?;
        let no_row = || Self::over(DataType::UInt32, &Buffer::<u32>::filled(self.context(), 1, 0xff)?);
        let numbers = if self.validity.is_some() { self.is_valid()?.choose(self, &no_row()?)? } else { self.clone() };
        // SAFETY: The bound was just checked.
        Ok(unsafe { DeviceRows::list(numbers.values.cast(), source_len, self.validity.is_some()) })
    }

    /// The same values, with zero or the empty text for NULL.
    pub fn zero_nulls(&self) -> Result<Self> {
        let Some(validity) = &self.validity else { return Ok(self.clone()) };
        let numbers = Self::over(DataType::UInt32, &sequence(self.context(), 0, 1, self.len())?)?;
        let valid_rows = Self { validity: Some(validity.clone()), ..numbers }.to_rows(self.len())?;
        Ok(Self { validity: None, bounds: Arc::default(), ..self.gather(&valid_rows)? })
    }

    /// The picked rows.
    pub fn gather(&self, rows: &DeviceRows) -> Result<Self> {
        self.require_in(&rows.context)?;
        require(rows.source_len == self.len(), "the rows were picked from a column of another length")?;
        let (numbers, has_gaps) = match &rows.picks {
            Picks::Range { start, len } => return self.slice(*start, *len),
            Picks::List { numbers, has_gaps } => (numbers, *has_gaps),
        };
        // SAFETY: The numbers are in bounds for a column of this length.
        let pick = |values, width| unsafe { gather(values, width, numbers) };
        let validity = match &self.validity {
            Some(validity) => Some(pick(validity, 1)?),
            None => has_gaps.then(|| names_a_row(numbers)).transpose()?,
        };
        let values = pick(&self.values, self.storage.width())?;
        Ok(Self { values, validity, bounds: self.inherited_bounds(), ..self.clone() })
    }

    /// A column of one row, repeated `len` times. A column that has `len` rows already is returned as it is.
    pub fn broadcast(&self, len: usize) -> Result<Self> {
        if self.len() == len {
            return Ok(self.clone());
        }
        require(self.len() == 1 && len <= MAX_ROWS, "only a column of one row can be broadcast")?;
        // SAFETY: Every number is 0, and there is one row.
        self.gather(&unsafe { DeviceRows::list(Buffer::filled(self.context(), len, 0)?, 1, false) })
    }
}
