//! Finds the records and fields of some text, 64 bytes at a time.

use std::borrow::Cow;
use std::ops::Range;

use querna_kernels::simd::{Baseline, Isa};

/// How a file spells its fields.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub quote: Option<u8>,
    /// Within quotes, this makes a quote or itself a part of the value. Doubling a quote always does.
    pub escape: Option<u8>,
    /// A space follows each delimiter, and is no part of the next field.
    pub spaced: bool,
}

impl Dialect {
    /// Whether text follows the closing quote of a field, as in `"a"b`.
    pub(super) fn has_stray_quote(self, field: &[u8]) -> bool {
        let field = field.trim_ascii();
        let Some(quote) = self.quote.filter(|quote| field.first() == Some(quote)) else { return false };
        let mut quoting = Quoting::new(false);
        memchr::memchr_iter(quote, field).for_each(|position| _ = quoting.pass_quote(field, position, self));
        quoting.closed_at != field.len()
    }

    /// Whether a text, which starts with a record, has fewer misplaced quotes if a backslash escapes them, as in the
    /// files that Spark writes. A path such as `"C:\\"` has more.
    pub(super) fn reads_better_with_backslashes(self, text: &[u8], is_whole: bool) -> bool {
        let Some(quote) = self.quote.filter(|&quote| memchr::memmem::find(text, &[b'\\', quote]).is_some()) else {
            return false;
        };
        let misplaced_quotes = |escape| {
            let (dialect, mut quoting) = (Self { escape, ..self }, Quoting::new(false));
            let is_misplaced = |&position: &usize| {
                let was_inside = quoting.inside;
                quoting.pass_quote(text, position, dialect);
                let next = text[position + 1..].iter().find(|&&byte| byte != b' ' || byte == self.delimiter);
                let may_close = next.is_none_or(|&byte| byte == quote || byte == self.delimiter || is_line_break(byte));
                let closes_well = was_inside && may_close;
                !quoting.inside && !closes_well
            };
            memchr::memchr_iter(quote, text).filter(is_misplaced).count() + usize::from(is_whole && quoting.inside)
        };
        misplaced_quotes(Some(b'\\')) < misplaced_quotes(None)
    }
}

pub(super) fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Whether a place in a text is within quotes.
#[derive(Clone, Copy)]
pub(super) struct Quoting {
    pub inside: bool,
    /// The position after the quote that closed last.
    closed_at: usize,
    /// Whether any quote that closed came after a backslash.
    has_met_backslash: bool,
}

impl Quoting {
    /// The state at the start of a line.
    pub(super) fn new(inside: bool) -> Self {
        Self { inside, closed_at: usize::MAX, has_met_backslash: false }
    }

    /// Takes in the quote at `position`, and tells whether it opens or closes. The one in `5" disk` does neither.
    #[inline(always)]
    pub(super) fn pass_quote(&mut self, text: &[u8], position: usize, dialect: Dialect) -> bool {
        let delimiter = dialect.delimiter;
        let starts_field = || {
            let before = text[..position].iter().rfind(|&&byte| byte != b' ' || byte == delimiter);
            before.is_none_or(|&byte| byte == delimiter || is_line_break(byte))
        };
        if self.inside {
            if let Some(escape) = dialect.escape
                && text[..position].iter().rev().take_while(|&&byte| byte == escape).count() % 2 == 1
            {
                return false;
            }
            self.has_met_backslash |= text.get(position.wrapping_sub(1)) == Some(&b'\\');
            self.closed_at = position + 1;
        } else if self.closed_at != position && !starts_field() {
            return false;
        }
        self.inside = !self.inside;
        true
    }
}

/// Where the fields of the whole records in a text end.
#[derive(Default)]
pub(super) struct Records {
    /// The position after each delimiter or line break, and first 0.
    starts: Vec<u32>,
    /// The index in `starts` at which each record begins, and one for the end.
    firsts: Vec<u32>,
    /// Whether a backslash stands before a closing quote, and so may be meant to escape it.
    pub may_have_escapes: bool,
}

/// One record: its index in [`Records::starts`], and its number of fields.
#[derive(Clone, Copy)]
pub(super) struct Record {
    first: u32,
    fields: u32,
}

impl Record {
    pub(super) fn fields(self) -> usize {
        self.fields as usize
    }
}

