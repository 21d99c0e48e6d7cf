//! Writes rows that do not fit in memory, by having the engine put them in the order of their cells.
//!
//! Each coordinate is its column's distinct values, sorted and numbered. Joining the rows to those gives each its cell,
//! and after a sort by cell the chunks come one after another.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::datatypes::DataType;
use querna_expr::types::values;
use querna_expr::{Batch, Expr, Symbol};
use querna_source::{Arrangement, InFile, Result, Runner, Source};

use super::layer::Layer;
use super::marker::Survey;
use super::placement::{Run, Tiling};
use super::{Destination, Grid, Target};

/// Whole chunks are written once they have this many rows, which gives several threads work.
const WAITING_ROWS: usize = 1 << 19;

impl Grid {
    pub(super) fn build_from(
        &self,
        rows: &Arc<dyn Source>,
        destination: Destination,
        runner: &dyn Runner,
    ) -> Result<()> {
        let coordinate = |&column: &usize| runner.distinct(rows, column);
        let coordinates = self.dimensions.iter().map(coordinate).collect::<Result<Vec<_>>>()?;
        let tiling = self.tiling(coordinates.iter().map(|values| values.estimated_rows() as u64).collect())?;
        let layers = self.layers(&tiling, self.surveys(rows, runner)?, rows.estimated_rows() as u64)?;
        let target = self.create(destination, &layers)?;

        for (number, coordinate) in coordinates.iter().enumerate() {
            let mut chunks = Chunks::new(self, &*target, &layers[number..=number], number);
            let side = layers[number].tiling.chunk_shape[0];
            for batch in runner.scan(coordinate, &[0, 1])? {
                let batch = batch?;
                self.check_present(self.dimensions[number], &batch.columns[0])?;
                let indices = batch.columns[1].to_array()?;
                let cells = values::<u64>(&indices).iter().map(|index| (index / side, (index % side) as u32));
                chunks.add(&batch, cells)?;
                chunks.write_whole(runner)?;
            }
            chunks.finish(runner)?;
        }

        let mut chunks = Chunks::new(self, &*target, &layers[coordinates.len()..], coordinates.len());
        let ranked: Vec<_> = self.dimensions.iter().copied().zip(coordinates.iter().cloned()).collect();
        for batch in runner.arrange(rows, &ranked, &|columns, indices| self.by_cell(columns, indices, &tiling))? {
            let mut batch = batch?;
            let place = batch.columns.split_off(chunks.layers.len());
            let (numbers, offsets) = (place[0].to_array()?, place[1].to_array()?);
            let cells = values::<u64>(&numbers).iter().zip(values::<u64>(&offsets));
            if let Some(run) = chunks.add(&batch, cells.map(|(&chunk, &offset)| (chunk, offset as u32)))? {
                let cell = coordinates.iter().zip(tiling.cell(run)).map(|(all, index)| value_at(all, index, runner));
                return Err(self.duplicate(&cell.collect::<Result<Vec<_>>>()?).into());
            }
            chunks.write_whole(runner)?;
        }
        chunks.finish(runner)?;
        target.commit().writing(&self.path)
    }

    /// One for each column. Floats need none, since their marker is always NaN.
    fn surveys(&self, rows: &Arc<dyn Source>, runner: &dyn Runner) -> Result<Vec<Survey>> {
        let mut surveys: Vec<_> = self.encodings.iter().map(|_| Survey::default()).collect();
        let columns: Vec<_> =
            (0..surveys.len()).filter(|&column| !self.encodings[column].stored.is_floating()).collect();
        for batch in runner.scan(rows, &columns)? {
            for (values, &column) in batch?.columns.iter().zip(&columns) {
                surveys[column].add(&self.encodings[column].store(&values.to_array()?)?);
            }
        }
        Ok(surveys)
    }

