//! A session's tables and views, and how the binder sees them.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use querna_exec::Engine;
use querna_expr::Batch;
use querna_files::Access;
use querna_plan::Plan;
use querna_source::{OptionValue, Options};
use querna_sql::{HostFunction, IfTaken, Table, View};
use querna_storage::MemoryTable;

use crate::error::IntoPublic;
use crate::{Error, ErrorKind, Result, Session, formats};

/// What a name stands for.
#[derive(Clone)]
pub(crate) enum Entry {
    Table(Arc<MemoryTable>),
    View(Arc<View>),
    /// A view of a dataframe or of the host's source.
    Frame(Arc<Plan>),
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

/// One statement's view of a session.
pub(crate) struct Lookup<'a> {
    session: &'a Session,
    /// Whether the statement has named anything that is in memory.
    pub reads_memory: Cell<bool>,
    /// What the first name stood for, which is the table that a statement changes.
    pub first_entry: OnceCell<Entry>,
    /// Files that are named twice are opened once, so that both uses see the same rows and may share work.
    opened: RefCell<Vec<(Reading, Plan)>>,
}

#[derive(PartialEq)]
enum Reading {
    File(String),
    Call(String, Vec<OptionValue>, Options),
}

impl<'a> Lookup<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, reads_memory: Cell::new(false), first_entry: OnceCell::new(), opened: RefCell::default() }
    }

    fn open_once(
        &self,
        reading: Reading,
        open: impl FnOnce(&Access, Engine) -> Option<querna_source::Result<Plan>>,
    ) -> Option<querna_source::Result<Plan>> {
        if let Some((_, plan)) = self.opened.borrow().iter().find(|(known, _)| *known == reading) {
            return Some(Ok(plan.with_fresh_symbols()));
        }
        Some(self.session.open(open)?.inspect(|plan| self.opened.borrow_mut().push((reading, plan.clone()))))
    }
}

impl querna_sql::Catalog for Lookup<'_> {
    fn table(&self, name: &str) -> Option<Table> {
        let entry = self.session.entries().read().get(name).cloned()?;
        self.first_entry.get_or_init(|| entry.clone());
        self.reads_memory.update(|reads| reads || !matches!(entry, Entry::View(_)));
        Some(match entry {
            Entry::Table(table) => Table::Plan(Plan::scan(table)),
            Entry::Frame(plan) => Table::Plan(plan.with_fresh_symbols()),
            Entry::View(view) => Table::View(view),
        })
    }

    fn table_names(&self) -> Vec<String> {
        self.session.table_names()
    }

    fn file(&self, path: &str) -> Option<querna_sql::Result<Plan>> {
        let access = self.session.rights().reads;
        let unknown_format = || {
            let message =
                format!("the extension of '{path}' names no format; call a reader, such as read_csv('{path}')");
            let is_file = access.allows(path.as_ref()) && std::path::Path::new(path).is_file();
            is_file.then(|| Err(querna_expr::Error::Type(message).into()))
        };
        let opened = self.open_once(Reading::File(path.to_owned()), |access, engine| {
            formats::open(access, engine, path, Options::new())
        });
        Some(opened.or_else(unknown_format)?.map_err(Into::into))
    }

    fn table_function(&self, name: &str, arguments: Vec<OptionValue>, options: Options) -> querna_sql::Result<Plan> {
        let unknown = || querna_sql::Error::unknown("table function", name, formats::table_function_names());
        let reading = Reading::Call(name.to_owned(), arguments.clone(), options.clone());
        let called = self.open_once(reading, |access, engine| formats::call(access, engine, name, arguments, options));
        Ok(called.ok_or_else(unknown)??)
    }

    fn function(&self, name: &str) -> Option<HostFunction> {
        self.session.entries().read().functions.get(name).cloned()
    }

    fn run(&self, plan: Plan) -> querna_sql::Result<Vec<Batch>> {
        Ok(self.session.run(plan, querna_exec::Query::collect)?)
    }
}
