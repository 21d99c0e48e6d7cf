//! HDF5, NetCDF and Zarr arrays as tables: one row for each cell.
//!
//! ```text
//! write                               Each module uses only those on the lines below it.
//! table
//! scan          provenance
//! grid          libraries   catalog
//! variable      format
//!               hdf5, netcdf3, zarr
//! cf, codec
//! model
//! element
//! ```
//!
//! - Each format is read into one `model`: arrays with named axes, a fill value and a list of stored chunks.
//! - A `variable` is an array with its decoding, which `cf` gives: how it is masked, scaled and timed. A `grid` is a
//!   box of cells with variables laid on it.
//! - `table` makes the grids of the dimensions that a query spans, through any number of files. `libraries` reads the
//!   layouts of AnnData, openPMD, MATLAB and NetCDF's strings.
//! - `scan` turns filters into indices on each axis, and covers those with stored chunks and with boxes of fill. A
//!   box of fill is a few weighted rows, so a scan costs what the stored chunks and the result cost, whatever the shape.
//! - `write` turns rows or tiles back into arrays. A column brings what describes it along in its field, as `provenance`.
//!
//! This crate knows nothing of SQL or operators, and starts no threads.
//!
//! # Why these libraries
//!
//! Skipping needs the list of stored chunks, with an error where it cannot be had, and a scan needs to decode chunks
//! on threads that it does not own. The reader of `rust-hdf5` gives no such list, so the walks over groups and chunk
//! indexes are ours. It parses HDF5's messages and heaps, decodes the rarer filters and Blosc, and writes files.
//!
//! Zarr's metadata and shards are ours rather than those of `zarrs`, although that also reads nested shards. Through
//! its Python binding (0.2.3), only to read the races' arrays takes it 1.1 times the processor time of our whole query
//! on the dense one, and 16 times on the sparse one, whose absent chunks it fills.
//!
//! Decompression bounds a dense scan, so deflate goes to libdeflate and Zstandard to libzstd; both build with only a
//! C compiler.

mod catalog;
mod cf;
mod codec;
mod element;
mod error;
mod fetch;
mod format;
mod grid;
mod hdf5;
mod indices;
mod libraries;
mod model;
mod needed;
mod netcdf3;
mod provenance;
mod scan;
mod slabs;
mod table;
mod values;
mod variable;
mod write;
mod zarr;

pub use catalog::{arrays, attributes};
pub use format::ArrayFormat;
pub use provenance::{dimension_columns, with_directions};
pub use table::read_host;
pub use write::{DenseArrays, Inputs, dense_sink};
pub use zarr::{HostArray, HostCells};
