//! Recursive CTEs. Each round runs only when the rows of the one before have been read, so a `LIMIT` ends them.

use querna_expr::Symbol;
use querna_source::{ColumnStatistics, Result};

use crate::context::Context;
use crate::keys::{Encoder, Grouper, KeyColumn};
use crate::memory::Reservation;
use crate::pipeline::{BatchStream, Consumer, Pipeline};
use crate::spill::{Store, StoreBuilder};

const OPERATOR: &str = "a recursive CTE";

/// Gives the round that follows from these rows.
pub(crate) type NextRound = Box<dyn FnMut(&Context, Store) -> Result<Pipeline> + Send>;

/// The rows of all rounds. With `distinct`, each is given once.
pub(crate) fn recursion(
    context: &Context,
    columns: Vec<Symbol>,
    distinct: bool,
    first_round: Pipeline,
    next_round: NextRound,
) -> Result<Pipeline> {
    let key = |symbol: &Symbol| KeyColumn::new(&symbol.data_type().physical(), ColumnStatistics::default());
    let keys: Vec<_> = columns.iter().map(key).collect();
    let seen = distinct.then(|| Grouper::new(Encoder::new(&keys, context.settings().group_hash)?, 0, 0)).transpose()?;
    let (context, memory) = (context.clone(), context.reserve(OPERATOR));
    let recursion = Recursion { context, columns: columns.clone(), next_round, seen, memory };
    Ok(Pipeline::deferred(columns, || recursion.rounds(first_round)))
}

struct Recursion {
    context: Context,
    columns: Vec<Symbol>,
    next_round: NextRound,
    /// Every row so far, if each is to be given once.
    seen: Option<Grouper>,
    memory: Reservation,
}

impl Recursion {
    /// The rows of this round, and of all that follow from it.
    fn rounds(mut self, round: Pipeline) -> Result<Pipeline> {
        let (rows, columns) = (self.keep_unseen(round)?, self.columns.clone());
        if rows.rows() == 0 {
            return Ok(Pipeline::empty(columns));
        }
        let this_round = Pipeline::empty(columns.clone()).beside(rows.clone().into_pipeline(&self.context));
        Ok(this_round.chain(Pipeline::deferred(columns, move || {
            let round = (self.next_round)(&self.context, rows)?;
            self.rounds(round)
        })))
    }

    fn keep_unseen(&mut self, round: Pipeline) -> Result<Store> {
        let Some(seen) = &mut self.seen else { return Store::collect(&self.context, round, OPERATOR) };
        let builder = StoreBuilder::new(&self.context, round.columns.clone(), OPERATOR);
        let mut unseen = builder.start()?;
        for batch in BatchStream::new(&self.context, round, None) {
            let batch = batch?;
            // The keys are copied whenever they outgrow their buffer.
            self.memory.resize(2 * seen.memory_size() + seen.growth_bytes(batch.rows))?;
            let is_new = seen.first_sightings(&batch.columns, batch.rows)?;
            builder.consume(&mut unseen, 0, batch.filter(&is_new)?)?;
            self.memory.resize(seen.memory_size())?;
        }
        builder.finish(vec![unseen])
    }
}
