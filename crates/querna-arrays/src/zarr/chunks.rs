//! Finds and decodes the stored chunks of a Zarr array, whether each is a value of its own or part of a shard.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder};

use super::codecs::{Pipeline, Sharding};
use super::store::{Part, Store};
use crate::codec::{self, Codec};
use crate::element::{Element, NoHeap};
use crate::error::{Fault, ensure, fault};
use crate::model::{Axis, Chunks, MAX_CHUNK_BYTES, StoredChunk, Wanted, join, unravel};

/// How a position in the grid is spelled as a key.
pub(super) struct Keys {
    /// Whether keys begin with `c`.
    pub prefixed: bool,
    pub separator: &'static str,
}

impl Keys {
    fn spell(&self, position: &[u64]) -> String {
        let parts: Vec<_> =
            self.prefixed.then(|| "c".to_owned()).into_iter().chain(position.iter().map(u64::to_string)).collect();
        if parts.is_empty() { "0".to_owned() } else { parts.join(self.separator) }
    }

    /// The indices in a key, or in the start of one.
    fn parse(&self, key: &str) -> Option<Vec<u64>> {
        let indices = key.split(self.separator).skip(self.prefixed.into());
        let position: Vec<u64> = indices.map(|index| index.parse().ok()).collect::<Option<_>>()?;
        (self.spell(&position) == key).then_some(position)
    }
}

pub(super) struct ZarrChunks {
    pub store: Arc<Store>,
    pub path: String,
    pub keys: Keys,
    pub axes: Vec<Axis>,
    /// How many chunks one stored value spans along each axis: all ones without sharding.
    pub chunks_per_value: Vec<u64>,
    pub pipeline: Pipeline,
}

impl ZarrChunks {
    /// The positions of the stored values that hold wanted cells. Unwanted folders are not entered.
    fn values(&self, wanted: Wanted) -> Result<Vec<Vec<u64>>, Fault> {
        let rank = self.axes.len();
        if rank == 0 {
            return Ok(self
                .store
                .list(&self.path)?
                .contains(&self.keys.spell(&[]))
                .then(Vec::new)
                .into_iter()
                .collect());
        }
        let is_wanted = |(number, &index): (usize, &u64)| {
            let (axis, chunks) = (&self.axes[number], self.chunks_per_value[number]);
            let first = index.saturating_mul(chunks);
            let cells = axis.chunk_cells(first).start..axis.chunk_cells(first.saturating_add(chunks - 1)).end;
            !cells.is_empty() && wanted(number, cells)
        };
        let (mut found, mut folders) = (Vec::new(), vec![String::new()]);
        while let Some(folder) = folders.pop() {
            for name in self.store.list(join(&self.path, &folder).trim_end_matches('/'))? {
                let key = join(&folder, &name);
                match self.keys.parse(&key) {
                    Some(position) if position.len() > rank || !position.iter().enumerate().all(is_wanted) => {}
                    Some(position) if position.len() == rank => found.push(position),
                    Some(_) if self.keys.separator == "/" => folders.push(key),
                    _ => {}
                }
            }
        }
        // A zip file may list a name once for each run of keys under it.
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    fn key(&self, position: &[u64]) -> String {
        join(&self.path, &self.keys.spell(position))
    }

    fn read_value(&self, position: &[u64], part: Part) -> Result<Vec<u8>, Fault> {
        let key = self.key(position);
        self.store.read(&key, part)?.ok_or_else(|| fault!("{key} is listed but cannot be opened"))
    }

    /// Part of a shard. Codecs around the whole shard rule out reading less than all of it.
    fn read_from_shard(&self, shard: &[u64], part: Part) -> Result<Vec<u8>, Fault> {
        match &self.pipeline.codecs[..] {
            [] => self.read_value(shard, part),
            codecs => part.cut(codec::decode(codecs, 0, self.read_value(shard, Part::Whole)?, 0)?),
        }
    }

    fn list_shard(&self, sharding: &Sharding, shard: &[u64], chunks: &mut Vec<StoredChunk>) -> Result<(), Fault> {
        let is_checksum = |codec: &Codec| matches!(codec, Codec::Checksum { .. });
        ensure!(
            sharding.index.codecs.iter().all(is_checksum),
            "its codecs {:?} are not supported",
            sharding.index.names
        );
        let entries_len = self.chunks_per_value.iter().fold(16u64, |len, &side| len.saturating_mul(side));
        let len = entries_len.saturating_add(4 * sharding.index.codecs.len() as u64);
        let part = if sharding.index_at_start { Part::Range { offset: 0, len } } else { Part::Last(len) };
        let entries = codec::decode(&sharding.index.codecs, 0, self.read_from_shard(shard, part)?, 0)?;
        for (number, entry) in entries.chunks_exact(16).enumerate() {
            let [offset, size] = [&entry[..8], &entry[8..]].map(|field| sharding.index.byte_order.read(field) as u64);
            if (offset, size) != (u64::MAX, u64::MAX) {
                let mut position = unravel(number as u64, &self.chunks_per_value);
                for ((index, shard), side) in position.iter_mut().zip(shard).zip(&self.chunks_per_value) {
                    *index += shard * side;
                }
                chunks.push(StoredChunk { position, offset, size, skipped_codecs: 0 });
            }
        }
        Ok(())
    }
}

impl Chunks for ZarrChunks {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        let mut chunks = Vec::new();
        for position in self.values(wanted)? {
            match &self.pipeline.sharding {
                None => chunks.push(StoredChunk { position, ..StoredChunk::default() }),
                Some(sharding) => self
                    .list_shard(sharding, &position, &mut chunks)
                    .map_err(|fault| fault.within(format!("the index of the shard {}", self.key(&position))))?,
            }
        }
        Ok(chunks)
    }

