//! Numbers for the values of one key column, shared by all threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{Array, ArrayRef, new_empty_array, new_null_array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::concat;
use arrow::datatypes::DataType;
use parking_lot::RwLock;
use querna_expr::Column;
use querna_kernels::murmur3::Variant;
use querna_source::Result;

use super::table::KeyTable;
use super::{ABSENT, ByteKeys, ByteLayout, EncodedKeys, HashedKeys, Memo};

pub(super) struct KeyDictionary {
    /// Every value that the column can hold, if the table says. Otherwise values are added as they come.
    given: Option<ArrayRef>,
    layout: ByteLayout,
    known: RwLock<Entries>,
    /// The size of `known`, which can be read without its lock.
    bytes: AtomicUsize,
}

struct Entries {
    /// The values in the order of their codes, in parts.
    entries: Vec<ArrayRef>,
    /// Filled only if a batch is not coded against `given`.
    codes: KeyTable,
}

impl KeyDictionary {
    pub(super) fn new(data_type: &DataType, given: Option<&ArrayRef>, nullable: bool) -> Result<Self> {
        let mut entries = vec![given.cloned().unwrap_or_else(|| new_empty_array(data_type))];
        if nullable && given.is_some_and(|given| given.null_count() == 0) {
            entries.push(new_null_array(data_type, 1));
        }
        let layout = ByteLayout::new(std::slice::from_ref(data_type))?;
        let codes = KeyTable::hashed(EncodedKeys::Bytes(HashedKeys::new(ByteKeys::default(), Variant::Standard)), 0)?;
        Ok(Self {
            given: given.cloned(),
            layout,
            known: RwLock::new(Entries { entries, codes }),
            bytes: AtomicUsize::new(0),
        })
    }

    pub(super) fn memory_size(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    /// The greatest code that there can be.
    pub(super) fn top_code(&self) -> u32 {
        let entries = self.known.read().entries.iter().map(|part| part.len() as u32).sum::<u32>();
        if self.given.is_some() { entries.saturating_sub(1) } else { i32::MAX as u32 }
    }

    pub(super) fn entries(&self) -> Result<ArrayRef> {
        let entries = &mut self.known.write().entries;
        if entries.len() > 1 {
            *entries = vec![concat(&entries.iter().map(AsRef::as_ref).collect::<Vec<_>>())?];
        }
        Ok(entries[0].clone())
    }

    pub(super) fn codes(&self, column: &Column, memo: &mut Memo) -> Result<ScalarBuffer<u32>> {
        match (column, &self.given) {
            (Column::Dictionary { codes, entries }, Some(given)) if Arc::ptr_eq(entries, given) => Ok(codes.clone()),
            _ => Ok(memo.answer(std::slice::from_ref(column), |columns| self.look_up(&columns[0].to_array()?))?.into()),
        }
    }

    fn keys_of(&self, array: &ArrayRef) -> Result<HashedKeys> {
        Ok(HashedKeys::new(self.layout.encode(std::slice::from_ref(array))?, Variant::Standard))
    }

    /// A value that a closed dictionary lacks is [`ABSENT`].
    fn look_up(&self, array: &ArrayRef) -> Result<Vec<u32>> {
        let values = self.keys_of(array)?;
        let codes = self.known.read().codes.find_bytes(&values)?;
        if !codes.contains(&ABSENT) {
            return Ok(codes);
        }
        let known = &mut *self.known.write();
        let old_count = known.codes.keys().len();
        if self.given.is_none() {
            let codes = known.codes.number(&EncodedKeys::Bytes(values), 0..array.len())?;
            let all = &known.codes.keys().as_bytes()?.strings;
            // Decoding copies the text, so that no entry keeps a page of its file alive.
            known.entries.extend(self.layout.decode(all.iter(old_count..all.len()))?);
            let entry_bytes = all.memory_size() + all.len() * size_of::<u64>();
            self.bytes.store(known.codes.memory_size() + entry_bytes, Ordering::Relaxed);
            return Ok(codes);
        }
        if old_count == 0 {
            for part in &known.entries {
                let keys = EncodedKeys::Bytes(self.keys_of(part)?);
                known.codes.number(&keys, 0..part.len())?;
            }
        }
        known.codes.find_bytes(&values)
    }
}
