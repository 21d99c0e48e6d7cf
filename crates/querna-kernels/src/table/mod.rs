//! An open-addressing [`Set`] and [`Map`] for fixed-width keys, probed a batch at a time.
//!
//! A table is an array of cache lines. A line holds a few keys, their values and two small masks, so a probe is one
//! load and one vector comparison, hit or miss. For 64-bit keys and 32-bit values:
//!
//! ```text
//! | key 0 | key 1 | key 2 | key 3 | key 4 | v0 | v1 | v2 | v3 | v4 | used | passed |
//! ```
//!
//! `used` marks the slots that hold a key, so no key value is reserved. A key whose line is full moves on to the next
//! and sets one of the sixteen bits of `passed`, chosen by its hash. A search moves on only if its own bit is set.
//!
//! ```
//! use querna_kernels::table::Set;
//!
//! let mut set = Set::<u64>::with_capacity(0)?;
//! set.insert(&[7, 0, u64::MAX, 7])?;
//! assert_eq!(set.size(), 3);
//! assert_eq!(set.contains(&[0, 1]).iter().collect::<Vec<_>>(), [true, false]);
//! # Ok::<(), querna_kernels::Error>(())
//! ```

mod arrays;
mod key;
mod line;
mod map;
mod probe;
mod raw;
mod set;
mod sharded;

pub use arrays::keys_of;
pub use key::Key;
pub use map::Map;
pub use set::Set;
pub use sharded::{Sharded, shard_of};

/// Decides, for [`Map::resolve`], whether a stored entry is a row's, and what value a new entry gets.
///
/// This lets a key stand for a wider one, such as a string's hash for the string: the map may then hold equal keys.
pub trait Resolver<V> {
    /// Whether the entry with the value `stored` belongs to `row`. Asked only when their keys are equal.
    fn matches(&self, row: usize, stored: V) -> bool;

    /// The value for a new entry. Called in row order, for each row that matches no entry.
    fn create(&mut self, row: usize) -> V;
}
