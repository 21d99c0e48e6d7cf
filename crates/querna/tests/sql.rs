//! Runs every file of `sql-tests/`, by default and under settings that make the engine uncomfortable.
//!
//! Each test is named `<file>::<mode>`: `cargo test -p querna --test sql -- joins` runs the files with that word.

use std::path::Path;

use querna_sql_runner::run_file;
use sqllogictest::harness::{Arguments, Trial, glob, run};

/// Each mode's label for `skipif` and `onlyif`, and its settings.
const MODES: [(&str, &str); 6] = [
    ("default", ""),
    ("one_thread", "SET threads = 1"),
    ("tiny_batches", "SET batch_rows = 3; SET threads = 3"),
    ("no_optimizer", "SET optimizer = false; SET tiles = false"),
    ("spilling", "SET force_spilling = true"),
    ("shuffled", "SET threads = 7; SET batch_rows = 50; SET schedule_seed = 1"),
];

fn main() {
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).expect("the repository's root");
    let mut trials = Vec::new();
    for path in glob("sql-tests/**/*.slt").expect("a valid pattern") {
        let path = path.expect("a readable folder");
        for (mode, settings) in MODES {
            let (name, path) = (format!("{}::{mode}", path.display()), path.clone());
            trials.push(Trial::test(name, move || run_file(&path, mode, settings)));
        }
    }
    assert!(!trials.is_empty(), "sql-tests/ holds no tests");
    run(&Arguments::from_args(), trials).exit();
}
