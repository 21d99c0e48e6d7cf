//! Keys of texts and fixed-width values, laid side by side. They are quicker to make than Arrow's rows, but have no order.
//!
//! A key starts with a field for each column: a value and a byte that tells whether it is there, or a text's length. The
//! bytes of the texts follow.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytemuck::Pod;
use querna_expr::padded::{Padded, PaddedTexts, SLACK};
use querna_expr::types::{from_storage, storage};
use querna_expr::{canonical, texts};
use querna_source::Result;

use super::ByteKeys;
use super::bytes::not_text;

/// The length of a text that is NULL.
const NO_TEXT: u32 = u32::MAX;

/// Evaluates `$body` with `$T` as an integer of `$width` bytes.
macro_rules! with_width {
    ($width:expr, $T:ident => $body:expr) => {
        with_width!($width, $T => $body, 1: u8, 2: u16, 4: u32, 8: u64)
    };
    ($width:expr, $T:ident => $body:expr, $($bytes:literal: $type:ty),+) => {
        match $width {
            $($bytes => {
                type $T = $type;
                $body
            })+
            _ => {
                type $T = i128;
                $body
            }
        }
    };
}

#[derive(Clone)]
pub(crate) struct RecordLayout {
    /// Each column's type, and where its field starts.
    fields: Arc<[(DataType, usize)]>,
    texts_start: usize,
}

impl RecordLayout {
    /// `None` if a type is neither text nor a plain number.
    pub(super) fn new(types: &[DataType]) -> Option<Self> {
        let mut end = 0;
        let field = |data_type: &DataType| {
            let width = match (data_type, data_type.primitive_width()) {
                (DataType::Utf8View, _) => size_of::<u32>(),
                (DataType::Decimal128(..), Some(width)) | (_, Some(width @ ..=8)) => width + 1,
                _ => return None,
            };
            end += width;
            Some((data_type.clone(), end - width))
        };
        Some(Self { fields: types.iter().map(field).collect::<Option<_>>()?, texts_start: end })
    }

    pub(super) fn encode(&self, arrays: &[ArrayRef]) -> Result<ByteKeys> {
        let rows = arrays.first().map_or(0, Array::len);
        let texts: Vec<_> =
            arrays.iter().filter_map(|array| array.as_string_view_opt()).map(PaddedTexts::new).collect();
        let text_bytes: usize = texts.iter().map(PaddedTexts::total_len).sum();
        let mut keys = ByteKeys::with_capacity(rows, rows * self.texts_start + text_bytes);
        let blank = vec![0; self.texts_start + SLACK];
        for row in 0..rows {
            Padded::new(&blank, self.texts_start).append_to(&mut keys.bytes);
            texts.iter().for_each(|texts| texts.get(row).append_to(&mut keys.bytes));
            keys.offsets.push(keys.bytes.len());
        }
        for (array, (data_type, start)) in arrays.iter().zip(&*self.fields) {
            let nulls = array.nulls();
            let is_valid = |row| nulls.is_none_or(|nulls| nulls.is_valid(row));
            let Some(width) = data_type.primitive_width() else {
                let views = &array.as_string_view().views()[..];
                write_field(&mut keys, *start, |row| if is_valid(row) { views[row] as u32 } else { NO_TEXT });
                continue;
            };
            with_width!(width, T => {
                let values = storage::<T>(&canonical(array)?);
                write_field(&mut keys, *start, |row| if is_valid(row) { values[row] } else { 0 });
            });
            write_field(&mut keys, start + width, |row| u8::from(is_valid(row)));
        }
        Ok(keys)
    }

