//! Checks the rows that a statement has touched against the constraints of their table. Each check is a small query for
//! one row that breaks a constraint. Keys are not among them, since a table's indexes see to those.

use std::sync::Arc;

use querna_exec::Query;
use querna_expr::{Comparison, Expr, Op, Scalar, Symbol};
use querna_plan::{JoinKind, Plan, Scan};
use querna_sql::{Demand, QualifiedName, TableConstraint, TableRules};
use querna_storage::MemoryTable;

use crate::binding::Binding;
use crate::catalog::{TableVersion, conflict};
use crate::error::Public;
use crate::{Error, ErrorKind, Result, Session};

/// The rows that one edit has touched.
pub(crate) struct Touched {
    /// What `merge_action` calls the edit.
    pub action: &'static str,
    /// The columns that it set, unless it added or removed the rows.
    pub columns: Option<Vec<usize>>,
    pub before: Arc<MemoryTable>,
    pub after: Arc<MemoryTable>,
}

/// Checks the next version of a table, which is not published yet.
pub(crate) struct Checker<'a> {
    pub session: &'a Session,
    pub binding: &'a Binding<'a>,
    pub name: &'a QualifiedName,
    pub table: &'a TableVersion,
}

impl Checker<'_> {
    /// Checks what some edits have written and overwritten.
    pub fn edits(&self, touched: &[Touched]) -> Result<()> {
        touched.iter().try_for_each(|Touched { columns, before, after, .. }| {
            self.written(after, columns.as_deref())?;
            self.overwritten(before, columns.as_deref())
        })
    }

    /// Checks rows that are new, or whose `columns` are.
    pub fn written(&self, rows: &Arc<MemoryTable>, columns: Option<&[usize]>) -> Result<()> {
        let Some(rules) = &self.table.rules else { return Ok(()) };
        self.meets(rows, rules.constraints.iter().filter(|it| is_touched(&rules.positions(&it.columns), columns)))
    }

    /// Checks some rows against some of the constraints.
    pub fn meets<'c>(
        &self,
        rows: &Arc<MemoryTable>,
        constraints: impl Iterator<Item = &'c TableConstraint>,
    ) -> Result<()> {
        let Some(rules) = self.table.rules.as_ref().filter(|_| rows.rows() > 0) else { return Ok(()) };
        for TableConstraint { columns, demand, .. } in constraints {
            let positions = rules.positions(columns);
            let own = Plan::Scan(Scan::new(rows.clone(), positions.iter().copied().zip(columns.clone()).collect()));
            let (breaches, broken) = match demand {
                Demand::NotNull if !rows.may_hold_null(positions[0]) => continue,
                Demand::NotNull => (own.filter(vec![is_null(&columns[0])]), "NOT NULL".to_owned()),
                Demand::Check { written, condition } => {
                    (own.filter(vec![Expr::boolean(Op::Not, vec![condition.clone()])]), format!("CHECK ({written})"))
                }
                Demand::ForeignKey { table, referenced } => {
                    let parent = self.version_of(table)?;
                    let keys = columns_of(&parent.rows, &key_of(&parent, referenced).ok_or_else(|| conflict(table))?);
                    (matched(with_whole_key(own), JoinKind::Anti, keys), format!("the foreign key to \"{table}\""))
                }
                Demand::PrimaryKey | Demand::Unique | Demand::Index { .. } => continue,
            };
            if let Some(values) = self.first_row(breaches, &rules.names(columns))? {
                return Err(Error::new(
                    ErrorKind::Value,
                    format!("a row of \"{}\"{values} breaks {broken}", self.name),
                ));
            }
        }
        Ok(())
    }

    /// Checks that nothing still refers to a key that only these old rows had. They are gone, or their `columns` are.
    pub fn overwritten(&self, old: &Arc<MemoryTable>, columns: Option<&[usize]>) -> Result<()> {
        if old.rows() == 0 {
            return Ok(());
        }
        let owned = |(name, table): (&QualifiedName, &TableVersion)| (name.clone(), table.clone());
        let children: Vec<_> =
            self.binding.entries.read().referrers(self.name).chain([(self.name, self.table)]).map(owned).collect();
        for (name, TableVersion { rows, rules }) in &children {
            let Some(rules) = rules else { continue };
            for (constraint, _, referenced) in rules.references().filter(|(_, parent, _)| *parent == self.name) {
                let Some(key) = key_of(self.table, referenced).filter(|key| is_touched(key, columns)) else { continue };
                let lost = matched(columns_of(old, &key), JoinKind::Anti, columns_of(&self.table.rows, &key));
                let orphans = matched(columns_of(rows, &rules.positions(&constraint.columns)), JoinKind::Semi, lost);
                if let Some(values) = self.first_row(orphans, &rules.names(&constraint.columns))? {
                    let message = format!("a row of \"{name}\"{values} still refers to \"{}\"", self.name);
                    return Err(Error::new(ErrorKind::Value, message));
                }
            }
        }
        Ok(())
    }

    fn version_of(&self, name: &QualifiedName) -> Result<TableVersion> {
        if name == self.name {
            return Ok(self.table.clone());
        }
        self.binding.entries.read().latest(name).cloned().ok_or_else(|| conflict(name))
    }

    /// Describes a row of a plan whose columns have these names, if it has a row.
    fn first_row(&self, plan: Plan, names: &[&str]) -> Result<Option<String>> {
        let (columns, first) = (plan.output(), Plan::Limit { input: Box::new(plan), offset: 0, limit: Some(1) });
        let batches = self.session.run(first, Query::collect).public()?;
        let Some(batch) = batches.iter().find(|batch| batch.rows > 0) else { return Ok(None) };
        let part = |position: usize| {
            let value = Scalar::typed(&batch.columns[position].to_array()?, 0, columns[position].data_type());
            Ok(format!("{} {} = {}", if position == 0 { " with" } else { "," }, names[position], value.to_text()?))
        };
        (0..names.len()).map(part).collect::<querna_expr::Result<_>>().map(Some).public()
    }
}

/// Whether a change to these `columns`, or to whole rows, reaches one of the `positions`.
fn is_touched(positions: &[usize], columns: Option<&[usize]>) -> bool {
    columns.is_none_or(|columns| positions.iter().any(|position| columns.contains(position)))
}

fn key_of(table: &TableVersion, names: &[String]) -> Option<Vec<usize>> {
    TableRules::key_named(table.rules.as_ref()?, names)
}

fn columns_of(table: &Arc<MemoryTable>, positions: &[usize]) -> Plan {
    let all = Plan::scan(table.clone()).output();
    Plan::Scan(Scan::new(table.clone(), positions.iter().map(|&position| (position, all[position].clone())).collect()))
}

fn is_null(column: &Symbol) -> Expr {
    Expr::boolean(Op::IsNull, vec![Expr::column(column)])
}

fn with_whole_key(keys: Plan) -> Plan {
    let conditions = keys.output().iter().map(|column| Expr::boolean(Op::Not, vec![is_null(column)])).collect();
    keys.filter(conditions)
}

/// Joins on all columns, by position.
fn matched(left: Plan, kind: JoinKind, right: Plan) -> Plan {
    let same = |(a, b)| Expr::boolean(Op::Compare(Comparison::Equal), vec![Expr::column(&a), Expr::column(&b)]);
    let conditions = left.output().into_iter().zip(right.output()).map(same).collect();
    left.join(kind, right, conditions)
}
