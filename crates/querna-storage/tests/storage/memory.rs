//! Tables in memory, and ranges.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::concat_batches;
use arrow::datatypes::Int8Type;
use querna_expr::{Batch, Column};
use querna_source::Source;
use querna_storage::{Edit, MemoryTable, range};

use crate::support::*;

/// The same rows through each door.
fn tables(batch: &RecordBatch) -> [Arc<dyn Source>; 3] {
    let foreign: Arc<dyn Source> = Arc::new(MemoryTable::from_arrow(&batch.schema(), [batch.clone()]).unwrap());
    let (schema, parts) = (foreign.schema(), batches(&foreign).unwrap());
    let loaded = MemoryTable::load(schema.clone(), parts.clone(), &Backwards).unwrap();
    [foreign, Arc::new(MemoryTable::from_batches(schema, parts)), Arc::new(loaded)]
}

#[test]
fn every_door_gives_the_rows_back() {
    for seed in 0..10 {
        let random = &mut Random(seed);
        let batch = mixed_batch(random, [0, 1, 1500][seed.min(2) as usize]);
        tables(&batch).iter().for_each(|table| assert_holds(table, &batch, random));
    }
}

#[test]
fn statistics_are_certain() {
    for seed in 0..10 {
        let batch = mixed_batch(&mut Random(seed), 300);
        for table in tables(&batch) {
            let all = batches(&table).unwrap();
            for index in (0..batch.num_columns()).filter(|&index| !batch.column(index).data_type().is_nested()) {
                let (values, statistics) = (column(&all, index), table.statistics(index));
                let scalars: Vec<_> = (0..values.len()).map(|row| querna_expr::Scalar::at(&values, row)).collect();
                let integers = || scalars.iter().filter_map(|value| value.stored_integer());
                assert_eq!(statistics.range, integers().min().zip(integers().max()).map(|(min, max)| min..=max));
                assert_eq!(statistics.never_null, values.null_count() == 0);
                let texts = arrow::compute::cast(&values, &arrow::datatypes::DataType::Utf8View).unwrap();
                let distinct = texts.as_string_view().iter().collect::<std::collections::HashSet<_>>().len();
                assert!(!statistics.unique || distinct == 300);
                if batch.schema().field(index).name() != "blob" {
                    assert_eq!(statistics.distinct, Some(distinct as f64));
                }
            }
        }
    }
}

#[test]
fn a_load_codes_repeating_text_and_finds_keys() {
    let (rows, random) = (70_000i64, &mut Random(0));
    let words = (0..rows)
        .map(|row| (row % 100 > 0).then(|| format!("word {}", random.below(if row < 40_000 { 200 } else { 2000 }))));
    let batch = RecordBatch::try_from_iter([
        ("word", Arc::new(StringArray::from_iter(words)) as ArrayRef),
        ("name", Arc::new(StringArray::from_iter_values((0..rows).map(|row| format!("name {row}"))))),
        ("shuffled", Arc::new(Int64Array::from_iter_values((0..rows).map(|row| row * 7919 % rows - 5)))),
        ("sparse", Arc::new(Int64Array::from_iter_values((0..rows).map(|row| row << 40)))),
        ("twice", Arc::new(Int64Array::from_iter_values((0..rows).map(|row| row.min(rows - 2))))),
    ]);
    let batch = batch.unwrap();
    let [_, _, table] = tables(&batch);
    assert_holds(&table, &batch, random);
    let dictionary = table.statistics(0).dictionary.unwrap();
    assert_eq!((dictionary.len(), dictionary.null_count()), (2001, 1));
    assert!(batches(&table).unwrap().iter().all(|batch| Arc::ptr_eq(batch.columns[0].values(), &dictionary)));
    assert!(table.statistics(1).dictionary.is_none() && table.statistics(1).distinct == Some(rows as f64));
    assert_eq!([2, 3, 4].map(|column| table.statistics(column).unique), [true, true, false]);

    let sample = [table.sample(&[1, 3]).unwrap().unwrap()];
    let (names, keys) = (column(&sample, 0), column(&sample, 1));
    let keys = keys.as_primitive::<arrow::datatypes::Int64Type>().values();
    assert!(keys.len() == 1024 && keys[0] >> 40 < 1000 && keys[1023] >> 40 > 69_000);
    assert!(names.as_string_view().iter().zip(keys).all(|(name, key)| name == Some(&format!("name {}", key >> 40))));
}

