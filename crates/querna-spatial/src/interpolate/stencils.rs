//! The cells that each target takes its value from, and their weights.

use std::ops::Range;

/// A sparse matrix, with a row for each target. One that lies outside the grid has no entry.
pub(super) struct Stencils {
    /// How many of the source's dimensions a cell has an index along.
    rank: usize,
    /// Where each target's entries start, and then their number.
    starts: Vec<usize>,
    cells: Vec<u32>,
    weights: Vec<f64>,
}

impl Stencils {
    pub(super) fn new(rank: usize) -> Self {
        Self { rank, starts: vec![0], cells: Vec::new(), weights: Vec::new() }
    }

    /// Adds to the current target. A cell with no weight has no say, even if it is NULL.
    pub(super) fn add(&mut self, cell: &[u32], weight: f64) {
        if weight > 0.0 {
            self.cells.extend_from_slice(cell);
            self.weights.push(weight);
        }
    }

    pub(super) fn end_target(&mut self) {
        self.starts.push(self.weights.len());
    }

    /// The stencils of the same targets along the dimensions of both.
    pub(super) fn times(&self, other: &Self) -> Self {
        let (mut product, mut cell) = (Self::new(self.rank + other.rank), Vec::new());
        let mut pace = querna_expr::stop::Pace::default();
        for target in 0..self.starts.len() - 1 {
            pace.step();
            for (own, others) in self.entries(target).flat_map(|own| other.entries(target).map(move |it| (own, it))) {
                cell.clear();
                cell.extend(self.cell(own).iter().chain(other.cell(others)));
                product.add(&cell, self.weights[own] * other.weights[others]);
            }
            product.end_target();
        }
        product
    }

    pub(super) fn entries(&self, target: usize) -> Range<usize> {
        self.starts[target]..self.starts[target + 1]
    }

    /// The first of a target's entries with the most weight.
    pub(super) fn heaviest(&self, target: usize) -> Option<usize> {
        self.entries(target).rev().max_by(|&a, &b| self.weights[a].total_cmp(&self.weights[b]))
    }

    pub(super) fn cell(&self, entry: usize) -> &[u32] {
        &self.cells[entry * self.rank..][..self.rank]
    }

    pub(super) fn weight(&self, entry: usize) -> f64 {
        self.weights[entry]
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.starts[..]) + size_of_val(&self.cells[..]) + size_of_val(&self.weights[..])
    }
}
