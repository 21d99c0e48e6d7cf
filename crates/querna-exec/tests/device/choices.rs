//! Under `auto`, both sides of each point at which the device starts to pay.

use querna_cuda_testkit::{Settings, StandIn};
use querna_exec::Backend;

use crate::tables::{Kind, Tables};
use crate::{Database, on_cpu};

const GROUP_BY: &str = "SELECT k, sum(x), avg(price), max(wide) FROM t GROUP BY k";

/// A device that can hold whatever the tables claim.
pub fn roomy() -> Settings {
    Settings { memory: 1 << 40, ..Settings::default() }
}

fn stand_in() -> StandIn {
    let stand_in = StandIn::take();
    stand_in.reset(roomy());
    stand_in
}

/// An engine under `auto` that finds the device started, and the columns that `sql` reads on it.
pub fn warmed(tables: &Tables, threads: usize, sql: &str) -> Database {
    let forced = Database::new(Backend::Cuda, 1, tables);
    forced.rows(sql).unwrap();
    Database::new(Backend::Auto, threads, tables)
}

fn assert_says(line: String, expected: &str) {
    assert!(line.contains(expected), "expected `{expected}` in: {line}");
}

#[test]
fn a_small_query_never_starts_the_driver() {
    let stand_in = stand_in();
    for (rows, reason) in [(700.0, "[cpu: too few rows"), (2e6, "[cpu: the GPU would save")] {
        let database = Database::new(Backend::Auto, 1, &Tables::posing(Kind::Memory, rows));
        database.rows(GROUP_BY).unwrap();
        assert_says(database.explain(GROUP_BY, "aggregate"), reason);
    }
    assert_eq!(stand_in.counts().starts, 0);
}

#[test]
fn one_large_query_repays_the_start() {
    let stand_in = stand_in();
    let tables = Tables::posing(Kind::Memory, 2e9);
    let database = Database::new(Backend::Auto, 1, &tables);
    assert_eq!(database.rows(GROUP_BY).unwrap(), on_cpu(&tables, GROUP_BY).unwrap());
    assert_eq!(stand_in.counts().starts, 1);
    assert_says(database.explain(GROUP_BY, "aggregate"), "[cuda: ");
}

#[test]
fn so_do_many_middling_ones_but_not_their_explains() {
    let stand_in = stand_in();
    let database = Database::new(Backend::Auto, 1, &Tables::posing(Kind::Memory, 5e7));
    (0..100).for_each(|_| assert_says(database.explain(GROUP_BY, "aggregate"), "readying it costs"));
    let runs = (1..100).find(|_| database.rows(GROUP_BY).is_ok() && stand_in.counts().starts == 1);
    assert!(runs.is_some_and(|runs| runs > 2), "{runs:?}");
}

#[test]
fn the_cost_of_launches_against_the_work() {
    let _stand_in = stand_in();
    for (rows, threads, backend) in [(2e6, 1, "[cuda: "), (2e6, 128, "[cpu: "), (2e8, 16, "[cuda: ")] {
        let database = warmed(&Tables::posing(Kind::Memory, rows), threads, GROUP_BY);
        assert_says(database.explain(GROUP_BY, "aggregate"), backend);
    }
}

#[test]
fn the_cost_of_the_link_against_the_work() {
    let _stand_in = stand_in();
    let sum = "SELECT sum(x) FROM t";
    for (kind, sql, threads, backend) in [
        (Kind::Memory, sum, 8, "[cuda: "),
        (Kind::File, sum, 8, "[cpu: "),
        (Kind::File, "SELECT sum(x * x * x + x / 3) FROM t", 1, "[cuda: "),
    ] {
        assert_says(warmed(&Tables::posing(kind, 1e9), threads, sql).explain(sql, "aggregate"), backend);
    }
}

#[test]
fn the_cost_of_bringing_rows_back() {
    let _stand_in = stand_in();
    let tables = Tables::posing(Kind::Memory, 1e8);
    for (output, backend) in [("sum(t.x + u.x)", "[cuda: "), ("t.note, t.x, t.wide, u.note", "[cpu: ")] {
        let sql = format!("SELECT {output} FROM t JOIN u ON t.id = u.id");
        assert_says(warmed(&tables, 16, &sql).explain(&sql, "join"), backend);
    }
}

#[test]
fn what_the_cpu_can_cut_short_stays_there() {
    let _stand_in = stand_in();
    let limited = "SELECT id FROM t WHERE x * x > 9 LIMIT 3";
    let database = warmed(&Tables::posing(Kind::Memory, 1e9), 1, limited);
    assert_says(database.explain(limited, "scan"), "[cpu: a LIMIT");
    let database = warmed(&Tables::posing(Kind::Grid, 1e9), 1, GROUP_BY);
    assert_says(database.explain(GROUP_BY, "aggregate"), "[cpu: arrays");
}

#[test]
fn a_table_that_outgrows_the_cache_is_read_on_the_cpu() {
    let stand_in = StandIn::take();
    for (memory, reason) in [(1 << 40, "[cuda: "), (1 << 30, "[cpu: the table is too large")] {
        stand_in.reset(Settings { memory, ..Settings::default() });
        assert_says(warmed(&Tables::posing(Kind::Memory, 1e9), 1, GROUP_BY).explain(GROUP_BY, "scan"), reason);
    }
}
