//! Tables whose files a log lists.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Field, Schema};
use parquet::file::properties::WriterProperties;
use querna_expr::{Comparison, Expr};
use querna_files::{Access, Location};
use querna_source::fileset::{Deletions, FileSelection, FileSet, LoggedFile, SetOptions, Snapshot};
use querna_source::prune::{Bound, Zone};
use querna_source::{Options, Result, Serial};
use querna_storage::Format;

use crate::support::*;

#[derive(Debug)]
struct Deleted(Arc<[u64]>);

impl Deletions for Deleted {
    fn rows(&self) -> Result<Arc<[u64]>> {
        Ok(self.0.clone())
    }
}

fn logged(folder: &Folder, name: &str, bytes: impl AsRef<[u8]>) -> LoggedFile {
    let location = Location::local(&folder.put(name, bytes), &Access::default());
    LoggedFile::new(location)
}

fn set(columns: Vec<Field>, files: Vec<LoggedFile>, partitions: Vec<(usize, ArrayRef)>) -> Arc<FileSet> {
    set_of(Snapshot { columns: columns.into(), files, partitions, ..Snapshot::default() })
}

fn set_of(snapshot: Snapshot) -> Arc<FileSet> {
    let options = SetOptions::take(&mut Options::new()).unwrap();
    Arc::new(FileSet::logged(Format::Parquet.reader(Options::new()), snapshot, options))
}

#[test]
fn deleted_rows_are_left_out_of_any_span_and_selection() {
    for seed in 0..12 {
        let (random, folder) = (&mut Random(seed), Folder::new());
        let (batch, percent) = (mixed_batch(random, 900), random.pick(&[1, 50, 99]));
        let is_kept: BooleanArray = (0..900).map(|_| Some(random.below(100) >= percent)).collect();
        let deleted = (0..900).filter(|&row| !is_kept.value(row as usize)).collect();
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(250)).build();
        let file = logged(&folder, "a.parquet", parquet_bytes(&batch, properties));
        let columns = open(file.location.path()).unwrap().schema().fields().iter().map(|it| Field::clone(it)).collect();
        let file = LoggedFile { deletions: Some(Arc::new(Deleted(deleted))), ..file };
        let table = set(columns, vec![file], Vec::new()).open(&Serial).unwrap();
        assert_holds(&table, &arrow::compute::filter_record_batch(&batch, &is_kept).unwrap(), random);
    }
}

#[test]
fn fields_are_found_by_their_ids() {
    let field = |name: &str, id: u32, data_type: DataType| {
        Field::new(name, data_type, true)
            .with_metadata(HashMap::from([("PARQUET:field_id".to_owned(), id.to_string())]))
    };
    let int = |value: i32| Arc::new(Int32Array::from(vec![value])) as ArrayRef;
    let inner = StructArray::new(vec![field("x", 4, DataType::Int32)].into(), vec![int(30)], None);
    let stored =
        [field("a", 1, DataType::Int32), field("b", 2, DataType::Int32), field("s", 3, inner.data_type().clone())];
    let batch = RecordBatch::try_new(Arc::new(Schema::new(stored.to_vec())), vec![int(10), int(20), Arc::new(inner)]);
    let folder = Folder::new();
    let file = logged(&folder, "a.parquet", parquet_bytes(&batch.unwrap(), WriterProperties::new()));

    // `a` was dropped, `b` took its name and was widened, a new `b` was added, and `s.x` was renamed.
    let inner = DataType::Struct(vec![field("y", 4, DataType::Int32), field("x", 6, DataType::Int32)].into());
    let columns = vec![field("a", 2, DataType::Int64), field("b", 5, DataType::Int32), field("s", 3, inner)];
    let table = set(columns, vec![file], Vec::new()).open(&Serial).unwrap();
    assert_eq!(lines(&table).unwrap()[1], "20|NULL|{y: 30, x: NULL}");
}

