//! Consecutive rows of a table in memory, and the layouts of their columns.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Field, FieldRef, UInt32Type};
use querna_expr::{Batch, Column, gather};
use querna_source::Result;
use querna_source::prune::Zone;

use super::narrow::{Narrow, NarrowColumn};
use crate::files::joined;

/// The rows in a chunk that this crate cuts: the unit of pruning, and of choosing a width. Measured on TPC-H: a quarter
/// of it is 13% slower, and four times it no faster.
pub(super) const CHUNK_ROWS: usize = 1 << 15;

pub(super) struct Chunk {
    pub rows: usize,
    pub columns: Vec<Stored>,
    /// One for each column of a loaded table, and otherwise none.
    pub zones: Vec<Zone>,
}

pub(super) enum Stored {
    Plain(Column),
    Narrow(NarrowColumn),
    /// Codes into the dictionary of the whole table, whose entries are distinct.
    Coded {
        codes: Narrow,
        entries: ArrayRef,
    },
    /// A user's array, in any Arrow type. The entries of a dictionary are converted once, on first use.
    Foreign {
        array: ArrayRef,
        field: FieldRef,
        entries: Arc<OnceLock<ArrayRef>>,
    },
}

impl Chunk {
    pub(super) fn from_batch(batch: Batch) -> Self {
        Self { rows: batch.rows, columns: batch.columns.into_iter().map(Stored::Plain).collect(), zones: Vec::new() }
    }

    pub(super) fn from_arrow(batch: &RecordBatch) -> impl Iterator<Item = Self> {
        let entries: Vec<_> = batch.columns().iter().map(|_| Arc::default()).collect();
        (0..batch.num_rows()).step_by(CHUNK_ROWS).map(move |start| {
            let rows = CHUNK_ROWS.min(batch.num_rows() - start);
            let columns = batch.columns().iter().zip(batch.schema_ref().fields()).zip(&entries);
            let columns = columns.map(|((array, field), entries)| Stored::Foreign {
                field: field.clone(),
                array: array.slice(start, rows),
                entries: Arc::clone(entries),
            });
            Self { rows, columns: columns.collect(), zones: Vec::new() }
        })
    }

    /// A copy of these rows and then those of `next`.
    pub(super) fn followed_by(&self, next: &Self) -> Result<Self> {
        let columns = (0..self.columns.len())
            .map(|column| Ok(Column::Flat(joined(&[self.column(column)?, next.column(column)?])?)));
        Ok(Self::from_batch(Batch::new(columns.collect::<Result<_>>()?, self.rows + next.rows)))
    }

    /// All rows of one column.
    pub(super) fn column(&self, column: usize) -> Result<Column> {
        self.columns[column].read(0..self.rows, None)
    }
}

impl Stored {
    /// The rows of `span`, or those at the offsets `rows` within it.
    pub(super) fn read(&self, span: Range<usize>, rows: Option<&[u32]>) -> Result<Column> {
        let whole = match self {
            Self::Narrow(column) => return column.read(span, rows),
            Self::Coded { codes, entries } => {
                return Ok(Column::Dictionary { codes: codes.codes(span, rows), entries: entries.clone() });
            }
            Self::Plain(column) if column.rows() == span.len() => column.clone(),
            Self::Plain(column) => column.slice(span.start, span.len()),
            Self::Foreign { array, field, entries } => {
                return import(&array.slice(span.start, span.len()), field, entries, rows);
            }
        };
        Ok(if let Some(rows) = rows { whole.take(rows)? } else { whole })
    }
}

/// [`Column::import`] of some rows, with the same entries for every span of a dictionary.
fn import(array: &ArrayRef, field: &Field, converted: &OnceLock<ArrayRef>, rows: Option<&[u32]>) -> Result<Column> {
    let Some(dictionary) = array.as_any_dictionary_opt() else {
        let column = Column::import_field(array, field)?;
        return Ok(if let Some(rows) = rows { column.take(rows)? } else { column });
    };
    let entries = match converted.get() {
        Some(entries) => entries,
        None => {
            let values = Column::import(dictionary.values())?.to_array()?;
            let with_null = concat(&[&values, &new_null_array(values.data_type(), 1)])?;
            converted.get_or_init(|| with_null)
        }
    };
    let keys = cast(dictionary.keys(), &DataType::UInt32)?;
    let keys = keys.as_primitive::<UInt32Type>();
    let null_code = entries.len() as u32 - 1;
    let codes = match keys.null_count() {
        0 => keys.values().clone(),
        _ => keys.iter().map(|key| key.unwrap_or(null_code)).collect(),
    };
    let codes = rows.map_or_else(|| codes.clone(), |rows| gather::values(&codes, rows).into());
    Ok(Column::Dictionary { codes, entries: entries.clone() })
}
