//! Scans the files of a set one after another, each with its own reader.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::task::{Poll, Waker};

use querna_expr::{Column, Scalar, Symbol};

use super::buckets::CheckedCursor;
use super::deletions::MaskedCursor;
use super::schema::Conversion;
use super::table::{FileTable, Member, Origin};
use crate::prune::{Pruner, Zone};
use crate::{Cursor, Failure, Morsels, Result, ScanRequest, Span};

pub(super) struct SetScan {
    table: Arc<FileTable>,
    /// The requested columns.
    columns: Vec<usize>,
    members: Vec<MemberScan>,
    /// Each morsel's place in `members`, and its number there.
    morsels: Vec<(usize, usize)>,
    /// The keys of the buckets, with their places in the request, if the scan relies on the files' names for those.
    checked_keys: Option<Vec<(usize, Symbol)>>,
}

struct MemberScan {
    member: usize,
    morsels: Arc<dyn Morsels>,
    readings: Vec<Reading>,
    deleted: Option<Arc<[u64]>>,
}

/// How to get a requested column. Positions are those of the file's own request.
enum Reading {
    Stored(usize),
    Converted(usize, Arc<Conversion>),
    Constant(Scalar),
}

impl SetScan {
    pub fn new(table: Arc<FileTable>, mut request: ScanRequest) -> Result<Self> {
        let checked_keys = keys_to_check(&table, &mut request);
        // The filters now include the keys of joins, which were not known when the files were chosen.
        let path_values = |(column, number): (usize, usize)| {
            let own = &table.set.path_columns[number];
            Some((column, Conversion::new(&own.field, table.field(column)).apply(&own.values).ok()?))
        };
        let known: Vec<_> = table.unstored_path_columns().into_iter().filter_map(path_values).collect();
        let passing = table.set.may_match(table.schema.fields(), &request.columns, &request.filters, &known);
        let pruner = Pruner::new(&request.columns, &request.filters);
        let mut chosen = Vec::new();
        for (number, member) in table.members.iter().enumerate() {
            if passing.value(member.opened.file) {
                let (readings, own_columns) = readings(&table, member, &request)?;
                if constants_may_match(&readings, &request, &pruner) {
                    chosen.push((number, readings, own_columns));
                }
            }
        }

        let (files, mut members, mut morsels) = (chosen.len(), Vec::new(), Vec::new());
        for (member, readings, columns) in chosen {
            let opened = &table.members[member].opened;
            // Threads have other files to go on to, until the last.
            let is_last = members.len() + 1 == files;
            let threads = if is_last { request.threads } else { request.threads.div_ceil(files) };
            let own_request = ScanRequest { columns, weighted: false, limit: None, threads, ..request.clone() };
            let mut own = opened.table.clone().scan(own_request.clone())?;
            if own.count() == 0 && checked_keys.is_some() && !table.is_part {
                // That it lacks the key may be because it is of another bucket.
                own = opened.table.clone().scan(ScanRequest { filters: Vec::new(), limit: Some(1), ..own_request })?;
            }
            let deletions = table.set.files[opened.file].deletions.as_ref().filter(|_| own.count() > 0);
            let deleted = deletions.map(|deletions| deletions.rows()).transpose()?;
            morsels.extend((0..own.count()).map(|morsel| (members.len(), morsel)));
            members.push(MemberScan { member, morsels: own, readings, deleted });
        }
        let columns = request.columns.iter().map(|(column, _)| *column).collect();
        Ok(Self { columns, table, members, morsels, checked_keys })
    }
}

/// Adds to the request any key that it lacks.
fn keys_to_check(table: &FileTable, request: &mut ScanRequest) -> Option<Vec<(usize, Symbol)>> {
    let (buckets, fields) = (table.set.buckets.first().filter(|buckets| buckets.is_by_name)?, table.schema.fields());
    if !table.is_part {
        buckets.may_match(fields, &Pruner::new(&request.columns, &request.filters))?;
    }
    let key = |column: usize| {
        let place = request.columns.iter().position(|(asked, _)| *asked == column).unwrap_or(request.columns.len());
        if place == request.columns.len() {
            request.columns.push((column, Symbol::of(&fields[column])));
        }
        (place, request.columns[place].1.clone())
    };
    Some(buckets.columns(fields)?.into_iter().map(key).collect())
}

/// The columns to ask of one file. Filters reach only those that it stores in the table's type.
type OwnColumns = Vec<(usize, Symbol)>;

