//! Tests of tables and writers, through the traits that the engine uses.

mod csv;
mod damage;
mod digits;
mod edits;
mod files;
mod foreign;
mod json;
mod listing;
mod logs;
mod memory;
mod morsels;
mod parquet;
mod pruning;
mod support;
mod union;
mod writers;
