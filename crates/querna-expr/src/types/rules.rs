//! What a type that is more than its physical form must say of itself, and the list of such types.

use std::borrow::Cow;

use arrow::datatypes::{DataType, Field};
use querna_time::Calendar;

use super::field::Mark;
use super::{Type, bit, coordinate, hugeint, json, time_tz, uhugeint, uuid};
use crate::cast::Conversion;

/// The behaviour of one such type. Where a method gives `None`, the general rules for its kind of value apply.
pub(crate) trait Rules {
    /// The name that SQL shows.
    fn name(&self) -> Cow<'static, str>;

    /// The type of the arrays that hold its values. Those must compare and sort as the values do.
    fn physical(&self) -> DataType;

    /// How an Arrow field names the type.
    fn mark(&self) -> Mark;

    /// The cast of its values to another type. The cast to text is its text form.
    fn cast_to(&self, _to: &Type) -> Option<Conversion> {
        None
    }

    /// The cast of another type's values to it.
    fn cast_from(&self, _from: &Type) -> Option<Conversion> {
        None
    }

    /// The type that it meets another in, with no explicit cast.
    fn meets(&self, _other: &Type) -> Option<Type> {
        None
    }

    /// The type that its values are given as to a function that does not take them.
    fn stand_in(&self) -> Option<Type> {
        None
    }
}

impl Type {
    pub(crate) fn rules(&self) -> Option<&dyn Rules> {
        Some(match self {
            Self::HugeInt => &hugeint::HugeInt,
            Self::Coordinate => &coordinate::Coordinate,
            Self::UHugeInt => &uhugeint::UHugeInt,
            Self::Json => &json::Json,
            Self::Enum(labels) => &**labels,
            Self::Bit => &bit::Bit,
            Self::TimeTz => &time_tz::TimeTz,
            Self::Uuid => &uuid::Uuid,
            Self::CalendarTime(calendar) => calendar,
            _ => return None,
        })
    }
}

/// Every type that has rules, but for the ENUMs.
pub(super) fn types() -> impl Iterator<Item = Type> {
    [Type::HugeInt, Type::Coordinate, Type::Uuid, Type::UHugeInt, Type::Json, Type::Bit, Type::TimeTz]
        .into_iter()
        .chain(Calendar::ALL.map(Type::CalendarTime))
}

/// The type whose mark a field bears, if its arrays have that type's physical form.
pub(super) fn marked(field: &Field) -> Option<Type> {
    let physical = super::internal(field.data_type());
    types().find(|known| known.rules().is_some_and(|rules| rules.physical() == physical && rules.mark().is_on(field)))
}