    /// The variables, and then each row's chunk and its offset there, in the order of those.
    fn by_cell(&self, columns: &[Symbol], indices: &[Symbol], tiling: &Tiling) -> Arrangement {
        let indices: Vec<_> = indices.iter().map(Expr::column).collect();
        let place = |name: &str, bases: Vec<u64>, digit: fn(u64, u64) -> u64| {
            let sides = tiling.chunk_shape.clone();
            let number = Expr::custom(name, indices.clone(), DataType::UInt64, move |indices, rows| {
                let mut numbers = vec![0; rows];
                for ((indices, &side), base) in indices.iter().zip(&sides).zip(&bases) {
                    for (number, &index) in numbers.iter_mut().zip(values::<u64>(indices)) {
                        *number = *number * base + digit(index, side);
                    }
                }
                Ok(Arc::new(UInt64Array::from(numbers)))
            });
            (Symbol::new(name, DataType::UInt64), number)
        };
        let places = [
            place("chunk", tiling.grid(), |index, side| index / side),
            place("offset", tiling.chunk_shape.clone(), |index, side| index % side),
        ];
        let variables = self.variables().map(|column| (columns[column].clone(), Expr::column(&columns[column])));
        let columns: Vec<_> = variables.chain(places).collect();
        Arrangement { order: (columns.len() - 2..columns.len()).collect(), columns }
    }
}

fn value_at(coordinate: &Arc<dyn Source>, index: u64, runner: &dyn Runner) -> Result<ArrayRef> {
    let mut row = index as usize;
    for batch in runner.scan(coordinate, &[0])? {
        let batch = batch?;
        match row.checked_sub(batch.rows) {
            Some(rest) => row = rest,
            None => return Ok(batch.columns[0].slice(row, 1).to_array()?),
        }
    }
    Err(querna_source::Error::internal("a cell has no coordinate"))
}

/// Gathers rows that come in the order of their cells into chunks of some layers.
struct Chunks<'a> {
    grid: &'a Grid,
    target: &'a dyn Target,
    layers: &'a [Layer],
    /// The target's number for the first of `layers`.
    first_layer: usize,
    /// For each layer, the batches that `runs` refer to.
    values: Vec<Vec<ArrayRef>>,
    batches: u32,
    runs: Vec<Run>,
    /// How many rows have come since chunks were last written.
    waiting: usize,
}

impl<'a> Chunks<'a> {
    fn new(grid: &'a Grid, target: &'a dyn Target, layers: &'a [Layer], first_layer: usize) -> Self {
        let values = vec![Vec::new(); layers.len()];
        Self { grid, target, layers, first_layer, values, batches: 0, runs: Vec::new(), waiting: 0 }
    }

    /// Adds rows, each with its chunk and offset. Gives the first whose cell was taken, if there is one.
    fn add(&mut self, batch: &Batch, cells: impl Iterator<Item = (u64, u32)>) -> Result<Option<Run>> {
        for ((layer, values), column) in self.layers.iter().zip(&mut self.values).zip(&batch.columns) {
            values.push(layer.encoding.store(&column.to_array()?)?);
        }
        for ((chunk, offset), row) in cells.zip(0..) {
            let own = Run { chunk, offset, len: 1, batch: self.batches, row };
            match self.runs.last_mut() {
                Some(run) if run.overlaps(own) => return Ok(Some(own)),
                Some(run) if run.chunk == chunk && run.offset + run.len == offset && row > 0 => run.len += 1,
                _ => self.runs.push(own),
            }
        }
        self.batches += 1;
        self.waiting += batch.rows;
        Ok(None)
    }

    /// Writes all chunks but the last, which may get more rows, if enough are waiting.
    fn write_whole(&mut self, runner: &dyn Runner) -> Result<()> {
        let Some(last) = self.runs.last().filter(|_| self.waiting >= WAITING_ROWS) else { return Ok(()) };
        let whole = self.runs.partition_point(|run| run.chunk < last.chunk);
        self.write(&self.runs[..whole], runner)?;
        self.runs.drain(..whole);
        let unused = self.runs[0].batch;
        self.values.iter_mut().for_each(|values| drop(values.drain(..unused as usize)));
        self.runs.iter_mut().for_each(|run| run.batch -= unused);
        (self.batches, self.waiting) = (self.batches - unused, 0);
        Ok(())
    }

    fn finish(self, runner: &dyn Runner) -> Result<()> {
        self.write(&self.runs, runner)
    }

    fn write(&self, runs: &[Run], runner: &dyn Runner) -> Result<()> {
        let mut layers = self.layers.iter().zip(&self.values).zip(self.first_layer..);
        layers
            .try_for_each(|((layer, values), number)| self.grid.put(self.target, (number, layer), values, runs, runner))
    }
}
