//! Reads decimal digits eight at a time, with few branches on how many there are.

const ONES: u64 = u64::MAX / 255;
const ZEROS: u64 = ONES * b'0' as u64;

/// The value of one to nineteen digits.
#[inline(always)]
pub fn unsigned(digits: &[u8]) -> Option<u64> {
    let len = digits.len();
    let one = |at: usize| u64::from(digits[at]) << (8 * at);
    let four = |at: usize| u64::from(digits[at..].first_chunk().map_or(0, |it| u32::from_le_bytes(*it))) << (8 * at);
    let eight = |at: usize| digits[at..].first_chunk().map_or(0, |it| u64::from_le_bytes(*it));
    // Pieces that overlap agree where they do.
    match len {
        1..4 => leading(one(0) | one(len / 2) | one(len - 1), len),
        4..=8 => leading(four(0) | four(len - 4), len),
        9..=16 => Some(leading(eight(0), len - 8)? * 100_000_000 + leading(eight(len - 8), 8)?),
        17..=19 => {
            let high = leading(eight(0), len - 16)? * 100_000_000 + leading(eight(len - 16), 8)?;
            Some(high * 100_000_000 + leading(eight(len - 8), 8)?)
        }
        _ => None,
    }
}

/// The value of such digits, which may follow a minus.
#[inline(always)]
pub fn signed(text: &[u8]) -> Option<i64> {
    let is_negative = text.first() == Some(&b'-');
    with_sign(unsigned(&text[usize::from(is_negative)..])?, is_negative)
}

/// A magnitude as a signed number, if it fits.
#[inline(always)]
pub fn with_sign(magnitude: u64, is_negative: bool) -> Option<i64> {
    let fits = magnitude <= i64::MAX as u64 + u64::from(is_negative);
    fits.then_some(std::hint::select_unpredictable(is_negative, magnitude.wrapping_neg(), magnitude) as i64)
}

/// The value of the first `count` bytes of a word, from one to eight, if they are digits.
#[inline(always)]
fn leading(word: u64, count: usize) -> Option<u64> {
    let digits = (word ^ ZEROS) << (8 * (8 - count));
    let are_digits = (digits | digits.wrapping_add(ONES * 6)) & (ONES * 0xF0) == 0;
    // Each step joins neighbours: digits to pairs, those to fours, and those to the whole.
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
    are_digits.then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_the_standard_library(text in "-?([0-9]{0,19}|[0-9]{0,9}[/:a é][0-9]{0,8}|922337203685477580[6-9])") {
            prop_assert_eq!(super::signed(text.as_bytes()), text.parse().ok());
        }
    }
}
