//! Shards: several chunks in one value, with an index of where each lies.

use querna_files::Part;
use serde_json::Value;

use super::codecs::Pipeline;
use super::json;
use crate::codec::{self, Codec};
use crate::error::{Fault, ensure, unsupported};
use crate::model::{StoredChunk, unravel};

/// An offset and a size.
const ENTRY_BYTES: usize = 16;

pub(super) struct Sharding {
    /// Along the array's own axes.
    pub chunk_shape: Vec<u64>,
    pub chunks: Pipeline,
    index: Pipeline,
    index_at_start: bool,
    /// The array's axes from slowest to fastest in the index.
    axis_order: Vec<usize>,
}

impl Sharding {
    /// A transposition before the shard has put the array's axes in `axis_order`, and `configuration` is in its terms.
    pub fn parse(configuration: &Value, axis_order: &[usize]) -> Result<Self, Fault> {
        let (rank, transposed_shape) = (axis_order.len(), json::sizes(configuration, "chunk_shape")?);
        ensure!(transposed_shape.len() == rank, "a shard's chunks of shape {transposed_shape:?} lack {rank} axes");
        let mut chunks = Pipeline::of_version_3(&configuration["codecs"], rank)?;
        chunks.axis_order.iter_mut().for_each(|axis| *axis = axis_order[*axis]);
        Ok(Self {
            chunk_shape: untransposed(&transposed_shape, axis_order),
            chunks,
            index: Pipeline::of_version_3(&configuration["index_codecs"], rank + 1)?,
            index_at_start: configuration["index_location"] == "start",
            axis_order: axis_order.to_vec(),
        })
    }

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
        for (number, entry) in codec::decode(&self.index.codecs, 0, index, 0)?.chunks_exact(ENTRY_BYTES).enumerate() {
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

/// Numbers that are given for the axes in `axis_order`, put in the array's own order.
fn untransposed(numbers: &[u64], axis_order: &[usize]) -> Vec<u64> {
    let mut own = vec![0; numbers.len()];
    axis_order.iter().zip(numbers).for_each(|(&axis, &number)| own[axis] = number);
    own
}
