//! Works out a file's separator, its escapes and where its table starts, from its first lines.

use std::io::Read;

use querna_source::fileset::distinct_names;
use querna_source::{Failure, Result};

use super::blocks::{MAX_RECORD, UNCLOSED};
use super::evidence::looks_typed;
use super::header::{self, Line, Verdict};
use super::lessons::Lessons;
use super::normalize::normalized;
use super::options::{DELIMITERS, Escape, ReadOptions};
use super::records::{Dialect, Record, Records, is_line_break};
use super::respell::is_comment;
use crate::error::{InFile, cannot_read};
use crate::files::{Compression, NOT_UTF8, TextFile};

/// The bytes that are looked at, unless they hold fewer than [`MIN_LINES`].
const HEAD_BYTES: usize = 32 << 10;
const MIN_LINES: usize = 4;
const MAX_LINES: usize = 200;

/// The delimiter of a file with one column. No text in UTF-8 has this byte.
pub(super) const NO_DELIMITER: u8 = 0xFF;

#[derive(Debug)]
pub(super) struct Layout {
    pub dialect: Dialect,
    /// As the file spells them, which tells the columns of several files apart.
    pub spelled: Vec<String>,
    /// As a query and the options name them: no two alike.
    pub names: Vec<String>,
    /// The offset of the first row.
    pub body_start: u64,
    pub has_header: bool,
    /// How many records, blank ones too, stand before that.
    pub records_above: u64,
    /// How the first line ends.
    pub line_break: &'static str,
    /// The lines above the header that were taken for a title.
    pub title_lines: usize,
    /// Whether a spelling of NULL is NULL within quotes too.
    pub quoted_nulls: bool,
}

/// The start of a file, split into lines.
pub(super) struct Head {
    pub text: TextFile,
    pub lessons: Lessons,
    dialect: Dialect,
    /// Those that have a value. There is at least one below the title.
    lines: Vec<Line>,
    title_lines: usize,
    /// The offset after the lines that are skipped.
    start: usize,
    /// The text as far as the end of the table's first line.
    top: Vec<u8>,
}

impl Head {
    pub fn of(text: TextFile, options: &ReadOptions) -> Result<Self> {
        let (lessons, mut wanted) = (Lessons::of(&text), HEAD_BYTES);
        let later = lessons.escapes_at.map(|offset| read(&text, offset, options.morsel_bytes.max(HEAD_BYTES)));
        let later = later.transpose()?;
        let has_tabs = Compression::inner_extension(text.path()).is_some_and(|extension| extension == "tsv");
        let (bytes, start, mut dialect, lines) = loop {
            let (bytes, is_whole) = read(&text, 0, wanted)?;
            let (start, declared) = preamble(&bytes, options);
            let split_by = |delimiter| {
                let mut dialect = Dialect { delimiter, quote: options.quote, escape: None, spaced: false };
                let (sample, is_whole) = later.as_ref().map_or((&bytes[start..], is_whole), |(it, whole)| (it, *whole));
                dialect.escape = match options.escape {
                    Escape::Given(escape) => escape,
                    Escape::Detected => dialect.reads_better_with_backslashes(sample, is_whole).then_some(b'\\'),
                };
                (dialect, split(&bytes, start, dialect, options.comment))
            };
            let usual = if has_tabs { b'\t' } else { b',' };
            let (dialect, lines) = declared.map_or_else(|| split_best(split_by, usual, options), split_by);
            if is_whole || lines.len() >= MIN_LINES || wanted >= MAX_RECORD {
                break (bytes, start, dialect, lines);
            }
            wanted *= 8;
        };
        let Some(last) = lines.last() else {
            let unclosed = options.skip.is_none() && options.quote.is_some_and(|quote| bytes.contains(&quote));
            let empty = || cannot_read(text.path(), Failure::invalid("it has no rows"));
            return Err(if unclosed { text.fault_at(0, UNCLOSED) } else { empty() });
        };
        let checked = match options.ignores_errors {
            true if options.header == Some(false) => 0,
            true => lines[0].end,
            false => last.end,
        };
        if let Err(error) = str::from_utf8(&bytes[..checked]) {
            return Err(text.fault_at(error.valid_up_to() as u64, NOT_UTF8));
        } else if lines[0].cells.iter().any(|cell| cell.contains(&0)) {
            return Err(cannot_read(text.path(), "it is not text, or needs an option such as encoding => 'utf-16le'"));
        }

        let title_lines = if options.skip.is_none() && options.header != Some(false) { title_lines(&lines) } else { 0 };
        let is_spaced = |line: &Line| {
            let spaces = bytes[line.start..line.end].windows(2).filter(|pair| pair == &[dialect.delimiter, b' ']);
            spaces.count() + 1 >= line.cells.len()
        };
        dialect.spaced = lines[title_lines].cells.len() > 1 && lines[title_lines..].iter().all(is_spaced);
        let top = bytes[..lines[title_lines].end].to_vec();
        Ok(Self { text, lessons, dialect, lines, title_lines, start, top })
    }

