//! Typed ranges of pooled device memory.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use super::Context;
use super::api::Handle;
use crate::Result;
use crate::error::require;

/// A place in device memory, or 0 for none.
pub(crate) type Address = u64;

/// Sizes are rounded up to this, so that an aligned vector load that starts in a buffer also ends in it.
const VECTOR_BYTES: usize = 16;

struct Allocation {
    context: Arc<Context>,
    address: Address,
    bytes: usize,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // Freeing fails only once the context is lost, and the memory with it.
        if let Ok(driver) = self.context.enter() {
            // SAFETY: The free waits for earlier kernels on this stream, and no copy outlives the call that made it.
            let _ = unsafe { (driver.cuMemFreeAsync)(self.address, self.context.stream) };
        }
        self.context.allocated.fetch_sub(self.bytes, Relaxed);
    }
}

/// Values on the device. Clones and slices share memory, so a buffer is written only until it is handed out.
#[derive(Clone)]
pub(crate) struct Buffer<T> {
    allocation: Arc<Allocation>,
    address: Address,
    len: usize,
    element: PhantomData<T>,
}

/// The address of a buffer that a kernel may do without.
pub(crate) fn address_of<T: Pod>(buffer: &Option<Buffer<T>>) -> Address {
    buffer.as_ref().map_or(0, Buffer::address)
}

impl<T: Pod> Buffer<T> {
    /// Room for `len` values, not yet set.
    pub fn new(context: &Arc<Context>, len: usize) -> Result<Self> {
        Self::on_stream(context, len, context.stream)
    }

    /// `len` values in which every byte is `byte`.
    pub fn filled(context: &Arc<Context>, len: usize, byte: u8) -> Result<Self> {
        let buffer = Self::new(context, len)?;
        buffer.fill(byte)?;
        Ok(buffer)
    }

    pub(super) fn on_stream(context: &Arc<Context>, len: usize, stream: Handle) -> Result<Self> {
        let bytes = (len * size_of::<T>()).max(1).next_multiple_of(VECTOR_BYTES);
        let (driver, mut address) = (context.enter()?, 0);
        // SAFETY: The pool and the stream belong to the context, which the allocation keeps alive.
        unsafe { (driver.cuMemAllocFromPoolAsync)(&mut address, bytes, context.pool, stream) }
            .or_failed("allocating")?;
        context.allocated.fetch_add(bytes, Relaxed);
        let allocation = Arc::new(Allocation { context: context.clone(), address, bytes });
        Ok(Self { allocation, address, len, element: PhantomData })
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.allocation.context
    }

    pub fn address(&self) -> Address {
        self.address
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// Whether no clone or slice shares this memory.
    pub fn is_unique(&mut self) -> bool {
        Arc::get_mut(&mut self.allocation).is_some()
    }

    pub fn slice(&self, start: usize, len: usize) -> Self {
        assert!(start <= self.len && len <= self.len - start, "a slice lies within its buffer");
        Self { address: self.address + (start * size_of::<T>()) as u64, len, ..self.clone() }
    }

    /// The same bytes as values of another type.
    pub fn cast<U: Pod>(&self) -> Buffer<U> {
        assert!(self.address.is_multiple_of(align_of::<U>() as u64), "a cast keeps values aligned");
        let len = self.bytes() / size_of::<U>();
        Buffer { allocation: self.allocation.clone(), address: self.address, len, element: PhantomData }
    }

    pub fn fill(&self, byte: u8) -> Result<()> {
        let (driver, stream) = (self.context().enter()?, self.context().stream);
        // SAFETY: The range is this buffer's own.
        unsafe { (driver.cuMemsetD8Async)(self.address, byte, self.bytes(), stream) }.or_failed("filling memory")
    }

    pub fn copy_from(&self, source: &Self) -> Result<()> {
        require(self.len == source.len, "a copy needs buffers of one length")?;
        require(!Arc::ptr_eq(&self.allocation, &source.allocation), "a copy needs buffers that do not overlap")?;
        let (driver, stream) = (self.context().enter()?, self.context().stream);
        // SAFETY: Both ranges have this length, and lie in different allocations.
        unsafe { (driver.cuMemcpyDtoDAsync_v2)(self.address, source.address, self.bytes(), stream) }
            .or_failed("copying on the device")
    }

    /// One value, after all kernels launched so far.
    pub fn get(&self, index: usize) -> Result<T> {
        let mut value = [T::zeroed()];
        self.slice(index, 1).read_directly(&mut value)?;
        Ok(value[0])
    }

    /// Copies to ordinary memory, which suits a few values.
    pub(super) fn read_directly(&self, out: &mut [T]) -> Result<()> {
        assert_eq!(out.len(), self.len);
        let (driver, stream) = (self.context().enter()?, self.context().stream);
        // SAFETY: The lengths are equal, and the copy is over before `out` is used again.
        unsafe { (driver.cuMemcpyDtoHAsync_v2)(out.as_mut_ptr().cast(), self.address, self.bytes(), stream) }
            .or_failed("copying from the device")?;
        self.context().synchronize()
    }
}