    fn read(&self, chunk: &StoredChunk, element: &Element) -> Result<ArrayRef, Fault> {
        let (stored, pipeline) = match &self.pipeline.sharding {
            None => (self.read_value(&chunk.position, Part::Whole)?, &self.pipeline),
            Some(sharding) => {
                let shard: Vec<u64> =
                    chunk.position.iter().zip(&self.chunks_per_value).map(|(index, side)| index / side).collect();
                (self.read_from_shard(&shard, Part::Range { offset: chunk.offset, len: chunk.size })?, &sharding.chunks)
            }
        };
        let cells: usize = self.axes.iter().map(|axis| axis.chunk_len as usize).product();
        let expected = cells.saturating_mul(element.size());
        ensure!(expected <= MAX_CHUNK_BYTES, "chunks of more than 4 GiB are not supported");
        if pipeline.variable.is_some() {
            return variable_cells(&codec::decode(&pipeline.codecs, 0, stored, 0)?, cells, element);
        }
        let bytes = codec::decode(&pipeline.codecs, 0, stored, expected)?;
        ensure!(bytes.len() == expected, "it decodes to {} bytes, not {expected}", bytes.len());
        element.decode(bytes, &mut NoHeap)
    }
}

/// A count, then each value after its length.
fn variable_cells(mut bytes: &[u8], cells: usize, element: &Element) -> Result<ArrayRef, Fault> {
    fn length(bytes: &mut &[u8]) -> Option<usize> {
        Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize)
    }
    ensure!(length(&mut bytes) == Some(cells), "it does not hold {cells} values");
    let mut values = BinaryViewBuilder::with_capacity(cells.min(bytes.len()));
    for _ in 0..cells {
        let value = length(&mut bytes).and_then(|len| bytes.split_off(..len));
        values.append_value(value.ok_or_else(|| fault!("its values are cut short"))?);
    }
    match element {
        Element::VariableText { .. } => Ok(Arc::new(values.finish().to_string_view()?)),
        Element::VariableBytes { .. } => Ok(Arc::new(values.finish())),
        _ => Err(fault!("its codec stores values of variable length, but its type is {element}")),
    }
}
