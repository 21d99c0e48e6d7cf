//! Binds a statement or a dataframe for one run, as often as it takes to open no more files than it needs.
//!
//! Most are bound once. One that reads a partitioned folder is first bound against drafts of that table, as
//! [`FileSelection`] describes.

mod lookup;
mod opening;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use parking_lot::RwLock;
use querna_plan::{Plan, Reads, Scan};
use querna_source::fileset::{FileSelection, FileSet, stands_for_other_columns};
use querna_source::{Source, Workers};
use querna_sql::QualifiedName;

pub(crate) use self::lookup::{Origin, Surroundings};
use self::opening::Opening;
pub(crate) use self::opening::Reading;
use crate::catalog::{Entries, TableVersion};
use crate::formats::Found;
use crate::{Result, Session};

/// Each attempt learns the type of one more column of a CSV file.
const MOST_ATTEMPTS: usize = 100;

/// What one run reads.
pub(crate) struct Binding<'a> {
    session: &'a Session,
    /// Files that are named twice are opened once, so that both uses see the same rows and may share work.
    tables: RefCell<Vec<Table>>,
    /// Whether the files that the statement needs are known, so that it gets no more drafts.
    is_settled: Cell<bool>,
    /// Whether an error has come from opening or running something, which other columns would not mend.
    has_failed: Cell<bool>,
    /// Whether files are taken as they were last seen, as is good enough to find a mistake in a step.
    trusts_openings: Cell<bool>,
    can_be_repeated: Cell<bool>,
    /// Whether the statement has named anything that is in memory.
    pub reads_memory: Cell<bool>,
    /// How many rows the statement has added, changed, removed or written, if it is one that does.
    pub changed_rows: Cell<Option<u64>>,
    /// The catalog that the run began in, which may be a transaction's.
    pub entries: Arc<RwLock<Entries>>,
    /// The versions that the statement has seen of the tables that it may change.
    targets: RefCell<Vec<(QualifiedName, TableVersion)>>,
}

struct Table {
    opening: Arc<Opening>,
    /// Whether this binding opened it.
    is_new: bool,
    selection: Option<FileSelection>,
    /// What the current round has been given of the selection.
    source: Option<Arc<dyn Source>>,
    is_draft: bool,
}

/// A plan that can run for as long as its files stay as they are.
#[derive(Clone)]
pub(crate) struct Prepared {
    pub plan: Arc<Plan>,
    openings: Vec<Arc<Opening>>,
}

impl Prepared {
    /// A plan that reads no file.
    pub fn fixed(plan: Plan) -> Self {
        Self { plan: Arc::new(plan), openings: Vec::new() }
    }

    pub fn is_fixed(&self) -> bool {
        self.openings.is_empty()
    }
}

impl Session {
    /// Binds and runs something, and does so again if a file's first rows have misled about its types.
    pub(crate) fn with_binding<T>(&self, mut attempt: impl FnMut(&Binding) -> Result<T>) -> Result<T> {
        self.file_rejects()?;
        let mut attempts = 1;
        loop {
            let binding = Binding::over(self, self.entries());
            match attempt(&binding) {
                Err(error) if error.is_misjudged() && binding.can_be_repeated.get() && attempts < MOST_ATTEMPTS => {
                    binding.start_run();
                    binding.tables.borrow().iter().for_each(|table| table.opening.discard_rejects());
                    attempts += 1;
                }
                outcome => return outcome,
            }
        }
    }
}

impl<'a> Binding<'a> {
    pub fn over(session: &'a Session, entries: Arc<RwLock<Entries>>) -> Self {
        Self {
            session,
            tables: RefCell::default(),
            is_settled: Cell::new(false),
            has_failed: Cell::new(false),
            trusts_openings: Cell::new(false),
            can_be_repeated: Cell::new(true),
            reads_memory: Cell::new(false),
            changed_rows: Cell::new(None),
            entries,
            targets: RefCell::default(),
        }
    }

