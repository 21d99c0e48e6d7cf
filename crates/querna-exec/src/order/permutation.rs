//! Finds the order of rows.
//!
//! The keys become a list of levels. Keys of fixed width are packed into as few bits as their values need, so most
//! sorts have one level. Rows are sorted by one word of a level, and each run of equal words then by the next.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, DynComparator, UInt32Array};
use arrow::compute::SortOptions;
use querna_expr::stop::paced;
use querna_expr::{Batch, Column, comparator, gather};
use querna_source::{Result, Serial, Workers};

use super::items::{self, COUNTED_BITS, Item, SORTED_ALONE};
use super::key::{Key, TASK_ROWS, cut};
use super::words::{self, TEXT_BYTES};

/// Texts that agree this far, or runs this short, are compared whole. Measured on a million texts: a quarter of it is
/// three times as slow if 39 bytes agree, and 16 times it is 64% slower if 300 do.
const LONGEST_PREFIX: usize = 8 * TEXT_BYTES;
/// Measured on 1.5 million texts: 2 is 4% slower, and 32 is 6% slower.
const SHORT_RUN: usize = 8;

/// The row numbers of `table` in ascending order of all its columns, with NULLs last.
pub(crate) fn ascending(workers: &dyn Workers, table: &Batch) -> Result<Vec<u32>> {
    let key = |position| Key { position, options: SortOptions::new(false, false) };
    of(workers, table, &(0..table.columns.len()).map(key).collect::<Vec<_>>())
}

/// The row numbers of `table` in the order of `keys`. Equal rows keep their order.
pub(crate) fn of(workers: &dyn Workers, table: &Batch, keys: &[Key]) -> Result<Vec<u32>> {
    let mut rows = vec![0; table.rows];
    if table.rows > 1 {
        let workers = workers.unless_few(table.rows, SORTED_ALONE);
        workers.map(rows.chunks_mut(TASK_ROWS).zip((0..).step_by(TASK_ROWS)), |(rows, start)| {
            rows.iter_mut().zip(start..).for_each(|(row, number)| *row = number);
            Ok(())
        })?;
        let keys = without_presorted(table, keys)?;
        let sorter = Sorter { levels: levels(workers, table, keys)?, row_bits: (table.rows - 1).ilog2() + 1 };
        sorter.sort(workers, &mut rows, Place::default())?;
    }
    Ok(rows)
}

/// The keys without those last ones in whose order the rows already are, as those of a log are in that of time.
fn without_presorted<'a>(table: &Batch, mut keys: &'a [Key]) -> Result<&'a [Key]> {
    while let [earlier @ .., last] = keys
        && is_sorted(&table.columns[last.position], last.options)?
    {
        keys = earlier;
    }
    Ok(keys)
}

/// It may say no for a column that is.
fn is_sorted(column: &Column, options: SortOptions) -> Result<bool> {
    /// Most columns are refuted by their first stretch.
    const STRETCH_ROWS: usize = 1 << 11;
    if words::count(column.data_type()) != Some(1) || column.values().null_count() > 0 {
        return Ok(false);
    }
    for rows in cut(1..column.rows(), STRETCH_ROWS) {
        if !words::of(&column.slice(rows.start - 1, rows.len() + 1).to_array()?, 0, options.descending).is_sorted() {
            return Ok(false);
        }
    }
    Ok(true)
}

enum Level {
    Packed { words: Vec<u64>, bits: u32 },
    Bytes { texts: BinaryViewArray, descending: bool },
    Compared { order: DynComparator, descending: bool },
}

/// A part of a packed word.
struct Field {
    column: Column,
    /// The number of the value's word that it holds, or `None` for whether the value is NULL.
    word: Option<usize>,
    options: SortOptions,
    least: u64,
    bits: u32,
}

impl Field {
    fn of_nulls(column: &Column, options: SortOptions) -> Self {
        Self { column: column.clone(), word: None, options, least: 0, bits: 1 }
    }

    fn of_word(workers: &dyn Workers, column: &Column, word: usize, options: SortOptions) -> Result<Self> {
        let widen = |(least, greatest): (u64, u64), (low, high): (u64, u64)| (least.min(low), greatest.max(high));
        let bounds = workers.map(cut(0..column.rows(), TASK_ROWS), |rows| {
            let array = column.slice(rows.start, rows.len()).to_array()?;
            let mut words = words::of(&array, word, options.descending);
            if let Some(nulls) = array.nulls() {
                words = gather::values(&words, &gather::set_rows(nulls.inner()));
            }
            Ok(words.iter().map(|&word| (word, word)).fold((u64::MAX, 0), widen))
        })?;
        let (least, greatest) = bounds.into_iter().fold((u64::MAX, 0), widen);
        let bits = u64::BITS - greatest.saturating_sub(least).leading_zeros();
        Ok(Self { column: column.clone(), word: Some(word), options, least, bits })
    }

