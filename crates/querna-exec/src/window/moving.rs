//! Aggregates that go from each frame to the next: the mode, those of distinct values, and lists.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use hashbrown::HashMap;
use querna_expr::aggregates::Quantile;
use querna_expr::{Aggregate, Batch, Column, gather};
use querna_kernels::reduce::Groups;
use querna_source::{Result, Workers};

use super::Prepared;
use super::frames::Frames;
use super::layout::Layout;
use super::positional::values_at;
use super::sliding::{Ranked, Slider, Slots, Values, pause};
use super::wavelet::Counted;
use crate::aggregate::Calls;
use crate::concat::concat;
use crate::order::key::{TASK_ROWS, cut};

/// The frames of a call, among the rows that it counts. Equal neighbours are one frame.
pub(super) struct Moving<'a> {
    workers: &'a dyn Workers,
    layout: &'a Layout,
    call: &'a Aggregate,
    /// The place of each counted row.
    places: Vec<u32>,
    frames: Vec<Range<usize>>,
    /// For each place, which of `frames` it has.
    numbers: Vec<u32>,
}

impl<'a> Moving<'a> {
    pub fn new(
        workers: &'a dyn Workers,
        layout: &'a Layout,
        call: &'a Aggregate,
        all_frames: &Frames,
        counted: &BooleanBuffer,
    ) -> Result<Self> {
        let (places, counted) = (gather::set_rows(counted), Counted::new(counted));
        let (mut frames, mut numbers) = (Vec::new(), Vec::with_capacity(layout.rows()));
        for stretch in cut(0..layout.rows(), TASK_ROWS) {
            pause(workers)?;
            for frame in all_frames.of(layout, stretch)?.into_iter().map(|frame| counted.ones(frame)) {
                if frames.last() != Some(&frame) {
                    frames.push(frame);
                }
                numbers.push(frames.len() as u32 - 1);
            }
        }
        Ok(Self { workers, layout, call, places, frames, numbers })
    }

    /// The commonest of `column`, and of several the one that comes first.
    pub fn mode(self, column: &ArrayRef) -> Result<Prepared> {
        let values = Values::new(self.workers, std::slice::from_ref(column), &self.places)?;
        let results = self.in_tasks(&|frames| {
            let (mut slider, mut slots) = (Slider::new(self.workers, &values), Slots::default());
            let commonest = frames.iter().map(|frame| {
                slider.move_to(frame, |_, value| slots.set(value.slot, (value.count, Reverse(value.first))))?;
                let (count, Reverse(first)) = slots.greatest();
                Ok((count > 0).then(|| self.places[first as usize] as usize))
            });
            self.held(vec![values_at(column, commonest.collect::<Result<Vec<_>>>()?.into_iter())?])
        })?;
        Ok(self.spread(results))
    }

    /// Runs mergeable `calls` on the `inputs` of the first row of each distinct value.
    pub fn distinct(self, calls: &Calls, inputs: &Batch) -> Result<Prepared> {
        let values = self.values()?;
        let results = self.in_tasks(&|frames| {
            // For each value in the frame, the place of its first row and the frame since which it has been that.
            let (mut slider, mut standing, mut stays) =
                (Slider::new(self.workers, &values), HashMap::new(), Vec::new());
            for (now, frame) in frames.iter().enumerate() {
                slider.move_to(frame, |number, value| {
                    let first = (value.count > 0).then(|| self.places[value.first as usize]);
                    if standing.get(&number).map(|&(place, _)| place) != first {
                        stays.extend(standing.remove(&number).map(|(place, since)| (place, since..now)));
                        standing.extend(first.map(|place| (number, (place, now))));
                    }
                })?;
            }
            stays.extend(standing.into_values().map(|(place, since)| (place, since..frames.len())));
            stays.sort_unstable_by_key(|(place, frames)| (*place, frames.start));
            self.held(over_stays(calls, inputs, stays, frames.len())?)
        })?;
        Ok(self.spread(results))
    }

    /// A quantile of the distinct values of `column`.
    pub fn distinct_quantile(self, quantile: Quantile, column: &ArrayRef) -> Result<Prepared> {
        let values = Values::new(self.workers, std::slice::from_ref(column), &self.places)?;
        let ascending = gather::array(column, &gather::values(&self.places, &values.examples))?;
        let results = self.in_tasks(&|frames| {
            let (mut slider, mut present) = (Slider::new(self.workers, &values), Ranked::default());
            let found = frames.iter().map(|frame| {
                slider.move_to(frame, |number, value| present.set(number, value.count > 0))?;
                Ok(quantile
                    .ranks(present.len() as u64)
                    .and_then(|ranks| ranks.in_rows(|rank| present.nth(rank as usize))))
            });
            self.held(vec![Column::Flat(quantile.results(&ascending, &found.collect::<Result<Vec<_>>>()?)?)])
        })?;
        Ok(self.spread(results))
    }

