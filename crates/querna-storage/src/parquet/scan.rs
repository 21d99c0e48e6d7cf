//! Scans the row groups of one file that the filters leave.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::task::{Poll, Waker};

use arrow::datatypes::Field;
use parquet::file::metadata::ColumnChunkMetaData;
use querna_expr::{Column, Type, integer_bounds};
use querna_source::prune::{Pruner, Zone};
use querna_source::{Cursor, Failure, FailureKind, Morsels, Result, ScanRequest, Span};

use super::ParquetTable;
use super::decode::{ChunkDecoder, ListDecoder, Unsupported};
use super::fetch::GroupFetch;
use super::footer::has_encrypted_columns;
use super::general::GeneralReader;
use super::parts::part_rows;
use super::shared::{OpenPart, SharedGroup};
use crate::error::{Attempt, InFile, cannot_read};
use crate::files::{BufferPool, OpenFile, ThreadPools};

/// Common writers put no more rows than this in a page.
const MOST_PAGE_ROWS: usize = 1 << 17;

/// Nor more bytes, however wide the rows are.
const LARGEST_PAGE: usize = 128 << 20;

pub(super) struct ParquetScan {
    table: Arc<ParquetTable>,
    columns: Vec<usize>,
    /// The groups that the filters leave.
    groups: Vec<Group>,
    /// A place in `groups`, and rows of that group.
    morsels: Vec<(usize, Range<usize>)>,
    pools: ThreadPools,
}

struct Group {
    number: usize,
    span_rows: usize,
    cursor_bytes: usize,
    /// Present if it is cut into parts.
    shared: Option<Arc<SharedGroup>>,
    /// Present in a remote file.
    fetch: Option<GroupFetch>,
}

impl ParquetScan {
    pub(super) fn new(table: Arc<ParquetTable>, request: &ScanRequest) -> Self {
        let (footer, pruner) = (&table.footer, Pruner::new(&request.columns, &request.filters));
        let mut numbers: Vec<_> = (0..footer.group_rows.len()).filter(|&group| footer.group_rows[group] > 0).collect();
        pruner.retain(&mut numbers, &|column| footer.zones(column));
        let columns: Vec<_> = request.columns.iter().map(|(column, _)| *column).collect();
        let leaves = footer.leaves_of(&columns);

        let (mut groups, mut morsels) = (Vec::with_capacity(numbers.len()), Vec::new());
        for (&number, part_rows) in numbers.iter().zip(part_rows(&table, &numbers, &columns, request.threads)) {
            let rows = footer.group_rows[number];
            let parts = (0..rows).step_by(part_rows).map(|start| start..rows.min(start + part_rows));
            let fetch = GroupFetch::plan(&table, number, &leaves, parts.len());
            let shared = (parts.len() > 1).then(|| Arc::new(SharedGroup::new(rows, part_rows)));
            morsels.extend(parts.map(|rows| (groups.len(), rows)));

            let chunks = || footer.chunks(number, &leaves);
            let bytes = chunks().map(uncompressed_bytes).fold(0, usize::saturating_add);
            let span_rows = request.rows_in_span(bytes / rows);
            let page_bytes = chunks().map(|chunk| page_bytes(chunk, rows)).fold(0, usize::saturating_add);
            let cursor_bytes = page_bytes.saturating_add(fetch.as_ref().map_or(0, |fetch| fetch.chunks.bytes()));
            groups.push(Group { number, span_rows, cursor_bytes, shared, fetch });
        }
        Self { table, columns, groups, morsels, pools: ThreadPools::default() }
    }

    fn group_of(&self, morsel: usize) -> &Group {
        &self.groups[self.morsels[morsel].0]
    }
}

fn uncompressed_bytes(chunk: &ColumnChunkMetaData) -> usize {
    usize::try_from(chunk.uncompressed_size()).unwrap_or(0)
}

/// About what the reader of a chunk holds of its pages.
fn page_bytes(chunk: &ColumnChunkMetaData, rows: usize) -> usize {
    (uncompressed_bytes(chunk) / rows.div_ceil(MOST_PAGE_ROWS)).min(LARGEST_PAGE)
}

impl Morsels for ParquetScan {
    fn count(&self) -> usize {
        self.morsels.len()
    }

