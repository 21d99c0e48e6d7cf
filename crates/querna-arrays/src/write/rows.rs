//! Writes rows that are in memory.

use arrow::array::ArrayRef;
use hashbrown::HashMap;
use parking_lot::Mutex;
use querna_expr::stop::checkpoint;
use querna_expr::{Batch, Column};
use querna_source::{Error, InFile, Result, Workers};

use super::export::Export;
use super::key::keys;
use super::layer::{Findings, Layer};
use super::placement::{Coordinate, Tiling};
use super::scale::Scale;
use super::writer::{Destination, Writer};
use crate::model::slab_shape;

impl Export {
    pub(super) fn write_rows(
        &self,
        batches: &[Batch],
        destination: Box<dyn Destination>,
        workers: &dyn Workers,
    ) -> Result<Writer> {
        let (mut coordinates, mut scales) = (Vec::new(), Vec::new());
        for (axis, dimension) in self.dimensions.iter().enumerate() {
            let mut coordinate =
                Coordinate::of(batches, dimension.column, &self.along(axis).given.physical(), workers)?;
            let scale = self.scale(axis, &coordinate.values)?;
            coordinate.places = scale.places.clone();
            coordinates.push(coordinate);
            scales.push(scale);
        }
        let on = |axes: &[usize]| axes.iter().map(|&axis| &coordinates[axis]).collect::<Vec<_>>();

        // An array that lacks a dimension is written from one row for each of its cells.
        let mut findings: Vec<_> = self.encodings.iter().map(Findings::new).collect();
        let mut narrowed: Vec<Option<Vec<Batch>>> = vec![None; findings.len()];
        for &column in &self.variables {
            let found = &mut findings[column];
            if found.axes.len() < scales.len() {
                let shape: Vec<u64> = found.axes.iter().map(|&axis| scales[axis].len).collect();
                let cells = Tiling::new(shape, vec![1; found.axes.len()])?;
                narrowed[column] = one_row_each(batches, column, &cells, &on(&found.axes))?;
                if narrowed[column].is_none() {
                    found.axes = self.widened(column)?;
                }
            }
            let own = narrowed[column].as_deref().unwrap_or(batches);
            found.has_gaps = has_gaps(&scales, &found.axes, own.iter().map(|batch| batch.rows as u64).sum());
            self.survey(column, own, found, workers)?;
        }

        let blueprint = self.blueprint(&scales, findings, None)?;
        let main = self.main_tiling(&blueprint.layers, &scales)?;
        let runs = main.1.runs(&on(&main.0), batches, workers)?;
        if let Some(pair) = runs.windows(2).find(|pair| pair[0].overlaps(pair[1])) {
            let batch = &batches[pair[1].batch as usize];
            let value = |(axis, it): (usize, &Coordinate)| {
                Ok((axis, batch.columns[it.column].slice(pair[1].row as usize, 1).to_array()?))
            };
            return Err(self.duplicate(&coordinates.iter().enumerate().map(value).collect::<Result<Vec<_>>>()?));
        }
        let writer = Writer::start(destination, blueprint, &self.path, workers)?;
        for (number, layer) in writer.blueprint.layers.iter().enumerate() {
            let Some(column) = layer.column else { continue };
            let own = narrowed[column].as_deref().unwrap_or(batches);
            let stored = workers.map(own, |batch| Ok(layer.store(&batch.columns[column].to_array()?)?))?;
            match (&layer.axes, &layer.tiling) == (&main.0, &main.1) {
                true => writer.put_runs(number, &stored, &runs, workers)?,
                false => {
                    writer.put_runs(number, &stored, &layer.tiling.runs(&on(&layer.axes), own, workers)?, workers)?
                }
            }
        }
        Ok(writer)
    }

    /// The scale of a dimension's distinct values.
    pub(super) fn scale(&self, axis: usize, distinct: &ArrayRef) -> Result<Scale> {
        let scale = self.dimensions[axis].guide.scale(self.along(axis), distinct).writing(&self.path)?;
        scale.ok_or_else(|| Error::internal("the distinct values of a dimension repeat"))
    }

    /// The axes and the tiling of an array on all dimensions, in which two rows for one cell are noticed.
    pub(super) fn main_tiling(&self, layers: &[Layer], scales: &[Scale]) -> Result<(Vec<usize>, Tiling)> {
        let is_variable = |column: usize| self.variables.contains(&column);
        match layers.iter().find(|layer| layer.column.is_some_and(is_variable) && layer.axes.len() == scales.len()) {
            Some(layer) => Ok((layer.axes.clone(), layer.tiling.clone())),
            None => {
                let shape: Vec<u64> = scales.iter().map(|scale| scale.len).collect();
                let chunk_shape = slab_shape(&shape, 1 << 16);
                Ok(((0..scales.len()).collect(), Tiling::new(shape, chunk_shape)?))
            }
        }
    }

    fn survey(&self, column: usize, batches: &[Batch], found: &mut Findings, workers: &dyn Workers) -> Result<()> {
        let (encoding, all) = (&self.encodings[column], Mutex::new(&mut found.surveys));
        workers.run(if encoding.needs_survey(self.medium) { batches.len() } else { 0 }, &|batch| {
            let mut own = encoding.surveys();
            encoding.survey(&mut own, &batches[batch].columns[column].to_array()?);
            all.lock().iter_mut().zip(&own).for_each(|(all, own)| all.merge(own));
            Ok(())
        })
    }
}

/// Whether so many rows, each for another cell, leave some cell on these axes with none.
pub(super) fn has_gaps(scales: &[Scale], axes: &[usize], rows: u64) -> bool {
    rows < axes.iter().fold(1, |cells: u64, &axis| cells.saturating_mul(scales[axis].written()))
}

/// The first row for each of `cells`, unless another for the same cell differs from it in `column`.
fn one_row_each(
    batches: &[Batch],
    column: usize,
    cells: &Tiling,
    coordinates: &[&Coordinate],
) -> Result<Option<Vec<Batch>>> {
    let (mut known, mut kept) = (HashMap::new(), Vec::new());
    for batch in batches {
        checkpoint();
        let column = &batch.columns[column];
        let (entries, nulls, mut firsts) = (keys(column.values()), column.nulls(), Vec::new());
        for (row, cell) in cells.places(coordinates, batch).0.into_iter().enumerate() {
            let entry = match column {
                Column::Flat(_) => row,
                Column::Constant { .. } => 0,
                Column::Dictionary { codes, .. } => codes[row] as usize,
            };
            let value = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| entries[entry]);
            let first = known.entry(cell).or_insert_with(|| {
                firsts.push(row as u32);
                value
            });
            if *first != value {
                return Ok(None);
            }
        }
        if !firsts.is_empty() {
            kept.push(batch.take(&firsts)?);
        }
    }
    Ok(Some(kept))
}
