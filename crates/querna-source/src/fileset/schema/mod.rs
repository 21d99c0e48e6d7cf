//! Unites the columns of several files, at any depth, and brings each file's values to the united types.
//!
//! Names stay as they are stored until the end, when those that SQL could not tell apart are [`numbered`].

mod convert;
mod identity;
mod names;
mod union;
mod widen;

pub use self::convert::Conversion;
pub(super) use self::convert::absent_value;
pub use self::identity::Identity;
pub use self::names::distinct_names;
pub(super) use self::names::{Matching, Namesakes, has_clashes, numbered};
pub(super) use self::union::supplemented;
pub use self::union::unite;
