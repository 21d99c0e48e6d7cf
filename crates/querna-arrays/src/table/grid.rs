//! The table that one file gives: dimensions, and arrays laid on them.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray, Int64Array, new_empty_array};
use querna_expr::{Scalar, Type};
use querna_source::fileset::Conversion;

use crate::cf::Decoding;
use crate::element::Element;
use crate::error::{Result, unsupported};
use crate::model::Array;
use crate::scan::read_whole;

pub(crate) struct Grid {
    pub path: PathBuf,
    pub dimensions: Vec<Dimension>,
    pub columns: Vec<GridColumn>,
    /// Whether there are no rows, whatever the dimensions.
    pub is_void: bool,
}

pub(crate) struct GridColumn {
    pub name: String,
    pub content: Content,
}

pub(crate) enum Content {
    Dimension(usize),
    Variable(Box<Variable>),
    Constant(Scalar),
}

pub(crate) struct Dimension {
    pub name: String,
    pub len: u64,
    /// The indices that the table has: all of them, unless it is a split.
    pub window: Range<u64>,
    pub coordinate: Option<Variable>,
    entries: OnceLock<ArrayRef>,
}

/// An array, or one member of a compound array, placed on a grid.
#[derive(Clone)]
pub(crate) struct Variable {
    pub array: Arc<Array>,
    /// The grid's dimension for each of the array's axes.
    pub dimensions: Vec<usize>,
    pub member: Option<usize>,
    pub decoding: Decoding,
    /// What the column holds: the decoded type, or a wider one that other files of the table need.
    pub data_type: Type,
}

impl Grid {
    pub fn data_type(&self, column: usize) -> Type {
        match &self.columns[column].content {
            Content::Constant(value) => value.data_type().clone(),
            _ => self.variable(column).map_or(Type::Int64, |variable| variable.data_type.clone()),
        }
    }

    /// The variable that a column's values come from, be it a coordinate.
    pub fn variable(&self, column: usize) -> Option<&Variable> {
        match &self.columns[column].content {
            Content::Dimension(dimension) => self.dimensions[*dimension].coordinate.as_ref(),
            Content::Variable(variable) => Some(variable),
            Content::Constant(_) => None,
        }
    }

    pub fn variable_mut(&mut self, column: usize) -> Option<&mut Variable> {
        match &mut self.columns[column].content {
            Content::Dimension(dimension) => self.dimensions[*dimension].coordinate.as_mut(),
            Content::Variable(variable) => Some(variable),
            Content::Constant(_) => None,
        }
    }

    pub fn rows(&self) -> f64 {
        let sides = self.dimensions.iter().map(|dimension| (dimension.window.end - dimension.window.start) as f64);
        if self.is_void { 0.0 } else { sides.product() }
    }
}

impl Dimension {
    /// A longer dimension is never held whole: its coordinate is scanned as any other array is.
    pub const MAX_HELD: u64 = 1 << 21;

    pub fn new(name: String, len: u64) -> Self {
        Self { name, len, window: 0..len, coordinate: None, entries: OnceLock::new() }
    }

    /// The value at each index. It is always the same array, so the engine can remember results for its entries.
    pub fn entries(&self) -> Result<&ArrayRef> {
        if let Some(entries) = self.entries.get() {
            return Ok(entries);
        }
        let entries = match &self.coordinate {
            Some(coordinate) if self.len == 0 => new_empty_array(&coordinate.data_type.physical()),
            Some(coordinate) => read_whole(coordinate, self.len)?,
            None => Arc::new(Int64Array::from_iter_values(0..self.len as i64)),
        };
        Ok(self.entries.get_or_init(|| entries))
    }
}

impl Variable {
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

    /// This variable's part of the array's cells.
    pub fn select(&self, cells: &ArrayRef) -> ArrayRef {
        self.member.map_or(cells, |member| cells.as_struct().column(member)).clone()
    }

    pub fn decode(&self, stored: ArrayRef) -> Result<ArrayRef> {
        let decoded = self.decoding.apply(stored).and_then(|decoded| match self.decoding.data_type == self.data_type {
            true => Ok(decoded),
            false => {
                Ok(Conversion::new(&self.decoding.data_type.field(""), &self.data_type.field("")).apply(&decoded)?)
            }
        });
        decoded.map_err(|fault| self.array.error(fault))
    }

    /// The value of every cell of an absent chunk.
    pub fn fill(&self) -> Result<Scalar> {
        Ok(Scalar::typed(&self.decode(self.select(&self.array.fill))?, 0, &self.data_type))
    }
}
