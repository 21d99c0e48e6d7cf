//! Decompresses Snappy, which is most of the work of reading a typical Parquet file.
//!
//! A stream is its length and then tags. A tag's low two bits give its kind: literal bytes that follow it, or a copy of
//! earlier output with an offset in one, two or four bytes.
//!
//! The decoders of our own earn their `unsafe`. The `tpch` race takes 15% less time with `pairs` than with the `snap`
//! crate alone, and a further 11% less with `wide` (Zen 5, the CPU time of one thread).

mod pairs;
mod singles;
mod tags;
#[cfg(target_arch = "x86_64")]
mod wide;

use super::header::varint;
use crate::error::Attempt;

/// A stream in which tags must be decoded alone more often than this, after the first few, holds long literals or runs.
/// The `snap` crate is faster at those. Measured on TPC-H: 12 and 768 are within 2%.
const MIN_BYTES_PER_STOP: usize = 96;
const FREE_STOPS: usize = 96;

/// The tags this near an end may all be decoded alone, for lack of room to run over.
const TAIL_BYTES: usize = 1200;

/// Given the input, the output and how much of that is written, decodes up to an unusual tag or until either is near its
/// end, and gives the new length of the output. It leaves some input, and may overwrite any output after that length.
type BulkDecoder = fn(&mut &[u8], &mut [u8], usize) -> usize;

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

/// What a page holds, which decides how predictable its tags are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Numbers,
    Text,
}

/// Gives the number of bytes written.
pub(super) fn decompress(input: &[u8], output: &mut [u8], content: Content) -> Attempt<usize> {
    match fill(input, output, fastest(output.len(), content)) {
        Some(()) => Ok(output.len()),
        None => Ok(snap::raw::Decoder::new().decompress(input, output)?),
    }
}

#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn fastest(output_len: usize, content: Content) -> BulkDecoder {
    #[cfg(target_arch = "x86_64")]
    if let Some(wide) = wide::decoder(output_len) {
        return wide;
    }
    match content {
        Content::Numbers => pairs::decode,
        Content::Text => singles::decode,
    }
}

/// Fills `output` exactly, unless the stream is damaged or does not suit.
fn fill(mut input: &[u8], output: &mut [u8], decode: BulkDecoder) -> Option<()> {
    if varint(&mut input)? != output.len() as u64 {
        return None;
    }
    let (input_len, mut written, mut stops) = (input.len(), 0, 0);
    while !input.is_empty() {
        written = decode(&mut input, output, written);
        stops += usize::from(input.len().min(output.len() - written) > TAIL_BYTES);
        if stops > FREE_STOPS.max((input_len - input.len()) / MIN_BYTES_PER_STOP) {
            return None;
        }
        written = decode_tag(&mut input, output, written)?;
    }
    (written == output.len()).then_some(())
}

/// Decodes one tag of any kind, and gives the new length of the output.
fn decode_tag(input: &mut &[u8], output: &mut [u8], written: usize) -> Option<usize> {
    let tag = usize::from(*input.first()?);
    if tag & 3 == 0 {
        let len = literal_len(input)?;
        output.get_mut(written..written + len)?.copy_from_slice(input.split_off(..len)?);
        return Some(written + len);
    }
    let stored = little_endian(&input.split_off(..1 + (1 << ((tag & 3) - 1)))?[1..]);
    let (len, offset) =
        if tag & 3 == 1 { ((tag >> 2 & 7) + 4, tag >> 5 << 8 | stored) } else { ((tag >> 2) + 1, stored) };
    let region = output.get_mut(written.checked_sub(offset).filter(|_| offset > 0)?..written + len)?;
    // A copy that is longer than its offset repeats a pattern, which doubles with each step.
    let mut filled = offset;
    while filled < region.len() {
        let step = filled.min(region.len() - filled);
        region.copy_within(..step, filled);
        filled += step;
    }
    Some(written + len)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Content, pairs, singles};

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
                    .scan(seed >> 30, |key, step| Some(std::mem::replace(key, *key + step % (9 << (seed % 4 * 8)))))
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
                let mut expected = vec![2; data.len()];
                let expected = snap::raw::Decoder::new().decompress(&input, &mut expected).ok().map(|len| &expected[..len]);
                let mut found = vec![1; data.len()];
                prop_assert!(super::decompress(&input, &mut found, Content::Text).ok().map(|len| &found[..len]) == expected);
                for decode in [pairs::decode, singles::decode] {
                    let mut found = vec![1; data.len()];
                    if super::fill(&input, &mut found, decode).is_some() {
                        prop_assert!(Some(&found[..]) == expected);
                    }
                }
                *position.get_mut(&mut input) = byte;
            }
        }
    }

    #[test]
    fn numbers_are_decoded_in_bulk() {
        let data: Vec<_> = (0..5000u64).flat_map(|index| (index * 7919 % 100_003).to_le_bytes()).collect();
        let input = snap::raw::Encoder::new().compress_vec(&data).unwrap();
        for decode in [pairs::decode, singles::decode, super::fastest(data.len(), Content::Numbers)] {
            let mut output = vec![0; data.len()];
            assert_eq!(super::fill(&input, &mut output, decode), Some(()));
            assert!(output == data);
        }
    }
}
