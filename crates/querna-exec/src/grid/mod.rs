//! Runs operators on the tiles of grids, with no hashing or sorting of cells.
//!
//! `place` goes through a physical plan with one rule for each operator. A rule takes grids and gives a grid, having looked
//! only at coordinates, or else refuses, and the operator then gets plain rows. The grids are lazy: whoever reads the last
//! one lists its blocks, and each grid turns those into blocks of its inputs.

mod cached;
mod compute;
mod join;
mod keys;
mod lookup;
mod metered;
mod order;
mod place;
mod reduce;
mod reindex;
mod rows;
mod staged;
mod tiled;
mod window;

pub(crate) use self::place::{of_result, place};
pub(crate) use self::rows::rows;
