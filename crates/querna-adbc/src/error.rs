//! Errors, with ADBC's statuses.

use adbc_core::error::{Error, Status};
use querna::ErrorKind;
use querna::arrow::error::ArrowError;

/// Messages cross to C, where a NUL would end them.
pub(crate) fn failure(status: Status, message: impl ToString) -> Error {
    Error::with_message_and_status(message.to_string().replace('\0', "\\0"), status)
}

pub(crate) fn from_querna(error: querna::Error) -> Error {
    let status = match error.kind() {
        ErrorKind::Syntax | ErrorKind::Invalid | ErrorKind::TooLarge => Status::InvalidArguments,
        ErrorKind::Unsupported => Status::NotImplemented,
        ErrorKind::Value | ErrorKind::Damaged => Status::InvalidData,
        ErrorKind::Io | ErrorKind::OutOfMemory => Status::IO,
        ErrorKind::Cancelled => Status::Cancelled,
        ErrorKind::TimedOut => Status::Timeout,
        ErrorKind::Denied => Status::Unauthorized,
        ErrorKind::Conflict => Status::InvalidState,
        _ => Status::Internal,
    };
    failure(status, error)
}

pub(crate) fn from_arrow(error: ArrowError) -> Error {
    failure(Status::InvalidData, error)
}

pub(crate) fn unsupported(what: &str) -> Error {
    failure(Status::NotImplemented, format!("{what} is not supported"))
}

pub(crate) fn no_option(key: impl AsRef<str>) -> Error {
    failure(Status::NotFound, format!("there is no option {} of this type", key.as_ref()))
}

/// Every option that can be read is text.
macro_rules! options_of_other_types {
    () => {
        fn get_option_bytes(&self, key: Self::Option) -> Result<Vec<u8>> {
            Err($crate::error::no_option(key))
        }

        fn get_option_int(&self, key: Self::Option) -> Result<i64> {
            Err($crate::error::no_option(key))
        }

        fn get_option_double(&self, key: Self::Option) -> Result<f64> {
            Err($crate::error::no_option(key))
        }
    };
}

pub(crate) use options_of_other_types;
