//! Loads the stand-in driver into this process, and controls it.

use std::ffi::{CString, c_char};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use libloading::Library;
use parking_lot::{Mutex, MutexGuard};

use crate::compile::{LIBRARY, library_folder};

/// A kind of driver call that can be made to fail.
#[derive(Clone, Copy, Debug)]
pub enum DriverCall {
    /// Taking device memory or pinned memory.
    Allocation,
    /// Launching a kernel.
    Launch,
    /// Copying to, from or on the device.
    Copy,
}

/// How the stand-in behaves.
#[derive(Clone, Debug)]
pub struct StandInSettings {
    /// Decides the order in which threads run.
    pub seed: u64,
    /// The device's memory in bytes.
    pub memory: u64,
    /// As `cuDriverGetVersion` gives it.
    pub driver_version: u64,
    /// One call that fails: its kind, and its number among those, from 1.
    pub failing: Option<(DriverCall, u64)>,
    /// Faulty kernels from [`plant`](crate::plant), which replace the sound ones in devices opened from now on.
    pub planted: Option<PathBuf>,
    /// The bytes of `memory` that other programs hold.
    pub memory_of_others: u64,
    /// The status that a failing copy gives.
    pub copy_failure: u32,
    /// What moves the device's clock. With none, that is the host's.
    pub speed: Option<Speed>,
}

/// The times of a modelled card.
#[derive(Clone, Copy, Debug, Default)]
pub struct Speed {
    /// For each block of a launch.
    pub block: Duration,
    /// For each byte that crosses the link.
    pub byte: Duration,
}

impl Default for StandInSettings {
    fn default() -> Self {
        Self {
            seed: 1,
            memory: 1 << 30,
            driver_version: 12_000,
            failing: None,
            planted: None,
            memory_of_others: 0,
            copy_failure: 999,
            speed: None,
        }
    }
}

/// Mirrors `Settings` in `driver.cpp`.
#[repr(C)]
struct RawSettings {
    seed: u64,
    memory: u64,
    driver_version: u64,
    failing: [u64; 3],
    planted: *const c_char,
    memory_of_others: u64,
    copy_failure: u64,
    times: [u64; 2],
}

/// What the stand-in has seen since it was last reset, and what it still holds.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Counts {
    steps: [u64; 3],
    /// Calls of `cuInit`.
    pub starts: u64,
    /// Device memory not yet freed.
    pub live_bytes: u64,
    /// Contexts, streams, pools, modules and pinned buffers not yet released.
    pub live_handles: u64,
    /// Device memory that the pool keeps from other programs, in use or not.
    pub pool_bytes: u64,
    /// Contexts that have been made current on the calling thread, and not yet put back.
    pub contexts_entered: u64,
}

impl Counts {
    /// The calls of one kind.
    pub fn of(&self, step: DriverCall) -> u64 {
        self.steps[step as usize]
    }
}

/// Sole use of the stand-in. A process has one driver, so tests take turns by holding this.
pub struct StandIn(MutexGuard<'static, Library>);

impl StandIn {
    /// Waits for its turn, and applies the default settings.
    ///
    /// The first call loads the library. It has a real driver's name, so it is then found in place of one.
    pub fn take() -> Self {
        static LOADED: LazyLock<Mutex<Library>> = LazyLock::new(|| {
            // SAFETY: The library is our own, and its initialisers only allocate.
            Mutex::new(unsafe { Library::new(library_folder().join(LIBRARY)) }.expect("the stand-in loads"))
        });
        let stand_in = Self(LOADED.lock());
        stand_in.reset(StandInSettings::default());
        stand_in
    }

    /// Applies `settings`, forgets any fault, and counts calls from zero.
    pub fn reset(&self, settings: StandInSettings) {
        let StandInSettings { seed, memory, driver_version, failing: failure, planted, memory_of_others, .. } =
            settings;
        let (copy_failure, speed) = (settings.copy_failure.into(), settings.speed.unwrap_or_default());
        let times = [speed.block, speed.byte].map(|time| time.as_nanos() as u64);
        let mut failing = [0; 3];
        if let Some((step, number)) = failure {
            failing[step as usize] = number;
        }
        let path = planted.map(|path| CString::new(path.into_os_string().into_encoded_bytes()).expect("no NUL"));
        let planted = path.as_ref().map_or(std::ptr::null(), |path| path.as_ptr());
        // SAFETY: The signature is that in `driver.cpp`, which copies what it is given.
        unsafe {
            let reset = self.0.get::<extern "C" fn(&RawSettings)>(b"stand_in_reset").expect("it is exported");
            reset(&RawSettings {
                seed,
                memory,
                driver_version,
                failing,
                planted,
                memory_of_others,
                copy_failure,
                times,
            });
        }
    }

    /// Whether the kernel of this name has run since the last reset.
    pub fn has_launched(&self, kernel: &str) -> bool {
        // SAFETY: The signature is that in `driver.cpp`.
        let ask = unsafe { self.0.get::<extern "C" fn(*const c_char) -> bool>(b"stand_in_has_launched") };
        ask.expect("it is exported")(CString::new(kernel).expect("no NUL").as_ptr())
    }

    /// The counts so far.
    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        // SAFETY: The signature is that in `driver.cpp`.
        let count = unsafe { self.0.get::<extern "C" fn(&mut Counts)>(b"stand_in_count") };
        count.expect("it is exported")(&mut counts);
        counts
    }
}
