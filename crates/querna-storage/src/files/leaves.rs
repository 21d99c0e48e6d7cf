//! Changes the leaves of a nested type or array, and keeps the lists, maps and structs around them.

use std::sync::Arc;

use arrow::array::{ArrayRef, make_array};
use arrow::datatypes::{DataType, Field, FieldRef};

use crate::error::Attempt;

/// The fields directly within a struct, a list or a map.
pub(crate) fn children(data_type: &DataType) -> &[FieldRef] {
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
pub(crate) fn with_leaf_fields(field: &Field, replace: &mut dyn FnMut(&Field) -> Field) -> Field {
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
pub(crate) fn with_leaf_types(data_type: &DataType, change: fn(&DataType) -> DataType) -> DataType {
    let mut retyped = |leaf: &Field| leaf.clone().with_data_type(change(leaf.data_type()));
    with_leaf_fields(&Field::new("", data_type.clone(), true), &mut retyped).data_type().clone()
}

/// An array in a type that differs from its own only in its leaves. `convert` gets each leaf that differs.
pub(crate) fn with_leaves(
    array: ArrayRef,
    to: &DataType,
    convert: fn(&ArrayRef, &DataType) -> Attempt<ArrayRef>,
) -> Attempt<ArrayRef> {
    let children = match children(to) {
        _ if array.data_type() == to => return Ok(array),
        [] => return convert(&array, to),
        children => children,
    };
    let data = array.to_data();
    let children = data.child_data().iter().zip(children);
    let children =
        children.map(|(child, to)| Ok(with_leaves(make_array(child.clone()), to.data_type(), convert)?.to_data()));
    let children = children.collect::<Attempt<_>>()?;
    Ok(make_array(data.into_builder().data_type(to.clone()).child_data(children).build()?))
}
