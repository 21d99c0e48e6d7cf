//! Our Parquet decoder, against the `parquet` crate's.

use std::fs::File;
use std::sync::Arc;

use arrow::array::*;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::{Compression, Encoding, Type as PhysicalType};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use querna_expr::Column;

use crate::support::*;

#[test]
fn agrees_with_the_general_reader() {
    let folder = Folder::new();
    let codecs = [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::ZSTD(Default::default()),
        Compression::SNAPPY,
        Compression::LZ4_RAW,
        Compression::GZIP(Default::default()),
        Compression::LZ4,
    ];
    for seed in 0..42 {
        let random = &mut Random(seed);
        let rows = random.pick(&[1, 700, 2500]);
        let properties = WriterProperties::builder()
            .set_compression(codecs[seed as usize % codecs.len()])
            .set_writer_version(random.pick(&[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]))
            .set_dictionary_enabled(random.below(4) > 0)
            .set_dictionary_page_size_limit(random.pick(&[600, 1 << 20]))
            .set_statistics_enabled(random.pick(&[EnabledStatistics::None, EnabledStatistics::Page]))
            .set_write_page_header_statistics(true)
            .set_write_batch_size(50)
            .set_data_page_row_count_limit(random.pick(&[150, 20_000]))
            .set_max_row_group_row_count(Some(random.pick(&[1000, 100_000])));
        let batch = mixed_batch(random, rows);
        let leaves = ArrowSchemaConverter::new().convert(&batch.schema()).unwrap();
        let properties = leaves.columns().iter().fold(properties, |properties, leaf| {
            use Encoding::*;
            let encoding = match leaf.physical_type() {
                PhysicalType::BOOLEAN => random.pick(&[PLAIN, RLE]),
                PhysicalType::INT32 | PhysicalType::INT64 => {
                    random.pick(&[PLAIN, DELTA_BINARY_PACKED, BYTE_STREAM_SPLIT])
                }
                PhysicalType::BYTE_ARRAY => random.pick(&[PLAIN, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY]),
                _ => random.pick(&[PLAIN, BYTE_STREAM_SPLIT]),
            };
            properties.set_column_encoding(leaf.path().clone(), encoding)
        });
        let path = folder.put("t.parquet", parquet_bytes(&batch, properties.build()));
        let expected = ParquetRecordBatchReader::try_new(File::open(&path).unwrap(), rows).unwrap().next().unwrap();
        assert_holds(&open(&path).unwrap(), &expected.unwrap(), random);
    }
}

#[test]
fn lists_of_text_have_one_layout_whatever_their_writer_had() {
    fn words<O: OffsetSizeTrait, B: ArrayBuilder + Extend<Option<&'static str>>>(items: B) -> ArrayRef {
        let mut lists = GenericListBuilder::<O, _>::new(items);
        lists.extend([Some(vec![Some("a"), None, Some("longer than twelve bytes")]), None, Some(Vec::new())]);
        Arc::new(lists.finish())
    }
    let small = words::<i32, _>(StringBuilder::new());
    let (large, folder) = (words::<i64, _>(LargeStringBuilder::new()), Folder::new());
    let found = batches(&open(&folder.put("t.parquet", parquet([("small", small), ("large", large)]))).unwrap());
    let (found, expected) = (found.unwrap(), words::<i32, _>(StringViewBuilder::new()));
    assert_eq!([&column(&found, 0), &column(&found, 1)], [&expected; 2]);
}

#[test]
fn repeating_text_keeps_one_dictionary() {
    let texts = StringArray::from_iter((0..2000).map(|row| (row % 5 > 0).then(|| format!("kind {}", row % 3))));
    let (batch, folder) = (RecordBatch::try_from_iter([("kind", Arc::new(texts) as ArrayRef)]).unwrap(), Folder::new());
    let properties = WriterProperties::builder().set_write_batch_size(100).set_data_page_row_count_limit(300);
    let batches = batches(&open(&folder.put("t.parquet", parquet_bytes(&batch, properties.build()))).unwrap()).unwrap();
    let first = batches[0].columns[0].values();
    assert_eq!((first.len(), first.null_count(), batches.len()), (4, 1, 4));
    for batch in &batches {
        assert!(matches!(&batch.columns[0], Column::Dictionary { entries, .. } if Arc::ptr_eq(entries, first)));
    }
}

#[test]
fn pages_that_no_row_needs_are_not_decoded() {
    let texts = StringArray::from_iter_values((0..1000).map(|row| format!("row {row:04}")));
    let (batch, folder) = (RecordBatch::try_from_iter([("text", Arc::new(texts) as ArrayRef)]).unwrap(), Folder::new());
    let properties = WriterProperties::builder().set_dictionary_enabled(false).set_write_batch_size(100);
    let mut bytes = parquet_bytes(&batch, properties.set_data_page_row_count_limit(100).build());
    // The length before this value now reaches beyond its page.
    let position = bytes.windows(8).position(|window| window == b"row 0550").unwrap();
    bytes[position - 1] = 0x7F;
    let table = open(&folder.put("t.parquet", bytes)).unwrap();
    let mut cursor = start(&table, &symbols(&table), Vec::new(), 1000).unwrap().open(0).unwrap();
    cursor.advance().unwrap();
    let found = cursor.read(0, Some(&[499, 600])).unwrap().to_array().unwrap();
    assert_eq!(found.as_string_view(), &StringViewArray::from(vec!["row 0499", "row 0600"]));
    assert_fails(batches(&table), &["t.parquet", "column \"text\" of row group 0"]);
}

