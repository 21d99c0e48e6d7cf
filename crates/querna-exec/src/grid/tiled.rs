//! What the rules take and give, and what they must keep within.

use std::sync::Arc;

use arrow::array::ArrayRef;
use querna_expr::{Batch, Column, Evaluator, Expr, Symbol};
use querna_source::grid::{Block, Grid, GridColumn, GridShape, TILE_CELLS};

use crate::context::Context;

/// More blocks than this are not worth listing.
pub(super) const MOST_BLOCKS: u64 = 1 << 22;

/// A grid whose columns have names. Each of its arrays is one of them, in the same order.
#[derive(Clone)]
pub(super) struct Tiled {
    pub grid: Arc<dyn Grid>,
    pub columns: Vec<Symbol>,
}

/// The value of an expression at each index of one dimension.
#[derive(Clone)]
pub(super) struct Coordinate {
    pub dimension: usize,
    pub values: ArrayRef,
}

impl Tiled {
    pub fn new(grid: impl Grid + 'static, columns: Vec<Symbol>) -> Self {
        Self { grid: Arc::new(grid), columns }
    }

    pub fn shape(&self) -> &GridShape {
        self.grid.shape()
    }

    pub fn column(&self, symbol: &Symbol) -> Option<&GridColumn> {
        Some(&self.shape().columns[self.columns.iter().position(|own| own == symbol)?])
    }

    /// The names of the columns that tiles hold.
    pub fn arrays(&self) -> impl Iterator<Item = &Symbol> {
        let columns = self.columns.iter().zip(&self.shape().columns);
        columns.filter(|(_, column)| matches!(column, GridColumn::Array { .. })).map(|(symbol, _)| symbol)
    }

    /// An expression that reads only coordinates of one dimension. `None` also if it fails at some index, since only
    /// the cells can say whether that index has a row.
    pub fn coordinate(&self, expr: &Expr) -> Option<Coordinate> {
        let (mut along, mut symbols, mut columns) = (None, Vec::new(), Vec::new());
        for symbol in expr.symbols() {
            let GridColumn::Coordinate { dimension, values } = self.column(symbol)? else { return None };
            if *along.get_or_insert(*dimension) != *dimension {
                return None;
            }
            if !symbols.contains(symbol) {
                symbols.push(symbol.clone());
                columns.push(Column::Flat(values.clone()));
            }
        }
        let dimension = along.filter(|_| !expr.is_volatile())?;
        let indices = Batch::new(columns, self.shape().dimensions[dimension].length() as usize);
        let results = Evaluator::new(std::slice::from_ref(expr), &symbols).ok()?.evaluate(&indices).ok()?;
        Some(Coordinate { dimension, values: results[0].to_array().ok()? })
    }
}

/// About how many bytes a cell takes in arrays of these columns.
pub(super) fn cell_bytes<'a>(columns: impl IntoIterator<Item = &'a Symbol>) -> u64 {
    const VARIABLE_WIDTH: usize = 32;
    let width = |symbol: &Symbol| symbol.data_type().physical().primitive_width().unwrap_or(VARIABLE_WIDTH);
    columns.into_iter().map(width).sum::<usize>() as u64
}

/// The sizes that rules plan for.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub memory: u64,
    pub threads: u64,
    pub tile_cells: u64,
    /// A piece that is computed at once stays in the second-level cache with about this many cells.
    pub piece_cells: u64,
}

impl Limits {
    pub fn of(context: &Context) -> Self {
        let batch_rows = context.settings().batch_rows as u64;
        Self {
            // An operator's share is a quarter of what is free, and a grid does the work of several.
            memory: (context.reserve("a grid").share() as u64).saturating_mul(3),
            threads: context.threads() as u64,
            tile_cells: batch_rows.min(TILE_CELLS),
            piece_cells: 8 * batch_rows,
        }
    }

    /// Whether a scan of a grid stays within them.
    pub fn admit(&self, grid: &dyn Grid) -> bool {
        let shape = grid.shape();
        if shape.working_bytes() <= self.memory && shape.block_count() <= MOST_BLOCKS {
            return true;
        }
        // Those figures take every chunk to be stored.
        let Ok(Some(stored)) = grid.stored() else { return false };
        let cells = stored.iter().map(Block::cells).fold(0, u64::saturating_add);
        cells.saturating_mul(shape.cell_bytes).saturating_add(shape.fixed_bytes) <= self.memory
    }
}
