//! Row-by-row operations. In each, a column of one row stands for that value in every row.

use arrow::datatypes::DataType;

use crate::column::result_for;
use crate::driver::{Buffer, Grid, Module, args};
use crate::error::require;
use crate::storage::{Storage, limits, scale};
use crate::wide::{GREATEST_DOUBLE_SCALE, decimal_limit, is_exact, is_wide};
use crate::{DeviceColumn, Error, Result, supports};

/// A comparison in SQL's order: the zeros are equal, and all NaNs are one value above infinity.
// Each is the set of outcomes that it accepts: 1 for less, 2 for equal and 4 for greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceComparison {
    /// `<`
    Less = 1,
    /// `=`
    Equal = 2,
    /// `<=`
    LessOrEqual = 3,
    /// `>`
    Greater = 4,
    /// `<>`
    NotEqual = 5,
    /// `>=`
    GreaterOrEqual = 6,
}

/// An arithmetic operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`, for floats only.
    Divide,
}

impl Operator {
    /// Whether [`DeviceColumn::arithmetic`] takes these types.
    ///
    /// Floats must all have one type. Integers and decimals may mix, as long as no operand needs rescaling.
    pub fn supports(self, left: &DataType, right: &DataType, result: &DataType) -> bool {
        if matches!(result, DataType::Float32 | DataType::Float64) {
            return left == result && right == result;
        }
        let scales_agree = match self {
            Self::Add | Self::Subtract => scale(left) == scale(result) && scale(right) == scale(result),
            Self::Multiply => scale(left) + scale(right) == scale(result),
            Self::Divide => false,
        };
        let fits = if is_wide(left) || is_wide(right) { decimal_limit(result).is_some() } else { is_exact(result) };
        scales_agree && is_exact(left) && is_exact(right) && fits
    }
}

/// Whether [`DeviceColumn::cast`] takes these types: booleans, integers and decimals to integers and decimals of no
/// smaller scale or to floats, and `Float32` to `Float64`.
pub fn supports_cast(from: &DataType, to: &DataType) -> bool {
    let is_narrow = limits(from).is_some() || from == &DataType::Boolean;
    match to {
        _ if from == to => supports(to),
        DataType::Float64 if is_wide(from) => is_exact(from) && scale(from) <= GREATEST_DOUBLE_SCALE,
        DataType::Float64 => is_narrow || from == &DataType::Float32,
        DataType::Float32 => is_narrow,
        _ if is_wide(from) => is_exact(from) && decimal_limit(to).is_some() && scale(from) <= scale(to),
        _ => is_narrow && is_exact(to) && scale(from) <= scale(to),
    }
}

impl DeviceColumn {
    /// Compares with a column of the same type. Text compares by its bytes.
    pub fn compare(&self, comparison: DeviceComparison, right: &Self) -> Result<Self> {
        require(self.data_type == right.data_type, "a comparison needs columns of one type")?;
        let out = result_for(&[self, right], DataType::Boolean)?;
        let arguments = args![self.arg(), right.arg(), out.len() as u32, comparison as u32, out.output()];
        // SAFETY: `result_for` has checked the lengths, and the types are equal.
        unsafe { out.context().launch(Module::Scalar, "compare", Grid::Tiles(out.len()), arguments)? };
        Ok(out)
    }

    /// Computes a column of type `result`. An integer or decimal that does not fit is [`Error::Overflow`].
    pub fn arithmetic(&self, operator: Operator, right: &Self, result: &DataType) -> Result<Self> {
        if !operator.supports(&self.data_type, &right.data_type, result) {
            return self.unsupported(format_args!("{operator:?} with {} giving {result}", right.data_type));
        }
        let has_wide = [&self.data_type, &right.data_type, result].into_iter().any(is_wide);
        if let Some(limit) = decimal_limit(result).filter(|_| has_wide) {
            return self.wide_arithmetic(operator, right, result, limit);
        }
        let out = result_for(&[self, right], result.clone())?;
        let overflow = Buffer::<u32>::filled(self.context(), 1, 0)?;
        let (rows, bounds) = (out.len() as u32, limits(result).unwrap_or_default());
        let arguments = args![self.arg(), right.arg(), rows, operator as u32, bounds, out.output(), overflow.address()];
        // SAFETY: `result_for` has checked the lengths, and all three types are of fixed width.
        unsafe { out.context().launch(Module::Scalar, "arithmetic", Grid::Tiles(out.len()), arguments)? };
        if out.storage.is_float() || overflow.get(0)? == 0 { Ok(out) } else { Err(Error::Overflow("arithmetic")) }
    }

