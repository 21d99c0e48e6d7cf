//! Writes rows that do not fit in memory, by having the engine put them in the order of their cells.
//!
//! Each coordinate is its column's distinct values, sorted and numbered. Joining the rows to those gives each its cell,
//! and after a sort by cell the chunks come one after another.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array, new_empty_array};
use arrow::compute::concat;
use arrow::datatypes::DataType;
use querna_expr::types::values;
use querna_expr::{Batch, Expr, Symbol};
use querna_source::{Arrangement, Result, Runner, Source};

use super::export::Export;
use super::layer::Findings;
use super::placement::{Run, Tiling};
use super::rows::has_gaps;
use super::scale::{Guide, Places, Scale, integer_at};
use super::writer::{Destination, Writer};

/// Whole chunks are written once this many bytes wait, which gives several threads work.
const WAITING_BYTES: usize = 16 << 20;

type Table = Arc<dyn Source>;

/// Layers that are written in one pass, from the rows of one table.
struct Pass {
    table: Table,
    axes: Vec<usize>,
    tiling: Tiling,
    /// The table's column for each axis.
    dimensions: Vec<usize>,
    /// The number of each, and its column in the table.
    layers: Vec<(usize, usize)>,
}

fn count(table: &Table) -> u64 {
    table.estimated_rows() as u64
}

impl Export {
    pub(super) fn write_spilled(
        &self,
        rows: &Table,
        destination: Box<dyn Destination>,
        runner: &dyn Runner,
    ) -> Result<Writer> {
        let columns_of = |axes: &[usize]| axes.iter().map(|&axis| self.dimensions[axis].column).collect::<Vec<_>>();
        let coordinates = self.dimensions.iter().map(|dimension| runner.distinct(rows, &[dimension.column]));
        let coordinates = coordinates.collect::<Result<Vec<_>>>()?;
        let mut findings: Vec<_> = self.encodings.iter().map(Findings::new).collect();
        let scale =
            |(axis, distinct)| self.spilled_scale(axis, distinct, &mut findings[self.dimensions[axis].column], runner);
        let scales = coordinates.iter().enumerate().map(scale).collect::<Result<Vec<_>>>()?;

        // An array that lacks a dimension is written from its distinct rows, if those are one for each cell.
        let mut narrowed: Vec<Option<Table>> = vec![None; findings.len()];
        for &column in &self.variables {
            let found = &mut findings[column];
            if found.axes.len() < scales.len() {
                let own = runner.distinct(rows, &[columns_of(&found.axes), vec![column]].concat())?;
                let axes: Vec<usize> = (0..found.axes.len()).collect();
                match count(&own) <= if axes.is_empty() { 1 } else { count(&runner.distinct(&own, &axes)?) } {
                    true => narrowed[column] = Some(own),
                    false => found.axes = self.widened(column)?,
                }
            }
            found.has_gaps = has_gaps(&scales, &found.axes, count(narrowed[column].as_ref().unwrap_or(rows)));
        }
        let mut surveyed = self.variables.clone();
        surveyed.retain(|&column| self.encodings[column].needs_survey(self.medium));
        for batch in runner.scan(rows, &surveyed)? {
            for (values, &column) in batch?.columns.iter().zip(&surveyed) {
                self.encodings[column].survey(&mut findings[column].surveys, &values.to_array()?);
            }
        }

        let writer = Writer::start(destination, self.blueprint(&scales, findings, None)?, &self.path, runner)?;
        for (dimension, distinct) in self.dimensions.iter().zip(&coordinates) {
            if let Some(number) = writer.blueprint.layer_of(dimension.column) {
                write_coordinate(&writer, number, distinct, runner)?;
            }
        }
        let pass = |table: &Table, (axes, tiling): (Vec<usize>, Tiling), dimensions| Pass {
            table: table.clone(),
            axes,
            tiling,
            dimensions,
            layers: Vec::new(),
        };
        let main = self.main_tiling(&writer.blueprint.layers, &scales)?;
        let mut passes = vec![pass(rows, main.clone(), columns_of(&main.0))];
        for (column, number) in self.variables.iter().filter_map(|&it| Some((it, writer.blueprint.layer_of(it)?))) {
            let own = (writer.layer(number).axes.clone(), writer.layer(number).tiling.clone());
            let (rank, dimensions) = (own.0.len(), columns_of(&own.0));
            match &narrowed[column] {
                Some(table) if rank == 0 && count(table) == 0 => {}
                Some(table) if rank == 0 => writer.put_whole(number, &value_at(table, 0, runner)?, runner)?,
                Some(table) => {
                    passes.push(Pass { layers: vec![(number, rank)], ..pass(table, own, (0..rank).collect()) })
                }
                None if own == main => passes[0].layers.push((number, column)),
                None => passes.push(Pass { layers: vec![(number, column)], ..pass(rows, own, dimensions) }),
            }
        }
        for pass in &passes {
            if let Some(run) = pass.write(&writer, &coordinates, &scales, runner)? {
                let value = |(&axis, index): (&usize, u64)| match &scales[axis].values {
                    Some(values) => Ok((axis, values.slice((index - scales[axis].start) as usize, 1))),
                    None => Ok((axis, value_at(&coordinates[axis], index, runner)?)),
                };
                let cell = pass.axes.iter().zip(pass.tiling.cell(run)).map(value).collect::<Result<Vec<_>>>()?;
                return Err(self.duplicate(&cell));
            }
        }
        Ok(writer)
    }