    /// The lines from the header on, or if there is none from the first row.
    pub fn table(&self) -> &[Line] {
        &self.lines[self.title_lines..]
    }

    pub fn layout(&self, has_header: bool, options: &ReadOptions) -> Result<Layout> {
        let spelled = names(self.table(), has_header, options);
        if options.names.len() > spelled.len() {
            let cause = format!("{} columns are named, but it has {}", options.names.len(), spelled.len());
            return Err(cannot_read(self.text.path(), Failure::invalid(cause)));
        }
        let body_start = match has_header {
            true => self.table()[0].end,
            // The first rows may be all NULL.
            false if self.title_lines == 0 => self.start,
            false => self.table()[0].start,
        };
        // A writer that quotes only what it must, as ours does, means text by `""`. Others quote NULLs too.
        let quotes_freely = self.table().iter().enumerate().any(|(number, line)| {
            let must = |value: &[u8]| {
                value.is_empty() || options.spells_null(value) || has_header && number == 0 && looks_typed(value)
            };
            line.plain_in_quotes.iter().any(|&column| !must(&line.cells[column]))
        });
        let quoted_nulls = options.quoted_nulls.unwrap_or(quotes_freely);
        let (dialect, title_lines) = (self.dialect, self.title_lines);
        Ok(Layout {
            dialect,
            names: distinct_names(spelled.clone()),
            spelled,
            body_start: body_start as u64,
            has_header,
            records_above: self.records_before(body_start),
            line_break: ["\r\n", "\r"].into_iter().find(|end| self.top.ends_with(end.as_bytes())).unwrap_or("\n"),
            title_lines,
            quoted_nulls,
        })
    }

    fn records_before(&self, offset: usize) -> u64 {
        let count = |text, dialect| {
            let mut records = Records::default();
            records.find(text, dialect, false);
            records.iter(text).count() as u64
        };
        // Quotes mean nothing in the lines that are skipped.
        let (skipped, rest) = self.top[..offset].split_at(self.start);
        count(skipped, Dialect { quote: None, ..self.dialect }) + count(rest, self.dialect)
    }
}

/// So many bytes of a text, and whether they are all the rest. If so, they end with a line break.
fn read(text: &TextFile, offset: u64, len: usize) -> Result<(Vec<u8>, bool)> {
    let mut bytes = Vec::new();
    let stream = text.stream(&text.input.open()?, offset..offset + len as u64);
    stream.and_then(|mut stream| stream.read_to_end(&mut bytes)).reading(text.path())?;
    let is_whole = bytes.len() < len;
    if is_whole && !bytes.last().is_some_and(|&byte| is_line_break(byte)) {
        bytes.push(b'\n');
    }
    Ok((bytes, is_whole))
}

/// The offset after the lines to skip, and the delimiter if the options or those lines name it.
fn preamble(head: &[u8], options: &ReadOptions) -> (usize, Option<u8>) {
    let start = (0..options.skip.unwrap_or(0).min(head.len())).fold(0, |start, _| next_line(head, start));
    match head[start..] {
        // Excel's way of naming the separator.
        [b's', b'e', b'p', b'=', delimiter @ 1..0x80, b'\r' | b'\n', ..] => {
            (next_line(head, start), options.delimiter.or(Some(delimiter)))
        }
        _ => (start, options.delimiter),
    }
}

/// The dialect that splits the lines most evenly, and those lines. `usual` is the delimiter of the file's extension.
fn split_best(split_by: impl Fn(u8) -> (Dialect, Vec<Line>), usual: u8, options: &ReadOptions) -> (Dialect, Vec<Line>) {
    let has_columns = |(dialect, lines): &(Dialect, Vec<Line>)| {
        if lines.first().is_some_and(|first| first.cells.len() > 1) {
            return true;
        }
        // A line with no delimiter is a title, or else the name of one column whose values hold that character. A
        // writer would have quoted the usual delimiter, but no other.
        let titles = if usual_width(lines) > 1 { title_lines(lines) } else { 0 };
        let is_plainly_title = || {
            let stands_apart = titles > 1 || lines[0].end < lines[1].start || lines[0].cells[0].starts_with(b"#");
            stands_apart || header::judge(&lines[titles..], options) == Verdict::Names
        };
        titles > 0 && (dialect.delimiter == usual || is_plainly_title())
    };
    let even_lines = |(_, lines): &(Dialect, Vec<Line>)| {
        let width = usual_width(lines);
        lines.iter().filter(|line| width > 1 && line.cells.len() == width).count()
    };
    // A writer that has quoted every comma takes it for the delimiter, and not for a decimal mark.
    let one_column = || {
        let (dialect, lines) = split_by(usual);
        let is_quoted =
            lines.iter().all(|line| line.cells.len() == 1) && lines.iter().any(|line| line.cells[0].contains(&usual));
        if is_quoted { (dialect, lines) } else { split_by(NO_DELIMITER) }
    };
    let delimiters = DELIMITERS.into_iter().rev().filter(|&delimiter| Some(delimiter) != options.quote);
    delimiters.map(&split_by).filter(has_columns).max_by_key(even_lines).unwrap_or_else(one_column)
}

