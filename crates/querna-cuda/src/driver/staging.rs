//! Copies between host and device, through pinned memory.
//!
//! One thread fills pinned memory several times slower than the link empties it, so a large copy is cut into pieces
//! for several threads. Each has its own stream, and its copies overlap with the others' filling and with kernels.

use std::ops::Range;
use std::sync::Arc;
use std::thread;

use bytemuck::Pod;
use parking_lot::Mutex;

use super::lane::{Lane, PIECE_BYTES};
use super::{Buffer, Context};
use crate::Result;

const MAX_THREADS: usize = 12;
/// Up to here the driver's own staging is as quick as ours.
const DIRECT_BYTES: usize = 64 << 10;

impl Lane {
    fn send<T: Pod>(&mut self, to: &Buffer<T>) -> Result<()> {
        let (driver, stream, action) = (self.driver, self.stream, "copying to the device");
        let memory = self.memory::<u8>(to.bytes());
        // SAFETY: The lengths are equal, and the copy is over before either side is touched.
        unsafe {
            (driver.cuMemcpyHtoDAsync_v2)(to.address(), memory.as_ptr(), to.bytes(), stream).or_failed(action)?;
            (driver.cuStreamSynchronize)(stream).or_failed(action)
        }
    }

    fn receive<T: Pod>(&mut self, from: &Buffer<T>) -> Result<&[T]> {
        let (driver, stream, action) = (self.driver, self.stream, "copying from the device");
        let memory = self.memory::<T>(from.len());
        // SAFETY: The lengths are equal, and the copy is over before either side is touched.
        unsafe {
            (driver.cuMemcpyDtoHAsync_v2)(memory.as_mut_ptr().cast(), from.address(), from.bytes(), stream)
                .or_failed(action)?;
            (driver.cuStreamSynchronize)(stream).or_failed(action)?;
        }
        Ok(memory)
    }
}

impl Context {
    /// Calls `copy` on every piece, from as many threads as the pieces repay.
    fn each_piece<P: Send>(
        &self,
        pieces: impl ExactSizeIterator<Item = P> + Send,
        copy: impl Fn(&mut Lane, P) -> Result<()> + Sync,
    ) -> Result<()> {
        let threads = match pieces.len() / 2 {
            0 | 1 => 1,
            useful => useful.min(MAX_THREADS).min(thread::available_parallelism().map_or(1, usize::from)),
        };
        let pieces = Mutex::new(pieces);
        let work = || {
            let _current = self.enter()?;
            let idle = self.idle_lanes.lock().pop();
            let mut lane = idle.map_or_else(Lane::new, Ok)?;
            std::iter::from_fn(|| pieces.lock().next()).try_for_each(|piece| copy(&mut lane, piece))?;
            self.idle_lanes.lock().push(lane);
            Ok(())
        };
        thread::scope(|scope| {
            // A thread that cannot be started leaves its share to the others.
            let helpers: Vec<_> = (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
            let own = work();
            let joined =
                helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|e| std::panic::resume_unwind(e)));
            joined.chain([own]).collect()
        })
    }
}

impl<T: Pod + Send + Sync> Buffer<T> {
    /// Uploads `len` values, which `write` puts straight into pinned memory, a range at a time.
    pub fn send(context: &Arc<Context>, len: usize, write: &(dyn Fn(Range<usize>, &mut [T]) + Sync)) -> Result<Self> {
        let buffer = Self::on_stream(context, len, context.upload_stream)?;
        // SAFETY: The stream lives as long as the context. After the wait, every stream may use the buffer.
        unsafe { (context.enter()?.cuStreamSynchronize)(context.upload_stream) }.or_failed("allocating")?;
        let step = PIECE_BYTES / size_of::<T>();
        context.each_piece((0..len).step_by(step), |lane, start| {
            let count = step.min(len - start);
            write(start..start + count, lane.memory(count));
            lane.send(&buffer.slice(start, count))
        })?;
        Ok(buffer)
    }

    pub fn from_slice(context: &Arc<Context>, values: &[T]) -> Result<Self> {
        Self::send(context, values.len(), &|range, out| out.copy_from_slice(&values[range]))
    }

    /// Downloads the values, after all kernels launched so far.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = bytemuck::zeroed_vec(self.len());
        if self.bytes() <= DIRECT_BYTES {
            self.read_directly(&mut values)?;
            return Ok(values);
        }
        self.context().synchronize()?;
        let step = PIECE_BYTES / size_of::<T>();
        self.context().each_piece(values.chunks_mut(step).enumerate(), |lane, (index, out)| {
            out.copy_from_slice(lane.receive(&self.slice(index * step, out.len()))?);
            Ok(())
        })?;
        Ok(values)
    }
}
