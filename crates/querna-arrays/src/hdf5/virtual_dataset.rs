//! Virtual datasets, whose cells are selections of other datasets.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::compute::{CastOptions, cast_with_options, interleave};
use querna_files::Location;
use rust_hdf5::format::messages::virtual_mapping::VirtualMappingList;
use rust_hdf5::format::selection::{Hyperslab, Selection};

use super::Hdf5;
use super::file::{File, GlobalHeap, defined};
use crate::element::Element;
use crate::error::{Fault, ensure, fault};
use crate::fetch::Tickets;
use crate::model::{Array, Axis, Chunks, Hierarchy, Node, StoredChunk, Wanted, for_each_position};

const MAX_NESTING: usize = 8;

/// The work multiplies at each level of nesting, so a small file could otherwise take years to read.
const MAX_INNER_MAPPINGS: usize = 10_000;

thread_local! {
    /// How many virtual datasets this thread is inside. One may name itself as its source.
    static NESTING: Cell<usize> = const { Cell::new(0) };
    /// How many mappings of other virtual datasets the outermost one's chunk has needed.
    static INNER_MAPPINGS: Cell<usize> = const { Cell::new(0) };
}

pub(super) struct VirtualChunks {
    axes: Vec<Axis>,
    element: Element,
    fill: ArrayRef,
    mappings: Vec<Mapping>,
}

/// The `n`th cell of `target`, in C order, is the `n`th of `source`.
struct Mapping {
    file: Location,
    dataset: String,
    source: Selection,
    target: Vec<Stripes>,
}

/// Along one axis, `count` runs of `block` indices, `stride` apart.
#[derive(Clone, Copy)]
struct Stripes {
    start: u64,
    stride: u64,
    count: u64,
    block: u64,
}

impl Stripes {
    fn of(selection: &Selection, shape: &[u64]) -> Result<Vec<Self>, Fault> {
        let run = |start, block| Self { start, stride: block, count: 1, block };
        let axes: Vec<Self> = match selection {
            _ if selection.unlim_dim().is_some() => return Err(fault!("unlimited virtual mappings are not supported")),
            Selection::All => shape.iter().map(|&len| run(0, len)).collect(),
            Selection::Hyperslab { form: Hyperslab::Regular(slab), .. } => {
                let steps = slab.start.iter().zip(&slab.stride).zip(slab.count.iter().zip(&slab.block));
                steps
                    .map(|((&start, &stride), (&count, &block))| Self {
                        start,
                        stride: stride.max(block),
                        count,
                        block,
                    })
                    .collect()
            }
            Selection::Hyperslab { form: Hyperslab::Blocks(blocks), .. } if blocks.len() == 1 => {
                let corners = blocks[0].start.iter().zip(&blocks[0].end);
                corners.map(|(&start, &last)| run(start, last.saturating_add(1).saturating_sub(start))).collect()
            }
            _ => return Err(fault!("virtual mappings of irregular selections are not supported")),
        };
        let fits = axes.len() == shape.len() && axes.iter().zip(shape).all(|(axis, &len)| axis.bounds().end <= len);
        ensure!(fits && cell_count(&axes) < u64::MAX, "a virtual mapping does not fit the shape {shape:?}");
        Ok(axes)
    }

    fn len(&self) -> u64 {
        self.count.saturating_mul(self.block)
    }

    fn bounds(&self) -> Range<u64> {
        let span = self.count.saturating_sub(1).saturating_mul(self.stride).saturating_add(self.block);
        self.start..self.start.saturating_add(if self.len() == 0 { 0 } else { span })
    }

    /// The `n`th selected index.
    fn nth(&self, n: u64) -> u64 {
        self.start + n / self.block * self.stride + n % self.block
    }

    /// How many selected indices lie before `index`.
    fn before(&self, index: u64) -> u64 {
        let (offset, stride) = (index.saturating_sub(self.start), self.stride.max(1));
        (offset / stride * self.block + (offset % stride).min(self.block)).min(self.len())
    }
}

