//! Versions of a table in memory, against a list of rows.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema};
use querna_expr::{Batch, Column, Scalar};
use querna_source::Source;
use querna_storage::{Edit, MemoryTable};

use crate::support::*;

/// A key, a small number, a float, a category and a long text, each given by the number that it is made from.
type Row = [Option<i64>; 5];

fn array(column: usize, values: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    match column {
        0 | 1 => Arc::new(Int64Array::from_iter(values)),
        2 => Arc::new(Float64Array::from_iter(values.map(|value| Some(value? as f64 / 2.0)))),
        3 => Arc::new(StringViewArray::from_iter(values.map(|value| Some(format!("kind {}", value?))))),
        _ => {
            Arc::new(StringViewArray::from_iter(values.map(|value| Some(format!("a text of some length {}", value?)))))
        }
    }
}

fn batch(rows: &[Row], columns: &[usize], ids: Option<Vec<i64>>) -> Batch {
    let values = columns.iter().map(|&column| array(column, rows.iter().map(|row| row[column])));
    let ids = ids.map(|ids| Arc::new(Int64Array::from(ids)) as ArrayRef);
    Batch::new(values.chain(ids).map(Column::Flat).collect(), rows.len())
}

fn record_batch(rows: &[Row]) -> RecordBatch {
    let column = |column: usize| (format!("c{column}"), array(column, rows.iter().map(|row| row[column])), true);
    RecordBatch::try_from_iter_with_nullable((0..5).map(column)).unwrap()
}

fn random_row(random: &mut Random, key: i64) -> Row {
    let spread = [3, 300, 1 << 40][random.below(3)];
    let mut value = |limit: u64| (random.below(40) > 0).then(|| random.below(limit as _) as i64);
    [Some(key), value(spread), value(1000), value(spread.min(40)), value(1 << 30)]
}

fn loaded(rows: &[Row]) -> Arc<MemoryTable> {
    let all = batch(rows, &[0, 1, 2, 3, 4], None);
    Arc::new(MemoryTable::load(record_batch(&[]).schema(), vec![all], &Backwards).unwrap())
}

fn edited(table: &Arc<MemoryTable>, edit: Edit) -> Arc<MemoryTable> {
    Arc::new(table.edited(edit, table, &Backwards).unwrap().unwrap())
}

fn update(column: usize, id: i64, value: i64) -> Edit {
    Edit::Update { columns: vec![column], rows: vec![batch(&[[Some(value); 5]], &[column], Some(vec![id]))] }
}

fn delete(ids: impl Iterator<Item = i64>) -> Edit {
    let ids: Vec<_> = ids.collect();
    Edit::Delete(vec![batch(&vec![Row::default(); ids.len()], &[], Some(ids))])
}

fn scanned(table: &Arc<MemoryTable>) -> Vec<Batch> {
    batches(&(table.clone() as _)).unwrap()
}

fn assert_statistics_hold(table: &MemoryTable, all: &[Batch]) {
    for index in 0..5 {
        let (values, known) = (column(all, index), table.statistics(index));
        let texts = |values: &ArrayRef| -> Vec<_> {
            let texts = arrow::compute::cast(values, &DataType::Utf8View).unwrap();
            texts.as_string_view().iter().map(|text| text.map(str::to_owned)).collect()
        };
        let distinct: HashSet<_> = texts(&values).into_iter().collect();
        assert!(!known.never_null || values.null_count() == 0);
        assert!(!known.unique || distinct.len() == values.len());
        if let Some(range) = known.range {
            assert!(values.as_primitive::<Int64Type>().iter().flatten().all(|value| range.contains(&value.into())));
        }
        if let Some(dictionary) = known.dictionary {
            let entries: HashSet<_> = texts(&dictionary).into_iter().collect();
            assert!(entries.len() == dictionary.len() && entries.is_superset(&distinct));
        }
        let sample = table.sample(&[index]).unwrap().unwrap().columns[0].to_array().unwrap();
        assert!(texts(&sample).iter().all(|value| distinct.contains(value)));
    }
}

