//! The one model that HDF5 and Zarr are both read into: a hierarchy of groups and chunked arrays.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use querna_files::{Extent, Location, Part, guarded};

use crate::element::Element;
use crate::error::{Error, Fault, Result, ensure, fault, too_large};

/// No chunk decodes to more than this, whatever its metadata claims.
pub(crate) const MAX_CHUNK_BYTES: usize = u32::MAX as usize;

/// As many as NumPy has. HDF5 has half as many.
pub(crate) const MAX_DIMENSIONS: usize = 64;

/// An open file or store. Object paths have no leading slash, and the root is the empty path.
pub(crate) trait Hierarchy {
    /// The object at `path`, if there is one.
    fn node(&self, path: &str) -> Result<Option<Node>, Fault>;

    /// The names in the group at `path`. Not all of them need lead to an object.
    fn children(&self, path: &str) -> Result<Vec<String>, Fault>;

    /// The length of the longest array along the unlimited dimension whose coordinate would be at `path`, in a format
    /// that lets them differ.
    fn longest_along(&self, _path: &str) -> Result<u64, Fault> {
        Ok(0)
    }
}

pub(crate) enum Node {
    Group {
        /// Equal for two paths to one group, so that a walk can stop at a cycle.
        identity: String,
        attributes: Attributes,
    },
    Array(Box<Array>),
    /// A link to another file that leads nowhere, and why.
    BrokenLink(Fault),
}

/// An array's description. Nothing of its data has been touched.
#[derive(Clone)]
pub(crate) struct Array {
    pub file: Arc<Path>,
    pub path: String,
    pub name: String,
    pub axes: Vec<Axis>,
    pub element: Element,
    /// One stored value, which every cell of an absent chunk has.
    pub fill: ArrayRef,
    /// The fill as the metadata spells it, for a raw read, where its writer meant another.
    pub literal_fill: Option<ArrayRef>,
    /// Whether the format's conventions make `fill` mean "missing".
    pub fill_is_missing: bool,
    /// Whether it is a NetCDF variable, which has a default for `_FillValue`.
    pub is_netcdf: bool,
    /// Whether this only gives a NetCDF dimension its length, and holds no data.
    pub is_bare_dimension: bool,
    /// Whether the array has no cells although it has no axes (HDF5's null dataspace).
    pub is_void: bool,
    pub attributes: Attributes,
    pub codecs: Vec<String>,
    pub chunks: Arc<dyn Chunks>,
}

#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub len: u64,
    /// Cells along this axis in each chunk; never zero.
    pub chunk_len: u64,
    /// The distance between neighbours along this axis in a decoded chunk, in cells.
    pub stride: usize,
    pub name: Option<String>,
    /// Where the coordinate array would be.
    pub coordinate: Option<String>,
    /// Whether the array may be shorter than its dimension.
    pub unlimited: bool,
}

impl Axis {
    /// The unnamed axes of an array whose chunks are in C order.
    pub fn of(shape: &[u64], chunk_shape: &[u64]) -> Result<Vec<Self>, Fault> {
        ensure!(shape.len() <= MAX_DIMENSIONS, too_large!("it has more than {MAX_DIMENSIONS} dimensions"));
        ensure!(shape.len() == chunk_shape.len(), "chunks of shape {chunk_shape:?} do not fit the shape {shape:?}");
        ensure!(shape.iter().all(|&len| len <= i64::MAX as u64), too_large!("the shape {shape:?} is too large"));
        let mut axes = Vec::with_capacity(shape.len());
        let mut stride = 1usize;
        for (&len, &chunk_len) in shape.iter().zip(chunk_shape).rev() {
            ensure!(chunk_len > 0 || len == 0, "the chunk shape {chunk_shape:?} has a side of zero");
            let chunk_len = chunk_len.max(1);
            axes.push(Self { len, chunk_len, stride, name: None, coordinate: None, unlimited: false });
            stride = stride.saturating_mul(usize::try_from(chunk_len)?);
            ensure!(stride <= MAX_CHUNK_BYTES, too_large!("chunks of shape {chunk_shape:?} are too large"));
        }
        axes.reverse();
        Ok(axes)
    }

    pub fn chunk_count(&self) -> u64 {
        self.len.div_ceil(self.chunk_len)
    }

