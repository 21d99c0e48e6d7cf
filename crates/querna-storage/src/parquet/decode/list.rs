//! Decodes a list of flat values.
//!
//! Its chunk has a slot for each item, and for each list that is empty or NULL. A slot's repetition level is 0 where a
//! row starts, and its definition level tells how much is there: the list, an item, the item's value.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ListArray, NullBufferBuilder};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::FieldRef;
use querna_expr::Column;

use super::encoded::Encoded;
use super::hybrid::Hybrid;
use super::{CUT_SHORT, ChunkDecoder, Picks};
use crate::error::Attempt;

/// How many levels are unpacked at a time.
const STEP: usize = 1 << 12;

pub(in crate::parquet) struct ListDecoder {
    chunk: ChunkDecoder,
    item: FieldRef,
    /// The least definition level of a slot with an item.
    item_level: u32,
    page: Option<OpenPage>,
    /// The levels of some slots of the page, and how many of those have been passed.
    repetitions: Vec<u32>,
    definitions: Vec<u32>,
    passed: usize,
    next_row: usize,
    /// What the footer allows.
    slots_left: usize,
}

struct OpenPage {
    levels: [Hybrid; 2],
    slots_left: usize,
    values: Encoded,
}

/// The rows of one read.
struct Lists {
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
    item_nulls: NullBufferBuilder,
}

impl ListDecoder {
    /// `chunk` has read nothing yet.
    pub(in crate::parquet) fn new(chunk: ChunkDecoder, item: FieldRef, is_optional: bool, slots: usize) -> Self {
        let (repetitions, definitions) = Default::default();
        let (item_level, next_row) = (1 + u32::from(is_optional), chunk.page_end);
        Self { chunk, item, item_level, page: None, repetitions, definitions, passed: 0, next_row, slots_left: slots }
    }

    /// Reads the rows of `span`, or those at the offsets `rows` within it. Spans must come in order.
    pub(in crate::parquet) fn read(&mut self, span: Range<usize>, rows: Option<&[u32]>) -> Attempt<Column> {
        let wanted = match rows {
            Some([first, .., last] | [first @ last]) => span.start + *first as usize..span.start + *last as usize + 1,
            Some([]) => span.start..span.start,
            None => span.clone(),
        };
        self.advance(wanted.start - self.next_row, None)?;
        let [nulls, item_nulls] = [wanted.len(); 2].map(NullBufferBuilder::new);
        let mut lists = Lists { offsets: Vec::with_capacity(wanted.len() + 1), nulls, item_nulls };
        self.chunk.values.reserve(wanted.len());
        self.advance(wanted.len(), Some(&mut lists))?;

        lists.offsets.push(i32::try_from(lists.item_nulls.len())?);
        let some = |mut nulls: NullBufferBuilder| nulls.finish().filter(|nulls| nulls.null_count() > 0);
        let items = self.chunk.values.finish(some(lists.item_nulls))?.to_array()?;
        let offsets = OffsetBuffer::new(lists.offsets.into());
        let all = Column::Flat(Arc::new(ListArray::try_new(self.item.clone(), offsets, items, some(lists.nulls))?));
        Ok(match rows {
            Some(rows @ [first, ..]) => all.take(&Vec::from_iter(rows.iter().map(|row| row - first)))?,
            _ => all,
        })
    }

