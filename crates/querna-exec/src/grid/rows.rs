//! Gives the cells of a node's grid to an operator that takes rows.

use std::sync::Arc;

use querna_expr::Batch;
use querna_source::grid::{self, Block, Charge, Grid, GridScan, Host};
use querna_source::{Error, Morsels, Result};

use super::staged;
use super::tiled::Limits;
use crate::context::Context;
use crate::meter::Meter;
use crate::physical::{NodeGrid, NodeId, PhysicalPlan};
use crate::pipeline::{Batches, Pipeline, Producer};

/// The rows of a node that has a grid. Its own meter counts them.
pub(crate) fn rows(context: &Context, plan: &PhysicalPlan, top: NodeId) -> Result<Pipeline> {
    let NodeGrid { grid, order, .. } = plan[top].grid.as_ref().ok_or_else(|| Error::internal("a node has no grid"))?;
    let below = plan.subtree(top).iter().filter_map(|node| node.grid.as_ref());
    context.warnings.extend(below.flat_map(|node| node.warnings.clone()).collect());

    let (node, host) = (&plan[top], Context { meter: Meter::default(), ..context.clone() });
    let (columns, order) = (Vec::from_iter(0..node.columns.len()), order.as_deref().map(<[_]>::to_vec));
    let morsels = grid::rows(grid.clone(), &columns, order, node.may_have_weights, host.settings().batch_rows, &host)?;
    Ok(Pipeline::new(node.columns.clone(), Cells { morsels, width: columns.len() }))
}

impl Host for Context {
    fn charge(&self, bytes: usize) -> Charge {
        // The rules have seen that this fits. If another query has since taken the room, it is too late to go another way.
        let mut memory = self.reserve("a grid");
        if !memory.grow_to_work(bytes).unwrap_or(false) {
            memory.claim(bytes);
        }
        Box::new(memory)
    }

    fn room(&self) -> u64 {
        Limits::of(self).memory
    }

    fn scan_through_disk(&self, grid: &Arc<dyn Grid>, blocks: &[Block]) -> Result<Option<Arc<dyn GridScan>>> {
        staged::scan(self, grid, blocks)
    }
}

struct Cells {
    morsels: Arc<dyn Morsels>,
    width: usize,
}

impl Producer for Cells {
    fn morsels(&self) -> usize {
        self.morsels.count()
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Batches> {
        let mut cursor = self.morsels.clone().open(morsel)?;
        Ok(Box::new(std::iter::from_fn(move || {
            Some(cursor.advance().transpose()?.and_then(|span| {
                let columns = (0..self.width).map(|column| cursor.read(column, None)).collect::<Result<_>>()?;
                Ok(Batch { weights: span.weights, ..Batch::new(columns, span.rows) })
            }))
        })))
    }
}
