//! Scans one file. A column is converted only for the rows that are asked for.

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, Waker};

use arrow::datatypes::Fields;
use querna_expr::Column;
use querna_expr::json::Members;
use querna_source::{Cursor, Morsels, Result, ScanRequest, Span};

use super::JsonTable;
use super::convert::convert;
use super::split::Splitter;
use super::survey::MORSEL_BYTES;
use crate::error::{Attempt, InFile};
use crate::files::{NOT_UTF8, Reach, Relay};

/// The most values that a span has places for, at any depth.
const MOST_VALUES: usize = 1 << 19;

pub(super) struct JsonScan {
    table: Arc<JsonTable>,
    /// The requested columns, named by their keys.
    fields: Fields,
    span_rows: usize,
    /// How many values a row has in them.
    width: usize,
    /// Present if the morsels must be read one after another.
    relay: Option<Relay>,
}

impl JsonScan {
    pub(super) fn new(table: Arc<JsonTable>, request: &ScanRequest) -> Result<Self> {
        let columns: Vec<_> = request.columns.iter().map(|(column, _)| *column).collect();
        let (schema, JsonTable { text, survey, .. }) = (table.schema.project(&columns)?, &*table);
        let is_relayed = text.input.is_remote() || text.local_seekable_len().is_none() && survey.morsels.len() > 1;
        let relay = is_relayed.then(|| Relay::new(text, 0, MORSEL_BYTES));
        let width = schema.flattened_fields().len().max(1);
        let span_rows = request.batch_rows.min(MOST_VALUES / width).max(1);
        Ok(Self { fields: schema.fields().clone(), span_rows, width, relay, table })
    }

    fn relay_morsel(&self, number: usize, text: &mut dyn BufRead, bytes: &mut Vec<u8>) -> io::Result<Reach> {
        let morsels = &self.table.survey.morsels;
        let (part, last_end) = (&morsels[number].part, morsels[..number].last().map_or(0, |last| last.part.end));
        io::copy(&mut text.take(part.start - last_end), &mut io::sink())?;
        bytes.resize((part.end - part.start) as usize, 0);
        text.read_exact(bytes).map(|()| Reach::Read)
    }

    fn text_of(&self, number: usize) -> Attempt<String> {
        let (text, part) = (&self.table.text, self.table.survey.morsels[number].part.clone());
        let (file, mut bytes) = (text.input.open()?, vec![0; (part.end - part.start) as usize]);
        let cut = |number, text: &mut dyn BufRead, bytes: &mut Vec<u8>| self.relay_morsel(number, text, bytes);
        let read = match &self.relay {
            Some(relay) => relay.take(number, &file, &cut).map(|(rows, _)| rows),
            None => text.stream(&file, part),
        };
        let read = read.and_then(|mut rows| rows.read_exact(&mut bytes));
        file.check_unchanged()?;
        read?;
        Ok(String::from_utf8(bytes).map_err(|_| NOT_UTF8)?)
    }
}

impl Morsels for JsonScan {
    fn count(&self) -> usize {
        self.table.survey.morsels.len()
    }

    fn cursor_bytes(&self) -> usize {
        // The text, its copies in a relay and in the arrays, and the places of each value.
        let text = MORSEL_BYTES.min(self.table.text.estimated_len() as usize);
        3 * text + 40 * self.width * self.span_rows.min(self.table.survey.rows as usize)
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        self.relay.as_ref().map_or(Poll::Ready(()), |relay| relay.poll(morsel, waker))
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let text = self.text_of(morsel).reading(self.table.text.path())?;
        Ok(Box::new(JsonCursor { scan: self, text, position: 0, places: Vec::new() }))
    }
}

struct JsonCursor {
    scan: Arc<JsonScan>,
    text: String,
    /// Where the rows after the span start.
    position: usize,
    /// For each row of the span in turn, where the text has the value of each column.
    places: Vec<Range<u32>>,
}

impl JsonCursor {
    fn split_span(&mut self) -> Attempt<usize> {
        let (text, JsonScan { table, fields, span_rows, .. }) = (self.text.as_str(), &*self.scan);
        let place_of = |value: &str| {
            let start = (value.as_ptr().addr() - text.as_ptr().addr()) as u32;
            start..start + value.len() as u32
        };
        let (mut splitter, mut rows) = (Splitter::new(fields), 0);
        self.places.clear();
        // A row is an object or `null`.
        let next_row = |from: usize| (from..text.len()).find(|&at| matches!(text.as_bytes()[at], b'{' | b'n'));
        while let Some(start) = next_row(self.position).filter(|_| rows < *span_rows) {
            self.places.resize(fields.len() * (rows + 1), 0..0);
            let places = &mut self.places[fields.len() * rows..];
            self.position = start + "null".len();
            if text.as_bytes()[start] == b'{' {
                let mut object = Members::after(text, start);
                splitter.split(&mut object, |column, value| places[column] = place_of(value))?;
                self.position = text.len().min(object.position() + 1);
                if !table.options.splits_rows() {
                    places.fill(start as u32..self.position as u32);
                }
            }
            rows += 1;
        }
        Ok(rows)
    }
}

impl Cursor for JsonCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        let rows = self.split_span().reading(self.scan.table.text.path())?;
        Ok((rows > 0).then(|| Span::of(rows)))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        let JsonScan { table, fields, .. } = &*self.scan;
        let value = |row: usize| {
            let Range { start, end } = self.places[row * fields.len() + column];
            &self.text[start as usize..end as usize]
        };
        let values: Vec<_> = match rows {
            Some(rows) => rows.iter().map(|&row| value(row as usize)).collect(),
            None => (0..self.places.len() / fields.len()).map(value).collect(),
        };
        convert(&values, &fields[column], &table.options).map(Column::Flat).reading(table.text.path())
    }
}
