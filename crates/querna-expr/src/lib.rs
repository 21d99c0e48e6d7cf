//! Typed expressions over Arrow columns, and their evaluator.
//!
//! This crate knows nothing of plans, files or threads.

pub mod aggregates;
mod args;
mod batch;
mod bounds;
mod canonical;
mod cast;
mod coerce;
mod column;
pub mod compact;
mod compare;
mod display;
mod distinct;
mod error;
mod eval;
mod expr;
mod failures;
mod function;
mod functions;
pub mod gather;
mod in_list;
pub mod lanes;
mod list;
mod metric;
mod random;
pub mod ranges;
mod scalar;
mod select;
pub mod simplify;
pub mod size;
pub mod stop;
mod symbol;
mod time;
pub mod types;
mod typing;

pub use aggregates::{Aggregate, Formula, SortKey};
pub use batch::Batch;
pub use bounds::{integer_bounds, integers_within};
pub use canonical::canonical;
pub use coerce::per_second;
pub use column::Column;
pub use compare::comparator;
pub use distinct::{AggregateCalls, Numbering};
pub use error::{Error, Result};
pub use eval::{Evaluator, Predicate};
pub use expr::{Comparison, Expr, Op};
pub use function::{Arithmetic, Function};
pub use functions::{Lambda, function_names, function_reference};
pub use list::Lists;
pub use metric::{Metric, Space};
pub use scalar::Scalar;
pub use symbol::Symbol;
pub use types::{Attributes, Type};
