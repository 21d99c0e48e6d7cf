//! Describes a dataset as an [`Array`], and reads its chunks under each layout.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use querna_files::Location;
use rust_hdf5::format::messages::data_layout::DataLayoutMessage;
use rust_hdf5::format::messages::dataspace::DataspaceMessage;
use rust_hdf5::format::messages::external_file_list::ExternalFileListMessage;
use rust_hdf5::format::messages::fill_value::FillValueMessage;
use rust_hdf5::format::messages::filter::FilterPipeline;
use rust_hdf5::format::messages::{
    MSG_DATA_LAYOUT, MSG_DATASPACE, MSG_DATATYPE, MSG_EXTERNAL_FILE_LIST, MSG_FILL_VALUE, MSG_FILL_VALUE_OLD,
    MSG_FILTER_PIPELINE,
};

use super::datatype;
use super::elsewhere::{self, Role};
use super::file::{File, GlobalHeap, Superblock, defined, name_at};
use super::index::ChunkIndex;
use super::object::Object;
use super::virtual_dataset::VirtualChunks;
use crate::codec::{self, Codec, Expected};
use crate::element::{Element, MAX_ELEMENT_BYTES};
use crate::error::{Fault, ensure, fault, too_large};
use crate::model::{Array, Attributes, Axis, Chunks, MAX_CHUNK_BYTES, StoredChunk, Wanted, split};
use crate::slabs;

pub(super) fn is_dataset(object: &Object) -> bool {
    object.has(MSG_DATA_LAYOUT)
}

/// Empty if the object is no dataset.
pub(super) fn shape(file: &File, object: &Object) -> Result<Vec<u64>, Fault> {
    let Some(message) = object.first(file, MSG_DATASPACE)? else { return Ok(Vec::new()) };
    Ok(DataspaceMessage::decode(&message, file.sizes())?.0.dims)
}

/// The dataset, without attributes or dimension names.
pub(super) fn describe(file: &File, object: &Object, path: &str) -> Result<Array, Fault> {
    let required = |kind| object.first(file, kind)?.ok_or_else(|| fault!("the dataset lacks a message of type {kind}"));
    let element = datatype::parse(file.cursor(&required(MSG_DATATYPE)?))?;
    let (space, _) = DataspaceMessage::decode(&required(MSG_DATASPACE)?, file.sizes())?;
    let layout = layout(file, &required(MSG_DATA_LAYOUT)?)?;
    let filters = match object.first(file, MSG_FILTER_PIPELINE)? {
        Some(message) => FilterPipeline::decode(&message)?.0.filters,
        None => Vec::new(),
    };
    let fill = fill_value(file, object, &element)?;

    let chunk_shape = match &layout {
        // The last side is the size of an element.
        DataLayoutMessage::ChunkedV3 { chunk_dims, .. } | DataLayoutMessage::ChunkedV4 { chunk_dims, .. } => {
            chunk_dims[..chunk_dims.len().saturating_sub(1)].to_vec()
        }
        _ => slabs::shape(&space.dims, element.size()),
    };
    let mut axes = Axis::of(&space.dims, &chunk_shape)?;
    let max_shape = space.max_dims.clone().unwrap_or_else(|| space.dims.clone());
    ensure!(max_shape.len() == axes.len(), "the dataspace is damaged");
    axes.iter_mut().zip(&max_shape).for_each(|(axis, &max)| axis.unlimited = max == u64::MAX);
    let chunk_bytes = axes.iter().map(|axis| axis.chunk_len).product::<u64>() * element.size() as u64;

    let superblock = file.superblock.clone();
    let contiguous = |place| -> Arc<dyn Chunks> {
        Arc::new(Contiguous {
            superblock: file.superblock.clone(),
            axes: axes.clone(),
            cell_size: element.size() as u64,
            place,
        })
    };
    let chunks: Arc<dyn Chunks> = match layout {
        _ if chunk_bytes > MAX_CHUNK_BYTES as u64 => {
            Arc::new(too_large!("chunks of more than 4 GiB are not supported"))
        }
        _ if space.is_null() => contiguous(Place::Nowhere),
        DataLayoutMessage::Compact { data, .. } => contiguous(Place::Header(data)),
        DataLayoutMessage::Contiguous { address, .. } => {
            contiguous(match object.first(file, MSG_EXTERNAL_FILE_LIST)? {
                Some(message) => Place::External(external_segments(file, &message)?),
                None => defined(address, file.sizes()).map_or(Place::Nowhere, Place::Address),
            })
        }
        DataLayoutMessage::Virtual { heap_address, heap_index, .. } => {
            match VirtualChunks::new(file, (heap_address, heap_index), &axes, &element, &fill) {
                Ok(chunks) => Arc::new(chunks),
                Err(fault) => Arc::new(fault),
            }
        }
        layout => Arc::new(Chunked {
            superblock,
            codecs: filters.iter().map(Codec::of_filter).collect(),
            index: ChunkIndex { layout, axes: axes.clone(), max_shape, chunk_bytes },
        }),
    };
    Ok(Array {
        file: file.superblock.file.path().clone(),
        path: path.to_owned(),
        name: split(path).1.to_owned(),
        axes,
        element,
        fill,
        literal_fill: None,
        fill_is_missing: false,
        is_netcdf: false,
        is_bare_dimension: false,
        is_void: space.is_null(),
        attributes: Attributes::default(),
        codecs: filters.iter().map(codec::filter_name).collect(),
        chunks,
    })
}

