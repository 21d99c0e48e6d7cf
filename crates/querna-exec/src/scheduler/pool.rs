//! The helper threads, and how they choose among queries.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// As much as a main thread has, since helpers recurse over the same expressions.
const HELPER_STACK_BYTES: usize = 8 << 20;

/// A query is many parallel steps with short gaps, and waking a thread takes longer than most of those. So a thread
/// with nothing to do waits this long before it sleeps. Measured: it saves 5% of TPC-H in memory, and 2 ms save no more.
const PATIENCE: Duration = Duration::from_micros(300);

/// How long a helper stays with one query while there are others: many batches, yet too short for a person to notice.
const TIME_SLICE: Duration = Duration::from_millis(2);

/// Waits a little for `counter` to move on from `seen`, without sleeping, and tells whether it did.
pub(super) fn changes_soon(counter: &AtomicU64, seen: u64) -> bool {
    let began = Instant::now();
    while counter.load(SeqCst) == seen {
        if began.elapsed() > PATIENCE {
            return false;
        }
        std::thread::yield_now();
    }
    true
}

/// A query, as a helper sees it.
pub(super) trait Client: Send + Sync {
    /// How many helpers are working on it.
    fn helpers(&self) -> usize;

    /// Works on one of its jobs, and tells whether any had a task ready.
    fn serve(&self, should_leave: &dyn Fn() -> bool) -> bool;
}

/// The threads of one engine.
pub(crate) struct Scheduler {
    threads: usize,
    pool: Mutex<Arc<Pool>>,
}

impl Scheduler {
    /// `threads` counts a query's caller.
    pub(crate) fn new(threads: usize) -> Self {
        Self { threads, pool: Mutex::new(Pool::new(threads - 1)) }
    }

    /// A forked child has none of its parent's threads, so it gets a pool of its own.
    pub(super) fn pool(&self) -> Arc<Pool> {
        let mut pool = self.pool.lock();
        if pool.is_inherited() {
            *pool = Pool::new(self.threads - 1);
        }
        pool.clone()
    }
}

/// Helpers only make queries faster: none depends on their coming.
pub(super) struct Pool {
    process: u32,
    size: usize,
    /// Started by the first task that can use them, so that a small query starts no thread.
    threads: OnceLock<Option<ThreadPool>>,
    /// The queries that have asked for help, with the one served longest ago first.
    clients: Mutex<Vec<Weak<dyn Client>>>,
    client_count: AtomicUsize,
    /// Counts the calls for help.
    calls: AtomicU64,
    awake: AtomicUsize,
    /// How many of those are waiting for a call.
    idle: AtomicUsize,
}

impl Pool {
    fn new(size: usize) -> Arc<Self> {
        Arc::new(Self {
            process: std::process::id(),
            size,
            threads: OnceLock::new(),
            clients: Mutex::default(),
            client_count: AtomicUsize::new(0),
            calls: AtomicU64::new(0),
            awake: AtomicUsize::new(0),
            idle: AtomicUsize::new(0),
        })
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    pub(super) fn enrol(&self, client: Weak<dyn Client>) {
        let mut clients = self.clients.lock();
        clients.retain(|client| client.strong_count() > 0);
        clients.insert(0, client);
        self.client_count.store(clients.len(), SeqCst);
    }

    /// Has up to so many helpers look for work.
    pub(super) fn call(self: &Arc<Self>, wanted: usize) {
        self.calls.fetch_add(1, SeqCst);
        for _ in self.idle.load(SeqCst)..wanted {
            let Some(threads) = self.threads.get_or_init(|| self.start()) else { return };
            if !self.count_one_awake() {
                return;
            }
            let pool = self.clone();
            threads.spawn(move || pool.help());
        }
    }

    /// Where the system refuses threads, each query runs on its caller's.
    fn start(&self) -> Option<ThreadPool> {
        let builder = ThreadPoolBuilder::new().num_threads(self.size).stack_size(HELPER_STACK_BYTES);
        builder.thread_name(|index| format!("querna-{index}")).build().ok()
    }

    fn count_one_awake(&self) -> bool {
        self.awake.fetch_update(SeqCst, SeqCst, |awake| (awake < self.size).then_some(awake + 1)).is_ok()
    }

    fn help(&self) {
        loop {
            let seen = self.calls.load(SeqCst);
            if self.serve_neediest() {
                continue;
            }
            self.idle.fetch_add(1, SeqCst);
            let is_called = changes_soon(&self.calls, seen);
            self.idle.fetch_sub(1, SeqCst);
            if is_called {
                continue;
            }
            self.awake.fetch_sub(1, SeqCst);
            // A call that came just now counted on this thread.
            if self.calls.load(SeqCst) == seen || !self.count_one_awake() {
                return;
            }
        }
    }

    /// Works for one time slice on the query with fewest helpers that has a task ready.
    fn serve_neediest(&self) -> bool {
        let mut clients = self.clients_in_turn();
        clients.sort_by_cached_key(|client| client.helpers());
        let began = Instant::now();
        let should_leave = || self.client_count.load(SeqCst) > 1 && began.elapsed() > TIME_SLICE;
        clients.iter().any(|client| client.serve(&should_leave))
    }

    /// Each call starts one query further on, so that equals take turns.
    fn clients_in_turn(&self) -> Vec<Arc<dyn Client>> {
        let mut clients = self.clients.lock();
        clients.retain(|client| client.strong_count() > 0);
        self.client_count.store(clients.len(), SeqCst);
        let in_turn = clients.iter().filter_map(Weak::upgrade).collect();
        if !clients.is_empty() {
            clients.rotate_left(1);
        }
        in_turn
    }
}

impl Drop for Pool {
    /// A forked child would wait for ever on a lock that one of its parent's threads held.
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.threads.take());
        }
    }
}
