//! Aggregates over frames. The kind of a call's state chooses the method.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use querna_expr::aggregates::{Pick, Shortcut, State};
use querna_expr::{Aggregate, Batch, Column, Expr, SortKey, Symbol, Type, gather, stop};
use querna_kernels::reduce::Groups;
use querna_plan::Frame;
use querna_source::{Error, Result, Serial, Workers};

use super::frames::Frames;
use super::layout::Layout;
use super::moving::Moving;
use super::{Prepared, holistic};
use crate::aggregate::{Calls, SegmentTree};
use crate::concat::concat;
use crate::order::key::{Key, TASK_ROWS};
use crate::order::permutation;

pub(super) fn prepare(workers: &dyn Workers, layout: &Layout, call: &Aggregate, frame: &Frame) -> Result<Prepared> {
    let over = Over { workers, layout, call, frames: Frames::new(workers, layout, frame)? };
    let is_distinct = call.drops_repeats();
    match call.state()? {
        _ if is_distinct && over.frames.has_exclusion() => over.one_by_one(),
        State::Mergeable(_) if is_distinct && call.traits().counts_rows => {
            let counted = over.counted()?;
            holistic::count_distinct(workers, &layout.whole(workers, &call.args[0])?, over.frames, &counted)
        }
        State::Mergeable(_) => {
            let calls = Calls::of_frames(&Aggregate { distinct: false, ..call.clone() })?;
            let inputs = layout.inputs(workers, &calls)?;
            over.merged(calls, inputs, is_distinct)
        }
        // A row that comes again cannot be the first.
        State::OneRow { value, order, pick } => over.picked(&value, &order, pick, is_distinct && pick == Pick::Last),
        State::AllRows { value, order, function } => {
            let counted = over.counted()?;
            let values = || layout.whole(workers, &value);
            match function.shortcut().filter(|_| order.is_empty()) {
                Some(Shortcut::Quantile(quantile)) if is_distinct => {
                    over.moving(&counted)?.distinct_quantile(quantile, &values()?)
                }
                Some(Shortcut::Quantile(quantile)) => {
                    holistic::quantile(workers, quantile, &values()?, over.frames, &counted)
                }
                _ if over.frames.has_exclusion() => over.one_by_one(),
                Some(Shortcut::Mode) if !is_distinct => over.moving(&counted)?.mode(&values()?),
                _ => over.moving(&counted)?.listed(),
            }
        }
    }
}

/// The call that finds the first or the last of some `keys`.
pub(super) fn extreme_key(keys: Type, pick: Pick) -> Result<Calls> {
    let name = if pick == Pick::Last { "max" } else { "min" };
    let call = Aggregate::call(name, vec![Expr::column(&Symbol::new("key", keys))])?;
    Calls::of_frames(&call.ok_or_else(|| Error::internal(format!("no aggregate is named {name}")))?)
}

/// A call, and its frames.
struct Over<'a> {
    workers: &'a dyn Workers,
    layout: &'a Layout,
    call: &'a Aggregate,
    frames: Frames,
}

impl<'a> Over<'a> {
    /// The places that the call does not skip.
    fn counted(&self) -> Result<BooleanBuffer> {
        let whole = |expr| self.layout.whole(self.workers, expr);
        let mut counted = BooleanBuffer::new_set(self.layout.rows());
        let mut required = self.call.required().map(whole).collect::<Result<Vec<_>>>()?;
        if let Some(filter) = self.call.filter.as_ref().map(whole).transpose()? {
            counted = filter.as_boolean().values().clone();
            required.push(filter);
        }
        Ok(required.iter().filter_map(Array::logical_nulls).fold(counted, |counted, nulls| &counted & nulls.inner()))
    }

