//! HDF5 and NetCDF files, and Zarr stores in folders and zip files.

#![no_main]

querna_harness::target!(Arrays);
