//! Parses numbers as people write them.

use std::borrow::Cow;

use querna_expr::digits;

use crate::files::precision::suits_double;

/// What separates the whole part of a number from its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5` or `1 234,5`
    Comma,
}

/// The sign of a number, and what follows it.
#[inline(always)]
fn signed(text: &[u8]) -> (bool, &[u8]) {
    match text {
        // The typographic minus.
        [0xE2, 0x88, 0x92, rest @ ..] => (true, rest),
        [first, ..] => (*first == b'-', &text[usize::from(*first == b'-')..]),
        [] => (false, text),
    }
}

/// Whether digits are a code like `007`, which would lose its zeros as a number.
#[inline(always)]
fn has_leading_zero(digits: &[u8]) -> bool {
    matches!(digits, [b'0', b'0'..=b'9', ..])
}

#[inline(always)]
pub(super) fn integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = signed(text);
    digits::with_sign(digits::unsigned(digits).filter(|_| !has_leading_zero(digits))?, negative)
}

/// A number with no separators of thousands.
#[inline(always)]
pub(super) fn ungrouped(text: &[u8], decimal: Decimal) -> Option<f64> {
    const POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let mark = if decimal == Decimal::Point { b'.' } else { b',' };
    let (negative, digits) = signed(text);
    if has_leading_zero(digits) {
        return None;
    }
    let (mut whole, mut mark_at, mut simple) = (0u64, None, digits.len() < POWERS.len());
    for (position, &byte) in digits.iter().enumerate().take(if simple { POWERS.len() } else { 0 }) {
        match byte {
            b'0'..=b'9' => whole = whole * 10 + u64::from(byte - b'0'),
            _ => simple &= byte == mark && mark_at.replace(position).is_none(),
        }
    }
    // Both operands are exact, so the division rounds correctly.
    let magnitude = if simple && digits.len() > usize::from(mark_at.is_some()) {
        whole as i64 as f64 / POWERS[mark_at.map_or(0, |position| digits.len() - position - 1)]
    } else {
        any_magnitude(digits, decimal)?
    };
    Some(if negative { -magnitude } else { magnitude })
}

fn any_magnitude(digits: &[u8], decimal: Decimal) -> Option<f64> {
    let text = str::from_utf8(digits).ok().filter(|text| !text.starts_with(['+', '-']))?;
    // More digits than a BIGINT has are an identifier.
    if digits.iter().all(u8::is_ascii_digit) && text.parse::<i64>().is_err() {
        return None;
    }
    let text = match decimal {
        Decimal::Point => Cow::Borrowed(text),
        Decimal::Comma => Some(text).filter(|text| !text.contains('.'))?.replace(',', ".").into(),
    };
    let value = text.parse().ok().filter(|&value| suits_double(&text, value))?;
    // A code like `12e345` is no spelling of infinity.
    (value.is_finite() || digits[0].is_ascii_alphabetic()).then_some(value)
}

/// Whether this is a number with a point, or an integer, of which a DOUBLE would lose digits that count.
pub(super) fn is_too_long(text: &[u8]) -> bool {
    let loses_digits = |text: &str| text.parse().is_ok_and(|value| !suits_double(text, value));
    text.len() > f64::DIGITS as usize && str::from_utf8(text).is_ok_and(loses_digits)
}

/// A number whose thousands may be set apart.
#[inline(always)]
pub(super) fn grouped(text: &[u8], decimal: Decimal) -> Option<f64> {
    ungrouped(text, decimal).or_else(|| ungrouped(&without_groups(text, decimal)?, decimal))
}

/// A number without the separators of its thousands, if it has them in the right places.
pub(super) fn without_groups(text: &[u8], decimal: Decimal) -> Option<Vec<u8>> {
    let (mark, separators): (_, &[char]) = match decimal {
        Decimal::Point => ('.', &[',', '\u{A0}', '\u{202F}']),
        Decimal::Comma => (',', &['.', '\u{A0}', '\u{202F}']),
    };
    let (negative, digits) = signed(text);
    let digits = str::from_utf8(digits).ok()?;
    let (whole, fraction) = digits.split_at(digits.find(mark).unwrap_or(digits.len()));
    let groups: Vec<_> = whole.split(separators).collect();
    let leads = (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0');
    let valid = leads && groups[1..].iter().all(|group| group.len() == 3);
    let sign = if negative { "-" } else { "" };
    (valid && groups.concat().bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| format!("{sign}{}{fraction}", groups.concat()).into())
}

/// Whether a number is digits alone, or nothing but groups of one length, three or more, with one kind of mark between.
pub(super) fn may_be_identifiers(text: &[u8]) -> bool {
    let is_digits = |part: &[u8]| part.iter().all(u8::is_ascii_digit);
    let has_groups = |mark, len| text.split(|&byte| byte == mark).all(|group| group.len() == len && is_digits(group));
    is_digits(text) || has_groups(b',', first_group(text).max(3)) || has_groups(b'.', 3)
}

/// The length of what stands before the first comma, or 0 if there is none.
pub(super) fn first_group(text: &[u8]) -> usize {
    memchr::memchr(b',', text).unwrap_or(0)
}

pub(super) fn boolean(text: &[u8]) -> Option<bool> {
    [false, true].into_iter().find(|&value| text.eq_ignore_ascii_case(if value { b"true" } else { b"false" }))
}

/// Whether text is a number in a dress that no column type reads: `$12.50`, `12 %`, `(7.99)`, `7.99-`, `3 kg`, `１２`.
pub(super) fn is_amount(text: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(text) else { return false };
    let is_unit = |word: &str| word.chars().count() <= 3 && !word.contains(char::is_numeric);
    let is_currency = |word: &str| word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let bare = text.rsplit_once(char::is_whitespace).filter(|(_, unit)| is_unit(unit)).map_or(text, |(bare, _)| bare);
    let bare =
        bare.split_once(char::is_whitespace).filter(|(code, _)| is_currency(code)).map_or(bare, |(_, bare)| bare);
    let is_dress = |c: char| c.is_whitespace() || matches!(c, '$' | '¢'..='¥' | '₠'..='₿' | '%' | '(' | ')' | '-');
    let digits = bare.trim_matches(is_dress);
    (digits != text || !text.is_ascii())
        && digits.starts_with(char::is_numeric)
        && digits.chars().all(|c| c.is_numeric() || c.is_whitespace() || ".,'’．，".contains(c))
}
