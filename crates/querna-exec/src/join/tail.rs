//! The right rows that a join gives once its left side has ended.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use querna_expr::{Batch, Column};
use querna_plan::JoinKind;
use querna_source::Result;

use super::build::Table;
use super::directory::CHUNK_ROWS;
use crate::context::Context;
use crate::pipeline::{Batches, Producer};
use crate::steps::positions;

pub(super) struct Tail {
    table: Arc<Table>,
    batch_rows: usize,
}

impl Tail {
    pub(super) fn new(context: &Context, table: Arc<Table>) -> Self {
        Self { table, batch_rows: context.settings().batch_rows }
    }

    /// The rows to give, among those of one chunk.
    fn rows(&self, chunk: usize) -> Vec<u32> {
        let table = &self.table;
        let wanted = table.spec.kind == JoinKind::RightSemi;
        let rows = (chunk * CHUNK_ROWS..table.rows).take(CHUNK_ROWS);
        rows.filter(|&row| table.paired[row].load(Relaxed) == wanted).map(|row| row as u32).collect()
    }

    fn batch(&self, rows: &[u32]) -> Result<Batch> {
        let Table { spec, payload, payload_symbols, .. } = &*self.table;
        let padding = spec.left.iter().map(|symbol| Ok(Column::null(symbol.data_type(), rows.len())));
        let own = positions(&spec.right, payload_symbols)?.into_iter().map(|position| payload[position].take(rows));
        Ok(Batch::new(padding.chain(own).collect::<Result<_, _>>()?, rows.len()))
    }
}

impl Producer for Tail {
    fn morsels(&self) -> usize {
        self.table.rows.div_ceil(CHUNK_ROWS)
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Batches> {
        let rows = self.rows(morsel);
        let starts = (0..rows.len()).step_by(self.batch_rows);
        Ok(Box::new(starts.map(move |start| self.batch(&rows[start..rows.len().min(start + self.batch_rows)]))))
    }
}
