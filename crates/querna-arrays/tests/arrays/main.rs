//! Tests of reading and writing arrays, through the traits that the engine uses.

mod damage;
mod formats;
mod layouts;
mod libhdf5;
mod several;
mod skipping;
mod support;
mod writing;
mod zarr;
