//! What is known of a grid before any cell is read: its dimensions, their coordinates, and where it is best cut.

use std::ops::{BitOr, Range};
use std::sync::Arc;

use arrow::array::ArrayRef;

use super::block::{Block, DimensionSet};

/// A block of more cells is too much for one task.
pub const BLOCK_CELLS: u64 = 1 << 20;

/// The dimensions and columns of a grid.
#[derive(Clone, Debug)]
pub struct GridShape {
    /// In the order of a tile's cells, with the last one fastest.
    pub dimensions: Vec<Dimension>,
    /// The columns of its rows.
    pub columns: Vec<GridColumn>,
    /// How the [marks](super::Tile::marks) vary, unless every cell is a row.
    pub marks: Option<Variation>,
    /// About how many bytes a scan holds for each cell of the chunks that are in use.
    pub cell_bytes: u64,
    /// About how many it holds besides, wherever it is.
    pub fixed_bytes: u64,
}

/// One dimension of a grid. Chunks of 4 that are read in blocks of 6 have these:
///
/// ```text
/// chunks  |....|....|....|....|
/// cuts    0      6       12   16
/// seams   0              12   16      and a reach of 4
/// ```
#[derive(Clone, Debug)]
pub struct Dimension {
    /// The edges of the blocks that the grid gives best. They ascend from zero to the dimension's length.
    pub cuts: Arc<[u64]>,
    /// Those of the cuts that no chunk serves both sides of, with both ends.
    pub seams: Arc<[u64]>,
    /// The most indices in a stretch that one chunk serves.
    pub reach: u64,
}

/// Where the values of a column are.
#[derive(Clone, Debug)]
pub enum GridColumn {
    /// A function of one dimension, which is known beforehand. Its values may repeat, be NULL and lie in any order.
    Coordinate {
        /// Which one.
        dimension: usize,
        /// One for each index.
        values: ArrayRef,
    },
    /// In the tiles.
    Array {
        /// Its position among each tile's arrays.
        position: usize,
        /// What it depends on.
        variation: Variation,
    },
}

/// The dimensions along which something may differ from cell to cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variation {
    /// In the whole grid.
    pub anywhere: DimensionSet,
    /// Outside the [stored](super::Grid::stored) blocks.
    pub in_fill: DimensionSet,
}

impl Variation {
    /// That of something which takes no notice of fill.
    pub fn along(dimensions: impl IntoIterator<Item = usize>) -> Self {
        let dimensions = dimensions.into_iter().collect();
        Self { anywhere: dimensions, in_fill: dimensions }
    }
}

impl BitOr for Variation {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { anywhere: self.anywhere | other.anywhere, in_fill: self.in_fill | other.in_fill }
    }
}

impl GridColumn {
    /// What it depends on.
    pub fn variation(&self) -> Variation {
        match self {
            Self::Coordinate { dimension, .. } => Variation::along([*dimension]),
            Self::Array { variation, .. } => *variation,
        }
    }
}

impl Dimension {
    /// One whose chunks have these edges, which ascend from zero to its length.
    pub fn chunked(edges: impl Into<Arc<[u64]>>) -> Self {
        let edges = edges.into();
        Self { reach: longest(&edges), cuts: edges.clone(), seams: edges }
    }

    /// How many indices it has.
    pub fn length(&self) -> u64 {
        self.cuts[self.cuts.len() - 1]
    }

    /// The most indices between two cuts.
    pub fn longest_side(&self) -> u64 {
        longest(&self.cuts)
    }

    /// The same chunks, read in blocks with other edges.
    pub fn recut(&self, cuts: impl Into<Arc<[u64]>>) -> Self {
        let cuts = cuts.into();
        Self { seams: common(&self.seams, &cuts), reach: self.reach, cuts }
    }

    /// These cuts, for blocks that also read the chunks of `other`, which has the same length.
    pub fn beside(&self, other: &Self) -> Self {
        Self { cuts: self.cuts.clone(), seams: common(&self.seams, &other.seams), reach: self.reach.max(other.reach) }
    }

    /// With only as many of the cuts as leave at least `side` indices to each block but the last.
    pub fn coarsened(&self, side: u64) -> Self {
        let mut cuts = vec![0];
        for &cut in &self.cuts[1..] {
            if cut - cuts[cuts.len() - 1] >= side || cut == self.length() {
                cuts.push(cut);
            }
        }
        self.recut(cuts)
    }

    /// With more cuts, so that no block has more than `side` indices.
    pub fn refined(&self, side: u64) -> Self {
        let starts = between(&self.cuts).flat_map(|part| {
            let extent = part.end - part.start;
            part.step_by(extent.div_ceil(extent.div_ceil(side.max(1))) as usize)
        });
        self.recut(starts.chain([self.length()]).collect::<Vec<_>>())
    }

