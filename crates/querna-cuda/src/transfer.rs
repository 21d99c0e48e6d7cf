//! Arrow arrays to device columns, and back.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, BooleanArray, StringViewArray, make_array};
use arrow::buffer::{self, BooleanBuffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use crate::column::TextBuffers;
use crate::driver::{Buffer, Context};
use crate::error::require;
use crate::storage::Storage;
use crate::{Device, DeviceColumn, Error, MAX_ROWS, Result};

/// The longest string that lies in its view.
const INLINE_BYTES: u32 = 12;

impl Device {
    /// Copies one or more arrays of one type to the device, end to end, as one column.
    ///
    /// Dictionaries are decoded, and all text becomes `Utf8View`. See [`supports`](crate::supports) for the types.
    pub fn upload(&self, chunks: &[ArrayRef]) -> Result<DeviceColumn> {
        upload(&self.context, chunks)
    }
}

fn upload(context: &Arc<Context>, chunks: &[ArrayRef]) -> Result<DeviceColumn> {
    let chunks = chunks.iter().map(plain).collect::<Result<Vec<_>>>()?;
    require(!chunks.is_empty(), "an upload needs at least one array")?;
    let data_type = chunks[0].data_type();
    require(chunks.iter().all(|chunk| chunk.data_type() == data_type), "the arrays of a column differ in type")?;
    let storage = Storage::of(data_type)?;
    let rows = Layout::of(chunks.iter().map(|chunk| chunk.len()));
    rows.require_one_column()?;

    let mut column = match data_type {
        DataType::Utf8View => upload_text(context, &chunks, &rows)?,
        DataType::Boolean => {
            let flags = upload_bits(context, &rows, &|chunk| Some(chunks[chunk].as_boolean().values()))?;
            DeviceColumn::over(DataType::Boolean, &flags)?
        }
        _ => {
            let width = storage.width();
            let bytes =
                |data: ArrayData| data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width);
            let buffers: Vec<_> = chunks.iter().map(|chunk| bytes(chunk.to_data())).collect();
            DeviceColumn::over(data_type.clone(), &upload_bytes(context, &buffers)?.0)?
        }
    };
    if chunks.iter().any(|chunk| chunk.null_count() > 0) {
        column.validity = Some(upload_bits(context, &rows, &|chunk| chunks[chunk].nulls().map(NullBuffer::inner))?);
    }
    Ok(column)
}

fn plain(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Dictionary(_, values) => plain(&cast(array, values)?),
        DataType::Utf8 | DataType::LargeUtf8 => Ok(cast(array, &DataType::Utf8View)?),
        _ => Ok(array.clone()),
    }
}

/// Where each of several chunks starts when they lie end to end, and where the last ends.
struct Layout(Vec<usize>);

impl Layout {
    fn of(lengths: impl Iterator<Item = usize>) -> Self {
        let mut starts = vec![0];
        lengths.for_each(|length| starts.push(starts[starts.len() - 1] + length));
        Self(starts)
    }

