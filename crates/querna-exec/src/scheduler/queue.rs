//! One query's jobs, and how a thread works while it waits for one.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Once, Weak};
use std::task::Wake;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, RwLock};

use super::dice::Dice;
use super::job::{Job, Priority};
use super::pool::{Client, Pool, Scheduler, changes_soon};

/// Nothing announces a cancellation or a timeout, so a thread that sleeps looks for them this often.
const LONGEST_SLEEP: Duration = Duration::from_millis(10);

thread_local! {
    /// The job that this thread is working on.
    static CURRENT: RefCell<Option<Arc<Entry>>> = const { RefCell::new(None) };
}

struct Entry {
    /// Threads hold this for reading while they work on the job, so to take it out is to wait for them.
    job: RwLock<Option<Arc<dyn Job>>>,
    priority: Priority,
    queue: Weak<Queue>,
    /// The job whose task submitted this one.
    parent: Option<Arc<Entry>>,
}

impl Entry {
    fn is_within(&self, ancestor: &Self) -> bool {
        std::iter::successors(Some(self), |entry| entry.parent.as_deref()).any(|entry| std::ptr::eq(entry, ancestor))
    }

    fn work(self: &Arc<Self>, should_leave: &dyn Fn() -> bool) -> bool {
        let Some(job) = self.job.try_read() else { return false };
        let outer = CURRENT.replace(Some(self.clone()));
        let has_worked = job.as_ref().is_some_and(|job| job.work(should_leave));
        CURRENT.set(outer);
        has_worked
    }
}

/// The jobs of one query.
pub(crate) struct Queue {
    pool: Arc<Pool>,
    enrolled: Once,
    /// In the order of their priorities.
    entries: Mutex<Vec<Arc<Entry>>>,
    helpers: AtomicUsize,
    /// Counts the events that a waiting thread may be waiting for.
    changes: AtomicU64,
    sleep: Mutex<()>,
    sleepers: Condvar,
    pub(crate) dice: Dice,
}

impl Queue {
    /// With a seed, tasks are taken in a shuffled order.
    pub(crate) fn new(scheduler: &Scheduler, seed: Option<u64>) -> Arc<Self> {
        Arc::new(Self {
            pool: scheduler.pool(),
            enrolled: Once::new(),
            entries: Mutex::default(),
            helpers: AtomicUsize::new(0),
            changes: AtomicU64::new(0),
            sleep: Mutex::new(()),
            sleepers: Condvar::new(),
            dice: Dice::new(seed),
        })
    }

    /// Whether this process was forked from the one that started the query.
    pub(crate) fn is_inherited(&self) -> bool {
        self.pool.is_inherited()
    }

    /// Lets threads work on `job` for as long as the ticket lives. It wakes none: see [`Self::recruit`].
    pub(crate) fn submit(self: &Arc<Self>, job: Arc<dyn Job>, priority: Priority) -> Ticket {
        let parent = CURRENT.with_borrow(Clone::clone);
        let entry = Arc::new(Entry { job: RwLock::new(Some(job)), priority, queue: Arc::downgrade(self), parent });
        let mut entries = self.entries.lock();
        let place = entries.partition_point(|earlier| earlier.priority <= priority);
        entries.insert(place, entry.clone());
        Ticket { queue: self.clone(), entry }
    }

