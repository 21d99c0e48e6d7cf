//! The first device's primary context, with our streams and memory pool in it.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use parking_lot::Mutex;

use super::api::{Api, Handle, PoolProperties, api};
use super::kernels::Kernels;
use super::lane::{Lane, new_stream};
use crate::{Error, Result};

/// The oldest card that runs our PTX. `build_ptx.py` sets it.
const OLDEST_CAPABILITY: (usize, usize) = (7, 5);

/// Values of `CUdevice_attribute`.
const MULTIPROCESSORS: u32 = 16;
const L2_BYTES: u32 = 38;
const MAJOR: u32 = 75;
const MINOR: u32 = 76;
const HAS_POOLS: u32 = 115;

/// Values of `CUmemPool_attribute`.
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_BYTES: u32 = 5;

/// The process that started the driver. A child that it forks inherits a driver which no longer works.
static STARTED_IN: OnceLock<u32> = OnceLock::new();

pub(crate) fn is_inherited() -> bool {
    STARTED_IN.get().is_some_and(|&process| process != std::process::id())
}

pub(crate) struct Context {
    pub name: String,
    pub cache_bytes: usize,
    pub multiprocessors: usize,
    pub allocated: AtomicUsize,
    pub launches: AtomicU64,
    pub kernels: Mutex<Kernels>,
    api: &'static Api,
    device: i32,
    handle: Handle,
    pub(super) stream: Handle,
    /// Memory for uploads is taken on this stream, so that they need not wait for running kernels.
    pub(super) upload_stream: Handle,
    pub(super) pool: Handle,
    pub(super) idle_lanes: Mutex<Vec<Lane>>,
}

// SAFETY: The driver's handles may be used from any thread on which the context is current, which `enter` ensures.
unsafe impl Send for Context {}
// SAFETY: The driver locks its own state, and ours is atomic or behind a mutex.
unsafe impl Sync for Context {}

