//! Group-by.
//!
//! Each thread aggregates into a table of its own. When that outgrows the cache, its groups are sorted by partition
//! and set aside; if it has not been shrinking the input, later rows are set aside as they are. Then each partition
//! is finished by one thread, as a morsel of the next pipeline.

mod accumulator;
mod calls;
mod chunk;
mod first_pass;
mod local;
mod merge;
mod overlaps;
mod segment_tree;
mod spec;
mod spilled;
mod weights;

use std::sync::Arc;

use parking_lot::Mutex;
use querna_expr::types::leaves::has_interval;
use querna_expr::{Aggregate, Expr, Symbol, Type};
use querna_source::Result;

pub(crate) use self::calls::{Calls, States};
use self::first_pass::FirstPass;
pub(crate) use self::segment_tree::{Part, SegmentTree};
use self::spec::{MOST_PARTITION_BITS, OPERATOR, Spec};
use self::weights::WeightsToColumn;
use crate::context::Context;
use crate::keys::{Encoder, KeyColumn};
use crate::physical::HashAggregate;
use crate::pipeline::{Pipeline, Run};

/// A partition of this many rows is finished within the second-level cache. Measured on 4 million groups: 52 ms with a
/// quarter of it too, 57 ms with four times it, and 90 ms with sixteen.
const PARTITION_ROWS: usize = 1 << 15;
/// Text with about this many values is worth numbering: threads soon stop waiting on each other to add one. Measured:
/// 2.6 times as fast as general keys with 100 values, and 2.2 times with 100,000.
const FEW_TEXTS: f64 = 100_000.0;

/// Gives the keys, and then a column for each call.
pub(crate) fn aggregate(context: &Context, input: Pipeline, node: &HashAggregate) -> Result<Run<Pipeline>> {
    let HashAggregate { keys, calls: aggregates, weighted, input: known } = node;
    // Rows that are set aside as they are each need a key, which is then best a word.
    let packs_texts = keys.len() > 1 || !aggregates.iter().all(|(_, call)| call.can_merge());
    let key_column = |(_, key): &(Symbol, Expr)| {
        let known = known.statistics(key);
        let has_few_texts = key.data_type == Type::Text && known.distinct.is_some_and(|count| count <= FEW_TEXTS);
        KeyColumn { is_numbered: packs_texts && has_few_texts, ..KeyColumn::new(&key.data_type.physical(), known) }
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
    let mut calls = Calls::new(aggregates.iter().map(|(_, call)| call), !keys.is_empty(), &never_null)?;
    let exprs: Vec<_> = keys.iter().map(|(_, key)| key).chain(calls.inputs()).collect();
    let mut rows = input.compute(exprs)?;
    if *weighted && !calls.can_merge() {
        let weights = Symbol::new("weight", Type::UInt64);
        calls = calls.weighted_by(&weights);
        let columns = [&rows.columns[..], &[weights]].concat();
        rows = rows.then(columns, WeightsToColumn);
    }

    let expected_rows = known.rows() as usize;
    let partitions = (expected_rows / PARTITION_ROWS).max(4 * context.threads()).min(1 << MOST_PARTITION_BITS);
    let (memory, variant) = (context.reserve(OPERATOR), context.settings().group_hash);
    let spec = Spec {
        context: context.clone(),
        key_count: keys.len(),
        encoder: Encoder::new(&key_columns, variant)?,
        texts_memory: Arc::new(Mutex::new(memory.part(2))),
        calls: Arc::new(calls),
        expected_rows,
        partition_bits: if keys.is_empty() { 0 } else { partitions.next_power_of_two().ilog2() },
        memory: Arc::new(memory),
    };
    context.meter.note(|| spec.encoder.describe());
    let unnumbered = |column: &KeyColumn| KeyColumn { is_numbered: false, ..column.clone() };
    let numbers_texts = key_columns.iter().any(|column| column.is_numbered && column.dictionary.is_none());
    let unnumbered = numbers_texts.then(|| Encoder::new(&Vec::from_iter(key_columns.iter().map(unnumbered)), variant));
    Ok(rows.feed(context, FirstPass::new(spec, unnumbered.transpose()?, output)))
}
