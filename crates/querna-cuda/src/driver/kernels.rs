//! Loads the shipped PTX on first use.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::CString;

use cudarc::driver::{result, sys};

use super::failed;
use crate::{Error, Result};

/// These three mirror `common.cuh`.
pub(crate) const WARP: usize = 32;
pub(crate) const BLOCK: usize = 256;
pub(crate) const TILE: usize = 4 * BLOCK;

/// A file of `kernels/`. The driver compiles each when a query first needs it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Module {
    Group,
    Hash,
    Join,
    Keys,
    Reduce,
    Rows,
    Scalar,
    Set,
}

impl Module {
    /// The PTX, ending in a NUL.
    fn ptx(self) -> &'static str {
        macro_rules! shipped {
            ($name:literal) => {
                concat!(include_str!(concat!("../../ptx/", $name, ".ptx")), "\0")
            };
        }
        match self {
            Self::Group => shipped!("group"),
            Self::Hash => shipped!("hash"),
            Self::Join => shipped!("join"),
            Self::Keys => shipped!("keys"),
            Self::Reduce => shipped!("reduce"),
            Self::Rows => shipped!("rows"),
            Self::Scalar => shipped!("scalar"),
            Self::Set => shipped!("set"),
        }
    }
}

/// Plain data that a kernel takes by value.
pub(crate) trait Argument {
    fn bytes(&self) -> &[u8];
}

impl<T: bytemuck::Pod> Argument for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Kernel {
    pub function: sys::CUfunction,
    pub resident_blocks: usize,
}

#[derive(Default)]
pub(super) struct Kernels {
    modules: HashMap<Module, sys::CUmodule>,
    loaded: HashMap<&'static str, Kernel>,
}

impl Kernels {
    pub fn get(&mut self, module: Module, name: &'static str, arguments: &[&dyn Argument]) -> Result<Kernel> {
        if let Some(kernel) = self.loaded.get(name) {
            return Ok(*kernel);
        }
        // The driver takes arguments on trust, so their sizes are checked against the PTX, once.
        let sizes: Vec<usize> = arguments.iter().map(|argument| argument.bytes().len()).collect();
        if parameter_sizes(module.ptx(), name).as_ref() != Some(&sizes) {
            return Err(Error::Invalid(format!("{name} does not take arguments of {sizes:?} bytes")));
        }
        let handle = match self.modules.entry(module) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                // SAFETY: The image is PTX that ends in a NUL.
                let loaded = unsafe { result::module::load_data(module.ptx().as_ptr().cast()) };
                *entry.insert(loaded.map_err(failed("compiling kernels"))?)
            }
        };
        let symbol = CString::new(name).expect("kernel names hold no NUL");
        // SAFETY: The module stays loaded for as long as the function is kept.
        let function = unsafe { result::module::get_function(handle, symbol) }.map_err(failed("loading a kernel"))?;
        // SAFETY: The function was just loaded.
        let blocks = unsafe { result::occupancy::max_active_block_per_multiprocessor(function, BLOCK as i32, 0) };
        let kernel = Kernel { function, resident_blocks: blocks.map_err(failed("loading a kernel"))?.max(1) as usize };
        self.loaded.insert(name, kernel);
        Ok(kernel)
    }

    pub fn unload(&mut self) {
        self.loaded.clear();
        for (_, module) in self.modules.drain() {
            // SAFETY: Its functions are forgotten, and the caller has waited for running kernels.
            let _ = unsafe { result::module::unload(module) };
        }
    }
}

/// Reads a kernel's parameters, which look like `.param .u32 k_param_0` or `.param .align 8 .b8 k_param_1[24]`.
fn parameter_sizes(ptx: &str, name: &str) -> Option<Vec<usize>> {
    let (_, rest) = ptx.split_once(&format!(".entry {name}("))?;
    let size = |parameter: &str| match parameter.trim().strip_suffix(']') {
        Some(array) => array.rsplit_once('[')?.1.parse().ok(),
        None => Some(parameter.split_whitespace().nth(1)?.get(2..)?.parse::<usize>().ok()? / 8),
    };
    rest.split_once(')')?.0.split(',').map(size).collect()
}
