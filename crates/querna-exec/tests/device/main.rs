//! Runs queries on the CUDA backend under the stand-in driver, and compares them with the CPU's answers.
#![cfg(target_os = "linux")]

mod auto;
mod failures;
mod operators;
mod placement;
mod tables;

use arrow::util::display::array_value_to_string;
use querna_cuda_testkit::StandIn;
use querna_exec::{Backend, Engine, Query, Settings};
use querna_source::Result;
use querna_sql::BoundStatement;

use crate::tables::Tables;

/// An engine on some tables. Drop it before the [`StandIn`], since engines share a device while any lives.
struct Database {
    engine: Engine,
    tables: Tables,
}

impl Database {
    fn new(backend: Backend, threads: usize, tables: &Tables) -> Self {
        let settings = Settings { backend, threads, batch_rows: 100, ..Settings::default() };
        Self { engine: Engine::new(settings).unwrap(), tables: tables.clone() }
    }

    fn query(&self, sql: &str) -> Query {
        match querna_sql::bind(sql, querna_sql::ParameterValues::NONE, &self.tables) {
            Ok(Some(BoundStatement::Query(plan))) => self.engine.query(querna_plan::prepare(plan, true).unwrap()),
            Ok(_) => panic!("{sql} is not a query"),
            Err(error) => panic!("{sql}: {error}"),
        }
    }

    /// The rows as text, sorted unless the query orders them.
    fn rows(&self, sql: &str) -> Result<Vec<String>> {
        let mut rows = Vec::new();
        for batch in self.query(sql).collect()? {
            let arrays = batch.columns.iter().map(|column| column.to_array().unwrap()).collect::<Vec<_>>();
            let cell = |array: &arrow::array::ArrayRef, row| match array.is_null(row) {
                true => "NULL".to_owned(),
                false => array_value_to_string(array, row).unwrap(),
            };
            rows.extend((0..batch.rows).map(|row| arrays.iter().map(|it| cell(it, row)).collect::<Vec<_>>().join("|")));
        }
        if !sql.rsplit(')').next().is_some_and(|end| end.contains("ORDER BY")) {
            rows.sort();
        }
        Ok(rows)
    }

    /// The line of `EXPLAIN` for the first operator whose description holds `operator`.
    fn explain(&self, sql: &str, operator: &str) -> String {
        let plan = self.query(sql).explain(false).unwrap();
        let line = plan.lines().find(|line| line.to_lowercase().split("  [").next().unwrap().contains(operator));
        line.unwrap_or_else(|| panic!("no {operator} in\n{plan}")).to_owned()
    }
}

fn on_cpu(tables: &Tables, sql: &str) -> Result<Vec<String>> {
    Database::new(Backend::Cpu, 1, tables).rows(sql)
}

fn assert_nothing_leaked(stand_in: &StandIn) {
    let counts = stand_in.counts();
    assert_eq!((counts.live_bytes, counts.live_handles), (0, 0), "something leaked");
    assert_eq!(counts.contexts_entered, 0, "the caller's context was not put back");
}
