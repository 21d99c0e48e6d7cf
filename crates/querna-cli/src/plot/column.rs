//! A column of a result, as numbers to place and labels to show.

use std::collections::HashMap;

use querna::arrow::array::{Array, ArrayRef, AsArray};
use querna::arrow::compute::cast;
use querna::arrow::datatypes::{DataType, Field, FieldRef, Float64Type, TimeUnit};
use querna::text::Type;
use querna::text::{self, printable};

use super::refusal;
use super::scale::{DAY, Unit, moment};
use crate::failure::ShellError;

pub struct PlotColumn {
    field: FieldRef,
    array: ArrayRef,
    /// `None` if the values are only labels.
    pub unit: Option<Unit>,
    /// With a unit, one for each row: NaN where there is nothing to place, and seconds since 1970 for times.
    pub numbers: Vec<f64>,
}

/// The distinct values of a column: numbers and times ascending, and labels as they first appear.
pub struct Levels {
    /// A row that has each value.
    pub examples: Vec<usize>,
    /// Each row's value, unless it has no place.
    pub of_row: Vec<Option<usize>>,
}

impl PlotColumn {
    pub fn new(field: &FieldRef, array: &ArrayRef) -> Result<Self, ShellError> {
        let data_type = Type::of(field);
        let time = Some(Unit::Time(data_type.calendar()));
        let (unit, factor) = match field.data_type() {
            _ if matches!(data_type, Type::CalendarTime(_)) => (time, 1e-6),
            DataType::Date32 => (Some(Unit::Date), DAY),
            DataType::Timestamp(TimeUnit::Second, _) => (time, 1.0),
            DataType::Timestamp(TimeUnit::Millisecond, _) => (time, 1e-3),
            DataType::Timestamp(TimeUnit::Microsecond, _) => (time, 1e-6),
            DataType::Timestamp(TimeUnit::Nanosecond, _) => (time, 1e-9),
            other if other.is_integer() => (Some(Unit::Whole), 1.0),
            other => (other.is_numeric().then_some(Unit::Real), 1.0),
        };
        let mut numbers = Vec::new();
        if let Some(unit) = unit {
            let plain = if unit.is_time() { cast(array, &DataType::Int64).map_err(refusal)? } else { array.clone() };
            let floats = cast(&plain, &DataType::Float64).map_err(refusal)?;
            let has_place = |&value: &f64| value.is_finite() && (!unit.is_time() || moment(value).is_some());
            let place = |value: Option<f64>| value.map(|value| value * factor).filter(has_place).unwrap_or(f64::NAN);
            numbers.extend(floats.as_primitive::<Float64Type>().iter().map(place));
        }
        Ok(Self { field: field.clone(), array: array.clone(), unit, numbers })
    }

    pub fn field(&self) -> &Field {
        &self.field
    }

    pub fn rows(&self) -> usize {
        self.array.len()
    }

    pub fn is_number(&self) -> bool {
        self.unit.is_some_and(|unit| !unit.is_time())
    }

    /// The name, with the units of the array that the column comes from.
    pub fn title(&self) -> String {
        let name = printable(self.field.name());
        match (self.field.data_type(), self.field.metadata().get("units").filter(|units| !units.is_empty())) {
            (DataType::Timestamp(_, Some(_)), _) => format!("{name} (UTC)"),
            (_, Some(units)) if self.is_number() => format!("{name} [{}]", printable(units)),
            _ => name.into_owned(),
        }
    }

    /// A value as a table shows it.
    pub fn label(&self, row: usize) -> Result<String, ShellError> {
        let text = text::values(&self.array.slice(row, 1), &self.field)?;
        Ok(printable(text.iter().flatten().next().unwrap_or("NULL")).into_owned())
    }

    pub fn levels(&self) -> Result<Levels, ShellError> {
        let (mut examples, mut of_row) = (Vec::new(), vec![None; self.rows()]);
        if self.unit.is_some() {
            for row in self.ascending_rows() {
                if examples.last().is_none_or(|&last| self.numbers[last] != self.numbers[row]) {
                    examples.push(row);
                }
                of_row[row] = Some(examples.len() - 1);
            }
        } else {
            let (labels, mut seen) = (text::values(&self.array, &self.field)?, HashMap::new());
            for (row, label) in labels.iter().enumerate() {
                of_row[row] = Some(*seen.entry(label).or_insert_with(|| {
                    examples.push(row);
                    examples.len() - 1
                }));
            }
        }
        Ok(Levels { examples, of_row })
    }

    /// The rows that have a place, by their number.
    pub fn ascending_rows(&self) -> Vec<usize> {
        let mut rows: Vec<_> = (0..self.numbers.len()).filter(|&row| !self.numbers[row].is_nan()).collect();
        rows.sort_by(|&a, &b| self.numbers[a].total_cmp(&self.numbers[b]));
        rows
    }
}
