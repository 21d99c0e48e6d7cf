//! Finds the block of a grid that each chunk of the output is made of, and makes the chunks.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::compute::nullif;
use hashbrown::HashMap;
use querna_expr::stop::checkpoint;
use querna_source::grid::{Block, Charge, GridScan, GridShape, TILE_CELLS, TileColumns};
use querna_source::{Result, Serial, Workers};

use super::{MOST_BLOCKS, Tiled};
use crate::model::for_each_position;
use crate::write::blueprint::Blueprint;
use crate::write::canvas::{Stroke, strokes};
use crate::write::layer::Layer;
use crate::write::scale::Scale;
use crate::write::writer::Writer;

/// A chunk is held about this many times while it is encoded.
const COPIES: u64 = 3;
/// About what a cell of text takes.
const VARIABLE_WIDTH: usize = 48;

/// The chunks along one axis of a layer that get cells, each with the least range of the grid's indices that has those.
type Shares = Vec<(u64, Range<u64>)>;

/// A block of the grid, and the chunks that are made of it: the number of each one's layer, and its position.
type Job = (Block, Vec<(usize, Vec<u64>)>);

pub(super) struct Chunks {
    jobs: Vec<Job>,
    scan: Arc<dyn GridScan>,
    /// Whether there is room for a job on each thread.
    is_parallel: bool,
    _charge: Charge,
}

impl Tiled<'_> {
    /// Starts a scan for the chunks, unless they are too many or there is no way to stay within memory.
    pub(super) fn chunks(&self, blueprint: &Blueprint, scales: &[Scale]) -> Result<Option<Chunks>> {
        let (mut jobs, mut numbers) = (Vec::<Job>::new(), HashMap::new());
        let (mut shape, mut job_bytes, mut is_dense) = (self.shape.clone(), 0u64, false);
        let mut layers: Vec<_> =
            blueprint.layers.iter().enumerate().filter_map(|(number, it)| Some((number, it, it.column?))).collect();
        // The widest comes last, so that the blocks are ordered for it.
        layers.sort_by_key(|(_, layer, _)| layer.axes.len());
        for (number, layer, column) in layers {
            let cells = self.cells_of(column);
            let shares = self.shares(layer, scales, &cells);
            let Some(positions) = self.positions(layer, column, scales, &shares) else { return Ok(None) };
            for position in positions {
                let mut block = cells.clone();
                for ((&axis, shares), index) in layer.axes.iter().zip(&shares).zip(&position) {
                    let share = &shares[shares.partition_point(|(chunk, _)| chunk < index)].1;
                    self.along[axis].into_iter().for_each(|at| block[at] = share.clone());
                }
                let job = *numbers.entry(block.clone()).or_insert(jobs.len());
                jobs.extend((job == jobs.len()).then(|| (block, Vec::new())));
                jobs[job].1.push((number, position));
            }
            self.recut(&mut shape, layer, &shares);
            let width = layer.form.stored.primitive_width().unwrap_or(VARIABLE_WIDTH) as u64;
            job_bytes = job_bytes.saturating_add(layer.tiling.chunk_cells().saturating_mul(COPIES * width));
            is_dense |= !self.is_sparse(column) && layer.axes.len() == scales.len();
        }
        shape.sort(&mut jobs, |(block, _)| block);

        let (room, threads) = (self.host.room(), self.host.threads() as u64);
        let largest = jobs.iter().map(|(block, _)| block.cells()).max().unwrap_or(0);
        let per_thread = job_bytes.saturating_add(largest.saturating_mul(shape.cell_bytes));
        let is_parallel = per_thread.saturating_mul(threads) <= room / 2;
        let held = per_thread.saturating_mul(if is_parallel { threads } else { 1 });
        let stored = self.sparse.as_ref().filter(|_| !is_dense).map(|(blocks, _)| {
            let cells = blocks.iter().map(Block::cells).fold(0, u64::saturating_add);
            cells.saturating_mul(shape.cell_bytes).saturating_add(shape.fixed_bytes)
        });
        let working = shape.working_bytes().min(stored.unwrap_or(u64::MAX));

        let blocks: Vec<Block> = jobs.iter().map(|(block, _)| block.clone()).collect();
        // Where the blocks cost no more than the grid's own, disk would spare nothing.
        let scan = match working <= room.saturating_sub(held)
            || working <= self.shape.working_bytes().max(largest * shape.cell_bytes)
        {
            true => Some(self.grid.clone().scan(&blocks, self.host)?),
            false => self.host.scan_through_disk(self.grid, &blocks)?,
        };
        Ok(scan.map(|scan| Chunks { jobs, scan, is_parallel, _charge: self.host.charge(held as usize) }))
    }

    /// For each axis of a layer, the chunks that some `cells` of the grid go to.
    fn shares(&self, layer: &Layer, scales: &[Scale], cells: &Block) -> Vec<Shares> {
        let of_axis = |(&axis, &side): (&usize, &u64)| {
            scales[axis].places.chunks(self.along[axis].map_or(0..1, |at| cells[at].clone()), side)
        };
        layer.axes.iter().zip(&layer.tiling.chunk_shape).map(of_axis).collect()
    }

    /// The chunks of a layer that are more than fill, in C order.
    fn positions(&self, layer: &Layer, column: usize, scales: &[Scale], all: &[Shares]) -> Option<BTreeSet<Vec<u64>>> {
        let mut positions = BTreeSet::new();
        let mut add = |shares: &[Shares]| {
            let counts: Vec<_> = shares.iter().map(|along| 0..along.len() as u64).collect();
            let count = counts.iter().fold(1u64, |count, along| count.saturating_mul(along.end));
            (count.saturating_add(positions.len() as u64) <= MOST_BLOCKS).then(|| {
                for_each_position(&counts, |picks| {
                    positions.insert(shares.iter().zip(picks).map(|(along, &pick)| along[pick as usize].0).collect());
                })
            })
        };
        match self.sparse.as_ref().filter(|_| self.is_sparse(column)) {
            Some((stored, _)) => stored.iter().try_for_each(|block| add(&self.shares(layer, scales, block)))?,
            None => add(all)?,
        }
        Some(positions)
    }

    /// Cuts a copy of the grid's shape where a layer's chunks meet. Shares that overlap leave no place to cut.
    fn recut(&self, shape: &mut GridShape, layer: &Layer, shares: &[Shares]) {
        for (at, shares) in
            layer.axes.iter().zip(shares).filter_map(|(&axis, shares)| Some((self.along[axis]?, shares)))
        {
            let (own, mut sides): (_, Vec<_>) =
                (&self.shape.dimensions[at], shares.iter().map(|(_, side)| side).collect());
            sides.sort_by_key(|side| side.start);
            let (mut cuts, mut reached) = (vec![0], None);
            for side in sides {
                cuts.extend(reached.filter(|&reached| reached <= side.start).map(|_| side.start));
                reached = reached.max(Some(side.end));
            }
            cuts.push(own.length());
            shape.dimensions[at] = own.recut(cuts);
        }
    }

    /// Where the `cells` of a tile go in a chunk.
    fn strokes(&self, layer: &Layer, position: &[u64], scales: &[Scale], cells: &Block) -> Vec<Stroke> {
        let mut offsets = vec![vec![Some(0)]; cells.len()];
        for (own, &axis) in layer.axes.iter().enumerate() {
            let offset = layer.tiling.offset(position, own);
            let of = |indices: Range<u64>| indices.map(|index| offset(scales[axis].places.of(index)?)).collect();
            match self.along[axis] {
                Some(at) => offsets[at] = of(cells[at].clone()),
                None => offsets.push(of(0..1)),
            }
        }
        strokes(&offsets)
    }
}

