//! Functions and tables that the host program supplies.

mod filter;
mod function;
mod replay;
mod source;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use self::filter::{Condition, Filter};
pub use self::source::{Nulls, TableSource};
use crate::error::panic_message;

/// Runs the host's code, and gives the message of its panic. Further up, a panic would be taken for a bug of ours.
fn catch_panic<T>(host_code: impl FnOnce() -> T) -> Result<T, String> {
    let outcome = catch_unwind(AssertUnwindSafe(host_code));
    // The host may have broken off because the query was stopped, which is then no fault of its own.
    querna_expr::stop::checkpoint();
    outcome.map_err(|panic| panic_message(&*panic).to_owned())
}
