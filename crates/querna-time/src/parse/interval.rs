//! Intervals as DuckDB casts them from text.

use crate::scanner::Scanner;
use crate::{DAY, Interval, SECOND};

/// The digits of a fraction that count, and the number that stands for one whole.
const PLACES: usize = 18;
const WHOLE: i128 = 10_i128.pow(PLACES as u32);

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
        return Some(Interval::micros(scanner.open_clock()? / 1000));
    }
    let (count, fraction) = (scanner.number(1..=18)?, fraction(scanner));
    scanner.spaces();
    let unit = match is_first && scanner.is_done() {
        true => Interval::micros(SECOND),
        false => Interval::unit(scanner.take_while(u8::is_ascii_alphabetic))?,
    };
    unit.checked_mul(count)?.checked_add(share_of(unit, fraction))
}

/// A decimal point and its digits, as a share of [`WHOLE`].
fn fraction(scanner: &mut Scanner) -> i128 {
    if !scanner.byte(b'.') {
        return 0;
    }
    let digits = scanner.take_while(u8::is_ascii_digit).bytes().chain(std::iter::repeat(b'0'));
    digits.take(PLACES).fold(0, |value, digit| value * 10 + i128::from(digit - b'0'))
}

/// Part of a unit. That of a year is rounded to months, that of a quarter to days, and that of a microsecond is cut.
fn share_of(unit: Interval, fraction: i128) -> Interval {
    let (cut, rounded) = (|share: i128| (share / WHOLE) as i64, |share: i128| ((share + WHOLE / 2) / WHOLE) as i64);
    let [months, days, micros] = [unit.months, unit.days, unit.micros].map(|field| fraction * i128::from(field));
    let days = days + months % WHOLE * 30;
    match unit {
        Interval { months: 12.., .. } => Interval::months(rounded(months)),
        Interval { months: 2.., .. } => Interval { months: cut(months), days: rounded(days), micros: 0 },
        Interval { micros: 1, .. } => Interval::default(),
        _ => Interval { months: 0, days: cut(days), micros: rounded(days % WHOLE * i128::from(DAY) + micros) },
    }
}
