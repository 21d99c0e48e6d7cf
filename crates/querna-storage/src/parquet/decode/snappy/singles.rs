//! Decodes a tag at a time with no branch on its kind, on any processor.
//!
//! In text, literals and copies come in no order that the processor could predict. A tag takes 3.0 ns here, and 3.3 to
//! 4.8 ns in [`super::pairs`] (Zen 3).

use std::hint::select_unpredictable;

use querna_kernels::simd::dispatch;

use super::tags::{ROOM, TAGS, copy};

/// A [`super::BulkDecoder`].
pub(super) fn decode(input: &mut &[u8], output: &mut [u8], mut written: usize) -> usize {
    let (input_end, output_end) = (input.len().saturating_sub(ROOM), output.len().saturating_sub(ROOM));
    let (input_start, output_start, mut read) = (input.as_ptr(), output.as_mut_ptr(), 0);
    dispatch!(up_to_avx2: {
        while read < input_end && written < output_end {
            // SAFETY: both buffers have `ROOM` bytes left, and a copy starts within the output, before its target.
            unsafe {
                let (byte, after) = (usize::from(*input_start.add(read)), input_start.add(read + 1));
                let (tag, is_literal) = (TAGS[byte], byte & 3 == 0);
                let offset = tag.offset(after.cast::<[u8; 2]>().read());
                if offset < tag.least_offset.into() || offset > written {
                    break;
                }
                let source = select_unpredictable(is_literal, after, output_start.add(written - offset));
                copy::<32>(source, output_start.add(written), tag.len.into());
                read = select_unpredictable(is_literal, read + 2 + (byte >> 2), read + 1 + (byte & 3));
                written += usize::from(tag.len);
            }
        }
        *input = &input[read..];
        written
    })
}
