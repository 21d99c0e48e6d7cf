//! Covers a sparse grid with blocks that must be read, and a few boxes of fill that have weights.
//!
//! A box is split at an edge of a stored block until each part is all stored or all fill. Splits along the dimensions that
//! the consumer tells apart come first. What then remains of the fill in a part is alike, so one weight counts it.

use std::sync::Arc;

use super::block::{Block, DimensionSet};
use super::shape::{BLOCK_CELLS, GridShape};
use super::{Grid, Host};
use crate::Result;

/// What of a grid is not fill.
pub struct StoredBlocks {
    /// By their start along the first dimension, or `None` for a dense grid.
    blocks: Option<Vec<Block>>,
    /// The longest of their first sides.
    longest: u64,
    /// Whether cells of fill may be rows.
    keeps_fill: bool,
}

/// Each row of a box, once.
#[derive(Default)]
pub struct Cover {
    /// Blocks to read cell by cell, in a good order.
    pub blocks: Vec<Block>,
    /// The rest.
    pub fill: Vec<Fill>,
}

/// A box of fill, of any size, with one index along each dimension that the consumer does not tell apart.
#[derive(Clone)]
pub struct Fill {
    /// Its cells.
    pub cells: Block,
    /// How many cells of the grid each stands for.
    pub weight: u64,
}

impl StoredBlocks {
    /// For a consumer that reads fill cell by cell, like all else.
    pub fn all() -> Self {
        Self { blocks: None, longest: 0, keeps_fill: true }
    }

    /// Those of a grid that has fewer than 2^63 cells.
    pub fn of(grid: &Arc<dyn Grid>, host: &dyn Host) -> Result<Self> {
        let mut blocks = grid.stored()?;
        blocks.iter_mut().for_each(|blocks| blocks.sort_by_key(|block| block[0].start));
        let longest = blocks.iter().flatten().map(|block| block.extent(0)).max().unwrap_or(0);
        let mut stored = Self { blocks, longest, keeps_fill: true };

        let shape = grid.shape();
        if stored.blocks.is_some()
            && shape.marks.is_some_and(|marks| marks.in_fill == DimensionSet::NONE)
            && let Some(Fill { cells, .. }) = stored.cover(shape, &shape.whole(), DimensionSet::NONE).fill.pop()
        {
            let sample = grid.clone().scan(std::slice::from_ref(&cells), host)?.open(0)?.read(&cells)?;
            stored.keeps_fill = sample.marks.is_none_or(|marks| marks.value(0));
        }
        Ok(stored)
    }

    /// Covers `cells`, for a consumer that tells the `used` dimensions apart. They include those along which what it
    /// reads [varies in the fill](GridShape::varying_in_fill).
    pub fn cover(&self, shape: &GridShape, cells: &Block, used: DimensionSet) -> Cover {
        let Some(blocks) = &self.blocks else { return Cover { blocks: shape.blocks_within(cells), fill: Vec::new() } };
        let first = blocks.partition_point(|block| block[0].start + self.longest <= cells[0].start);
        let near = blocks[first..].iter().take_while(|block| block[0].start < cells[0].end);
        let mut cover = Cover::default();
        let all = (0..cells.len()).collect();
        divide(cells.clone(), &near.collect::<Vec<_>>(), used, &mut |part, stored| {
            let mut fill: Option<Fill> = None;
            divide(part, stored, all, &mut |part, stored| {
                if stored.is_empty() {
                    let cells = part.collapsed(used);
                    let unused = (0..part.len()).filter(|&at| !used.contains(at));
                    let weight: u64 = unused.map(|at| part.extent(at)).product();
                    // No stored block has an edge in here along a used dimension, so each box of fill spans them all.
                    fill.get_or_insert(Fill { cells, weight: 0 }).weight += weight;
                } else if part.cells() > BLOCK_CELLS {
                    cover.blocks.extend(part.slabs(BLOCK_CELLS));
                } else {
                    cover.blocks.push(part);
                }
            });
            cover.fill.extend(fill.filter(|_| self.keeps_fill));
        });
        cover
    }
}

/// Splits `cells` until one of `stored` holds the whole part, or none has an edge in it `along` these dimensions. Then
/// `visit` gets the part, with those of them that touch it.
fn divide(cells: Block, stored: &[&Block], along: DimensionSet, visit: &mut dyn FnMut(Block, &[&Block])) {
    if let Some(&holder) = stored.iter().find(|block| block.contains(&cells)) {
        return visit(cells, &[holder]);
    }
    let touching: Vec<&Block> = stored.iter().copied().filter(|block| block.overlaps(&cells)).collect();
    // The median edge keeps the recursion shallow. Of each dimension's, take the one that goes through fewest blocks.
    let median_edge = |at: usize| {
        let edges = touching.iter().flat_map(|block| [block[at].start, block[at].end]);
        let mut edges: Vec<u64> = edges.filter(|&edge| cells[at].start < edge && edge < cells[at].end).collect();
        let middle = edges.len().checked_sub(1)? / 2;
        let edge = *edges.select_nth_unstable(middle).1;
        let severed = touching.iter().filter(|block| block[at].start < edge && edge < block[at].end).count();
        Some((severed, at, edge))
    };
    match (0..cells.len()).filter(|&at| along.contains(at)).filter_map(median_edge).min() {
        None => visit(cells, &touching),
        Some((_, at, edge)) => {
            divide(cells.with_side(at, cells[at].start..edge), &touching, along, visit);
            divide(cells.with_side(at, edge..cells[at].end), &touching, along, visit);
        }
    }
}
