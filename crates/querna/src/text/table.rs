//! A result drawn as a table.

use std::collections::VecDeque;
use std::fmt::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use querna_expr::Type;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{columns, printable, type_name, wrapped};
use crate::{Error, Result};

/// A column is not squeezed below this width to make room for others.
const NARROWEST: usize = 20;

/// The space and the rule that each column adds to its text.
const MARGIN: usize = 3;

/// Draws rows with their names, types and count. A long result shows its head and tail, and only those are kept.
///
/// ```
/// use querna::text::Table;
///
/// let batches = querna::Session::new().sql("SELECT 1.50 AS price, 'tea' AS item")?.collect()?;
/// let mut table = Table::new(batches[0].schema()).max_rows(40).max_width(80);
/// table.push(&batches[0])?;
/// assert!(table.to_string().contains("│         1.50 │ tea     │"));
/// # Ok::<(), querna::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    schema: SchemaRef,
    max_rows: usize,
    max_width: usize,
    wrap: Wrap,
    has_headings: bool,
    head: Vec<Vec<String>>,
    tail: VecDeque<Vec<String>>,
    rows: u64,
}

/// What becomes of a value that is wider than its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrap {
    /// It is cut short.
    Never,
    /// It goes on in the next lines, if all rows then take no more lines than there may be rows.
    IfShort,
    /// It goes on in the next lines.
    Always,
}

/// One column as it is drawn.
struct Layout {
    /// `None` stands for the columns that are left out.
    column: Option<usize>,
    width: usize,
}

#[derive(Clone, Copy)]
enum Align {
    Left,
    Centre,
    Right,
}

impl Table {
    /// A table with no rows yet, and no limits.
    pub fn new(schema: SchemaRef) -> Self {
        let (head, tail, rows) = Default::default();
        Self {
            schema,
            max_rows: usize::MAX,
            max_width: usize::MAX,
            wrap: Wrap::Never,
            has_headings: true,
            head,
            tail,
            rows,
        }
    }

    /// Shows at most this many of the rows that are pushed from now on.
    pub fn max_rows(self, max_rows: usize) -> Self {
        Self { max_rows, ..self }
    }

    /// Fits lines to this many terminal cells, by cutting long values and then leaving out middle columns.
    pub fn max_width(self, max_width: usize) -> Self {
        Self { max_width, ..self }
    }

    /// Wraps the values that would be cut.
    pub fn wrap(self, wrap: Wrap) -> Self {
        Self { wrap, ..self }
    }

    /// Whether the names and types stand above the rows, and their count below.
    pub fn headings(self, has_headings: bool) -> Self {
        Self { has_headings, ..self }
    }

    /// Whether every column has room.
    pub fn shows_all_columns(&self) -> bool {
        self.layout(&self.heading_rows()).iter().all(|column| column.column.is_some())
    }

    /// Whether no row, column or part of a value is left out.
    pub fn shows_all(&self) -> bool {
        let headings = self.heading_rows();
        let layout = self.layout(&headings);
        let is_whole = self.wraps(&layout) || headings.iter().chain(self.shown()).all(|row| height(row, &layout) == 1);
        is_whole && self.shows_all_columns() && self.shown().count() as u64 == self.rows
    }

    fn shown(&self) -> impl Iterator<Item = &Vec<String>> {
        self.head.iter().chain(&self.tail)
    }

    fn wraps(&self, layout: &[Layout]) -> bool {
        let lines = || self.shown().map(|row| height(row, layout)).sum::<usize>();
        self.wrap == Wrap::Always || self.wrap == Wrap::IfShort && lines() <= self.max_rows
    }

    fn heading_rows(&self) -> Vec<Vec<String>> {
        let fields = self.schema.fields();
        let names = fields.iter().map(|field| printable(field.name()).into_owned()).collect();
        let types = fields.iter().map(|field| printable(&type_name(field).to_lowercase()).into_owned()).collect();
        if self.has_headings { vec![names, types] } else { Vec::new() }
    }

    /// Adds the next rows.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_columns() != self.schema.fields().len() {
            return Err(Error::invalid("the batch does not have the table's columns"));
        }
        let (rows, tail_rows) = (batch.num_rows(), self.max_rows / 2);
        let for_head = rows.min((self.max_rows - tail_rows).saturating_sub(self.head.len()));
        let for_tail = (rows - for_head).min(tail_rows);
        self.head.extend(cells(&batch.slice(0, for_head))?);
        self.tail.extend(cells(&batch.slice(rows - for_tail, for_tail))?);
        self.tail.drain(..self.tail.len().saturating_sub(tail_rows));
        self.rows += rows as u64;
        Ok(())
    }

    fn layout(&self, headings: &[Vec<String>]) -> Vec<Layout> {
        let widest = |column: usize| {
            let lines = headings.iter().chain(self.shown());
            lines.map(|line| line[column].width()).max().unwrap_or(0).max(1)
        };
        let widths: Vec<_> = (0..self.schema.fields().len()).map(widest).collect();
        let length =
            |columns: &[Layout], cap: usize| 1 + columns.iter().map(|c| c.width.min(cap) + MARGIN).sum::<usize>();
        let first_and_last = |shown: usize| {
            let column = |column: usize| Layout { column: Some(column), width: widths[column] };
            let gap = (shown < widths.len()).then_some(Layout { column: None, width: 1 });
            let last = widths.len() - shown / 2..widths.len();
            (0..shown.div_ceil(2)).map(column).chain(gap).chain(last.map(column)).collect::<Vec<_>>()
        };
        let most = widths.len().min(self.max_width / MARGIN);
        let shown = (2..=most).rfind(|&shown| length(&first_and_last(shown), NARROWEST) <= self.max_width);
        let mut columns = first_and_last(shown.unwrap_or(1));
        let widest = widths.iter().copied().max().unwrap_or(1).min(self.max_width);
        let cap = (2..=widest).rfind(|&cap| length(&columns, cap) <= self.max_width).unwrap_or(1);
        columns.iter_mut().for_each(|column| column.width = column.width.min(cap));
        columns
    }

    fn align(&self, column: usize) -> Align {
        if Type::of(self.schema.field(column)).is_numeric() { Align::Right } else { Align::Left }
    }
}