/// The driver's calls, while our context is current on this thread. Dropping it restores the caller's.
pub(super) struct Entered(&'static Api, PhantomData<Handle>);

impl Deref for Entered {
    type Target = Api;

    fn deref(&self) -> &Api {
        self.0
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: `enter` pushed a context on this thread.
        let _ = unsafe { (self.cuCtxPopCurrent_v2)(&mut null_mut()) };
    }
}

impl Context {
    pub fn open() -> Result<Self> {
        if is_inherited() {
            return Err(Error::Forked);
        }
        let api = api()?;
        STARTED_IN.get_or_init(std::process::id);
        let device = api.first_device()?;
        let attribute = |attribute| -> Result<usize> {
            let mut value = 0;
            // SAFETY: `device` came from the driver.
            unsafe { (api.cuDeviceGetAttribute)(&mut value, attribute, device) }.or_failed("describing the device")?;
            Ok(value as usize)
        };
        let (major, minor) = (attribute(MAJOR)?, attribute(MINOR)?);
        if (major, minor) < OLDEST_CAPABILITY {
            return Err(Error::Unusable(format!("its compute capability is {major}.{minor}, and 7.5 is needed")));
        }
        if attribute(HAS_POOLS)? == 0 {
            return Err(Error::Unusable("it has no memory pools".to_owned()));
        }
        let (cache_bytes, multiprocessors) = (attribute(L2_BYTES)?, attribute(MULTIPROCESSORS)?);
        let (mut name, mut handle) = ([0u8; 256], null_mut());
        // SAFETY: `device` came from the driver, the name has room, and `drop` releases the context.
        unsafe {
            (api.cuDeviceGetName)(name.as_mut_ptr().cast(), 255, device).or_failed("describing the device")?;
            (api.cuDevicePrimaryCtxRetain)(&mut handle, device).or_failed("starting")?;
        }

        let mut context = Self {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            cache_bytes,
            multiprocessors,
            allocated: AtomicUsize::new(0),
            launches: AtomicU64::new(0),
            kernels: Mutex::default(),
            api,
            device,
            handle,
            stream: null_mut(),
            upload_stream: null_mut(),
            pool: null_mut(),
            idle_lanes: Mutex::default(),
        };
        context.create_streams_and_pool()?;
        Ok(context)
    }

    /// The pool is our own, and keeps what is freed: the device's default pool belongs to the host program.
    fn create_streams_and_pool(&mut self) -> Result<()> {
        let (driver, mut keep) = (self.enter()?, u64::MAX);
        self.stream = new_stream(&driver)?;
        self.upload_stream = new_stream(&driver)?;
        // SAFETY: The properties are whole, and the threshold is documented to be 64 bits wide.
        unsafe {
            (driver.cuMemPoolCreate)(&mut self.pool, &PoolProperties::on(self.device)).or_failed("making a pool")?;
            (driver.cuMemPoolSetAttribute)(self.pool, RELEASE_THRESHOLD, &mut keep).or_failed("making a pool")
        }
    }

    /// Makes the context current on this thread, as every other driver call needs.
    pub(super) fn enter(&self) -> Result<Entered> {
        if is_inherited() {
            return Err(Error::Forked);
        }
        // SAFETY: The context is retained for as long as `self` lives.
        unsafe { (self.api.cuCtxPushCurrent_v2)(self.handle) }.or_failed("entering the context")?;
        Ok(Entered(self.api, PhantomData))
    }

    /// Waits for all kernels launched so far.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: The stream lives as long as `self`.
        unsafe { (self.enter()?.cuStreamSynchronize)(self.stream) }.or_failed("running kernels")
    }

    /// The bytes that the card has free, and those that our pool has taken.
    pub fn available_memory(&self) -> Result<usize> {
        let (driver, mut free, mut reserved) = (self.enter()?, 0, 0);
        // SAFETY: The pool lives as long as `self`, and the attribute is documented to be 64 bits wide.
        unsafe {
            (driver.cuMemGetInfo_v2)(&mut free, &mut 0).or_failed("counting memory")?;
            (driver.cuMemPoolGetAttribute)(self.pool, RESERVED_BYTES, &mut reserved).or_failed("counting memory")?;
        }
        Ok(free + reserved as usize)
    }

    /// Hands the pool's unused memory back to the driver, and the pinned memory too.
    pub fn trim(&self) -> Result<()> {
        self.synchronize()?;
        let driver = self.enter()?;
        self.idle_lanes.lock().clear();
        // SAFETY: The pool lives as long as `self`.
        unsafe { (driver.cuMemPoolTrimTo)(self.pool, 0) }.or_failed("releasing memory")
    }

    /// Marks the present place in the stream.
    pub fn event(&self) -> Result<Event<'_>> {
        let (driver, mut handle) = (self.enter()?, null_mut());
        // SAFETY: No flags, so it keeps time.
        unsafe { (driver.cuEventCreate)(&mut handle, 0) }.or_failed("reading the clock")?;
        let event = Event { context: self, handle };
        // SAFETY: Both handles are live.
        unsafe { (driver.cuEventRecord)(handle, self.stream) }.or_failed("reading the clock")?;
        Ok(event)
    }
}

/// A moment on the device's clock.
pub(crate) struct Event<'a> {
    context: &'a Context,
    handle: Handle,
}

impl Event<'_> {
    /// The time from this moment until all work asked for so far is done.
    pub fn elapsed(&self) -> Result<Duration> {
        let (end, mut milliseconds) = (self.context.event()?, 0.0);
        self.context.synchronize()?;
        // SAFETY: The stream has passed both events.
        unsafe { (self.context.enter()?.cuEventElapsedTime)(&mut milliseconds, self.handle, end.handle) }
            .or_failed("reading the clock")?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or(Duration::MAX))
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: The event is destroyed once.
        let _ = self.context.enter().map(|driver| unsafe { (driver.cuEventDestroy_v2)(self.handle) });
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A failure here has no one to go to, and whatever remains is freed with the context.
        let _ = self.synchronize();
        let lanes = std::mem::take(self.idle_lanes.get_mut());
        let Ok(driver) = self.enter() else { return std::mem::forget(lanes) };
        drop(lanes);
        self.kernels.get_mut().unload(&driver);
        // SAFETY: Every buffer holds the context, so none is left, and each handle is destroyed once.
        unsafe {
            for stream in [self.stream, self.upload_stream].into_iter().filter(|stream| !stream.is_null()) {
                let _ = (driver.cuStreamDestroy_v2)(stream);
            }
            if !self.pool.is_null() {
                let _ = (driver.cuMemPoolDestroy)(self.pool);
            }
            drop(driver);
            let _ = (self.api.cuDevicePrimaryCtxRelease_v2)(self.device);
        }
    }
}
