//! Window functions.
//!
//! The rows are sorted by partition and order, and each call prepares what it needs of all of them. After that the
//! results for any stretch of rows can be computed by themselves, so one large partition keeps all threads busy too.

mod aggregates;
mod frames;
mod holistic;
mod layout;
mod moving;
mod ordered;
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
use crate::columns::positions;
use crate::context::Context;
use crate::memory::Reservation;
use crate::order::external::{Divisible, by_hash};
use crate::order::key::{Key, with_key_columns};
use crate::order::sorted::{SORTING_BYTES_PER_ROW, Sorted, gathering};
use crate::order::top_in_groups;
use crate::physical::SortWindow;
use crate::pipeline::{Pipeline, Run};
use crate::spill::Store;

/// Where a row's partition and its run of peers start.
const LAYOUT_BYTES_PER_ROW: usize = 8;
/// About what a call's arguments take in the order of the rows.
const ARGUMENT_BYTES_PER_ROW: usize = 16;
/// About what an aggregate builds on its arguments, such as ranks or a wavelet tree.
const AGGREGATE_BYTES_PER_ROW: usize = 16;

/// A call that is ready to give its results for any places in the order.
type Prepared = Box<dyn Fn(&Layout, Range<usize>) -> Result<Column> + Send + Sync>;

/// Gives the window's kept columns of `input`, and then one for each call.
pub(crate) fn window(context: &Context, input: Pipeline, window: &SortWindow) -> Result<Run<Pipeline>> {
    let kept = &window.kept;
    let output: Vec<_> = kept.iter().chain(window.calls.iter().map(|(symbol, _)| symbol)).cloned().collect();
    let by_partition =
        window.partition.iter().map(|expr| SortKey { expr: expr.clone(), descending: false, nulls_first: false });
    let (input, keys) = with_key_columns(input, &by_partition.chain(window.order.iter().cloned()).collect::<Vec<_>>())?;
    let operator = Arc::new(WindowCalls {
        kept: positions(kept, &input.columns)?,
        partition: keys[..window.partition.len()].iter().map(|key| key.over(&input.columns)).collect(),
        keys,
        calls: window.calls.clone(),
        output,
    });
    let rows = match window.first_rows {
        Some(0) => return Ok(Run::ready(Pipeline::empty(operator.output()))),
        Some(wanted) => top_in_groups::candidates(context, input, window, &operator.keys, wanted)?,
        None => Store::collecting(context, input, "a window"),
    };
    let context = context.clone();
    Ok(rows.then(move |rows| match operator.try_reserve_whole(&rows)? {
        Some(memory) => operator.in_memory(&context, rows, memory),
        None => by_hash(&operator, &context, rows),
    }))
}

struct WindowCalls {
    kept: Vec<usize>,
    /// Those of the partition, and then those of the order.
    keys: Vec<Key>,
    partition: Vec<SortKey>,
    calls: Vec<(Symbol, WindowCall)>,
    output: Vec<Symbol>,
}

impl WindowCalls {
    /// What the layout and the aggregates hold for each row, and do not charge themselves.
    fn structure_bytes_per_row(&self) -> usize {
        let aggregates = self
            .calls
            .iter()
            .filter(|(_, call)| matches!(call.function, WindowFunction::Aggregate(_) | WindowFunction::Ordered(_)));
        LAYOUT_BYTES_PER_ROW + aggregates.count() * AGGREGATE_BYTES_PER_ROW
    }
}

impl Divisible for WindowCalls {
    fn keys(&self) -> &[SortKey] {
        &self.partition
    }

    fn output(&self) -> Vec<Symbol> {
        self.output.clone()
    }

    fn index_bytes_per_row(&self) -> usize {
        SORTING_BYTES_PER_ROW.max(self.structure_bytes_per_row() + self.calls.len() * ARGUMENT_BYTES_PER_ROW)
    }

    fn of_one_key(&self, context: &Context, rows: Store) -> Result<Pipeline> {
        match if context.settings().force_spilling { None } else { self.try_reserve(&rows)? } {
            Some(memory) => self.in_memory(context, rows, memory),
            None => paged::run(self, context, rows),
        }
    }

    fn in_memory(&self, context: &Context, input: Store, memory: Reservation) -> Result<Pipeline> {
        let columns = input.columns.clone();
        let sorted = Sorted::new(context, input, &self.keys, memory)?;
        if sorted.order.is_empty() {
            return Ok(Pipeline::empty(self.output.clone()));
        }
        sorted.memory.grow(sorted.order.len() * self.structure_bytes_per_row())?;
        let needs_peers = self.calls.iter().any(|(_, call)| positional::needs_peers(call));
        let layout = Layout::new(context, sorted, columns, self.keys.split_at(self.partition.len()), needs_peers)?;
        let prepare = |(symbol, call): &(Symbol, WindowCall)| match &call.function {
            WindowFunction::Aggregate(aggregate) => aggregates::prepare(context, &layout, aggregate, &call.frame),
            WindowFunction::Ordered(how) => ordered::prepare(context, &layout, (call, how), symbol.data_type()),
            _ => positional::prepare(context, &layout, call, symbol.data_type()),
        };
        let (calls, kept) = (self.calls.iter().map(prepare).collect::<Result<Vec<_>>>()?, self.kept.clone());
        let make = move |layout: &Layout, places| layout.results(&kept, &calls, places);
        Ok(gathering(self.output(), layout, |layout| &layout.sorted, make))
    }
}
