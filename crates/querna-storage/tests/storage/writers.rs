//! Writing files.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::IntervalMonthDayNano;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::file::metadata::ParquetMetaDataReader;
use querna_expr::Batch;
use querna_files::DiskOutput;
use querna_source::{Options, Result, Sink, Source};
use querna_storage::{Format, MemoryTable};

use crate::support::*;

pub fn begin(path: &Path, batch: &RecordBatch, options: Options) -> Result<Box<dyn Sink>> {
    let schema = MemoryTable::from_arrow(&batch.schema(), [])?.schema();
    let mut sink = Format::from_path(path).unwrap().write(&DiskOutput::new(path), schema, options)?;
    for start in (0..batch.num_rows()).step_by(700) {
        sink.write(Batch::import(&batch.slice(start, 700.min(batch.num_rows() - start)))?, &Backwards)?;
    }
    Ok(sink)
}

pub fn write(path: &Path, batch: &RecordBatch, options: Options) -> Result<()> {
    begin(path, batch, options)?.finish(&Backwards)
}

fn one_column(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("value", Arc::new(array) as ArrayRef)]).unwrap()
}

#[test]
fn parquet_and_arrow_keep_every_type() {
    let (folder, random) = (Folder::new(), &mut Random(1));
    for (rows, compression) in [(0, "uncompressed"), (1500, "zstd"), (1500, "lz4")] {
        let (batch, options) = (mixed_batch(random, rows), Options::new().with("compression", compression));
        for (name, options) in [("t.parquet", options.clone().with("row_group_size", 400)), ("t.arrow", options)] {
            write(&folder.path(name), &batch, options).unwrap();
            assert_holds(&open(&folder.path(name)).unwrap(), &batch, random);
        }
        if rows > 0 {
            let mut reader =
                ParquetRecordBatchReader::try_new(File::open(folder.path("t.parquet")).unwrap(), rows).unwrap();
            assert_eq!(reader.next().unwrap().unwrap().columns(), batch.columns());
        }
    }
}

#[test]
fn an_arrow_stream_with_a_dictionary_is_read() {
    let kinds: DictionaryArray<arrow::datatypes::Int8Type> = [Some("a"), None, Some("b")].into_iter().collect();
    let (batch, folder) = (one_column(kinds), Folder::new());
    let mut stream = arrow::ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut file = arrow::ipc::writer::FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    for _ in 0..2 {
        stream.write(&batch).and(file.write(&batch)).unwrap();
    }
    for bytes in [stream.into_inner().unwrap(), file.into_inner().unwrap()] {
        let table = open(&folder.put("t.arrow", bytes)).unwrap();
        assert_eq!(lines(&table).unwrap()[1..], ["a", "NULL", "b", "a", "NULL", "b"]);
        assert_eq!(
            drain(&start(&table, &[], Vec::new(), 2).unwrap(), 0)
                .unwrap()
                .iter()
                .map(|batch| batch.rows)
                .sum::<usize>(),
            6
        );
    }
}

#[test]
fn a_nested_dictionary_may_differ_from_batch_to_batch() {
    let texts = (0..70_000).map(|row| if row < 66_000 { "early" } else { "late" });
    let kinds: ArrayRef = Arc::new(DictionaryArray::<arrow::datatypes::Int32Type>::from_iter(texts));
    let (batch, folder) = (one_column(StructArray::try_from(vec![("kind", kinds)]).unwrap()), Folder::new());
    write(&folder.path("t.arrow"), &batch, Options::new()).unwrap();
    let read = column(&batches(&open(&folder.path("t.arrow")).unwrap()).unwrap(), 0);
    let kinds = read.as_struct().column(0).as_string::<i32>();
    assert_eq!([kinds.value(65_999), kinds.value(66_000)], ["early", "late"]);
}

#[test]
fn parquet_intervals_keep_their_months() {
    let (folder, interval) = (Folder::new(), |days| Some(IntervalMonthDayNano::new(14, days, 5_000_000)));
    let batch = one_column(IntervalMonthDayNanoArray::from(vec![interval(3), None]));
    write(&folder.path("t.parquet"), &batch, Options::new()).unwrap();
    assert_eq!(&column(&batches(&open(&folder.path("t.parquet")).unwrap()).unwrap(), 0), batch.column(0));
    let negative = one_column(IntervalMonthDayNanoArray::from(vec![interval(-3)]));
    assert_fails(write(&folder.path("t.parquet"), &negative, Options::new()), &["t.parquet", "\"value\"", "negative"]);
}

