//! The stored chunks of one array that a scan may read, and the cache of those that several morsels need.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use arrow::array::{Array as _, ArrayRef};
use parking_lot::Mutex;
use querna_kernels::fill::Strided;
use querna_source::grid::Block;

use crate::element::Element;
use crate::error::Result;
use crate::fetch::Tickets;
use crate::indices::Indices;
use crate::model::{Array, StoredChunk, for_each_position};
use crate::variable::Variable;

/// What the cache of a scan may hold, beyond the chunks that cursors are working on.
const CACHE_BYTES: usize = 96 << 20;

const UNREAD: u8 = 0;
const HELD_DATA: u8 = 1;
const HELD_FILL: u8 = 2;
const ABSENT: u8 = 3;

pub(super) struct Input {
    pub array: Arc<Array>,
    /// The grid's dimension for each axis.
    pub dimensions: Vec<usize>,
    /// Whether its indices are not the grid's.
    pub is_shifted: bool,
    /// Those that hold selected cells, in C order.
    pub stored: Vec<StoredChunk>,
    /// Whether the scan's tiles follow this array's chunks: it is fill wherever no tile is stored.
    pub is_tiled: bool,
    /// Whether each chunk is one tile, and so is needed by one region only.
    pub is_aligned: bool,
    pub tickets: Tickets,
    /// The array's own indices along each axis. No others are read.
    selection: Vec<Indices>,
    outcomes: Vec<AtomicU8>,
    selected_chunks: u64,
}

#[derive(Default)]
pub(super) struct Counts {
    pub read: u64,
    pub pruned: u64,
    pub fill: u64,
}

impl Counts {
    /// The figures that `EXPLAIN ANALYZE` shows for these inputs.
    pub fn of<'a>(inputs: impl Iterator<Item = &'a Input>) -> Vec<(&'static str, u64)> {
        let mut counts = Self::default();
        inputs.for_each(|input| input.count(&mut counts));
        vec![("chunks read", counts.read), ("chunks pruned", counts.pruned), ("chunks answered as fill", counts.fill)]
    }
}

impl Array {
    /// About the size of a cell. That of a text is unknown until it is read, but long ones are given small chunks.
    pub(super) fn cell_bytes(&self) -> usize {
        const USUAL_CHUNK_BYTES: u64 = 2 << 20;
        use Element::{VariableBytes, VariableList, VariableText};
        let varies = matches!(self.element, VariableText { .. } | VariableBytes { .. } | VariableList { .. });
        let is_cut = self.axes.iter().any(|axis| axis.chunk_len < axis.len);
        let guess = self.axes.iter().fold(USUAL_CHUNK_BYTES, |bytes, axis| bytes / axis.chunk_len.max(1));
        self.element.size().max(if varies && is_cut { guess as usize } else { 0 })
    }

    /// About the size of a decoded chunk.
    pub(super) fn chunk_bytes(&self) -> usize {
        let width = self.fill.data_type().primitive_width().unwrap_or(size_of::<u128>());
        self.axes.iter().fold(width, |bytes, axis| bytes.saturating_mul(axis.chunk_len as usize))
    }
}

impl Input {
    pub fn list(variable: &Variable, selection: &[Indices]) -> Result<Self> {
        let Variable { array, dimensions, shifts, .. } = variable;
        let own_selection = |(axis, &dimension): (usize, &usize)| match &selection[dimension] {
            selected if shifts[axis] == 0 => Cow::Borrowed(selected),
            selected => {
                Cow::Owned(selected.runs(0..selected.len()).map(|run| variable.own_indices(axis, run)).collect())
            }
        };
        let own: Vec<Cow<Indices>> = dimensions.iter().enumerate().map(own_selection).collect();
        let counts = array.axes.iter().zip(&own).map(|(axis, selected)| selected.chunk_count(axis.chunk_len, axis.len));
        let is_empty = selection.iter().any(|indices| indices.len() == 0);
        let selected_chunks = counts.fold(u64::from(!is_empty), u64::saturating_mul);
        let stored = match selected_chunks {
            0 => Vec::new(),
            _ => array.stored_chunks(&|axis, cells| !own[axis].ranks(cells).is_empty())?,
        };
        let outcomes = stored.iter().map(|_| AtomicU8::new(UNREAD)).collect();
        let (array, dimensions) = (array.clone(), dimensions.to_vec());
        Ok(Self {
            array,
            dimensions,
            is_shifted: shifts.iter().any(|&shift| shift != 0),
            stored,
            is_tiled: false,
            is_aligned: false,
            tickets: Tickets::default(),
            selection: own.into_iter().map(Cow::into_owned).collect(),
            outcomes,
            selected_chunks,
        })
    }

    /// The number of the stored chunk at a position.
    pub fn find(&self, position: &[u64]) -> Option<usize> {
        self.stored.binary_search_by(|chunk| chunk.position[..position.len()].cmp(position)).ok()
    }

