//! Feeds a result to a sink, within the memory limit.

use std::collections::VecDeque;
use std::sync::Arc;

use querna_expr::{Comparison, Expr, Op, SortKey, Symbol};
use querna_plan::{JoinKind, Plan};
use querna_source::{Arrangement, Backlog, Batches, Result, Runner, Sink, Source};

use crate::context::Context;
use crate::execution::run;
use crate::grid;
use crate::memory::columns_bytes;
use crate::physical::lower;
use crate::pipeline::BatchStream;
use crate::pipeline::Pipeline;
use crate::spill::{NumberedStore, Store};

const OPERATOR: &str = "a writer";
/// A sink may always hold this much: to flush sooner would fill a file with tiny parts.
const LEAST_FLUSHED_BYTES: usize = 8 << 20;

/// The plan of the rows that a sink is to be sent, given the query's.
pub fn arranged_for(sink: &dyn Sink, rows: Plan) -> Result<Plan> {
    let rows = if sink.takes_grid() { unsorted(rows) } else { rows };
    Ok(match sink.arrangement(&rows.output())? {
        Some(arrangement) => arranged(rows, arrangement),
        None => rows,
    })
}

fn unsorted(rows: Plan) -> Plan {
    match rows {
        Plan::Sort { input, limit: None, .. } => *input,
        // Which row gets which value of a volatile expression may depend on their order.
        Plan::Project { input, columns } if !columns.iter().any(|(_, value)| value.is_volatile()) => {
            unsorted(*input).project(columns)
        }
        rows => rows,
    }
}

fn arranged(rows: Plan, Arrangement { columns, order }: Arrangement) -> Plan {
    let keys: Vec<_> = order.into_iter().map(|column| columns[column].0.clone()).collect();
    let rows = rows.project(columns);
    if keys.is_empty() { rows } else { sorted(rows, &keys) }
}

fn sorted(rows: Plan, keys: &[Symbol]) -> Plan {
    let key = |key| SortKey { expr: Expr::column(key), descending: false, nulls_first: true };
    Plan::Sort { input: Box::new(rows), keys: keys.iter().map(key).collect(), limit: None }
}

/// Offers a sink the whole result as a grid, if it is one. Gives the number of rows, unless they are still to be sent.
pub(crate) fn write_grid(context: &Context, plan: &Plan, sink: &mut dyn Sink) -> Result<Option<u64>> {
    let Some((grid, warnings)) = grid::of_result(context, &lower(plan)?) else { return Ok(None) };
    let rows = sink.write_grid(&grid, context)?;
    if rows.is_some() {
        context.warnings.extend([warnings, sink.warnings()].concat());
    }
    Ok(rows)
}

/// Gives the number of rows.
pub(crate) fn write(context: &Context, mut rows: Pipeline, sink: Box<dyn Sink>) -> Result<u64> {
    // The rows stay charged for as long as the sink holds them.
    let _kept;
    if sink.needs_all_rows() {
        let store = Store::collect(context, rows, OPERATOR)?;
        if store.is_spilled() {
            let count = store.rows() as u64;
            context.warnings.extend(sink.warnings());
            return sink.finish_from(NumberedStore::new(store), context).map(|()| count);
        }
        rows = store.clone().into_pipeline(context);
        _kept = store;
    }
    stream(context, rows, sink)
}

fn stream(context: &Context, rows: Pipeline, mut sink: Box<dyn Sink>) -> Result<u64> {
    let (mut count, mut memory) = (0, context.reserve(OPERATOR));
    let mut latest = LatestBatches::default();
    for batch in BatchStream::new(context, rows, None) {
        let batch = batch?;
        count += batch.rows as u64;
        latest.add(batch.rows, columns_bytes(&batch.columns));
        sink.write(batch, context)?;
        let mut fits = |Backlog { rows, bytes }| {
            // It will hold them twice, as they are and encoded.
            let held = latest.bytes_of_last(rows) + bytes;
            memory.claim(held) == held || held <= LEAST_FLUSHED_BYTES
        };
        if !fits(sink.backlog()) {
            sink.catch_up(context)?;
            if !fits(sink.backlog()) {
                sink.flush(context)?;
            }
        }
    }
    context.warnings.extend(sink.warnings());
    sink.finish(context)?;
    Ok(count)
}

/// The rows and the memory of each batch that a sink may still hold, oldest first.
#[derive(Default)]
struct LatestBatches {
    batches: VecDeque<(usize, usize)>,
    rows: usize,
    bytes: usize,
}

impl LatestBatches {
    fn add(&mut self, rows: usize, bytes: usize) {
        self.batches.push_back((rows, bytes));
        (self.rows, self.bytes) = (self.rows + rows, self.bytes + bytes);
    }

    /// The memory of the batches that have the last `rows`. Those before are forgotten.
    fn bytes_of_last(&mut self, rows: usize) -> usize {
        while let Some((own_rows, bytes)) = self.batches.pop_front_if(|(own_rows, _)| self.rows - *own_rows >= rows) {
            (self.rows, self.bytes) = (self.rows - own_rows, self.bytes - bytes);
        }
        self.bytes
    }
}

/// These plans run as they are written.
impl Runner for Context {
    fn scan(&self, table: &Arc<dyn Source>, columns: &[usize]) -> Result<Batches> {
        let (rows, all) = scan(table);
        batches(self, &rows.project(columns.iter().map(|&column| passed(&all[column])).collect()))
    }

    fn distinct(&self, table: &Arc<dyn Source>, columns: &[usize]) -> Result<Arc<dyn Source>> {
        let (rows, all) = scan(table);
        let keys: Vec<Symbol> = columns.iter().map(|&column| all[column].clone()).collect();
        let values = sorted(rows.aggregate(keys.iter().map(passed).collect(), Vec::new()), &keys);
        Ok(NumberedStore::new(Store::collect(self, run(self, &values)?, OPERATOR)?))
    }

    fn arrange(
        &self,
        table: &Arc<dyn Source>,
        ranked: &[(usize, Arc<dyn Source>)],
        arrange: &dyn Fn(&[Symbol], &[Symbol]) -> Arrangement,
    ) -> Result<Batches> {
        let ((mut rows, columns), mut ranks) = (scan(table), Vec::new());
        for (column, distinct) in ranked {
            let (distinct, own) = scan(distinct);
            let (value, rank) = (&own[0], &own[1]);
            let sides = vec![Expr::column(&columns[*column]), Expr::column(value)];
            rows = rows.join(JoinKind::Inner, distinct, vec![Expr::boolean(Op::Compare(Comparison::Equal), sides)]);
            ranks.push(rank.clone());
        }
        batches(self, &arranged(rows, arrange(&columns, &ranks)))
    }
}

fn scan(table: &Arc<dyn Source>) -> (Plan, Vec<Symbol>) {
    let rows = Plan::scan(table.clone());
    let columns = rows.output();
    (rows, columns)
}

fn passed(column: &Symbol) -> (Symbol, Expr) {
    (column.clone(), Expr::column(column))
}

fn batches(context: &Context, plan: &Plan) -> Result<Batches> {
    Ok(Box::new(BatchStream::new(context, run(context, plan)?, None)))
}
