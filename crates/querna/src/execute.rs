//! Carries out bound statements.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use arrow::datatypes::{Fields, Schema, SchemaRef};
use querna_exec::arranged_for;
use querna_expr::{Expr, Symbol, Type, types};
use querna_files::Output;
use querna_plan::Plan;
use querna_source::Options;
use querna_sql::{Clue, Definition, IfTaken, ParameterValues, Statement};
use querna_storage::MemoryTable;

use crate::binding::{Binding, Origin, Surroundings};
use crate::catalog::Entry;
use crate::error::Public;
use crate::frame::{Recipe, Source};
use crate::{DataFrame, Error, Result, Session, formats};

/// A plan's columns, as sources and sinks see them.
pub(crate) fn schema_of(plan: &Plan) -> SchemaRef {
    Arc::new(Schema::new(plan.output().iter().map(Symbol::field).collect::<Fields>()))
}

/// A plan's columns, as they leave the engine.
pub(crate) fn result_schema(plan: &Plan) -> SchemaRef {
    let fields = plan.output().into_iter().map(|column| types::external_field(&column.field()));
    Arc::new(Schema::new(fields.collect::<Fields>()))
}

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
fn runs_now(statement: &Option<Statement>) -> Option<&Plan> {
    use Statement::*;
    match statement.as_ref()? {
        Explain { plan, .. } | Create { definition: Definition::Table(plan), .. } | Copy { plan, .. } => Some(plan),
        Change { change, .. } => change.rows(),
        Alter { computed, .. } => computed.as_ref().map(|computed| &computed.rows),
        Query(_) | Create { .. } | Drop { .. } | Set { .. } => None,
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
            querna_sql::bind(sql, parameters, &lookup)
        };
        Ok(match binding.settle(bind, runs_now).map_err(|error| Error::in_statement(error, sql, offset))? {
            None => None,
            Some(Statement::Query(plan)) => {
                let recipe = Recipe::new(origin, Source::Sql(sql.to_owned(), parameters.clone()));
                Some(DataFrame::new(self, Ok(recipe), binding.prepared(&Arc::new(plan))))
            }
            Some(statement) => {
                binding.start_run();
                Some(DataFrame::of_plan(self, self.execute(statement, binding, began)?.unwrap_or_else(nothing)))
            }
        })
    }

    /// Runs a statement, unless it is a query. Gives the plan of its result, if it has one.
    fn execute(&self, statement: Statement, binding: &Binding, began: Instant) -> Result<Option<Plan>> {
        self.rights().check(&statement)?;
        match statement {
            Statement::Query(plan) => return Ok(Some(plan)),
            Statement::Explain { plan, analyze } => {
                let (planning, mut text) =
                    self.run(plan, |query| Ok((began.elapsed(), query.explain(analyze)?))).public()?;
                if analyze {
                    text += &format!("Planned in {:.2} ms", planning.as_secs_f64() * 1e3);
                }
                let rows = text.lines().map(|line| vec![Expr::literal(line)]).collect();
                return Ok(Some(Plan::Values { columns: vec![Symbol::new("plan", Type::Text)], rows }));
            }
            Statement::Create { name, definition: Definition::View(view), if_taken } => {
                self.entries().write().create(&name, Entry::View(Arc::new(view)), if_taken)?;
            }
            Statement::Create { name, definition: Definition::Table(plan), if_taken } => {
                let is_load = !binding.reads_memory.get() && only_scans(&plan);
                self.create_table(&name, plan, is_load, if_taken)?;
            }
            Statement::Drop { name, is_view, if_exists } => {
                // Freeing a large table takes a while, so it waits until the lock is released.
                let entry = self.entries().write().remove(&name, is_view, if_exists)?;
                drop(entry);
            }
            Statement::Change { name, change } => self.change_rows(&name, change, binding)?,
            Statement::Alter { name, new_name, columns, computed } => {
                self.alter_table([&name, &new_name], &columns, computed, binding)?;
            }
            Statement::Copy { plan, path, options } => drop(self.write(plan, path.as_ref(), options, binding)?),
            Statement::Set { name, value } => self.configuration().write().set(&name, value)?,
        }
        Ok(None)
    }

    /// A load from files is encoded for the many queries to come. Any other result is kept as it was computed.
    pub(crate) fn create_table(&self, name: &str, plan: Plan, is_load: bool, if_taken: IfTaken) -> Result<()> {
        if !self.entries().read().admits(name, if_taken)? {
            return Ok(());
        }
        let schema = formats::lasting_schema(&plan);
        let table = self.run(plan, |query| {
            let (workers, batches) = (query.workers(), query.collect()?);
            if is_load {
                MemoryTable::load(schema, batches, &workers)
            } else {
                Ok(MemoryTable::from_batches(schema, batches))
            }
        });
        let table = Entry::Table(Arc::new(table.public()?));
        self.entries().write().create(name, table, if_taken)
    }

    pub(crate) fn write(&self, plan: Plan, path: &Path, options: Options, binding: &Binding) -> Result<u64> {
        let output = self.rights().output(path)?;
        // A pipe or a device has had the rows of a run that fails.
        if !matches!(output.location(), Ok(Some(_))) {
            binding.forbid_repeats();
        }
        let network = self.configuration().read().network.clone();
        let reads = self.rights().reads.for_table(network, querna_expr::stop::checkpoint);
        let sink = self.as_query(|_| formats::create(&output, &plan, &reads, options)).public()?;
        self.run(arranged_for(&*sink, plan).public()?, |query| query.write(sink)).public()
    }
}
