//! A segment tree of states: any mergeable aggregate over any ranges of rows, such as the frames of a window.
//!
//! Each level holds a state for every [`FANOUT`] of the level below. Rows 5 to 1,000 are then rows 5 to 16, the states
//! of the first level that cover 16 to 992, and rows 992 to 1,000. All of it is done a batch of ranges at a time, by
//! the same `update` and `merge` as in a group-by. Nothing is subtracted, so sums of floats do not drift.

use std::ops::Range;

use querna_expr::Batch;
use querna_kernels::reduce::Groups;
use querna_source::{Result, Serial, Workers};

use super::calls::{Calls, States};
use super::overlaps::Overlaps;

/// The longest run that adds floats from left to right, and DuckDB's own choice.
const FANOUT: usize = 16;
/// A range shorter than this is read as it is. Any other holds a whole node of the next level.
const LONG: usize = 2 * FANOUT;
/// The nodes that one task makes.
const TASK_NODES: usize = 1 << 11;

/// Some rows or nodes, and the group to add them to.
pub(crate) type Part = (u32, Range<usize>);

pub(crate) struct SegmentTree {
    levels: Vec<Batch>,
    /// Whether the first level is of the calls' inputs. All others are of states.
    has_rows: bool,
}

impl SegmentTree {
    pub(crate) fn of_rows(workers: &dyn Workers, calls: &Calls, rows: Batch) -> Result<Self> {
        Self { levels: vec![rows], has_rows: true }.grow(workers, calls)
    }

    /// A tree whose leaves are states that [`States::take`] gave.
    pub(crate) fn of_states(calls: &Calls, states: Batch) -> Result<Self> {
        Self { levels: vec![states], has_rows: false }.grow(&Serial, calls)
    }

    /// The levels that it added to its leaves.
    pub(crate) fn upper_levels(&self) -> &[Batch] {
        &self.levels[1..]
    }

    fn grow(mut self, workers: &dyn Workers, calls: &Calls) -> Result<Self> {
        while let Some(top) = self.levels.last().filter(|top| top.rows >= LONG) {
            let (parents, height) = (top.rows / FANOUT, self.levels.len() - 1);
            let firsts = (0..parents).step_by(TASK_NODES);
            let stretches = workers.unless_few(parents, TASK_NODES).map(firsts.clone(), |first| {
                let (count, mut states) = (TASK_NODES.min(parents - first), calls.start()?);
                let children = (first..first + count).map(|parent| parent * FANOUT..(parent + 1) * FANOUT);
                self.add_nodes(calls, (&mut states, count), height, Groups::Runs, (0..).zip(children).collect())?;
                states.take(count)
            })?;
            // States of one accumulator may differ in type, so they are merged and not concatenated.
            let mut states = calls.start()?;
            for (first, stretch) in firsts.zip(stretches) {
                states.merge(&Groups::Strips(vec![(first as u32, 0..stretch.rows)]), parents, &stretch)?;
            }
            self.levels.push(states.take(parents)?);
        }
        Ok(self)
    }

    /// Adds the leaves of each part to its group, from left to right.
    pub(crate) fn add(&self, calls: &Calls, states: &mut States, group_count: usize, parts: Vec<Part>) -> Result<()> {
        let Overlaps { apart, places, leaves, cores, scans, groups, heads, tails } = Overlaps::among(&parts, LONG);
        self.add_apart(calls, states, group_count, apart)?;
        if groups.is_empty() {
            return Ok(());
        }
        let mut shared = calls.start()?;
        self.add_nodes(calls, (&mut shared, places), 0, Groups::Strips, leaves)?;
        self.add_apart(calls, &mut shared, places, cores)?;
        shared.scan(&scans, places)?;
        let (shared, groups) = (shared.take(places)?, Groups::Each(groups));
        [heads, tails].iter().try_for_each(|sides| states.merge(&groups, group_count, &shared.take(sides)?))
    }

    /// Going up, a range sheds the nodes at either end whose parent would reach beyond it.
    fn add_apart(&self, calls: &Calls, states: &mut States, group_count: usize, mut parts: Vec<Part>) -> Result<()> {
        let mut right_ends = Vec::new();
        for height in 0..self.levels.len() {
            let (mut parents, mut right) = (Vec::new(), Vec::new());
            for (group, nodes) in parts.iter_mut().filter(|(_, nodes)| nodes.len() >= LONG) {
                let above = nodes.start.div_ceil(FANOUT)..nodes.end / FANOUT;
                right.push((*group, above.end * FANOUT..nodes.end));
                nodes.end = above.start * FANOUT;
                parents.push((*group, above));
            }
            self.add_nodes(calls, (states, group_count), height, Groups::Runs, std::mem::replace(&mut parts, parents))?;
            right_ends.push(right);
        }
        let mut going_down = right_ends.into_iter().enumerate().rev();
        going_down
            .try_for_each(|(height, right)| self.add_nodes(calls, (states, group_count), height, Groups::Runs, right))
    }

    fn add_nodes(
        &self,
        calls: &Calls,
        (states, group_count): (&mut States, usize),
        height: usize,
        as_groups: fn(Vec<Part>) -> Groups,
        mut runs: Vec<Part>,
    ) -> Result<()> {
        runs.retain(|(_, nodes)| !nodes.is_empty());
        if runs.is_empty() {
            return Ok(());
        }
        let nodes = just_these(&self.levels[height], &mut runs)?;
        match self.has_rows && height == 0 {
            true => states.update(calls, &as_groups(runs), group_count, &nodes),
            false => states.merge(&as_groups(runs), group_count, &nodes),
        }
    }
}

/// Not many more rows of `level` than `runs` read, since a state may look at all that it is given. Renumbers the runs.
fn just_these(level: &Batch, runs: &mut [Part]) -> Result<Batch> {
    let (mut first, mut end, mut read) = (usize::MAX, 0, 0);
    for (_, run) in runs.iter() {
        (first, end, read) = (first.min(run.start), end.max(run.end), read + run.len());
    }
    if end - first <= 4 * read {
        runs.iter_mut().for_each(|(_, run)| *run = run.start - first..run.end - first);
        return Ok(level.slice(first, end - first));
    }
    let mut rows = Vec::with_capacity(read);
    for (_, run) in runs {
        let start = rows.len();
        rows.extend(run.start as u32..run.end as u32);
        *run = start..rows.len();
    }
    Ok(level.take(&rows)?)
}
