//! Files written by h5py, netCDF4, xarray and zarr-python (see `data/generate.py`) read as what was put in.

use querna_arrays::ArrayFormat;
use querna_source::{OptionValue, Options};

use crate::support::*;

fn decoded(file: &str, object: &str) -> Vec<String> {
    table(&data(file), object, Options::new()).unwrap()
}

/// The values of a one-dimensional array.
fn values(file: &str, object: &str) -> Vec<String> {
    last_column(&data(file), object).unwrap()
}

#[test]
fn every_layout_index_and_codec_puts_each_cell_in_its_place() {
    for (file, count) in
        [("ramps_earliest.h5", 11), ("ramps_latest.h5", 24), ("ramps_v2.zarr.zip", 13), ("ramps_v3.zarr.zip", 7)]
    {
        let names = array_names(&data(file)).unwrap();
        assert_eq!(names.len(), count, "{file}");
        for name in names {
            let source = open(&data(file), &name, raw()).unwrap();
            let size = source.estimated_rows() as u64;
            let numbers = |row: &String| row.split('|').map(|it| it.parse::<f64>().unwrap() as u64).collect::<Vec<_>>();
            let mut cells: Vec<_> = rows(source).unwrap().iter().map(numbers).collect();
            cells.sort();
            assert!(size >= 60 && cells.iter().map(|cell| cell[cell.len() - 1]).eq(1..=size), "{name} in {file}");
        }
    }
}

#[test]
fn hdf5_types() {
    let values = |name| values("types.h5", name);
    assert_eq!(values("text"), ["", "Zürich"]);
    assert_eq!(values("fixed_text"), ["ab", "cdef"]);
    assert_eq!(values("flag"), ["true", "false"]);
    assert_eq!(values("colour"), ["GREEN", "9"]);
    assert_eq!(values("lists"), ["[1, 2, 3]", "[]"]);
    assert_eq!(values("complex"), ["{re: 1.0, im: 2.0}", "{re: -0.0, im: -0.5}"]);
    assert_eq!(values("native_complex"), values("complex"));
    assert_eq!(decoded("types.h5", "records"), ["dim_0|id|name|pair", "0|1|one|[1, 2]", "1|2|two|[3, 4]"]);
}

#[test]
fn long_doubles_round_to_nearest_even_by_their_layout() {
    for name in ["x87", "binary128"] {
        assert_eq!(values("types.h5", name), ["0.3333333333333333", "1.0000000000000004"]);
    }
    let attributes = querna_arrays::attributes(&Default::default(), &[data("types.h5")], Options::new()).unwrap();
    assert_eq!(
        attributes.columns().iter().flat_map(|column| texts(column)).collect::<Vec<_>>(),
        ["/", "third", "0.3333333333333333"]
    );
}

#[test]
fn an_unsupported_type_fails_only_the_scan_that_reads_it() {
    let source = open(&data("types.h5"), "", Options::new()).unwrap();
    let mut request = everything(&source);
    assert_fails(source.clone().scan(request.clone()), &["'reference'", "reference of 8 bytes"]);
    request.columns.retain(|(_, symbol)| symbol.name() == "flag");
    assert_eq!(lines(&batches(&source.scan(request).unwrap(), 1).next().unwrap().unwrap()), ["true", "false"]);
}

#[test]
fn zarr_types_and_their_fill_values() {
    for file in ["types_v2.zarr.zip", "types_v3.zarr.zip"] {
        let values = |name| values(file, name);
        assert_eq!(values("flag"), ["true", "false", "true"]);
        assert_eq!(values("number"), ["NULL", "-1.5", "9.969209968386869e36"]);
        assert_eq!(values("complex")[2], "{re: 1.0, im: -2.0}");
        assert_eq!(values("text"), ["", "東京", "n/a"]);
        assert_eq!(values("utf32"), ["a", "Zürich", ""]);
        assert_eq!(values("day"), ["2000-02-29T00:00:00", "NULL", "NULL"]);
        assert_eq!(values("wait")[..2], ["1 mins", "1 days 1 hours"]);
        let overridden = Options::new().with("nan_as_null", false).with("fill_as_null", true);
        assert_eq!(table(&data(file), "number", overridden).unwrap()[1..], ["0|NaN", "1|-1.5", "2|NULL"]);
    }
}

