//! The rows that delete files take out of a data file: by their positions, or by the values of some columns.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Field, Fields, Int64Type};
use arrow::row::{RowConverter, Rows, SortField};
use hashbrown::{HashMap, HashSet};
use querna_expr::{Scalar, Type};
use querna_files::Location;
use querna_source::fileset::{Deletions, LoggedFile};
use querna_source::{Cause, Failure, InFile, Result};

use super::avro::integer_at;
use super::manifest::{Content, Entry};
use super::metadata::Table;
use super::{partitions, schema};
use crate::{parquet, vector};

/// The id of the column of paths in a file of positions.
const FILE_PATH: i64 = 2_147_483_546;

/// A delete file, which is read once, when the first data file that it concerns is scanned.
#[derive(Debug)]
struct DeleteFile {
    entry: Entry,
    /// The columns that it compares, each with its id.
    keys: Vec<(i64, Field)>,
    positions: OnceLock<HashMap<String, Vec<u64>>>,
    values: OnceLock<HashSet<Box<[u8]>>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Scope {
    File(String),
    Partition((i64, Vec<Option<String>>)),
    Table,
}

pub(super) struct DeleteIndex(HashMap<Scope, Vec<Arc<DeleteFile>>>);

impl DeleteIndex {
    pub fn new(table: &Table, entries: Vec<Entry>) -> Result<Self, Cause> {
        let mut columns = HashMap::new();
        if entries.iter().any(|entry| entry.content == Content::Equalities) {
            // A key may have been dropped from the table since.
            columns.extend(table.metadata.schemas.iter().filter_map(|it| schema::columns(table, it).ok()).flatten());
        }
        let mut index: HashMap<_, Vec<_>> = HashMap::new();
        for entry in entries {
            let keys = if entry.content == Content::Equalities { keys_of(&entry, &columns)? } else { Vec::new() };
            let (scope, (positions, values)) = (scope_of(table, &entry), Default::default());
            index.entry(scope).or_default().push(Arc::new(DeleteFile { entry, keys, positions, values }));
        }
        Ok(Self(index))
    }

    /// `ids` are those of the table's columns.
    pub fn of(&self, entry: &Entry, file: &LoggedFile, ids: &[i64]) -> Option<DeletedRows> {
        if self.0.is_empty() {
            return None;
        }
        let scopes = [Scope::File(entry.path.clone()), Scope::Partition(partitions::key(entry)), Scope::Table];
        let applies = |delete: &&Arc<DeleteFile>| match delete.entry.content {
            // A commit's own new rows are deleted only by position.
            Content::Equalities => delete.entry.sequence > entry.sequence,
            _ => delete.entry.sequence >= entry.sequence,
        };
        let deletes: Vec<_> =
            scopes.iter().filter_map(|scope| self.0.get(scope)).flatten().filter(applies).cloned().collect();
        let unstored = file.unstored.iter().map(|(column, value)| (ids[*column], value.clone())).collect();
        (!deletes.is_empty()).then(|| DeletedRows {
            path: entry.path.clone(),
            file: entry.file.clone(),
            unstored,
            deletes,
        })
    }
}

fn keys_of(entry: &Entry, columns: &HashMap<i64, Field>) -> Result<Vec<(i64, Field)>, Cause> {
    let (ids, places) = entry
        .record()
        .list("equality_ids")
        .filter(|(_, places)| !places.is_empty())
        .ok_or("a file of equality deletes names no columns")?;
    let key = |place| integer_at(ids, place).and_then(|id| Some((id, columns.get(&id)?.clone())));
    let nested = || Failure::unsupported("equality deletes on a field within a struct are not supported").into();
    places.map(key).collect::<Option<_>>().ok_or_else(nested)
}

fn scope_of(table: &Table, entry: &Entry) -> Scope {
    let record = entry.record();
    let [lowest, highest] = ["lower_bounds", "upper_bounds"].map(|name| record.pair(name, FILE_PATH)?.bytes("value"));
    let only_file =
        record.text("referenced_data_file").or_else(|| str::from_utf8(lowest.filter(|_| lowest == highest)?).ok());
    let is_unpartitioned = table.spec(entry.spec).into_iter().flatten().all(|field| field.transform == "void");
    match only_file {
        Some(path) if entry.content != Content::Equalities => Scope::File(path.to_owned()),
        _ if is_unpartitioned => Scope::Table,
        _ => Scope::Partition(partitions::key(entry)),
    }
}

impl DeleteFile {
    fn vector(&self) -> Result<Vec<u64>> {
        let number = |name: &str| {
            let number = self.entry.record().integer(name).and_then(|number| u64::try_from(number).ok());
            number.ok_or_else(|| format!("its deletion vector has no {name}")).reading(self.entry.file.path())
        };
        let len = number("content_size_in_bytes")?.saturating_sub(8);
        vector::read(&self.entry.file, number("content_offset")?, len, number("record_count")?)
    }

