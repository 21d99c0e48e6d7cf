//! Gives each distinct key a number, counting from zero.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use querna_expr::{Batch, Column, gather};
use querna_kernels::murmur3::Variant;
use querna_kernels::table::{Key, Map, Resolver};
use querna_source::{Error, Result};

use super::{ByteKeys, Encoder, Keys, Memo, count_runs, hash_words, mixed_layouts};

/// An array of 8 MB still beats hashing, if there are enough rows to pay for it. Measured near this size: it is 1.6 times
/// as slow as a table for 4 million scattered rows, and faster for the 95 million cells of a grid.
const MOST_DIRECT_SLOTS: usize = 1 << 21;
/// Measured over 50,000 and 500,000 slots, an array against a table: 20% to 25% faster at 4 slots to a row, 6% to 12%
/// at 8, and 14% to 19% slower at 64.
const DIRECT_SLOTS_PER_ROW: usize = 8;
/// From this mean length on, reducing a run in registers beats updating its group row by row. Measured: 20% slower on
/// runs of 4, even at 8, and 20% faster on runs of 16.
const LONG_RUN: usize = 16;

/// The group of each row of a batch.
pub(crate) enum Groups {
    /// A number for each row.
    Each(Vec<u32>),
    /// Consecutive stretches of rows, none empty, that cover the batch.
    Runs(Vec<(u32, Range<usize>)>),
}

impl Groups {
    fn new(numbers: Vec<u32>) -> Self {
        if count_runs(&numbers) * LONG_RUN > numbers.len() {
            return Self::Each(numbers);
        }
        Self::of_lengths(numbers.chunk_by(u32::eq).map(|run| (run[0], run.len())))
    }

    fn of_lengths(runs: impl Iterator<Item = (u32, usize)>) -> Self {
        let mut end = 0;
        let place = |(group, length)| {
            end += length;
            (group, end - length..end)
        };
        Self::Runs(runs.filter(|&(_, length)| length > 0).map(place).collect())
    }

    /// Calls `visit(group, row)` for each row in order.
    #[inline(always)]
    pub(crate) fn for_each(&self, mut visit: impl FnMut(usize, usize)) {
        match self {
            Self::Each(numbers) => numbers.iter().enumerate().for_each(|(row, &group)| visit(group as usize, row)),
            Self::Runs(runs) => {
                runs.iter().for_each(|(group, rows)| rows.clone().for_each(|row| visit(*group as usize, row)))
            }
        }
    }

    pub(crate) fn numbers(&self) -> Vec<u32> {
        match self {
            Self::Each(numbers) => numbers.clone(),
            Self::Runs(runs) => runs.iter().flat_map(|(group, rows)| std::iter::repeat_n(*group, rows.len())).collect(),
        }
    }

    /// The groups of the rows whose bit is set.
    pub(crate) fn filter(&self, mask: &BooleanBuffer) -> Self {
        match self {
            Self::Each(numbers) => Self::Each(gather::values(numbers, &gather::set_rows(mask))),
            Self::Runs(runs) => Self::of_lengths(
                runs.iter().map(|(group, rows)| (*group, mask.slice(rows.start, rows.len()).count_set_bits())),
            ),
        }
    }
}

/// One thread's table of groups.
pub(crate) struct Grouper {
    encoder: Encoder,
    memo: Memo,
    /// The last keys and their groups. A grid gives the same keys for slab after slab.
    last: Option<(Batch, Arc<Groups>)>,
    numbering: Numbering,
}

struct Numbering {
    table: Table,
    /// Each group's key.
    keys: Keys,
    variant: Variant,
    /// How many keys have been sought since the table was empty.
    lookups: usize,
}

enum Table {
    /// Each key's group number plus one, or zero.
    Direct(Vec<u32>),
    /// Holds 32-bit keys, or the hashes of general ones.
    Narrow(Map<u32, u32>),
    Word(Map<u64, u32>),
    Wide(Map<u128, u32>),
    /// Only equal neighbours share a group.
    None,
}

