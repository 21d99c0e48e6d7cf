//! Days and dates in every calendar.

use querna_time::Calendar::{self, *};
use querna_time::{DAY, Date, HOUR, Interval};

fn date((year, month, day): (i32, u32, u32)) -> Date {
    Date { year, month, day }
}

fn midnight(calendar: Calendar, fields: (i32, u32, u32)) -> i64 {
    i64::from(calendar.day(date(fields)).unwrap()) * DAY
}

/// The date, `dayofyr` and `dayofwk + 1` of `cftime.num2date(day, "days since 1970-01-01", calendar)`.
#[test]
fn days_are_those_of_cftime() {
    let cases = [
        (Gregorian, -700000, (53, 6, 19), 170, 4),
        (Gregorian, -141428, (1582, 10, 14), 287, 4),
        (Gregorian, -141427, (1582, 10, 15), 288, 5),
        (Gregorian, -25509, (1900, 2, 28), 59, 3),
        (Gregorian, 59, (1970, 3, 1), 60, 7),
        (Gregorian, 11017, (2000, 3, 1), 61, 3),
        (Gregorian, 2900000, (9909, 12, 7), 341, 2),
        (Standard, -700000, (53, 6, 21), 172, 4),
        (Standard, -141428, (1582, 10, 4), 277, 4),
        (Standard, -141427, (1582, 10, 15), 278, 5),
        (Standard, -25509, (1900, 2, 28), 59, 3),
        (Standard, 59, (1970, 3, 1), 60, 7),
        (Standard, 11017, (2000, 3, 1), 61, 3),
        (Standard, 2900000, (9909, 12, 7), 341, 2),
        (Julian, -700000, (53, 7, 4), 185, 3),
        (Julian, -141428, (1582, 10, 17), 290, 3),
        (Julian, -141427, (1582, 10, 18), 291, 4),
        (Julian, -25509, (1900, 2, 29), 60, 2),
        (Julian, 59, (1970, 3, 1), 60, 6),
        (Julian, 11017, (2000, 3, 1), 61, 2),
        (Julian, 2900000, (9909, 10, 8), 281, 1),
        (NoLeap, -700000, (52, 3, 12), 71, 4),
        (NoLeap, -141428, (1582, 7, 12), 193, 4),
        (NoLeap, -141427, (1582, 7, 13), 194, 5),
        (NoLeap, -25509, (1900, 2, 11), 42, 3),
        (NoLeap, 59, (1970, 3, 1), 60, 7),
        (NoLeap, 11017, (2000, 3, 9), 68, 3),
        (NoLeap, 2900000, (9915, 3, 17), 76, 2),
        (AllLeap, -700000, (57, 6, 7), 159, 7),
        (AllLeap, -141428, (1583, 8, 2), 215, 7),
        (AllLeap, -141427, (1583, 8, 3), 216, 1),
        (AllLeap, -25509, (1900, 4, 21), 112, 6),
        (AllLeap, 59, (1970, 2, 29), 60, 3),
        (AllLeap, 11017, (2000, 2, 7), 38, 6),
        (AllLeap, 2900000, (9893, 7, 1), 183, 5),
        (Day360, -700000, (25, 7, 21), 201, 3),
        (Day360, -141428, (1577, 2, 23), 53, 3),
        (Day360, -141427, (1577, 2, 24), 54, 4),
        (Day360, -25509, (1899, 2, 22), 52, 2),
        (Day360, 59, (1970, 2, 30), 60, 6),
        (Day360, 11017, (2000, 8, 8), 218, 2),
        (Day360, 2900000, (10025, 7, 21), 201, 1),
    ];
    for (calendar, day, fields, day_of_year, weekday) in cases {
        let found = (calendar.date(day), calendar.day_of_year(day), calendar.iso_weekday(day));
        assert_eq!(found, (date(fields), day_of_year, weekday), "{calendar} {day}");
    }
}

#[test]
fn every_day_has_one_date_and_dates_ascend() {
    let mut random = fastrand::Rng::with_seed(1);
    let edges = [i32::MIN, -719_600, -141_900, -400, i32::MAX - 801];
    for start in edges.into_iter().chain((0..20).map(|_| random.i32(..i32::MAX - 801))) {
        for calendar in Calendar::ALL {
            for day in start..start + 800 {
                let date = calendar.date(day);
                assert_eq!(calendar.day(date), Some(day), "{calendar} {date:?}");
                assert_eq!(calendar.first_day_from(date), i64::from(day), "{calendar} {date:?}");
                assert!(date.is_plausible() && date < calendar.date(day + 1), "{calendar} {date:?}");
            }
        }
    }
}

#[test]
fn gregorian_dates_are_those_of_jiff() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let (year, month, day) = (random.i16(-9000..9000), random.i8(0..14), random.i8(0..33));
        let expected = jiff::civil::Date::new(year, month, day).ok().map(|date| {
            let week = date.iso_week_date();
            ((date - jiff::civil::date(1970, 1, 1)).get_days(), (week.year().into(), week.week().into()))
        });
        let found = Gregorian.day(date((year.into(), month as u32, day as u32)));
        assert_eq!(found.map(|day| (day, Gregorian.iso_week(day))), expected, "{year}-{month}-{day}");
    }
}

#[test]
fn a_date_that_a_calendar_lacks_has_no_day() {
    let cases = [
        (Standard, (1582, 10, 5), (1582, 10, 15)),
        (Standard, (1582, 10, 14), (1582, 10, 15)),
        (Standard, (1700, 2, 29), (1700, 3, 1)),
        (NoLeap, (2000, 2, 29), (2000, 3, 1)),
        (AllLeap, (2001, 2, 31), (2001, 3, 1)),
        (Day360, (2000, 12, 31), (2001, 1, 1)),
    ];
    for (calendar, lacking, next) in cases {
        assert_eq!(calendar.day(date(lacking)), None);
        assert_eq!(calendar.first_day_from(date(lacking)) * DAY, midnight(calendar, next));
    }
    for calendar in Calendar::ALL {
        for lacking in [(2000, 0, 1), (2000, 13, 1), (2000, 1, 0), (2000, u32::MAX, u32::MAX), (i32::MAX, 1, 1)] {
            assert_eq!(calendar.day(date(lacking)), None);
        }
    }
}

#[test]
fn a_shift_by_months_stays_within_the_month() {
    let cases = [
        (Gregorian, (1900, 1, 31), 1, (1900, 2, 28)),
        (Julian, (1900, 1, 31), 1, (1900, 2, 29)),
        (AllLeap, (2001, 3, 31), -1, (2001, 2, 29)),
        (Day360, (2000, 1, 30), 13, (2001, 2, 30)),
        (Standard, (1582, 9, 10), 1, (1582, 10, 4)),
        (Standard, (1582, 9, 20), 1, (1582, 10, 20)),
    ];
    for (calendar, from, months, to) in cases {
        let moved = calendar.shift(midnight(calendar, from) + HOUR, Interval::months(months));
        assert_eq!(moved, Some(midnight(calendar, to) + HOUR), "{calendar} {from:?}");
    }
    assert_eq!(Gregorian.shift(0, Interval::months(i64::MAX / 2)), None);
}

#[test]
fn names_are_those_of_the_conventions() {
    for calendar in Calendar::ALL {
        assert_eq!(Calendar::from_name(calendar.name()), Some(calendar));
    }
    let found = ["Gregorian", "365_day", " 366_day", "none"].map(Calendar::from_name);
    assert_eq!(found, [Some(Standard), Some(NoLeap), Some(AllLeap), None]);
}
