//! What belongs to one user of a catalog: a transaction, and the names that outlast a `ROLLBACK`.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use querna_sql::{LocalChange, Locals, Statement};

use crate::catalog::Entries;
use crate::confinement::changes_catalog;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Connection {
    /// What has been committed.
    shared: Arc<RwLock<Entries>>,
    transaction: Mutex<Option<Transaction>>,
    locals: Mutex<Arc<Locals>>,
}

struct Transaction {
    /// The catalog as `BEGIN` found it.
    base: Entries,
    /// The copy that its statements read and change.
    entries: Arc<RwLock<Entries>>,
    is_read_only: bool,
    /// Whether one of its changes has failed, so that the others must not be kept.
    has_failed: bool,
}

impl Connection {
    /// The catalog that a statement which starts now works on.
    pub fn entries(&self) -> Arc<RwLock<Entries>> {
        self.transaction.lock().as_ref().map_or(&self.shared, |transaction| &transaction.entries).clone()
    }

    pub fn locals(&self) -> Arc<Locals> {
        self.locals.lock().clone()
    }

    pub fn change_locals(&self, change: LocalChange) {
        Arc::make_mut(&mut self.locals.lock()).apply(change);
    }

    pub fn is_read_only(&self) -> bool {
        self.transaction.lock().as_ref().is_some_and(|transaction| transaction.is_read_only)
    }

    pub fn begin(&self, is_read_only: bool) -> Result<()> {
        let mut transaction = self.transaction.lock();
        if transaction.is_some() {
            return Err(Error::invalid("a transaction has begun already"));
        }
        let base = self.shared.read().clone();
        let entries = Arc::new(RwLock::new(base.clone()));
        *transaction = Some(Transaction { base, entries, is_read_only, has_failed: false });
        Ok(())
    }

    /// `COMMIT` if `keeps`, and else `ROLLBACK`.
    pub fn end(&self, keeps: bool) -> Result<()> {
        // Until the changes are published, no statement may start on the catalog that lacks them.
        let mut current = self.transaction.lock();
        let transaction = current.take().ok_or_else(|| Error::invalid("no transaction has begun"))?;
        let changed = transaction.entries.write().close();
        let outcome = match (keeps, transaction.has_failed) {
            (true, false) => self.shared.write().commit(&transaction.base, &changed),
            (true, true) => Err(Error::invalid("a statement of this transaction failed, so it has been rolled back")),
            (false, _) => Ok(()),
        };
        // Freeing large tables takes a while.
        drop(current);
        outcome
    }

    /// Fails if the transaction rules out a statement.
    pub fn admit(&self, statement: &Statement) -> Result<()> {
        match &*self.transaction.lock() {
            _ if matches!(statement, Statement::Commit | Statement::Rollback) => Ok(()),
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