    pub(super) fn decode(&self, keys: &ByteKeys) -> Result<Vec<ArrayRef>> {
        let mut next_texts: Vec<_> = keys.offsets[..keys.len()].iter().map(|key| key + self.texts_start).collect();
        let column = |(data_type, start): &(DataType, usize)| match data_type.primitive_width() {
            Some(width) => {
                let nulls = nulls_unless(&read_field::<u8>(keys, start + width), |is_valid| is_valid == 1);
                Ok(with_width!(width, T => from_storage(data_type, read_field::<T>(keys, *start), nulls)?))
            }
            None => take_texts(&keys.bytes, &mut next_texts, &read_field(keys, *start)),
        };
        self.fields.iter().map(column).collect()
    }
}

fn write_field<T: Pod>(keys: &mut ByteKeys, start: usize, value_of: impl Fn(usize) -> T) {
    let (offsets, bytes) = (&keys.offsets[..keys.len()], &mut keys.bytes[..]);
    for (row, key) in offsets.iter().enumerate() {
        bytes[key + start..][..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value_of(row)));
    }
}

fn read_field<T: Pod + ArrowNativeType>(keys: &ByteKeys, start: usize) -> Vec<T> {
    let value = |key: &usize| bytemuck::pod_read_unaligned(&keys.bytes[key + start..][..size_of::<T>()]);
    keys.offsets[..keys.len()].iter().map(value).collect()
}

fn nulls_unless<T: Copy>(marks: &[T], is_valid: impl Fn(T) -> bool) -> Option<NullBuffer> {
    let nulls = NullBuffer::new(BooleanBuffer::collect_bool(marks.len(), |row| is_valid(marks[row])));
    (nulls.null_count() > 0).then_some(nulls)
}

/// Copies out the texts at `places`, and moves those past them.
fn take_texts(bytes: &[u8], places: &mut [usize], lengths: &[u32]) -> Result<ArrayRef> {
    let len = |length: &u32| if *length == NO_TEXT { 0 } else { *length as usize };
    let mut text = Vec::with_capacity(lengths.iter().map(len).sum::<usize>() + SLACK);
    let mut offsets = Vec::with_capacity(lengths.len() + 1);
    offsets.push(0);
    for (place, len) in places.iter_mut().zip(lengths.iter().map(len)) {
        Padded::new(&bytes[*place..], len).append_to(&mut text);
        offsets.push(text.len());
        *place += len;
    }
    let nulls = nulls_unless(lengths, |length| length != NO_TEXT);
    texts::from_offsets(text, &offsets, nulls).ok_or_else(not_text)
}

#[cfg(test)]
mod tests {
    use arrow::array::{Decimal128Array, Float64Array, Int16Array, StringViewArray};
    use proptest::prelude::*;

    use super::super::ByteLayout;
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn keys_are_equal_where_rows_are(
            rows in prop::collection::vec(prop::array::uniform3(prop::option::of(0..3_usize)), 1..60),
        ) {
            let column = |position: usize| rows.iter().map(move |row| row[position]);
            let texts = |position| column(position).map(|it| Some("é".repeat([0, 1, 40][it?])));
            let arrays: [ArrayRef; 5] = [
                Arc::new(StringViewArray::from_iter(texts(0))),
                Arc::new(Float64Array::from_iter(column(2).map(|it| Some([0.0, -0.0, 1.5][it?])))),
                Arc::new(StringViewArray::from_iter(texts(1))),
                Arc::new(Int16Array::from_iter(column(0).map(|it| Some(it? as i16)))),
                Arc::new(Decimal128Array::from_iter(column(1).map(|it| Some(-(it? as i128))))),
            ];
            let types = arrays.each_ref().map(|array| array.data_type().clone());
            let (layout, general) = (RecordLayout::new(&types).unwrap(), ByteLayout::new(&types)?);
            let (keys, expected) = (layout.encode(&arrays)?, general.encode(&arrays)?);
            for (a, b) in (0..rows.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
                prop_assert_eq!(keys.get(a) == keys.get(b), expected.get(a) == expected.get(b));
            }
            prop_assert_eq!(layout.decode(&keys)?, general.decode_all(&expected)?);
        }
    }
}
