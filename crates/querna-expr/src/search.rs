//! Searches short texts a vector at a time, where a call of `memchr` would cost more than the search.

use querna_kernels::simd::mask_of_bytes;

/// The bytes that every processor compares at once.
const LANES: usize = 16;

/// The first place from `position` on whose byte passes `test`, or the end. The test must not branch.
#[inline(always)]
pub(crate) fn find(bytes: &[u8], mut position: usize, test: impl Fn(u8) -> bool + Copy) -> usize {
    while let Some(block) = bytes.get(position..).and_then(<[u8]>::first_chunk) {
        match mask_of_bytes(block, test) {
            0 => position += LANES,
            found => return position + found.trailing_zeros() as usize,
        }
    }
    let left = bytes.len().saturating_sub(position);
    match bytes.last_chunk() {
        Some(last) => {
            bytes.len() - left
                + ((u32::from(mask_of_bytes(last, test)) | 1 << LANES) >> (LANES - left)).trailing_zeros() as usize
        }
        None => (position..bytes.len()).find(|&at| test(bytes[at])).unwrap_or(bytes.len()),
    }
}

/// The first place from `position` on at which `part` occurs.
#[inline(always)]
pub(crate) fn find_text(text: &str, mut position: usize, part: &str) -> Option<usize> {
    /// After so many false starts, a searcher is worth making.
    const MOST_TRIES: usize = 8;
    let (text, part) = (text.as_bytes(), part.as_bytes());
    let Some(&first) = part.first() else { return Some(position) };
    for _ in 0..MOST_TRIES {
        position = find(text, position, |byte| byte == first);
        if are_equal(text.get(position..position + part.len())?, part) {
            return Some(position);
        }
        position += 1;
    }
    memchr::memmem::find(&text[position..], part).map(|found| position + found)
}

/// `a == b`, with no call for up to sixteen bytes.
#[inline(always)]
pub fn are_equal(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            0..2 => a.first() == b.first(),
            2..4 => ends_agree::<2>(a, b),
            4..8 => ends_agree::<4>(a, b),
            8..=16 => ends_agree::<8>(a, b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn texts_are_found_as_the_standard_library_finds_them(text in "[aé]{0,40}", part in "[aé]{0,6}") {
            prop_assert_eq!(find_text(&text, 0, &part), text.find(&part));
        }

        #[test]
        fn agrees_with_plain_loops(bytes in prop::collection::vec(0..24_u8, 0..50), position in 0..55_usize) {
            let expected = (position..bytes.len()).find(|&at| bytes[at] == 0).unwrap_or(bytes.len());
            prop_assert_eq!(find(&bytes, position, |byte| byte == 0), expected);

            let mut changed = bytes.clone();
            changed.get_mut(position / 3).into_iter().for_each(|byte| *byte += 1);
            prop_assert_eq!(are_equal(&bytes, &changed), bytes == changed);
        }
    }
}
