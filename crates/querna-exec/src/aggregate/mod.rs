//! Group-by.
//!
//! Each thread aggregates into a table of its own. When that outgrows the cache, its groups are sorted by partition
//! and set aside; if it has not been shrinking the input, later rows are set aside as they are. Then each partition
//! is finished by one thread, as a morsel of the next pipeline.

mod accumulator;
mod calls;
mod chunk;
mod local;
mod merge;
mod segment_tree;
mod spilled;

use std::sync::Arc;

use querna_expr::{Aggregate, Batch, Expr, Symbol, Type};
use querna_source::{Result, Serial, Workers};

pub(crate) use self::calls::{Calls, States};
use self::local::Local;
use self::merge::Merge;
pub(crate) use self::segment_tree::{Part, SegmentTree};
use crate::context::Context;
use crate::keys::{Encoder, KeyColumn, has_interval};
use crate::memory::Reservation;
use crate::physical::HashAggregate;
use crate::pipeline::{Consumer, Pipeline, Run};

/// A partition of this many rows is finished within the second-level cache. Measured on 4 million groups: 52 ms with a
/// quarter of it too, 57 ms with four times it, and 90 ms with sixteen.
const PARTITION_ROWS: usize = 1 << 15;
/// More would make each chunk's share of a partition too short to be worth a call. Measured on 4 million groups: 64
/// and 1,024 are within 4%.
const MOST_PARTITIONS: usize = 256;
/// Fewer groups than this are merged by one thread. Measured: 20,000 groups take 2.8 ms on one and 2.3 ms on two, and
/// 5,000 the same either way.
const FEW_GROUPS: usize = 1 << 12;
/// Text with about this many values is worth numbering: threads soon stop waiting on each other to add one. Measured:
/// 2.6 times as fast as general keys with 100 values, and 2.2 times with 100,000.
const FEW_TEXTS: f64 = 100_000.0;

/// What all threads of one group-by share.
struct Spec {
    context: Context,
    key_count: usize,
    encoder: Encoder,
    calls: Calls,
    partition_bits: u32,
    /// Charged for what has been set aside.
    memory: Reservation,
}

/// Gives the keys, and then a column for each call.
pub(crate) fn aggregate(context: &Context, input: Pipeline, node: &HashAggregate) -> Result<Run<Pipeline>> {
    let HashAggregate { keys, calls: aggregates, input: known } = node;
    // Numbered text cannot spill, should the estimate be wrong.
    let may_number = keys.len() > 1 && context.settings().memory_limit.is_none();
    let key_column = |(_, key): &(Symbol, Expr)| {
        let known = known.statistics(key);
        let has_few_texts = key.data_type == Type::Text && known.distinct.is_some_and(|count| count <= FEW_TEXTS);
        KeyColumn { is_numbered: may_number && has_few_texts, ..KeyColumn::new(&key.data_type.physical(), known) }
    };
    let key_columns: Vec<_> = keys.iter().map(key_column).collect();
    let never_null = |expr: &Expr| known.statistics(expr).never_null;
    // An encoded interval is equal to the original but not alike, so the original is kept beside it.
    let mut aggregates = aggregates.to_vec();
    let mut output = Vec::new();
    for (symbol, key) in keys {
        output.push(if has_interval(&key.data_type.physical()) { symbol.fresh() } else { symbol.clone() });
        if has_interval(&key.data_type.physical()) {
            aggregates.push((symbol.clone(), Aggregate::any_value(key.clone())));
        }
    }
    output.extend(aggregates.iter().map(|(symbol, _)| symbol.clone()));
    let calls = Calls::new(aggregates.iter().map(|(_, call)| call), !keys.is_empty(), &never_null)?;
    let exprs: Vec<_> = keys.iter().map(|(_, key)| key).chain(calls.inputs()).collect();
    let rows = input.compute(exprs)?;

    let expected_rows = known.rows() as usize;
    let partitions = match context.settings().memory_limit {
        // Partitions must fit even if the estimate is far too low.
        Some(_) => MOST_PARTITIONS,
        None => (expected_rows / PARTITION_ROWS).max(4 * context.threads()).min(MOST_PARTITIONS),
    };
    let spec = Arc::new(Spec {
        context: context.clone(),
        key_count: keys.len(),
        encoder: Encoder::new(&key_columns)?,
        calls,
        partition_bits: if keys.is_empty() { 0 } else { partitions.next_power_of_two().ilog2() },
        memory: context.reserve("a group-by"),
    });
    context.meter.note(|| spec.encoder.describe());
    Ok(rows.feed(context, FirstPass { spec, expected_rows, output }))
}

struct FirstPass {
    spec: Arc<Spec>,
    expected_rows: usize,
    output: Vec<Symbol>,
}

impl Consumer for FirstPass {
    type Local = Local;
    type Output = Pipeline;

    fn start(&self) -> Result<Local> {
        Local::new(self.spec.clone(), self.expected_rows)
    }

    fn consume(&self, local: &mut Local, morsel: usize, batch: Batch) -> Result<()> {
        local.add(morsel, batch)
    }

    fn finish(&self, locals: Vec<Local>) -> Result<Pipeline> {
        let pending: usize = locals.iter().map(Local::pending).sum();
        let is_small = locals.iter().all(Local::is_whole) && pending < FEW_GROUPS;
        let bits = if is_small { 0 } else { self.spec.partition_bits };
        let workers: &dyn Workers = if is_small { &Serial } else { &self.spec.context };
        let chunks = workers.map(locals, |local| local.finish(bits))?.into_iter().flatten().collect();
        Ok(spilled::finish(self.output.clone(), Merge::new(self.spec.clone(), chunks, bits)))
    }
}
