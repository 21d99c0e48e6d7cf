//! What can go wrong while typing or evaluating an expression.

use arrow::error::ArrowError;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to type or evaluate an expression.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The arguments have types that the operation does not take.
    #[error("{0}")]
    Type(String),
    /// A result does not fit its type.
    #[error("overflow in {0}")]
    Overflow(String),
    /// A value is outside what the operation accepts.
    #[error("{0}")]
    Value(String),
    /// Valid SQL that querna does not run.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// A function of the host program gave an error.
    #[error("{function} failed: {cause}")]
    HostFailed {
        /// Its name.
        function: String,
        /// Its error.
        #[source]
        cause: ArrowError,
    },
    /// A function of the host program panicked.
    #[error("{function} panicked: {message}")]
    HostPanicked {
        /// Its name.
        function: String,
        /// What the panic said.
        message: String,
    },
    /// A broken invariant: a bug in querna.
    #[error("internal error: {0}")]
    Internal(String),
    /// A value could not be written as text.
    #[error("cannot write a value as text")]
    Format(#[from] std::fmt::Error),
    /// An Arrow kernel failed.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// One of querna's kernels failed.
    #[error(transparent)]
    Kernel(#[from] querna_kernels::Error),
}
