//! Estimates a column's distinct values from metadata.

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
        let in_group = decode::dictionary_len(table.input.open().ok()?, chunk)?.max(1) as f64;
        // Where each row group has its own stretch of the range, its values are its own too.
        let stretches = range.zip(footer.zones(column)[0].numbers()).map_or(1.0, |(all, own)| width(all) / width(own));
        Some(population(in_group, group_rows).max(in_group * stretches.min(rows / group_rows)))
    };
    let has_rows = footer.group_rows.first().is_some_and(|&rows| rows > 0);
    let estimates = [(has_rows && table.may_probe).then(from_dictionary).flatten(), range.map(width)];
    estimates.into_iter().flatten().reduce(f64::min).map(|estimate| estimate.min(rows))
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