#[test]
fn statistics_and_partitions_from_a_log_keep_files_unopened() {
    let folder = Folder::new();
    let within = |min, max| Zone { bounds: Some((Bound::Number(min), Bound::Number(max))), ..Zone::default() };
    let files = vec![
        logged(&folder, "low", "not opened"),
        logged(&folder, "high", number(7)),
        logged(&folder, "other day", "not opened"),
    ];
    let columns = vec![Field::new("n", DataType::Int32, true), Field::new("day", DataType::Int64, true)];
    let set = set_of(Snapshot {
        columns: columns.into(),
        files,
        partitions: vec![(1, Arc::new(Int64Array::from(vec![1, 1, 2])))],
        zones: Some(Box::new(move |column| if column == 0 { vec![within(0, 4), within(5, 9)] } else { Vec::new() })),
        buckets: Vec::new(),
    });
    let mut selection = FileSelection::new(set, |_| Vec::new());
    let symbols = symbols(&selection.draft(&Serial).unwrap());
    let equals =
        |column: usize, value| Expr::compare(Comparison::Equal, Expr::column(&symbols[column]), Expr::literal(value));
    let filters = [equals(0, 7).unwrap(), equals(1, 1).unwrap()];
    let columns: Vec<_> = symbols.iter().cloned().enumerate().collect();
    assert!(selection.need(&[(&columns[..], &filters[..])], &Serial).unwrap());
    assert_eq!(lines(&selection.table().unwrap()).unwrap(), ["n INTEGER|day BIGINT", "7|1"]);
}

#[test]
fn the_output_of_a_spark_stream_is_what_its_log_lists() {
    let folder = Folder::new();
    let rows = |pattern: &str| lines(&Format::Parquet.read(&[folder.path(pattern)], Options::new())?);
    let batch = |name: &str, files: &[&str]| {
        let line = |file| {
            format!("\n{{\"path\":\"hdfs://old/k=1/out/{file}\",\"size\":1,\"isDir\":false,\"action\":\"add\"}}")
        };
        folder.put(&format!("t/_spark_metadata/{name}"), "v1".to_owned() + &files.iter().map(line).collect::<String>());
    };
    folder.put("t/day=a b/1.parquet", number(1));
    folder.put("t/day=a b/retried.parquet", number(9));
    folder.put("t/day=c%2Fd/2.parquet", number(2));
    batch("8", &["day=a%20b/retried.parquet"]);
    batch("9.compact", &["day=a%20b/1.parquet"]);
    batch("10", &["day=c%252Fd/2.parquet"]);
    for pattern in ["t", "", "t/**/*.parquet", "t/*/*.parquet", "t/*"] {
        assert_eq!(rows(pattern).unwrap()[1..], ["1|a b", "2|c/d"], "{pattern}");
    }
    assert_eq!(rows("t/day=a b").unwrap()[1..], ["1|a b"]);
    batch("12", &["day=e/lost.parquet"]);
    assert_fails(rows("t"), &["_spark_metadata", "batch 11"]);
    batch("11", &[]);
    assert_fails(rows("t"), &["lost.parquet"]);
}

#[test]
fn delta_and_iceberg_tables_are_refused_by_name() {
    let folder = Folder::new();
    folder.put("a/delta/_delta_log/00000000000000000000.json", r#"{"add": 1}"#);
    folder.put("a/delta/day=1/1.parquet", number(1));
    folder.put("b/iceberg/metadata/v1.metadata.json", "{}");
    folder.put("b/iceberg/data/1.parquet", number(1));
    let read = |pattern: &str| Format::Parquet.read(&[folder.path(pattern)], Options::new());
    for pattern in ["a", "a/delta", "a/delta/day=1", "a/delta/*/*.parquet", "a/**/*.parquet"] {
        assert_fails(read(pattern), &["Delta"]);
    }
    for pattern in ["b/iceberg", "b/iceberg/data", "b/iceberg/data/*.parquet"] {
        assert_fails(read(pattern), &["Iceberg"]);
    }
    assert!(read("a/delta/day=1/1.parquet").is_ok() && open(&folder.path("a/delta/_delta_log/*.json")).is_ok());
}