    /// The cells of the `index`th chunk along this axis; empty beyond the array's end.
    pub fn chunk_cells(&self, index: u64) -> Range<u64> {
        let start = index.saturating_mul(self.chunk_len).min(self.len);
        start..(start + self.chunk_len).min(self.len)
    }
}

/// Tells whether any of these cells along this axis are wanted.
pub(crate) type Wanted<'a> = &'a dyn Fn(usize, Range<u64>) -> bool;

/// The stored chunks of one array.
pub(crate) trait Chunks: Send + Sync {
    /// Lists the stored chunks, at a cost that follows their number and not the array's shape.
    /// Chunks that are not `wanted` may be left out.
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault>;

    /// Whether an index lists them, so that one which a server lacks is lost, and is not fill.
    fn is_indexed(&self) -> bool {
        false
    }

    /// Decodes a chunk to cells of `element`, laid out by the axes' strides.
    /// `fetched` are the bytes of its [`remote`](StoredChunk::remote) extent, if it has one.
    fn read(&self, chunk: &StoredChunk, fetched: Option<Vec<u8>>, element: &Element) -> Result<ArrayRef, Fault>;
}

/// Stands in for storage that we cannot read, so that only a query that needs it fails.
impl Chunks for Fault {
    fn list(&self, _: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        Err(self.clone())
    }

