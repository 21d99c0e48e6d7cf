//! A session's memory, and how its queries take turns with it.
//!
//! A query that is short of memory only because others hold it waits for them. They may never give it back: they may be
//! waiting too, or be streams that nobody reads, or be held up by the very thread that waits. So once none of them has
//! moved for a moment, one waiting query goes past the limit, and the rest wait for that one.

use std::sync::Arc;
#[cfg(test)]
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use querna_source::{Error, Result};

use super::process::Allowance;

/// What a thread needs besides what operators charge: the batches that it is computing, and the freed memory that the
/// allocator keeps for it. Measured on a sort and a group-by: 12 to 15 MB.
const BYTES_PER_THREAD: usize = 32 << 20;
/// A query that holds less than this fraction of the limit neither waits nor is waited for.
const SMALL_QUERY: usize = 64;
/// However much other queries or tables hold, a query plans for this fraction of what it would have alone. To divide
/// its rows into ever smaller parts would take longer than to wait.
const LEAST_ROOM: usize = 4;
/// Memory is short once this fraction of the limit is in use.
const SHORT_FRACTION: usize = 4;
/// For how long nothing must have moved before a query goes past the limit.
const PATIENCE: Duration = Duration::from_millis(250);
/// How often a waiting query looks for room, and whether it has been stopped.
const POLL: Duration = Duration::from_millis(1);

/// A limit, and the memory that counts towards it.
pub(crate) struct Budget {
    setting: Option<usize>,
    ledger: Arc<Ledger>,
    /// How many more charges may be made before one is refused. None is, once this is negative.
    #[cfg(test)]
    pub(crate) until_refusal: AtomicIsize,
}

/// What a session's queries hold, whichever limit each started under. Times are microseconds since `opened`.
struct Ledger {
    allowance: Allowance,
    used: AtomicUsize,
    table_bytes: AtomicUsize,
    opened: Instant,
    waiting_threads: AtomicUsize,
    waiting_since: AtomicU64,
    /// When a query that is worth waiting for last moved.
    last_progress: AtomicU64,
}

impl Ledger {
    fn now(&self) -> u64 {
        self.opened.elapsed().as_micros() as u64
    }
}

impl Budget {
    /// With no `setting`, the limit is a part of what the process may have.
    pub(crate) fn new(setting: Option<usize>) -> Self {
        let ledger = Ledger {
            allowance: Allowance::of_process(),
            used: AtomicUsize::new(0),
            table_bytes: AtomicUsize::new(0),
            opened: Instant::now(),
            waiting_threads: AtomicUsize::new(0),
            waiting_since: AtomicU64::new(0),
            last_progress: AtomicU64::new(0),
        };
        Self::over(Arc::new(ledger), setting)
    }

    /// The same memory under another limit.
    pub(crate) fn with_limit(&self, setting: Option<usize>) -> Self {
        Self::over(self.ledger.clone(), setting)
    }

    fn over(ledger: Arc<Ledger>, setting: Option<usize>) -> Self {
        Self {
            setting,
            ledger,
            #[cfg(test)]
            until_refusal: AtomicIsize::new(-1),
        }
    }

    pub(crate) fn used(&self) -> usize {
        self.ledger.used.load(Relaxed)
    }

    /// How many threads there is memory for, which is at least one.
    pub(crate) fn most_threads(&self) -> usize {
        let Allowance { default_limit, threads, .. } = self.ledger.allowance;
        (self.setting.unwrap_or(default_limit) / BYTES_PER_THREAD).min(threads).max(1)
    }

    /// Notes what the session's tables hold. The default limit leaves room for that.
    pub(crate) fn set_table_bytes(&self, bytes: usize) {
        self.ledger.table_bytes.store(bytes, Relaxed);
    }

    /// Checks that the process has room for more of a result, which no limit covers. `bytes` is about how much.
    pub(crate) fn admit_result(&self, bytes: usize) -> Result<()> {
        self.ledger.allowance.check_growth(bytes)
    }

