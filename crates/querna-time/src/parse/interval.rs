//! Intervals as DuckDB casts them from text.

use crate::scanner::Scanner;
use crate::{DAY, Interval, SECOND};

const BILLION: i128 = 1_000_000_000;

/// Amounts with their units, such as `1 year 2.5 days`, then perhaps a time, then perhaps `ago`.
pub fn interval(text: &[u8]) -> Option<Interval> {
    let mut scanner = Scanner::new(text);
    scanner.byte(b'@');
    scanner.spaces();
    let mut total = Interval::default();
    loop {
        let sign = if scanner.byte(b'-') { -1 } else { 1 };
        let amount = term(&mut scanner, total == Interval::default())?;
        total = total.checked_add(amount.checked_mul(sign)?)?;
        scanner.spaces();
        if scanner.is_done() {
            return Some(total);
        }
        if scanner.rest.eq_ignore_ascii_case(b"ago") {
            return total.checked_mul(-1);
        }
    }
}

/// A time, or an amount and its unit. A number that is the whole text counts seconds.
fn term(scanner: &mut Scanner, is_first: bool) -> Option<Interval> {
    if scanner.rest.get(scanner.digits_ahead()) == Some(&b':') {
        return Some(Interval::micros(scanner.clock(1)? / 1000));
    }
    let billionths = i128::from(scanner.number(1..=18)?) * BILLION + i128::from(scanner.fraction());
    scanner.spaces();
    let unit = match is_first && scanner.is_done() {
        true => Interval::micros(SECOND),
        false => Interval::unit(scanner.take_while(u8::is_ascii_alphabetic))?,
    };
    share_of(unit, billionths)
}

/// So many billionths of a unit. Part of a month or a quarter spills into days, and part of a day into time.
fn share_of(unit: Interval, billionths: i128) -> Option<Interval> {
    let [months, days, micros] = [unit.months, unit.days, unit.micros].map(|field| billionths * i128::from(field));
    let spilled_days = if unit.months < 12 { months % BILLION * 30 / BILLION } else { 0 };
    let time = days % BILLION * i128::from(DAY) + micros;
    Some(Interval {
        months: (months / BILLION).try_into().ok()?,
        days: (spilled_days + days / BILLION).try_into().ok()?,
        micros: ((time + BILLION / 2) / BILLION).try_into().ok()?,
    })
}
