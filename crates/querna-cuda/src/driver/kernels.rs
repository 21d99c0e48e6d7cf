//! Loads the shipped PTX on first use.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::OnceLock;

use super::api::{Api, Handle};
use crate::{Error, Result};

/// These three mirror `common.cuh`.
pub(crate) const WARP: usize = 32;
pub(crate) const BLOCK: usize = 256;
pub(crate) const TILE: usize = 4 * BLOCK;

macro_rules! modules {
    ($($module:ident $name:literal,)*) => {
        /// A file of `kernels/`. The driver compiles each when a query first needs it.
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub(crate) enum Module {
            $($module,)*
        }

        impl Module {
            /// The file's stem, and its shipped PTX.
            fn shipped(self) -> (&'static str, &'static str) {
                match self {
                    $(Self::$module => ($name, include_str!(concat!("../../ptx/", $name, ".ptx"))),)*
                }
            }
        }
    };
}

modules! {
    Baseline "baseline",
    Group "group",
    Hash "hash",
    Join "join",
    Keys "keys",
    Reduce "reduce",
    Rows "rows",
    Scalar "scalar",
    Set "set",
    Sort "sort",
    Text "text",
    Tiles "tiles",
    Wide "wide",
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
    pub function: Handle,
    pub resident_blocks: usize,
    last_launch: u64,
}

/// PTX that takes the place of what is shipped, by the stem of its file.
pub(crate) static REPLACEMENTS: OnceLock<HashMap<String, String>> = OnceLock::new();

#[derive(Default)]
pub(crate) struct Kernels {
    modules: HashMap<Module, Handle>,
    loaded: HashMap<&'static str, Kernel>,
}

impl Kernels {
    /// The kernels that have had a launch of this number or a later one.
    pub fn launched_since(&self, number: u64) -> Vec<&'static str> {
        self.loaded.iter().filter(|(_, kernel)| kernel.last_launch >= number).map(|(name, _)| *name).collect()
    }

    pub(super) fn for_launch(
        &mut self,
        driver: &Api,
        module: Module,
        name: &'static str,
        arguments: &[&dyn Argument],
        number: u64,
    ) -> Result<Kernel> {
        if let Some(kernel) = self.loaded.get_mut(name) {
            kernel.last_launch = kernel.last_launch.max(number);
            return Ok(*kernel);
        }
        let (stem, shipped) = module.shipped();
        let ptx = REPLACEMENTS.get_or_init(HashMap::new).get(stem).map_or(shipped, String::as_str);
        // The driver takes arguments on trust, so their sizes are checked against the PTX, once.
        let sizes: Vec<usize> = arguments.iter().map(|argument| argument.bytes().len()).collect();
        if parameter_sizes(ptx, name).as_ref() != Some(&sizes) {
            return Err(Error::Invalid(format!("{name} does not take arguments of {sizes:?} bytes")));
        }
        let handle = match self.modules.entry(module) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let (image, mut handle) = (format!("{ptx}\0"), null_mut());
                // SAFETY: The image is PTX that ends in a NUL.
                unsafe { (driver.cuModuleLoadData)(&mut handle, image.as_ptr()) }.or_failed("compiling kernels")?;
                *entry.insert(handle)
            }
        };
        let (symbol, mut function, mut blocks) = (CString::new(name).expect("kernel names hold no NUL"), null_mut(), 0);
        // SAFETY: The module stays loaded for as long as the function is kept.
        unsafe {
            (driver.cuModuleGetFunction)(&mut function, handle, symbol.as_ptr()).or_failed("loading a kernel")?;
            (driver.cuOccupancyMaxActiveBlocksPerMultiprocessor)(&mut blocks, function, BLOCK as i32, 0)
                .or_failed("loading a kernel")?;
        }
        let kernel = Kernel { function, resident_blocks: blocks.max(1) as usize, last_launch: number };
        self.loaded.insert(name, kernel);
        Ok(kernel)
    }

    pub(super) fn unload(&mut self, driver: &Api) {
        self.loaded.clear();
        for (_, module) in self.modules.drain() {
            // SAFETY: Its functions are forgotten, and the caller has waited for running kernels.
            let _ = unsafe { (driver.cuModuleUnload)(module) };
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