    fn positions(&self, of: &str) -> Result<&[u64]> {
        let read = || {
            let mut positions: HashMap<String, Vec<u64>> = HashMap::new();
            let columns = vec![Type::Text.field("file_path"), Type::Int64.field("pos")].into();
            parquet::read(&self.entry.file, &columns, |arrays| {
                for (path, row) in arrays[0].as_string_view().iter().zip(arrays[1].as_primitive::<Int64Type>()) {
                    let (path, row) =
                        path.zip(row).ok_or("a deleted row has no place").reading(self.entry.file.path())?;
                    positions.entry_ref(path).or_default().push(row.cast_unsigned());
                }
                Ok(())
            })?;
            Ok(positions)
        };
        Ok(kept(&self.positions, read)?.get(of).map_or(&[], Vec::as_slice))
    }

    fn key_fields(&self) -> Fields {
        self.keys.iter().map(|(_, field)| field.clone()).collect()
    }

    fn values(&self) -> Result<&HashSet<Box<[u8]>>> {
        let read = || {
            let mut values = HashSet::new();
            parquet::read(&self.entry.file, &self.key_fields(), |arrays| {
                values.extend(encoded(&arrays)?.iter().map(|row| row.data().into()));
                Ok(())
            })?;
            Ok(values)
        };
        kept(&self.values, read)
    }
}

fn kept<T>(cell: &OnceLock<T>, read: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| read().map(|value| cell.get_or_init(|| value)), Ok)
}

fn encoded(keys: &[ArrayRef]) -> Result<Rows> {
    let fields = keys.iter().map(|key| SortField::new(key.data_type().clone())).collect();
    Ok(RowConverter::new(fields)?.convert_columns(keys)?)
}

#[derive(Debug)]
pub(super) struct DeletedRows {
    path: String,
    file: Location,
    /// The values of its partition, by the ids of their columns.
    unstored: Vec<(i64, Scalar)>,
    deletes: Vec<Arc<DeleteFile>>,
}

impl DeletedRows {
    /// Reads the file's keys once for all delete files that compare the same columns.
    fn add_equal(&self, alike: &[&Arc<DeleteFile>], rows: &mut Vec<u64>) -> Result<()> {
        let sets = alike.iter().map(|delete| delete.values()).collect::<Result<Vec<_>>>()?;
        let place = |id| alike[0].keys.iter().position(|(key, _)| key == id);
        let unstored = self.unstored.iter().filter_map(|(id, value)| Some((place(id)?, value.clone()))).collect();
        let mut numbers = 0..;
        parquet::for_each_batch(
            LoggedFile { unstored, ..LoggedFile::new(self.file.clone()) },
            &alike[0].key_fields(),
            |arrays| {
                let keys = encoded(&arrays)?;
                let deleted =
                    keys.iter().zip(&mut numbers).filter(|(key, _)| sets.iter().any(|set| set.contains(key.data())));
                rows.extend(deleted.map(|(_, number)| number));
                Ok(())
            },
        )
    }
}

impl Deletions for DeletedRows {
    fn rows(&self) -> Result<Arc<[u64]>> {
        let mut rows = Vec::new();
        let mut by_keys: HashMap<Vec<i64>, Vec<_>> = HashMap::new();
        for delete in &self.deletes {
            match delete.entry.content {
                Content::Vector => rows.extend(delete.vector()?),
                Content::Positions => rows.extend(delete.positions(&self.path)?),
                _ => by_keys.entry(delete.keys.iter().map(|(id, _)| *id).collect()).or_default().push(delete),
            }
        }
        by_keys.values().try_for_each(|alike| self.add_equal(alike, &mut rows))?;
        rows.sort_unstable();
        rows.dedup();
        Ok(rows.into())
    }
}
