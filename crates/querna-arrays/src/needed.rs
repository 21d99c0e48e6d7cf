//! The cells of a chunk that a query touches, so that a decoder may leave the others out.

use std::cmp::Reverse;
use std::ops::Range;

use crate::element::Element;
use crate::indices::Indices;
use crate::model::{Array, Axis};

/// Fewer cells than this are not worth leaving out.
const GRAIN: usize = 1024;

/// The selected indices within a chunk along one axis.
struct Side {
    stride: usize,
    runs: Vec<Range<usize>>,
}

impl Array {
    /// Ascending ranges of the cells of the chunk at `position`, which cover those that `selection` has along each axis.
    /// None if all are to be decoded.
    pub fn needed_cells(&self, position: &[u64], selection: &[Indices]) -> Option<Vec<Range<usize>>> {
        // A cell that is left out reads as zeros, which not every type can hold.
        let is_number = matches!(self.element, Element::Integer(_) | Element::Float(_));
        is_number.then(|| needed_cells(&self.axes, position, selection))?
    }
}

fn needed_cells(axes: &[Axis], position: &[u64], selection: &[Indices]) -> Option<Vec<Range<usize>>> {
    let side = |((axis, &index), selected): ((&Axis, &u64), &Indices)| {
        let cells = axis.chunk_cells(index);
        let within = |run: Range<u64>| (run.start - cells.start) as usize..(run.end - cells.start) as usize;
        Side { stride: axis.stride, runs: selected.runs(selected.ranks(cells.clone())).map(within).collect() }
    };
    let long_axes = axes.iter().zip(position).zip(selection).filter(|((axis, _), _)| axis.chunk_len > 1);
    let mut sides: Vec<Side> = long_axes.map(side).collect();
    sides.sort_by_key(|side| Reverse(side.stride));

    let mut ranges = Vec::new();
    cover(&sides, 0, &mut ranges);
    let all_cells: usize = axes.iter().map(|axis| axis.chunk_len as usize).product();
    let needed: usize = ranges.iter().map(Range::len).sum();
    (needed > 0 && needed + GRAIN <= all_cells).then_some(ranges)
}

/// Adds the ranges of a box that starts at `first_cell`, whose sides come slowest first.
fn cover(sides: &[Side], first_cell: usize, ranges: &mut Vec<Range<usize>>) {
    let Some((Side { stride, runs }, inner_sides)) = sides.split_first() else { return };
    for run in runs {
        let cells = first_cell + run.start * stride..first_cell + run.end * stride;
        if *stride > GRAIN && !inner_sides.is_empty() {
            cells.step_by(*stride).for_each(|first_cell| cover(inner_sides, first_cell, ranges));
            continue;
        }
        match ranges.last_mut() {
            Some(last) if cells.start < last.end + GRAIN => last.end = cells.end,
            _ => ranges.push(cells),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::model::for_each_position;

    #[test]
    fn a_box_needs_some_rows_of_each_plane() {
        let axes = Axis::of(&[6, 90, 90], &[3, 90, 90]).unwrap();
        let selection = [2..5, 10..12, 40..50].map(|run| Indices::from_iter([run]));
        assert_eq!(needed_cells(&axes, &[1, 0, 0], &selection), Some(vec![900..1080, 9000..9180]));
        assert_eq!(needed_cells(&axes, &[1, 0, 0], &[6, 90, 90].map(Indices::all)), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 60, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_selected_cell_is_covered(sides in vec((1..70u64, 1..9u64, vec((0..140u64, 1..6u64), 1..30)), 1..4), is_reversed: bool) {
            let chunk_shape: Vec<_> = sides.iter().map(|side| side.0).collect();
            let shape: Vec<_> = sides.iter().map(|side| side.0 + side.0 * side.1 / 8 + 1).collect();
            let mut axes = Axis::of(&shape, &chunk_shape).unwrap();
            let mut selection: Vec<Indices> =
                sides.iter().map(|side| side.2.iter().map(|&(start, len)| start..start + len).collect()).collect();
            if is_reversed {
                axes.reverse();
                selection.reverse();
            }
            let Some(ranges) = needed_cells(&axes, &vec![1; axes.len()], &selection) else { return Ok(()) };
            prop_assert!(ranges.windows(2).all(|pair| pair[0].end < pair[1].start));
            for_each_position(&Vec::from_iter(axes.iter().map(|axis| axis.chunk_cells(1))), |indices| {
                if indices.iter().zip(&selection).all(|(&index, selected)| !selected.ranks(index..index + 1).is_empty()) {
                    let cell = indices.iter().zip(&axes).map(|(index, axis)| (index - axis.chunk_len) as usize * axis.stride).sum();
                    assert!(ranges.iter().any(|range| range.contains(&cell)));
                }
            });
        }
    }
}
