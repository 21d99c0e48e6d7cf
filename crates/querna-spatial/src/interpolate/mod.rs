//! A grid's arrays at some points, or on another grid.
//!
//! Each value is a weighted sum of a few cells: its *stencil*. Between grids whose coordinates are dimensions, a stencil is
//! the product of one for each axis, so the weights take as little room as the coordinates. They are worked out once, and
//! `regrid` then applies them to each block of the other dimensions.
//!
//! ```text
//! source      the table that a query scans, whose rows are a grid again
//! regrid      which boxes of the source a block of the result needs;  sums: the arithmetic
//! weights     the stencils of all targets, from an `axis` or from `curvilinear` coordinates
//! targets     what is interpolated onto;  table, held: what is interpolated, in files or in memory
//! ```

mod axis;
mod coordinates;
mod curvilinear;
mod held;
mod regrid;
mod rows;
mod source;
mod stencils;
mod sums;
mod table;
mod targets;
mod weights;

use arrow::array::ArrayRef;
use querna_expr::Symbol;
use querna_source::{Error, Result};

pub use self::source::Interpolation;
pub use self::table::{GridAxis, GridTable};
pub use self::targets::Targets;

/// A column, and all of its values.
pub type NamedColumn = (Symbol, ArrayRef);

/// How a value comes from the cells around its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// From the two cells on either side, along each dimension.
    Linear,
    /// From the nearest cell.
    Nearest,
    /// The mean of the cells that it overlaps and that are not NULL, weighted by the area that they share.
    Conservative,
}

impl Method {
    /// The method of this name.
    pub fn named(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "linear" => Ok(Self::Linear),
            "nearest" => Ok(Self::Nearest),
            "conservative" => Ok(Self::Conservative),
            _ => Err(invalid(format!("method is 'linear', 'nearest' or 'conservative', not '{name}'"))),
        }
    }
}

/// The position of a column that `dims` names. `owner` is what the error calls its table.
pub fn find_column<'a>(columns: impl Iterator<Item = &'a Symbol> + Clone, name: &str, owner: &str) -> Result<usize> {
    let names = || columns.clone().map(Symbol::name);
    let found = names().position(|own| own == name).or_else(|| names().position(|own| own.eq_ignore_ascii_case(name)));
    found.ok_or_else(|| {
        let known: Vec<_> = names().map(|name| format!("'{name}'")).collect();
        invalid(format!("dims names '{name}', but {owner} has no such column, only {}", known.join(", ")))
    })
}

fn invalid(message: impl AsRef<str>) -> Error {
    querna_expr::Error::Type(format!("interpolate: {}", message.as_ref())).into()
}