impl Chunks {
    pub(super) fn write(&self, tiled: &Tiled, writer: &Writer, scales: &[Scale]) -> Result<()> {
        let workers: &dyn Workers = if self.is_parallel { tiled.host } else { &Serial };
        workers.run(self.jobs.len(), &|job| {
            let (block, chunks) = &self.jobs[job];
            let layers: Vec<&Layer> = chunks.iter().map(|(number, _)| writer.layer(*number)).collect();
            let mut canvases: Vec<_> = layers.iter().map(|layer| layer.canvas()).collect();
            let mut columns = TileColumns::new(tiled.shape, layers.iter().filter_map(|layer| layer.column));
            let mut tiles = self.scan.clone().open(job)?;
            for cells in block.slabs(4 * TILE_CELLS) {
                checkpoint();
                let of_chunk =
                    |(layer, (_, position)): (&&Layer, &(_, Vec<_>))| tiled.strokes(layer, position, scales, &cells);
                let strokes: Vec<_> = layers.iter().zip(chunks).map(of_chunk).collect();
                if strokes.iter().all(Vec::is_empty) {
                    continue;
                }
                let tile = tiles.read(&cells)?;
                let values = columns.batch(&cells, &tile).columns;
                for (((canvas, layer), values), strokes) in canvases.iter_mut().zip(&layers).zip(values).zip(strokes) {
                    let Some(marks) = &tile.marks else {
                        canvas.paint(&layer.store(&values.to_array()?)?, &strokes);
                        continue;
                    };
                    // The other cells hold any value, which may not fit the form.
                    let values = nullif(&values.to_array()?, &BooleanArray::from(!marks))?;
                    let mut marked = Vec::new();
                    for stroke in strokes {
                        let own = marks.slice(stroke.from, stroke.len);
                        marked.extend(own.set_slices().map(|(start, end)| stroke.part(start, end - start)));
                    }
                    canvas.paint(&layer.store(&values)?, &marked);
                }
            }
            drop(tiles);
            chunks
                .iter()
                .zip(canvases)
                .try_for_each(|((number, position), canvas)| writer.put(*number, position, canvas))
        })
    }
}
