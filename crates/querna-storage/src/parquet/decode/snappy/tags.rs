//! What the scalar decoders share: the meaning of each tag, and copies of a fixed size.

/// What every copy fits in, and every literal whose length is in its tag.
const LONG: usize = 64;
/// A step touches less than this of the input and of the output.
pub(super) const ROOM: usize = 2 * LONG + 4;

/// What the first byte of a tag says.
#[derive(Clone, Copy)]
pub(super) struct Tag {
    /// The bits of the next two bytes that belong to the offset.
    stored_mask: u16,
    high_offset: u16,
    pub(super) len: u16,
    /// A copy from nearer would overlap itself. No offset is enough for a long literal or a four-byte offset.
    pub(super) least_offset: u16,
}

impl Tag {
    /// How far back a copy reaches, given the two bytes after the first. It is zero for any other tag.
    #[inline(always)]
    pub(super) fn offset(self, stored: [u8; 2]) -> usize {
        usize::from(u16::from_le_bytes(stored) & self.stored_mask | self.high_offset)
    }
}

pub(super) static TAGS: [Tag; 256] = {
    let (mut tags, mut byte) = ([Tag { stored_mask: 0, high_offset: 0, len: 1, least_offset: 1 }; 256], 0);
    while byte < 256 {
        let (code, high_offset) = (byte as u16 >> 2, (byte as u16 >> 5) << 8);
        let (len, near_len) = (code + 1, (code & 7) + 4);
        match byte & 3 {
            0 if code < 60 => tags[byte] = Tag { stored_mask: 0, high_offset: 0, len, least_offset: 0 },
            1 => tags[byte] = Tag { stored_mask: 0xFF, high_offset, len: near_len, least_offset: near_len },
            2 => tags[byte] = Tag { stored_mask: 0xFFFF, high_offset: 0, len, least_offset: len },
            _ => {}
        }
        byte += 1;
    }
    tags
};

/// Copies at least `len` bytes, which is at most [`LONG`] and seldom above `USUAL`. The next step overwrites the excess.
///
/// # Safety
///
/// [`LONG`] bytes can be read at `source`, and written at `target`.
#[inline(always)]
pub(super) unsafe fn copy<const USUAL: usize>(source: *const u8, target: *mut u8, len: usize) {
    const { assert!(USUAL <= LONG) };
    // SAFETY: neither is more than `LONG` bytes.
    unsafe {
        if len <= USUAL {
            source.copy_to(target, USUAL);
        } else {
            std::hint::cold_path();
            source.copy_to(target, LONG);
        }
    }
}
