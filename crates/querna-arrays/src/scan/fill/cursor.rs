//! Makes rows of the cells that a shortcut has chosen.

use std::sync::Arc;

use querna_expr::Column;
use querna_source::{Cursor, Result, Span};

use super::axes::labels_at;
use super::{Cells, FillMorsel};
use crate::grid::Content;
use crate::scan::plan::GridScan;

pub(in crate::scan) struct FillCursor {
    scan: Arc<GridScan>,
    cells: Box<dyn Cells>,
    batch_rows: usize,
    /// For each dimension, the index of each row of the current span.
    indices: Vec<Vec<u64>>,
}

impl FillCursor {
    pub fn new(scan: Arc<GridScan>, morsel: &FillMorsel, batch_rows: usize) -> Self {
        let indices = vec![Vec::new(); scan.selection.len()];
        Self { scan, cells: morsel.shortcut.cells(&morsel.regions), batch_rows, indices }
    }
}

impl Cursor for FillCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        let (mut ranks, mut weights) = (vec![0; self.indices.len()], Vec::new());
        self.indices.iter_mut().for_each(Vec::clear);
        while weights.len() < self.batch_rows
            && let Some(weight) = self.cells.next_cell(&mut ranks)
        {
            weights.push(weight);
            for (at, indices) in self.indices.iter_mut().enumerate() {
                indices.push(self.scan.selection[at].nth(ranks[at]));
            }
        }
        let rows = weights.len();
        Ok((rows > 0).then(|| Span { rows, weights: self.scan.gives_weights.then(|| weights.into()) }))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        let all = self.indices[0].len();
        let column = match &self.scan.grid.columns[self.scan.outputs[column].0] {
            Content::Dimension(at, labels) => labels_at(labels, &self.indices[*at])?,
            Content::Variable(variable) => Column::Constant { value: variable.fill()?, rows: all },
            Content::Constant(value) => Column::Constant { value: value.clone(), rows: all },
        };
        Ok(match rows {
            Some(rows) => column.take(rows)?,
            None => column,
        })
    }
}