    fn total(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    fn require_one_column(&self) -> Result<()> {
        if self.total() > MAX_ROWS {
            return Err(Error::Unsupported(format!("more than {MAX_ROWS} rows at once")));
        }
        Ok(())
    }

    /// Fills `out`, which stands for `range` of the whole, by calling `write` with each chunk's part of it.
    fn fill<T>(&self, range: Range<usize>, out: &mut [T], write: impl Fn(usize, Range<usize>, &mut [T])) {
        let first = self.0.partition_point(|&start| start <= range.start) - 1;
        for (chunk, &[start, end]) in self.0.array_windows().enumerate().skip(first) {
            if start >= range.end {
                break;
            }
            let (from, to) = (start.max(range.start), end.min(range.end));
            write(chunk, from - start..to - start, &mut out[from - range.start..to - range.start]);
        }
    }
}

fn upload_bytes(context: &Arc<Context>, buffers: &[buffer::Buffer]) -> Result<(Buffer<u8>, Layout)> {
    let layout = Layout::of(buffers.iter().map(|buffer| buffer.len()));
    let bytes = Buffer::send(context, layout.total(), &|range, out| {
        layout.fill(range, out, |chunk, part, out| out.copy_from_slice(&buffers[chunk][part]));
    })?;
    Ok((bytes, layout))
}

/// Uploads a byte for each bit. A chunk without bits counts as all ones.
fn upload_bits<'a>(
    context: &Arc<Context>,
    rows: &Layout,
    bits: &(dyn Fn(usize) -> Option<&'a BooleanBuffer> + Sync),
) -> Result<Buffer<u8>> {
    Buffer::send(context, rows.total(), &|range, out| {
        rows.fill(range, out, |chunk, part, out| match bits(chunk) {
            Some(bits) => {
                out.iter_mut().zip(&bits.slice(part.start, part.len())).for_each(|(to, bit)| *to = bit.into())
            }
            None => out.fill(1),
        });
    })
}

/// The buffers of some text arrays, each once, and what the arrays' own numbers for them become.
#[derive(Default)]
struct SharedBuffers {
    buffers: Vec<buffer::Buffer>,
    /// By the address and length of a buffer.
    numbers: HashMap<(usize, usize), u32>,
    /// By the address and length of a list of buffers. Slices of one array share its list, which is then read once.
    lists: HashMap<(usize, usize), Arc<[u32]>>,
}

impl SharedBuffers {
    /// The list must outlive `self`, or its address could be used again.
    fn renumber(&mut self, list: &[buffer::Buffer]) -> Arc<[u32]> {
        let number = |buffer: &buffer::Buffer| {
            *self.numbers.entry((buffer.as_ptr().addr(), buffer.len())).or_insert_with(|| {
                self.buffers.push(buffer.clone());
                self.buffers.len() as u32 - 1
            })
        };
        self.lists
            .entry((list.as_ptr().addr(), list.len()))
            .or_insert_with(|| list.iter().map(number).collect())
            .clone()
    }
}

fn upload_text(context: &Arc<Context>, chunks: &[ArrayRef], rows: &Layout) -> Result<DeviceColumn> {
    let mut shared = SharedBuffers::default();
    let numbers: Vec<_> = chunks.iter().map(|chunk| shared.renumber(chunk.as_string_view().data_buffers())).collect();
    let host = shared.buffers;

    let views = Buffer::<[u32; 4]>::send(context, rows.total(), &|range, out| {
        rows.fill(range, out, |chunk, part, out| {
            out.copy_from_slice(bytemuck::cast_slice(&chunks[chunk].as_string_view().views()[part]));
            if !numbers[chunk].is_empty() {
                for [_, _, buffer, _] in out.iter_mut().filter(|[length, ..]| *length > INLINE_BYTES) {
                    *buffer = numbers[chunk][*buffer as usize];
                }
            }
        });
    })?;
    let (bytes, layout) = upload_bytes(context, &host)?;
    let addresses: Vec<_> = layout.0.iter().map(|&start| bytes.address() + start as u64).collect();
    let text = TextBuffers { host, bytes, addresses: Buffer::from_slice(context, &addresses)? };
    Ok(DeviceColumn { text: Some(Arc::new(text)), ..DeviceColumn::over(DataType::Utf8View, &views)? })
}

impl DeviceColumn {
    /// Copies the column to the host.
    pub fn download(&self) -> Result<ArrayRef> {
        let nulls = self.validity.as_ref().map(download_bits).transpose()?.map(NullBuffer::new);
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        if self.data_type == DataType::Boolean {
            return Ok(Arc::new(BooleanArray::new(download_bits(&self.values)?, nulls)));
        }
        let values = match self.storage.width() {
            1 => buffer::Buffer::from_vec(self.values.to_vec()?),
            2 => buffer::Buffer::from_vec(self.values.cast::<u16>().to_vec()?),
            4 => buffer::Buffer::from_vec(self.values.cast::<u32>().to_vec()?),
            8 => buffer::Buffer::from_vec(self.values.cast::<u64>().to_vec()?),
            _ => buffer::Buffer::from_vec(self.values.cast::<i128>().to_vec()?),
        };
        if let Some(text) = &self.text {
            // SAFETY: Each view is all zeros or a copy of a valid view, renumbered for these very buffers. Checking
            // would read every string again, which was measured to take as long as copying the views.
            let array = unsafe { StringViewArray::new_unchecked(values.into(), text.host.clone().into(), nulls) };
            return Ok(Arc::new(array));
        }
        let data = ArrayData::builder(self.data_type.clone()).len(self.len()).nulls(nulls).add_buffer(values);
        Ok(make_array(data.build()?))
    }

    /// One or more columns of one type, end to end.
    pub fn concat(parts: &[Self]) -> Result<Self> {
        let [first, rest @ ..] = parts else {
            return Err(Error::Invalid("there is nothing to concatenate".to_owned()));
        };
        if rest.is_empty() {
            return Ok(first.clone());
        }
        let context = first.context();
        rest.iter().try_for_each(|part| part.require_in(context))?;
        require(rest.iter().all(|part| part.data_type == first.data_type), "the parts of a column differ in type")?;
        let rows = Layout::of(parts.iter().map(Self::len));
        rows.require_one_column()?;
        if rest.iter().any(|part| part.text.as_ref().map(Arc::as_ptr) != first.text.as_ref().map(Arc::as_ptr)) {
            // Views into different buffers need renumbering, which an upload does.
            return upload(context, &parts.iter().map(Self::download).collect::<Result<Vec<_>>>()?);
        }

        let nullable = parts.iter().any(|part| part.validity.is_some());
        let whole = Self::unset(context, first.data_type.clone(), rows.total(), nullable)?;
        whole.validity.iter().try_for_each(|validity| validity.fill(1))?;
        parts.iter().zip(rows.0).try_for_each(|(part, start)| whole.slice(start, part.len())?.overwrite(part))?;
        Ok(Self { text: first.text.clone(), ..whole })
    }
}

fn download_bits(flags: &Buffer<u8>) -> Result<BooleanBuffer> {
    let flags = flags.to_vec()?;
    Ok(BooleanBuffer::collect_bool(flags.len(), |row| flags[row] != 0))
}

#[cfg(test)]
mod tests {
    use arrow::array::StringViewBuilder;

    use super::*;

    #[test]
    fn the_buffers_that_slices_share_are_numbered_once() {
        let mut builder = StringViewBuilder::new().with_fixed_block_size(32);
        (0..500).for_each(|row| builder.append_value(format!("a text too long for its view {row:03}")));
        let array = builder.finish();
        let slices: Vec<_> = (0..500).map(|row| array.slice(row, 1)).collect();
        let mut shared = SharedBuffers::default();
        let numbers: Vec<_> = slices.iter().map(|slice| shared.renumber(slice.data_buffers())).collect();
        assert_eq!((shared.buffers.len(), shared.lists.len()), (500, 1));
        assert!(numbers.iter().all(|own| Arc::ptr_eq(own, &numbers[0])));
    }
}
