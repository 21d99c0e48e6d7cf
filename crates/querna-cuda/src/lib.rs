//! Hash tables, joins, group-bys, sorts and reductions on a CUDA device.
//!
//! Arrow arrays go in through [`Device::upload`], stay on the device as [`DeviceColumn`]s from one operation to the next,
//! and come back through [`DeviceColumn::download`]. The crate knows nothing of SQL text, plans or files, but keeps SQL's
//! rules for NULLs, floats and overflow.
//!
//! ```no_run
//! # use std::sync::Arc;
//! # use arrow::array::{Float64Array, StringArray};
//! use querna_cuda::{DeviceAggregate, DeviceComparison, Device, Measure};
//!
//! let device = Device::open()?;
//! let shop = device.upload(&[Arc::new(StringArray::from(vec!["north", "south", "north"]))])?;
//! let price = device.upload(&[Arc::new(Float64Array::from(vec![12.0, 8.0, 30.0]))])?;
//! let ten = device.upload(&[Arc::new(Float64Array::from(vec![10.0]))])?;
//!
//! let dear = price.compare(DeviceComparison::Greater, &ten)?.true_rows()?;
//! let total = Measure::Of(DeviceAggregate::Sum, price.gather(&dear)?);
//! let by_shop = device.group_by(dear.len(), &[shop.gather(&dear)?], &[total])?;
//! let totals = by_shop.finish()?[0].download()?; // [42.0]
//! # Ok::<(), querna_cuda::Error>(())
//! ```
//!
//! The kernels are CUDA C++ in `kernels/`, shipped as the PTX in `ptx/`, so building needs no toolkit and running
//! needs only a driver. After changing a kernel, run `build_ptx.py`.

mod aggregate;
mod baseline;
mod column;
mod device;
mod driver;
mod error;
mod functions;
mod group;
mod hash;
mod join;
mod keys;
mod map;
mod open;
mod reduce;
mod rows;
mod scalar;
mod select;
mod set;
mod sort;
mod storage;
mod tiles;
mod transfer;
mod wide;

pub use aggregate::DeviceAggregate;
pub use baseline::BaselineSet;
pub use column::{DeviceColumn, MAX_ROWS};
pub use device::Device;
pub use error::{Error, Result};
pub use functions::DatePart;
pub use group::{DeviceGroups, Grouped, Measure};
pub use join::{DeviceJoinKind, JoinTable, Matches, Pairs};
pub use keys::MAX_KEYS;
pub use map::DeviceMap;
pub use reduce::Segments;
pub use rows::{DeviceRows, RowFlags};
pub use scalar::{DeviceComparison, Operator, supports_cast};
pub use set::{DeviceSet, Placed};
pub use storage::supports;
pub use tiles::{Cycle, DeviceTiles};
