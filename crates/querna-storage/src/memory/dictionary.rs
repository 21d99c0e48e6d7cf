//! One dictionary for a whole text column, where that pays.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::compute::concat;
use querna_expr::Column;
use querna_source::prune::{Bound, Zone};
use querna_source::{Result, Workers};

use super::chunk::CHUNK_ROWS;
use super::column::ColumnChunk;
use super::garbage::without_garbage;
use super::numbering::Numbering;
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

/// Beyond this, to number a long text misses the cache twice. Measured on a log with addresses and titles: that was a
/// third of the time of loading it.
const MAX_LONG_ENTRIES: usize = 1 << 15;

/// To add an entry copies the others, as to write a row copies a chunk. Up to this many may be copied for each row.
const COPIES_PER_ROW: usize = CHUNK_ROWS;

/// Distinct texts. A later version of a table may have more of them, but never changes a code.
pub(super) struct Dictionary {
    entries: ArrayRef,
    /// The codes in the order of their texts, with NULL last.
    order: Vec<u32>,
}

impl Dictionary {
    /// Codes the chunks of a column, each given in parts, unless it is not text or has too many distinct values.
    ///
    /// Each thread numbers the texts of its own stripe of chunks. Their lists are ranked together, and then each chunk
    /// is renumbered.
    pub(super) fn build(chunks: &[Vec<Column>], workers: &dyn Workers) -> Result<Option<(Self, Vec<ColumnChunk>)>> {
        if chunks.iter().flatten().next().is_none_or(|part| part.values().as_string_view_opt().is_none()) {
            return Ok(None);
        }
        let limit = most_entries(chunks.iter().flatten().map(Column::rows).sum());
        let stripes = chunks.chunks(chunks.len().div_ceil(workers.threads()));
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
        let entries = StringViewArray::from(sorted).gc();

        let mut rest = codes.as_slice();
        let stripes = stripes.into_iter().map(|stripe| {
            let codes;
            (codes, rest) = rest.split_at(stripe.texts.len());
            (stripe.chunks, codes)
        });
        let coded = workers.map(stripes, |(chunks, codes)| {
            Ok(chunks.into_iter().map(|numbers| renumber(numbers, codes, &entries)).collect::<Vec<_>>())
        })?;
        let dictionary = Self { order: (0..entries.len() as u32).collect(), entries: Arc::new(entries) };
        Ok(Some((dictionary, coded.into_iter().flatten().collect())))
    }

    pub(super) fn entries(&self) -> &ArrayRef {
        &self.entries
    }

    pub(super) fn len(&self) -> usize {
        self.order.len()
    }

    /// The code of each row of the parts and their zone, if each of their values is an entry.
    pub(super) fn look_up(&self, parts: &[Column]) -> Result<Option<(Vec<u32>, Zone)>> {
        let parts = without_sparse_dictionaries(parts)?;
        let mut numbering = Numbering::default();
        let Some(mut numbers) = numbering.number(&parts) else { return Ok(None) };
        let code = |&text| self.search(text).ok().map(|place| self.order[place]);
        let Some(codes) = numbering.texts.iter().map(code).collect::<Option<Vec<_>>>() else { return Ok(None) };
        numbers.iter_mut().for_each(|number| *number = codes[*number as usize]);

        let texts = || numbering.texts.iter().copied().flatten();
        let bounds = texts().min().map(bound).zip(texts().max().map(bound));
        let zone = Zone { always_null: bounds.is_none(), never_null: !numbering.texts.contains(&None), bounds };
        Ok(Some((numbers, zone)))
    }

