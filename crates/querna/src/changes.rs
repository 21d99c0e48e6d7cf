//! Carries out the statements that change a table.
//!
//! Each works out its edit from the version that it was bound to, holding no lock. It then waits for its turn, applies
//! the edit to the latest version, and publishes the result. Of two that change one row, the first to get there wins.

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::{Fields, Schema};
use querna_exec::Query;
use querna_expr::{Symbol, stop};
use querna_source::Workers;
use querna_sql::{Assignments, RowChange};
use querna_storage::{Edit, MemoryTable};

use crate::binding::Binding;
use crate::catalog::conflict;
use crate::error::Public;
use crate::{Result, Session};

/// How often a writer that waits for its turn sees whether it has been stopped.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(5);

impl Session {
    pub(crate) fn change_rows(&self, name: &str, change: RowChange, binding: &Binding) -> Result<()> {
        let (seen, edit) = (seen(binding)?, self.edit_of(change)?);
        if edit.is_empty() {
            return Ok(());
        }
        self.commit([name, name], |latest, workers| latest.edited(edit, seen, workers))
    }

    /// `names` are the table's old and new one.
    pub(crate) fn alter_table(
        &self,
        names: [&str; 2],
        columns: &[(Symbol, Option<usize>)],
        computed: Option<Assignments>,
        binding: &Binding,
    ) -> Result<()> {
        let schema = Arc::new(Schema::new(columns.iter().map(|(column, _)| column.field()).collect::<Fields>()));
        let sources: Vec<_> = columns.iter().map(|&(_, source)| source).collect();
        let seen = seen(binding)?;
        let edit = computed.map(|computed| self.edit_of(RowChange::Update(computed))).transpose()?;
        self.commit(names, |latest, workers| match (latest.with_columns(schema, &sources, seen), edit) {
            (reshaped, None) => Ok(reshaped),
            (Some(reshaped), Some(edit)) if Arc::ptr_eq(latest, seen) => reshaped.edited(edit, &reshaped, workers),
            // Rows that have come since have no computed values.
            _ => Ok(None),
        })
    }

    fn edit_of(&self, change: RowChange) -> Result<Edit> {
        let collect = |plan| self.run(plan, Query::collect).public();
        Ok(match change {
            RowChange::Insert(rows) => Edit::Insert(collect(rows)?),
            RowChange::Update(Assignments { columns, rows }) => Edit::Update { columns, rows: collect(rows)? },
            RowChange::Delete(ids) => Edit::Delete(collect(ids)?),
            RowChange::Truncate => Edit::Clear,
        })
    }

    /// Publishes the version that `next` makes of the latest. If it makes none, that is a conflict.
    fn commit(
        &self,
        [name, new_name]: [&str; 2],
        next: impl FnOnce(&Arc<MemoryTable>, &dyn Workers) -> querna_source::Result<Option<MemoryTable>>,
    ) -> Result<()> {
        let turn = self.entries().read().turn(name).ok_or_else(|| conflict(name))?;
        let made = self.as_query(|workers| {
            let held = loop {
                match turn.try_lock_for(STOP_CHECK_INTERVAL) {
                    Some(held) => break held,
                    None => stop::checkpoint(),
                }
            };
            let Some(latest) = self.entries().read().latest(name).cloned() else { return Ok(None) };
            Ok(next(&latest, workers)?.map(|table| (latest, table, held)))
        });
        // The old version is freed last, when no lock is held.
        let (latest, table, _held) = made.public()?.ok_or_else(|| conflict(name))?;
        self.entries().write().replace(name, &latest, new_name, table)
    }
}

fn seen<'a>(binding: &'a Binding) -> Result<&'a Arc<MemoryTable>> {
    binding.target.get().ok_or_else(|| querna_source::Error::internal("a change was bound to no table")).public()
}
