//! A session's tables and views.

use std::collections::BTreeMap;
use std::sync::Arc;

use querna_sql::{HostFunction, IfTaken, View};
use querna_storage::MemoryTable;

use crate::error::IntoPublic;
use crate::frame::Recipe;
use crate::{Error, ErrorKind, Result};

/// What a name stands for.
#[derive(Clone)]
pub(crate) enum Entry {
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

/// Everything that has a name in a session, by that name in lower case.
#[derive(Default)]
pub(crate) struct Entries {
    /// Each with its name as written.
    tables: BTreeMap<String, (String, Entry)>,
    pub functions: BTreeMap<String, HostFunction>,
}

impl Entries {
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.tables.get(&name.to_ascii_lowercase()).map(|(_, entry)| entry)
    }

    pub fn names(&self) -> Vec<String> {
        self.tables.values().map(|(name, _)| name.clone()).collect()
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
            self.tables.insert(name.to_ascii_lowercase(), (name.to_owned(), entry));
        }
        Ok(())
    }

    pub fn remove(&mut self, name: &str, is_view: bool, if_exists: bool) -> Result<Option<Entry>> {
        let kind = if is_view { "view" } else { "table" };
        match self.get(name).map(Entry::kind) {
            Some(found) if found == kind => Ok(self.tables.remove(&name.to_ascii_lowercase()).map(|(_, entry)| entry)),
            Some(found) => Err(Error::invalid(format!("\"{name}\" is a {found}, not a {kind}"))),
            None if if_exists => Ok(None),
            None => Err(querna_sql::Error::unknown(kind, name, self.names()).into_public()),
        }
    }

    /// Puts `table` in the place of `old`, unless another statement has got there first.
    pub fn replace(&mut self, name: &str, old: &Arc<MemoryTable>, new_name: &str, table: MemoryTable) -> Result<()> {
        let current = self.table_mut(name)?;
        if !Arc::ptr_eq(current, old) {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("another statement changed \"{name}\" meanwhile, so this one did not"),
            ));
        }
        if name == new_name {
            *current = table.into();
            return Ok(());
        }
        if !name.eq_ignore_ascii_case(new_name) {
            self.admits(new_name, IfTaken::Fail)?;
        }
        self.remove(name, false, false)?;
        self.create(new_name, Entry::Table(table.into()), IfTaken::Fail)
    }

    pub fn table_mut(&mut self, name: &str) -> Result<&mut Arc<MemoryTable>> {
        match self.tables.get_mut(&name.to_ascii_lowercase()) {
            Some((_, Entry::Table(table))) => Ok(table),
            _ => Err(Error::invalid(format!("\"{name}\" is not a table"))),
        }
    }
}
