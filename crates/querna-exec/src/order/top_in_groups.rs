//! Drops rows that cannot be among the first of their group, so that a window need not sort them.

use arrow::buffer::BooleanBuffer;
use querna_expr::{Batch, Symbol, gather};
use querna_source::Result;

use super::{GroupCutoffs, Key, TASK_ROWS, words};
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
    type Local = LocalTop;
    type Output = Pipeline;

    fn start(&self) -> Result<LocalTop> {
        Ok(LocalTop {
            grouper: Some(Grouper::new(
                self.encoder.clone(),
                self.context.settings().group_hash,
                self.expected_rows,
                0,
            )?),
            partition: self.partition.clone(),
            leading: self.leading,
            wanted: self.wanted,
            cutoffs: GroupCutoffs::new(self.wanted, self.is_exact),
            held: Vec::new(),
            held_rows: 0,
            purge_at: TASK_ROWS,
        })
    }

    fn consume(&self, local: &mut LocalTop, morsel: usize, batch: Batch) -> Result<()> {
        local.add(morsel, batch)
    }

    fn finish(&self, locals: Vec<LocalTop>) -> Result<Pipeline> {
        let memory = self.context.reserve("a window");
        let held = self.context.map(locals, |mut local| {
            local.purge()?;
            local.held.iter().try_for_each(|held| memory.hold(&held.batch.columns))?;
            Ok(local.held.into_iter().map(|held| (held.morsel, held.batch)).collect())
        })?;
        Ok(Store::of(self.columns.clone(), in_order(held), memory).into_pipeline(&self.context))
    }
}

struct LocalTop {
    /// Dropped when there are too many groups.
    grouper: Option<Grouper>,
    partition: Vec<usize>,
    leading: Option<Key>,
    wanted: usize,
    cutoffs: GroupCutoffs,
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

impl LocalTop {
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
        let words = match self.leading {
            Some(key) => words::leading(&batch.columns[key.position].to_array()?, key.options),
            None => vec![1; batch.rows],
        };
        let rows = self.cutoffs.admit(&groups, group_count, &words);
        if !rows.is_empty() {
            let entries = rows.iter().map(|&row| (groups[row as usize], words[row as usize])).collect();
            self.held.push(Held { morsel, batch: batch.take(&rows)?, entries });
            self.held_rows += rows.len();
        }
        if self.held_rows > self.purge_at.max(8 * group_count * self.wanted) { self.purge() } else { Ok(()) }
    }

    /// Drops the held rows that have been beaten since they came.
    fn purge(&mut self) -> Result<()> {
        for held in self.held.iter_mut().filter(|held| !held.entries.is_empty()) {
            let is_kept = |&(group, word): &(u32, u64)| self.cutoffs.is_still_wanted(group, word);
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
