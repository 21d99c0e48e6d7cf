//! The records of an Avro file, whose fields are asked for by name.

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use arrow::datatypes::{Int32Type, Int64Type};
use arrow_avro::reader::ReaderBuilder;
use querna_source::Cause;

/// One record, or a record within it.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub all: &'a StructArray,
    pub row: usize,
}

pub(super) fn decode(bytes: &[u8]) -> Result<Vec<StructArray>, Cause> {
    let read =
        || ReaderBuilder::new().build(bytes)?.map(|batch| batch.map(StructArray::from)).collect::<Result<_, _>>();
    Ok(std::panic::catch_unwind(read).map_err(|_| "it is not Avro")??)
}

/// An entry of a file's header.
pub(super) fn property(bytes: &[u8], name: &str) -> Option<String> {
    String::from_utf8(ReaderBuilder::new().build(bytes).ok()?.avro_header().get(name)?.to_vec()).ok()
}

pub(super) fn records(all: &StructArray) -> impl Iterator<Item = Record<'_>> {
    (0..all.len()).map(move |row| Record { all, row })
}

pub(super) fn integer_at(values: &dyn Array, row: usize) -> Option<i64> {
    let narrow = values.as_primitive_opt::<Int32Type>().map(|values| values.value(row).into());
    narrow.or_else(|| Some(values.as_primitive_opt::<Int64Type>()?.value(row))).filter(|_| values.is_valid(row))
}

impl<'a> Record<'a> {
    /// The column of a field, unless that is missing or NULL here.
    pub fn column(self, name: &str) -> Option<&'a ArrayRef> {
        self.all.column_by_name(name).filter(|values| values.is_valid(self.row))
    }

    pub fn integer(self, name: &str) -> Option<i64> {
        integer_at(self.column(name)?, self.row)
    }

    pub fn flag(self, name: &str) -> Option<bool> {
        Some(self.column(name)?.as_boolean_opt()?.value(self.row))
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        Some(self.column(name)?.as_string_opt::<i32>()?.value(self.row))
    }

    pub fn bytes(self, name: &str) -> Option<&'a [u8]> {
        Some(self.column(name)?.as_binary_opt::<i32>()?.value(self.row))
    }

    pub fn record(self, name: &str) -> Option<Self> {
        Some(Self { all: self.column(name)?.as_struct_opt()?, ..self })
    }

    /// The items of all lists of a field, and the places of this record's.
    pub fn list(self, name: &str) -> Option<(&'a ArrayRef, std::ops::Range<usize>)> {
        let lists = self.column(name)?.as_list_opt::<i32>()?;
        let [start, end] = [self.row, self.row + 1].map(|row| lists.value_offsets()[row] as usize);
        Some((lists.values(), start..end))
    }

    /// The pair for a column's id in a map, which Avro holds as a list.
    pub fn pair(self, name: &str, id: i64) -> Option<Self> {
        let (pairs, places) = self.list(name)?;
        let all = pairs.as_struct_opt()?;
        places.map(|row| Self { all, row }).find(|pair| pair.integer("key") == Some(id))
    }
}
