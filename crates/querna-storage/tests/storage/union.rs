//! Files whose columns differ, as one table.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{Field, Int32Type, Int64Type};
use querna_source::{Options, Result};
use querna_storage::Format;

use crate::support::*;

fn united(a: impl Array + 'static, b: impl Array + 'static) -> Result<Vec<String>> {
    let folder = Folder::new();
    folder.put("a.parquet", parquet([("v", Arc::new(a))]));
    folder.put("b.parquet", parquet([("v", Arc::new(b))]));
    lines(&open(&folder.path("*.parquet"))?)
}

fn decimal(value: i128, precision: u8, scale: i8) -> Decimal128Array {
    Decimal128Array::from(vec![value]).with_precision_and_scale(precision, scale).unwrap()
}

fn record<const N: usize>(fields: [(&str, ArrayRef); N]) -> StructArray {
    StructArray::try_from(fields.to_vec()).unwrap()
}

fn int(value: i32) -> ArrayRef {
    Arc::new(Int32Array::from(vec![value]))
}

fn json(files: &[&str]) -> Vec<String> {
    let folder = Folder::new();
    files.iter().enumerate().for_each(|(number, text)| drop(folder.put(&format!("{number}.json"), text)));
    lines(&open(&folder.path("*.json")).unwrap()).unwrap()
}

#[test]
fn no_digit_is_lost() {
    let half = || Float32Array::from(vec![0.5]);
    assert_eq!(united(Int32Array::from(vec![16_777_217]), half()).unwrap(), ["v DOUBLE", "16777217.0", "0.5"]);
    assert_eq!(united(Int64Array::from(vec![16_777_217]), half()).unwrap(), ["v DOUBLE", "16777217.0", "0.5"]);
    assert_fails(united(Int64Array::from(vec![(1 << 53) + 1]), half()), &["a.parquet", "\"v\"", "9007199254740993"]);
    assert_fails(united(decimal(1, 30, 20), half()), &["b.parquet", "\"v\"", "no type holds both"]);

    let expected = ["v DECIMAL(38,18)", "12.500000000000000000", "0.000000000000000004"];
    assert_eq!(united(decimal(1250, 38, 2), decimal(4, 38, 18)).unwrap(), expected);
    assert_fails(united(decimal(10i128.pow(30), 38, 2), decimal(4, 38, 18)), &["a.parquet", "\"v\""]);

    let times = united(Time64MicrosecondArray::from(vec![1]), Time64NanosecondArray::from(vec![1])).unwrap();
    assert_eq!(times[1..], ["00:00:00.000001", "00:00:00.000000001"]);
    assert_eq!(
        united(StringArray::from(vec!["\\x"]), BinaryArray::from_vec(vec![b"\xff"])).unwrap()[1..],
        ["5c78", "ff"]
    );
}

#[test]
fn structs_lists_and_maps_are_united_at_any_depth() {
    let old = record([("id", int(1))]);
    let new = record([("plan", Arc::new(StringArray::from(vec!["pro"]))), ("ID", Arc::new(Int64Array::from(vec![2])))]);
    let in_list = |item: &StructArray, name: &str| {
        let field = Arc::new(Field::new(name, item.data_type().clone(), false));
        ListArray::new(field, arrow::buffer::OffsetBuffer::from_lengths([1]), Arc::new(item.clone()), None)
    };
    let expected = ["v STRUCT(id BIGINT, plan VARCHAR)[]", "[{id: 1, plan: NULL}]", "[{id: 2, plan: pro}]"];
    assert_eq!(united(in_list(&old, "item"), in_list(&new, "element")).unwrap(), expected);

    let in_map = |item: &StructArray| MapArray::new_from_strings(["k"].into_iter(), item, &[0, 1]).unwrap();
    assert_eq!(
        united(in_map(&old), in_map(&new)).unwrap()[1..],
        ["{k: {id: 1, plan: NULL}}", "{k: {id: 2, plan: pro}}"]
    );

    let pairs = FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None]), None], 2);
    let lists = LargeListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(3)])]);
    assert_eq!(united(pairs, lists).unwrap(), ["v BIGINT[]", "[1, NULL]", "NULL", "[3]"]);

    let dated = record([("id", Arc::new(Date32Array::from(vec![1])))]);
    assert_fails(united(old, dated), &["b.parquet", "\"v.id\" is DATE"]);
}

#[test]
fn json_has_the_types_that_it_would_have_in_one_file() {
    let files =
        [r#"{"items": [], "n": null, "u": {"a": 1}}"#, r#"{"u": {"b": 2}, "items": [{"sku": 5}], "n": 7}"#, "[]"];
    assert_eq!(json(&files), json(&[&files.concat()]));
    assert_eq!(json(&files)[1..], ["[]|NULL|{a: 1, b: NULL}", "[{sku: 5}]|7|{a: NULL, b: 2}"]);
}

#[test]
fn names_that_differ_only_in_case_keep_their_values() {
    let expected = ["p BIGINT|P_1 BIGINT", "NULL|5", "1|100", "2|200"];
    let [both, swapped] = [r#"{"p": 1, "P": 100}"#, r#"{"P": 200, "p": 2}"#];
    assert_eq!(json(&[both, r#"{"P": 5}"#, swapped]), [expected[0], expected[2], expected[1], expected[3]]);
    assert_eq!(json(&[r#"{"P": 5}"#, both]), ["P BIGINT|p_1 BIGINT", "5|NULL", "100|1"]);
    assert_eq!(json(&[r#"{"bar": [{"v": 3, "V": 40}]}"#]), ["bar STRUCT(v BIGINT, V_1 BIGINT)[]", "[{v: 3, V_1: 40}]"]);
    let found = united(record([("v", int(1)), ("V", int(2))]), record([("V", int(4)), ("v", int(3))])).unwrap();
    assert_eq!(found[1..], ["{v: 1, V_1: 2}", "{v: 3, V_1: 4}"]);
}

#[test]
fn without_union_by_name_all_files_have_the_same_columns() {
    let folder = Folder::new();
    let read = || Format::Csv.read(&[folder.path("*.csv")], Options::new().with("union_by_name", false));
    folder.put("1.csv", "id,n\n1,2\n");
    folder.put("2.csv", "n,id\n4,3\n");
    assert_eq!(lines(&read().unwrap()).unwrap()[1..], ["1|2", "3|4"]);
    folder.put("3.csv", "id,n,amount\n3,4,5\n");
    assert_fails(read(), &["3.csv", "\"amount\""]);
}
