//! Turns the bytes of stored cells into an Arrow array. Numbers in the host's byte order are not copied.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BinaryViewArray, BinaryViewBuilder, BooleanArray, Float32Array, Float64Array, ListArray,
    NullArray, StringViewArray, StructArray, make_array,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::DataType;
use half::f16;

use super::{Element, Float, Heap, Integer, Member, Order, complex_members, fields, item_field, text};
use crate::error::{Fault, ensure, too_large};

impl Element {
    /// Like [`decode`](Self::decode), for an attribute or a fill value: text that is not UTF-8 is taken as Latin-1.
    pub fn decode_metadata(&self, bytes: Vec<u8>, heap: &mut dyn Heap) -> Result<ArrayRef, Fault> {
        self.decode(bytes.clone(), heap).or_else(|_| self.clone().in_latin_1().decode(bytes, heap))
    }

    /// Like [`decode`](Self::decode), for memory that others hold too. It is copied unless it is Arrow's layout already.
    pub fn decode_shared(&self, bytes: Buffer) -> Result<ArrayRef, Fault> {
        let size = self.size();
        let data_type = match self {
            Self::Integer(it) if it.order == Order::NATIVE && it.precision as usize == 8 * size => it.data_type(),
            Self::Float(it) if it.order == Order::NATIVE && it.is_ieee() && matches!(size, 4 | 8) => it.data_type(),
            _ => return self.decode(bytes.to_vec(), &mut super::NoHeap),
        };
        native_words(data_type, bytes, size)
    }

    /// Decodes as many cells as `bytes` holds. An unsupported type gives nulls: ask [`Element::unsupported`] first.
    pub fn decode(&self, bytes: Vec<u8>, heap: &mut dyn Heap) -> Result<ArrayRef, Fault> {
        ensure!(bytes.len().is_multiple_of(self.size()), "{} bytes are not a whole number of cells", bytes.len());
        let cells = bytes.chunks_exact(self.size());
        Ok(match self {
            Self::Boolean => Arc::new(BooleanArray::from(bytes.iter().map(|&byte| byte != 0).collect::<Vec<_>>())),
            Self::Integer(integer) => integers(integer, bytes)?,
            Self::Instant(order, _) | Self::Duration(order, _) => words(DataType::Int64, bytes, 8, *order)?,
            Self::Float(float) => floats(float, bytes)?,
            Self::Complex(float) => structs(&complex_members(float), &bytes, self.size(), heap)?,
            Self::Compound { size, members } => structs(members, &bytes, *size, heap)?,
            Self::Text { .. } | Self::Utf32 { .. } | Self::VariableText { .. } | Self::Latin1(_) => {
                text::decode(self, &bytes, heap)?
            }
            Self::Opaque { .. } => Arc::new(BinaryViewArray::from_iter_values(cells)),
            Self::Enum { base, names } => texts(cells.map(|cell| {
                let value = base.read(cell);
                let found = names.binary_search_by_key(&value, |(value, _)| *value);
                found.map_or_else(|_| value.to_string(), |at| names[at].1.clone())
            })),
            Self::Repeated { count, item } => lists(item, vec![*count; cells.len()], bytes, heap)?,
            Self::VariableBytes { .. } => {
                let mut builder = BinaryViewBuilder::with_capacity(cells.len());
                for cell in cells {
                    builder.append_value(heap.follow(cell, 1)?);
                }
                Arc::new(builder.finish())
            }
            Self::VariableList { item, .. } => {
                let (mut lengths, mut items) = (Vec::new(), Vec::new());
                for cell in cells {
                    let list = heap.follow(cell, item.size())?;
                    lengths.push(list.len() / item.size());
                    items.extend_from_slice(list);
                }
                lists(item, lengths, items, heap)?
            }
            Self::Unsupported { .. } => Arc::new(NullArray::new(cells.len())),
        })
    }
}

fn words(data_type: DataType, mut bytes: Vec<u8>, size: usize, order: Order) -> Result<ArrayRef, Fault> {
    fn swap<const N: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|word| word.reverse());
    }
    match size {
        2 if order != Order::NATIVE => swap::<2>(&mut bytes),
        4 if order != Order::NATIVE => swap::<4>(&mut bytes),
        8 if order != Order::NATIVE => swap::<8>(&mut bytes),
        _ => {}
    }
    native_words(data_type, Buffer::from_vec(bytes), size)
}

fn native_words(data_type: DataType, bytes: Buffer, size: usize) -> Result<ArrayRef, Fault> {
    let data = ArrayData::builder(data_type).len(bytes.len() / size).add_buffer(bytes);
    Ok(make_array(data.align_buffers(true).build()?))
}

fn integers(integer: &Integer, bytes: Vec<u8>) -> Result<ArrayRef, Fault> {
    let size = integer.size.next_power_of_two();
    if integer.precision as usize == 8 * size {
        return words(integer.data_type(), bytes, size, integer.order);
    }
    let mut widened = Vec::with_capacity(bytes.len() / integer.size * size);
    for cell in bytes.chunks_exact(integer.size) {
        widened.extend_from_slice(&integer.read(cell).to_le_bytes()[..size]);
    }
    words(integer.data_type(), widened, size, Order::Little)
}

fn floats(float: &Float, bytes: Vec<u8>) -> Result<ArrayRef, Fault> {
    let cells = bytes.chunks_exact(float.size);
    Ok(match float.size {
        4 | 8 if float.is_ieee() => words(float.data_type(), bytes, float.size, float.order)?,
        2 if float.is_ieee() => {
            let halves = cells.map(|cell| f16::from_bits(float.order.read(cell) as u16));
            Arc::new(Float32Array::from_iter_values(halves.map(f16::to_f32)))
        }
        _ => Arc::new(Float64Array::from_iter_values(cells.map(|cell| float.read(cell)))),
    })
}

fn structs(members: &[Member], bytes: &[u8], size: usize, heap: &mut dyn Heap) -> Result<ArrayRef, Fault> {
    let len = bytes.len() / size;
    let mut columns = Vec::with_capacity(members.len());
    for Member { offset, element, .. } in members {
        let width = element.size();
        let mut packed = Vec::with_capacity(len * width);
        bytes.chunks_exact(size).for_each(|cell| packed.extend_from_slice(&cell[*offset..][..width]));
        columns.push(element.decode(packed, heap)?);
    }
    Ok(Arc::new(StructArray::try_new_with_length(fields(members), columns, None, len)?))
}

fn lists(item: &Element, lengths: Vec<usize>, items: Vec<u8>, heap: &mut dyn Heap) -> Result<ArrayRef, Fault> {
    ensure!(items.len() / item.size() <= i32::MAX as usize, too_large!("the lists of one chunk are too long"));
    let offsets = OffsetBuffer::from_lengths(lengths);
    Ok(Arc::new(ListArray::try_new(item_field(item), offsets, item.decode(items, heap)?, None)?))
}

fn texts(texts: impl Iterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter_values(texts))
}
