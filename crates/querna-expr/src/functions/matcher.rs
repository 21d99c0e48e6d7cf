//! A regular expression in RE2's syntax, compiled.

use std::ops::Range;

use regex::{CaptureLocations, Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::ast::{self, AssertionKind, Ast, RepetitionKind};
use regex_syntax::hir::Look;

use super::backtrack::{Backtracker, Slots};
use crate::{Error, Result};

/// A clone has scratch space of its own, so threads do not contend.
#[derive(Clone)]
pub(super) struct Matcher {
    whole: Compiled,
    /// The pattern without a last `.*` or `.*$`. Groups are found slowly, and so are best not sought through the rest.
    head: Option<Compiled>,
    /// Where each group of the last match starts and ends.
    slots: Vec<Option<usize>>,
}

#[derive(Clone)]
struct Compiled {
    regex: Regex,
    groups: CaptureLocations,
    backtracker: Option<Backtracker>,
    /// Whether a match can start only where the text does.
    is_anchored: bool,
}

impl Compiled {
    fn new(source: &str, options: &str) -> Result<Self, regex::Error> {
        let (ignores_case, spans_lines) = (options.contains('i'), options.contains('s'));
        let regex =
            RegexBuilder::new(source).case_insensitive(ignores_case).dot_matches_new_line(spans_lines).build()?;
        let tree = ParserBuilder::new()
            .case_insensitive(ignores_case)
            .dot_matches_new_line(spans_lines)
            .build()
            .parse(source)
            .ok();
        let is_anchored = tree.as_ref().is_some_and(|tree| tree.properties().look_set_prefix().contains(Look::Start));
        Ok(Self {
            groups: regex.capture_locations(),
            backtracker: tree.as_ref().and_then(Backtracker::new),
            regex,
            is_anchored,
        })
    }

    /// The first match from a position on, whose groups it puts in `slots`.
    #[inline]
    fn find_groups(&mut self, text: &str, from: usize, slots: &mut Slots) -> Option<Range<usize>> {
        let mut start = from;
        if let Some(backtracker) = &self.backtracker {
            start = if self.is_anchored { from } else { self.regex.find_at(text, from)?.start() };
            if let Ok(matches) = backtracker.matches_at(text, start, slots) {
                return slots[1].filter(|_| matches).map(|end| start..end);
            }
        }
        let found = self.regex.captures_read_at(&mut self.groups, text, start)?;
        for (group, [start, end]) in slots.as_chunks_mut().0.iter_mut().enumerate() {
            (*start, *end) = self.groups.get(group).unzip();
        }
        Some(found.range())
    }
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
        let whole = Compiled::new(&source, options).map_err(|error| {
            let message = error.to_string();
            let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::Value(format!("invalid regular expression '{pattern}': {cause}"))
        })?;
        let head = head_of(&source).and_then(|head| Compiled::new(head, options).ok());
        Ok(Self { slots: vec![None; 2 * whole.groups.len()], whole, head })
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.whole.regex.is_match(text)
    }

    /// The first match from a position on.
    pub(super) fn find(&mut self, text: &str, from: usize, with_groups: bool) -> Option<Range<usize>> {
        match &mut self.head {
            _ if !with_groups => self.whole.regex.find_at(text, from).map(|found| found.range()),
            Some(head) if memchr::memchr(b'\n', text.as_bytes()).is_none() => {
                head.find_groups(text, from, &mut self.slots).map(|found| found.start..text.len())
            }
            _ => self.whole.find_groups(text, from, &mut self.slots),
        }
    }

    /// A group of the match that was found last.
    pub(super) fn group<'a>(&self, text: &'a str, whole: Range<usize>, group: usize) -> Option<&'a str> {
        let [start, end] = *self.slots.as_chunks().0.get(group)?;
        Some(&text[if group == 0 { whole } else { start?..end? }])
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn patterns() -> impl Strategy<Value = String> {
        let atoms = r"([ab/é]|\.|\[\^/\]|\[ab\]|\[k-z\])([*+?]|\{2\}|\{1,2\}|\*\?)?|\^|\$|ab";
        atoms.prop_recursive(3, 12, 3, |inner| {
            let parts = || prop::collection::vec(inner.clone(), 1..4);
            let group = (parts(), "[?+]?").prop_map(|(choices, suffix)| format!("({}){suffix}", choices.join("|")));
            prop_oneof![parts().prop_map(|parts| parts.concat()), group]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 400, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn groups_are_those_of_the_regex_crate(
            pattern in patterns(),
            options in "i?s?",
            texts in prop::collection::vec("[ab/]{0,8}|[abB/é\n\u{212A}]{0,8}", 20),
        ) {
            let mut matcher = Matcher::new(&pattern, &options, false)?;
            for (text, from) in texts.iter().flat_map(|text| [(text, 0), (text, text.floor_char_boundary(2))]) {
                let expected = matcher.whole.regex.captures_at(text, from);
                let whole = matcher.find(text, from, true);
                prop_assert_eq!(whole.clone(), expected.as_ref().map(|groups| groups.get_match().range()));
                for (group, expected) in expected.iter().flat_map(|groups| groups.iter().enumerate()) {
                    prop_assert_eq!(matcher.group(text, whole.clone().unwrap(), group), expected.map(|it| it.as_str()));
                }
            }
        }
    }
}
