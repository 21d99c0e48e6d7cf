//! Regular expressions, in RE2's syntax.

use std::sync::Arc;

use arrow::array::ArrayRef;
use regex::{Match, Regex, RegexBuilder};

use super::lambdas::with_value;
use super::lists::{pieces, text_lists};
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
                    let (regex, text) = (patterns.at(row)?, args.text(0)(row));
                    let found = match group(args, row)? {
                        0 => regex.find(text),
                        group => regex.captures(text).and_then(|groups| groups.get(group)),
                    };
                    let keeps_text = found.is_none() && patterns.options.contains('k');
                    out.extend(found.map(|found| found.as_str()).or(keeps_text.then_some(text)));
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
                    let (regex, text) = (patterns.at(row)?, args.text(0)(row));
                    let mut from = Some(0);
                    while let Some((whole, part)) = from.and_then(|from| next_match(regex, text, from, group)) {
                        items.append_option(part.map(|part| part.as_str()));
                        from = if whole.is_empty() { after_character(text, whole.end()) } else { Some(whole.end()) };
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
                let most = usize::from(!patterns.options.contains('g'));
                let (text, replacement, mut last) = (args.text(0), args.text(2), ("", String::new()));
                args.each_text(|row, out| {
                    if last.0 != replacement(row) {
                        last = (replacement(row), template(replacement(row)));
                    }
                    out.push_str(&patterns.at(row)?.replacen(text(row), most, &last.1));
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
                    let (regex, mut start) = (patterns.at(row)?, 0);
                    while let Some(found) = regex.find_at(text, start) {
                        // A separator that is empty comes after a character at the earliest.
                        let separator = match found.end() > start {
                            true => Some(found.range()),
                            false => after_character(text, start).filter(|&at| at < text.len()).map(|at| at..at),
                        };
                        let Some(separator) = separator else { break };
                        items.append_value(&text[start..separator.start]);
                        start = separator.end;
                    }
                    items.append_value(&text[start..]);
                    Ok(())
                })
            })
        },
    ),
];

/// The first match from a position on, and one of its groups. Unlike the regex crate's iterators, RE2 finds an empty
/// match right after another match.
fn next_match<'a>(regex: &Regex, text: &'a str, from: usize, group: usize) -> Option<(Match<'a>, Option<Match<'a>>)> {
    if group == 0 {
        return regex.find_at(text, from).map(|whole| (whole, Some(whole)));
    }
    let groups = regex.captures_at(text, from)?;
    Some((groups.get(0)?, groups.get(group)))
}

fn after_character(text: &str, start: usize) -> Option<usize> {
    text[start..].chars().next().map(|character| start + character.len_utf8())
}

/// The regular expression of each row. It is compiled again only when the pattern changes.
struct Patterns<'a> {
    args: &'a Args<'a>,
    options: &'a str,
    whole: bool,
    last: Option<(&'a str, Arc<Regex>)>,
}

impl Patterns<'_> {
    fn at(&mut self, row: usize) -> Result<&Regex> {
        let pattern = self.args.text(1)(row);
        let last = match self.last.take() {
            Some(last) if std::ptr::eq(last.0, pattern) || last.0 == pattern => last,
            _ => (pattern, compile(pattern, self.options, self.whole)?),
        };
        Ok(&self.last.insert(last).1)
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
    let regex = pattern.as_ref().map(|pattern| compile(pattern, &options, whole)).transpose()?;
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

fn compile(pattern: &str, options: &str, whole: bool) -> Result<Arc<Regex>> {
    if let Some(unknown) = options.chars().find(|option| !"cilmnpsgk".contains(*option)) {
        return Err(Error::Value(format!("'{unknown}' is not an option of regular expressions")));
    }
    let source = if options.contains('l') { regex::escape(pattern) } else { from_re2(pattern) };
    let mut builder = RegexBuilder::new(&if whole { format!(r"\A(?:{source})\z") } else { source });
    let regex = builder.case_insensitive(options.contains('i')).dot_matches_new_line(options.contains('s')).build();
    regex.map(Arc::new).map_err(|error| {
        let message = error.to_string();
        let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::Value(format!("invalid regular expression '{pattern}': {cause}"))
    })
}

/// RE2's shorthand classes are ASCII, its classes do not nest, and `\<` is just `<`.
fn from_re2(pattern: &str) -> String {
    let (mut source, mut characters, mut class_start) = (String::new(), pattern.chars(), None);
    while let Some(c) = characters.next() {
        match (c, class_start) {
            ('\\', _) => match characters.next() {
                Some('d') => source.push_str("[0-9]"),
                Some('D') => source.push_str("[^0-9]"),
                Some('w') => source.push_str("[[:word:]]"),
                Some('W') => source.push_str("[[:^word:]]"),
                Some('s') => source.push_str(r"[\t\n\f\r ]"),
                Some('S') => source.push_str(r"[^\t\n\f\r ]"),
                Some('b') => source.push_str(r"(?-u:\b)"),
                Some(first @ '0'..='7') if first == '0' || characters.as_str().starts_with(|c: char| c.is_digit(8)) => {
                    let more = characters.as_str().chars().take(2).take_while(|c| c.is_digit(8)).count();
                    let digits = std::iter::once(first).chain(characters.by_ref().take(more));
                    let code = digits.fold(0, |code, digit| code * 8 + digit.to_digit(8).unwrap_or(0));
                    source.push_str(&format!(r"\x{{{code:x}}}"));
                }
                Some(angle @ ('<' | '>')) => source.push(angle),
                other => source.extend(std::iter::once('\\').chain(other)),
            },
            ('[', Some(_)) if characters.as_str().starts_with(':') && characters.as_str().contains(":]") => {
                source.push('[');
                source.extend(characters.by_ref().take_while(|&c| c != ']'));
                source.push(']');
            }
            ('[' | '&' | '~', Some(_)) => source.extend(['\\', c]),
            _ => {
                if c == '[' {
                    class_start = Some(source.len() + 1 + usize::from(characters.as_str().starts_with('^')));
                } else if c == ']' && class_start != Some(source.len()) {
                    class_start = None;
                }
                source.push(c);
            }
        }
    }
    source
}

/// RE2's replacement text as the regex crate spells it.
fn template(replacement: &str) -> String {
    let (mut template, mut characters) = (String::new(), replacement.chars());
    while let Some(c) = characters.next() {
        match (c, if c == '\\' { characters.next().unwrap_or(c) } else { c }) {
            ('\\', digit @ '0'..='9') => template.extend(['$', '{', digit, '}']),
            (_, '$') => template.push_str("$$"),
            (_, literal) => template.push(literal),
        }
    }
    template
}
