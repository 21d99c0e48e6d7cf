//! Skipping never changes an answer, and costs what the stored chunks cost.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Float64Array, Int64Array};
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use querna_expr::{Batch, Column, Comparison, Expr, Op, Predicate, Scalar, Symbol};
use querna_source::{Morsels, Options, ScanRequest};
use serde_json::json;

use crate::support::*;

fn positions(shape: &[usize]) -> Vec<Vec<usize>> {
    let extend = |starts: Vec<Vec<usize>>, &len: &usize| {
        starts.iter().flat_map(|start| (0..len).map(move |index| [&start[..], &[index]].concat())).collect()
    };
    shape.iter().fold(vec![Vec::new()], extend)
}

fn pick<T: Copy>(random: &mut impl Rng, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}

/// An array in a Zarr store, and the value of each of its cells.
struct Model {
    dimensions: Vec<usize>,
    cells: BTreeMap<Vec<usize>, f64>,
}

impl Model {
    /// Each chunk is absent, stored but all fill, or mixed. The part of an edge chunk outside the array is junk.
    fn write(folder: &Path, dimensions: Vec<usize>, grid: &[usize], random: &mut impl Rng) -> Self {
        let shape: Vec<usize> = dimensions.iter().map(|&dimension| grid[dimension]).collect();
        let chunk: Vec<usize> = shape.iter().map(|_| pick(random, &[1, 2, 2, 2, 3, 7])).collect();
        let fill = pick(random, &[0.0, -0.0, f64::NAN, 2.0]);
        let metadata = json!({
            "zarr_format": 3, "node_type": "array", "shape": shape, "data_type": "float64",
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": format!("0x{:016x}", fill.to_bits()),
            "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
            "dimension_names": dimensions.iter().map(|dimension| format!("d{dimension}")).collect::<Vec<_>>(),
        });
        fs::create_dir(folder).unwrap();
        fs::write(folder.join("zarr.json"), metadata.to_string()).unwrap();

        let mut cells: BTreeMap<_, _> = positions(&shape).into_iter().map(|cell| (cell, fill)).collect();
        let share_stored = pick(random, &[0.0, 0.2, 0.6, 1.0]);
        for position in positions(&shape.iter().zip(&chunk).map(|(len, side)| len.div_ceil(*side)).collect::<Vec<_>>())
        {
            if !random.random_bool(share_stored) {
                continue;
            }
            let (share_data, mut bytes) = (pick(random, &[0.0, 0.3, 1.0]), Vec::new());
            for within in positions(&chunk) {
                let index: Vec<usize> =
                    (0..chunk.len()).map(|axis| position[axis] * chunk[axis] + within[axis]).collect();
                let mut junk = 99.0;
                let cell = cells.get_mut(&index).unwrap_or(&mut junk);
                if random.random_bool(share_data) {
                    *cell = pick(random, &[0.0, -0.0, 1.0, 2.0, 3.0, f64::NAN]);
                }
                bytes.extend(cell.to_le_bytes());
            }
            fs::write(folder.join(position.iter().fold("c".to_owned(), |key, index| format!("{key}.{index}"))), bytes)
                .unwrap();
        }
        Self { dimensions, cells }
    }

    fn at(&self, cell: &[usize]) -> Option<f64> {
        Some(self.cells[&self.dimensions.iter().map(|&dimension| cell[dimension]).collect::<Vec<_>>()])
            .filter(|it| !it.is_nan())
    }
}

/// A store of random arrays, and its table with every cell expanded.
fn random_store(folder: &Path, random: &mut impl Rng) -> Batch {
    let grid: Vec<usize> = (0..random.random_range(1..=3)).map(|_| random.random_range(1..=6)).collect();
    let mut models = Vec::new();
    let mut coordinates = BTreeMap::new();
    for dimension in (0..grid.len()).filter(|_| random.random_bool(0.4)).collect::<Vec<_>>() {
        coordinates
            .insert(dimension, Model::write(&folder.join(format!("d{dimension}")), vec![dimension], &grid, random));
    }
    for number in 0..random.random_range(1..=3) {
        let mut dimensions: Vec<usize> = (0..grid.len()).filter(|_| number == 0 || random.random_bool(0.7)).collect();
        if number > 0 && random.random_bool(0.3) {
            dimensions.reverse();
        }
        models.push(Model::write(&folder.join(format!("a{number}")), dimensions, &grid, random));
    }
    let cells = positions(&grid);
    let values =
        |model: &Model| Column::Flat(Arc::new(cells.iter().map(|cell| model.at(cell)).collect::<Float64Array>()));
    let indices =
        |at: usize| Column::Flat(Arc::new(Int64Array::from_iter_values(cells.iter().map(|cell| cell[at] as i64))));
    let dimensions = (0..grid.len()).map(|at| coordinates.get(&at).map_or_else(|| indices(at), values));
    Batch::new(dimensions.chain(models.iter().map(values)).collect(), cells.len())
}

fn random_filter(symbols: &[Symbol], random: &mut impl Rng) -> Expr {
    use Comparison::*;
    let column = Expr::column(&symbols[random.random_range(0..symbols.len())]);
    let value =
        |number: i64| if column.data_type.is_integer() { Scalar::from(number) } else { Scalar::from(number as f64) };
    let (first, second) = (value(random.random_range(-1..5)), value(random.random_range(0..7)));
    let comparison =
        Op::Compare(pick(random, &[Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual, Distinct]));
    match random.random_range(0..9) {
        0 => Expr::boolean(Op::IsNull, vec![column]),
        1 => Expr::boolean(Op::InList([first, second].into()), vec![column]),
        2 => Expr::boolean(Op::Not, vec![random_filter(symbols, random)]),
        3 => Expr::any([random_filter(symbols, random), random_filter(symbols, random)]),
        4 => Expr::all([random_filter(symbols, random), random_filter(symbols, random)]),
        5 => Expr::boolean(comparison, vec![Expr::literal(first), column]),
        _ => Expr::boolean(comparison, vec![column, Expr::literal(first)]),
    }
}

