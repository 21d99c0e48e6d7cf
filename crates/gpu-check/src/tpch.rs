//! Races the backends on TPC-H, with the tables in memory.

use std::path::Path;

use arrow::array::RecordBatch;
use querna::{Session, col};
use querna_cuda_testkit::Outcome;

use crate::race::{Answer, Race, cells, is_close};

/// Below this, the generator's parts have too few suppliers to choose from.
pub const LEAST_SCALE: f64 = 0.001;
const TARGET_SPEEDUP: f64 = 5.0;

pub fn measure(scale: f64) -> Outcome {
    if !(LEAST_SCALE..=1000.0).contains(&scale) {
        return Err(format!("the scale must be from {LEAST_SCALE} to 1000").into());
    }
    println!("scale {scale}");
    let (mut race, folder) = (Race::new(TARGET_SPEEDUP)?, tempfile::tempdir()?);
    let parts = if scale < 1.0 { 1 } else { std::thread::available_parallelism()?.get().min(99) };
    tpch_queries::write_tables(folder.path(), scale, parts as i32)?;
    tpch_queries::TABLES.iter().try_for_each(|name| load(&race.session, folder.path(), name))?;
    drop(folder);
    for (name, sql) in tpch_queries::queries() {
        // This one sorts by a value that parts may share.
        let tie_breaker = if name == "q11" { ", ps_partkey" } else { "" };
        race.run::<Rows>(&name, &format!("{sql}{tie_breaker}"));
    }
    race.finish()
}

fn load(session: &Session, folder: &Path, name: &str) -> Outcome {
    let rows = session.read(folder.join(format!("{name}-*.csv")))?;
    // CSV has no decimals, and its quantities look like integers.
    let schema = rows.schema()?;
    let money = schema.fields().iter().filter(|field| field.data_type().is_floating() || field.name() == "l_quantity");
    let exact = money.map(|field| col(field.name()).cast(arrow::datatypes::DataType::Decimal128(15, 2)));
    rows.with_columns(exact).create_table(name)?;
    Ok(())
}

/// The rows in their order, and which columns are floats.
#[derive(Debug)]
struct Rows(Vec<Vec<String>>, Vec<bool>);

impl Answer for Rows {
    fn of(result: Vec<RecordBatch>) -> Outcome<Self> {
        let columns = result.first().map(RecordBatch::columns).unwrap_or_default();
        Ok(Self(cells(&result)?, columns.iter().map(|array| array.data_type().is_floating()).collect()))
    }

    fn agrees_with(&self, expected: &Self) -> bool {
        let is_same = |((found, expected), &is_float): ((&String, &String), &bool)| {
            found == expected
                || is_float && matches!((found.parse(), expected.parse()), (Ok(a), Ok(b)) if is_close(a, b))
        };
        let mut rows = self.0.iter().zip(&expected.0);
        self.0.len() == expected.0.len() && rows.all(|(a, b)| a.iter().zip(b).zip(&expected.1).all(is_same))
    }
}