impl Records {
    /// Finds the records that a line break ends. The text starts a line, which may lie `inside` quotes.
    pub(super) fn find(&mut self, text: &[u8], dialect: Dialect, inside: bool) {
        for list in [&mut self.starts, &mut self.firsts] {
            list.clear();
            list.push(0);
        }
        let (lanes, rest) = text.as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        let mut quoting = Quoting::new(inside);
        for (lane, start) in lanes.iter().chain([&last]).zip((0..).step_by(64)) {
            let mut quoted = if quoting.inside { u64::MAX } else { 0 };
            for bit in set_bits(dialect.quote.map_or(0, |quote| Baseline.equal(lane, quote))) {
                if quoting.pass_quote(text, (start + bit) as usize, dialect) {
                    quoted ^= u64::MAX << bit;
                }
            }
            let breaks = (Baseline.equal(lane, b'\n') | Baseline.equal(lane, b'\r')) & !quoted;
            let mut ends = Baseline.equal(lane, dialect.delimiter) & !quoted | breaks;
            for bit in set_bits(breaks) {
                self.firsts.push(self.starts.len() as u32 + (ends & !(u64::MAX << bit)).count_ones());
            }
            self.starts.extend((0..ends.count_ones()).map(|_| {
                let bit = ends.trailing_zeros();
                ends &= ends - 1;
                start + bit + 1
            }));
        }
        self.may_have_escapes = quoting.has_met_backslash;
    }

    /// The bytes that the whole records take up.
    pub(super) fn len(&self) -> usize {
        self.firsts.last().map_or(0, |&end| self.starts[end as usize] as usize)
    }

    /// Forgets the records that end beyond so many bytes.
    pub(super) fn truncate(&mut self, len: usize) {
        while self.len() > len {
            self.firsts.pop();
        }
    }

    /// The records, blank ones too.
    pub(super) fn iter(&self, text: &[u8]) -> impl Iterator<Item = Record> {
        let all = self.firsts.windows(2).map(|pair| Record { first: pair[0], fields: pair[1] - pair[0] });
        all.filter(move |&record| {
            // Both halves of a CRLF end a record, and the one between them is none.
            let start = self.span(record).start;
            !(start > 0 && text[start - 1] == b'\r' && text[start] == b'\n')
        })
    }

    /// A record's bytes, without its line break.
    #[inline(always)]
    pub(super) fn span(&self, record: Record) -> Range<usize> {
        self.starts[record.first as usize] as usize..self.starts[(record.first + record.fields) as usize] as usize - 1
    }

    /// The bytes of a field that the record has, with its quotes.
    pub(super) fn field_span(&self, record: Record, column: usize) -> Range<usize> {
        let index = record.first as usize + column;
        self.starts[index] as usize..self.starts[index + 1] as usize - 1
    }

    /// A field of a record, or an empty one if the record is too short.
    #[inline(always)]
    pub(super) fn field<'a>(&self, text: &'a [u8], record: Record, column: usize, dialect: Dialect) -> Field<'a> {
        if column >= record.fields() {
            return Field { value: Cow::Borrowed(&text[..0]), quoted: false };
        }
        let index = record.first as usize + column;
        let raw = &text[self.starts[index] as usize..self.starts[index + 1] as usize - 1];
        match raw.first() {
            Some(&first) if first == b' ' || Some(first) == dialect.quote => Field::unusual(raw, dialect),
            _ => Field { value: Cow::Borrowed(raw), quoted: false },
        }
    }
}

/// The value of a field. It is borrowed from the text unless it had quotes within quotes.
pub(super) struct Field<'a> {
    pub value: Cow<'a, [u8]>,
    pub quoted: bool,
}

impl<'a> Field<'a> {
    fn unusual(raw: &'a [u8], dialect: Dialect) -> Self {
        let unspaced = &raw[raw.iter().take_while(|&&byte| byte == b' ').count()..];
        let Some((&quote, mut rest)) = unspaced.split_first().filter(|(first, _)| Some(**first) == dialect.quote)
        else {
            return Self { value: Cow::Borrowed(if dialect.spaced { unspaced } else { raw }), quoted: false };
        };
        let mut value = Vec::new();
        let next_special = |rest| match dialect.escape {
            None => memchr::memchr(quote, rest),
            Some(escape) => memchr::memchr2(quote, escape, rest),
        };
        while let Some(end) = next_special(rest) {
            let (before, special, after) = (&rest[..end], rest[end], &rest[end + 1..]);
            if let Some(&escaped) = after.first().filter(|&&next| next == quote || next == special) {
                value.extend_from_slice(before);
                value.push(escaped);
                rest = &after[1..];
                continue;
            }
            if special != quote {
                value.extend_from_slice(&rest[..=end]);
                rest = after;
                continue;
            }
            // Text after the closing quote is kept, as spreadsheets do.
            let after = if after.trim_ascii().is_empty() { &[] } else { after };
            let whole = value.is_empty() && after.is_empty();
            return Self {
                value: if whole { before.into() } else { [&value, before, after].concat().into() },
                quoted: true,
            };
        }
        Self { value: [&value, rest].concat().into(), quoted: true }
    }

    pub(super) fn is_blank(&self) -> bool {
        self.value.trim_ascii().is_empty()
    }
}

#[inline(always)]
fn set_bits(mut mask: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then_some(mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        bit
    })
}
