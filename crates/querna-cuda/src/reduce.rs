//! Reductions: of a whole column, of segments, and of runs of equal keys.

use std::sync::Arc;

use arrow::datatypes::DataType;
use bytemuck::{Pod, Zeroable};

use crate::aggregate::{Fold, States};
use crate::driver::{Address, BLOCK, Buffer, Context, Grid, Module, WARP, address_of, args};
use crate::error::require;
use crate::keys::Keys;
use crate::rows::sequence;
use crate::select::{Marks, Test};
use crate::storage::Storage;
use crate::{Device, DeviceAggregate, DeviceColumn, DeviceRows, MAX_ROWS, Measure, Operator, Result};

/// A warp's share of rows and segments. Long spans repay the search for their start, and short ones keep a small
/// input spread over the device.
const SHORTEST_SPAN: usize = 1 << 10;
const LONGEST_SPAN: usize = 1 << 14;
const SPANS_PER_MULTIPROCESSOR: usize = 128;
/// The bytes of an average segment that each lane of its team should read: four vectors.
const BYTES_PER_LANE: usize = 64;

/// Neighbouring ranges of rows, on the device.
#[derive(Clone)]
pub struct Segments {
    offsets: Buffer<u32>,
    end: usize,
}

/// Mirrors `Segments` in `reduce.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SegmentsArg {
    offsets: Address,
    count: u32,
    span: u32,
    team: u32,
    padding: u32,
}

impl Segments {
    /// Segment `i` runs from `offsets[i]` up to `offsets[i + 1]`, as in an Arrow list. It may be empty.
    pub fn new(device: &Device, offsets: &[u32]) -> Result<Self> {
        require(!offsets.is_empty() && offsets.is_sorted(), "offsets must start somewhere and never fall")?;
        require(offsets.len() <= MAX_ROWS, "there are too many segments")?;
        Ok(Self { offsets: Buffer::from_slice(&device.context, offsets)?, end: offsets[offsets.len() - 1] as usize })
    }

    pub(crate) fn whole(context: &Arc<Context>, rows: usize) -> Result<Self> {
        Ok(Self { offsets: sequence(context, 0, rows, 2)?, end: rows })
    }

    /// The runs of equal keys, and the first row of each.
    pub(crate) fn runs(keys: &Keys) -> Result<(Self, DeviceRows)> {
        let (context, rows) = (keys.context(), keys.rows());
        // The row after the last starts a run too, which gives the last offset.
        let starts = Buffer::<u8>::filled(context, rows + 1, 1)?;
        let arguments = args![keys.arg(), rows as u32, starts.address()];
        // SAFETY: There is a flag for each row.
        unsafe { context.launch(Module::Keys, "run_starts", Grid::Tiles(rows), arguments)? };
        let offsets = Marks::new(&DeviceColumn::over(DataType::Boolean, &starts)?, Test::IsTrue)?.list()?;
        // SAFETY: Every offset but the last is a row.
        let firsts = unsafe { DeviceRows::list(offsets.slice(0, offsets.len() - 1), rows, false) };
        Ok((Self { offsets, end: rows }, firsts))
    }

    fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    fn lengths(&self) -> Result<Buffer<u64>> {
        let from = |first| DeviceColumn::over(DataType::UInt32, &self.offsets.slice(first, self.count()));
        Ok(from(1)?.arithmetic(Operator::Subtract, &from(0)?, &DataType::Int64)?.values.cast())
    }

    pub(crate) fn measure(&self, measure: &Measure) -> Result<States> {
        match measure {
            Measure::Rows => self.lengths().map(States::counting),
            Measure::Of(function, column) => self.fold(*function, column),
        }
    }

    fn fold(&self, function: DeviceAggregate, column: &DeviceColumn) -> Result<States> {
        let context = self.offsets.context();
        column.require_in(context)?;
        require(self.end <= column.len(), "the segments run past the end of the column")?;
        let fold = function.fold(column)?;
        if fold == Fold::Count {
            return Ok(States::counting(match column.validity {
                Some(_) => self.fold(DeviceAggregate::Sum, &column.is_valid()?.cast(&DataType::Int32)?)?.lows,
                None => self.lengths()?,
            }));
        }

        let values = column.widened()?;
        let [sum, extreme] = match values.storage {
            Storage::I32 => ["sum_i32", "extreme_i32"],
            Storage::I64 => ["sum_i64", "extreme_i64"],
            Storage::U64 => ["sum_u64", "extreme_u64"],
            Storage::F32 => ["sum_f32", "extreme_f32"],
            Storage::F64 => ["sum_f64", "extreme_f64"],
            _ => return column.unsupported(format_args!("{function:?}")),
        };
        let (kernel, complement) = match fold {
            Fold::Min => (extreme, u64::MAX),
            Fold::Max => (extreme, 0),
            _ => (sum, 0),
        };

        let zeros = || Buffer::<u64>::filled(context, self.count(), 0);
        let (lows, highs, counts) = (zeros()?, (fold == Fold::SumInteger).then(zeros).transpose()?, zeros()?);
        let work = self.end + self.count();
        let span = (work / (context.multiprocessors * SPANS_PER_MULTIPROCESSOR)).next_power_of_two();
        let span = span.clamp(SHORTEST_SPAN, LONGEST_SPAN);
        let mean_bytes = self.end * values.storage.width() / self.count().max(1);
        let team = (mean_bytes / BYTES_PER_LANE).next_power_of_two().min(WARP);
        let (offsets, count) = (self.offsets.address(), self.count() as u32);
        let segments = SegmentsArg { offsets, count, span: span as u32, team: team as u32, padding: 0 };
        let totals = [lows.address(), address_of(&highs), counts.address()];
        let arguments = args![values.values.address(), address_of(&values.validity), complement, segments, totals];
        let grid = Grid::Blocks(work.div_ceil(span).div_ceil(BLOCK / WARP));
        // SAFETY: The offsets never fall and end within the column, and there are totals for each segment.
        unsafe { context.launch(Module::Reduce, kernel, grid, arguments)? };
        let input = column.data_type.clone();
        Ok(States { function, input, fold, folded: values.storage, lows, highs, counts: Some(counts) })
    }
}

