//! The only code that calls the CUDA driver: the context, memory, copies and launches.
//!
//! Kernels, fills and frees all go on one stream, so they run in the order asked and a buffer may be dropped while
//! a kernel still uses it. Large copies go on streams of their own, and are over when their call returns.

mod buffer;
mod context;
mod kernels;
mod lane;
mod launch;
mod staging;

pub(crate) use buffer::{Address, Buffer, address_of};
pub(crate) use context::{Context, is_installed};
pub(crate) use kernels::{Argument, BLOCK, Module, TILE, WARP};
pub(crate) use launch::{Grid, args};

use cudarc::driver::{DriverError, sys};

use crate::Error;

/// Says what was being done when the driver failed.
fn failed(action: &'static str) -> impl Fn(DriverError) -> Error {
    move |DriverError(code)| match code {
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory,
        code => Error::Driver { action, code: format!("{code:?}") },
    }
}
