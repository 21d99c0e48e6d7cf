//! Takes from a column chunk's statistics what can be trusted.

use arrow::datatypes::DataType;
use parquet::basic::{ColumnOrder, Type};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use querna_expr::Scalar;
use querna_expr::types::is_stored_as_integer;
use querna_source::prune::{Bound, Zone};

use super::spark::major_and_minor;

pub(super) fn of_chunk(
    chunk: &ColumnChunkMetaData,
    order: Option<ColumnOrder>,
    writer: Option<&str>,
    data_type: &DataType,
) -> Zone {
    let is_decimal_in_bytes = chunk.column_type() == Type::FIXED_LEN_BYTE_ARRAY && is_stored_as_integer(data_type);
    let has_bounds = !(is_decimal_in_bytes && writer.is_some_and(misorders_decimals));
    let required = chunk.column_descr().max_def_level() == 0;
    let nulls = if required { Some(0) } else { chunk.statistics().and_then(Statistics::null_count_opt) };
    Zone {
        bounds: chunk.statistics().filter(|_| has_bounds).and_then(|statistics| bounds(statistics, order, data_type)),
        never_null: nulls == Some(0) && !data_type.is_null(),
        always_null: nulls == Some(chunk.num_values() as u64),
    }
}

/// These declared the right order, and compared the bytes of decimals in another.
fn misorders_decimals(writer: &str) -> bool {
    let Some((name, version)) = writer.split_once(" version ") else { return false };
    let is_before = |fixed| major_and_minor(version).is_none_or(|version| version < fixed);
    match name {
        "parquet-cpp" => true,
        "parquet-cpp-arrow" => is_before((4, 0)),
        "parquet-rs" => is_before((15, 0)),
        _ => false,
    }
}

fn bounds(statistics: &Statistics, order: Option<ColumnOrder>, data_type: &DataType) -> Option<(Bound, Bound)> {
    if order == Some(ColumnOrder::UNKNOWN) {
        return None;
    }
    // Early writers compared everything as signed, bytes and unsigned integers too, and declared no order.
    let declared = matches!(order, Some(ColumnOrder::TYPE_DEFINED_ORDER(_))) && !statistics.is_min_max_deprecated();
    let unsigned = data_type.is_unsigned_integer();
    let number = |value: i128| Scalar::from_stored_integer(data_type, value).map(|_| Bound::Number(value));
    let bounds = match (statistics, data_type) {
        (Statistics::Boolean(values), _) => ends(values, |&value| Some(Bound::Number(value.into()))),
        (Statistics::Float(values), _) => float_ends(values),
        (Statistics::Double(values), _) => float_ends(values),
        // These are milliseconds, which the engine holds as days.
        (Statistics::Int64(_), DataType::Date32) => None,
        _ if unsigned && !declared => None,
        (Statistics::Int32(values), _) if unsigned => ends(values, |&value| number((value as u32).into())),
        (Statistics::Int64(values), _) if unsigned => ends(values, |&value| number((value as u64).into())),
        (Statistics::Int32(values), _) => ends(values, |&value| number(value.into())),
        (Statistics::Int64(values), _) => ends(values, |&value| number(value.into())),
        _ if !declared => None,
        (Statistics::ByteArray(values), DataType::Utf8View | DataType::BinaryView) => {
            ends(values, |value| Some(Bound::Bytes(value.data().into())))
        }
        (Statistics::FixedLenByteArray(values), _) if is_stored_as_integer(data_type) => {
            ends(values, |value| number(big_endian(value.data())?))
        }
        _ => None,
    };
    bounds.filter(|(min, max)| min <= max)
}

fn ends<T>(values: &ValueStatistics<T>, bound: impl Fn(&T) -> Option<Bound>) -> Option<(Bound, Bound)> {
    Some((bound(values.min_opt()?)?, bound(values.max_opt()?)?))
}

/// Writers leave NaN out of their bounds, and for us it is the greatest value. Some let it spoil them instead.
fn float_ends<T: Copy + Into<f64>>(values: &ValueStatistics<T>) -> Option<(Bound, Bound)> {
    let (min, max) = ends(values, |&value| Some(value.into()).filter(|value: &f64| !value.is_nan()).map(Bound::float))?;
    Some((min, if values.nan_count_opt() == Some(0) { max } else { Bound::float(f64::NAN) }))
}

fn big_endian(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first().filter(|_| bytes.len() <= 16)?;
    Some(rest.iter().fold(i128::from(*first as i8), |value, &byte| value << 8 | i128::from(byte)))
}
