//! The settings, threads and memory budget that queries share.

use std::any::Any;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use querna_kernels::murmur3::Variant;
use querna_source::Result;

use crate::memory::Budget;
use crate::scheduler::Scheduler;

/// Where operators run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// Wherever this process has measured them to be fastest. It may load the CUDA driver.
    Auto,
    /// On the CPU.
    #[default]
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
    /// The bytes that all running queries' operators may hold, or else most of what the process may have.
    pub memory_limit: Option<usize>,
    /// Where operators spill what does not fit, or else the system's temporary folder.
    pub temp_directory: Option<PathBuf>,
    /// Whether operators over arrays may work on tiles. Otherwise they get plain rows.
    pub tiles: bool,
    /// Spills whatever can be spilled. This is for tests.
    pub force_spilling: bool,
    /// Takes tasks in an order that this seed shuffles. This is for tests.
    pub schedule_seed: Option<u64>,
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
            tiles: true,
            force_spilling: false,
            schedule_seed: None,
            backend: Backend::default(),
            group_hash: Variant::Standard,
        }
    }
}

/// Runs queries. Clones share one scheduler and one memory budget.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

/// What a device backend keeps between queries.
type DeviceState = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;

struct Shared {
    settings: Settings,
    budget: Arc<Budget>,
    /// As many of the settings' threads as there is memory for.
    threads: usize,
    scheduler: Arc<Scheduler>,
    device_state: DeviceState,
}

impl Engine {
    /// An engine with these settings.
    pub fn new(settings: Settings) -> Result<Self> {
        Self::like(None, settings)
    }

    /// An engine with other settings. The queries of both count towards the memory limit of either, and share one
    /// scheduler unless the number of threads has changed.
    pub fn with_settings(&self, settings: Settings) -> Result<Self> {
        Self::like(Some(&self.0), settings)
    }

    fn like(earlier: Option<&Shared>, settings: Settings) -> Result<Self> {
        let Settings { threads, batch_rows, memory_limit, .. } = settings;
        if threads == 0 || batch_rows == 0 {
            return Err(querna_expr::Error::Value("threads and batch_rows must be at least 1".into()).into());
        }
        let budget =
            earlier.map_or_else(|| Budget::new(memory_limit), |earlier| earlier.budget.with_limit(memory_limit));
        let threads = threads.min(budget.most_threads());
        let scheduler = match earlier {
            Some(earlier) if earlier.threads == threads => earlier.scheduler.clone(),
            _ => Arc::new(Scheduler::new(threads)),
        };
        let device_state = earlier.map(|earlier| earlier.device_state.clone()).unwrap_or_default();
        Ok(Self(Arc::new(Shared { settings, budget: Arc::new(budget), threads, scheduler, device_state })))
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// The bytes that running queries have charged to the memory limit.
    pub fn memory_used(&self) -> usize {
        self.0.budget.used()
    }

    /// Notes what the session's tables hold, which the default limit leaves room for.
    pub fn set_table_bytes(&self, bytes: usize) {
        self.0.budget.set_table_bytes(bytes);
    }

    /// Fails if the process is running out of memory, as a result grows by about so many bytes.
    pub fn admit_result(&self, bytes: usize) -> Result<()> {
        self.0.budget.admit_result(bytes)
    }

    pub(crate) fn threads(&self) -> usize {
        self.0.threads
    }

    pub(crate) fn scheduler(&self) -> &Scheduler {
        &self.0.scheduler
    }

    /// Keeps a device's state for as long as this engine lives, or one that is made from it.
    #[cfg(feature = "cuda")]
    pub(crate) fn keep(&self, device_state: Arc<dyn Any + Send + Sync>) {
        self.0.device_state.get_or_init(|| device_state);
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.0.budget
    }
}
