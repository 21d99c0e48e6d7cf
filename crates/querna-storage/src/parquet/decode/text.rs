//! Decodes text and binary values, as views into their pages or as codes into their dictionary.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::DataType;
use parquet::file::metadata::ColumnChunkMetaData;
use querna_expr::Column;
use querna_kernels::reduce::min_and_max;
use simdutf8::basic::from_utf8;

use super::hybrid::Hybrid;
use super::pages::PageBytes;
use super::{BAD_CODE, CUT_SHORT, Dictionary, Picks, Values, has_plain_pages, spread};
use crate::error::Attempt;

/// A dictionary this small is passed on even if its entries do not repeat. Measured on TPC-H: 0 and 65,536 are within
/// 4%.
const SMALL_DICTIONARY: usize = 1024;

/// The longest value that a view holds itself.
const INLINE: usize = 12;

pub(super) fn values(chunk: &ColumnChunkMetaData, data_type: &DataType) -> Box<dyn Values> {
    let nulls = chunk.statistics().and_then(|statistics| statistics.null_count_opt());
    // Consumers work once for each entry, which pays only if entries repeat.
    let repeating = if has_plain_pages(chunk) { 0 } else { chunk.num_values() as usize / 2 };
    Box::new(Text {
        utf8: data_type == &DataType::Utf8View,
        may_have_nulls: chunk.column_descr().max_def_level() > 0 && nulls != Some(0),
        most_entries: repeating.max(SMALL_DICTIONARY),
        dictionary: None,
        rows: 0,
        codes: Vec::new(),
        views: Vec::new(),
        pages: Vec::new(),
    })
}

struct Text {
    utf8: bool,
    may_have_nulls: bool,
    /// A larger dictionary is not passed on.
    most_entries: usize,
    dictionary: Option<TextDictionary>,
    /// The rows in the current read.
    rows: usize,
    /// The values taken are `views`, and then the entries for `codes`.
    codes: Vec<u32>,
    views: Vec<u128>,
    /// What `views` point into. The first place is the dictionary's.
    pages: Vec<Buffer>,
}

#[derive(Clone)]
pub(super) struct TextDictionary {
    page: Buffer,
    /// Without the NULL that `entries` may end with.
    views: ScalarBuffer<u128>,
    entries: ArrayRef,
}

impl Text {
    fn array(&self, views: ScalarBuffer<u128>, pages: Vec<Buffer>, nulls: Option<NullBuffer>) -> ArrayRef {
        // SAFETY: each view is empty or was made by `walk`, which kept it inside the page that `pages` has at its
        // index, and checked that it is UTF-8 if that was asked. Arrow's validation would do both again, one by one.
        unsafe {
            if self.utf8 {
                Arc::new(StringViewArray::new_unchecked(views, pages.into(), nulls))
            } else {
                Arc::new(BinaryViewArray::new_unchecked(views, pages.into(), nulls))
            }
        }
    }

    fn take<const APART: bool>(&mut self, page: &mut PageBytes, lengths: &[[u8; 4]], picks: Picks) -> Attempt<()> {
        if picks.wanted() == 0 {
            return walk::<APART>(page, lengths, 0, picks, false, &mut Vec::new()).map(drop);
        }
        self.flatten();
        let passed = walk::<APART>(page, lengths, self.pages.len() as u32, picks, self.utf8, &mut self.views)?;
        self.pages.push(passed);
        Ok(())
    }

    /// Turns the codes taken so far into views.
    fn flatten(&mut self) {
        self.views.reserve_exact(self.rows.saturating_sub(self.views.len()));
        if self.pages.is_empty() {
            self.pages.push(Buffer::default());
        }
        if let Some(dictionary) = self.dictionary.as_ref().filter(|_| !self.codes.is_empty()) {
            let entries = &*dictionary.views;
            self.views.extend(self.codes.drain(..).map(|code| entries[code as usize]));
            self.pages[0] = dictionary.page.clone();
        }
    }
}

impl Values for Text {
    fn decode_dictionary(&self, mut page: PageBytes, len: usize) -> Attempt<Dictionary> {
        let mut views = Vec::with_capacity(len.min(page.len() / 4) + 1);
        let page = walk::<false>(&mut page, &[], 0, Picks::all(len), self.utf8, &mut views)?;
        let nulls = self.may_have_nulls.then(|| {
            views.push(0);
            (0..=len).map(|entry| entry < len).collect()
        });
        let views = ScalarBuffer::from(views);
        let entries = self.array(views.clone(), vec![page.clone()], nulls);
        Ok(Dictionary::Text(TextDictionary { page, views: views.slice(0, len), entries }))
    }

    fn set_dictionary(&mut self, dictionary: Dictionary) {
        self.dictionary = if let Dictionary::Text(entries) = dictionary { Some(entries) } else { None };
    }

    fn reserve(&mut self, rows: usize) {
        self.rows = rows;
    }

    fn plain(&mut self, page: &mut PageBytes, picks: Picks) -> Attempt<()> {
        self.take::<false>(page, &[], picks)
    }

    fn sized(&mut self, lengths: &mut PageBytes, page: &mut PageBytes, picks: Picks) -> Attempt<()> {
        self.take::<true>(page, lengths.split_front(4 * picks.count).ok_or(CUT_SHORT)?.bytes().as_chunks().0, picks)
    }

