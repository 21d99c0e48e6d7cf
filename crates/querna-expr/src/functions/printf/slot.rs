//! Writes one value as a slot of a template asks.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;

use crate::Type::{self, *};
use crate::types;

/// A place in a template, and how its value is written.
#[derive(Default)]
pub(super) struct Slot {
    /// The position among the call's arguments, if the slot names one.
    pub argument: Option<usize>,
    pub fill: Option<char>,
    /// `<`, `>`, `^`, or `=` for padding after the sign.
    pub alignment: Option<char>,
    /// What stands before a number that is not negative.
    pub plus: Option<char>,
    /// `#`: with the prefix of the radix, or with the zeros that `g` would drop.
    pub is_alternate: bool,
    pub has_zeros: bool,
    /// What stands between thousands.
    pub separator: Option<char>,
    pub width: usize,
    /// `*`: an argument gives the width.
    pub takes_width: bool,
    pub places: Option<usize>,
    pub kind: Option<char>,
    /// Whether a radix other than ten shows the two's complement.
    pub wraps_negatives: bool,
}

impl Slot {
    pub fn is_of_integer(&self) -> bool {
        self.kind.is_some_and(|kind| "diuxXobBcLn".contains(kind))
    }

    /// The type that a value is converted to before it is written.
    pub fn reads(&self, given: &Type) -> Option<Type> {
        let is_whole = given.is_integer() || given.is_null() || *given == Type::UHugeInt;
        match self.kind {
            _ if self.is_of_integer() => (is_whole || *given == Boolean).then_some(HugeInt),
            None | Some('s') if given.is_integer() => self.places.is_none().then_some(HugeInt),
            None if *given == Type::UHugeInt && self.separator.is_some() => Some(HugeInt),
            None if given.is_numeric() => Some(Float64),
            None | Some('s') => Some(Text),
            Some(kind) if is_whole && (kind == 'f' || self.separator.is_some()) => Some(HugeInt),
            _ => (given.is_numeric() || is_whole).then_some(Float64),
        }
    }

    /// A negative width aligns to the left.
    pub fn write(&self, values: &ArrayRef, row: usize, is_number: bool, width: i64, out: &mut String) {
        let (mut prefix, mut text) = match values.data_type() {
            DataType::Float64 => self.float(types::values(values)[row]),
            DataType::Utf8View => {
                let text = values.as_string_view().value(row);
                (
                    String::new(),
                    self.places.map_or_else(|| text.to_owned(), |places| text.chars().take(places).collect()),
                )
            }
            _ => self.integer(types::values(values)[row]),
        };
        if let Some(separator) = self.separator.filter(|_| is_number) {
            let end = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
            if separator == '.' {
                text = text.replace('.', ",");
            }
            (1..end).rev().skip(2).step_by(3).for_each(|at| text.insert(at, separator));
        }
        let missing = (width.unsigned_abs() as usize).saturating_sub(prefix.len() + text.chars().count());
        let (alignment, fill) = match if width < 0 { Some('<') } else { self.alignment } {
            None | Some('>') if is_number && self.has_zeros => ('=', '0'),
            alignment => (alignment.unwrap_or(if is_number { '>' } else { '<' }), self.fill.unwrap_or(' ')),
        };
        let before = match alignment {
            '^' => missing / 2,
            '<' => 0,
            _ => missing,
        };
        if alignment == '=' {
            out.extend(prefix.drain(..));
        }
        out.extend(std::iter::repeat_n(fill, before));
        out.extend([prefix, text]);
        out.extend(std::iter::repeat_n(fill, missing - before));
    }

    fn sign(&self, is_negative: bool) -> String {
        is_negative.then_some('-').or(self.plus).into_iter().collect()
    }

    /// The sign and the prefix of the radix, and the digits.
    fn integer(&self, value: i128) -> (String, String) {
        let kind = self.kind.unwrap_or('d');
        let wraps = value < 0 && self.wraps_negatives && "uxXobB".contains(kind);
        let size = match i64::try_from(value) {
            Ok(narrow) if wraps => (narrow as u64).into(),
            Err(_) if wraps => value as u128,
            _ => value.unsigned_abs(),
        };
        let sign = self.sign(value < 0 && !wraps);
        let (prefix, digits) = match kind {
            'c' => return (String::new(), u32::try_from(value).ok().and_then(char::from_u32).into_iter().collect()),
            'f' if self.separator.is_none() => {
                let places = self.places.unwrap_or(6);
                return (sign, format!("{size}{}{}", if places > 0 { "." } else { "" }, "0".repeat(places)));
            }
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            'o' => (if size == 0 { "" } else { "0" }, format!("{size:o}")),
            'b' => ("0b", format!("{size:b}")),
            'B' => ("0B", format!("{size:b}")),
            _ => ("", itoa::Buffer::new().format(size).to_owned()),
        };
        let digits = if let Some(places) = self.places { format!("{digits:0>places$}") } else { digits };
        (sign + if self.is_alternate { prefix } else { "" }, digits)
    }

    /// The sign, and the rest.
    fn float(&self, value: f64) -> (String, String) {
        let size = value.abs();
        let text = match (self.kind.map(|kind| kind.to_ascii_lowercase()), self.places) {
            _ if !size.is_finite() => size.to_string().to_ascii_lowercase(),
            (Some('f'), places) | (None, places @ Some(0)) => format!("{size:.*}", places.unwrap_or(6)),
            (Some('e'), places) => format!("{size:.*e}", places.unwrap_or(6)),
            (Some(_), digits) => general(size, digits.unwrap_or(6).max(1), self.is_alternate),
            (None, Some(digits)) => with_point(general(size, digits, true)),
            (None, None) => format!("{size:?}"),
        };
        let text =
            match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
                Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
                None => text,
            };
        let is_upper = self.kind.is_some_and(|kind| kind.is_ascii_uppercase());
        (
            self.sign(value.is_sign_negative() && !value.is_nan()),
            if is_upper { text.to_ascii_uppercase() } else { text },
        )
    }
}

fn with_point(number: String) -> String {
    if number.contains(['.', 'e']) { number } else { number + ".0" }
}

/// So many significant digits, with an exponent only where they would be far from the point.
fn general(size: f64, digits: usize, keeps_zeros: bool) -> String {
    let trimmed = |text: &str| match text.contains('.') && !keeps_zeros {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    let scientific = format!("{size:.*e}", digits - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<i64>().unwrap_or(0) {
        near if (-4..digits as i64).contains(&near) => {
            trimmed(&format!("{size:.*}", (digits as i64 - 1 - near) as usize))
        }
        _ => format!("{}e{exponent}", trimmed(mantissa)),
    }
}
