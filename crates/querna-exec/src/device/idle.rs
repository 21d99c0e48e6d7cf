//! Does things once a device has gone unused for a while.

use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use querna_cuda::Device;

pub(super) struct Step {
    /// From the step before, or for the first from the last use.
    pub(super) after: Duration,
    pub(super) action: Box<dyn Fn() + Send>,
}

/// A thread that takes its steps in turn, and starts over with each use. It sleeps once it has taken them all.
pub(super) struct IdleTimer(Option<(SyncSender<()>, JoinHandle<()>)>);

impl IdleTimer {
    /// If no thread can be started, no step is ever taken.
    pub(super) fn start(steps: Vec<Step>) -> Self {
        let (sender, uses) = sync_channel(1);
        let watch = move || {
            let mut next = 0;
            loop {
                match uses.recv_timeout(steps.get(next).map_or(Duration::MAX, |step| step.after)) {
                    Ok(()) => next = 0,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        steps.get(next).inspect(|step| (step.action)());
                        next += 1;
                    }
                }
            }
        };
        Self(thread::Builder::new().name("querna-gpu-idle".into()).spawn(watch).ok().map(|thread| (sender, thread)))
    }

    pub(super) fn restart(&self) {
        // If the channel is full, the thread is about to start over anyway.
        let _ = self.0.as_ref().map(|(sender, _)| sender.try_send(()));
    }
}

impl Drop for IdleTimer {
    fn drop(&mut self) {
        match self.0.take() {
            // The thread did not come along.
            inherited if Device::is_inherited() => std::mem::forget(inherited),
            Some((sender, thread)) => {
                drop(sender);
                let _ = thread.join();
            }
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn the_steps_come_in_turn_after_each_use_and_end_with_the_timer() {
        let (sender, taken) = channel();
        let step = |(number, after)| {
            let sender = sender.clone();
            Step { after, action: Box::new(move || sender.send(number).unwrap()) }
        };
        let timer = IdleTimer::start([(1, Duration::ZERO), (2, Duration::ZERO), (3, Duration::MAX)].map(step).into());
        drop(sender);
        assert_eq!(taken.iter().take(2).collect::<Vec<_>>(), [1, 2]);
        timer.restart();
        assert_eq!(taken.iter().take(2).collect::<Vec<_>>(), [1, 2]);
        drop(timer);
        assert_eq!(taken.iter().count(), 0);
    }
}
