//! Hash tables, joins, group-bys and reductions on a CUDA device.
