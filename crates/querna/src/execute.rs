//! Carries out bound statements.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use querna_exec::arranged_for;
use querna_expr::{Expr, Symbol, Type};
use querna_plan::Plan;
use querna_source::Options;
use querna_sql::{BoundStatement, Clue, Definition, IfTaken, ParameterValues, TableRules};
use querna_storage::MemoryTable;

use crate::binding::{Binding, Origin, Surroundings};
use crate::catalog::{Entry, TableVersion};
use crate::error::Public;
use crate::frame::{Recipe, Source};
use crate::zone::OriginZone;
use crate::{DataFrame, Error, Result, Session, formats};

/// Whether a plan only picks rows and columns from what it scans.
fn only_scans(plan: &Plan) -> bool {
    let picks = matches!(plan, Plan::Scan(_) | Plan::Filter { .. } | Plan::Project { .. } | Plan::Union { .. });
    picks && plan.inputs().into_iter().all(only_scans)
}

/// The result of a statement that has none.
pub(crate) fn nothing() -> Plan {
    Plan::Values { columns: Vec::new(), rows: Vec::new() }
}

/// The plan that a statement runs at once. A query's waits for its dataframe, and a view's for a query.
fn runs_now(statement: &Option<BoundStatement>) -> Option<&Plan> {
    use BoundStatement::*;
    match statement.as_ref()? {
        Explain { plan, .. } | Create { definition: Definition::Table(plan, _), .. } | Copy { plan, .. } => Some(plan),
        Change(change) => change.change.rows(),
        Alter(alteration) => alteration.computed.as_ref().map(|computed| &computed.rows),
        _ => None,
    }
}

impl Session {
    /// Binds the statement that starts `offset` bytes into the caller's text, if it is more than comments, and runs it
    /// unless it is a query.
    pub(crate) fn statement(
        &self,
        sql: &str,
        offset: usize,
        parameters: &ParameterValues,
        binding: &Binding,
    ) -> Result<Option<DataFrame>> {
        let (began, origin) = (Instant::now(), Origin::now(self));
        let bind = || {
            let lookup = Surroundings::top(binding).lookup(&origin, Some(Clue::Sql(sql, parameters)));
            origin.zone.enter(|| querna_sql::bind(sql, parameters, &lookup))
        };
        let bound = binding.settle(bind, runs_now).map_err(|error| Error::in_statement(error, sql, offset))?;
        bound.iter().try_for_each(|statement| self.connection().admit(statement))?;
        Ok(match bound {
            None => None,
            Some(BoundStatement::Query(plan)) => {
                let recipe = Recipe::new(origin, Source::Sql(sql.to_owned(), parameters.clone()));
                Some(DataFrame::new(self, Ok(recipe), binding.prepared(&Arc::new(plan))))
            }
            Some(statement) => {
                binding.start_run();
                let result = self.carry_out(statement, binding, began)?.unwrap_or_else(nothing);
                Some(DataFrame::of_plan(self, result).with_changed_rows(binding.changed_rows.get()))
            }
        })
    }

    /// Runs a statement, unless it is a query. Gives the plan of its result, if it has one.
    fn carry_out(&self, statement: BoundStatement, binding: &Binding, began: Instant) -> Result<Option<Plan>> {
        self.rights().check(&statement, self.connection())?;
        match statement {
            BoundStatement::Query(plan) => return Ok(Some(plan)),
            BoundStatement::Explain { plan, analyze } => {
                let (planning, mut text) =
                    self.run(plan, |query| Ok((began.elapsed(), query.explain(analyze)?))).public()?;
                if analyze {
                    text += &format!("Planned in {:.2} ms", planning.as_secs_f64() * 1e3);
                }
                let rows = text.lines().map(|line| vec![Expr::literal(line)]).collect();
                return Ok(Some(Plan::Values { columns: vec![Symbol::new("plan", Type::Text)], rows }));
            }
            BoundStatement::Create { name, definition: Definition::View(view), if_taken } => {
                binding.entries.write().create(name, Entry::View(Arc::new(view)), if_taken)?;
            }
            BoundStatement::Create { name, definition: Definition::Table(plan, rules), if_taken } => {
                if binding.entries.read().admits(&name, if_taken)? {
                    let is_load = !binding.reads_memory.get() && only_scans(&plan);
                    let table = self.new_table(plan, rules, is_load)?;
                    binding.changed_rows.set(Some(table.rows.rows() as u64));
                    binding.entries.write().create(name, Entry::Table(table), if_taken)?;
                }
            }
            BoundStatement::Create { name, definition: Definition::Other(object, defined), if_taken } => {
                binding.entries.write().define(object, name, defined, if_taken)?;
            }
            BoundStatement::Drop { object, names, if_exists, cascade } => {
                // Freeing a large table takes a while, so it waits until the lock is released.
                let before = binding.entries.write().remove(object, &names, if_exists, cascade)?;
                drop(before);
            }
            BoundStatement::Change(change) => return self.change_rows(change, binding),
            BoundStatement::Alter(alteration) => self.alter_table(*alteration, binding)?,
            BoundStatement::RenameView { name, new_name } => binding.entries.write().rename_view(&name, new_name)?,
            BoundStatement::Local(change) => self.connection().change_locals(change),
            BoundStatement::Begin { read_only } => self.connection().begin(read_only)?,
            BoundStatement::Commit => self.connection().end(true)?.into_iter().try_for_each(|it| self.publish(it))?,
            BoundStatement::Rollback => drop(self.connection().end(false)?),
            BoundStatement::Nothing => {}
            BoundStatement::Copy { plan, path, options } => {
                binding.changed_rows.set(Some(self.write(plan, path.as_ref(), options, binding)?));
            }
            BoundStatement::Set { name, value } => self.configuration().write().set(&name, value)?,
        }
        Ok(None)
    }

    /// A load from files is encoded for the many queries to come. Any other result is kept as it was computed.
    pub(crate) fn new_table(&self, plan: Plan, rules: TableRules, is_load: bool) -> Result<TableVersion> {
        let schema = formats::lasting_schema(&plan);
        let rows = self.run(plan, |query| {
            let (workers, batches) = (query.workers(), query.collect()?);
            let rows = match is_load {
                true => MemoryTable::load(schema, batches, &workers)?,
                false => MemoryTable::from_batches(schema, batches),
            };
            rows.with_keys(rules.keys(), &workers)
        });
        Ok(TableVersion::new(rows.public()?, rules))
    }

    /// Gives a name to a table or a view of the host, replacing any of that name.
    pub(crate) fn store(&self, name: &str, entry: Entry) -> Result<()> {
        let entries = self.entries();
        let mut entries = entries.write();
        let name = entries.host_name(name, self.connection().number);
        entries.create(name, entry, IfTaken::Replace)
    }

    pub(crate) fn write(&self, plan: Plan, path: &Path, options: Options, binding: &Binding) -> Result<u64> {
        let configuration = self.configuration().read().clone();
        let output = self.rights().output(path, &configuration)?;
        // A pipe or a device has had the rows of a run that fails.
        if !matches!(output.location(), Ok(Some(_))) {
            binding.forbid_repeats();
        }
        let reads = self.rights().reads.for_table(configuration.network, querna_expr::stop::checkpoint);
        let create = || formats::create(&*output, &plan, &reads, options);
        let sink = self.as_query(|_| OriginZone::of(self).enter(create)).public()?;
        self.run(arranged_for(&*sink, plan).public()?, |query| query.write(sink)).public()
    }
}