/// About how many lines a row takes when it is wrapped. It is 1 only if every value fits.
fn height(row: &[String], layout: &[Layout]) -> usize {
    layout.iter().filter_map(|it| Some(row[it.column?].width().div_ceil(it.width))).fold(1, usize::max)
}

fn cells(batch: &RecordBatch) -> Result<Vec<Vec<String>>> {
    let mut rows = vec![Vec::new(); batch.num_rows()];
    for column in columns(batch)? {
        for (row, value) in rows.iter_mut().zip(&column) {
            row.push(printable(value.unwrap_or("NULL")).into_owned());
        }
    }
    Ok(rows)
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.schema.fields();
        if fields.is_empty() {
            return Ok(());
        }
        let headings = self.heading_rows();
        let layout = self.layout(&headings);
        let (shown_rows, wraps) = (self.shown().count(), self.wraps(&layout));
        let parts_rows = wraps && self.shown().any(|row| height(row, &layout) > 1);

        rule(f, &layout, ['┌', '┬', '┐'])?;
        headings.iter().try_for_each(|heading| lines(f, &layout, heading, wraps, |_| Align::Centre))?;
        let gap = ((shown_rows as u64) < self.rows).then(|| vec!["⋮".to_owned(); fields.len()]);
        if self.has_headings {
            rule(f, &layout, ['├', '┼', '┤'])?;
        }
        for (number, row) in self.head.iter().chain(&gap).chain(&self.tail).enumerate() {
            if parts_rows && number > 0 {
                rule(f, &layout, ['├', '┼', '┤'])?;
            }
            let is_gap = gap.is_some() && number == self.head.len();
            lines(f, &layout, row, wraps, |column| if is_gap { Align::Centre } else { self.align(column) })?;
        }
        rule(f, &layout, ['└', '┴', '┘'])?;
        if !self.has_headings && gap.is_none() && self.shows_all_columns() {
            return Ok(());
        }

        write!(f, "{} {}", self.rows, if self.rows == 1 { "row" } else { "rows" })?;
        if (shown_rows as u64) < self.rows {
            write!(f, " ({shown_rows} shown)")?;
        }
        if layout.iter().any(|column| column.column.is_none()) {
            write!(f, ", {} columns ({} shown)", fields.len(), layout.len() - 1)?;
        }
        Ok(())
    }
}

fn rule(f: &mut fmt::Formatter<'_>, layout: &[Layout], [start, between, end]: [char; 3]) -> fmt::Result {
    let dashes: Vec<_> = layout.iter().map(|column| "─".repeat(column.width + 2)).collect();
    writeln!(f, "{start}{}{end}", dashes.join(&between.to_string()))
}

/// Draws one row.
fn lines(
    f: &mut fmt::Formatter<'_>,
    layout: &[Layout],
    row: &[String],
    wraps: bool,
    align: impl Fn(usize) -> Align,
) -> fmt::Result {
    if !wraps || height(row, layout) == 1 {
        return line(f, layout, |column| (&row[column], align(column)));
    }
    let mut pieces = vec![Vec::new(); row.len()];
    for (column, width) in layout.iter().filter_map(|it| Some((it.column?, it.width))) {
        pieces[column] = wrapped(&row[column], width);
    }
    (0..pieces.iter().map(Vec::len).max().unwrap_or(1)).try_for_each(|number| {
        line(f, layout, |column| (pieces[column].get(number).copied().unwrap_or_default(), align(column)))
    })
}

fn line<'a>(f: &mut fmt::Formatter<'_>, layout: &[Layout], cell: impl Fn(usize) -> (&'a str, Align)) -> fmt::Result {
    for Layout { column, width } in layout {
        let (text, align) = column.map_or(("…", Align::Left), &cell);
        let text = cut(text, *width);
        let room = width.saturating_sub(text.width());
        let before = match align {
            Align::Left => 0,
            Align::Centre => room / 2,
            Align::Right => room,
        };
        write!(f, "│ {}{text}{} ", " ".repeat(before), " ".repeat(room - before))?;
    }
    f.write_char('│')?;
    f.write_char('\n')
}

/// `text`, or as much of it as fits before an ellipsis.
fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