    fn coded(&mut self, codes: &mut Hybrid, picks: Picks) -> Attempt<()> {
        let start = self.codes.len();
        codes.read(picks, &mut self.codes)?;
        let entries = self.dictionary.as_ref().map_or(0, |dictionary| dictionary.views.len());
        match min_and_max(&self.codes[start..]) {
            Some((_, highest)) if highest as usize >= entries => Err(BAD_CODE.into()),
            _ => Ok(()),
        }
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Attempt<Column> {
        if let Some(TextDictionary { views, entries, .. }) = &self.dictionary
            && self.views.is_empty()
            && views.len() <= self.most_entries
            && (nulls.is_none() || self.may_have_nulls)
        {
            let mut codes = spread(take(&mut self.codes), nulls.as_ref(), views.len() as u32);
            if codes.capacity() > 2 * codes.len() {
                codes = codes.to_vec();
            }
            return Ok(Column::Dictionary { codes: codes.into(), entries: entries.clone() });
        }
        self.flatten();
        let (views, pages) = (spread(take(&mut self.views), nulls.as_ref(), 0), take(&mut self.pages));
        Ok(Column::Flat(self.array(views.into(), pages, nulls)))
    }
}

/// Takes values off the front of a page and appends views of the picked ones. They point into the buffer that is
/// returned, which must get the given `index` in their array.
fn walk<const APART: bool>(
    page: &mut PageBytes,
    lengths: &[[u8; 4]],
    index: u32,
    picks: Picks,
    utf8: bool,
    views: &mut Vec<u128>,
) -> Attempt<Buffer> {
    let mut walker = Walker::<APART> { padded: page.padded(), lengths, end: page.len(), position: 0, length_bits: 0 };
    let first_view = views.len();
    match picks.chosen {
        None => {
            for _ in 0..picks.count {
                views.push(walker.view(index).ok_or(CUT_SHORT)?);
            }
        }
        Some(chosen) => {
            let mut passed = 0;
            for row in chosen.iter().map(|row| (row - picks.first) as usize) {
                views.push(walker.skip(row - passed).and_then(|()| walker.view(index)).ok_or(CUT_SHORT)?);
                passed = row + 1;
            }
            walker.skip(picks.count - passed).ok_or(CUT_SHORT)?;
        }
    }
    let Walker { position, length_bits, .. } = walker;
    let passed = page.split_front(position).ok_or(CUT_SHORT)?;
    // A length below 128 is four ASCII bytes, and no character spans those. So if all are, the values are checked at once.
    // Texts that lie end to end must also each start with a character.
    let starts_well = |view: &u128| (view >> 32) as u8 & 0xC0 != 0x80;
    let are_cut_well = || match APART {
        true => picks.chosen.is_none() && views[first_view..].iter().fold(true, |all, view| all & starts_well(view)),
        false => length_bits < 128,
    };
    let is_sound = || passed.bytes().is_ascii() || are_cut_well() && from_utf8(passed.bytes()).is_ok();
    let in_bulk = || 8 * picks.wanted() > picks.count && is_sound();
    if utf8 && !in_bulk() && !views[first_view..].iter().all(|&view| shows_utf8(view, passed.bytes())) {
        return Err("a text is not valid UTF-8".into());
    }
    Ok(passed.to_buffer())
}

fn is_utf8(bytes: &[u8]) -> bool {
    bytes.is_ascii() || from_utf8(bytes).is_ok()
}

fn shows_utf8(view: u128, page: &[u8]) -> bool {
    let (len, offset, inline) = (view as u32 as usize, (view >> 96) as usize, view.to_le_bytes());
    is_utf8(if len <= INLINE { &inline[4..4 + len] } else { &page[offset..offset + len] })
}

/// Steps through values that each follow their length in four bytes, unless the `lengths` stand `APART`.
struct Walker<'a, const APART: bool> {
    padded: &'a [u8],
    lengths: &'a [[u8; 4]],
    end: usize,
    position: usize,
    /// The OR of all lengths.
    length_bits: usize,
}

impl<const APART: bool> Walker<'_, APART> {
    /// Moves past a value, and gives its length and the sixteen bytes from where that is stored.
    #[inline(always)]
    fn next(&mut self) -> Option<(usize, u128)> {
        let mut head = u128::from_le_bytes(*self.padded.get(self.position..)?.first_chunk()?);
        if APART {
            head = head << 32 | u128::from(u32::from_le_bytes(*self.lengths.split_off_first()?));
        }
        let len = head as u32 as usize;
        self.position += if APART { len } else { 4 + len };
        self.length_bits |= len;
        (self.position <= self.end).then_some((len, head))
    }

    fn skip(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| self.next().map(drop))
    }

    /// A view starts just as the stored value does: with its length and its first bytes.
    #[inline(always)]
    fn view(&mut self, index: u32) -> Option<u128> {
        let (len, head) = self.next()?;
        let long = u128::from(head as u64) | u128::from(index) << 64 | ((self.position - len) as u128) << 96;
        let short = head & u128::MAX >> (8 * INLINE.saturating_sub(len));
        Some(std::hint::select_unpredictable(len <= INLINE, short, long))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_lie_end_to_end_must_not_share_a_character() {
        let read = |lengths: [u32; 2]| {
            let (mut page, lengths) = (PageBytes::copy_of("aéb".as_bytes()), lengths.map(u32::to_le_bytes));
            walk::<true>(&mut page, &lengths, 0, Picks::all(2), true, &mut Vec::new()).is_ok()
        };
        assert_eq!([[0, 4], [1, 3], [2, 2], [3, 1]].map(read), [true, true, false, true]);
    }
}
