//! Rows written as arrays read back as the same cells, and a failed write changes nothing.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Date32Array, Float64Array, Int16Array, RecordBatch, StringViewArray};
use querna_arrays::ArrayFormat;
use querna_expr::Batch;
use querna_files::DiskOutput;
use querna_source::{OptionValue, Options, Result, Serial};

use crate::support::*;

const NAMES: [&str; 2] = ["out.zarr", "out.h5"];

fn list<T: Into<OptionValue> + Copy>(items: &[T]) -> OptionValue {
    OptionValue::List(items.iter().map(|&item| item.into()).collect())
}

/// Writes the rows two at a time.
fn write(path: &Path, columns: Vec<(&str, ArrayRef)>, options: Options) -> Result<()> {
    let rows = RecordBatch::try_from_iter(columns)?;
    let mut sink = ArrayFormat::from_path(path).unwrap().write(&DiskOutput::new(path), rows.schema(), options)?;
    for start in (0..rows.num_rows()).step_by(2) {
        sink.write(Batch::import(&rows.slice(start, 2.min(rows.num_rows() - start)))?, &Serial)?;
    }
    sink.finish(&Serial)
}

fn line(x: Vec<Option<i16>>, v: Vec<f64>) -> Vec<(&'static str, ArrayRef)> {
    vec![("x", Arc::new(Int16Array::from(x))), ("v", Arc::new(Float64Array::from(v)))]
}

fn along_x() -> Options {
    Options::new().with("dims", "x")
}

#[test]
fn every_kind_of_column_comes_back() {
    let folder = tempfile::tempdir().unwrap();
    for (name, compression) in [("a.zarr", "zstd"), ("b.zarr", "gzip"), ("c.h5", "gzip"), ("d.h5", "none")] {
        let columns: Vec<(&str, ArrayRef)> = vec![
            ("a", Arc::new(Float64Array::from(vec![Some(1.5), None, Some(-2.0)]))),
            ("site", Arc::new(StringViewArray::from(vec!["Zürich", "Bern", "Bern"]))),
            ("day", Arc::new(Date32Array::from(vec![31, 31, 0]))),
            ("b", Arc::new(Int16Array::from(vec![Some(7), Some(8), None]))),
            ("c", Arc::new(BooleanArray::from(vec![true, false, true]))),
            ("d", Arc::new(StringViewArray::from(vec![Some("x"), None, Some("longer than twelve bytes")]))),
            ("e", Arc::new(Date32Array::from(vec![Some(1), None, Some(-1)]))),
        ];
        let options = Options::new()
            .with("dims", list(&["DAY", "site"]))
            .with("chunks", list(&[1, 3]))
            .with("compression", compression);
        write(&folder.path().join(name), columns, options).unwrap();
        let expected = [
            "day|site|a|b|c|d|e",
            "1970-01-01T00:00:00|Bern|-2.0|NULL|true|longer than twelve bytes|1969-12-31T00:00:00",
            "1970-01-01T00:00:00|Zürich|NULL|NULL|NULL|NULL|NULL",
            "1970-02-01T00:00:00|Bern|NULL|8|false|NULL|NULL",
            "1970-02-01T00:00:00|Zürich|1.5|7|true|x|1970-01-02T00:00:00",
        ];
        assert_eq!(table(&folder.path().join(name), "", Options::new()).unwrap(), expected, "{name}");
    }
}

#[test]
fn only_chunks_with_the_bits_of_the_fill_are_left_out() {
    let other_nan = f64::from_bits(0xFFF8_0000_0000_0001);
    for name in NAMES {
        for (fill, stored) in [(0.0, "3"), (f64::NAN, "3"), (1.0, "3"), (5.0, "4")] {
            let folder = tempfile::tempdir().unwrap();
            let (path, options) = (folder.path().join(name), along_x().with("chunks", 1).with("fill_value", fill));
            write(&path, line((1..=4).map(Some).collect(), vec![0.0, -0.0, other_nan, 1.0]), options).unwrap();
            let arrays = querna_arrays::arrays(&Default::default(), &[&path], Options::new()).unwrap();
            let row = texts(&arrays["name"]).iter().position(|name| name == "v").unwrap();
            assert_eq!(texts(&arrays["chunks_stored"])[row], stored, "{name} under {fill}");
            assert_eq!(table(&path, "v", raw()).unwrap()[1..], ["0|0.0", "1|-0.0", "2|NaN", "3|1.0"]);
        }
    }
}

#[test]
fn no_rows_make_empty_arrays() {
    let folder = tempfile::tempdir().unwrap();
    for path in NAMES.map(|name| folder.path().join(name)) {
        write(&path, line(Vec::new(), Vec::new()), along_x()).unwrap();
        assert_eq!(table(&path, "", Options::new()).unwrap(), ["x|v"]);
    }
}

#[test]
fn a_failed_write_leaves_what_was_there() {
    for name in NAMES {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let replacing = || along_x().with("overwrite", true);
        write(&path, line(vec![Some(1)], vec![1.0]), along_x()).unwrap();
        assert_fails(
            write(&path, line(vec![Some(3), Some(4), Some(3)], vec![0.0; 3]), replacing()),
            &["two rows", "x = 3"],
        );
        assert_fails(write(&path, line(vec![None], vec![0.0]), replacing()), &["'x' is NULL"]);
        assert_eq!(table(&path, "", Options::new()).unwrap(), ["x|v", "1|1.0"]);
        if path.is_dir() {
            assert_fails(write(&path, line(vec![Some(2)], vec![2.0]), along_x()), &["OVERWRITE"]);
        }
        write(&path, line(vec![Some(2)], vec![2.0]), replacing()).unwrap();
        assert_eq!(table(&path, "", Options::new()).unwrap(), ["x|v", "2|2.0"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn options_and_names_are_checked() {
    let folder = tempfile::tempdir().unwrap();
    let (path, rows) = (folder.path().join("out.zarr"), || line(vec![Some(1)], vec![1.0]));
    assert_fails(write(&path, rows(), Options::new()), &["DIMS", "['x', 'v']"]);
    assert_fails(write(&path, rows(), along_x().with("chunks", list(&[1, 1]))), &["chunks"]);
    assert_fails(
        write(&path, rows(), Options::new().with("dims", "v").with("fill_value", 0.5)),
        &["'x'", "0.5 does not fit"],
    );
    assert_fails(
        write(&path, vec![rows().remove(0), ("../v", rows().remove(1).1)], along_x()),
        &["'../v'", "not valid"],
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
