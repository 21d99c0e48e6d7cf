//! Compacts arrays that have children, by dropping or erasing the children's rows that no value reaches.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, FixedSizeListArray, GenericListArray, GenericListViewArray, MapArray,
    OffsetSizeTrait, PrimitiveArray, RunArray, StructArray, UInt64Array, UnionArray, downcast_dictionary_array,
    downcast_run_array, make_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::compute::take;
use arrow::datatypes::{ArrowDictionaryKeyType, ArrowNativeType, DataType, FieldRef, RunEndIndexType, UnionFields};

use super::{Rows, beneath, kept_items};
use crate::Result;

pub(super) fn compact(array: &ArrayRef, rows: &Rows) -> Result<ArrayRef> {
    let values = array.as_ref();
    match array.data_type() {
        DataType::Struct(_) => structs(array.as_struct(), rows),
        DataType::List(item) => lists(array.as_list::<i32>(), item, rows),
        DataType::LargeList(item) => lists(array.as_list::<i64>(), item, rows),
        DataType::ListView(item) => list_views(array.as_list_view::<i32>(), item, rows),
        DataType::LargeListView(item) => list_views(array.as_list_view::<i64>(), item, rows),
        DataType::FixedSizeList(item, _) => fixed_lists(array.as_fixed_size_list(), item, rows),
        DataType::Map(entry, is_sorted) => maps(array.as_map(), entry, *is_sorted, rows),
        DataType::Union(fields, _) => unions(array.as_union(), fields, rows),
        DataType::Dictionary(..) => {
            downcast_dictionary_array!(values => dictionary(values, rows), _ => Ok(array.clone()))
        }
        DataType::RunEndEncoded(..) => downcast_run_array!(values => runs(values, rows), _ => Ok(array.clone())),
        // Only the type NULL is left, which has no buffers.
        _ => Ok(array.clone()),
    }
}

/// These rows of a child, or NULL for `None`, compacted.
fn picked(child: &ArrayRef, rows: impl IntoIterator<Item = Option<usize>>) -> Result<ArrayRef> {
    let rows = UInt64Array::from_iter(rows.into_iter().map(|row| row.map(|row| row as u64)));
    super::array(&take(child, &rows, None)?)
}

/// These stretches of a child, one after another, compacted.
fn joined(child: &ArrayRef, stretches: Vec<Range<usize>>) -> Result<ArrayRef> {
    match &stretches[..] {
        [only] => super::array(&child.slice(only.start, only.len())),
        _ => picked(child, stretches.into_iter().flatten().map(Some)),
    }
}

fn structs(array: &StructArray, rows: &Rows) -> Result<ArrayRef> {
    let children = array.fields().iter().zip(array.columns());
    let children = children.map(|(field, child)| beneath(child, rows.kept.as_ref(), field.is_nullable()));
    let (fields, children) = (array.fields().clone(), children.collect::<Result<_>>()?);
    Ok(Arc::new(StructArray::try_new_with_length(fields, children, rows.nulls.clone(), array.len())?))
}

fn lists<O: OffsetSizeTrait>(array: &GenericListArray<O>, item: &FieldRef, rows: &Rows) -> Result<ArrayRef> {
    let (offsets, stretches) = kept_items(array.offsets(), rows);
    let items = joined(array.values(), stretches)?;
    Ok(Arc::new(GenericListArray::try_new(item.clone(), offsets, items, rows.nulls.clone())?))
}

fn maps(array: &MapArray, entry: &FieldRef, is_sorted: bool, rows: &Rows) -> Result<ArrayRef> {
    let (offsets, stretches) = kept_items(array.offsets(), rows);
    let entries = joined(&(Arc::new(array.entries().clone()) as ArrayRef), stretches)?;
    Ok(Arc::new(MapArray::try_new(entry.clone(), offsets, entries.as_struct().clone(), rows.nulls.clone(), is_sorted)?))
}

