//! Carries out the statements that change a table.
//!
//! Each works out its edits from the version that it was bound to, holding no lock. It then waits for its turn, applies
//! them to the latest version, checks the rows that they wrote, and publishes the result. Of two statements that change
//! one row, the first to get there wins.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::AsArray;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Fields, Schema};
use parking_lot::{Mutex, MutexGuard};
use querna_exec::Query;
use querna_expr::{Batch, stop};
use querna_plan::Plan;
use querna_source::{Source, Workers};
use querna_sql::{Assignments, QualifiedName, Returning, RowChange, TableAlteration, TableChange};
use querna_storage::{Edit, MemoryTable, RowIds};

use crate::binding::Binding;
use crate::catalog::{TableVersion, conflict};
use crate::constraints::{Checker, Touched};
use crate::error::Public;
use crate::schemas::schema_of;
use crate::{ErrorKind, Result, Session};

/// How often a writer that waits for its turn sees whether it has been stopped.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(5);

impl Session {
    /// Gives the rows of `RETURNING`, if the statement has that.
    pub(crate) fn change_rows(&self, change: TableChange, binding: &Binding) -> Result<Option<Plan>> {
        let TableChange { name, change, returning } = change;
        let looks_before_adding = matches!(change, RowChange::Merge { .. });
        let (seen, mut edits) = (binding.seen(&name).public()?, self.edits_of(change)?);
        edits.retain(|edit| !edit.is_empty());
        let counts = edits.iter().map(|edit| edit.count(&seen.rows)).sum::<querna_source::Result<usize>>();
        binding.changed_rows.set(Some(counts.public()? as u64));
        if edits.is_empty() {
            return returning.map(|returning| self.returned(returning, &[])).transpose();
        }
        self.commit([&name, &name], binding, |latest| {
            // Its defaults and generated values are those of the rules that it has seen.
            if !latest.has_same_rules(&seen) {
                return Err(conflict(&name));
            }
            let tells = returning.is_some() || latest.rules.is_some();
            let made = self.as_query(|workers| edited(&latest.rows, edits, &seen.rows, tells, workers));
            // A key that it found missing may have come since, and another run would find that.
            let is_late = looks_before_adding && !Arc::ptr_eq(&latest.rows, &seen.rows);
            let made = made
                .public()
                .map_err(|error| if is_late && error.kind() == ErrorKind::Value { conflict(&name) } else { error });
            let (rows, touched) = made?.ok_or_else(|| conflict(&name))?;
            let next = TableVersion { rows, rules: latest.rules.clone() };
            Checker { session: self, binding, name: &name, table: &next }.edits(&touched)?;
            Ok((next, returning.map(|returning| self.returned(returning, &touched)).transpose()?))
        })
    }

    fn returned(&self, returning: Returning, touched: &[Touched]) -> Result<Plan> {
        let rows =
            |it: &Touched| -> Arc<dyn Source> { if it.action == "DELETE" { &it.before } else { &it.after }.clone() };
        let query = returning.over(touched.iter().map(|touched| (touched.action, rows(touched))));
        let (schema, batches) = (schema_of(&query), self.run(query, Query::collect).public()?);
        Ok(Plan::scan(Arc::new(MemoryTable::from_batches(schema, batches))))
    }

    pub(crate) fn alter_table(&self, alteration: TableAlteration, binding: &Binding) -> Result<()> {
        let TableAlteration { name, new_name, columns, computed, rules, unproven } = alteration;
        let schema = Arc::new(Schema::new(columns.iter().map(|(column, _)| column.field()).collect::<Fields>()));
        let sources: Vec<_> = columns.iter().map(|&(_, source)| source).collect();
        let seen = binding.seen(&name).public()?;
        let edit = computed.map(|computed| self.edits_of(RowChange::Update(computed))).transpose()?;
        self.commit([&name, &new_name], binding, |latest| {
            let made = self.as_query(|workers| {
                let rows =
                    match (latest.rows.with_columns(schema, &sources, &seen.rows), edit.and_then(|mut it| it.pop())) {
                        (reshaped, None) => reshaped,
                        (Some(reshaped), Some(edit)) if Arc::ptr_eq(&latest.rows, &seen.rows) => {
                            reshaped.edited(edit, &reshaped, workers)?
                        }
                        // Rows that have come since have no computed values.
                        _ => None,
                    };
                rows.map(|rows| rows.with_keys(rules.keys(), workers)).transpose()
            });
            let next = TableVersion::new(made.public()?.ok_or_else(|| conflict(&name))?, rules);
            Checker { session: self, binding, name: &new_name, table: &next }.meets(&next.rows, unproven.iter())?;
            Ok((next, ()))
        })
    }

