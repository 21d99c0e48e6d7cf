//! Scans the row groups of one file that the filters leave.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow::datatypes::Field;
use hashbrown::HashMap;
use querna_expr::{Column, Type, integer_bounds};
use querna_source::prune::{Pruner, Zone};
use querna_source::{Cursor, Failure, FailureKind, Morsels, Result, ScanRequest, Span};

use super::ParquetTable;
use super::decode::{ChunkDecoder, Unsupported, first_page_values};
use super::fetch::GroupFetch;
use super::footer::has_encrypted_columns;
use super::general::GeneralReader;
use crate::error::{Attempt, InFile, cannot_read};
use crate::files::{BufferPool, OpenFile};

/// A row group is cut into morsels only if each gets this many rows, since each must decode the dictionaries again.
/// Measured on TPC-H, whose groups have 113,000 rows: parts of 32,768 make it 1.6 times as slow.
const MIN_PART_ROWS: usize = 1 << 18;

/// Row groups stay whole in a file that has this many.
const ENOUGH_MORSELS: usize = 256;

/// Common writers put no more rows than this in a page.
const MOST_PAGE_ROWS: usize = 1 << 17;

/// A guess at the pages and dictionaries that the reader of a list or struct holds.
const NESTED_COLUMN_BYTES: usize = 4 << 20;

pub(super) struct ParquetScan {
    table: Arc<ParquetTable>,
    columns: Vec<usize>,
    batch_rows: usize,
    /// A row group, and rows of it.
    morsels: Vec<(usize, Range<usize>)>,
    groups_read: usize,
    /// By row group, in a remote file.
    fetches: HashMap<usize, GroupFetch>,
    buffers: Arc<BufferPool>,
}

impl ParquetScan {
    pub(super) fn new(table: Arc<ParquetTable>, request: &ScanRequest) -> Self {
        let (footer, pruner) = (&table.footer, Pruner::new(&request.columns, &request.filters));
        let mut groups: Vec<_> = (0..footer.group_rows.len()).filter(|&group| footer.group_rows[group] > 0).collect();
        pruner.retain(&mut groups, &|column| footer.zones(column));
        let columns: Vec<_> = request.columns.iter().map(|(column, _)| *column).collect();
        let morsels = cut(&table, &groups, &columns, request.threads);
        let fetches = morsels.chunk_by(|a, b| a.0 == b.0).filter_map(|parts| {
            let group = parts[0].0;
            Some((group, GroupFetch::plan(&table, group, &columns, parts.len())?))
        });
        Self {
            fetches: fetches.collect(),
            morsels,
            groups_read: groups.len(),
            columns,
            batch_rows: request.batch_rows,
            buffers: BufferPool::shared(),
            table,
        }
    }
}

/// Cuts large row groups into parts. Each part decompresses every page that it touches, and some writers make one page
/// of a whole group, so such groups are cut only for threads that would be idle. Measured on a page of 3 million rows
/// with two threads: a filtered sum takes 32 ms in two parts, and 117 ms in eleven.
fn cut(table: &ParquetTable, groups: &[usize], columns: &[usize], threads: usize) -> Vec<(usize, Range<usize>)> {
    let footer = &table.footer;
    let part_rows = MIN_PART_ROWS.max(footer.rows / ENOUGH_MORSELS);
    let large_group = groups.iter().find(|&&group| footer.group_rows[group] >= 2 * part_rows);
    let page_rows = large_group.and_then(|&group| page_rows(table, group, columns)).unwrap_or(0).max(1);
    let parts_of = |&group: &usize| {
        let rows = footer.group_rows[group];
        let parts = (rows / page_rows).max(threads / groups.len()).min(rows / part_rows).max(1);
        (0..parts).map(move |part| (group, rows * part / parts..rows * (part + 1) / parts))
    };
    groups.iter().flat_map(parts_of).collect()
}

/// The rows in a page of the largest of `columns`. That is not worth a request to a server.
fn page_rows(table: &ParquetTable, group: usize, columns: &[usize]) -> Option<usize> {
    let chunks = columns.iter().filter_map(|&column| table.footer.chunk(group, column));
    let largest = chunks.max_by_key(|chunk| chunk.uncompressed_size()).filter(|_| !table.input.is_remote())?;
    first_page_values(&table.input.open().ok()?, largest)
}

impl Morsels for ParquetScan {
    fn count(&self) -> usize {
        self.morsels.len()
    }

    fn cursor_bytes(&self) -> usize {
        let Some(&(group, _)) = self.morsels.first() else { return 0 };
        let footer = &self.table.footer;
        let pages = footer.group_rows[group].div_ceil(MOST_PAGE_ROWS);
        let page_bytes = |&column: &usize| match footer.chunk(group, column) {
            Some(chunk) => usize::try_from(chunk.uncompressed_size()).unwrap_or(0) / pages,
            None => NESTED_COLUMN_BYTES,
        };
        self.columns.iter().map(page_bytes).fold(0, usize::saturating_add)
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let (group, rows) = self.morsels[morsel].clone();
        let (mut file, readers) = (self.table.input.open()?, self.columns.iter().map(|_| None).collect());
        if let Some(fetch) = self.fetches.get(&group) {
            file = fetch.complete(file).reading(self.table.input.path())?;
        }
        Ok(Box::new(ParquetCursor { scan: self, file, group, span: rows.start..rows.start, end: rows.end, readers }))
    }

