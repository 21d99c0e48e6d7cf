//! Keeps the keys of a table unique, and finds the chunks that hold given keys.
//!
//! An index is a stack of immutable runs, which versions share. A run lists hashes of keys in order, each with the id of
//! a row. An edit pushes a run for the keys that it writes, and runs of like size merge, so there are few.
//!
//! Nothing is taken out when a row goes or its key changes: whoever finds an id checks it against the table. The newest
//! run that has a hash lists every row whose key has that hash, so a key that comes and goes leaves no trail to search.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::row::{RowConverter, Rows, SortField};
use hashbrown::{DefaultHashBuilder, HashSet};
use querna_expr::types::storage;
use querna_expr::{Column, Comparison, Expr, Op, Scalar, Symbol, Type, canonical};
use querna_source::{Result, ScanRequest, Workers};

use super::MemoryTable;
use super::chunk::{CHUNK_ROWS, Chunk};
use super::dictionary::Dictionary;
use super::subset::RowIds;
use crate::files::joined;

/// A scan looks up no more keys than this. Filters on several columns multiply.
const MOST_LOOKUPS: usize = 1 << 16;

/// The hash of a key, and the id of a row that had it.
type Entry = (u64, i64);

#[derive(Clone)]
pub(super) struct Index {
    pub columns: Vec<usize>,
    hasher: DefaultHashBuilder,
    /// The oldest first. Each is at least twice as long as the next.
    runs: Vec<Arc<Vec<Entry>>>,
}

impl Index {
    /// It fails if two rows have the same key. A key that holds NULL is like no other.
    pub(super) fn build(table: &MemoryTable, columns: Vec<usize>, workers: &dyn Workers) -> Result<Self> {
        let mut index = Self { columns, hasher: DefaultHashBuilder::default(), runs: Vec::new() };
        index.add(table, &RowIds::ALL, workers).map(|()| index)
    }

    pub(super) fn bytes(&self) -> usize {
        self.len() * size_of::<Entry>()
    }

    fn len(&self) -> usize {
        self.runs.iter().map(|run| run.len()).sum()
    }

    /// Whether so many entries are out of date that to build it anew costs no more than those changes did.
    pub(super) fn is_stale(&self, rows: usize) -> bool {
        self.len() > 2 * rows
    }

    /// Takes in the keys that these rows now have, unless one of them is that of another row.
    pub(super) fn add(&mut self, table: &MemoryTable, written: &RowIds, workers: &dyn Workers) -> Result<()> {
        let mut run = self.entries(&table.subset(written)?, workers)?;
        let rivals = RowIds::of(run.iter().flat_map(|&(hash, _)| self.find(hash)));
        let mut rivals = self.entries(&table.subset(&rivals)?, workers)?;
        rivals.retain(|(hash, _)| run.binary_search_by_key(hash, |entry| entry.0).is_ok());
        if !rivals.is_empty() {
            run.append(&mut rivals);
            run.sort();
            run.dedup();
        }
        let alike = run.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1);
        self.check_unique(&table.subset(&RowIds::of(alike.flatten().map(|&(_, id)| id)))?)?;

