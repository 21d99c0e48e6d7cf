//! Turns rows into arrays: the `DIMS` columns become coordinates, and each other column an array on them.
//!
//! No cell's place is known until every coordinate is, so the rows are held in memory until the last has come.

mod hdf5;
mod layer;
mod placement;
mod zarr;

use std::path::{Path, PathBuf};

use arrow::array::Array;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use querna_expr::{Batch, Column};
use querna_files::{Existing, Staging};
use querna_plan::{Options, Result, Sink, Workers};

use self::hdf5::Hdf5Target;
use self::layer::{Cells, Encoding, Layer};
use self::placement::{Coordinate, Placement, Run};
use self::zarr::ZarrTarget;
use crate::error::{Error, Fault, fault};
use crate::format::Format;
use crate::model::{MAX_DIMENSIONS, unravel};
use crate::table::quoted_list;
use crate::zarr::is_node;

/// Without `CHUNKS`, a chunk has at most this many cells: a megabyte or two.
const DEFAULT_CHUNK_CELLS: u64 = 1 << 18;
/// Keeps a chunk of the widest numbers within what can be read back.
const MAX_CHUNK_CELLS: u64 = 1 << 28;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Compression {
    None,
    Gzip,
    Zstd,
}

/// A file or store whose arrays have been declared.
trait Target: Sync {
    fn put(&self, layer: usize, position: &[u64], cells: Cells) -> Result<(), Fault>;

    fn close(self: Box<Self>) -> Result<(), Fault>;
}

pub(crate) struct GridSink {
    format: Format,
    path: PathBuf,
    staging: Staging,
    schema: SchemaRef,
    /// The column of each dimension.
    dimensions: Vec<usize>,
    /// One for each column.
    encodings: Vec<Encoding>,
    chunk_shape: Option<Vec<u64>>,
    compression: Compression,
    batches: Vec<Batch>,
}

impl GridSink {
    pub fn new(format: Format, path: &Path, schema: &SchemaRef, mut options: Options) -> Result<Self> {
        let (dims, chunks, fill) = (options.texts("dims")?, options.integers("chunks")?, options.scalar("fill_value")?);
        let compression = match (options.text("compression")?.map(|name| name.to_ascii_lowercase()).as_deref(), format)
        {
            (Some("none" | "uncompressed"), _) => Compression::None,
            (Some("gzip"), _) | (None, Format::Hdf5) => Compression::Gzip,
            (Some("zstd") | None, Format::Zarr) => Compression::Zstd,
            (_, Format::Hdf5) => return Err(Options::invalid("compression", "gzip or none")),
            (_, Format::Zarr) => return Err(Options::invalid("compression", "zstd, gzip or none")),
        };
        let overwrite = options.flag("overwrite")?.unwrap_or(false);
        options.finish(&format!("FORMAT {}", format.name()))?;
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip")) {
            return Err(fault!("writing into a zip file is not supported; write a folder and zip it")
                .in_file(path)
                .into());
        }

        let existing = match format {
            Format::Hdf5 => Existing { overwrite, kind: "an HDF5 file", is_of_kind: |_| Ok(false) },
            Format::Zarr => Existing { overwrite, kind: "a Zarr store", is_of_kind: |path| Ok(is_node(path)) },
        };
        let dimensions = find_dimensions(schema, &dims.unwrap_or_default())?;
        let encode = |(column, field): (usize, &FieldRef)| {
            Encoding::new(field.name(), field.data_type(), fill.as_ref().filter(|_| !dimensions.contains(&column)))
        };
        Ok(Self {
            encodings: schema.fields().iter().enumerate().map(encode).collect::<Result<_, _>>()?,
            chunk_shape: chunks.map(|sides| check_chunks(&sides, dimensions.len())).transpose()?,
            staging: Staging::new(path, existing).map_err(|error| Fault::from(error).in_file(path))?,
            path: path.to_owned(),
            schema: schema.clone(),
            batches: Vec::new(),
            format,
            dimensions,
            compression,
        })
    }

    fn place(&self, workers: &dyn Workers) -> Result<Placement<'_>> {
        let mut dimensions = Vec::new();
        for &column in &self.dimensions {
            let field = self.schema.field(column);
            dimensions.push((
                field.name().as_str(),
                column,
                Coordinate::of(&self.batches, column, field.data_type(), workers)?,
            ));
        }
        let shape: Vec<u64> = dimensions.iter().map(|(.., coordinate)| coordinate.values.len().max(1) as u64).collect();
        let chunk_shape = match &self.chunk_shape {
            // HDF5 does not allow a chunk to exceed an array that cannot grow.
            Some(sides) if self.format == Format::Hdf5 => {
                sides.iter().zip(shape).map(|(&side, len)| side.min(len)).collect()
            }
            Some(sides) => sides.clone(),
            None => default_chunks(shape),
        };
        Ok(Placement { dimensions, chunk_shape })
    }

    /// The coordinates, each with the runs that fill it.
    fn coordinates(&self, placement: &Placement) -> Result<Vec<(Layer, Vec<Run>)>> {
        let layer = |(name, column, coordinate): &(&str, usize, Coordinate)| {
            let (encoding, len) = (self.encodings[*column].clone(), coordinate.values.len() as u64);
            let side = len.clamp(1, DEFAULT_CHUNK_CELLS);
            let run = |chunk| Run {
                chunk,
                offset: 0,
                len: side.min(len - chunk * side) as u32,
                batch: 0,
                row: (chunk * side) as u32,
            };
            let batches = vec![encoding.store(&coordinate.values)?];
            let layer = Layer {
                encoding,
                dimensions: vec![name.to_string()],
                shape: vec![len],
                chunk_shape: vec![side],
                batches,
            };
            Ok((layer, (0..len.div_ceil(side)).map(run).collect()))
        };
        placement.dimensions.iter().map(layer).collect()
    }

    fn variables(&self, placement: &Placement, workers: &dyn Workers) -> Result<Vec<Layer>> {
        let layer = |column: usize| {
            let encoding = self.encodings[column].clone();
            Ok(Layer {
                batches: workers.map(&self.batches, |batch| Ok(encoding.store(&batch.columns[column].to_array()?)?))?,
                dimensions: placement.dimensions.iter().map(|(name, ..)| name.to_string()).collect(),
                shape: placement.shape(),
                chunk_shape: placement.chunk_shape.clone(),
                encoding,
            })
        };
        (0..self.encodings.len()).filter(|column| !self.dimensions.contains(column)).map(layer).collect()
    }

    fn build(&self, workers: &dyn Workers) -> Result<()> {
        let placement = self.place(workers)?;
        let runs = placement.runs(&self.batches, workers)?;
        let (coordinates, variables) = (self.coordinates(&placement)?, self.variables(&placement, workers)?);
        let coordinates = coordinates.iter().map(|(layer, runs)| (layer, runs));
        let (layers, runs): (Vec<&Layer>, Vec<&Vec<Run>>) =
            coordinates.chain(variables.iter().map(|layer| (layer, &runs))).unzip();

        let failed = |fault: Fault| fault.in_file(&self.path);
        let target: Box<dyn Target> = match self.format {
            Format::Hdf5 => {
                Box::new(Hdf5Target::create(&self.staging.path(), &layers, self.compression).map_err(failed)?)
            }
            Format::Zarr => {
                Box::new(ZarrTarget::create(&self.staging.path(), &layers, self.compression).map_err(failed)?)
            }
        };
        for (number, (layer, runs)) in layers.iter().zip(runs).enumerate() {
            let (chunks, grid): (Vec<_>, _) = (runs.chunk_by(|a, b| a.chunk == b.chunk).collect(), layer.chunk_grid());
            workers.run(chunks.len(), &|chunk| {
                let runs = chunks[chunk];
                let put = |cells| target.put(number, &unravel(runs[0].chunk, &grid), cells);
                Ok(layer.chunk(runs).and_then(|cells| cells.map_or(Ok(()), put)).map_err(failed)?)
            })?;
        }
        Ok(target.close().map_err(failed)?)
    }
}

