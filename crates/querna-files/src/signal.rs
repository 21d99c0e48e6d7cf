//! Tells tasks that something has happened, so that none holds a thread while it waits.

use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;

/// Something that happens once.
#[derive(Default)]
pub struct Signal(Mutex<State>);

#[derive(Default)]
struct State {
    is_raised: bool,
    waiting: Vec<Waker>,
}

impl Signal {
    /// Ready once it has been raised. Until then, `waker` is kept for that moment.
    pub fn poll(&self, waker: &Waker) -> Poll<()> {
        let mut state = self.0.lock();
        if state.is_raised {
            return Poll::Ready(());
        } else if !state.waiting.iter().any(|known| known.will_wake(waker)) {
            state.waiting.push(waker.clone());
        }
        Poll::Pending
    }

    /// Wakes all who wait.
    pub fn raise(&self) {
        let before = std::mem::replace(&mut *self.0.lock(), State { is_raised: true, waiting: Vec::new() });
        before.waiting.into_iter().for_each(Waker::wake);
    }
}

/// Raises a signal when it is dropped, so also if its holder fails or is stopped.
pub struct RaiseOnDrop(pub Arc<Signal>);

impl Drop for RaiseOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}
