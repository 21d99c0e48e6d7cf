//! `strftime` and `strptime`: timestamps to and from text, by a format.

use arrow::datatypes::TimeUnit;
use querna_time::{INFINITE_TIMESTAMP, Pattern, SECOND, TimeFormat, TimeZone, UnknownSpecifier, parse};

use super::lambdas::with_value;
use crate::Type::{Text, Timestamp};
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Result, per_second};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("strftime", "x, format", "A date or timestamp as text, by a format such as `'%d %b %Y %H:%M'`.", strftime),
    define(
        "strptime",
        "text, format",
        "The timestamp that the text spells in a format, or in the first of a list that fits.",
        |call| strptime(call, false),
    ),
    define("try_strptime", "text, format", "Like `strptime`, but NULL where the text does not fit.", |call| {
        strptime(call, true)
    }),
];

impl From<UnknownSpecifier> for Error {
    fn from(unknown: UnknownSpecifier) -> Self {
        Self::Unsupported(unknown.to_string())
    }
}

fn strftime(mut call: Call) -> Result<Expr> {
    if call.args.len() == 2 && call.type_of(1).is_temporal() {
        call.args.swap(0, 1);
    }
    if call.varies(1) {
        return call.arity(2..=2)?.for_each_value(1, Text);
    }
    let (format, given) = (TimeFormat::new(&call.constant_text(1, "format")?)?, call.type_of(0));
    let (calendar, zone) = (given.calendar(), given.is_instant().then(|| given.zone().unwrap_or(TimeZone::UTC)));
    let has_nanos = matches!(given, Timestamp(TimeUnit::Nanosecond, _));
    // Zones differ from UTC by whole seconds.
    let steady = if zone.as_ref().is_none_or(|zone| *zone == TimeZone::UTC) {
        format.resolution()
    } else {
        format.resolution().min(SECOND)
    };
    let ticks = (steady * if has_nanos { 1000 } else { 1 }).max(1);
    call.takes(&[if has_nanos { given } else { given.in_microseconds() }, Text])?.returns(Text, move |args| {
        let value = args.get::<i64>(0);
        let span_of = |row| (value(row).div_euclid(ticks), value(row).unsigned_abs() == INFINITE_TIMESTAMP as u64);
        args.each_text_by(span_of, |row, out| {
            let (micros, nanos) = match value(row) {
                ticks if has_nanos && ticks.unsigned_abs() != INFINITE_TIMESTAMP as u64 => {
                    (ticks.div_euclid(1000), ticks.rem_euclid(1000))
                }
                micros => (micros, 0),
            };
            format.write(micros, nanos, calendar, zone.as_ref(), out);
        })
    })
}

fn strptime(call: Call, lenient: bool) -> Result<Expr> {
    if let (2, Some(formats)) = (call.args.len(), call.constant_texts(1)?) {
        let [text, _] = call.into_args()?;
        return with_value(text, |text| {
            let attempt = |(position, format): (usize, &String)| {
                let name = if lenient || position + 1 < formats.len() { "try_strptime" } else { "strptime" };
                Expr::call(name, vec![text.clone(), Expr::literal(format.as_str())])
            };
            Expr::coalesce(formats.iter().enumerate().map(attempt).collect::<Result<_>>()?)
        });
    }
    if call.varies(1) {
        return call.arity(2..=2)?.for_each_value(1, crate::Type::TIMESTAMP);
    }
    let format = call.constant_text(1, "format")?;
    let pattern = Pattern::new(&format)?;
    let unit = if pattern.has_nanoseconds() { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
    let (data_type, per_second) = (Timestamp(unit, pattern.has_zone().then(|| "UTC".into())), per_second(unit));
    call.takes(&[Text, Text])?.can_fail(!lenient).returns(data_type, move |args| {
        let text = args.text(0);
        let read = |text: &[u8]| match pattern.read(text) {
            Some(written) => written.instant(&TimeZone::UTC, per_second),
            None if text.trim_ascii().eq_ignore_ascii_case(b"epoch") => Some(0),
            None => Some(i64::from(parse::infinity(text.trim_ascii())?) * INFINITE_TIMESTAMP),
        };
        args.each_or_null(|row| match read(text(row).as_bytes()) {
            None if !lenient => Err(Error::Value(format!("'{}' does not fit the format '{format}'", text(row)))),
            timestamp => Ok(timestamp),
        })
    })
}
