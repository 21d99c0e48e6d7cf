//! The checks, which between them run every kernel.

mod aggregates;
mod columns;
mod functions;
mod joins;
mod order;
mod tables;
mod tiles;

use arrow::datatypes::{DataType, TimeUnit};

use crate::KernelCheck;

/// Every check, by name.
pub const CHECKS: &[(&str, KernelCheck)] = &[
    ("transfers", columns::transfers),
    ("filters", columns::filters),
    ("comparisons", columns::comparisons),
    ("arithmetic", columns::arithmetic),
    ("casts", columns::casts),
    ("logic", columns::logic),
    ("wide decimals", functions::wide_decimals),
    ("like", functions::like),
    ("substrings", functions::substrings),
    ("dates and roots", functions::dates_and_roots),
    ("sorts", order::sorts),
    ("picks", order::picks),
    ("hashes", columns::hashes),
    ("set", tables::set),
    ("full set", tables::full_set),
    ("map", tables::map),
    ("baseline set", tables::baseline),
    ("joins", joins::joins),
    ("group keys", aggregates::group_keys),
    ("group measures", aggregates::group_measures),
    ("merged groups", aggregates::merged_groups),
    ("sorted groups", aggregates::sorted_groups),
    ("whole reductions", aggregates::whole),
    ("segmented reductions", aggregates::segmented),
    ("reductions by key", aggregates::by_key),
    ("cycles in tiles", tiles::cycles),
    ("tiles of fill", tiles::fill),
];

const MONEY: DataType = DataType::Decimal64(18, 2);
const WIDE: DataType = DataType::Decimal128(38, 4);

/// A type for each way in which the device stores values or treats them.
const TYPES: [DataType; 15] = [
    DataType::Boolean,
    DataType::Int8,
    DataType::Int16,
    DataType::Int32,
    DataType::Int64,
    DataType::UInt8,
    DataType::UInt16,
    DataType::UInt32,
    DataType::UInt64,
    DataType::Float32,
    DataType::Float64,
    DataType::Date32,
    DataType::Timestamp(TimeUnit::Microsecond, None),
    MONEY,
    DataType::Utf8View,
];
