//! Frees the bytes of text that changes have left unused.

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray};
use arrow::datatypes::{ByteViewType, DataType};
use querna_expr::compact;
use querna_source::Result;

/// Each write of long text adds a buffer to its array, and the next write copies the list of them.
const MOST_BUFFERS: usize = 1024;

/// An equal array. Text goes on sharing the bytes of the array that it was made from, until half of them are unused.
pub(super) fn without_garbage(array: ArrayRef) -> Result<ArrayRef> {
    fn is_tidy<T: ByteViewType>(array: &GenericByteViewArray<T>) -> bool {
        let held: usize = array.data_buffers().iter().map(|buffer| buffer.capacity().max(buffer.len())).sum();
        array.data_buffers().len() <= MOST_BUFFERS && held <= 2 * array.total_buffer_bytes_used()
    }
    let is_tidy = match array.data_type() {
        DataType::Utf8View => is_tidy(array.as_string_view()),
        DataType::BinaryView => is_tidy(array.as_binary_view()),
        _ => false,
    };
    Ok(if is_tidy { array } else { compact::array(&array)? })
}
