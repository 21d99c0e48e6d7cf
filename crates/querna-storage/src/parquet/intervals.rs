//! Parquet's intervals: months, days and milliseconds in twelve bytes. The `parquet` crate would drop their months, so
//! it reads and writes them as bare bytes.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, FixedSizeBinaryBuilder, IntervalMonthDayNanoArray};
use arrow::datatypes::{DataType, IntervalMonthDayNano};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};
use querna_expr::types::leaves::{with_leaf_types, with_leaves};

use crate::error::Attempt;

const BYTES: i32 = 12;
const NANOSECONDS_PER_MILLISECOND: i64 = 1_000_000;

/// A type with bytes in place of each interval in it.
pub(super) fn as_bytes(data_type: &DataType) -> DataType {
    with_leaf_types(data_type, |leaf| match leaf {
        DataType::Interval(_) => DataType::FixedSizeBinary(BYTES),
        other => other.clone(),
    })
}

/// A file's schema with bytes in place of each interval in it.
pub(super) fn undeclared(schema: &SchemaDescriptor) -> Attempt<SchemaDescriptor> {
    fn strip(node: &TypePtr) -> Attempt<TypePtr> {
        Ok(match &**node {
            Node::GroupType { basic_info, fields } => {
                let fields = fields.iter().map(strip).collect::<Attempt<_>>()?;
                Arc::new(Node::GroupType { basic_info: basic_info.clone(), fields })
            }
            Node::PrimitiveType { basic_info, .. } if basic_info.converted_type() == ConvertedType::INTERVAL => {
                let bytes =
                    Node::primitive_type_builder(node.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(BYTES);
                Arc::new(bytes.with_repetition(basic_info.repetition()).build()?)
            }
            Node::PrimitiveType { .. } => node.clone(),
        })
    }
    Ok(SchemaDescriptor::new(strip(&schema.root_schema_ptr())?))
}

/// The engine's type for a column that the crate gives this one.
pub(super) fn with_months(data_type: &DataType) -> DataType {
    with_leaf_types(data_type, |leaf| match leaf {
        DataType::Interval(_) => querna_expr::types::INTERVAL,
        other => other.clone(),
    })
}

pub(super) fn decode(bytes: [u8; BYTES as usize]) -> IntervalMonthDayNano {
    let [months, days, millis] = bytemuck::cast::<_, [u32; 3]>(bytes).map(u32::from_le);
    IntervalMonthDayNano::new(months as i32, days as i32, i64::from(millis) * NANOSECONDS_PER_MILLISECOND)
}

/// An array that was read [`as_bytes`], in the type `to`.
pub(super) fn decode_all(array: ArrayRef, to: &DataType) -> Attempt<ArrayRef> {
    with_leaves(array, to, |leaf, _| {
        let stored = leaf.as_fixed_size_binary_opt().ok_or("a column is not of the type in the schema")?;
        let intervals = stored.iter().map(|bytes| bytes.map(|bytes| bytes.try_into().map(decode)).transpose());
        Ok(Arc::new(intervals.collect::<Result<IntervalMonthDayNanoArray, _>>()?))
    })
}

pub(super) fn encode(intervals: &IntervalMonthDayNanoArray) -> Attempt<ArrayRef> {
    let mut stored = FixedSizeBinaryBuilder::with_capacity(intervals.len(), BYTES);
    for interval in intervals {
        let Some(IntervalMonthDayNano { months, days, nanoseconds }) = interval else {
            stored.append_null();
            continue;
        };
        let parts = [months.into(), days.into(), nanoseconds / NANOSECONDS_PER_MILLISECOND].map(u32::try_from);
        let ([Ok(months), Ok(days), Ok(millis)], 0) = (parts, nanoseconds % NANOSECONDS_PER_MILLISECOND) else {
            return Err("an interval in Parquet is not negative, and has whole milliseconds, fewer than 2^32".into());
        };
        stored.append_value([months, days, millis].map(u32::to_le_bytes).as_flattened())?;
    }
    Ok(Arc::new(stored.finish()))
}
