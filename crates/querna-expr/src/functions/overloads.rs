//! What the functions of other subjects do with a map, a union, JSON, BIT, UHUGEINT or a TIME WITH TIME ZONE.

use querna_time::{DAY, HOUR, MINUTE, SECOND};

use super::arithmetic::{division_by_zero, overflow};
use super::{bit_strings, enums, json, maps};
use crate::Type::{self, *};
use crate::function::{Call, cost};
use crate::types::ZonedTime;
use crate::{Error, Expr, Result, time};

/// A function's name, and how a call is bound.
pub(super) type Overload = (&'static str, fn(Call) -> Result<Expr>);

/// The binding of its own that some argument's type has for the function with any of these names.
pub(super) fn find(is_named: impl Fn(&str) -> bool, args: &[Expr]) -> Option<Overload> {
    let of_argument = |(position, arg): (usize, &Expr)| match (&arg.data_type, position) {
        (Map(..), 0) => OF_MAPS,
        (Union(_), 0) => OF_UNIONS,
        (tuple, 0) if tuple.is_tuple() => OF_TUPLES,
        (Json, 0) => OF_JSON,
        (Bit, _) => bit_strings::OVERLOADS,
        (UHugeInt, _) if are_unsigned(args) => OF_UNSIGNED,
        (TimeTz, _) => OF_ZONED_TIMES,
        _ => &[],
    };
    args.iter().enumerate().flat_map(of_argument).find(|(name, _)| is_named(name)).copied()
}

const OF_MAPS: &[Overload] =
    &[("list_extract", maps::value), ("struct_extract", maps::value), ("contains", maps::has_key)];
const OF_UNIONS: &[Overload] = &[("list_extract", enums::member), ("struct_extract", enums::member)];
const OF_TUPLES: &[Overload] = &[("contains", |call| Expr::call("struct_contains", call.args))];
const OF_JSON: &[Overload] = &[("list_extract", json::extract), ("struct_extract", json::extract)];

const OF_UNSIGNED: &[Overload] = &[
    ("+", |call| unsigned(call, u128::checked_add)),
    ("-", |call| unsigned(call, u128::checked_sub)),
    ("*", |call| unsigned(call, u128::checked_mul)),
    ("//", |call| unsigned(call, u128::checked_div)),
    ("%", |call| unsigned(call, u128::checked_rem)),
    ("&", |call| unsigned(call, |a, b| Some(a & b))),
    ("|", |call| unsigned(call, |a, b| Some(a | b))),
    ("xor", |call| unsigned(call, |a, b| Some(a ^ b))),
    ("<<", |call| {
        unsigned(call, |a, by| if a == 0 { Some(0) } else { (by <= a.leading_zeros().into()).then(|| a << by) })
    }),
    (">>", |call| unsigned(call, |a, by| Some(if by < 128 { a >> by } else { 0 }))),
    ("~", |call| {
        call.takes(&[UHugeInt])?.returns(UHugeInt, |args| args.each_unsigned(|row| Ok(Some(!args.unsigned(0)(row)))))
    }),
    ("abs", |call| call.into_args().map(|[value]| value)),
];

/// With any other number, a UHUGEINT is computed with as a DOUBLE.
fn are_unsigned(args: &[Expr]) -> bool {
    crate::coerce::common_of(args.iter(), "").is_ok_and(|common| common == UHugeInt)
}

fn unsigned(mut call: Call, operation: fn(u128, u128) -> Option<u128>) -> Result<Expr> {
    let symbol = call.name;
    if call.args.len() == 1 && matches!(symbol, "+" | "-") {
        call.args.insert(0, Expr::literal(0));
    }
    call.arity(2..=2)?.convert_all(&UHugeInt)?.fallible().costs(cost::SCALAR).returns(UHugeInt, move |args| {
        let (a, b) = (args.unsigned(0), args.unsigned(1));
        let fault = |row| if b(row) == 0 { division_by_zero(args, row, symbol) } else { overflow(args, row, symbol) };
        args.each_unsigned(|row| operation(a(row), b(row)).map(Some).ok_or_else(|| fault(row)))
    })
}

const OF_ZONED_TIMES: &[Overload] = &[
    ("+", |mut call| {
        call.args.sort_by_key(|arg| arg.data_type != TimeTz);
        if call.type_of(1) == Date { on_date(call) } else { moved(call, 1) }
    }),
    ("-", |call| moved(call, -1)),
    ("timezone", timezone),
    ("timezone_hour", |call| of_offset(call, |offset| offset / HOUR)),
    ("timezone_minute", |call| of_offset(call, |offset| offset % HOUR / MINUTE)),
    ("hour", of_clock),
    ("minute", of_clock),
    ("second", of_clock),
    ("millisecond", of_clock),
    ("microsecond", of_clock),
    ("nanosecond", of_clock),
    ("epoch", of_clock),
    ("epoch_ms", of_clock),
    ("epoch_us", of_clock),
    ("epoch_ns", of_clock),
];

fn of_clock(call: Call) -> Result<Expr> {
    Expr::call(call.name, call.convert_all(&Type::TIME)?.args)
}

fn of_offset(call: Call, part: fn(i64) -> i64) -> Result<Expr> {
    call.takes(&[TimeTz])?.returns(Int64, move |args| args.map(|stored| part(ZonedTime::of(stored).offset)))
}

fn moved(call: Call, sign: i64) -> Result<Expr> {
    call.takes(&[TimeTz, Interval])?.returns(TimeTz, move |args| {
        args.each_or_null(|row| {
            let (start, by) = (ZonedTime::of(args.get(0)(row)), time::interval(args.get(1)(row)).micros % DAY);
            Ok(ZonedTime { local: (start.local + sign * by).rem_euclid(DAY), ..start }.stored())
        })
    })
}

fn on_date(call: Call) -> Result<Expr> {
    call.takes(&[TimeTz, Type::TIMESTAMP])?.fallible().returns(Type::timestamp_tz(), |args| {
        time::keeping_infinity(args, 1, |args| {
            args.each(|row| {
                let ZonedTime { local, offset } = ZonedTime::of(args.get(0)(row));
                args.get::<i64>(1)(row).checked_add(local - offset).ok_or_else(|| overflow(args, row, "+"))
            })
        })
    })
}

/// The offset in seconds, or the same moment at another offset.
fn timezone(call: Call) -> Result<Expr> {
    if call.args.len() == 1 {
        return of_offset(call, |offset| offset / SECOND);
    }
    if !call.type_of(0).is_interval() {
        return Err(Error::Unsupported("a named zone for a TIME WITH TIME ZONE".into()));
    }
    call.takes(&[Interval, TimeTz])?.fallible().returns(TimeTz, |args| {
        args.each(|row| {
            let (offset, old) = (time::interval(args.get(0)(row)).micros, ZonedTime::of(args.get(1)(row)));
            let new = ZonedTime { local: (old.local - old.offset + offset % DAY).rem_euclid(DAY), offset };
            new.stored().ok_or_else(|| Error::Value("an offset from UTC is less than 16 hours".into()))
        })
    })
}
