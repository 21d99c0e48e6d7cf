//! What a chunk should decode to.

use std::io::Read;
use std::ops::Range;

use crate::error::{Fault, fault};
use crate::model::MAX_CHUNK_BYTES;

/// The size of a decoded chunk, and which of its bytes will be read. A decoder may give zeros for the others.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expected {
    /// Zero if it is not known.
    pub len: usize,
    /// Ascending and apart. None for all.
    pub needed: Option<Vec<Range<usize>>>,
}

impl Expected {
    pub fn whole(len: usize) -> Self {
        Self { len, needed: None }
    }

    /// For a chunk of `len` bytes, of which only these cells may be needed.
    pub fn cells(len: usize, cell_size: usize, needed: Option<&[Range<usize>]>) -> Self {
        let bytes = |cells: &Range<usize>| len.min(cells.start * cell_size)..len.min(cells.end * cell_size);
        Self { len, needed: needed.map(|needed| needed.iter().map(bytes).collect()) }
    }

    /// The numbers of the needed units of `size` bytes, as ranges that are ascending and apart.
    pub(super) fn needed_units(&self, size: usize) -> Option<Vec<Range<usize>>> {
        let mut units: Vec<Range<usize>> = Vec::new();
        for bytes in self.needed.as_ref()? {
            let (first, end) = (bytes.start / size, bytes.end.div_ceil(size));
            match units.last_mut() {
                Some(last) if first <= last.end => last.end = end,
                _ => units.push(first..end),
            }
        }
        Some(units)
    }

    /// The most that any step may give on the way to the chunk.
    pub(super) fn most_bytes(&self) -> usize {
        /// A filter may store a cell of one byte in eight, and a compressor may add to what it cannot shrink.
        const WIDEST: usize = 10;
        const HEADERS: usize = 1 << 16;
        match self.len {
            0 => MAX_CHUNK_BYTES,
            len => len.saturating_mul(WIDEST).saturating_add(HEADERS).min(MAX_CHUNK_BYTES),
        }
    }
}

pub(super) fn overlong(most: usize) -> Fault {
    fault!("it decodes to more than {most} bytes, so it is damaged")
}

/// A buffer of the size that a header declares in the four bytes from `at` on.
pub(super) fn declared_room(bytes: &[u8], at: usize, most: usize) -> Result<Vec<u8>, Fault> {
    /// Zstandard's, for a run of one byte. No other compressor here does better.
    const BEST_RATIO: usize = 1 << 15;
    let field = bytes.get(at..).and_then(<[u8]>::first_chunk).ok_or_else(|| fault!("the header is cut short"))?;
    let (len, most) = (u32::from_le_bytes(*field) as usize, most.min(bytes.len().saturating_mul(BEST_RATIO)));
    if len <= most { Ok(vec![0; len]) } else { Err(overlong(most)) }
}

/// All that a streaming decompressor gives.
pub(super) fn read_at_most(decompressor: impl Read, most: usize) -> Result<Vec<u8>, Fault> {
    let mut decoded = Vec::new();
    decompressor.take(most as u64 + 1).read_to_end(&mut decoded).map_err(Fault::damaged)?;
    if decoded.len() > most { Err(overlong(most)) } else { Ok(decoded) }
}
