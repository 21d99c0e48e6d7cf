//! The one error type of the public API.

use std::any::Any;
use std::error::Error as StdError;
use std::iter::successors;
use std::ops::Range;
use std::sync::Arc;

use querna_files::without_secrets;
use querna_source::{Failure, FailureKind};
use querna_sql::Reason;

/// A result whose error is querna's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement or a query failed.
///
/// Its message is complete. Its [`source`](StdError::source) is the error beneath it, such as the `io::Error` of a disk
/// or the `ArrowError` that a function of the host gave.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    place: Option<Range<usize>>,
    source: Option<Arc<dyn StdError + Send + Sync>>,
    /// Whether a source has learnt from it, so that to bind and run again may succeed.
    is_misjudged: bool,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

// Derived, the source would be the `Arc`, which callers cannot downcast to the error in it.
impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

// An error is never changed, so a panic cannot leave one half made.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not SQL.
    Syntax,
    /// The query names something that does not exist, mixes types that do not go together, or breaks a rule of SQL. Or
    /// a sound file does not suit the query's options or its other files.
    Invalid,
    /// The query or the file is valid, and uses something that querna lacks.
    Unsupported,
    /// The query or a file is past a limit on size or depth.
    TooLarge,
    /// A value overflows, cannot be converted, or is outside what an operation accepts.
    Value,
    /// A file, a server or a device failed, or a path or URL leads outside what a confined session may use.
    Io,
    /// The query needs more than `memory_limit` allows, or its result more than the process may have.
    OutOfMemory,
    /// A [`CancelToken`](crate::CancelToken) or [`Session::interrupt`](crate::Session::interrupt) stopped the query.
    Cancelled,
    /// The query ran for longer than `timeout` allows.
    TimedOut,
    /// The session's [`Confinement`](crate::Confinement) rules out the statement.
    Denied,
    /// A file's bytes are not what its format allows.
    Damaged,
    /// Another statement changed the same rows or altered the table meanwhile. This one changed nothing, and may be run
    /// again.
    Conflict,
    /// A function or a table source of the host program panicked.
    Host,
    /// A bug in querna.
    Internal,
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The bytes of the SQL text that the error is about, if it is about a place there. The range may be empty.
    pub fn place(&self) -> Option<Range<usize>> {
        self.place.clone()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: without_secrets(&message.into()).into_owned(),
            place: None,
            source: None,
            is_misjudged: false,
        }
    }

    /// Keeps the error beneath this one, unless it would show a password or a signature.
    pub(crate) fn caused_by(self, source: Arc<dyn StdError + Send + Sync>) -> Self {
        let outermost: &(dyn StdError + 'static) = &*source;
        let mut texts = successors(Some(outermost), |&error| error.source()).map(|error| format!("{error} {error:?}"));
        let is_safe = texts.all(|text| without_secrets(&text) == text);
        Self { source: is_safe.then_some(source), ..self }
    }

    pub(crate) fn is_misjudged(&self) -> bool {
        self.is_misjudged
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// The error of a statement whose text starts `offset` bytes into the caller's.
    pub(crate) fn in_statement(error: querna_sql::Error, statement: &str, offset: usize) -> Self {
        let place = error.place().map(|place| place.start + offset..place.end + offset);
        let error = Self { place, ..error.into_public() };
        // A message may quote any word of its statement.
        match crate::secrets::secret_setting(statement) {
            Some((name, _)) => Self { message: format!("write SET {name} = 'value'"), ..error },
            None => error,
        }
    }
}

/// Converts the errors of the inner crates. `From` would put their types into the public API.
pub(crate) trait IntoPublic {
    fn into_public(self) -> Error;
}

impl IntoPublic for querna_sql::Error {
    fn into_public(self) -> Error {
        let message = self.to_string();
        match self.into_cause() {
            Reason::Syntax(_) => Error::new(ErrorKind::Syntax, message),
            Reason::Invalid(_) => Error::new(ErrorKind::Invalid, message),
            Reason::TooLarge(_) => Error::new(ErrorKind::TooLarge, message),
            Reason::Plan(error) => error.into_public(),
        }
    }
}

impl IntoPublic for querna_source::Error {
    fn into_public(self) -> Error {
        let kind = match self {
            Self::Expr(error) => return error.into_public(),
            Self::Failed(failure) => return failure.into_public(),
            Self::Misjudged(failure) => return Error { is_misjudged: true, ..failure.into_public() },
            Self::Cancelled => ErrorKind::Cancelled,
            Self::TimedOut(_) => ErrorKind::TimedOut,
            Self::OutOfMemory { .. } | Self::ResultTooLarge { .. } => ErrorKind::OutOfMemory,
        };
        Error::new(kind, self.to_string())
    }
}

impl IntoPublic for Failure {
    fn into_public(self) -> Error {
        let kind = match self.kind() {
            FailureKind::Io => ErrorKind::Io,
            FailureKind::Damaged => ErrorKind::Damaged,
            FailureKind::Unsupported => ErrorKind::Unsupported,
            FailureKind::Invalid => ErrorKind::Invalid,
            FailureKind::TooLarge => ErrorKind::TooLarge,
            FailureKind::Host => ErrorKind::Host,
        };
        let error = Error::new(kind, self.to_string());
        self.into_source().into_iter().fold(error, Error::caused_by)
    }
}

impl IntoPublic for querna_expr::Error {
    fn into_public(self) -> Error {
        let kind = match self {
            Self::Type(_) => ErrorKind::Invalid,
            Self::Unsupported(_) => ErrorKind::Unsupported,
            Self::HostPanicked { .. } => ErrorKind::Host,
            Self::Internal(_) => ErrorKind::Internal,
            _ => ErrorKind::Value,
        };
        let error = Error::new(kind, self.to_string());
        match self {
            Self::HostFailed { cause, .. } | Self::Arrow(cause) => error.caused_by(Arc::new(cause)),
            _ => error,
        }
    }
}

/// [`IntoPublic`] for results.
pub(crate) trait Public<T> {
    fn public(self) -> Result<T>;
}

impl<T, E: IntoPublic> Public<T> for Result<T, E> {
    fn public(self) -> Result<T> {
        self.map_err(IntoPublic::into_public)
    }
}

/// Runs `work` on a stack that is deep enough for any plan, and keeps a bug in it from taking the host down.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let work = std::panic::AssertUnwindSafe(|| querna_sql::with_deep_stack(work).public()?);
    std::panic::catch_unwind(work)
        .unwrap_or_else(|panic| Err(querna_source::Error::internal(panic_message(&*panic)).into_public()))
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}
