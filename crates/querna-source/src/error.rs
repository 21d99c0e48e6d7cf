//! What can go wrong while planning or running a query.

use crate::Failure;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to plan or run a query.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An expression or an operator failed.
    #[error(transparent)]
    Expr(#[from] querna_expr::Error),
    /// A source, a sink, a device or the host's code failed.
    #[error(transparent)]
    Failed(#[from] Failure),
    /// A source had judged a file by a sample, and now knows better. To bind and run the statement again may succeed.
    #[error(transparent)]
    Misjudged(Failure),
    /// The query was cancelled.
    #[error("the query was cancelled")]
    Cancelled,
    /// The query ran for longer than this.
    #[error("the query ran for longer than timeout ({0:?}) allows")]
    TimedOut(std::time::Duration),
    /// An operator needs more memory than the limit leaves it.
    #[error("{operator} needs more memory than memory_limit ({limit} bytes) allows")]
    OutOfMemory {
        /// The operator that asked.
        operator: &'static str,
        /// The limit, in bytes.
        limit: usize,
    },
    /// A result or a table, which the limit does not cover, has brought the process near the most that it may have.
    #[error(
        "the result needs more memory than this process may have ({most_bytes} bytes); stream it or COPY it to a file"
    )]
    ResultTooLarge {
        /// What the machine, the control group or a resource limit allows.
        most_bytes: usize,
    },
}

impl Error {
    /// Names something valid that querna does not run.
    pub fn unsupported(what: impl Into<String>) -> Self {
        querna_expr::Error::Unsupported(what.into()).into()
    }

    /// Reports a broken invariant.
    pub fn internal(what: impl Into<String>) -> Self {
        querna_expr::Error::Internal(what.into()).into()
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Expr(error.into())
    }
}

impl From<querna_kernels::Error> for Error {
    fn from(error: querna_kernels::Error) -> Self {
        Self::Expr(error.into())
    }
}
