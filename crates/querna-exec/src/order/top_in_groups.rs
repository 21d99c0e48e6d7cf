//! Drops rows that cannot be among the first of their group, so that a window need not sort them.
//!
//! Each thread keeps a cutoff for each group, and the rows that pass it are candidates. They wait in case later rows
//! beat them, for as long as there is room, and then go to a store, which may spill.

use arrow::buffer::BooleanBuffer;
use querna_expr::{Batch, Expr, gather};
use querna_source::Result;

use super::group_cutoffs::GroupCutoffs;
use super::key::{Key, TASK_ROWS};
use super::words;
use crate::columns::pick;
use crate::context::Context;
use crate::keys::{Encoder, Grouper, KeyColumn};
use crate::memory::Reservation;
use crate::physical::SortWindow;
use crate::pipeline::{Consumer, Pipeline, Run};
use crate::spill::{LocalStore, Store, StoreBuilder};

const OPERATOR: &str = "a window";
/// A thread keeps at most this many words. Past that, groups are too many for most rows to lose. Measured on 6 million
/// rows: it saves 51% with 400,000 words, and 9% with 3 million.
const MOST_WORDS: usize = 1 << 23;

/// Gives at least the first `wanted` rows of each partition, which is at least one, in the input's order.
pub(crate) fn candidates(
    context: &Context,
    input: Pipeline,
    window: &SortWindow,
    keys: &[Key],
    wanted: usize,
) -> Result<Run<Store>> {
    let (partition, order) = keys.split_at(window.partition.len());
    // `DISTINCT ON` orders by its own keys first, which tells no two rows of a group apart.
    let order: Vec<_> = order.iter().filter(|key| partition.iter().all(|own| own.position != key.position)).collect();
    let key_column = |key: &Expr| KeyColumn::new(&key.data_type.physical(), window.input.statistics(key));
    let has_word = |key: &&Key| words::count(&input.columns[key.position].data_type().physical()).is_some();
    let consumer = TopInGroups {
        context: context.clone(),
        encoder: Encoder::new(&Vec::from_iter(window.partition.iter().map(key_column)), context.settings().group_hash)?,
        expected_rows: window.input.rows() as usize,
        partition: partition.iter().map(|key| key.position).collect(),
        leading: order.first().map(|key| **key),
        is_exact: order.len() <= 1 && order.iter().all(has_word),
        wanted,
        store: StoreBuilder::new(context, input.columns.clone(), OPERATOR),
    };
    Ok(input.feed(context, consumer))
}

struct TopInGroups {
    context: Context,
    encoder: Encoder,
    expected_rows: usize,
    partition: Vec<usize>,
    leading: Option<Key>,
    is_exact: bool,
    wanted: usize,
    store: StoreBuilder,
}

struct LocalTops {
    /// Dropped when there are too many groups. Every later row is then a candidate.
    grouper: Option<Grouper>,
    cutoffs: GroupCutoffs,
    table_memory: Reservation,
    waiting: Vec<Candidates>,
    waiting_rows: usize,
    waiting_memory: Reservation,
    purge_at: usize,
    stored: LocalStore,
}

/// Rows that were among the best when they came.
struct Candidates {
    morsel: usize,
    batch: Batch,
    /// Each row's group and word.
    entries: Vec<(u32, u64)>,
}

impl Consumer for TopInGroups {
    type Local = LocalTops;
    type Output = Store;

    fn start(&self) -> Result<LocalTops> {
        let own_part = || self.context.reserve(OPERATOR).part(self.context.threads());
        let table_memory = own_part();
        let expected_rows = self.expected_rows.min(Grouper::most_expected_rows(table_memory.share()));
        Ok(LocalTops {
            grouper: Some(Grouper::new(self.encoder.clone(), expected_rows, 0)?),
            cutoffs: GroupCutoffs::new(self.wanted, self.is_exact),
            table_memory,
            waiting: Vec::new(),
            waiting_rows: 0,
            waiting_memory: own_part(),
            purge_at: TASK_ROWS,
            stored: self.store.start()?,
        })
    }

