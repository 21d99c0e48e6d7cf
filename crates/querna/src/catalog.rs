//! A session's tables and views.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use querna_sql::{HostFunction, IfTaken, View};
use querna_storage::MemoryTable;

use crate::error::IntoPublic;
use crate::frame::Recipe;
use crate::{Error, ErrorKind, Result};

/// What a name stands for.
#[derive(Clone)]
pub(crate) enum Entry {
    /// One version of a table.
    Table(Arc<MemoryTable>),
    View(Arc<View>),
    /// A view of a dataframe or of the host's source.
    Frame(Arc<Recipe>),
}

impl Entry {
    fn kind(&self) -> &'static str {
        if matches!(self, Self::Table(_)) { "table" } else { "view" }
    }
}

struct Slot {
    /// The name as written.
    name: String,
    entry: Entry,
    /// Held by whoever is making the table's next version. Readers never wait for it.
    turn: Arc<Mutex<()>>,
}

/// Everything that has a name in a session, by that name in lower case.
#[derive(Default)]
pub(crate) struct Entries {
    tables: BTreeMap<String, Slot>,
    /// Measured when a query first asks, after each change.
    table_bytes: OnceLock<usize>,
    pub functions: BTreeMap<String, HostFunction>,
}

impl Entries {
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.tables.get(&name.to_ascii_lowercase()).map(|slot| &slot.entry)
    }

    pub fn names(&self) -> Vec<String> {
        self.tables.values().map(|slot| slot.name.clone()).collect()
    }

    /// About the memory that the tables hold.
    pub fn table_bytes(&self) -> usize {
        let bytes = |slot: &Slot| if let Entry::Table(table) = &slot.entry { table.bytes() } else { 0 };
        *self.table_bytes.get_or_init(|| self.tables.values().map(bytes).sum())
    }

    fn tables_mut(&mut self) -> &mut BTreeMap<String, Slot> {
        self.table_bytes.take();
        &mut self.tables
    }

    /// Whether a new entry is to be stored under this name.
    pub fn admits(&self, name: &str, if_taken: IfTaken) -> Result<bool> {
        match (self.get(name), if_taken) {
            (None, _) | (_, IfTaken::Replace) => Ok(true),
            (Some(_), IfTaken::Keep) => Ok(false),
            (Some(entry), IfTaken::Fail) => {
                Err(Error::invalid(format!("a {} \"{name}\" exists already", entry.kind())))
            }
        }
    }

    pub fn create(&mut self, name: &str, entry: Entry, if_taken: IfTaken) -> Result<()> {
        if self.admits(name, if_taken)? {
            self.tables_mut()
                .insert(name.to_ascii_lowercase(), Slot { name: name.to_owned(), entry, turn: Arc::default() });
        }
        Ok(())
    }

    pub fn remove(&mut self, name: &str, is_view: bool, if_exists: bool) -> Result<Option<Entry>> {
        let kind = if is_view { "view" } else { "table" };
        match self.get(name).map(Entry::kind) {
            Some(found) if found == kind => {
                Ok(self.tables_mut().remove(&name.to_ascii_lowercase()).map(|slot| slot.entry))
            }
            Some(found) => Err(Error::invalid(format!("\"{name}\" is a {found}, not a {kind}"))),
            None if if_exists => Ok(None),
            None => Err(querna_sql::Error::unknown(kind, name, self.names()).into_public()),
        }
    }

    /// The latest version of a table.
    pub fn latest(&self, name: &str) -> Option<&Arc<MemoryTable>> {
        if let Entry::Table(table) = self.get(name)? { Some(table) } else { None }
    }

    /// The lock at which the writers of a table take turns.
    pub fn turn(&self, name: &str) -> Option<Arc<Mutex<()>>> {
        self.tables.get(&name.to_ascii_lowercase()).map(|slot| slot.turn.clone())
    }

    /// Puts `table` in the place of `old`, unless that has been dropped or replaced.
    pub fn replace(&mut self, name: &str, old: &Arc<MemoryTable>, new_name: &str, table: MemoryTable) -> Result<()> {
        if !self.latest(name).is_some_and(|latest| Arc::ptr_eq(latest, old)) {
            return Err(conflict(name));
        }
        if !name.eq_ignore_ascii_case(new_name) {
            self.admits(new_name, IfTaken::Fail)?;
        }
        if let Some(slot) = self.tables_mut().remove(&name.to_ascii_lowercase()) {
            let written = if name == new_name { slot.name } else { new_name.to_owned() };
            let slot = Slot { name: written, entry: Entry::Table(table.into()), turn: slot.turn };
            self.tables_mut().insert(new_name.to_ascii_lowercase(), slot);
        }
        Ok(())
    }
}

pub(crate) fn conflict(table: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("another statement changed \"{table}\" meanwhile, so this one did not"))
}
