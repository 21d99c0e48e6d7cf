//! CSV and JSON files.

#![no_main]

querna_harness::target!(Text);
