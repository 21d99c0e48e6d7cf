//! Steps over the members of an array or an object, without looking into them.

use crate::search::{are_equal, find};

/// With this bit, a square bracket is a brace.
const BRACE_BIT: u8 = b'{' ^ b'[';

/// The items of an array, or the keys and values of an object in turn.
///
/// It is meant for valid JSON. Other text gives pieces of no meaning.
pub struct Members<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Members<'a> {
    /// Those of the value whose opening bracket is at `bracket`.
    pub fn after(text: &'a str, bracket: usize) -> Self {
        Self { text, position: bracket + 1 }
    }

    /// Where the last member that was given ends. After all of them, where the closing bracket is.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Moves past the next member if it is spelled as this `string` is. That is faster than to find its end.
    #[inline(always)]
    pub fn pass(&mut self, string: &str) -> bool {
        let spelled = self.next_start().and_then(|start| self.text.as_bytes().get(start..start + string.len()));
        let is_next = spelled.is_some_and(|spelled| are_equal(spelled, string.as_bytes()));
        if is_next {
            self.position += string.len();
        }
        is_next
    }

    /// The next member and all that follows it, which saves finding its end.
    #[inline(always)]
    pub(super) fn rest(mut self) -> Option<&'a str> {
        self.text.get(self.next_start()?..)
    }

    #[inline(always)]
    fn next_start(&mut self) -> Option<usize> {
        let bytes = self.text.as_bytes();
        while matches!(bytes.get(self.position)?, b',' | b':' | ..=b' ') {
            self.position += 1;
        }
        (bytes[self.position] | BRACE_BIT != b'}').then_some(self.position)
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = &'a str;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a str> {
        let start = self.next_start()?;
        self.position = value_end(self.text.as_bytes(), start);
        self.text.get(start..self.position)
    }
}

/// The end of the value that starts at `start`.
#[inline(always)]
pub(super) fn value_end(bytes: &[u8], start: usize) -> usize {
    match bytes.get(start) {
        Some(b'"') => string_end(bytes, start),
        Some(b'[' | b'{') => nested_end(bytes, start),
        _ => word_end(bytes, start),
    }
}

/// The first quote, backslash or control character from `position` on, or the end.
#[inline(always)]
pub(super) fn next_special(bytes: &[u8], position: usize) -> usize {
    find(bytes, position, |byte| (byte == b'"') | (byte == b'\\') | (byte < b' '))
}

/// The end of the number or the bare word at `start`.
#[inline(always)]
pub(super) fn word_end(bytes: &[u8], start: usize) -> usize {
    find(bytes, start, |byte| (byte == b',') | (byte | BRACE_BIT == b'}') | (byte <= b' '))
}

#[inline(always)]
fn string_end(bytes: &[u8], quote: usize) -> usize {
    let mut position = quote + 1;
    loop {
        position = find(bytes, position, |byte| (byte == b'"') | (byte == b'\\'));
        match bytes.get(position) {
            Some(b'"') => return position + 1,
            Some(_) => position += 2,
            None => return bytes.len(),
        }
    }
}

fn nested_end(bytes: &[u8], bracket: usize) -> usize {
    let (mut position, mut depth) = (bracket + 1, 1_usize);
    while depth > 0 {
        position =
            find(bytes, position, |byte| (byte == b'"') | (byte | BRACE_BIT == b'{') | (byte | BRACE_BIT == b'}'));
        (position, depth) = match bytes.get(position) {
            None => break,
            Some(b'"') => (string_end(bytes, position), depth),
            Some(b'[' | b'{') => (position + 1, depth + 1),
            Some(_) => (position + 1, depth - 1),
        };
    }
    position
}