    /// Runs the aggregate, as on a group, on just those rows of each frame that its result holds.
    pub fn listed(self) -> Result<Prepared> {
        let calls = Calls::of_frames(self.call)?;
        let inputs = self.layout.inputs(self.workers, &calls)?;
        let values = self.call.distinct.then(|| self.values()).transpose()?;
        let results = self.in_tasks(&|frames| {
            let mut slider = values.as_ref().map(|values| Slider::new(self.workers, values));
            let (mut firsts, mut results, mut frames) = (BTreeMap::new(), Vec::new(), frames.iter());
            while frames.len() > 0 {
                let (mut rows, mut groups, mut count) = (Vec::new(), Vec::new(), 0);
                while rows.len() < TASK_ROWS
                    && let Some(frame) = frames.next()
                {
                    if let Some(slider) = &mut slider {
                        slider.move_to(frame, |number, value| match value.count {
                            0 => _ = firsts.remove(&number),
                            _ => _ = firsts.insert(number, self.places[value.first as usize]),
                        })?;
                        rows.extend(firsts.values().copied());
                        rows[groups.len()..].sort_unstable();
                    } else {
                        rows.extend_from_slice(&self.places[frame.clone()]);
                    }
                    groups.resize(rows.len(), count as u32);
                    count += 1;
                }
                pause(self.workers)?;
                let mut states = calls.start()?;
                states.update(&calls, &Groups::Each(groups.into_iter().collect()), count, &inputs.take(&rows)?)?;
                results.extend(self.held(calls.finish(states, count)?)?);
            }
            Ok(results)
        })?;
        Ok(self.spread(results))
    }

    /// As in a group, rows are distinct if they differ in an argument or in what the call orders them by.
    fn values(&self) -> Result<Values> {
        let varying =
            self.call.args.iter().enumerate().filter(|(index, arg)| *index == 0 || arg.as_literal().is_none());
        let keys = varying.map(|(_, arg)| arg).chain(self.call.order.iter().map(|key| &key.expr));
        let columns = keys.map(|key| self.layout.whole(self.workers, key)).collect::<Result<Vec<_>>>()?;
        Values::new(self.workers, &columns, &self.places)
    }

    fn held(&self, columns: Vec<Column>) -> Result<Vec<Column>> {
        self.layout.sorted.memory.hold(&columns)?;
        Ok(columns)
    }

    /// The result of each frame. A task starts by filling its first frame, so it goes on until it has moved as far.
    fn in_tasks(&self, task: &Task) -> Result<Column> {
        let (mut last, mut moved) = (0..0, 0);
        let tasks = self.frames.split_inclusive(|frame| {
            moved += frame.start.abs_diff(last.start) + frame.end.abs_diff(last.end);
            last = frame.clone();
            moved >= TASK_ROWS.max(2 * frame.len()) && std::mem::take(&mut moved) > 0
        });
        let workers = self.workers.unless_few(self.layout.rows(), TASK_ROWS);
        let results = workers.map(tasks, task)?;
        let results: Vec<_> = results.iter().flatten().collect();
        let data_type = results.first().map_or_else(|| self.call.data_type.physical(), |some| some.data_type().clone());
        concat(workers, &data_type, &results)
    }

    fn spread(self, results: Column) -> Prepared {
        let numbers = self.numbers;
        Box::new(move |_, places| Ok(results.take(&numbers[places])?))
    }
}

/// The results of `frame_count` frames, given each row of `inputs` and the frames that it stays in.
///
/// This is a segment tree upside down: a row goes to the few nodes that cover its frames, and each node then passes
/// its state on to its two children.
fn over_stays(
    calls: &Calls,
    inputs: &Batch,
    mut stays: Vec<(u32, Range<usize>)>,
    frame_count: usize,
) -> Result<Vec<Column>> {
    let mut levels = Vec::new();
    while !stays.is_empty() {
        let (mut rows, mut nodes) = (Vec::new(), Vec::new());
        stays.retain(|(_, stay)| !stay.is_empty());
        for (row, stay) in &mut stays {
            let odd_ends = [(stay.start % 2 == 1).then_some(stay.start), (stay.end % 2 == 1).then(|| stay.end - 1)];
            for node in odd_ends.into_iter().flatten() {
                rows.push(*row);
                nodes.push(node as u32);
            }
            *stay = stay.start.div_ceil(2)..stay.end / 2;
        }
        levels.push((rows, nodes));
    }
    let mut states = calls.start()?;
    for (height, (rows, nodes)) in levels.into_iter().enumerate().rev() {
        let width = frame_count.div_ceil(1 << height);
        let parents = states.take(width.div_ceil(2))?;
        let inherited = parents.take(&Vec::from_iter((0..width as u32).map(|node| node / 2)))?;
        states.merge(&Groups::Each((0..width as u32).collect()), width, &inherited)?;
        states.update(calls, &Groups::Each(nodes), width, &inputs.take(&rows)?)?;
    }
    calls.finish(states, frame_count)
}

/// Gives the results of some frames, in one or more stretches.
type Task<'a> = dyn Fn(&[Range<usize>]) -> Result<Vec<Column>> + Sync + 'a;
