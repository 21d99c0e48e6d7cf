//! JSON: text that was found to be JSON, kept as it was written.

use std::borrow::Cow;

use arrow::datatypes::DataType;

use super::field::Mark;
use super::{Rules, Type};
use crate::cast::Conversion;
use crate::json;

pub(super) struct Json;

impl Rules for Json {
    fn name(&self) -> Cow<'static, str> {
        "JSON".into()
    }

    fn physical(&self) -> DataType {
        DataType::Utf8View
    }

    fn mark(&self) -> Mark {
        Mark::Refinement("json")
    }

    fn cast_to(&self, to: &Type) -> Option<Conversion> {
        (*to == Type::Text).then_some(|args| Ok(args.arrays[0].clone()))
    }

    fn cast_from(&self, from: &Type) -> Option<Conversion> {
        (*from == Type::Text).then_some(|args| crate::cast::keeping(args, json::is_valid))
    }

    fn meets(&self, other: &Type) -> Option<Type> {
        match other {
            Type::Null => None,
            text if text.is_textual() => Some(Type::Text),
            _ => Some(Type::Json),
        }
    }

    fn stand_in(&self) -> Option<Type> {
        Some(Type::Text)
    }
}