    /// A dimension that merely ascends may be as long as the rows are many, so its values stay on disk.
    fn spilled_scale(&self, axis: usize, distinct: &Table, found: &mut Findings, runner: &dyn Runner) -> Result<Scale> {
        let (dimension, encoding) = (&self.dimensions[axis], self.along(axis));
        let is_held = !matches!(dimension.guide, Guide::Ascending) || dimension.bounds.is_some();
        let (mut held, mut ends) = (vec![new_empty_array(&encoding.given.physical())], None);
        for batch in runner.scan(distinct, &[0])? {
            let batch = batch?;
            self.check_present(axis, &batch.columns[0])?;
            let values = batch.columns[0].to_array()?;
            if is_held {
                held.push(values);
            } else if let Some(last) = values.len().checked_sub(1) {
                ends.get_or_insert([integer_at(&values, 0), None])[1] = integer_at(&values, last);
                encoding.survey(&mut found.surveys, &values);
            }
        }
        if is_held {
            return self.scale(axis, &concat(&held.iter().map(AsRef::as_ref).collect::<Vec<_>>())?);
        }
        let len = count(distinct);
        let are_indices = ends == Some([Some(0), Some(i128::from(len) - 1)]);
        Ok(Scale { len, start: 0, values: None, are_indices, places: Places::Shifted(0) })
    }
}

fn write_coordinate(writer: &Writer, number: usize, distinct: &Table, runner: &dyn Runner) -> Result<()> {
    let (mut chunks, side) = (Chunks::new(writer, vec![number]), writer.layer(number).tiling.chunk_shape[0]);
    for batch in runner.scan(distinct, &[0, 1])? {
        let batch = batch?;
        let indices = batch.columns[1].to_array()?;
        chunks.add(&batch, values::<u64>(&indices).iter().map(|index| (index / side, (index % side) as u32)))?;
        chunks.write_whole(runner)?;
    }
    chunks.finish(runner)
}