    /// Appends this field's bits to the words of some rows.
    fn pack(&self, rows: Range<usize>, packed: &mut [u64]) -> Result<()> {
        let column = self.column.slice(rows.start, rows.len());
        let (mut own, for_null) = match self.word {
            Some(word) => (words::of(&column.to_array()?, word, self.options.descending), self.least),
            None => (vec![u64::from(self.options.nulls_first); rows.len()], u64::from(!self.options.nulls_first)),
        };
        if let Some(nulls) = column.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| own[row] = for_null);
        }
        packed
            .iter_mut()
            .zip(own)
            .for_each(|(packed, own)| *packed = packed.unbounded_shl(self.bits) | (own - self.least));
        Ok(())
    }
}

fn levels(workers: &dyn Workers, table: &Batch, keys: &[Key]) -> Result<Vec<Level>> {
    let (mut levels, mut pending) = (Vec::new(), Vec::<Field>::new());
    let pack = |fields: &mut Vec<Field>, levels: &mut Vec<Level>| -> Result<()> {
        if !fields.is_empty() {
            let mut words = vec![0; table.rows];
            workers.map(words.chunks_mut(TASK_ROWS).zip(cut(0..table.rows, TASK_ROWS)), |(words, rows)| {
                fields.iter().try_for_each(|field| field.pack(rows.clone(), words))
            })?;
            levels.push(Level::Packed { words, bits: fields.drain(..).map(|field| field.bits).sum() });
        }
        Ok(())
    };
    for &Key { position, options } in keys {
        let column = match &table.columns[position] {
            Column::Constant { .. } => continue,
            Column::Dictionary { codes, entries } if entries.len() < codes.len() => {
                Column::Dictionary { codes: codes.clone(), entries: ranks(workers, entries)? }
            }
            other => other.clone(),
        };
        let word_count = words::count(column.data_type());
        let nulls = (column.values().null_count() > 0).then(|| Ok(Field::of_nulls(&column, options)));
        let values = (0..word_count.unwrap_or(0)).map(|word| Field::of_word(workers, &column, word, options));
        for field in nulls.into_iter().chain(values) {
            let field = field?;
            if pending.iter().chain([&field]).map(|field| field.bits).sum::<u32>() > u64::BITS {
                pack(&mut pending, &mut levels)?;
            }
            pending.extend(Some(field).filter(|field| field.bits > 0));
        }
        if word_count.is_none() {
            pack(&mut pending, &mut levels)?;
            let (array, descending) = (column.to_array()?, options.descending);
            levels.push(match words::as_bytes(&array) {
                Some(texts) => Level::Bytes { texts, descending },
                None => Level::Compared { order: comparator(&array, &array)?, descending },
            });
        }
    }
    pack(&mut pending, &mut levels)?;
    Ok(levels)
}

/// For each entry, how many distinct entries are less.
fn ranks(workers: &dyn Workers, entries: &ArrayRef) -> Result<ArrayRef> {
    let table = Batch::new(vec![Column::Flat(entries.clone())], entries.len());
    let order = of(workers, &table, &[Key { position: 0, options: SortOptions::new(false, false) }])?;
    let (compare, mut ranks) = (comparator(entries, entries)?, vec![0; entries.len()]);
    for (equal, rank) in order.chunk_by(|&a, &b| compare(a as usize, b as usize).is_eq()).zip(0..) {
        equal.iter().for_each(|&entry| ranks[entry as usize] = rank);
    }
    Ok(Arc::new(UInt32Array::new(ranks.into(), entries.logical_nulls())))
}

/// How far a run of rows is known to be equal.
#[derive(Clone, Copy, Default)]
struct Place {
    level: usize,
    byte: usize,
}

struct Sorter {
    levels: Vec<Level>,
    row_bits: u32,
}

