//! What is asked of a server that can be written to. As in `server`, each call starts a request.

#![cfg_attr(not(feature = "remote"), allow(dead_code))]

use std::hash::{BuildHasher, RandomState};

use super::server::{InFlight, Index, Server};

/// The start of the name of every folder that querna's writers keep for themselves.
pub(crate) const HIDDEN_PREFIX: &str = ".querna-";

pub(crate) trait Store: Server + Index {
    fn put(&self, key: &str, bytes: Vec<u8>) -> InFlight<()>;

    /// Tells whether the condition held. A write whose reply was lost, and that was sent again, fails its own.
    fn put_if(&self, key: &str, bytes: Vec<u8>, condition: Condition) -> InFlight<bool>;

    /// An object that is sent in parts. Nothing is asked until the first of them.
    fn upload(&self, key: &str) -> Box<dyn Upload>;

    /// Has the server copy an object of `len` bytes.
    fn copy(&self, from: &str, to: &str, len: u64) -> InFlight<()>;

    /// It is no error if the object is not there.
    fn delete(&self, key: &str) -> InFlight<()>;
}

/// What must be at a key for a write to it to happen.
pub(crate) enum Condition {
    Absent,
    /// The version with this tag.
    Tagged(String),
}

pub(crate) trait Upload: Send + Sync {
    /// Numbers start at 0.
    fn part(&self, number: u32, bytes: Vec<u8>) -> InFlight<()>;

    /// Makes the object appear, once so many parts have arrived.
    fn finish(&self, parts: u32) -> InFlight<()>;

    /// Frees the parts, unless it was finished.
    fn abandon(&self) -> InFlight<()>;
}

/// 32 hexadecimal digits that no other writer has.
pub(crate) fn new_id() -> String {
    let (random, process) = (RandomState::new(), std::process::id());
    format!("{:016x}{:016x}", random.hash_one((process, 0)), random.hash_one((process, 1)))
}
