//! Hashes, hash tables and reductions over Arrow arrays.
//!
//! Each kernel runs on the calling thread, and picks its vector width when it runs. None knows of SQL, plans or files.

mod error;
pub mod fill;
pub mod murmur3;
mod simd;
pub mod table;

pub use error::Error;
