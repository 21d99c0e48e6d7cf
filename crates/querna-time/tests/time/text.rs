//! Reading and writing text.

use querna_time::Calendar::{self, *};
use querna_time::parse::{self, Order, Syntax};
use querna_time::udunits::Units;
use querna_time::{Interval, Pattern, SECOND, TimeFormat, TimeZone, write};

fn shown(timestamp: i64, calendar: Calendar) -> String {
    let mut text = String::new();
    write::timestamp(timestamp, SECOND, calendar, None, &mut text).unwrap();
    text
}

#[test]
fn what_is_written_reads_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let (calendar, timestamp) = (random.choice(Calendar::ALL).unwrap(), random.i64(..) >> random.u32(1..40));
        let text = shown(timestamp, calendar);
        let read = parse::date_time(text.as_bytes(), Syntax::Sql).and_then(|read| read.local(calendar, SECOND));
        assert_eq!(read, Some(timestamp), "{text}");

        let mut field = |bits| if random.bool() { 0 } else { random.i64(..) >> (64 - bits) };
        let (interval, mut text) = (Interval { months: field(20), days: field(20), micros: field(50) }, String::new());
        write::interval(interval, &mut text);
        assert_eq!(parse::interval(text.as_bytes()), Some(interval), "{text}");
    }
}

#[test]
fn a_format_reads_what_it_writes() {
    let (mut random, zone) = (fastrand::Rng::with_seed(2), TimeZone::named("Asia/Kolkata").unwrap());
    for format in ["%c.%f%z", "%A, %-d %B %Y, %I:%M:%S%.f %p %z", "%Y%j %T %f %Z", "%Y年%b%d %R:%S.%n %z"] {
        let (writer, reader) = (TimeFormat::new(format).unwrap(), Pattern::new(format).unwrap());
        for _ in 0..2000 {
            let (instant, mut text) = (random.i64(0..1 << 56), String::new());
            writer.write(instant, 0, Gregorian, Some(&zone), &mut text);
            let read = reader.read(text.as_bytes()).and_then(|read| read.instant(&TimeZone::UTC, SECOND));
            assert_eq!(read, Some(instant), "{text}");
        }
    }
}

#[test]
fn customary_dates_are_read_only_where_the_order_is_plain() {
    use Order::*;
    let cases = [
        ("03/04/2024", Unknown, None),
        ("03/04/2024", DayFirst, Some("2024-04-03")),
        ("3/4/24", MonthFirst, Some("2024-03-04")),
        ("03.04.69", Unknown, Some("1969-04-03")),
        ("31-Dec-68", Unknown, Some("2068-12-31")),
        ("23-12-31", YearFirst, Some("2023-12-31")),
        ("05-05-23", Unknown, None),
        ("1.2.10", DayFirst, None),
        ("2024.1.5", Unknown, None),
        ("2024-01-311", Unknown, None),
    ];
    for (text, order, expected) in cases {
        let date = parse::date(text.as_bytes(), Syntax::Customary(order));
        let found = date.map(|date| format!("{}-{:02}-{:02}", date.year, date.month, date.day));
        assert_eq!(found.as_deref(), expected, "{text}");
    }
}

/// The first rows are cftime's answers. It refuses the later forms, which are read by the grammar of UDUNITS 2.
#[test]
fn reference_times() {
    let cases = [
        ("hours since 1-1-1 00:00:0.0", Standard, 17_067_072, "1948-01-01 00:00:00"),
        ("days since -4713-01-01 12:00:00", Standard, 2_451_545, "2000-01-01 12:00:00"),
        ("days since 1582-10-01", Standard, 4, "1582-10-15 00:00:00"),
        ("days since 1582-10-01", Gregorian, 4, "1582-10-05 00:00:00"),
        ("Seconds since 1992-10-8 15:15:42.5 -06:00", Standard, 1, "1992-10-08 21:15:43.5"),
        ("minutes since 2000-01-01T12:00:00Z", Standard, -1, "2000-01-01 11:59:00"),
        ("days since 0000-01-01", NoLeap, 365, "0001-01-01 00:00:00"),
        ("months since 2000-01-30", Day360, 1, "2000-02-30 00:00:00"),
        ("hours since 2000-01-01T0130", Standard, 1, "2000-01-01 02:30:00"),
        ("hours since 2000-01-01 00:00:00 +100", Standard, 3, "2000-01-01 02:00:00"),
        ("s since 2000-01-01 6 -5", Standard, 0, "2000-01-01 11:00:00"),
        ("s since 2000-01-01 00:00:00 0:00", Standard, 0, "2000-01-01 00:00:00"),
        ("weeks after 20000201T063015.25 UTC", Standard, 1, "2000-02-08 06:30:15.25"),
        ("d @ 1990", Standard, 31, "1990-02-01 00:00:00"),
        ("days since 0-1-1", Standard, 0, "0001-01-01 00:00:00"),
    ];
    for (text, calendar, count, expected) in cases {
        let Units { step, reference } = Units::parse(text, calendar).expect(text);
        assert_eq!(shown(((reference + count * step) / 1000) as i64, calendar), expected, "{text}");
    }
    let doubtful =
        ["months since 2000-01-01", "days since 2000-13-01", "days since launch", "h since 2000-1-1 0:0 CET"];
    for text in doubtful {
        assert!(Units::are_meant(text) && Units::parse(text, Standard).is_none(), "{text}");
    }
}

#[test]
fn damaged_text_is_refused_or_read_but_never_panics() {
    let texts = [
        "2024-01-31 23:59:59.123456789 Europe/Berlin",
        "9999999-12-31 (BC) 24:00:00+99:59:59",
        "31 January 2024, 12:30 PM -0530",
        "999999999999999999.5 millennia -999999999:59:59 ago",
        "common_years since -9999999-1-1 24:59:60.5 -2359",
    ];
    let (mut random, pattern) = (fastrand::Rng::with_seed(3), Pattern::new("%Y-%j-%d %H:%M:%S.%n %Z").unwrap());
    let mut read = 0;
    for _ in 0..30_000 {
        let mut text = random.choice(texts).unwrap().as_bytes().to_vec();
        text.truncate(random.usize(1..2 * text.len()));
        let place = random.usize(..text.len());
        text[place] = *random.choice(b"0199 -:./T+\xC3").unwrap();
        let calendar = random.choice(Calendar::ALL).unwrap();
        let syntaxes = [Syntax::Sql, Syntax::Customary(Order::DayFirst)];
        for written in syntaxes.map(|syntax| parse::date_time(&text, syntax)).into_iter().chain([pattern.read(&text)]) {
            read += usize::from(written.and_then(|written| written.local(calendar, 1000 * SECOND)).is_some());
        }
        read += syntaxes.iter().filter_map(|&syntax| parse::time(&text, syntax)).count();
        read += usize::from(parse::interval(&text).is_some());
        read += usize::from(Units::parse(&String::from_utf8_lossy(&text), calendar).is_some());
    }
    assert!(read > 1000);
}