fn find_dimensions(schema: &Schema, dims: &[String]) -> Result<Vec<usize>, Error> {
    let names: Vec<String> = schema.fields().iter().map(|field| field.name().to_lowercase()).collect();
    if let Some(repeated) = (0..names.len()).find(|&column| names[..column].contains(&names[column])) {
        return Err(Error::Invalid(format!("two columns are named '{}'; rename one with AS", names[repeated])));
    }
    let known = quoted_list(&schema.fields().iter().map(|field| field.name()).collect::<Vec<_>>());
    if dims.is_empty() {
        return Err(Error::Invalid(format!(
            "arrays need DIMS (...), the columns among {known} that say which cell a row is for"
        )));
    }
    if dims.len() > MAX_DIMENSIONS {
        return Err(Error::Invalid(format!("DIMS names more than {MAX_DIMENSIONS} columns")));
    }
    let mut dimensions = Vec::new();
    for name in dims {
        match names.iter().position(|known| *known == name.to_lowercase()) {
            None => return Err(Error::Invalid(format!("DIMS names '{name}', but the columns are {known}"))),
            Some(column) if dimensions.contains(&column) => {
                return Err(Error::Invalid(format!("DIMS names '{name}' twice")));
            }
            Some(column) => dimensions.push(column),
        }
    }
    Ok(dimensions)
}

fn check_chunks(sides: &[i64], rank: usize) -> Result<Vec<u64>> {
    let shape: Vec<u64> = sides.iter().map(|&side| side.max(0) as u64).collect();
    let cells = shape.iter().fold(1u64, |cells, &side| cells.saturating_mul(side));
    if shape.len() == rank && (1..=MAX_CHUNK_CELLS).contains(&cells) {
        return Ok(shape);
    }
    Err(Options::invalid(
        "chunks",
        &format!("a positive length for each of the {rank} DIMS, and at most {MAX_CHUNK_CELLS} cells in all"),
    ))
}

/// Halves the longest side until the chunk is small enough, so that no direction of reading is slow.
fn default_chunks(mut shape: Vec<u64>) -> Vec<u64> {
    while shape.iter().fold(1u64, |cells, &side| cells.saturating_mul(side)) > DEFAULT_CHUNK_CELLS {
        if let Some(longest) = shape.iter_mut().rev().max() {
            *longest = longest.div_ceil(2);
        }
    }
    shape
}

impl Sink for GridSink {
    fn write(&mut self, mut batch: Batch, _: &dyn Workers) -> Result<()> {
        for &at in &self.dimensions {
            let column = &mut batch.columns[at];
            if column.nulls().is_some_and(|nulls| nulls.null_count() > 0) {
                let name = self.schema.field(at).name();
                return Err(Error::Invalid(format!(
                    "the dimension '{name}' is NULL in some row, which therefore has no cell"
                ))
                .into());
            }
            // Work is done for each entry, so a dictionary must not outnumber its rows.
            if column.values().len() > batch.rows {
                *column = Column::Flat(column.to_array()?);
            }
        }
        self.batches.extend((batch.rows > 0).then_some(batch));
        Ok(())
    }

    fn finish(self: Box<Self>, workers: &dyn Workers) -> Result<()> {
        self.build(workers)?;
        Ok(self.staging.commit().map_err(|error| Fault::from(error).in_file(&self.path))?)
    }
}
