//! Finds and decodes the stored chunks of a Zarr array, whether each is a value of its own or part of a shard.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, BinaryViewBuilder};
use querna_files::{Extent, Part, ReadAhead};

use super::codecs::{Pipeline, Sharding};
use super::keys::Keys;
use super::store::{Store, StoredValue, WantedValues};
use crate::codec::{self, Expected};
use crate::element::{Element, NoHeap};
use crate::error::{Fault, ensure, fault, too_large};
use crate::model::{Axis, Chunks, MAX_CHUNK_BYTES, StoredChunk, Wanted, join};

pub(super) struct ZarrChunks {
    pub store: Arc<dyn Store>,
    pub path: String,
    /// The spelling of keys that the metadata gives, or its default.
    pub declared_keys: Keys,
    pub declares_separator: bool,
    /// The spelling under which a chunk has been found.
    pub found_keys: OnceLock<Keys>,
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

    /// The stored values that hold wanted cells.
    ///
    /// Writers used slashes before the metadata could say so, and stores are moved between layouts by hand. So chunks
    /// are taken to be absent only if they are not under the other separator either.
    fn values(&self, wanted: Wanted) -> Result<Vec<StoredValue>, Fault> {
        let sides = self.axes.iter().zip(&self.chunks_per_value);
        let grid: Vec<u64> = sides.map(|(axis, &side)| axis.chunk_count().div_ceil(side)).collect();
        let along = &|axis, values| self.holds_wanted(wanted, axis, values);
        let under = |keys| self.store.values(&WantedValues { array: &self.path, keys, grid: &grid, along });
        let values = under(self.keys())?;
        let Some(other_keys) = self.keys().with_other_separator(grid.len()).filter(|_| self.found_keys.get().is_none())
        else {
            return Ok(values);
        };
        let is_elsewhere = match values.first() {
            None => true,
            // A web server cannot list, so the first key must speak for all.
            Some(first) if self.is_guess(first) => !self.declares_separator && self.exists(first, other_keys),
            Some(_) => false,
        };
        let (keys, values) = if is_elsewhere { (other_keys, under(other_keys)?) } else { (self.keys(), values) };
        if !values.is_empty() {
            self.found_keys.get_or_init(|| keys);
        }
        Ok(values)
    }

    fn is_guess(&self, value: &StoredValue) -> bool {
        !self.store.is_indexed() && self.extent(value, Part::Whole).is_some_and(|extent| !extent.is_certain())
    }

    /// Servers refuse a key that they lack in many ways, so any failure means no.
    fn exists(&self, value: &StoredValue, keys: Keys) -> bool {
        matches!(self.store.read(&join(&self.path, &keys.spell(&value.position)), Part::Whole), Ok(Some(_)))
    }

    fn keys(&self) -> Keys {
        *self.found_keys.get().unwrap_or(&self.declared_keys)
    }

    fn key(&self, position: &[u64]) -> String {
        join(&self.path, &self.keys().spell(position))
    }

    fn extent(&self, value: &StoredValue, part: Part) -> Option<Extent> {
        let chunk_bytes =
            self.axes.iter().fold(self.cell_size as u64, |bytes, axis| bytes.saturating_mul(axis.chunk_len));
        self.store.extent(value, &|| self.key(&value.position), self.to_read(part), chunk_bytes)
    }

    /// What to read for part of a value. Codecs around the whole of it rule out reading less.
    fn to_read(&self, part: Part) -> Part {
        if self.pipeline.codecs.is_empty() { part } else { Part::Whole }
    }

    /// The bytes that are stored for part of a value. `fetched` are those of its extent, if it has one.
    fn stored_bytes(&self, position: &[u64], part: Part, fetched: Option<Vec<u8>>) -> Result<Vec<u8>, Fault> {
        let key = self.key(position);
        let Some(fetched) = fetched else {
            let gone = || std::io::Error::other(format!("{key} is listed but cannot be opened")).into();
            return self.store.read(&key, self.to_read(part))?.ok_or_else(gone);
        };
        self.store.unpack(&key, fetched)
    }

