//! `LIKE` and its kin. A pattern is cut at its `%`s once, and each piece is then searched for.

use std::ops::RangeInclusive;
use std::str::Chars;

use arrow::array::{AsArray, ByteView, StringViewArray};
use arrow::buffer::BooleanBuffer;
use memchr::memmem::Finder;

use super::lists;
use crate::Type::*;
use crate::compare::refine;
use crate::function::{Call, Definition, DeviceForm, define};
use crate::stop::paced;
use crate::{Error, Expr, Op, Result, lanes};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "like like_escape",
        "text, pattern[, escape]",
        "Whether the text fits: `%` is any text and `_` any character.",
        like,
    ),
    define("ilike ilike_escape", "text, pattern[, escape]", "`LIKE` in any letter case.", |call| {
        let args = call.takes_up_to(2, &[Text, Text, Text])?.collated()?.args;
        let is_ascii = constant_text(&args[1]).is_some_and(|pattern| pattern.is_ascii());
        let lower = |(position, arg)| match position {
            0 if is_ascii => super::unicode::lower_for_ascii(arg),
            _ => Expr::call("lower", vec![arg]),
        };
        Expr::call("like", args.into_iter().enumerate().map(lower).collect::<Result<_>>()?)
    }),
    define("not_like_escape", "text, pattern, escape", "`NOT LIKE`.", |call| negated("like", call)),
    define("not_ilike_escape", "text, pattern, escape", "`NOT ILIKE`.", |call| negated("ilike", call)),
    define(
        "glob_match",
        "text, pattern",
        "`text GLOB pattern`: `*` is any text, `?` any character, and `[a-c]` or `[!a-c]` one of a set.",
        glob,
    ),
    define("starts_with prefix ^@", "text, part", "Whether the text starts with `part`.", |call| {
        search(call.collated()?, |part| Pattern::of_pieces(&[part, ""]), |text, part| text.starts_with(part))
    }),
    define("ends_with suffix", "text, part", "Whether the text ends with `part`.", |call| {
        search(call, |part| Pattern::of_pieces(&["", part]), |text, part| text.ends_with(part))
    }),
    define("contains", "text, part", "Whether `part` occurs in the text, or an item in a list.", |call| {
        if call.type_of(0).item().is_some() {
            return lists::contains(call);
        }
        search(call.collated()?, |part| Pattern::of_pieces(&["", part, ""]), |text, part| text.contains(part))
    }),
];

fn constant_text(expr: &Expr) -> Option<String> {
    expr.constant()?.as_str().map(str::to_owned)
}

fn by_pattern(call: Call, pattern: Pattern) -> Result<Expr> {
    call.returns(Boolean, move |args| args.finish_bits(pattern.test(args.expanded(0)?.as_string_view())))
}

fn search(call: Call, pattern: fn(&str) -> Pattern, test: fn(&str, &str) -> bool) -> Result<Expr> {
    let call = call.takes(&[Text, Text])?;
    if let Some(part) = constant_text(&call.args[1]) {
        return by_pattern(call, pattern(&part));
    }
    call.returns(Boolean, move |args| args.each_test(|row| test(args.text(0)(row), args.text(1)(row))))
}

fn like(call: Call) -> Result<Expr> {
    let call = call.takes_up_to(2, &[Text, Text, Text])?.collated()?.total().on_device_as(DeviceForm::Like);
    if let Some(constants) = call.args[1..].iter().map(constant_text).collect::<Option<Vec<_>>>() {
        let tokens = tokens(&constants[0], constants.get(1).map_or("", String::as_str))?;
        return by_pattern(call, Pattern::new(tokens));
    }
    let has_escape = call.args.len() == 3;
    call.can_fail(has_escape).returns(Boolean, move |args| {
        let test = |row| {
            let escape = if has_escape { args.text(2)(row) } else { "" };
            Ok(args.is_valid(row) && fits(&tokens(args.text(1)(row), escape)?, args.text(0)(row)))
        };
        args.finish_bits((0..args.rows).map(paced(test)).collect::<Result<_>>()?)
    })
}

fn negated(name: &str, call: Call) -> Result<Expr> {
    Ok(Expr::boolean(Op::Not, vec![Expr::call(name, call.arity(3..=3)?.args)?]))
}

fn glob(call: Call) -> Result<Expr> {
    let call = call.takes(&[Text, Text])?.collated()?.total();
    if let Some(pattern) = constant_text(&call.args[1]) {
        return by_pattern(call, Pattern::new(glob_tokens(&pattern)));
    }
    call.returns(Boolean, |args| args.each_test(|row| fits(&glob_tokens(args.text(1)(row)), args.text(0)(row))))
}

