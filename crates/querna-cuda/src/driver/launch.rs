//! Launches kernels.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use super::{Argument, BLOCK, Context, Module, TILE};
use crate::Result;

/// How many blocks to launch.
#[derive(Clone, Copy)]
pub(crate) enum Grid {
    /// One for each tile of this many rows.
    Tiles(usize),
    /// As `Tiles`, but no more than can run at once. For kernels with work to do once in each block.
    Resident(usize),
    Blocks(usize),
}

/// The arguments of a launch.
macro_rules! args {
    ($($argument:expr),+ $(,)?) => { &[$(&$argument as &dyn $crate::driver::Argument),+] };
}
pub(crate) use args;

impl Context {
    /// Queues a kernel behind those before it. An empty grid launches nothing.
    ///
    /// # Safety
    /// The arguments must be what the kernel declares, and every access that it makes through them must lie in a
    /// live buffer. It may write only to buffers that have not been handed out.
    pub unsafe fn launch(
        &self,
        module: Module,
        name: &'static str,
        grid: Grid,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        if let Grid::Tiles(0) | Grid::Resident(0) | Grid::Blocks(0) = grid {
            return Ok(());
        }
        let (driver, number) = (self.enter()?, self.launches.fetch_add(1, Relaxed));
        let kernel = self.kernels.lock().for_launch(&driver, module, name, arguments, number)?;
        let blocks = match grid {
            Grid::Tiles(rows) => rows.div_ceil(TILE),
            Grid::Resident(rows) => rows.div_ceil(TILE).min(kernel.resident_blocks * self.multiprocessors),
            Grid::Blocks(blocks) => blocks,
        };
        let mut pointers: Vec<_> = arguments.iter().map(|argument| argument.bytes().as_ptr()).collect();
        let (function, blocks, threads, pointers) =
            (kernel.function, blocks as u32, BLOCK as u32, pointers.as_mut_ptr());
        // SAFETY: The caller vouches for the arguments, which the driver copies before it returns.
        unsafe { (driver.cuLaunchKernel)(function, blocks, 1, 1, threads, 1, 1, 0, self.stream, pointers, null_mut()) }
            .or_failed("launching a kernel")
    }
}
