//! What can go wrong while planning or running a query. A failure outside the engine keeps its meaning on the way up.

use std::error::Error as StdError;
use std::fmt::{self, Display};
use std::io;
use std::iter::successors;
use std::path::Path;
use std::sync::Arc;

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

/// Any error, on its way to the code that knows which file it concerns. A message alone stands for damage.
pub type Cause = Box<dyn StdError + Send + Sync>;

/// Who can mend a [`Failure`], and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// A disk, a server or a device failed or refused, or a file is missing or has changed.
    Io,
    /// The bytes are not what their format allows.
    Damaged,
    /// The file is sound, and uses something that querna does not read or write.
    Unsupported,
    /// The file is sound, and does not suit the options, the query or the other files.
    Invalid,
    /// The file is past a limit on size or depth.
    TooLarge,
    /// The host program's own code failed.
    Host,
}

/// What went wrong with a file, a device or the host's code, and where.
#[derive(Clone, Debug)]
pub struct Failure {
    kind: FailureKind,
    message: String,
    source: Option<Arc<dyn StdError + Send + Sync>>,
}

impl Failure {
    /// A failure with no other error beneath it.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    /// See [`FailureKind::Damaged`].
    pub fn damaged(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Damaged, message)
    }

    /// See [`FailureKind::Unsupported`]. The message is a whole clause, which names what is not supported.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Unsupported, message)
    }

    /// See [`FailureKind::Invalid`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Invalid, message)
    }

    /// Takes in any error. It is of the kind `otherwise`, unless it or one of its sources tells better.
    pub fn of(cause: impl Into<Cause>, otherwise: FailureKind) -> Self {
        match cause.into().downcast::<Self>() {
            Ok(failure) => *failure,
            Err(cause) => {
                let outermost: &(dyn StdError + 'static) = &*cause;
                let kind = successors(Some(outermost), |&error| error.source()).find_map(kind_of);
                Self::caused_by(kind.unwrap_or(otherwise), cause)
            }
        }
    }

    /// Takes in an error whose kind is known, whatever it says of itself.
    pub fn caused_by(kind: FailureKind, cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        Self { kind, message: cause.to_string(), source: Some(cause.into()) }
    }

    /// Names the place, such as a column or a line.
    pub fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// Names the file that was being read.
    pub fn reading(self, path: &Path) -> Self {
        self.within(format_args!("cannot read '{}'", path.display()))
    }

    /// Names the file that was being written.
    pub fn writing(self, path: &Path) -> Self {
        self.within(format_args!("cannot write '{}'", path.display()))
    }

    /// Who can mend it.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The error beneath it.
    pub fn into_source(self) -> Option<Arc<dyn StdError + Send + Sync>> {
        self.source
    }
}

fn kind_of(error: &(dyn StdError + 'static)) -> Option<FailureKind> {
    if let Some(failure) = error.downcast_ref::<Failure>() {
        return Some(failure.kind);
    }
    if let Some(Error::Failed(failure)) = error.downcast_ref() {
        return Some(failure.kind);
    }
    let error = error.downcast_ref::<io::Error>()?;
    if error.raw_os_error().is_some() {
        return Some(FailureKind::Io);
    }
    // The `source` of an `io::Error` skips the error that it wraps.
    let wrapped = error.get_ref().and_then(|wrapped| kind_of(wrapped));
    Some(wrapped.unwrap_or(match error.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => FailureKind::Damaged,
        io::ErrorKind::Unsupported => FailureKind::Unsupported,
        io::ErrorKind::InvalidInput => FailureKind::Invalid,
        io::ErrorKind::FileTooLarge => FailureKind::TooLarge,
        _ => FailureKind::Io,
    }))
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// Derived, the source would be the `Arc`, which callers cannot downcast to the error in it.
impl StdError for Failure {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

/// Adds the name of the file to a failure.
pub trait InFile<T> {
    /// An error that tells nothing of its kind means that the file is damaged.
    fn reading(self, path: &Path) -> Result<T>;
    /// An error that tells nothing of its kind means that the rows or the options do not suit the format.
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Cause>> InFile<T> for Result<T, E> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Failure::of(cause, FailureKind::Damaged).reading(path).into())
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Failure::of(cause, FailureKind::Invalid).writing(path).into())
    }
}
