//! The errors of a damaged file.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Runs another crate's decoder, and turns its panic into an error.
pub fn guarded<T, E: From<io::Error>>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|panic| {
        match panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()) {
            Some(message) => {
                Err(io::Error::new(io::ErrorKind::InvalidData, format!("the file is damaged ({message})")).into())
            }
            // What has no message is not a panic, but a query being stopped at a checkpoint.
            None => resume_unwind(panic),
        }
    })
}

pub(crate) fn beyond_end(offset: u64, len: u64, total: u64) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!(
            "{len} bytes at offset {offset} lie beyond the end of the file, which has {total}: it is cut short or damaged"
        ),
    )
}
