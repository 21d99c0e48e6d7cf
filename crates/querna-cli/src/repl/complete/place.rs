//! What the words before the cursor say of the one that is being typed.

use querna::text::{Kind, Lexeme, lexemes, statement_length};

use crate::help;
use crate::words::plain;

/// The statement or the dot command at the cursor: as far as the cursor, and whole.
pub fn statement_around(entry: &str, cursor: usize) -> (&str, &str) {
    let mut start = 0;
    loop {
        start += entry[start..cursor].len() - entry[start..cursor].trim_start().len();
        let rest = &entry[start..];
        let length = if rest.starts_with('.') { rest.find('\n').map(|end| end + 1) } else { statement_length(rest) };
        match length {
            Some(length) if start + length <= cursor => start += length,
            _ => return (&entry[start..cursor], &rest[..length.unwrap_or(rest.len())]),
        }
    }
}

pub enum Place<'a> {
    /// After these names and a dot.
    Member(Vec<String>),
    /// Where this table function takes an option.
    Option(&'a str),
    /// Where a reader takes a group or an array of this file.
    Object(String),
    CopyOption,
    Format,
    Setting,
    Other,
}

impl<'a> Place<'a> {
    /// `is_text` tells whether what follows is in single quotes.
    pub fn after(text: &'a str, is_text: bool) -> Self {
        let words: Vec<_> = lexemes(text).filter(|lexeme| !lexeme.is_blank()).collect();
        let is = |word: &Lexeme, wanted: &str| word.text.eq_ignore_ascii_case(wanted);
        let qualifiers = words.rchunks_exact(2).take_while(|pair| pair[1].text == ".");
        let mut path: Vec<_> = qualifiers.map(|pair| plain(pair[0].text)).collect();
        path.reverse();
        let (outside, inside) = words.split_at(open_bracket(&words).unwrap_or(words.len()));
        match (outside, inside) {
            _ if !path.is_empty() => Self::Member(path),
            ([only], []) if is(only, "set") || is(only, "reset") => Self::Setting,
            ([first, .., Lexeme { kind: Kind::Text, .. }], [.., last]) if is(first, "copy") => match last.text {
                "(" | "," => Self::CopyOption,
                _ if is(last, "format") => Self::Format,
                _ => Self::Other,
            },
            ([.., reader], [_, file, ..]) if is_text && help::options(reader.text).any(|name| name == "object") => {
                Self::Object(plain(file.text))
            }
            ([.., function], [Lexeme { text: "(", .. }, .., Lexeme { text: ",", .. }])
                if help::options(function.text).next().is_some() =>
            {
                Self::Option(function.text)
            }
            _ => Self::Other,
        }
    }
}

/// The position of the innermost bracket that is not closed.
fn open_bracket(words: &[Lexeme]) -> Option<usize> {
    let mut depth = 0;
    words.iter().rposition(|word| {
        depth += i32::from([")", "]", "}"].contains(&word.text)) - i32::from(["(", "[", "{"].contains(&word.text));
        depth < 0
    })
}
