//! A matrix in compressed sparse rows, as an array whose fill is zero.
//!
//! Row `r` has the values `data[indptr[r]..indptr[r + 1]]`, in the columns that `indices` has at the same places. As in
//! SciPy, these may come in any order, and entries for one cell add up.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array as _, ArrayRef, AsArray, BooleanArray, new_empty_array};
use arrow::compute::{cast, concat};
use arrow::datatypes::{ArrowNativeTypeOp, DataType};
use parking_lot::Mutex;
use querna_expr::types::{from_storage, storage};
use querna_expr::with_integer_storage;

use crate::element::{Element, NoHeap};
use crate::error::{Fault, Result, ensure, too_large, unsupported};
use crate::model::{Array, Axis, Chunks, StoredChunk, Wanted};
use crate::variable::{Reader, Variable};

/// A band is as many whole rows as have about this many cells, which fit a core's cache.
const BAND_CELLS: u64 = 1 << 17;
/// A longer row is cut into several bands.
const MAX_BAND_CELLS: u64 = 1 << 24;
/// The cells of a strip.
const STRIP_CELLS: u64 = 32;
/// To list, read and scan one chunk costs about as much as this many zeros in a band do.
const CELLS_FOR_A_CHUNK: u64 = 1 << 12;
/// Each chunk that is listed takes memory.
const MAX_CHUNKS: u64 = 1 << 22;

/// Its chunks are bands of rows or, where nearly all of those would be zeros, short strips around the entries.
struct Matrix {
    rows: Axis,
    columns: Axis,
    data: Blocks,
    indices: Blocks,
    indptr: Reader,
    starts: OnceLock<Result<Vec<u64>, Fault>>,
    /// Present if the chunks are strips.
    sorted: Option<OnceLock<Result<Entries, Fault>>>,
}

/// The entries of some rows.
struct Entries {
    /// The row, the column and the number among `values` of each.
    places: Vec<(u64, u64, usize)>,
    values: ArrayRef,
}

/// The matrix of this shape. Its name and attributes are left to the caller.
pub(super) fn matrix(shape: [u64; 2], data: Array, indices: Array, indptr: Array) -> Result<Array, Fault> {
    let [rows, columns] = shape;
    let is_number = matches!(data.element, Element::Integer(_) | Element::Float(_) | Element::Boolean);
    ensure!(is_number, unsupported!("a sparse matrix of {} is not supported", data.element));
    ensure!(data.axes.len() == 1 && data.shape() == indices.shape(), "its data and its indices differ in shape");
    ensure!(indptr.shape() == [rows.saturating_add(1)], "its indptr does not suit its shape");
    let are_integers = [&indices, &indptr].iter().all(|array| matches!(array.element, Element::Integer(_)));
    ensure!(are_integers, "its indices and its indptr are not integers");

    let (cells, entries) = (rows.saturating_mul(columns), data.cells());
    let has_strips = cells > MAX_BAND_CELLS && entries <= MAX_CHUNKS && entries * CELLS_FOR_A_CHUNK < cells;
    let chunk_shape = match has_strips {
        true => [1, STRIP_CELLS.min(columns)],
        false => [(BAND_CELLS / columns.max(1)).min(rows).max(1), columns.min(MAX_BAND_CELLS)],
    };
    let axes = Axis::of(&shape, &chunk_shape)?;
    let matrix = Matrix {
        rows: axes[0].clone(),
        columns: axes[1].clone(),
        data: Blocks::of(data.clone()),
        indices: Blocks::of(indices),
        indptr: Reader::new(&Variable::stored(indptr)),
        starts: OnceLock::new(),
        sorted: has_strips.then(OnceLock::new),
    };
    let zero = data.element.decode(vec![0; data.element.size()], &mut NoHeap)?;
    Ok(Array::computed(data.file, axes, data.element, zero, Arc::new(matrix)))
}

impl Matrix {
    /// The entries that these rows have.
    fn span(&self, rows: Range<u64>) -> Result<Range<u64>, Fault> {
        let read = || {
            let starts = counts(&self.indptr.read_first(self.rows.len + 1)?)?;
            let is_sound = starts.is_sorted() && starts.last().is_some_and(|&end| end <= self.data.len);
            ensure!(is_sound, "its indptr does not ascend through its data");
            Ok(starts)
        };
        let starts = self.starts.get_or_init(read).as_ref().map_err(Fault::clone)?;
        Ok(starts[rows.start as usize]..starts[rows.end as usize])
    }

    fn entries(&self, rows: Range<u64>) -> Result<Entries, Fault> {
        let span = self.span(rows.clone())?;
        let columns = counts(&self.indices.read(span.clone())?)?;
        ensure!(columns.iter().all(|&column| column < self.columns.len), "it has an index beyond its shape");
        let mut places = Vec::with_capacity(columns.len());
        for row in rows {
            let numbers = self.span(row..row + 1)?.map(|entry| (entry - span.start) as usize);
            places.extend(numbers.map(|number| (row, columns[number], number)));
        }
        Ok(Entries { places, values: self.data.read(span)? })
    }

    /// All entries in C order, if the chunks are strips.
    fn sorted(&self) -> Result<Option<&Entries>, Fault> {
        let read = || {
            let mut entries = self.entries(0..self.rows.len)?;
            entries.places.sort_unstable();
            Ok(entries)
        };
        self.sorted.as_ref().map(|sorted| sorted.get_or_init(read).as_ref().map_err(Fault::clone)).transpose()
    }

