//! From values to what is stored: the inverse of decoding, which a writer can then check by decoding.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;

use super::time::nanoseconds;
use super::{Decoding, reinterpreted};
use crate::values::strictly;

impl Decoding {
    /// Whether every stored value but NaN stands for itself.
    pub fn changes_nothing(&self) -> bool {
        let converts = self.signedness.is_some() || self.packing.is_some() || self.time.is_some();
        !converts && self.valid_range.is_none() && self.missing_value().is_none()
    }

    pub fn is_packed(&self) -> bool {
        self.packing.is_some()
    }

    pub fn is_time(&self) -> bool {
        self.time.is_some()
    }

    /// The same, but for reading NaN as a value.
    pub fn keeping_nan(mut self) -> Self {
        self.mask.keep_nan();
        self
    }

    /// The stored values that are nearest to these, if the type has room for all. NULL stays NULL.
    pub fn encode(&self, values: &ArrayRef, stored: &DataType) -> Option<ArrayRef> {
        let meant = self.signedness.as_ref().unwrap_or(stored);
        let numbers = match (&self.time, &self.packing) {
            (Some(_), Some(_)) => return None,
            (Some(time), None) => time.encode(values, meant.is_integer())?,
            (None, Some(packing)) => packing.pack(values, meant.is_integer())?,
            (None, None) => values.clone(),
        };
        let cells = strictly(&numbers, meant)?;
        if meant == stored { Some(cells) } else { reinterpreted(&cells, stored).ok() }
    }

    /// Whether `stored` decodes to just these values.
    pub fn restores(&self, stored: &ArrayRef, values: &ArrayRef) -> bool {
        self.apply(stored.clone()).is_ok_and(|decoded| match self.time {
            Some(_) => nanoseconds(&decoded) == nanoseconds(values),
            None => strictly(&decoded, values.data_type()).is_some_and(|decoded| &decoded == values),
        })
    }

    /// Whether `stored` decodes to NULL only where it is NULL.
    pub fn masks_none(&self, stored: &ArrayRef) -> bool {
        self.apply(stored.clone()).is_ok_and(|decoded| decoded.null_count() == stored.null_count())
    }
}
