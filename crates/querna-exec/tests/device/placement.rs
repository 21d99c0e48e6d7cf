//! What stays on the CPU.

use querna_cuda_testkit::{StandIn, StandInSettings};
use querna_exec::Backend;

use crate::tables::{Kind, Tables};
use crate::{Database, on_cpu};

const GROUP_BY: &str = "SELECT k, sum(x), avg(price), max(wide) FROM t GROUP BY k";

/// A device that can hold whatever the tables claim.
pub fn roomy() -> StandInSettings {
    StandInSettings { memory: 1 << 40, ..StandInSettings::default() }
}

fn assert_says(line: String, expected: &str) {
    assert!(line.contains(expected), "expected `{expected}` in: {line}");
}

#[test]
fn an_operator_that_numbers_its_rows_stays_on_the_cpu_beyond_two_billion() {
    let stand_in = StandIn::take();
    stand_in.reset(roomy());
    let tables = Tables::posing(Kind::File, 3e9);
    let database = Database::new(Backend::Cuda, 1, &tables);
    assert_says(database.explain(GROUP_BY, "aggregate"), "[cpu: its input has over 2^31 rows");
    assert_says(database.explain("FROM t ORDER BY x", "sort"), "[cpu: its input has over 2^31 rows");
    assert_eq!(database.rows(GROUP_BY).unwrap(), on_cpu(&tables, GROUP_BY).unwrap());
}

#[test]
fn shared_rows_stay_on_the_device_only_if_all_their_readers_are_there() {
    let (_stand_in, tables) = (StandIn::take(), Tables::new());
    let database = Database::new(Backend::Cuda, 1, &tables);
    for (reader, expected) in [("max", "[cuda"), ("mode", "[cpu: its rows are read on the CPU")] {
        let sql = format!(
            "WITH s AS MATERIALIZED (SELECT k, count(*) n FROM t GROUP BY k)
            SELECT k FROM s WHERE n = (SELECT {reader}(n) FROM s)"
        );
        assert_says(database.explain(&sql, "with"), expected);
        assert_eq!(database.rows(&sql).unwrap(), on_cpu(&tables, &sql).unwrap());
    }
}

#[test]
fn what_the_cpu_can_cut_short_stays_there() {
    let stand_in = StandIn::take();
    stand_in.reset(roomy());
    let limited = "SELECT id FROM t WHERE x * x > 9 LIMIT 3";
    assert_says(Database::new(Backend::Cuda, 1, &Tables::new()).explain(limited, "scan"), "[cpu: a LIMIT");
    let database = Database::new(Backend::Cuda, 1, &Tables::posing(Kind::Grid, 1e9));
    assert_says(database.explain("SELECT k, median(x) FROM t GROUP BY k", "aggregate"), "[cpu: arrays");
    assert_says(database.explain("SELECT k, median(x) FROM t GROUP BY k", "scan"), "[cpu: arrays");
}

#[test]
fn a_scan_of_arrays_that_make_no_grid_gives_the_device_its_rows() {
    let stand_in = StandIn::take();
    stand_in.reset(roomy());
    let tables = Tables::posing(Kind::Grid, 1e9);
    let database = Database::new(Backend::Cuda, 1, &tables);
    assert_says(database.explain(GROUP_BY, "scan"), "[cuda: its tiles");
    assert_eq!(database.rows(GROUP_BY).unwrap(), on_cpu(&tables, GROUP_BY).unwrap());
}

#[test]
fn a_table_that_outgrows_the_cache_is_read_on_the_cpu() {
    let stand_in = StandIn::take();
    for (memory_of_others, reason) in [(0, "[cuda: "), ((1 << 40) - (1 << 30), "[cpu: the table is too large")] {
        stand_in.reset(StandInSettings { memory_of_others, ..roomy() });
        let database = Database::new(Backend::Cuda, 1, &Tables::posing(Kind::Memory, 1e9));
        assert_says(database.explain(GROUP_BY, "scan"), reason);
    }
}