#[test]
fn arrow_batches_are_not_copied_and_dictionaries_last() {
    let numbers = Int64Array::from_iter_values(0..1200);
    let kinds: DictionaryArray<Int8Type> = (0..1200).map(|row| [Some("a"), None, Some("b")][row % 3]).collect();
    let batch = RecordBatch::try_from_iter([("n", Arc::new(numbers.clone()) as ArrayRef), ("kind", Arc::new(kinds))]);
    let batch = batch.unwrap();
    for table in tables(&batch) {
        assert_holds(&table, &batch, &mut Random(0));
    }
    let read = batches(&tables(&batch)[0]).unwrap();
    let first = read[0].columns[0].values().as_primitive::<arrow::datatypes::Int64Type>();
    assert_eq!(first.values().as_ptr(), numbers.values().as_ptr());
    assert!(
        matches!(&read[2].columns[1], Column::Dictionary { entries, .. } if Arc::ptr_eq(entries, read[0].columns[1].values()))
    );
}

#[test]
fn every_type_can_be_inserted_updated_and_deleted() {
    let random = &mut Random(5);
    let (old, new) = (mixed_batch(random, 1020), mixed_batch(random, 9));
    let schema = tables(&old)[0].schema();
    let first = Arc::new(MemoryTable::load(schema, vec![Batch::import(&old).unwrap()], &Backwards).unwrap());
    let ids = |ids: std::ops::Range<i64>| Column::Flat(Arc::new(Int64Array::from_iter_values(ids)));
    let mut values = Batch::import(&new).unwrap();
    values.columns.push(ids(500..509));
    let edits = [
        Edit::Insert((0..9).map(|row| Batch::import(&new.slice(row, 1)).unwrap()).collect()),
        Edit::Update { columns: (0..new.num_columns()).collect(), rows: vec![values] },
        Edit::Delete(vec![Batch::new(vec![ids(0..400)], 400)]),
        Edit::Delete(vec![Batch::new(vec![ids(400..403)], 3)]),
    ];
    let edit = |table: Arc<MemoryTable>, edit| Arc::new(table.edited(edit, &table, &Backwards).unwrap().unwrap());
    let last = edits.into_iter().fold(first.clone(), edit);
    let fields =
        old.schema().fields().iter().map(|field| field.as_ref().clone().with_nullable(true)).collect::<Vec<_>>();
    let parts = [&old.slice(403, 97), &new, &old.slice(509, 511), &new];
    let expected = concat_batches(&Arc::new(arrow::datatypes::Schema::new(fields)), parts).unwrap();
    assert_holds(&(last as _), &expected, random);
    assert_holds(&(first as _), &old, random);
}

#[test]
fn ranges_count_without_overflow() {
    let values = |start, stop, step| lines(&range(start, stop, step).unwrap()).unwrap()[1..].join(" ");
    assert_eq!(values(0, 7, 3), "0 3 6");
    assert_eq!(values(3, -3, -2), "3 1 -1");
    assert_eq!((values(3, 3, 1), values(3, 3, -1), values(3, 0, 1)), (String::new(), String::new(), String::new()));
    assert_eq!(values(i64::MIN, i64::MAX, i64::MAX), "-9223372036854775808 -1 9223372036854775806");
    assert_eq!(range(10, 0, -4).unwrap().statistics(0).range, Some(2..=10));
    assert_fails(range(0, 1, 0), &["step"]);
    let many = RecordBatch::try_from_iter([("range", Arc::new(Int64Array::from_iter_values(0..140_000)) as ArrayRef)]);
    assert_holds(&range(0, 140_000, 1).unwrap(), &many.unwrap(), &mut Random(0));
}

#[test]
fn a_decimal_beyond_its_digits_is_an_error_unless_it_is_null() {
    let read = |valid: bool| {
        let values = Decimal128Array::new(vec![125, i128::MAX].into(), Some(vec![true, valid].into()));
        let values = Arc::new(values.with_precision_and_scale(5, 2).unwrap()) as ArrayRef;
        let batch = RecordBatch::try_from_iter([("price", values)]).unwrap();
        lines(&(Arc::new(MemoryTable::from_arrow(&batch.schema(), [batch]).unwrap()) as _))
    };
    assert_eq!(read(false).unwrap()[1..], ["1.25", "NULL"]);
    assert_fails(read(true), &["too large"]);
}
