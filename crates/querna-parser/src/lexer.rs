//! Cuts text into pieces. It never fails and loses no byte, so it serves half-typed SQL too.

/// What a piece of text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, or a name with no quotes.
    Word,
    /// A name in double quotes.
    QuotedName,
    /// `'text'`, with or without a letter in front, or `$tag$text$tag$`.
    Text,
    /// A number with no sign.
    Number,
    /// `?`, `?1`, `$1` or `$name`.
    Parameter,
    /// An operator, punctuation, or a character that SQL has no use for.
    Symbol,
    /// `-- ...` or `/* ... */`.
    Comment,
    /// White space.
    Space,
}

/// A piece of text.
#[derive(Clone, Copy, Debug)]
pub struct Lexeme<'a> {
    /// What it is.
    pub kind: Kind,
    /// Its characters, with any quotes.
    pub text: &'a str,
    /// Whether it is a quote or a comment that is never closed, and so runs to the end.
    pub is_open: bool,
}

impl Lexeme<'_> {
    /// Whether the parser passes over it.
    pub fn is_blank(&self) -> bool {
        matches!(self.kind, Kind::Space | Kind::Comment)
    }
}

/// The symbols of several characters, each before those that it starts with.
const LONG_SYMBOLS: [&str; 31] = [
    "!~~*", "!~~", "!~*", "~~*", "~~~", "->>", "<->", "<=>", "<<=", ">>=", "::", ":=", "=>", "==", "!=", "<>", "<=",
    ">=", "||", "//", "**", "->", "<<", ">>", "&&", "@>", "<@", "^@", "~~", "!~", "~*",
];

/// The pieces of a text, in order.
pub fn lexemes(mut sql: &str) -> impl Iterator<Item = Lexeme<'_>> {
    std::iter::from_fn(move || {
        let (kind, length) = first_lexeme(sql)?;
        let (text, rest) = sql.split_at(length.unwrap_or(sql.len()));
        sql = rest;
        Some(Lexeme { kind, text, is_open: length.is_none() })
    })
}

/// The length of the first statement of `sql` with its semicolon, or `None` if that has not come yet.
pub fn statement_length(sql: &str) -> Option<usize> {
    let mut length = 0;
    lexemes(sql).inspect(|lexeme| length += lexeme.text.len()).find(|lexeme| lexeme.text == ";")?;
    Some(length)
}

/// The kind of what a text starts with, and its length if it has an end.
fn first_lexeme(text: &str) -> Option<(Kind, Option<usize>)> {
    let (bytes, first) = (text.as_bytes(), text.chars().next()?);
    Some(match bytes {
        [b'\'', ..] => (Kind::Text, quoted_length(bytes, 0, false)),
        [b'"', ..] => (Kind::QuotedName, quoted_length(bytes, 0, false)),
        [b'e' | b'E', b'\'', ..] => (Kind::Text, quoted_length(bytes, 1, true)),
        [b'b' | b'B' | b'n' | b'N' | b'x' | b'X', b'\'', ..] => (Kind::Text, quoted_length(bytes, 1, false)),
        [b'-', b'-', ..] => (Kind::Comment, Some(run(text, |c| c != '\n' && c != '\r'))),
        [b'/', b'*', ..] => (Kind::Comment, comment_length(bytes)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, Some(number_length(text))),
        [b'?', ..] | [b'$', b'0'..=b'9', ..] => (Kind::Parameter, Some(1 + run(&text[1..], |c| c.is_ascii_digit()))),
        [b'$', ..] => after_dollar(text),
        _ if is_space(first) => (Kind::Space, Some(run(text, is_space))),
        _ if is_in_word(first) => (Kind::Word, Some(run(text, |c| is_in_word(c) || c == '$'))),
        _ => (Kind::Symbol, Some(symbol_length(text))),
    })
}

/// The length of the characters at the start that pass a test.
fn run(text: &str, passes: impl Fn(char) -> bool) -> usize {
    text.find(|c| !passes(c)).unwrap_or(text.len())
}

/// Text that is pasted from a page may hold spaces of no width.
fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
}

fn is_in_word(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphanumeric() || c == '_' } else { !is_space(c) }
}

fn symbol_length(text: &str) -> usize {
    if !text.as_bytes().get(1).is_some_and(|second| b"~>-=<:|/*&@".contains(second)) {
        return 1;
    }
    LONG_SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)).map_or(1, |symbol| symbol.len())
}

/// The quote at `start` is written twice to stand for itself.
fn quoted_length(text: &[u8], start: usize, has_escapes: bool) -> Option<usize> {
    let (quote, mut position) = (text[start], start + 1);
    loop {
        position += text.get(position..)?.iter().position(|&byte| byte == quote || has_escapes && byte == b'\\')?;
        if text[position] == quote && text.get(position + 1) != Some(&quote) {
            return Some(position + 1);
        }
        position += 2;
    }
}

/// Comments nest.
fn comment_length(text: &[u8]) -> Option<usize> {
    let (mut position, mut depth) = (2, 1_usize);
    while depth > 0 {
        match text.get(position..position + 2)? {
            b"/*" => (position, depth) = (position + 2, depth + 1),
            b"*/" => (position, depth) = (position + 2, depth - 1),
            _ => position += 1,
        }
    }
    Some(position)
}

fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let digits_from = |mut position: usize| loop {
        match bytes[position..] {
            [b'0'..=b'9', b'_', b'0'..=b'9', ..] => position += 2,
            [b'0'..=b'9', ..] => position += 1,
            _ => return position,
        }
    };
    // Otherwise `0x1F` would be a zero with an alias.
    if matches!(bytes, [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit()) {
        return run(text, |c| c.is_ascii_alphanumeric());
    }
    let mut end = digits_from(0);
    if bytes.get(end) == Some(&b'.') {
        end = digits_from(end + 1);
    }
    match bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits_from(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits_from(end + 2),
        _ => end,
    }
}

/// `$tag$text$tag$` or `$name`.
fn after_dollar(text: &str) -> (Kind, Option<usize>) {
    let name_end = 1 + run(&text[1..], is_in_word);
    if !text[name_end..].starts_with('$') {
        return (if name_end > 1 { Kind::Parameter } else { Kind::Symbol }, Some(name_end));
    }
    let (tag, rest) = text.split_at(name_end + 1);
    (Kind::Text, rest.find(tag).map(|length| length + 2 * tag.len()))
}