impl Pass {
    /// Stops at the first row whose cell was taken, and gives that.
    fn write(
        &self,
        writer: &Writer,
        coordinates: &[Table],
        scales: &[Scale],
        runner: &dyn Runner,
    ) -> Result<Option<Run>> {
        let mut chunks = Chunks::new(writer, self.layers.iter().map(|(number, _)| *number).collect());
        let ranked = self.dimensions.iter().zip(&self.axes).map(|(&column, &axis)| (column, coordinates[axis].clone()));
        let by_cell = |columns: &[Symbol], ranks: &[Symbol]| self.by_cell(columns, ranks, scales);
        for batch in runner.arrange(&self.table, &ranked.collect::<Vec<_>>(), &by_cell)? {
            let mut batch = batch?;
            let place = batch.columns.split_off(self.layers.len());
            let (numbers, offsets) = (place[0].to_array()?, place[1].to_array()?);
            let cells = values::<u64>(&numbers).iter().zip(values::<u64>(&offsets));
            if let Some(run) = chunks.add(&batch, cells.map(|(&chunk, &offset)| (chunk, offset as u32)))? {
                return Ok(Some(run));
            }
            chunks.write_whole(runner)?;
        }
        chunks.finish(runner).map(|()| None)
    }

    /// The layers' columns, and then each row's chunk and its offset there, in the order of those.
    fn by_cell(&self, columns: &[Symbol], ranks: &[Symbol], scales: &[Scale]) -> Arrangement {
        let ranks: Vec<_> = ranks.iter().map(Expr::column).collect();
        let place = |name: &str, bases: Vec<u64>, digit: fn(u64, u64) -> u64| {
            let places = self.axes.iter().map(|&axis| scales[axis].places.clone());
            let axes: Vec<_> = places.zip(self.tiling.chunk_shape.clone()).zip(bases).collect();
            let number = Expr::custom(name, ranks.clone(), DataType::UInt64, move |ranks, rows| {
                let mut numbers = vec![0; rows];
                for (ranks, ((places, side), base)) in ranks.iter().zip(&axes) {
                    for (number, &rank) in numbers.iter_mut().zip(values::<u64>(ranks)) {
                        *number = *number * base + digit(places.of(rank).unwrap_or(0), *side);
                    }
                }
                Ok(Arc::new(UInt64Array::from(numbers)))
            });
            (Symbol::new(name, DataType::UInt64), number)
        };
        let places = [
            place("chunk", self.tiling.grid(), |index, side| index / side),
            place("offset", self.tiling.chunk_shape.clone(), |index, side| index % side),
        ];
        let values = self.layers.iter().map(|&(_, column)| (columns[column].clone(), Expr::column(&columns[column])));
        let columns: Vec<_> = values.chain(places).collect();
        Arrangement { order: (columns.len() - 2..columns.len()).collect(), columns }
    }
}

fn value_at(coordinate: &Table, index: u64, runner: &dyn Runner) -> Result<ArrayRef> {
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
    writer: &'a Writer,
    layers: Vec<usize>,
    /// For each layer, the batches that `runs` refer to.
    values: Vec<Vec<ArrayRef>>,
    batches: u32,
    runs: Vec<Run>,
    /// How many bytes have come since chunks were last written.
    waiting: usize,
}

impl<'a> Chunks<'a> {
    fn new(writer: &'a Writer, layers: Vec<usize>) -> Self {
        let values = vec![Vec::new(); layers.len()];
        Self { writer, layers, values, batches: 0, runs: Vec::new(), waiting: 0 }
    }

    /// Adds rows, each with its chunk and offset. Gives the first whose cell was taken, if there is one.
    fn add(&mut self, batch: &Batch, cells: impl Iterator<Item = (u64, u32)>) -> Result<Option<Run>> {
        for ((&layer, values), column) in self.layers.iter().zip(&mut self.values).zip(&batch.columns) {
            values.push(self.writer.layer(layer).store(&column.to_array()?)?);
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
        self.waiting += querna_expr::size::of_values(&batch.columns);
        Ok(None)
    }

    /// Writes all chunks but the last, which may get more rows, if enough are waiting.
    fn write_whole(&mut self, runner: &dyn Runner) -> Result<()> {
        let Some(last) = self.runs.last().filter(|_| self.waiting >= WAITING_BYTES) else { return Ok(()) };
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
        let mut layers = self.layers.iter().zip(&self.values);
        layers.try_for_each(|(&number, values)| self.writer.put_runs(number, values, runs, runner))
    }
}
