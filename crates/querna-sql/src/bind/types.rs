//! The names of types, and the types that mixed columns take.

use querna_expr::{Expr, Type};
use sqlparser::ast::{self, ArrayElemTypeDef, TimezoneInfo};

use crate::{Error, Result};

/// The engine's type for a type as SQL spells it.
pub(crate) fn data_type(written: &ast::DataType) -> Result<Type> {
    use ast::DataType as Sql;
    Ok(match written {
        Sql::Timestamp(_, TimezoneInfo::WithTimeZone | TimezoneInfo::Tz) => Type::timestamp_tz(),
        Sql::Array(ArrayElemTypeDef::SquareBracket(..)) => list(written)?,
        Sql::Struct(fields, _) => {
            let field = |field: &ast::StructField| {
                let name = field.field_name.as_ref().ok_or_else(|| Error::invalid("a STRUCT's fields need names"))?;
                Ok(data_type(&field.field_type)?.field(&name.value))
            };
            Type::Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
        _ => {
            let spelled = written.to_string().to_ascii_uppercase();
            let (name, modifiers) = spelled.split_once('(').unwrap_or((&spelled, ""));
            let modifiers: Vec<_> =
                modifiers.split([',', ')']).map_while(|number| number.trim().parse().ok()).collect();
            let name = name.trim_matches('"');
            match Type::named(name, &modifiers)? {
                Some(data_type) => data_type,
                None if matches!(written, Sql::Custom(..)) => {
                    return Err(Error::unknown("type", name, Type::names()));
                }
                None => return Err(Error::unsupported(format!("the type {name}"))),
            }
        }
    })
}

/// The parser builds `INTEGER[][]...` in a loop, so its depth is not yet bounded.
fn list(mut written: &ast::DataType) -> Result<Type> {
    const MOST_LEVELS: usize = 32;
    let mut levels = 0;
    while let ast::DataType::Array(ArrayElemTypeDef::SquareBracket(item, _)) = written {
        (written, levels) = (item, levels + 1);
    }
    if levels > MOST_LEVELS {
        return Err(Error::too_large("a list type is nested too deeply", MOST_LEVELS));
    }
    Ok((0..levels).fold(data_type(written)?, |item, _| Type::list(&item)))
}

/// The type of a column of a set operation. Anything can be mixed with text.
pub(super) fn of_union<'a>(mut parts: impl Iterator<Item = &'a Type> + Clone) -> Result<Type> {
    if parts.clone().any(|part| *part == Type::Text) {
        return Ok(Type::Text);
    }
    parts.try_fold(Type::Null, |so_far, part| {
        so_far
            .common(part)
            .ok_or_else(|| Error::invalid(format!("cannot mix {so_far} and {part} in one column; cast one of them")))
    })
}

/// The type of a column of `VALUES`. Text literals give way to the other values.
pub(super) fn of_values<'a>(values: impl Iterator<Item = &'a Expr> + Clone) -> Result<Type> {
    let is_text = |value: &Expr| value.as_literal().is_some_and(|value| value.as_str().is_some());
    match of_union(values.clone().filter(|value| !is_text(value)).map(|value| &value.data_type))? {
        Type::Null if values.into_iter().any(is_text) => Ok(Type::Text),
        data_type => Ok(data_type),
    }
}
