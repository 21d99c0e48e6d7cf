//! Skipping parts of tables by their statistics.

use std::sync::Arc;

use arrow::array::*;
use parquet::file::properties::WriterProperties;
use querna_expr::{Batch, Comparison, Expr, Op, Predicate, Scalar, Symbol};
use querna_source::Source;
use querna_storage::{Edit, MemoryTable};

use crate::support::*;

fn random_filter(random: &mut Random, symbols: &[Symbol], all: &[Batch], depth: usize) -> Expr {
    use Comparison::*;
    let index = random.below(symbols.len());
    let (tested, values) = (Expr::column(&symbols[index]), column(all, index));
    let value = |random: &mut Random| Scalar::at(&values, random.below(values.len()));
    let comparison = random.pick(&[Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual, Distinct, NotDistinct]);
    match random.below(if depth == 0 { 4 } else { 7 }) {
        0 => Expr::boolean(Op::Compare(comparison), vec![tested, Expr::literal(value(random))]),
        1 => Expr::boolean(Op::Compare(comparison), vec![Expr::literal(value(random)), tested]),
        2 => Expr::boolean(Op::InList([value(random), value(random)].into()), vec![tested]),
        3 => Expr::boolean(Op::IsNull, vec![tested]),
        4 => Expr::boolean(Op::Not, vec![random_filter(random, symbols, all, depth - 1)]),
        kind => {
            let terms = (0..2).map(|_| random_filter(random, symbols, all, depth - 1)).collect();
            Expr::boolean(if kind == 5 { Op::And } else { Op::Or }, terms)
        }
    }
}

/// Checks that no matching row is left out, and gives the share of all rows that was.
fn pruned_share(table: &Arc<dyn Source>, columns: usize, random: &mut Random, filters: usize) -> f64 {
    let (symbols, all) = (&symbols(table)[..columns], batches(table).unwrap());
    let mut read = 0;
    for _ in 0..filters {
        let filter = random_filter(random, symbols, &all, 2);
        let mut predicate = Predicate::new(&filter, symbols).unwrap();
        let mut matches = |batches: &[Batch]| {
            batches.iter().map(|batch| predicate.test(batch).unwrap().count_set_bits()).sum::<usize>()
        };
        let kept = drain(&start(table, symbols, vec![filter.clone()], 100).unwrap(), columns).unwrap();
        assert_eq!(matches(&kept), matches(&all), "{filter}");
        read += kept.iter().map(|batch| batch.rows).sum::<usize>();
    }
    1.0 - read as f64 / (filters as f64 * table.estimated_rows())
}

fn odd_floats(random: &mut Random, rows: usize) -> RecordBatch {
    let odd = [f64::NAN, -f64::NAN, 0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, -1.5, 2.5];
    let values = Float64Array::from_iter((0..rows).map(|_| (random.below(9) > 0).then(|| random.pick(&odd))));
    RecordBatch::try_from_iter_with_nullable([("odd", Arc::new(values) as ArrayRef, true)]).unwrap()
}

#[test]
fn row_groups_with_a_match_are_never_pruned() {
    let folder = Folder::new();
    for seed in 0..5 {
        let random = &mut Random(seed);
        let (batch, columns) = if seed == 0 { (odd_floats(random, 60), 1) } else { (mixed_batch(random, 24), 17) };
        let properties =
            WriterProperties::builder().set_max_row_group_row_count(Some(3)).set_statistics_truncate_length(Some(3));
        let table = open(&folder.put("t.parquet", parquet_bytes(&batch, properties.build()))).unwrap();
        assert!(pruned_share(&table, columns, random, 150) > 0.1);
    }
}

#[test]
fn chunks_with_a_match_are_never_pruned() {
    let mut pruned = 0.0;
    for seed in 0..40 {
        let random = &mut Random(seed);
        let make = if seed % 2 == 0 { odd_floats } else { mixed_batch };
        let batch = make(random, 8);
        let schema = MemoryTable::from_arrow(&batch.schema(), []).unwrap().schema();
        let all = Batch::import(&batch).unwrap();
        // The inserted rows give the filters values from outside the loaded ones.
        let table = MemoryTable::load(schema, vec![all.slice(0, 3)], &Backwards).unwrap();
        let padding = all.take(&[3, 4, 5, 6, 7].repeat(205)).unwrap();
        let table: Arc<dyn Source> =
            Arc::new(table.edited(Edit::Insert(vec![padding]), &table, &Backwards).unwrap().unwrap());
        pruned += pruned_share(&table, batch.num_columns().min(17), random, 12);
    }
    assert!(pruned > 0.0);
}

#[test]
fn a_range_reads_only_its_parts() {
    let numbers = Int32Array::from_iter_values(0..100_000);
    let (batch, folder) = (RecordBatch::try_from_iter([("n", Arc::new(numbers) as ArrayRef)]).unwrap(), Folder::new());
    let properties =
        WriterProperties::builder().set_dictionary_enabled(false).set_max_row_group_row_count(Some(10_000));
    let file = open(&folder.put("t.parquet", parquet_bytes(&batch, properties.build()))).unwrap();
    let loaded = Arc::new(MemoryTable::load(file.schema(), batches(&file).unwrap(), &Backwards).unwrap());
    let counters = [file, loaded].map(|table| {
        let symbols = symbols(&table);
        let wide = Expr::column(&symbols[0]).cast(&arrow::datatypes::DataType::Int64).unwrap();
        let filter = Expr::boolean(Op::Compare(Comparison::Less), vec![wide, Expr::literal(20_000)]);
        start(&table, &symbols, vec![filter], 100).unwrap().counters()
    });
    assert_eq!(counters[0], [("row groups read", 2), ("row groups pruned", 8)]);
    assert_eq!(counters[1], [("chunks read", 1), ("chunks pruned", 3)]);
}
