//! Publishes a transaction, whose tables other connections may have changed meanwhile.
//!
//! What it did to the rows of such a table is done again to the latest version, as one statement's edits would be. So
//! it conflicts only with a change of the same rows.

use std::sync::Arc;

use parking_lot::RwLock;
use querna_sql::QualifiedName;

use crate::binding::Binding;
use crate::catalog::{Entries, TableVersion, conflict};
use crate::changes::edited;
use crate::connection::Transaction;
use crate::constraints::{Checker, Touched};
use crate::error::Public;
use crate::{ErrorKind, Result, Session};

impl Session {
    pub(crate) fn publish(&self, transaction: Transaction) -> Result<()> {
        let (mut base, mut changed) = (transaction.base, transaction.entries.read().clone());
        let committed = &self.connection().committed;
        let names: Vec<_> = changed.changed_since(&base).into_iter().cloned().collect();
        let references_turn = base.references_turn.clone();
        let mut turns: Vec<_> = names.iter().filter_map(|name| base.turn(name)).collect();
        // Names may have been swapped, so the locks are taken in an order of their own.
        turns.sort_by_key(Arc::as_ptr);
        turns.dedup_by_key(|turn| Arc::as_ptr(turn));
        turns.push(references_turn);
        let _turns = turns.iter().map(|turn| self.wait_for(turn)).collect::<Result<Vec<_>>>()?;

        let current = committed.read().clone();
        let mut edits = Vec::new();
        for name in &names {
            let (Some(before), Some(own), Some(latest)) =
                (base.latest(name), changed.latest(name), current.latest(name))
            else {
                continue;
            };
            let is_linked = current.referrers(name).next().is_some() || own.has_references();
            if Arc::ptr_eq(&before.rows, &latest.rows) && !is_linked {
                continue;
            }
            let Some((next, touched)) = self.redone([before, own, latest]).map_err(|it| as_conflict(it, name))? else {
                continue;
            };
            base.set_version(name, latest.clone());
            changed.set_version(name, next);
            edits.push((name, touched));
        }
        self.check_references(current.with_changes(&base, &changed)?, &names, &edits)?;
        let mut committed = committed.write();
        *committed = committed.with_changes(&base, &changed)?;
        Ok(())
    }

    /// The `latest` version with the edits that led from `before` to `own`, unless the table was altered or replaced.
    fn redone(&self, [before, own, latest]: [&TableVersion; 3]) -> Result<Option<(TableVersion, Vec<Touched>)>> {
        let is_altered = !before.has_same_rules(own) || !before.has_same_rules(latest);
        let Some(edits) = own.rows.edits_since(&before.rows).public()?.filter(|_| !is_altered) else { return Ok(None) };
        let made = self.as_query(|workers| edited(&latest.rows, edits, &before.rows, true, workers)).public()?;
        Ok(made.map(|(rows, touched)| (TableVersion { rows, rules: latest.rules.clone() }, touched)))
    }

    /// The transaction has checked its foreign keys only against the tables as it saw them.
    fn check_references(
        &self,
        all: Entries,
        names: &[QualifiedName],
        edits: &[(&QualifiedName, Vec<Touched>)],
    ) -> Result<()> {
        let binding = Binding::over(self, Arc::new(RwLock::new(all.clone())));
        for (name, table) in names.iter().filter_map(|name| Some((name, all.latest(name)?))) {
            let checker = Checker { session: self, binding: &binding, name, table };
            let checked = match edits.iter().find(|(edited, _)| *edited == name) {
                Some((_, touched)) => checker.edits(touched),
                None if table.has_references() => checker.written(&table.rows, None),
                None => Ok(()),
            };
            checked.map_err(|error| as_conflict(error, name))?;
        }
        Ok(())
    }
}

/// A constraint that held within the transaction can only have been broken by another's rows.
fn as_conflict(error: crate::Error, name: &QualifiedName) -> crate::Error {
    if error.kind() == ErrorKind::Value { conflict(name) } else { error }
}
