//! Files that libhdf5 reads in its own way, or refuses. `data/libhdf5/generate.py` asserts the same values through h5py.

use std::fs;

use querna_source::{FailureKind, Options};

use crate::support::*;

fn decoded(file: &str, object: &str) -> Vec<String> {
    table(&data("libhdf5").join(file), object, Options::new()).unwrap()
}

fn values(file: &str, object: &str) -> Vec<String> {
    last_column(&data("libhdf5").join(file), object).unwrap()
}

#[test]
fn scale_offset_keeps_the_byte_order_however_many_bits_it_needs() {
    let values = |name| values("scale_offset.h5", name);
    assert_eq!(values("all_bits"), ["1", "2", "40000"]);
    assert_eq!(values("little"), ["1", "2", "40000"]);
    assert_eq!(values("few_bits"), ["258", "259", "261"]);
    assert_eq!(values("bypassed"), ["1", "-2", "70000"]);
    assert_eq!(values("doubles"), ["1.5", "1e21", "2.5"]);
}

#[test]
fn h5py_tags_its_times() {
    assert_eq!(values("scale_offset.h5", "times"), ["2020-01-02T03:04:05", "NULL"]);
}

#[test]
fn an_array_behind_an_external_link_keeps_its_scales() {
    for object in ["group", "group/v", "alone", "both"] {
        assert_eq!(decoded("index.h5", object), ["x|v", "10.0|1", "20.0|2"], "{object}");
    }
}

#[test]
fn other_files_are_sought_where_libhdf5_seeks_them() {
    assert_eq!(values("index.h5", "moved"), ["1", "3", "5"]);
    assert_eq!(values("index.h5", "from_working_folder"), ["1", "3", "5"]);
    assert_eq!(values("index.h5", "raw"), ["7", "8"]);
    assert_fails_as(FailureKind::Io, open(&data("libhdf5/index.h5"), "broken/v", Options::new()), &["gone.h5"]);
}

#[cfg(unix)]
#[test]
fn links_count_from_the_real_folder_of_a_symbolic_link() {
    let folder = tempfile::tempdir().unwrap();
    let latest = folder.path().join("latest.h5");
    std::os::unix::fs::symlink(data("libhdf5/index.h5"), &latest).unwrap();
    assert_eq!(last_column(&latest, "group").unwrap(), ["1", "2"]);
    assert_eq!(last_column(&latest, "interleaved").unwrap().len(), 6);
}

#[test]
fn virtual_mappings_may_be_lists_of_blocks() {
    assert_eq!(values("index.h5", "interleaved"), ["0", "1", "2", "3", "4", "5"]);
    assert_eq!(values("index.h5", "listed"), ["0", "0", "0", "0", "0", "1", "3", "0", "0", "5"]);
}

#[test]
fn members_of_a_virtual_compound_go_by_name() {
    assert_eq!(decoded("index.h5", "renamed"), ["dim_0|b|c", "0|2|0"]);
}

#[test]
fn a_file_that_its_writer_has_not_closed_is_refused() {
    assert_fails_as(FailureKind::Damaged, open(&data("libhdf5/unclosed.h5"), "v", Options::new()), &["never closed"]);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.h5");
    fs::copy(data("ramps_earliest.h5"), &path).unwrap();
    let writer = fs::File::open(&path).unwrap();
    writer.lock().unwrap();
    assert_fails_as(FailureKind::Io, open(&path, "fixed", Options::new()), &["locked"]);
    writer.unlock().unwrap();
    writer.lock_shared().unwrap();
    assert_eq!(last_column(&path, "fixed").unwrap().len(), 63);
}
