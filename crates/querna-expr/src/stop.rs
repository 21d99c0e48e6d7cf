//! Lets a long loop stop when its query has been cancelled, though it knows nothing of queries.
//!
//! The executor gives each thread a [`Check`], which unwinds if the work is no longer wanted. So a checkpoint may stand
//! where no error could be returned, as in the comparison of a sort, and nothing mistakes it for a bad value.

use std::cell::RefCell;
use std::sync::Arc;

/// Returns if the work is still wanted.
pub type Check = Arc<dyn Fn() + Send + Sync>;

thread_local! {
    static CHECK: RefCell<Option<Check>> = const { RefCell::new(None) };
}

/// This thread's check, for the threads that help it.
pub fn current() -> Option<Check> {
    CHECK.with_borrow(Clone::clone)
}

/// Runs `work` with `check` at its checkpoints. The caller catches what that throws.
pub fn with<T>(check: Option<Check>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Check>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CHECK.set(self.0.take());
        }
    }

    let _outer = Restore(CHECK.replace(check));
    work()
}

/// Unwinds if this thread's query has been stopped. A program that cannot unwind stops between batches only.
#[inline(never)]
pub fn checkpoint() {
    if cfg!(panic = "unwind") {
        CHECK.with_borrow(|check| check.iter().for_each(|check| check()));
    }
}

/// Spaces out the checkpoints of a loop whose steps may be cheap or costly.
#[derive(Debug, Default)]
pub struct Pace(usize);

impl Pace {
    /// A check may read the clock, which takes as long as ten of the cheapest steps.
    const STEPS: usize = 64;

    /// Call this once in each step.
    #[inline]
    pub fn step(&mut self) {
        self.0 += 1;
        if self.0.is_multiple_of(Self::STEPS) {
            checkpoint();
        }
    }
}

/// `f`, with a checkpoint now and then.
pub fn paced<A, T>(mut f: impl FnMut(A) -> T) -> impl FnMut(A) -> T {
    let mut pace = Pace::default();
    move |argument| {
        pace.step();
        f(argument)
    }
}
