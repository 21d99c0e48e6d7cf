//! The hash join, of every kind. With no keys every row is a candidate for every other, unless inequalities narrow them.

mod build;
mod directory;
mod divided;
pub(crate) mod nearest;
mod probe;
mod ranges;
mod tail;

use std::sync::Arc;

use querna_source::Result;

use self::build::{JoinTable, index_bytes};
use crate::context::Context;
use crate::key_filter::BuildKeys;
use crate::physical::HashJoin;
use crate::pipeline::{ExpandWeights, Pipeline, Run};
use crate::spill::Store;

/// A join's right side, once it has ended.
pub(crate) enum BuildSide {
    /// It has no rows, and so the join has none.
    Empty,
    Indexed(Box<JoinTable>),
    Spilled(Store),
}

pub(crate) fn build(context: &Context, join: Arc<HashJoin>, right: Pipeline) -> Run<BuildSide> {
    let (rows, context) = (Store::collecting(context, right, "a join"), context.clone());
    rows.then(move |rows| {
        if rows.rows() == 0 && join.drops_unpaired_left() {
            return Ok(BuildSide::Empty);
        }
        let memory = if rows.is_spilled() { None } else { rows.try_reserve_work(index_bytes(&join, &rows))? };
        Ok(match memory {
            Some(memory) => BuildSide::Indexed(Box::new(JoinTable::build(&context, (*join).clone(), rows, memory)?)),
            None => BuildSide::Spilled(rows),
        })
    })
}

impl BuildSide {
    /// What it has of one key, if that pays as a filter for the left side.
    pub(crate) fn keys(&self, key: usize) -> Option<BuildKeys> {
        match self {
            Self::Indexed(table) => table.filters[key].clone(),
            Self::Empty | Self::Spilled(_) => None,
        }
    }

    /// The join's rows.
    pub(crate) fn probe(self, context: &Context, join: &HashJoin, left: Pipeline) -> Result<Pipeline> {
        match self {
            Self::Empty => Ok(Pipeline::empty(join.output())),
            Self::Indexed(table) => tail::probe_all(context, *table, left),
            Self::Spilled(right) => {
                // The left side goes to disk too, where rows have no weights.
                let columns = left.columns.clone();
                let left = left.then(columns, ExpandWeights::new(context.settings().batch_rows));
                let (context, join) = (context.clone(), join.clone());
                Ok(Pipeline::deferred(join.output(), move || divided::join(&context, join, left, right)))
            }
        }
    }
}
