//! Drops rows that cannot be among the first of their group, so that a window need not sort them.
//!
//! Each thread keeps, for each group, the leading words of the best rows that it has seen. A row whose word is worse
//! than all of them is beaten by that many rows, and goes.

use arrow::buffer::BooleanBuffer;
use querna_expr::{Batch, Symbol, gather};
use querna_source::Result;

use super::{Key, TASK_ROWS, words};
use crate::columns::pick;
use crate::context::Context;
use crate::keys::{Encoder, Grouper, KeyColumn};
use crate::physical::SortWindow;
use crate::pipeline::{Consumer, Pipeline, Run, in_order};
use crate::spill::Store;

/// A thread keeps at most this many words. Past that, groups are too many for most rows to lose. Measured on 6 million
/// rows: it saves 51% with 400,000 words, and 9% with 3 million.
const MOST_WORDS: usize = 1 << 23;

/// Gives at least the first `wanted` rows of each partition, which is at least one, in the input's order.
pub(super) fn candidates(
    context: &Context,
    input: Pipeline,
    window: &SortWindow,
    keys: &[Key],
    wanted: usize,
) -> Result<Run<Pipeline>> {
    let (partition, order) = keys.split_at(window.partition.len());
    // `DISTINCT ON` orders by its own keys first, which tells no two rows of a group apart.
    let order: Vec<_> = order.iter().filter(|key| partition.iter().all(|own| own.position != key.position)).collect();
    let key_columns =
        window.partition.iter().map(|key| KeyColumn::new(&key.data_type.physical(), window.input.statistics(key)));
    let has_word = |key: &&Key| words::count(&input.columns[key.position].data_type().physical()).is_some();
    let consumer = TopInGroups {
        context: context.clone(),
        columns: input.columns.clone(),
        encoder: Encoder::new(&key_columns.collect::<Vec<_>>())?,
        expected_rows: window.input.rows() as usize,
        partition: partition.iter().map(|key| key.position).collect(),
        leading: order.first().map(|key| **key),
        is_exact: order.len() <= 1 && order.iter().all(has_word),
        wanted,
    };
    Ok(input.feed(context, consumer))
}

struct TopInGroups {
    context: Context,
    columns: Vec<Symbol>,
    encoder: Encoder,
    expected_rows: usize,
    partition: Vec<usize>,
    leading: Option<Key>,
    is_exact: bool,
    wanted: usize,
}

impl Consumer for TopInGroups {
    type Local = Leaders;
    type Output = Pipeline;

    fn start(&self) -> Result<Leaders> {
        Ok(Leaders {
            grouper: Some(Grouper::new(
                self.encoder.clone(),
                self.context.settings().group_hash,
                self.expected_rows,
                0,
            )?),
            partition: self.partition.clone(),
            leading: self.leading,
            is_exact: self.is_exact,
            wanted: self.wanted,
            heaps: Vec::new(),
            bounds: Vec::new(),
            held: Vec::new(),
            held_rows: 0,
            purge_at: TASK_ROWS,
        })
    }

    fn consume(&self, leaders: &mut Leaders, morsel: usize, batch: Batch) -> Result<()> {
        leaders.add(morsel, batch)
    }

    fn finish(&self, locals: Vec<Leaders>) -> Result<Pipeline> {
        let memory = self.context.reserve("a window");
        let held = self.context.map(locals, |mut leaders| {
            leaders.purge()?;
            leaders.held.iter().try_for_each(|held| memory.hold(&held.batch.columns))?;
            Ok(leaders.held.into_iter().map(|held| (held.morsel, held.batch)).collect())
        })?;
        Ok(Store::of(self.columns.clone(), in_order(held), memory).into_pipeline(&self.context))
    }
}

