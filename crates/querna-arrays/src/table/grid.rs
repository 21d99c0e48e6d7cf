//! A box of cells with arrays laid on it: what a scan reads. A table is one grid, or several if it has several files.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray, Int64Array};
use querna_expr::{Scalar, Type};
use querna_source::fileset::Conversion;

use crate::cf::{Conventions, Decoding};
use crate::element::Element;
use crate::error::{Result, unsupported};
use crate::model::Array;
use crate::scan::Reader;

pub(crate) struct Grid {
    pub path: PathBuf,
    /// The length of each dimension.
    pub shape: Vec<u64>,
    /// The indices along each dimension that are rows: all of them, unless other grids or splits have the rest.
    pub windows: Vec<Range<u64>>,
    pub columns: Vec<Content>,
    /// Whether there are no rows, whatever the dimensions.
    pub is_void: bool,
}

#[derive(Clone)]
pub(crate) enum Content {
    /// A value for each index along the dimension with this number.
    Dimension(usize, Labels),
    Variable(Box<Variable>),
    Constant(Scalar),
}

/// The values of a dimension's column: those of a coordinate, or else indices.
#[derive(Clone)]
pub(crate) struct Labels {
    pub len: u64,
    pub coordinate: Option<Box<Variable>>,
    /// Whether the values are anything but 0, 1, 2, ...
    pub are_listed: bool,
    entries: Arc<OnceLock<ArrayRef>>,
}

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

impl Grid {
    /// The variable that a column's values come from, be it a coordinate.
    pub fn variable(&self, column: usize) -> Option<&Variable> {
        self.columns[column].variable()
    }
}

impl Content {
    pub fn data_type(&self) -> Type {
        match self {
            Self::Constant(value) => value.data_type().clone(),
            _ => self.variable().map_or(Type::Int64, |variable| variable.data_type.clone()),
        }
    }

    /// The dimensions along which it varies.
    pub fn dimensions(&self) -> &[usize] {
        match self {
            Self::Dimension(dimension, _) => std::slice::from_ref(dimension),
            Self::Variable(variable) => &variable.dimensions,
            Self::Constant(_) => &[],
        }
    }

    pub fn dimensions_mut(&mut self) -> &mut [usize] {
        match self {
            Self::Dimension(dimension, _) => std::slice::from_mut(dimension),
            Self::Variable(variable) => &mut variable.dimensions,
            Self::Constant(_) => &mut [],
        }
    }

    pub fn variable(&self) -> Option<&Variable> {
        match self {
            Self::Dimension(_, labels) => labels.coordinate.as_deref(),
            Self::Variable(variable) => Some(variable),
            Self::Constant(_) => None,
        }
    }

    pub fn variable_mut(&mut self) -> Option<&mut Variable> {
        match self {
            Self::Dimension(_, labels) => labels.coordinate.as_deref_mut(),
            Self::Variable(variable) => Some(variable),
            Self::Constant(_) => None,
        }
    }
}

impl Labels {
    /// A longer coordinate is not held whole for a scan: it is read as any other array is.
    pub const MAX_HELD: u64 = 1 << 21;

    pub fn new(len: u64, coordinate: Option<Variable>) -> Self {
        Self { len, are_listed: coordinate.is_some(), coordinate: coordinate.map(Box::new), entries: Arc::default() }
    }

    pub fn listed(entries: ArrayRef) -> Self {
        Self { len: entries.len() as u64, coordinate: None, are_listed: true, entries: Arc::new(entries.into()) }
    }

    /// The value at each index. It is always the same array, so the engine can remember results for its entries.
    pub fn entries(&self) -> Result<&ArrayRef> {
        if let Some(entries) = self.entries.get() {
            return Ok(entries);
        }
        let entries = match &self.coordinate {
            Some(coordinate) => Reader::new(coordinate).read_first(self.len)?,
            None => Arc::new(Int64Array::from_iter_values(0..self.len as i64)),
        };
        Ok(self.entries.get_or_init(|| entries))
    }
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
