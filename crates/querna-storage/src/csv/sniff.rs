//! Works out a file's separator, its header and where its rows start, from its first lines.

use std::io::Read;

use querna_source::Result;

use super::blocks::{MAX_RECORD, UNCLOSED};
use super::infer::looks_typed;
use super::options::ReadOptions;
use super::records::{Dialect, Records, is_line_break};
use crate::error::{InFile, cannot_read};
use crate::files::{NOT_UTF8, TextFile, distinct_names};

/// The bytes that are looked at, unless they hold fewer than [`MIN_LINES`].
const HEAD_BYTES: usize = 32 << 10;
const MIN_LINES: usize = 4;
const MAX_LINES: usize = 200;

/// In order of preference. A comma comes after those that numbers do not contain.
const DELIMITERS: [u8; 4] = [b'\t', b';', b',', b'|'];

#[derive(Debug)]
pub(super) struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// The offset of the first row.
    pub body_start: u64,
    /// The lines above the header that were taken for a title.
    pub title_lines: usize,
}

/// A record from the start of a file.
struct Line {
    start: usize,
    /// Where the next one starts.
    end: usize,
    /// The fields, without spaces around them.
    cells: Vec<Vec<u8>>,
}

impl Line {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

pub(super) fn layout(text: &TextFile, options: &ReadOptions) -> Result<Layout> {
    let mut wanted = HEAD_BYTES;
    let (head, dialect, lines) = loop {
        let mut head = Vec::new();
        let stream = text.stream(&text.input.open()?, 0..wanted as u64);
        stream.and_then(|mut stream| stream.read_to_end(&mut head)).reading(text.path())?;
        let whole = head.len() < wanted;
        if whole && !head.last().is_some_and(|&byte| is_line_break(byte)) {
            head.push(b'\n');
        }
        let (dialect, lines) = split_best(&head, options);
        if whole || lines.len() >= MIN_LINES || wanted >= MAX_RECORD {
            break (head, dialect, lines);
        }
        wanted *= 8;
    };
    let Some(last) = lines.last() else {
        let unclosed = options.skip.is_none() && options.quote.is_some_and(|quote| head.contains(&quote));
        return Err(if unclosed { text.fault_at(0, UNCLOSED) } else { cannot_read(text.path(), "it has no rows") });
    };
    if let Err(error) = str::from_utf8(&head[..last.end]) {
        return Err(text.fault_at(error.valid_up_to() as u64, NOT_UTF8));
    } else if lines[0].cells.iter().any(|cell| cell.contains(&0)) {
        return Err(cannot_read(text.path(), "it is not text, or needs an option such as encoding => 'utf-16le'"));
    }

    let title_lines = if options.skip.is_none() && options.header != Some(false) { title_lines(&lines) } else { 0 };
    let table = &lines[title_lines..];
    let header = options.header.unwrap_or_else(|| starts_with_header(table, options));
    let names = names(table, header, options);
    if options.names.len() > names.len() {
        let cause = format!("{} columns are named, but it has {}", options.names.len(), names.len());
        return Err(cannot_read(text.path(), cause));
    }
    let spaced = |line: &Line| {
        let after = head[line.start..line.end].windows(2).filter(|pair| pair == &[dialect.delimiter, b' ']);
        after.count() + 1 >= line.cells.len()
    };
    let dialect = Dialect { spaced: names.len() > 1 && table.iter().all(spaced), ..dialect };
    Ok(Layout { dialect, names, body_start: if header { table[0].end } else { table[0].start } as u64, title_lines })
}

/// The dialect that splits `head` most evenly, and the lines that it gives.
fn split_best(head: &[u8], options: &ReadOptions) -> (Dialect, Vec<Line>) {
    let mut start = (0..options.skip.unwrap_or(0).min(head.len())).fold(0, |start, _| next_line(head, start));
    // Excel's way of naming the separator.
    let mut declared = options.delimiter;
    if let [b's', b'e', b'p', b'=', delimiter @ 1..0x80, b'\r' | b'\n', ..] = head[start..] {
        (declared, start) = (declared.or(Some(delimiter)), next_line(head, start));
    }
    let split_by = |delimiter| {
        let dialect = Dialect { delimiter, quote: options.quote, spaced: false };
        (dialect, split(head, start, dialect))
    };
    if let Some(delimiter) = declared {
        return split_by(delimiter);
    }
    let splits = DELIMITERS.into_iter().rev().filter(|&delimiter| Some(delimiter) != options.quote).map(split_by);
    let (splits, whole_lines): (Vec<_>, Vec<_>) = splits.partition(|(_, lines)| {
        lines.first().is_some_and(|first| first.cells.len() > 1) || usual_width(lines) > 1 && title_lines(lines) > 0
    });
    let even_lines = |lines: &[Line]| {
        let width = usual_width(lines);
        lines.iter().filter(|line| width > 1 && line.cells.len() == width).count()
    };
    // One column is split by a delimiter that it does not hold.
    let absent = || {
        whole_lines.into_iter().rfind(|(dialect, _)| dialect.delimiter != b',' && !head.contains(&dialect.delimiter))
    };
    splits.into_iter().max_by_key(|(_, lines)| even_lines(lines)).or_else(absent).unwrap_or_else(|| split_by(b','))
}

fn next_line(head: &[u8], start: usize) -> usize {
    let end = memchr::memchr2(b'\n', b'\r', &head[start..]).map_or(head.len(), |position| start + position);
    (end + if head[end..].starts_with(b"\r\n") { 2 } else { 1 }).min(head.len())
}

/// The first records from `start` on that are not blank.
fn split(head: &[u8], start: usize, dialect: Dialect) -> Vec<Line> {
    let (text, mut records) = (&head[start..], Records::default());
    records.find(text, dialect, false);
    let lines = records.iter(text).map(|record| {
        let cell = |column| records.field(text, record, column, dialect).value.trim_ascii().to_vec();
        let span = records.span(record);
        Line {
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

/// Whether the first line has only words, or a word above a column of numbers or dates.
fn starts_with_header(table: &[Line], options: &ReadOptions) -> bool {
    let is_word = |cell: &[u8]| !cell.is_empty() && !options.is_null(cell, false) && !looks_typed(cell);
    let typed_below = |column: usize| {
        let cells = table[1..].iter().filter_map(|line| line.cells.get(column));
        cells.clone().any(|cell| looks_typed(cell)) && !cells.clone().any(|cell| is_word(cell))
    };
    let first = &table[0].cells;
    !first.iter().any(|cell| looks_typed(cell))
        || first.iter().enumerate().any(|(column, cell)| is_word(cell) && typed_below(column))
}

fn names(table: &[Line], header: bool, options: &ReadOptions) -> Vec<String> {
    let mut width = table[0].cells.len();
    if options.pad_short_rows {
        width = table.iter().map(|line| line.cells.len()).fold(width, usize::max);
    }
    // A separator at the end of the header and of every row makes no column.
    let is_vacant = |column| table.iter().all(|line| line.cells.get(column).is_none_or(Vec::is_empty));
    while header && width > options.names.len().max(1) && is_vacant(width - 1) {
        width -= 1;
    }
    let digits = (width - 1).to_string().len();
    distinct_names((0..width).map(|column| {
        let in_header = table[0].cells.get(column).filter(|cell| header && !cell.is_empty());
        let given = options.names.get(column).cloned().or(in_header.map(|cell| String::from_utf8_lossy(cell).into()));
        given.unwrap_or_else(|| format!("column{column:0digits$}"))
    }))
}