struct Leaders {
    /// Dropped when there are too many groups.
    grouper: Option<Grouper>,
    partition: Vec<usize>,
    leading: Option<Key>,
    /// Whether rows with equal words, other than the least and the greatest, are equal in the whole order.
    is_exact: bool,
    wanted: usize,
    /// For each group a heap of `wanted` words, with the worst first.
    heaps: Vec<u64>,
    /// For each group, the worst word that a new row may have.
    bounds: Vec<u64>,
    held: Vec<Held>,
    held_rows: usize,
    purge_at: usize,
}

/// Rows that were among the best when they came.
struct Held {
    morsel: usize,
    batch: Batch,
    /// Each row's group and word, or nothing for rows that came after the grouper was dropped.
    entries: Vec<(u32, u64)>,
}

impl Leaders {
    fn add(&mut self, morsel: usize, batch: Batch) -> Result<()> {
        let groups = match &mut self.grouper {
            Some(grouper) => Some((grouper.group(&pick(&batch, &self.partition).columns, batch.rows)?, grouper.len())),
            None => None,
        };
        let Some((groups, group_count)) = groups.filter(|(_, count)| count.saturating_mul(self.wanted) <= MOST_WORDS)
        else {
            self.grouper = None;
            self.held.push(Held { morsel, batch, entries: Vec::new() });
            return Ok(());
        };
        let groups = groups.numbers();
        self.heaps.resize(group_count * self.wanted, u64::MAX);
        self.bounds.resize(group_count, u64::MAX);
        let words = match self.leading {
            Some(key) => words::leading(&batch.columns[key.position].to_array()?, key.options),
            None => vec![1; batch.rows],
        };

        // Most rows fail this test, which has no branch.
        let (mut rows, mut count) = (vec![0; batch.rows], 0);
        for ((&word, bound), row) in words.iter().zip(gather::values(&self.bounds, &groups)).zip(0..) {
            rows[count] = row;
            count += usize::from(word <= bound);
        }
        rows.truncate(count);
        rows.retain(|&row| self.offer(groups[row as usize] as usize, words[row as usize]));
        if !rows.is_empty() {
            let entries = rows.iter().map(|&row| (groups[row as usize], words[row as usize])).collect();
            self.held.push(Held { morsel, batch: batch.take(&rows)?, entries });
            self.held_rows += rows.len();
        }
        if self.held_rows > self.purge_at.max(8 * self.heaps.len()) { self.purge() } else { Ok(()) }
    }

    /// Whether a row is among its group's best so far.
    #[inline]
    fn offer(&mut self, group: usize, word: u64) -> bool {
        if word > self.bounds[group] {
            return false;
        }
        let (heap, mut place) = (&mut self.heaps[group * self.wanted..][..self.wanted], 0);
        heap[0] = word;
        while 2 * place + 1 < heap.len() {
            let left = 2 * place + 1;
            let child = left + usize::from(heap.get(left + 1).is_some_and(|&right| right > heap[left]));
            // Sinking to the bottom with no early exit leaves no branch to mispredict.
            (heap[place], heap[child]) = (heap[place].max(heap[child]), heap[place].min(heap[child]));
            place = child;
        }
        self.bounds[group] = heap[0] - u64::from(self.is_exact && (1..u64::MAX).contains(&heap[0]));
        true
    }

    /// Drops the held rows that have been beaten since they came.
    fn purge(&mut self) -> Result<()> {
        for held in self.held.iter_mut().filter(|held| !held.entries.is_empty()) {
            let is_kept = |&(group, word): &(u32, u64)| word <= self.heaps[group as usize * self.wanted];
            let rows =
                gather::set_rows(&BooleanBuffer::collect_bool(held.entries.len(), |row| is_kept(&held.entries[row])));
            (held.batch, held.entries) = (held.batch.take(&rows)?, gather::values(&held.entries, &rows));
        }
        self.held.retain(|held| held.batch.rows > 0);
        self.held_rows = self.held.iter().map(|held| held.entries.len()).sum();
        self.purge_at = TASK_ROWS.max(2 * self.held_rows);
        Ok(())
    }
}
