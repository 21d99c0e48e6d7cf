//! Hashes, hash tables and reductions over Arrow arrays.
