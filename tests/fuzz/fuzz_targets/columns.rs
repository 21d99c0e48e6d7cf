//! Parquet and Arrow files.

#![no_main]

querna_harness::target!(Columns);