/// A pattern that ends within a set or an escape fits nothing.
fn glob_tokens(pattern: &str) -> Vec<Token> {
    let nothing = || Token::OneOf { ranges: Vec::new(), is_negated: false };
    let mut characters = pattern.chars();
    let next = || {
        Some(match characters.next()? {
            '*' => Token::AnyText,
            '?' => Token::AnyCharacter,
            '[' => glob_set(&mut characters).unwrap_or_else(nothing),
            '\\' => characters.next().map_or_else(nothing, Token::Exactly),
            c => Token::Exactly(c),
        })
    };
    std::iter::from_fn(next).collect()
}

/// What follows a `[`. A `]` that comes first is a member.
fn glob_set(characters: &mut Chars) -> Option<Token> {
    let eat = |characters: &mut Chars, c| characters.as_str().starts_with(c) && characters.next().is_some();
    let (is_negated, mut ranges) = (eat(characters, '!'), Vec::new());
    while ranges.is_empty() || !eat(characters, ']') {
        let first = characters.next()?;
        ranges.push(first..=if eat(characters, '-') { characters.next()? } else { first });
    }
    Some(Token::OneOf { ranges, is_negated })
}

#[derive(Clone, PartialEq)]
enum Token {
    Exactly(char),
    OneOf { ranges: Vec<RangeInclusive<char>>, is_negated: bool },
    AnyCharacter,
    AnyText,
}

fn tokens(pattern: &str, escape: &str) -> Result<Vec<Token>> {
    if escape.chars().count() > 1 {
        return Err(Error::Value(format!("the escape of LIKE must be one character, not '{escape}'")));
    }
    let mut characters = pattern.chars();
    let unfinished = || Error::Value(format!("the pattern '{pattern}' ends with its escape character"));
    let next = || {
        Some(match characters.next()? {
            c if escape.starts_with(c) => characters.next().map(Token::Exactly).ok_or_else(unfinished),
            '_' => Ok(Token::AnyCharacter),
            '%' => Ok(Token::AnyText),
            c => Ok(Token::Exactly(c)),
        })
    };
    std::iter::from_fn(next).collect()
}

/// Matches any pattern. Only the latest `%` is ever tried again, so the time is at most quadratic.
fn fits(tokens: &[Token], text: &str) -> bool {
    let (mut tokens, mut text) = (tokens.iter(), text.chars());
    let mut retry: Option<(std::slice::Iter<Token>, Chars)> = None;
    loop {
        let advances = match tokens.next() {
            Some(Token::AnyText) => {
                retry = Some((tokens.clone(), text.clone()));
                true
            }
            Some(Token::AnyCharacter) => text.next().is_some(),
            Some(&Token::Exactly(c)) => text.next() == Some(c),
            Some(Token::OneOf { ranges, is_negated }) => {
                text.next().is_some_and(|c| ranges.iter().any(|range| range.contains(&c)) != *is_negated)
            }
            None if text.next().is_none() => return true,
            None => false,
        };
        if !advances {
            let Some((after, skipped)) = &mut retry else { return false };
            if skipped.next().is_none() {
                return false;
            }
            (tokens, text) = (after.clone(), skipped.clone());
        }
    }
}

enum Pattern {
    /// Pieces with `%` between them, and no `_`.
    Pieces {
        start: Box<[u8]>,
        middle: Vec<Finder<'static>>,
        end: Box<[u8]>,
    },
    General(Vec<Token>),
}

impl Pattern {
    fn new(tokens: Vec<Token>) -> Self {
        let literal = |token: &Token| if let Token::Exactly(c) = token { Some(*c) } else { None };
        let pieces = tokens.split(|token| *token == Token::AnyText).map(|piece| piece.iter().map(literal).collect());
        match pieces.collect::<Option<Vec<String>>>() {
            Some(pieces) if pieces.len() > 1 => Self::of_pieces(&pieces.iter().map(String::as_str).collect::<Vec<_>>()),
            _ => Self::General(tokens),
        }
    }

    /// Takes at least two pieces.
    fn of_pieces(pieces: &[&str]) -> Self {
        let middle = pieces[1..pieces.len() - 1].iter().filter(|piece| !piece.is_empty());
        Self::Pieces {
            start: pieces[0].as_bytes().into(),
            middle: middle.map(|piece| Finder::new(piece).into_owned()).collect(),
            end: pieces[pieces.len() - 1].as_bytes().into(),
        }
    }

