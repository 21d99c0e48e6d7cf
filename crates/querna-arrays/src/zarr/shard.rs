//! The index of a shard, which says where each of its chunks lies.

use querna_files::Part;

use super::codecs::{Sharding, untransposed};
use crate::codec::{self, Codec, Expected};
use crate::error::{Fault, unsupported};
use crate::model::{StoredChunk, unravel};

/// An offset and a size.
const ENTRY_BYTES: usize = 16;

impl Sharding {
    /// Where the index lies in a shard that has this many chunks along each axis.
    pub fn index_part(&self, sides: &[u64]) -> Part {
        let entries_len = sides.iter().fold(ENTRY_BYTES as u64, |len, &side| len.saturating_mul(side));
        let len = entries_len.saturating_add(4 * self.index.codecs.len() as u64);
        if self.index_at_start { Part::Range { offset: 0, len } } else { Part::Last(len) }
    }

    /// The stored chunks of the shard at `position`, from the bytes of its index.
    pub fn list(&self, index: Vec<u8>, position: &[u64], sides: &[u64]) -> Result<Vec<StoredChunk>, Fault> {
        let is_checksum = |codec: &Codec| matches!(codec, Codec::Checksum { .. });
        if !self.index.codecs.iter().all(is_checksum) || !self.index.axis_order.is_sorted() {
            return Err(unsupported!("its codecs {:?} are not supported", self.index.names));
        }
        let transposed_sides: Vec<u64> = self.axis_order.iter().map(|&axis| sides[axis]).collect();
        let mut chunks = Vec::new();
        let entries = codec::decode(&self.index.codecs, 0, index, &Expected::default())?;
        for (number, entry) in entries.chunks_exact(ENTRY_BYTES).enumerate() {
            let [offset, size] = [&entry[..8], &entry[8..]].map(|field| self.index.byte_order.read(field) as u64);
            if (offset, size) != (u64::MAX, u64::MAX) {
                let mut within = untransposed(&unravel(number as u64, &transposed_sides), &self.axis_order);
                for ((index, shard), side) in within.iter_mut().zip(position).zip(sides) {
                    *index += shard * side;
                }
                chunks.push(StoredChunk { position: within, offset, size, ..StoredChunk::default() });
            }
        }
        Ok(chunks)
    }
}
