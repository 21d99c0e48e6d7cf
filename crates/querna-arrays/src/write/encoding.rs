//! How a column of each type is stored as an array.

use arrow::array::{Array, ArrayRef};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Field, TimeUnit};
use querna_expr::{Scalar, Type};
use querna_source::Failure;
use querna_time::Calendar;

use crate::values;

/// Arrow's default turns what does not fit into NULL.
const STRICT: CastOptions = CastOptions { safe: false, format_options: arrow::util::display::FormatOptions::new() };

#[derive(Clone)]
pub(super) struct Encoding {
    pub name: String,
    /// The type that the engine is to give the values in.
    pub given: Type,
    /// An integer, a float, or text. Booleans are bytes.
    pub stored: DataType,
    /// The value of cells with no row, if the user has chosen one.
    pub fill: Option<Scalar>,
    pub attributes: Vec<(&'static str, String)>,
}

impl Encoding {
    pub fn new(field: &Field, fill: Option<&Scalar>) -> Result<Self, Failure> {
        let (name, own) = (field.name().as_str(), Type::of(field));
        if matches!(name, "" | "." | ".." | "zarr.json") || name.starts_with("__") || name.contains(['/', '\\', '\0']) {
            return Err(refusal(name, "its name is not valid as a path; rename it with AS"));
        }
        let given = match &own {
            Type::Uuid => Type::Text,
            Type::Decimal(..) | Type::WideDecimal(..) => Type::Float64,
            other => other.clone(),
        };
        let attributes = time_attributes(&own);
        let stored = match &given {
            _ if !attributes.is_empty() => DataType::Int64,
            Type::Boolean => DataType::Int8,
            Type::HugeInt => DataType::Int64,
            plain if plain.is_numeric() || *plain == Type::Text => plain.physical(),
            other => return Err(refusal(name, format!("{other} is not a number, boolean, timestamp or text"))),
        };
        // A number is no fill for text, nor anything for a time.
        let fill = fill.filter(|fill| {
            attributes.is_empty() && !fill.is_null() && (given != Type::Text || fill.as_str().is_some())
        });
        let fitted = |fill: &Scalar| {
            let fits = |fill: &Scalar| given != Type::Boolean || matches!(fill.stored_integer(), Some(0 | 1));
            exactly(fill.array(), &stored).map(|fill| Scalar::at(&fill, 0)).filter(fits).ok_or_else(|| {
                let fill = values::text(fill.array()).unwrap_or_default();
                refusal(name, format!("the fill value {fill} does not fit {own}"))
            })
        };
        Ok(Self { name: name.to_owned(), fill: fill.map(fitted).transpose()?, given, stored, attributes })
    }

    /// Converts values of the given type, or of one that they have been stored in.
    pub fn store(&self, values: &dyn Array) -> Result<ArrayRef, Failure> {
        cast_with_options(values, &self.stored, &STRICT)
            .map_err(|_| refusal(&self.name, "a value needs more than 64 bits; cast it to DOUBLE or VARCHAR"))
    }
}

pub(super) fn refusal(column: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::invalid(format!("the column '{column}' cannot be an array: {cause}"))
}

/// The attributes that make the integers of a date or a timestamp a CF time. Any other type has none.
fn time_attributes(data_type: &Type) -> Vec<(&'static str, String)> {
    let (unit, calendar) = match data_type {
        Type::Date => ("days", Calendar::Gregorian),
        Type::Timestamp(TimeUnit::Second, _) => ("seconds", Calendar::Gregorian),
        Type::Timestamp(TimeUnit::Millisecond, _) => ("milliseconds", Calendar::Gregorian),
        Type::Timestamp(TimeUnit::Microsecond, _) => ("microseconds", Calendar::Gregorian),
        Type::Timestamp(TimeUnit::Nanosecond, _) => ("nanoseconds", Calendar::Gregorian),
        Type::CalendarTime(calendar) => ("microseconds", *calendar),
        _ => return Vec::new(),
    };
    vec![("units", format!("{unit} since 1970-01-01")), ("calendar", calendar.name().to_owned())]
}

/// Casts to any float, and to an integer type that holds the same number.
fn exactly(value: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let converted = cast_with_options(value, to, &STRICT).ok()?;
    let is_exact = || cast(&converted, value.data_type()).is_ok_and(|back| &back == value);
    (!to.is_integer() || is_exact()).then_some(converted)
}