    fn test(&self, texts: &StringViewArray) -> BooleanBuffer {
        let (start, middle, end) = match self {
            Self::Pieces { start, middle, end } => (start, middle, end),
            Self::General(tokens) => {
                return BooleanBuffer::collect_bool(texts.views().len(), paced(|row| fits(tokens, texts.value(row))));
            }
        };
        let candidates = match middle.iter().max_by_key(|piece| piece.needle().len()) {
            Some(piece) if start.is_empty() && lie_in_order(texts) => may_contain(texts, piece),
            Some(piece) if start.is_empty() => may_contain_inline(texts, piece.needle()),
            _ => may_start_with(texts, start),
        };
        refine(&candidates, |row| {
            // An empty piece has no address, and comparing with it can take a processor's slow path.
            let text = texts.value(row).as_bytes();
            let rest = if start.is_empty() { Some(text) } else { text.strip_prefix(&**start) };
            let rest = if end.is_empty() { rest } else { rest.and_then(|rest| rest.strip_suffix(&**end)) };
            let after = |rest, piece: &Finder| <[u8]>::get(rest, piece.find(rest)? + piece.needle().len()..);
            rest.and_then(|rest| middle.iter().try_fold(rest, after)).is_some()
        })
    }
}

/// Tests the four bytes that every view holds.
fn may_start_with(texts: &StringViewArray, start: &[u8]) -> BooleanBuffer {
    let known = start.iter().take(4).rev();
    let (wanted, mask) =
        known.fold((0, 0), |(wanted, mask): (u32, u32), &byte| (wanted << 8 | u32::from(byte), mask << 8 | 0xFF));
    lanes::test(texts.views(), |view| (view >> 32) as u32 & mask == wanted)
}

/// Rules out the short texts that lack the first two bytes of a piece, without leaving their views.
fn may_contain_inline(texts: &StringViewArray, piece: &[u8]) -> BooleanBuffer {
    const ONES: u128 = u128::MAX / 0xFF;
    let first = ONES * u128::from(piece[0]);
    let (second, has_second) = piece.get(1).map_or((0, 0), |&byte| (ONES * u128::from(byte), u128::MAX));
    lanes::test(texts.views(), |view| {
        let differences = (view ^ first) | (view >> 8 ^ second) & has_second;
        (view as u32 > 12) | (differences.wrapping_sub(ONES) & !differences & ONES << 7 != 0)
    })
}

/// Whether the first rows lie close behind each other in memory, as they do when they come straight from a file.
fn lie_in_order(texts: &StringViewArray) -> bool {
    let neighbours = texts.views().windows(2).take(32).map(|pair| (ByteView::from(pair[0]), ByteView::from(pair[1])));
    let is_close = |(a, b): &(ByteView, ByteView)| {
        a.length > 12
            && a.buffer_index == b.buffer_index
            && b.offset.wrapping_sub(a.offset) <= a.length.saturating_mul(4)
    };
    neighbours.filter(is_close).count() >= 16
}

/// Searches on past the end of each row, since one search of many rows is much faster than many short searches. The
/// rows before the next hit then need no search of their own.
fn may_contain(texts: &StringViewArray, piece: &Finder) -> BooleanBuffer {
    // Measured on a word that no row has: none is 2.4 times as slow, 256 bytes are 14% slower, and 64 KiB no faster.
    const READ_AHEAD: usize = 4096;
    // No hit starts in this range of this buffer.
    let (mut buffer, mut clear) = (u32::MAX, 0..0);
    BooleanBuffer::collect_bool(texts.views().len(), |row| {
        let view = ByteView::from(texts.views()[row]);
        let Some(spare) = (view.length as usize).checked_sub(piece.needle().len()) else { return false };
        if view.length <= 12 {
            return true;
        }
        let (start, last_start) = (view.offset as usize, view.offset as usize + spare);
        if view.buffer_index != buffer || start < clear.start || last_start >= clear.end {
            let bytes = &texts.data_buffers()[view.buffer_index as usize][start..];
            let bytes = &bytes[..bytes.len().min(view.length as usize + READ_AHEAD)];
            let hit = piece.find(bytes).unwrap_or(bytes.len() + 1 - piece.needle().len());
            (buffer, clear) = (view.buffer_index, start..start + hit);
        }
        last_start >= clear.end
    })
}