fn readings(table: &FileTable, member: &Member, request: &ScanRequest) -> Result<(Vec<Reading>, OwnColumns)> {
    let (mut readings, mut own_columns) = (Vec::new(), Vec::new());
    for (column, symbol) in &request.columns {
        let position = own_columns.len();
        readings.push(match member.origin(*column) {
            Origin::Constant => Reading::Constant(table.constant(member, *column)?),
            Origin::Stored(stored) => {
                own_columns.push((*stored, symbol.clone()));
                Reading::Stored(position)
            }
            Origin::Converted(stored, conversion) => {
                own_columns.push((*stored, Symbol::of(&member.opened.fields[*stored])));
                Reading::Converted(position, conversion.clone())
            }
        });
    }
    Ok((readings, own_columns))
}

/// A file that lacks a column fails most filters on it.
fn constants_may_match(readings: &[Reading], request: &ScanRequest, pruner: &Pruner) -> bool {
    let zone = |(reading, (column, _)): (&Reading, &(usize, Symbol))| match reading {
        Reading::Constant(value) => Some((*column, Zone::constant(value))),
        _ => None,
    };
    let zones: Vec<_> = readings.iter().zip(&request.columns).filter_map(zone).collect();
    pruner.may_match(&|column| zones.iter().find(|(at, _)| *at == column).map(|(_, zone)| zone))
}

impl Morsels for SetScan {
    fn count(&self) -> usize {
        self.morsels.len()
    }

    fn cursor_bytes(&self) -> usize {
        self.members.iter().map(|member| member.morsels.cursor_bytes()).max().unwrap_or(0)
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        let (member, morsel) = self.morsels[morsel];
        self.members[member].morsels.poll(morsel, waker)
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let (member, morsel) = self.morsels[morsel];
        let MemberScan { morsels, deleted, .. } = &self.members[member];
        let mut inner = morsels.clone().open(morsel)?;
        if let Some(deleted) = deleted {
            let path = self.table.path(&self.table.members[self.members[member].member]);
            let unnumbered = || Failure::unsupported("deleted rows are not supported in this format").reading(path);
            inner =
                Box::new(MaskedCursor::new(inner, deleted.clone(), morsels.first_row(morsel).ok_or_else(unnumbered)?));
        }
        let cursor = Box::new(SetCursor { scan: self.clone(), member, inner, rows: 0 });
        let (set, file) = (&self.table.set, self.table.members[self.members[member].member].opened.file);
        match &self.checked_keys {
            Some(keys) if let Some(bucket) = set.buckets[0].of_files[file] => {
                let path = set.files[file].location.path().clone();
                Ok(Box::new(CheckedCursor::new(cursor, &set.buckets[0], keys, bucket, path)?))
            }
            _ => Ok(cursor),
        }
    }

    fn range(&self, morsel: usize, column: usize) -> Option<RangeInclusive<i128>> {
        let (member, morsel) = self.morsels[morsel];
        match &self.members[member].readings[column] {
            Reading::Stored(position) => self.members[member].morsels.range(morsel, *position),
            Reading::Constant(value) => value.stored_integer().map(|value| value..=value),
            Reading::Converted(..) => None,
        }
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let all = if self.table.is_part { self.table.members.len() } else { self.table.set.files.len() };
        let (read, all) = (self.members.len() as u64, all as u64);
        let mut totals = vec![("files read", read), ("files pruned", all - read)];
        for (name, count) in self.members.iter().flat_map(|member| member.morsels.counters()) {
            match totals.iter_mut().find(|(known, _)| *known == name) {
                Some((_, total)) => *total += count,
                None => totals.push((name, count)),
            }
        }
        totals
    }

    fn warnings(&self) -> Vec<String> {
        let of_files = self.members.iter().flat_map(|member| member.morsels.warnings());
        self.table.set.warnings.iter().cloned().chain(of_files).collect()
    }
}

struct SetCursor {
    scan: Arc<SetScan>,
    member: usize,
    inner: Box<dyn Cursor>,
    rows: usize,
}

impl Cursor for SetCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        Ok(self.inner.advance()?.inspect(|span| self.rows = span.rows))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        let SetScan { table, columns, members, .. } = &*self.scan;
        let MemberScan { member, readings, .. } = &members[self.member];
        match &readings[column] {
            Reading::Stored(position) => self.inner.read(*position, rows),
            Reading::Constant(value) => {
                Ok(Column::Constant { value: value.clone(), rows: rows.map_or(self.rows, <[u32]>::len) })
            }
            Reading::Converted(position, conversion) => {
                let converted = conversion.apply(&self.inner.read(*position, rows)?.to_array()?);
                converted
                    .map(Column::Flat)
                    .map_err(|error| table.misfit(&table.members[*member], columns[column], error))
            }
        }
    }
}
