//! Intervals as durations, for the libraries that have no type with months.

use std::sync::Arc;

use querna::arrow::array::{ArrayRef, AsArray, DurationMicrosecondArray, RecordBatch, RecordBatchOptions};
use querna::arrow::datatypes::{DataType, FieldRef, IntervalMonthDayNano};
use querna::arrow::datatypes::{IntervalMonthDayNanoType, IntervalUnit, Schema, SchemaRef, TimeUnit};
use querna::arrow::error::ArrowError;
use querna_expr::types::leaves::{with_leaf_types, with_leaves};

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
    with_leaf_types(data_type, |leaf| match leaf {
        DataType::Interval(IntervalUnit::MonthDayNano) => DataType::Duration(TimeUnit::Microsecond),
        other => other.clone(),
    })
}

fn array(values: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    with_leaves(values.clone(), &data_type(values.data_type()), |intervals, _| {
        let too_long = |_| ArrowError::CastError("an interval is too long for a duration; cast it to VARCHAR".into());
        let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
        let durations: DurationMicrosecondArray =
            intervals.try_unary(|interval| i64::try_from(microseconds(interval)).map_err(too_long))?;
        Ok(Arc::new(durations))
    })
}
