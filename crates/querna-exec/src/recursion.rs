//! Recursive CTEs. Each round runs only when the rows of the one before have been read, so a `LIMIT` ends them.

use querna_expr::Symbol;
use querna_plan::{Plan, PlanProperties, SharedId};
use querna_source::{ColumnStatistics, Result};

use crate::context::Context;
use crate::device::Placement;
use crate::keys::{Encoder, Grouper, KeyColumn};
use crate::memory::Reservation;
use crate::pipeline::Pipeline;
use crate::planner::{Planner, Shared};
use crate::spill::{Keeper, Store};

const OPERATOR: &str = "a recursive CTE";

pub(crate) struct Recursion {
    context: Context,
    id: SharedId,
    step: Plan,
    columns: Vec<Symbol>,
    shared: Shared,
    /// Every row so far, if each is to be given once.
    seen: Option<Grouper>,
    memory: Reservation,
}

impl Recursion {
    pub(crate) fn new(
        context: &Context,
        shared: Shared,
        id: SharedId,
        step: &Plan,
        columns: &[Symbol],
        distinct: bool,
    ) -> Result<Self> {
        let keys: Vec<_> = columns
            .iter()
            .map(|symbol| KeyColumn::new(&symbol.data_type().physical(), ColumnStatistics::default()))
            .collect();
        let seen =
            distinct.then(|| Grouper::new(Encoder::new(&keys)?, context.settings().group_hash, 0, 0)).transpose()?;
        let (context, memory) = (context.clone(), context.reserve(OPERATOR));
        Ok(Self { context, id, step: step.clone(), columns: columns.to_vec(), shared, seen, memory })
    }

    /// The rows of this round, and of all that follow from it.
    pub(crate) fn rounds(mut self, round: Pipeline) -> Result<Pipeline> {
        let rows = self.keep_unseen(round)?;
        let this_round = Pipeline::empty(self.columns.clone());
        if rows.rows() == 0 {
            return Ok(this_round);
        }
        self.shared.insert(self.id, rows.clone());
        Ok(this_round.chain(rows.into_pipeline(&self.context)).chain(Pipeline::deferred(
            self.columns.clone(),
            move || {
                let properties = PlanProperties::of(&self.step);
                let mut planner = Planner::new(&self.context, &properties, Placement::default(), None);
                planner.shared.clone_from(&self.shared);
                let next_round = planner.whole(&self.step)?;
                self.rounds(next_round)
            },
        )))
    }

    fn keep_unseen(&mut self, round: Pipeline) -> Result<Store> {
        let Some(seen) = &mut self.seen else { return Store::collect(&self.context, round, OPERATOR) };
        let mut unseen = Keeper::new(&self.context, round.columns.clone(), OPERATOR);
        for batch in crate::Stream::new(self.context.clone(), round, None) {
            let batch = batch?;
            let is_new = seen.first_sightings(&batch.columns, batch.rows)?;
            unseen.push(&batch.filter(&is_new)?)?;
            self.memory.resize(seen.memory_size())?;
        }
        Ok(unseen.finish())
    }
}
