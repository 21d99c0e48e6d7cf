//! Changes the leaves of a nested type or array, and keeps the lists, maps and structs around them.

use std::sync::Arc;

use arrow::array::{ArrayRef, make_array};
use arrow::datatypes::{DataType, FieldRef};

use crate::error::Attempt;

/// A type with `change` applied to each of its leaves.
pub(crate) fn with_leaf_types(data_type: &DataType, change: fn(&DataType) -> DataType) -> DataType {
    use DataType::*;
    let inner =
        |field: &FieldRef| Arc::new(field.as_ref().clone().with_data_type(with_leaf_types(field.data_type(), change)));
    match data_type {
        List(item) => List(inner(item)),
        LargeList(item) => LargeList(inner(item)),
        FixedSizeList(item, len) => FixedSizeList(inner(item), *len),
        Map(entries, is_sorted) => Map(inner(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        leaf => change(leaf),
    }
}

/// An array in a type that differs from its own only in its leaves. `convert` gets each leaf that differs.
pub(crate) fn with_leaves(
    array: ArrayRef,
    to: &DataType,
    convert: fn(&ArrayRef, &DataType) -> Attempt<ArrayRef>,
) -> Attempt<ArrayRef> {
    use DataType::*;
    let children = match to {
        _ if array.data_type() == to => return Ok(array),
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => std::slice::from_ref(item),
        Struct(fields) => fields,
        _ => return convert(&array, to),
    };
    let data = array.to_data();
    let children = data.child_data().iter().zip(children);
    let children =
        children.map(|(child, to)| Ok(with_leaves(make_array(child.clone()), to.data_type(), convert)?.to_data()));
    let children = children.collect::<Attempt<_>>()?;
    Ok(make_array(data.into_builder().data_type(to.clone()).child_data(children).build()?))
}
