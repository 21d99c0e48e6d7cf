//! A result drawn as a table.

use std::collections::VecDeque;
use std::fmt::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use querna_expr::Type;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{columns, printable, type_name};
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
    head: Vec<Vec<String>>,
    tail: VecDeque<Vec<String>>,
    rows: u64,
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
        Self { schema, max_rows: usize::MAX, max_width: usize::MAX, head: Vec::new(), tail: VecDeque::new(), rows: 0 }
    }

    /// Shows at most this many of the rows that are pushed from now on.
    pub fn max_rows(self, max_rows: usize) -> Self {
        Self { max_rows, ..self }
    }

    /// Fits lines to this many terminal cells, by cutting long values and then leaving out middle columns.
    pub fn max_width(self, max_width: usize) -> Self {
        Self { max_width, ..self }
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

    fn layout(&self, headings: &[Vec<String>; 2]) -> Vec<Layout> {
        let widest = |column: usize| {
            let lines = headings.iter().chain(&self.head).chain(&self.tail);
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
        let headings = [
            fields.iter().map(|field| printable(field.name()).into_owned()).collect(),
            fields.iter().map(|field| printable(&type_name(field).to_lowercase()).into_owned()).collect(),
        ];
        let layout = self.layout(&headings);
        let shown_rows = self.head.len() + self.tail.len();

        rule(f, &layout, ['┌', '┬', '┐'])?;
        headings.iter().try_for_each(|heading| line(f, &layout, |column| (&heading[column], Align::Centre)))?;
        rule(f, &layout, ['├', '┼', '┤'])?;
        self.head.iter().try_for_each(|row| line(f, &layout, |column| (&row[column], self.align(column))))?;
        if (shown_rows as u64) < self.rows {
            line(f, &layout, |_| ("⋮", Align::Centre))?;
        }
        self.tail.iter().try_for_each(|row| line(f, &layout, |column| (&row[column], self.align(column))))?;
        rule(f, &layout, ['└', '┴', '┘'])?;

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