    fn cursor_bytes(&self) -> usize {
        self.groups.iter().map(|group| group.cursor_bytes).max().unwrap_or(0)
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        self.group_of(morsel).fetch.as_ref().map_or(Poll::Ready(()), |fetch| fetch.chunks.poll(waker))
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let (group, rows) = (self.group_of(morsel), self.morsels[morsel].1.clone());
        let mut file = self.table.input.open()?;
        if let Some(fetch) = &group.fetch {
            file = fetch.complete(file).reading(self.table.input.path())?;
        }
        Ok(Box::new(ParquetCursor {
            file,
            buffers: self.pools.own(),
            group: group.number,
            span_rows: group.span_rows,
            span: rows.start..rows.start,
            end: rows.end,
            readers: self.columns.iter().map(|_| None).collect(),
            part: group.shared.clone().map(|group| OpenPart { group, rows }),
            scan: self,
        }))
    }

    fn range(&self, morsel: usize, column: usize) -> Option<RangeInclusive<i128>> {
        let zone = self.table.footer.zones(self.columns[column]).get(self.group_of(morsel).number)?;
        zone.numbers().map(|(min, max)| min..=max)
    }

    fn first_row(&self, morsel: usize) -> Option<u64> {
        let rows_before: usize = self.table.footer.group_rows[..self.group_of(morsel).number].iter().sum();
        Some((rows_before + self.morsels[morsel].1.start) as u64)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let pruned = self.table.footer.group_rows.len() - self.groups.len();
        vec![("row groups read", self.groups.len() as u64), ("row groups pruned", pruned as u64)]
    }
}

struct ParquetCursor {
    scan: Arc<ParquetScan>,
    file: OpenFile,
    buffers: Arc<BufferPool>,
    group: usize,
    /// Present if the morsel is not the whole group.
    part: Option<OpenPart>,
    span_rows: usize,
    span: Range<usize>,
    end: usize,
    /// One for each requested column, made when it is first read.
    readers: Vec<Option<Reader>>,
}

enum Reader {
    Own(Box<ChunkDecoder>),
    List(Box<ListDecoder>),
    General(Box<GeneralReader>),
}

impl ParquetCursor {
    fn own_reader(&self, column: usize) -> Option<Reader> {
        let footer = &self.scan.table.footer;
        let list = footer.flat_list(column);
        let leaf = footer.columns[column].leaf.or(list.map(|(leaf, _)| leaf))?;
        let chunk = footer.metadata().row_group(self.group).columns().get(leaf)?;
        let data_type = list.map_or(footer.stored_type(column), |(_, item)| item.data_type());
        let metadata = footer.metadata().file_metadata();
        let mut decoder = ChunkDecoder::new(&self.file, metadata, chunk, data_type, &self.buffers)?;
        if let Some(part) = &self.part {
            decoder.join(part.leaf(leaf).chunk.clone(), chunk, part.rows.clone());
        }
        let Some((_, item)) = list else { return Some(Reader::Own(Box::new(decoder))) };
        let is_optional = footer.arrow.parquet_schema().get_column_root(leaf).is_optional();
        let slots = usize::try_from(chunk.num_values()).ok()?;
        Some(Reader::List(Box::new(ListDecoder::new(decoder, item.clone(), is_optional, slots))))
    }

    fn decode(&mut self, requested: usize, rows: Option<&[u32]>) -> Attempt<Column> {
        let (footer, column) = (&self.scan.table.footer, self.scan.columns[requested]);
        if self.readers[requested].is_none() {
            self.readers[requested] = self.own_reader(column);
        }
        let reader = &mut self.readers[requested];
        let decoded = match reader {
            Some(Reader::General(general)) => return general.read(self.span.clone(), rows),
            Some(Reader::Own(decoder)) => decoder.read(self.span.clone(), rows),
            Some(Reader::List(decoder)) => decoder.read(self.span.clone(), rows),
            None => Err(Unsupported.into()),
        };
        if !decoded.as_ref().is_err_and(|cause| cause.is::<Unsupported>()) {
            return decoded;
        }
        let mut general =
            GeneralReader::new(&self.file, footer, self.group, self.part.as_ref(), column, self.span.clone())?;
        let decoded = general.read(self.span.clone(), rows);
        *reader = Some(Reader::General(Box::new(general)));
        decoded
    }
}

impl Cursor for ParquetCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        self.span = self.span.end..self.end.min(self.span.end + self.span_rows);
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
