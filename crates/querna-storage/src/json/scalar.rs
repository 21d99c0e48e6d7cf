//! The narrowest type that holds some values which are neither lists nor objects.

use querna_expr::json::Word;
use querna_expr::{Type, digits};
use querna_time::Calendar;
use querna_time::parse::{self, DateTime, Syntax};

use crate::files::precision::{LARGE, TimeNeeds, suits_double};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scalar {
    Boolean,
    Integer { is_huge: bool, suits_double: bool },
    Float,
    Time { clock: Clock, needs: TimeNeeds },
    Text,
}

/// What follows a date. A later kind holds the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Clock {
    None,
    Local,
    Zoned,
}

impl Scalar {
    /// The kind of any word but `null`. `before` is the kind of those before it, which may save a test.
    #[inline(always)]
    pub(super) fn of_word(word: Word, spelled: &str, before: Option<Self>) -> Option<Self> {
        let is_small = |digits: usize| digits < (LARGE as u64).ilog10() as usize;
        Some(match word {
            Word::Null => return None,
            Word::Boolean => Self::Boolean,
            Word::Integer(digits) if is_small(digits) => Self::Integer { is_huge: false, suits_double: true },
            Word::Integer(_) if let Some(value) = digits::signed(spelled.as_bytes()) => {
                Self::of_integer(value.into(), before)
            }
            Word::Integer(_) => spelled.parse().map_or(Self::Text, |value| Self::of_integer(value, before)),
            // Only text keeps so many digits.
            Word::Fraction(digits) if !is_small(digits) && !suits_double(spelled, spelled.parse().ok()?) => Self::Text,
            Word::Fraction(_) | Word::Scientific | Word::NotFinite => Self::Float,
        })
    }

    #[inline]
    fn of_integer(value: i128, before: Option<Self>) -> Self {
        let is_exact = value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS;
        let matters = || !matches!(before, Some(Self::Integer { suits_double: false, .. } | Self::Text));
        let suits_double = is_exact || matters() && suits_double(&value.to_string(), value as f64);
        Self::Integer { is_huge: i64::try_from(value).is_err(), suits_double }
    }

    pub(super) fn of_text(text: &str) -> Self {
        let Some(time) = iso_time(text).filter(|time| Calendar::Gregorian.day(time.date).is_some()) else {
            return Self::Text;
        };
        let clock = match time.offset {
            _ if text.len() == "2024-01-31".len() => Clock::None,
            None => Clock::Local,
            Some(_) => Clock::Zoned,
        };
        Self::Time { clock, needs: TimeNeeds::of(time) }
    }

    #[inline]
    pub(super) fn common(self, other: Self) -> Self {
        use Scalar::*;
        match (self, other) {
            (Boolean, Boolean) => Boolean,
            (Integer { is_huge, suits_double }, Integer { is_huge: other_is_huge, suits_double: other_suits }) => {
                Integer { is_huge: is_huge | other_is_huge, suits_double: suits_double & other_suits }
            }
            (Float | Integer { suits_double: true, .. }, Float | Integer { suits_double: true, .. }) => Float,
            (Time { clock, needs }, Time { clock: other_clock, needs: other_needs }) => {
                Time { clock: clock.max(other_clock), needs: needs.and(other_needs) }
            }
            _ => Text,
        }
    }

    pub(super) fn data_type(self) -> Type {
        match self {
            Self::Boolean => Type::Boolean,
            Self::Integer { is_huge: false, .. } => Type::Int64,
            Self::Integer { is_huge: true, .. } => Type::HugeInt,
            Self::Float => Type::Float64,
            Self::Time { clock: Clock::None, .. } => Type::Date,
            Self::Time { clock, needs } => {
                let zone = (clock == Clock::Zoned).then(|| "UTC".into());
                needs.unit().map_or(Type::Text, |unit| Type::Timestamp(unit, zone))
            }
            Self::Text => Type::Text,
        }
    }
}

/// A date or a timestamp of ISO 8601, with its seconds if it has a time.
#[inline]
pub(super) fn iso_time(text: &str) -> Option<DateTime> {
    match text.as_bytes() {
        iso @ ([_, _, _, _, b'-', _, _, b'-', _, _]
        | [_, _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', _, _, b':', ..]) => parse::date_time(iso, Syntax::Sql),
        _ => None,
    }
}
