//! What belongs to one user of a catalog: settings, a transaction, temporary things, and the names that outlast a
//! `ROLLBACK`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};
use querna_sql::{BoundStatement, LocalChange, Locals};

use crate::catalog::Entries;
use crate::rejects::RejectLogs;
use crate::running::Activity;
use crate::settings::Configuration;
use crate::{Error, Result};

pub(crate) struct Connection {
    /// Zero for the one that a session starts with.
    pub number: u64,
    /// What has been committed.
    pub committed: Arc<RwLock<Entries>>,
    pub configuration: RwLock<Configuration>,
    /// Its own queries, and then those of each connection that it was made from, which include them.
    pub activities: Vec<Arc<Activity>>,
    pub reject_logs: RejectLogs,
    transaction: Mutex<Option<Transaction>>,
    locals: Mutex<Arc<Locals>>,
}

pub(crate) struct Transaction {
    /// The catalog as `BEGIN` found it.
    pub base: Entries,
    /// The copy that its statements read and change.
    pub entries: Arc<RwLock<Entries>>,
    is_read_only: bool,
    /// Whether one of its changes has failed, so that the others must not be kept.
    has_failed: bool,
}

impl Connection {
    /// The first connection to a new catalog.
    pub fn first() -> Self {
        Self::new(0, Arc::default(), Configuration::new(), &[])
    }

    /// Another connection to the same catalog, which starts with these settings.
    pub fn another(&self) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let (number, configuration) = (NEXT.fetch_add(1, Ordering::Relaxed), self.configuration.read().clone());
        Self::new(number, self.committed.clone(), configuration, &self.activities)
    }

    fn new(number: u64, committed: Arc<RwLock<Entries>>, settings: Configuration, above: &[Arc<Activity>]) -> Self {
        let (reject_logs, transaction, locals) = Default::default();
        let activities = [&[Arc::default()], above].concat();
        Self { number, committed, configuration: RwLock::new(settings), activities, reject_logs, transaction, locals }
    }

    /// The catalog that a statement which starts now works on.
    pub fn entries(&self) -> Arc<RwLock<Entries>> {
        self.transaction.lock().as_ref().map_or(&self.committed, |transaction| &transaction.entries).clone()
    }

    pub fn locals(&self) -> Arc<Locals> {
        self.locals.lock().clone()
    }

    pub fn change_locals(&self, change: LocalChange) {
        Arc::make_mut(&mut self.locals.lock()).apply(change);
    }

    pub fn is_in_transaction(&self) -> bool {
        self.transaction.lock().is_some()
    }

    pub fn is_read_only(&self) -> bool {
        self.transaction.lock().as_ref().is_some_and(|transaction| transaction.is_read_only)
    }

    pub fn begin(&self, is_read_only: bool) -> Result<()> {
        let mut transaction = self.transaction.lock();
        if transaction.is_some() {
            return Err(Error::invalid("a transaction has begun already"));
        }
        let base = self.committed.read().clone();
        let entries = Arc::new(RwLock::new(base.clone()));
        *transaction = Some(Transaction { base, entries, is_read_only, has_failed: false });
        Ok(())
    }

    /// Ends the transaction, and gives it for its changes to be published if it `keeps` them.
    pub fn end(&self, keeps: bool) -> Result<Option<Transaction>> {
        let transaction = self.transaction.lock().take().ok_or_else(|| Error::invalid("no transaction has begun"))?;
        transaction.entries.write().close();
        if keeps && transaction.has_failed {
            return Err(Error::invalid("a statement of this transaction failed, so it has been rolled back"));
        }
        Ok(keeps.then_some(transaction))
    }

    /// Fails if the transaction rules out a statement.
    pub fn admit(&self, statement: &BoundStatement) -> Result<()> {
        match &*self.transaction.lock() {
            _ if matches!(statement, BoundStatement::Commit | BoundStatement::Rollback) => Ok(()),
            Some(Transaction { has_failed: true, .. }) => {
                Err(Error::invalid("a statement of this transaction failed; end it with ROLLBACK"))
            }
            Some(Transaction { is_read_only: true, .. }) if changes_catalog(statement) => {
                Err(Error::invalid("this transaction is READ ONLY"))
            }
            _ => Ok(()),
        }
    }

    /// Notes that a statement has failed. A mistake in a query does not cost the transaction.
    pub fn note_failure(&self, sql: &str) {
        if let Some(transaction) = &mut *self.transaction.lock() {
            transaction.has_failed |= !querna_sql::only_reads(sql);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Freeing large tables takes a while, so it waits until the lock is released.
        let temporary = self.committed.write().take_temporary(self.number);
        drop(temporary);
    }
}

pub(crate) fn changes_catalog(statement: &BoundStatement) -> bool {
    use BoundStatement::*;
    match statement {
        Create { .. } | Drop { .. } | Change(_) | Alter(_) | RenameView { .. } => true,
        Query(_)
        | Explain { .. }
        | Copy { .. }
        | Set { .. }
        | Local(_)
        | Begin { .. }
        | Commit
        | Rollback
        | Nothing => false,
    }
}
