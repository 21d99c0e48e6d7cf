//! Parquet and Arrow files.

#![no_main]

querna_fuzz::target!(Columns);
