//! An embedded query engine: SQL and dataframes over Arrow, Parquet, CSV, JSON, HDF5 and Zarr.
//!
//! A [`Session`] holds tables and runs queries. Arrow goes in with no copy, and Arrow comes out.
//!
//! ```
//! use std::sync::Arc;
//!
//! use querna::Session;
//! use querna::arrow::array::{ArrayRef, AsArray, Int32Array, RecordBatch, StringArray};
//! use querna::arrow::datatypes::Int64Type;
//!
//! let shop: ArrayRef = Arc::new(StringArray::from(vec!["north", "south", "north"]));
//! let price: ArrayRef = Arc::new(Int32Array::from(vec![12, 7, 30]));
//! let session = Session::new();
//! session.register("orders", [RecordBatch::try_from_iter([("shop", shop), ("price", price)])?])?;
//!
//! let totals = session.sql("SELECT shop, sum(price) AS total FROM orders GROUP BY shop ORDER BY shop")?.collect()?;
//! assert_eq!(totals[0]["total"].as_primitive::<Int64Type>().values(), &[42, 7]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The API is synchronous. The library never prints or exits, and sets no allocator, signal handler or global thread
//! pool.
//!
//! Three features are on by default: `arrays` for HDF5, NetCDF and Zarr, `remote` for `s3://`, `https://` and `http://`
//! URLs, and `cuda` for the GPU backend. What needs one that is left out gives an error that names it.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/dataframes.md")]
mod manual {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/limits.md")]
mod limits {}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
mod readme {}

mod asynchronous;
mod binding;
mod catalog;
mod changes;
mod commit;
mod confinement;
mod connection;
mod constraints;
mod environment;
mod error;
mod execute;
mod extend;
mod formats;
mod frame;
mod interpolate;
mod rejects;
mod rows;
mod running;
mod schemas;
mod secrets;
mod session;
mod settings;
mod sql_type;
mod statement;
#[doc(hidden)]
pub mod text;
mod value;
mod zone;

/// The version of Arrow that querna's types come from.
pub use arrow;
pub use asynchronous::{AsyncStream, Pending};
pub use confinement::Confinement;
pub use error::{Error, ErrorKind, Result};
pub use extend::{Condition, Filter, Nulls, TableSource};
pub use frame::{AsOfStrategy, DataFrame, GroupBy, JoinOptions, JoinType, SortKey, Stream, Window};
pub use frame::{Expr, ListMethods, QuantileMethod, RankMethod, StringMethods, StructMethods, Then, TimeMethods, When};
pub use frame::{all, call, col, cols, dtype_cols, lit, row_index, sql_expr, when};
pub use frame::{all_horizontal, any_horizontal, as_struct, coalesce, concat_list, concat_str};
pub use frame::{count, len, max, mean, median, min, sum};
pub use frame::{max_horizontal, mean_horizontal, min_horizontal, sum_horizontal};
#[cfg(feature = "arrays")]
#[doc(hidden)]
pub use querna_arrays::{HostArray, HostCells};
pub use rows::{Rows, rows_of};
pub use running::CancelToken;
pub use secrets::without_secrets;
pub use session::Session;
pub use sql_type::SqlType;
pub use statement::Statement;
pub use value::{Options, Parameters, Value};
