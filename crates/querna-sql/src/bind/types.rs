//! The names of types, and the types that mixed columns take.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::AsArray;
use querna_expr::types::leaves::children;
use querna_expr::{Expr, Type};
use querna_parser::tree::{self, ExprKind, Ident, Literal, Object, TypeKind};

use super::{Binder, named};
use crate::error::At;
use crate::{Defined, Error, Result};

/// The most lists inside one another.
const MOST_LEVELS: usize = 32;

/// The most items in an array, with those of the arrays inside it.
const MOST_IN_ARRAY: usize = 100_000;

/// The most fields and items, at any depth, in the type of `CREATE TYPE`.
const MOST_IN_NAMED_TYPE: usize = 10_000;

/// The types of DuckDB that the engine lacks. Any other name that it does not know is a mistake.
const OTHER_TYPES: [&str; 6] = ["BIGNUM", "GEOMETRY", "INET", "TYPE", "VARIANT", "VARINT"];

impl Binder<'_> {
    /// The engine's type for a type as SQL spells it.
    pub(crate) fn data_type(&self, written: &tree::TypeName) -> Result<Type> {
        self.within_levels(written, MOST_LEVELS)
    }

    fn within_levels(&self, written: &tree::TypeName, levels: usize) -> Result<Type> {
        let inner = |inner| match levels.checked_sub(1) {
            Some(levels) => self.within_levels(inner, levels),
            None => Err(Error::too_large("a list type is nested too deeply", MOST_LEVELS)),
        };
        let fields = |fields: &[(Ident, tree::TypeName)]| -> Result<Vec<_>> {
            fields
                .iter()
                .map(|(name, written)| Ok(Arc::new(self.within_levels(written, levels)?.field(&name.value))))
                .collect()
        };
        match &written.kind {
            TypeKind::Named(name, modifiers) => self.named_type(name, modifiers),
            TypeKind::List(item) => inner(item).map(|item| Type::list(&item)),
            TypeKind::Array(item, length) => inner(item).and_then(|item| array(&item, length)),
            TypeKind::Struct(written) => fields(written).and_then(|fields| Ok(Type::structure(fields.into())?)),
            TypeKind::Union(written) => fields(written).and_then(|members| Ok(Type::union(&members)?)),
            TypeKind::Tuple(items) => items.iter().map(inner).collect::<Result<Vec<_>>>().map(Type::tuple),
            TypeKind::Map(parts) => match &parts[..] {
                [key, value] => inner(key).and_then(|key| Ok(Type::map(&key, &inner(value)?))),
                _ => Err(Error::invalid("MAP takes the type of its keys and that of its values")),
            },
            TypeKind::Collated(..) => Err(Error::unsupported("COLLATE within a type")),
        }
        .at(written.span)
    }

    pub(super) fn named_type(&self, name: &tree::Name, modifiers: &[tree::ParsedExpr]) -> Result<Type> {
        match self.environment().find(Object::Type, name, self.home.as_deref()) {
            Some((_, Defined::Type(data_type))) if modifiers.is_empty() => Ok(data_type.clone()),
            Some(_) => Err(Error::invalid(format!("the type {name} takes nothing in brackets"))),
            None => built_in(&name.last, modifiers),
        }
    }

    /// The type of `CREATE TYPE`. Names for names could otherwise nest without bound.
    pub(crate) fn type_to_name(&self, written: &tree::TypeName) -> Result<Type> {
        let data_type = self.data_type(written)?;
        let (mut level, mut parts) = (vec![data_type.physical()], 0);
        for _ in 0..=MOST_LEVELS {
            level = level.iter().flat_map(children).map(|field| field.data_type().clone()).collect();
            parts += level.len();
            if parts > MOST_IN_NAMED_TYPE {
                return Err(Error::too_large("a named type has too many parts", MOST_IN_NAMED_TYPE).at(written.span));
            } else if level.is_empty() {
                return Ok(data_type);
            }
        }
        Err(Error::too_large("a named type is nested too deeply", MOST_LEVELS).at(written.span))
    }

    /// `ENUM (query)`: the distinct texts of the one column, in the order in which they come.
    pub(crate) fn enum_of_rows(&mut self, query: &tree::ParsedQuery) -> Result<Type> {
        let rows = self.query(query)?;
        let [column] = &rows.output()[..] else { return Err(Error::invalid("the query of an ENUM needs one column")) };
        let texts = rows.project(vec![named("label", Expr::column(column).cast(Type::Text)?)]);
        let batches = self.run_now(texts, "CREATE TYPE")?;
        let arrays = batches.iter().map(|batch| batch.columns[0].to_array()).collect::<Result<Vec<_>, _>>()?;
        let labels = arrays.iter().flat_map(|array| array.as_string_view()).flatten();
        let mut seen = HashSet::new();
        Ok(Type::enumeration(labels.filter(|&label| seen.insert(label)))?)
    }
}

