//! The memory that columns keep alive.
//!
//! A text is a view of a page that may hold a million others, a slice of lists keeps all their items, and a dictionary
//! serves many batches. Such a buffer counts in full, and once.

use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use hashbrown::HashSet;
use querna_expr::{Batch, Column, size};

/// A dictionary this small costs less than copies of its values, and keeps later steps fast.
const SMALL_DICTIONARY_BYTES: usize = 1 << 16;

/// The addresses of allocations that have been counted. It is true for as long as the counted columns live.
#[derive(Default)]
pub(super) struct Footprint(HashSet<usize>);

impl Footprint {
    /// Counts these columns too, and gives the bytes that they add.
    pub(super) fn add(&mut self, columns: &[Column]) -> usize {
        let add_column = |column| {
            let (bytes, buffers) = Self::beyond(&[self], column);
            self.merge(buffers);
            bytes
        };
        columns.iter().map(add_column).sum()
    }

    /// How to keep a batch. Past `uncopied_room` bytes, a column is to be copied if that would take clearly less.
    pub(super) fn plan(&self, batch: &Batch, mut uncopied_room: usize) -> Keeping {
        let mut keeping = Keeping { bytes: 0, shared: Self::default(), copies: Copies(Vec::new()) };
        for (position, column) in batch.columns.iter().enumerate() {
            let (as_it_is, shared) = Self::beyond(&[self, &keeping.shared], column);
            let may_be_copied = as_it_is > uncopied_room && !shared.0.is_empty();
            let as_copy = may_be_copied.then(|| size::of_values(std::slice::from_ref(column)));
            if let Some(as_copy) = as_copy.filter(|as_copy| as_copy + as_copy / 4 < as_it_is) {
                keeping.bytes += as_copy;
                keeping.copies.0.push(position);
            } else {
                keeping.bytes += as_it_is;
                keeping.shared.merge(shared);
                uncopied_room = uncopied_room.saturating_sub(as_it_is);
            }
        }
        keeping
    }

    /// The bytes that a column adds to those that have been `counted`, and the shared allocations among them.
    fn beyond(counted: &[&Self], column: &Column) -> (usize, Self) {
        let mut tally = Tally { counted, found: Self::default(), bytes: 0 };
        match column {
            Column::Flat(array) => tally.rows(array),
            Column::Constant { value, .. } => tally.rows(value.array()),
            Column::Dictionary { codes, entries } => {
                tally.bytes += codes.inner().len();
                if tally.is_new(Arc::as_ptr(entries).addr()) {
                    tally.whole(&entries.to_data());
                }
            }
        }
        (tally.bytes, tally.found)
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// What keeping a batch takes.
pub(super) struct Keeping {
    pub(super) bytes: usize,
    /// The allocations that it adds.
    pub(super) shared: Footprint,
    pub(super) copies: Copies,
}

/// The positions of the columns whose values are to be copied out of their buffers.
pub(super) struct Copies(Vec<usize>);

impl Copies {
    pub(super) fn apply(self, mut batch: Batch) -> Batch {
        self.0.into_iter().for_each(|position| batch.columns[position] = compact_column(&batch.columns[position]));
        batch
    }
}

struct Tally<'a> {
    counted: &'a [&'a Footprint],
    found: Footprint,
    bytes: usize,
}

impl Tally<'_> {
    fn is_new(&mut self, address: usize) -> bool {
        !self.counted.iter().any(|counted| counted.0.contains(&address)) && self.found.0.insert(address)
    }

    /// What has a fixed width counts by the row. It is a slice only of a table, or of rows that are all kept.
    fn rows(&mut self, array: &ArrayRef) {
        if let Some(width) = size::of_type(array.data_type()) {
            return self.bytes += array.len() * width;
        }
        let Some(pages) = pages(array) else { return self.whole(&array.to_data()) };
        self.bytes += array.len() * size_of::<u128>();
        // Batches that were gathered from one array share its list of pages, which may be long.
        if !pages.is_empty() && self.is_new(pages.as_ptr().addr()) {
            pages.iter().for_each(|page| self.buffer(page));
        }
    }

    fn whole(&mut self, data: &ArrayData) {
        data.buffers().iter().chain(data.nulls().map(|nulls| nulls.buffer())).for_each(|buffer| self.buffer(buffer));
        data.child_data().iter().for_each(|child| self.whole(child));
    }

    fn buffer(&mut self, buffer: &Buffer) {
        if self.is_new(buffer.data_ptr().addr().get()) {
            self.bytes += buffer.capacity();
        }
    }
}

