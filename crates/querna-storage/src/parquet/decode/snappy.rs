//! Decompresses Snappy.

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
    Some(1 + if long.is_empty() { code } else { long.iter().rfold(0, |len, &byte| len << 8 | usize::from(byte)) })
}

pub(super) fn decompress(input: &[u8], output: &mut [u8]) -> Attempt<usize> {
    Ok(snap::raw::Decoder::new().decompress(input, output)?)
}