#[test]
fn random_edits_agree_with_a_list_of_rows() {
    for seed in 0..6 {
        let random = &mut Random(seed);
        let first: Vec<_> = (0..1200).map(|key| random_row(random, key)).collect();
        let schema = record_batch(&[]).schema();
        // Small batches make many chunks, and so several segments.
        let mut table = match seed % 3 {
            0 => loaded(&first),
            1 => MemoryTable::from_arrow(&schema, first.chunks(7).map(record_batch)).unwrap().into(),
            _ => edited(&loaded(&[]), Edit::Insert(vec![batch(&first, &[0, 1, 2, 3, 4], None)])),
        };
        let (mut model, mut next_id): (Vec<(i64, Row)>, _) = ((0..).zip(first).collect(), 1200);
        let oldest = (table.clone(), model.iter().map(|&(_, row)| row).collect::<Vec<_>>());
        for _ in 0..20 {
            let count = [1, 2, 30, 400][random.below(4)];
            let (start, reach) = (random.below(model.len()), [count, model.len()][random.below(2)]);
            let places: Vec<_> = (0..count).map(|_| (start + random.below(reach)) % model.len()).collect();
            let ids: Vec<_> = places.iter().map(|&place| model[place].0).collect();
            let first_key = next_id - [0, 0, 900][random.below(3)];
            let rows: Vec<_> = (first_key..).take(count).map(|key| random_row(random, key)).collect();
            let edit = match random.below(3) {
                0 if model.len() > count => {
                    model.retain(|(id, _)| !ids.contains(id));
                    delete(ids.into_iter())
                }
                1 => {
                    let columns = vec![random.below(2), 2 + random.below(3)];
                    for (&place, row) in places.iter().zip(&rows) {
                        columns.iter().for_each(|&column| model[place].1[column] = row[column]);
                    }
                    Edit::Update { rows: vec![batch(&rows, &columns, Some(ids))], columns }
                }
                _ => {
                    model.extend((next_id..).zip(rows.iter().copied()));
                    next_id += count as i64;
                    Edit::Insert(rows.chunks(90).map(|rows| batch(rows, &[0, 1, 2, 3, 4], None)).collect())
                }
            };
            table = edited(&table, edit);
            let (ids, rows): (Vec<_>, Vec<_>) = model.iter().copied().unzip();
            assert_holds(&(table.clone() as _), &record_batch(&rows), random);
            let all = batches(&table.clone().with_row_ids()).unwrap();
            assert_eq!(column(&all, 5).as_primitive::<Int64Type>().values()[..], ids[..]);
            assert_statistics_hold(&table, &all);
        }
        assert_holds(&(oldest.0 as _), &record_batch(&oldest.1), random);
    }
}

#[test]
fn an_edit_shares_what_it_does_not_write_and_keeps_the_encodings() {
    let rows: Vec<Row> = (0..70_000).map(|key| [key, key % 9, key, key % 9, key].map(Some)).collect();
    let old = loaded(&rows);
    let addresses = |table: &Arc<MemoryTable>| -> Vec<_> {
        let floats = |batch: &Batch| batch.columns[2].values().as_primitive::<Float64Type>().values().as_ptr();
        scanned(table).iter().map(floats).collect()
    };
    let new = edited(&edited(&old, update(1, 5, 1000)), update(3, 40_000, 77));
    assert_eq!(addresses(&new), addresses(&old));
    assert_eq!(new.statistics(1).range, Some(0..=1000));
    let dictionary = new.statistics(3).dictionary.unwrap();
    assert!(
        dictionary.len() == 10 && scanned(&new).iter().all(|batch| Arc::ptr_eq(batch.columns[3].values(), &dictionary))
    );

    let (before, after) = (addresses(&new), addresses(&edited(&new, update(2, 69_999, 1))));
    assert!(before[0] == after[0] && before.last() != after.last());

    let inserted = |key| edited(&new, Edit::Insert(vec![batch(&[[Some(key); 5]], &[0, 1, 2, 3, 4], None)]));
    let versions = [inserted(70_000), inserted(69_999), edited(&new, delete(0..1)), edited(&new, update(0, 0, 1))];
    assert_eq!(versions.map(|table| table.statistics(0).unique), [true, false, true, false]);
}

#[test]
fn single_inserts_leave_few_chunks_and_deleted_rows_are_freed() {
    let mut table = loaded(&[]);
    for key in 0..300 {
        table = edited(&table, Edit::Insert(vec![batch(&[[Some(key); 5]], &[0, 1, 2, 3, 4], None)]));
    }
    assert_eq!(scanned(&table).iter().map(|batch| batch.rows).collect::<Vec<_>>(), [256, 32, 8, 4]);
    let full = table.bytes();
    for id in 0..290 {
        table = edited(&table, delete(id..id + 1));
    }
    assert!(table.rows() == 10 && table.bytes() < full / 10, "{} of {full}", table.bytes());
}

#[test]
fn an_edit_is_too_late_only_for_rows_that_have_changed() {
    let seen = loaded(&(0..100).map(|key| [Some(key); 5]).collect::<Vec<_>>());
    // Deleting half of the rows moves the rest.
    let latest = edited(&edited(&edited(&seen, update(1, 70, 0)), delete(0..50)), delete(60..61));
    let applies = |edit| latest.edited(edit, &seen, &Backwards).unwrap().is_some();
    for (id, is_unchanged) in [(3, false), (60, false), (70, false), (50, true), (99, true)] {
        assert_eq!((applies(update(2, id, 0)), applies(delete(id..id + 1))), (is_unchanged, is_unchanged), "{id}");
    }
    let next = Arc::new(latest.edited(update(1, 99, -1), &seen, &Backwards).unwrap().unwrap());
    assert_eq!(Scalar::at(&column(&scanned(&next), 1), 48).stored_integer(), Some(-1));

    let schema = Arc::new(Schema::new(vec![Field::new("only", DataType::Int64, true)]));
    let altered = latest.with_columns(schema, &[Some(1)], &seen).unwrap();
    assert!(altered.edited(delete(99..100), &seen, &Backwards).unwrap().is_none());
    assert_fails(seen.edited(Edit::Insert(vec![batch(&[[None; 5]], &[0], None)]), &seen, &Backwards), &["types"]);
}
