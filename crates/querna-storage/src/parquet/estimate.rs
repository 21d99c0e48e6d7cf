//! Estimates a column's distinct values from metadata.

use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::ColumnChunkMetaData;

use super::{ParquetTable, decode};

/// `range` bounds the column, if it is stored as integers.
pub(super) fn distinct(table: &ParquetTable, column: usize, range: Option<(i128, i128)>) -> Option<f64> {
    let width = |(min, max): (i128, i128)| max.abs_diff(min) as f64 + 1.0;
    let (footer, rows) = (&table.footer, table.footer.rows as f64);
    let from_dictionary = || {
        let chunk = footer.chunk(0, column)?;
        let group_rows = footer.group_rows[0] as f64;
        if decode::has_plain_pages(chunk) {
            // The writer gave up on a dictionary.
            return Some(rows);
        }
        // To look at the dictionary's header would cost a round trip to a server for each column, one after another.
        let in_group = match table.input.is_remote() {
            true => entries_by_size(chunk)?.clamp(1.0, group_rows),
            false => decode::dictionary_len(table.input.open().ok()?, chunk)?.max(1) as f64,
        };
        // Where each row group has its own stretch of the range, its values are its own too.
        let stretches = range.zip(footer.zones(column)[0].numbers()).map_or(1.0, |(all, own)| width(all) / width(own));
        Some(population(in_group, group_rows).max(in_group * stretches.min(rows / group_rows)))
    };
    let has_rows = footer.group_rows.first().is_some_and(|&rows| rows > 0);
    let estimates = [(has_rows && table.may_probe).then(from_dictionary).flatten(), range.map(width)];
    estimates.into_iter().flatten().reduce(f64::min).map(|estimate| estimate.min(rows))
}

/// About how many entries a chunk's dictionary has, from the bytes that it takes.
fn entries_by_size(chunk: &ColumnChunkMetaData) -> Option<f64> {
    const HEADER_BYTES: f64 = 16.0;
    let stored_bytes = chunk.data_page_offset().checked_sub(chunk.dictionary_page_offset()?)? as f64 - HEADER_BYTES;
    let compression = chunk.uncompressed_size() as f64 / chunk.compressed_size().max(1) as f64;
    let bounds = chunk.statistics()?;
    let value_bytes = (bounds.min_bytes_opt()?.len() + bounds.max_bytes_opt()?.len()).div_ceil(2);
    let length_bytes = if chunk.column_type() == PhysicalType::BYTE_ARRAY { size_of::<u32>() } else { 0 };
    Some(stored_bytes * compression / (value_bytes + length_bytes).max(1) as f64)
}

/// How many equally likely values there are, if `draws` of them gave `distinct` different ones.
fn population(distinct: f64, draws: f64) -> f64 {
    let (mut low, mut high) = (distinct, (draws * draws).max(distinct));
    while high > low * 1.001 {
        let middle = (low * high).sqrt();
        let expected = -middle * (-draws / middle).exp_m1();
        if expected < distinct { low = middle } else { high = middle }
    }
    low
}
