//! What goes wrong, and where.

use std::error::Error as StdError;
use std::fmt::{self, Display};
use std::path::Path;

use querna_source::{Cause, Failure, FailureKind};
use rust_hdf5::format::FormatError;

/// A failure that names its place.
pub(crate) type Error = Failure;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure that does not yet know its place. The layer that knows turns it into an [`Error`].
///
/// Any error converts to one. It means a damaged file, unless it tells of a failed disk or an unsupported feature.
#[derive(Clone, Debug)]
pub(crate) struct Fault(pub Failure);

impl Fault {
    /// For a decompressor, whose errors look like those of a disk.
    pub fn damaged(cause: impl Into<Cause>) -> Self {
        Self(Failure::caused_by(FailureKind::Damaged, cause))
    }

    pub fn is_damage(&self) -> bool {
        self.0.kind() == FailureKind::Damaged
    }

    pub fn in_file(self, path: &Path) -> Error {
        self.0.within(path.display())
    }

    pub fn in_object(self, path: &Path, object: &str) -> Error {
        let object = if object.is_empty() { "/" } else { object };
        self.0.within(format_args!("'{object}' in {}", path.display()))
    }

    /// Names the part of an object that was being read.
    pub fn within(self, part: impl Display) -> Self {
        Self(self.0.within(part))
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<E: StdError + Send + Sync + 'static> From<E> for Fault {
    fn from(error: E) -> Self {
        let cause = Cause::from(error);
        let is_unsupported = matches!(cause.downcast_ref(), Some(FormatError::UnsupportedFeature(_)));
        Self(Failure::of(cause, if is_unsupported { FailureKind::Unsupported } else { FailureKind::Damaged }))
    }
}

/// Text as a literal of SQL, for a message that shows what to write.
pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub(crate) fn quoted_list(names: &[impl AsRef<str>]) -> String {
    format!("[{}]", names.iter().map(|name| quoted(name.as_ref())).collect::<Vec<_>>().join(", "))
}

macro_rules! fault_of_kind {
    ($kind:ident, $($format:tt)*) => {
        $crate::error::Fault(querna_source::Failure::new(querna_source::FailureKind::$kind, format!($($format)*)))
    };
}

/// The bytes are not what their format allows.
macro_rules! fault {
    ($($format:tt)*) => { $crate::error::fault_of_kind!(Damaged, $($format)*) };
}

/// The file is sound, and uses something that is not read.
macro_rules! unsupported {
    ($($format:tt)*) => { $crate::error::fault_of_kind!(Unsupported, $($format)*) };
}

/// The file is sound, and does not suit the options, the query or the other files.
macro_rules! invalid {
    ($($format:tt)*) => { $crate::error::fault_of_kind!(Invalid, $($format)*) };
}

/// The file is past a limit on size or depth.
macro_rules! too_large {
    ($($format:tt)*) => { $crate::error::fault_of_kind!(TooLarge, $($format)*) };
}

/// Returns a fault unless the condition holds: that of a damaged file, if only a message is given.
macro_rules! ensure {
    ($condition:expr, $kind:ident!($($format:tt)*)) => {
        if !$condition {
            return Err($kind!($($format)*));
        }
    };
    ($condition:expr, $($format:tt)*) => {
        if !$condition {
            return Err($crate::error::fault!($($format)*));
        }
    };
}

pub(crate) use {ensure, fault, fault_of_kind, invalid, too_large, unsupported};
