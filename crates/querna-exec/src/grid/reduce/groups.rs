//! Says which group each cell of a tile belongs to, in runs or strips where it can.

use std::ops::Range;

use querna_kernels::reduce::Groups;

use crate::grid::lookup::outer;

/// Shorter runs and strips are no faster than a number for each cell.
const LEAST_LENGTH: usize = 8;

/// `offsets` has, for each dimension of a tile and each index along it, what that adds to the number of a cell's group.
pub(super) fn of_cells(offsets: &[Vec<u32>]) -> Groups {
    // The innermost dimension that moves decides: it either stays in a group, or goes on to the next.
    let inner = offsets.iter().rposition(|offsets| offsets.len() > 1).unwrap_or(0);
    let fixed: u32 = offsets[inner + 1..].iter().map(|offsets| offsets[0]).sum();
    let rows = outer(&offsets[..inner], fixed, |sum, offset| sum + offset);
    let stretches = |step: u32| {
        let own: Vec<&[u32]> = offsets[inner].chunk_by(|a, b| a + step == *b).collect();
        let mut stretches: Vec<(u32, Range<usize>)> = Vec::new();
        let mut end = 0;
        for (group, length) in rows.iter().flat_map(|row| own.iter().map(move |it| (row + it[0], it.len()))) {
            end += length;
            match stretches.last_mut() {
                Some((first, cells)) if *first + step * cells.len() as u32 == group => cells.end = end,
                _ => stretches.push((group, end - length..end)),
            }
        }
        Some(stretches).filter(|stretches| stretches.len() * LEAST_LENGTH <= end)
    };
    let breaks = |step: u32| offsets[inner].array_windows().filter(|[a, b]| a + step != *b).count();
    let is_long = |step: u32| breaks(step) * LEAST_LENGTH <= offsets[inner].len();
    let runs = || is_long(0).then(|| stretches(0)).flatten().map(Groups::Runs);
    let strips = || is_long(1).then(|| stretches(1)).flatten().map(Groups::Strips);
    runs().or_else(strips).unwrap_or_else(|| Groups::Each(outer(offsets, 0, |sum, offset| sum + offset)))
}

/// The first `count` groups, one for each row.
pub(in crate::grid) fn one_each(first: usize, count: usize) -> Groups {
    Groups::Strips(vec![(first as u32, 0..count)])
}
