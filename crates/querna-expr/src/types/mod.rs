//! Logical types, and the Arrow arrays that hold their values.
//!
//! Typing, casts and functions match on a [`Type`]. Arrays and kernels see only its one physical form. A type that is
//! more than that form, such as UUID, is a file here that implements `Rules`.

mod calendar_time;
mod coordinate;
mod field;
mod hugeint;
pub mod leaves;
mod logical;
mod names;
mod physical;
mod rules;
mod uuid;

pub(crate) use self::calendar_time::{compared_by_date, is_written_date};
pub use self::field::{Attributes, internal_field};
pub(crate) use self::field::{attributes_of, with_attributes};
pub use self::logical::Type;
pub use self::physical::*;
pub(crate) use self::rules::Rules;
pub(crate) use self::uuid::FUNCTIONS as UUID_FUNCTIONS;
