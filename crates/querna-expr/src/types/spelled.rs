//! The types that are numbers inside the engine and text outside it: ENUM and TIME WITH TIME ZONE.
//!
//! Their numbers mean nothing to another reader. So they leave as text, on a field whose mark brings them back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray};
use arrow::compute::cast as arrow_cast;
use arrow::datatypes::{ArrowDictionaryKeyType, DataType, Field, UInt8Type, UInt16Type, UInt32Type};

use super::Type;
use super::field::{POLARS_LABELS, spelled_type};
use super::leaves::{with_each_leaf, with_leaf_fields};
use crate::cast::cast;
use crate::{Column, Result, gather};

/// A field with plain text for each such type, at any depth, as files hold them.
pub fn text_field(field: &Field) -> Field {
    with_leaf_fields(field, &mut |leaf| match spelled_type(leaf) {
        Some(own) => leaf.clone().with_data_type(DataType::Utf8).with_metadata(marks(leaf, &own)),
        None => leaf.clone(),
    })
}

/// The same, but for an ENUM an ordered dictionary of all its labels, as results hold them.
pub(super) fn result_field(field: &Field) -> Field {
    with_leaf_fields(field, &mut |leaf| match spelled_type(leaf) {
        Some(Type::Enum(labels)) => {
            let dictionary = DataType::Dictionary(labels.code_type().physical().into(), DataType::Utf8.into());
            let mut leaf = leaf.clone().with_data_type(dictionary).with_dict_is_ordered(true);
            leaf.metadata_mut().extend([(POLARS_LABELS, labels.encoded())]);
            leaf
        }
        Some(_) => leaf.clone().with_data_type(DataType::Utf8),
        None => leaf.clone(),
    })
}

/// Polars' mark is for dictionaries only.
fn marks(leaf: &Field, own: &Type) -> super::Attributes {
    let mut marked = own.field("");
    marked.metadata_mut().extend(leaf.metadata().iter().filter(|(key, _)| *key != POLARS_LABELS));
    marked.metadata().clone()
}

/// Marks an ordered dictionary of text, such as a categorical of pandas, as the ENUM of these entries.
pub fn categorical_field(field: &Field, entries: &dyn Array) -> Option<Field> {
    let entries = arrow_cast(entries, &DataType::Utf8View).ok().filter(|entries| entries.null_count() == 0)?;
    let own = Type::enumeration(entries.as_string_view().iter().flatten()).ok()?;
    Some(field.clone().with_metadata(marks(field, &own)))
}

/// Whether a field is an ordered dictionary of text, whose labels only its values can tell.
pub fn is_categorical(field: &Field) -> bool {
    field.dict_is_ordered() == Some(true) && Type::of(field) == Type::Text
}

/// An array with each value of such a type, at any depth, in the form that `to` has for it.
pub fn respelled(array: ArrayRef, to: &Field) -> Result<ArrayRef> {
    if array.data_type() == to.data_type() {
        return Ok(array);
    }
    let mut wanted = Vec::new();
    with_leaf_fields(to, &mut |leaf| {
        wanted.push(spelled_type(leaf).map(|own| (own, leaf.clone())));
        leaf.clone()
    });
    if wanted.iter().all(Option::is_none) {
        return Ok(array);
    }
    let mut leaves = wanted.iter();
    let changed = with_leaf_fields(&Field::new("", array.data_type().clone(), true), &mut |leaf| match leaves.next() {
        Some(Some((_, to))) => to.clone().with_name(leaf.name()).with_nullable(leaf.is_nullable()),
        _ => leaf.clone(),
    });
    let mut leaves = wanted.iter();
    with_each_leaf(array, changed.data_type(), &mut |leaf, to| match leaves.next() {
        Some(Some((own, _))) if leaf.data_type() != to => written(&read(&leaf, own)?, own, to),
        _ => Ok(leaf),
    })
}

fn read(array: &ArrayRef, own: &Type) -> Result<ArrayRef> {
    if *array.data_type() == own.physical() {
        return Ok(array.clone());
    }
    let texts = Column::import(array)?;
    // An entry that is no such value is a fault only if a row has it.
    if let Column::Dictionary { codes, entries } = &texts
        && let Ok(entries) = cast(entries, &Type::Text, own, false)
    {
        return gather::array(&entries, codes);
    }
    cast(&texts.to_array()?, &Type::Text, own, false)
}

fn written(array: &ArrayRef, own: &Type, to: &DataType) -> Result<ArrayRef> {
    fn dictionary<K: ArrowDictionaryKeyType>(codes: &ArrayRef, labels: &ArrayRef) -> Result<ArrayRef> {
        let entries = arrow_cast(labels, &DataType::Utf8)?;
        Ok(Arc::new(DictionaryArray::<K>::try_new(codes.as_primitive().clone(), entries)?))
    }
    let spelled = match (own, to) {
        _ if array.data_type() == to => return Ok(array.clone()),
        (Type::Enum(labels), DataType::Dictionary(..)) => match labels.code_type() {
            Type::UInt8 => dictionary::<UInt8Type>(array, labels.texts())?,
            Type::UInt16 => dictionary::<UInt16Type>(array, labels.texts())?,
            _ => dictionary::<UInt32Type>(array, labels.texts())?,
        },
        _ => cast(array, own, &Type::Text, false)?,
    };
    Ok(arrow_cast(&spelled, to)?)
}
