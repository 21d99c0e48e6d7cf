//! What one operator holds.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use querna_expr::{Batch, Column};
use querna_source::{Error, Result};

use super::budget::Account;
use super::footprint::Footprint;

/// An operator keeps no more input than this fraction of the free memory: it may need it twice over, and the
/// operators around it need room too.
const SHARES: usize = 4;
/// Up to this fraction of its share, an operator saves the time of copying values out of the buffers that they lie in.
const UNCOPIED_FRACTION: usize = 4;

/// One operator's part of its query's memory, given back when dropped.
pub(crate) struct Reservation {
    account: Arc<Account>,
    operator: &'static str,
    bytes: AtomicUsize,
    /// What the free memory is divided by to give its share.
    shares: usize,
    /// The buffers that have been charged, which are not charged again.
    charged: Mutex<Footprint>,
}

impl Reservation {
    /// `operator` is for the error when memory runs out.
    pub(crate) fn new(account: Arc<Account>, operator: &'static str) -> Self {
        Self { account, operator, bytes: AtomicUsize::new(0), shares: SHARES, charged: Mutex::default() }
    }

    /// An empty reservation for the same operator.
    pub(crate) fn sibling(&self) -> Self {
        Self::new(self.account.clone(), self.operator)
    }

    /// An empty reservation with one of so many parts of a share, such as one for each thread.
    pub(crate) fn part(&self, parts: usize) -> Self {
        let mut part = self.sibling();
        part.shares *= parts;
        part
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// How many bytes of input this may keep before it should spill.
    pub(crate) fn share(&self) -> usize {
        self.account.room(self.bytes()) / self.shares
    }

    /// Grows, unless that would pass its share or mean waiting.
    pub(crate) fn try_grow(&self, bytes: usize) -> bool {
        self.bytes().saturating_add(bytes) <= self.share() && self.grow_if_free(bytes)
    }

    fn grow_if_free(&self, bytes: usize) -> bool {
        let has_room = self.account.try_charge(bytes);
        if has_room {
            self.bytes.fetch_add(bytes, Relaxed);
        }
        has_room
    }

    /// Grows, if need be once other queries have made room.
    pub(crate) fn grow(&self, bytes: usize) -> Result<()> {
        self.account.charge(bytes, self.operator)?;
        self.bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// Grows by what an operator needs for a while to work on the input that it has kept, unless that is so much that it
    /// should take the input in parts. It waits for other queries, since that takes no longer than to divide.
    pub(crate) fn grow_to_work(&self, bytes: usize) -> Result<bool> {
        if bytes > self.share() * (SHARES - 1) {
            return Ok(false);
        }
        match self.grow(bytes) {
            Err(Error::OutOfMemory { .. }) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Makes this hold exactly `bytes`, unless that would pass its share or mean waiting.
    pub(crate) fn try_resize(&mut self, bytes: usize) -> bool {
        bytes <= self.share() && self.resize_if_free(bytes)
    }

    fn resize_if_free(&mut self, bytes: usize) -> bool {
        self.shrink_to(bytes);
        bytes == self.bytes() || self.grow_if_free(bytes - self.bytes())
    }

    /// Makes this hold exactly `bytes`.
    pub(crate) fn resize(&mut self, bytes: usize) -> Result<()> {
        self.shrink_to(bytes);
        if bytes == self.bytes() { Ok(()) } else { self.grow(bytes - self.bytes()) }
    }

    pub(crate) fn clear(&mut self) {
        self.shrink_to(0);
    }

    fn shrink_to(&mut self, bytes: usize) {
        if let Some(surplus @ 1..) = self.bytes().checked_sub(bytes) {
            self.account.release(surplus);
            (*self.bytes.get_mut(), *self.charged.get_mut()) = (bytes, Footprint::default());
        }
    }

    /// Makes this hold `bytes`, or its share if that is less, and tells how much that is. It is for buffers that can
    /// be made fewer or smaller but not done without.
    pub(crate) fn claim(&mut self, bytes: usize) -> usize {
        self.resize_if_free(bytes.min(self.share()));
        self.bytes()
    }

    /// Claims room for up to `wanted` things of one size, and tells how many to have. One is always allowed, and is
    /// charged up to half of what is free, since its size is only an estimate.
    pub(crate) fn admit(&mut self, wanted: usize, bytes_each: usize) -> usize {
        let fitting = self.claim(wanted.saturating_mul(bytes_each)).checked_div(bytes_each).unwrap_or(wanted);
        if fitting == 0 && wanted > 0 {
            self.resize_if_free(bytes_each.min(self.share() * (SHARES / 2)));
        }
        fitting.max(1).min(wanted)
    }

    /// Charges for what these columns keep alive, beyond what this has been charged for.
    pub(crate) fn hold(&self, columns: &[Column]) -> Result<()> {
        let bytes = self.charged.lock().add(columns);
        self.grow(bytes)
    }

    /// Makes this hold exactly what these columns keep alive, and `extra_bytes`.
    pub(crate) fn hold_only(&mut self, columns: &[Column], extra_bytes: usize) -> Result<()> {
        let mut footprint = Footprint::default();
        self.resize(footprint.add(columns) + extra_bytes)?;
        *self.charged.get_mut() = footprint;
        Ok(())
    }

    /// The batch to keep, if it and `extra_bytes` fit in the share. Once memory is not plentiful, values that would keep
    /// much larger buffers alive are copied out of those.
    pub(crate) fn try_keep(&self, batch: &Batch, extra_bytes: usize) -> Option<Batch> {
        let mut charged = self.charged.lock();
        let keeping = charged.plan(batch, (self.share() / UNCOPIED_FRACTION).saturating_sub(self.bytes()));
        if !self.try_grow(keeping.bytes + extra_bytes) {
            return None;
        }
        charged.merge(keeping.shared);
        drop(charged);
        Some(keeping.copies.apply(batch.clone()))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, AsArray, ListArray, StringViewArray};
    use arrow::buffer::{Buffer, OffsetBuffer};
    use arrow::datatypes::Field;

    use super::*;
    use crate::memory::{Budget, settle_waiting};

    const PAGE_BYTES: usize = 100_000;

    fn reservation(limit: usize) -> Reservation {
        Reservation::new(Account::new(Arc::new(Budget::new(Some(limit))), || Ok(())), "a test")
    }

    /// One text of 100 bytes in a page that it shares.
    fn text_in(page: &Buffer) -> ArrayRef {
        let view = arrow::array::make_view(&page[..100], 0, 0);
        Arc::new(StringViewArray::try_new(vec![view].into(), vec![page.clone()], None).unwrap())
    }

    fn in_list(items: ArrayRef) -> ArrayRef {
        let item = Field::new_list_field(items.data_type().clone(), true);
        Arc::new(ListArray::new(item.into(), OffsetBuffer::from_lengths([items.len()]), items, None))
    }

    fn batch(array: ArrayRef) -> Batch {
        Batch::new(vec![Column::Flat(array)], 1)
    }

    #[test]
    fn a_shared_page_is_charged_once() {
        let (memory, page) = (reservation(1 << 30), Buffer::from_vec(vec![b'x'; PAGE_BYTES]));
        let arrays = (0..10).flat_map(|_| [text_in(&page), in_list(text_in(&page))]);
        let kept: Vec<_> = arrays.map(|array| memory.try_keep(&batch(array), 0).unwrap()).collect();
        assert!((PAGE_BYTES..PAGE_BYTES + 2000).contains(&memory.bytes()), "{}", memory.bytes());
        assert!(kept[0].columns[0].values().as_string_view().data_buffers()[0].ptr_eq(&page));
    }

    #[test]
    fn a_waiting_batch_counts_the_page_that_only_it_keeps_alive() {
        let page = Buffer::from_vec(vec![b'x'; PAGE_BYTES]);
        assert_eq!(settle_waiting(&mut batch(text_in(&page)), usize::MAX), PAGE_BYTES + 16);
        let table = text_in(&page);
        assert_eq!(settle_waiting(&mut batch(table.slice(0, 1)), 0), 116);
        drop(table);
        let mut sparse = batch(text_in(&page));
        assert_eq!((settle_waiting(&mut sparse, 0), page.strong_count()), (116, 1));
    }

    #[test]
    fn text_leaves_its_page_when_memory_is_short() {
        let (memory, page) = (reservation(PAGE_BYTES), Buffer::from_vec(vec![b'x'; PAGE_BYTES]));
        let kept = [text_in(&page), in_list(text_in(&page))].map(|array| memory.try_keep(&batch(array), 0).unwrap());
        assert_eq!((memory.bytes(), page.strong_count()), (116 + 120, 1));
        assert_eq!(kept[0].columns[0].values().as_string_view().value(0), "x".repeat(100));
    }
}
