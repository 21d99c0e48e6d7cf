//! Places in a text.

use std::ops::Range;

/// A range of bytes, on character boundaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextSpan {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl TextSpan {
    /// The place of what stands in no text.
    pub const NOWHERE: Self = Self { start: u32::MAX, end: u32::MAX };

    /// From the start of this to the end of a later one.
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    /// The bytes.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}
