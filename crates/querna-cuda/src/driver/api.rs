//! The driver's library and the calls that we make of it.
//!
//! A status is a plain integer, so that one from a driver newer than this file is an error like any other.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use libloading::Library;

use super::Address;
use crate::{Error, Result};

/// The name that drivers install. Plain `libcuda.so` may be a toolkit's stub.
const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The oldest driver that reads our PTX. `build_ptx.py` sets it.
const OLDEST_DRIVER: i32 = 12_000;

/// A context, stream, event, pool, module or function.
pub(super) type Handle = *mut c_void;

/// A `CUresult`.
#[must_use]
#[repr(transparent)]
pub(super) struct Status(u32);

impl Status {
    /// Says what was being done if the driver failed.
    pub fn or_failed(self, action: &'static str) -> Result<()> {
        match self.0 {
            0 => Ok(()),
            2 => Err(Error::OutOfMemory),
            _ => Err(Error::Driver { action, code: self.name() }),
        }
    }

    fn name(&self) -> String {
        let mut name = null();
        // SAFETY: The driver gives a static string, or fails for a code that it does not know.
        unsafe {
            match api() {
                Ok(api) if (api.cuGetErrorName)(self.0, &mut name).0 == 0 => {
                    CStr::from_ptr(name).to_string_lossy().into_owned()
                }
                _ => format!("error {}", self.0),
            }
        }
    }
}

/// A `CUmemPoolProps`.
#[repr(C)]
pub(super) struct PoolProperties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    device: i32,
    security: usize,
    reserved: [u8; 64],
}

impl PoolProperties {
    /// Pinned memory on a device, which no other process may map.
    pub fn on(device: i32) -> Self {
        Self { allocation_type: 1, handle_types: 0, location_type: 1, device, security: 0, reserved: [0; _] }
    }
}

macro_rules! calls {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[expect(non_snake_case, reason = "these are the driver's names")]
        pub(super) struct Api {
            $(pub $name: unsafe extern "system" fn($($parameter),*) -> Status,)*
            _library: Library,
        }

        impl Api {
            fn of(library: Library) -> Result<Self> {
                // SAFETY: Each signature is that of `cuda.h`, and the library stays loaded beside the pointers.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name)).map_err(|_| too_old(stringify!($name)))?,)*
                        _library: library,
                    })
                }
            }
        }
    };
}

calls! {
    cuGetErrorName(u32, *mut *const c_char);
    cuDriverGetVersion(*mut i32);
    cuInit(u32);
    cuDeviceGet(*mut i32, i32);
    cuDeviceGetName(*mut c_char, i32, i32);
    cuDeviceGetAttribute(*mut i32, u32, i32);
    cuDevicePrimaryCtxRetain(*mut Handle, i32);
    cuDevicePrimaryCtxRelease_v2(i32);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuStreamCreate(*mut Handle, u32);
    cuStreamDestroy_v2(Handle);
    cuStreamSynchronize(Handle);
    cuEventCreate(*mut Handle, u32);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemPoolCreate(*mut Handle, *const PoolProperties);
    cuMemPoolDestroy(Handle);
    cuMemPoolGetAttribute(Handle, u32, *mut u64);
    cuMemPoolSetAttribute(Handle, u32, *mut u64);
    cuMemPoolTrimTo(Handle, usize);
    cuMemAllocFromPoolAsync(*mut Address, usize, Handle, Handle);
    cuMemFreeAsync(Address, Handle);
    cuMemHostAlloc(*mut *mut u8, usize, u32);
    cuMemFreeHost(*mut u8);
    cuMemcpyHtoDAsync_v2(Address, *const u8, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut u8, Address, usize, Handle);
    cuMemcpyDtoDAsync_v2(Address, Address, usize, Handle);
    cuMemsetD8Async(Address, u8, usize, Handle);
    cuModuleLoadData(*mut Handle, *const u8);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut i32, Handle, i32, usize);
    cuLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut *const u8, *mut *mut c_void);
}

fn too_old(call: &str) -> Error {
    Error::Unusable(format!("its driver lacks {call}, and one for CUDA 12.0 is needed"))
}

/// Loads the driver's library, the first time. That does not start the driver.
pub(super) fn api() -> Result<&'static Api> {
    static API: LazyLock<Result<Api>> = LazyLock::new(|| {
        // SAFETY: Loading the driver runs only its own initialisers.
        Api::of(unsafe { Library::new(LIBRARY) }.map_err(|_| Error::DriverMissing)?)
    });
    API.as_ref().map_err(Clone::clone)
}

pub(crate) fn is_installed() -> bool {
    !matches!(api(), Err(Error::DriverMissing))
}

impl Api {
    /// Starts the driver, and gives its first device.
    pub fn first_device(&self) -> Result<i32> {
        let (mut version, mut device) = (0, 0);
        // SAFETY: It needs no `cuInit`, and writes one integer.
        unsafe { (self.cuDriverGetVersion)(&mut version) }.or_failed("starting")?;
        if version < OLDEST_DRIVER {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return Err(Error::Unusable(format!("its driver is for CUDA {major}.{minor}, and 12.0 is needed")));
        }
        // SAFETY: The flags must be 0, and the second call writes one integer.
        unsafe {
            (self.cuInit)(0).or_failed("starting")?;
            (self.cuDeviceGet)(&mut device, 0).or_failed("starting")?;
        }
        Ok(device)
    }
}
