//! A join's rows: its pairs, and then the right rows that it gives once its left side has ended.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use querna_expr::{Batch, Column, size};
use querna_plan::JoinKind;
use querna_source::Result;

use super::build::JoinTable;
use super::directory::CHUNK_ROWS;
use super::probe::Probe;
use crate::columns::positions;
use crate::context::Context;
use crate::pipeline::{Batches, Pipeline, Producer, gathered_ranges};

pub(super) fn probe_all(context: &Context, table: JoinTable, left: Pipeline) -> Result<Pipeline> {
    let (output, table) = (table.spec.output(), Arc::new(table));
    let probe = Probe::new(context, table.clone(), &left.columns)?;
    let mut pairs = left.bounded_for(probe.keys()).then(output.clone(), probe);
    // Otherwise each row is a left row, and no batch is larger than it came.
    if table.spec.gives_pairs() && (table.index.next.is_some() || table.payload.iter().any(varies_in_size)) {
        pairs = pairs.bounded();
    }
    if !table.spec.has_tail() {
        return Ok(pairs);
    }
    Ok(pairs.chain(Pipeline::new(output, Tail { table, batch_rows: context.settings().batch_rows }).bounded()))
}

fn varies_in_size(column: &Column) -> bool {
    size::of_type(column.data_type()).is_none()
}

struct Tail {
    table: Arc<JoinTable>,
    batch_rows: usize,
}

impl Tail {
    /// The rows to give, among those of one chunk.
    fn rows(&self, chunk: usize) -> Vec<u32> {
        let table = &self.table;
        let wanted = table.spec.kind == JoinKind::RightSemi;
        let rows = (chunk * CHUNK_ROWS..table.rows).take(CHUNK_ROWS);
        rows.filter(|&row| table.paired[row].load(Relaxed) == wanted).map(|row| row as u32).collect()
    }

    fn batch(&self, rows: &[u32]) -> Result<Batch> {
        let JoinTable { spec, payload, payload_symbols, .. } = &*self.table;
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
        let mut batches = Vec::new();
        for rows in rows.chunks(self.batch_rows) {
            batches.extend(gathered_ranges(&self.table.payload, rows).into_iter().map(|range| rows[range].to_vec()));
        }
        Ok(Box::new(batches.into_iter().map(move |rows| self.batch(&rows))))
    }
}
