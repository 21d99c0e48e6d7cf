//! Arithmetic and casts of `Decimal128`.

use arrow::datatypes::DataType;

use crate::column::result_for;
use crate::driver::{Buffer, Grid, Module, args};
use crate::error::require;
use crate::storage::{Storage, limits, scale};
use crate::{DeviceColumn, Error, Operator, Result};

/// Ten to a greater power is not a double.
pub(crate) const GREATEST_DOUBLE_SCALE: u32 = 22;

pub(crate) fn is_wide(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Decimal128(..))
}

/// The greatest stored value of a decimal type.
pub(crate) fn decimal_limit(data_type: &DataType) -> Option<u128> {
    match *data_type {
        DataType::Decimal64(digits, 0..=18) | DataType::Decimal128(digits @ ..=38, 0..=38) => {
            Some(10u128.pow(digits.into()) - 1)
        }
        _ => None,
    }
}

/// Whether it is an integer or a decimal that these kernels read.
pub(crate) fn is_exact(data_type: &DataType) -> bool {
    limits(data_type).is_some() || decimal_limit(data_type).is_some()
}

impl DeviceColumn {
    /// The stored integers of both sides, combined into those of a decimal of at most `limit`.
    pub(crate) fn wide_arithmetic(
        &self,
        operator: Operator,
        right: &Self,
        result: &DataType,
        limit: u128,
    ) -> Result<Self> {
        let out = result_for(&[self, right], result.clone())?;
        let (overflow, limit) = (Buffer::<u32>::filled(self.context(), 1, 0)?, [limit as u64, (limit >> 64) as u64]);
        let rows = out.len() as u32;
        let arguments = args![self.arg(), right.arg(), rows, operator as u32, limit, out.output(), overflow.address()];
        // SAFETY: `result_for` has checked the lengths, and all three types are stored as integers.
        unsafe { out.context().launch(Module::Wide, "wide_arithmetic", Grid::Tiles(out.len()), arguments)? };
        if overflow.get(0)? == 0 { Ok(out) } else { Err(Error::Overflow("arithmetic")) }
    }

    /// The stored integers times `factor`, as those of `to`.
    pub(crate) fn scaled(&self, factor: i128, to: &DataType, limit: u128) -> Result<Self> {
        let factor = Self::over(DataType::Decimal128(38, 0), &Buffer::from_slice(self.context(), &[factor])?)?;
        self.wide_arithmetic(Operator::Multiply, &factor, to, limit)
    }

    pub(crate) fn nearest_doubles(&self) -> Result<Self> {
        let (out, scale) = (result_for(&[self], DataType::Float64)?, scale(&self.data_type));
        let arguments = args![self.arg(), out.len() as u32, 5u64.pow(scale), scale, out.output()];
        // SAFETY: The two columns have one length, and types of fixed width.
        unsafe { out.context().launch(Module::Wide, "wide_to_double", Grid::Tiles(out.len()), arguments)? };
        Ok(out)
    }

    /// The stored integers of an integer or decimal column, as those of a decimal type of any width and scale.
    ///
    /// One that its storage cannot hold is [`Error::Overflow`]. The digits of `to` are not checked.
    pub fn with_digits_as(&self, to: &DataType) -> Result<Self> {
        require(is_exact(&self.data_type) && decimal_limit(to).is_some(), "only exact numbers have digits")?;
        match Storage::of(to)? {
            same if same == self.storage => Ok(Self { data_type: to.clone(), ..self.clone() }),
            Storage::I128 => self.scaled(1, to, i128::MAX as u128),
            _ => self.scaled(1, to, i64::MAX as u128),
        }
    }
}
