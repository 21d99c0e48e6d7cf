//! Reads lists, maps and structs from text: `[1, 'a, b']`, `{key=value}`, `{'name': value}` and `(1, 2)`.
//!
//! Each row is cut into the texts of its parts, one level deep, and those are then converted as columns.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, AsArray, NullBufferBuilder, StringViewBuilder};
use arrow::buffer::OffsetBuffer;

use super::nested::{self, parts};
use super::{cast, inconvertible, position_of};
use crate::args::Args;
use crate::map::Entries;
use crate::stop::Pace;
use crate::{Error, Lists, Result, Type, gather};

/// The text of a part, unless it is NULL.
pub(super) type Part<'a> = Option<Cow<'a, str>>;

pub(super) fn from_text(args: &Args, lenient: bool) -> Result<ArrayRef> {
    let (texts, to) = (args.cast(0, &Type::Text)?, args.data_type);
    if to.item() == Some(Type::Json) {
        return cast(&cast(&texts, &Type::Text, &Type::Json, lenient)?, &Type::Json, to, lenient);
    }
    let convert = |texts: &ArrayRef, to: &Type| cast(texts, &Type::Text, to, lenient);
    assembled(&texts, to, lenient, |text, parts| split(text.trim_ascii(), to, parts), convert)
}

/// The values of `to` that some texts spell. `split` gives a list's items, a map's keys and values in turn, or a
/// struct's fields. `convert` reads a column of those, but for keys, which are plain text.
pub(super) fn assembled<'a>(
    texts: &'a ArrayRef,
    to: &Type,
    lenient: bool,
    split: impl Fn(&'a str, &mut Vec<Part<'a>>) -> Option<()>,
    convert: impl Fn(&ArrayRef, &Type) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let types = parts(to).ok_or_else(|| Error::Internal(format!("{to} has no parts")))?;
    let fields = if matches!(to, Type::Struct(_)) { types.len() } else { 0 };
    let (mut all, mut nulls) = (StringViewBuilder::new(), NullBufferBuilder::new(texts.len()));
    let (mut own, mut counts, mut pace) = (Vec::new(), Vec::with_capacity(texts.len()), Pace::default());
    for (row, text) in texts.as_string_view().iter().enumerate() {
        pace.step();
        own.clear();
        own.resize(fields, None);
        let is_valid = text.and_then(|text| split(text, &mut own)).is_some();
        if !is_valid && text.is_some() && !lenient {
            return Err(inconvertible(texts, row, &Type::Text, to));
        } else if !is_valid {
            own.clear();
            own.resize(fields, None);
        }
        nulls.append(is_valid);
        counts.push(own.len() / types.len().max(1));
        all.extend(own.drain(..));
    }
    let count =
        i32::try_from(all.len()).map_err(|_| Error::Value("too many items for the lists of one batch".into()))?;
    let (all, nulls): (ArrayRef, _) = (Arc::new(all.finish()), nulls.finish());
    let column = |part: usize| gather::array(&all, &Vec::from_iter((part as u32..count as u32).step_by(types.len())));
    let offsets = OffsetBuffer::from_lengths(counts);
    match to {
        Type::Struct(_) => {
            let columns = types.iter().enumerate().map(|(part, to)| convert(&column(part)?, to));
            nested::structs(to, columns.collect::<Result<_>>()?, nulls, texts.len())
        }
        Type::Map(..) => {
            let (keys, values) =
                (cast(&column(0)?, &Type::Text, &types[0], lenient)?, convert(&column(1)?, &types[1])?);
            Entries { offsets, keys, values }.into_checked_maps(to, nulls, lenient)
        }
        _ => nested::lists(to, Lists { offsets, items: convert(&all, &types[0])? }, nulls, lenient),
    }
}

fn split<'a>(text: &'a str, to: &Type, parts: &mut Vec<Part<'a>>) -> Option<()> {
    let (&opener, is_struct) = (text.as_bytes().first()?, matches!(to, Type::Struct(_)));
    let closer = match opener {
        b'[' if to.is_list() => b']',
        b'{' if !to.is_list() => b'}',
        b'(' if is_struct => b')',
        _ => return None,
    };
    let mut rest = &text[1..];
    for position in 0.. {
        // A row may end in a comma, as one of a single field is written.
        if (position == 0 || opener == b'(') && rest.trim_ascii().as_bytes() == [closer] {
            return Some(());
        }
        let place = match (to, opener) {
            (Type::Struct(fields), b'{') => Some(position_of(fields, &next(&mut rest, b":", false)?.0?)?),
            (Type::Struct(_), _) => Some(position),
            (_, b'{') => {
                parts.push(Some(next(&mut rest, b"=", true)?.0?));
                None
            }
            _ => None,
        };
        let (value, stop) = next(&mut rest, &[b',', closer], true)?;
        match place {
            Some(place) => *parts.get_mut(place)? = value,
            None => parts.push(value),
        }
        if stop == closer {
            break;
        }
    }
    rest.is_empty().then_some(())
}

fn closer_of(opener: u8) -> Option<u8> {
    b"[{(".iter().position(|&known| known == opener).map(|kind| b"]})"[kind])
}

/// Takes the part before the first of `stops` that is outside quotes and, if it `nests`, brackets. Gives that stop too.
fn next<'a>(rest: &mut &'a str, stops: &[u8], nests: bool) -> Option<(Part<'a>, u8)> {
    let (mut closers, mut quote, mut escapes) = (Vec::new(), None, false);
    let end = rest.bytes().position(|byte| {
        let is_escaped = std::mem::take(&mut escapes);
        match (quote, byte) {
            (_, b'\\') => escapes = !is_escaped || quote.is_none(),
            (Some(mark), _) => quote = (byte != mark || is_escaped).then_some(mark),
            (None, b'"' | b'\'') => quote = (!is_escaped).then_some(byte),
            _ if closers.last() == Some(&byte) => _ = closers.pop(),
            _ if closers.is_empty() && stops.contains(&byte) => return true,
            _ => closers.extend(closer_of(byte).filter(|_| nests)),
        }
        false
    })?;
    let (written, stop) = (rest[..end].trim_ascii(), rest.as_bytes()[end]);
    *rest = &rest[end + 1..];
    Some(((!written.eq_ignore_ascii_case("null")).then(|| unquoted(written, nests)), stop))
}

/// Drops quotes and escapes, but for those within brackets, which belong to the next level. Outside quotes, a backslash
/// escapes only a quote.
fn unquoted(written: &str, nests: bool) -> Cow<'_, str> {
    if !written.contains(['"', '\'', '\\']) {
        return written.into();
    }
    let (mut text, mut closers, mut quote) = (String::with_capacity(written.len()), Vec::new(), None);
    let (mut chars, mut is_escaped) = (written.chars().peekable(), false);
    while let Some(c) = chars.next() {
        let (is_outermost, was_escaped) = (closers.is_empty(), std::mem::take(&mut is_escaped));
        let is_syntax = match c {
            _ if was_escaped => false,
            '\\' => {
                is_escaped = quote.is_some() || matches!(chars.peek(), Some('"' | '\''));
                is_escaped
            }
            '"' | '\'' if quote.is_none_or(|mark| mark == c) => {
                quote = quote.xor(Some(c));
                true
            }
            _ if quote.is_some() || !nests || !c.is_ascii() => false,
            _ if closers.last() == Some(&(c as u8)) => closers.pop().is_none(),
            _ => {
                closers.extend(closer_of(c as u8));
                false
            }
        };
        text.extend((!is_syntax || !is_outermost).then_some(c));
    }
    text.into()
}
