//! A column in one of the few forms that serde knows.

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use querna_expr::{Lists, Type};

use crate::error::Public;
use crate::{Result, text};

pub(super) struct Cells {
    pub nulls: Option<NullBuffer>,
    pub values: Values,
}

pub(super) enum Values {
    Boolean(BooleanArray),
    Signed(Int64Array),
    Unsigned(UInt64Array),
    Float(Float64Array),
    /// A number that no primitive type need hold.
    Digits(StringViewArray),
    Text(StringViewArray),
    Bytes(BinaryViewArray),
    List(OffsetBuffer<i32>, Box<Cells>),
    Struct(Vec<(String, Cells)>),
    /// The keys, and the values.
    Map(OffsetBuffer<i32>, Box<[Cells; 2]>),
}

impl Cells {
    pub fn of_batch(batch: &RecordBatch) -> Result<Vec<(String, Self)>> {
        Self::named(batch.schema_ref().fields(), batch.columns())
    }

    fn named(fields: &[std::sync::Arc<Field>], arrays: &[ArrayRef]) -> Result<Vec<(String, Self)>> {
        fields.iter().zip(arrays).map(|(field, array)| Ok((field.name().clone(), Self::of(array, field)?))).collect()
    }

    fn of(array: &ArrayRef, field: &Field) -> Result<Self> {
        let converted = |to| cast(array, &to).map_err(querna_expr::Error::from).public();
        let values = match (Type::of(field), field.data_type()) {
            (Type::Boolean, _) => Values::Boolean(converted(DataType::Boolean)?.as_boolean().clone()),
            (Type::HugeInt | Type::UHugeInt | Type::Decimal(..) | Type::WideDecimal(..), _) => {
                Values::Digits(text::values(array, field)?)
            }
            (Type::UInt64, _) => Values::Unsigned(converted(DataType::UInt64)?.as_primitive().clone()),
            (own, _) if own.is_integer() => Values::Signed(converted(DataType::Int64)?.as_primitive().clone()),
            (own, _) if own.is_floating() => Values::Float(converted(DataType::Float64)?.as_primitive().clone()),
            (Type::Blob | Type::FixedBlob(_), _) => {
                Values::Bytes(converted(DataType::BinaryView)?.as_binary_view().clone())
            }
            (Type::Timestamp(_, zone), _) => {
                let texts = text::values(array, field)?;
                Values::Text(texts.iter().map(|text| Some(in_iso_form(text?, zone.is_some()))).collect())
            }
            (_, DataType::Struct(fields)) => Values::Struct(Self::named(fields, array.as_struct().columns())?),
            (_, DataType::Map(..)) => {
                let (maps, fields) = (array.as_map(), array.as_map().entries().fields());
                let parts = [Self::of(maps.keys(), &fields[0])?, Self::of(maps.values(), &fields[1])?];
                Values::Map(maps.offsets().clone(), Box::new(parts))
            }
            (own, _) if let Some(item) = own.item() => {
                let Lists { offsets, items } = Lists::of(array).public()?;
                Values::List(offsets, Box::new(Self::of(&items, &item.field(""))?))
            }
            _ => Values::Text(text::values(array, field)?),
        };
        Ok(Self { nulls: array.logical_nulls(), values })
    }
}

/// A timestamp of SQL as RFC 3339 has it: with a `T`, and with the minutes of its offset.
fn in_iso_form(timestamp: &str, has_offset: bool) -> String {
    let lacks_minutes = has_offset && timestamp.rsplit(['+', '-']).next().is_some_and(|offset| offset.len() == 2);
    timestamp.replacen(' ', "T", 1) + if lacks_minutes { ":00" } else { "" }
}
