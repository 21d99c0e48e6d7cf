//! What a query does with the rows of a scan, for a source that can then give fewer of them.

use querna_expr::{Expr, SortKey};

/// All that the operators above a scan can tell of the rows that pass its filters.
///
/// Expressions are not volatile. They may read columns from elsewhere in the query, such as the other side of a join.
#[derive(Clone, Debug)]
pub enum Usage {
    /// The order of the rows does not matter, and any row may stand for others that agree with it in some values.
    Distinguishes {
        /// Those values.
        values: Vec<Expr>,
        /// How many rows agree matters only where one of these conditions is true. With none, repeats may be left out.
        counted: Vec<Expr>,
    },
    /// Only the first rows of an order matter. Of those that tie, any will do.
    First {
        /// The order.
        order: Vec<SortKey>,
        /// How many.
        rows: usize,
    },
}

impl Usage {
    /// Whether a row that comes again changes nothing.
    pub fn ignores_repeats(&self) -> bool {
        matches!(self, Self::Distinguishes { counted, .. } if counted.is_empty())
    }

    /// Every expression in it.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Distinguishes { values, counted } => values.iter_mut().chain(counted).collect(),
            Self::First { order, .. } => order.iter_mut().map(|key| &mut key.expr).collect(),
        }
    }
}

/// What a scan would make of the cells that no stored chunk holds. The counts saturate.
#[derive(Clone, Copy, Debug, Default)]
pub struct FillEstimate {
    /// The cells of fill that may pass the filters.
    pub cells: u64,
    /// About how many rows it gives for them.
    pub rows: u64,
    /// The other cells that it reads.
    pub stored_cells: u64,
}
