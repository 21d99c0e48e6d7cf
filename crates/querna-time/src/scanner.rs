//! The fields that every spelling of a date or time is made of.

use std::ops::RangeInclusive;

use crate::{HOUR, MINUTE, MONTH_NAMES, NANOS_PER_SECOND, SECOND};

/// The text that is still to be read. After a method gives `None`, the position is of no use.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    pub rest: &'a [u8],
}

impl<'a> Scanner<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text }
    }

    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    /// What `read` gives, if it reads all of `text`.
    #[inline(always)]
    pub fn whole<T>(text: &'a [u8], read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut scanner = Self::new(text);
        read(&mut scanner).filter(|_| scanner.is_done())
    }

    /// Steps over `expected` if it comes next.
    #[inline(always)]
    pub fn byte(&mut self, expected: u8) -> bool {
        self.one_of(&[expected]).is_some()
    }

    /// Steps over the next byte if it is one of these.
    #[inline(always)]
    pub fn one_of(&mut self, expected: &[u8]) -> Option<u8> {
        let (&next, rest) = self.rest.split_first().filter(|(next, _)| expected.iter().any(|byte| byte == *next))?;
        self.rest = rest;
        Some(next)
    }

    /// Steps over `expected`, in any letter case, if it comes next.
    #[inline(always)]
    pub fn word(&mut self, expected: &str) -> bool {
        match self.rest.split_at_checked(expected.len()) {
            Some((next, rest)) if next.eq_ignore_ascii_case(expected.as_bytes()) => {
                self.rest = rest;
                true
            }
            _ => false,
        }
    }

    /// The ASCII characters from here on that pass a test.
    pub fn take_while(&mut self, test: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii() && test(byte)).count());
        self.rest = rest;
        str::from_utf8(taken).unwrap_or_default()
    }

    /// Steps over white space, and says whether there was any.
    #[inline(always)]
    pub fn spaces(&mut self) -> bool {
        let before = self.rest.len();
        self.rest = self.rest.trim_ascii_start();
        self.rest.len() < before
    }

    #[inline(always)]
    pub fn digits_ahead(&self) -> usize {
        self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    /// A number of so many digits, which are at most 18. Further digits are left.
    #[inline(always)]
    pub fn number(&mut self, digits: RangeInclusive<usize>) -> Option<i64> {
        let (mut value, mut count) = (0, 0);
        while count < *digits.end()
            && let Some(digit @ b'0'..=b'9') = self.rest.get(count)
        {
            value = value * 10 + i64::from(digit - b'0');
            count += 1;
        }
        self.rest = &self.rest[count..];
        (count >= *digits.start()).then_some(value)
    }

    /// So many digits after a decimal point, which are at most 9, as billionths.
    #[inline(always)]
    pub fn billionths(&mut self, digits: RangeInclusive<usize>) -> Option<i64> {
        const SCALES: [i64; 10] = [0, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
        let before = self.rest.len();
        Some(self.number(digits)? * SCALES[before - self.rest.len()])
    }

    /// A decimal point and any number of digits, as billionths. Zero if there is no point.
    #[inline(always)]
    pub fn fraction(&mut self) -> i64 {
        if !self.byte(b'.') {
            return 0;
        }
        let billionths = self.billionths(0..=9).unwrap_or(0);
        self.rest = &self.rest[self.digits_ahead()..];
        billionths
    }

    /// `H:MM[:SS[.fraction]]` with any number of hours, in nanoseconds. Minutes and seconds have `least_digits` or two.
    #[inline(always)]
    pub fn clock(&mut self, least_digits: usize) -> Option<i64> {
        let hours = self.number(1..=9)?;
        self.one_of(b":")?;
        let minutes = self.number(least_digits..=2)?;
        let (seconds, nanos) = if self.byte(b':') { (self.number(least_digits..=2)?, self.fraction()) } else { (0, 0) };
        if minutes >= 60 || seconds >= 60 {
            return None;
        }
        ((hours * 60 + minutes) * 60 + seconds).checked_mul(NANOS_PER_SECOND)?.checked_add(nanos)
    }

    /// Like [`Self::clock`], but the text may end with a colon, as `11:` does.
    #[inline(always)]
    pub fn open_clock(&mut self) -> Option<i64> {
        let [fields @ .., b':'] = self.rest else { return self.clock(1) };
        self.rest = &[];
        match fields.iter().filter(|&&byte| byte == b':').count() {
            0 => Self::whole(fields, |hours| hours.number(1..=9))?.checked_mul(3600 * NANOS_PER_SECOND),
            1 => Self::whole(fields, |clock| clock.clock(1)),
            _ => None,
        }
    }

    /// `Z`, `+02`, `-0530`, `+05:30` or `+00:53:28`, in microseconds. Each field has `least_digits` or two.
    pub fn offset(&mut self, least_digits: usize) -> Option<i64> {
        if self.word("Z") {
            return Some(0);
        }
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let mut offset = self.number(least_digits..=2)? * HOUR;
        for unit in [MINUTE, SECOND] {
            if self.byte(b':') || self.digits_ahead() > 0 {
                offset += self.number(least_digits..=2)? * unit;
            }
        }
        Some(sign * offset)
    }

    /// A month's English name or its first three letters. January is 1.
    pub fn month_name(&mut self) -> Option<i64> {
        MONTH_NAMES.iter().position(|name| self.word(name) || self.word(&name[..3])).map(|index| index as i64 + 1)
    }

    /// `AM` or `PM`: whether it is the latter.
    pub fn is_afternoon(&mut self) -> Option<bool> {
        if self.word("PM") { Some(true) } else { self.word("AM").then_some(false) }
    }
}

/// A year of two digits lies from 1969 to 2068, as in POSIX.
pub(crate) fn full_year(two_digits: i64) -> i64 {
    1969 + (two_digits + 31) % 100
}