fn cell_count(axes: &[Stripes]) -> u64 {
    axes.iter().fold(1, |cells, axis| cells.saturating_mul(axis.len()))
}

impl VirtualChunks {
    pub fn new(
        file: &File,
        (heap, index): (u64, u32),
        axes: &[Axis],
        element: &Element,
        fill: &ArrayRef,
    ) -> Result<Self, Fault> {
        let shape: Vec<u64> = axes.iter().map(|axis| axis.len).collect();
        let stored = match defined(heap, file.sizes()) {
            Some(heap) => {
                VirtualMappingList::decode(GlobalHeap::new(file).object(heap, index.into())?, file.sizes())?.mappings
            }
            None => Vec::new(),
        };
        let own = &file.superblock.file;
        let mut mappings = Vec::new();
        for mapping in stored.into_iter().filter(|mapping| !matches!(mapping.virtual_selection, Selection::None)) {
            mappings.push(Mapping {
                file: if mapping.source_file_name == "." { own.clone() } else { own.beside(&mapping.source_file_name) },
                target: Stripes::of(&mapping.virtual_selection, &shape)?,
                dataset: mapping.source_dset_name,
                source: mapping.source_selection,
            });
        }
        Ok(Self { axes: axes.to_vec(), element: element.clone(), fill: fill.clone(), mappings })
    }

    fn assemble(&self, position: &[u64]) -> Result<ArrayRef, Fault> {
        let cells: Vec<_> = self.axes.iter().zip(position).map(|(axis, &index)| axis.chunk_cells(index)).collect();
        // Each cell of the chunk is a pick from one of `parts`: at first, the fill value.
        let mut parts = vec![self.fill.clone()];
        let mut picks = vec![(0, 0); self.axes.iter().map(|axis| axis.chunk_len as usize).product()];
        for mapping in &self.mappings {
            let ranks =
                mapping.target.iter().zip(&cells).map(|(axis, cells)| axis.before(cells.start)..axis.before(cells.end));
            let ranks: Vec<_> = ranks.collect();
            if !ranks.iter().any(Range::is_empty) {
                INNER_MAPPINGS.set(INNER_MAPPINGS.get() + usize::from(NESTING.get() > 1));
                ensure!(
                    INNER_MAPPINGS.get() <= MAX_INNER_MAPPINGS,
                    "one chunk needs more than {MAX_INNER_MAPPINGS} mappings of nested virtual datasets"
                );
                let name = format!("the source '{}' in {}", mapping.dataset, mapping.file.path().display());
                self.pick(mapping, &ranks, &mut parts, &mut picks).map_err(|fault| fault.within(name))?;
            }
        }
        Ok(interleave(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &picks)?)
    }

    /// Points `picks` at the source's cells, for the selected indices of these ranks along each axis.
    fn pick(
        &self,
        mapping: &Mapping,
        ranks: &[Range<u64>],
        parts: &mut Vec<ArrayRef>,
        picks: &mut [(usize, usize)],
    ) -> Result<(), Fault> {
        let Some(Node::Array(source)) = Hdf5::open(&mapping.file)?.node(mapping.dataset.trim_start_matches('/'))?
        else {
            return Err(fault!("there is no such dataset"));
        };
        ensure!(source.element.unsupported().is_none(), "its type is {}", source.element);
        let selected = Stripes::of(&mapping.source, &source.shape())?;
        ensure!(
            cell_count(&selected) == cell_count(&mapping.target),
            "it does not have the size that the mapping needs"
        );

        let mut part_of_chunk: HashMap<Vec<u64>, usize> = HashMap::new();
        let (mut chunk, mut placed) = (vec![0; selected.len()], Vec::new());
        for_each_position(ranks, |ranks| {
            let (mut number, mut place, mut offset) = (0, 0, 0);
            for ((stripes, axis), &rank) in mapping.target.iter().zip(&self.axes).zip(ranks) {
                number = number * stripes.len() + rank;
                place += (stripes.nth(rank) % axis.chunk_len) as usize * axis.stride;
            }
            for ((stripes, axis), chunk) in selected.iter().zip(&source.axes).zip(&mut chunk).rev() {
                let index = stripes.nth(number % stripes.len());
                number /= stripes.len();
                *chunk = index / axis.chunk_len;
                offset += (index % axis.chunk_len) as usize * axis.stride;
            }
            let next = part_of_chunk.len();
            let part = part_of_chunk
                .get(&chunk)
                .copied()
                .unwrap_or_else(|| *part_of_chunk.entry(chunk.clone()).or_insert(next));
            placed.push((place, part, offset));
        });

        let loaded = self.load(&source, &part_of_chunk)?;
        for (place, part, offset) in placed {
            picks[place] = (parts.len() + part, if loaded[part].1 { offset } else { 0 });
        }
        parts.extend(loaded.into_iter().map(|(cells, _)| cells));
        Ok(())
    }

