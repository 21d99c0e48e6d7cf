//! What is known about a column's values.

use std::ops::RangeInclusive;

use arrow::array::ArrayRef;

/// What is known about a column. Answers depend on every field but `distinct`, so those must be certain.
#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    /// Bounds on the stored integers, for a type that is stored as one. They need not be tight.
    pub range: Option<RangeInclusive<i128>>,
    /// No row is NULL.
    pub never_null: bool,
    /// No two rows hold the same value, and at most one is NULL.
    pub unique: bool,
    /// Distinct values, among which is every value of the column apart from NULL. At most one entry is NULL.
    /// It is fastest when batches arrive coded against this very array.
    pub dictionary: Option<ArrayRef>,
    /// An estimate of the number of distinct values.
    pub distinct: Option<f64>,
}
