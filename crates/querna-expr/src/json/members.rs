//! Steps over the members of an array or an object, without looking into them.

use crate::eight_bytes::{ONES, below, equal, find};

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
}

impl<'a> Iterator for Members<'a> {
    type Item = &'a str;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a str> {
        let bytes = self.text.as_bytes();
        while matches!(bytes.get(self.position)?, b',' | b':' | ..=b' ') {
            self.position += 1;
        }
        let start = self.position;
        self.position = match bytes[start] {
            b'"' => string_end(bytes, start),
            b'[' | b'{' => nested_end(bytes, start),
            b']' | b'}' => return None,
            _ => word_end(bytes, start),
        };
        self.text.get(start..self.position)
    }
}

/// The first quote, backslash or control character from `position` on, or the end.
#[inline(always)]
pub(super) fn next_special(bytes: &[u8], position: usize) -> usize {
    find(bytes, position, |word| equal(word, b'"') | equal(word, b'\\') | below(word, b' '))
}

/// The end of the number or the bare word at `start`.
#[inline(always)]
pub(super) fn word_end(bytes: &[u8], start: usize) -> usize {
    // With this bit, `]` is `}`.
    find(bytes, start, |word| equal(word, b',') | equal(word | (ONES * 0x20), b'}') | below(word, b' ' + 1))
}

#[inline(always)]
fn string_end(bytes: &[u8], quote: usize) -> usize {
    let mut position = quote + 1;
    loop {
        position = find(bytes, position, |word| equal(word, b'"') | equal(word, b'\\'));
        match bytes.get(position) {
            Some(b'"') => return position + 1,
            Some(_) => position += 2,
            None => return bytes.len(),
        }
    }
}

fn nested_end(bytes: &[u8], bracket: usize) -> usize {
    let (mut position, mut depth) = (bracket + 1, 1_usize);
    while let Some(byte) = bytes.get(position).filter(|_| depth > 0) {
        depth = depth + usize::from(matches!(byte, b'[' | b'{')) - usize::from(matches!(byte, b']' | b'}'));
        position = if *byte == b'"' { string_end(bytes, position) } else { position + 1 };
    }
    position
}
