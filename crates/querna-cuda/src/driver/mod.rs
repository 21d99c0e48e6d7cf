//! The only code that calls the CUDA driver: the context, memory, copies and launches.
//!
//! Kernels, fills and frees all go on one stream, so they run in the order asked and a buffer may be dropped while
//! a kernel still uses it. Large copies go on streams of their own, and are over when their call returns.

mod api;
mod buffer;
mod context;
mod kernels;
mod lane;
mod launch;
mod staging;

pub(crate) use api::is_installed;
pub(crate) use buffer::{Address, Buffer, address_of};
pub(crate) use context::{Context, is_inherited};
pub(crate) use kernels::{Argument, BLOCK, Module, REPLACEMENTS, TILE, WARP};
pub(crate) use launch::{Grid, args};
