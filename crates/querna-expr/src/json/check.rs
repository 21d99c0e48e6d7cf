//! Checks a value, and shows each part of it to an observer.

use std::borrow::Cow;

use super::members::{next_special, word_end};
use super::unescaped;
use crate::search::{are_equal, find};

const MOST_LEVELS: usize = 128;

/// Why a text does not start with a value.
pub enum NoValue {
    /// The value goes on beyond it.
    CutShort,
    /// The place that is wrong, and how.
    Wrong(usize, Cow<'static, str>),
}

/// A value that is no string, array or object.
#[derive(Clone, Copy, PartialEq)]
pub enum Word {
    /// `null`.
    Null,
    /// `true` or `false`.
    Boolean,
    /// A number with so many digits, and no more.
    Integer(usize),
    /// A number with so many digits before its point, and no exponent.
    Fraction(usize),
    /// A number with an exponent.
    Scientific,
    /// `NaN` or `Infinity`, which Python and DuckDB write though JSON has neither.
    NotFinite,
}

impl Word {
    /// The word at `start`, and its end.
    #[inline(always)]
    fn at(bytes: &[u8], start: usize) -> Option<(Self, usize)> {
        let digits_end = |from: usize| Some(find(bytes, from, |byte| !byte.is_ascii_digit())).filter(|&end| end > from);
        let first_digit = start + usize::from(bytes[start] == b'-');
        if !bytes.get(first_digit)?.is_ascii_digit() {
            let end = word_end(bytes, start);
            return match &bytes[start..end] {
                b"null" => Some((Self::Null, end)),
                b"true" | b"false" => Some((Self::Boolean, end)),
                b"NaN" | b"Infinity" | b"-Infinity" => Some((Self::NotFinite, end)),
                _ => None,
            };
        }
        let mut end = digits_end(first_digit).filter(|&end| (bytes[first_digit] != b'0') | (end == first_digit + 1))?;
        let mut word = Self::Integer(end - first_digit);
        if bytes.get(end) == Some(&b'.') {
            (word, end) = (Self::Fraction(end - first_digit), digits_end(end + 1)?);
        }
        if matches!(bytes.get(end), Some(b'e' | b'E')) {
            let signs = usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
            (word, end) = (Self::Scientific, digits_end(end + 1 + signs)?);
        }
        matches!(bytes.get(end), None | Some(b',' | b']' | b'}' | ..=b' ')).then_some((word, end))
    }
}

/// Follows the values that stand in one place. By default it only insists on strict JSON.
pub trait Observer {
    /// Whether it is shown strings.
    fn wants_text(&self) -> bool {
        false
    }

    /// A string stands here.
    fn see_text(&mut self, _text: &str) {}

    /// A word stands here. Tells whether that is allowed.
    fn see_word(&mut self, word: Word, _spelled: &str) -> bool {
        word != Word::NotFinite
    }

    /// An array stands here. Gives the observer of its items.
    fn items(&mut self) -> &mut Self {
        self
    }

    /// An object starts here.
    fn see_object(&mut self) {}

    /// The observer of one key's values, or why there is none.
    fn member(&mut self, _key: &str) -> Result<&mut Self, String> {
        Ok(self)
    }

    /// The key that is likely to come next, in its quotes.
    fn expected_key(&self) -> Option<&str> {
        None
    }

    /// That key has come. Gives the observer of its values.
    fn expected_member(&mut self) -> &mut Self {
        self
    }

    /// An object of so many members has ended here.
    fn see_width(&mut self, _members: usize) {}
}

impl Observer for () {}

/// The length of the value that `text` starts with. A word needs something after it.
#[inline]
pub fn check(text: &str, observer: &mut impl Observer) -> Result<usize, NoValue> {
    Checker(text).value(0, observer, 0).map_err(|stop| *stop)
}

/// With so small an error, a place is returned in a register.
type Checked<T = usize> = Result<T, Box<NoValue>>;

#[cold]
fn wrong(at: usize, cause: impl Into<Cow<'static, str>>) -> Box<NoValue> {
    Box::new(NoValue::Wrong(at, cause.into()))
}

#[cold]
fn cut_short() -> Box<NoValue> {
    Box::new(NoValue::CutShort)
}

/// Each method takes the place at which something starts, and gives that at which it ends.
#[derive(Clone, Copy)]
struct Checker<'a>(&'a str);

impl<'a> Checker<'a> {
    #[inline(always)]
    fn has_at(self, at: usize, part: &str) -> bool {
        self.0.as_bytes().get(at..at + part.len()).is_some_and(|found| are_equal(found, part.as_bytes()))
    }

    #[inline(always)]
    fn byte(self, at: usize) -> Checked<u8> {
        self.0.as_bytes().get(at).copied().ok_or_else(cut_short)
    }

    /// The next byte that is not white space, and its place.
    #[inline(always)]
    fn token(self, mut at: usize) -> Checked<(u8, usize)> {
        loop {
            match self.byte(at)? {
                byte @ b'!'.. => return Ok((byte, at)),
                b' ' | b'\t' | b'\r' | b'\n' => at += 1,
                byte => return Ok((byte, at)),
            }
        }
    }

