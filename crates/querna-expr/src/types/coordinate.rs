//! A grid's coordinate of 32 bits: a FLOAT in all but comparisons, where the other side is rounded to 32 bits.
//!
//! Whoever wrote 40.1 into the file meant the 40.1 that a query or a table of stations has as a DOUBLE.

use std::borrow::Cow;

use arrow::datatypes::DataType;

use super::field::Mark;
use super::{Rules, Type};
use crate::cast::Conversion;

pub(super) struct Coordinate;

impl Rules for Coordinate {
    fn name(&self) -> Cow<'static, str> {
        "FLOAT".into()
    }

    fn physical(&self) -> DataType {
        DataType::Float32
    }

    fn mark(&self) -> Mark {
        Mark::Refinement("coordinate")
    }

    fn cast_from(&self, from: &Type) -> Option<Conversion> {
        // What is too large becomes infinite, and so still compares rightly.
        (*from == Type::Float64).then_some(|args| args.map(|value: f64| value as f32))
    }

    fn meets(&self, other: &Type) -> Option<Type> {
        if other.is_null() { None } else { Type::Float32.common(other) }
    }
}

impl Type {
    /// The type that computing with such a value starts from: a sum of coordinates is no coordinate.
    pub fn computed(&self) -> &Type {
        if *self == Self::Coordinate { &Self::Float32 } else { self }
    }
}
