//! Builds arrays of text.
//!
//! Arrow's builder jumps through a table on each length, which the processor mispredicts, and copies in a call.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanBufferBuilder, ByteView, MAX_INLINE_VIEW_LEN, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer};

use crate::{Error, Result};

const INLINE: usize = MAX_INLINE_VIEW_LEN as usize;

/// The view of a value, which unless it is short lies at `offset` in the buffer with this index.
#[inline(always)]
pub fn view_of(value: &[u8], buffer: u32, offset: u32) -> u128 {
    let len = value.len();
    let four =
        |at: usize| u128::from(value[at..].first_chunk().map_or(0, |four| u32::from_le_bytes(*four))) << (8 * at);
    let one = |at: usize| u128::from(value[at]) << (8 * at);
    // Pieces that overlap agree where they do.
    let rest = match len {
        0 => 0,
        1..4 => one(0) | one(len / 2) | one(len - 1),
        4..=INLINE => four(0) | four((len - 4) / 2) | four(len - 4),
        _ => four(0) | u128::from(buffer) << 32 | u128::from(offset) << 64,
    };
    rest << 32 | u128::from(len as u32)
}

/// Texts, one row after another.
pub struct TextBuilder {
    views: Vec<u128>,
    full: Vec<Buffer>,
    bytes: Vec<u8>,
    nulls: Vec<usize>,
}

impl TextBuilder {
    /// With room for so many rows.
    pub fn new(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows), full: Vec::new(), bytes: Vec::new(), nulls: Vec::new() }
    }

    /// Adds a NULL.
    pub fn push_null(&mut self) {
        self.nulls.push(self.views.len());
        self.views.push(0);
    }

    /// Adds the last text again, as the same view. There must be one.
    #[inline(always)]
    pub fn repeat(&mut self) {
        self.views.push(self.views[self.views.len() - 1]);
    }

    /// How many rows it has.
    pub(crate) fn rows(&self) -> usize {
        self.views.len()
    }

    /// Adds a text.
    #[inline(always)]
    pub fn push(&mut self, text: &str) -> Result<()> {
        if text.len() > INLINE && text.len() > self.bytes.capacity() - self.bytes.len() {
            self.start_buffer(text.len())?;
        }
        self.views.push(view_of(text.as_bytes(), self.full.len() as u32, self.bytes.len() as u32));
        if text.len() > INLINE {
            self.bytes.extend_from_slice(text.as_bytes());
        }
        Ok(())
    }

    /// Buffers double up to a size, so that neither is one copied nor much of the last unused.
    #[cold]
    fn start_buffer(&mut self, len: usize) -> Result<()> {
        i32::try_from(len).map_err(|_| Error::Value(format!("a text of {len} bytes is too long")))?;
        let rows_left = self.views.capacity() - self.views.len();
        let size = (2 * self.bytes.len()).max(rows_left.saturating_mul(len) / 2).min(256 << 10).max(len);
        let full = std::mem::replace(&mut self.bytes, Vec::with_capacity(size));
        self.full.extend((!full.is_empty()).then(|| full.into()));
        Ok(())
    }

    /// The array.
    pub fn finish(mut self) -> ArrayRef {
        let nulls = (!self.nulls.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(self.views.len());
            valid.append_n(self.views.len(), true);
            self.nulls.iter().for_each(|&row| valid.set_bit(row, false));
            NullBuffer::new(valid.finish())
        });
        self.full.extend((!self.bytes.is_empty()).then(|| self.bytes.into()));
        // SAFETY: each view is of a `str`, which if it is long was copied to the place that the view names.
        Arc::new(unsafe { StringViewArray::new_unchecked(self.views.into(), self.full.into(), nulls) })
    }
}