impl DeviceColumn {
    /// Reduces the whole column to one row.
    pub fn reduce(&self, function: DeviceAggregate) -> Result<Self> {
        self.reduce_segments(function, &Segments::whole(self.context(), self.len())?)
    }

    /// Reduces each segment to one row. The work is even, whatever the mix of lengths.
    pub fn reduce_segments(&self, function: DeviceAggregate, segments: &Segments) -> Result<Self> {
        segments.fold(function, self)?.finish()
    }

    /// Reduces each run of equal neighbouring keys to one row. Returns the keys of the runs and their results.
    pub fn reduce_by_key(&self, function: DeviceAggregate, keys: &[Self]) -> Result<(Vec<Self>, Self)> {
        require(keys.iter().all(|key| key.len() == self.len()), "keys and values differ in length")?;
        let (runs, firsts) = Segments::runs(&Keys::new(keys)?)?;
        let keys = keys.iter().map(|key| key.gather(&firsts)).collect::<Result<_>>()?;
        Ok((keys, self.reduce_segments(function, &runs)?))
    }

    /// As [`reduce_by_key`](Self::reduce_by_key), but leaves the results at the front of the inputs' own memory and
    /// shortens both. The result must have the values' type, and no clone or slice of either column may be alive.
    ///
    /// Runs finish in any order, so results pass through scratch memory, which is freed before the call returns.
    pub fn reduce_by_key_in_place(&mut self, function: DeviceAggregate, keys: &mut Self) -> Result<()> {
        let keeps_type = function.result_type(&self.data_type).as_ref() == Some(&self.data_type);
        require(keeps_type, "a reduction in place must give the type of its values")?;
        for column in [&mut *self, &mut *keys] {
            let is_unique = column.values.is_unique() && column.validity.as_mut().is_none_or(Buffer::is_unique);
            require(is_unique, "a reduction in place cannot change a column that is shared")?;
        }
        let (run_keys, results) = self.reduce_by_key(function, std::slice::from_ref(keys))?;
        for (column, result) in [(keys, &run_keys[0]), (self, &results)] {
            *column = Self { bounds: Arc::default(), ..column.slice(0, result.len())? };
            column.validity.take_if(|_| result.validity.is_none());
            column.overwrite(result)?;
        }
        Ok(())
    }

    /// Finds the range of an integer column now. Its slices and gathers keep it, which saves every join and
    /// group-by on them two passes.
    pub fn with_bounds(self) -> Result<Self> {
        if self.storage.fits_i64() {
            self.find_bounds()?;
        }
        Ok(self)
    }

    /// The values in one of the types that reductions have kernels for.
    pub(crate) fn widened(&self) -> Result<Self> {
        match self.storage {
            Storage::U8 | Storage::I8 | Storage::U16 | Storage::I16 => self.cast(&DataType::Int32),
            Storage::U32 => self.cast(&DataType::Int64),
            _ => Ok(self.clone()),
        }
    }

    /// Limits that no value of an integer column passes.
    pub(crate) fn find_bounds(&self) -> Result<[i64; 2]> {
        if let Some(bounds) = self.bounds.get() {
            return Ok(*bounds);
        }
        let whole = Segments::whole(self.context(), self.len())?;
        let (least, greatest) = (whole.fold(DeviceAggregate::Min, self)?, whole.fold(DeviceAggregate::Max, self)?);
        // A state holds the word with its sign flipped, and for the least the complement of that.
        let [low, high] = [!least.lows.get(0)?, greatest.lows.get(0)?].map(|state| state as i64 ^ i64::MIN);
        Ok(*self.bounds.get_or_init(|| if low <= high { [low, high] } else { [0, 0] }))
    }
}