    /// The bands that have an entry in their rows.
    fn bands(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        let mut bands = Vec::new();
        for band in 0..self.rows.chunk_count() {
            let rows = self.rows.chunk_cells(band);
            if !wanted(0, rows.clone()) || self.span(rows)?.is_empty() {
                continue;
            }
            let pieces = self.columns.chunk_count();
            let fits = bands.len() as u64 + pieces <= MAX_CHUNKS;
            ensure!(fits, too_large!("it is too large to read as a grid; raw => true gives the arrays that store it"));
            bands.extend((0..pieces).map(|piece| StoredChunk { position: vec![band, piece], ..Default::default() }));
        }
        Ok(bands)
    }

    /// The strips that have an entry, each with the place of its own among the `sorted`.
    fn strips(&self, sorted: &Entries) -> Vec<StoredChunk> {
        let position = |&(row, column, _): &(u64, u64, usize)| [row, column / self.columns.chunk_len];
        let mut end = 0;
        let strip = |places: &[_]| {
            let (offset, size) = (end, places.len() as u64);
            end += size;
            StoredChunk { position: position(&places[0]).to_vec(), offset, size, ..Default::default() }
        };
        sorted.places.chunk_by(|a, b| position(a) == position(b)).map(strip).collect()
    }
}

impl Chunks for Matrix {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        self.sorted()?.map_or_else(|| self.bands(wanted), |sorted| Ok(self.strips(sorted)))
    }

    fn read(&self, chunk: &StoredChunk, _: Option<Vec<u8>>, _: &Element) -> Result<ArrayRef, Fault> {
        let (rows, columns) = (self.rows.chunk_cells(chunk.position[0]), self.columns.chunk_cells(chunk.position[1]));
        let band;
        let (places, values) = match self.sorted()? {
            Some(sorted) => (&sorted.places[chunk.offset as usize..][..chunk.size as usize], &sorted.values),
            None => {
                band = self.entries(rows.clone())?;
                (&band.places[..], &band.values)
            }
        };
        let width = self.columns.chunk_len;
        let inside = places.iter().filter(|(_, column, _)| columns.contains(column));
        let cell_of = |row: u64, column: u64| ((row - rows.start) * width + column - columns.start) as usize;
        let moves: Vec<_> = inside.map(|&(row, column, number)| (number, cell_of(row, column))).collect();
        scatter(values, &moves, ((rows.end - rows.start) * width) as usize)
    }
}

/// So many cells, each the sum of the values that are moved to it.
fn scatter(values: &ArrayRef, moves: &[(usize, usize)], cells: usize) -> Result<ArrayRef, Fault> {
    fn sums<T: ArrowNativeTypeOp>(
        values: &ArrayRef,
        moves: &[(usize, usize)],
        cells: usize,
    ) -> Result<ArrayRef, Fault> {
        let (numbers, mut sums) = (storage::<T>(values), vec![T::ZERO; cells]);
        moves.iter().for_each(|&(from, to)| sums[to] = sums[to].add_wrapping(numbers[from]));
        Ok(from_storage(values.data_type(), sums, None)?)
    }
    with_integer_storage!(values.data_type(), T => sums::<T>(values, moves, cells), _ => match values.data_type() {
        DataType::Float32 => sums::<f32>(values, moves, cells),
        DataType::Float64 => sums::<f64>(values, moves, cells),
        _ => {
            let (flags, mut any) = (values.as_boolean(), vec![false; cells]);
            moves.iter().for_each(|&(from, to)| any[to] |= flags.value(from));
            Ok(Arc::new(BooleanArray::from(any)))
        }
    })
}

fn counts(integers: &ArrayRef) -> Result<Vec<u64>, Fault> {
    let counts = cast(integers, &DataType::UInt64)?;
    ensure!(counts.null_count() == 0, "it has a negative index");
    Ok(storage::<u64>(&counts).to_vec())
}

/// An array of one axis, whose last few blocks stay decoded, since neighbouring bands share them.
struct Blocks {
    reader: Reader,
    data_type: DataType,
    len: u64,
    /// Whole chunks.
    block_len: u64,
    held: Mutex<VecDeque<(u64, Block)>>,
}

/// Decoded by the first thread to need it, while any others wait.
type Block = Arc<OnceLock<Result<ArrayRef>>>;

impl Blocks {
    const LEAST_LEN: u64 = 1 << 16;
    const MOST_HELD: usize = 16;

    fn of(array: Array) -> Self {
        let (len, block_len) = (array.cells(), Self::LEAST_LEN.next_multiple_of(array.axes[0].chunk_len));
        let data_type = array.element.data_type();
        Self { reader: Reader::new(&Variable::stored(array)), data_type, len, block_len, held: Mutex::default() }
    }

    fn read(&self, cells: Range<u64>) -> Result<ArrayRef, Fault> {
        if cells.is_empty() {
            return Ok(new_empty_array(&self.data_type));
        }
        let mut parts = Vec::new();
        for number in cells.start / self.block_len..cells.end.div_ceil(self.block_len) {
            let own = number * self.block_len..((number + 1) * self.block_len).min(self.len);
            let block = self.block(number).get_or_init(|| self.reader.read(std::slice::from_ref(&own))).clone()?;
            let (start, end) = (cells.start.max(own.start), cells.end.min(own.end));
            parts.push(block.slice((start - own.start) as usize, (end - start) as usize));
        }
        Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }

    fn block(&self, number: u64) -> Block {
        let mut held = self.held.lock();
        let known = held.iter().position(|(own, _)| *own == number).and_then(|at| held.remove(at));
        let block = known.map_or_else(Block::default, |(_, block)| block);
        held.push_front((number, block.clone()));
        held.truncate(Self::MOST_HELD);
        block
    }
}
