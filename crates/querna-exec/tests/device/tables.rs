//! Two small tables, which can claim to be of any size so that the planner treats them as large.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, Decimal64Array, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::SchemaRef;
use querna_expr::Batch;
use querna_plan::Plan;
use querna_source::{Backing, ColumnStatistics, Morsels, OptionValue, Options, Result, ScanRequest, Serial, Source};
use querna_sql::{Catalog, HostFunction, QualifiedName, Relation};
use querna_storage::MemoryTable;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Memory,
    File,
    Grid,
}

#[derive(Clone)]
pub struct Tables(pub BTreeMap<&'static str, Arc<dyn Source>>);

/// Every `period`th value is NULL.
fn column<T, A: FromIterator<Option<T>>>(rows: i32, period: i32, value: impl Fn(i32) -> T) -> A {
    (0..rows).map(|row| (row % period != 1).then(|| value(row))).collect()
}

fn table(rows: i32, keys: i32) -> MemoryTable {
    let prices: Decimal64Array = column(rows, 13, |row| i64::from(row * 37 % 1000 - 300));
    let columns: [(_, ArrayRef); 7] = [
        ("id", Arc::new(Int32Array::from_iter_values(0..rows))),
        ("k", Arc::new(column::<_, Int32Array>(rows, 17, |row| row * 7 % keys))),
        ("wide", Arc::new(column::<_, Int64Array>(rows, 19, |row| i64::from(row % keys - 5) << 50))),
        ("shop", Arc::new(column::<_, StringArray>(rows, 23, |row| format!("a shop by the name of {}", row % 7)))),
        ("note", Arc::new(column::<_, StringArray>(rows, 29, |row| format!("note {row}")))),
        ("x", Arc::new(column::<_, Float64Array>(rows, 11, |row| f64::from(row % 41) / 4.0))),
        ("price", Arc::new(prices.with_precision_and_scale(10, 2).unwrap())),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let schema = MemoryTable::from_arrow(&batch.schema(), []).unwrap().schema();
    MemoryTable::load(schema, vec![Batch::import(&batch).unwrap()], &Serial).unwrap()
}

impl Tables {
    /// `t` and the smaller `u`, whose columns are alike.
    pub fn new() -> Self {
        Self(BTreeMap::from([("t", Arc::new(table(700, 60)) as _), ("u", Arc::new(table(90, 40)) as _)]))
    }

    /// The same rows, but `t` claims to have `rows` and `u` a thousandth of that.
    pub fn posing(kind: Kind, rows: f64) -> Self {
        Self::slow(kind, rows, Duration::ZERO)
    }

    /// Likewise, and each scan takes at least so long.
    pub fn slow(kind: Kind, rows: f64, delay: Duration) -> Self {
        let pose = |((name, table), rows)| (name, Arc::new(Poser { table, kind, rows, delay }) as _);
        Self(Self::new().0.into_iter().zip([rows, rows / 1000.0]).map(pose).collect())
    }
}

impl Catalog for Tables {
    fn table(&self, name: &QualifiedName) -> Option<querna_sql::Result<Relation>> {
        Some(Ok(Relation::Plan(Plan::scan(self.0.get(name.name.as_str())?.clone()))))
    }

    fn table_names(&self) -> Vec<QualifiedName> {
        self.0.keys().map(|name| QualifiedName::new(QualifiedName::MAIN, name)).collect()
    }

    fn function(&self, _: &str) -> Option<HostFunction> {
        None
    }

    fn file(&self, _: &str) -> Option<querna_sql::Result<Plan>> {
        None
    }

    fn table_function(&self, name: &str, _: Vec<OptionValue>, _: Options) -> querna_sql::Result<Plan> {
        panic!("these tests call no table function, but {name} was")
    }

    fn run(&self, _: Plan) -> querna_sql::Result<Vec<Batch>> {
        panic!("these tests run no query while binding")
    }
}

#[derive(Debug)]
struct Poser {
    table: Arc<dyn Source>,
    kind: Kind,
    rows: f64,
    delay: Duration,
}

impl Source for Poser {
    fn describe(&self) -> String {
        format!("{:?}", self.kind)
    }

    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn estimated_rows(&self) -> f64 {
        self.rows
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        self.table.statistics(column)
    }

    fn backing(&self) -> Backing<'_> {
        match self.kind {
            Kind::Memory => self.table.backing(),
            Kind::File => Backing::Other,
            Kind::Grid => Backing::Grid,
        }
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        std::thread::sleep(self.delay);
        self.table.clone().scan(request)
    }
}
