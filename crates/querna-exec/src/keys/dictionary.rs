//! Numbers for the values of one key column, shared by all threads.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_empty_array, new_null_array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::concat;
use arrow::datatypes::DataType;
use hashbrown::HashMap;
use parking_lot::RwLock;
use querna_expr::Column;
use querna_source::Result;

use super::{ByteLayout, Memo};

/// The code of a value that a closed dictionary lacks.
const MISSING: u32 = u32::MAX;

pub(super) struct Dictionary {
    /// Every value that the column can hold, if the table says. Otherwise values are added as they come.
    given: Option<ArrayRef>,
    layout: ByteLayout,
    known: RwLock<Known>,
}

struct Known {
    /// The values in the order of their codes, in parts.
    entries: Vec<ArrayRef>,
    /// Filled only if a batch is not coded against `given`.
    codes: HashMap<Box<[u8]>, u32>,
}

impl Dictionary {
    pub(super) fn new(data_type: &DataType, given: Option<&ArrayRef>, nullable: bool) -> Result<Self> {
        let mut entries = vec![given.cloned().unwrap_or_else(|| new_empty_array(data_type))];
        entries.extend(given.filter(|given| nullable && given.null_count() == 0).map(|_| new_null_array(data_type, 1)));
        let layout = ByteLayout::new(std::slice::from_ref(data_type))?;
        Ok(Self { given: given.cloned(), layout, known: RwLock::new(Known { entries, codes: HashMap::new() }) })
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

    fn look_up(&self, array: &ArrayRef) -> Result<Vec<u32>> {
        let values = self.layout.encode(std::slice::from_ref(array))?;
        let find = |known: &Known| {
            values.iter(0..values.len()).map(|value| known.codes.get(value).copied().unwrap_or(MISSING)).collect()
        };
        let codes: Vec<u32> = find(&self.known.read());
        if !codes.contains(&MISSING) {
            return Ok(codes);
        }
        let known = &mut *self.known.write();
        if self.given.is_none() {
            let is_new =
                |&row: &u32| known.codes.try_insert(values.get(row as usize).into(), known.codes.len() as u32).is_ok();
            let new_rows: Vec<_> = (0..values.len() as u32).filter(is_new).collect();
            // Decoding copies the text, so that no entry keeps a page of its file alive.
            known.entries.extend(self.layout.decode(new_rows.into_iter().map(|row| values.get(row as usize)))?);
        } else if known.codes.is_empty() {
            for part in &known.entries {
                let part = self.layout.encode(std::slice::from_ref(part))?;
                known.codes.extend(part.iter(0..part.len()).map(Box::from).zip(known.codes.len() as u32..));
            }
        }
        Ok(find(known))
    }
}
