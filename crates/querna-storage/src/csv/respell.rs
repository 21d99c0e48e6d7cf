//! Comments, and delimiters of several bytes. They are spelled away before the text is split into fields.

use std::io;

use super::records::is_line_break;
use crate::files::{MendLine, Mending};

/// What stands for a long delimiter: ASCII's unit separator.
pub(super) const STAND_IN: u8 = 0x1F;

/// A comment after a value is dropped. A line that is only a comment keeps its first character, so that it still counts.
#[derive(Clone, Debug)]
pub(super) struct Respelling {
    pub comment: Option<u8>,
    pub long_delimiter: Option<String>,
    /// After these a quote opens a field.
    pub delimiters: Vec<u8>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
}

impl Mending for Respelling {
    fn start(&self) -> MendLine {
        let (respelling, mut is_quoted) = (self.clone(), false);
        Box::new(move |line, text| respelling.line(line, &mut is_quoted, text))
    }
}

impl Respelling {
    fn line(&self, line: &[u8], is_quoted: &mut bool, text: &mut Vec<u8>) -> io::Result<()> {
        let (mut rest, mut may_open) = (line, true);
        while let [byte, after @ ..] = rest {
            let is_quote = Some(*byte) == self.quote;
            if *is_quoted {
                let is_escape = Some(*byte) == self.escape && !after.is_empty();
                let (taken, after) = rest.split_at(1 + usize::from(is_escape));
                text.extend_from_slice(taken);
                // A quote right after the closing one makes a doubled quote.
                (*is_quoted, may_open, rest) = (!is_quote, true, after);
            } else if let Some(after) = self.long_delimiter.as_ref().and_then(|it| rest.strip_prefix(it.as_bytes())) {
                text.push(STAND_IN);
                (may_open, rest) = (true, after);
            } else if Some(*byte) == self.comment {
                text.extend(line[..line.len() - rest.len()].iter().all(|&byte| byte == b' ').then_some(*byte));
                text.extend(line.last().filter(|&&last| is_line_break(last)));
                break;
            } else if *byte == STAND_IN && self.long_delimiter.is_some() {
                let cause = "with a delimiter of several bytes, the character U+001F must be within quotes";
                return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
            } else {
                text.push(*byte);
                *is_quoted = is_quote && may_open;
                (may_open, rest) = (self.delimiters.contains(byte) || may_open && *byte == b' ', after);
            }
        }
        Ok(())
    }
}

/// Whether a record is what is left of a line that was only a comment.
pub(super) fn is_comment(record: &[u8], comment: u8) -> bool {
    record.trim_ascii_start() == [comment]
}
