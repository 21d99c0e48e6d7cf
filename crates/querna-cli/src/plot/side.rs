//! One side of a heat map: where along it each cell lies.

use std::ops::Range;

use super::column::{Levels, PlotColumn};
use super::scale::{Scale, Tick};
use crate::failure::ShellError;

/// How many labels a side offers. The chart shows those that fit.
const MOST_LABELS: usize = 200;

pub struct Side {
    /// The part of the side that each of the column's values covers, within 0 to 1.
    cells: Vec<Range<f64>>,
    marks: Marks,
}

enum Marks {
    /// Numbers and times lie where they are on a scale.
    Scale(Scale),
    /// Labels take equal room.
    Labels(Vec<Tick>),
}

/// A side at the resolution of a picture: stretches in which the same cells are seen.
pub struct Bands {
    /// Where each starts, and the last ends.
    pub edges: Vec<f64>,
    /// Those that each cell is seen in.
    pub of_cell: Vec<Range<usize>>,
}

impl Side {
    /// `levels` are those of `column`.
    pub fn new(column: &PlotColumn, levels: &Levels) -> Result<Self, ShellError> {
        if let (Some(unit), [_, _, ..]) = (column.unit, &levels.examples[..]) {
            let cells = extents(&levels.examples.iter().map(|&row| column.numbers[row]).collect::<Vec<_>>());
            if let Some(scale) = Scale::over(unit, cells.iter().flat_map(|cell| [cell.start, cell.end])) {
                let cells = cells.iter().map(|cell| scale.share(cell.start)..scale.share(cell.end)).collect();
                return Ok(Self { cells, marks: Marks::Scale(scale) });
            }
        }
        let cells = evenly(levels.examples.len());
        let shown = cells.iter().zip(&levels.examples).step_by(cells.len().div_ceil(MOST_LABELS).max(1));
        let labels = shown.map(|(cell, &row)| Ok((cell.start.midpoint(cell.end), column.label(row)?)));
        Ok(Self { marks: Marks::Labels(labels.collect::<Result<_, ShellError>>()?), cells })
    }

    /// The side as an upright one, on which numbers rise upwards and labels read downwards.
    pub fn upright(mut self) -> Self {
        if let Marks::Labels(labels) = &mut self.marks {
            labels.iter_mut().for_each(|(share, _)| *share = 1.0 - *share);
            self.cells.reverse();
        }
        self
    }

    pub fn has_scale(&self) -> bool {
        matches!(self.marks, Marks::Scale(_))
    }

    /// About `count` ticks, or fewer.
    pub fn ticks(&self, count: usize) -> Vec<Tick> {
        match &self.marks {
            Marks::Scale(scale) => scale.ticks(count),
            Marks::Labels(labels) => labels.iter().step_by(labels.len().div_ceil(count).max(1)).cloned().collect(),
        }
    }

    /// Each cell takes the patches whose middle it covers, or if it is too small for that, the one that it lies in.
    pub fn bands(&self, patches: usize) -> Bands {
        let patch_at = |share: f64| (share * patches as f64).round() as usize;
        let patches_of = |cell: &Range<f64>| {
            let own = ((cell.start.midpoint(cell.end) * patches as f64) as usize).min(patches - 1);
            Some(patch_at(cell.start)..patch_at(cell.end)).filter(|covered| !covered.is_empty()).unwrap_or(own..own + 1)
        };
        let covered: Vec<Range<usize>> = self.cells.iter().map(patches_of).collect();
        let mut edges: Vec<usize> = covered.iter().flat_map(|cell| [cell.start, cell.end]).collect();
        edges.sort_unstable();
        edges.dedup();
        let band_at = |patch: usize| edges.partition_point(|&edge| edge < patch);
        Bands {
            of_cell: covered.iter().map(|cell| band_at(cell.start)..band_at(cell.end)).collect(),
            edges: edges.iter().map(|&edge| edge as f64 / patches as f64).collect(),
        }
    }
}

fn evenly(count: usize) -> Vec<Range<f64>> {
    (0..count).map(|cell| cell as f64 / count as f64..(cell + 1) as f64 / count as f64).collect()
}

/// The cells around two or more ascending values. Neighbours meet halfway, unless cells are missing between them.
///
/// Where most steps are alike, as those of months are, any step half as long again is a gap. Among uneven steps, as
/// between levels of pressure, a gap is one that is far longer than both beside it.
fn extents(values: &[f64]) -> Vec<Range<f64>> {
    // Halves, since a whole step may overflow.
    let halves: Vec<f64> = values.windows(2).map(|pair| pair[1] / 2.0 - pair[0] / 2.0).collect();
    let mut sorted = halves.clone();
    sorted.sort_by(f64::total_cmp);
    let usual = sorted[(sorted.len() - 1) / 2];
    let is_even = sorted[0] >= 0.8 * usual;
    let reach = |step: usize| {
        let beside = [step.wrapping_sub(1), step + 1].into_iter().filter_map(|other| halves.get(other).copied());
        let (expected, tolerance) = if is_even { (usual, 1.5) } else { (beside.fold(0.0, f64::max), 3.0) };
        if halves[step] > tolerance * expected { expected } else { halves[step] }
    };
    let cell = |(at, value): (usize, &f64)| {
        let (below, above) = (reach(at.saturating_sub(1)), reach(at.min(halves.len() - 1)));
        (value - below).max(f64::MIN)..(value + above).min(f64::MAX)
    };
    values.iter().enumerate().map(cell).collect()
}

#[cfg(test)]
mod tests {
    use super::extents;

    #[test]
    fn a_missing_step_is_a_gap_and_an_uneven_one_is_not() {
        assert_eq!(extents(&[1.0, 2.0, 4.0]), [0.5..1.5, 1.5..2.5, 3.5..4.5]);
        let months = extents(&[0.0, 31.0, 59.0, 90.0]);
        let levels = extents(&[200.0, 250.0, 300.0, 500.0, 700.0, 850.0, 925.0, 1000.0]);
        assert!([months, levels].iter().all(|cells| cells.windows(2).all(|pair| pair[0].end == pair[1].start)));
    }
}
