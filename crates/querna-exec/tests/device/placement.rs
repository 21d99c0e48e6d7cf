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
fn auto_never_starts_the_driver() {
    let stand_in = StandIn::take();
    stand_in.reset(roomy());
    for rows in [700.0, 2e6, 2e9] {
        let tables = Tables::posing(Kind::Memory, rows);
        let database = Database::new(Backend::Auto, 1, &tables);
        assert_eq!(database.rows(GROUP_BY).unwrap(), on_cpu(&tables, GROUP_BY).unwrap());
        assert_says(database.explain(GROUP_BY, "aggregate"), "[cpu;");
    }
    assert_eq!(stand_in.counts().starts, 0);
}

#[test]
fn auto_leaves_a_started_device_alone() {
    let stand_in = StandIn::take();
    stand_in.reset(roomy());
    let tables = Tables::posing(Kind::Memory, 2e9);
    let forced = Database::new(Backend::Cuda, 1, &tables);
    forced.rows(GROUP_BY).unwrap();
    assert_says(Database::new(Backend::Auto, 1, &tables).explain(GROUP_BY, "aggregate"), "[cpu;");
}

#[test]
fn what_the_cpu_can_cut_short_stays_there() {
    let stand_in = StandIn::take();
    stand_in.reset(roomy());
    let limited = "SELECT id FROM t WHERE x * x > 9 LIMIT 3";
    assert_says(Database::new(Backend::Cuda, 1, &Tables::new()).explain(limited, "scan"), "[cpu: a LIMIT");
    let database = Database::new(Backend::Cuda, 1, &Tables::posing(Kind::Grid, 1e9));
    assert_says(database.explain(GROUP_BY, "aggregate"), "[cpu: arrays");
}

#[test]
fn a_table_that_outgrows_the_cache_is_read_on_the_cpu() {
    let stand_in = StandIn::take();
    for (memory, reason) in [(1 << 40, "[cuda: "), (1 << 30, "[cpu: the table is too large")] {
        stand_in.reset(StandInSettings { memory, ..StandInSettings::default() });
        let database = Database::new(Backend::Cuda, 1, &Tables::posing(Kind::Memory, 1e9));
        assert_says(database.explain(GROUP_BY, "scan"), reason);
    }
}