    fn limit(&self) -> usize {
        let (default, tables) = (self.ledger.allowance.default_limit, self.ledger.table_bytes.load(Relaxed));
        self.setting.unwrap_or(default.saturating_sub(tables).max(default / LEAST_ROOM))
    }
}

/// What one query holds.
pub(crate) struct Account {
    budget: Arc<Budget>,
    limit: usize,
    bytes: AtomicUsize,
    began: u64,
    waiting_threads: AtomicUsize,
    may_pass_limit: AtomicBool,
    check_stopped: Box<dyn Fn() -> Result<()> + Send + Sync>,
}

impl Account {
    /// An error from `check_stopped` ends a wait.
    pub(crate) fn new(
        budget: Arc<Budget>,
        check_stopped: impl Fn() -> Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            limit: budget.limit(),
            bytes: AtomicUsize::new(0),
            began: budget.ledger.now(),
            waiting_threads: AtomicUsize::new(0),
            may_pass_limit: AtomicBool::new(false),
            check_stopped: Box::new(check_stopped),
            budget,
        })
    }

    pub(super) fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Shows the queries that wait for this one's memory that it is moving.
    #[inline]
    pub(crate) fn note_progress(&self) {
        let ledger = &self.budget.ledger;
        if ledger.waiting_threads.load(Relaxed) > 0 && self.is_worth_waiting_for() {
            ledger.last_progress.store(ledger.now(), Relaxed);
        }
    }

    /// Queries that began after the wait do not count, since there may be no end to them.
    fn is_worth_waiting_for(&self) -> bool {
        let came_first = self.began <= self.budget.ledger.waiting_since.load(Relaxed);
        let holds_much = self.bytes.load(Relaxed) > self.limit / SMALL_QUERY;
        holds_much && self.waiting_threads.load(Relaxed) == 0 && (came_first || self.may_pass_limit.load(Relaxed))
    }

    /// Whether so much is in use that the query should do one thing at a time.
    pub(crate) fn is_short(&self) -> bool {
        self.budget.used() > self.limit / SHORT_FRACTION
    }

    /// What the query could hold beyond what it does, if it gave back `released` bytes.
    pub(super) fn room(&self, released: usize) -> usize {
        let free_of = |used: usize| self.limit.saturating_add(released).saturating_sub(used);
        free_of(self.budget.used()).max(free_of(self.bytes.load(Relaxed)) / LEAST_ROOM)
    }

    /// Charges, if there is room now.
    pub(super) fn try_charge(&self, bytes: usize) -> bool {
        !self.is_refused_by_test() && self.charge_if_free(bytes)
    }

    /// Charges, once there is room. `operator` is for the error if there would be none even with no other query.
    pub(super) fn charge(&self, bytes: usize, operator: &'static str) -> Result<()> {
        if self.is_refused_by_test() || self.bytes.load(Relaxed).saturating_add(bytes) > self.limit {
            return Err(Error::OutOfMemory { operator, limit: self.limit });
        }
        if self.charge_if_free(bytes) { Ok(()) } else { self.wait_to_charge(bytes) }
    }

    pub(super) fn release(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
        self.budget.ledger.used.fetch_sub(bytes, Relaxed);
    }

    fn charge_if_free(&self, bytes: usize) -> bool {
        let is_small = self.bytes.load(Relaxed).saturating_add(bytes) <= self.limit / SMALL_QUERY;
        let most_used = if is_small || self.may_pass_limit.load(Relaxed) { usize::MAX } else { self.limit };
        let charged = |used: usize| used.checked_add(bytes).filter(|&total| total <= most_used);
        let has_room = self.budget.ledger.used.fetch_update(Relaxed, Relaxed, charged).is_ok();
        if has_room {
            self.bytes.fetch_add(bytes, Relaxed);
        }
        has_room
    }

    fn wait_to_charge(&self, bytes: usize) -> Result<()> {
        let wait = Wait::begin(self);
        while !self.charge_if_free(bytes) {
            (self.check_stopped)()?;
            if wait.breaks_standstill() {
                self.may_pass_limit.store(true, Relaxed);
            } else {
                std::thread::sleep(POLL);
            }
        }
        Ok(())
    }

    #[cfg(test)]
    fn is_refused_by_test(&self) -> bool {
        self.budget.until_refusal.fetch_sub(1, Relaxed) == 0
    }

    #[cfg(not(test))]
    fn is_refused_by_test(&self) -> bool {
        false
    }
}

