//! Turns rows into arrays: the `DIMS` columns become coordinates, and each other column an array on them.
//!
//! ```text
//! options --> export --+--> tiles     the result is a grid           --+
//! like, append         +--> rows      its rows fit in memory         --+--> blueprint --> writer --> hdf5, zarr,
//!                      +--> spilled   they do not                    --+                             append, dense
//! ```
//!
//! An `export` is what the columns and the options say: for each column an `encoding`, with the forms that it may take.
//! Each of the three ways then makes a `scale` of each dimension and surveys the values. That settles the `blueprint`, with
//! a `layer` for each array, and the way paints each chunk on a `canvas`.

mod append;
mod attributes;
mod blueprint;
mod canvas;
mod dense;
mod encoding;
mod export;
mod form;
mod hdf5;
mod key;
mod layer;
mod like;
mod marker;
mod medium;
mod options;
mod placement;
mod rows;
mod scale;
mod spilled;
mod tiles;
mod writer;
mod zarr;

use std::sync::Arc;

use arrow::datatypes::{SchemaRef, TimeUnit};
use querna_expr::{Batch, Column, Expr, Symbol, Type};
use querna_files::{Access, Output};
use querna_source::grid::{Grid, Host};
use querna_source::{Arrangement, Error, Options, Result, Runner, Sink, Source, Workers};

pub use self::dense::{DenseArrays, dense_sink};
use self::encoding::Encoding;
use self::export::Export;
use self::writer::{Destination, Writer};
use crate::format::ArrayFormat;

/// What a writer may consult besides its rows.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// The tables of arrays that the rows come from, which know the order and the bounds of their dimensions.
    pub sources: &'a [Arc<dyn Source>],
    /// What `LIKE` may read.
    pub access: &'a Access,
}

impl ArrayFormat {
    /// Starts a file or store that appears, whole, when the sink finishes. `schema` has the engine's types.
    ///
    /// The options are `dims`, `like`, `append`, `attributes`, `chunks`, `shards`, `fill_value`, `compression`,
    /// `zarr_format` and `overwrite`. One of the first three is required.
    pub fn write(self, output: &dyn Output, schema: SchemaRef, options: Options) -> Result<Box<dyn Sink>> {
        self.write_from(Inputs { sources: &[], access: &Access::default() }, output, schema, options)
    }

    /// Like [`write`](Self::write), for the rows of a query.
    pub fn write_from(
        self,
        inputs: Inputs,
        output: &dyn Output,
        schema: SchemaRef,
        options: Options,
    ) -> Result<Box<dyn Sink>> {
        let (export, destination) = options::open(self, inputs, output, &schema, options)?;
        Ok(Box::new(GridSink::new(export, destination)))
    }
}

struct GridSink {
    export: Export,
    /// Until the arrays are declared.
    destination: Option<Box<dyn Destination>>,
    /// No row's cell is known until every coordinate is, so they wait for the last.
    batches: Vec<Batch>,
    /// Once it has taken a grid.
    writer: Option<Writer>,
}

impl GridSink {
    fn new(export: Export, destination: Box<dyn Destination>) -> Self {
        Self { export, destination: Some(destination), batches: Vec::new(), writer: None }
    }

    fn take_destination(&mut self) -> Result<Box<dyn Destination>> {
        self.destination.take().ok_or_else(|| Error::internal("arrays were written twice"))
    }
}

impl Sink for GridSink {
    fn arrangement(&self, columns: &[Symbol]) -> Result<Option<Arrangement>> {
        let cast = |(column, Encoding { given, .. }): (&Symbol, &Encoding)| {
            let mut value = Expr::column(column);
            // The times of arrays are in UTC, whatever the session's zone.
            if matches!(column.data_type(), Type::Timestamp(_, Some(_))) && column.data_type() != given {
                value = value.cast(Type::Timestamp(TimeUnit::Microsecond, Some("UTC".into())))?;
            }
            Ok((Symbol::new(column.name(), given), value.cast(given)?))
        };
        let columns = columns.iter().zip(&self.export.encodings).map(cast).collect::<Result<_>>()?;
        Ok(Some(Arrangement { columns, order: Vec::new() }))
    }

    fn write(&mut self, mut batch: Batch, _: &dyn Workers) -> Result<()> {
        for (axis, dimension) in self.export.dimensions.iter().enumerate() {
            self.export.check_present(axis, &batch.columns[dimension.column])?;
        }
        // Work is done for each entry, so a dictionary must not outnumber its rows.
        for column in batch.columns.iter_mut().filter(|column| column.values().len() > batch.rows) {
            *column = Column::Flat(column.to_array()?);
        }
        self.batches.extend((batch.rows > 0).then_some(batch));
        Ok(())
    }

    fn takes_grid(&self) -> bool {
        true
    }

    fn write_grid(&mut self, grid: &Arc<dyn Grid>, host: &dyn Host) -> Result<Option<u64>> {
        let rows;
        (self.writer, rows) = self.export.write_tiles(grid, &mut self.destination, host)?.unzip();
        Ok(rows)
    }

    fn finish(mut self: Box<Self>, workers: &dyn Workers) -> Result<()> {
        if let Some(writer) = self.writer.take() {
            return writer.finish(workers);
        }
        let destination = self.take_destination()?;
        self.export.write_rows(&self.batches, destination, workers)?.finish(workers)
    }

    fn needs_all_rows(&self) -> bool {
        true
    }

    fn finish_from(mut self: Box<Self>, rows: Arc<dyn Source>, runner: &dyn Runner) -> Result<()> {
        let destination = self.take_destination()?;
        self.export.write_spilled(&rows, destination, runner)?.finish(runner)
    }
}
