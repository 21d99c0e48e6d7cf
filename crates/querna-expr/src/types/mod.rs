//! Logical types, and the Arrow arrays that hold their values.
//!
//! Typing, casts and functions match on a [`Type`]. Arrays and kernels see only its one physical form. A type that is
//! more than that form, such as UUID, is a file here that implements `Rules`.

mod bit;
mod calendar_time;
mod coordinate;
mod enumeration;
mod field;
mod hugeint;
mod json;
pub mod leaves;
mod logical;
mod names;
mod nested;
mod physical;
mod rules;
mod spelled;
mod time_tz;
mod uhugeint;
mod uuid;

pub(crate) use self::calendar_time::{compared_by_date, is_written_date};
pub use self::enumeration::Labels;
pub use self::field::{Attributes, internal_field};
pub(crate) use self::field::{attributes_of, with_attributes};
pub use self::logical::Type;
pub(crate) use self::nested::common_nested;
pub use self::physical::*;
pub(crate) use self::rules::Rules;
pub use self::spelled::{categorical_field, is_categorical, respelled, text_field};
pub(crate) use self::time_tz::ZonedTime;
pub(crate) use self::uhugeint::one_unsigned;
pub(crate) use self::uuid::FUNCTIONS as UUID_FUNCTIONS;
