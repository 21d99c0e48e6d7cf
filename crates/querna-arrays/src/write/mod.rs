//! Turns rows into arrays: the `DIMS` columns become coordinates, and each other column an array on them.
//!
//! No cell's place is known until every coordinate is, so nothing is written until the last row has come. Rows that
//! fit in memory are placed there, and others go by way of `spilled`.

mod encoding;
mod hdf5;
mod layer;
mod marker;
mod placement;
mod spilled;
mod zarr;

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use querna_expr::stop::checkpoint;
use querna_expr::{Batch, Column, Expr, Symbol};
use querna_files::{NewFolder, Output, Replacing, SeekableFile, Sign};
use querna_source::{Arrangement, Cause, Failure, InFile, Options, Result, Runner, Sink, Source, Workers};

use self::encoding::Encoding;
use self::hdf5::Hdf5Target;
use self::layer::{Cells, Layer};
use self::marker::Survey;
use self::placement::{Coordinate, Run, Tiling};
use self::zarr::ZarrTarget;
use crate::error::quoted_list;
use crate::format::ArrayFormat;
use crate::model::{MAX_DIMENSIONS, unravel};
use crate::values;
use crate::zarr::MARKERS;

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
    fn put(&self, layer: usize, position: &[u64], cells: Cells) -> Result<(), Cause>;

    /// Makes the output appear.
    fn commit(self: Box<Self>) -> Result<(), Cause>;
}

/// Where the arrays will go. It is opened before the query runs, so that a wrong path fails at once.
enum Destination {
    Hdf5(Box<dyn SeekableFile>),
    Zarr(Box<dyn NewFolder>),
}

pub(crate) struct GridSink {
    grid: Grid,
    destination: Destination,
    batches: Vec<Batch>,
}

/// How rows become arrays.
struct Grid {
    format: ArrayFormat,
    /// The name that errors give.
    path: PathBuf,
    schema: SchemaRef,
    /// The column of each dimension.
    dimensions: Vec<usize>,
    /// One for each column.
    encodings: Vec<Encoding>,
    chunk_shape: Option<Vec<u64>>,
    compression: Compression,
}

impl ArrayFormat {
    /// Starts a file or store that appears, whole, when the sink finishes. `schema` has the engine's types.
    ///
    /// The options are `dims`, which is required, `chunks`, `fill_value`, `compression` and `overwrite`.
    pub fn write(self, output: &dyn Output, schema: SchemaRef, options: Options) -> Result<Box<dyn Sink>> {
        Ok(Box::new(GridSink::new(self, output, &schema, options)?))
    }
}

impl GridSink {
    pub fn new(format: ArrayFormat, output: &dyn Output, schema: &SchemaRef, mut options: Options) -> Result<Self> {
        let path = output.name();
        let (dims, chunks, fill) = (options.texts("dims")?, options.integers("chunks")?, options.scalar("fill_value")?);
        let compression = match (options.text("compression")?.map(|name| name.to_ascii_lowercase()).as_deref(), format)
        {
            (Some("none" | "uncompressed"), _) => Compression::None,
            (Some("gzip"), _) | (None, ArrayFormat::Hdf5) => Compression::Gzip,
            (Some("zstd") | None, ArrayFormat::Zarr) => Compression::Zstd,
            (_, ArrayFormat::Hdf5) => return Err(Options::invalid("compression", "gzip or none")),
            (_, ArrayFormat::Zarr) => return Err(Options::invalid("compression", "zstd, gzip or none")),
        };
        let overwrite = options.flag("overwrite")?.unwrap_or(false);
        options.finish(&format!("FORMAT {}", format.name()))?;
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip")) {
            let refusal = Failure::unsupported("writing into a zip file is not supported; write a folder and zip it");
            return Err(refusal.writing(path).into());
        }

        let dimensions = find_dimensions(schema, &dims.unwrap_or_default())?;
        let encode = |(column, field): (usize, &FieldRef)| {
            Encoding::new(field, fill.as_ref().filter(|_| !dimensions.contains(&column)))
        };
        let grid = Grid {
            encodings: schema.fields().iter().enumerate().map(encode).collect::<Result<_, _>>()?,
            chunk_shape: chunks.map(|sides| check_chunks(&sides, dimensions.len())).transpose()?,
            path: path.to_owned(),
            schema: schema.clone(),
            format,
            dimensions,
            compression,
        };
        let replacing = Replacing { overwrite, kind: "a Zarr store", sign: Sign::Marker(&MARKERS) };
        let destination = match format {
            ArrayFormat::Hdf5 => output.seekable_file().map(Destination::Hdf5),
            ArrayFormat::Zarr => output.folder(replacing).map(Destination::Zarr),
        };
        Ok(Self { grid, destination: destination.writing(path)?, batches: Vec::new() })
    }
}