impl Sorter {
    /// Sorts ascending row numbers whose keys are equal up to `place`.
    fn sort(&self, workers: &dyn Workers, rows: &mut [u32], place: Place) -> Result<()> {
        let next_level = Place { level: place.level + 1, byte: 0 };
        let has_more = next_level.level < self.levels.len();
        match self.levels.get(place.level).filter(|_| rows.len() > 1) {
            None => Ok(()),
            Some(Level::Packed { words, .. }) if rows.len() <= SHORT_RUN => {
                self.by_comparison(workers, rows, false, |a, b| words[a as usize].cmp(&words[b as usize]), next_level)
            }
            Some(&Level::Packed { ref words, bits: bits @ ..=COUNTED_BITS })
                if !has_more && rows.len() > SORTED_ALONE =>
            {
                items::by_counting(workers, rows, words, bits)
            }
            Some(Level::Packed { words, bits }) => {
                let (word, next) = (&|rows: &[u32]| gather::values(words, rows), has_more.then_some(|_| next_level));
                if bits + self.row_bits <= u64::BITS {
                    self.by_word::<u64>(workers, rows, word, next)
                } else {
                    self.by_word::<u128>(workers, rows, word, next)
                }
            }
            Some(Level::Bytes { texts, descending }) => {
                let rest =
                    |row: u32| if texts.is_null(row as usize) { &[] } else { &texts.value(row as usize)[place.byte..] };
                if rows.len() <= SHORT_RUN || place.byte >= LONGEST_PREFIX {
                    return self.by_comparison(workers, rows, *descending, |a, b| rest(a).cmp(rest(b)), next_level);
                }
                // Addresses and paths start alike. The rows still ascend here, so this pass is a cheap one.
                let shared = if place.byte == 0 { words::shared_bytes(texts, rows) } else { 0 };
                let place = Place { byte: place.byte + shared, ..place };
                let flip = if *descending { u64::MAX } else { 0 };
                let next = |word: u64| {
                    if (word ^ flip) & 8 == 0 { next_level } else { Place { byte: place.byte + TEXT_BYTES, ..place } }
                };
                self.by_word::<u128>(workers, rows, &|rows| words::of_texts(texts, rows, place.byte, flip), Some(next))
            }
            Some(Level::Compared { order, descending }) => {
                self.by_comparison(workers, rows, *descending, |a, b| order(a as usize, b as usize), next_level)
            }
        }
    }

    /// `next` says where to go on with rows that share a word, if anywhere.
    fn by_word<I: Item>(
        &self,
        workers: &dyn Workers,
        rows: &mut [u32],
        words_of: &(dyn Fn(&[u32]) -> Vec<u64> + Sync),
        next: Option<impl Fn(u64) -> Place + Sync>,
    ) -> Result<()> {
        let row_bits = self.row_bits;
        let items = items::sorted::<I>(workers, rows, row_bits, words_of)?;
        let finish = |workers: &dyn Workers, items: &[I], rows: &mut [u32]| {
            rows.iter_mut().zip(items).for_each(|(row, item)| *row = item.row(row_bits));
            let Some(next) = &next else { return Ok(()) };
            let mut rest = rows;
            items.chunk_by(|a, b| a.word(row_bits) == b.word(row_bits)).try_for_each(|run| {
                match rest.split_off_mut(..run.len()) {
                    Some(rows @ [_, _, ..]) => self.sort(workers, rows, next(run[0].word(row_bits))),
                    _ => Ok(()),
                }
            })
        };
        if items.len() <= SORTED_ALONE {
            return finish(&Serial, &items, rows);
        }
        // A task takes whole runs. One whose last run is too long for a thread gets them all, after the others.
        let (mut tasks, mut long_tasks, mut rest) = (Vec::new(), Vec::new(), (&items[..], rows));
        while let Some(last) = rest.0[..rest.0.len().min(SORTED_ALONE)].last() {
            let length = match next {
                Some(_) => rest.0.partition_point(|item| item.word(row_bits) <= last.word(row_bits)),
                None => rest.0.len().min(SORTED_ALONE),
            };
            let is_long = length > 2 * SORTED_ALONE && length > items.len() / (2 * workers.threads());
            let task = rest.0.split_off(..length).zip(rest.1.split_off_mut(..length));
            if is_long { &mut long_tasks } else { &mut tasks }.extend(task);
        }
        workers.map(tasks, |(items, rows)| finish(&Serial, items, rows))?;
        long_tasks.into_iter().try_for_each(|(items, rows)| finish(workers, items, rows))
    }

    fn by_comparison(
        &self,
        workers: &dyn Workers,
        rows: &mut [u32],
        descending: bool,
        order: impl Fn(u32, u32) -> Ordering,
        next: Place,
    ) -> Result<()> {
        let mut compare = paced(|(a, b)| if descending { order(b, a) } else { order(a, b) });
        rows.sort_by(|&a, &b| compare((a, b)));
        if next.level == self.levels.len() {
            return Ok(());
        }
        rows.chunk_by_mut(|&a, &b| order(a, b).is_eq()).try_for_each(|run| self.sort(workers, run, next))
    }
}
