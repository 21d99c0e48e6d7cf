//! Seeded damage to valid statements. The parser never panics, and each place that it gives lies in the text.

use fastrand::Rng;
use querna_parser::lexer::lexemes;
use querna_parser::{Context, parse_statement};

use crate::STATEMENTS;

const ODD_PIECES: [&str; 14] =
    ["'", "\"", "$é$", "/*", "--", "\\", "é", "\u{a0}", "\0", "e'\\", "e'\\xff'", ".", "$", "\n"];

/// Whether the text parses.
fn check(sql: &str) -> bool {
    assert_eq!(lexemes(sql).map(|lexeme| lexeme.text).collect::<String>(), sql);
    match parse_statement(sql, Context { takes_lambda: |_| true, ..Context::default() }) {
        Err(error) => assert!(sql.get(error.span.range()).is_some(), "{sql}"),
        Ok((None, _)) => {}
        Ok((Some(statement), text)) => {
            // The printed tree has every span, whichever kind of node holds it.
            for span in format!("{statement:?}").split("Span { start: ").skip(1) {
                let mut numbers = span.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
                let range = numbers.next().unwrap()..numbers.next().unwrap();
                assert!(range.start == u32::MAX as usize || sql.get(range).is_some(), "{sql}");
            }
            assert!(!text.tidy(statement.span).is_empty(), "{sql}");
            return true;
        }
    }
    false
}

#[test]
fn statements_that_are_cut_short() {
    for sql in STATEMENTS.lines() {
        sql.char_indices().for_each(|(cut, _)| _ = check(&sql[..cut]));
    }
}

#[test]
fn statements_with_tokens_dropped_and_put_in() {
    let statements: Vec<Vec<_>> =
        STATEMENTS.lines().map(|sql| lexemes(sql).map(|piece| piece.text).collect()).collect();
    let (mut random, mut parsed) = (Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut pieces = random.choice(&statements).unwrap().clone();
        for _ in 0..random.usize(1..4) {
            let donor = if random.u8(..8) == 0 { &ODD_PIECES[..] } else { random.choice(&statements).unwrap() };
            let added = donor[random.usize(..donor.len())..].iter().copied().take(random.usize(..6));
            let place = random.usize(..=pieces.len());
            pieces.splice(place..(place + random.usize(..5)).min(pieces.len()), added);
        }
        parsed += usize::from(check(&pieces.concat()));
    }
    assert!(parsed > 500, "only {parsed} of the mutants got past the parser's errors");
}
