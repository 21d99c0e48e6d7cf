//! `printf` and `format`: values placed in a template.

use arrow::array::{ArrayRef, AsArray};

use super::text::{within_limit, write_each};
use crate::Type::{self, *};
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Result, types};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "printf",
        "template, a, ...",
        "Fills in `%s`, `%d`, `%x` and `%f`, with width and places as in `%-8.2f`.",
        |call| bind(call, '%', printf_slot),
    ),
    define(
        "format",
        "template, a, ...",
        "Fills in `{}`, with position, width and places as in `{0:>8,.2f}`.",
        |call| bind(call, '{', format_slot),
    ),
];

/// A place in a template, and how its value is written.
#[derive(Default)]
struct Slot {
    argument: Option<usize>,
    fill: Option<char>,
    /// `<`, `>` or `^`.
    alignment: Option<char>,
    has_plus: bool,
    has_zeros: bool,
    has_commas: bool,
    width: usize,
    places: Option<usize>,
    /// `s`, `d`, `x`, `X` or `f`.
    kind: Option<char>,
}

impl Slot {
    /// Reads what both syntaxes end with.
    fn finish(mut self, cursor: &mut Cursor) -> Option<Self> {
        self.has_zeros |= cursor.eat("0");
        self.width = cursor.number(6).unwrap_or(0) as usize;
        self.has_commas |= cursor.eat(",");
        self.places = if cursor.eat(".") { Some(cursor.number(3)? as usize) } else { None };
        self.kind = cursor
            .take_while(1, |byte| b"sdixXf".contains(byte))
            .chars()
            .next()
            .map(|kind| if kind == 'i' { 'd' } else { kind });
        Some(self)
    }

    /// The type that a value is converted to before it is written.
    fn reads(&self, given: &Type) -> Option<Type> {
        match self.kind {
            Some('d' | 'x' | 'X') => (given.is_integer() || given.is_null()).then_some(HugeInt),
            Some('f') if given.is_integer() => Some(HugeInt),
            Some('f') => (given.is_numeric() || given.is_null()).then_some(Float64),
            _ => (self.places.is_none() || !given.is_numeric()).then_some(Text),
        }
    }

    fn text(&self, values: &ArrayRef, row: usize) -> String {
        let integer = || types::values::<i128>(values)[row];
        let sign = || if integer() < 0 { "-" } else { "" };
        match self.kind {
            Some('d') => integer().to_string(),
            Some('x') => format!("{}{:x}", sign(), integer().unsigned_abs()),
            Some('X') => format!("{}{:X}", sign(), integer().unsigned_abs()),
            Some('f') if !values.data_type().is_floating() => match self.places.unwrap_or(6) {
                0 => integer().to_string(),
                places => format!("{}.{}", integer(), "0".repeat(places)),
            },
            Some('f') => format!("{:.*}", self.places.unwrap_or(6), types::values::<f64>(values)[row]).to_lowercase(),
            _ => values.as_string_view().value(row).chars().take(self.places.unwrap_or(usize::MAX)).collect(),
        }
    }

    fn pad(&self, mut text: String, is_number: bool, out: &mut String) {
        let digits_start = usize::from(text.starts_with('-'));
        if is_number && self.has_commas {
            let end =
                text[digits_start..].find(|c: char| !c.is_ascii_digit()).map_or(text.len(), |end| digits_start + end);
            (digits_start + 1..end).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
        }
        if is_number && self.has_plus && digits_start == 0 {
            text.insert(0, '+');
        }
        let missing = self.width.saturating_sub(text.chars().count());
        if is_number && self.has_zeros && self.alignment != Some('<') {
            text.insert_str(usize::from(text.starts_with(['-', '+'])), &"0".repeat(missing));
            return out.push_str(&text);
        }
        let before = match self.alignment {
            Some('^') => missing / 2,
            Some('>') => missing,
            None if is_number => missing,
            _ => 0,
        };
        let fill = |count| std::iter::repeat_n(self.fill.unwrap_or(' '), count);
        out.extend(fill(before).chain(text.chars()).chain(fill(missing - before)));
    }
}

fn printf_slot(cursor: &mut Cursor) -> Option<Slot> {
    let flags = cursor.take_while(4, |byte| b"-+0,".contains(byte));
    let alignment = Some(if flags.contains('-') { '<' } else { '>' });
    let [has_plus, has_zeros, has_commas] = ['+', '0', ','].map(|flag| flags.contains(flag));
    Slot { alignment, has_plus, has_zeros, has_commas, ..Slot::default() }
        .finish(cursor)
        .filter(|slot| slot.kind.is_some())
}

fn format_slot(cursor: &mut Cursor) -> Option<Slot> {
    let mut slot = Slot { argument: cursor.number(4).map(|number| number as usize), ..Slot::default() };
    if cursor.eat(":") {
        if let Some(at) =
            cursor.0.char_indices().take(2).take_while(|(_, c)| *c != '}').filter(|(_, c)| "<>^".contains(*c)).last()
        {
            (slot.fill, slot.alignment) = (cursor.0[..at.0].chars().next(), Some(at.1));
            cursor.0 = &cursor.0[at.0 + 1..];
        }
        slot.has_plus = cursor.eat("+");
        slot = slot.finish(cursor)?;
    }
    cursor.eat("}").then_some(slot)
}

fn bind(call: Call, opener: char, read_slot: fn(&mut Cursor) -> Option<Slot>) -> Result<Expr> {
    let template = call.constant_text(0, "template")?;
    let unsupported =
        || Error::Type(format!("{} cannot fill the template '{template}' with these arguments", call.name));
    let (mut cursor, mut slots, mut literal) = (Cursor(&template), Vec::new(), String::new());
    while let Some(c) = cursor.0.chars().next() {
        cursor.0 = &cursor.0[c.len_utf8()..];
        let is_doubled = (c == opener || c == '}' && opener == '{') && cursor.eat(c.encode_utf8(&mut [0; 4]));
        if c != opener || is_doubled {
            literal.push(c);
            continue;
        }
        let slot = read_slot(&mut cursor).ok_or_else(unsupported)?;
        let position = 1 + slot.argument.unwrap_or(slots.len());
        let data_type = call.args.get(position).and_then(|arg| slot.reads(&arg.data_type)).ok_or_else(unsupported)?;
        slots.push((std::mem::take(&mut literal), slot, position, data_type));
    }
    within_limit(slots.iter().map(|(_, slot, ..)| slot.width).sum())?;
    call.fallible().returns(Text, move |args| {
        let values = slots.iter().map(|(.., position, data_type)| args.cast(*position, data_type));
        let values: Vec<_> = values.collect::<Result<_>>()?;
        write_each(args, |row, out| {
            for ((before, slot, position, _), values) in slots.iter().zip(&values) {
                out.push_str(before);
                slot.pad(slot.text(values, row), args.types[*position].is_numeric(), out);
            }
            out.push_str(&literal);
        })
    })
}

/// The part of a template that is still to be read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    /// Steps over `expected` if it comes next.
    fn eat(&mut self, expected: &str) -> bool {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    /// At most so many ASCII characters that pass a test.
    fn take_while(&mut self, most: usize, test: fn(&u8) -> bool) -> &'a str {
        let length = self.0.bytes().take(most).take_while(|byte| byte.is_ascii() && test(byte)).count();
        let (taken, rest) = self.0.split_at(length);
        self.0 = rest;
        taken
    }

    fn number(&mut self, most_digits: usize) -> Option<i64> {
        self.take_while(most_digits, u8::is_ascii_digit).parse().ok()
    }
}
