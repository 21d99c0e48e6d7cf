//! The names of types, and the types that mixed columns take.

use arrow::datatypes::{DataType, Field, TimeUnit};
use querna_expr::Expr;
use querna_expr::types::{self, DECIMAL_DIGITS, INTERVAL, TIME, TIMESTAMP};
use sqlparser::ast::{self, ArrayElemTypeDef, ExactNumberInfo, TimezoneInfo};

use crate::{Error, Result};

/// Each type that takes no parameters, with its names.
fn plain_types() -> [(DataType, &'static [&'static str]); 22] {
    use DataType::*;
    [
        (Boolean, &["BOOLEAN", "BOOL", "LOGICAL"]),
        (Int8, &["TINYINT", "INT1"]),
        (Int16, &["SMALLINT", "INT2", "INT16", "SHORT"]),
        (Int32, &["INTEGER", "INT", "INT4", "INT32", "SIGNED"]),
        (Int64, &["BIGINT", "INT8", "INT64", "LONG"]),
        (Decimal128(DECIMAL_DIGITS, 0), &["HUGEINT", "INT128"]),
        (UInt8, &["UTINYINT", "UINT8"]),
        (UInt16, &["USMALLINT", "UINT16"]),
        (UInt32, &["UINTEGER", "UINT32"]),
        (UInt64, &["UBIGINT", "UINT64"]),
        (Float32, &["FLOAT", "REAL", "FLOAT4"]),
        (Float64, &["DOUBLE", "FLOAT8", "DOUBLE PRECISION"]),
        (Utf8View, &["VARCHAR", "TEXT", "STRING", "CHAR", "CHARACTER", "CHARACTER VARYING", "NVARCHAR", "BPCHAR"]),
        (BinaryView, &["BLOB", "BYTEA", "BINARY", "VARBINARY"]),
        (Date32, &["DATE"]),
        (TIME, &["TIME", "TIME WITHOUT TIME ZONE"]),
        (TIMESTAMP, &["TIMESTAMP", "DATETIME", "TIMESTAMP_US"]),
        (Timestamp(TimeUnit::Second, None), &["TIMESTAMP_S"]),
        (Timestamp(TimeUnit::Millisecond, None), &["TIMESTAMP_MS"]),
        (Timestamp(TimeUnit::Nanosecond, None), &["TIMESTAMP_NS"]),
        (types::timestamp_tz(), &["TIMESTAMPTZ"]),
        (INTERVAL, &["INTERVAL"]),
    ]
}

/// The engine's type for a type as SQL spells it.
pub(crate) fn data_type(written: &ast::DataType) -> Result<DataType> {
    use ast::DataType as Sql;
    Ok(match written {
        Sql::Decimal(digits) | Sql::Numeric(digits) | Sql::Dec(digits) => decimal(digits)?,
        Sql::Float(ExactNumberInfo::Precision(25..=53)) => DataType::Float64,
        Sql::Timestamp(_, TimezoneInfo::WithTimeZone | TimezoneInfo::Tz) => types::timestamp_tz(),
        Sql::Timestamp(digits, _) => match digits {
            Some(0) => DataType::Timestamp(TimeUnit::Second, None),
            Some(1..=3) => DataType::Timestamp(TimeUnit::Millisecond, None),
            Some(4..=6) | None => TIMESTAMP,
            Some(_) => DataType::Timestamp(TimeUnit::Nanosecond, None),
        },
        Sql::Array(ArrayElemTypeDef::SquareBracket(..)) => list(written)?,
        Sql::Struct(fields, _) => {
            let field = |field: &ast::StructField| {
                let name = field.field_name.as_ref().ok_or_else(|| Error::invalid("a STRUCT's fields need names"))?;
                Ok(Field::new(&name.value, data_type(&field.field_type)?, true))
            };
            DataType::Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
        _ => {
            // Lengths, as in VARCHAR(10), mean nothing.
            let name = written.to_string().to_ascii_uppercase();
            let name = name.split('(').next().unwrap_or_default().trim_matches('"');
            match plain_types().into_iter().find(|(_, names)| names.contains(&name)) {
                Some((data_type, _)) => data_type,
                None if matches!(written, Sql::Custom(..)) => {
                    return Err(Error::unknown("type", name, plain_types().iter().flat_map(|(_, names)| *names)));
                }
                None => return Err(Error::unsupported(format!("the type {name}"))),
            }
        }
    })
}

/// The parser builds `INTEGER[][]...` in a loop, so its depth is not yet bounded.
fn list(mut written: &ast::DataType) -> Result<DataType> {
    const MOST_LEVELS: usize = 32;
    let mut levels = 0;
    while let ast::DataType::Array(ArrayElemTypeDef::SquareBracket(item, _)) = written {
        (written, levels) = (item, levels + 1);
    }
    if levels > MOST_LEVELS {
        return Err(Error::too_large("a list type is nested too deeply", MOST_LEVELS));
    }
    Ok((0..levels).fold(data_type(written)?, |item, _| types::list(item)))
}

fn decimal(digits: &ExactNumberInfo) -> Result<DataType> {
    let (precision, scale) = match *digits {
        ExactNumberInfo::None => (18, 3),
        ExactNumberInfo::Precision(precision) => (precision, 0),
        ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
    };
    if !(1..=DECIMAL_DIGITS.into()).contains(&precision) || !(0..=precision as i64).contains(&scale) {
        return Err(Error::invalid("a DECIMAL has 1 to 38 digits, and a scale from 0 to that number"));
    }
    Ok(types::decimal(precision as u8, scale as i8))
}

/// The type of a column of a set operation. Anything can be mixed with text.
pub(super) fn of_union<'a>(mut parts: impl Iterator<Item = &'a DataType> + Clone) -> Result<DataType> {
    if parts.clone().any(|part| *part == DataType::Utf8View) {
        return Ok(DataType::Utf8View);
    }
    parts.try_fold(DataType::Null, |so_far, part| {
        types::common(&so_far, part).ok_or_else(|| {
            let (a, b) = (types::sql_name(&so_far), types::sql_name(part));
            Error::invalid(format!("cannot mix {a} and {b} in one column; cast one of them"))
        })
    })
}

/// The type of a column of `VALUES`. Text literals give way to the other values.
pub(super) fn of_values<'a>(values: impl Iterator<Item = &'a Expr> + Clone) -> Result<DataType> {
    let is_text = |value: &Expr| value.as_literal().is_some_and(|value| value.as_str().is_some());
    match of_union(values.clone().filter(|value| !is_text(value)).map(|value| &value.data_type))? {
        DataType::Null if values.into_iter().any(is_text) => Ok(DataType::Utf8View),
        data_type => Ok(data_type),
    }
}
