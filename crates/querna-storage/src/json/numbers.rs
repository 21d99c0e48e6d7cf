//! Numbers that the JSON parsers cannot take as they stand: `NaN` and `Infinity`, which Python and DuckDB write bare,
//! and those with more digits than a double has.

use std::ops::Range;

use crate::files::precision::{LARGE, suits_double};

const NOT_FINITE: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];

/// One row, with each such number replaced by a plain value of the same kind and length.
pub(super) struct StandIn {
    pub text: String,
    pub has_non_finite: bool,
}

impl StandIn {
    /// For the row that `text` starts with, or for as much as there is of it.
    pub fn of_row(text: &str) -> Self {
        let (mut words, mut depth, mut end) = (Vec::new(), 0_usize, text.len());
        for token in tokens(text.as_bytes()) {
            match text.as_bytes()[token.start] {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ => words.push(token.clone()),
            }
            if depth == 0 {
                end = token.end;
                break;
            }
        }
        let mut row = Self { text: text[..end].to_owned(), has_non_finite: false };
        for word in words {
            let spelled = &text[word.clone()];
            let is_non_finite = NOT_FINITE.contains(&spelled.as_bytes());
            row.has_non_finite |= is_non_finite;
            if word.end == text.len() {
                // The rest of the word is still to come.
                row.text.truncate(word.start);
            } else if let Some(plain) = if is_non_finite { Some("0.5") } else { for_long_number(spelled) } {
                row.text.replace_range(word, &format!("{plain:0$}", spelled.len()));
            }
        }
        row
    }
}

fn for_long_number(spelled: &str) -> Option<&'static str> {
    let digits = spelled.strip_prefix('-').unwrap_or(spelled);
    // The parser rounds a little differently, so this takes in more than it can have found large.
    let nearest = spelled.parse::<f64>().ok().filter(|nearest| nearest.abs() >= LARGE / 2.0)?;
    if !digits.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    match digits.bytes().all(|byte| byte.is_ascii_digit()) {
        false if suits_double(spelled, nearest) => Some("0.5"),
        true if spelled.parse::<i64>().is_ok() || spelled.parse::<u64>().is_ok() => None,
        true if spelled.parse::<i128>().is_ok() => {
            Some(if suits_double(spelled, nearest) { "10000000000000000000" } else { "18446744073709551615" })
        }
        // Only text keeps so many digits.
        _ => Some("\"\""),
    }
}

/// The text with `NaN` and `Infinity` in quotes, which is how the decoder takes them for floats.
pub(super) fn with_non_finite_quoted(text: &[u8]) -> Vec<u8> {
    let (mut quoted, mut copied) = (Vec::with_capacity(text.len()), 0);
    for word in tokens(text).filter(|token| NOT_FINITE.contains(&&text[token.clone()])) {
        for part in [&text[copied..word.start], b"\"", &text[word.clone()], b"\""] {
            quoted.extend_from_slice(part);
        }
        copied = word.end;
    }
    quoted.extend_from_slice(&text[copied..]);
    quoted
}

/// The brackets and the bare words outside strings.
fn tokens(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let (mut position, mut is_in_string) = (0, false);
    std::iter::from_fn(move || {
        loop {
            let (start, byte) = (position, *text.get(position)?);
            position += 1;
            match byte {
                b'"' => is_in_string = !is_in_string,
                b'\\' if is_in_string => position += 1,
                _ if is_in_string => {}
                b'{' | b'}' | b'[' | b']' => return Some(start..position),
                _ if is_in_word(&byte) => {
                    position += text[position..].iter().take_while(|byte| is_in_word(byte)).count();
                    return Some(start..position);
                }
                _ => {}
            }
        }
    })
}
