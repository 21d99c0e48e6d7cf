//! Builds one dictionary for a whole text column, where that pays.
//!
//! Each thread numbers the texts of its own stripe of chunks. Their lists are ranked together, and then each chunk
//! is renumbered.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, MAX_INLINE_VIEW_LEN, StringViewArray};
use hashbrown::HashMap;
use querna_expr::Column;
use querna_source::prune::{Bound, Zone};
use querna_source::{Result, Workers};

use super::chunk::Stored;
use super::narrow::Narrow;
use super::rank::dense_ranks;

/// A dictionary pays when each entry is used this often on average. Measured on 4 million texts: at 8 uses, a group-by
/// takes 30 ms and not 191, and a `LIKE` 50 ms and not 19. At 2 uses these are 75 ms and 114 ms.
const MIN_USES: usize = 8;

/// A dictionary this small is made even for texts that do not repeat: joins repeat the rows of small tables. Measured
/// on a join with 8 million rows, grouped by the text and a number: for 1,000 texts it costs 0.2 ms and saves 5%. For
/// 16,000 it would save 15%, but double the time of loading them.
const ALWAYS_WORTH_ENTRIES: usize = 1024;

/// This bounds the wait at load. Measured at 12 uses: a million entries add 1.5 s, and 3 million 5 s. Either is won
/// back by four group-bys.
const MAX_ENTRIES: usize = 1 << 22;

/// Encodes the chunks of a column, each given in parts, unless it has too many distinct values.
pub(super) fn encode(chunks: &[Vec<Column>], workers: &dyn Workers) -> Result<Option<Vec<(Stored, Zone)>>> {
    let rows: usize = chunks.iter().flatten().map(Column::rows).sum();
    let limit = (rows / MIN_USES).clamp(ALWAYS_WORTH_ENTRIES, MAX_ENTRIES);
    let stripes = chunks.chunks(chunks.len().div_ceil(workers.threads()).max(1));
    let stripes = workers.map(stripes, |stripe| Ok(Stripe::number(stripe, limit)))?;
    let Some(stripes) = stripes.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };

    let texts: Vec<_> = stripes.iter().flat_map(|stripe| stripe.texts.iter().copied()).collect();
    if u32::try_from(texts.len()).is_err() {
        return Ok(None);
    }
    let codes = dense_ranks(&texts);
    let mut sorted = vec![None; codes.iter().max().map_or(0, |&code| code as usize + 1)];
    if sorted.len() > limit {
        return Ok(None);
    }
    codes.iter().zip(texts).for_each(|(&code, text)| sorted[code as usize] = text);
    let entries: ArrayRef = Arc::new(StringViewArray::from(sorted).gc());

    let mut rest = codes.as_slice();
    let stripes = stripes.into_iter().map(|stripe| {
        let codes;
        (codes, rest) = rest.split_at(stripe.texts.len());
        (stripe.chunks, codes)
    });
    let encoded = workers.map(stripes, |(chunks, codes)| {
        Ok(chunks.into_iter().map(|numbers| renumber(numbers, codes, &entries)).collect::<Vec<_>>())
    })?;
    Ok(Some(encoded.into_iter().flatten().collect()))
}

fn renumber(mut numbers: Vec<u32>, codes: &[u32], entries: &ArrayRef) -> (Stored, Zone) {
    numbers.iter_mut().for_each(|number| *number = codes[*number as usize]);
    let first_null = (entries.len() - entries.null_count()) as u32;
    let values = || numbers.iter().copied().filter(|&code| code < first_null);
    let bound = |code: u32| Bound::Bytes(entries.as_string_view().value(code as usize).as_bytes().into());
    let bounds = values().min().map(bound).zip(values().max().map(bound));
    let highest = numbers.iter().copied().max().unwrap_or(0);
    let zone = Zone { always_null: bounds.is_none(), never_null: highest < first_null, bounds };
    (Stored::Coded { codes: Narrow::new(numbers.into_iter(), highest), entries: entries.clone() }, zone)
}

/// Some chunks, as positions in the list of their distinct texts.
struct Stripe<'a> {
    texts: Vec<Option<&'a str>>,
    chunks: Vec<Vec<u32>>,
}

impl<'a> Stripe<'a> {
    fn number(chunks: &'a [Vec<Column>], limit: usize) -> Option<Self> {
        const UNSEEN: u32 = u32::MAX;
        let mut numbering = Numbering::default();
        let (mut numbered, mut rows) = (Vec::new(), 0);
        // The numbers of the entries of the dictionary that parts last came with.
        let (mut last_entries, mut known) = (None, Vec::new());
        for parts in chunks {
            let mut numbers = Vec::new();
            for part in parts {
                let texts = part.values().as_string_view_opt()?;
                match part {
                    Column::Flat(_) => numbers.extend((0..texts.len()).map(|row| numbering.number(texts, row))),
                    Column::Constant { rows, .. } => {
                        numbers.extend(std::iter::repeat_n(numbering.number(texts, 0), *rows));
                    }
                    Column::Dictionary { codes, entries } => {
                        if !last_entries.is_some_and(|last| Arc::ptr_eq(last, entries)) {
                            (last_entries, known) = (Some(entries), vec![UNSEEN; entries.len()]);
                        }
                        numbers.extend(codes.iter().map(|&code| code as usize).map(|code| {
                            if known[code] == UNSEEN {
                                known[code] = numbering.number(texts, code);
                            }
                            known[code]
                        }));
                    }
                }
            }
            rows += numbers.len();
            numbered.push(numbers);
            if will_exceed(limit, numbering.texts.len(), rows) {
                return None;
            }
        }
        Some(Self { texts: numbering.texts, chunks: numbered })
    }
}

/// Whether a column has more than `limit` values, given how many its first `rows` have.
fn will_exceed(limit: usize, distinct: usize, rows: usize) -> bool {
    // Drawing n rows from d values repeats about n² / 2d of them, as long as repeats are rare.
    let (rows, repeats) = (rows as f64, (rows - distinct) as f64);
    let rarely_repeats = distinct > ALWAYS_WORTH_ENTRIES && repeats < rows / 4.0;
    distinct > limit || rarely_repeats && rows * rows > 2.0 * repeats * limit as f64
}

#[derive(Default)]
struct Numbering<'a> {
    /// Texts that fit in their views, which are compared without a visit to where they were first seen.
    short: HashMap<u128, u32>,
    others: HashMap<Option<&'a str>, u32>,
    texts: Vec<Option<&'a str>>,
}

impl<'a> Numbering<'a> {
    fn number(&mut self, array: &'a StringViewArray, row: usize) -> u32 {
        let (view, text) = (array.views()[row], array.is_valid(row).then(|| array.value(row)));
        let add = || {
            self.texts.push(text);
            self.texts.len() as u32 - 1
        };
        if text.is_some() && view as u32 <= MAX_INLINE_VIEW_LEN {
            *self.short.entry(view).or_insert_with(add)
        } else {
            *self.others.entry(text).or_insert_with(add)
        }
    }
}