    /// Submits a job that borrows from its caller, and works on it until `is_done`.
    pub(crate) fn run<'a>(self: &Arc<Self>, job: &'a dyn Job, priority: Priority, is_done: &dyn Fn() -> bool) {
        struct Borrowed<'a>(&'a dyn Job);

        impl Job for Borrowed<'_> {
            fn work(&self, should_leave: &dyn Fn() -> bool) -> bool {
                self.0.work(should_leave)
            }
        }

        // SAFETY: only the entry holds the job, and threads reach it only under the entry's lock. The ticket takes it
        // out under that lock when it is dropped, which it is before this function returns or unwinds.
        // Rayon's own scope cannot withdraw a task, so a query of 1 ms would wait for helpers that a long one is using.
        let job = unsafe { std::mem::transmute::<Arc<dyn Job + 'a>, Arc<dyn Job>>(Arc::new(Borrowed(job))) };
        self.submit(job, priority).work_until(is_done);
    }

    /// Works on any of the query's jobs until `is_done`. Within a task it only waits, as [`Ticket::work_until`] explains.
    pub(crate) fn work_until(&self, is_done: &dyn Fn() -> bool) {
        // A task of another query, which runs the host's code, holds up nothing of this one.
        let is_own = |entry: &Arc<Entry>| std::ptr::eq(entry.queue.as_ptr(), self);
        let is_in_task = CURRENT.with_borrow(|entry| entry.as_ref().is_some_and(is_own));
        self.work_on_until(&|_| !is_in_task, is_done);
    }

    /// Says that tasks are ready for up to so many more threads.
    pub(crate) fn recruit(self: &Arc<Self>, threads: usize) {
        self.notify();
        if self.pool.size() > 0 {
            self.enrolled.call_once(|| self.pool.enrol(Arc::downgrade(self) as Weak<dyn Client>));
            self.pool.call(threads);
        }
    }

    /// Has the threads that wait for a job look at it again.
    pub(crate) fn notify(&self) {
        self.changes.fetch_add(1, SeqCst);
        // A thread that is about to sleep holds the lock, and has either seen the change or will be woken.
        drop(self.sleep.lock());
        self.sleepers.notify_all();
    }

    fn work_on_until(&self, may_take: &dyn Fn(&Entry) -> bool, is_done: &dyn Fn() -> bool) {
        loop {
            let seen = self.changes.load(SeqCst);
            if is_done() {
                return;
            }
            if !self.work_on_one(may_take, is_done) && !changes_soon(&self.changes, seen) {
                let mut sleep = self.sleep.lock();
                if self.changes.load(SeqCst) == seen {
                    self.sleepers.wait_for(&mut sleep, LONGEST_SLEEP);
                }
            }
        }
    }

    fn work_on_one(&self, may_take: &dyn Fn(&Entry) -> bool, should_leave: &dyn Fn() -> bool) -> bool {
        let mut entries: Vec<_> = self.entries.lock().iter().filter(|entry| may_take(entry)).cloned().collect();
        self.dice.shuffle(&mut entries);
        let should_leave = || should_leave() || self.dice.upsets();
        let has_worked = entries.iter().any(|entry| entry.work(&should_leave));
        if has_worked {
            self.notify();
        }
        has_worked
    }
}

impl Client for Queue {
    fn helpers(&self) -> usize {
        self.helpers.load(SeqCst)
    }

    fn serve(&self, should_leave: &dyn Fn() -> bool) -> bool {
        self.helpers.fetch_add(1, SeqCst);
        let has_worked = self.work_on_one(&|_| true, should_leave);
        self.helpers.fetch_sub(1, SeqCst);
        has_worked
    }
}

/// A source that was not ready wakes its query.
impl Wake for Queue {
    fn wake(self: Arc<Self>) {
        self.recruit(1);
    }
}

/// Keeps a job in its queue. Dropping it waits for the threads that are working on the job.
pub(crate) struct Ticket {
    queue: Arc<Queue>,
    entry: Arc<Entry>,
}

impl Ticket {
    /// Works on the job, and on those that its tasks submit, until `is_done`.
    ///
    /// It takes no other task, since that might wait in turn for the one that this thread has interrupted.
    pub(crate) fn work_until(&self, is_done: &dyn Fn() -> bool) {
        self.queue.work_on_until(&|entry| entry.is_within(&self.entry), is_done);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.queue.entries.lock().retain(|entry| !Arc::ptr_eq(entry, &self.entry));
        let job = self.entry.job.write().take();
        drop(job);
    }
}
