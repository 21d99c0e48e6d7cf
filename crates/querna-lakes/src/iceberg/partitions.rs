//! What a file's partition says of its rows. Partitions by time or by prefix say no more than its statistics do.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array};
use arrow::compute::concat;
use arrow::datatypes::{Field, Fields};
use arrow::util::display::array_value_to_string;
use querna_expr::{Expr, Scalar, Type};
use querna_kernels::murmur3::{Variant, hash_bytes};
use querna_source::Result;
use querna_source::fileset::{Bucketing, Conversion, LoggedFile};
use querna_source::prune::Bound;

use super::avro::integer_at;
use super::manifest::Entry;
use super::metadata::{PartitionField, Table};

/// The first field of a file's partition that passes a test: its column in the manifest, and the file's row there.
fn value_of<'a>(
    table: &Table,
    entry: &'a Entry,
    test: impl Fn(&PartitionField) -> bool,
) -> Option<(&'a ArrayRef, usize)> {
    let (place, partition) = (table.spec(entry.spec)?.iter().position(test)?, entry.record().record("partition")?);
    Some((partition.all.columns().get(place)?, partition.row))
}

/// What is equal for the files of one partition.
pub(super) fn key(entry: &Entry) -> (i64, Vec<Option<String>>) {
    let text = |values: &ArrayRef, row| array_value_to_string(values, row).ok().filter(|_| values.is_valid(row));
    let partition = entry.record().record("partition").into_iter();
    (entry.spec, partition.flat_map(|it| it.all.columns().iter().map(move |values| text(values, it.row))).collect())
}

/// A column's value in each file that is partitioned by it.
pub(super) struct Identities(Vec<Option<Scalar>>);

pub(super) fn identities(table: &Table, files: &[Entry], id: i64, field: &Field) -> Result<Identities> {
    let mut converted: Option<(&ArrayRef, ArrayRef)> = None;
    let mut values = Vec::with_capacity(files.len());
    for entry in files {
        let Some((stored, row)) = value_of(table, entry, |it| it.source_id == Some(id) && it.transform == "identity")
        else {
            values.push(None);
            continue;
        };
        let typed = match converted.take().filter(|(of, _)| Arc::ptr_eq(of, stored)) {
            Some((_, typed)) => typed,
            None => Conversion::new(&Field::new("", stored.data_type().clone(), true), field).apply(stored)?,
        };
        values.push(Some(Scalar::typed(&typed, row, Type::of(field))));
        converted = Some((stored, typed));
    }
    Ok(Identities(values))
}

impl Identities {
    /// Gives each file its value, in case it does not store it. The result is all of them, if all files have one.
    pub fn assign(self, column: usize, files: &mut [LoggedFile]) -> Option<ArrayRef> {
        let all: Option<Vec<&dyn Array>> = self.0.iter().map(|value| Some(&**value.as_ref()?.array())).collect();
        let all = all.and_then(|all| concat(&all).ok());
        files.iter_mut().zip(self.0).for_each(|(file, value)| file.unstored.extend(value.map(|value| (column, value))));
        all
    }
}

/// The hashes by which files are partitioned. `ids` are those of `columns`.
pub(super) fn buckets(table: &Table, files: &[Entry], ids: &[i64], columns: &Fields) -> Vec<Bucketing> {
    let specs: BTreeSet<_> = files.iter().map(|entry| entry.spec).collect();
    let bucketing = |field: &PartitionField| {
        let count = field.transform.strip_prefix("bucket[")?.strip_suffix(']')?.parse().ok()?;
        let bucket_of_file = |entry| {
            let is_same = |it: &PartitionField| it.source_id == field.source_id && it.transform == field.transform;
            value_of(table, entry, is_same).and_then(|(values, row)| integer_at(values, row)?.try_into().ok())
        };
        let key = columns[ids.iter().position(|id| Some(*id) == field.source_id)?].name().clone();
        let of_files = files.iter().map(bucket_of_file).collect();
        Some(Bucketing { keys: vec![key], count, of_files, function: bucket, is_by_name: false })
    };
    specs.into_iter().filter_map(|spec| table.spec(spec)).flatten().filter_map(bucketing).collect()
}

/// It is NULL for the types that are not pruned by.
fn bucket(count: i32, key: Vec<Expr>) -> querna_expr::Result<Expr> {
    Ok(Expr::custom("bucket", key, Type::Int32, move |keys, rows| {
        let bucket = |row| (hash(&Scalar::at(&keys[0], row))?.cast_signed() & i32::MAX).checked_rem(count);
        Ok(Arc::new(Int32Array::from_iter((0..rows).map(bucket))))
    }))
}

fn hash(value: &Scalar) -> Option<u32> {
    let bytes = match (Bound::of(value)?, value.data_type()) {
        (Bound::Bytes(bytes), Type::Text | Type::Blob) => bytes.into_vec(),
        (Bound::Number(number), Type::Int32 | Type::Int64 | Type::Date) => {
            i64::try_from(number).ok()?.to_le_bytes().into()
        }
        _ => return None,
    };
    Some(hash_bytes(Variant::Standard, &bytes, 0))
}
