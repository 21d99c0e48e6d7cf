//! Seeded data, and a small stand-in for the engine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Int32Type, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use querna_expr::{Batch, Column, Expr, Symbol};
use querna_source::{Morsels, Options, Result, ScanRequest, Source, Workers};
use querna_storage::Format;

pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        mixed ^ mixed >> 29
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() >> 1) as usize % limit
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

/// Runs tasks last first, as if on three threads.
pub struct Backwards;

impl Workers for Backwards {
    fn threads(&self) -> usize {
        3
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        (0..tasks).rev().try_for_each(task)
    }
}

/// Columns of many types, each with its own share of NULLs, number of values and length of runs.
pub fn mixed_batch(random: &mut Random, rows: usize) -> RecordBatch {
    type Make = fn(Vec<Option<i64>>) -> ArrayRef;
    fn each<A: Array + FromIterator<Option<T>> + 'static, T>(seeds: Vec<Option<i64>>, value: fn(i64) -> T) -> ArrayRef {
        Arc::new(seeds.into_iter().map(|seed| seed.map(value)).collect::<A>())
    }
    fn decimal(seeds: Vec<Option<i64>>, precision: u8) -> ArrayRef {
        let values = seeds.into_iter().map(|seed| Some(i128::from(seed?).pow(3) * 7919 % 10i128.pow(precision.into())));
        Arc::new(Decimal128Array::from_iter(values).with_precision_and_scale(precision, 2).unwrap())
    }
    let makers: [(&str, Make); 19] = [
        ("flag", |seeds| each::<BooleanArray, _>(seeds, |seed| seed % 3 == 0)),
        ("tiny", |seeds| each::<Int8Array, _>(seeds, |seed| seed as i8)),
        ("short", |seeds| each::<UInt16Array, _>(seeds, |seed| seed as u16)),
        ("int", |seeds| each::<Int32Array, _>(seeds, |seed| seed as i32)),
        ("unsigned", |seeds| each::<UInt32Array, _>(seeds, |seed| seed as u32)),
        ("long", |seeds| each::<Int64Array, _>(seeds, |seed| seed * 1001)),
        ("wide", |seeds| each::<UInt64Array, _>(seeds, |seed| (seed as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15))),
        ("float", |seeds| each::<Float32Array, _>(seeds, |seed| seed as f32 / 4.0)),
        ("double", |seeds| each::<Float64Array, _>(seeds, |seed| seed as f64 / 7.0)),
        ("day", |seeds| each::<Date32Array, _>(seeds, |seed| seed as i32 % 20_000)),
        ("instant", |seeds| {
            let micros = each::<Int64Array, _>(seeds, |seed| seed * 1_000_003);
            cast(&micros, &DataType::Timestamp(TimeUnit::Microsecond, None)).unwrap()
        }),
        ("cents", |seeds| decimal(seeds, 7)),
        ("money", |seeds| decimal(seeds, 15)),
        ("huge", |seeds| decimal(seeds, 25)),
        ("word", |seeds| each::<StringArray, _>(seeds, |seed| format!("w{seed}"))),
        ("prose", |seeds| {
            each::<StringArray, _>(seeds, |seed| format!("{seed} é").repeat(seed.rem_euclid(23) as usize))
        }),
        ("blob", |seeds| each::<BinaryArray, _>(seeds, |seed| seed.to_be_bytes().repeat(seed.rem_euclid(3) as usize))),
        ("words", |seeds| {
            let mut lists = ListBuilder::new(StringViewBuilder::new());
            for seed in seeds {
                let word = |item: i64| {
                    (item % 4 != 1).then(|| format!("{:é<1$}", item % 9, (item % 17).unsigned_abs() as usize))
                };
                lists.append_option(seed.map(|seed| (0..seed.rem_euclid(5)).map(move |item| word(seed / 7 + item))));
            }
            Arc::new(lists.finish())
        }),
        ("list", |seeds| {
            let lists = seeds.into_iter().map(|seed| Some(vec![Some(seed? as i32); seed?.rem_euclid(3) as usize]));
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))
        }),
    ];
    let columns = makers.map(|(name, make)| {
        let (null_percent, distinct) = (random.pick(&[0, 0, 0, 2, 50, 100]), random.pick(&[1, 2, 7, 300, 1_000_000]));
        let (run, mut seed) = (random.pick(&[1, 1, 20]), None);
        let seeds = (0..rows).map(|row| {
            if row == 0 || random.below(run) == 0 {
                seed = (random.below(100) >= null_percent).then(|| random.below(distinct) as i64 - distinct as i64 / 3);
            }
            seed
        });
        let array = make(seeds.collect());
        (name, array, null_percent > 0 || random.below(2) == 0)
    });
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

pub fn symbols(table: &Arc<dyn Source>) -> Vec<Symbol> {
    table.schema().fields().iter().map(|field| Symbol::of(field)).collect()
}

