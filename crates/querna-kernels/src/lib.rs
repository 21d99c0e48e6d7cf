//! Hashes, hash tables and reductions over Arrow arrays.
//!
//! Each kernel runs on the calling thread, and picks its vector width when it runs. None knows of SQL, plans or files.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/kernels.md")]
mod manual {}

mod bits;
mod error;
pub mod fill;
pub mod hash;
pub mod murmur3;
pub mod reduce;
#[doc(hidden)]
pub mod simd;
pub mod table;
#[cfg(test)]
mod tests;

/// The release of Arrow whose arrays the kernels take.
pub use arrow;
pub use error::Error;
