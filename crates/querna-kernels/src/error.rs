//! What a kernel can refuse.

use arrow::datatypes::DataType;

/// Why a kernel gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The allocator refused a table, or the table would outgrow a 32-bit hash.
    #[error("cannot allocate a hash table for {keys} keys")]
    #[non_exhaustive]
    TableTooLarge {
        /// How many keys the table was to hold.
        keys: usize,
    },
    /// Inputs that are read side by side differ in length.
    #[error("expected {expected} {what}, found {found}")]
    #[non_exhaustive]
    LengthMismatch {
        /// The input whose length is wrong.
        what: &'static str,
        /// The length that the other inputs call for.
        expected: usize,
        /// Its length.
        found: usize,
    },
    /// The kernel has no meaning for a type.
    #[error("{kernel} does not support the type {data_type}")]
    #[non_exhaustive]
    UnsupportedType {
        /// The kernel that was called.
        kernel: &'static str,
        /// The type that it met, which may be nested in the argument's.
        data_type: DataType,
    },
    /// Spark cannot hash a type, or hashes it differently from one setting to the next.
    #[error("Spark has no hash for the type {data_type}: {advice}")]
    #[non_exhaustive]
    NotHashedBySpark {
        /// The type, which may be nested in the argument's.
        data_type: DataType,
        /// What to use instead.
        advice: &'static str,
    },
    /// A total does not fit its type.
    #[error("the sum overflows {0}")]
    Overflow(DataType),
    /// An Arrow kernel failed.
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
    /// An argument is outside its range.
    #[error("{0}")]
    InvalidArgument(String),
}

impl Error {
    pub(crate) fn check_length(what: &'static str, expected: usize, found: usize) -> Result<(), Self> {
        if expected == found { Ok(()) } else { Err(Self::LengthMismatch { what, expected, found }) }
    }
}
