//! Which files a folder or a glob stands for, and the partitions in their paths.

use std::io::Write;

use querna_source::{Options, Result};
use querna_storage::Format;

use crate::support::*;

fn rows(format: Format, folder: &Folder, pattern: &str) -> Result<Vec<String>> {
    Ok(lines(&format.read(&[folder.path(pattern)], Options::new())?)?.split_off(1))
}

#[test]
fn hidden_names_are_left_out_at_any_depth() {
    let folder = Folder::new();
    folder.put("t/day=1/a.parquet", number(1));
    for hidden in ["t/_temporary/0/day=1/a.parquet", "t/day=1/_a.parquet", "t/.x/a.parquet", "t/day=1/.a.parquet"] {
        folder.put(hidden, number(9));
    }
    for pattern in ["t", "t/**", "t/*", "t/**/*.parquet", "t/*/*.parquet", "**/a.parquet"] {
        assert_eq!(rows(Format::Parquet, &folder, pattern).unwrap(), ["1|1"], "{pattern}");
    }
    assert_eq!(rows(Format::Parquet, &folder, "t/*/_*.parquet").unwrap(), ["9|1"]);
}

#[test]
fn nothing_else_is_left_out_in_silence() {
    let folder = Folder::new();
    for (name, value) in [("t/000000_0", 1), ("t/a.parq", 2), ("t/part-0.c000", 3)] {
        folder.put(name, number(value));
    }
    folder.put("t/README.md", "words");
    folder.put("t/000001_0", "");
    let table = Format::Parquet.read(&[folder.path("t")], Options::new()).unwrap();
    assert_eq!(lines(&table).unwrap()[1..], ["1", "2", "3"]);
    assert!(start(&table, &[], Vec::new(), 10).unwrap().warnings()[0].contains("README.md"));
    folder.put("t/more.csv", "n\n4\n");
    assert_fails(rows(Format::Parquet, &folder, "t"), &["more.csv", "glob"]);
}

#[test]
fn a_hudi_table_is_refused_by_name() {
    let folder = Folder::new();
    folder.put("t/.hoodie/hoodie.properties", "hoodie.table.name=t");
    folder.put("t/day=1/a.parquet", number(1));
    for pattern in ["t", "t/day=1", "t/*/*.parquet"] {
        assert_fails(rows(Format::Parquet, &folder, pattern), &["Hudi"]);
    }
}

#[test]
fn parts_of_text_may_be_compressed_or_empty() {
    for (format, text) in [(Format::Csv, "k,v\na,1\n"), (Format::Json, r#"{"k": "a", "v": 1}"#)] {
        let (folder, name) = (Folder::new(), format.name());
        let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
        bzip2.write_all(text.as_bytes()).unwrap();
        let empty_gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()).finish().unwrap();
        folder.put(&format!("t/0.{name}"), "");
        folder.put(&format!("t/1.{name}.gz"), empty_gzip);
        folder.put(&format!("t/2.{name}.bz2"), bzip2.finish().unwrap());
        folder.put("t/part-3", text);
        assert_eq!(rows(format, &folder, "t").unwrap(), ["a|1", "a|1"]);
        folder.put(&format!("t/4.{name}.snappy"), text);
        assert_fails(rows(format, &folder, "t"), &["snappy"]);
    }
}

#[test]
#[cfg(unix)]
fn a_linked_folder_is_read_once_for_each_partition() {
    let folder = Folder::new();
    let link = |name: &str, target: &str| std::os::unix::fs::symlink(target, folder.path(name)).unwrap();
    folder.put("t/day=1/a.parquet", number(1));
    folder.put("t/store/a.parquet", number(3));
    link("t/approved", "day=1");
    link("t/day=2", "day=1");
    link("t/day=3", "store");
    link("t/day=1/hour=1", "..");
    link("t/up", "..");
    for pattern in ["t", "t/**/*.parquet"] {
        assert_eq!(rows(Format::Parquet, &folder, pattern).unwrap(), ["1|1", "1|2", "3|3"], "{pattern}");
    }
    link("t/day=4", "../unmounted");
    for pattern in ["t", "t/**/*.parquet", "t/*/*.parquet", "t/*/a.parquet"] {
        assert_fails(rows(Format::Parquet, &folder, pattern), &["day=4", "link"]);
    }
}

#[test]
fn partitions_get_a_type_only_if_it_keeps_their_spelling() {
    for (values, expected) in [
        (["10.0", "2.5"], ["DOUBLE", "10.0", "2.5"]),
        (["1.0E-4", "3"], ["DOUBLE", "0.0001", "3.0"]),
        (["12.50", "3.10"], ["DECIMAL(4,2)", "12.50", "3.10"]),
        (["3.10", "3.9"], ["VARCHAR", "3.10", "3.9"]),
        (["007", "8"], ["VARCHAR", "007", "8"]),
        (["1e5", "2e3"], ["VARCHAR", "1e5", "2e3"]),
        (["1", "10000000000000000000"], ["VARCHAR", "1", "10000000000000000000"]),
        (["1", "NULL"], ["BIGINT", "1", "NULL"]),
        (["1", "null"], ["BIGINT", "1", "NULL"]),
        (["", "1"], ["BIGINT", "NULL", "1"]),
        (["2.5", "NaN"], ["DOUBLE", "2.5", "NaN"]),
    ] {
        let folder = Folder::new();
        values.iter().for_each(|value| drop(folder.put(&format!("t/k={value}/a.parquet"), number(0))));
        let found = lines(&Format::Parquet.read(&[folder.path("t")], Options::new()).unwrap()).unwrap();
        let last_words: Vec<_> = found.iter().filter_map(|line| line.rsplit(['|', ' ']).next()).collect();
        assert_eq!(last_words, expected);
    }
    let folder = Folder::new();
    folder.put("t/name=NULL/a.parquet", number(1));
    assert!(Format::Parquet.read(&[folder.path("t")], Options::new()).unwrap().statistics(1).never_null);
}
