//! Checks a value, and shows each part of it to an observer.

use std::borrow::Cow;

use super::members::{next_special, word_end};
use super::unquoted;

const MOST_LEVELS: usize = 128;

/// Why a text does not start with a value.
pub enum Stop {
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
    #[inline(always)]
    fn of(word: &str) -> Option<Self> {
        fn after_digits(text: &[u8]) -> Option<&[u8]> {
            let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
            (count > 0).then(|| &text[count..])
        }
        let digits = word.strip_prefix('-').unwrap_or(word).as_bytes();
        let Some(rest) = after_digits(digits).filter(|_| !matches!(digits, [b'0', b'0'..=b'9', ..])) else {
            return match word {
                "null" => Some(Self::Null),
                "true" | "false" => Some(Self::Boolean),
                "NaN" | "Infinity" | "-Infinity" => Some(Self::NotFinite),
                _ => None,
            };
        };
        let exponent = match rest {
            [] => return Some(Self::Integer(digits.len())),
            [b'.', fraction @ ..] => after_digits(fraction)?,
            exponent => exponent,
        };
        match exponent {
            [] => Some(Self::Fraction(digits.len() - rest.len())),
            [b'e' | b'E', b'+' | b'-', power @ ..] | [b'e' | b'E', power @ ..] => {
                after_digits(power)?.is_empty().then_some(Self::Scientific)
            }
            _ => None,
        }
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

    /// An object of so many members has ended here.
    fn see_width(&mut self, _members: usize) {}
}

impl Observer for () {}

/// The length of the value that `text` starts with. A word needs something after it.
pub fn check(text: &str, observer: &mut impl Observer) -> Result<usize, Stop> {
    let mut checker = Checker { text, position: 0 };
    checker.value(observer, 0).map(|()| checker.position)
}

struct Checker<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Checker<'a> {
    #[cold]
    fn wrong(&self, cause: impl Into<Cow<'static, str>>) -> Stop {
        Stop::Wrong(self.position, cause.into())
    }

    /// Moves on to the next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            match *self.text.as_bytes().get(self.position).ok_or(Stop::CutShort)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.position += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> Result<bool, Stop> {
        let is_next = self.peek()? == byte;
        self.position += usize::from(is_next);
        Ok(is_next)
    }

    #[inline(always)]
    fn value(&mut self, place: &mut impl Observer, level: usize) -> Result<(), Stop> {
        match self.peek()? {
            b'"' if !place.wants_text() => _ = self.string()?,
            b'"' => place.see_text(&self.unquoted_string()?),
            b'{' | b'[' if level == MOST_LEVELS => return Err(self.wrong("values are nested over 128 deep")),
            b'{' => self.object(place, level + 1)?,
            b'[' => self.array(place.items(), level + 1)?,
            _ => self.word(place)?,
        }
        Ok(())
    }

    fn object(&mut self, place: &mut impl Observer, level: usize) -> Result<(), Stop> {
        place.see_object();
        self.position += 1;
        let (mut goes_on, mut members) = (!self.take(b'}')?, 0);
        while goes_on {
            if self.peek()? != b'"' {
                return Err(self.wrong("key must be a string"));
            }
            let key = self.unquoted_string()?;
            if !self.take(b':')? {
                return Err(self.wrong("expected `:`"));
            }
            let member = place.member(&key).map_err(|cause| self.wrong(cause))?;
            self.value(member, level)?;
            (goes_on, members) = (self.separator(b'}', "expected `,` or `}`")?, members + 1);
        }
        place.see_width(members);
        Ok(())
    }

    fn array(&mut self, items: &mut impl Observer, level: usize) -> Result<(), Stop> {
        self.position += 1;
        let mut goes_on = !self.take(b']')?;
        while goes_on {
            self.value(items, level)?;
            goes_on = self.separator(b']', "expected `,` or `]`")?;
        }
        Ok(())
    }

    /// Moves past what follows a member, and tells whether another comes.
    #[inline(always)]
    fn separator(&mut self, closing: u8, otherwise: &'static str) -> Result<bool, Stop> {
        if self.take(b',')? {
            return if self.peek()? == closing { Err(self.wrong("trailing comma")) } else { Ok(true) };
        }
        if self.take(closing)? { Ok(false) } else { Err(self.wrong(otherwise)) }
    }

    /// Moves past a string. Gives it with its quotes, and whether it has an escape.
    #[inline(always)]
    fn string(&mut self) -> Result<(&'a str, bool), Stop> {
        let (start, bytes, mut has_escape) = (self.position, self.text.as_bytes(), false);
        self.position += 1;
        loop {
            self.position = next_special(bytes, self.position);
            match bytes.get(self.position).ok_or(Stop::CutShort)? {
                b'"' => break,
                b'\\' => (self.position, has_escape) = (self.position + self.escape_len()?, true),
                _ => return Err(self.wrong("a string holds a control character")),
            }
        }
        self.position += 1;
        Ok((&self.text[start..self.position], has_escape))
    }

    #[inline(always)]
    fn unquoted_string(&mut self) -> Result<Cow<'a, str>, Stop> {
        match self.string()? {
            (string, false) => Ok(string[1..string.len() - 1].into()),
            (string, true) => unquoted(string).map_err(|error| self.wrong(error.to_string())),
        }
    }

    fn escape_len(&self) -> Result<usize, Stop> {
        let byte = |offset| self.text.as_bytes().get(self.position + offset).copied().ok_or(Stop::CutShort);
        let digit = |offset| char::from(byte(offset)?).to_digit(16).ok_or_else(|| self.wrong("invalid escape"));
        let unit = |start: usize| (start..start + 4).try_fold(0, |unit, offset| Ok(unit << 4 | digit(offset)?));
        match byte(1)? {
            b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(2),
            b'u' => match unit(2)? {
                0xD800..0xDC00 if byte(6)? == b'\\' && byte(7)? == b'u' && (0xDC00..0xE000).contains(&unit(8)?) => {
                    Ok(12)
                }
                0xD800..0xE000 => Err(self.wrong("an escape is half of a surrogate pair")),
                _ => Ok(6),
            },
            _ => Err(self.wrong("invalid escape")),
        }
    }

    #[inline(always)]
    fn word(&mut self, place: &mut impl Observer) -> Result<(), Stop> {
        let end = word_end(self.text.as_bytes(), self.position);
        if end == self.text.len() {
            return Err(Stop::CutShort);
        }
        let spelled = &self.text[self.position..end];
        if !Word::of(spelled).is_some_and(|word| place.see_word(word, spelled)) {
            return Err(self.wrong("expected value"));
        }
        self.position = end;
        Ok(())
    }
}
