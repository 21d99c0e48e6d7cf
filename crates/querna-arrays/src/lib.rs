//! HDF5, NetCDF and Zarr arrays as tables: one row for each cell.
//!
//! ```text
//! hdf5, netcdf3, zarr --> model --> table --> scan --> the engine
//! (codec, element)                  (cf)
//! ```
//!
//! - Each format is read into one `model`: arrays with named axes, a fill value and a list of stored chunks.
//! - `table` lays arrays side by side on shared dimensions, and `cf` says how each is masked, scaled and read as time.
//! - `scan` turns filters into indices on each axis, and covers those with stored chunks and with boxes of fill. A
//!   box of fill is a few weighted rows, so a scan costs what the stored chunks and the result cost, whatever the shape.
//! - `write` turns rows back into arrays.
//!
//! This crate knows nothing of SQL or operators, and starts no threads.
//!
//! # Why these libraries
//!
//! Skipping needs the list of stored chunks, with an error where it cannot be had, and a scan needs to decode chunks
//! on threads that it does not own. Neither `zarrs` nor the reader of `rust-hdf5` gives that list, so the walks over
//! stores, groups and chunk indexes are ours. Beyond that walk Zarr is a JSON document and codecs, which would not repay
//! the compile time of `zarrs`. `rust-hdf5` parses HDF5's messages and heaps, decodes the rarer filters and Blosc, and
//! writes files. Decompression bounds a dense scan, so deflate goes to libdeflate and Zstandard to libzstd; both
//! build with only a C compiler.

mod catalog;
mod cf;
mod codec;
mod element;
mod error;
mod fetch;
mod format;
mod hdf5;
mod model;
mod netcdf3;
mod scan;
mod slabs;
mod table;
mod values;
mod write;
mod zarr;

pub use catalog::{arrays, attributes};
pub use error::Error;
pub use format::Format;
