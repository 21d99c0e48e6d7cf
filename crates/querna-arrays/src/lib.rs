//! HDF5, NetCDF and Zarr arrays as tables.
