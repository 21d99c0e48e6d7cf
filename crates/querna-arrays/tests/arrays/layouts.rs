//! Layouts that libraries put on top of arrays read as those libraries show them. See `data/layouts/generate.py`.

use querna_arrays::ArrayFormat;
use querna_source::{FailureKind, Options, Result};

use crate::support::*;

fn read(file: &str, object: &str, options: Options) -> Result<Vec<String>> {
    rows(ArrayFormat::Hdf5.read(&[data("layouts").join(file)], Some(object), options)?)
}

fn decoded(file: &str, object: &str) -> Vec<String> {
    read(file, object, Options::new()).unwrap()
}

#[test]
fn characters_are_words_only_along_a_dimension_of_their_own() {
    assert_eq!(decoded("profiles.nc", "ship"), ["0|Fram", "1|Maud"]);
    assert_eq!(decoded("profiles.nc", "flag")[..3], ["0|0|1|-0.25", "0|1|1|-0.75", "0|2|4|-1.0"]);
}

#[test]
fn text_that_is_not_utf_8_needs_its_encoding() {
    assert_fails_as(FailureKind::Invalid, read("profiles.nc", "port", Options::new()), &["'port'", "latin-1"]);
    assert_eq!(read("profiles.nc", "port", Options::new().with("encoding", "latin-1")).unwrap(), ["0|Bodø", "1|Oslo"]);
}

#[test]
fn a_variable_with_the_name_of_a_dimension_keeps_it() {
    let salt = table(&data("layouts/profiles.nc"), "salt", Options::new()).unwrap();
    assert_eq!([&salt[0], &salt[5]], ["cast|level_index|salt|level", "1|1|34.0|-0.8"]);
}

#[test]
fn a_variable_is_null_from_its_last_record_to_the_end_of_its_dimension() {
    assert_eq!(decoded("profiles.nc", "wind"), ["0|5.0", "1|NULL"]);
}

#[test]
fn anndata_columns_are_their_values() {
    let expected =
        ["dim_0|_index|kind|genes|alive|dose", "0|c1|T|5|NULL|0.5", "1|c2|NULL|NULL|true|2.0", "2|c3|B|7|false|0.5"];
    assert_eq!(table(&data("layouts/cells.h5ad"), "obs", Options::new()).unwrap(), expected);
    assert_eq!(decoded("cells.h5ad", "obs/kind"), ["0|T", "1|NULL", "2|B"]);
    assert_eq!(decoded("cells.h5ad", "X")[3..6], ["1|0|0.0", "1|1|1.0", "1|2|0.0"]);
}

#[test]
fn a_pandas_table_is_refused_by_name() {
    for object in ["frame", "frame/block0_values"] {
        assert_fails_as(FailureKind::Unsupported, read("pandas.h5", object, Options::new()), &["HDFStore"]);
    }
    assert_eq!(read("pandas.h5", "frame/block0_values", raw()).unwrap(), ["0|0|1", "1|0|2"]);
}

#[test]
fn matlab_variables_have_its_axes_and_classes() {
    assert_eq!(decoded("variables.mat", "m"), ["0|0|0.0", "0|1|1.0", "0|2|2.0", "1|0|3.0", "1|1|4.0", "1|2|5.0"]);
    assert_eq!(decoded("variables.mat", "mask"), ["0|0|true", "0|1|false"]);
    assert_eq!(decoded("variables.mat", "none"), [""; 0]);
    assert_fails_as(FailureKind::Unsupported, read("variables.mat", "word", Options::new()), &["MATLAB's char"]);
}
