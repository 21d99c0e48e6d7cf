//! Results as Rust's own types, by serde.

mod cells;
mod deserialize;

use std::marker::PhantomData;

use arrow::array::RecordBatch;
use serde::de::DeserializeOwned;

use self::cells::Cells;
use self::deserialize::Row;
use crate::{DataFrame, Error, ErrorKind, Result, Stream};

impl DataFrame {
    /// All rows, each as a `T`.
    ///
    /// A struct or a map takes the columns by name, and a tuple by position. Any other type takes the only column. NULL
    /// needs an `Option`, and a number must fit. Times and UUIDs come as text in the forms that chrono and `uuid` read,
    /// and a decimal as text or a float.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Sale {
    ///     day: chrono::NaiveDate,
    ///     price: f64,
    ///     note: Option<String>,
    /// }
    ///
    /// let sales = querna::Session::new().sql("SELECT DATE '2025-03-01' AS day, 4.50 AS price, NULL AS note")?;
    /// assert_eq!(sales.rows::<Sale>()?[0].price, 4.5);
    /// assert_eq!(sales.select(["day", "price"]).rows::<(String, String)>()?, [("2025-03-01".into(), "4.50".into())]);
    /// # Ok::<(), querna::Error>(())
    /// ```
    pub fn rows<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for batch in self.collect()? {
            rows.append(&mut rows_of(&batch)?);
        }
        Ok(rows)
    }

    /// The only row, or `None` if there is none. More than one is an error.
    pub fn optional_row<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let mut rows = self.stream()?.rows();
        match (rows.next().transpose()?, rows.next().transpose()?) {
            (_, Some(_)) => Err(Error::new(ErrorKind::Value, "the result has more than one row")),
            (row, None) => Ok(row),
        }
    }

    /// The only row. None, or more than one, is an error.
    pub fn row<T: DeserializeOwned>(&self) -> Result<T> {
        self.optional_row()?.ok_or_else(|| Error::new(ErrorKind::Value, "the result has no row"))
    }

    /// The value of a result that has one row and one column, even if that is a list or a struct.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T> {
        self.row().map(|(value,)| value)
    }
}

impl Stream {
    /// The rows as [`DataFrame::rows`] gives them, computed as they are read.
    pub fn rows<T: DeserializeOwned>(self) -> Rows<T> {
        Rows { batches: self, batch: None, next: 0, row: PhantomData }
    }
}

/// The rows of one batch, as [`DataFrame::rows`] gives them.
pub fn rows_of<T: DeserializeOwned>(batch: &RecordBatch) -> Result<Vec<T>> {
    let columns = Cells::of_batch(batch)?;
    (0..batch.num_rows()).map(|row| Row { columns: &columns, row }.read()).collect()
}

/// The rows of a [`Stream`], each as a `T`.
pub struct Rows<T> {
    batches: Stream,
    /// The current batch, and its number of rows.
    batch: Option<(Vec<(String, Cells)>, usize)>,
    next: usize,
    row: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Rows<T> {
    fn next_row(&mut self) -> Result<Option<T>> {
        if self.batch.as_ref().is_none_or(|(_, rows)| self.next == *rows) {
            let cells = |batch: RecordBatch| Ok((Cells::of_batch(&batch)?, batch.num_rows()));
            (self.batch, self.next) = (self.batches.next_batch()?.map(cells).transpose()?, 0);
        }
        let Some((columns, _)) = &self.batch else { return Ok(None) };
        self.next += 1;
        Row { columns, row: self.next - 1 }.read().map(Some)
    }
}

impl<T: DeserializeOwned> Iterator for Rows<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.next_row().transpose()
    }
}

#[cfg(feature = "structs")]
impl crate::Session {
    /// Rust structs as a dataframe, with a column for each field. This needs the cargo feature `structs`.
    ///
    /// The types are those of the values, so there must be a row. chrono's times arrive as text, which SQL casts.
    pub fn read_structs<T: serde::Serialize>(&self, rows: &[T]) -> Result<DataFrame> {
        use serde_arrow::schema::{SchemaLike, TracingOptions};

        let options = TracingOptions::default().allow_null_fields(true).enums_without_data_as_strings(true);
        let options = options.map_as_struct(false);
        let fields = Vec::<arrow::datatypes::FieldRef>::from_samples(rows, options);
        let batch = fields.and_then(|fields| serde_arrow::to_record_batch(&fields, &rows));
        let batch = batch.map_err(|error| Error::invalid(format!("cannot make a table of these structs: {error}")))?;
        self.read_batches(&batch.schema(), [batch])
    }
}
