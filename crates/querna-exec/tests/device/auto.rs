//! `auto` settles on the side that it measures to be faster, and gives the CPU's answers whatever the device does.
//!
//! The stand-in's clock is modelled, and a scan waits for at least [`SCAN`]. The two sides lie so far apart that no load
//! on the machine can change which is faster.

use std::time::Duration;

use querna_cuda_testkit::{DriverCall, Speed, StandIn, StandInSettings, plant};
use querna_exec::{Backend, Settings};

use crate::placement::roomy;
use crate::tables::{Kind, Tables};
use crate::{Database, assert_nothing_leaked, on_cpu};

const SQL: &str = "SELECT u.shop, sum(t.k * t.id) AS total FROM t JOIN u ON t.id = u.k GROUP BY u.shop ORDER BY total";
const SCAN: Duration = Duration::from_millis(5);
const NANOSECOND: Duration = Duration::from_nanos(1);
const FAST: Speed = Speed { block: NANOSECOND, byte: NANOSECOND };
const SLOW_CARD: Speed = Speed { block: Duration::from_secs(3600), ..FAST };
const SLOW_LINK: Speed = Speed { byte: Duration::from_secs(60), ..FAST };

fn at(speed: Speed) -> StandInSettings {
    StandInSettings { speed: Some(speed), ..roomy() }
}

/// An engine under `auto`, whose device has been started.
fn started(stand_in: &StandIn, settings: StandInSettings) -> Database {
    stand_in.reset(settings);
    let mut database = Database::new(Backend::Cuda, 1, &Tables::slow(Kind::Memory, 1e4, SCAN));
    database.rows("SELECT 1").unwrap();
    let settings = Settings { backend: Backend::Auto, ..database.engine.settings().clone() };
    database.engine = database.engine.with_settings(settings).unwrap();
    database
}

/// Runs a query so many times, each with the CPU's answer, and tells which of the runs launched kernels.
fn runs<const N: usize>(stand_in: &StandIn, database: &Database, sql: &str) -> [bool; N] {
    let expected = on_cpu(&database.tables, sql).unwrap();
    [(); N].map(|()| {
        let before = stand_in.counts().of(DriverCall::Launch);
        assert_eq!(database.rows(sql).unwrap(), expected);
        stand_in.counts().of(DriverCall::Launch) > before
    })
}

fn reason(database: &Database, sql: &str) -> String {
    database.query(sql).explain(false).unwrap().lines().next().unwrap().to_owned()
}

#[test]
fn it_settles_on_the_faster_side_by_the_third_run() {
    let stand_in = StandIn::take();
    for (speed, is_faster, side) in [(FAST, true, "[cuda"), (SLOW_CARD, false, "[cpu"), (SLOW_LINK, false, "[cpu")] {
        let database = started(&stand_in, at(speed));
        assert!(reason(&database, SQL).contains("[cpu: its first run is timed"));
        assert_eq!(runs(&stand_in, &database, SQL), [false, true, is_faster, is_faster], "{speed:?}");
        let reason = reason(&database, SQL);
        assert!(reason.contains(&format!("{side}: measured")), "{reason}");
        drop(database);
        assert_nothing_leaked(&stand_in);
    }
}

#[test]
fn rounded_floats_and_a_top_n_pass_the_check() {
    let stand_in = StandIn::take();
    let database = started(&stand_in, at(FAST));
    let sql = "SELECT shop, avg(x / 7) AS mean FROM t GROUP BY shop ORDER BY mean LIMIT 3";
    (0..2).for_each(|_| assert_eq!(database.rows(sql).unwrap().len(), 3));
    assert!(reason(&database, sql).contains("[cuda: measured"), "{}", reason(&database, sql));
}

#[test]
fn a_fragment_goes_back_when_the_card_slows_down() {
    let stand_in = StandIn::take();
    let database = started(&stand_in, at(FAST));
    assert_eq!(runs(&stand_in, &database, SQL), [false, true, true]);
    stand_in.reset(at(SLOW_CARD));
    assert_eq!(runs(&stand_in, &database, SQL), [true, true, false, false]);
}

#[test]
fn the_driver_is_started_only_for_repeated_work_that_repays_it() {
    let stand_in = StandIn::take();
    stand_in.reset(at(FAST));
    let sql = "SELECT k, sum(x) FROM t GROUP BY k";
    let dear = Duration::from_secs(1);
    for tables in [Tables::new(), Tables::posing(Kind::File, 2e9), Tables::posing(Kind::Grid, 2e9)] {
        assert_eq!(runs(&stand_in, &Database::new(Backend::Auto, 1, &tables), sql), [false; 3]);
    }
    let database = Database::new(Backend::Auto, 1, &Tables::slow(Kind::Memory, 2e5, dear));
    database.rows(sql).unwrap();
    assert!(reason(&database, sql).contains("this run races"));
    assert_eq!(stand_in.counts().starts, 0);
    database.rows(sql).unwrap();
    assert_eq!(stand_in.counts().starts, 1);
    assert_eq!(Settings::default().backend, Backend::Cpu);
}

