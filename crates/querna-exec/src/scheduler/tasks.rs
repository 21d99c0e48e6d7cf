//! The jobs behind [`Workers`](querna_source::Workers): a numbered set of tasks, and a single one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;
use querna_expr::stop;
use querna_source::{Error, Result};

use super::clock::{Clock, Depth, Stage};
use super::job::{Job, Priority, contain_panic};
use super::queue::{Queue, Ticket};

struct TaskSet<'a> {
    queue: &'a Arc<Queue>,
    task: &'a (dyn Fn(usize) -> Result<()> + Sync),
    count: usize,
    /// The order of the tasks, if it is shuffled.
    order: Vec<usize>,
    claimed: AtomicUsize,
    ended: AtomicUsize,
    /// The first task that failed. Those that have not started are then passed over.
    failure: Mutex<Option<Error>>,
    check: Option<stop::Check>,
    clock: &'a Clock,
    start: Depth,
    stage: Stage,
}

impl TaskSet<'_> {
    fn claim(&self) -> Option<usize> {
        let turn = self.claimed.fetch_add(1, SeqCst);
        if turn == 0 && self.count > 1 {
            self.queue.recruit(self.count - 1);
        }
        (turn < self.count).then(|| self.order.get(turn).copied().unwrap_or(turn))
    }

    fn run(&self, index: usize) {
        let (outcome, end) = self.clock.task(self.start, || contain_panic(|| (self.task)(index)));
        self.stage.extend(end);
        let mut passed_over = 0;
        if let Err(error) = outcome {
            self.failure.lock().get_or_insert(error);
            passed_over = self.count.saturating_sub(self.claimed.fetch_max(self.count, SeqCst));
        }
        self.ended.fetch_add(1 + passed_over, SeqCst);
    }
}

impl Job for TaskSet<'_> {
    fn work(&self, should_leave: &dyn Fn() -> bool) -> bool {
        let Some(first) = self.claim() else { return false };
        stop::with(self.check.clone(), || {
            self.run(first);
            while !should_leave()
                && let Some(index) = self.claim()
            {
                self.run(index);
            }
        });
        true
    }
}

struct Single {
    task: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    check: Option<stop::Check>,
}

impl Job for Single {
    fn work(&self, _: &dyn Fn() -> bool) -> bool {
        let Some(task) = self.task.lock().take() else { return false };
        // Whoever waits for it finds that it has left no result.
        let _ = contain_panic(|| {
            stop::with(self.check.clone(), task);
            Ok(())
        });
        true
    }
}

impl Queue {
    /// Runs `task` on each number below `count`, and waits.
    pub(crate) fn run_tasks(
        self: &Arc<Self>,
        clock: &Clock,
        count: usize,
        task: &(dyn Fn(usize) -> Result<()> + Sync),
    ) -> Result<()> {
        let mut order = Vec::from_iter(0..if self.dice.is_seeded() { count } else { 0 });
        self.dice.shuffle(&mut order);
        let start = clock.now();
        let set = TaskSet {
            queue: self,
            task,
            count,
            order,
            claimed: AtomicUsize::new(0),
            ended: AtomicUsize::new(0),
            failure: Mutex::new(None),
            check: stop::current(),
            clock,
            start,
            stage: Stage::starting(start),
        };
        match count {
            0 => {}
            1 => set.run(0),
            _ => clock.paused(|| self.run(&set, Priority::Tasks, &|| set.ended.load(SeqCst) >= count)),
        }
        clock.follow(set.stage.end());
        set.failure.into_inner().map_or(Ok(()), Err)
    }

    /// Lets any thread run `task`, for as long as the ticket lives.
    pub(crate) fn offer(self: &Arc<Self>, task: Box<dyn FnOnce() + Send>) -> Ticket {
        let single = Single { task: Mutex::new(Some(task)), check: stop::current() };
        let ticket = self.submit(Arc::new(single), Priority::Tasks);
        self.recruit(1);
        ticket
    }
}
