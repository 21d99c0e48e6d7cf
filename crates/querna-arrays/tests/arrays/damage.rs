//! Damage is an error that names its place: never fill, and never a panic.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use querna_source::{Options, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// A version 2 store with the array `v`, of 2 x 2 bytes in two chunks.
fn store(compressor: Value, second_chunk: &[u8]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("store.zarr");
    fs::create_dir_all(root.join("v/1")).unwrap();
    let metadata = json!({
        "zarr_format": 2, "shape": [2, 2], "chunks": [1, 2], "dtype": "|u1", "fill_value": 7, "order": "C",
        "compressor": compressor, "filters": null, "dimension_separator": "/",
    });
    fs::write(root.join("v/.zarray"), metadata.to_string()).unwrap();
    fs::write(root.join("v/1/0"), second_chunk).unwrap();
    (folder, root)
}

fn read(root: &Path) -> Result<Vec<String>> {
    rows(open(root, "v", Options::new())?)
}

#[test]
fn a_bad_chunk_names_itself() {
    assert_eq!(read(&store(Value::Null, &[1, 2]).1).unwrap(), ["0|0|7", "0|1|7", "1|0|1", "1|1|2"]);
    let cases: [(Value, &[u8], &str); 6] = [
        (Value::Null, &[], "decodes to 0 bytes"),
        (Value::Null, &[1, 2, 3], "decodes to 3 bytes"),
        (json!({"id": "zlib"}), b"not zlib", "damaged"),
        (json!({"id": "zstd"}), b"not zstd", "zstd"),
        (json!({"id": "crc32c"}), &[1, 2, 0, 0, 0, 0], "checksum"),
        (json!({"id": "mystery"}), &[1, 2], "'mystery' is not supported"),
    ];
    for (compressor, chunk, cause) in cases {
        assert_fails(read(&store(compressor, chunk).1), &["chunk [1, 0] of 'v'", "store.zarr", cause]);
    }
}

#[test]
fn a_folder_that_cannot_be_listed_is_not_fill() {
    let (_folder, root) = store(Value::Null, &[1, 2]);
    fs::write(root.join("v/0"), "a file where a folder belongs").unwrap();
    assert_fails(read(&root), &["'v'", "'v/0' cannot be listed"]);
}

#[cfg(unix)]
#[test]
fn a_dangling_link_is_not_fill() {
    let (_folder, root) = store(Value::Null, &[1, 2]);
    fs::remove_file(root.join("v/1/0")).unwrap();
    std::os::unix::fs::symlink("gone", root.join("v/1/0")).unwrap();
    assert_fails(read(&root), &["chunk [1, 0] of 'v'", "cannot be opened"]);
}

#[test]
fn attributes_may_hold_pythons_bare_nan() {
    let (_folder, root) = store(Value::Null, &[1, 2]);
    fs::write(root.join("v/.zattrs"), r#"{"a": "NaN \" NaN", "b": [NaN, -Infinity], "missing_value": 2}"#).unwrap();
    assert_eq!(read(&root).unwrap()[3], "1|1|NULL");
    assert_eq!(
        texts(&querna_arrays::attributes(&Default::default(), &[&root], Options::new()).unwrap()["value"])[0],
        "NaN \" NaN"
    );
}

#[test]
fn other_kinds_of_file_are_named() {
    let folder = tempfile::tempdir().unwrap();
    for (name, contents, cause) in [
        ("a.nc", "CDF\x01 and so on, and so on", "header is cut short"),
        ("b.h5", "", "not an HDF5"),
        ("c.zarr", "text", "neither"),
    ] {
        fs::write(folder.path().join(name), contents).unwrap();
        assert_fails(open(&folder.path().join(name), "", Options::new()), &[name, cause]);
    }
}

/// Reads the start of every array, and gives the number of errors.
fn count_errors(path: &Path) -> usize {
    let start = |name: &String| {
        let source = open(path, name, Options::new())?;
        let request = everything(&source);
        let width = request.columns.len();
        batches(&source.scan(request)?, width).take(4).try_for_each(|batch| batch.map(drop))
    };
    array_names(path).map_or(1, |names| names.iter().filter(|name| start(name).is_err()).count())
}

#[test]
fn changed_bytes_never_cause_a_panic() {
    let folder = tempfile::tempdir().unwrap();
    let random = &mut TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for name in ["ramps_earliest.h5", "sparse.h5", "types.h5", "cf.nc", "classic_2.nc", "ramps_v3.zarr.zip"] {
        let (original, path) = (fs::read(data(name)).unwrap(), folder.path().join(name));
        let meaningful: Vec<usize> = (4..original.len()).filter(|&at| original[at - 4..=at] != [0; 5]).collect();
        let mut errors = 0;
        for _ in 0..40 {
            let mut bytes = original.clone();
            for _ in 0..random.random_range(1..6) {
                bytes[meaningful[random.random_range(0..meaningful.len())]] =
                    [0, 255, random.random()][random.random_range(0..3)];
            }
            fs::write(&path, bytes).unwrap();
            errors += count_errors(&path);
        }
        assert!(errors > 0, "no damage to {name} was noticed");
    }
}