/// Before version 3 the message has one form for all layouts, which the library reads only as part of a whole file.
fn layout(file: &File, message: &[u8]) -> Result<DataLayoutMessage, Fault> {
    const COMPACT: u8 = 0;
    const CONTIGUOUS: u8 = 1;
    let mut cursor = file.cursor(message);
    let &[version @ (1 | 2), rank, class, ..] = cursor.take(message.len().min(8))? else {
        return Ok(DataLayoutMessage::decode(message, file.sizes())?.0);
    };
    let address = if class == COMPACT { None } else { cursor.address()? }.unwrap_or(u64::MAX);
    let sides = (0..rank).map(|_| cursor.number(4)).collect::<Result<_, _>>()?;
    Ok(match class {
        COMPACT => {
            let len = cursor.count(4)?;
            DataLayoutMessage::compact(version, cursor.take(len)?.to_vec())
        }
        // The size follows from the shape.
        CONTIGUOUS => DataLayoutMessage::contiguous(version, address, 0),
        _ => DataLayoutMessage::chunked_v3_btree_v1(sides, address),
    })
}

fn fill_value(file: &File, object: &Object, element: &Element) -> Result<ArrayRef, Fault> {
    if matches!(element, Element::Unsupported { .. }) {
        return Ok(new_null_array(&element.data_type(), 1));
    }
    ensure!(element.size() <= MAX_ELEMENT_BYTES, too_large!("elements of {} bytes are not supported", element.size()));
    let stored = match (object.first(file, MSG_FILL_VALUE)?, object.first(file, MSG_FILL_VALUE_OLD)?) {
        (Some(message), _) => FillValueMessage::decode(&message)?.0.fill_value,
        (None, Some(message)) => {
            let mut cursor = file.cursor(&message);
            let len = cursor.count(4)?;
            Some(cursor.take(len)?.to_vec())
        }
        (None, None) => None,
    };
    let bytes = stored.filter(|bytes| !bytes.is_empty()).unwrap_or_else(|| vec![0; element.size()]);
    ensure!(bytes.len() == element.size(), "the fill value has {} bytes, but the type is {element}", bytes.len());
    element.decode_metadata(bytes, &mut GlobalHeap::new(file))
}

struct Chunked {
    superblock: Superblock,
    codecs: Vec<Codec>,
    index: ChunkIndex,
}

impl Chunks for Chunked {
    fn list(&self, _: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        let mut chunks =
            self.index.list(&self.superblock.reopen()?).map_err(|fault| fault.within("the chunk index"))?;
        if self.index.layout.dont_filter_partial_bound_chunks() {
            let is_partial = |(axis, &index): (&Axis, &u64)| index >= axis.len / axis.chunk_len;
            for chunk in chunks.iter_mut().filter(|chunk| self.index.axes.iter().zip(&chunk.position).any(is_partial)) {
                chunk.skipped_codecs = u32::MAX;
            }
        }
        let Superblock { file, base, .. } = &self.superblock;
        chunks.iter_mut().for_each(|chunk| chunk.locate(file, chunk.offset.saturating_add(*base)));
        Ok(chunks)
    }

