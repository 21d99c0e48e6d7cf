//! Nearest neighbours, and interpolation from a grid to points or to another grid.
//!
//! This crate knows nothing of SQL, plans or any one format, and starts no threads.

mod index;
mod interpolate;
mod kd_tree;

pub use index::{PointIndex, Points};
pub use interpolate::{GridAxis, GridTable, Interpolation, Method, NamedColumn, Targets, find_column};
pub use kd_tree::Neighbours;
