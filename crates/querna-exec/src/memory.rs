//! The memory budget that blocking operators charge what they hold to.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use querna_expr::Column;
use querna_plan::{Error, Result};

pub(crate) struct Budget {
    limit: usize,
    used: AtomicUsize,
}

impl Budget {
    pub(crate) fn new(limit: Option<usize>) -> Self {
        Self { limit: limit.unwrap_or(usize::MAX), used: AtomicUsize::new(0) }
    }
}

/// One operator's share of the budget, given back when dropped.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    operator: &'static str,
    bytes: AtomicUsize,
}

impl Reservation {
    pub(crate) fn new(budget: Arc<Budget>, operator: &'static str) -> Self {
        Self { budget, operator, bytes: AtomicUsize::new(0) }
    }

    pub(crate) fn grow(&self, bytes: usize) -> Result<()> {
        let limit = self.budget.limit;
        let within_limit = |used: usize| used.checked_add(bytes).filter(|&total| total <= limit);
        let charged = self.budget.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_limit);
        charged.map_err(|_| Error::OutOfMemory { operator: self.operator, limit })?;
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    /// Makes this hold exactly `bytes`.
    pub(crate) fn resize(&mut self, bytes: usize) -> Result<()> {
        let held = *self.bytes.get_mut();
        if bytes > held {
            return self.grow(bytes - held);
        }
        self.budget.used.fetch_sub(held - bytes, Ordering::Relaxed);
        *self.bytes.get_mut() = bytes;
        Ok(())
    }

    /// Charges for keeping these columns.
    pub(crate) fn hold(&self, columns: &[Column]) -> Result<()> {
        // Measuring text reads every view, which is not worth doing for a limit that nobody set.
        if self.budget.limit == usize::MAX { Ok(()) } else { self.grow(columns.iter().map(column_bytes).sum()) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}

/// The bytes of a column's own rows, leaving out dictionaries and the rest of any buffer that it is a slice of.
fn column_bytes(column: &Column) -> usize {
    match column {
        Column::Constant { .. } => 0,
        Column::Dictionary { codes, .. } => codes.inner().len(),
        Column::Flat(array) => match array.data_type() {
            DataType::Utf8View => 16 * array.len() + array.as_string_view().total_buffer_bytes_used(),
            DataType::BinaryView => 16 * array.len() + array.as_binary_view().total_buffer_bytes_used(),
            _ => array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_buffer_memory_size()),
        },
    }
}
