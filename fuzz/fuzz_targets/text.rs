//! CSV and JSON files.

#![no_main]

querna_fuzz::target!(Text);
