//! What can go wrong on a device.

use std::sync::Arc;

use arrow::error::ArrowError;

/// The result of work on a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why work on a device gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No NVIDIA driver is installed.
    #[error("the CUDA driver is missing: libcuda could not be loaded")]
    DriverMissing,
    /// The driver or the card is too old.
    #[error("the CUDA device cannot be used: {0}")]
    Unusable(String),
    /// The driver was started before this process was forked.
    #[error("the CUDA driver was started before this process forked, and does not work in it")]
    Forked,
    /// The device gave a wrong answer to a known question.
    #[error("the CUDA device failed its self-check")]
    SelfCheck,
    /// The device and the CPU gave different answers to one query.
    #[error("the CUDA device gave an answer that differs from the CPU's")]
    Mismatch,
    /// The device, or the host's pinned memory, is full.
    #[error("the CUDA device is out of memory")]
    OutOfMemory,
    /// The driver refused a call, or a kernel failed.
    #[error("the CUDA driver reported {code} while {action}")]
    Driver {
        /// What was asked of the driver.
        action: &'static str,
        /// The driver's name for the error.
        code: String,
    },
    /// No kernel does this.
    #[error("the CUDA backend does not support {0}")]
    Unsupported(String),
    /// The arguments do not fit together.
    #[error("invalid input to a CUDA kernel: {0}")]
    Invalid(String),
    /// An exact result does not fit its type.
    #[error("overflow in {0}")]
    Overflow(&'static str),
    /// A set or map has no room for a key.
    #[error("the hash table is full at {keys} keys in {capacity} slots")]
    TableFull {
        /// The keys that it holds.
        keys: usize,
        /// Its slots.
        capacity: usize,
    },
    /// Arrow refused an array.
    #[error(transparent)]
    Arrow(Arc<ArrowError>),
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Arrow(Arc::new(error))
    }
}

/// Fails with [`Error::Invalid`] unless `holds`.
pub(crate) fn require(holds: bool, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(problem.to_owned())) }
}
