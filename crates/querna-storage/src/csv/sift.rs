//! Leaves the bad rows of a block out, and says what is wrong with each.
//!
//! As in DuckDB, a value counts only in a column that the query reads.

use arrow::array::ArrayRef;
use querna_source::Result;

use super::blocks::Block;
use super::convert::Fields;
use super::records::Record;
use super::rejects::{Flaw, Reject};
use super::respell::STAND_IN;
use super::{CsvTable, shown};

pub(super) struct Sieve<'a> {
    pub table: &'a CsvTable,
    pub block: &'a Block,
    /// Those that the query reads.
    pub columns: &'a [usize],
}

/// The good rows of a block.
pub(super) struct Sifted {
    pub rows: Vec<Record>,
    pub columns: Vec<ArrayRef>,
    pub bad_rows: Vec<Record>,
}

impl Sieve<'_> {
    pub(super) fn sift(&self) -> Result<Sifted> {
        let (mut rows, mut bad_rows) = (self.block.rows.clone(), self.block.misshapen.clone());
        let convert =
            |rows: &[Record]| self.columns.iter().map(|&column| self.fields(rows, column).convert()).collect();
        // Most blocks have no bad value, and are converted once.
        if self.block.replaced.is_empty()
            && let Ok(columns) = convert(&rows)
        {
            return Ok(Sifted { rows, columns, bad_rows });
        }
        let mut is_bad = vec![false; rows.len()];
        self.bad_values(&rows)?.into_iter().for_each(|(position, ..)| is_bad[position] = true);
        let mut is_bad = is_bad.into_iter();
        bad_rows.extend(rows.extract_if(.., |_| is_bad.next() == Some(true)));
        Ok(Sifted { columns: convert(&rows)?, rows, bad_rows })
    }

    fn fields<'a>(&'a self, rows: &'a [Record], column: usize) -> Fields<'a> {
        Fields { file: &self.table.file, block: self.block, rows, column, kind: &self.table.kinds[column] }
    }

    /// For each: the row's position, the column, and what is wrong.
    fn bad_values(&self, rows: &[Record]) -> Result<Vec<(usize, usize, Flaw)>> {
        let mut found = Vec::new();
        for &column in self.columns {
            let is_garbled = |position: &usize| self.has_bad_bytes(rows[*position], column);
            found.extend((0..rows.len()).filter(is_garbled).map(|position| (position, column, Flaw::Encoding)));
            let misfits = self.fields(rows, column).misfits()?.into_iter().filter(|position| !is_garbled(position));
            found.extend(misfits.map(|position| (position, column, Flaw::Cast)));
        }
        Ok(found)
    }

    fn has_bad_bytes(&self, row: Record, column: usize) -> bool {
        let replaced = &self.block.replaced;
        !replaced.is_empty() && column < row.fields() && {
            let span = self.block.records.field_span(row, column);
            replaced
                .get(replaced.partition_point(|&position| position < span.start))
                .is_some_and(|it| span.contains(it))
        }
    }

    /// All that is wrong with these rows, in the order of the text. Lines are counted from the block's first.
    pub(super) fn explain(&self, mut rows: Vec<Record>) -> Result<Vec<Reject>> {
        let start = |record: Record| self.block.records.span(record).start;
        rows.sort_unstable_by_key(|&row| start(row));
        let mut flaws = self.bad_values(&rows)?;
        for (position, &row) in rows.iter().enumerate() {
            flaws.extend(self.bad_shape(row).into_iter().map(|(column, flaw)| (position, column, flaw)));
        }
        flaws.sort_by_key(|&(position, column, _)| (position, column));
        let mut lines = (0..).zip(self.block.all_records().map(start)).peekable();
        let reject = |(position, column, flaw): (usize, usize, Flaw)| {
            while lines.next_if(|&(_, line_start)| line_start < start(rows[position])).is_some() {}
            self.reject(rows[position], lines.peek().map_or(0, |&(line, _)| line), column, flaw)
        };
        Ok(flaws.into_iter().map(reject).collect())
    }

    fn bad_shape(&self, row: Record) -> Vec<(usize, Flaw)> {
        let (options, width, found) = (&self.table.file.options, self.table.kinds.len(), row.fields());
        match self.block.stray_quote(row, options.quote) {
            Some(column) => vec![(column, Flaw::Quote)],
            None if found < width && !options.pad_short_rows => (found..width).map(|it| (it, Flaw::Missing)).collect(),
            None if !options.cut_long_rows && (width..found).any(|it| !self.block.field(row, it).is_blank()) => {
                (width..found).map(|column| (column, Flaw::Surplus)).collect()
            }
            None => Vec::new(),
        }
    }

    fn reject(&self, row: Record, line: u64, column: usize, flaw: Flaw) -> Reject {
        let (file, span) = (&self.table.file, self.block.records.span(row));
        let message = match flaw {
            Flaw::Cast => {
                format!(
                    "{} is not {}",
                    shown(&self.block.field(row, column).value),
                    self.table.kinds[column].data_type()
                )
            }
            Flaw::Missing | Flaw::Surplus => {
                format!("expected {} fields, but found {}", self.table.kinds.len(), row.fields())
            }
            Flaw::Quote => "a quote is not closed at the end of its field".to_owned(),
            Flaw::Encoding => "the text is not UTF-8".to_owned(),
        };
        // DuckDB counts from 1, and points at the end of a short row and at the delimiter before a surplus field.
        let (position, column_number) = match flaw {
            Flaw::Missing => (span.end + 1, column),
            Flaw::Surplus => (self.block.records.field_span(row, column).start, column + 1),
            _ => (self.block.records.field_span(row, column).start + 1, column + 1),
        };
        let mut text = String::from_utf8_lossy(&self.block.text[span]).into_owned();
        if let Some(delimiter) = &file.options.long_delimiter {
            text = text.replace(char::from(STAND_IN), delimiter);
        }
        Reject {
            line,
            line_position: self.block.offset_of(row) + 1,
            position: self.block.offset + position as u64,
            column_number: column_number as u64,
            column_name: file.layout.names.get(column).cloned(),
            flaw,
            text,
            message,
        }
    }
}
