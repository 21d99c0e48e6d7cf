//! Offsets from UTC.

use querna_time::parse::{self, Syntax};
use querna_time::{Calendar, HOUR, MINUTE, SECOND, TimeZone};

fn timestamp(text: &str) -> i64 {
    parse::date_time(text.as_bytes(), Syntax::Sql).unwrap().local(Calendar::Gregorian, SECOND).unwrap()
}

/// The offsets are DuckDB's.
#[test]
fn summer_time_never_ends() {
    let berlin = TimeZone::named("europe/berlin").unwrap();
    for year in [2024, 2099, 2150, 5969, 5970, 9999, 12_150, 290_000] {
        let offsets = ["01", "07"].map(|month| berlin.offset(timestamp(&format!("{year}-{month}-01 12:00"))));
        assert_eq!(offsets, [HOUR, 2 * HOUR], "{year}");
    }
    assert_eq!(berlin.offset(timestamp("-20000-07-01")), 53 * MINUTE + 28 * SECOND);
}

#[test]
fn a_time_that_is_shown_twice_or_never_has_one_instant() {
    let berlin = TimeZone::named("Europe/Berlin").unwrap();
    assert_eq!(berlin.instant(timestamp("2024-10-27 02:30")), Some(timestamp("2024-10-27 01:30")));
    assert_eq!(berlin.instant(timestamp("2024-03-31 02:30")), Some(timestamp("2024-03-31 01:30")));
    assert_eq!(berlin.instant(i64::MAX), None);
}

#[test]
fn names_and_fixed_offsets() {
    for (name, offset) in [("utc", 0), ("+05:30", 330), ("-0800", -480), ("UTC+2", 120), ("Etc/GMT+2", -120)] {
        assert_eq!(TimeZone::named(name).unwrap().offset(0), offset * MINUTE, "{name}");
    }
    for name in ["", "Mars/Olympus", "Etc/Unknown", "+24:00", "../../etc/passwd"] {
        assert!(TimeZone::named(name).is_err(), "{name}");
    }
}

#[test]
fn the_time_that_has_elapsed_leads_from_one_instant_to_the_other() {
    let mut random = fastrand::Rng::with_seed(3);
    for name in ["Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "UTC"] {
        let (zone, start) = (TimeZone::named(name).unwrap(), timestamp("2017-01-01"));
        for _ in 0..2000 {
            let from = start + random.i64(0..35_000) * 15 * MINUTE;
            let to = from + random.i64(0..20_000) * 15 * MINUTE;
            let elapsed = zone.elapsed(from, to).unwrap();
            assert!((0..25 * HOUR).contains(&elapsed.micros), "{name}: {elapsed:?}");
            assert_eq!(zone.shift(from, elapsed), Some(to), "{name}: {elapsed:?} from {from}");
        }
    }
}
