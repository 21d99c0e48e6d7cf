//! What all readers and writers need of the file system: leave to use a path, globs, the version of a file, and
//! folders that appear whole.
//!
//! This crate knows nothing of formats or Arrow. Its errors give a cause, to which the caller adds the path.

mod access;
mod staging;
mod stamp;
mod wildcards;

pub use access::Access;
pub use staging::{Existing, Staging};
pub use stamp::Stamp;
pub use wildcards::expand;
