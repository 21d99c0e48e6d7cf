//! A box of cells with arrays laid on it: what a scan reads. A table is one grid, or several if it has several files.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, Int64Array};
use querna_expr::{Scalar, Type, stop};

use crate::error::Result;
use crate::variable::{Reader, Variable};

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

impl Grid {
    /// The variable that a column's values come from, be it a coordinate.
    pub fn variable(&self, column: usize) -> Option<&Variable> {
        self.columns[column].variable()
    }

    /// Asks a server for all short coordinates at once, since one after another each costs several round trips.
    pub fn fetch_coordinates(&self) {
        const SHORT: u64 = 1 << 16;
        if !querna_files::is_url(&self.path) {
            return;
        }
        std::thread::scope(|scope| {
            for content in &self.columns {
                if let Content::Dimension(_, labels) = content
                    && labels.len <= SHORT
                    && labels.coordinate.is_some()
                    && labels.entries.get().is_none()
                {
                    // Whatever fails or is stopped here does so again where the coordinate is needed.
                    let check = stop::current();
                    let fetch =
                        || catch_unwind(AssertUnwindSafe(|| stop::with(check, || labels.entries().is_ok()))).is_ok();
                    _ = std::thread::Builder::new().spawn_scoped(scope, fetch);
                }
            }
        });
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