#[test]
fn a_kernel_that_gives_wrong_values_or_faults_retires_the_device() {
    let stand_in = StandIn::take();
    for (module, right, wrong, cause) in [
        ("scalar", "!checked(op, a, b,", "!checked(op, a + 1, b,", "differs from the CPU's"),
        ("sort", "& 1 ? ~word : word;", "& 1 ? word : ~word;", "differs from the CPU's"),
        (
            "join",
            "places[tile.row(k)] = first + rank;",
            "places[tile.row(k) + 9999] = first + rank;",
            "ILLEGAL_ADDRESS",
        ),
    ] {
        let database = started(&stand_in, StandInSettings { planted: Some(plant(module, right, wrong)), ..at(FAST) });
        assert_eq!(runs(&stand_in, &database, SQL), [false, true, false, false], "{wrong}");
        let other = "SELECT k, count(*) FROM t GROUP BY k";
        assert_eq!(runs(&stand_in, &database, other), [false; 3]);
        assert!(reason(&database, other).contains(cause), "{}", reason(&database, other));
        assert_nothing_leaked(&stand_in);
    }
}

#[test]
fn wrong_floats_or_text_never_reach_the_answer() {
    let stand_in = StandIn::take();
    for (module, right, wrong, sql) in [
        ("scalar", ": a / b;", ": a / b + 1e-3;", "SELECT shop, sum(x / 4) FROM t GROUP BY shop"),
        (
            "text",
            "part.buffer = whole.buffer,",
            "part.buffer = 77,",
            "SELECT substring(shop, 2) FROM (FROM t ORDER BY id LIMIT 9)",
        ),
    ] {
        let database = started(&stand_in, StandInSettings { planted: Some(plant(module, right, wrong)), ..at(FAST) });
        assert_eq!(runs(&stand_in, &database, sql), [false, true, false], "{wrong}");
    }
}

#[test]
fn a_kernel_that_a_later_run_is_the_first_to_need_is_checked_then() {
    let stand_in = StandIn::take();
    let sound_but_for_merging = StandInSettings { planted: Some(plant("group", " RUN(SUM_WORDS);", "")), ..at(FAST) };
    let (database, sql) = (started(&stand_in, sound_but_for_merging.clone()), "SELECT sum(k) FROM t");
    assert_eq!(runs(&stand_in, &database, sql), [false, true, true]);
    // With less memory the table comes in pieces, whose sums are merged.
    stand_in.reset(StandInSettings { memory: 400 * 512, ..sound_but_for_merging });
    assert_eq!(runs(&stand_in, &database, sql), [true, false]);
    assert!(reason(&database, sql).contains("differs from the CPU's"), "{}", reason(&database, sql));
}

#[test]
fn a_failed_call_or_a_full_device_costs_no_answer_and_is_not_tried_again() {
    let stand_in = StandIn::take();
    for step in [DriverCall::Allocation, DriverCall::Launch, DriverCall::Copy] {
        let database = started(&stand_in, at(FAST));
        stand_in.reset(StandInSettings { failing: Some((step, 20)), ..at(FAST) });
        assert_eq!(runs(&stand_in, &database, SQL), [false, true, false], "{step:?}");
    }
}

#[test]
fn a_forked_child_leaves_the_device_alone() {
    let stand_in = StandIn::take();
    let database = started(&stand_in, at(FAST));
    assert_eq!(runs(&stand_in, &database, SQL), [false, true, true]);
    let expected = database.rows(SQL).unwrap();
    // SAFETY: Other tests wait for the stand-in, so their threads hold no lock that the child takes.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // The stand-in aborts at any call from here.
        let is_right = database.rows(SQL).is_ok_and(|rows| rows == expected);
        let forced = Database::new(Backend::Cuda, 1, &database.tables).rows(SQL);
        let is_refused = forced.is_err_and(|error| error.to_string().contains("forked"));
        drop(database);
        // SAFETY: It ends the child without running the harness's handlers.
        unsafe { libc::_exit(i32::from(!(is_right && is_refused))) }
    }
    let mut status = -1;
    // SAFETY: It writes one integer.
    assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
    assert_eq!(runs(&stand_in, &database, SQL), [true]);
}
