//! Intervals as durations, for the libraries that have no type with months.

use std::sync::Arc;

use querna::arrow::array::{ArrayRef, AsArray, DurationMicrosecondArray, RecordBatch, RecordBatchOptions, make_array};
use querna::arrow::datatypes::{DataType, FieldRef, IntervalMonthDayNano};
use querna::arrow::datatypes::{IntervalMonthDayNanoType, IntervalUnit, Schema, SchemaRef, TimeUnit};
use querna::arrow::error::ArrowError;

pub const DAY_MICROS: i128 = 86_400_000_000;

/// The length of an interval, with months of 30 days as in DuckDB.
pub fn microseconds(IntervalMonthDayNano { months, days, nanoseconds }: IntervalMonthDayNano) -> i128 {
    (i128::from(months) * 30 + i128::from(days)) * DAY_MICROS + i128::from(nanoseconds.div_euclid(1000))
}

/// The columns, with a duration for each interval at any depth.
pub fn schema(schema: &Schema) -> SchemaRef {
    Arc::new(Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>()))
}

/// A batch in the types that [`schema`] gave.
pub fn batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let columns = batch.columns().iter().map(array).collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options)
}

fn field(field: &FieldRef) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(data_type(field.data_type())))
}

fn data_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Interval(IntervalUnit::MonthDayNano) => DataType::Duration(TimeUnit::Microsecond),
        DataType::List(item) => DataType::List(field(item)),
        DataType::LargeList(item) => DataType::LargeList(field(item)),
        DataType::FixedSizeList(item, length) => DataType::FixedSizeList(field(item), *length),
        DataType::Map(entry, is_sorted) => DataType::Map(field(entry), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}

fn array(values: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let to = data_type(values.data_type());
    if to == *values.data_type() {
        return Ok(values.clone());
    }
    if let Some(intervals) = values.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let too_long = |_| ArrowError::CastError("an interval is too long for a duration; cast it to VARCHAR".into());
        let durations: DurationMicrosecondArray =
            intervals.try_unary(|interval| i64::try_from(microseconds(interval)).map_err(too_long))?;
        return Ok(Arc::new(durations));
    }
    let nested = values.to_data();
    let children = nested.child_data().iter().map(|child| Ok(array(&make_array(child.clone()))?.to_data()));
    let children = children.collect::<Result<_, ArrowError>>()?;
    Ok(make_array(nested.into_builder().data_type(to).child_data(children).build()?))
}
