//! Rows that may not fit in memory.
//!
//! A blocking operator first puts its input in a [`Store`]. If all of it stayed in memory, and there is room to work on
//! it, the operator runs as usual. If not, the rows are divided on disk into parts that can be handled one at a time,
//! each on all threads, by the same code. A part that is still too large is divided again.
//!
//! This module knows nothing of any one operator.

mod builder;
mod divide;
mod file;
mod numbered;
mod store;

pub(crate) use self::builder::{LocalStore, StoreBuilder, try_keep};
pub(crate) use self::divide::{MOST_ROUNDS, evaluate};
pub(crate) use self::file::{SpillFile, Spilled};
pub(crate) use self::numbered::NumberedStore;
pub(crate) use self::store::Store;
