//! The memory budget that operators, scans and writers charge what they hold to.

#[cfg(test)]
mod tests;

#[cfg(test)]
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray, GenericByteViewArray};
use arrow::datatypes::{ByteViewType, DataType};
use querna_expr::Column;
use querna_source::{Error, Result};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// An operator keeps no more input than this fraction of the free memory: it may need it twice over, and the
/// operators around it need room too.
const SHARES: usize = 4;

pub(crate) struct Budget {
    limit: Option<usize>,
    used: Arc<AtomicUsize>,
    /// How many more reservations may grow before one is refused. None is, once this is negative.
    #[cfg(test)]
    until_refusal: AtomicIsize,
}

impl Budget {
    pub(crate) fn new(limit: Option<usize>) -> Self {
        Self {
            limit,
            used: Arc::default(),
            #[cfg(test)]
            until_refusal: AtomicIsize::new(-1),
        }
    }

    /// The same account under another limit.
    pub(crate) fn with_limit(&self, limit: Option<usize>) -> Self {
        Self { used: self.used.clone(), ..Self::new(limit) }
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    fn limit(&self) -> usize {
        static DEFAULT: LazyLock<usize> = LazyLock::new(|| {
            let system =
                System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
            let total = |system: System| {
                system.cgroup_limits().map_or(system.total_memory(), |container| container.total_memory)
            };
            system.ok().and_then(|system| usize::try_from(total(system) / 5 * 4).ok()).unwrap_or(usize::MAX)
        });
        self.limit.unwrap_or_else(|| *DEFAULT)
    }
}

/// One operator's share of the budget, given back when dropped.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    operator: &'static str,
    bytes: AtomicUsize,
}

impl Reservation {
    /// About what an index or a sort key adds to a row that is held.
    pub(crate) const BYTES_PER_HELD_ROW: usize = 16;
    pub(crate) fn new(budget: Arc<Budget>, operator: &'static str) -> Self {
        Self { budget, operator, bytes: AtomicUsize::new(0) }
    }

    /// An empty reservation for the same operator.
    pub(crate) fn sibling(&self) -> Self {
        Self::new(self.budget.clone(), self.operator)
    }

    /// How many bytes of input this may keep before it should spill.
    pub(crate) fn share(&self) -> usize {
        let others = self.budget.used.load(Ordering::Relaxed).saturating_sub(self.bytes.load(Ordering::Relaxed));
        self.budget.limit().saturating_sub(others) / SHARES
    }

    /// Grows, unless that would pass its share.
    pub(crate) fn try_grow(&self, bytes: usize) -> bool {
        self.bytes.load(Ordering::Relaxed) + bytes <= self.share() && self.grow(bytes).is_ok()
    }

    pub(crate) fn grow(&self, bytes: usize) -> Result<()> {
        let limit = self.budget.limit();
        #[cfg(test)]
        if self.budget.until_refusal.fetch_sub(1, Ordering::Relaxed) == 0 {
            return Err(Error::OutOfMemory { operator: self.operator, limit });
        }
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

    /// Makes this hold `bytes`, or its share if that is less, and tells how much that is. It is for buffers that can
    /// be made fewer or smaller but not done without.
    pub(crate) fn claim(&mut self, bytes: usize) -> usize {
        // A query that needs no buffers need not ask the system how much memory there is.
        let granted = if bytes == 0 { 0 } else { bytes.min(self.share()) };
        self.resize(granted).map_or(*self.bytes.get_mut(), |()| granted)
    }

    /// Claims room for up to `wanted` things of one size, and tells how many to have. One is always allowed.
    pub(crate) fn admit(&mut self, wanted: usize, bytes_each: usize) -> usize {
        let fitting = self.claim(wanted.saturating_mul(bytes_each)).checked_div(bytes_each).unwrap_or(wanted);
        fitting.max(1).min(wanted)
    }

    /// Charges for keeping these columns.
    pub(crate) fn hold(&self, columns: &[Column]) -> Result<()> {
        self.grow(columns_bytes(columns))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}

pub(crate) fn columns_bytes(columns: &[Column]) -> usize {
    columns.iter().map(column_bytes).sum()
}

/// The bytes of a column's own rows, leaving out dictionaries and the rest of any buffer that it is a slice of.
fn column_bytes(column: &Column) -> usize {
    match column {
        Column::Constant { .. } => 0,
        Column::Dictionary { codes, .. } => codes.inner().len(),
        Column::Flat(array) => match array.data_type() {
            DataType::Utf8View => view_bytes(array.as_string_view()),
            DataType::BinaryView => view_bytes(array.as_binary_view()),
            fixed if let Some(width) = fixed.primitive_width() => {
                array.len() * width + array.nulls().map_or(0, |nulls| nulls.len().div_ceil(8))
            }
            _ => array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_buffer_memory_size()),
        },
    }
}

fn view_bytes<T: ByteViewType>(array: &GenericByteViewArray<T>) -> usize {
    array.views().inner().len() + if array.data_buffers().is_empty() { 0 } else { array.total_buffer_bytes_used() }
}