/// Counts a thread as waiting for as long as it lives.
struct Wait<'a> {
    account: &'a Account,
    began: u64,
}

impl<'a> Wait<'a> {
    fn begin(account: &'a Account) -> Self {
        let ledger = &account.budget.ledger;
        let began = ledger.now();
        account.waiting_threads.fetch_add(1, Relaxed);
        if ledger.waiting_threads.fetch_add(1, Relaxed) == 0 {
            ledger.waiting_since.store(began, Relaxed);
        }
        Self { account, began }
    }

    /// Whether nothing has moved for long enough, and this is the one thread that gets to act on it.
    fn breaks_standstill(&self) -> bool {
        let ledger = &self.account.budget.ledger;
        let (last_progress, now) = (ledger.last_progress.load(Relaxed), ledger.now());
        let still_for = Duration::from_micros(now.saturating_sub(last_progress.max(self.began)));
        still_for > PATIENCE && ledger.last_progress.compare_exchange(last_progress, now, Relaxed, Relaxed).is_ok()
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.account.waiting_threads.fetch_sub(1, Relaxed);
        self.account.budget.ledger.waiting_threads.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    const LIMIT: usize = 1000;

    fn accounts<const N: usize>() -> (Arc<Budget>, [Arc<Account>; N]) {
        let budget = Arc::new(Budget::new(Some(LIMIT)));
        (budget.clone(), [(); N].map(|()| Account::new(budget.clone(), || Ok(()))))
    }

    #[test]
    fn a_query_fails_only_if_it_would_alone() {
        let (budget, [idle, other]) = accounts();
        idle.charge(900, "a sort").unwrap();
        assert!(!other.try_charge(500));
        other.charge(LIMIT, "a join").unwrap();
        assert!(matches!(other.charge(1, "a join"), Err(Error::OutOfMemory { operator: "a join", limit: LIMIT })));
        assert_eq!(budget.used(), 1900);
    }

    #[test]
    fn a_query_waits_for_memory_to_come_back() {
        let (budget, [first, second]) = accounts();
        first.charge(900, "a sort").unwrap();
        // The first seems to move for as long as the test takes.
        budget.ledger.last_progress.store(u64::MAX, Relaxed);
        thread::scope(|scope| {
            scope.spawn(|| second.charge(500, "a sort").unwrap());
            while budget.ledger.waiting_threads.load(Relaxed) == 0 {
                thread::yield_now();
            }
            assert!(first.is_worth_waiting_for());
            assert_eq!(budget.used(), 900);
            first.release(900);
        });
        assert_eq!((budget.used(), second.may_pass_limit.load(Relaxed)), (500, false));
    }

    #[test]
    fn queries_that_wait_for_each_other_all_end() {
        let (budget, accounts) = accounts::<3>();
        accounts.iter().for_each(|account| account.charge(300, "a sort").unwrap());
        thread::scope(|scope| {
            for account in &accounts {
                scope.spawn(|| account.charge(600, "a sort").map(|()| account.release(900)).unwrap());
            }
        });
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn a_wait_ends_when_its_query_is_stopped() {
        let (budget, [holder]) = accounts();
        holder.charge(900, "a sort").unwrap();
        let stopped = Account::new(budget.clone(), || Err(Error::Cancelled));
        assert!(matches!(stopped.charge(500, "a sort"), Err(Error::Cancelled)));
        assert_eq!((budget.used(), budget.ledger.waiting_threads.load(Relaxed)), (900, 0));
    }

    #[test]
    fn tables_lower_the_default_limit_and_no_other() {
        let budget = Budget::new(None);
        let default = budget.limit();
        budget.set_table_bytes(1000);
        assert_eq!((budget.limit(), budget.with_limit(Some(LIMIT)).limit()), (default - 1000, LIMIT));
    }
}
