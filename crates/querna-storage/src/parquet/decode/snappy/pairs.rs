//! Decodes a literal and the copy after it in one step, on any processor.
//!
//! Numbers compress to such pairs, and text mostly to copies alone, so the one branch between them is predictable. Both
//! move a fixed number of bytes, and the next step overwrites the excess. On TPC-H pages a tag takes 3.3 to 3.9 ns for
//! numbers and 4.0 to 5.9 for text, where the `snap` crate takes 4.8 to 6.5 (Skylake). With checks of bounds it is no
//! faster than that crate.

/// What nearly every tag fits in.
const SHORT: usize = 16;
/// What every copy fits in, and every literal whose length is in its tag.
const LONG: usize = 64;
/// A step touches less than this of the input and of the output.
const ROOM: usize = 2 * LONG + 4;

/// What the tag of a copy says. Any other tag is longer than its offset, as a copy that overlaps itself is.
#[derive(Clone, Copy)]
struct CopyTag {
    /// The bits of the next two bytes that belong to the offset.
    stored_mask: u16,
    high_offset: u16,
    len: u32,
}

static COPY_TAGS: [CopyTag; 256] = {
    let (mut tags, mut tag) = ([CopyTag { stored_mask: 0, high_offset: 0, len: 1 }; 256], 0);
    while tag < 256 {
        let code = tag as u32 >> 2;
        match tag & 3 {
            1 => tags[tag] = CopyTag { stored_mask: 0xFF, high_offset: (tag as u16 >> 5) << 8, len: (code & 7) + 4 },
            2 => tags[tag] = CopyTag { stored_mask: 0xFFFF, high_offset: 0, len: code + 1 },
            _ => {}
        }
        tag += 1;
    }
    tags
};

/// A [`super::BulkDecoder`].
pub(super) fn decode(input: &mut &[u8], output: &mut [u8], written: usize) -> usize {
    let (input_end, output_end) = (input.len().saturating_sub(ROOM), output.len().saturating_sub(ROOM));
    let (input_start, output_start) = (input.as_ptr(), output.as_mut_ptr());
    let (input_end, output_end) = (input_start.wrapping_add(input_end), output_start.wrapping_add(output_end));
    let (mut from, mut to) = (input_start, output_start.wrapping_add(written.min(output.len())));
    while from < input_end && to < output_end {
        // SAFETY: both buffers have `ROOM` bytes left. A literal moves on by at most 61 bytes in each, and a copy starts
        // within the output, before its target.
        unsafe {
            let mut tag = usize::from(*from);
            if tag & 3 == 0 {
                let code = tag >> 2;
                if code >= 60 {
                    break;
                }
                copy(from.add(1), to, code + 1);
                tag = usize::from(*from.add(code + 2));
                (from, to) = (from.add(code + 2), to.add(code + 1));
            }
            let CopyTag { stored_mask, high_offset, len } = COPY_TAGS[tag];
            let stored = u16::from_le_bytes(from.add(1).cast::<[u8; 2]>().read());
            let (offset, len) = (usize::from(stored & stored_mask | high_offset), len as usize);
            if offset < len || offset > to.addr() - output_start.addr() {
                break;
            }
            copy(to.sub(offset), to, len);
            (from, to) = (from.add(1).add(tag & 3), to.add(len));
        }
    }
    *input = &input[from.addr() - input_start.addr()..];
    to.addr() - output_start.addr()
}

/// Copies at least `len` bytes, which is at most [`LONG`].
///
/// # Safety
///
/// [`LONG`] bytes can be read at `source`, and written at `target`.
#[inline(always)]
unsafe fn copy(source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: neither is more than `LONG` bytes.
    unsafe {
        if len <= SHORT {
            source.copy_to(target, SHORT);
        } else {
            std::hint::cold_path();
            source.copy_to(target, LONG);
        }
    }
}
