//! Functions whose result is a part of their text. They copy no long text: the result views the same bytes.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ByteView, StringViewArray};

use crate::Type::*;
use crate::args::{Args, row_mask};
use crate::function::{Call, Definition, DeviceForm, define};
use crate::search::{find, find_text};
use crate::texts::view_of;
use crate::{Expr, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "substring substr",
        "text, start[, length]",
        "Characters from `start`, which counts from the end if negative.",
        |call| {
            call.takes_up_to(2, &[Text, Int64, Int64])?.total().on_device_as(DeviceForm::Substring).returns(
                Text,
                |args| {
                    let (start, length) = (args.get(1), (args.len() == 3).then(|| args.get(2)));
                    parts(args, |row, text| substring(text, start(row), length.map_or(i64::MAX, |length| length(row))))
                },
            )
        },
    ),
    define("left", "text, count", "The first characters, or with a negative count all but the last.", |call| {
        call.takes(&[Text, Int64])?.returns(Text, |args| {
            let count = args.get::<i64>(1);
            parts(args, |row, text| &text[..boundary(text, count(row))])
        })
    }),
    define("right", "text, count", "The last characters, or with a negative count all but the first.", |call| {
        call.takes(&[Text, Int64])?.returns(Text, |args| {
            let count = args.get::<i64>(1);
            parts(
                args,
                |row, text| if count(row) == 0 { "" } else { &text[boundary(text, count(row).saturating_neg())..] },
            )
        })
    }),
    define("trim", "text[, characters]", "Without spaces, or the given characters, at either end.", |call| {
        trim(call, true, true)
    }),
    define("ltrim", "text[, characters]", "Trims the start.", |call| trim(call, true, false)),
    define("rtrim", "text[, characters]", "Trims the end.", |call| trim(call, false, true)),
    define(
        "split_part",
        "text, separator, n",
        "The n-th piece, from the end if `n` is negative, or empty text.",
        |call| {
            call.takes(&[Text, Text, Int64])?.returns(Text, |args| {
                let (separator, n) = (args.text(1), args.get::<i64>(2));
                parts(args, |row, text| {
                    let mut pieces = split(text, separator(row));
                    let place = if n(row) < 0 { pieces.clone().count() as i64 + n(row) } else { n(row) - 1 };
                    usize::try_from(place).ok().and_then(|place| pieces.nth(place)).unwrap_or_default()
                })
            })
        },
    ),
];

/// The pieces between separators. An empty separator stands between any two characters.
#[inline(always)]
pub(super) fn split<'a, 'b>(text: &'a str, separator: &'b str) -> Pieces<'a, 'b> {
    Pieces { text, separator, start: Some(0).filter(|_| !(text.is_empty() && separator.is_empty())) }
}

#[derive(Clone)]
pub(super) struct Pieces<'a, 'b> {
    text: &'a str,
    separator: &'b str,
    start: Option<usize>,
}

impl<'a> Iterator for Pieces<'a, '_> {
    type Item = &'a str;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a str> {
        let (text, start) = (self.text, self.start?);
        let end = match self.separator.as_bytes() {
            [] => text[start..].char_indices().nth(1).map(|(len, _)| start + len),
            &[separator] => Some(find(text.as_bytes(), start, |byte| byte == separator)).filter(|&at| at < text.len()),
            _ => find_text(text, start, self.separator),
        };
        self.start = end.map(|end| end + self.separator.len());
        Some(&text[start..end.unwrap_or(text.len())])
    }

    #[inline(always)]
    fn nth(&mut self, skipped: usize) -> Option<&'a str> {
        for _ in 0..skipped {
            self.next()?;
        }
        self.next()
    }
}

/// For each row, the part of the first argument that `part` picks.
pub(super) fn parts<'a>(args: &Args<'a>, part: impl Fn(usize, &'a str) -> &'a str) -> Result<ArrayRef> {
    let (texts, mask) = (args.arrays[0].as_string_view(), row_mask(&args.arrays[0]));
    let mut has_long = false;
    let view = |row: usize| {
        let whole = texts.value(row & mask);
        let (part, within) = (part(row, whole), ByteView::from(texts.views()[row & mask]));
        let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
        let is_long = part.len() > 12;
        assert!(!is_long || start <= whole.len() && part.len() <= whole.len() - start, "a part lies within its text");
        has_long |= is_long;
        view_of(part.as_bytes(), within.buffer_index, within.offset.wrapping_add(start as u32))
    };
    let views = (0..args.rows).map(view).collect();
    let buffers = if has_long { texts.data_buffers().to_vec() } else { Vec::new() };
    // SAFETY: each view holds a `str`, or names the bytes of one within the value that it was cut from.
    Ok(Arc::new(unsafe { StringViewArray::new_unchecked(views, buffers.into(), args.nulls.clone()) }))
}

/// The byte position after so many characters, or before so many from the end if `count` is negative.
#[inline]
pub(super) fn boundary(text: &str, count: i64) -> usize {
    let steps = count.unsigned_abs().min(text.len() as u64) as usize;
    let mut starts = text.char_indices().map(|(start, _)| start);
    match count {
        0.. if text.as_bytes()[..steps].is_ascii() => steps,
        0.. => starts.nth(steps).unwrap_or(text.len()),
        _ => starts.nth_back(steps.saturating_sub(1)).unwrap_or(0),
    }
}

/// Where a substring starts and ends, from zero, in a text of `count` characters. Position 0 lies before the text and
/// uses up one of `length`. A negative length reaches back from `start`.
#[inline]
pub(super) fn substring_bounds(start: i64, length: i64, count: impl FnOnce() -> i64) -> (i64, i64) {
    let from = if start < 0 { count() + start } else { start - 1 };
    let other_end = from.saturating_add(length);
    (from.min(other_end).max(0), from.max(other_end).max(0))
}

#[inline]
fn substring(text: &str, start: i64, length: i64) -> &str {
    let (low, high) = substring_bounds(start, length, || text.chars().count() as i64);
    let rest = &text[boundary(text, low)..];
    &rest[..boundary(rest, high - low)]
}

fn trim(call: Call, start: bool, end: bool) -> Result<Expr> {
    call.takes_up_to(1, &[Text, Text])?.returns(Text, move |args| {
        let characters = (args.len() == 2).then(|| args.text(1));
        parts(args, |row, text| {
            let is_trimmed = |c| characters.map_or_else(|| is_space(c), |characters| characters(row).contains(c));
            let text = if start { text.trim_start_matches(is_trimmed) } else { text };
            if end { text.trim_end_matches(is_trimmed) } else { text }
        })
    })
}

/// Unicode's space separators, which leave out tabs and line breaks.
fn is_space(c: char) -> bool {
    c.is_whitespace() && !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}')
}
