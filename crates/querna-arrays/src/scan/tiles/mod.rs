//! Gives the selected cells of a table's files as one grid, in the blocks that its consumer asks for.

mod part;
mod stack;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use arrow::array::ArrayRef;
use querna_files::ReadAhead;
use querna_source::ScanRequest;
use querna_source::grid::{self, Block, Charge, GridScan, GridShape, Host, SharedChunks, Tile, TileReader};

use self::part::Part;
use self::stack::Stack;
use super::input::{Counts, Input};
use crate::error::Result;
use crate::fetch::Tickets;
use crate::grid::Grid;
use crate::model::StoredChunk;

pub(crate) struct Tiles {
    shape: GridShape,
    stack: Stack,
    /// About the table as a whole.
    pub warning: Option<String>,
    /// For each part, once something needs its chunks to be listed.
    inputs: OnceLock<Result<Vec<Vec<Input>>>>,
}

/// A stored chunk of an input of a part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ChunkKey {
    part: usize,
    input: usize,
    chunk: usize,
}

impl Tiles {
    /// `None` unless the grids have cells, and make one box.
    pub fn plan(grids: &[Arc<Grid>], request: &ScanRequest) -> Result<Option<Self>> {
        let parts = grids.iter().filter_map(|grid| Part::select(grid, request).transpose());
        let Some((stack, shape)) = Stack::of(parts.collect::<Result<_>>()?)? else { return Ok(None) };
        Ok(Some(Self { shape, stack, warning: None, inputs: OnceLock::new() }))
    }

    fn inputs(&self) -> Result<&[Vec<Input>]> {
        let listed = self.inputs.get_or_init(|| self.stack.parts.iter().map(Part::list).collect());
        listed.as_deref().map_err(Clone::clone)
    }
}

impl grid::Grid for Tiles {
    fn shape(&self) -> &GridShape {
        &self.shape
    }

    fn stored(&self) -> querna_source::Result<Option<Vec<Block>>> {
        let mut stored = Vec::new();
        for (number, (part, inputs)) in self.stack.parts.iter().zip(self.inputs()?).enumerate() {
            let Some(blocks) = part.stored(inputs) else { return Ok(None) };
            stored.extend(blocks.iter().map(|block| self.stack.placed(number, block)));
        }
        stored.sort_unstable_by(|a, b| {
            a.iter().map(|side| (side.start, side.end)).cmp(b.iter().map(|side| (side.start, side.end)))
        });
        stored.dedup();
        let stored_cells = stored.iter().map(Block::cells).fold(0, u64::saturating_add);
        Ok((stored_cells < self.shape.whole().cells() / 2).then_some(stored))
    }

    fn scan(self: Arc<Self>, blocks: &[Block], host: &dyn Host) -> querna_source::Result<Arc<dyn GridScan>> {
        let inputs = self.inputs()?;
        let needs = |block: &Block| {
            let mut keys = Vec::new();
            for (part, cells) in self.stack.split(block) {
                for (input, listed) in inputs[part].iter().enumerate() {
                    let chunks = self.stack.parts[part].chunks(listed, &cells);
                    keys.extend(chunks.into_iter().map(|chunk| ChunkKey { part, input, chunk }));
                }
            }
            keys
        };
        let bytes = |key: &ChunkKey| inputs[key.part][key.input].array.chunk_bytes();
        let chunks = SharedChunks::new(blocks.iter().map(needs), bytes, host.threads());
        Ok(Arc::new(TileScan {
            tickets: read_ahead(inputs, chunks.keys()),
            _charge: host.charge(chunks.peak_bytes()),
            chunks,
            tiles: self,
        }))
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let listed = self.inputs.get().and_then(|inputs| inputs.as_ref().ok());
        Counts::of(listed.into_iter().flatten().flatten())
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<String> =
            self.stack.parts.iter().flat_map(Part::warnings).chain(self.warning.clone()).collect();
        warnings.sort_unstable();
        warnings.dedup();
        warnings
    }
}

/// Queues the remote chunks of each part and input in the order of their first use.
fn read_ahead(inputs: &[Vec<Input>], keys: &[ChunkKey]) -> HashMap<(usize, usize), Tickets> {
    let is_remote = |key: &ChunkKey| inputs[key.part][key.input].stored[key.chunk].remote.is_some();
    let turns: HashMap<ChunkKey, usize> = keys.iter().copied().zip(0..).filter(|(key, _)| is_remote(key)).collect();
    let queue_count = inputs.iter().map(Vec::len).max().unwrap_or(0);
    let queues: Vec<_> = (0..queue_count).map(|_| Arc::new(ReadAhead::new(queue_count))).collect();
    let mut tickets = HashMap::new();
    for &ChunkKey { part, input, .. } in keys.iter().filter(|key| is_remote(key)) {
        let listed = &inputs[part][input];
        let turn = |stored: &StoredChunk| {
            let chunk = listed.find(&stored.position[..listed.dimensions.len()]);
            chunk.and_then(|chunk| turns.get(&ChunkKey { part, input, chunk }).copied()).unwrap_or(usize::MAX)
        };
        tickets.entry((part, input)).or_insert_with(|| Tickets::new(&listed.stored, &queues[input], turn));
    }
    tickets
}

struct TileScan {
    tiles: Arc<Tiles>,
    /// Their cells, unless those are all fill.
    chunks: SharedChunks<ChunkKey, Option<ArrayRef>>,
    tickets: HashMap<(usize, usize), Tickets>,
    _charge: Charge,
}

impl GridScan for TileScan {
    fn poll(&self, block: usize, waker: &Waker) -> Poll<()> {
        let poll = |key: &ChunkKey| Some(self.tickets.get(&(key.part, key.input))?.poll(&[key.chunk], waker));
        // Each is asked, since that starts its request.
        let waiting = self.chunks.keys_of(block).filter_map(poll).filter(Poll::is_pending).count();
        if waiting == 0 { Poll::Ready(()) } else { Poll::Pending }
    }

    fn open(self: Arc<Self>, block: usize) -> querna_source::Result<Box<dyn TileReader>> {
        let (inputs, keys, unqueued) = (self.tiles.inputs()?, self.chunks.keys(), Tickets::default());
        let decode = |number: usize| {
            let ChunkKey { part, input, chunk } = keys[number];
            Ok(inputs[part][input].read_queued(chunk, self.tickets.get(&(part, input)).unwrap_or(&unqueued))?)
        };
        let decoded = self.chunks.take(block, decode)?.into_iter();
        let chunks = decoded.filter_map(|(number, cells)| Some((keys[number], cells?))).collect();
        Ok(Box::new(OpenBlock { tiles: self.tiles.clone(), chunks }))
    }
}

struct OpenBlock {
    tiles: Arc<Tiles>,
    /// Those that are not all fill.
    chunks: HashMap<ChunkKey, ArrayRef>,
}

impl TileReader for OpenBlock {
    fn read(&mut self, cells: &Block) -> querna_source::Result<Tile> {
        let (stack, inputs) = (&self.tiles.stack, self.tiles.inputs()?);
        let mut tiles = Vec::new();
        for (part, own) in stack.split(cells) {
            let chunk = |input: usize, position: &[u64]| {
                let chunk = inputs[part][input].find(position)?;
                self.chunks.get(&ChunkKey { part, input, chunk }).cloned()
            };
            let arrays = stack.parts[part].read(&stack.arrays, &own, &chunk)?;
            tiles.push((stack.placed(part, &own), Tile { arrays, marks: None }));
        }
        Tile::assemble(cells, &tiles)
    }
}
