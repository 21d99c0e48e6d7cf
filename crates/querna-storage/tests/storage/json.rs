//! Reading JSON.

use querna_expr::types::sql_name;
use querna_source::{Options, Result};
use querna_storage::Format;

use crate::support::*;

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<String>> {
    let folder = Folder::new();
    lines(&open(&folder.put("t.json", bytes))?)
}

#[test]
fn every_layout_reads_alike() {
    let (first, second) = (r#"{"z": 1, "name": "Zoë", "day": "2024-01-31"}"#, r#"{"day": null, "z": 2.5, "ok": true}"#);
    let expected = ["z DOUBLE|name VARCHAR|day DATE|ok BOOLEAN", "1.0|Zoë|2024-01-31|NULL", "2.5|NULL|NULL|true"];
    let array = format!("[\n  {first},\n  {second}\n]");
    let utf16 = format!("\u{FEFF}{array}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("{first}\n{second}"),
        format!("\u{FEFF}{first}\r\n\r\n{second}\r\n"),
        format!("{first}{second}"),
        array,
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(read(bytes).unwrap(), expected);
    }
}

#[test]
fn nested_and_mixed_values_are_kept() {
    let rows = read(
        r#"{"tags": [1, 2], "at": {"x": 1}, "any": 7, "big": 18446744073709551615, "when": "2024-01-31T10:00:00"}
           {"tags": [], "at": {"y": "b"}, "any": "007", "big": -1, "when": "2024-02-01"}"#,
    );
    let expected = [
        "[1, 2]|{x: 1, y: NULL}|7|18446744073709551615|2024-01-31T10:00:00",
        "[]|{x: NULL, y: b}|007|-1|2024-02-01T00:00:00",
    ];
    assert_eq!(rows.unwrap()[1..], expected);
}

/// As Python's `json.dumps` and DuckDB write them.
#[test]
fn nan_and_infinity_may_stand_bare() {
    let rows = read(r#"{"x": 1, "s": "NaN \" NaN"} {"x": NaN, "l": [Infinity,-Infinity]} {"x": 1e300}"#).unwrap();
    assert_eq!(
        rows,
        ["x DOUBLE|s VARCHAR|l DOUBLE[]", r#"1.0|NaN " NaN|NULL"#, "NaN|NULL|[inf, -inf]", "1e300|NULL|NULL"]
    );
}

#[test]
fn long_integers_keep_every_digit() {
    for digits in
        ["-9223372036854775808", "-9223372036854775809", "89014103211118510721", &"9".repeat(38), &"9".repeat(400)]
    {
        assert_eq!(read(format!(r#"{{"n": 1}} {{"n": {digits}}}"#)).unwrap()[1..], ["1", digits]);
    }
}

#[test]
fn values_of_several_shapes_stay_json() {
    let rows =
        read(r#"{"a": "x"} {"a": [1.50, {"b": "\"", "c": null}]} {"a": true} {"a": null, "empty": {}}"#).unwrap();
    assert_eq!(rows[1..], ["x|NULL", r#"[1.50,{"b":"\"","c":null}]|NULL"#, "true|NULL", "NULL|{}"]);
    assert_fails(read(format!("{{\"a\": 1}} {{\"a\": {}", "[".repeat(100_000))), &["nested over 128"]);
}

#[test]
fn a_long_file_is_cut_into_morsels_and_a_late_key_counts() {
    let (folder, padding) = (Folder::new(), "x".repeat(100_000));
    let rows = (0..45).map(|row| format!(r#"{{"n": {row}, "padding": "{padding}"}}"#));
    let rows: Vec<_> = rows.chain([r#"{"n": 45.5, "late": 1}"#.to_owned()]).collect();
    let (lines, array) = (rows.join("\n"), format!("[{}]", rows.join(",\n")));
    let compressed = zstd::encode_all(array.as_bytes(), 1).unwrap();
    for path in [folder.put("a.json", lines), folder.put("b.json", array), folder.put("c.json.zst", compressed)] {
        let table = open(&path).unwrap();
        let morsels = start(&table, &symbols(&table)[..1], Vec::new(), 10).unwrap();
        assert_eq!((morsels.count(), table.schema().field(2).name().as_str()), (5, "late"));
        let expected = arrow::array::Float64Array::from_iter_values((0..45).map(f64::from).chain([45.5]));
        assert_eq!(column(&drain(&morsels, 1).unwrap(), 0).as_ref(), &expected as &dyn arrow::array::Array);
    }
}

#[test]
fn objects_within_rows_may_look_like_rows() {
    let (folder, padding) = (Folder::new(), "x".repeat(9_000));
    let row = |n: usize| {
        let inner = vec![format!(r#"{{"n":"{padding}"}}"#); if n == 100 { 80 } else { n % 4 }].join(",");
        format!(r#"{{"n":{n},"items":[{inner}{}]}}"#, if n == 199 { r#",{"late":1.5}"# } else { "" })
    };
    let text = format!("[{}]", (0..200).map(row).collect::<Vec<_>>().join(","));
    let table = open(&folder.put("t.json", &text)).unwrap();
    let types: Vec<_> = table.schema().fields().iter().map(|field| sql_name(field.data_type())).collect();
    assert_eq!(types, ["BIGINT", "STRUCT(n VARCHAR, late DOUBLE)[]"]);
    let numbers = column(&drain(&start(&table, &symbols(&table)[..1], Vec::new(), 50).unwrap(), 1).unwrap(), 0);
    assert_eq!(numbers.as_ref(), &arrow::array::Int64Array::from_iter_values(0..200) as &dyn arrow::array::Array);
    assert_fails(read(text.replace(r#"{"n":150,"#, "\n\n{\"n\":150,,")), &["line 3", "key must be a string"]);
}

#[test]
fn a_row_may_be_cut_anywhere_by_a_read() {
    let (folder, row) =
        (Folder::new(), r#"{"i":-Infinity,"h":100000000000000000001,"n":-1.5e+3,"t":"é\ud83d\ude00","b":[true,null]}"#);
    for cut in 0..=row.len() {
        // Reads take 256 KiB.
        let table = open(&folder.put("t.json", " ".repeat((256 << 10) - cut) + row)).unwrap();
        assert_eq!(lines(&table).unwrap()[1..], ["-inf|100000000000000000001|-1500.0|é😀|[true, NULL]"]);
        assert_eq!(drain(&start(&table, &[], Vec::new(), 100).unwrap(), 0).unwrap()[0].rows, 1);
    }
}

#[test]
fn mistakes_are_placed() {
    assert_fails(read("[{\"a\": 1},\n]"), &["t.json", "trailing comma", "line 2"]);
    assert_fails(read("[{\"a\": 1}"), &["never closed"]);
    assert_fails(read("{\"a\": NaN,\n\"b\": Infinite}"), &["line 2", "expected value"]);
    assert_fails(read("[1, 2]"), &["an object for each row"]);
    assert_fails(read("{\"a\": 1}\n{\"a\""), &["line 2"]);
    assert_fails(read(b"{\"a\": \"Zo\xEB\"}"), &["line 1", "encoding =>"]);
    assert_fails(read("{\"a\":".repeat(100_000)), &["nested over 128"]);
}

#[test]
fn large_numbers_and_fine_times_lose_no_digit() {
    for (values, expected) in [
        (["9007199254740993", "0.5"], ["VARCHAR", "9007199254740993", "0.5"]),
        (["0.5", "89014103211118510721"], ["VARCHAR", "0.5", "89014103211118510721"]),
        (["1", "99999999999999.99"], ["VARCHAR", "1", "99999999999999.99"]),
        // As JavaScript prints doubles.
        (["0.5", "123456789012345680000"], ["DOUBLE", "0.5", "1.2345678901234568e20"]),
        (["1e13", "1712345678901234.5"], ["DOUBLE", "10000000000000.0", "1712345678901234.5"]),
        (
            [r#""2024-01-31""#, r#""2024-01-31T10:00:00.123456789""#],
            ["TIMESTAMP_NS", "2024-01-31T00:00:00", "2024-01-31T10:00:00.123456789"],
        ),
        (
            [r#""9999-12-31""#, r#""2024-01-31T10:00:00.1234567""#],
            ["VARCHAR", "9999-12-31", "2024-01-31T10:00:00.1234567"],
        ),
    ] {
        let rows = read(values.map(|value| format!(r#"{{"v": {value}}}"#)).concat()).unwrap();
        assert_eq!([&rows[0][2..], &rows[1], &rows[2]], expected);
    }
}

#[test]
fn no_rows_are_a_table() {
    for text in ["", "\n", "[]"] {
        assert_eq!(read(text).unwrap(), ["json VARCHAR"]);
    }
}

#[test]
fn a_layout_that_is_named_is_checked() {
    let folder = Folder::new();
    let read = |text, layout| Format::Json.read(&[folder.put("t.json", text)], Options::new().with("format", layout));
    for (text, own, other) in
        [(r#"[{"a": 1}]"#, "array", "newline_delimited"), (r#"{"a": 1}"#, "newline_delimited", "array")]
    {
        assert_eq!(lines(&read(text, own).unwrap()).unwrap()[1..], ["1"]);
        assert_fails(read(text, other), &["the option format"]);
    }
}
