//! The parts of a glob.

use std::ffi::OsStr;
use std::io;

use glob::{MatchOptions, Pattern};

pub(crate) const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A part of a glob, between two slashes, that stands for many names.
pub struct Wildcard(Pattern);

impl Wildcard {
    /// Whether a path, or a part of one, has a wildcard.
    pub fn is_in(text: impl AsRef<OsStr>) -> bool {
        text.as_ref().to_str().is_some_and(|text| text.contains(WILDCARDS))
    }

    /// It fails for a bracket that is not closed.
    pub fn new(part: &OsStr) -> io::Result<Self> {
        let pattern = Pattern::new(&part.to_string_lossy());
        pattern.map(Self).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))
    }

    /// Whether it stands for this name.
    pub fn matches(&self, name: &OsStr) -> bool {
        self.0.matches_with(&name.to_string_lossy(), MatchOptions::new())
    }
}
