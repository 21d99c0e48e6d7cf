//! Moves the rows that `store_rejects` has set aside into the session's tables.
//!
//! A query may run long after its statement, and on any thread. So its scans only fill a log, and the logs are filed
//! before the next statement looks at any table.

use std::cell::RefCell;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use parking_lot::ReentrantMutex;
use querna_expr::Type;
use querna_source::Failure;
use querna_storage::RejectLog;

use crate::error::Public;
use crate::{Error, Result, Session};

/// The logs that may still get rows. Filing runs statements, which come by here too.
#[derive(Default)]
pub(crate) struct RejectLogs(ReentrantMutex<RefCell<Vec<Arc<RejectLog>>>>);

impl Session {
    /// Makes the tables of a new log, or checks those that exist.
    pub(crate) fn keep_rejects(&self, log: &Arc<RejectLog>) -> querna_source::Result<()> {
        let logs = self.reject_logs().0.lock();
        let filed = self.rights().check_table_changes().and_then(|()| self.file(log));
        filed.map_err(|error| Failure::invalid(format!("cannot store rejects: {error}")))?;
        logs.borrow_mut().push(log.clone());
        Ok(())
    }

    pub(crate) fn file_rejects(&self) -> Result<()> {
        let held = self.reject_logs().0.lock();
        let mut logs = held.take();
        // One that nobody else holds now gets no more rows.
        let open: Vec<_> = logs.iter().filter(|log| Arc::strong_count(log) > 1).cloned().collect();
        logs.retain(|log| log.has_news());
        let filed = logs.iter().try_for_each(|log| self.file(log));
        held.borrow_mut().extend(open);
        filed
    }

    fn file(&self, log: &RejectLog) -> Result<()> {
        log.drain().public()?.into_iter().try_for_each(|(table, rows)| self.append(table, rows))
    }

    fn append(&self, name: &str, rows: RecordBatch) -> Result<()> {
        if !self.table_names().iter().any(|table| table.eq_ignore_ascii_case(name)) {
            return self.register(name, [rows]);
        }
        let table = self.table(name)?;
        let columns =
            |schema: &Schema| Vec::from_iter(schema.fields().iter().map(|it| (it.name().clone(), Type::of(it))));
        if columns(&*table.schema()?) != columns(&rows.schema()) {
            return Err(Error::invalid(format!(
                "\"{name}\" has other columns; see the options rejects_table and rejects_scan"
            )));
        } else if rows.num_rows() == 0 {
            return Ok(());
        }
        let earlier = table.collect()?.into_iter().map(|it| RecordBatch::try_new(rows.schema(), it.columns().to_vec()));
        let earlier = earlier.collect::<Result<Vec<_>, _>>().map_err(querna_expr::Error::from).public()?;
        self.register(name, earlier.into_iter().chain([rows]))
    }
}
