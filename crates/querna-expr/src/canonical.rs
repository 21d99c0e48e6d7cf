//! One form for all values that compare equal, which keys need.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::{
    DataType, Float32Type, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
};

use crate::Result;

/// Gives values that compare equal the same bits, at any depth: all NaNs, both zeros, a month and 30 days.
pub fn canonical(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Float32 => {
            let floats = array.as_primitive::<Float32Type>();
            Arc::new(floats.unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN } else { value + 0.0 }))
        }
        DataType::Float64 => {
            let floats = array.as_primitive::<Float64Type>();
            Arc::new(floats.unary::<_, Float64Type>(|value| if value.is_nan() { f64::NAN } else { value + 0.0 }))
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            Arc::new(array.as_primitive::<IntervalMonthDayNanoType>().unary::<_, IntervalMonthDayNanoType>(carried))
        }
        nested if nested.is_nested() => {
            let data = array.to_data();
            let child = |child: &arrow::array::ArrayData| Ok(canonical(&make_array(child.clone()))?.into_data());
            let children = data.child_data().iter().map(child).collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array.clone(),
    })
}

/// Carries as much as fits into days and then into months, so that the fields order as the whole does.
fn carried(interval: IntervalMonthDayNano) -> IntervalMonthDayNano {
    const DAY: i128 = 86_400_000_000_000;
    let fitting = |count: i128| count.clamp(i32::MIN.into(), i32::MAX.into());
    let span = (i128::from(interval.months) * 30 + i128::from(interval.days)) * DAY + i128::from(interval.nanoseconds);
    let months = fitting(span.div_euclid(30 * DAY));
    let days = fitting((span - months * 30 * DAY).div_euclid(DAY));
    IntervalMonthDayNano::new(months as i32, days as i32, (span - (months * 30 + days) * DAY) as i64)
}
