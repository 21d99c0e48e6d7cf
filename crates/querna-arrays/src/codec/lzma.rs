//! LZMA in each of the containers that Python's `lzma` module writes.

use std::io::Read;

use lzma_rust2::filter::delta::DeltaReader;
use lzma_rust2::{Lzma2Reader, LzmaReader, XzReader};

use super::expected::read_at_most;
use crate::error::Fault;

/// The strongest preset has a dictionary of 64 MiB. This keeps a damaged header from asking for gigabytes.
const MEMORY_LIMIT_KIB: u32 = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) enum Lzma {
    /// `.xz` or `.lzma`, whose header says the rest.
    Framed,
    /// LZMA2 with no header, after delta filters of these distances.
    Raw { deltas: Vec<usize> },
}

impl Lzma {
    pub(super) fn decode(&self, bytes: &[u8], most: usize) -> Result<Vec<u8>, Fault> {
        let reader: Box<dyn Read> = match self {
            Self::Framed if bytes.starts_with(b"\xFD7zXZ\0") => {
                Box::new(XzReader::new_mem_limit(bytes, true, MEMORY_LIMIT_KIB))
            }
            Self::Framed => Box::new(LzmaReader::new_mem_limit(bytes, MEMORY_LIMIT_KIB, None).map_err(Fault::damaged)?),
            Self::Raw { deltas } => {
                // No match reaches further back than the chunk is long, whatever dictionary the writer had.
                let dictionary = most.clamp(1 << 12, (MEMORY_LIMIT_KIB as usize) << 10) as u32;
                let unpacked: Box<dyn Read> = Box::new(Lzma2Reader::new(bytes, dictionary, None));
                deltas.iter().rfold(unpacked, |inner, &distance| Box::new(DeltaReader::new(inner, distance)))
            }
        };
        read_at_most(reader, most)
    }
}
