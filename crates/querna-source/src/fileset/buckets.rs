//! Files that each hold the rows of one bucket, by the hash of some columns.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, StringViewArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat;
use arrow::datatypes::{Fields, Int32Type};
use hashbrown::HashSet;
use querna_expr::{Batch, Column, Evaluator, Expr, Scalar, Symbol, Type};

use crate::prune::{Bound, Pruner};
use crate::{Cursor, Failure, Result, Span};

/// Beyond so many keys, nearly every bucket has one.
const MOST_KEYS: usize = 1 << 16;

/// How rows were divided among files.
pub struct Bucketing {
    /// The names of the columns that are hashed.
    pub keys: Vec<String>,
    /// How many buckets there are.
    pub count: i32,
    /// The bucket of each file, unless it may hold any row.
    pub of_files: Vec<Option<i32>>,
    /// The bucket, as an `INTEGER`, given the count and the keys.
    pub function: fn(i32, Vec<Expr>) -> querna_expr::Result<Expr>,
    /// Whether only the files' names say so. The rows that are read on the strength of those are checked.
    pub is_by_name: bool,
}

impl Bucketing {
    /// The positions of the keys among a table's columns.
    pub(super) fn columns(&self, fields: &Fields) -> Option<Vec<usize>> {
        self.keys.iter().map(|key| fields.iter().position(|field| field.name().eq_ignore_ascii_case(key))).collect()
    }

    fn evaluator(&self, keys: &[Symbol]) -> Result<Evaluator> {
        Ok(Evaluator::new(&[(self.function)(self.count, keys.iter().map(Expr::column).collect())?], keys)?)
    }

    /// A bit for each file that may match, if the filters allow only some keys.
    pub(super) fn may_match(&self, fields: &Fields, pruner: &Pruner) -> Option<BooleanBuffer> {
        let columns = self.columns(fields)?;
        let symbols: Vec<_> = columns.iter().map(|&column| Symbol::of(&fields[column])).collect();
        let choices =
            columns.iter().zip(&symbols).map(|(&column, key)| array_of(&pruner.values(column)?, key.data_type()));
        let keys = combinations(&choices.collect::<Option<Vec<_>>>()?)?;
        let buckets = self.evaluator(&symbols).ok()?.evaluate(&keys).ok()?.pop()?.to_array().ok()?;
        let wanted: HashSet<_> = buckets.as_primitive_opt::<Int32Type>()?.iter().collect::<Option<_>>()?;
        // With no file to check, nothing would show that the names are wrong.
        let present: HashSet<_> = self.of_files.iter().flatten().copied().collect();
        let may_match = |bucket: &Option<i32>| bucket.is_none_or(|bucket| wanted.contains(&bucket));
        (!self.is_by_name || wanted.is_subset(&present)).then(|| self.of_files.iter().map(may_match).collect())
    }
}

fn array_of(values: &[&Bound], data_type: &Type) -> Option<ArrayRef> {
    let array = |value: &&Bound| -> Option<ArrayRef> {
        match (value, data_type) {
            (Bound::Bytes(text), Type::Text) => Some(Arc::new(StringViewArray::from(vec![str::from_utf8(text).ok()?]))),
            (Bound::Bytes(bytes), Type::Blob) => Some(Arc::new(BinaryViewArray::from(vec![&**bytes]))),
            (Bound::Number(_), _) if data_type.is_floating() => None,
            (Bound::Number(number), _) => Some(Scalar::from_stored_integer(data_type, *number)?.array().clone()),
            _ => None,
        }
    };
    let arrays: Vec<_> = values.iter().take(MOST_KEYS + 1).map(array).collect::<Option<_>>()?;
    concat(&arrays.iter().map(|array| &**array).collect::<Vec<_>>()).ok()
}

/// A row for each way to choose one value of each array.
fn combinations(choices: &[ArrayRef]) -> Option<Batch> {
    let rows = choices
        .iter()
        .try_fold(1, |rows: usize, values| rows.checked_mul(values.len()))
        .filter(|rows| *rows <= MOST_KEYS)?;
    let mut stride = 1;
    let column = |values: &ArrayRef| {
        let places: Vec<_> = (0..rows).map(|row| (row / stride % values.len()) as u32).collect();
        stride *= values.len();
        Column::Flat(values.clone()).take(&places).ok()
    };
    Some(Batch::new(choices.iter().map(column).collect::<Option<_>>()?, rows))
}

/// Fails at a row that is not in its file's bucket.
pub(super) struct CheckedCursor {
    inner: Box<dyn Cursor>,
    /// The places of the keys in the request.
    keys: Vec<usize>,
    /// Their values in the current span, since a column is read only once.
    values: Batch,
    evaluator: Evaluator,
    bucket: i32,
    path: Arc<Path>,
}

impl CheckedCursor {
    pub fn new(
        inner: Box<dyn Cursor>,
        bucketing: &Bucketing,
        keys: &[(usize, Symbol)],
        bucket: i32,
        path: Arc<Path>,
    ) -> Result<Self> {
        let (keys, symbols): (_, Vec<_>) = keys.iter().cloned().unzip();
        Ok(Self {
            inner,
            keys,
            values: Batch::new(Vec::new(), 0),
            evaluator: bucketing.evaluator(&symbols)?,
            bucket,
            path,
        })
    }
}

impl Cursor for CheckedCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        let Some(span) = self.inner.advance()? else { return Ok(None) };
        let values = self.keys.iter().map(|&key| self.inner.read(key, None)).collect::<Result<_>>()?;
        self.values = Batch::new(values, span.rows);
        let buckets = self.evaluator.evaluate(&self.values)?[0].to_array()?;
        match buckets.as_primitive::<Int32Type>().values().iter().find(|bucket| **bucket != self.bucket) {
            None => Ok(Some(span)),
            Some(other) => {
                let cause = format!(
                    "its name says bucket {}, and it holds a row of bucket {other}; read the table with buckets => 0",
                    self.bucket
                );
                Err(Failure::invalid(cause).reading(&self.path).into())
            }
        }
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        match (self.keys.iter().position(|&key| key == column), rows) {
            (None, _) => self.inner.read(column, rows),
            (Some(key), None) => Ok(self.values.columns[key].clone()),
            (Some(key), Some(rows)) => Ok(self.values.columns[key].take(rows)?),
        }
    }
}
