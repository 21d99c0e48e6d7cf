//! `MERGE` and `INSERT ... ON CONFLICT`. Both join new rows with the table, and pick a branch for each pair.

use querna_expr::{Comparison, Expr, Op, Scalar, SortKey, Symbol, Type};
use querna_parser::tree::{self, ConflictAction, Ident, MergeAction, MergeBranch, MergeRows, OnConflict, Pairing};
use querna_plan::{Join, JoinKind, Plan};

use super::edit::{with_generated, with_row_id, wrong_count};
use super::position::{in_order_of, numbered};
use super::scope::{Field, Scope};
use super::window::with_row_number;
use super::{Binder, Clause, named, not, pass, refuse};
use crate::error::At;
use crate::{Error, Result, StoredTable, TableRules};

/// The rows of a [`RowChange::Merge`](crate::RowChange::Merge), and the columns that it updates.
pub(crate) type Merged = (Plan, Vec<usize>);

/// What happens to a pair of rows.
enum Action {
    Update(Vec<(usize, Expr)>),
    /// A value for each column.
    Insert(Vec<Expr>),
    Delete,
    Nothing,
    /// A call that fails.
    Fail(Expr),
}

/// A condition, and what happens to the pairs that meet it and no earlier one.
type Branch = (Expr, Action);

fn is_null(value: &Symbol) -> Expr {
    Expr::boolean(Op::IsNull, vec![Expr::column(value)])
}

/// `condition` runs only on the rows that `guard` holds for.
fn guarded(guard: Expr, condition: Option<Expr>) -> Result<Expr> {
    let Some(condition) = condition else { return Ok(guard) };
    Ok(Expr::case(vec![(guard, condition)], None)?)
}

