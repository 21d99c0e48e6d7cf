//! Gives each distinct key a number, counting from zero.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use querna_expr::{Batch, Column, gather};
use querna_kernels::reduce::Groups;
use querna_source::Result;

use super::repeats::{CloseIntegers, Runs, with_few_texts_coded};
use super::table::KeyTable;
use super::{EncodedKeys, Encoder, Memo};

/// An array of 8 MB still beats hashing, if there are enough rows to pay for it. Measured near this size: it is 1.6 times
/// as slow as a table for 4 million scattered rows, and faster for the 95 million cells of a grid.
const MOST_DIRECT_SLOTS: usize = 1 << 21;
/// Measured over 50,000 and 500,000 slots, an array against a table: 20% to 25% faster at 4 slots to a row, 6% to 12%
/// at 8, and 14% to 19% slower at 64.
const DIRECT_SLOTS_PER_ROW: usize = 8;

/// One thread's table of groups.
pub(crate) struct Grouper {
    encoder: Encoder,
    memo: Memo,
    /// One for each key column.
    close: Vec<CloseIntegers>,
    /// The last keys and their groups. A grid gives the same keys for slab after slab.
    last: Option<(Batch, Arc<Groups>)>,
    table: KeyTable,
}

impl Grouper {
    /// `rows` estimates how many will come, and `groups` how many keys to make room for at once.
    pub(crate) fn new(encoder: Encoder, rows: usize, groups: usize) -> Result<Self> {
        let affordable_slots = rows.saturating_mul(DIRECT_SLOTS_PER_ROW).clamp(1 << 10, MOST_DIRECT_SLOTS);
        let table = match encoder.domain() {
            Some(domain) if domain <= affordable_slots => KeyTable::direct(domain),
            _ => KeyTable::hashed(encoder.no_keys(), groups)?,
        };
        Ok(Self { encoder, memo: Memo::default(), close: Vec::new(), last: None, table })
    }

    /// The most `rows` to give [`Self::new`], if a direct array is to take no more than half of `bytes`.
    pub(crate) fn most_expected_rows(bytes: usize) -> usize {
        bytes / 2 / (DIRECT_SLOTS_PER_ROW * size_of::<u32>())
    }

    pub(crate) fn len(&self) -> usize {
        self.table.keys().len()
    }

    pub(crate) fn is_direct(&self) -> bool {
        self.table.is_direct()
    }

    /// How many lookups each group has had since the table was empty. Equal neighbours need only one.
    pub(crate) fn lookups_per_group(&self) -> f32 {
        self.table.lookups as f32 / self.len() as f32
    }

    pub(crate) fn memory_size(&self) -> usize {
        self.table.memory_size()
    }

    /// What it may take for a moment, beyond [`Self::memory_size`], to make room for so many more rows.
    pub(crate) fn growth_bytes(&self, rows: usize) -> usize {
        self.table.growth_bytes(rows)
    }

    /// Numbers the rows of key columns. New groups are numbered in row order.
    pub(crate) fn group(&mut self, columns: &[Column], rows: usize) -> Result<Arc<Groups>> {
        if let Some((last, groups)) = &self.last
            && last.rows == rows
            && last.columns.iter().zip(columns).all(|(a, b)| a.is_same(b))
        {
            self.table.lookups += rows;
            return Ok(groups.clone());
        }
        let groups = Arc::new(self.look_up(columns, rows)?);
        self.last = Some((Batch::new(columns.to_vec(), rows), groups.clone()));
        Ok(groups)
    }

    fn look_up(&mut self, columns: &[Column], rows: usize) -> Result<Groups> {
        if columns.iter().all(|column| matches!(column, Column::Constant { .. })) {
            let first_row: Vec<_> = columns.iter().map(|column| column.slice(0, 1)).collect();
            let only_group = self.table.number_runs(&self.encoder.encode(&first_row, 1)?)?[0];
            return Ok(Groups::of_lengths([(only_group, rows)]));
        }
        if self.is_direct() {
            return Ok(Groups::new(self.table.number_runs(&self.encoder.encode(columns, rows)?)?));
        }
        let is_costly = matches!(self.table.keys(), EncodedKeys::Wide(_) | EncodedKeys::Bytes(_));
        let is_flat = |column: &Column| matches!(column, Column::Flat(_));
        if is_costly
            && columns.iter().any(is_flat)
            && let Some(Runs { firsts, run_of_row }) = Runs::of(columns, rows)
        {
            let firsts_only = columns.iter().map(|column| column.take(&firsts)).collect::<Result<Vec<_>, _>>()?;
            return Ok(Groups::new(gather::values(&self.number(&firsts_only, firsts.len())?, &run_of_row)));
        }
        if !matches!(self.table.keys(), EncodedKeys::Narrow(_)) {
            self.close.resize(columns.len(), CloseIntegers::default());
            let coded: Vec<_> = self.close.iter_mut().zip(columns).map(|(close, column)| close.coded(column)).collect();
            if !coded.iter().any(is_flat) {
                return Ok(Groups::new(self.number(&coded, rows)?));
            }
        }
        Ok(Groups::new(self.number(columns, rows)?))
    }

    /// Looks up each combination of dictionary entries once.
    fn number(&mut self, columns: &[Column], rows: usize) -> Result<Vec<u32>> {
        let Self { encoder, memo, table, .. } = self;
        let columns = columns.iter().map(with_few_texts_coded).collect::<Result<Vec<_>>>()?;
        let mut remembered_rows = rows;
        let numbers = memo.answer(&columns, |asked| {
            let asked_rows = asked[0].rows();
            remembered_rows -= asked_rows;
            table.number_runs(&encoder.encode(asked, asked_rows)?)
        })?;
        table.lookups += remembered_rows;
        Ok(numbers)
    }

    /// Groups rows, and tells which of them are the first of their group.
    pub(crate) fn first_sightings(&mut self, columns: &[Column], rows: usize) -> Result<BooleanBuffer> {
        let mut next_new = self.len() as u32;
        let is_new = |number| {
            let is_new = number == next_new;
            next_new += u32::from(is_new);
            is_new
        };
        Ok(self.group(columns, rows)?.numbers().into_iter().map(is_new).collect())
    }

    /// Numbers keys that a clone of this grouper's encoder made.
    pub(crate) fn group_encoded(&mut self, keys: &EncodedKeys, rows: Range<usize>) -> Result<Groups> {
        Ok(Groups::new(self.table.number(keys, rows)?))
    }

    /// Each group's key, leaving no groups.
    pub(crate) fn take_keys(&mut self) -> EncodedKeys {
        (self.memo, self.last) = (Memo::default(), None);
        self.table.take_keys()
    }

    /// Each group's key, as columns.
    pub(crate) fn into_columns(self) -> Result<Vec<Column>> {
        self.encoder.decode(self.table.keys())
    }

    /// Stops looking keys up. From now on a key may get several groups.
    pub(crate) fn group_only_neighbours(&mut self) {
        self.table.drop_index();
    }
}
