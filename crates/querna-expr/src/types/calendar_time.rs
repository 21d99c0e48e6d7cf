//! A timestamp in a CF calendar: the microseconds since that calendar's 1 January 1970.

use std::borrow::Cow;

use arrow::datatypes::DataType;
use querna_time::Calendar;

use super::Rules;
use super::field::Mark;

impl Rules for Calendar {
    fn name(&self) -> Cow<'static, str> {
        format!("TIMESTAMP_{}", Calendar::name(*self).to_ascii_uppercase()).into()
    }

    /// Not Arrow's timestamp, which any other reader would take for a Gregorian date.
    fn physical(&self) -> DataType {
        DataType::Int64
    }

    fn mark(&self) -> Mark {
        Mark::Extension("querna.calendar_time", Calendar::name(*self))
    }
}
