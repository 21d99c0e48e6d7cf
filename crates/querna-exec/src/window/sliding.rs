//! The distinct values in a frame, kept up to date as it moves. Each row that enters or leaves costs one step.

use std::collections::BTreeSet;
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::compute::SortOptions;
use hashbrown::HashMap;
use querna_expr::{Batch, Column, comparator, gather};
use querna_source::{Result, Workers};

use crate::order::key::{Key, TASK_ROWS};
use crate::order::permutation;

/// Which rows are equal.
pub(super) struct Values {
    /// The number of each row's value. Numbers ascend with the values.
    numbers: Vec<u32>,
    /// The next row with the same value, where there is one.
    next: Vec<u32>,
    /// A row for each number.
    pub examples: Vec<u32>,
}

impl Values {
    /// The rows are those at `places` of `columns`.
    pub fn new(workers: &dyn Workers, columns: &[ArrayRef], places: &[u32]) -> Result<Self> {
        let columns = columns.iter().map(|column| gather::array(column, places)).collect::<Result<Vec<_>, _>>()?;
        let comparators = columns.iter().map(|column| comparator(column, column)).collect::<Result<Vec<_>, _>>()?;
        let keys = (0..columns.len()).map(|position| Key { position, options: SortOptions::default() });
        let table = Batch::new(columns.iter().cloned().map(Column::Flat).collect(), places.len());
        let order = permutation::of(workers, &table, &keys.collect::<Vec<_>>())?;
        let mut values = Self { numbers: vec![0; order.len()], next: vec![0; order.len()], examples: Vec::new() };
        for equal in order.chunk_by(|&a, &b| comparators.iter().all(|compare| compare(a as usize, b as usize).is_eq()))
        {
            equal.iter().for_each(|&row| values.numbers[row as usize] = values.examples.len() as u32);
            equal.windows(2).for_each(|pair| values.next[pair[0] as usize] = pair[1]);
            values.examples.push(equal[0]);
        }
        Ok(values)
    }
}

/// How one value stands in the frame.
#[derive(Clone, Copy)]
pub(super) struct Presence {
    /// Zero once it has left.
    pub count: u32,
    /// The first of its rows.
    pub first: u32,
    /// No other value in the frame has this, and it is below the most values that a frame has held.
    pub slot: u32,
}

pub(super) struct Slider<'a> {
    workers: &'a dyn Workers,
    values: &'a Values,
    rows: Range<usize>,
    present: HashMap<u32, Presence>,
    free_slots: Vec<u32>,
    steps: usize,
}

impl<'a> Slider<'a> {
    pub fn new(workers: &'a dyn Workers, values: &'a Values) -> Self {
        Self { workers, values, rows: 0..0, present: HashMap::new(), free_slots: Vec::new(), steps: 0 }
    }

    /// Moves row by row, and tells `changed` the number of each one's value and how that then stands.
    pub fn move_to(&mut self, frame: &Range<usize>, mut changed: impl FnMut(u32, Presence)) -> Result<()> {
        loop {
            if self.rows.is_empty() {
                self.rows = frame.start..frame.start;
            }
            let Range { start, end } = self.rows;
            let (row, enters, rows) = match () {
                () if start < frame.start => (start, false, start + 1..end),
                () if end > frame.end => (end - 1, false, start..end - 1),
                () if start > frame.start => (start - 1, true, start - 1..end),
                () if end < frame.end => (end, true, start..end + 1),
                () => return Ok(()),
            };
            (self.rows, self.steps) = (rows, self.steps + 1);
            changed(self.values.numbers[row], self.count(row, enters));
            if self.steps.is_multiple_of(TASK_ROWS) {
                pause(self.workers)?;
            }
        }
    }

    fn count(&mut self, row: usize, enters: bool) -> Presence {
        let (number, unused_slot) = (self.values.numbers[row], self.present.len() as u32);
        let presence = self.present.entry(number).or_insert_with(|| Presence {
            count: 0,
            first: row as u32,
            slot: self.free_slots.pop().unwrap_or(unused_slot),
        });
        if enters {
            (presence.count, presence.first) = (presence.count + 1, presence.first.min(row as u32));
        } else {
            presence.count -= 1;
            if presence.first == row as u32 {
                presence.first = self.values.next[row];
            }
        }
        let presence = *presence;
        if presence.count == 0 {
            self.present.remove(&number);
            self.free_slots.push(presence.slot);
        }
        presence
    }
}

/// Lets a long task be cancelled, which the workers see to whenever they start one.
pub(super) fn pause(workers: &dyn Workers) -> Result<()> {
    workers.run(1, &|_| Ok(()))
}

/// A tournament: a score in each slot, and the greatest of them.
pub(super) struct Slots<T> {
    /// Node `n` is the greater of nodes `2n` and `2n + 1`, and the slots are the second half.
    nodes: Vec<T>,
}

impl<T: Copy + Default> Default for Slots<T> {
    fn default() -> Self {
        Self { nodes: vec![T::default(); 2] }
    }
}

impl<T: Copy + Default + Ord> Slots<T> {
    pub fn set(&mut self, slot: u32, score: T) {
        while slot as usize >= self.nodes.len() / 2 {
            let (slots, mut nodes) = (self.nodes.len() / 2, vec![T::default(); 2 * self.nodes.len()]);
            nodes[2 * slots..3 * slots].copy_from_slice(&self.nodes[slots..]);
            self.nodes = nodes;
            (1..2 * slots).rev().for_each(|node| self.refresh(node));
        }
        let mut node = self.nodes.len() / 2 + slot as usize;
        self.nodes[node] = score;
        while node > 1 {
            node /= 2;
            self.refresh(node);
        }
    }

    fn refresh(&mut self, node: usize) {
        self.nodes[node] = self.nodes[2 * node].max(self.nodes[2 * node + 1]);
    }

    pub fn greatest(&self) -> T {
        self.nodes[1]
    }
}

/// A set of numbers, split where it was last asked for one by its rank.
#[derive(Default)]
pub(super) struct Ranked {
    below: BTreeSet<u32>,
    rest: BTreeSet<u32>,
}

impl Ranked {
    pub fn len(&self) -> usize {
        self.below.len() + self.rest.len()
    }

    pub fn set(&mut self, number: u32, is_member: bool) {
        let side = if self.below.last() >= Some(&number) { &mut self.below } else { &mut self.rest };
        let _ = if is_member { side.insert(number) } else { side.remove(&number) };
    }

    /// The number that `rank` others come before, in a step for each that the split has to pass.
    pub fn nth(&mut self, rank: usize) -> Option<u32> {
        while self.below.len() > rank {
            self.rest.insert(self.below.pop_last()?);
        }
        while self.below.len() < rank {
            self.below.insert(self.rest.pop_first()?);
        }
        self.rest.first().copied()
    }
}
