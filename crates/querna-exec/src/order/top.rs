//! The first rows of an order, without sorting the others.
//!
//! Each thread keeps its best rows so far. The last of them is a bound, and a row that does not come before it is
//! dropped by a vectorised test before anything is copied.

use arrow::compute::SortOptions;
use querna_expr::{Batch, Column, Comparison, Expr, Op, Predicate, Scalar, Symbol};
use querna_plan::{Result, Serial};

use super::{Key, Sorted, permutation};
use crate::concat::concat_batches;
use crate::context::Context;
use crate::memory::{Reservation, columns_bytes};
use crate::pipeline::Pipeline;
use crate::spill::compact;

/// Trimming costs about as much as sorting this many rows, however few there are.
const LEAST_SURPLUS: usize = 256;

/// The first `limit` rows, which is at least one.
pub(super) fn first_rows(context: &Context, input: Pipeline, keys: &[Key], limit: usize) -> Result<Sorted> {
    let columns = input.columns.clone();
    let start = || {
        Ok(Best {
            columns: &columns,
            keys,
            limit,
            batches: Vec::new(),
            rows: 0,
            bound: None,
            memory: context.reserve("a sort"),
        })
    };
    let batches = input.drive(context, start, Best::add)?.into_iter().flat_map(|best| best.batches).collect();
    // Threads hold their rows in the input's order, and the number of the piece orders those of different threads.
    let by_piece = Key { position: columns.len(), options: SortOptions::default() };
    let mut sorted = Sorted::new(context, batches, &[keys, &[by_piece]].concat(), context.reserve("a sort"))?;
    sorted.order.truncate(limit);
    Ok(sorted)
}

struct Best<'a> {
    columns: &'a [Symbol],
    keys: &'a [Key],
    limit: usize,
    /// With the number of the input's piece as one more column.
    batches: Vec<Batch>,
    rows: usize,
    bound: Option<Predicate>,
    memory: Reservation,
}

impl Best<'_> {
    fn add(&mut self, piece: usize, mut batch: Batch) -> Result<()> {
        if let Some(bound) = &mut self.bound {
            let better = bound.test(&batch)?;
            if better.count_set_bits() == 0 {
                return Ok(());
            }
            // A few rows would otherwise keep the text of the whole batch.
            batch = compact(batch.filter(&better)?);
        }
        batch.columns.push(Column::Constant { value: Scalar::from(piece as i64), rows: batch.rows });
        self.rows += batch.rows;
        self.batches.push(batch);
        if self.rows >= self.limit + self.limit.max(LEAST_SURPLUS) { self.trim() } else { Ok(()) }
    }

    fn trim(&mut self) -> Result<()> {
        let all = concat_batches(&Serial, &self.batches)?;
        let best = compact(all.take(&permutation::of(&Serial, &all, self.keys)?[..self.limit])?);
        let last = best.slice(self.limit - 1, 1);
        let before = self.keys.iter().rev().try_fold(None, |on_tie, key| {
            let value = Scalar::at(&last.columns[key.position].to_array()?, 0);
            Result::<_>::Ok(Some(precedes(Expr::column(&self.columns[key.position]), value, key.options, on_tie)))
        })?;
        self.bound = Some(Predicate::new(&before.unwrap_or_else(|| Expr::literal(false)), self.columns)?);
        self.memory.resize(columns_bytes(&best.columns))?;
        (self.batches, self.rows) = (vec![best], self.limit);
        Ok(())
    }
}

/// Whether `key` comes before `bound`, or equals it and `on_tie` holds.
fn precedes(key: Expr, bound: Scalar, options: SortOptions, on_tie: Option<Expr>) -> Expr {
    let is_null = Expr::boolean(Op::IsNull, vec![key.clone()]);
    let compare = |comparison| Expr::boolean(Op::Compare(comparison), vec![key.clone(), Expr::literal(bound.clone())]);
    let (value_precedes, ties) = if bound.is_null() {
        ((!options.nulls_first).then(|| Expr::boolean(Op::Not, vec![is_null.clone()])), is_null.clone())
    } else {
        (
            Some(compare(if options.descending { Comparison::Greater } else { Comparison::Less })),
            compare(Comparison::Equal),
        )
    };
    let null_precedes = (options.nulls_first && !bound.is_null()).then_some(is_null);
    Expr::any([value_precedes, null_precedes, on_tie.map(|on_tie| Expr::all([ties, on_tie]))].into_iter().flatten())
}
