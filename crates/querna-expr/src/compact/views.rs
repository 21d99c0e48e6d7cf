//! Copies the bytes that views of text or binary point at out of the buffers that they share.

use std::sync::Arc;

use arrow::array::{ArrayRef, ByteView, GenericByteViewArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::Buffer;
use arrow::datatypes::ByteViewType;
use hashbrown::HashMap;

use super::{Rows, zeroed};
use crate::padded::Padded;

/// Arrow's offsets are signed.
const MOST_BUFFER_BYTES: usize = i32::MAX as usize;

/// A value this long is always sought among those already copied, which costs little beside copying it.
const LONG_BYTES: u32 = 256;

pub(super) fn compact<T: ByteViewType>(array: &GenericByteViewArray<T>, rows: &Rows) -> ArrayRef {
    let (mut views, mut buffers) = (zeroed(array.views(), 1, rows), array.data_buffers().clone());
    if !buffers.is_empty() && !tile(&views, &buffers) {
        let (new_views, new_buffers) = copy_out(&views, &buffers);
        (views, buffers) = (new_views.into(), new_buffers.into());
    }
    // SAFETY: each view is empty, or comes from a valid array and points at the same bytes as it did there or at a copy
    // of them. Validating would read every text again, even in an array that is tight.
    Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views, buffers, rows.nulls.clone()) })
}

fn is_inline(view: u128) -> bool {
    view as u32 <= MAX_INLINE_VIEW_LEN
}

/// Whether the views cover the buffers from end to end, one after another, as a builder leaves them.
fn tile(views: &[u128], buffers: &[Buffer]) -> bool {
    let (mut buffer, mut offset) = (0, 0);
    for view in views.iter().filter(|&&view| !is_inline(view)).map(|&view| ByteView::from(view)) {
        if (view.buffer_index as usize, view.offset as usize) != (buffer, offset) {
            return false;
        }
        offset += view.length as usize;
        if offset == buffers[buffer].len() {
            (buffer, offset) = (buffer + 1, 0);
        }
    }
    buffer == buffers.len()
}

/// Views of new buffers. Rows that shared a value still do where that matters, so that repeats do not multiply it.
fn copy_out(views: &[u128], buffers: &[Buffer]) -> (Vec<u128>, Vec<Buffer>) {
    let used: usize = views.iter().map(|&view| if is_inline(view) { 0 } else { view as u32 as usize }).sum();
    let held: usize = buffers.iter().map(Buffer::len).sum();
    let has_repeats = used > held;
    let mut copies = Copies { full: Vec::new(), open: Vec::with_capacity(used.min(held).min(MOST_BUFFER_BYTES)) };
    let mut copied = HashMap::new();
    let moved = |&view: &u128| match view {
        _ if is_inline(view) => view,
        _ if has_repeats || view as u32 >= LONG_BYTES => {
            *copied.entry(view).or_insert_with(|| copies.add(view, buffers))
        }
        _ => copies.add(view, buffers),
    };
    let views = views.iter().map(moved).collect();
    copies.close_buffer();
    (views, copies.full)
}

struct Copies {
    full: Vec<Buffer>,
    open: Vec<u8>,
}

impl Copies {
    /// Copies what `view` points at in `buffers`, and gives a view of the copy.
    #[inline(always)]
    fn add(&mut self, view: u128, buffers: &[Buffer]) -> u128 {
        let view = ByteView::from(view);
        let bytes = Padded::new(&buffers[view.buffer_index as usize][view.offset as usize..], view.length as usize);
        if self.open.len() + view.length as usize > MOST_BUFFER_BYTES {
            self.close_buffer();
        }
        let copy = view.with_buffer_index(self.full.len() as u32).with_offset(self.open.len() as u32);
        bytes.append_to(&mut self.open);
        copy.as_u128()
    }

    fn close_buffer(&mut self) {
        if !self.open.is_empty() {
            self.open.shrink_to_fit();
            self.full.push(std::mem::take(&mut self.open).into());
        }
    }
}
