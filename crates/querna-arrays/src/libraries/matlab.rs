//! The variables of MATLAB's files of version 7.3, which are HDF5.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};

use super::with_unreadable_cells;
use crate::element::Element;
use crate::error::Fault;
use crate::model::{Array, Chunks, StoredChunk, Wanted};

pub(super) fn variable(mut array: Array) -> Array {
    // An empty variable stores its shape in place of its values.
    if array.attributes.text("MATLAB_empty").is_some_and(|flag| flag != "0") {
        return Array { is_void: true, ..array };
    }
    // MATLAB's first axis varies fastest, so HDF5 has it last.
    array.axes.reverse();
    array.chunks = Arc::new(Reversed { stored: array.chunks, rank: array.axes.len() });
    let class = array.attributes.text("MATLAB_class").unwrap_or_default().to_owned();
    let is_integer = matches!(class.trim_start_matches('u'), "int8" | "int16" | "int32" | "int64");
    match class.as_str() {
        "logical" if array.element.size() == 1 => {
            Array { element: Element::Boolean, fill: Arc::new(BooleanArray::from(vec![false])), ..array }
        }
        _ if is_integer || class == "double" || class == "single" => array,
        _ => with_unreadable_cells(array, &format!("MATLAB's {class}")),
    }
}

/// The chunks of an array whose axes are taken in reverse order.
struct Reversed {
    stored: Arc<dyn Chunks>,
    rank: usize,
}

impl Chunks for Reversed {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        let mut chunks = self.stored.list(&|axis, cells| wanted(self.rank - 1 - axis, cells))?;
        chunks.iter_mut().for_each(|chunk| chunk.position.reverse());
        Ok(chunks)
    }

    fn read(&self, chunk: &StoredChunk, fetched: Option<Vec<u8>>, element: &Element) -> Result<ArrayRef, Fault> {
        let mut stored = chunk.clone();
        stored.position.reverse();
        self.stored.read(&stored, fetched, element)
    }
}
