//! Window functions.
//!
//! The rows are sorted by partition and order, and each call prepares what it needs of all of them. After that the
//! results for any stretch of rows can be computed by themselves, so one large partition keeps all threads busy too.

mod aggregates;
mod frames;
mod holistic;
mod layout;
mod moving;
mod paged;
mod positional;
mod sliding;
mod wavelet;

use std::ops::Range;
use std::sync::Arc;

use querna_expr::{Column, SortKey, Symbol};
use querna_plan::{WindowCall, WindowFunction};
use querna_source::Result;

use self::layout::Layout;
use super::{Key, Sorted, Stretches, top_in_groups, with_key_columns};
use crate::columns::positions;
use crate::context::Context;
use crate::physical::SortWindow;
use crate::pipeline::{Pipeline, Run};
use crate::spill::{Ranges, Store};

/// A call that is ready to give its results for any places in the order.
type Prepared = Box<dyn Fn(&Layout, Range<usize>) -> Result<Column> + Send + Sync>;

/// Gives the window's kept columns of `input`, and then one for each call.
pub(crate) fn window(context: &Context, input: Pipeline, window: &SortWindow) -> Result<Run<Pipeline>> {
    let kept = &window.kept;
    let output: Vec<_> = kept.iter().chain(window.calls.iter().map(|(symbol, _)| symbol)).cloned().collect();
    let by_partition =
        window.partition.iter().map(|expr| SortKey { expr: expr.clone(), descending: false, nulls_first: false });
    let (input, keys) = with_key_columns(input, &by_partition.chain(window.order.iter().cloned()).collect::<Vec<_>>())?;
    let partition: Arc<[_]> = keys[..window.partition.len()].iter().map(|key| key.over(&input.columns)).collect();
    let operator = Arc::new(WindowCalls {
        kept: positions(kept, &input.columns)?,
        partition_keys: partition.len(),
        keys: keys.clone(),
        calls: window.calls.clone(),
        output: output.clone(),
    });
    let several = operator.clone();
    let one = move |context: &Context, rows: Store| match rows.parts_needed() > 1 || context.settings().force_spilling {
        true => paged::run(&operator, context, rows),
        false => operator.in_memory(context, rows),
    };
    let fitting = Arc::new(move |context: &Context, rows| several.in_memory(context, rows));
    let ranges = Ranges { keys: partition, output, fitting, equal: Arc::new(one) };
    Ok(match window.first_rows {
        Some(0) => Run::ready(Pipeline::empty(ranges.output)),
        // Its candidates cannot spill.
        Some(wanted) if context.settings().memory_limit.is_none() => {
            let (candidates, context) =
                (top_in_groups::candidates(context, input, window, &keys, wanted)?, context.clone());
            candidates.then(move |rows| ranges.run_unordered(&context, rows, "a window").wait(&context))
        }
        _ => ranges.run_unordered(context, input, "a window"),
    })
}

struct WindowCalls {
    kept: Vec<usize>,
    /// Those of the partition, and then those of the order.
    keys: Vec<Key>,
    partition_keys: usize,
    calls: Vec<(Symbol, WindowCall)>,
    output: Vec<Symbol>,
}

impl WindowCalls {
    fn in_memory(&self, context: &Context, input: Store) -> Result<Pipeline> {
        let columns = input.columns.clone();
        let sorted = Sorted::collect(context, input, &self.keys, "a window")?;
        if sorted.order.is_empty() {
            return Ok(Pipeline::empty(self.output.clone()));
        }
        let (rows, batch_rows) = (sorted.order.len(), sorted.batch_rows);
        let needs_peers = self.calls.iter().any(|(_, call)| positional::needs_peers(call));
        let layout = Layout::new(context, sorted, columns, self.keys.split_at(self.partition_keys), needs_peers)?;
        let prepare = |(symbol, call): &(Symbol, WindowCall)| match &call.function {
            WindowFunction::Aggregate(aggregate) => aggregates::prepare(context, &layout, aggregate, &call.frame),
            _ => positional::prepare(context, &layout, call, symbol.data_type()),
        };
        let (calls, kept) = (self.calls.iter().map(prepare).collect::<Result<Vec<_>>>()?, self.kept.clone());
        let make = move |places| layout.results(&kept, &calls, places);
        Ok(Pipeline::new(self.output.clone(), Stretches { rows, batch_rows, make }))
    }
}
