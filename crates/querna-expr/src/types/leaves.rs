//! Changes the leaves of a nested type or array, and keeps the lists, maps and structs around them.

use std::sync::Arc;

use arrow::array::{ArrayRef, make_array};
use arrow::datatypes::{DataType, Field, FieldRef};
use arrow::error::ArrowError;

/// The fields directly within a struct, a list or a map.
pub fn children(data_type: &DataType) -> &[FieldRef] {
    use DataType::*;
    match data_type {
        Struct(fields) => fields,
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) | Map(item, _) => {
            std::slice::from_ref(item)
        }
        _ => &[],
    }
}

/// A field with each of its leaves replaced, in order.
pub fn with_leaf_fields(field: &Field, replace: &mut dyn FnMut(&Field) -> Field) -> Field {
    use DataType::*;
    let mut within = |field: &FieldRef| Arc::new(with_leaf_fields(field, replace));
    let data_type = match field.data_type() {
        Struct(fields) if !fields.is_empty() => Struct(fields.iter().map(within).collect()),
        List(item) => List(within(item)),
        LargeList(item) => LargeList(within(item)),
        ListView(item) => ListView(within(item)),
        LargeListView(item) => LargeListView(within(item)),
        FixedSizeList(item, len) => FixedSizeList(within(item), *len),
        Map(entries, is_sorted) => Map(within(entries), *is_sorted),
        _ => return replace(field),
    };
    field.clone().with_data_type(data_type)
}

/// A type with `change` applied to each of its leaves.
pub fn with_leaf_types(data_type: &DataType, change: fn(&DataType) -> DataType) -> DataType {
    if children(data_type).is_empty() {
        return change(data_type);
    }
    let mut retyped = |leaf: &Field| leaf.clone().with_data_type(change(leaf.data_type()));
    with_leaf_fields(&Field::new("", data_type.clone(), true), &mut retyped).data_type().clone()
}

/// An array in a type that differs from its own only in its leaves. `convert` gets each leaf, in order, with its type
/// in `to`.
pub fn with_each_leaf<E: From<ArrowError>>(
    array: ArrayRef,
    to: &DataType,
    convert: &mut dyn FnMut(ArrayRef, &DataType) -> Result<ArrayRef, E>,
) -> Result<ArrayRef, E> {
    if children(to).is_empty() {
        return convert(array, to);
    }
    let (data, mut converted) = (array.to_data(), Vec::new());
    for (child, to) in data.child_data().iter().zip(children(to)) {
        converted.push(with_each_leaf(make_array(child.clone()), to.data_type(), convert)?.to_data());
    }
    Ok(make_array(data.into_builder().data_type(to.clone()).child_data(converted).build()?))
}

/// Like [`with_each_leaf`], but `convert` gets only the leaves whose types differ.
pub fn with_leaves<E: From<ArrowError>>(
    array: ArrayRef,
    to: &DataType,
    convert: fn(&ArrayRef, &DataType) -> Result<ArrayRef, E>,
) -> Result<ArrayRef, E> {
    if array.data_type() == to {
        return Ok(array);
    }
    with_each_leaf(array, to, &mut |leaf, to| if leaf.data_type() == to { Ok(leaf) } else { convert(&leaf, to) })
}

/// Whether a type holds intervals, of which equal ones may differ in their bytes.
pub fn has_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Interval(_)) || children(data_type).iter().any(|it| has_interval(it.data_type()))
}
