//! Decodes a literal and the copy after it in one step, on any processor.
//!
//! Numbers compress to such pairs, so the one branch between them is predictable. A tag takes 2.3 ns, and 1.1 to 1.7 ns
//! in a sorted column (Zen 3). With checks of bounds it is no faster than the `snap` crate.

use super::tags::{ROOM, TAGS, copy};

/// A [`super::BulkDecoder`].
pub(super) fn decode(input: &mut &[u8], output: &mut [u8], written: usize) -> usize {
    let (input_end, output_end) = (input.len().saturating_sub(ROOM), output.len().saturating_sub(ROOM));
    let (input_start, output_start) = (input.as_ptr(), output.as_mut_ptr());
    let (input_end, output_end) = (input_start.wrapping_add(input_end), output_start.wrapping_add(output_end));
    let (mut from, mut to) = (input_start, output_start.wrapping_add(written.min(output.len())));
    let has_room = |from, to| from < input_end && to < output_end;
    while has_room(from, to) {
        // SAFETY: at each step, both buffers have `ROOM` bytes left. A literal moves on by at most 61 bytes in each, and a
        // copy starts within the output, before its target.
        unsafe {
            let mut byte = usize::from(*from);
            if byte & 3 == 0 {
                if new_low_bytes(from).is_some() && to.addr() - output_start.addr() >= 8 {
                    // To load each number from the stores just before it would take three times as long.
                    let mut number = u64::from_le_bytes(to.sub(8).cast::<[u8; 8]>().read());
                    while has_room(from, to)
                        && let Some(count) = new_low_bytes(from)
                    {
                        let (kept, low) = (u64::MAX << (8 * count), from.add(1).cast::<[u8; 8]>().read());
                        number = number & kept | u64::from_le_bytes(low) & !kept;
                        to.cast::<[u8; 8]>().write(number.to_le_bytes());
                        (from, to) = (from.add(count + 3), to.add(8));
                    }
                    continue;
                }
                let len = (byte >> 2) + 1;
                if len > 60 {
                    break;
                }
                copy::<16>(from.add(1), to, len);
                byte = usize::from(*from.add(len + 1));
                (from, to) = (from.add(len + 1), to.add(len));
            }
            // Any tag but a copy is longer than its offset.
            let (offset, len) = (TAGS[byte].offset(from.add(1).cast::<[u8; 2]>().read()), TAGS[byte].len.into());
            if offset < len || offset > to.addr() - output_start.addr() {
                break;
            }
            copy::<16>(to.sub(offset), to, len);
            (from, to) = (from.add(1).add(byte & 3), to.add(len));
        }
    }
    *input = &input[from.addr() - input_start.addr()..];
    to.addr() - output_start.addr()
}

/// The length of a literal of up to four bytes, if a copy then completes it with the rest of the eight bytes before. That
/// is the next number of a sorted column.
///
/// # Safety
///
/// Seven bytes can be read at `tags`.
#[inline(always)]
unsafe fn new_low_bytes(tags: *const u8) -> Option<usize> {
    // SAFETY: the copy's two bytes end at most seven bytes on.
    unsafe {
        let count = Some(*tags).filter(|byte| byte & 0xF3 == 0)? / 4 + 1;
        let rest_from_eight_back = [(4 - count) << 2 | 1, 8];
        (tags.add(1 + usize::from(count)).cast::<[u8; 2]>().read() == rest_from_eight_back).then_some(count.into())
    }
}