    /// Converts to another type: see [`supports_cast`]. A value that does not fit is [`Error::Overflow`].
    pub fn cast(&self, to: &DataType) -> Result<Self> {
        if !supports_cast(&self.data_type, to) {
            return self.unsupported(format_args!("a cast to {to}"));
        }
        if &self.data_type == to {
            return Ok(self.clone());
        }
        if let Some(limit) = decimal_limit(to).filter(|_| is_wide(to) || is_wide(&self.data_type)) {
            return self.scaled(10i128.pow(scale(to) - scale(&self.data_type)), to, limit);
        }
        // One division would round a value twice if a double cannot hold its digits.
        if to == &DataType::Float64 && decimal_limit(&self.data_type) > Some(1 << f64::MANTISSA_DIGITS) {
            return self.nearest_doubles();
        }
        let out = result_for(&[self], to.clone())?;
        let overflow = Buffer::<u32>::filled(self.context(), 1, 0)?;
        let factor = 10i64.pow(scale(to).abs_diff(scale(&self.data_type)));
        let (rows, bounds) = (out.len() as u32, limits(to).unwrap_or_default());
        let arguments = args![self.arg(), rows, factor, bounds, out.output(), overflow.address()];
        // SAFETY: The two columns have one length, and types of fixed width.
        unsafe { out.context().launch(Module::Scalar, "convert", Grid::Tiles(out.len()), arguments)? };
        if out.storage.is_float() || overflow.get(0)? == 0 { Ok(out) } else { Err(Error::Overflow("a cast")) }
    }

    /// SQL's `AND`, which is false if either side is, even beside NULL.
    pub fn and(&self, right: &Self) -> Result<Self> {
        self.logic(right, false)
    }

    /// SQL's `OR`, which is true if either side is, even beside NULL.
    pub fn or(&self, right: &Self) -> Result<Self> {
        self.logic(right, true)
    }

    fn logic(&self, right: &Self, decisive: bool) -> Result<Self> {
        require(self.data_type == DataType::Boolean && right.data_type == DataType::Boolean, "logic needs booleans")?;
        let out = result_for(&[self, right], DataType::Boolean)?;
        let arguments = args![self.arg(), right.arg(), out.len() as u32, u32::from(decisive), out.output()];
        // SAFETY: `result_for` has checked the lengths, and all three columns hold booleans.
        unsafe { out.context().launch(Module::Scalar, "logic", Grid::Tiles(out.len()), arguments)? };
        Ok(out)
    }

    /// SQL's `NOT`.
    pub fn not(&self) -> Result<Self> {
        self.compare(
            DeviceComparison::Equal,
            &Self::over(DataType::Boolean, &Buffer::<u8>::filled(self.context(), 1, 0)?)?,
        )
    }

    /// SQL's `IS NOT NULL`.
    pub fn is_valid(&self) -> Result<Self> {
        match &self.validity {
            Some(validity) => Self::over(DataType::Boolean, validity),
            None => Self::over(DataType::Boolean, &Buffer::<u8>::filled(self.context(), self.len(), 1)?),
        }
    }

    /// `then` where this boolean column is true, and `otherwise` where it is false or NULL. Not for text.
    pub fn choose(&self, then: &Self, otherwise: &Self) -> Result<Self> {
        require(self.data_type == DataType::Boolean, "a choice needs booleans")?;
        require(then.data_type == otherwise.data_type, "a choice needs alternatives of one type")?;
        if then.storage == Storage::Text {
            return then.unsupported("a choice");
        }
        let out = result_for(&[self, then, otherwise], then.data_type.clone())?;
        let arguments = args![self.arg(), then.arg(), otherwise.arg(), out.len() as u32, out.output()];
        // SAFETY: `result_for` has checked the lengths, and the types are checked above.
        unsafe { out.context().launch(Module::Scalar, "choose", Grid::Tiles(out.len()), arguments)? };
        Ok(out)
    }
}
