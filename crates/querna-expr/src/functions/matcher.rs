//! A regular expression in RE2's syntax, compiled.

use std::ops::Range;

use regex::{CaptureLocations, Regex, RegexBuilder};
use regex_syntax::ast::{self, AssertionKind, Ast, RepetitionKind};

use crate::{Error, Result};

/// A clone has scratch space of its own, so threads do not contend.
#[derive(Clone)]
pub(super) struct Matcher {
    regex: Regex,
    /// The pattern without a last `.*` or `.*$`. Groups are found slowly, and so are best not sought through the rest.
    head: Option<Regex>,
    groups: CaptureLocations,
}

impl Matcher {
    /// If `whole`, it matches only all of a text.
    pub(super) fn new(pattern: &str, options: &str, whole: bool) -> Result<Self> {
        if let Some(unknown) = options.chars().find(|option| !"cilmnpsgk".contains(*option)) {
            return Err(Error::Value(format!("'{unknown}' is not an option of regular expressions")));
        }
        let source = match pattern {
            _ if options.contains('l') => regex::escape(pattern),
            // RE2 has no such flag, so it can ask for Rust's syntax, whose classes are Unicode's.
            _ if pattern.starts_with("(?u)") => pattern.to_owned(),
            _ => from_re2(pattern),
        };
        let source = if whole { format!(r"\A(?:{source})\z") } else { source };
        let compile = |source: &str| {
            let mut builder = RegexBuilder::new(source);
            builder.case_insensitive(options.contains('i')).dot_matches_new_line(options.contains('s')).build()
        };
        let regex = compile(&source).map_err(|error| {
            let message = error.to_string();
            let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::Value(format!("invalid regular expression '{pattern}': {cause}"))
        })?;
        let head = head_of(&source).and_then(|head| compile(head).ok());
        Ok(Self { groups: regex.capture_locations(), regex, head })
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// The first match from a position on.
    pub(super) fn find(&mut self, text: &str, from: usize, with_groups: bool) -> Option<Range<usize>> {
        match &self.head {
            _ if !with_groups => self.regex.find_at(text, from).map(|found| found.range()),
            Some(head) if memchr::memchr(b'\n', text.as_bytes()).is_none() => {
                head.captures_read_at(&mut self.groups, text, from).map(|found| found.start()..text.len())
            }
            _ => self.regex.captures_read_at(&mut self.groups, text, from).map(|found| found.range()),
        }
    }

    /// A group of the match that was found last.
    pub(super) fn group<'a>(&self, text: &'a str, whole: Range<usize>, group: usize) -> Option<&'a str> {
        let (start, end) = if group == 0 { (whole.start, whole.end) } else { self.groups.get(group)? };
        Some(&text[start..end])
    }
}

/// What comes before an end that takes the rest of any line.
fn head_of(source: &str) -> Option<&str> {
    let tree = ast::parse::Parser::new().parse(source).ok()?;
    let Ast::Concat(concat) = &tree else { return None };
    let parts = match &concat.asts[..] {
        [parts @ .., Ast::Assertion(last)] if last.kind == AssertionKind::EndLine => parts,
        parts => parts,
    };
    // A flag may make `*` lazy.
    let sets_flags = parts.iter().any(|part| matches!(part, Ast::Flags(_)));
    let Ast::Repetition(rest) = parts.last().filter(|_| !sets_flags)? else { return None };
    let takes_all = rest.greedy && rest.op.kind == RepetitionKind::ZeroOrMore && matches!(*rest.ast, Ast::Dot(_));
    takes_all.then(|| &source[..rest.span.start.offset])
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
