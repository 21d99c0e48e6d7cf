//! NetCDF's strings, which are arrays of characters with one more dimension.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{AsArray, BinaryViewArray, StringViewArray};

use super::derived::derived;
use crate::element::{Element, MAX_ELEMENT_BYTES, NoHeap, Padding};
use crate::error::{Fault, ensure, too_large};
use crate::model::Array;
use crate::variable::{Reader, Variable};

pub(crate) fn is_characters(array: &Array) -> bool {
    let has_named_last_axis = array.axes.last().is_some_and(|axis| axis.coordinate.is_some());
    matches!(array.element, Element::Text { size: 1, .. }) && has_named_last_axis
}

/// The dimensions, by the paths of their coordinates, along which some array has cells. Characters along one of these
/// are not a word but a letter for each cell, such as a flag of quality.
pub(crate) fn dimensions_of_cells<'a>(arrays: impl Iterator<Item = &'a Array>) -> HashSet<String> {
    let of_cells = arrays.flat_map(|array| {
        let last = array.axes.last().and_then(|axis| axis.coordinate.as_ref());
        let may_be_words = is_characters(array) && last != Some(&array.path);
        &array.axes[..array.axes.len() - usize::from(may_be_words)]
    });
    of_cells.filter_map(|axis| axis.coordinate.clone()).collect()
}

/// Joins the characters along the last axis. `in_encoding` gives the type that decodes them.
pub(crate) fn as_strings(characters: Array, in_encoding: impl Fn(Element) -> Element) -> Result<Array, Fault> {
    let mut strings = characters.clone();
    let Some(last) = strings.axes.pop().filter(|last| last.len > 0) else { return Ok(characters) };
    ensure!(last.len <= MAX_ELEMENT_BYTES as u64, too_large!("strings of {} bytes are not supported", last.len));
    let (size, fill) = (last.len as usize, characters.fill.as_string_view().value(0));
    strings.element = in_encoding(Element::Text { size, padding: Padding::Zeros });
    strings.fill = Arc::new(StringViewArray::from(vec![fill.repeat(size)]));
    if last.chunk_len == last.len && last.stride == 1 {
        strings.axes.iter_mut().for_each(|axis| axis.stride /= size);
        return Ok(strings);
    }

    // A string runs through several chunks, or across the order of one.
    let fill = Arc::new(BinaryViewArray::from_iter_values([[fill.bytes().next().unwrap_or(0)]]));
    let bytes = Reader::new(&Variable::stored(Array { element: Element::Opaque { size: 1 }, fill, ..characters }));
    let element = strings.element.clone();
    let compute = move |sides: &[_]| {
        let whole_strings: Vec<_> = sides.iter().cloned().chain(std::iter::once(0..last.len)).collect();
        let bytes = bytes.read(&whole_strings)?;
        element.decode(bytes.as_binary_view().iter().flatten().flatten().copied().collect(), &mut NoHeap)
    };
    derived(strings, Box::new(compute))
}
