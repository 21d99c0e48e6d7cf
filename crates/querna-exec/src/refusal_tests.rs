//! Refuses each reservation of a statement in turn. It gives the right answer or an error, and leaves nothing behind.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use arrow::datatypes::Schema;
use arrow::util::display::array_value_to_string;
use querna_expr::{Batch, Symbol};
use querna_plan::{Plan, prepare};
use querna_source::{Error, OptionValue, Options, Result};
use querna_sql::{BoundStatement, Catalog, HostFunction, QualifiedName, Relation};

use crate::{Engine, Settings};

const WITH: &str = "WITH t AS (SELECT range AS k, range % 4 AS g, 'a rather long text ' || range AS s FROM numbers)";

/// `numbers` counts to 96, and any file can be read.
struct Files;

impl Catalog for Files {
    fn table(&self, name: &QualifiedName) -> Option<querna_sql::Result<Relation>> {
        (name.name == "numbers").then(|| Ok(Relation::Plan(Plan::scan(querna_storage::range(0, 96, 1)?))))
    }

    fn table_names(&self) -> Vec<QualifiedName> {
        vec![QualifiedName::new(QualifiedName::MAIN, "numbers")]
    }

    fn file(&self, path: &str) -> Option<querna_sql::Result<Plan>> {
        let source = match querna_arrays::ArrayFormat::from_path(path) {
            Some(format) => format.read(&[path], None, Options::new()),
            None => querna_storage::Format::from_path(path)?.read(&[path], Options::new()),
        };
        Some(Ok(Plan::scan(source.unwrap())))
    }

    fn table_function(&self, name: &str, _: Vec<OptionValue>, _: Options) -> querna_sql::Result<Plan> {
        panic!("these tests call no table function, but {name} was")
    }

    fn function(&self, _: &str) -> Option<HostFunction> {
        None
    }

    fn run(&self, _: Plan) -> querna_sql::Result<Vec<Batch>> {
        panic!("these tests run no query while binding")
    }
}

fn bind(sql: &str) -> BoundStatement {
    querna_sql::bind(sql, querna_sql::ParameterValues::NONE, &Files)
        .unwrap_or_else(|error| panic!("{sql}: {error}"))
        .unwrap()
}

fn plan(sql: &str) -> Plan {
    let BoundStatement::Query(plan) = bind(sql) else { panic!("{sql} is not a query") };
    prepare(plan, true).unwrap()
}

fn sorted_rows(engine: &Engine, plan: Plan) -> Result<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    for batch in engine.query(plan).stream()? {
        let arrays = batch?.columns.iter().map(|column| column.to_array().unwrap()).collect::<Vec<_>>();
        let row = |row| arrays.iter().map(|array| array_value_to_string(array, row).unwrap()).collect();
        rows.extend((0..arrays[0].len()).map(row));
    }
    rows.sort();
    Ok(rows)
}

/// Runs `statement` with its first reservation refused, then its second, and so on until it makes no more.
fn refuse_each(what: &str, expected: &[Vec<String>], statement: impl Fn(&Engine) -> Result<Vec<Vec<String>>>) {
    let spill = tempfile::tempdir().unwrap();
    // All in memory, a little over the limit, and all on disk.
    for (memory_limit, force_spilling) in [(None, false), (Some(16_000), false), (None, true)] {
        let temp_directory = Some(spill.path().into());
        let settings = Settings {
            threads: 1,
            batch_rows: 16,
            memory_limit,
            force_spilling,
            temp_directory,
            ..Settings::default()
        };
        let engine = Engine::new(settings).unwrap();
        for turn in 0.. {
            let what = format!("{what}, turn {turn}, limit {memory_limit:?}, forced {force_spilling}");
            engine.budget().until_refusal.store(turn, Relaxed);
            let outcome = statement(&engine);
            let was_refused = engine.budget().until_refusal.load(Relaxed) < 0;
            match outcome {
                Ok(rows) => assert_eq!(rows, expected, "{what}"),
                Err(error) => assert!(was_refused && matches!(error, Error::OutOfMemory { .. }), "{what}: {error}"),
            }
            assert_eq!(engine.memory_used(), 0, "{what}");
            assert!(!has_files(spill.path()), "{what}");
            if !was_refused {
                break;
            }
        }
    }
}

