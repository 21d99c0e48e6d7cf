//! Short strings with the bytes that follow them, so that they are copied and searched in blocks of one size.
//!
//! A call of `memcpy` branches on the length, which the processor mispredicts for most texts.

use std::hint::select_unpredictable;

use arrow::array::{Array, ByteView, GenericByteViewArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::NullBuffer;
use arrow::datatypes::ByteViewType;
use querna_kernels::simd::mask_of;

use crate::search::find;

/// The size of a block. A vector that strings are appended to best has this much room to spare.
pub const SLACK: usize = 64;

/// The first `len` bytes of a buffer.
#[derive(Clone, Copy)]
pub struct Padded<'a> {
    buffer: &'a [u8],
    len: usize,
}

impl<'a> Padded<'a> {
    /// The start of `buffer`, which must have `len` bytes.
    #[inline(always)]
    pub fn new(buffer: &'a [u8], len: usize) -> Self {
        Self { buffer, len }
    }

    /// The string alone.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.buffer[..self.len]
    }

    /// Whether any of its bytes passes a test, which must not branch.
    #[inline(always)]
    pub fn any(self, test: impl Fn(u8) -> bool + Copy) -> bool {
        match self.block() {
            Some(block) => mask_of(|lane| test(block[lane])) & !u64::MAX.unbounded_shl(self.len as u32) != 0,
            None => find(self.bytes(), 0, test) < self.len,
        }
    }

    /// Its first sixteen bytes, as a number that never contradicts the order of strings.
    #[inline(always)]
    fn leading(self) -> u128 {
        let beyond = u128::MAX.unbounded_shr(8 * self.len.min(size_of::<u128>()) as u32);
        match self.buffer.first_chunk() {
            Some(bytes) => u128::from_be_bytes(*bytes) & !beyond,
            None => self.bytes().iter().zip((0..16).rev()).map(|(&byte, place)| u128::from(byte) << (8 * place)).sum(),
        }
    }

    /// A block that starts with the whole string, if there is one.
    #[inline(always)]
    fn block(self) -> Option<&'a [u8; SLACK]> {
        self.buffer.first_chunk().filter(|_| self.len <= SLACK)
    }

    /// Appends the string.
    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        match self.block().filter(|_| out.capacity() - out.len() >= SLACK) {
            Some(block) => {
                let end = out.len() + self.len;
                out.extend_from_slice(block);
                out.truncate(end);
            }
            None => out.extend_from_slice(self.bytes()),
        }
    }
}

impl<'a> From<&'a [u8]> for Padded<'a> {
    /// With nothing after it.
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        Self::new(bytes, bytes.len())
    }
}

/// Reads an array of views with no branch on where each value lies.
pub struct PaddedTexts<'a> {
    views: &'a [u128],
    nulls: Option<&'a NullBuffer>,
    /// The bytes of the views, and then the array's buffers.
    buffers: Vec<&'a [u8]>,
}

impl<'a> PaddedTexts<'a> {
    /// For an array of text or binary.
    pub fn new<T: ByteViewType>(array: &'a GenericByteViewArray<T>) -> Self {
        let buffers = std::iter::once(array.views().inner()).chain(array.data_buffers().iter());
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        Self { views: array.views(), nulls, buffers: buffers.map(|buffer| buffer.as_slice()).collect() }
    }

    /// At least the bytes of all values together.
    pub fn total_len(&self) -> usize {
        self.views.iter().map(|&view| view as u32 as usize).sum()
    }

    /// The least and the greatest value.
    pub fn bounds(&self) -> Option<(&'a [u8], &'a [u8])> {
        let mut values = (0..self.views.len()).filter(|&row| !self.is_null(row)).map(|row| self.get(row));
        let first = values.next().map(|value| (value.leading(), value.bytes()))?;
        let (mut least, mut greatest) = (first, first);
        for value in values {
            let leading = value.leading();
            if leading <= least.0 {
                least = least.min((leading, value.bytes()));
            }
            if leading >= greatest.0 {
                greatest = greatest.max((leading, value.bytes()));
            }
        }
        Some((least.1, greatest.1))
    }

    /// Whether a row is NULL.
    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    /// A row's value. That of a NULL is empty.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Padded<'a> {
        let view = ByteView::from(self.views[row]);
        let is_inline = view.length <= MAX_INLINE_VIEW_LEN;
        let buffer = select_unpredictable(is_inline, 0, view.buffer_index as usize + 1);
        let start = select_unpredictable(is_inline, row * size_of::<u128>() + size_of::<u32>(), view.offset as usize);
        Padded::new(&self.buffers[buffer][start..], select_unpredictable(self.is_null(row), 0, view.length as usize))
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::StringViewArray;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn texts_are_appended_whole(texts in prop::collection::vec(prop::option::of("[aé]{0,50}"), 1..30), room in 0..999_usize) {
            let (array, mut joined) = (StringViewArray::from(texts.clone()).slice(1, texts.len() - 1), Vec::with_capacity(room));
            let padded = PaddedTexts::new(&array);
            (0..array.len()).for_each(|row| padded.get(row).append_to(&mut joined));
            prop_assert_eq!(joined, String::from_iter(array.iter().flatten()).into_bytes());
            let values = || array.iter().flatten().map(str::as_bytes);
            prop_assert_eq!(padded.bounds(), values().min().zip(values().max()));
            for (row, text) in array.iter().enumerate() {
                prop_assert_eq!(padded.get(row).any(|byte| byte == b'a'), text.is_some_and(|text| text.contains('a')));
            }
        }
    }
}
