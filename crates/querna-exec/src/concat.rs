//! Joins the parts of a column into one, on all threads.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ByteView, GenericByteViewArray, MAX_INLINE_VIEW_LEN, new_empty_array, new_null_array,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, BinaryViewType, ByteViewType, DataType, StringViewType};
use hashbrown::HashMap;
use querna_expr::types::{from_storage, storage};
use querna_expr::{Batch, Column, with_integer_storage};
use querna_source::{Result, Workers};

use crate::parallel_vec;

/// Below this, waking another thread costs more than the copy. Measured on TPC-H in memory: an eighth of it is no
/// faster, and 4,096 is 30% slower.
const PARALLEL_ROWS: usize = 1 << 17;

/// Up to this many rows, one thread joins the parts of all columns. Measured on TPC-H in memory: a quarter of it and
/// four times it are within 1%.
pub(crate) const FEW_ROWS: usize = 1 << 12;

/// The rows of all `parts`. Parts that share one dictionary stay encoded.
pub(crate) fn concat(workers: &dyn Workers, data_type: &DataType, parts: &[&Column]) -> Result<Column> {
    match parts {
        [only] => Ok((*only).clone()),
        _ => concat_parts(workers, data_type, parts, false),
    }
}

/// The rows of all `batches`, which have no weights. With none, the result has no columns.
pub(crate) fn concat_batches(workers: &dyn Workers, batches: &[Batch]) -> Result<Batch> {
    let whole = |(position, first): (usize, &Column)| {
        concat(workers, first.data_type(), &batches.iter().map(|batch| &batch.columns[position]).collect::<Vec<_>>())
    };
    let columns = batches.iter().take(1).flat_map(|first| first.columns.iter().enumerate()).map(whole);
    Ok(Batch::new(columns.collect::<Result<_>>()?, batches.iter().map(|batch| batch.rows).sum()))
}

/// As [`concat`], with one more row that is NULL: what an outer join pads with.
pub(crate) fn concat_with_null(workers: &dyn Workers, data_type: &DataType, parts: &[&Column]) -> Result<Column> {
    concat_parts(workers, data_type, parts, true)
}

fn concat_parts(workers: &dyn Workers, data_type: &DataType, parts: &[&Column], add_null: bool) -> Result<Column> {
    let workers = workers.unless_few(parts.iter().map(|part| part.rows()).sum(), PARALLEL_ROWS);
    let null = add_null.then(|| new_null_array(data_type, 1));
    if let Some((entries, mut codes)) = shared_dictionary(parts) {
        let null_code = [entries.len() as u32];
        let mut entries = entries.clone();
        if let Some(null) = null {
            codes.push(&null_code);
            entries = arrow::compute::concat(&[&entries, &null])?;
        }
        return Ok(Column::Dictionary { codes: join_slices(workers, &codes, |_, code| code)?.into(), entries });
    }
    let mut arrays = workers.map(parts, |part| Ok(part.to_array()?))?;
    arrays.extend(null);
    Ok(Column::Flat(match data_type {
        _ if arrays.is_empty() => new_empty_array(data_type),
        DataType::Utf8View => views::<StringViewType>(workers, &arrays)?,
        DataType::BinaryView => views::<BinaryViewType>(workers, &arrays)?,
        DataType::Float64 => fixed::<u64>(workers, &arrays)?,
        _ => with_integer_storage!(data_type, T => fixed::<T>(workers, &arrays)?, _ => {
            arrow::compute::concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?
        }),
    }))
}

fn shared_dictionary<'a>(parts: &[&'a Column]) -> Option<(&'a ArrayRef, Vec<&'a [u32]>)> {
    let shared = parts.first()?.values();
    let codes = parts.iter().map(|part| match part {
        Column::Dictionary { codes, entries } if Arc::ptr_eq(entries, shared) => Some(&codes[..]),
        _ => None,
    });
    Some((shared, codes.collect::<Option<_>>()?))
}

fn fixed<T: ArrowNativeType>(workers: &dyn Workers, arrays: &[ArrayRef]) -> Result<ArrayRef> {
    let buffers: Vec<_> = arrays.iter().map(|array| storage::<T>(array)).collect();
    let values = join_slices(workers, &buffers.iter().map(|buffer| &buffer[..]).collect::<Vec<_>>(), |_, value| value)?;
    Ok(from_storage(arrays[0].data_type(), values, nulls(arrays))?)
}

/// Shares the text's bytes. Parts cut from one array have one list of buffers, which is kept once.
fn views<T: ByteViewType>(workers: &dyn Workers, arrays: &[ArrayRef]) -> Result<ArrayRef> {
    let (mut buffers, mut starts) = (Vec::<Buffer>::new(), HashMap::new());
    let parts = arrays.iter().map(|array| array.as_byte_view::<T>());
    let first_buffers: Vec<u32> = (parts.clone().map(|part| part.data_buffers()))
        .map(|own| {
            *starts.entry((own.as_ptr(), own.len())).or_insert_with(|| {
                buffers.extend_from_slice(own);
                (buffers.len() - own.len()) as u32
            })
        })
        .collect();
    let renumber = |part: usize, view: u128| {
        let shift = if view as u32 > MAX_INLINE_VIEW_LEN { first_buffers[part] } else { 0 };
        let view = ByteView::from(view);
        view.with_buffer_index(view.buffer_index.wrapping_add(shift)).as_u128()
    };
    let views = join_slices(workers, &parts.map(|part| &part.views()[..]).collect::<Vec<_>>(), renumber)?;
    // SAFETY: each view comes from a valid array, and points at the same bytes of the same buffer as it did there.
    // Validating would read every string again.
    Ok(Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views.into(), buffers.into(), nulls(arrays)) }))
}

fn nulls(arrays: &[ArrayRef]) -> Option<NullBuffer> {
    let mut all = arrow::array::NullBufferBuilder::new(arrays.iter().map(|array| array.len()).sum());
    for array in arrays {
        match array.nulls() {
            Some(nulls) => all.append_buffer(nulls),
            None => all.append_n_non_nulls(array.len()),
        }
    }
    all.finish()
}

/// `convert(part, value)` for each value of each part.
fn join_slices<T: Copy + Send + Sync>(
    workers: &dyn Workers,
    parts: &[&[T]],
    convert: impl Fn(usize, T) -> T + Sync,
) -> Result<Vec<T>> {
    let (lengths, convert): (Vec<_>, _) = (parts.iter().map(|part| part.len()).collect(), &convert);
    parallel_vec::from_parts(workers, &lengths, |part| parts[part].iter().map(move |&value| convert(part, value)))
}