    fn edits_of(&self, change: RowChange) -> Result<Vec<Edit>> {
        let collect = |plan| self.run(plan, Query::collect).public();
        Ok(vec![match change {
            RowChange::Insert(rows) => Edit::Insert(collect(rows)?),
            RowChange::Update(Assignments { columns, rows }) => Edit::Update { columns, rows: collect(rows)? },
            RowChange::Delete(ids) => Edit::Delete(collect(ids)?),
            RowChange::Truncate => Edit::Clear,
            RowChange::Merge { rows, updated } => return sorted_out(collect(rows)?, updated).public(),
        }])
    }

    /// Publishes the version that `next` makes of the latest, and gives what else that gives.
    fn commit<T>(
        &self,
        [name, new_name]: [&QualifiedName; 2],
        binding: &Binding,
        next: impl FnOnce(&TableVersion) -> Result<(TableVersion, T)>,
    ) -> Result<T> {
        // The old version is freed last, when no lock is held.
        let latest;
        let (entries, lost) = (&binding.entries, || conflict(name));
        let (turn, references_turn) = {
            let entries = entries.read();
            (entries.turn(name).ok_or_else(lost)?, entries.references_turn.clone())
        };
        let _turn = self.wait_for(&turn)?;
        latest = entries.read().latest(name).cloned().ok_or_else(lost)?;
        let referrers = entries.read().referrers(name).count();
        let is_linked = referrers > 0 || latest.has_references();
        let _references_turn = is_linked.then(|| self.wait_for(&references_turn)).transpose()?;
        let (table, result) = next(&latest)?;
        let mut entries = entries.write();
        if entries.referrers(name).count() != referrers {
            return Err(lost());
        }
        entries.replace(name, &latest, new_name.clone(), table).map(|()| result)
    }

    pub(crate) fn wait_for<'a>(&self, turn: &'a Mutex<()>) -> Result<MutexGuard<'a, ()>> {
        let wait = |_: &dyn Workers| loop {
            match turn.try_lock_for(STOP_CHECK_INTERVAL) {
                Some(held) => break Ok(held),
                None => stop::checkpoint(),
            }
        };
        turn.try_lock().map_or_else(|| self.as_query(wait).public(), Ok)
    }
}

/// A table after edits that were worked out from `seen`, unless they have come too late. If `tells`, also their rows.
pub(crate) fn edited(
    latest: &Arc<MemoryTable>,
    edits: Vec<Edit>,
    seen: &MemoryTable,
    tells: bool,
    workers: &dyn Workers,
) -> querna_source::Result<Option<(Arc<MemoryTable>, Vec<Touched>)>> {
    let (mut table, mut touched) = (latest.clone(), Vec::new());
    for edit in edits {
        let ids = tells.then(|| edit.row_ids(&table)).transpose()?;
        let (action, columns) = match &edit {
            Edit::Insert(_) => ("INSERT", None),
            Edit::Update { columns, .. } => ("UPDATE", Some(columns.clone())),
            Edit::Delete(_) | Edit::Clear => ("DELETE", None),
        };
        let Some(next) = table.edited(edit, seen, workers)? else { return Ok(None) };
        if let Some(ids) = ids {
            touched.push(Touched {
                action,
                columns,
                before: table.subset(&ids)?.into(),
                after: next.subset(&ids)?.into(),
            });
        }
        table = Arc::new(next);
    }
    Ok(Some((table, touched)))
}

/// The edits that the rows of a [`RowChange::Merge`] ask for. In this order, a key that one frees is there for the next.
fn sorted_out(batches: Vec<Batch>, updated: Vec<usize>) -> querna_source::Result<Vec<Edit>> {
    let (mut deletes, mut updates, mut inserts) = (Vec::new(), Vec::new(), Vec::new());
    for Batch { mut columns, rows, .. } in batches {
        let ends = columns.split_off(columns.len() - 2);
        let (id, is_deleted) = (&ends[0], ends[1].to_array()?);
        let is_old = id.nulls().map_or_else(|| BooleanBuffer::new_set(rows), |nulls| nulls.into_inner());
        let is_deleted = is_deleted.as_boolean().values();
        let values = updated.iter().map(|&column| &columns[column]).chain([id]).cloned().collect();
        deletes.push(Batch::new(vec![id.clone()], rows).filter(is_deleted)?);
        updates.push(Batch::new(values, rows).filter(&(&is_old & &!is_deleted))?);
        inserts.push(Batch::new(columns, rows).filter(&!&is_old)?);
    }
    let (delete, update) = (Edit::Delete(deletes), Edit::Update { columns: updated, rows: updates });
    if !delete.is_empty()
        && let (Some(RowIds::Listed(deleted)), Some(RowIds::Listed(updated))) = (delete.old_ids()?, update.old_ids()?)
        && updated.iter().any(|id| deleted.binary_search(id).is_ok())
    {
        let message = "MERGE would both update and delete a row, which several rows of its source match";
        return Err(querna_expr::Error::Value(message.into()).into());
    }
    Ok(vec![delete, update, Edit::Insert(inserts)])
}