/// The bytes of columns that are only passing through: their own rows, and no dictionaries or other rows' buffers.
pub(crate) fn columns_bytes(columns: &[Column]) -> usize {
    let own_bytes = |column: &Column| match column {
        Column::Constant { .. } => 0,
        Column::Dictionary { codes, .. } => codes.inner().len(),
        Column::Flat(array) => size::of_array(array),
    };
    columns.iter().map(own_bytes).sum()
}

/// The bytes that a batch adds while it waits for a reader. A column that alone keeps over `uncopied_bytes` alive for a
/// few values, as after a selective filter, is copied first.
pub(crate) fn settle_waiting(batch: &mut Batch, uncopied_bytes: usize) -> usize {
    let (mut footprint, mut bytes) = (Footprint::default(), 0);
    for column in &mut batch.columns {
        let own_bytes = columns_bytes(std::slice::from_ref(column));
        let (as_it_is, shared) = match column {
            Column::Flat(array) if !has_pages_of_another(array) => Footprint::beyond(&[&footprint], column),
            _ => (own_bytes, Footprint::default()),
        };
        if as_it_is > uncopied_bytes.max(2 * own_bytes) {
            *column = compact_column(column);
            bytes += own_bytes;
        } else {
            footprint.merge(shared);
            bytes += as_it_is;
        }
    }
    bytes
}

/// Whether these texts were taken from an array that still lives, such as a table or a sort's input.
fn has_pages_of_another(array: &ArrayRef) -> bool {
    pages(array).is_some_and(|pages| Arc::strong_count(pages) > 1)
}

fn pages(array: &ArrayRef) -> Option<&Arc<[Buffer]>> {
    match array.data_type() {
        DataType::Utf8View => Some(array.as_string_view().data_buffers()),
        DataType::BinaryView => Some(array.as_binary_view().data_buffers()),
        _ => None,
    }
}

/// Copies out the text and the items that a few rows use, so that they do not keep the buffers of many alive.
pub(crate) fn compact(batch: Batch) -> Batch {
    let compacted = |column: Column| match &column {
        Column::Flat(array) if !array.data_type().is_primitive() => compact_column(&column),
        Column::Dictionary { entries, .. } if entries.get_buffer_memory_size() > SMALL_DICTIONARY_BYTES => {
            compact_column(&column)
        }
        _ => column,
    };
    Batch { columns: batch.columns.into_iter().map(compacted).collect(), ..batch }
}

/// This only saves memory, so a column that Arrow cannot copy stays as it is.
fn compact_column(column: &Column) -> Column {
    let Ok(array) = querna_expr::compact::column(column) else { return column.clone() };
    Column::Flat(trimmed(&array.to_data()).map_or(array, make_array))
}

/// The same data without the unused parts of its allocations, if those are large: the rest of a builder's block, say.
fn trimmed(data: &ArrayData) -> Option<ArrayData> {
    const ALIGNMENT: usize = 64;
    let is_loose = |buffer: &Buffer| buffer.capacity() > buffer.len() + buffer.len() / 4 + ALIGNMENT;
    let children: Vec<_> = data.child_data().iter().map(trimmed).collect();
    if !data.buffers().iter().any(is_loose) && children.iter().all(Option::is_none) {
        return None;
    }
    let tight = |buffer: &Buffer| if is_loose(buffer) { Buffer::from_slice_ref(&buffer[..]) } else { buffer.clone() };
    let children = children.into_iter().zip(data.child_data()).map(|(new, old)| new.unwrap_or_else(|| old.clone()));
    let builder = data.clone().into_builder().buffers(data.buffers().iter().map(tight).collect());
    builder.child_data(children.collect()).build().ok()
}
