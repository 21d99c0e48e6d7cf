//! Morsels give the same rows however many there are, in whatever order they are opened and paused.

use std::sync::Arc;
use std::task::Waker;

use arrow::array::*;
use arrow::datatypes::Int32Type;
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{WriterProperties, WriterVersion};
use querna_expr::{Batch, Column};
use querna_files::DiskOutput;
use querna_source::{Morsels, Options, ScanRequest, Serial, Source};
use querna_storage::Format;

use crate::support::*;

fn scan(table: &Arc<dyn Source>, threads: usize) -> Arc<dyn Morsels> {
    let columns = symbols(table).into_iter().enumerate().collect();
    let request = ScanRequest {
        columns,
        filters: Vec::new(),
        limit: None,
        weighted: false,
        usage: None,
        batch_rows: 5000,
        threads,
    };
    table.clone().scan(request).unwrap()
}

/// Eight threads open the morsels in a shuffled order. Each opens all of its own before it reads any, and then takes a
/// span from each in turn.
fn read_shuffled(morsels: &Arc<dyn Morsels>, columns: usize, random: &mut Random) -> Vec<Batch> {
    let mut order: Vec<_> = (0..morsels.count()).collect();
    order.sort_by_cached_key(|_| random.next());
    let read = |own: &[usize]| {
        let mut open: Vec<_> = own.iter().map(|&morsel| (morsel, morsels.clone().open(morsel).unwrap())).collect();
        let mut batches = Vec::new();
        while !open.is_empty() {
            open.retain_mut(|(morsel, cursor)| {
                let Some(span) = cursor.advance().unwrap() else { return false };
                let columns = (0..columns).map(|column| cursor.read(column, None).unwrap());
                batches.push((*morsel, Batch::new(columns.collect(), span.rows)));
                true
            });
        }
        batches
    };
    let mut batches: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = order.chunks(order.len().div_ceil(8)).map(|own| scope.spawn(move || read(own))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    batches.sort_by_key(|(morsel, _)| *morsel);
    batches.into_iter().map(|(_, batch)| batch).collect()
}

fn assert_same(found: &[Batch], expected: &RecordBatch) {
    for (number, values) in Batch::import(expected).unwrap().columns.iter().enumerate() {
        assert!(column(found, number) == values.to_array().unwrap(), "{}", expected.schema().field(number).name());
    }
}

fn rows(count: i32) -> RecordBatch {
    let list = |row: i32| (row % 11 > 0).then(|| (0..row % 4).map(move |item| Some((row + item) % 500)));
    let columns: [(&str, ArrayRef); 5] = [
        ("n", Arc::new(Int32Array::from_iter((0..count).map(|row| (row % 7 > 0).then_some(row))))),
        ("word", Arc::new(StringArray::from_iter_values((0..count).map(|row| format!("w{}", row % 90))))),
        ("text", Arc::new(StringArray::from_iter_values((0..count).map(|row| format!("row \"{row}\"\nof many"))))),
        ("flag", Arc::new(BooleanArray::from_iter((0..count).map(|row| Some(row % 3 == 0))))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>((0..count).map(list)))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn parts_of_a_row_group_give_its_rows() {
    let (folder, rows) = (Folder::new(), rows(70_000));
    let settings = [
        (WriterVersion::PARQUET_1_0, Compression::SNAPPY, 3000),
        (WriterVersion::PARQUET_2_0, Compression::SNAPPY, 3000),
        (WriterVersion::PARQUET_1_0, Compression::LZ4, 20_000),
        (WriterVersion::PARQUET_1_0, Compression::UNCOMPRESSED, usize::MAX),
    ];
    for (seed, (version, compression, page_rows)) in (0..).zip(settings) {
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_compression(compression)
            .set_offset_index_disabled(seed > 0)
            .set_dictionary_page_size_limit(20_000)
            .set_data_page_size_limit(1 << 30)
            .set_data_page_row_count_limit(page_rows);
        let table = open(&folder.put(&format!("{seed}.parquet"), parquet_bytes(&rows, properties.build()))).unwrap();
        let morsels = scan(&table, 64);
        assert_eq!(morsels.count(), 5);
        assert_same(&read_shuffled(&morsels, rows.num_columns(), &mut Random(seed)), &rows);
        assert_holds(&table, &rows, &mut Random(seed));
    }
}

#[test]
fn groups_are_cut_where_they_are_last_or_few_or_long() {
    let numbers = |count| RecordBatch::try_from_iter([("n", Arc::new(Int32Array::from(vec![1; count])) as ArrayRef)]);
    let (folder, rows) = (Folder::new(), numbers(1 << 19).unwrap());
    for (group_rows, threads, expected) in [(1 << 16, 1, 8), (1 << 16, 2, 11), (1 << 16, 64, 32), (1 << 19, 1, 4)] {
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
        let table = open(&folder.put(&format!("{expected}.parquet"), parquet_bytes(&rows, properties))).unwrap();
        assert_eq!(scan(&table, threads).count(), expected, "{group_rows} rows on {threads} threads");
    }
}

#[test]
fn parts_share_one_dictionary() {
    let (folder, rows) = (Folder::new(), rows(40_000).project(&[1]).unwrap());
    let table = open(&folder.put("t.parquet", parquet_bytes(&rows, WriterProperties::new()))).unwrap();
    let (morsels, entries) = (scan(&table, 8), |batch: &Batch| batch.columns[0].values().clone());
    let batches = drain(&morsels, 1).unwrap();
    assert!(morsels.count() > 1 && matches!(batches[0].columns[0], Column::Dictionary { .. }));
    assert!(batches.iter().all(|batch| Arc::ptr_eq(&entries(batch), &entries(&batches[0]))));
}

#[test]
fn a_part_does_not_decompress_the_pages_before_it() {
    let (folder, rows) = (Folder::new(), rows(40_000).project(&[2, 3]).unwrap());
    let properties = WriterProperties::builder()
        .set_compression(Compression::GZIP(Default::default()))
        .set_dictionary_enabled(false)
        .set_offset_index_disabled(true)
        .set_data_page_row_count_limit(4000);
    let mut bytes = parquet_bytes(&rows, properties.build());
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes.clone())).unwrap();
    for chunk in metadata.row_group(0).columns() {
        let first_page = &mut bytes[chunk.data_page_offset() as usize..];
        let gzip_mark = first_page.windows(2).position(|pair| pair == [0x1F, 0x8B]).unwrap();
        first_page[gzip_mark] = 0;
    }
    let morsels = scan(&open(&folder.put("t.parquet", bytes)).unwrap(), 8);
    for column in 0..2 {
        let [first, second] = [0, 1].map(|morsel| {
            let mut cursor = morsels.clone().open(morsel).unwrap();
            cursor.advance().unwrap();
            cursor.read(column, None)
        });
        assert_fails(first, &["row group 0"]);
        let expected = Column::import(&rows.column(column).slice(1 << 14, 5000)).unwrap();
        assert!(second.unwrap().to_array().unwrap() == expected.to_array().unwrap());
    }
}

#[test]
fn morsels_of_text_need_no_order() {
    let (folder, rows) = (Folder::new(), rows(3000).project(&[1, 2]).unwrap());
    let long = Arc::new(StringArray::from_iter_values((0..1300).map(|row| format!("r{row}").repeat(2000))));
    let long_rows = RecordBatch::try_from_iter([("text", long as ArrayRef)]).unwrap();
    let small_morsels = Options::new().with("buffer_size", 700);
    let cases = [
        ("t.csv", &rows, small_morsels.clone()),
        ("t.csv.gz", &rows, small_morsels),
        ("t.json.zst", &long_rows, Options::new()),
    ];
    for (seed, (name, rows, options)) in (0..).zip(cases) {
        let (path, format) = (folder.path(name), Format::from_path(name).unwrap());
        let schema = rows.schema_ref().fields().iter().map(|field| querna_expr::types::internal_field(field));
        let schema = Arc::new(arrow::datatypes::Schema::new(schema.collect::<Vec<_>>()));
        let mut sink = format.write(&DiskOutput::new(&path), schema, Options::new()).unwrap();
        sink.write(Batch::import(rows).unwrap(), &Serial).unwrap();
        sink.finish(&Serial).unwrap();

        let morsels = scan(&format.read(&[path], options).unwrap(), 8);
        assert!(morsels.count() > 2, "{name}");
        assert!(morsels.poll(morsels.count() - 1, Waker::noop()).is_ready());
        assert_same(&read_shuffled(&morsels, rows.num_columns(), &mut Random(seed)), rows);
    }
}
