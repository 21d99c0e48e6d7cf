//! The functions of regular expressions.

use std::ops::Range;

use arrow::array::ArrayRef;

use super::lambdas::with_value;
use super::lists::{pieces, text_lists};
use super::matcher::Matcher;
use crate::Type::{self, *};
use crate::aggregates::is_present;
use crate::args::Args;
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "regexp_matches",
        "text, pattern[, options]",
        "Whether the pattern occurs. Options: `i`, `s`, `l`.",
        |call| test(call, false),
    ),
    define("regexp_full_match", "text, pattern[, options]", "Whether the whole text fits the pattern.", |call| {
        test(call, true)
    }),
    define(
        "regexp_extract",
        "text, pattern[, group[, options]]",
        "The first match, or a group of it, or empty text. A list of names gives a struct of the groups.",
        |call| {
            if let Some(names) = call.constant_texts(2)? {
                return named_groups(call, &names);
            }
            let mut call = with_group(call).takes_up_to(2, &[Text, Text, Int32, Text])?;
            if let Some(group) = call.args.get_mut(2).filter(|group| group.constant().is_some_and(|it| it.is_null())) {
                // NULL stands for a group that no pattern has.
                *group = Expr::literal(i32::MAX);
            }
            bind(call, 3, false, Text, |args, patterns| {
                args.each_text(|row, out| {
                    let (matcher, text, group) = (patterns.at(row)?, args.text(0)(row), group(args, row)?);
                    let found = matcher.find(text, 0, group > 0).and_then(|whole| matcher.group(text, whole, group));
                    let keeps_text = found.is_none() && patterns.options.contains('k');
                    out.extend(found.or(keeps_text.then_some(text)));
                    Ok(())
                })
            })
        },
    ),
    define(
        "regexp_extract_all",
        "text, pattern[, group[, options]]",
        "A list of all matches, or of a group of each. A list of names gives structs of the groups.",
        |call| {
            if let Some(names) = call.constant_texts(2)? {
                return all_named_groups(call, &names);
            }
            let call = call.takes_up_to(2, &[Text, Text, Int32, Text])?;
            bind(call, 3, false, Type::list(&Text), |args, patterns| {
                text_lists(args, |row, items| {
                    let Ok(group) = group(args, row) else { return Ok(()) };
                    let (matcher, text, mut from) = (patterns.at(row)?, args.text(0)(row), Some(0));
                    // RE2 finds an empty match right after another match.
                    while let Some(whole) = from.and_then(|from| matcher.find(text, from, group > 0)) {
                        from = after_match(text, &whole);
                        match matcher.group(text, whole, group) {
                            Some(found) => items.push(found)?,
                            None => items.push_null(),
                        }
                    }
                    Ok(())
                })
            })
        },
    ),
    define(
        "regexp_replace",
        "text, pattern, replacement[, options]",
        "Replaces the first match, or all with the option `g`. `\\1` is a group.",
        |call| {
            let call = call.takes_up_to(3, &[Text, Text, Text, Text])?;
            bind(call, 3, false, Text, |args, patterns| {
                let (replaces_all, mut last) = (patterns.options.contains('g'), ("", Vec::new()));
                let (text, replacement) = (args.text(0), args.text(2));
                args.each_text(|row, out| {
                    if !std::ptr::eq(last.0, replacement(row)) {
                        last = (replacement(row), template(replacement(row)));
                    }
                    replace(patterns.at(row)?, text(row), &last.1, replaces_all, out);
                    Ok(())
                })
            })
        },
    ),
    define("regexp_escape", "text", "A pattern that matches just this text.", |call| {
        call.takes(&[Text])?.returns(Text, |args| {
            super::text::write_each(args, |row, out| {
                for c in args.text(0)(row).chars() {
                    out.extend(
                        (c == ' ' || c.is_ascii_punctuation() && c != '_').then_some('\\').into_iter().chain([c]),
                    );
                }
            })
        })
    }),
    define(
        "regexp_split_to_array string_split_regex str_split_regex",
        "text, pattern[, options]",
        "The pieces between matches. A NULL pattern leaves the text whole.",
        |call| {
            let call = call.takes_up_to(2, &[Text, Text, Text])?.sees_nulls();
            bind(call, 2, false, Type::list(&Text), |args, patterns| {
                pieces(args, |row, text, items| {
                    let (matcher, mut start) = (patterns.at(row)?, 0);
                    while let Some(found) = matcher.find(text, start, false) {
                        // A separator that is empty comes after a character at the earliest.
                        let separator = match found.end > start {
                            true => Some(found),
                            false => after_character(text, start).filter(|&at| at < text.len()).map(|at| at..at),
                        };
                        let Some(separator) = separator else { break };
                        items.push(&text[start..separator.start])?;
                        start = separator.end;
                    }
                    items.push(&text[start..])
                })
            })
        },
    ),
];