impl Binder<'_> {
    pub(crate) fn merge(
        &mut self,
        (table, alias): (&StoredTable, &str),
        source: &tree::TableRef,
        pairing: &Pairing,
        branches: &[MergeBranch],
    ) -> Result<Merged> {
        let (rows, source) = self.table_item(source)?;
        let (present, marker) = named("present", Expr::literal(true));
        let columns = [pass(&rows.output()), vec![(present.clone(), marker)]].concat();
        let wants = |rows| branches.iter().any(|branch| branch.rows == rows);
        let kind = match (wants(MergeRows::OnlyInSource), wants(MergeRows::OnlyInTarget)) {
            (true, true) => JoinKind::Full,
            (true, false) => JoinKind::Left,
            (false, true) => JoinKind::Right,
            (false, false) => JoinKind::Inner,
        };
        let old = table.rows.output();
        let (source, target) = (source.into_fields(), with_row_id(alias, &old).into_fields());
        let join = Join {
            kind,
            left: rows.project(columns),
            right: table.rows.clone(),
            conditions: Vec::new(),
            lateral: false,
        };
        let scope = |fields: &[Field]| fields.iter().cloned().collect::<Scope>();
        let (pairs, both) = self.paired(join, scope(&source), scope(&target), pairing, false)?;
        let (id, both) = (table.id(), both.into_fields());
        let bind = |binder: &mut Self| {
            binder.block.clause = Clause::Plain("MERGE");
            let mut bound = Vec::new();
            for MergeBranch { rows, condition, action } in branches {
                let (fields, applies) = match rows {
                    MergeRows::Matched => (&both, Expr::all([not(is_null(&present)), not(is_null(&id))])),
                    MergeRows::OnlyInSource => (&source, is_null(&id)),
                    MergeRows::OnlyInTarget => (&target, is_null(&present)),
                };
                binder.block.scope = scope(fields);
                let condition = condition.as_ref().map(|condition| binder.condition(condition)).transpose()?;
                bound.push((guarded(applies, condition)?, binder.merge_action(&table.rules, *rows, action, &source)?));
            }
            binder.decided(pairs, table, bound, None)
        };
        Ok(self.in_block(Scope::default(), bind)?.0)
    }

    fn merge_action(
        &mut self,
        rules: &TableRules,
        rows: MergeRows,
        action: &MergeAction,
        source: &[Field],
    ) -> Result<Action> {
        let whole_source = |by_name: bool| {
            if rows == MergeRows::OnlyInTarget {
                return Err(Error::invalid("WHEN NOT MATCHED BY SOURCE has no row of the source to take values from"));
            }
            let fields = source.iter().filter(|field| field.is_in_star && !field.hidden);
            let names: Vec<_> = fields.clone().filter(|_| by_name).map(|field| Ident::new(&field.name)).collect();
            Ok((rules.targets(&names)?, fields.map(|field| field.value.clone()).collect::<Vec<_>>()))
        };
        let action = match action {
            MergeAction::Update(assignments) => Action::Update(self.assignments(rules, assignments)?),
            MergeAction::UpdateAll { by_name } => {
                let (targets, values) = whole_source(*by_name)?;
                let row = self.new_row(rules, &targets, values)?;
                Action::Update(targets.into_iter().map(|position| (position, row[position].clone())).collect())
            }
            MergeAction::Insert { values, .. } if values.is_empty() => {
                Action::Insert(self.new_row(rules, &[], Vec::new())?)
            }
            MergeAction::Insert { columns, values } => {
                let targets = rules.targets(columns)?;
                if values.len() != targets.len() {
                    return Err(wrong_count("this row has", values.len(), targets.len()).at(values[0].span));
                }
                let values = values.iter().zip(&targets).map(|(value, &at)| self.new_value(value, &rules.columns[at]));
                let values = values.collect::<Result<_>>()?;
                Action::Insert(self.new_row(rules, &targets, values)?)
            }
            MergeAction::InsertAll { by_name } => {
                let (targets, values) = whole_source(*by_name)?;
                Action::Insert(self.new_row(rules, &targets, values)?)
            }
            MergeAction::Delete => Action::Delete,
            MergeAction::Nothing => Action::Nothing,
            MergeAction::Error(message) => {
                let mut parts = vec![Expr::literal("a row of MERGE has reached THEN ERROR")];
                if let Some(message) = message {
                    parts.extend([Expr::literal(": "), self.expr(message)?.cast(Type::Text)?]);
                }
                Action::Fail(Expr::call("error", vec![Expr::call("concat", parts)?])?)
            }
        };
        if rows == MergeRows::OnlyInSource && matches!(action, Action::Update(_) | Action::Delete) {
            return Err(Error::invalid("WHEN NOT MATCHED has no row of the table to update or delete"));
        }
        Ok(action)
    }

    /// `rows` are whole rows for the table, of which the statement gave the columns `targets`.
    pub(crate) fn upsert(
        &mut self,
        (table, alias): (&StoredTable, &str),
        (rows, targets): (Plan, &[usize]),
        clause: &OnConflict,
    ) -> Result<Merged> {
        let (keys, new, old) =
            (conflict_keys(&table.rules, clause).at(clause.span)?, rows.output(), table.rows.output());
        let (rows, order) = first_for_each_key(rows, &keys);
        let same_key = |key: &[usize], old: &[Symbol]| {
            let values = |at: usize| vec![Expr::column(&new[at]), Expr::column(&old[at])];
            key.iter().map(|&at| Expr::boolean(Op::Compare(Comparison::Equal), values(at))).collect()
        };
        let excluded = Scope::of_table(Some("excluded"), &new).into_fields().into_iter();
        let mut scope = with_row_id(alias, &old);
        scope.extend(excluded.map(|field| Field { hidden: true, ..field }));
        let bind = |binder: &mut Self| {
            binder.block.clause = Clause::Plain("ON CONFLICT");
            let mut branches = vec![(is_null(&table.id()), Action::Insert(new.iter().map(Expr::column).collect()))];
            match &clause.action {
                ConflictAction::Nothing => {}
                ConflictAction::Replace => {
                    let replaced = targets.iter().map(|&at| (at, Expr::column(&new[at])));
                    let others: Vec<_> = replaced.clone().filter(|(at, _)| !keys[0].contains(at)).collect();
                    let values = if others.is_empty() { replaced.collect() } else { others };
                    branches.push((Expr::literal(true), Action::Update(values)));
                }
                ConflictAction::Update(assignments, condition) => {
                    let condition = condition.as_ref().map_or(Ok(Expr::literal(true)), |it| binder.condition(it))?;
                    branches.push((condition, Action::Update(binder.assignments(&table.rules, assignments)?)));
                }
            }
            let unmatched = keys[1..].iter().fold(rows, |rows, key| {
                let again = table.rows.with_fresh_symbols();
                let conditions = same_key(key, &again.output());
                rows.join(JoinKind::Anti, again, conditions)
            });
            let pairs = unmatched.join(JoinKind::Left, table.rows.clone(), same_key(&keys[0], &old));
            binder.decided(pairs, table, branches, order)
        };
        Ok(self.in_block(scope, bind)?.0)
    }

    /// For each pair that is acted on: the new row, the id of the old one, and whether that is deleted.
    fn decided(
        &mut self,
        pairs: Plan,
        table: &StoredTable,
        branches: Vec<Branch>,
        order: Option<Expr>,
    ) -> Result<Merged> {
        let (rules, old) = (&table.rules, table.rows.output());
        let (branch, no_branch) = (Symbol::new("branch", Type::Int64), Expr::literal(Scalar::null(Type::Int64)));
        let (mut choices, mut values) = (Vec::new(), vec![Vec::new(); old.len()]);
        let (mut updated, mut deletes) = (Vec::new(), Vec::new());
        for ((condition, action), number) in branches.into_iter().zip(0_i64..) {
            let is_taken = Expr::compare(Comparison::Equal, Expr::column(&branch), Expr::literal(number))?;
            let (mut choice, mut written) = (Expr::literal(number), Vec::new());
            match action {
                Action::Update(assigned) => {
                    updated.extend(assigned.iter().map(|(position, _)| *position));
                    written = assigned;
                }
                // A new row has no id.
                Action::Insert(row) => written = row.into_iter().chain([no_branch.clone()]).enumerate().collect(),
                Action::Delete => deletes.push(is_taken.clone()),
                Action::Nothing => choice = no_branch.clone(),
                Action::Fail(call) => choice = call,
            }
            choices.push((condition, choice));
            written.into_iter().for_each(|(position, value)| values[position].push((is_taken.clone(), value)));
        }
        updated.sort_unstable();
        updated.dedup();
        let has_generated = rules.given_columns().len() < rules.columns.len();
        let mut columns = Vec::new();
        for (position, (branches, column)) in values.into_iter().zip(&old).enumerate() {
            let is_needed = has_generated || updated.contains(&position) || position == rules.columns.len();
            let kept = if is_needed { Expr::column(column) } else { Expr::literal(Scalar::null(column.data_type())) };
            let value =
                if branches.is_empty() { kept } else { Expr::case(branches, Some(kept))?.cast(column.data_type())? };
            columns.push(named(column.name(), value));
        }
        columns.push(named("is_deleted", Expr::any(deletes)));

        let choice = Expr::case(choices, Some(no_branch))?;
        let pairs = self.block.steps.provide(pairs, [&choice]);
        let with_branch = [pass(&pairs.output()), vec![(branch.clone(), choice)]].concat();
        let chosen = pairs.project(with_branch).filter(vec![not(is_null(&branch))]);
        let mut rows = self.block.steps.provide(chosen, columns.iter().map(|(_, value)| value));
        if let Some(number) = order {
            let columns = rows.output();
            rows = in_order_of(rows, number, &columns);
        }
        Ok((with_generated(rows.project(columns), rules), rules.with_dependents(updated)))
    }
}

