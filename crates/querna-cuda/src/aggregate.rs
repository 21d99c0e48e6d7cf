//! The aggregate functions, their states and their results. `kernels/fold.cuh` describes the states.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use bytemuck::{Pod, Zeroable};

use crate::driver::{Address, Buffer, Grid, Module, address_of, args};
use crate::storage::{Storage, scale};
use crate::{DeviceColumn, Error, Result, supports};

/// An aggregate function. Each skips NULLs, and all but `Count` give NULL when there is no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceAggregate {
    /// The number of values, as `Int64`.
    Count,
    /// `Int64`, `UInt64`, `Decimal128` or `Float64`. Only floats round, and a total that does not fit is an error.
    Sum,
    /// The least value of up to 64 bits.
    Min,
    /// The greatest value of up to 64 bits. NaN is above infinity.
    Max,
    /// The mean, as `Float64`.
    Avg,
}

impl DeviceAggregate {
    /// The type of the result for values of type `input`, if they are supported.
    pub fn result_type(self, input: &DataType) -> Option<DataType> {
        use DataType::*;
        let sum = match input {
            Int8 | Int16 | Int32 | Int64 => Some(Int64),
            UInt8 | UInt16 | UInt32 | UInt64 => Some(UInt64),
            Float32 | Float64 => Some(Float64),
            Decimal64(_, scale) => Some(Decimal128(DECIMAL128_MAX_PRECISION, *scale)),
            _ => None,
        };
        match self {
            _ if !supports(input) => None,
            Self::Count => Some(Int64),
            Self::Sum => sum,
            Self::Avg => sum.and(Some(Float64)),
            Self::Min | Self::Max => (!matches!(input, Utf8View | Decimal128(..))).then(|| input.clone()),
        }
    }

    /// How the values of `column` are folded, if they are supported.
    pub(crate) fn fold(self, column: &DeviceColumn) -> Result<Fold> {
        if self.result_type(&column.data_type).is_none() {
            return column.unsupported(format_args!("{self:?}"));
        }
        Ok(match self {
            Self::Count => Fold::Count,
            Self::Sum | Self::Avg if column.storage.is_float() => Fold::SumFloat,
            Self::Sum | Self::Avg => Fold::SumInteger,
            Self::Min => Fold::Min,
            Self::Max => Fold::Max,
        })
    }
}

/// Mirrors `Fold` in `fold.cuh`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fold {
    Count,
    SumInteger,
    SumFloat,
    Min,
    Max,
    SumWords,
}

/// Mirrors `Finish` in `group.cu`.
enum Finish {
    AsIs,
    NarrowSum,
    WideSum,
    Average,
}

/// Mirrors `States` in `group.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StatesArg {
    lows: Address,
    highs: Address,
    counts: Address,
    fold: u32,
    folded: u32,
}

/// One aggregate's state for each group or segment.
#[derive(Clone)]
pub(crate) struct States {
    pub function: DeviceAggregate,
    pub input: DataType,
    pub fold: Fold,
    /// How the values were stored when they were folded, which may be wider than `input`.
    pub folded: Storage,
    pub lows: Buffer<u64>,
    pub highs: Option<Buffer<u64>>,
    /// The values seen. Absent only if each state has seen some, and the result does not depend on how many.
    pub counts: Option<Buffer<u64>>,
}

impl States {
    pub fn counting(counts: Buffer<u64>) -> Self {
        let (function, input, fold, folded) = (DeviceAggregate::Count, DataType::Int64, Fold::Count, Storage::I64);
        Self { function, input, fold, folded, lows: counts, highs: None, counts: None }
    }

    pub fn finish(&self) -> Result<DeviceColumn> {
        let result = self.function.result_type(&self.input).expect("states exist only for supported types");
        let how = match (self.function, &result) {
            (DeviceAggregate::Count, _) => return DeviceColumn::over(result, &self.lows),
            (DeviceAggregate::Avg, _) => Finish::Average,
            (DeviceAggregate::Sum, DataType::Decimal128(..)) => Finish::WideSum,
            (DeviceAggregate::Sum, DataType::Int64 | DataType::UInt64) => Finish::NarrowSum,
            _ => Finish::AsIs,
        };
        let (context, len) = (self.lows.context(), self.lows.len());
        let out = DeviceColumn::unset(context, result, len, self.counts.is_some())?;
        let overflow = Buffer::<u32>::filled(context, 1, 0)?;
        let (lows, highs, counts) = (self.lows.address(), address_of(&self.highs), address_of(&self.counts));
        let states = StatesArg { lows, highs, counts, fold: self.fold as u32, folded: self.folded as u32 };
        let divisor = 10i64.pow(scale(&self.input)) as f64;
        let arguments = args![states, len as u32, how as u32, divisor, out.output(), overflow.address()];
        // SAFETY: Every buffer has `len` places, and those of `out` are as wide as `how` writes.
        unsafe { context.launch(Module::Group, "finish", Grid::Tiles(len), arguments)? };
        if overflow.get(0)? == 0 { Ok(out) } else { Err(Error::Overflow("sum")) }
    }
}
