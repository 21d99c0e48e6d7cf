//! Letter case, accents and graphemes.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::buffer::Buffer;
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};
use memchr::memmem;
use unicode_segmentation::UnicodeSegmentation;

use super::substring::{parts, substring_bounds};
use super::text::write_each;
use crate::Type::{Int64, Text};
use crate::function::{Call, Definition, define};
use crate::texts::{TextBuilder, ascii_recased};
use crate::{Expr, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("upper ucase", "text", "In upper case.", recased::<true>),
    define("lower lcase", "text", "In lower case.", recased::<false>),
    define("strip_accents", "text", "Without accents and other marks.", |call| {
        rewrite(call, |text, out| out.push_str(&without_accents(text)))
    }),
    define("nfc_normalize", "text", "In Unicode's composed form.", |call| {
        rewrite(call, |text, out| out.push_str(&composed(text)))
    }),
    define(
        "length_grapheme",
        "text",
        "The number of graphemes: characters with their accents and modifiers.",
        |call| call.takes(&[Text])?.returns(Int64, |args| args.each(|row| Ok(grapheme_count(args.text(0)(row))))),
    ),
    define("substring_grapheme", "text, start[, length]", "`substring`, in graphemes.", |call| {
        call.takes_up_to(2, &[Text, Int64, Int64])?.returns(Text, |args| {
            parts(args, |row, text| {
                let length = if args.len() == 3 { args.get(2)(row) } else { i64::MAX };
                let (low, high) = substring_bounds(args.get(1)(row), length, || grapheme_count(text));
                &text[boundary(text, low)..boundary(text, high)]
            })
        })
    }),
    define("left_grapheme", "text, count", "`left`, in graphemes.", |call| {
        call.takes(&[Text, Int64])?
            .returns(Text, |args| parts(args, |row, text| &text[..boundary(text, args.get(1)(row))]))
    }),
    define("right_grapheme", "text, count", "`right`, in graphemes.", |call| {
        call.takes(&[Text, Int64])?.returns(Text, |args| {
            parts(args, |row, text| match args.get::<i64>(1)(row) {
                0 => "",
                count => &text[boundary(text, count.saturating_neg())..],
            })
        })
    }),
];

fn rewrite(call: Call, write: impl Fn(&str, &mut String) + Send + Sync + 'static) -> Result<Expr> {
    call.takes(&[Text])?.total().returns(Text, move |args| {
        let text = args.text(0);
        write_each(args, |row, out| write(text(row), out))
    })
}

fn grapheme_count(text: &str) -> i64 {
    text.graphemes(true).count() as i64
}

/// The byte position after so many graphemes, or before so many from the end if `count` is negative.
fn boundary(text: &str, count: i64) -> usize {
    let (mut starts, steps) = (text.grapheme_indices(true).map(|(start, _)| start), count.unsigned_abs() as usize);
    if count < 0 { starts.nth_back(steps - 1).unwrap_or(0) } else { starts.nth(steps).unwrap_or(text.len()) }
}

fn recased<const UPPER: bool>(call: Call) -> Result<Expr> {
    call.takes(&[Text])?.total().returns(Text, |args| match ascii_recased::<UPPER>(args.arrays[0].as_string_view()) {
        Some(texts) if texts.is_ascii() => Ok(Arc::new(texts)),
        Some(texts) => {
            let (mut all, mut out) = (TextBuilder::new(args.rows), String::new());
            for text in &texts {
                match text {
                    None => all.push_null(),
                    Some(ascii) if ascii.is_ascii() => all.push(ascii)?,
                    Some(text) => {
                        out.clear();
                        recase_beyond_ascii::<UPPER>(text, &mut out);
                        all.push(&out)?;
                    }
                }
            }
            Ok(all.finish())
        }
        None => write_each(args, |row, out| recase::<UPPER>(args.text(0)(row), out)),
    })
}

/// Lower case as far as an ASCII pattern can tell. Only two other letters become ASCII.
pub(super) fn lower_for_ascii(text: Expr) -> Result<Expr> {
    Call::new("lower_for_ascii", "text", vec![text]).total().returns(Text, |args| {
        let texts = args.arrays[0].as_string_view();
        let stores = || texts.data_buffers().iter().map(Buffer::as_slice).chain([texts.views().inner().as_slice()]);
        // In a view, the place of a long text may look like one of them, which only costs time.
        let occurs = |letter: &str| stores().any(|bytes| memmem::find(bytes, letter.as_bytes()).is_some());
        let may_become_ascii = || {
            ["\u{130}", "\u{212A}"]
                .into_iter()
                .filter(|letter| occurs(letter))
                .any(|letter| texts.iter().flatten().any(|text| !text.is_ascii() && text.contains(letter)))
        };
        match ascii_recased::<false>(texts).filter(|_| !may_become_ascii()) {
            Some(texts) => Ok(Arc::new(texts)),
            None => write_each(args, |row, out| lower_case(texts.value(row), out)),
        }
    })
}

#[inline]
fn recase<const UPPER: bool>(text: &str, out: &mut String) {
    recase_beyond_ascii::<UPPER>(text, out);
    if UPPER { out.make_ascii_uppercase() } else { out.make_ascii_lowercase() }
}

#[inline]
fn recase_beyond_ascii<const UPPER: bool>(mut text: &str, out: &mut String) {
    while let Some(start) = text.bytes().position(|byte| !byte.is_ascii()) {
        let mut rest = text[start..].chars();
        out.push_str(&text[..start]);
        out.extend(rest.next().map(if UPPER { upper } else { lower }));
        text = rest.as_str();
    }
    out.push_str(text);
}

/// Changes of case map one character to one, so those that Unicode spells out with several need care.
fn upper(c: char) -> char {
    let shifted = |by: u32| char::from_u32(u32::from(c) + by).unwrap_or(c);
    match c {
        'ß' => 'ẞ',
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => shifted(8),
        'ᾳ' | 'ῃ' | 'ῳ' => shifted(9),
        _ => Some(c.to_uppercase()).filter(|upper| upper.len() == 1).and_then(|mut upper| upper.next()).unwrap_or(c),
    }
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// Writes to text that is empty.
pub(crate) fn lower_case(text: &str, out: &mut String) {
    recase::<false>(text, out);
}

pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

pub(crate) fn without_accents(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let is_mark = |c| GeneralCategoryGroup::Mark.contains(CodePointMapData::<GeneralCategory>::new().get(c));
    let letters = DecomposingNormalizerBorrowed::new_nfd().normalize_iter(text.chars()).filter(|&c| !is_mark(c));
    ComposingNormalizerBorrowed::new_nfc().normalize_iter(letters).collect()
}