/// The texts between each offset and the next, with no copy. `None` unless all are UTF-8.
pub fn from_offsets(bytes: Vec<u8>, offsets: &[usize], nulls: Option<NullBuffer>) -> Option<ArrayRef> {
    /// A text lies in the buffer in which it starts, and buffers overlap. So Arrow's signed offsets suffice.
    const BUFFER_BYTES: usize = 1 << 30;
    let (bytes, rows) = (Buffer::from(bytes), offsets.len().checked_sub(1)?);
    let (text, mut views) = (simdutf8::basic::from_utf8(&bytes).ok()?, Vec::with_capacity(rows));
    for &[start, end] in offsets.array_windows() {
        let value = text.get(start..end).filter(|value| i32::try_from(value.len()).is_ok())?;
        views.push(view_of(value.as_bytes(), (start / BUFFER_BYTES) as u32, (start % BUFFER_BYTES) as u32));
    }
    let has_long = views.iter().any(|&view| view as u32 as usize > INLINE);
    let starts = (0..if has_long { bytes.len() } else { 0 }).step_by(BUFFER_BYTES);
    let buffers = Vec::from_iter(starts.map(|start| bytes.slice(start)));
    nulls.as_ref().is_none_or(|nulls| nulls.len() == rows).then_some(())?;
    // SAFETY: each view is of a `str`, which if it is long lies at the place that the view names.
    Some(Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls) }))
}

/// The texts with their ASCII letters in one case, from a pass over whole buffers. There are none if those hold much else.
pub(crate) fn ascii_recased<const UPPER: bool>(texts: &StringViewArray) -> Option<StringViewArray> {
    let held: usize = texts.data_buffers().iter().map(Buffer::len).sum();
    if held > 2 * texts.total_buffer_bytes_used() {
        return None;
    }
    let recase = |byte: &u8| if UPPER { byte.to_ascii_uppercase() } else { byte.to_ascii_lowercase() };
    let buffers = texts.data_buffers().iter().map(|buffer| Vec::from_iter(buffer.iter().map(recase)).into());
    let view = |&view: &u128| {
        let recased = u128::from_le_bytes(view.to_le_bytes().each_ref().map(recase));
        let text_bits =
            if ByteView::from(view).length as usize <= INLINE { u128::MAX << 32 } else { 0xFFFF_FFFF << 32 };
        recased & text_bits | view & !text_bits
    };
    let views = texts.views().iter().map(view).collect();
    // SAFETY: lengths and places are as before, and an ASCII letter has become another both in a view and in its buffer.
    Some(unsafe { StringViewArray::new_unchecked(views, Vec::from_iter(buffers).into(), texts.nulls().cloned()) })
}

#[cfg(test)]
mod tests {
    use arrow::array::AsArray;
    use arrow::buffer::OffsetBuffer;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn arrays_are_as_arrow_builds_them(texts in prop::collection::vec(prop::option::of("[@-\\[`-{é€]{0,30}"), 0..40)) {
            let mut builder = TextBuilder::new(3);
            for text in &texts {
                match text {
                    Some(text) => builder.push(text).unwrap(),
                    None => builder.push_null(),
                }
            }
            let built = builder.finish();
            built.to_data().validate_full().unwrap();
            prop_assert_eq!(built.as_string_view(), &StringViewArray::from(texts.clone()));

            let joined = String::from_iter(texts.iter().flatten().map(String::as_str));
            let offsets = OffsetBuffer::<i64>::from_lengths(texts.iter().map(|text| text.as_ref().map_or(0, String::len)));
            let offsets = Vec::from_iter(offsets.iter().map(|&offset| offset as usize));
            let cut = from_offsets(joined.into(), &offsets, built.nulls().cloned()).unwrap();
            cut.to_data().validate_full().unwrap();
            prop_assert_eq!(&cut, &built);
            prop_assert!(from_offsets("é".into(), &[0, 1, 2], None).is_none());

            let upper = ascii_recased::<true>(built.as_string_view()).unwrap();
            upper.to_data().validate_full().unwrap();
            prop_assert_eq!(upper, texts.iter().map(|text| Some(text.as_ref()?.to_ascii_uppercase())).collect());
        }
    }
}