        while let Some(older) = self.runs.pop_if(|older| older.len() < 2 * run.len()) {
            run = merged(&older, &run);
        }
        self.runs.extend((!run.is_empty()).then(|| Arc::new(run)));
        Ok(())
    }

    /// The ids of all rows whose key has this hash, and maybe of others.
    fn find(&self, hash: u64) -> impl Iterator<Item = i64> {
        let mut onwards = self.runs.iter().rev().map(|run| &run[run.partition_point(|entry| entry.0 < hash)..]);
        let newest = onwards.find(|entries| entries.first().is_some_and(|entry| entry.0 == hash));
        newest.unwrap_or_default().iter().take_while(move |entry| entry.0 == hash).map(|&(_, id)| id)
    }

    /// An entry for each row that has a key, in order.
    fn entries(&self, table: &MemoryTable, workers: &dyn Workers) -> Result<Vec<Entry>> {
        let of_chunk = |chunk: &Arc<Chunk>| {
            let mut keys = table.live_values(chunk, self.columns.iter().copied().chain([table.id_column()]))?;
            let ids = storage::<i64>(&keys.remove(self.columns.len()));
            let nulls =
                keys.iter().fold(None, |nulls, key| NullBuffer::union(nulls.as_ref(), key.logical_nulls().as_ref()));
            let (keys, rows) = (encoded(&keys)?, 0..ids.len());
            let present = rows.filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
            Ok(present.map(|row| (self.hasher.hash_one(keys.row(row).data()), ids[row])).collect::<Vec<_>>())
        };
        let mut entries = workers.unless_few(table.rows, CHUNK_ROWS).map(table.chunks(), of_chunk)?.concat();
        entries.sort_unstable();
        Ok(entries)
    }

    fn check_unique(&self, table: &MemoryTable) -> Result<()> {
        let mut seen = HashSet::new();
        for chunk in table.chunks() {
            let keys = table.live_values(chunk, self.columns.iter().copied())?;
            if let Some(row) = encoded(&keys)?.iter().position(|key| !seen.insert(key.data().to_vec())) {
                let part = |(&column, key): (&usize, &ArrayRef)| {
                    let field = table.schema.field(column);
                    Ok(format!("{} = {}", field.name(), Scalar::typed(key, row, Type::of(field)).to_text()?))
                };
                let key = self.columns.iter().zip(&keys).map(part).collect::<Result<Vec<_>>>()?.join(", ");
                return Err(querna_expr::Error::Value(format!("two rows would have the key {key}")).into());
            }
        }
        Ok(())
    }

    /// The ids of all rows that can pass a scan's filters, if those name a few values for each column of the key.
    fn matches(&self, request: &ScanRequest) -> Option<Vec<i64>> {
        let values = |&column: &usize| {
            let (_, symbol) = request.columns.iter().find(|(position, _)| *position == column)?;
            request.filters.iter().filter_map(|filter| allowed_values(filter, symbol)).min_by_key(|values| values.len())
        };
        let choices = self.columns.iter().map(values).collect::<Option<Vec<_>>>()?;
        let count = choices.iter().try_fold(1_usize, |count, values| count.checked_mul(values.len()));
        let (count, mut stride) = (count.filter(|count| (1..=MOST_LOOKUPS).contains(count))?, 1);
        let mut keys = Vec::new();
        for values in choices {
            let parts: Vec<_> = values.iter().map(|value| Column::Flat(value.array().clone())).collect();
            let rows: Vec<_> = (0..count).map(|row| (row / stride % values.len()) as u32).collect();
            keys.push(Column::Flat(joined(&parts).ok()?).take(&rows).ok()?.to_array().ok()?);
            stride *= values.len();
        }
        Some(encoded(&keys).ok()?.iter().flat_map(|key| self.find(self.hasher.hash_one(key.data()))).collect())
    }
}

impl MemoryTable {
    /// This version with just these keys, each a list of columns. It fails if two rows have the same value of one.
    pub fn with_keys(mut self, keys: Vec<Vec<usize>>, workers: &dyn Workers) -> Result<Self> {
        let known = std::mem::take(&mut self.indexes);
        let index = |columns: Vec<usize>| match known.iter().find(|index| index.columns == columns) {
            Some(index) => Ok(index.clone()),
            None => Index::build(&self, columns, workers),
        };
        self.indexes = keys.into_iter().map(index).collect::<Result<_>>()?;
        Ok(self)
    }

    /// The only chunks that can hold a match, in order, if an index tells.
    pub(super) fn chunks_by_key(&self, request: &ScanRequest) -> Option<Vec<(usize, usize)>> {
        let ids = self.indexes.iter().find_map(|index| index.matches(request))?;
        let mut chunks: Vec<_> = ids.into_iter().filter_map(|id| self.place_of(id)).collect();
        chunks.sort_unstable();
        chunks.dedup();
        Some(chunks)
    }

    pub(super) fn live_values(&self, chunk: &Chunk, columns: impl Iterator<Item = usize>) -> Result<Vec<ArrayRef>> {
        let live = chunk.live_positions();
        let entries = |column| self.dictionary(column).map(Dictionary::entries);
        columns.map(|column| Ok(chunk.read(column, live.as_deref(), entries(column))?.to_array()?)).collect()
    }
}

/// The values that a filter leaves to a column, if it lists them.
fn allowed_values<'a>(filter: &'a Expr, column: &Symbol) -> Option<&'a [Scalar]> {
    match (&filter.op, &filter.args[..]) {
        (Op::InList(values), [tested]) if tested.as_column() == Some(column) => Some(values),
        (Op::Compare(Comparison::Equal), [a, b]) => {
            let (_, value) = [(a, b), (b, a)].into_iter().find(|(tested, _)| tested.as_column() == Some(column))?;
            value.as_literal().map(std::slice::from_ref)
        }
        _ => None,
    }
}

/// Bytes for each row, which are equal where the keys compare equal.
fn encoded(keys: &[ArrayRef]) -> Result<Rows> {
    let fields = keys.iter().map(|key| SortField::new(key.data_type().clone())).collect();
    let keys = keys.iter().map(canonical).collect::<Result<Vec<_>, _>>()?;
    Ok(RowConverter::new(fields)?.convert_columns(&keys)?)
}

/// The entries of `newer`, and those of `older` whose hashes it lacks.
fn merged(older: &[Entry], newer: &[Entry]) -> Vec<Entry> {
    let (mut all, mut older) = (Vec::with_capacity(older.len() + newer.len()), older.iter().peekable());
    for &entry in newer {
        let up_to_it = std::iter::from_fn(|| older.next_if(|old| old.0 <= entry.0));
        all.extend(up_to_it.filter(|old| old.0 != entry.0));
        all.push(entry);
    }
    all.extend(older);
    all
}
