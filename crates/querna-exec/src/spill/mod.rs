//! Work that does not fit in memory.
//!
//! A blocking operator first puts its input in a [`Store`]. If all of it stayed in memory, the operator runs as usual.
//! If not, the rows are divided on disk into parts that can be handled one at a time, each on all threads, by the same
//! code. A part that is still too large is divided again.

mod file;
mod ordered;
mod store;
mod table;

use querna_expr::{Batch, Evaluator, Expr};
use querna_kernels::murmur3::Variant;
use querna_source::Result;

pub(crate) use self::file::{SpillFile, Spilled, compact};
pub(crate) use self::ordered::Ranges;
pub(crate) use self::store::{Keeper, Store};
pub(crate) use self::table::Table;
use crate::context::Context;
use crate::keys::ByteLayout;

/// Dividing by hash again after this many rounds would only copy a key that has most of the rows.
pub(crate) const MOST_ROUNDS: u32 = 3;

/// Divides rows so that those with equal `keys` meet in one part. Each round divides differently.
pub(crate) fn divide_by_hash(
    context: &Context,
    rows: Store,
    keys: &[Expr],
    parts: usize,
    round: u32,
) -> Result<Vec<Store>> {
    let evaluator = Evaluator::new(keys, &rows.columns)?;
    let layout = ByteLayout::new(&keys.iter().map(|key| key.data_type.physical()).collect::<Vec<_>>())?;
    rows.divide(context, parts, |batch| {
        let keys = layout.encode(&evaluate(&evaluator, batch)?)?;
        // Seed 0 is for the tables that the parts then go into.
        let hashes = keys.seeded_hashes(0..batch.rows, Variant::Standard, round + 1);
        Ok(hashes.into_iter().map(|hash| hash as usize % parts).collect())
    })
}

fn evaluate(evaluator: &Evaluator, batch: &Batch) -> Result<Vec<arrow::array::ArrayRef>> {
    Ok(evaluator.clone().evaluate(batch)?.iter().map(|column| column.to_array()).collect::<Result<_, _>>()?)
}
