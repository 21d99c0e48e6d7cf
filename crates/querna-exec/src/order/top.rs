//! The first rows of an order, without sorting the others.
//!
//! Each thread keeps its best rows so far. The last of them is a bound, and a row that does not come before it is
//! dropped by a vectorised test before anything is copied.

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use querna_expr::{Batch, Column, Expr, Predicate, Scalar, Symbol};
use querna_source::{Result, Serial};

use super::{Key, Sorted, permutation};
use crate::concat::concat_batches;
use crate::context::Context;
use crate::cutoff::{Cutoff, precedes};
use crate::memory::{Reservation, columns_bytes};
use crate::pipeline::{Consumer, Pipeline, Run};
use crate::spill::compact;

/// Trimming costs about as much as sorting this many rows, however few there are. Measured on the first 10 of 6 million
/// rows: 2.8 ms, against 3.3 ms with 1 and 6.4 ms with 4,096.
const LEAST_SURPLUS: usize = 256;

/// The first `limit` rows, which is at least one.
pub(super) fn first_rows(
    context: &Context,
    input: Pipeline,
    keys: &[Key],
    limit: usize,
    cutoff: Option<Cutoff>,
) -> Run<Sorted> {
    // Morsels come in any order, so their number breaks ties. Within one, rows come in the input's order.
    let keys = [keys, &[Key { position: input.columns.len(), options: SortOptions::default() }]].concat();
    let columns = [&input.columns[..], &[Symbol::new("morsel", DataType::Int64)]].concat();
    input.feed(context, TopRows { context: context.clone(), columns, keys, limit, cutoff })
}

struct TopRows {
    context: Context,
    /// The input's, and then the number of the morsel.
    columns: Vec<Symbol>,
    keys: Vec<Key>,
    limit: usize,
    cutoff: Option<Cutoff>,
}

/// One thread's best rows so far.
struct Best {
    batches: Vec<Batch>,
    rows: usize,
    bound: Option<Predicate>,
    memory: Reservation,
}

impl Consumer for TopRows {
    type Local = Best;
    type Output = Sorted;

    fn start(&self) -> Result<Best> {
        Ok(Best { batches: Vec::new(), rows: 0, bound: None, memory: self.context.reserve("a sort") })
    }

    fn consume(&self, best: &mut Best, morsel: usize, mut batch: Batch) -> Result<()> {
        batch.columns.push(Column::Constant { value: Scalar::from(morsel as i64), rows: batch.rows });
        if let Some(bound) = &mut best.bound {
            let better = bound.test(&batch)?;
            if better.count_set_bits() == 0 {
                return Ok(());
            }
            // A few rows would otherwise keep the text of the whole batch.
            batch = compact(batch.filter(&better)?);
        }
        best.rows += batch.rows;
        best.batches.push(batch);
        if best.rows >= self.limit + self.limit.max(LEAST_SURPLUS) { self.trim(best) } else { Ok(()) }
    }

    fn finish(&self, locals: Vec<Best>) -> Result<Sorted> {
        let batches = locals.into_iter().flat_map(|best| best.batches).collect();
        let mut sorted = Sorted::new(&self.context, batches, &self.keys, self.context.reserve("a sort"))?;
        sorted.order.truncate(self.limit);
        Ok(sorted)
    }
}

impl TopRows {
    fn trim(&self, best: &mut Best) -> Result<()> {
        let all = concat_batches(&Serial, &best.batches)?;
        let first = compact(all.take(&permutation::of(&Serial, &all, &self.keys)?[..self.limit])?);
        let last = first.slice(self.limit - 1, 1);
        let value_of = |key: &Key| Result::<_>::Ok(Scalar::at(&last.columns[key.position].to_array()?, 0));
        let before = self.keys.iter().rev().try_fold(None, |on_tie, key| {
            let column = Expr::column(&self.columns[key.position]);
            Result::<_>::Ok(Some(precedes(column, value_of(key)?, key.options, on_tie)))
        })?;
        best.bound = Some(Predicate::new(&before.unwrap_or_else(|| Expr::literal(false)), &self.columns)?);
        if let Some(cutoff) = &self.cutoff {
            cutoff.tighten(value_of(&self.keys[0])?)?;
        }
        best.memory.resize(columns_bytes(&first.columns))?;
        (best.batches, best.rows) = (vec![first], self.limit);
        Ok(())
    }
}