fn list_views<O: OffsetSizeTrait>(array: &GenericListViewArray<O>, item: &FieldRef, rows: &Rows) -> Result<ArrayRef> {
    let stretch = |row| {
        let start = array.value_offset(row).as_usize();
        if rows.keeps(row) { start..start + array.value_size(row).as_usize() } else { 0..0 }
    };
    let stretches: Vec<_> = (0..array.len()).map(stretch).collect();
    let offsets = OffsetBuffer::<O>::from_lengths(stretches.iter().map(Range::len));
    let (starts, sizes) = (offsets.inner().slice(0, array.len()), offsets.lengths().map(O::usize_as).collect());
    let items = joined(array.values(), stretches)?;
    Ok(Arc::new(GenericListViewArray::try_new(item.clone(), starts, sizes, items, rows.nulls.clone())?))
}

fn fixed_lists(array: &FixedSizeListArray, item: &FieldRef, rows: &Rows) -> Result<ArrayRef> {
    let size = array.value_length();
    let parents = rows.kept.as_ref().map(|kept| kept.expand(size as usize));
    let items = beneath(&array.values().slice(0, array.len() * size as usize), parents.as_ref(), item.is_nullable())?;
    Ok(Arc::new(FixedSizeListArray::try_new_with_length(item.clone(), size, items, rows.nulls.clone(), array.len())?))
}

/// A union has no NULLs of its own, so a row that is not kept becomes an erased value of the first member.
fn unions(array: &UnionArray, fields: &UnionFields, rows: &Rows) -> Result<ArrayRef> {
    let first_id = fields.iter().next().map_or(0, |(id, _)| id);
    let id_of = |row| if rows.keeps(row) { array.type_id(row) } else { first_id };
    let ids: ScalarBuffer<i8> = (0..array.len()).map(id_of).collect();
    let mut offsets = array.offsets().map(|_| vec![0; array.len()]);
    let mut children = Vec::new();
    for (id, field) in fields.iter() {
        children.push(if let Some(offsets) = &mut offsets {
            let own_rows: Vec<_> = (0..array.len()).filter(|&row| ids[row] == id).collect();
            own_rows.iter().zip(0..).for_each(|(&row, offset)| offsets[row] = offset);
            picked(array.child(id), own_rows.into_iter().map(|row| rows.keeps(row).then(|| array.value_offset(row))))?
        } else {
            let reached = NullBuffer::from_iter((0..array.len()).map(|row| rows.keeps(row) && ids[row] == id));
            beneath(array.child(id), Some(&reached), field.is_nullable())?
        });
    }
    Ok(Arc::new(UnionArray::try_new(fields.clone(), ids, offsets.map(Into::into), children)?))
}

fn dictionary<K: ArrowDictionaryKeyType>(array: &DictionaryArray<K>, rows: &Rows) -> Result<ArrayRef> {
    let key_of = |row| rows.keeps(row).then(|| array.keys().value(row).as_usize());
    let mut used: Vec<_> = (0..array.len()).filter_map(key_of).collect();
    used.sort_unstable();
    used.dedup();
    let new_key = |row| key_of(row).map_or(0, |key| used.partition_point(|&entry| entry < key));
    let keys = (0..array.len()).map(new_key).map(K::Native::usize_as).collect();
    // With no entry to point at, even a key that was not to be NULL must be.
    let nulls = if used.is_empty() { &rows.kept } else { &rows.nulls };
    let entries = picked(array.values(), used.into_iter().map(Some))?;
    Ok(Arc::new(DictionaryArray::try_new(PrimitiveArray::<K>::new(keys, nulls.clone()), entries)?))
}

fn runs<R: RunEndIndexType>(array: &RunArray<R>, rows: &Rows) -> Result<ArrayRef> {
    let value_of = |row| rows.keeps(row).then(|| array.get_physical_index(row));
    let is_last_of_run = |&row: &usize| row + 1 == array.len() || value_of(row) != value_of(row + 1);
    let last_rows: Vec<_> = (0..array.len()).filter(is_last_of_run).collect();
    let ends = PrimitiveArray::<R>::from_iter_values(last_rows.iter().map(|row| R::Native::usize_as(row + 1)));
    let values = picked(array.values(), last_rows.into_iter().map(value_of))?;
    let data = array.to_data().into_builder().offset(0).child_data(vec![ends.into_data(), values.into_data()]);
    Ok(make_array(data.build()?))
}
