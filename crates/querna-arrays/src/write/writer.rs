//! Gives the chunks of a blueprint's arrays to a file, a store or memory, and leaves out those that need not be there.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use arrow::array::ArrayRef;
use hashbrown::HashSet;
use parking_lot::Mutex;
use querna_source::{Cause, InFile, Result, Workers};

use super::blueprint::Blueprint;
use super::canvas::{Canvas, Stroke, strokes};
use super::layer::Layer;
use super::placement::Run;
use crate::model::unravel;
use crate::values;

/// Where the arrays will go. It is opened before the query runs, so that a wrong path fails at once.
pub(super) trait Destination: Send {
    fn declare(self: Box<Self>, blueprint: &Blueprint) -> Result<Box<dyn Target>>;
}

/// A file or store whose arrays have been declared.
pub(super) trait Target: Send + Sync {
    /// Takes all cells of a chunk of the layer with this number, in C order.
    fn put(&self, number: usize, layer: &Layer, position: &[u64], cells: ArrayRef) -> Result<(), Cause>;

    /// Makes the output appear.
    fn commit(self: Box<Self>, blueprint: &Blueprint) -> Result<(), Cause>;
}

pub(super) struct Writer {
    pub blueprint: Blueprint,
    target: Box<dyn Target>,
    /// For each layer whose other chunks must be stored too, the numbers of those that have been given.
    given: Vec<Option<Mutex<HashSet<u64>>>>,
    path: PathBuf,
}

impl Writer {
    /// Declares the arrays, and writes those whose values the blueprint holds.
    pub fn start(
        destination: Box<dyn Destination>,
        blueprint: Blueprint,
        path: &Path,
        workers: &dyn Workers,
    ) -> Result<Self> {
        let is_fill_absent =
            |layer: &Layer| layer.absent.as_ref().is_some_and(|absent| values::are_all(&layer.fill, absent));
        let given = blueprint
            .layers
            .iter()
            .map(|layer| (!layer.is_stored && !is_fill_absent(layer)).then(Mutex::default))
            .collect();
        let writer = Self { target: destination.declare(&blueprint)?, blueprint, given, path: path.to_owned() };
        for (number, values) in &writer.blueprint.held {
            writer.put_whole(*number, values, workers)?;
        }
        Ok(writer)
    }

    pub fn layer(&self, number: usize) -> &Layer {
        &self.blueprint.layers[number]
    }

    pub fn put(&self, number: usize, position: &[u64], canvas: Canvas) -> Result<()> {
        if let Some(given) = &self.given[number] {
            given.lock().insert(self.layer(number).tiling.number(position));
        }
        self.store(number, position, canvas.finish()?)
    }

    fn store(&self, number: usize, position: &[u64], cells: ArrayRef) -> Result<()> {
        let layer = self.layer(number);
        match &layer.absent {
            Some(absent) if values::are_all(&cells, absent) => Ok(()),
            _ => self.target.put(number, layer, position, cells).writing(&self.path),
        }
    }

    /// The indices along each axis of a layer that are written.
    fn written(&self, layer: &Layer) -> Vec<Range<u64>> {
        layer.axes.iter().map(|&axis| &self.blueprint.extents[axis]).map(|extent| extent.start..extent.len).collect()
    }

    /// Runs `task` on the position of each chunk of a layer that has cells to write.
    fn each_chunk(
        &self,
        layer: &Layer,
        workers: &dyn Workers,
        task: &(dyn Fn(&[u64]) -> Result<()> + Sync),
    ) -> Result<()> {
        let written = self.written(layer);
        let sides = || written.iter().zip(&layer.tiling.chunk_shape);
        let count = |(cells, side): (&Range<u64>, &u64)| match cells.is_empty() {
            true => 0,
            false => cells.end.div_ceil(*side) - cells.start / side,
        };
        let counts: Vec<u64> = sides().map(count).collect();
        workers.run(counts.iter().product::<u64>() as usize, &|chunk| {
            let position = unravel(chunk as u64, &counts).into_iter().zip(sides());
            task(&position.map(|(index, (cells, side))| index + cells.start / side).collect::<Vec<_>>())
        })
    }

    /// Writes a layer from all its values, in C order.
    pub fn put_whole(&self, number: usize, values: &ArrayRef, workers: &dyn Workers) -> Result<()> {
        let layer = self.layer(number);
        let written = self.written(layer);
        let row_len = written.iter().skip(1).map(|cells| (cells.end - cells.start) as usize).product::<usize>();
        self.each_chunk(layer, workers, &|position| {
            // Only the rows along the first axis that the chunk has are looked at.
            let (mut sides, mut values) = (written.clone(), values.clone());
            if let (Some(rows), Some(own)) = (sides.first_mut(), layer.cells_at(position).first()) {
                let (skipped, kept) = (own.start.saturating_sub(rows.start), own.start.max(rows.start)..own.end);
                values = values.slice(skipped as usize * row_len, (kept.end - kept.start) as usize * row_len);
                *rows = kept;
            }
            let offsets =
                |(axis, side): (usize, &Range<u64>)| side.clone().map(layer.tiling.offset(position, axis)).collect();
            let strokes = match &sides[..] {
                [only] => {
                    let to = (only.start % layer.tiling.chunk_shape[0]) as usize;
                    vec![Stroke { from: 0, to, len: values.len(), step: 1 }]
                }
                _ => strokes(&sides.iter().enumerate().map(offsets).collect::<Vec<_>>()),
            };
            let mut canvas = layer.canvas();
            canvas.paint(&layer.store(&values)?, &strokes);
            self.put(number, position, canvas)
        })
    }

    /// Writes the chunks of a layer that `runs`, which are in order, fill from batches of stored values.
    pub fn put_runs(&self, number: usize, batches: &[ArrayRef], runs: &[Run], workers: &dyn Workers) -> Result<()> {
        let layer = self.layer(number);
        let (chunks, grid): (Vec<_>, _) = (runs.chunk_by(|a, b| a.chunk == b.chunk).collect(), layer.tiling.grid());
        let stroke =
            |run: &Run| Stroke { from: run.row as usize, to: run.offset as usize, len: run.len as usize, step: 1 };
        workers.run(chunks.len(), &|chunk| {
            let (mut runs, mut canvas) = (chunks[chunk].to_vec(), layer.canvas());
            runs.sort_by_key(|run| run.batch);
            for runs in runs.chunk_by(|a, b| a.batch == b.batch) {
                canvas.paint(&batches[runs[0].batch as usize], &runs.iter().map(stroke).collect::<Vec<_>>());
            }
            self.put(number, &unravel(runs[0].chunk, &grid), canvas)
        })
    }

    /// Writes the chunks that were not given, where an absent one would read otherwise. Then makes the output appear.
    pub fn finish(self, workers: &dyn Workers) -> Result<()> {
        for (number, given) in self.given.iter().enumerate() {
            let Some(given) = given.as_ref().map(Mutex::lock) else { continue };
            let (layer, given, blank) = (self.layer(number), &*given, OnceLock::new());
            self.each_chunk(layer, workers, &|position| match given.contains(&layer.tiling.number(position)) {
                true => Ok(()),
                false => {
                    let cells = blank.get().cloned().map_or_else(|| layer.canvas().finish(), Ok)?;
                    self.store(number, position, blank.get_or_init(|| cells).clone())
                }
            })?;
        }
        self.target.commit(&self.blueprint).writing(&self.path)
    }
}
