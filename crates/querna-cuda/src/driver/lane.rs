//! Streams, and the pinned memory that copies pass through.

use std::ptr::null_mut;

use bytemuck::Pod;
use cudarc::driver::result::stream::StreamKind;
use cudarc::driver::{result, sys};

use super::failed;
use crate::Result;

pub(super) const PIECE_BYTES: usize = 4 << 20;

pub(super) fn new_stream() -> Result<sys::CUstream> {
    result::stream::create(StreamKind::NonBlocking).map_err(failed("making a stream"))
}

/// A stream with pinned memory for one piece. It is made and dropped with the context current.
pub(super) struct Lane {
    pub stream: sys::CUstream,
    pinned: *mut u8,
}

impl Lane {
    pub fn new() -> Result<Self> {
        let mut lane = Self { stream: new_stream()?, pinned: null_mut() };
        // SAFETY: No flags, so the memory is cached as usual and quick to read. Zeroing makes it a valid slice.
        unsafe {
            lane.pinned = result::malloc_host(PIECE_BYTES, 0).map_err(failed("pinning memory"))?.cast();
            lane.pinned.write_bytes(0, PIECE_BYTES);
        }
        Ok(lane)
    }

    pub fn memory<T: Pod>(&mut self, len: usize) -> &mut [T] {
        // SAFETY: The memory is this lane's own and initialised, and no copy is in flight between its methods.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.pinned, PIECE_BYTES) };
        bytemuck::cast_slice_mut(&mut bytes[..len * size_of::<T>()])
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // SAFETY: Both are this lane's own, and idle. A failure means that they went with the context.
        unsafe {
            let _ = result::stream::destroy(self.stream);
            if !self.pinned.is_null() {
                let _ = result::free_host(self.pinned.cast());
            }
        }
    }
}
