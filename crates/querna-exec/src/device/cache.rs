//! Columns of in-memory tables that stay on the device between queries.

use std::sync::{Arc, Weak};

use hashbrown::HashMap;
use parking_lot::Mutex;
use querna_cuda::Device;
use querna_source::{Backing, Dependents};

use super::frame::Values;
use crate::physical::TableScan;

/// The bytes that the cache may hold, of those that are available. The other half is for the queries' own work.
pub(super) fn budget(memory: usize) -> usize {
    memory / 2
}

#[derive(Default)]
pub(super) struct Cache(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the id of each table, and then by column.
    tables: HashMap<u64, HashMap<usize, Entry>>,
    clock: u64,
}

struct Entry {
    values: Values,
    last_used: u64,
}

/// Removes a table's columns when the table is dropped.
struct Claim(Weak<Cache>, u64);

impl Drop for Claim {
    fn drop(&mut self) {
        // After a fork, a thread that did not come along may hold the lock.
        if let Some(cache) = self.0.upgrade().filter(|_| !Device::is_inherited()) {
            cache.0.lock().tables.remove(&self.1);
        }
    }
}

impl Cache {
    /// Whether it has all the columns that a scan reads.
    pub(super) fn holds(&self, scan: &TableScan) -> bool {
        let (Backing::Memory(table), state) = (scan.source.backing(), self.0.lock()) else { return false };
        let has = |position| state.tables.get(&table.id()).is_some_and(|columns| columns.contains_key(position));
        scan.columns.iter().all(|(position, _)| has(position))
    }

    pub(super) fn get(&self, table: &Dependents, column: usize) -> Option<Values> {
        let State { tables, clock } = &mut *self.0.lock();
        let entry = tables.get_mut(&table.id())?.get_mut(&column)?;
        *clock += 1;
        entry.last_used = *clock;
        Some(entry.values.clone())
    }

    /// Adds a column, and then drops those unused for longest until the rest fit in `budget` bytes.
    pub(super) fn put(self: &Arc<Self>, table: &Dependents, column: usize, values: Values, budget: usize) {
        let State { tables, clock } = &mut *self.0.lock();
        *clock += 1;
        let columns = tables.entry(table.id()).or_insert_with(|| {
            table.add(Claim(Arc::downgrade(self), table.id()));
            HashMap::new()
        });
        columns.insert(column, Entry { values, last_used: *clock });

        let entries = tables.values().flat_map(HashMap::values);
        let mut by_age: Vec<_> = entries.map(|entry| (entry.last_used, entry.values.bytes())).collect();
        by_age.sort_unstable();
        let mut kept = 0;
        let too_old = by_age.iter().rev().find(|(_, bytes)| {
            kept += bytes;
            kept > budget
        });
        if let Some(&(time, _)) = too_old {
            tables.values_mut().for_each(|columns| columns.retain(|_, entry| entry.last_used > time));
        }
    }

    pub(super) fn clear(&self) {
        self.0.lock().tables.values_mut().for_each(HashMap::clear);
    }
}