impl Grouper {
    /// `rows` estimates how many will come, and `groups` how many keys to make room for at once.
    pub(crate) fn new(encoder: Encoder, variant: Variant, rows: usize, groups: usize) -> Result<Self> {
        let keys = encoder.no_keys();
        let affordable = rows.saturating_mul(DIRECT_SLOTS_PER_ROW).clamp(1 << 10, MOST_DIRECT_SLOTS);
        let table = match (encoder.domain().filter(|&domain| domain <= affordable), &keys) {
            (Some(domain), _) => Table::Direct(vec![0; domain]),
            (_, Keys::Narrow(_) | Keys::Bytes(_)) => Table::Narrow(Map::with_capacity(groups)?),
            (_, Keys::Word(_)) => Table::Word(Map::with_capacity(groups)?),
            (_, Keys::Wide(_)) => Table::Wide(Map::with_capacity(groups)?),
        };
        Ok(Self {
            encoder,
            memo: Memo::default(),
            last: None,
            numbering: Numbering { table, keys, variant, lookups: 0 },
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.numbering.keys.len()
    }

    pub(crate) fn is_direct(&self) -> bool {
        matches!(self.numbering.table, Table::Direct(_))
    }

    /// How many lookups each group has had since the table was empty. Equal neighbours need only one.
    pub(crate) fn lookups_per_group(&self) -> f32 {
        self.numbering.lookups as f32 / self.len() as f32
    }

    pub(crate) fn memory_size(&self) -> usize {
        self.numbering.keys.memory_size()
            + match &self.numbering.table {
                Table::Direct(slots) => size_of_val(&slots[..]),
                Table::Narrow(map) => map.memory_size(),
                Table::Word(map) => map.memory_size(),
                Table::Wide(map) => map.memory_size(),
                Table::None => 0,
            }
    }

    /// Numbers the rows of key columns. New groups are numbered in row order.
    pub(crate) fn group(&mut self, columns: &[Column], rows: usize) -> Result<Arc<Groups>> {
        if let Some((last, groups)) = &self.last
            && last.rows == rows
            && last.columns.iter().zip(columns).all(|(a, b)| a.is_same(b))
        {
            self.numbering.lookups += rows;
            return Ok(groups.clone());
        }
        let groups = Arc::new(self.look_up(columns, rows)?);
        self.last = Some((Batch::new(columns.to_vec(), rows), groups.clone()));
        Ok(groups)
    }

    fn look_up(&mut self, columns: &[Column], rows: usize) -> Result<Groups> {
        let is_direct = self.is_direct();
        let Self { encoder, memo, numbering, .. } = self;
        let mut number = |columns: &[Column], rows| numbering.number_runs(&encoder.encode(columns, rows)?);
        if columns.iter().all(|column| matches!(column, Column::Constant { .. })) {
            let first: Vec<_> = columns.iter().map(|column| column.slice(0, 1)).collect();
            return Ok(Groups::of_lengths(number(&first, 1)?.into_iter().map(|group| (group, rows))));
        }
        if is_direct {
            return Ok(Groups::new(number(columns, rows)?));
        }
        let mut remembered = rows;
        let numbers = memo.answer(columns, |asked| {
            remembered -= asked[0].rows();
            number(asked, asked[0].rows())
        })?;
        numbering.lookups += remembered;
        Ok(Groups::new(numbers))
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
    pub(crate) fn group_encoded(&mut self, keys: &Keys, rows: Range<usize>) -> Result<Groups> {
        Ok(Groups::new(self.numbering.number(keys, rows)?))
    }

    /// Each group's key, leaving no groups.
    pub(crate) fn take_keys(&mut self) -> Keys {
        match &mut self.numbering.table {
            Table::Direct(slots) => slots.fill(0),
            Table::Narrow(map) => map.clear(),
            Table::Word(map) => map.clear(),
            Table::Wide(map) => map.clear(),
            Table::None => {}
        }
        (self.memo, self.last, self.numbering.lookups) = (Memo::default(), None, 0);
        std::mem::replace(&mut self.numbering.keys, self.encoder.no_keys())
    }

    /// Each group's key, as columns.
    pub(crate) fn into_columns(self) -> Result<Vec<Column>> {
        self.encoder.decode(&self.numbering.keys)
    }

    /// Drops the table. From now on a key may get several groups.
    pub(crate) fn group_only_neighbours(&mut self) {
        self.numbering.table = Table::None;
    }
}

impl Numbering {
    /// Seeks only the first key of each run, where that saves much.
    fn number_runs(&mut self, keys: &Keys) -> Result<Vec<u32>> {
        match self.table {
            Table::None => {
                let (distinct, numbers) = keys.runs(self.keys.len() as u32);
                self.keys.append(&distinct)?;
                Ok(numbers)
            }
            Table::Narrow(_) | Table::Word(_) | Table::Wide(_) if keys.count_runs() * 2 <= keys.len() => {
                let (distinct, runs) = keys.runs(0);
                Ok(gather::values(&self.number(&distinct, 0..distinct.len())?, &runs))
            }
            _ => self.number(keys, 0..keys.len()),
        }
    }

    fn number(&mut self, keys: &Keys, rows: Range<usize>) -> Result<Vec<u32>> {
        self.lookups += rows.len();
        if self.keys.len() + rows.len() > i32::MAX as usize {
            return Err(Error::unsupported("a hash table of more than 2 billion groups"));
        }
        match (&mut self.table, &mut self.keys, keys) {
            (Table::Direct(slots), Keys::Narrow(known), Keys::Narrow(new)) => Ok(index(slots, known, &new[rows])),
            (Table::Narrow(map), Keys::Narrow(known), Keys::Narrow(new)) => resolve_words(map, known, &new[rows]),
            (Table::Word(map), Keys::Word(known), Keys::Word(new)) => resolve_words(map, known, &new[rows]),
            (Table::Wide(map), Keys::Wide(known), Keys::Wide(new)) => resolve_words(map, known, &new[rows]),
            (Table::Narrow(map), Keys::Bytes(known), Keys::Bytes(new)) => {
                resolve(map, &new.hashes(rows.clone(), self.variant), Strings { known, new, start: rows.start })
            }
            _ => Err(mixed_layouts()),
        }
    }
}

fn index(slots: &mut [u32], known: &mut Vec<u32>, keys: &[u32]) -> Vec<u32> {
    let mut numbers = gather::values(slots, keys);
    if numbers.contains(&0) {
        for (number, &key) in numbers.iter_mut().zip(keys).filter(|(number, _)| **number == 0) {
            if slots[key as usize] == 0 {
                known.push(key);
                slots[key as usize] = known.len() as u32;
            }
            *number = slots[key as usize];
        }
    }
    numbers.iter_mut().for_each(|number| *number -= 1);
    numbers
}

fn resolve_words<K: Key>(map: &mut Map<K, u32>, known: &mut Vec<K>, new: &[K]) -> Result<Vec<u32>> {
    resolve(map, new, Words { known, new })
}

fn resolve<K: Key>(map: &mut Map<K, u32>, keys: &[K], mut resolver: impl Resolver<u32>) -> Result<Vec<u32>> {
    let mut numbers = vec![0; keys.len()];
    map.resolve(keys, &hash_words(keys), &mut resolver, &mut numbers)?;
    Ok(numbers)
}

struct Words<'a, K> {
    known: &'a mut Vec<K>,
    new: &'a [K],
}

impl<K: Key> Resolver<u32> for Words<'_, K> {
    #[inline(always)]
    fn matches(&self, _: usize, _: u32) -> bool {
        true
    }

    #[inline(always)]
    fn create(&mut self, row: usize) -> u32 {
        self.known.push(self.new[row]);
        self.known.len() as u32 - 1
    }
}

struct Strings<'a> {
    known: &'a mut ByteKeys,
    new: &'a ByteKeys,
    start: usize,
}

impl Resolver<u32> for Strings<'_> {
    #[inline]
    fn matches(&self, row: usize, group: u32) -> bool {
        self.new.get(self.start + row) == self.known.get(group as usize)
    }

    #[inline]
    fn create(&mut self, row: usize) -> u32 {
        self.known.push(self.new.get(self.start + row));
        self.known.len() as u32 - 1
    }
}
