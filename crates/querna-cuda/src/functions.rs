//! Functions of text, dates and floats. In each, a column of one row stands for that value in every row.

use arrow::datatypes::DataType;

use crate::column::result_for;
use crate::driver::{Grid, Module, args};
use crate::error::require;
use crate::select::{Marks, Test};
use crate::{DeviceColumn, Result};

/// A part of a date in the Gregorian calendar.
// Mirrors `DatePart` in `scalar.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DatePart {
    /// The year, which is 0 for 1 BC.
    Year,
    /// The quarter, from 1.
    Quarter,
    /// The month, from 1.
    Month,
    /// The day of the month, from 1.
    Day,
}

impl DeviceColumn {
    /// SQL's `LIKE`, with no escape character.
    pub fn like(&self, pattern: &Self) -> Result<Self> {
        require(self.text.is_some() && pattern.text.is_some(), "LIKE needs text")?;
        let out = result_for(&[self, pattern], DataType::Boolean)?;
        let arguments = args![self.arg(), pattern.arg(), out.len() as u32, out.output()];
        // SAFETY: `result_for` has checked the lengths, and both operands are text.
        unsafe { out.context().launch(Module::Text, "like", Grid::Tiles(out.len()), arguments)? };
        Ok(out)
    }

    /// SQL's `substring`, in characters from 1. The result views this column's bytes.
    pub fn substring(&self, start: &Self, length: &Self) -> Result<Self> {
        let are_counts = start.data_type == DataType::Int64 && length.data_type == DataType::Int64;
        require(self.text.is_some() && are_counts, "a substring needs text and two Int64")?;
        let out = result_for(&[self, start, length], DataType::Utf8View)?;
        let arguments = args![self.arg(), start.arg(), length.arg(), out.len() as u32, out.output()];
        // SAFETY: `result_for` has checked the lengths. Each view that it writes is of whole characters of its text.
        unsafe { out.context().launch(Module::Text, "substring", Grid::Tiles(out.len()), arguments)? };
        Ok(Self { text: self.text.clone(), ..out })
    }

    /// A part of each `Date32`, as `Int64`. The infinite dates, `i32::MAX` and its negative, give NULL.
    pub fn date_part(&self, part: DatePart) -> Result<Self> {
        require(self.data_type == DataType::Date32, "only a date has these parts")?;
        let out = Self::unset(self.context(), DataType::Int64, self.len(), true)?;
        let arguments = args![self.arg(), self.len() as u32, part as u32, out.output()];
        // SAFETY: The two columns have one length, and types of fixed width.
        unsafe { out.context().launch(Module::Scalar, "date_part", Grid::Tiles(out.len()), arguments)? };
        Ok(out)
    }

    /// Whether it is a column of floats in which `-0.0` is stored.
    pub fn has_negative_zero(&self) -> Result<bool> {
        Ok(self.storage.is_float() && Marks::new(self, Test::Equals((-0.0f64).to_bits()))?.count > 0)
    }

    /// The square root of each `Float64`, which is NaN for a negative one.
    pub fn square_root(&self) -> Result<Self> {
        require(self.data_type == DataType::Float64, "a square root needs Float64")?;
        let out = result_for(&[self], DataType::Float64)?;
        let arguments = args![self.arg(), self.len() as u32, out.output()];
        // SAFETY: The two columns have one length and one type.
        unsafe { out.context().launch(Module::Scalar, "square_root", Grid::Tiles(out.len()), arguments)? };
        Ok(out)
    }
}