/// How often each row passes the filters. Every aggregate, grouped or not, follows from this.
fn tally(batches: impl Iterator<Item = Batch>, request: &ScanRequest) -> BTreeMap<String, u64> {
    let symbols: Vec<_> = request.columns.iter().map(|(_, symbol)| symbol.clone()).collect();
    let mut filter = Predicate::new(&Expr::all(request.filters.clone()), &symbols).unwrap();
    let mut counts = BTreeMap::new();
    for batch in batches {
        let passed = filter.test(&batch).unwrap();
        for (row, line) in lines(&batch).into_iter().enumerate().filter(|(row, _)| passed.value(*row)) {
            *counts.entry(line).or_default() += batch.weights.as_ref().map_or(1, |weights| weights[row]);
        }
    }
    counts
}

#[test]
fn skipping_agrees_with_full_expansion() {
    for seed in 0..200 {
        let random = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let folder = tempfile::Builder::new().suffix(".zarr").tempdir().unwrap();
        let expanded = random_store(folder.path(), random);
        let source = open(folder.path(), "", Options::new()).unwrap();
        for _ in 0..10 {
            let mut request = everything(&source);
            request.columns.retain(|_| random.random_bool(0.5));
            let symbols: Vec<_> = request.columns.iter().map(|(_, symbol)| symbol.clone()).collect();
            request.filters =
                (0..random.random_range(0..=symbols.len().min(2))).map(|_| random_filter(&symbols, random)).collect();
            (request.weighted, request.batch_rows) = (random.random_bool(0.7), pick(random, &[1, 3, 8, 1000]));

            let columns = request.columns.iter().map(|(column, _)| expanded.columns[*column].clone()).collect();
            let expected = tally([Batch::new(columns, expanded.rows)].into_iter(), &request);
            let morsels = source.clone().scan(request.clone()).unwrap();
            let scanned = batches(&morsels, symbols.len()).map(Result::unwrap).inspect(|batch| {
                assert!(
                    (1..=request.batch_rows).contains(&batch.rows) && (request.weighted || batch.weights.is_none())
                );
            });
            assert_eq!(tally(scanned, &request), expected, "seed {seed}: {request:?}");
        }
    }
}

/// A scan of `sparse.h5`: 10^12 cells of 0.5, but for three, in four stored chunks of 100 x 100.
fn sparse(columns: &[usize], weighted: bool, filter: impl Fn(&[Expr]) -> Vec<Expr>) -> (Arc<dyn Morsels>, ScanRequest) {
    let source = open(&data("sparse.h5"), "", Options::new()).unwrap();
    let all = everything(&source);
    let filters = filter(&all.columns.iter().map(|(_, symbol)| Expr::column(symbol)).collect::<Vec<_>>());
    let columns = columns.iter().map(|&column| all.columns[column].clone()).collect();
    let request = ScanRequest { columns, filters, limit: None, weighted, usage: None, batch_rows: 8192, threads: 1 };
    (source.scan(request.clone()).unwrap(), request)
}

fn counters(morsels: &Arc<dyn Morsels>) -> Vec<u64> {
    morsels.counters().into_iter().map(|(_, count)| count).collect()
}

#[test]
fn a_trillion_cells_are_a_few_weighted_rows() {
    let (morsels, request) = sparse(&[2], true, |_| Vec::new());
    let counts = tally(batches(&morsels, 1).map(Result::unwrap), &request);
    let expected = [("-1.5", 1), ("0.5", 999_999_999_997), ("2.5", 1), ("8.5", 1)];
    assert_eq!(counts, expected.map(|(value, count)| (value.to_owned(), count)).into());
    assert_eq!(counters(&morsels), [4, 0, 100_000_000 - 3], "a stored chunk of fill is read, and answered as fill");
}

#[test]
fn filters_keep_cells_of_fill_from_being_expanded() {
    let (morsels, request) = sparse(&[0, 1, 2], false, |columns| {
        let half = Scalar::at(&arrow::array::Float32Array::from(vec![0.5]), 0);
        let compare = |comparison, column: &Expr, value| {
            Expr::boolean(Op::Compare(comparison), vec![column.clone(), Expr::literal(value)])
        };
        vec![
            compare(Comparison::NotEqual, &columns[2], half),
            compare(Comparison::GreaterOrEqual, &columns[0], 250.into()),
        ]
    });
    let found: Vec<_> = tally(batches(&morsels, 3).map(Result::unwrap), &request).into_keys().collect();
    assert_eq!(found, ["500000|123456|-1.5", "999999|999999|8.5"]);
    assert_eq!(counters(&morsels)[..2], [3, 20_000]);
}

#[test]
fn the_first_rows_of_a_trillion_come_at_once() {
    let (morsels, _) = sparse(&[0, 1, 2], false, |_| Vec::new());
    assert_eq!(lines(&batches(&morsels, 3).next().unwrap().unwrap())[..2], ["0|0|0.5", "0|1|2.5"]);
    assert_eq!(counters(&morsels)[0], 1);
}
