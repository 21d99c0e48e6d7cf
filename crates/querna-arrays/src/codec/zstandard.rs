//! Zstandard, which can stop after the last needed cell.

use std::cell::RefCell;

use zstd::zstd_safe::{self, DCtx, InBuffer, OutBuffer};

use super::expected::{Expected, read_at_most};
use crate::error::Fault;

pub(super) fn decode(bytes: &[u8], expected: &Expected) -> Result<Vec<u8>, Fault> {
    // Making a context asks the processor for its features, which is slow in a virtual machine.
    thread_local!(static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create()));
    let mut decoded = Vec::new();
    decoded.try_reserve_exact(expected.len)?;
    if let Some(needed) = needed_prefix(bytes, expected) {
        decoded.resize(expected.len, 0);
        if decode_prefix(bytes, &mut decoded[..needed]).is_some() {
            return Ok(decoded);
        }
    }
    // One call into a buffer of the right size is fastest. Only streaming can take a frame of unknown size.
    match CONTEXT.with_borrow_mut(|context| context.decompress(&mut decoded, bytes)) {
        Ok(_) => Ok(decoded),
        Err(_) => read_at_most(zstd::Decoder::with_buffer(bytes)?, expected.most_bytes()),
    }
}

/// How many bytes to decode, if that is enough fewer than all to pay for streaming. The frame must be seen to be whole
/// and of the right size, and have no checksum that would go unchecked.
fn needed_prefix(frame: &[u8], expected: &Expected) -> Option<usize> {
    const DESCRIPTOR_AT: usize = 4;
    const HAS_CHECKSUM: u8 = 4;
    let needed = expected.needed.as_ref()?.last()?.end;
    let may_stop_early = needed <= expected.len / 4 * 3
        && frame.get(DESCRIPTOR_AT)? & HAS_CHECKSUM == 0
        && zstd_safe::get_frame_content_size(frame).ok()? == Some(expected.len as u64)
        && zstd_safe::find_frame_compressed_size(frame) == Ok(frame.len());
    may_stop_early.then_some(needed)
}

fn decode_prefix(frame: &[u8], prefix: &mut [u8]) -> Option<()> {
    let (mut input, mut output) = (InBuffer::around(frame), OutBuffer::around(prefix));
    // One call goes on until the output is full, since it has all the input.
    DCtx::try_create()?.decompress_stream(&mut output, &mut input).ok()?;
    (output.pos() == output.capacity()).then_some(())
}