pub fn start(
    table: &Arc<dyn Source>,
    symbols: &[Symbol],
    filters: Vec<Expr>,
    batch_rows: usize,
) -> Result<Arc<dyn Morsels>> {
    let columns = symbols.iter().cloned().enumerate().collect();
    table.clone().scan(ScanRequest {
        columns,
        filters,
        limit: None,
        weighted: false,
        usage: None,
        batch_rows,
        threads: 2,
    })
}

/// Every span of every morsel. The morsels are opened last first.
pub fn drain(morsels: &Arc<dyn Morsels>, columns: usize) -> Result<Vec<Batch>> {
    let mut all = Vec::new();
    for morsel in (0..morsels.count()).rev() {
        let (mut cursor, mut batches) = (morsels.clone().open(morsel)?, Vec::new());
        while let Some(span) = cursor.advance()? {
            let read = (0..columns).map(|column| cursor.read(column, None));
            batches.push(Batch::new(read.collect::<Result<_>>()?, span.rows));
        }
        all.splice(..0, batches);
    }
    Ok(all)
}

pub fn batches(table: &Arc<dyn Source>) -> Result<Vec<Batch>> {
    drain(&start(table, &symbols(table), Vec::new(), 500)?, table.schema().fields().len())
}

pub fn column(batches: &[Batch], column: usize) -> ArrayRef {
    let arrays: Vec<_> = batches.iter().map(|batch| batch.columns[column].to_array().unwrap()).collect();
    concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>()).unwrap()
}

/// Reads a random choice of the columns and rows of each span, and compares them with `expected`.
pub fn assert_holds(table: &Arc<dyn Source>, expected: &RecordBatch, random: &mut Random) {
    let expected = Batch::import(expected).unwrap();
    let batch_rows = random.pick(&[37, 256, 8192]).max(expected.rows / 100);
    let (morsels, mut first) = (start(table, &symbols(table), Vec::new(), batch_rows).unwrap(), 0);
    for morsel in 0..morsels.count() {
        let mut cursor = morsels.clone().open(morsel).unwrap();
        while let Some(span) = cursor.advance().unwrap() {
            assert!((1..=batch_rows).contains(&span.rows));
            for (column, expected) in expected.columns.iter().enumerate() {
                let Some(percent) = random.pick(&[None, Some(0), Some(3), Some(60), Some(100), Some(100)]) else {
                    continue;
                };
                let rows: Vec<_> = (0..span.rows as u32).filter(|_| random.below(100) < percent).collect();
                let found = cursor.read(column, (percent < 100).then_some(&rows)).unwrap().to_array().unwrap();
                let expected = expected.slice(first, span.rows).take(&rows).unwrap().to_array().unwrap();
                assert_eq!(&found, &expected, "{} from row {first}", table.schema().field(column).name());
                found.to_data().validate_full().unwrap();
            }
            first += span.rows;
        }
    }
    assert_eq!(first, expected.rows);
}

/// The names and types, and then each row, with `|` between the columns.
pub fn lines(table: &Arc<dyn Source>) -> Result<Vec<String>> {
    let schema = table.schema();
    let head = schema
        .fields()
        .iter()
        .map(|field| format!("{} {}", field.name(), querna_expr::types::sql_name(field.data_type())));
    let mut lines = vec![head.collect::<Vec<_>>().join("|")];
    let options = FormatOptions::new().with_null("NULL");
    for batch in batches(table)? {
        let arrays = batch.columns.iter().map(Column::export).collect::<Result<Vec<_>, _>>()?;
        let formatters: Vec<_> = arrays.iter().map(|array| ArrayFormatter::try_new(array, &options).unwrap()).collect();
        let cells = |row| formatters.iter().map(|formatter| formatter.value(row).to_string()).collect::<Vec<_>>();
        lines.extend((0..batch.rows).map(|row| cells(row).join("|")));
    }
    Ok(lines)
}

/// A folder that is removed at the end of a test.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn names(&self) -> Vec<String> {
        std::fs::read_dir(self.0.path())
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect()
    }
}

/// A file as the `parquet` crate writes it.
pub fn parquet_bytes(batch: &RecordBatch, properties: WriterProperties) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

pub fn parquet<const N: usize>(columns: [(&str, ArrayRef); N]) -> Vec<u8> {
    parquet_bytes(&RecordBatch::try_from_iter(columns).unwrap(), WriterProperties::new())
}

/// A Parquet file with one row of the column `n`.
pub fn number(value: i32) -> Vec<u8> {
    parquet([("n", Arc::new(Int32Array::from(vec![value])))])
}

pub fn open(path: &Path) -> Result<Arc<dyn Source>> {
    Format::from_path(path).unwrap().read(&[path], Options::new())
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, parts: &[&str]) {
    let message = result.err().expect("an error").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in: {message}");
}
