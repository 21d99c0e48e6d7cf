//! The columns of several files as those of one table.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use querna_expr::{Symbol, Type};

use super::names::{Matching, Namesakes, has_clashes, item, with_item};
use super::widen::widened;
use crate::{Failure, Result};

/// What two fields of one name and different types become.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Types {
    Widen,
    KeepFirst,
}

/// A field whose two types no type holds.
struct Conflict {
    /// The names that lead to it, from the inside out.
    names: Vec<String>,
    types: [String; 2],
}

/// Every column that one of the files has, in order of first appearance, with a type that holds it for all.
pub fn unite<'a>(files: impl Iterator<Item = (&'a Path, &'a Fields)> + Clone) -> Result<Fields> {
    let add_all = |union: Fields| -> Result<Fields> {
        let (mut union, mut namesakes) = (union.to_vec(), Namesakes::default());
        union.iter().enumerate().for_each(|(position, field)| namesakes.add(field, position));
        // How many of the differing files have had a namesake of each column.
        let (mut counts, mut differing, mut last) = (vec![0; union.len()], 0, None);
        for (path, fields) in files.clone().filter(|(_, fields)| last.replace(*fields) != Some(*fields)) {
            let mut positions = namesakes.of(fields);
            let known = positions.iter().map(|&position| union[position].clone()).collect();
            let merged = merge_fields(&known, fields, Types::Widen).map_err(|it| it.failure().reading(path))?;
            for field in &merged[known.len()..] {
                namesakes.add(field, union.len());
                positions.push(union.len());
                union.push(field.clone());
            }
            counts.resize(union.len(), 0);
            for (position, field) in positions.into_iter().zip(&merged) {
                (union[position], counts[position]) = (field.clone(), counts[position] + 1);
            }
            differing += 1;
        }
        let finished = |(field, count)| if count < differing { nullable(&field) } else { field };
        Ok(union.into_iter().zip(counts).map(finished).collect())
    };
    let union = add_all(Fields::empty())?;
    // Once a file has both `p` and `P`, the `P` of an earlier file is no longer taken for `p`.
    if has_clashes(&union) { add_all(union) } else { Ok(union) }
}

/// `fields`, and at any depth those of `other` that it lacks.
pub(crate) fn supplemented(fields: &Fields, other: &Fields) -> Fields {
    merge_fields(fields, other, Types::KeepFirst).unwrap_or_else(|_| fields.clone())
}

fn merge_fields(known: &Fields, new: &Fields, types: Types) -> Result<Fields, Conflict> {
    if known == new {
        return Ok(known.clone());
    }
    let (mut merged, mut is_known) = (Vec::<FieldRef>::new(), vec![false; new.len()]);
    for (field, position) in known.iter().zip(Matching::ByName.positions(new, known)) {
        let Some(position) = position else {
            merged.push(nullable(field));
            continue;
        };
        is_known[position] = true;
        let within = |mut conflict: Conflict| {
            conflict.names.push(field.name().clone());
            conflict
        };
        merged.push(Arc::new(merge(field, &new[position], types).map_err(within)?));
    }
    merged.extend(new.iter().zip(is_known).filter(|(_, is_known)| !is_known).map(|(field, _)| nullable(field)));
    Ok(merged.into())
}

fn nullable(field: &FieldRef) -> FieldRef {
    if field.is_nullable() { field.clone() } else { Arc::new(field.as_ref().clone().with_nullable(true)) }
}

fn merge(known: &Field, new: &Field, types: Types) -> Result<Field, Conflict> {
    use DataType::*;
    let (a, b) = (known.data_type(), new.data_type());
    let data_type = match (a, b, item(a).zip(item(b))) {
        (Null, ..) => return Ok(new.clone().with_name(known.name()).with_nullable(true)),
        (_, Null, _) => return Ok(known.clone().with_nullable(true)),
        _ if a == b && Type::of(known) == Type::of(new) => a.clone(),
        (Struct(a), Struct(b), _) => Struct(merge_fields(a, b, types)?),
        (Map(..), Map(..), Some((a, b))) => Map(Arc::new(merge_entries(a, b, types)?), false),
        (.., Some((a_item, b_item))) if !matches!(a, Map(..)) && !matches!(b, Map(..)) => {
            let is_same_kind = with_item(b, a_item.as_ref().clone()) == *a;
            let item = merge(a_item, b_item, types)?;
            if is_same_kind { with_item(a, item) } else { List(Arc::new(item)) }
        }
        _ if types == Types::KeepFirst => a.clone(),
        _ => {
            let wider = widened(&Type::of(known), &Type::of(new)).ok_or_else(|| Conflict::of(known, new))?;
            let mut field = wider.field(known.name()).with_nullable(known.is_nullable() || new.is_nullable());
            field.metadata_mut().extend(Symbol::of(known).attributes());
            return Ok(field);
        }
    };
    Ok(known.clone().with_data_type(data_type).with_nullable(known.is_nullable() || new.is_nullable()))
}

/// Writers differ in what they call a map's keys and values.
fn merge_entries(known: &Field, new: &Field, types: Types) -> Result<Field, Conflict> {
    let (DataType::Struct(a), DataType::Struct(b)) = (known.data_type(), new.data_type()) else {
        return Err(Conflict::of(known, new));
    };
    let pair = a.iter().zip(b).map(|(a, b)| merge(a, b, types)).collect::<Result<Fields, _>>()?;
    Ok(known.clone().with_data_type(DataType::Struct(pair)))
}

impl Conflict {
    fn of(known: &Field, new: &Field) -> Self {
        Self { names: Vec::new(), types: [known, new].map(|field| Type::of(field).to_string()) }
    }

    fn failure(mut self) -> Failure {
        self.names.reverse();
        let (name, [before, here]) = (self.names.join("."), self.types);
        Failure::invalid(format!(
            "the column {name:?} is {here} here, but {before} in an earlier file, and no type holds both"
        ))
    }
}
