//! Covers the selected cells of a grid with boxes: one for each tile that has stored chunks, and a few for all the rest.
//!
//! Take 4 x 3 tiles with one stored (`#`), and a query that uses only the first dimension. Four boxes cover it, and
//! each of their rows has the weight of the cells that it stands for along the second dimension:
//!
//! ```text
//! . . .    fill, weight 3 tiles
//! . # .    the stored tile; and fill, weight 2 tiles
//! . . .    fill, weight 3 tiles, for both
//! . . .    of these rows of tiles
//! ```
//!
//! A query that needs each cell uses every dimension, and the same walk gives it the gaps between tiles in C order.

use std::ops::Range;

use crate::indices::Indices;

/// A box of selected cells.
#[derive(Clone, Debug)]
pub(super) struct Region {
    /// The ranks that it spans in each dimension's selection.
    pub sides: Vec<Range<u64>>,
    /// How many cells of the grid each of its cells stands for.
    pub weight: u64,
    /// Whether every tiled array holds its fill value throughout.
    pub is_fill: bool,
}

impl Region {
    pub fn extents(&self) -> Vec<u64> {
        self.sides.iter().map(|side| side.end - side.start).collect()
    }

    pub fn rows(&self) -> u64 {
        self.sides.iter().fold(1, |rows, side| rows.saturating_mul(side.end - side.start))
    }

    pub fn total_rows(regions: &[Self]) -> u64 {
        regions.iter().map(Self::rows).fold(0, u64::saturating_add)
    }

    /// How many cells of the grid they stand for.
    pub fn total_cells(regions: &[Self]) -> u64 {
        regions.iter().map(|region| region.rows().saturating_mul(region.weight)).fold(0, u64::saturating_add)
    }

    /// Its two parts on either side of the middle of a dimension, along which it has several indices.
    pub fn halves(self, dimension: usize) -> [Self; 2] {
        let middle = self.sides[dimension].start.midpoint(self.sides[dimension].end);
        let mut halves = [self.clone(), self];
        (halves[0].sides[dimension].end, halves[1].sides[dimension].start) = (middle, middle);
        halves
    }

    /// Keeps one index along each dimension that `is_uniform`, and adds the others to the weight.
    pub fn collapse(mut self, is_uniform: impl Fn(usize) -> bool) -> Self {
        for (_, side) in self.sides.iter_mut().enumerate().filter(|(dimension, _)| is_uniform(*dimension)) {
            self.weight *= side.end - side.start;
            side.end = side.start + 1;
        }
        self
    }

    /// At most `parts` boxes that have the same cells in the same order.
    pub fn split(self, parts: u64) -> Vec<Self> {
        let Some(dimension) = self.sides.iter().position(|side| side.end - side.start > 1) else { return vec![self] };
        let side = self.sides[dimension].clone();
        let step = (side.end - side.start).div_ceil(parts.max(1));
        let part = |number: u64| {
            let mut part = self.clone();
            part.sides[dimension] = side.start + number * step..(side.start + (number + 1) * step).min(side.end);
            part
        };
        (0..(side.end - side.start).div_ceil(step)).map(part).collect()
    }
}

pub(super) struct Tiling<'a> {
    /// None is empty, and the product of the lengths of the unused ones fits a weight.
    pub selection: &'a [Indices],
    /// A tile's length along each dimension that the tiled arrays have.
    pub tile: &'a [Option<u64>],
    /// Whether the query tells the cells along each dimension apart.
    pub used: &'a [bool],
    /// Whether cells of fill can pass the filters.
    pub keeps_fill: bool,
}

impl Tiling<'_> {
    /// `stored` has the position of each tile that holds a selected cell of a stored chunk, perhaps repeatedly.
    pub fn cover(&self, mut stored: Vec<Vec<u64>>) -> Vec<Region> {
        let used: Vec<usize> = (0..self.used.len()).filter(|&dimension| self.used[dimension]).collect();
        stored.sort_unstable_by(|a, b| {
            used.iter().map(|&at| a[at]).cmp(used.iter().map(|&at| b[at])).then_with(|| a.cmp(b))
        });
        stored.dedup();
        let mut regions = Vec::new();
        let sides = self.selection.iter().map(|indices| 0..indices.len()).collect();
        self.divide(Region { sides, weight: 1, is_fill: true }, &used, &stored, &mut regions);
        regions
    }

    /// Covers `region`, in which lie the `stored` tiles, by cutting it at their edges along each of `dimensions`.
    fn divide(&self, region: Region, dimensions: &[usize], stored: &[Vec<u64>], regions: &mut Vec<Region>) {
        let (Some((&dimension, later)), false) = (dimensions.split_first(), stored.is_empty()) else {
            return self.emit(region, stored, regions);
        };
        let mut part = |side: Range<u64>, stored| {
            if !side.is_empty() {
                let mut part = region.clone();
                part.sides[dimension] = side;
                self.divide(part, later, stored, regions);
            }
        };
        let mut covered = 0;
        for tiles in stored.chunk_by(|a, b| a[dimension] == b[dimension]) {
            let side = self.side(dimension, tiles[0][dimension]);
            part(covered..side.start, &[]);
            covered = side.end;
            part(side, tiles);
        }
        part(covered..self.selection[dimension].len(), &[]);
    }

    /// The `stored` tiles span `region` along every used dimension, so what they leave is one weight for all its rows.
    fn emit(&self, region: Region, stored: &[Vec<u64>], regions: &mut Vec<Region>) {
        let mut fill = region.collapse(|dimension| !self.used[dimension]);
        for position in stored {
            let sides = position.iter().enumerate().map(|(dimension, &index)| self.side(dimension, index)).collect();
            let tile = Region { sides, weight: 1, is_fill: false };
            fill.weight -= tile.clone().collapse(|dimension| !self.used[dimension]).weight;
            regions.push(tile.collapse(|dimension| !self.used[dimension] && self.tile[dimension].is_none()));
        }
        if fill.weight > 0 && self.keeps_fill {
            regions.push(fill);
        }
    }

    fn side(&self, dimension: usize, index: u64) -> Range<u64> {
        let selected = &self.selection[dimension];
        self.tile[dimension].map_or(0..selected.len(), |len| selected.ranks(index * len..(index + 1) * len))
    }
}