pub(crate) fn is_built_in_type(name: &str) -> bool {
    Type::named(&name.to_ascii_uppercase(), &[]).is_ok_and(|found| found.is_some())
}

fn array(item: &Type, length: &tree::ParsedExpr) -> Result<Type> {
    let length = length.as_number().and_then(|digits| digits.parse::<i32>().ok()).filter(|&length| length > 0);
    let length = length.ok_or_else(|| Error::invalid("the length of an array is a positive whole number"))?;
    if width(item).saturating_mul(length as usize) > MOST_IN_ARRAY {
        return Err(Error::too_large("an array type has too many items", MOST_IN_ARRAY));
    }
    Ok(Type::array(item, length))
}

/// How many values a row has room for, even if it is NULL.
fn width(data_type: &Type) -> usize {
    match data_type {
        Type::FixedSizeList(item, length) => width(&Type::of(item)) * *length as usize,
        Type::Struct(fields) | Type::Union(fields) => fields.iter().map(|field| width(&Type::of(field))).sum(),
        _ => 1,
    }
}

fn enumeration(labels: &[tree::ParsedExpr]) -> Result<Type> {
    let labels = labels.iter().map(|label| match &label.kind {
        ExprKind::Literal(Literal::Text(text)) => Ok(text.as_str()),
        _ => Err(Error::invalid("a label of an ENUM is text in single quotes").at(label.span)),
    });
    Ok(Type::enumeration(labels.collect::<Result<Vec<_>>>()?)?)
}

fn built_in(name: &Ident, modifiers: &[tree::ParsedExpr]) -> Result<Type> {
    let name = name.value.to_ascii_uppercase();
    if name == "ENUM" {
        return enumeration(modifiers);
    }
    let numbers: Option<Vec<i64>> = modifiers.iter().map(|modifier| modifier.as_number()?.parse().ok()).collect();
    match Type::named(&name, numbers.as_deref().unwrap_or_default())? {
        Some(_) if numbers.is_none() => Err(Error::invalid(format!("the brackets after {name} take whole numbers"))),
        Some(data_type) => Ok(data_type),
        None if OTHER_TYPES.contains(&name.as_str()) => Err(Error::unsupported(format!("the type {name}"))),
        None => Err(Error::unknown("type", &name, Type::names())),
    }
}

/// The type of a column of a set operation. Anything can be mixed with text.
pub(super) fn of_union<'a>(mut parts: impl Iterator<Item = &'a Type> + Clone) -> Result<Type> {
    if parts.clone().any(|part| *part == Type::Text) {
        return Ok(Type::Text);
    }
    parts.try_fold(Type::Null, |so_far, part| {
        so_far
            .mixed(part)
            .ok_or_else(|| Error::invalid(format!("cannot mix {so_far} and {part} in one column; cast one of them")))
    })
}

/// The type of a column of `VALUES`. Text literals give way to the other values.
pub(super) fn of_values<'a>(values: impl Iterator<Item = &'a Expr> + Clone) -> Result<Type> {
    let is_text = |value: &Expr| value.as_literal().is_some_and(|value| value.as_str().is_some());
    match of_union(values.clone().filter(|value| !is_text(value)).map(|value| &value.data_type))? {
        Type::Null | Type::Enum(_) if values.clone().any(is_text) => Ok(Type::Text),
        data_type => Ok(data_type),
    }
}
