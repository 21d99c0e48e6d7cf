//! Paths, globs, folders and tables of several files.

use std::sync::Arc;

use arrow::array::*;
use querna_expr::{Comparison, Expr};
use querna_source::Options;
use querna_storage::Format;

use crate::support::*;

#[test]
fn extensions_match_in_any_case() {
    let formats =
        ["a.PARQUET", "a.Tsv", "a.csv.GZ", "a.ndjson.zst", "a.feather", "a.txt", "csv"].map(Format::from_path);
    use Format::*;
    assert_eq!(formats, [Some(Parquet), Some(Csv), Some(Csv), Some(Json), Some(Arrow), None, None]);
}

#[test]
fn a_missing_empty_or_wrong_file_is_named() {
    let folder = Folder::new();
    for extension in ["parquet", "csv", "json", "arrow"] {
        let name = format!("bad.{extension}");
        assert_fails(open(&folder.path(&name)), &[&name, "No such file"]);
        assert_fails(open(&folder.path(&format!("*.{extension}"))), &["*.", "no file matches"]);
        // No text is how JSON has no rows.
        if extension != "json" {
            assert_fails(open(&folder.put(&name, "")), &[&name, "empty"]);
        }
        assert_fails(open(&folder.put(&name, b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")), &[&name]);
    }
    let misspelled = Format::Parquet.read(&[folder.put("a.parquet", number(1))], Options::new().with("filname", true));
    assert_fails(misspelled, &["read_parquet has no option filname", "filename"]);
}

#[test]
fn columns_are_matched_by_name() {
    let folder = Folder::new();
    folder.put(
        "a.parquet",
        parquet([("n", Arc::new(Int32Array::from(vec![1]))), ("s", Arc::new(StringArray::from(vec!["x"])))]),
    );
    folder.put(
        "b.parquet",
        parquet([("f", Arc::new(BooleanArray::from(vec![true]))), ("N", Arc::new(Int64Array::from(vec![1 << 40])))]),
    );
    let table = open(&folder.path("*.parquet")).unwrap();
    assert_eq!(lines(&table).unwrap(), ["n BIGINT|s VARCHAR|f BOOLEAN", "1|x|NULL", "1099511627776|NULL|true"]);
    assert!(!table.statistics(1).never_null);
    folder.put("c.parquet", parquet([("n", Arc::new(Date32Array::from(vec![1])))]));
    assert_fails(open(&folder.path("*.parquet")), &["c.parquet", "\"n\" is DATE"]);
}

#[test]
fn folders_give_columns_and_are_pruned_by_them() {
    let folder = Folder::new();
    folder.put("t/day=2024-01-31/code=007/year=5/a.parquet", number(1));
    folder.put("t/day=2024-02-01/code=a%2Fb/year=6/a.PARQUET", number(2));
    folder.put("t/day=__HIVE_DEFAULT_PARTITION__/code=1/year=7/a.parquet", number(3));
    for ignored in ["t/_SUCCESS", "t/.hidden.parquet", "t/_temporary/a.parquet", "t/notes.txt"] {
        folder.put(ignored, "not data");
    }
    let table = Format::Parquet.read(&[folder.path("t")], Options::new()).unwrap();
    let expected =
        ["n INTEGER|day DATE|code VARCHAR|year BIGINT", "1|2024-01-31|007|5", "2|2024-02-01|a/b|6", "3|NULL|1|7"];
    assert_eq!(lines(&table).unwrap(), expected);
    assert_eq!(table.statistics(3).range, Some(5..=7));

    let symbols = symbols(&table);
    let month = Expr::call("month", vec![Expr::column(&symbols[1])]).unwrap();
    for tested in [month, Expr::call("-", vec![Expr::column(&symbols[3]), Expr::literal(4)]).unwrap()] {
        let filter = Expr::compare(Comparison::Equal, tested, Expr::literal(2)).unwrap();
        let morsels = start(&table, &symbols, vec![filter], 10).unwrap();
        assert_eq!(morsels.counters()[..2], [("files read", 1), ("files pruned", 2)]);
        assert_eq!(&column(&drain(&morsels, 1).unwrap(), 0), &(Arc::new(Int32Array::from(vec![2])) as ArrayRef));
    }
}

#[test]
fn a_list_of_files_can_carry_their_names() {
    let folder = Folder::new();
    let paths = [folder.put("b[1].csv", "n\n007\n"), folder.put("a.csv", "n\n1.50\n")];
    let table = Format::Csv.read(&paths, Options::new().with("filename", true).with("header", true)).unwrap();
    let rows = [format!("007|{}", paths[0].display()), format!("1.50|{}", paths[1].display())];
    assert_eq!(lines(&table).unwrap()[1..], rows);
}

fn set_old_time(path: &std::path::Path) {
    std::fs::File::options().write(true).open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
}

#[test]
fn a_footer_does_not_outlive_a_rewrite_that_keeps_the_time() {
    let folder = Folder::new();
    for value in [1, 2] {
        let path = folder.put("a.parquet", number(value));
        set_old_time(&path);
        // Only the footer of a file that has been still for a while is kept.
        std::thread::sleep(std::time::Duration::from_millis(60));
        assert_eq!(open(&path).unwrap().statistics(0).range, Some(value.into()..=value.into()));
    }
}

#[test]
fn a_changed_file_gives_new_data_or_an_error() {
    let folder = Folder::new();
    let path = folder.put("a.parquet", number(1));
    set_old_time(&path);
    let before = open(&path).unwrap();
    folder.put("a.parquet", number(2));
    assert_fails(lines(&before), &["a.parquet", "changed"]);
    let after = open(&path).unwrap();
    assert_eq!((lines(&after).unwrap()[1].as_str(), after.statistics(0).range), ("2", Some(2..=2)));
}