/// The keys that a clause is about. There is at least one, and for `DO UPDATE` no more.
fn conflict_keys(rules: &TableRules, clause: &OnConflict) -> Result<Vec<Vec<usize>>> {
    refuse(&[(clause.key_filter.is_some(), "WHERE before DO in ON CONFLICT")])?;
    let mut keys = rules.keys();
    keys.dedup();
    if let Some(name) = &clause.constraint {
        let keys = || rules.constraints.iter().filter(|constraint| constraint.is_key());
        let unknown = || Error::unknown("key", &name.value, keys().map(|key| &key.name));
        return Ok(vec![rules.positions(&keys().find(|key| name.is(&key.name)).ok_or_else(unknown)?.columns)]);
    } else if !clause.key.is_empty() {
        let mut positions = clause.key.iter().map(|name| rules.position(name)).collect::<Result<Vec<_>>>()?;
        positions.sort_unstable();
        positions.dedup();
        let names: Vec<_> = positions.into_iter().map(|position| rules.columns[position].name.clone()).collect();
        let no_key = || Error::invalid(format!("({}) is not a key of the table", names.join(", ")));
        return Ok(vec![rules.key_named(&names).ok_or_else(no_key)?]);
    }
    match (keys.len(), &clause.action) {
        (0, _) => Err(Error::invalid("the table has no PRIMARY KEY and nothing UNIQUE, so no row can conflict")),
        (1, _) | (_, ConflictAction::Nothing) => Ok(keys),
        _ => Err(Error::invalid("the table has several keys; name one, as in ON CONFLICT (id) DO UPDATE")),
    }
}

/// Keeps the first of the rows that have the same value of a key, and gives their numbers unless there is only one.
fn first_for_each_key(rows: Plan, keys: &[Vec<usize>]) -> (Plan, Option<Expr>) {
    fn is_one_row(plan: &Plan) -> bool {
        match plan {
            Plan::Project { input, .. } => is_one_row(input),
            other => matches!(other, Plan::Values { rows, .. } if rows.len() == 1),
        }
    }
    if is_one_row(&rows) {
        return (rows, None);
    }
    let columns = rows.output();
    let (rows, number) = numbered(rows);
    let rows = keys.iter().fold(rows, |rows, key| {
        let order = vec![SortKey { expr: number.clone(), descending: false, nulls_first: false }];
        let (rows, copy) = with_row_number(rows, key.iter().map(|&at| Expr::column(&columns[at])).collect(), order);
        let is_first = Expr::boolean(Op::Compare(Comparison::Equal), vec![copy, Expr::literal(1_i64)]);
        rows.filter(vec![Expr::any(key.iter().map(|&at| is_null(&columns[at])).chain([is_first]))])
    });
    (rows, Some(number))
}