#[test]
fn netcdf_is_masked_scaled_and_broadcast() {
    assert_eq!(
        decoded("cf.nc", ""),
        [
            "time|lat|packed|masked|short|child",
            "2000-02-28T00:00:00|-60.0|NULL|5|1|{height: 2}",
            "2000-02-28T00:00:00|60.0|273.25|NULL|1|{height: 1}",
            "2000-02-28T18:00:00|-60.0|274.0|5|2|{height: 2}",
            "2000-02-28T18:00:00|60.0|273.75|NULL|2|{height: 1}",
            "2000-03-01T00:00:00|-60.0|NULL|5|NULL|{height: 2}",
            "2000-03-01T00:00:00|60.0|NULL|NULL|NULL|{height: 1}",
        ]
    );
    assert_eq!(
        table(&data("cf.nc"), "", Options::new().with("dims", OptionValue::List(vec!["N".into()]))).unwrap(),
        [
            "n|t_360_day|t_noleap|unsigned|code",
            // The times are what cftime gives as microseconds since 1970 in each calendar.
            "0|938131200000000|951177600000000|255|ab",
            "1|938217600000000|951264000000000|1|cdef",
            "2|938304000000000|951350400000000|128|",
        ]
    );
    assert_eq!(decoded("cf.nc", "lat"), ["lat", "-60.0", "60.0"]);
    assert_eq!(decoded("cf.nc", "/child/"), ["lat|height", "-60.0|2", "60.0|1"]);
    assert_eq!(decoded("cf.nc", "square")[..2], ["lat|lat_1|square", "-60.0|-60.0|4"]);
    assert_eq!(
        table(&data("cf.nc"), "", raw().with("dims", "lat")).unwrap(),
        ["lat|masked|child", "0|-1|{height: 1}", "1|5|{height: 2}"]
    );
    assert_eq!(table(&data("cf.nc"), "lat", raw()).unwrap(), ["dim_0|lat", "0|60.0", "1|-60.0"]);
    assert_eq!(table(&data("cf.nc"), "packed", raw()).unwrap()[..3], ["time|lat|packed", "0|0|1", "0|1|-9"]);
}

#[test]
fn classic_netcdf_reads_as_netcdf_4_does() {
    for file in ["classic_1.nc", "classic_2.nc", "classic_5.nc"] {
        // Classic files have no groups, and so lack the last column.
        let own = decoded("cf.nc", "").into_iter().filter_map(|row| Some(row.rsplit_once('|')?.0.to_owned()));
        assert_eq!(decoded(file, ""), own.collect::<Vec<_>>(), "{file}");
        for object in ["t_360_day", "unsigned", "code", "square"] {
            assert_eq!(decoded(file, object), decoded("cf.nc", object), "'{object}' in {file}");
        }
    }
}

#[test]
fn a_zarr_fill_value_is_missing_only_where_xarray_says_so() {
    for (file, zero, warnings) in [("xarray_v2.zarr.zip", "NULL", 1), ("xarray_v3.zarr.zip", "0.0", 0)] {
        let table = decoded(file, "");
        assert_eq!(table[0], "time|y|x|area|rain|sst");
        assert_eq!(table[1], format!("2001-01-01T00:00:00|0|10|1|{zero}|NULL"), "an absent chunk");
        assert_eq!(table[5], format!("2001-01-01T00:00:00|1|20|4|{zero}|5.0"), "a stored zero");
        let source = open(&data(file), "", Options::new()).unwrap();
        assert_eq!(source.clone().scan(everything(&source)).unwrap().warnings().len(), warnings);
    }
}

#[test]
fn a_list_of_files_is_one_table() {
    let paths = [data("xarray_v3.zarr.zip"), data("xarray_v[2].zarr.zip")];
    let source = ArrayFormat::Zarr.read(&paths, Some("area"), Options::new().with("filename", true)).unwrap();
    let rows = rows(source).unwrap();
    assert_eq!(rows.len(), 12);
    assert!(rows[5].starts_with("30|1|6|") && rows[5].ends_with("v3.zarr.zip") && rows[6].ends_with("v2.zarr.zip"));
}

#[test]
fn a_group_that_is_no_table_shows_the_calls_to_make() {
    let path = data("ramps_earliest.h5");
    let call = format!("read_hdf5('{}', 'types/f2')", path.display());
    assert_fails(table(&path, "", Options::new()), &["differ in shape", &call]);
    assert_fails(open(&path, "absent", Options::new()), &["no such array", &call]);
    assert_fails(open(&data("cf.nc"), "", Options::new().with("dims", "depth")), &["no dimension 'depth'", "'lat'"]);
}

#[test]
fn splits_hold_each_cell_once() {
    let split = |index: i64, count: i64| {
        Options::new().with("split", querna_source::OptionValue::List(vec![index.into(), count.into()]))
    };
    for file in ["cf.nc", "classic_1.nc", "xarray_v3.zarr.zip"].map(data) {
        for object in array_names(&file).unwrap().into_iter().chain([String::new()]) {
            let Ok(whole) = table(&file, &object, Options::new()) else { continue };
            for count in [1, 2, 3, 7] {
                let rows_of = |index| rows(open(&file, &object, split(index, count)).unwrap()).unwrap();
                let mut rows: Vec<_> = (0..count).flat_map(rows_of).collect();
                rows.sort();
                assert_eq!(rows, whole[1..], "{} '{object}' in {count}", file.display());
            }
        }
        assert_fails(open(&file, "", split(2, 2)), &["split", "from 0"]);
    }
}
