//! Decompresses Snappy, which is most of the work of reading a typical Parquet file.
//!
//! A stream is its length and then tags. A tag's low two bits give its kind: literal bytes that follow it, or a copy of
//! earlier output with an offset in one, two or four bytes.

#[cfg(target_arch = "x86_64")]
mod wide;

use super::header::varint;
use crate::error::Attempt;

/// Whether `input` ends with the `len` bytes that it stands for, as it does where nothing could be compressed.
pub(super) fn is_verbatim(mut input: &[u8], len: usize) -> bool {
    let declared = varint(&mut input);
    declared == Some(len as u64) && literal_len(&mut input) == Some(len) && input.len() == len
}

/// Takes the tag of a literal from the front of `input`, and gives the literal's length.
fn literal_len(input: &mut &[u8]) -> Option<usize> {
    let code = usize::from(input.split_off_first().filter(|&tag| tag & 3 == 0)? >> 2);
    let long = input.split_off(..code.saturating_sub(59))?;
    Some(1 + if long.is_empty() { code } else { little_endian(long) })
}

fn little_endian(bytes: &[u8]) -> usize {
    bytes.iter().rfold(0, |value, &byte| value << 8 | usize::from(byte))
}

/// Gives the number of bytes written.
pub(super) fn decompress(input: &[u8], output: &mut [u8]) -> Attempt<usize> {
    #[cfg(target_arch = "x86_64")]
    if wide::decompress(input, output).is_some() {
        return Ok(output.len());
    }
    Ok(snap::raw::Decoder::new().decompress(input, output)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    /// Numbers as Parquet stores them, words, runs, sorted keys and noise, mixed.
    fn data() -> impl Strategy<Value = Vec<u8>> {
        let part = (0..5u8, any::<u64>(), 0..1500u64).prop_map(|(kind, seed, count)| {
            let random = (0..count).map(|index| seed.wrapping_add(index).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 44);
            let words = ["the ", "quick ", "requests ", "sleep furiously above the final deposits, and "];
            match kind {
                0 => random.flat_map(u64::to_le_bytes).collect(),
                1 => random.flat_map(|value| words[value as usize % 4].bytes()).collect(),
                2 => seed.to_le_bytes()[..1 + seed as usize % 8].repeat(count as usize / 16),
                3 => random
                    .scan(seed >> 30, |key, step| Some(std::mem::replace(key, *key + step % 9)))
                    .flat_map(u64::to_le_bytes)
                    .collect(),
                _ => random.take(count as usize / 8).map(|value| value as u8).collect::<Vec<_>>(),
            }
        });
        prop::collection::vec(part, 0..6).prop_map(|parts| parts.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_the_snap_crate(data in data(), damage in any::<[(prop::sample::Index, u8); 3]>()) {
            let mut input = snap::raw::Encoder::new().compress_vec(&data).unwrap();
            for (position, byte) in damage {
                let (mut found, mut expected) = (vec![1; data.len()], vec![2; data.len()]);
                let found = super::decompress(&input, &mut found).ok().map(|len| &found[..len]);
                let expected = snap::raw::Decoder::new().decompress(&input, &mut expected).ok().map(|len| &expected[..len]);
                prop_assert!(found == expected);
                *position.get_mut(&mut input) = byte;
            }
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[test]
    fn numbers_take_the_wide_decoder_where_there_is_one() {
        let data: Vec<_> = (0..5000u64).flat_map(|index| (index * 7919 % 100_003).to_le_bytes()).collect();
        let (input, mut output) = (snap::raw::Encoder::new().compress_vec(&data).unwrap(), vec![0; data.len()]);
        let decoded = super::wide::decompress(&input, &mut output).map(|()| output);
        assert_eq!(decoded, super::wide::is_available().then_some(data));
    }
}
