//! The cells that one side of a virtual mapping selects: every combination of some indices along each axis.

use std::ops::Range;

use rust_hdf5::format::selection::{Hyperslab, HyperslabBlock, Selection};

use crate::error::{Fault, ensure, unsupported};
use crate::indices::Indices;

/// The selected indices along one axis.
pub(super) enum Picked {
    /// `count` runs of `block` indices, `stride` apart. There may be more of them than would fit in a list.
    Stripes {
        start: u64,
        stride: u64,
        count: u64,
        block: u64,
    },
    Listed(Indices),
}

impl Picked {
    pub fn of(selection: &Selection, shape: &[u64]) -> Result<Vec<Self>, Fault> {
        ensure!(selection.unlim_dim().is_none(), unsupported!("unlimited virtual mappings are not supported"));
        let axes = match selection {
            Selection::All => Some(shape.iter().map(|&len| Self::Listed(Indices::all(len))).collect()),
            Selection::Hyperslab { form: Hyperslab::Regular(slab), .. } => {
                let steps = slab.start.iter().zip(&slab.stride).zip(slab.count.iter().zip(&slab.block));
                let stripes = steps.map(|((&start, &stride), (&count, &block))| Self::Stripes {
                    start,
                    stride: stride.max(block),
                    count,
                    block,
                });
                Some(stripes.collect())
            }
            Selection::Hyperslab { form: Hyperslab::Blocks(blocks), .. } => Self::of_blocks(blocks),
            _ => None,
        };
        let axes = axes.ok_or_else(|| unsupported!("virtual mappings of irregular selections are not supported"))?;
        let fits = axes.len() == shape.len() && axes.iter().zip(shape).all(|(axis, &len)| axis.bounds().end <= len);
        ensure!(fits && cell_count(&axes) < u64::MAX, "a virtual mapping does not fit the shape {shape:?}");
        Ok(axes)
    }

    /// Files of the default version list each block even of a regular selection. Blocks never overlap, so they are
    /// every combination of their indices if they have as many cells as that would.
    fn of_blocks(blocks: &[HyperslabBlock]) -> Option<Vec<Self>> {
        let side = |block: &HyperslabBlock, axis: usize| block.start[axis]..block.end[axis].saturating_add(1);
        let rank = blocks.first()?.start.len();
        let along = |axis| Self::Listed(blocks.iter().map(|block| side(block, axis)).collect());
        let axes: Vec<Self> = (0..rank).map(along).collect();
        let cells_of = |block| {
            (0..rank)
                .map(|axis| side(block, axis))
                .map(|side| side.end.saturating_sub(side.start))
                .fold(1, u64::saturating_mul)
        };
        (blocks.iter().map(cells_of).fold(0, u64::saturating_add) == cell_count(&axes)).then_some(axes)
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Stripes { count, block, .. } => count.saturating_mul(*block),
            Self::Listed(indices) => indices.len(),
        }
    }

    /// From the first selected index to past the last.
    pub fn bounds(&self) -> Range<u64> {
        match self.len().checked_sub(1) {
            Some(last) => self.nth(0)..self.nth(last).saturating_add(1),
            None => 0..0,
        }
    }

    /// The `n`th selected index, of which there are more than `n`.
    pub fn nth(&self, n: u64) -> u64 {
        match self {
            Self::Stripes { start, stride, block, .. } => {
                start.saturating_add((n / block).saturating_mul(*stride)).saturating_add(n % block)
            }
            Self::Listed(indices) => indices.runs(n..n + 1).next().map_or(0, |run| run.start),
        }
    }

    /// The ranks of the selected indices among `indices`.
    pub fn ranks(&self, indices: Range<u64>) -> Range<u64> {
        match self {
            Self::Stripes { start, stride, block, .. } => {
                let before = |index: u64| {
                    let (offset, stride) = (index.saturating_sub(*start), (*stride).max(1));
                    (offset / stride * block + (offset % stride).min(*block)).min(self.len())
                };
                before(indices.start)..before(indices.end)
            }
            Self::Listed(listed) => listed.ranks(indices),
        }
    }
}

pub(super) fn cell_count(axes: &[Picked]) -> u64 {
    axes.iter().fold(1, |cells, axis| cells.saturating_mul(axis.len()))
}
