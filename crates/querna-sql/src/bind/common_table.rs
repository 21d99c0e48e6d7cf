//! The tables that `WITH` defines, recursive ones too.

use querna_expr::{Batch, Expr, Symbol};
use querna_parser::tree::{self, Body, SetKind, StatementKind};
use querna_plan::{Plan, SharedId};

use super::keyed::Round;
use super::steps::free_symbols;
use super::{Binder, from, refuse};
use crate::error::At;
use crate::{Error, Result, limits};

/// A table that `WITH` defines.
pub(super) struct CommonTable {
    name: String,
    id: SharedId,
    state: State,
    used: bool,
}

enum State {
    /// A table of `WITH RECURSIVE`, in a place where it cannot be read.
    Undefined,
    /// Its second part is being bound, and may read the round before.
    Recurring {
        round: Plan,
        /// With `USING KEY`, the table as it stands.
        whole: Option<Plan>,
    },
    Defined(Plan),
}

impl Binder<'_> {
    /// Binds a plan with the tables of a `WITH` in sight.
    pub(crate) fn within(
        &mut self,
        with: Option<&tree::With>,
        bind: impl FnOnce(&mut Self) -> Result<Plan>,
    ) -> Result<Plan> {
        let outer_tables = self.common_tables.len();
        with.into_iter().try_for_each(|with| self.with(with))?;
        bind(self).map(|plan| self.close_common_tables(plan, outer_tables))
    }

    fn with(&mut self, with: &tree::With) -> Result<()> {
        let outer_tables = self.common_tables.len();
        for written @ tree::CommonTable { alias, key, definition, .. } in &with.tables {
            let StatementKind::Query(query) = &definition.kind else {
                return Err(Error::unsupported("a statement other than a query in WITH").at(definition.span));
            };
            self.context.count_relation()?;
            let name = &alias.name.value;
            if self.common_tables[outer_tables..].iter().any(|table| table.name.eq_ignore_ascii_case(name)) {
                return Err(Error::invalid(format!("WITH defines \"{name}\" twice")).at(alias.name.span));
            }
            let table = |state| CommonTable { name: name.clone(), id: SharedId::fresh(), state, used: false };
            let position = self.common_tables.len();
            let is_union = matches!(&query.body, Body::Combined(_, all) if all.last().is_some_and(|it| it.operator.kind == SetKind::Union));
            if !(key.is_empty() || with.recursive && is_union) {
                return Err(Error::invalid("USING KEY needs WITH RECURSIVE and a UNION").at(alias.name.span));
            }
            let definition = if with.recursive {
                self.common_tables.push(table(State::Undefined));
                self.recursive(query, written, position)?
            } else {
                self.query(query)?
            };
            self.common_tables.truncate(position);
            self.common_tables.push(table(State::Defined(from::rename_as(definition, alias)?)));
        }
        Ok(())
    }

    /// Binds the definition of `common_tables[position]`, which may read itself after a `UNION`.
    fn recursive(&mut self, query: &tree::ParsedQuery, table: &tree::CommonTable, position: usize) -> Result<Plan> {
        match &query.body {
            Body::Combined(first, operations)
                if let [earlier @ .., last] = &operations[..]
                    && last.operator.kind == SetKind::Union =>
            {
                self.within(query.with.as_ref(), |binder| {
                    let first = from::rename_as(binder.combined(first, earlier)?, &table.alias)?;
                    binder.recursive_union(query, (first, last), &table.key, position).at(last.span)
                })
            }
            _ => self.query(query),
        }
    }

    fn recursive_union(
        &mut self,
        query: &tree::ParsedQuery,
        (first, last): (Plan, &tree::SetOperation),
        key: &[tree::Item],
        position: usize,
    ) -> Result<Plan> {
        let columns: Vec<_> = first.output().iter().map(Symbol::fresh).collect();
        let (id, distinct) = (self.common_tables[position].id, !last.operator.all);
        let keyed = (!key.is_empty()).then(|| self.keyed(key, &columns)).transpose()?;
        let round = keyed.as_ref().map(|keyed| keyed.round(id, distinct)).transpose()?;
        self.common_tables[position].state = State::Recurring {
            round: round.as_ref().map_or_else(|| Plan::Previous { id, columns: columns.clone() }, Round::work),
            whole: round.as_ref().map(Round::whole_table),
        };
        let (step, recurs) = (self.body(&last.right)?, self.common_tables[position].used);
        if !recurs && keyed.is_none() {
            return self.order_and_limit(super::set_operation::combine(last.operator, vec![first, step])?, query);
        }
        refuse(&[
            (query.has_modifiers(), "ORDER BY or LIMIT in a recursive CTE"),
            (last.operator.by_name, "UNION BY NAME in a recursive CTE"),
        ])?;
        let given = step.output();
        if given.len() != columns.len() {
            return Err(Error::invalid(format!(
                "the sides of UNION have {} and {} columns",
                columns.len(),
                given.len()
            )));
        }
        // As in DuckDB, the first part alone decides the types.
        let cast = |(from, to): (&Symbol, &Symbol)| Ok((to.fresh(), Expr::column(from).cast(to.data_type())?));
        let step = step.project(given.iter().zip(&columns).map(cast).collect::<Result<_>>()?);
        match keyed.zip(round) {
            Some((keyed, round)) if recurs => keyed.of_rounds(id, round, [first, step]),
            Some((keyed, _)) => Ok(keyed.of_both([first, step])),
            None => Ok(Plan::Recursive { id, inputs: Box::new([first, step]), columns, distinct }),
        }
    }

    /// Puts out of sight all tables but the first `kept`, and defines for `plan` those that were read.
    fn close_common_tables(&mut self, mut plan: Plan, kept: usize) -> Plan {
        for table in self.common_tables.drain(kept..).rev() {
            if let CommonTable { id, state: State::Defined(definition), used: true, .. } = table {
                plan = Plan::With { id, definition: Box::new(definition), input: Box::new(plan) };
            }
        }
        plan
    }

    /// Reads the innermost `WITH` table of this name, if there is one.
    pub(super) fn common_table(&mut self, name: &tree::Name) -> Option<Result<Plan>> {
        let is_whole = matches!(&name.qualifiers[..], [only] if only.is("recurring"));
        let name = (is_whole || name.qualifiers.is_empty()).then_some(&name.last.value)?;
        let table = self.common_tables.iter_mut().rfind(|table| table.name.eq_ignore_ascii_case(name))?;
        table.used = true;
        Some(match &table.state {
            State::Undefined => Err(Error::invalid(format!("\"{name}\" can read itself only after its last UNION"))),
            State::Recurring { whole: Some(whole), .. } if is_whole => Ok(whole.with_fresh_symbols()),
            _ if is_whole => Err(Error::unsupported(format!("recurring.{name} outside a recursion with USING KEY"))),
            State::Recurring { round, .. } => Ok(round.with_fresh_symbols()),
            State::Defined(definition) => {
                let columns = definition.output().into_iter().map(|column| (column.fresh(), column)).collect();
                Ok(Plan::Reference { id: table.id, columns })
            }
        })
    }

    /// Runs a part of the query now.
    pub(super) fn run_now(&self, plan: Plan, purpose: &str) -> Result<Vec<Batch>> {
        self.context.catalog.run(self.standing_alone(plan, purpose)?)
    }

    /// A part of the query, with the `WITH` tables that it may read.
    pub(super) fn standing_alone(&self, mut plan: Plan, purpose: &str) -> Result<Plan> {
        for CommonTable { id, state, .. } in self.common_tables.iter().rev().filter(|table| table.used) {
            let State::Defined(definition) = state else {
                return Err(Error::unsupported(format!("{purpose} in a recursive CTE")));
            };
            plan = Plan::With { id: *id, definition: Box::new(definition.clone()), input: Box::new(plan) };
        }
        if !free_symbols(&plan).is_empty() {
            return Err(Error::unsupported(format!("a column of an outer query in {purpose}")));
        }
        limits::check_depth(&plan).map(|()| plan)
    }

    pub(super) fn common_table_names(&self) -> impl Iterator<Item = String> {
        self.common_tables.iter().map(|table| table.name.clone())
    }
}