#[test]
fn text_formats_are_spelled_as_duckdb_does() {
    let batch = RecordBatch::try_from_iter([
        ("a,b", Arc::new(StringArray::from(vec![Some("say \"hi\"\n"), Some(""), None])) as ArrayRef),
        ("x", Arc::new(Float64Array::from(vec![Some(1.0), None, Some(0.25)]))),
        ("at", Arc::new(TimestampMicrosecondArray::from(vec![0, 1_500_000, 86_400_000_000]))),
    ]);
    let (batch, folder) = (batch.unwrap(), Folder::new());
    let written = |name, options| {
        write(&folder.path(name), &batch, options).unwrap();
        fs::read_to_string(folder.path(name)).unwrap()
    };
    let csv = "\"a,b\",x,at\n\"say \"\"hi\"\"\n\",1.0,1970-01-01 00:00:00\n\"\",,1970-01-01 00:00:01.5\n,0.25,1970-01-02 00:00:00\n";
    assert_eq!(written("t.csv", Options::new()), csv);
    assert!(
        written("t.tsv", Options::new().with("header", false).with("nullstr", "NA"))
            .ends_with("\nNA\t0.25\t1970-01-02 00:00:00\n")
    );
    let json = written("t.json", Options::new());
    assert_eq!(json.lines().next(), Some(r#"{"a,b":"say \"hi\"\n","x":1.0,"at":"1970-01-01 00:00:00"}"#));
    assert_eq!(
        written("t.json", Options::new().with("array", true)),
        format!("[\n{}\n]\n", json.trim().replace("}\n", "},\n"))
    );
}

#[test]
fn parts_of_text_files_stay_in_order() {
    let (batch, folder) = (one_column(Int64Array::from_iter_values(0..100_000)), Folder::new());
    for (name, options) in [("t.csv.gz", Options::new()), ("t.json.zst", Options::new().with("array", true))] {
        write(&folder.path(name), &batch, options).unwrap();
        assert_eq!(&column(&batches(&open(&folder.path(name)).unwrap()).unwrap(), 0), batch.column(0));
    }
}

#[test]
fn a_file_appears_whole_or_not_at_all() {
    let batch = one_column(Int64Array::from(vec![1, 2]));
    for name in ["t.parquet", "t.csv", "t.json", "t.arrow"] {
        let folder = Folder::new();
        let path = folder.put(name, "old");
        let (dropped, finished) =
            (begin(&path, &batch, Options::new()).unwrap(), begin(&path, &batch, Options::new()).unwrap());
        drop(dropped);
        assert_eq!(fs::read(&path).unwrap(), b"old");
        finished.finish(&Backwards).unwrap();
        assert_eq!(lines(&open(&path).unwrap()).unwrap(), ["value BIGINT", "1", "2"]);
        assert_fails(write(&path, &batch, Options::new().with("colour", true)), &["no option colour"]);
        assert_fails(write(&folder.path("missing").join(name), &batch, Options::new()), &["cannot write", name]);
        assert_eq!(folder.names(), [name]);
    }
}

#[cfg(unix)]
#[test]
fn replacing_a_file_keeps_its_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new();
    let (target, link) = (folder.put("target.csv", "old"), folder.path("link.csv"));
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();
    write(&link, &one_column(Int64Array::from(vec![1])), Options::new()).unwrap();
    assert_eq!(fs::read_to_string(&target).unwrap(), "value\n1\n");
    assert!(link.is_symlink() && fs::metadata(&target).unwrap().permissions().mode() & 0o777 == 0o640);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_behind_a_descriptor_is_added_to() {
    use std::os::fd::AsRawFd;
    let (folder, batch) = (Folder::new(), one_column(Int64Array::from(vec![1])));
    let log = File::options().append(true).open(folder.put("log", "earlier\n")).unwrap();
    let mut sink = Format::Csv
        .write(&DiskOutput::new(format!("/dev/fd/{}", log.as_raw_fd())), batch.schema(), Options::new())
        .unwrap();
    sink.write(Batch::import(&batch).unwrap(), &Backwards).unwrap();
    sink.finish(&Backwards).unwrap();
    assert_eq!(fs::read_to_string(folder.path("log")).unwrap(), "earlier\nvalue\n1\n");
}

#[test]
fn only_values_that_repeat_get_a_dictionary() {
    let (folder, random) = (Folder::new(), &mut Random(1));
    let numbers = |value: fn(i64) -> i64| Arc::new(Int64Array::from_iter_values((0..20_000).map(value))) as ArrayRef;
    let texts = (0..20_000).map(|row| (row % 3 > 0).then(|| format!("text number {row}")));
    let columns = [
        numbers(|row| row * 7),
        numbers(|row| row * 7919 % 1500),
        numbers(|row| row / 10),
        Arc::new(StringArray::from_iter(texts)),
    ];
    let batch = RecordBatch::try_from_iter(["a", "b", "c", "d"].into_iter().zip(columns)).unwrap();
    write(&folder.path("t.parquet"), &batch, Options::new()).unwrap();
    assert_holds(&open(&folder.path("t.parquet")).unwrap(), &batch, random);

    let footer = ParquetMetaDataReader::new().parse_and_finish(&File::open(folder.path("t.parquet")).unwrap()).unwrap();
    let has_dictionary = footer.row_group(0).columns().iter().map(|chunk| chunk.dictionary_page_offset().is_some());
    assert_eq!(Vec::from_iter(has_dictionary), [false, true, true, false]);
}