    fn consume(&self, local: &mut LocalTops, morsel: usize, batch: Batch) -> Result<()> {
        let Some((groups, group_count)) = self.group(local, &batch)? else {
            return self.store.consume(&mut local.stored, morsel, batch);
        };
        let words = match self.leading {
            Some(key) => words::leading(&batch.columns[key.position].to_array()?, key.options),
            None => vec![1; batch.rows],
        };
        let rows = local.cutoffs.admit(&groups, group_count, &words);
        if rows.is_empty() {
            return Ok(());
        }
        let entries = rows.iter().map(|&row| (groups[row as usize], words[row as usize])).collect();
        let has_room = local.wait(Candidates { morsel, batch: batch.take(&rows)?, entries });
        if has_room && local.waiting_rows <= local.purge_at.max(8 * group_count * self.wanted) {
            return Ok(());
        }
        // With little room left, each batch would bring another purge.
        let leaves_room = local.purge()? && local.waiting_memory.bytes() <= local.waiting_memory.share() / 3 * 2;
        if leaves_room { Ok(()) } else { self.hand_over(local) }
    }

    fn finish(&self, locals: Vec<LocalTops>) -> Result<Store> {
        let stored = self.context.map(locals, |mut local| self.hand_over(&mut local).map(|()| local.stored))?;
        let candidates = self.store.finish(stored)?;
        self.context.meter.note(|| format!("{} candidates", candidates.rows()));
        Ok(candidates)
    }
}

impl TopInGroups {
    /// Each row's group and the number of groups, unless those have become too many.
    fn group(&self, local: &mut LocalTops, batch: &Batch) -> Result<Option<(Vec<u32>, usize)>> {
        let Some(grouper) = &mut local.grouper else { return Ok(None) };
        let groups = grouper.group(&pick(batch, &self.partition).columns, batch.rows)?;
        let words = grouper.len().saturating_mul(self.wanted);
        let bytes = || grouper.memory_size() + (words + grouper.len()) * size_of::<u64>();
        if words <= MOST_WORDS && local.table_memory.try_resize(bytes()) {
            return Ok(Some((groups.numbers(), grouper.len())));
        }
        self.hand_over(local)?;
        (local.grouper, local.cutoffs) = (None, GroupCutoffs::new(self.wanted, self.is_exact));
        local.table_memory.clear();
        Ok(None)
    }

    /// Stores the candidates that have not been beaten.
    fn hand_over(&self, local: &mut LocalTops) -> Result<()> {
        for candidates in local.take_waiting() {
            let Candidates { morsel, batch, .. } = candidates.unbeaten(&local.cutoffs)?;
            self.store.consume(&mut local.stored, morsel, batch)?;
        }
        Ok(())
    }
}

impl LocalTops {
    /// Keeps candidates, and tells whether there was room for them.
    fn wait(&mut self, mut candidates: Candidates) -> bool {
        let kept = self.waiting_memory.try_keep(&candidates.batch, size_of_val(&candidates.entries[..]));
        let has_room = kept.is_some();
        candidates.batch = kept.unwrap_or(candidates.batch);
        self.waiting_rows += candidates.entries.len();
        self.waiting.push(candidates);
        has_room
    }

    fn take_waiting(&mut self) -> Vec<Candidates> {
        self.waiting_rows = 0;
        self.waiting_memory.clear();
        std::mem::take(&mut self.waiting)
    }

    /// Drops the candidates that have been beaten since they came, and tells whether there is room for the rest.
    fn purge(&mut self) -> Result<bool> {
        let mut has_room = true;
        for candidates in self.take_waiting() {
            let unbeaten = candidates.unbeaten(&self.cutoffs)?;
            has_room &= unbeaten.entries.is_empty() || self.wait(unbeaten);
        }
        self.purge_at = TASK_ROWS.max(2 * self.waiting_rows);
        Ok(has_room)
    }
}

impl Candidates {
    fn unbeaten(self, cutoffs: &GroupCutoffs) -> Result<Self> {
        let Self { morsel, batch, entries } = self;
        let is_unbeaten = |row: usize| cutoffs.is_still_wanted(entries[row].0, entries[row].1);
        let rows = gather::set_rows(&BooleanBuffer::collect_bool(entries.len(), is_unbeaten));
        Ok(Self { morsel, batch: batch.take(&rows)?, entries: gather::values(&entries, &rows) })
    }
}