    /// The version of a table that the statement was bound to.
    pub fn seen(&self, name: &QualifiedName) -> querna_source::Result<TableVersion> {
        let seen = self.targets.borrow().iter().find(|(target, _)| target == name).map(|(_, table)| table.clone());
        seen.ok_or_else(|| querna_source::Error::internal("a change was bound to no table"))
    }

    pub fn trust_openings(&self, trusts: bool) {
        self.trusts_openings.set(trusts);
    }

    /// Whether the run could start again from the beginning of its files.
    pub fn can_be_repeated(&self) -> bool {
        self.can_be_repeated.get()
    }

    /// Notes that rows may leave the process before the run has ended.
    pub fn forbid_repeats(&self) {
        self.can_be_repeated.set(false);
    }

    /// Calls `bind` until it has had the right columns. `to_run` gives the plan whose files are needed, or `None` if it
    /// is enough to know that the statement binds.
    pub fn settle<T>(
        &self,
        bind: impl Fn() -> querna_sql::Result<T>,
        to_run: impl Fn(&T) -> Option<&Plan>,
    ) -> querna_sql::Result<T> {
        loop {
            self.tables.borrow_mut().iter_mut().for_each(|table| (table.source, table.is_draft) = (None, false));
            let bound = bind();
            let is_partial = self.tables.borrow().iter().any(|table| table.is_draft || table.is_partial());
            match &bound {
                Err(_) if is_partial && !self.has_failed.get() => self.widen()?,
                Ok(statement)
                    if self.has_drafts()
                        && let Some(plan) = to_run(statement) =>
                {
                    self.is_settled.set(self.narrow(plan)?);
                }
                _ => {
                    self.tables.borrow().iter().filter(|table| table.is_new).for_each(|table| table.opening.renew());
                    return bound;
                }
            }
        }
    }

    /// What was just bound, unless it reads drafts.
    pub fn prepared(&self, plan: &Arc<Plan>) -> Option<Prepared> {
        let tables = self.tables.borrow();
        let openings = tables.iter().map(|table| table.opening.clone()).filter(|opening| opening.has_files());
        (!self.has_drafts()).then(|| Prepared { plan: plan.clone(), openings: openings.collect() })
    }

    /// Takes over a plan from an earlier binding, if its files are as they were.
    pub fn adopt(&self, prepared: &Prepared) -> bool {
        let is_current = self.trusts_openings.get() || prepared.openings.iter().all(|opening| opening.is_current());
        if is_current {
            let is_known = |opening| self.tables.borrow().iter().any(|table| Arc::ptr_eq(&table.opening, opening));
            prepared
                .openings
                .iter()
                .filter(|opening| !is_known(opening))
                .for_each(|it| _ = self.add(it.clone(), false));
        }
        is_current
    }

    /// The plan that reads all of one of the tables, unless its files are yet to be chosen.
    pub fn prepared_table(&self, table: usize) -> Option<Prepared> {
        let opening = self.tables.borrow()[table].opening.clone();
        let Found::Plan(plan) = &opening.found else { return None };
        self.prepared(&Arc::new(plan.with_fresh_symbols()))
    }

    /// Leaves the next run to open the files anew.
    pub fn start_run(&self) {
        self.tables.borrow().iter().for_each(|table| table.opening.spend());
    }

    fn add(&self, opening: Arc<Opening>, is_new: bool) -> usize {
        self.can_be_repeated.update(|can| can && opening.can_be_repeated());
        let mut tables = self.tables.borrow_mut();
        tables.push(Table { opening, is_new, selection: None, source: None, is_draft: false });
        tables.len() - 1
    }

    fn has_drafts(&self) -> bool {
        self.tables.borrow().iter().any(|table| table.is_draft)
    }

