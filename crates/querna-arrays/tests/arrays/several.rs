//! However a dataset is cut into files, they give its cells once each.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use querna_arrays::ArrayFormat;
use querna_source::{OptionValue, Options, Result};
use serde_json::json;

use crate::support::*;

/// An array of bytes in one chunk.
fn write_array(store: &Path, name: &str, axes: &[(&str, &[u8])], cells: Vec<u8>) {
    let (names, shape): (Vec<&str>, Vec<usize>) =
        axes.iter().map(|(name, coordinate)| (*name, coordinate.len())).unzip();
    let metadata = json!({
        "zarr_format": 3, "node_type": "array", "shape": shape, "data_type": "uint8", "fill_value": 255,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shape}},
        "chunk_key_encoding": {"name": "v2"}, "codecs": [{"name": "bytes"}], "dimension_names": names,
    });
    fs::create_dir_all(store.join(name)).unwrap();
    fs::write(store.join(name).join("zarr.json"), metadata.to_string()).unwrap();
    fs::write(store.join(name).join(vec!["0"; axes.len()].join(".")), cells).unwrap();
}

/// A store with `name(time, x)`, whose cells tell their place, and `mask(x)`.
fn write_store(store: &Path, name: &str, time: &[u8], x: &[u8], mask_offset: u8) {
    let axes = [("time", time), ("x", x)];
    axes.iter().for_each(|axis| write_array(store, axis.0, &[*axis], axis.1.to_vec()));
    write_array(store, name, &axes, time.iter().flat_map(|time| x.iter().map(move |x| 10 * time + x)).collect());
    write_array(store, "mask", &axes[1..], x.iter().map(|x| x + mask_offset).collect());
}

/// Parts of `0..len`, each ascending or descending, and now and then interleaved.
fn cut(len: u8, random: &mut impl Rng) -> Vec<Vec<u8>> {
    let (mut parts, mut part, interleaves) = (BTreeMap::<u8, Vec<u8>>::new(), 0, random.random_bool(0.2));
    for value in 0..len {
        part = if interleaves { random.random_range(0..2) } else { part + u8::from(random.random_bool(0.3)) };
        parts.entry(part).or_default().push(value);
    }
    parts.values_mut().filter(|_| random.random_bool(0.2)).for_each(|part| part.reverse());
    parts.into_values().collect()
}

/// The sorted rows of a query that names these columns.
fn named(stores: &[PathBuf], names: &[&str]) -> Result<Vec<String>> {
    let main = ArrayFormat::Zarr.read(stores, None, Options::new())?;
    let columns: Vec<usize> = names.iter().map(|name| main.schema().index_of(name).unwrap()).collect();
    let mut rows = rows(main.dataset().unwrap().spanning(&columns)?.unwrap())?;
    rows.sort();
    Ok(rows)
}

#[test]
fn variables_that_are_cut_in_different_ways_meet_in_one_row() {
    for seed in 0..40 {
        let random = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let (folder, mut stores) = (tempfile::tempdir().unwrap(), Vec::new());
        let mut cells = BTreeMap::<(u8, u8), [bool; 2]>::new();
        for (number, name) in ["a", "b"].into_iter().enumerate() {
            let (times, xs) = (cut(6 - 2 * number as u8, random), cut(4, random));
            for (time, x) in times.iter().flat_map(|time| xs.iter().map(move |x| (time, x))) {
                stores.push(folder.path().join(format!("{}.zarr", stores.len())));
                write_store(&stores[stores.len() - 1], name, time, x, 0);
                let places = time.iter().flat_map(|&time| x.iter().map(move |&x| (time, x)));
                places.for_each(|place| cells.entry(place).or_default()[number] = true);
            }
        }
        let row = |(&(time, x), held): (&(u8, u8), &[bool; 2])| {
            let [a, b] = held.map(|is_held| if is_held { (10 * time + x).to_string() } else { "NULL".into() });
            format!("{time}|{x}|{a}|{b}|{x}")
        };
        let expected: Vec<String> = cells.iter().map(row).collect();
        assert_eq!(named(&stores, &["time", "x", "a", "b", "mask"]).unwrap(), expected, "seed {seed}");
        assert_eq!(named(&stores, &["mask"]).unwrap(), ["0", "1", "2", "3"], "seed {seed}");

        let split = |index: i64| Options::new().with("split", OptionValue::List(vec![index.into(), 3.into()]));
        let rows_of = |index| rows(ArrayFormat::Zarr.read(&stores, None, split(index)).unwrap()).unwrap().len();
        assert_eq!((0..3).map(rows_of).sum::<usize>(), expected.len(), "seed {seed}");

        stores.push(folder.path().join("again.zarr"));
        write_store(&stores[stores.len() - 1], "a", &[5], &[0, 1], 0);
        assert_fails(named(&stores, &["a"]), &["again.zarr overlap"]);
    }
}

#[test]
fn a_mask_that_differs_goes_with_the_cells_of_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let stores = ["a.zarr", "b.zarr"].map(|name| folder.path().join(name));
    write_store(&stores[0], "v", &[0], &[0, 1], 0);
    write_store(&stores[1], "v", &[1], &[0, 1], 5);
    assert_eq!(named(&stores, &["mask"]).unwrap(), ["0", "1", "5", "6"]);
    assert_eq!(named(&stores, &["v", "mask"]).unwrap(), ["0|0", "10|5", "11|6", "1|1"]);
}
