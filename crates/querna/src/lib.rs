//! An embedded query engine for Parquet, CSV, Arrow, HDF5 and Zarr.
