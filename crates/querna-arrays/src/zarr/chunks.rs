//! Finds and decodes the stored chunks of a Zarr array, whether each is a value of its own or part of a shard.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder};
use querna_files::{Extent, Location, Part, ReadAhead};

use super::codecs::{Pipeline, Sharding};
use super::search::Search;
use super::store::Store;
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
    pub fn spell(&self, position: &[u64]) -> String {
        let parts: Vec<_> =
            self.prefixed.then(|| "c".to_owned()).into_iter().chain(position.iter().map(u64::to_string)).collect();
        if parts.is_empty() { "0".to_owned() } else { parts.join(self.separator) }
    }

    /// The indices in a key, or in the start of one.
    pub fn parse(&self, key: &str) -> Option<Vec<u64>> {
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
    pub cell_size: usize,
    pub pipeline: Pipeline,
}

impl ZarrChunks {
    /// Whether any of these values along an axis holds wanted cells.
    fn holds_wanted(&self, wanted: Wanted, number: usize, values: Range<u64>) -> bool {
        let (axis, chunks) = (&self.axes[number], self.chunks_per_value[number]);
        let start_of = |value: u64| axis.chunk_cells(value.saturating_mul(chunks)).start;
        let cells = start_of(values.start)..start_of(values.end);
        !cells.is_empty() && wanted(number, cells)
    }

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
        let is_wanted =
            |(number, &index): (usize, &u64)| self.holds_wanted(wanted, number, index..index.saturating_add(1));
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

    /// The bytes of a decoded chunk, if its cells have a fixed size.
    fn chunk_bytes(&self) -> u64 {
        self.axes.iter().fold(self.cell_size as u64, |bytes, axis| bytes.saturating_mul(axis.chunk_len))
    }

    /// What to read for part of a shard. Codecs around the whole shard rule out reading less than all of it.
    fn to_read(&self, part: Part) -> Part {
        if self.pipeline.codecs.is_empty() { part } else { Part::Whole }
    }

    /// Part of a shard, from what was read for it.
    fn cut_shard(&self, read: Vec<u8>, part: Part) -> Result<Vec<u8>, Fault> {
        match &self.pipeline.codecs[..] {
            [] => Ok(read),
            codecs => Ok(part.cut(codec::decode(codecs, 0, read, 0)?)?),
        }
    }

    fn index_part(&self, sharding: &Sharding) -> Part {
        let entries_len = self.chunks_per_value.iter().fold(16u64, |len, &side| len.saturating_mul(side));
        let len = entries_len.saturating_add(4 * sharding.index.codecs.len() as u64);
        if sharding.index_at_start { Part::Range { offset: 0, len } } else { Part::Last(len) }
    }

    /// The chunks of a shard, from what was read for its index.
    fn list_shard(
        &self,
        sharding: &Sharding,
        shard: &[u64],
        read: Result<Vec<u8>, Fault>,
    ) -> Result<Vec<StoredChunk>, Fault> {
        let is_checksum = |codec: &Codec| matches!(codec, Codec::Checksum { .. });
        let decode = || {
            ensure!(
                sharding.index.codecs.iter().all(is_checksum),
                "its codecs {:?} are not supported",
                sharding.index.names
            );
            codec::decode(&sharding.index.codecs, 0, self.cut_shard(read?, self.index_part(sharding))?, 0)
        };
        let entries = decode().map_err(|fault| fault.within(format!("the index of the shard {}", self.key(shard))))?;
        let mut chunks = Vec::new();
        for (number, entry) in entries.chunks_exact(16).enumerate() {
            let [offset, size] = [&entry[..8], &entry[8..]].map(|field| sharding.index.byte_order.read(field) as u64);
            if (offset, size) != (u64::MAX, u64::MAX) {
                let mut position = unravel(number as u64, &self.chunks_per_value);
                for ((index, shard), side) in position.iter_mut().zip(shard).zip(&self.chunks_per_value) {
                    *index += shard * side;
                }
                chunks.push(StoredChunk { position, offset, size, ..StoredChunk::default() });
            }
        }
        Ok(chunks)
    }

    fn list_on_server(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        let grid = self.axes.iter().zip(&self.chunks_per_value).map(|(axis, &side)| axis.chunk_count().div_ceil(side));
        let (folder, wanted) =
            (self.store.root.join(&self.path), &|axis, values| self.holds_wanted(wanted, axis, values));
        let values = Search { folder, keys: &self.keys, grid: grid.collect(), wanted }.run()?;
        self.store.check_array(&self.path)?;
        let extent = |place: &Location, part| place.extent(part, self.chunk_bytes());
        let Some(sharding) = &self.pipeline.sharding else {
            return Ok(values
                .into_iter()
                .map(|(position, place)| whole(position, extent(&place, Part::Whole)))
                .collect());
        };
        let indexes = values.iter().filter_map(|(_, place)| extent(place, self.to_read(self.index_part(sharding))));
        let mut chunks = Vec::new();
        for (index, (shard, place)) in ReadAhead::each(indexes).zip(&values) {
            let Some(index) = index.map_err(Fault::from).transpose() else { continue };
            chunks.extend(self.list_shard(sharding, shard, index)?.into_iter().map(|chunk| {
                let part = self.to_read(Part::Range { offset: chunk.offset, len: chunk.size });
                StoredChunk { remote: extent(place, part).map(Box::new), ..chunk }
            }));
        }
        Ok(chunks)
    }
}

/// A chunk that is a value of its own.
fn whole(position: Vec<u64>, remote: Option<Extent>) -> StoredChunk {
    StoredChunk { position, remote: remote.map(Box::new), ..StoredChunk::default() }
}

impl Chunks for ZarrChunks {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        if self.store.is_on_server() {
            return self.list_on_server(wanted);
        }
        let mut chunks = Vec::new();
        for position in self.values(wanted)? {
            if let Some(sharding) = &self.pipeline.sharding {
                let index = self.read_value(&position, self.to_read(self.index_part(sharding)));
                chunks.extend(self.list_shard(sharding, &position, index)?);
            } else {
                let remote = self.store.root.is_remote().then(|| self.store.packed_extent(&self.key(&position)));
                chunks.push(whole(position, remote.flatten()));
            }
        }
        Ok(chunks)
    }

    fn read(&self, chunk: &StoredChunk, fetched: Option<Vec<u8>>, element: &Element) -> Result<ArrayRef, Fault> {
        let (stored, pipeline) = match (&self.pipeline.sharding, fetched) {
            (None, None) => (self.read_value(&chunk.position, Part::Whole)?, &self.pipeline),
            (None, Some(fetched)) => (self.store.unpack(&self.key(&chunk.position), fetched)?, &self.pipeline),
            (Some(sharding), fetched) => {
                let shard: Vec<u64> =
                    chunk.position.iter().zip(&self.chunks_per_value).map(|(index, side)| index / side).collect();
                let part = Part::Range { offset: chunk.offset, len: chunk.size };
                let read = fetched.map_or_else(|| self.read_value(&shard, self.to_read(part)), Ok)?;
                (self.cut_shard(read, part)?, &sharding.chunks)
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
