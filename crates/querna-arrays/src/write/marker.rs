//! Chooses the stored value that stands for NULL: one that no cell of the array has.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType};
use querna_expr::types::values;
use querna_expr::with_integer_storage;
use querna_source::Result;

use super::encoding::{Encoding, refusal};
use crate::cf::default_fill;

/// A marker is sought among this many integers at one end of a type: the least of a signed type, or the greatest of an
/// unsigned one. For up to 16 bits that is all of them.
const CANDIDATES: usize = 1 << 16;

/// The start of the marker for text, unless that can be the empty text.
const TEXT_MARKER: &str = "<NULL>";

/// What must be known of a column's values before the first is written.
#[derive(Clone, Default)]
pub(super) struct Survey {
    /// Whether some value cannot be stored in the form that this is about.
    pub is_unfit: bool,
    pub has_nulls: bool,
    /// In bytes.
    pub longest_text: usize,
    texts: u64,
    text_bytes: u64,
    has_empty_text: bool,
    /// The length of the longest text that starts with [`TEXT_MARKER`].
    longest_lookalike: usize,
    /// A bit for each candidate that is a value, by its distance from the end of the type. It is empty while none is.
    taken: Vec<u64>,
}

/// The end of an integer type where its candidates lie, and the step from there to the next.
fn end_of(stored: &DataType) -> (i128, i128) {
    let bits = 8 * stored.primitive_width().unwrap_or(8);
    if stored.is_signed_integer() { (-1 << (bits - 1), 1) } else { ((1 << bits) - 1, -1) }
}

impl Survey {
    /// Takes in values of the stored type.
    pub fn add(&mut self, array: &dyn Array) {
        self.has_nulls |= array.null_count() > 0;
        for text in array.as_string_view_opt().into_iter().flatten().flatten() {
            self.longest_text = self.longest_text.max(text.len());
            (self.texts, self.text_bytes) = (self.texts + 1, self.text_bytes + text.len() as u64);
            self.has_empty_text |= text.is_empty();
            if text.starts_with(TEXT_MARKER) {
                self.longest_lookalike = self.longest_lookalike.max(text.len());
            }
        }
        if array.data_type().is_integer() {
            with_integer_storage!(array.data_type(), T => self.add_integers::<T>(array), _ => {});
        }
    }

    /// Takes in all that another has seen.
    pub fn merge(&mut self, other: &Self) {
        self.is_unfit |= other.is_unfit;
        self.has_nulls |= other.has_nulls;
        (self.texts, self.text_bytes) = (self.texts + other.texts, self.text_bytes + other.text_bytes);
        self.has_empty_text |= other.has_empty_text;
        self.longest_text = self.longest_text.max(other.longest_text);
        self.longest_lookalike = self.longest_lookalike.max(other.longest_lookalike);
        self.taken.resize(self.taken.len().max(other.taken.len()), 0);
        self.taken.iter_mut().zip(&other.taken).for_each(|(own, other)| *own |= other);
    }

    /// In bytes, or 0 if there is no text.
    pub fn mean_text(&self) -> u64 {
        self.text_bytes.checked_div(self.texts).unwrap_or(0)
    }

    fn add_integers<T: ArrowNativeType + Into<i128>>(&mut self, array: &dyn Array) {
        let (end, _) = end_of(array.data_type());
        for (row, &value) in values::<T>(array).iter().enumerate() {
            let distance = value.into().abs_diff(end);
            if distance < CANDIDATES as u128 && array.is_valid(row) {
                self.taken.resize(CANDIDATES / 64, 0);
                self.taken[distance as usize / 64] |= 1 << (distance % 64);
            }
        }
    }

    fn is_taken(&self, distance: usize) -> bool {
        self.taken.get(distance / 64).is_some_and(|word| word >> (distance % 64) & 1 == 1)
    }

    /// Whether a value is the one that NetCDF takes for missing in an array that declares no marker. Bytes have none.
    pub fn has_default_fill(&self, stored: &DataType) -> bool {
        stored.primitive_width() > Some(1) && default_distance(stored).is_some_and(|distance| self.is_taken(distance))
    }

    /// One text or integer of the stored type, or of a wider one if the column has every value of that.
    pub fn marker(&self, encoding: &Encoding, stored: &DataType) -> Result<ArrayRef> {
        let mut stored = stored.clone();
        let marker: ArrayRef = match &stored {
            DataType::Utf8View if !self.has_empty_text => Arc::new(StringViewArray::from(vec![""])),
            DataType::Utf8View => {
                let len = self.longest_lookalike + 1;
                Arc::new(StringViewArray::from(vec![format!("{TEXT_MARKER:_<len$}")]))
            }
            _ => {
                let free = self.free_integer(encoding, &mut stored)?;
                Arc::new(Decimal128Array::from(vec![free]).with_precision_and_scale(38, 0)?)
            }
        };
        Ok(cast(&marker, &stored)?)
    }

    fn free_integer(&self, encoding: &Encoding, stored: &mut DataType) -> Result<i128> {
        use DataType::*;
        // The least integer is NumPy's "not a time".
        let usual = if encoding.is_time() { Some(0) } else { default_distance(stored) };
        let candidates = if stored.primitive_width() == Some(1) { 1 << 8 } else { CANDIDATES };
        let distance = match usual.into_iter().chain(0..candidates).find(|&distance| !self.is_taken(distance)) {
            Some(distance) => distance,
            None => {
                *stored = match stored {
                    Int8 | UInt8 => Int16,
                    Int16 | UInt16 => Int32,
                    Int32 | UInt32 => Int64,
                    _ => return Err(refusal(&encoding.name, "it leaves no extreme value to stand for NULL").into()),
                };
                default_distance(stored).unwrap_or(0)
            }
        };
        let (end, step) = end_of(stored);
        Ok(end + step * distance as i128)
    }
}

/// Where among the candidates NetCDF's default fill for an integer type is.
fn default_distance(stored: &DataType) -> Option<usize> {
    let fill = default_fill(stored).filter(|_| stored.is_integer())?.as_integer()?;
    Some(fill.abs_diff(end_of(stored).0) as usize)
}