    /// The parts of `side` between cuts.
    pub fn sides(&self, side: &Range<u64>) -> Vec<Range<u64>> {
        let first = self.cuts.partition_point(|&cut| cut <= side.start) - 1;
        let parts = between(&self.cuts[first..]).take_while(|part| part.start < side.end);
        parts.map(|part| part.start.max(side.start)..part.end.min(side.end)).collect()
    }

    /// How many indices have chunks in use at once: when blocks move along this dimension last, and when they do not.
    fn in_use(&self) -> (u64, u64) {
        let between_seams = longest(&self.seams);
        (between_seams.min(self.reach.saturating_add(self.longest_side())), between_seams)
    }
}

fn between(edges: &[u64]) -> impl Iterator<Item = Range<u64>> {
    edges.array_windows().map(|&[start, end]| start..end)
}

fn longest(edges: &[u64]) -> u64 {
    between(edges).map(|side| side.end - side.start).max().unwrap_or(0)
}

fn common(edges: &[u64], others: &[u64]) -> Arc<[u64]> {
    edges.iter().copied().filter(|edge| others.binary_search(edge).is_ok()).collect()
}

impl GridShape {
    /// All of its cells.
    pub fn whole(&self) -> Block {
        self.dimensions.iter().map(|dimension| 0..dimension.length()).collect()
    }

    /// How many [`Self::blocks`] there are. The count saturates.
    pub fn block_count(&self) -> u64 {
        self.dimensions.iter().fold(1, |count, dimension| count.saturating_mul(dimension.cuts.len() as u64 - 1))
    }

    /// The blocks between its cuts, in an order that keeps few chunks in use at once.
    pub fn blocks(&self) -> Vec<Block> {
        self.blocks_within(&self.whole())
    }

    /// The parts of `cells` between its cuts, in such an order.
    pub fn blocks_within(&self, cells: &Block) -> Vec<Block> {
        let sides: Vec<_> = self.dimensions.iter().zip(cells.iter()).map(|(it, side)| it.sides(side)).collect();
        let mut blocks = Block::product(&sides);
        if self.dimensions.iter().any(|dimension| dimension.seams.len() < dimension.cuts.len()) {
            self.sort(&mut blocks, |block| block);
        }
        blocks
    }

    /// Puts `items` in the order that [`Self::blocks`] has for the blocks in which they start.
    pub fn sort<T>(&self, items: &mut [T], cells: impl Fn(&T) -> &Block) {
        let slowest = self.slowest();
        items.sort_by_cached_key(|item| {
            let start = |at: usize| cells(item)[at].start;
            let seam = |at: usize| self.dimensions[at].seams.partition_point(|&seam| seam <= start(at));
            let cut = |at: usize| self.dimensions[at].cuts.partition_point(|&cut| cut <= start(at));
            let all = 0..self.dimensions.len();
            all.clone().map(seam).chain([cut(slowest)]).chain(all.map(cut)).collect::<Vec<_>>()
        });
    }

    /// The dimension to move along last between seams, since that frees the most chunks on the way.
    fn slowest(&self) -> usize {
        let share_in_use = |&at: &usize| {
            let (moving, all) = self.dimensions[at].in_use();
            moving as f64 / all as f64
        };
        (0..self.dimensions.len()).min_by(|a, b| share_in_use(a).total_cmp(&share_in_use(b))).unwrap_or(0)
    }

    /// About the most bytes that a scan of [`Self::blocks`] holds.
    ///
    /// To learn the cost of other blocks, such as the chunks of an output, [recut](Dimension::recut) a copy's dimensions.
    pub fn working_bytes(&self) -> u64 {
        let slowest = self.slowest();
        let in_use = |(at, it): (usize, &Dimension)| if at == slowest { it.in_use().0 } else { it.in_use().1 };
        let chunks = self.dimensions.iter().enumerate().map(in_use).fold(self.cell_bytes, u64::saturating_mul);
        chunks.saturating_add(self.fixed_bytes)
    }

    /// Adds cuts along the `divisible` dimensions, from the first on, until no block has more than `most_cells` cells.
    pub fn refine(&mut self, most_cells: u64, divisible: impl IntoIterator<Item = usize>) {
        for at in divisible {
            let others = self.dimensions.iter().enumerate().filter(|(other, _)| *other != at);
            let section = others.fold(1_u64, |cells, (_, other)| cells.saturating_mul(other.longest_side()));
            if section.saturating_mul(self.dimensions[at].longest_side()) > most_cells {
                self.dimensions[at] = self.dimensions[at].refined(most_cells / section);
            }
        }
    }

    /// The dimensions along which these columns, or the marks, differ in the fill.
    pub fn varying_in_fill(&self, columns: impl IntoIterator<Item = usize>) -> DimensionSet {
        let variations = columns.into_iter().map(|column| self.columns[column].variation());
        variations.fold(self.marks.unwrap_or_default(), BitOr::bitor).in_fill
    }
}
