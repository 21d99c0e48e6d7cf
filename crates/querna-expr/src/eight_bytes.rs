//! Searches short texts eight bytes at a time, where a call of `memchr` would cost more than the search.

pub(crate) const ONES: u64 = u64::MAX / 255;

/// The top bit of the first byte that is below `limit`, and perhaps of later ones.
#[inline(always)]
pub(crate) fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES * 0x80)
}

#[inline(always)]
pub(crate) fn equal(word: u64, byte: u8) -> u64 {
    below(word ^ (ONES * u64::from(byte)), 1)
}

/// The first place from `position` on that `marks` finds in eight bytes at a time, or the end.
#[inline(always)]
pub(crate) fn find(bytes: &[u8], mut position: usize, marks: impl Fn(u64) -> u64) -> usize {
    while let Some(eight) = bytes.get(position..).and_then(<[u8]>::first_chunk) {
        match marks(u64::from_le_bytes(*eight)) {
            0 => position += 8,
            found => return position + found.trailing_zeros() as usize / 8,
        }
    }
    (position..bytes.len()).find(|&at| marks(bytes[at].into()) & 0x80 != 0).unwrap_or(bytes.len())
}
