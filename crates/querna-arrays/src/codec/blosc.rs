//! Blosc, whose blocks are compressed apart, so that only those with needed cells are decoded.
//!
//! ```text
//! | versions: 2 | flags: 1 | cell size: 1 | decoded size: 4 | block size: 4 | stored size: 4 | start of each block: 4 |
//! ```

use std::ops::Range;

use rust_hdf5::blosc_decompress_ctx;

use super::expected::{Expected, declared_room};
use crate::error::Fault;

const FLAGS_AT: usize = 2;
const DECODED_SIZE_AT: usize = 4;
const BLOCK_SIZE_AT: usize = 8;
const STARTS_AT: usize = 16;
const IS_NOT_COMPRESSED: u8 = 2;

pub(super) fn decode(mut frame: Vec<u8>, expected: &Expected) -> Result<Vec<u8>, Fault> {
    let mut decoded = declared_room(&frame, DECODED_SIZE_AT, expected.most_bytes())?;
    let Some((block_size, runs)) = needed_blocks(&frame, expected) else {
        blosc_decompress_ctx(&frame, &mut decoded, 1)?;
        return Ok(decoded);
    };
    // The library takes a frame of one block that ends where its header says for an old format of its own.
    frame.push(0);
    // The header is rewritten to describe one run of blocks at a time. That overwrites only the starts of earlier ones.
    for blocks in runs {
        let part = &mut decoded[blocks.start * block_size..expected.len.min(blocks.end * block_size)];
        frame[DECODED_SIZE_AT..BLOCK_SIZE_AT].copy_from_slice(&(part.len() as u32).to_le_bytes());
        frame.copy_within(STARTS_AT + 4 * blocks.start..STARTS_AT + 4 * blocks.end, STARTS_AT);
        blosc_decompress_ctx(&frame, part, 1)?;
    }
    Ok(decoded)
}

/// The size of a block and the runs of needed ones, if some can be left out.
pub(super) fn needed_blocks(frame: &[u8], expected: &Expected) -> Option<(usize, Vec<Range<usize>>)> {
    let field = |at: usize| Some(u32::from_le_bytes(*frame.get(at..)?.first_chunk()?) as usize);
    let block_size = field(BLOCK_SIZE_AT).filter(|size| (1..expected.len).contains(size))?;
    let has_all_starts = STARTS_AT + 4 * expected.len.div_ceil(block_size) <= frame.len();
    let is_usual =
        has_all_starts && frame[FLAGS_AT] & IS_NOT_COMPRESSED == 0 && field(DECODED_SIZE_AT)? == expected.len;
    is_usual.then(|| Some((block_size, expected.needed_units(block_size)?)))?
}