    fn read(&self, _: &StoredChunk, _: Option<Vec<u8>>, _: &Element) -> Result<ArrayRef, Fault> {
        Err(self.clone())
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct StoredChunk {
    /// In chunks, along each axis.
    pub position: Vec<u64>,
    /// Where it lies in its file or shard, for formats that keep several chunks in one.
    pub offset: u64,
    pub size: u64,
    /// A bit for each codec that was not applied to this chunk.
    pub skipped_codecs: u32,
    /// What to fetch for it, if it is on a server. One that could not be listed may turn out to be absent.
    pub remote: Option<Box<Extent>>,
    /// Ranges of its cells, if no others will be read. Those may then decode to zeros.
    pub needed: Option<Box<[Range<usize>]>>,
}

impl StoredChunk {
    /// Notes that its bytes are at `offset` in a file, if that is on a server.
    pub fn locate(&mut self, file: &Location, offset: u64) {
        self.remote = file.extent(Part::Range { offset, len: self.size }, 0).map(Box::new);
    }
}

impl Array {
    /// An array that a convention makes of others or of attributes. It has no name yet.
    pub fn computed(
        file: Arc<Path>,
        axes: Vec<Axis>,
        element: Element,
        fill: ArrayRef,
        chunks: Arc<dyn Chunks>,
    ) -> Self {
        Self {
            file,
            path: String::new(),
            name: String::new(),
            axes,
            element,
            fill,
            literal_fill: None,
            fill_is_missing: false,
            is_netcdf: false,
            is_bare_dimension: false,
            is_void: false,
            attributes: Attributes::default(),
            codecs: Vec::new(),
            chunks,
        }
    }

    /// The same array as the object at `path`.
    pub fn named(self, path: &str) -> Self {
        Self { path: path.to_owned(), name: split(path).1.to_owned(), ..self }
    }

    pub fn shape(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    pub fn cells(&self) -> u64 {
        self.axes.iter().map(|axis| axis.len).fold(1, u64::saturating_mul)
    }

    pub fn axis_name(&self, axis: usize) -> String {
        self.axes[axis].name.clone().unwrap_or_else(|| format!("dim_{axis}"))
    }

    pub fn error(&self, fault: Fault) -> Error {
        fault.in_object(&self.file, &self.path)
    }

    /// The stored chunks that hold wanted cells, in C order.
    pub fn stored_chunks(&self, wanted: Wanted) -> Result<Vec<StoredChunk>> {
        // An array of characters that is read as strings has one more axis in its storage.
        let in_storage = |axis, cells| axis >= self.axes.len() || wanted(axis, cells);
        let mut chunks = guarded(|| self.chunks.list(&in_storage)).map_err(|fault| self.error(fault))?;
        chunks.retain(|chunk| {
            self.axes.iter().zip(&chunk.position).enumerate().all(|(number, (axis, &index))| {
                let cells = axis.chunk_cells(index);
                !cells.is_empty() && wanted(number, cells)
            })
        });
        chunks.sort_unstable_by(|a, b| a.position.cmp(&b.position));
        match chunks.windows(2).find(|pair| pair[0].position == pair[1].position) {
            Some(pair) => Err(self.chunk_error(&pair[0], fault!("it is stored twice"))),
            None => Ok(chunks),
        }
    }

    /// How many of the chunk's cells along each axis lie inside the array.
    pub fn extent(&self, chunk: &StoredChunk) -> impl Iterator<Item = usize> {
        self.axes.iter().zip(&chunk.position).map(|(axis, &index)| {
            let cells = axis.chunk_cells(index);
            (cells.end - cells.start) as usize
        })
    }

    pub fn chunk_error(&self, chunk: &StoredChunk, fault: Fault) -> Error {
        let array = if self.path.is_empty() { &self.name } else { &self.path };
        fault.0.within(format_args!("chunk {:?} of '{array}' in {}", chunk.position, self.file.display()))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Attributes(pub Vec<Attribute>);

#[derive(Clone, Debug)]
pub(crate) struct Attribute {
    pub name: String,
    /// The value as users see it.
    pub text: String,
    /// The value, if it is a number or a list of them.
    pub numbers: Vec<Number>,
    pub kind: AttributeKind,
}

/// How an attribute's value is stored.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum AttributeKind {
    Text,
    /// One or more, of this type.
    Numbers(DataType),
    /// Any other value of JSON, which the text spells.
    Json,
    /// With no value, as NetCDF stores empty text.
    Empty,
    /// The text says why.
    Unreadable,
}

impl Attribute {
    pub fn of_text(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), numbers: Vec::new(), kind: AttributeKind::Text }
    }

    pub fn is_32_bit(&self) -> bool {
        self.kind == AttributeKind::Numbers(DataType::Float32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub fn as_integer(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }
}

impl Attributes {
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().find(|attribute| attribute.name == name)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name).map(|attribute| attribute.text.as_str())
    }

    /// Adds one, in place of any of its name.
    pub fn set(&mut self, attribute: Attribute) {
        match self.0.iter_mut().find(|known| known.name == attribute.name) {
            Some(known) => *known = attribute,
            None => self.0.push(attribute),
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|attribute| attribute.name != name);
    }

    /// These, with `others` in place of any of their names.
    pub fn with(mut self, others: &Self) -> Self {
        others.0.iter().for_each(|other| self.set(other.clone()));
        self
    }

    /// A list of whole numbers, such as a shape.
    pub fn sizes(&self, name: &str) -> Option<Vec<u64>> {
        let numbers = self.get(name).map(|attribute| &attribute.numbers).filter(|numbers| !numbers.is_empty())?;
        numbers.iter().map(|number| number.as_integer()?.try_into().ok()).collect()
    }
}

/// The path of `name` in the group at `group`.
pub(crate) fn join(group: &str, name: &str) -> String {
    if group.is_empty() { name.to_owned() } else { format!("{group}/{name}") }
}

/// The group and the name of the object at `path`.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Calls `visit` with every combination of one index from each range, in C order.
pub(crate) fn for_each_position(ranges: &[Range<u64>], mut visit: impl FnMut(&[u64])) {
    if ranges.iter().any(Range::is_empty) {
        return;
    }
    let mut position: Vec<u64> = ranges.iter().map(|range| range.start).collect();
    loop {
        visit(&position);
        let Some(axis) = (0..ranges.len()).rfind(|&axis| position[axis] + 1 < ranges[axis].end) else { return };
        position[axis] += 1;
        for later in axis + 1..ranges.len() {
            position[later] = ranges[later].start;
        }
    }
}

/// The position of the `index`th item of a grid in C order. The first side may be exceeded.
pub(crate) fn unravel(mut index: u64, grid: &[u64]) -> Vec<u64> {
    let mut position = vec![0; grid.len()];
    for axis in (1..grid.len()).rev() {
        let side = grid[axis].max(1);
        (position[axis], index) = (index % side, index / side);
    }
    if let Some(first) = position.first_mut() {
        *first = index;
    }
    position
}

/// The shape of the largest run of at most `cells` cells that is both a box and contiguous in C order.
pub(crate) fn slab_shape(shape: &[u64], cells: u64) -> Vec<u64> {
    let mut room = cells;
    let side = |&len: &u64| {
        let side = len.min(room).max(1);
        room = if side < len { 1 } else { room / side };
        side
    };
    let mut slab: Vec<u64> = shape.iter().rev().map(side).collect();
    slab.reverse();
    slab
}
