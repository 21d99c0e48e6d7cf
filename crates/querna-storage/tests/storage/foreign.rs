//! Parquet and Arrow files as other programs write them. Those in `data/` come from its scripts.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::Decimal128Array;
use parquet::data_type::ByteArrayType;
use parquet::file::properties::WriterProperties;
use querna_expr::{Expr, Scalar, Type};
use querna_source::{Result, ScanRequest, Source};

use crate::support::*;

fn data(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

/// The type of one column and then its values, as SQL spells them.
fn spelled(table: &Arc<dyn Source>, name: &str) -> Result<Vec<String>> {
    let position = table.schema().index_of(name)?;
    let symbol = querna_expr::Symbol::of(table.schema().field(position));
    let (data_type, columns) = (symbol.data_type().clone(), vec![(position, symbol)]);
    let request = ScanRequest {
        columns,
        filters: Vec::new(),
        limit: None,
        weighted: false,
        usage: None,
        batch_rows: 2,
        threads: 1,
    };
    let values = column(&drain(&table.clone().scan(request)?, 1)?, 0);
    assert_eq!(*values.data_type(), data_type.physical());
    let text = |row| {
        let value = Expr::literal(Scalar::typed(&values, row, &data_type)).cast(Type::Text)?.evaluate_constant()?;
        Ok(value.as_str().unwrap_or("NULL").to_owned())
    };
    std::iter::once(Ok(data_type.to_string())).chain((0..values.len()).map(text)).collect()
}

#[test]
fn sparks_old_calendar_gives_the_dates_and_instants_that_were_written() {
    let days = ["0001-01-02", "1000-01-01", "1582-10-04", "1582-10-16", "1850-07-01", "1890-07-01", "2024-07-01"];
    for stored in ["int96", "timestamp_micros", "timestamp_millis"] {
        let table = open(&data(&format!("spark_legacy_{stored}.parquet"))).unwrap();
        let values = |name| spelled(&table, name).unwrap().split_off(1);
        assert_eq!(values("day"), days);
        assert_eq!(values("days"), days.map(|day| format!("[{day}]")));
        assert_eq!(values("instant"), days.map(|day| format!("{day} 03:00:00+00")), "{stored}");
        assert_eq!(values("local"), days.map(|day| format!("{day} 00:00:00")));
        // The statistics are of the stored days.
        assert_eq!(table.statistics(0).range, None);
    }
}

#[test]
fn sparks_intervals_are_intervals() {
    let table = open(&data("spark_intervals.parquet")).unwrap();
    assert_eq!(spelled(&table, "wait").unwrap(), ["INTERVAL", "26:00:00.5"]);
    assert_eq!(spelled(&table, "term").unwrap(), ["INTERVAL", "-1 year -2 months"]);
    assert_eq!(spelled(&table, "terms").unwrap()[1], "[{'n': 7, 'term': 3 months}]");
    assert!(table.schema().field(3).data_type().to_string().contains("Duration"));
}

#[test]
fn polars_integers_of_128_bits_are_hugeints() {
    for name in ["polars.parquet", "polars.arrow", "polars.arrows"] {
        let (table, large) = (open(&data(name)).unwrap(), (1i128 << 100).to_string());
        assert_eq!(spelled(&table, "signed").unwrap(), ["HUGEINT", &large, "-2", "NULL"], "{name}");
        assert_eq!(spelled(&table, "unsigned").unwrap(), ["UHUGEINT", &large, "2", "NULL"], "{name}");
        assert_eq!(spelled(&table, "nested").unwrap(), ["HUGEINT[]", "[-1, 256]", "[]", "NULL"], "{name}");
        assert_eq!(spelled(&table, "wait").unwrap()[..2], ["INTERVAL", "00:00:00.001"]);
        assert_eq!(spelled(&table, "beyond").unwrap()[1], (1u128 << 127).to_string(), "{name}");
    }
}

#[test]
fn feather_1_and_arrow_from_before_0_15_are_read() {
    let expected = [
        "n SMALLINT|flag BOOLEAN|text VARCHAR|kind VARCHAR|day DATE|at TIMESTAMP_MS|clock TIME",
        "1|true|é|b|2024-01-31|2024-01-31T12:00:00|01:02:03",
        "NULL|false|NULL|NULL|NULL|NULL|NULL",
        "-3|NULL|three|a|1969-12-31|NULL|NULL",
    ];
    for name in ["version_1.feather", "old.arrow", "old.arrows"] {
        assert_eq!(lines(&open(&data(name)).unwrap()).unwrap(), expected, "{name}");
    }
}

#[test]
fn a_damaged_feather_file_gives_rows_or_an_error() {
    let (folder, bytes) = (Folder::new(), std::fs::read(data("version_1.feather")).unwrap());
    for (position, byte) in (4..bytes.len()).flat_map(|position| [(position, 0x7F), (position, 0xFF)]) {
        let damaged = [&bytes[..position], &[byte], &bytes[position + 1..]].concat();
        if let Err(error) = open(&folder.put("a.feather", damaged)).and_then(|table| batches(&table)) {
            assert!(error.to_string().contains("a.feather"), "{error}");
        }
    }
}

#[test]
fn a_big_endian_stream_is_refused_by_name() {
    // A message whose schema has nothing but its byte order: the root, and then each table after its list of slots.
    let words: [u16; 24] = [16, 0, 10, 12, 8, 10, 4, 0, 12, 0, 16, 0, 4, 1, 6, 8, 4, 0, 8, 0, 1, 0, 0, 0];
    let stream = [&[0xFF; 4][..], &48u32.to_le_bytes(), &words.map(u16::to_le_bytes).concat()].concat();
    assert_fails(open(&Folder::new().put("a.arrows", stream)), &["big-endian"]);
}

#[test]
fn pages_are_held_to_their_checksums() {
    let (folder, bytes) = (Folder::new(), std::fs::read(data("checksums.parquet")).unwrap());
    assert_eq!(lines(&open(&data("checksums.parquet")).unwrap()).unwrap()[1], "1234.5|[6789.5]");
    for (name, value) in [("flat", 1234.5f64), ("nested", 6789.5)] {
        let mut damaged = bytes.clone();
        damaged[memchr::memmem::find(&bytes, &value.to_le_bytes()).unwrap()] ^= 1;
        assert_fails(spelled(&open(&folder.put("a.parquet", damaged)).unwrap(), name), &[name, "checksum"]);
    }
}

#[test]
fn decimal_statistics_of_early_writers_are_not_used() {
    let prices = Decimal128Array::from(vec![-5, 300]).with_precision_and_scale(25, 2).unwrap();
    let batch = arrow::array::RecordBatch::try_from_iter([("price", Arc::new(prices) as _)]).unwrap();
    for (writer, range) in [
        ("parquet-cpp version 1.5.1-SNAPSHOT", None),
        ("parquet-cpp-arrow version 3.0.0", None),
        ("parquet-cpp-arrow version 4.0.0", Some(-5..=300)),
        ("parquet-mr version 1.10.1 (build a89df8f)", Some(-5..=300)),
    ] {
        let (folder, properties) = (Folder::new(), WriterProperties::builder().set_created_by(writer.into()).build());
        let table = open(&folder.put("a.parquet", parquet_bytes(&batch, properties))).unwrap();
        assert_eq!(table.statistics(0).range, range, "{writer}");
    }
}

#[test]
fn enums_are_text() {
    let schema = "message m { required binary suit (ENUM); required group inner { required binary suit (ENUM); } }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut file = parquet::file::writer::SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    while let Some(mut column) = group.next_column().unwrap() {
        column.typed::<ByteArrayType>().write_batch(&["SPADES".into()], None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    let folder = Folder::new();
    let rows = lines(&open(&folder.put("t.parquet", file.into_inner().unwrap())).unwrap()).unwrap();
    assert_eq!(rows, ["suit VARCHAR|inner STRUCT(suit VARCHAR)", "SPADES|{suit: SPADES}"]);
}
