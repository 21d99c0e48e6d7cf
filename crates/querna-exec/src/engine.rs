//! The settings, threads and memory budget that queries share.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use querna_expr::stop;
use querna_kernels::murmur3::Variant;
use querna_plan::Plan;
use querna_source::{Error, Result, Workers};

use crate::Query;
#[cfg(feature = "cuda")]
use crate::device::Accelerator;
use crate::memory::Budget;
use crate::pool::Pool;

/// Where operators run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// Wherever is known to be fastest, which without measurements of a device is the CPU.
    #[default]
    Auto,
    /// On the CPU.
    Cpu,
    /// On a CUDA device, if it supports them.
    Cuda,
}

/// How queries run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How many threads work on a query, its caller among them.
    pub threads: usize,
    /// The most rows in a batch. The default keeps a few columns in the second-level cache. Measured on TPC-H in
    /// memory: half of it is 19% slower, and twice it no faster.
    pub batch_rows: usize,
    /// The bytes that all running queries' operators may hold, or else 80% of what the machine or container has.
    pub memory_limit: Option<usize>,
    /// Where operators spill what does not fit, or else the system's temporary folder.
    pub temp_directory: Option<PathBuf>,
    /// Spills whatever can be spilled. This is for tests.
    pub force_spilling: bool,
    /// Where operators run.
    pub backend: Backend,
    /// The Murmur3 variant of hashed group-bys.
    pub group_hash: Variant,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            batch_rows: 16384,
            memory_limit: None,
            temp_directory: None,
            force_spilling: false,
            backend: Backend::Auto,
            group_hash: Variant::Standard,
        }
    }
}

/// Runs queries. Clones share one thread pool and one memory budget.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    settings: Settings,
    budget: Arc<Budget>,
    #[cfg(feature = "cuda")]
    accelerator: Arc<Accelerator>,
    /// Started by the first task that can use it, so that a small query starts no thread.
    pool: Pool,
}

impl Engine {
    /// An engine with these settings.
    pub fn new(settings: Settings) -> Result<Self> {
        Self::with_budget(Budget::new(settings.memory_limit), settings)
    }

    /// An engine with other settings. The queries of both count towards the memory limit of either.
    pub fn with_settings(&self, settings: Settings) -> Result<Self> {
        Self::with_budget(self.0.budget.with_limit(settings.memory_limit), settings)
    }

    fn with_budget(budget: Budget, settings: Settings) -> Result<Self> {
        if settings.threads == 0 || settings.batch_rows == 0 {
            return Err(querna_expr::Error::Value("threads and batch_rows must be at least 1".into()).into());
        }
        let budget = Arc::new(budget);
        Ok(Self(Arc::new(Shared {
            settings,
            budget,
            #[cfg(feature = "cuda")]
            accelerator: Accelerator::shared(),
            pool: Pool::default(),
        })))
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// The bytes that running queries have charged to the memory limit.
    pub fn memory_used(&self) -> usize {
        self.0.budget.used()
    }

    /// A query, not yet started, for a plan that [`querna_plan::prepare`] gave.
    pub fn query(&self, prepared: Plan) -> Query {
        Query::new(self.clone(), prepared)
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn accelerator(&self) -> &Accelerator {
        &self.0.accelerator
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.0.budget
    }
}

impl Workers for Engine {
    fn threads(&self) -> usize {
        self.0.settings.threads
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        let (next, failure) = (AtomicUsize::new(0), Mutex::new(None));
        let check = stop::current();
        let work = || {
            let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < tasks);
            if let Err(error) = contain_panic(|| std::iter::from_fn(claim).try_for_each(task)) {
                next.store(tasks, Ordering::Relaxed);
                failure.lock().get_or_insert(error);
            }
        };
        match tasks.min(self.threads()) {
            0 | 1 => work(),
            threads => self.0.pool.share(self.threads(), threads - 1, &|| stop::with(check.clone(), work))?,
        }
        failure.into_inner().map_or(Ok(()), Err)
    }
}

/// Turns a panic, ours or a dependency's, into an error, so that it cannot take the host down.
pub(crate) fn contain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        // A checkpoint throws the error that stops its query.
        let panic = panic.downcast::<Error>().map_or_else(Ok, |stop| Err(*stop))?;
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::internal(message.unwrap_or("a panic")))
    })
}
