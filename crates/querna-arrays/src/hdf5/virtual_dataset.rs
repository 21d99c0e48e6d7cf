//! Virtual datasets, whose cells are selections of other datasets.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array as _, ArrayRef, AsArray, StructArray, UInt32Array};
use arrow::compute::{CastOptions, cast_with_options, interleave, take};
use querna_files::Location;
use rust_hdf5::format::messages::virtual_mapping::{VirtualMappingList, parse_source_name};
use rust_hdf5::format::selection::Selection;

use super::Hdf5;
use super::elsewhere::{self, Role};
use super::file::{File, GlobalHeap, defined};
use super::selection::{Picked, cell_count};
use crate::element::Element;
use crate::error::{Fault, ensure, fault, too_large, unsupported};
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
    target: Vec<Picked>,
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
            // A name spells `%` as `%%`. Only unlimited mappings have a block's number in it.
            let unescaped = |name: &str| parse_source_name(name).map(|name| name.build(0));
            let source_file = match unescaped(&mapping.source_file_name)?.as_str() {
                "." => own.clone(),
                name => elsewhere::find(own, name, Role::VirtualSource),
            };
            mappings.push(Mapping {
                file: source_file,
                target: Picked::of(&mapping.virtual_selection, &shape)?,
                dataset: unescaped(&mapping.source_dset_name)?,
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
            let ranks = mapping.target.iter().zip(&cells).map(|(axis, cells)| axis.ranks(cells.clone()));
            let ranks: Vec<_> = ranks.collect();
            if !ranks.iter().any(Range::is_empty) {
                INNER_MAPPINGS.set(INNER_MAPPINGS.get() + usize::from(NESTING.get() > 1));
                ensure!(
                    INNER_MAPPINGS.get() <= MAX_INNER_MAPPINGS,
                    too_large!("one chunk needs more than {MAX_INNER_MAPPINGS} mappings of nested virtual datasets")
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
        let source = match Hdf5::open(&mapping.file)?.node(mapping.dataset.trim_start_matches('/'))? {
            Some(Node::Array(source)) => source,
            Some(Node::BrokenLink(fault)) => return Err(fault),
            _ => return Err(fault!("there is no such dataset")),
        };
        ensure!(source.element.unsupported().is_none(), unsupported!("its type is {}", source.element));
        let selected = Picked::of(&mapping.source, &source.shape())?;
        ensure!(
            cell_count(&selected) == cell_count(&mapping.target),
            "it does not have the size that the mapping needs"
        );

        let mut part_of_chunk: HashMap<Vec<u64>, usize> = HashMap::new();
        let (mut chunk, mut placed) = (vec![0; selected.len()], Vec::new());
        for_each_position(ranks, |ranks| {
            let (mut number, mut place, mut offset) = (0, 0, 0);
            for ((picked, axis), &rank) in mapping.target.iter().zip(&self.axes).zip(ranks) {
                number = number * picked.len() + rank;
                place += (picked.nth(rank) % axis.chunk_len) as usize * axis.stride;
            }
            for ((picked, axis), chunk) in selected.iter().zip(&source.axes).zip(&mut chunk).rev() {
                let index = picked.nth(number % picked.len());
                number /= picked.len();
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
        let mut loaded = vec![(converted(&source.fill, &self.fill)?, false); numbers.len()];
        let stored = source.stored_chunks(&|_, _| true)?;
        for (index, chunk) in stored.iter().enumerate() {
            if let Some(&number) = numbers.get(&chunk.position)
                && let Some(cells) = source.read_chunk(&stored, index, &Tickets::default())?
            {
                loaded[number] = (converted(&cells, &self.fill)?, true);
            }
        }
        Ok(loaded)
    }
}

/// Cells in the type of `fill`. The members of a compound go by name, and one that the source lacks keeps its fill.
fn converted(cells: &ArrayRef, fill: &ArrayRef) -> Result<ArrayRef, Fault> {
    if cells.data_type() == fill.data_type() {
        return Ok(cells.clone());
    }
    let (Some(source), Some(wanted)) = (cells.as_struct_opt(), fill.as_struct_opt()) else {
        let holds_compounds = |cells: &ArrayRef| {
            let items = std::iter::successors(Some(cells), |lists| Some(lists.as_list_opt::<i32>()?.values()));
            items.last().is_some_and(|item| item.as_struct_opt().is_some())
        };
        ensure!(!holds_compounds(cells), unsupported!("converting its compounds to another type is not supported"));
        let exact = CastOptions { safe: false, ..CastOptions::default() };
        return Ok(cast_with_options(cells, fill.data_type(), &exact)?);
    };
    let members =
        wanted.fields().iter().zip(wanted.columns()).map(|(field, fill)| match source.column_by_name(field.name()) {
            Some(member) => converted(member, fill),
            None => Ok(take(fill, &UInt32Array::from(vec![0; cells.len()]), None)?),
        });
    let members = members.collect::<Result<_, _>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(wanted.fields().clone(), members, None, cells.len())?))
}

impl Chunks for VirtualChunks {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        /// No stored bytes vouch for a mapping's size, and each chunk that is listed takes memory.
        const MAX_CHUNKS: u64 = 1 << 26;
        const MAX_LISTED: usize = 1 << 22;
        let (mut positions, mut pace) = (BTreeSet::new(), querna_expr::stop::Pace::default());
        for mapping in &self.mappings {
            let chunks = mapping.target.iter().map(Picked::bounds).zip(&self.axes);
            let chunks: Vec<_> =
                chunks.map(|(cells, axis)| cells.start / axis.chunk_len..cells.end.div_ceil(axis.chunk_len)).collect();
            let count = chunks.iter().fold(1u64, |count, side| count.saturating_mul(side.end - side.start));
            ensure!(
                count <= MAX_CHUNKS,
                too_large!("a virtual mapping of {} cells is too large", cell_count(&mapping.target))
            );
            for_each_position(&chunks, |position| {
                pace.step();
                let is_wanted = |axis: usize| wanted(axis, self.axes[axis].chunk_cells(position[axis]));
                if positions.len() <= MAX_LISTED && (0..position.len()).all(is_wanted) {
                    positions.insert(position.to_vec());
                }
            });
            ensure!(
                positions.len() <= MAX_LISTED,
                too_large!("reading more than 2 TiB of a virtual dataset is not supported")
            );
        }
        Ok(positions.into_iter().map(|position| StoredChunk { position, ..StoredChunk::default() }).collect())
    }

    fn read(&self, chunk: &StoredChunk, _: Option<Vec<u8>>, element: &Element) -> Result<ArrayRef, Fault> {
        ensure!(
            *element == self.element,
            unsupported!("a virtual dataset can be read only in its stored type; try raw => true")
        );
        let depth = NESTING.get();
        ensure!(depth < MAX_NESTING, too_large!("virtual datasets are nested more than {MAX_NESTING} deep"));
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
