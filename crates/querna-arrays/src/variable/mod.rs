//! An array placed on a grid, with its decoding. `gather` lays its cells out as rows, and a `Reader` reads boxes of it.

mod gather;
mod reader;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use querna_expr::{Scalar, Type};
use querna_source::fileset::Conversion;

pub(crate) use self::gather::gather;
pub(crate) use self::reader::Reader;
use crate::cf::{Conventions, Decoding};
use crate::element::Element;
use crate::error::{Result, unsupported};
use crate::model::Array;

/// An array, or one member of a compound array, placed on a grid.
#[derive(Clone)]
pub(crate) struct Variable {
    pub array: Arc<Array>,
    /// The grid's dimension for each of the array's axes.
    pub dimensions: Vec<usize>,
    /// For each axis, the array's index less the grid's. It is zero unless the array is from another file.
    pub shifts: Vec<i64>,
    pub member: Option<usize>,
    pub decoding: Decoding,
    /// What the column holds: the decoded type, or a wider one that other files of the table need.
    pub data_type: Type,
}

impl Variable {
    pub fn new(array: Arc<Array>, dimensions: Vec<usize>, member: Option<usize>, decoding: Decoding) -> Self {
        let (shifts, data_type) = (vec![0; dimensions.len()], decoding.data_type.clone());
        Self { array, dimensions, shifts, member, decoding, data_type }
    }

    /// An array's values as they are stored, on its own axes.
    pub fn stored(array: Array) -> Self {
        let as_stored = Conventions { raw: true, nan_as_null: false, fill_as_null: None };
        let (dimensions, decoding) = ((0..array.axes.len()).collect(), Decoding::of_element(&array.element, as_stored));
        Self::new(Arc::new(array), dimensions, None, decoding)
    }

    pub fn check_readable(&self) -> Result<()> {
        let element = match (&self.array.element, self.member) {
            (Element::Compound { members, .. }, Some(member)) => &members[member].element,
            (element, _) => element,
        };
        match element.unsupported() {
            Some(description) => Err(self.array.error(unsupported!("its type is not supported: {description}"))),
            None => self.decoding.fault.clone().map_or(Ok(()), |fault| Err(self.array.error(fault))),
        }
    }

    /// Its units, if they count from a date and yet its values are left as numbers.
    pub fn unread_time_units(&self) -> Option<&str> {
        self.decoding.is_unread_time.then(|| self.array.attributes.text("units"))?
    }

    /// The array's own indices along an axis, for these of the grid.
    pub fn own_indices(&self, axis: usize, indices: Range<u64>) -> Range<u64> {
        let shifted = |index: u64| index.saturating_add_signed(self.shifts[axis]);
        shifted(indices.start)..shifted(indices.end)
    }

    /// This variable's part of the array's cells.
    pub fn select(&self, cells: &ArrayRef) -> ArrayRef {
        self.member.map_or(cells, |member| cells.as_struct().column(member)).clone()
    }

    pub fn decode(&self, stored: ArrayRef) -> Result<ArrayRef> {
        let decoded = self.decoding.apply(stored).and_then(|decoded| match self.decoding.data_type == self.data_type {
            true => Ok(decoded),
            false => {
                let [own, united] = [&self.decoding.data_type, &self.data_type].map(|data_type| data_type.field(""));
                Ok(Conversion::new(&own, &united).apply(&decoded)?)
            }
        });
        decoded.map_err(|fault| self.array.error(fault))
    }

    /// The value of every cell of an absent chunk.
    pub fn fill(&self) -> Result<Scalar> {
        Ok(Scalar::typed(&self.decode(self.select(&self.array.fill))?, 0, &self.data_type))
    }
}