    /// The numbers of the stored chunks that hold some of `cells`, which are ranks in the `selection`.
    pub fn chunks_within(&self, variable: &Variable, selection: &[Indices], cells: &[Range<u64>]) -> Vec<usize> {
        let touched = |axis: usize| {
            let (at, chunk_len) = (variable.dimensions[axis], variable.array.axes[axis].chunk_len);
            let chunk_of = |rank: u64| {
                let index = selection[at].runs(rank..rank + 1).next().unwrap_or_default();
                variable.own_indices(axis, index).start / chunk_len
            };
            chunk_of(cells[at].start)..chunk_of(cells[at].end - 1) + 1
        };
        // Only chunks with selected cells were listed, so any between the corners' has some of these.
        let positions: Block = (0..self.dimensions.len()).map(touched).collect();
        if positions.cells() > self.stored.len() as u64 {
            let is_touched = |position: &[u64]| positions.iter().zip(position).all(|(side, at)| side.contains(at));
            return (0..self.stored.len()).filter(|&chunk| is_touched(&self.stored[chunk].position)).collect();
        }
        let mut chunks = Vec::new();
        for_each_position(&positions, |position| chunks.extend(self.find(position)));
        chunks
    }

    /// Decodes a stored chunk. One that holds only fill gives nothing, as an absent one does.
    pub fn read(&self, number: usize) -> Result<Option<ArrayRef>> {
        self.read_queued(number, &self.tickets)
    }

    /// The same, for a scan that has queued the remote chunks in an order of its own.
    pub fn read_queued(&self, number: usize, tickets: &Tickets) -> Result<Option<ArrayRef>> {
        let Some(cells) = self.array.read_selected(&self.stored, number, tickets, &self.selection)? else {
            self.outcomes[number].store(ABSENT, Ordering::Relaxed);
            return Ok(None);
        };
        let is_fill = self.holds_only_fill(&self.stored[number], &cells);
        self.outcomes[number].store(if is_fill { HELD_FILL } else { HELD_DATA }, Ordering::Relaxed);
        Ok((!is_fill).then_some(cells))
    }

    /// Only the cells inside the array count: the rest of an edge chunk may hold anything.
    fn holds_only_fill(&self, chunk: &StoredChunk, cells: &ArrayRef) -> bool {
        let Some(width) = cells.data_type().primitive_width().filter(|_| cells.null_count() == 0) else { return false };
        let (cells, fill) = (cells.to_data(), self.array.fill.to_data());
        let (cells, fill) =
            (&cells.buffers()[0][cells.offset() * width..], &fill.buffers()[0][fill.offset() * width..]);
        let extent: Vec<usize> = self.array.extent(chunk).collect();
        let strides: Vec<usize> = self.array.axes.iter().map(|axis| axis.stride).collect();
        Strided::new(cells, width, &extent, &strides).is_ok_and(|view| view.is_fill(&fill[..width]))
    }

    /// A stored chunk that no row asked for counts as pruned, and one that held only fill as both read and fill.
    fn count(&self, counts: &mut Counts) {
        let with = |outcome| self.outcomes.iter().filter(|it| it.load(Ordering::Relaxed) == outcome).count() as u64;
        let total = self.array.axes.iter().fold(1u64, |total, axis| total.saturating_mul(axis.chunk_count()));
        counts.read += with(HELD_DATA) + with(HELD_FILL);
        counts.pruned = counts.pruned.saturating_add(total - self.selected_chunks).saturating_add(with(UNREAD));
        counts.fill = counts
            .fill
            .saturating_add(self.selected_chunks - self.stored.len() as u64 + with(HELD_FILL) + with(ABSENT));
    }
}

/// A chunk that is decoded by the first thread to need it, while any others wait.
type Slot = Arc<Mutex<Option<Option<ArrayRef>>>>;

/// Decoded chunks that more than one region needs.
#[derive(Default)]
pub(super) struct Cache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    slots: HashMap<Key, Slot>,
    /// In order of arrival, with their sizes.
    order: VecDeque<(Key, usize)>,
    bytes: usize,
}

/// The numbers of a grid in the scan, of one of its inputs, and of a chunk.
type Key = [usize; 3];

impl Cache {
    pub fn read(&self, input: &Input, key @ [.., number]: Key) -> Result<Option<ArrayRef>> {
        let slot = self.0.lock().slots.entry(key).or_default().clone();
        let mut slot = slot.lock();
        if let Some(cells) = &*slot {
            return Ok(cells.clone());
        }
        let cells = slot.insert(input.read(number)?).clone();
        self.0.lock().admit(key, cells.as_ref().map_or(0, |cells| cells.get_array_memory_size()));
        Ok(cells)
    }
}

impl Entries {
    /// Makes room by dropping the oldest chunks. The newest stays, however large.
    fn admit(&mut self, key: Key, bytes: usize) {
        while self.bytes + bytes > CACHE_BYTES
            && let Some((oldest, freed)) = self.order.pop_front()
        {
            self.slots.remove(&oldest);
            self.bytes -= freed;
        }
        self.order.push_back((key, bytes));
        self.bytes += bytes;
    }
}