fn replace(matcher: &mut Matcher, text: &str, template: &[Piece], replaces_all: bool, out: &mut String) {
    let has_groups = template.iter().any(|piece| matches!(piece, Piece::Group(1..)));
    let (mut from, mut replaced_to) = (Some(0), None);
    while let Some(whole) = from.and_then(|from| matcher.find(text, from, has_groups)) {
        from = after_match(text, &whole).filter(|_| replaces_all);
        if whole.is_empty() && replaced_to == Some(whole.end) {
            continue;
        }
        out.push_str(&text[replaced_to.replace(whole.end).unwrap_or(0)..whole.start]);
        for piece in template {
            match *piece {
                Piece::Character(c) => out.push(c),
                Piece::Group(group) => out.extend(matcher.group(text, whole.clone(), group)),
            }
        }
    }
    out.push_str(&text[replaced_to.unwrap_or(0)..]);
}

/// Where to look for the next match.
fn after_match(text: &str, whole: &Range<usize>) -> Option<usize> {
    if whole.is_empty() { after_character(text, whole.end) } else { Some(whole.end) }
}

fn after_character(text: &str, start: usize) -> Option<usize> {
    text[start..].chars().next().map(|character| start + character.len_utf8())
}

/// The regular expression of each row. It is compiled again only when the pattern changes.
struct Patterns<'a> {
    args: &'a Args<'a>,
    options: &'a str,
    whole: bool,
    last: Option<(&'a str, Matcher)>,
}

impl Patterns<'_> {
    #[inline]
    fn at(&mut self, row: usize) -> Result<&mut Matcher> {
        let is_constant = self.args.arrays[1].len() == 1;
        self.last.take_if(|(last, _)| !is_constant && *last != self.args.text(1)(row));
        Ok(match &mut self.last {
            Some((_, matcher)) => matcher,
            unmade => {
                let pattern = self.args.text(1)(row);
                &mut unmade.insert((pattern, Matcher::new(pattern, self.options, self.whole)?)).1
            }
        })
    }
}

fn bind(
    call: Call,
    options_position: usize,
    whole: bool,
    data_type: Type,
    kernel: fn(&Args, &mut Patterns) -> Result<ArrayRef>,
) -> Result<Expr> {
    let options = if call.args.len() > options_position {
        call.constant_text(options_position, "options")?
    } else {
        String::new()
    };
    let pattern = call.constant_text(1, "pattern").ok();
    let regex = pattern.as_ref().map(|pattern| Matcher::new(pattern, &options, whole)).transpose()?;
    let fallible = regex.is_none() || call.type_of(2) == Int32;
    call.can_fail(fallible).returns(data_type, move |args| {
        let last = regex.clone().map(|regex| (args.text(1)(0), regex));
        kernel(args, &mut Patterns { args, options: &options, whole, last })
    })
}

fn test(call: Call, whole: bool) -> Result<Expr> {
    bind(call.takes_up_to(2, &[Text, Text, Text])?, 2, whole, Boolean, |args, patterns| {
        let test = |row| Ok(args.is_valid(row) && patterns.at(row)?.is_match(args.text(0)(row)));
        args.finish_bits((0..args.rows).map(crate::stop::paced(test)).collect::<Result<_>>()?)
    })
}

fn named_groups(call: Call, names: &[String]) -> Result<Expr> {
    with_value(call.args[0].clone(), |text| {
        let mut fields = Vec::new();
        for (name, group) in names.iter().zip(1..) {
            let args = [text.clone(), call.args[1].clone(), Expr::literal(group as i64)];
            fields.extend([
                Expr::literal(name.as_str()),
                Expr::call("regexp_extract", [&args[..], &call.args[3..]].concat())?,
            ]);
        }
        Expr::case(vec![(is_present(text), Expr::call("named_struct", fields)?)], None)
    })
}

/// Each group's matches, side by side.
fn all_named_groups(call: Call, names: &[String]) -> Result<Expr> {
    with_value(call.args[0].clone(), |text| {
        let matches = |group: usize| {
            let args = [text.clone(), call.args[1].clone(), Expr::literal(group as i64)];
            Expr::call("regexp_extract_all", [&args[..], &call.args[3..]].concat())
        };
        let rows = Expr::call("list_zip", (1..=names.len()).map(matches).collect::<Result<_>>()?)?;
        let fields = names.iter().flat_map(|name| [Expr::literal(name.as_str()), Expr::literal("")]);
        let data_type = Type::list(&Expr::call("named_struct", fields.collect())?.data_type);
        Expr::case(vec![(is_present(text), rows.cast(data_type)?)], None)
    })
}

/// Options may stand where the group does.
fn with_group(mut call: Call) -> Call {
    if call.args.len() == 3 && call.constant_text(2, "options").is_ok_and(|text| text.parse::<i32>().is_err()) {
        call.args.insert(2, Expr::literal(0));
    }
    call
}

fn group(args: &Args, row: usize) -> Result<usize> {
    let group = if args.len() > 2 { args.get::<i32>(2)(row) } else { 0 };
    group.try_into().map_err(|_| Error::Value(format!("there is no group {group} in a regular expression")))
}

enum Piece {
    Character(char),
    Group(usize),
}

/// RE2's replacement text.
fn template(replacement: &str) -> Vec<Piece> {
    let mut characters = replacement.chars();
    let next = || {
        let first = characters.next()?;
        let escaped = if first == '\\' { characters.next() } else { None };
        Some(
            escaped
                .and_then(|c| c.to_digit(10))
                .map_or(Piece::Character(escaped.unwrap_or(first)), |group| Piece::Group(group as usize)),
        )
    };
    std::iter::from_fn(next).collect()
}
