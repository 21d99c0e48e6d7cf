//! HUGEINT: a signed integer of 128 bits. Its casts and arithmetic are those of every integer.
//!
//! Arrow and Parquet have no such integer, so it is held, and leaves, as a decimal of 38 digits. As in DuckDB's Arrow
//! export, a value of 39 digits exceeds that precision but keeps all of its bits.

use std::borrow::Cow;

use arrow::datatypes::DataType;

use super::field::Mark;
use super::{DECIMAL_DIGITS, Rules};

pub(super) struct HugeInt;

impl Rules for HugeInt {
    fn name(&self) -> Cow<'static, str> {
        "HUGEINT".into()
    }

    fn physical(&self) -> DataType {
        DataType::Decimal128(DECIMAL_DIGITS, 0)
    }

    fn mark(&self) -> Mark {
        Mark::Refinement("hugeint")
    }
}