    /// A scan of one of the tables. `select` starts its selection, if it needs one and has none.
    fn scan(&self, table: usize, select: impl FnOnce(Arc<FileSet>) -> FileSelection) -> querna_source::Result<Plan> {
        let Table { opening, selection, source, is_draft, .. } = &mut self.tables.borrow_mut()[table];
        let source = match (&opening.found, source) {
            (Found::Plan(plan) | Found::Rejecting(plan, _), _) => return Ok(plan.with_fresh_symbols()),
            (_, Some(source)) => source,
            (Found::Files(set), source) => {
                // A table that has had no draft cannot be narrowed any more.
                let is_late = selection.is_none() && self.is_settled.get();
                let selection = selection.get_or_insert_with(|| select(set.clone()));
                source.insert(self.session.as_query(|workers| {
                    if is_late {
                        selection.need_all(workers)?;
                    }
                    if self.is_settled.get() || selection.is_whole() {
                        return selection.table();
                    }
                    selection.draft(workers).inspect(|_| *is_draft = !selection.is_whole())
                })?)
            }
        };
        Ok(Plan::scan(source.clone()))
    }

    /// Opens the files that a plan over drafts needs, and says whether the drafts were right.
    fn narrow(&self, plan: &Plan) -> querna_source::Result<bool> {
        self.session.as_query(|workers| {
            let (reads, mut were_right) = (Reads::of(plan.clone())?, true);
            for table in self.tables.borrow_mut().iter_mut().filter(|table| table.is_draft) {
                were_right &= table.narrow(plan, &reads, workers)?;
            }
            Ok(were_right)
        })
    }

    /// After an error that more columns might mend, opens files until there are more, or else all files.
    fn widen(&self) -> querna_source::Result<()> {
        let mut tables = self.tables.borrow_mut();
        let mut selections: Vec<_> = tables.iter_mut().filter_map(|table| table.selection.as_mut()).collect();
        self.session.as_query(|workers| {
            // The column may be in any of the tables, so the files that are likely to match go first in each.
            for may_stray in [false, true].into_iter().filter(|_| !self.is_settled.get()) {
                for selection in &mut selections {
                    if selection.consult_more(may_stray, workers)? {
                        return Ok(());
                    }
                }
            }
            selections.into_iter().try_for_each(|selection| selection.need_all(workers))
        })
    }

    /// Before a part of the statement is run to bind the rest, opens all files of the drafts that it reads.
    fn has_to_start_over(&self, part: &Plan) -> querna_source::Result<bool> {
        let mut starts_over = false;
        for table in self.tables.borrow_mut().iter_mut().filter(|table| table.is_draft) {
            let is_read = part.scans().any(|scan| table.is_read_by(scan));
            if let Some(selection) = table.selection.as_mut().filter(|_| is_read) {
                self.session.as_query(|workers| selection.need_all(workers))?;
                starts_over = true;
            }
        }
        Ok(starts_over)
    }
}

impl Table {
    fn is_partial(&self) -> bool {
        self.selection.as_ref().is_some_and(|selection| !selection.is_whole())
    }

    fn is_read_by(&self, scan: &Scan) -> bool {
        self.source.as_ref().is_some_and(|source| Arc::ptr_eq(source, &scan.source))
    }

    fn narrow(&mut self, plan: &Plan, reads: &Reads, workers: &dyn Workers) -> querna_source::Result<bool> {
        let mut columns = reads.columns.iter().filter(|scan| self.is_read_by(scan)).flat_map(|scan| &scan.columns);
        let reads_other_columns = columns.any(|(_, column)| stands_for_other_columns(column.name()));
        // `DESCRIBE` tells the columns, and leaves no scan.
        let is_only_described = !plan.scans().any(|scan| self.is_read_by(scan));
        let scans = reads.rows.iter().filter(|scan| self.is_read_by(scan));
        let scans: Vec<_> = scans.map(|scan| (&scan.columns[..], &scan.filters[..])).collect();
        let Some(selection) = &mut self.selection else { return Ok(true) };
        if reads_other_columns || is_only_described {
            return selection.need_all(workers).map(|()| false);
        }
        selection.need(&scans, workers)
    }
}