/// Spill files have no name, so only the process's descriptors show one that is still there.
fn has_files(folder: &Path) -> bool {
    let mut open = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    open.any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|file| file.starts_with(folder)))
        || fs::read_dir(folder).unwrap().next().is_some()
}

fn unhindered(sql: &str) -> Vec<Vec<String>> {
    sorted_rows(&Engine::new(Settings::default()).unwrap(), plan(sql)).unwrap()
}

#[test]
fn operators_survive_any_refusal() {
    for query in [
        "SELECT s, count(*) FROM t GROUP BY s",
        "SELECT g, median(k), count(DISTINCT s), mode(k // 7) FROM t GROUP BY g",
        "SELECT median(k), count(DISTINCT s) FROM t",
        "SELECT a.k, b.s FROM t a FULL JOIN t b ON a.k = b.k + 40",
        "SELECT a.k, b.s FROM t a JOIN t b ON a.k < b.k AND a.k > b.k - 2",
        "SELECT k, s > ANY (SELECT s FROM t WHERE k > 20), (SELECT s FROM t b WHERE b.k - a.k = 1) FROM t a WHERE k < 4",
        "SELECT s FROM t ORDER BY g DESC, k OFFSET 90",
        "SELECT s FROM t ORDER BY g DESC, k LIMIT 5",
        "SELECT k, rank() OVER (PARTITION BY g ORDER BY s) FROM t",
        "SELECT k FROM t QUALIFY row_number() OVER (PARTITION BY g ORDER BY k) = 1",
        "SELECT s, sum(k) OVER w, lag(s) OVER w, median(k) OVER (w ROWS 2 PRECEDING) FROM t WINDOW w AS (ORDER BY s)",
        "FROM (WITH RECURSIVE r(n) AS (SELECT g FROM t UNION SELECT n + 2 FROM r WHERE n < 9) FROM r)",
    ] {
        let sql = format!("{WITH} {query}");
        let plan = plan(&sql);
        refuse_each(query, &unhindered(&sql), |engine| sorted_rows(engine, plan.clone()));
    }
}

#[test]
fn writers_survive_any_refusal() {
    let rows = format!("{WITH} FROM t");
    for (name, options) in [
        ("t.parquet", ""),
        ("t.csv", ""),
        ("t.json", ""),
        ("t.arrow", ""),
        ("parts.parquet", "(PARTITION_BY (g))"),
        ("buckets.parquet", "(BUCKET_BY (k), BUCKETS 3)"),
        ("t.h5", "(DIMS (k))"),
        ("t.zarr", "(DIMS (k))"),
    ] {
        refuse_each(name, &unhindered(&rows), |engine| {
            let folder = tempfile::tempdir().unwrap();
            let target = folder.path().join(name);
            let copy = format!("COPY ({rows}) TO '{}' {options}", target.display());
            let BoundStatement::Copy { plan, path, options } = bind(&copy) else { panic!("{copy} is not a COPY") };
            let schema = Schema::new(plan.output().iter().map(Symbol::field).collect::<Vec<_>>()).into();
            let output = querna_files::DiskOutput::new(&path);
            let sink = match querna_arrays::ArrayFormat::from_path(&path) {
                Some(format) => format.write(&output, schema, options)?,
                None => querna_storage::Format::from_path(&path).unwrap().write(&output, schema, options)?,
            };
            let written = engine.query(prepare(crate::arranged_for(&*sink, plan)?, true)?).write(sink);
            written.inspect_err(|_| assert!(!has_files(folder.path()), "{name}"))?;
            Ok(unhindered(&format!("SELECT k, g, s FROM '{path}'")))
        });
    }
}