    /// This with the values of the parts that it lacks, if there are any and they are worth it in a table of `rows`.
    pub(super) fn extended(&self, parts: &[Column], rows: usize) -> Result<Option<Self>> {
        let (parts, limit) = (without_sparse_dictionaries(parts)?, most_entries(rows));
        if self.len() > COPIES_PER_ROW.saturating_mul(parts.iter().map(Column::rows).sum()) {
            return Ok(None);
        }
        let mut numbering = Numbering::default();
        for part in parts.chunks(1) {
            querna_expr::stop::checkpoint();
            if numbering.number(part).is_none() || numbering.texts.len() > limit {
                return Ok(None);
            }
        }
        let lacking = |text| Some((self.search(text).err()?, sort_key(text)));
        let mut added: Vec<_> = numbering.texts.into_iter().filter_map(lacking).collect();
        if added.is_empty() || self.len() + added.len() > limit {
            return Ok(None);
        }
        added.sort_unstable();

        let (mut order, mut copied) = (Vec::with_capacity(self.len() + added.len()), 0);
        for (&(place, _), code) in added.iter().zip(self.len() as u32..) {
            order.extend_from_slice(&self.order[copied..place]);
            order.push(code);
            copied = place;
        }
        order.extend_from_slice(&self.order[copied..]);
        let texts: StringViewArray = added.into_iter().map(|(_, (_, text))| text).collect();
        Ok(Some(Self { entries: without_garbage(concat(&[&self.entries, &texts.gc()])?)?, order }))
    }

    /// The place in `order` at which a text is, or else at which it would be.
    fn search(&self, text: Option<&str>) -> Result<usize, usize> {
        let entries = self.entries.as_string_view();
        let entry = |code: usize| entries.is_valid(code).then(|| entries.value(code));
        self.order.binary_search_by_key(&sort_key(text), |&code| sort_key(entry(code as usize)))
    }
}

fn most_entries(rows: usize) -> usize {
    (rows / MIN_USES).clamp(ALWAYS_WORTH_ENTRIES, MAX_ENTRIES)
}

fn sort_key(text: Option<&str>) -> (bool, Option<&str>) {
    (text.is_none(), text)
}

fn bound(text: &str) -> Bound {
    Bound::Bytes(text.as_bytes().into())
}

/// The same parts. Those with more entries than rows are flat, so that to number them costs by their rows.
fn without_sparse_dictionaries(parts: &[Column]) -> Result<Vec<Column>> {
    let flatten = |part: &Column| match part {
        Column::Dictionary { codes, entries } if entries.len() > codes.len() => Ok(Column::Flat(part.to_array()?)),
        _ => Ok(part.clone()),
    };
    parts.iter().map(flatten).collect()
}

/// Turns numbers into `codes` of entries that are sorted.
fn renumber(mut numbers: Vec<u32>, codes: &[u32], entries: &StringViewArray) -> ColumnChunk {
    numbers.iter_mut().for_each(|number| *number = codes[*number as usize]);
    let first_null = (entries.len() - entries.null_count()) as u32;
    let values = || numbers.iter().copied().filter(|&code| code < first_null);
    let bound = |code: u32| bound(entries.value(code as usize));
    let bounds = values().min().map(bound).zip(values().max().map(bound));
    let never_null = numbers.iter().max().is_none_or(|&highest| highest < first_null);
    ColumnChunk::coded(numbers, Zone { always_null: bounds.is_none(), never_null, bounds })
}

/// Some chunks, as positions in the list of their distinct texts.
struct Stripe<'a> {
    texts: Vec<Option<&'a str>>,
    chunks: Vec<Vec<u32>>,
}

impl<'a> Stripe<'a> {
    fn number(chunks: &'a [Vec<Column>], limit: usize) -> Option<Self> {
        let (mut numbering, mut numbered, mut rows) = (Numbering::default(), Vec::new(), 0);
        for parts in chunks {
            let mut numbers = Vec::new();
            for part in parts.chunks(1) {
                numbers.append(&mut numbering.number(part)?);
                rows += part[0].rows();
                if will_exceed(limit, numbering.texts.len(), rows) || numbering.long_texts() > MAX_LONG_ENTRIES {
                    return None;
                }
            }
            numbered.push(numbers);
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
