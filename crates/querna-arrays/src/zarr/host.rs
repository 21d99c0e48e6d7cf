//! Arrays that the host program holds or computes, and describes as version 2 of Zarr would.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::Buffer;
use querna_source::{Cause, Failure, FailureKind};

use super::Zarr;
use super::store::{Indexed, Reference};
use crate::element::Element;
use crate::error::{Fault, ensure};
use crate::model::{Axis, Chunks, Hierarchy, Node, StoredChunk, Wanted, for_each_position, join};

/// One array of the host.
pub struct HostArray {
    /// Its name.
    pub name: String,
    /// Its `.zarray`, with no codecs.
    pub metadata: String,
    /// Its `.zattrs`, with `_ARRAY_DIMENSIONS`.
    pub attributes: String,
    /// Its cells.
    pub cells: HostCells,
}

/// Where the cells of a host's array come from. They are in C order.
#[derive(Clone)]
pub enum HostCells {
    /// All of them, which are not copied. Each chunk must be one run of them.
    Held(Buffer),
    /// A function from the position of a chunk to its cells, for a chunk's whole shape. Any thread may call it.
    Computed(Arc<ChunkFunction>),
}

type ChunkFunction = dyn Fn(&[u64]) -> Result<Buffer, Cause> + Send + Sync;

pub(crate) struct HostGroup {
    zarr: Zarr,
    cells: BTreeMap<String, HostCells>,
}

impl HostGroup {
    pub fn new(name: &Path, attributes: &str, arrays: Vec<HostArray>) -> Result<Self, Fault> {
        let inline = |text: &str| Reference::Inline(text.as_bytes().into());
        let mut documents = BTreeMap::from([(".zattrs".to_owned(), inline(attributes))]);
        for array in &arrays {
            documents.insert(join(&array.name, ".zarray"), inline(&array.metadata));
            documents.insert(join(&array.name, ".zattrs"), inline(&array.attributes));
        }
        let zarr = Zarr::over(name.into(), Arc::new(Indexed::new(documents, None)))?;
        Ok(Self { zarr, cells: arrays.into_iter().map(|array| (array.name, array.cells)).collect() })
    }
}

impl Hierarchy for HostGroup {
    fn node(&self, path: &str) -> Result<Option<Node>, Fault> {
        let mut node = self.zarr.node(path)?;
        if let (Some(Node::Array(array)), Some(cells)) = (&mut node, self.cells.get(path)) {
            array.chunks = Arc::new(HostChunks { axes: array.axes.clone(), cells: cells.clone() });
        }
        Ok(node)
    }

    fn children(&self, path: &str) -> Result<Vec<String>, Fault> {
        self.zarr.children(path)
    }
}

struct HostChunks {
    axes: Vec<Axis>,
    cells: HostCells,
}

impl Chunks for HostChunks {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        let along = |(number, axis): (usize, &Axis)| {
            Vec::from_iter((0..axis.chunk_count()).filter(|&index| wanted(number, axis.chunk_cells(index))))
        };
        let indices: Vec<_> = self.axes.iter().enumerate().map(along).collect();
        let (places, mut chunks): (Vec<Range<u64>>, _) =
            (indices.iter().map(|it| 0..it.len() as u64).collect(), Vec::new());
        for_each_position(&places, |places| {
            let position = places.iter().zip(&indices).map(|(&place, indices)| indices[place as usize]).collect();
            chunks.push(StoredChunk { position, ..StoredChunk::default() });
        });
        Ok(chunks)
    }

    fn read(&self, chunk: &StoredChunk, _: Option<Vec<u8>>, element: &Element) -> Result<ArrayRef, Fault> {
        element.decode_shared(match &self.cells {
            HostCells::Computed(compute) => {
                compute(&chunk.position).map_err(|cause| Fault(Failure::caused_by(FailureKind::Io, cause)))?
            }
            HostCells::Held(all) => {
                let (mut first, mut count) = (0, 1);
                for (axis, &index) in self.axes.iter().zip(&chunk.position) {
                    let cells = axis.chunk_cells(index);
                    (first, count) = (first * axis.len + cells.start, count * (cells.end - cells.start));
                }
                let [start, len] = [first, count].map(|cells| cells as usize * element.size());
                ensure!(start + len <= all.len(), "the array has fewer cells than its shape");
                all.slice_with_length(start, len)
            }
        })
    }
}
