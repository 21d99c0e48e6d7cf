//! The first device's primary context, with our streams and memory pool in it.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{result, sys};
use parking_lot::Mutex;

use super::failed;
use super::kernels::Kernels;
use super::lane::{Lane, new_stream};
use crate::{Error, Result};

/// The oldest driver that reads our PTX, and the oldest card. `build_ptx.py` sets both.
const OLDEST_DRIVER: i32 = 12_000;
const OLDEST_CAPABILITY: (usize, usize) = (7, 5);

pub(crate) struct Context {
    pub name: String,
    pub memory: usize,
    pub cache_bytes: usize,
    pub multiprocessors: usize,
    pub allocated: AtomicUsize,
    pub launches: AtomicU64,
    device: sys::CUdevice,
    handle: sys::CUcontext,
    pub(super) stream: sys::CUstream,
    /// Memory for uploads is taken on this stream, so that they need not wait for running kernels.
    pub(super) upload_stream: sys::CUstream,
    pub(super) pool: sys::CUmemoryPool,
    pub(super) kernels: Mutex<Kernels>,
    pub(super) idle_lanes: Mutex<Vec<Lane>>,
}

// SAFETY: The driver's handles may be used from any thread on which the context is current, which `enter` ensures.
unsafe impl Send for Context {}
// SAFETY: The driver locks its own state, and ours is atomic or behind a mutex.
unsafe impl Sync for Context {}

impl Context {
    pub fn open() -> Result<Self> {
        let device = first_device()?;
        let attribute = |attribute| {
            // SAFETY: `device` came from the driver.
            let value = unsafe { result::device::get_attribute(device, attribute) };
            value.map(|value| value as usize).map_err(failed("describing the device"))
        };
        let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if (major, minor) < OLDEST_CAPABILITY {
            return Err(Error::Unusable(format!("its compute capability is {major}.{minor}, and 7.5 is needed")));
        }
        if attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
            return Err(Error::Unusable("it has no memory pools".to_owned()));
        }

        let mut context = Self {
            name: result::device::get_name(device).map_err(failed("describing the device"))?,
            // SAFETY: `device` came from the driver.
            memory: unsafe { result::device::total_mem(device) }.map_err(failed("describing the device"))?,
            cache_bytes: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            allocated: AtomicUsize::new(0),
            launches: AtomicU64::new(0),
            device,
            // SAFETY: `device` came from the driver, and `drop` releases the context.
            handle: unsafe { result::primary_ctx::retain(device) }.map_err(failed("starting"))?,
            stream: null_mut(),
            upload_stream: null_mut(),
            pool: null_mut(),
            kernels: Mutex::default(),
            idle_lanes: Mutex::default(),
        };
        context.enter()?;
        context.stream = new_stream()?;
        context.upload_stream = new_stream()?;
        context.create_pool()?;
        Ok(context)
    }

    /// A pool of our own, which keeps what is freed: the device's default pool belongs to the host program.
    fn create_pool(&mut self) -> Result<()> {
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: self.device,
            },
            win32SecurityAttributes: null_mut(),
            reserved: [0; _],
        };
        let (threshold, mut keep) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        // SAFETY: The properties are whole, and the threshold is documented to be 64 bits wide.
        unsafe {
            self.pool = result::mem_pool::create(&properties).map_err(failed("making a memory pool"))?;
            result::mem_pool::set_attribute(self.pool, threshold, (&raw mut keep).cast())
        }
        .map_err(failed("making a memory pool"))
    }

    /// Makes the context current on this thread, as every other driver call needs.
    pub(super) fn enter(&self) -> Result<()> {
        // SAFETY: The context is retained for as long as `self` lives.
        unsafe { result::ctx::set_current(self.handle) }.map_err(failed("entering the context"))
    }

    /// Waits for all kernels launched so far.
    pub fn synchronize(&self) -> Result<()> {
        self.enter()?;
        // SAFETY: The stream lives as long as `self`.
        unsafe { result::stream::synchronize(self.stream) }.map_err(failed("running kernels"))
    }

    /// Hands the pool's unused memory back to the driver.
    pub fn trim(&self) -> Result<()> {
        self.synchronize()?;
        // SAFETY: The pool lives as long as `self`.
        unsafe { result::mem_pool::trim_to(self.pool, 0) }.map_err(failed("releasing memory"))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A failure here has no one to go to, and whatever remains is freed with the context.
        let _ = self.synchronize();
        self.idle_lanes.get_mut().clear();
        self.kernels.get_mut().unload();
        // SAFETY: Every buffer holds the context, so none is left, and each handle is destroyed once.
        unsafe {
            for stream in [self.stream, self.upload_stream].into_iter().filter(|stream| !stream.is_null()) {
                let _ = result::stream::destroy(stream);
            }
            if !self.pool.is_null() {
                let _ = result::mem_pool::destroy(self.pool);
            }
            let _ = result::primary_ctx::release(self.device);
        }
    }
}

pub(crate) fn is_installed() -> bool {
    // SAFETY: Loading the driver runs only its own initialisers, and `culib` keeps the library that was just found.
    unsafe { sys::is_culib_present().then(|| sys::culib()).is_some() }
}

/// Starts the driver. cudarc panics on a missing library or symbol, so both are ruled out before anything else.
fn first_device() -> Result<sys::CUdevice> {
    if !is_installed() {
        return Err(Error::DriverMissing);
    }
    let mut version = 0;
    // SAFETY: Every driver has this call, and it needs no `cuInit`.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(failed("starting"))?;
    if version < OLDEST_DRIVER {
        let (major, minor) = (version / 1000, version % 1000 / 10);
        return Err(Error::Unusable(format!("its driver is for CUDA {major}.{minor}, and 12.0 is needed")));
    }
    result::init().map_err(failed("starting"))?;
    result::device::get(0).map_err(failed("starting"))
}
