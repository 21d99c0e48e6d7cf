//! Zarr's rarer codecs, and metadata as older or other writers spell it.

use std::fs;

use querna_source::{FailureKind, Result};
use serde_json::{Value, json};

use crate::support::*;

/// The values of an array with this document and these chunks.
fn read(document: &str, mut metadata: Value, changes: Value, chunks: &[(&str, &[u8])]) -> Result<Vec<String>> {
    let folder = tempfile::Builder::new().suffix(".zarr").tempdir().unwrap();
    changes.as_object().unwrap().iter().for_each(|(name, value)| metadata[name] = value.clone());
    fs::write(folder.path().join(document), metadata.to_string()).unwrap();
    for (key, bytes) in chunks {
        let path = folder.path().join(key);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    last_column(folder.path(), "")
}

fn version_2(changes: Value, chunks: &[(&str, &[u8])]) -> Result<Vec<String>> {
    let metadata = json!({
        "zarr_format": 2, "shape": [1], "chunks": [1], "dtype": "|u1", "fill_value": 0, "order": "C",
        "compressor": null, "filters": null,
    });
    read(".zarray", metadata, changes, chunks)
}

fn version_3(changes: Value, chunks: &[(&str, &[u8])]) -> Result<Vec<String>> {
    let metadata = json!({
        "zarr_format": 3, "node_type": "array", "shape": [3], "data_type": "uint8", "fill_value": 0,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [3]}},
        "chunk_key_encoding": {"name": "default"}, "codecs": [{"name": "bytes"}],
    });
    read("zarr.json", metadata, changes, chunks)
}

#[test]
fn lzma_pcodec_and_transposed_shards_put_each_cell_in_its_place() {
    let path = data("layouts/codecs.zarr.zip");
    let names = array_names(&path).unwrap();
    assert_eq!(names.len(), 8);
    for name in names {
        let rows = table(&path, &name, raw()).unwrap();
        let values = rows[1..].iter().map(|row| row.rsplit('|').next().unwrap().parse::<f64>().unwrap());
        assert!(values.eq((1..=96).map(f64::from)), "{name}: {rows:?}");
    }
}

#[test]
fn older_spellings_of_a_fill_mean_what_their_writers_meant() {
    let text = json!([{"id": "vlen-utf8"}]);
    for (dtype, fill, filters, expected) in [
        ("|O", json!(0), text.clone(), ""),
        ("|O", json!("0"), text, "0"),
        ("<U3", json!(0), Value::Null, ""),
        ("|S3", json!(0), Value::Null, ""),
        ("|S3", json!("n/a"), Value::Null, "n/a"),
        ("<f4", json!("0.5"), Value::Null, "0.5"),
        ("<f8", json!("-inf"), Value::Null, "-inf"),
        ("<f8", json!("nan"), Value::Null, "NULL"),
        ("<i8", json!("-9007199254740993"), Value::Null, "-9007199254740993"),
        ("<i2", json!(false), Value::Null, "0"),
        ("|b1", json!(1), Value::Null, "true"),
    ] {
        let changes = json!({"dtype": dtype, "fill_value": fill, "filters": filters});
        assert_eq!(version_2(changes, &[]).unwrap(), [expected], "{fill} as {dtype}");
    }
}

#[test]
fn chunks_under_the_other_separator_are_not_fill() {
    let square = |separator: Value| json!({"shape": [2, 1], "chunks": [1, 1], "dimension_separator": separator});
    assert_eq!(version_2(square(Value::Null), &[("1/0", &[5])]).unwrap(), ["0", "5"]);
    assert_eq!(version_2(square("/".into()), &[("1.0", &[5])]).unwrap(), ["0", "5"]);
    assert_eq!(version_3(json!({}), &[("c.0", &[1, 2, 3])]).unwrap(), ["1", "2", "3"]);
}

#[test]
fn an_unknown_field_is_ignored_only_if_it_says_that_it_may_be() {
    for extension in [json!({"name": "shifted", "must_understand": true}), json!({"name": "shifted"}), json!(1)] {
        assert_fails_as(FailureKind::Unsupported, version_3(json!({"offsets": extension}), &[]), &["'offsets'"]);
    }
    assert_eq!(version_3(json!({"offsets": {"must_understand": false}}), &[]).unwrap(), ["0"; 3]);
}

#[test]
fn each_version_has_its_own_order_of_packed_bits() {
    let packed = |data_type: &str, name: &str, configuration: Value, chunk: &[u8]| {
        let codecs = json!([{"name": name, "configuration": configuration}]);
        version_3(json!({"data_type": data_type, "codecs": codecs}), &[("c/0", chunk)])
    };
    let flags = ["true", "true", "false"];
    assert_eq!(packed("bool", "packbits", json!({}), &[0b011]).unwrap(), flags);
    assert_eq!(packed("bool", "packbits", json!({"padding_encoding": "first_byte"}), &[5, 0b011]).unwrap(), flags);
    assert_eq!(packed("bool", "packbits", json!({"padding_encoding": "last_byte"}), &[0b011, 5]).unwrap(), flags);
    assert_eq!(packed("bool", "numcodecs.packbits", json!({}), &[5, 0b1100_0000]).unwrap(), flags);
    // 001, 111 and 100, shifted up by one.
    let (bits, chunk) = (json!({"first_bit": 1, "last_bit": 3}), [0b0011_1001, 0b1]);
    assert_eq!(packed("int16", "packbits", bits.clone(), &chunk).unwrap(), ["2", "-2", "-8"]);
    assert_eq!(packed("uint16", "packbits", bits.clone(), &chunk).unwrap(), ["2", "14", "8"]);
    assert_fails_as(FailureKind::Damaged, packed("int16", "packbits", bits, &chunk[..1]), &["3 numbers of 3 bits"]);
}

#[test]
fn a_failure_says_who_can_mend_it() {
    let compressed = |codec: &str| version_2(json!({"compressor": {"id": codec}}), &[("0", &[1; 32])]);
    for codec in ["zstd", "zlib", "blosc", "lzma", "pcodec", "bz2"] {
        assert_fails_as(FailureKind::Damaged, compressed(codec), &["chunk [0]"]);
    }
    assert_fails_as(FailureKind::Unsupported, compressed("zfpy"), &["'zfpy'"]);
    assert_fails_as(FailureKind::Unsupported, version_2(json!({"dtype": "<f16"}), &[]), &["f16"]);
    assert_fails_as(FailureKind::Invalid, last_column(&data("cf.nc"), "absent"), &["no such array"]);
    let missing = last_column(&data("absent.zarr"), "").unwrap_err();
    let cause = std::iter::successors(Some(&missing as &dyn std::error::Error), |error| error.source()).last();
    assert_eq!(cause.unwrap().downcast_ref::<std::io::Error>().unwrap().kind(), std::io::ErrorKind::NotFound);
}
