//! The first rows of an order, without sorting the others.
//!
//! Each thread keeps its best rows so far. The last of them is a bound, and a row that does not come before it is
//! dropped by a vectorised test before anything is copied. A thread whose rows outgrow its memory hands them to a store,
//! which may spill, and goes on with the bound that it has.

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use querna_expr::{Batch, Column, Expr, Predicate, Scalar, Symbol};
use querna_source::{Result, Serial};

use super::key::Key;
use super::permutation;
use crate::concat::concat_batches;
use crate::context::Context;
use crate::cutoff::{Cutoff, precedes};
use crate::memory::{Reservation, columns_bytes, compact};
use crate::pipeline::{Consumer, Pipeline, Run, fitting_slices};
use crate::spill::{LocalStore, Store, StoreBuilder};

const OPERATOR: &str = "a sort";
/// Trimming costs about as much as sorting this many rows, however few there are. Measured on the first 10 of 6 million
/// rows: 2.8 ms, against 3.3 ms with 1 and 6.4 ms with 4,096.
const LEAST_SURPLUS: usize = 256;

/// Gives at least the first `limit` rows, which is at least one. They have one more column, which is added to `keys`.
pub(super) fn candidates(
    context: &Context,
    input: Pipeline,
    keys: &mut Vec<Key>,
    limit: usize,
    cutoff: Option<Cutoff>,
) -> Run<Store> {
    // Morsels come in any order, so their number breaks ties. Within one, rows come in the input's order.
    keys.push(Key { position: input.columns.len(), options: SortOptions::default() });
    let columns = [&input.columns[..], &[Symbol::new("morsel", DataType::Int64)]].concat();
    let store = StoreBuilder::new(context, columns.clone(), OPERATOR);
    input.feed(context, TopRows { context: context.clone(), columns, keys: keys.clone(), limit, cutoff, store })
}

struct TopRows {
    context: Context,
    /// The input's, and then the number of the morsel.
    columns: Vec<Symbol>,
    keys: Vec<Key>,
    limit: usize,
    cutoff: Option<Cutoff>,
    store: StoreBuilder,
}

/// One thread's best rows so far.
struct LocalTop {
    batches: Vec<Batch>,
    rows: usize,
    bytes: usize,
    bound: Option<Predicate>,
    memory: Reservation,
    stored: LocalStore,
}

impl Consumer for TopRows {
    type Local = LocalTop;
    type Output = Store;

    fn start(&self) -> Result<LocalTop> {
        let memory = self.context.reserve(OPERATOR).part(self.context.threads());
        Ok(LocalTop { batches: Vec::new(), rows: 0, bytes: 0, bound: None, memory, stored: self.store.start()? })
    }

    fn consume(&self, local: &mut LocalTop, morsel: usize, mut batch: Batch) -> Result<()> {
        batch.columns.push(Column::Constant { value: Scalar::from(morsel as i64), rows: batch.rows });
        if let Some(bound) = &mut local.bound {
            let better = bound.test(&batch)?;
            if better.count_set_bits() == 0 {
                return Ok(());
            }
            batch = batch.filter(&better)?;
        }
        local.rows += batch.rows;
        if local.rows >= self.limit + self.limit.max(LEAST_SURPLUS) {
            local.batches.push(batch);
            return self.trim(local);
        }
        // A few rows would otherwise keep the text of the whole batch.
        let batch = compact(batch);
        local.bytes += columns_bytes(&batch.columns);
        local.batches.push(batch);
        if local.memory.try_resize(local.bytes) {
            Ok(())
        } else if local.rows >= self.limit {
            self.trim(local)
        } else {
            self.hand_over(local)
        }
    }

    fn finish(&self, locals: Vec<LocalTop>) -> Result<Store> {
        let stored = locals.into_iter().map(|mut local| self.hand_over(&mut local).map(|()| local.stored));
        self.store.finish(stored.collect::<Result<_>>()?)
    }
}

impl TopRows {
    /// Keeps the first `limit` rows, of at least as many.
    fn trim(&self, local: &mut LocalTop) -> Result<()> {
        let all = concat_batches(&Serial, &std::mem::take(&mut local.batches))?;
        let order = permutation::of(&Serial, &all, &self.keys)?;
        let first = &order[..self.limit];
        self.tighten(local, &compact(all.take(&first[self.limit - 1..])?))?;

        let best = compact(all.take(first)?);
        (local.rows, local.bytes) = (self.limit, columns_bytes(&best.columns));
        local.batches.push(best);
        // With little room left, each batch would bring another trim.
        let leaves_room = local.bytes + local.bytes / 2 <= local.memory.share();
        if leaves_room && local.memory.try_resize(local.bytes) { Ok(()) } else { self.hand_over(local) }
    }

    /// From now on only rows that come before `last` are of use.
    fn tighten(&self, local: &mut LocalTop, last: &Batch) -> Result<()> {
        let value_of = |key: &Key| Result::<_>::Ok(Scalar::at(&last.columns[key.position].to_array()?, 0));
        let mut before = None;
        for key in self.keys.iter().rev() {
            let column = Expr::column(&self.columns[key.position]);
            before = Some(precedes(column, value_of(key)?, key.options, before));
        }
        local.bound = Some(Predicate::new(&before.unwrap_or_else(|| Expr::literal(false)), &self.columns)?);
        match &self.cutoff {
            Some(cutoff) => cutoff.tighten(value_of(&self.keys[0])?),
            None => Ok(()),
        }
    }

    fn hand_over(&self, local: &mut LocalTop) -> Result<()> {
        (local.rows, local.bytes) = (0, 0);
        local.memory.clear();
        for batch in std::mem::take(&mut local.batches).into_iter().flat_map(fitting_slices) {
            // The rows carry their own morsels.
            self.store.consume(&mut local.stored, 0, batch)?;
        }
        Ok(())
    }
}
