//! Streams, and the pinned memory that copies pass through.

use std::ptr::null_mut;

use bytemuck::Pod;

use super::api::{Api, Handle, api};
use crate::Result;

pub(super) const PIECE_BYTES: usize = 4 << 20;

/// A stream that does not wait for the host program's default stream.
pub(super) fn new_stream(driver: &Api) -> Result<Handle> {
    const NON_BLOCKING: u32 = 1;
    let mut stream = null_mut();
    // SAFETY: It writes one handle.
    unsafe { (driver.cuStreamCreate)(&mut stream, NON_BLOCKING) }.or_failed("making a stream")?;
    Ok(stream)
}

/// A stream with pinned memory for one piece. It is made, used and dropped with the context current.
pub(super) struct Lane {
    pub driver: &'static Api,
    pub stream: Handle,
    pinned: *mut u8,
}

impl Lane {
    pub fn new() -> Result<Self> {
        let (driver, mut pinned) = (api()?, null_mut());
        let mut lane = Self { driver, stream: new_stream(driver)?, pinned };
        // SAFETY: No flags, so the memory is cached as usual and quick to read. Zeroing makes it a valid slice.
        unsafe {
            (driver.cuMemHostAlloc)(&mut pinned, PIECE_BYTES, 0).or_failed("pinning memory")?;
            pinned.write_bytes(0, PIECE_BYTES);
        }
        lane.pinned = pinned;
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
            let _ = (self.driver.cuStreamDestroy_v2)(self.stream);
            if !self.pinned.is_null() {
                let _ = (self.driver.cuMemFreeHost)(self.pinned);
            }
        }
    }
}
