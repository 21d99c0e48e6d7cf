//! Checks of the CUDA kernels against plain CPU models, and a stand-in driver that runs them without a GPU.
//!
//! The same [`CHECKS`] run under the [`StandIn`] in tests, and on a real device in `gpu-check`.

mod checks;
mod compile;
mod model;
mod stand_in;
mod trial;

pub use checks::CHECKS;
pub use compile::{kernel_names, library_folder, plant};
pub use stand_in::{Counts, DriverCall, Speed, StandIn, StandInSettings};
pub use trial::{KernelCheck, Outcome, Trial};
