//! Tells from a sample whether a dictionary would pay for a column chunk. Trying one takes a third of a write.

use parquet::file::properties::DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT;
use querna_expr::{Column, size};
use querna_kernels::hash::murmur3;

const SAMPLE_ROWS: usize = 4096;

/// Whether most values of a chunk's parts seem to differ, or to be more than a dictionary page holds.
pub(super) fn has_many_values(parts: &[Column]) -> bool {
    let rows: usize = parts.iter().map(Column::rows).sum();
    let estimate = (rows >= 4 * SAMPLE_ROWS).then(|| distinct_values(parts, rows)).flatten();
    estimate.is_some_and(|Estimate { values, of_rows, bytes_each }| {
        2 * values > of_rows || values * bytes_each > DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT
    })
}

struct Estimate {
    values: usize,
    /// The rows that are not NULL.
    of_rows: usize,
    bytes_each: usize,
}

/// Chao's estimate, from how many values of the sample come once and twice. Nested columns have none.
fn distinct_values(parts: &[Column], rows: usize) -> Option<Estimate> {
    let (mut hashes, mut bytes, mut sampled) = (Vec::with_capacity(SAMPLE_ROWS), 0, 0);
    for part in parts {
        // Neighbours, so that runs show.
        let sample = part.slice(0, part.rows() * SAMPLE_ROWS / rows).to_array().ok()?;
        hashes.extend(murmur3(&sample, 0).ok()?.iter().flatten());
        let view_bytes = if sample.data_type().is_primitive() { 0 } else { size_of::<u128>() * sample.len() };
        (bytes, sampled) = (bytes + size::of_array(&sample).saturating_sub(view_bytes), sampled + sample.len());
    }
    hashes.sort_unstable();
    let counts = || hashes.chunk_by(PartialEq::eq).map(<[u32]>::len);
    let [once, twice] = [1, 2].map(|times| counts().filter(|&count| count == times).count());
    let of_rows = (rows * hashes.len()).checked_div(sampled)?;
    let values = of_rows.min(counts().count() + once * once.saturating_sub(1) / (2 * twice + 2));
    Some(Estimate { values, of_rows, bytes_each: bytes.checked_div(hashes.len())? })
}