    /// Moves past whole rows, and adds them to `lists` if that is given.
    fn advance(&mut self, mut rows: usize, mut lists: Option<&mut Lists>) -> Attempt<()> {
        self.next_row += rows;
        let (value_level, mut is_in_row) = (self.chunk.column.max_def_level() as u32, false);
        while (rows > 0 || is_in_row) && self.unpack()? {
            let repetitions = &self.repetitions[self.passed..];
            if !is_in_row && repetitions[0] != 0 {
                return Err("a list starts in its middle".into());
            }
            let starts = repetitions.iter().filter(|&&level| level == 0).count();
            let next_start = || repetitions.iter().enumerate().filter(|(_, level)| **level == 0).nth(rows);
            let end = (starts > rows).then(next_start).flatten().map(|(slot, _)| slot);
            let slots = end.unwrap_or(repetitions.len());
            let definitions = &self.definitions[self.passed..][..slots];
            let count = definitions.iter().filter(|&&level| level == value_level).count();
            let picks = if lists.is_some() { Picks::all(count) } else { Picks::none(count) };
            self.page.as_mut().ok_or(CUT_SHORT)?.values.take(picks, &mut *self.chunk.values)?;
            if let Some(lists) = &mut lists {
                lists.add(&repetitions[..slots], definitions, self.item_level, value_level)?;
            }
            (self.passed, rows, is_in_row) = (self.passed + slots, rows.saturating_sub(starts), end.is_none());
        }
        if rows == 0 { Ok(()) } else { Err("it has fewer values than its row group has rows".into()) }
    }

    /// Sees to it that some levels lie ready, unless the chunk has ended.
    fn unpack(&mut self) -> Attempt<bool> {
        while self.passed == self.repetitions.len() {
            match self.page.as_mut().filter(|page| page.slots_left > 0) {
                Some(OpenPage { levels, slots_left, .. }) => {
                    let count = STEP.min(*slots_left);
                    for (runs, levels) in levels.iter_mut().zip([&mut self.repetitions, &mut self.definitions]) {
                        levels.clear();
                        runs.read(Picks::all(count), levels)?;
                    }
                    (*slots_left, self.passed) = (*slots_left - count, 0);
                }
                None if self.slots_left == 0 || self.chunk.pages.has_ended() => return Ok(false),
                None => self.page = Some(self.open_page()?),
            }
        }
        Ok(true)
    }

    fn open_page(&mut self) -> Attempt<OpenPage> {
        let (page, chunk) = (self.chunk.next_data_page()?, &mut self.chunk);
        self.slots_left = self.slots_left.checked_sub(page.header.values).ok_or("it has more values than it says")?;
        let ([Some(repetitions), Some(definitions)], bytes) = chunk.pages.data(&page, &chunk.column)? else {
            return Err(CUT_SHORT.into());
        };
        let values = Encoded::new(&chunk.column, page.header.encoding, bytes)?;
        chunk.prepare_for(&values)?;
        Ok(OpenPage { levels: [repetitions, definitions], slots_left: page.header.values, values })
    }
}

impl Lists {
    fn add(&mut self, repetitions: &[u32], definitions: &[u32], item_level: u32, value_level: u32) -> Attempt<()> {
        let (first_row, first_item) = (self.offsets.len(), self.item_nulls.len());
        i32::try_from(first_item + repetitions.len())?;
        // Each slot writes an offset, and only the first of a row moves on. So there is no branch to mispredict.
        self.offsets.resize(first_row + repetitions.len() + 1, 0);
        let (offsets, mut row, mut items) = (&mut self.offsets[first_row..], 0, first_item as i32);
        let (mut has_null_list, mut has_null_item) = (false, false);
        for (&repetition, &definition) in repetitions.iter().zip(definitions) {
            offsets[row] = items;
            row += usize::from(repetition == 0);
            items += i32::from(definition >= item_level);
            has_null_list |= definition + 1 < item_level;
            has_null_item |= (definition >= item_level) & (definition != value_level);
        }
        self.offsets.truncate(first_row + row);

        if has_null_list {
            let firsts = repetitions.iter().zip(definitions).filter(|(repetition, _)| **repetition == 0);
            self.nulls.append_buffer(&present(firsts.map(|(_, definition)| definition + 1 >= item_level)));
        } else {
            self.nulls.append_n_non_nulls(row);
        }
        if has_null_item {
            let levels = definitions.iter().filter(|&&level| level >= item_level);
            self.item_nulls.append_buffer(&present(levels.map(|&level| level == value_level)));
        } else {
            self.item_nulls.append_n_non_nulls(items as usize - first_item);
        }
        Ok(())
    }
}

fn present(bits: impl Iterator<Item = bool>) -> NullBuffer {
    NullBuffer::new(BooleanBuffer::from_iter(bits))
}
