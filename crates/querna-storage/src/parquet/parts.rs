//! Cuts row groups into morsels.
//!
//! A group is one morsel while there are others for every thread. The last groups of a scan, and all of them if they
//! are few, are cut into parts, so that no thread sits idle while another finishes. So is any group that is very long.

use super::ParquetTable;
use super::decode::{ChunkDecoder, first_page_values};

/// Every part but a group's last has a multiple of this many rows, which is a whole span.
const PART_STEP: usize = 1 << 14;

/// A group with twice this many rows is always cut, into parts of this many.
const LONG_PART_ROWS: usize = 1 << 17;

/// How many parts of the last groups each thread gets.
const PARTS_PER_THREAD: usize = 2;

/// The general reader decompresses anew the page that a part starts in. So unless threads would be idle, a part has
/// several of its pages.
const PAGES_PER_PART: usize = 4;

/// The rows in each part of each of `groups`, when `threads` read `columns`.
pub(super) fn part_rows(table: &ParquetTable, groups: &[usize], columns: &[usize], threads: usize) -> Vec<usize> {
    let rows_of = |group: &usize| table.footer.group_rows[*group];
    // Once the first of these has been taken, some thread finds no group left.
    let first_of_last = groups.len().saturating_sub(threads.saturating_sub(1));
    let last_rows: usize = groups[first_of_last..].iter().map(rows_of).sum();
    let short_part = last_rows.div_ceil(PARTS_PER_THREAD * threads.max(1)).min(LONG_PART_ROWS);

    let mut costly_page_rows = None;
    let part_rows = |(place, group): (usize, &usize)| {
        let rows = rows_of(group);
        let wanted = match rows {
            _ if place >= first_of_last => short_part,
            _ if rows >= 2 * LONG_PART_ROWS => LONG_PART_ROWS,
            _ => return rows,
        };
        // A short rest is not worth a part of its own.
        if rows < wanted.max(PART_STEP) * 3 / 2 {
            return rows;
        }
        let page_rows = *costly_page_rows.get_or_insert_with(|| general_page_rows(table, *group, columns));
        let for_idle_threads = rows.div_ceil((threads / groups.len()).max(1));
        wanted.max(page_rows.saturating_mul(PAGES_PER_PART).min(for_idle_threads)).next_multiple_of(PART_STEP)
    };
    groups.iter().enumerate().map(part_rows).collect()
}

/// About the rows in a page of the largest of `columns` that needs the general reader, or 0 if none does.
fn general_page_rows(table: &ParquetTable, group: usize, columns: &[usize]) -> usize {
    let (footer, rows) = (&table.footer, table.footer.group_rows[group]);
    let has_own_decoder = |column: usize| {
        footer.chunk(group, column).is_some_and(|chunk| ChunkDecoder::suits(chunk, footer.stored_type(column)))
    };
    let general: Vec<_> = columns.iter().copied().filter(|&column| !has_own_decoder(column)).collect();
    let leaves = footer.leaves_of(&general);
    let Some(largest) = footer.chunks(group, &leaves).max_by_key(|chunk| chunk.uncompressed_size()) else { return 0 };
    // A look at a page is not worth a request to a server.
    let file = if table.input.is_remote() { None } else { table.input.open().ok() };
    let values_per_row = (largest.num_values() as usize / rows).max(1);
    let page_rows = file.and_then(|file| first_page_values(&file, largest)).map(|values| values / values_per_row);
    page_rows.unwrap_or(LONG_PART_ROWS)
}
