//! An error's kind says who can mend it, and its source what lies beneath.

use std::error::Error as _;
use std::path::Path;
use std::{fs, io};

use querna::{Error, ErrorKind, Session};

const FORMATS: [(&str, &str); 7] = [
    ("t.parquet", ""),
    ("t.arrow", ""),
    ("t.csv.gz", ""),
    ("t.csv.zst", ""),
    ("t.json.gz", ""),
    ("t.h5", "(DIMS (k))"),
    ("t.nc", "(DIMS (k))"),
];

fn error_of(sql: &str) -> Error {
    Session::new().sql(sql).and_then(|result| result.collect()).expect_err(sql)
}

fn write(path: &Path, options: &str) {
    let rows = "SELECT range AS k, sin(range) AS v FROM range(5000)";
    Session::new().sql(&format!("COPY ({rows}) TO '{}' {options}", path.display())).unwrap();
}

fn system_error(error: &Error) -> Option<io::ErrorKind> {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind)
}

#[test]
fn a_missing_file_or_folder_keeps_the_systems_error() {
    let folder = tempfile::tempdir().unwrap();
    for (name, options) in FORMATS {
        let path = folder.path().join("missing").join(name);
        let path = path.display();
        for sql in [format!("FROM '{path}'"), format!("COPY (SELECT 1 k, 2 v) TO '{path}' {options}")] {
            let error = error_of(&sql);
            assert_eq!((error.kind(), system_error(&error)), (ErrorKind::Io, Some(io::ErrorKind::NotFound)), "{error}");
        }
    }
}

#[test]
fn a_cut_or_foreign_file_is_damaged() {
    let folder = tempfile::tempdir().unwrap();
    for (name, options) in FORMATS {
        let path = folder.path().join(name);
        write(&path, options);
        let whole = fs::read(&path).unwrap();
        let garbled = [&whole[..4], &[0xa5; 300]].concat();
        for bytes in [&whole[..whole.len() / 2], &garbled] {
            fs::write(&path, bytes).unwrap();
            let error = error_of(&format!("SELECT sum(v) FROM '{}'", path.display()));
            assert_eq!(error.kind(), ErrorKind::Damaged, "{error}");
        }
    }
}

#[test]
fn a_codec_that_is_not_built_is_unsupported() {
    let folder = tempfile::tempdir().unwrap();
    let metadata = r#"{"zarr_format": 2, "shape": [2], "chunks": [2], "dtype": "<f8", "order": "C", "fill_value": 0,
        "filters": null, "compressor": {"id": "imagecodecs_jpegxl"}}"#;
    fs::write(folder.path().join(".zarray"), metadata).unwrap();
    fs::write(folder.path().join("0"), [1; 16]).unwrap();
    let error = error_of(&format!("FROM read_zarr('{}')", folder.path().display()));
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    assert!(error.to_string().contains("imagecodecs_jpegxl"), "{error}");
}

#[test]
fn asking_a_sound_file_for_what_it_lacks_is_invalid() {
    let folder = tempfile::tempdir().unwrap();
    let (table, grid) = (folder.path().join("t.csv"), folder.path().join("t.nc"));
    write(&table, "");
    write(&grid, "(DIMS (k))");
    for sql in [
        format!("FROM read_csv('{}', types => {{'nope': 'INTEGER'}})", table.display()),
        format!("FROM read_hdf5('{}', 'nope')", grid.display()),
    ] {
        let error = error_of(&sql);
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
    }
}
