//! How much memory the system lets the process have, and how much of that it has taken.

use std::fs;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use querna_source::{Error, Result};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::cgroup::ControlGroups;

/// A thread maps its stack, and the C library may reserve a heap of 64 MiB for it, which only address space counts.
const THREAD_DATA_BYTES: usize = 10 << 20;
const THREAD_ADDRESS_BYTES: usize = THREAD_DATA_BYTES + (64 << 20);
/// The stack that a statement runs on.
const STATEMENT_STACK_BYTES: usize = 64 << 20;
/// A result is measured against a ceiling this often on its way there.
const CHECKS_TO_CEILING: usize = 256;

/// What follows for the engine from all limits on the process.
pub(super) struct Allowance {
    pub(super) default_limit: usize,
    /// How many threads' stacks there is room for.
    pub(super) threads: usize,
    ceilings: Vec<Ceiling>,
}

/// A limit past which an allocation fails or the process is killed.
#[derive(Clone, Copy)]
struct Ceiling {
    measure: Measure,
    bytes: usize,
}

#[derive(Clone, Copy)]
enum Measure {
    /// Pages that have been touched, which the machine and control groups limit.
    Touched,
    /// Writable mappings, which `RLIMIT_DATA` limits.
    Data,
    /// All mappings, which `RLIMIT_AS` limits.
    Addresses,
}

impl Measure {
    /// Reads it from the text of `/proc/self/status`.
    fn read(self, status: &str) -> usize {
        let field = |name: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(name));
            value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap_or(0)
        };
        let kibibytes: usize = match self {
            Self::Touched => field("RssAnon:") + field("VmSwap:"),
            Self::Data => field("VmData:"),
            Self::Addresses => field("VmSize:"),
        };
        kibibytes << 10
    }
}

/// Other systems than Linux have no such file, and so seem to use nothing and to limit nothing.
fn about_process(file: &str) -> String {
    fs::read_to_string(format!("/proc/self/{file}")).unwrap_or_default()
}

impl Allowance {
    pub(super) fn of_process() -> Self {
        static PHYSICAL: LazyLock<(usize, usize)> = LazyLock::new(physical_memory);
        // Later on, the mappings include memory that earlier queries have freed.
        static FIRST_STATUS: OnceLock<String> = OnceLock::new();

        let (memory, with_swap) = *PHYSICAL;
        let ceilings = vec![Ceiling { measure: Measure::Touched, bytes: with_swap }];
        let mut allowance = Self { default_limit: memory / 5 * 4, threads: usize::MAX, ceilings };
        let limits = about_process("limits");
        for (name, measure, thread_bytes) in [
            ("Max data size", Measure::Data, THREAD_DATA_BYTES),
            ("Max address space", Measure::Addresses, THREAD_ADDRESS_BYTES),
        ] {
            if let Some(bytes) = soft_limit(&limits, name) {
                let mapped = measure.read(FIRST_STATUS.get_or_init(|| about_process("status")));
                allowance.keep_under(Ceiling { measure, bytes }, mapped, thread_bytes);
            }
        }
        allowance
    }

    /// Operators get half of what is not `mapped` yet, since vectors and allocators map more than they touch. Threads
    /// get a quarter.
    fn keep_under(&mut self, ceiling: Ceiling, mapped: usize, thread_bytes: usize) {
        let unmapped = ceiling.bytes.saturating_sub(mapped + STATEMENT_STACK_BYTES);
        // Where next to nothing is left, an allocator has reserved the rest ahead.
        let usable = unmapped.max(ceiling.bytes / 8);
        self.default_limit = self.default_limit.min(usable / 2);
        self.threads = self.threads.min(1 + unmapped / 4 / thread_bytes);
        self.ceilings.push(ceiling);
    }

    /// Notes that results have grown by about `bytes`, and fails if the process is still growing near a ceiling.
    ///
    /// The process is measured, since a result may share its memory with a table or take over what was freed, and since
    /// nothing tells when its caller drops it.
    pub(super) fn check_growth(&self, bytes: usize) -> Result<()> {
        static UNCHECKED_BYTES: AtomicUsize = AtomicUsize::new(0);
        static LAST_SEEN: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

        let lowest = self.ceilings.iter().map(|ceiling| ceiling.bytes).min().unwrap_or(usize::MAX);
        let interval = lowest / CHECKS_TO_CEILING;
        if UNCHECKED_BYTES.fetch_add(bytes, Relaxed) + bytes < interval {
            return Ok(());
        }
        UNCHECKED_BYTES.store(0, Relaxed);
        let status = about_process("status");
        for ceiling in &self.ceilings {
            let taken = ceiling.measure.read(&status);
            let has_grown = taken > LAST_SEEN[ceiling.measure as usize].swap(taken, Relaxed) + interval / 16;
            if has_grown && taken > ceiling.bytes / 8 * 7 {
                return Err(Error::ResultTooLarge { most_bytes: ceiling.bytes });
            }
        }
        Ok(())
    }
}

/// What the process can use at full speed, and what it can use at all.
fn physical_memory() -> (usize, usize) {
    let system = System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    let (machine, machine_swap) = system.map_or((u64::MAX, 0), |system| (system.total_memory(), system.total_swap()));
    let groups = ControlGroups::of_process();
    let memory = groups.memory().map_or(machine, |limit| limit.min(machine));
    let unthrottled = groups.throttle().map_or(memory, |limit| limit.min(memory));
    let swap = if machine_swap > 0 { groups.swap().unwrap_or(u64::MAX).min(machine_swap) } else { 0 };
    let addressable = |bytes: u64| usize::try_from(bytes).unwrap_or(usize::MAX);
    (addressable(unthrottled), addressable(memory.saturating_add(swap)))
}

/// Reads a line such as `Max data size  2147483648  unlimited  bytes`.
fn soft_limit(limits: &str, name: &str) -> Option<usize> {
    limits.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