impl Grid {
    /// The columns that are not dimensions.
    fn variables(&self) -> impl Iterator<Item = usize> {
        (0..self.encodings.len()).filter(|column| !self.dimensions.contains(column))
    }

    fn tiling(&self, shape: Vec<u64>) -> Result<Tiling> {
        let lengths = shape.iter().map(|&len| len.max(1));
        let chunk_shape = match &self.chunk_shape {
            // HDF5 does not allow a chunk to exceed an array that cannot grow.
            Some(sides) if self.format == ArrayFormat::Hdf5 => {
                sides.iter().zip(lengths).map(|(&side, len)| side.min(len)).collect()
            }
            Some(sides) => sides.clone(),
            None => default_chunks(lengths.collect()),
        };
        Ok(Tiling::new(shape, chunk_shape)?)
    }

    /// The column of each layer: the coordinates, and then the variables.
    fn columns(&self) -> impl Iterator<Item = usize> {
        self.dimensions.iter().copied().chain(self.variables())
    }

    /// `surveys` has one for each column, which has seen all `rows`.
    fn layers(&self, tiling: &Tiling, mut surveys: Vec<Survey>, rows: u64) -> Result<Vec<Layer>> {
        let layer = |(number, column): (usize, usize)| {
            let (dimensions, tiling) = match tiling.shape.get(number) {
                Some(&len) => {
                    (&[column][..], Tiling { shape: vec![len], chunk_shape: vec![len.clamp(1, DEFAULT_CHUNK_CELLS)] })
                }
                None => (&self.dimensions[..], tiling.clone()),
            };
            let names = dimensions.iter().map(|&dimension| self.schema.field(dimension).name().clone()).collect();
            let survey = std::mem::take(&mut surveys[column]);
            Layer::new(self.format, self.encodings[column].clone(), (names, tiling), (survey, rows))
        };
        self.columns().enumerate().map(layer).collect()
    }

    fn create<'a>(&self, destination: Destination, layers: &'a [Layer]) -> Result<Box<dyn Target + 'a>> {
        Ok(match destination {
            Destination::Hdf5(file) => {
                Box::new(Hdf5Target::create(file, layers, self.compression).writing(&self.path)?)
            }
            Destination::Zarr(store) => {
                Box::new(ZarrTarget::create(store, layers, self.compression).writing(&self.path)?)
            }
        })
    }

    /// Writes the chunks of one layer that `runs` fill from the batches of `values`.
    fn put(
        &self,
        target: &dyn Target,
        (number, layer): (usize, &Layer),
        values: &[ArrayRef],
        runs: &[Run],
        workers: &dyn Workers,
    ) -> Result<()> {
        let (chunks, grid): (Vec<_>, _) = (runs.chunk_by(|a, b| a.chunk == b.chunk).collect(), layer.tiling.grid());
        workers.run(chunks.len(), &|chunk| {
            let runs = chunks[chunk];
            let put = |cells| target.put(number, &unravel(runs[0].chunk, &grid), cells);
            let written = layer.chunk(values, runs).and_then(|cells| cells.map_or(Ok(()), put));
            written.writing(&self.path)
        })
    }

    fn check_present(&self, dimension: usize, values: &Column) -> Result<(), Failure> {
        if values.nulls().is_some_and(|nulls| nulls.null_count() > 0) {
            let name = self.schema.field(dimension).name();
            return Err(Failure::invalid(format!(
                "the dimension '{name}' is NULL in some row, which therefore has no cell"
            )));
        }
        Ok(())
    }

    /// `cell` has one value for each dimension.
    fn duplicate(&self, cell: &[ArrayRef]) -> Failure {
        let named = |(&column, value): (&usize, &ArrayRef)| {
            format!("{} = {}", self.schema.field(column).name(), values::text(value).unwrap_or_default())
        };
        let cell = self.dimensions.iter().zip(cell).map(named).collect::<Vec<_>>().join(", ");
        Failure::invalid(format!("two rows are for the cell {cell}; aggregate them, or name more DIMS"))
    }

    /// Writes the rows that are in memory.
    fn build(&self, batches: &[Batch], destination: Destination, workers: &dyn Workers) -> Result<()> {
        let coordinate =
            |&column: &usize| Coordinate::of(batches, column, &self.encodings[column].given.physical(), workers);
        let coordinates = self.dimensions.iter().map(coordinate).collect::<Result<Vec<_>>>()?;
        let tiling = self.tiling(coordinates.iter().map(|coordinate| coordinate.values.len() as u64).collect())?;
        let runs = tiling.runs(&coordinates, batches, workers)?;
        if let Some(pair) = runs.windows(2).find(|pair| pair[0].overlaps(pair[1])) {
            let cell = coordinates.iter().zip(tiling.cell(pair[1]));
            let cell: Vec<_> = cell.map(|(coordinate, index)| coordinate.values.slice(index as usize, 1)).collect();
            return Err(self.duplicate(&cell).into());
        }

        let stored = |(column, encoding): (usize, &Encoding)| match coordinates.iter().find(|it| it.column == column) {
            Some(coordinate) => Ok(vec![encoding.store(&coordinate.values)?]),
            None => workers.map(batches, |batch| Ok(encoding.store(&batch.columns[column].to_array()?)?)),
        };
        let stored = self.encodings.iter().enumerate().map(stored).collect::<Result<Vec<_>>>()?;
        let surveys = workers.map(&stored, |values| {
            let mut survey = Survey::default();
            for values in values {
                checkpoint();
                survey.add(values);
            }
            Ok(survey)
        })?;
        let layers = self.layers(&tiling, surveys, batches.iter().map(|batch| batch.rows as u64).sum())?;
        let target = self.create(destination, &layers)?;
        for ((number, layer), column) in layers.iter().enumerate().zip(self.columns()) {
            // Its marker may have needed a wider type.
            let values =
                stored[column].iter().map(|values| layer.encoding.store(values)).collect::<Result<Vec<_>, _>>()?;
            let own = (number < coordinates.len()).then(|| layer.tiling.runs_in_order());
            self.put(&*target, (number, layer), &values, own.as_ref().unwrap_or(&runs), workers)?;
        }
        target.commit().writing(&self.path)
    }
}