    fn range(&self, morsel: usize, column: usize) -> Option<RangeInclusive<i128>> {
        let zone = self.table.footer.zones(self.columns[column]).get(self.morsels[morsel].0)?;
        zone.numbers().map(|(min, max)| min..=max)
    }

    fn first_row(&self, morsel: usize) -> Option<u64> {
        let (group, rows) = &self.morsels[morsel];
        Some((self.table.footer.group_rows[..*group].iter().sum::<usize>() + rows.start) as u64)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let pruned = self.table.footer.group_rows.len() - self.groups_read;
        vec![("row groups read", self.groups_read as u64), ("row groups pruned", pruned as u64)]
    }
}

struct ParquetCursor {
    scan: Arc<ParquetScan>,
    file: OpenFile,
    group: usize,
    span: Range<usize>,
    end: usize,
    /// One for each requested column, made when it is first read.
    readers: Vec<Option<Reader>>,
}

enum Reader {
    Own(Box<ChunkDecoder>),
    General(Box<GeneralReader>),
}

impl ParquetCursor {
    fn decode(&mut self, requested: usize, rows: Option<&[u32]>) -> Attempt<Column> {
        let (footer, column) = (&self.scan.table.footer, self.scan.columns[requested]);
        let reader = &mut self.readers[requested];
        if let (None, Some(chunk)) = (&reader, footer.chunk(self.group, column)) {
            let is_amended = footer.columns[column].amendments.is_some();
            let data_type = if is_amended { footer.arrow.schema() } else { &footer.schema }.field(column).data_type();
            let metadata = footer.metadata().file_metadata();
            let decoder = ChunkDecoder::new(&self.file, metadata, chunk, data_type, &self.scan.buffers);
            *reader = decoder.map(Box::new).map(Reader::Own);
        }
        match reader {
            Some(Reader::General(general)) => return general.read(self.span.clone(), rows),
            Some(Reader::Own(decoder)) => match decoder.read(self.span.clone(), rows) {
                Err(cause) if cause.is::<Unsupported>() => {}
                decoded => return decoded,
            },
            None => {}
        }
        let mut general = GeneralReader::new(&self.file, footer, self.group, column, self.span.clone())?;
        let decoded = general.read(self.span.clone(), rows);
        *reader = Some(Reader::General(Box::new(general)));
        decoded
    }
}

impl Cursor for ParquetCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        self.span = self.span.end..self.end.min(self.span.end + self.scan.batch_rows);
        if self.span.is_empty() {
            self.file.check_unchanged().reading(self.scan.table.input.path())?;
            return Ok(None);
        }
        Ok(Some(Span::of(self.span.len())))
    }

    fn read(&mut self, requested: usize, rows: Option<&[u32]>) -> Result<Column> {
        let decoded = self.decode(requested, rows);
        let (table, column) = (&self.scan.table, self.scan.columns[requested]);
        let field = table.footer.schema.field(column);
        let zone = &table.footer.zones(column)[self.group];
        // A chunk keeps its bounds only if its values stay as they are.
        let decoded = match table.footer.columns[column].amendments.as_ref().filter(|_| zone.bounds.is_none()) {
            Some(amendments) => decoded.and_then(|values| Ok(Column::Flat(amendments.apply(&values.to_array()?)?))),
            None => decoded,
        };
        decoded.and_then(|values| within(zone, field, values)).map_err(|cause| {
            let cause = match self.file.check_unchanged() {
                Err(changed) => changed.into(),
                Ok(()) if has_encrypted_columns(&self.file) => {
                    Failure::unsupported("encryption is not supported").into()
                }
                Ok(()) => cause,
            };
            let name = field.name();
            let place = format!("column {name:?} of row group {}", self.group);
            cannot_read(table.input.path(), Failure::of(cause, FailureKind::Damaged).within(place))
        })
    }
}

/// Operators size arrays and drop checks by statistics and by the digits of decimals, so values are held to both.
fn within(zone: &Zone, field: &Field, values: Column) -> Attempt<Column> {
    let digits = match Type::of(field) {
        Type::Decimal(digits, _) => 10i128.checked_pow(digits.into()),
        _ => None,
    };
    let limits = [zone.numbers(), digits.map(|beyond| (1 - beyond, beyond - 1))];
    let mut contradicts = zone.never_null && values.nulls().is_some();
    if limits != [None; 2]
        && let Some((least, most)) = integer_bounds(&values.to_array()?)
    {
        contradicts |= limits.into_iter().flatten().any(|(min, max)| least < min || most > max);
    }
    if contradicts { Err("its values contradict its statistics or its type".into()) } else { Ok(values) }
}