#[test]
fn text_must_be_utf8() {
    // The first byte of a character, before a length whose low byte could finish it.
    let long = "x".repeat(0xA9);
    for (dictionary, next) in [(false, "short"), (true, "short"), (false, long.as_str())] {
        let batch = RecordBatch::try_from_iter([("t", Arc::new(StringArray::from(vec!["caf?", next])) as ArrayRef)]);
        let properties = WriterProperties::builder().set_dictionary_enabled(dictionary);
        let mut bytes = parquet_bytes(&batch.unwrap(), properties.build());
        let position = bytes.windows(4).position(|window| window == b"caf?").unwrap();
        bytes[position + 3] = 0xC3;
        let folder = Folder::new();
        assert_fails(batches(&open(&folder.put("t.parquet", &bytes)).unwrap()), &["not valid UTF-8"]);
    }
}

#[test]
fn the_footer_gives_statistics() {
    let random = &mut Random(3);
    let batch = RecordBatch::try_from_iter([
        ("sorted", Arc::new(Int64Array::from_iter_values((0..20_000).map(|row| row / 4 * 10))) as ArrayRef),
        ("drawn", Arc::new(Int64Array::from_iter_values((0..20_000).map(|_| random.below(3000) as i64 * 1000)))),
        ("high", Arc::new(UInt32Array::from_iter((0..20_000).map(|row| (row > 0).then_some(u32::MAX - row % 9))))),
    ]);
    let (properties, folder) = (WriterProperties::builder().set_max_row_group_row_count(Some(2000)), Folder::new());
    let table = open(&folder.put("t.parquet", parquet_bytes(&batch.unwrap(), properties.build()))).unwrap();
    let [sorted, drawn, high] = [0, 1, 2].map(|column| table.statistics(column));
    assert_eq!((sorted.range, sorted.never_null), (Some(0..=49_990), true));
    assert_eq!((high.range, high.never_null), (Some(4_294_967_287..=4_294_967_295), false));
    for (estimate, truth) in [(sorted.distinct, 5000.0), (drawn.distinct, 3000.0), (high.distinct, 9.0)] {
        assert!((estimate.unwrap() / truth - 1.0).abs() < 0.15, "{estimate:?} for {truth}");
    }
}

#[test]
fn values_beyond_their_statistics_are_an_error() {
    let batch =
        RecordBatch::try_from_iter([("n", Arc::new(Int32Array::from(vec![1, 0x0102_0304, 0x0202_0202])) as ArrayRef)]);
    let mut bytes = parquet_bytes(&batch.unwrap(), WriterProperties::new());
    let position = bytes.windows(4).position(|window| window == [4, 3, 2, 1]).unwrap();
    bytes[position + 3] = 0x70;
    let folder = Folder::new();
    assert_fails(batches(&open(&folder.put("t.parquet", bytes)).unwrap()), &["contradict its statistics"]);
}

#[test]
fn old_timestamps_reach_the_year_9999_and_uuids_are_known() {
    use parquet::data_type::{FixedLenByteArrayType, Int96, Int96Type};
    let schema = "message m { required int96 at; required group inner { required int96 at; } required fixed_len_byte_array(16) id (UUID); }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut file = parquet::file::writer::SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for _ in 0..2 {
        // The nanoseconds into the day, and the Julian day.
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int96Type>().write_batch(&[Int96::from(vec![1_000_000, 0, 5_373_484])], None, None).unwrap();
        column.close().unwrap();
    }
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<FixedLenByteArrayType>().write_batch(&[Vec::from_iter(0..16u8).into()], None, None).unwrap();
    column.close().and(group.close()).unwrap();
    let folder = Folder::new();
    let table = open(&folder.put("t.parquet", file.into_inner().unwrap())).unwrap();
    assert_eq!(querna_expr::Type::of(table.schema().field(2)), querna_expr::Type::Uuid);
    let rows = lines(&table).unwrap();
    assert_eq!(rows[1], "9999-12-31T00:00:00.001|{at: 9999-12-31T00:00:00.001}|000102030405060708090a0b0c0d0e0f");
}

/// Old versions of parquet-cpp compressed every page of version 2 and said that they had not.
#[test]
fn old_pages_that_deny_their_compression() {
    let (folder, random) = (Folder::new(), &mut Random(1));
    let values: ArrayRef = Arc::new(Int64Array::from_iter_values((0..1000).map(|row| row % 7)));
    let batch = RecordBatch::try_from_iter([("v", values)]).unwrap();
    let write = |name, codec| {
        let properties = WriterProperties::builder()
            .set_created_by("parquet-cpp version 1.5.1-SNAPSHOT".into())
            .set_writer_version(WriterVersion::PARQUET_2_0)
            .set_dictionary_enabled(false)
            .set_encoding(parquet::basic::Encoding::PLAIN)
            .set_compression(codec);
        let mut bytes = parquet_bytes(&batch, properties.build());
        // In Thrift, the length 0 of the repetition levels and then `is_compressed`.
        let label = bytes.windows(3).position(|fields| fields == [0x15, 0, 0x11]).unwrap() + 2;
        bytes[label] = 0x12;
        open(&folder.put(name, bytes)).unwrap()
    };
    assert_holds(&write("snappy.parquet", Compression::SNAPPY), &batch, random);
    assert_fails(batches(&write("lz4.parquet", Compression::LZ4)), &["parquet-cpp 1", "not supported"]);
}