    /// Each numbered chunk of `source` in our type, and whether it is stored. If not, it is one cell of fill.
    fn load(&self, source: &Array, numbers: &HashMap<Vec<u64>, usize>) -> Result<Vec<(ArrayRef, bool)>, Fault> {
        let exact = CastOptions { safe: false, ..CastOptions::default() };
        let convert = |cells: &ArrayRef| cast_with_options(cells, self.fill.data_type(), &exact);
        let mut loaded = vec![(convert(&source.fill)?, false); numbers.len()];
        let stored = source.stored_chunks(&|_, _| true)?;
        for (index, chunk) in stored.iter().enumerate() {
            if let Some(&number) = numbers.get(&chunk.position)
                && let Some(cells) = source.read_chunk(&stored, index, &Tickets::default())?
            {
                loaded[number] = (convert(&cells)?, true);
            }
        }
        Ok(loaded)
    }
}

impl Chunks for VirtualChunks {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        /// No stored bytes vouch for a mapping's size, and each chunk that is listed takes memory.
        const MAX_CHUNKS: u64 = 1 << 26;
        const MAX_LISTED: usize = 1 << 22;
        let (mut positions, mut pace) = (BTreeSet::new(), querna_expr::stop::Pace::default());
        for mapping in &self.mappings {
            let chunks = mapping.target.iter().map(Stripes::bounds).zip(&self.axes);
            let chunks: Vec<_> =
                chunks.map(|(cells, axis)| cells.start / axis.chunk_len..cells.end.div_ceil(axis.chunk_len)).collect();
            let count = chunks.iter().fold(1u64, |count, side| count.saturating_mul(side.end - side.start));
            ensure!(count <= MAX_CHUNKS, "a virtual mapping of {} cells is too large", cell_count(&mapping.target));
            for_each_position(&chunks, |position| {
                pace.step();
                let is_wanted = |axis: usize| wanted(axis, self.axes[axis].chunk_cells(position[axis]));
                if positions.len() <= MAX_LISTED && (0..position.len()).all(is_wanted) {
                    positions.insert(position.to_vec());
                }
            });
            ensure!(positions.len() <= MAX_LISTED, "reading more than 2 TiB of a virtual dataset is not supported");
        }
        Ok(positions.into_iter().map(|position| StoredChunk { position, ..StoredChunk::default() }).collect())
    }

    fn read(&self, chunk: &StoredChunk, _: Option<Vec<u8>>, element: &Element) -> Result<ArrayRef, Fault> {
        ensure!(*element == self.element, "a virtual dataset of characters can be read only with raw => true");
        let depth = NESTING.get();
        ensure!(depth < MAX_NESTING, "virtual datasets are nested more than {MAX_NESTING} deep");
        if depth == 0 {
            INNER_MAPPINGS.set(0);
        }
        let _outer = Level(NESTING.replace(depth + 1));
        self.assemble(&chunk.position)
    }
}

/// Returns this thread to a level of nesting, also when a stop or a decoder's panic unwinds.
struct Level(usize);

impl Drop for Level {
    fn drop(&mut self) {
        NESTING.set(self.0);
    }
}
