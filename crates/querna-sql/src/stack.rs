//! Stacks that are deep enough for any statement within the limits, whatever the caller's thread has.
//!
//! Mapping one takes longer than a small query, so they are reused. Only the pages that are touched cost memory.

use std::cell::Cell;
use std::sync::Mutex;

use corosensei::stack::{DefaultStack, Stack};

use querna_source::{Failure, FailureKind};

use crate::Result;

/// What binding, rewriting or running a plan may need, in a debug build.
const PLAN_BYTES: usize = 48 << 20;
/// What printing or dropping the parser's tree may need for each of its levels, in a debug build.
const LEVEL_BYTES: usize = 12 << 10;
/// The size of the stacks that are reused.
const USUAL_BYTES: usize = 64 << 20;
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
    with_room_for_tree(0, work)
}

/// Like [`with_deep_stack`], with further room for a syntax tree of this height.
pub(crate) fn with_room_for_tree<T>(height: usize, work: impl FnOnce() -> T) -> Result<T> {
    let needed = PLAN_BYTES + height * LEVEL_BYTES;
    if room() >= needed {
        return Ok(work());
    }
    let is_usual = needed <= USUAL_BYTES;
    let spare = SPARE.try_lock().ok().filter(|_| is_usual).and_then(|mut spare| spare.pop());
    let mut stack = spare.map_or_else(|| map(needed.max(USUAL_BYTES)), Ok)?;
    let _outer = Restore(CURRENT.replace((stack.limit().get(), stack.base().get() - stack.limit().get())));
    let result = corosensei::on_stack(&mut stack, work);
    if let Some(mut spare) = SPARE.try_lock().ok().filter(|spare| is_usual && spare.len() < MOST_SPARE) {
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