    #[inline(always)]
    fn value(self, at: usize, place: &mut impl Observer, level: usize) -> Checked {
        match self.token(at)? {
            (b'"', at) if !place.wants_text() => self.string(at).map(|(end, _)| end),
            (b'"', at) => self.text(at).inspect(|(text, _)| place.see_text(text)).map(|(_, end)| end),
            (b'{' | b'[', at) if level == MOST_LEVELS => Err(wrong(at, "values are nested over 128 deep")),
            (b'{', at) => self.object(at, place, level + 1),
            (b'[', at) => self.array(at, place.items(), level + 1),
            (_, at) => self.word(at, place),
        }
    }

    fn object(self, bracket: usize, place: &mut impl Observer, level: usize) -> Checked {
        place.see_object();
        let ((mut next, mut at), mut members) = (self.token(bracket + 1)?, 0);
        while next != b'}' {
            let (member, key_end) = match place.expected_key() {
                Some(key) if self.has_at(at, key) => {
                    let end = at + key.len();
                    (place.expected_member(), end)
                }
                _ if next != b'"' => return Err(wrong(at, "key must be a string")),
                _ => {
                    let (key, end) = self.text(at)?;
                    (place.member(&key).map_err(|cause| wrong(end, cause))?, end)
                }
            };
            let end = match self.token(key_end)? {
                (b':', colon) => self.value(colon + 1, member, level)?,
                (_, other) => return Err(wrong(other, "expected `:`")),
            };
            ((next, at), members) = (self.separator(end, b'}', "expected `,` or `}`")?, members + 1);
        }
        place.see_width(members);
        Ok(at + 1)
    }

    fn array(self, bracket: usize, items: &mut impl Observer, level: usize) -> Checked {
        let (mut next, mut at) = self.token(bracket + 1)?;
        while next != b']' {
            (next, at) = self.separator(self.value(at, items, level)?, b']', "expected `,` or `]`")?;
        }
        Ok(at + 1)
    }

    /// Given the end of a member, the first token of the next, or else the `closing` bracket.
    #[inline(always)]
    fn separator(self, end: usize, closing: u8, otherwise: &'static str) -> Checked<(u8, usize)> {
        match self.token(end)? {
            (b',', comma) => match self.token(comma + 1)? {
                (next, at) if next == closing => Err(wrong(at, "trailing comma")),
                token => Ok(token),
            },
            (next, at) if next == closing => Ok((next, at)),
            (_, at) => Err(wrong(at, otherwise)),
        }
    }

    /// The end of a string, and whether it has an escape.
    #[inline(always)]
    fn string(self, quote: usize) -> Checked<(usize, bool)> {
        let (mut at, mut has_escape) = (quote + 1, false);
        loop {
            at = next_special(self.0.as_bytes(), at);
            match self.byte(at)? {
                b'"' => return Ok((at + 1, has_escape)),
                b'\\' => (at, has_escape) = (self.escape(at)?, true),
                _ => return Err(wrong(at, "a string holds a control character")),
            }
        }
    }

    /// The text that a string stands for, and its end.
    #[inline(always)]
    fn text(self, quote: usize) -> Checked<(Cow<'a, str>, usize)> {
        match self.string(quote)? {
            (end, false) => Ok((self.0[quote + 1..end - 1].into(), end)),
            (end, true) => Ok((unescaped(&self.0[quote..end]).map_err(|error| wrong(end, error.to_string()))?, end)),
        }
    }

    fn escape(self, backslash: usize) -> Checked {
        let byte = |offset| self.byte(backslash + offset);
        let digit = |offset| char::from(byte(offset)?).to_digit(16).ok_or_else(|| wrong(backslash, "invalid escape"));
        let unit = |start: usize| -> Checked<u32> {
            (start..start + 4).try_fold(0, |unit, offset| Ok(unit << 4 | digit(offset)?))
        };
        let len = match byte(1)? {
            b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => 2,
            b'u' => match unit(2)? {
                0xD800..0xDC00 if byte(6)? == b'\\' && byte(7)? == b'u' && (0xDC00..0xE000).contains(&unit(8)?) => 12,
                0xD800..0xE000 => return Err(wrong(backslash, "an escape is half of a surrogate pair")),
                _ => 6,
            },
            _ => return Err(wrong(backslash, "invalid escape")),
        };
        Ok(backslash + len)
    }

    #[inline(always)]
    fn word(self, start: usize, place: &mut impl Observer) -> Checked {
        let bytes = self.0.as_bytes();
        match Word::at(bytes, start) {
            Some((word, end)) if end < bytes.len() && place.see_word(word, &self.0[start..end]) => Ok(end),
            _ if word_end(bytes, start) == bytes.len() => Err(cut_short()),
            _ => Err(wrong(start, "expected value")),
        }
    }
}
