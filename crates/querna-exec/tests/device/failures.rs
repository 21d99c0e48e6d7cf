//! A device that fails gives an error, never a wrong answer.

use std::error::Error as _;

use querna_cuda_testkit::{DriverCall, StandIn, StandInSettings, plant};
use querna_exec::Backend;
use querna_source::Error;

use crate::placement::roomy;
use crate::tables::{Kind, Tables};
use crate::{Database, assert_nothing_leaked, on_cpu};

const SQL: &str = "SELECT u.shop, sum(t.x), count(*) FROM t JOIN u ON t.id = u.k WHERE t.x * t.x > 2 GROUP BY u.shop";

fn large() -> Tables {
    Tables::posing(Kind::Memory, 2e5)
}

fn is_the_devices(error: &Error) -> bool {
    matches!(error, Error::Failed(failure) if failure.source().is_some_and(|cause| cause.is::<querna_cuda::Error>()))
}

#[test]
fn a_failure_at_any_step_gives_an_error_or_the_right_answer_and_leaks_nothing() {
    let (stand_in, tables) = (StandIn::take(), large());
    let expected = on_cpu(&tables, SQL).unwrap();
    stand_in.reset(roomy());
    let plan = Database::new(Backend::Cuda, 1, &tables).query(SQL).explain(true).unwrap();
    assert!(plan.matches("[cuda").count() >= 4 && !plan.contains("ran again"), "{plan}");

    let counts = stand_in.counts();
    for step in [DriverCall::Allocation, DriverCall::Launch, DriverCall::Copy] {
        for number in 1..=counts.of(step) {
            stand_in.reset(StandInSettings { failing: Some((step, number)), ..roomy() });
            match Database::new(Backend::Cuda, 1, &tables).rows(SQL) {
                Ok(rows) => assert_eq!(rows, expected, "failing {step:?} {number}"),
                Err(error) => assert!(is_the_devices(&error), "failing {step:?} {number}: {error}"),
            }
            assert!(stand_in.counts().of(step) >= number, "{step:?} {number} was never reached");
            assert_nothing_leaked(&stand_in);
        }
    }
}

#[test]
fn a_device_that_cannot_be_used_is_reported() {
    let (stand_in, tables) = (StandIn::take(), large());
    let miscounting = plant("group", "word = sum.low;", "word = sum.low + 1;");
    for (settings, cause) in [
        (StandInSettings { driver_version: 11_040, ..roomy() }, "its driver is for CUDA 11.4"),
        (StandInSettings { planted: Some(miscounting), ..roomy() }, "failed its self-check"),
    ] {
        stand_in.reset(settings);
        let error = Database::new(Backend::Cuda, 1, &tables).rows("SELECT 1").unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_kernel_that_faults_is_an_error_and_leaves_the_cpu_working() {
    let (stand_in, tables) = (StandIn::take(), large());
    let overrun = plant("join", "places[tile.row(k)] = first + rank;", "places[tile.row(k) + 9999] = first + rank;");
    stand_in.reset(StandInSettings { planted: Some(overrun), ..roomy() });
    let database = Database::new(Backend::Cuda, 1, &tables);
    let error = database.rows(SQL).unwrap_err();
    assert!(error.to_string().contains("ILLEGAL_ADDRESS"), "{error}");
    // The failure is remembered, and nothing of the context is kept, so that a later session can have a new one.
    let launches = stand_in.counts().of(DriverCall::Launch);
    assert_eq!(database.rows("SELECT sum(x) FROM t").unwrap_err().to_string(), error.to_string());
    assert_eq!(stand_in.counts().of(DriverCall::Launch), launches);
    assert_nothing_leaked(&stand_in);
    assert_eq!(Database::new(Backend::Auto, 1, &tables).rows(SQL).unwrap(), on_cpu(&tables, SQL).unwrap());
    drop(database);
    Database::new(Backend::Cuda, 1, &tables).rows("SELECT sum(x) FROM t").unwrap();
}

#[test]
fn running_out_of_memory_is_an_error_under_cuda_and_frees_the_cache() {
    let stand_in = StandIn::take();
    stand_in.reset(StandInSettings { memory: 40_000, ..StandInSettings::default() });
    let database = Database::new(Backend::Cuda, 1, &Tables::new());
    let error = database.rows("SELECT k, x, sum(id), sum(price), avg(price) FROM t GROUP BY k, x").unwrap_err();
    assert!(error.to_string().contains("out of memory"), "{error}");
    assert_eq!(stand_in.counts().live_bytes, 0);
}
