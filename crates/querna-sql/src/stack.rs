//! Stacks that are deep enough for any statement within the limits, whatever the caller's thread has.
//!
//! They are reused, and only the pages that are touched cost memory. `stacker` maps a new one at each switch, which adds
//! 18 to 28 µs to a small query of 50 µs; a switch here adds under 0.1 µs. `recursive` would have to mark every walk of a
//! tree, and cannot mark those that are derived, such as `Clone` and `Drop`.

use std::cell::Cell;
use std::sync::Mutex;

use corosensei::stack::{DefaultStack, Stack};

use querna_source::{Failure, FailureKind};

use crate::Result;

/// What parsing, binding, rewriting or running a statement may need, in a debug build.
const NEEDED_BYTES: usize = 48 << 20;
/// The rest is for what has run before a nested statement starts.
const STACK_BYTES: usize = 64 << 20;
/// Stacks beyond these, from a burst of queries at once, are unmapped.
const MOST_SPARE: usize = 16;

/// Nothing waits for this lock, since in a forked child its holder may be gone.
static SPARE: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

thread_local! {
    /// The lowest address and the size of the stack that this thread was moved to.
    static CURRENT: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Runs `work` on a stack that is deep enough for any plan.
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> Result<T> {
    if room() >= NEEDED_BYTES {
        return Ok(work());
    }
    let spare = SPARE.try_lock().ok().and_then(|mut spare| spare.pop());
    let mut stack = spare.map_or_else(|| map(STACK_BYTES), Ok)?;
    let _outer = Restore(CURRENT.replace((stack.limit().get(), stack.base().get() - stack.limit().get())));
    let result = corosensei::on_stack(&mut stack, work);
    if let Some(mut spare) = SPARE.try_lock().ok().filter(|spare| spare.len() < MOST_SPARE) {
        spare.push(stack);
    }
    Ok(result)
}

/// The bytes left on the current stack, or none if it is not one of ours.
fn room() -> usize {
    let (lowest, size) = CURRENT.get();
    let here = std::ptr::from_ref(&lowest).addr();
    here.checked_sub(lowest).filter(|&left| left <= size).unwrap_or(0)
}

fn map(bytes: usize) -> Result<DefaultStack> {
    let failed =
        |error| Failure::caused_by(FailureKind::Io, error).within(format_args!("cannot map a stack of {bytes} bytes"));
    Ok(DefaultStack::new(bytes).map_err(failed)?)
}

/// Names the outer stack as the current one again, even after a panic.
struct Restore((usize, usize));

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}