    fn read(&self, chunk: &StoredChunk, fetched: Option<Vec<u8>>, element: &Element) -> Result<ArrayRef, Fault> {
        let (file, expected) = (self.superblock.reopen()?, self.index.chunk_bytes as usize);
        let stored = fetched.map_or_else(|| file.read(chunk.offset, chunk.size), Ok)?;
        let cells = Expected::cells(expected, element.size(), chunk.needed.as_deref());
        let bytes = codec::decode(&self.codecs, chunk.skipped_codecs, stored, &cells)?;
        ensure!(bytes.len() == expected, "it decodes to {} bytes, not {expected}", bytes.len());
        element.decode(bytes, &mut GlobalHeap::new(&file))
    }
}

/// Cells stored end to end in C order, presented as chunks.
struct Contiguous {
    superblock: Superblock,
    axes: Vec<Axis>,
    cell_size: u64,
    place: Place,
}

enum Place {
    Nowhere,
    Header(Vec<u8>),
    Address(u64),
    External(Vec<Segment>),
}

/// Part of a file of raw cells.
struct Segment {
    file: Location,
    offset: u64,
    size: u64,
}

impl Chunks for Contiguous {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        let available = match &self.place {
            Place::Nowhere => return Ok(Vec::new()),
            Place::Header(bytes) => bytes.len() as u64,
            Place::Address(address) => self.superblock.reopen()?.len().saturating_sub(*address),
            Place::External(segments) => segments.iter().try_fold(0u64, |total, segment| {
                Ok::<_, Fault>(total.saturating_add(segment.open()?.len().min(segment.size)))
            })?,
        };
        let needed = slabs::total_bytes(&self.axes, self.cell_size);
        ensure!(
            needed <= available,
            "only {available} of its {needed} bytes are stored: the file is cut short or damaged"
        );
        let mut slabs = slabs::list(&self.axes, self.cell_size, wanted);
        if let (Place::Address(address), Superblock { file, base, .. }) = (&self.place, &self.superblock) {
            slabs.iter_mut().for_each(|slab| slab.locate(file, address + slab.offset + base));
        }
        Ok(slabs)
    }

    fn read(&self, chunk: &StoredChunk, fetched: Option<Vec<u8>>, element: &Element) -> Result<ArrayRef, Fault> {
        let file = self.superblock.reopen()?;
        let bytes = match &self.place {
            Place::Nowhere => Vec::new(),
            Place::Header(bytes) => bytes[chunk.offset as usize..][..chunk.size as usize].to_vec(),
            Place::Address(address) => fetched.map_or_else(|| file.read(address + chunk.offset, chunk.size), Ok)?,
            Place::External(segments) => {
                let (mut bytes, mut skip) = (Vec::new(), chunk.offset);
                for segment in segments {
                    let len = segment.size.saturating_sub(skip).min(chunk.size - bytes.len() as u64);
                    if len > 0 {
                        bytes.extend(segment.open()?.checked_bytes_at(segment.offset.saturating_add(skip), len)?);
                    }
                    skip = skip.saturating_sub(segment.size);
                }
                bytes
            }
        };
        element.decode(bytes, &mut GlobalHeap::new(&file))
    }
}

impl Segment {
    fn open(&self) -> Result<querna_files::File, Fault> {
        self.file.open().map_err(|error| Fault::from(error).within(self.file.path().display()))
    }
}

fn external_segments(file: &File, message: &[u8]) -> Result<Vec<Segment>, Fault> {
    let (list, _) = ExternalFileListMessage::decode(message, file.sizes())?;
    let names = file.local_heap(list.heap_addr)?;
    let segments = list.slots.iter().map(|slot| {
        let file = elsewhere::find(&file.superblock.file, &name_at(&names, slot.name_offset)?, Role::RawStorage);
        Ok(Segment { file, offset: slot.offset, size: slot.size })
    });
    segments.collect()
}
