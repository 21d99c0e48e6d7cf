//! The library, through its public API.

mod buckets;
mod concurrency;
mod errors;
mod extend;
mod files;
mod frames;
mod ingest;
mod limits;
#[cfg(feature = "remote")]
mod remote;
mod scheduling;
mod services;
mod session;
mod spatial;
mod table;
mod tables;
mod types;
mod zones;

use querna::{DataFrame, text};

/// Each row's values, joined by spaces.
fn rows(frame: &DataFrame) -> Vec<String> {
    let mut rows = Vec::new();
    for batch in frame.collect().unwrap() {
        let columns = text::columns(&batch).unwrap();
        let mut columns: Vec<_> = columns.iter().map(|column| column.iter()).collect();
        for _ in 0..batch.num_rows() {
            let values: Vec<_> = columns.iter_mut().map(|column| column.next().flatten().unwrap_or("NULL")).collect();
            rows.push(values.join(" "));
        }
    }
    rows
}

fn sorted_rows(frame: &DataFrame) -> Vec<String> {
    let mut rows = rows(frame);
    rows.sort();
    rows
}

fn names(frame: &DataFrame) -> Vec<String> {
    frame.schema().unwrap().fields().iter().map(|field| field.name().clone()).collect()
}