fn find_dimensions(schema: &Schema, dims: &[String]) -> Result<Vec<usize>, Failure> {
    let names: Vec<String> = schema.fields().iter().map(|field| field.name().to_lowercase()).collect();
    if let Some(repeated) = (0..names.len()).find(|&column| names[..column].contains(&names[column])) {
        return Err(Failure::invalid(format!("two columns are named '{}'; rename one with AS", names[repeated])));
    }
    let known = quoted_list(&schema.fields().iter().map(|field| field.name()).collect::<Vec<_>>());
    if dims.is_empty() {
        return Err(Failure::invalid(format!(
            "arrays need DIMS (...), the columns among {known} that say which cell a row is for"
        )));
    }
    if dims.len() > MAX_DIMENSIONS {
        return Err(Failure::invalid(format!("DIMS names more than {MAX_DIMENSIONS} columns")));
    }
    let mut dimensions = Vec::new();
    for name in dims {
        match names.iter().position(|known| *known == name.to_lowercase()) {
            None => return Err(Failure::invalid(format!("DIMS names '{name}', but the columns are {known}"))),
            Some(column) if dimensions.contains(&column) => {
                return Err(Failure::invalid(format!("DIMS names '{name}' twice")));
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
    fn arrangement(&self, columns: &[Symbol]) -> Result<Option<Arrangement>> {
        let cast = |(column, encoding): (&Symbol, &Encoding)| {
            Ok((Symbol::new(column.name(), &encoding.given), Expr::column(column).cast(&encoding.given)?))
        };
        let columns = columns.iter().zip(&self.grid.encodings).map(cast).collect::<Result<_>>()?;
        Ok(Some(Arrangement { columns, order: Vec::new() }))
    }

    fn write(&mut self, mut batch: Batch, _: &dyn Workers) -> Result<()> {
        for &at in &self.grid.dimensions {
            let column = &mut batch.columns[at];
            self.grid.check_present(at, column)?;
            // Work is done for each entry, so a dictionary must not outnumber its rows.
            if column.values().len() > batch.rows {
                *column = Column::Flat(column.to_array()?);
            }
        }
        self.batches.extend((batch.rows > 0).then_some(batch));
        Ok(())
    }

    fn finish(self: Box<Self>, workers: &dyn Workers) -> Result<()> {
        self.grid.build(&self.batches, self.destination, workers)
    }

    fn needs_all_rows(&self) -> bool {
        true
    }

    fn finish_from(self: Box<Self>, rows: Arc<dyn Source>, runner: &dyn Runner) -> Result<()> {
        self.grid.build_from(&rows, self.destination, runner)
    }
}