    fn part_of_shard(&self, shard: &[u64], part: Part, fetched: Option<Vec<u8>>) -> Result<Vec<u8>, Fault> {
        let stored = self.stored_bytes(shard, part, fetched)?;
        match &self.pipeline.codecs[..] {
            [] => Ok(stored),
            codecs => Ok(part.cut(codec::decode(codecs, 0, stored, &Expected::default())?)?),
        }
    }

    fn list_shards(&self, sharding: &Sharding, shards: &[StoredValue]) -> Result<Vec<StoredChunk>, Fault> {
        let index_part = sharding.index_part(&self.chunks_per_value);
        let extents: Vec<_> = shards.iter().map(|shard| self.extent(shard, index_part)).collect();
        let mut indexes = ReadAhead::each(extents.iter().flatten().cloned());
        let mut chunks = Vec::new();
        for (shard, extent) in shards.iter().zip(&extents) {
            let fetched = match extent.as_ref().and_then(|_| indexes.next()) {
                Some(Ok(None)) if !self.store.is_indexed() => continue,
                fetched => fetched.transpose().map(Option::flatten),
            };
            let list = || {
                let index = self.part_of_shard(&shard.position, index_part, fetched?)?;
                sharding.list(index, &shard.position, &self.chunks_per_value)
            };
            let place = |fault: Fault| fault.within(format!("the index of the shard {}", self.key(&shard.position)));
            chunks.extend(list().map_err(place)?.into_iter().map(|chunk| {
                let remote = self.extent(shard, Part::Range { offset: chunk.offset, len: chunk.size });
                StoredChunk { remote: remote.map(Box::new), ..chunk }
            }));
        }
        Ok(chunks)
    }
}

impl Chunks for ZarrChunks {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        let values = self.values(wanted)?;
        if let Some(sharding) = &self.pipeline.sharding {
            return self.list_shards(sharding, &values);
        }
        let whole = |value: StoredValue| StoredChunk {
            remote: self.extent(&value, Part::Whole).map(Box::new),
            position: value.position,
            ..StoredChunk::default()
        };
        Ok(values.into_iter().map(whole).collect())
    }

    fn is_indexed(&self) -> bool {
        self.store.is_indexed()
    }

    fn read(&self, chunk: &StoredChunk, fetched: Option<Vec<u8>>, element: &Element) -> Result<ArrayRef, Fault> {
        let (stored, pipeline) = match &self.pipeline.sharding {
            None => (self.stored_bytes(&chunk.position, Part::Whole, fetched)?, &self.pipeline),
            Some(sharding) => {
                let shard: Vec<u64> =
                    chunk.position.iter().zip(&self.chunks_per_value).map(|(index, side)| index / side).collect();
                let part = Part::Range { offset: chunk.offset, len: chunk.size };
                (self.part_of_shard(&shard, part, fetched)?, &sharding.chunks)
            }
        };
        let cells: usize = self.axes.iter().map(|axis| axis.chunk_len as usize).product();
        let expected = cells.saturating_mul(self.cell_size);
        if expected > MAX_CHUNK_BYTES {
            return Err(too_large!("chunks of more than 4 GiB are not supported"));
        }
        if pipeline.variable.is_some() {
            return variable_cells(&codec::decode(&pipeline.codecs, 0, stored, &Expected::default())?, cells, element);
        }
        let needed = chunk.needed.as_deref().filter(|_| pipeline.bit_packing.is_none());
        let mut bytes = codec::decode(&pipeline.codecs, 0, stored, &Expected::cells(expected, self.cell_size, needed))?;
        if let Some(packing) = &pipeline.bit_packing {
            bytes = packing.unpack(&bytes, element, cells)?;
        }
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
        // The codec says that the text is UTF-8.
        Element::VariableText { .. } | Element::Latin1(_) => Ok(Arc::new(values.finish().to_string_view()?)),
        Element::VariableBytes { .. } => Ok(Arc::new(values.finish())),
        _ => Err(fault!("its codec stores values of variable length, but its type is {element}")),
    }
}
