//! Boxes of cells, and sets of dimensions.

use std::ops::{BitOr, Deref, DerefMut, Range};

/// A box of cells: a range of indices along each dimension. Its cells are in C order, with the last dimension fastest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block(Vec<Range<u64>>);

impl Deref for Block {
    type Target = [Range<u64>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Block {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl FromIterator<Range<u64>> for Block {
    fn from_iter<T: IntoIterator<Item = Range<u64>>>(sides: T) -> Self {
        Self(sides.into_iter().collect())
    }
}

impl Block {
    /// Its length along one dimension.
    pub fn extent(&self, dimension: usize) -> u64 {
        self[dimension].end - self[dimension].start
    }

    /// How many cells it has. The count saturates.
    pub fn cells(&self) -> u64 {
        (0..self.len()).fold(1, |cells, dimension| cells.saturating_mul(self.extent(dimension)))
    }

    /// The distance between neighbours along each dimension, in cells.
    pub fn strides(&self) -> Vec<usize> {
        let mut strides = vec![1; self.len()];
        for dimension in (1..self.len()).rev() {
            strides[dimension - 1] = strides[dimension] * self.extent(dimension) as usize;
        }
        strides
    }

    /// The same box with another range along one dimension.
    pub fn with_side(&self, dimension: usize, side: Range<u64>) -> Self {
        let mut block = self.clone();
        block[dimension] = side;
        block
    }

    /// Only its first index along each dimension that is not `kept`.
    pub fn collapsed(&self, kept: DimensionSet) -> Self {
        let side = |(at, side): (usize, &Range<u64>)| match kept.contains(at) {
            true => side.clone(),
            false => side.start..side.start + 1,
        };
        self.iter().enumerate().map(side).collect()
    }

    /// Whether it has every cell of `other`.
    pub fn contains(&self, other: &Self) -> bool {
        self.iter().zip(other.iter()).all(|(own, other)| own.start <= other.start && other.end <= own.end)
    }

    /// Whether it has any cell of `other`.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.iter().zip(other.iter()).all(|(own, other)| own.start < other.end && other.start < own.end)
    }

    /// The cells of both, if there are any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let common = |(a, b): (&Range<u64>, &Range<u64>)| {
            let side = a.start.max(b.start)..a.end.min(b.end);
            (!side.is_empty()).then_some(side)
        };
        self.iter().zip(other.iter()).map(common).collect()
    }

    /// The least box that has the cells of both.
    pub fn hull(&self, other: &Self) -> Self {
        self.iter().zip(other.iter()).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)).collect()
    }

    /// Its cells in their order, as boxes of at most `most_cells` cells.
    pub fn slabs(&self, most_cells: u64) -> impl Iterator<Item = Self> + Send + use<> {
        let mut steps = vec![1; self.len()];
        let mut room = most_cells.max(1);
        for dimension in (0..self.len()).rev() {
            let extent = self.extent(dimension);
            // Even steps leave no sliver at the end.
            steps[dimension] = extent.div_ceil(extent.div_ceil(room));
            room = (room / extent).max(1);
        }
        let whole = self.clone();
        let side = move |whole: &Self, at: usize, start: u64| start..(start + steps[at]).min(whole[at].end);
        let first: Self = (0..whole.len()).map(|at| side(&whole, at, whole[at].start)).collect();
        std::iter::successors(Some(first), move |last| {
            let moved = (0..last.len()).rfind(|&at| last[at].end < whole[at].end)?;
            let mut next = last.with_side(moved, side(&whole, moved, last[moved].end));
            (moved + 1..last.len()).for_each(|at| next[at] = side(&whole, at, whole[at].start));
            Some(next)
        })
    }

    /// A box for each combination of one range for each dimension, in C order.
    pub fn product(sides: &[Vec<Range<u64>>]) -> Vec<Self> {
        sides.iter().fold(vec![Self::default()], |blocks, sides| {
            let extended = |block: &Self, side: &Range<u64>| block.iter().chain([side]).cloned().collect();
            blocks.iter().flat_map(|block| sides.iter().map(move |side| extended(block, side))).collect()
        })
    }
}

/// Some of a grid's dimensions, of which there are at most 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DimensionSet(u64);

impl DimensionSet {
    /// No dimension.
    pub const NONE: Self = Self(0);

    /// Whether it has this one.
    pub fn contains(self, dimension: usize) -> bool {
        self.0 >> dimension & 1 == 1
    }

    /// Its members, ascending.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..u64::BITS as usize).filter(move |&dimension| self.contains(dimension))
    }
}

impl FromIterator<usize> for DimensionSet {
    fn from_iter<T: IntoIterator<Item = usize>>(dimensions: T) -> Self {
        Self(dimensions.into_iter().fold(0, |bits, dimension| bits | 1 << dimension))
    }
}

impl BitOr for DimensionSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
