//! DEFLATE, by libdeflate. On shuffled grids `zlib-rs` takes 1.2 to 1.4 times as long, and `fdeflate` 1.3 to 1.8.

use std::cell::RefCell;

use libdeflater::{DecompressionError, Decompressor};

use super::expected::Expected;
use crate::error::{Fault, fault};

/// The most that a thread keeps between chunks.
const KEPT_BYTES: usize = 4 << 20;

pub(crate) type Inflater = fn(&mut Decompressor, &[u8], &mut [u8]) -> Result<usize, DecompressionError>;

/// `len` is the size of the result, or zero if that is not known.
pub(crate) fn inflate(bytes: &[u8], len: usize, inflater: Inflater) -> Result<Vec<u8>, Fault> {
    let mut decoded = Vec::new();
    let len = inflate_into(bytes, len, inflater, &mut decoded)?;
    decoded.truncate(len);
    Ok(decoded)
}

/// Lends the inflated bytes to `next`, from a buffer that the thread keeps and so need not clear again.
pub(super) fn with_inflated<T>(
    bytes: &[u8],
    len: usize,
    inflater: Inflater,
    next: impl FnOnce(&[u8]) -> T,
) -> Result<T, Fault> {
    thread_local!(static KEPT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    let mut buffer = KEPT.take();
    let len = inflate_into(bytes, len, inflater, &mut buffer)?;
    let result = next(&buffer[..len]);
    if buffer.len() <= KEPT_BYTES + SLACK {
        KEPT.set(buffer);
    }
    Ok(result)
}

/// Room for a checksum or a small header under the compressor, which would otherwise cost a second attempt.
const SLACK: usize = 64;

/// Gives the number of bytes written to `buffer`, which is replaced if it is too short.
fn inflate_into(bytes: &[u8], len: usize, inflater: Inflater, buffer: &mut Vec<u8>) -> Result<usize, Fault> {
    /// DEFLATE can do no better than this, so a stream cannot claim more memory.
    const BEST_RATIO: usize = 1032;
    let limit = bytes.len().saturating_mul(BEST_RATIO).min(Expected::whole(len).most_bytes());
    let mut decompressor = Decompressor::new();
    let mut room = len.saturating_add(SLACK).min(limit);
    loop {
        if buffer.len() < room {
            *buffer = vec![0; room];
        }
        match inflater(&mut decompressor, bytes, &mut buffer[..room]) {
            Ok(len) => return Ok(len),
            Err(DecompressionError::InsufficientSpace) if room < limit => room = room.saturating_mul(4).min(limit),
            Err(_) => return Err(fault!("the deflate stream is damaged")),
        }
    }
}