    fn moving(&self, counted: &BooleanBuffer) -> Result<Moving<'a>> {
        Moving::new(self.workers, self.layout, self.call, &self.frames, counted)
    }

    /// Runs `calls` on the `inputs` of each frame, or of the first row of each distinct value in it.
    fn merged(self, calls: Calls, inputs: Batch, is_distinct: bool) -> Result<Prepared> {
        if is_distinct {
            return self.moving(&self.counted()?)?.distinct(&calls, &inputs);
        }
        let (tree, frames) = (SegmentTree::of_rows(self.workers, &calls, inputs)?, self.frames);
        tree.upper_levels().iter().try_for_each(|level| self.layout.sorted.memory.hold(&level.columns))?;
        Ok(Box::new(move |layout, places| {
            let (frame_count, mut states) = (places.len(), calls.start()?);
            if frames.has_exclusion() {
                let parts = frames.parts(layout, places)?;
                let nth_parts = |nth: usize| (0..).zip(parts.iter().map(|parts| parts[nth].clone())).collect();
                (0..3).try_for_each(|nth| tree.add(&calls, &mut states, frame_count, nth_parts(nth)))?;
            } else {
                tree.add(&calls, &mut states, frame_count, (0..).zip(frames.of(layout, places)?).collect())?;
            }
            Ok(calls.finish(states, frame_count)?.remove(0))
        }))
    }

    /// Runs the call on the rows of each frame as on a group.
    fn one_by_one(self) -> Result<Prepared> {
        let calls = Calls::of_frames(self.call)?;
        let (inputs, frames) = (self.layout.inputs(self.workers, &calls)?, self.frames);
        Ok(Box::new(move |layout, places| {
            let (mut frames, mut results) = (frames.parts(layout, places)?.into_iter(), Vec::new());
            while frames.len() > 0 {
                stop::checkpoint();
                let (mut rows, mut groups, mut count) = (Vec::new(), Vec::new(), 0);
                while rows.len() < TASK_ROWS
                    && let Some(parts) = frames.next()
                {
                    rows.extend(parts.into_iter().flatten().map(|place| place as u32));
                    groups.resize(rows.len(), count as u32);
                    count += 1;
                }
                let mut states = calls.start()?;
                states.update(&calls, &Groups::Each(groups), count, &inputs.take(&rows)?)?;
                results.extend(calls.finish(states, count)?);
            }
            concat(&Serial, results[0].data_type(), &results.iter().collect::<Vec<_>>())
        }))
    }

    /// Ranks the rows in the call's order, and takes `value` from each frame's least or greatest rank.
    fn picked(self, value: &Expr, order: &[SortKey], pick: Pick, is_distinct: bool) -> Result<Prepared> {
        let (values, by_rank) = (self.layout.whole(self.workers, value)?, self.layout.places_in(self.workers, order)?);
        let mut ranks = vec![0; by_rank.len()];
        by_rank.iter().zip(0..).for_each(|(&place, rank)| ranks[place as usize] = rank);
        let ranks: ArrayRef = Arc::new(UInt32Array::new(ranks.into(), Some(self.counted()?.into())));
        let inputs = Batch::new(vec![Column::Flat(ranks)], by_rank.len());
        let ranked = gather::array(&values, &by_rank)?;
        let rank_of = self.merged(extreme_key(Type::UInt32, pick)?, inputs, is_distinct)?;
        Ok(Box::new(move |layout, places| {
            Ok(Column::Flat(take(&ranked, &rank_of(layout, places)?.to_array()?, None)?))
        }))
    }
}

impl Layout {
    /// All places in this order, and otherwise in their own.
    pub(super) fn places_in(&self, workers: &dyn Workers, order: &[SortKey]) -> Result<Vec<u32>> {
        if order.is_empty() {
            return Ok((0..self.rows() as u32).collect());
        }
        let columns = order.iter().map(|key| self.whole(workers, &key.expr).map(Column::Flat));
        let table = Batch::new(columns.collect::<Result<_>>()?, self.rows());
        let keys = order.iter().enumerate().map(|(position, key)| Key { position, options: key.options() });
        permutation::of(workers, &table, &keys.collect::<Vec<_>>())
    }

    /// What `calls` read, at every place.
    pub(super) fn inputs(&self, workers: &dyn Workers, calls: &Calls) -> Result<Batch> {
        let columns = calls.inputs().iter().map(|input| self.whole(workers, input).map(Column::Flat));
        Ok(Batch::new(columns.collect::<Result<_>>()?, self.rows()))
    }
}