fn next_line(head: &[u8], start: usize) -> usize {
    let end = memchr::memchr2(b'\n', b'\r', &head[start..]).map_or(head.len(), |position| start + position);
    (end + if head[end..].starts_with(b"\r\n") { 2 } else { 1 }).min(head.len())
}

/// The first records from `start` on that are not blank.
fn split(head: &[u8], start: usize, dialect: Dialect, comment: Option<u8>) -> Vec<Line> {
    let (text, mut records) = (&head[start..], Records::default());
    records.find(text, dialect, false);
    let is_data = |record: &Record| !comment.is_some_and(|comment| is_comment(&text[records.span(*record)], comment));
    let lines = records.iter(text).filter(is_data).map(|record| {
        let cell = |column| records.field(text, record, column, dialect).value.trim_ascii().to_vec();
        let fields = (0..record.fields()).map(|column| records.field(text, record, column, dialect));
        let is_special = |byte: &u8| {
            DELIMITERS.contains(byte)
                || [dialect.quote, Some(dialect.delimiter)].contains(&Some(*byte))
                || is_line_break(*byte)
        };
        let plain_in_quotes =
            fields.enumerate().filter(|(_, field)| field.quoted && !field.value.iter().any(is_special));
        let span = records.span(record);
        Line {
            plain_in_quotes: plain_in_quotes.map(|(column, _)| column).collect(),
            start: start + span.start,
            end: next_line(head, start + span.end),
            cells: (0..record.fields()).map(cell).collect(),
        }
    });
    lines.filter(|line| line.filled() > 0).take(MAX_LINES).collect()
}

/// The number of fields that most lines have.
fn usual_width(lines: &[Line]) -> usize {
    let widths = lines.iter().map(|line| line.cells.len());
    widths.clone().max_by_key(|&width| (widths.clone().filter(|&other| other == width).count(), width)).unwrap_or(0)
}

/// How many narrow or nearly empty lines stand above a line that is plainly a header.
fn title_lines(lines: &[Line]) -> usize {
    let (width, most_filled) = (usual_width(lines), lines.iter().map(Line::filled).max().unwrap_or(0));
    let is_title = |line: &&Line| {
        let sparse = 2 * line.filled() <= most_filled && (!line.cells[0].is_empty() || line.filled() + 2 < most_filled);
        line.cells.len() < width && line.filled() < most_filled || sparse
    };
    let titles = lines.iter().take_while(is_title).count();
    let table = &lines[titles..];
    let headed = table
        .first()
        .is_some_and(|first| first.cells.len() >= width && !first.cells.iter().any(|cell| looks_typed(cell)));
    if headed && table.len() > 1 { titles } else { 0 }
}

fn names(table: &[Line], header: bool, options: &ReadOptions) -> Vec<String> {
    if options.names_all && (options.ignores_errors || options.cut_long_rows) {
        return options.names.clone();
    }
    // The first row may be a bad one.
    let mut width = if options.ignores_errors && !header { usual_width(table) } else { table[0].cells.len() };
    if options.pad_short_rows {
        width = table.iter().map(|line| line.cells.len()).fold(options.names.len(), usize::max);
    }
    // A separator at the end of the header and of every row makes no column.
    let is_vacant = |column| table.iter().all(|line| line.cells.get(column).is_none_or(Vec::is_empty));
    while header && width > options.names.len().max(1) && is_vacant(width - 1) {
        width -= 1;
    }
    let digits = (width - 1).to_string().len();
    let name = |column: usize| {
        let in_header = table[0].cells.get(column).filter(|cell| header && !cell.is_empty());
        let in_header = in_header.map(|cell| String::from_utf8_lossy(cell));
        let in_header = in_header.map(|name| if options.normalize_names { normalized(&name) } else { name.into() });
        let given = options.names.get(column).cloned().or(in_header);
        given.unwrap_or_else(|| format!("column{column:0digits$}"))
    };
    (0..width).map(name).collect()
}
