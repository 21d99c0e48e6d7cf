//! `COLLATE` on expressions and columns, and the grouping of text that has a collation.

use querna_expr::{Aggregate, Attributes, Collation, Expr, Symbol, Type};
use querna_parser::tree::{self, ConstraintKind, TypeKind};
use querna_plan::Plan;

use super::pass;
use crate::error::At;
use crate::{Error, Result};

pub(super) fn named(name: &tree::Name) -> Result<Collation> {
    let parts: Vec<_> = name.qualifiers.iter().chain([&name.last]).map(|part| part.value.as_str()).collect();
    parts.join(".").parse::<Collation>().at(name.span())
}

/// A column's type without any `COLLATE`.
pub(crate) fn plain_type(written: &tree::TypeName) -> &tree::TypeName {
    if let TypeKind::Collated(plain, _) = &written.kind { plain } else { written }
}

/// The symbol of a column of this type, with the collation that its definition gives it.
pub(crate) fn column(definition: &tree::ColumnDefinition, data_type: Type) -> Result<Symbol> {
    let of_type = definition.data_type.iter().filter_map(|written| match &written.kind {
        TypeKind::Collated(_, name) => Some(name),
        _ => None,
    });
    let constraints = definition.constraints.iter().filter_map(|constraint| match &constraint.kind {
        ConstraintKind::Collate(name) => Some(name),
        _ => None,
    });
    let collation = match of_type.chain(constraints).last() {
        Some(name) if data_type != Type::Text => {
            return Err(Error::invalid("only VARCHAR has a collation").at(name.span()));
        }
        Some(name) => named(name)?,
        None => Collation::default(),
    };
    Ok(Symbol::with_attributes(&definition.name.last.value, data_type, collation.among(Attributes::default())))
}

pub(super) fn is_collated(value: &Expr) -> bool {
    !value.collation().is_binary()
}

/// One row of each group of rows that are equal in `keys`. It gives the new symbols of those columns and of `others`.
pub(super) fn distinct(plan: Plan, keys: &[Symbol], others: &[Symbol]) -> Result<(Plan, Vec<Symbol>)> {
    let (mut groups, mut firsts, mut columns) = (Vec::new(), Vec::new(), Vec::new());
    for (position, column) in keys.iter().chain(others).enumerate() {
        let (value, is_key) = (Expr::column(column), position < keys.len());
        if is_key && !is_collated(&value) {
            groups.extend(pass(std::slice::from_ref(column)));
            columns.push(column.clone());
            continue;
        } else if is_key {
            groups.push(super::named(column.name(), value.clone().collation_key()?));
        }
        columns.push(column.fresh());
        firsts.push((columns[position].clone(), Aggregate::first(value)));
    }
    Ok((plan.aggregate(groups, firsts), columns))
}
