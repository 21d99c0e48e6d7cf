//! Branches, layouts and sharing.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::*;
use arrow::datatypes::{DataType, Int64Type};
use proptest::prelude::*;
use querna_expr::{Batch, Column, Comparison, Evaluator, Expr, Op, Predicate, Scalar, Symbol};

/// An expression over two BIGINT columns.
#[derive(Clone, Debug)]
enum Tree {
    Column(usize),
    Literal(Option<i64>),
    Divide(Box<[Tree; 2]>),
    Coalesce(Box<[Tree; 2]>),
    Case(Box<(Test, Tree, Tree)>),
}

#[derive(Clone, Debug)]
enum Test {
    Less(Tree, Tree),
    Not(Box<Test>),
    /// OR if the flag is set, and else AND.
    Connect(bool, Box<[Test; 2]>),
}

type Row = [Option<i64>; 2];

impl Tree {
    fn expr(&self, columns: &[Symbol]) -> Expr {
        let both = |pair: &[Tree; 2]| pair.iter().map(|tree| tree.expr(columns)).collect();
        match self {
            Self::Column(position) => Ok(Expr::column(&columns[*position])),
            Self::Literal(value) => Ok(Expr::literal(value.map_or(Scalar::null(DataType::Int64), Scalar::from))),
            Self::Divide(pair) => Expr::call("//", both(pair)),
            Self::Coalesce(pair) => Expr::coalesce(both(pair)),
            Self::Case(case) => {
                Expr::case(vec![(case.0.expr(columns), case.1.expr(columns))], Some(case.2.expr(columns)))
            }
        }
        .unwrap()
    }

    /// The value, unless the row reaches a division by zero.
    fn model(&self, row: Row) -> Option<Option<i64>> {
        match self {
            Self::Column(position) => Some(row[*position]),
            Self::Literal(value) => Some(*value),
            Self::Divide(pair) => {
                pair[0].model(row)?.zip(pair[1].model(row)?).map_or(Some(None), |(a, b)| a.checked_div(b).map(Some))
            }
            Self::Coalesce(pair) => pair[0].model(row)?.map_or_else(|| pair[1].model(row), |value| Some(Some(value))),
            Self::Case(case) => if case.0.model(row)? == Some(true) { &case.1 } else { &case.2 }.model(row),
        }
    }
}

impl Test {
    fn expr(&self, columns: &[Symbol]) -> Expr {
        match self {
            Self::Less(a, b) => Expr::boolean(Op::Compare(Comparison::Less), vec![a.expr(columns), b.expr(columns)]),
            Self::Not(test) => Expr::boolean(Op::Not, vec![test.expr(columns)]),
            Self::Connect(is_or, pair) => Expr::boolean(
                if *is_or { Op::Or } else { Op::And },
                pair.iter().map(|test| test.expr(columns)).collect(),
            ),
        }
    }

    fn model(&self, row: Row) -> Option<Option<bool>> {
        Some(match self {
            Self::Less(a, b) => a.model(row)?.zip(b.model(row)?).map(|(a, b)| a < b),
            Self::Not(test) => test.model(row)?.map(|value| !value),
            Self::Connect(deciding, pair) => match pair[0].model(row)? {
                first if first == Some(*deciding) => first,
                first => pair[1].model(row)?.filter(|second| second == deciding || first.is_some()),
            },
        })
    }
}

fn value() -> impl Strategy<Value = Option<i64>> {
    prop::option::weighted(0.85, -2..4_i64)
}

fn tests(trees: BoxedStrategy<Tree>) -> impl Strategy<Value = Test> {
    (trees.clone(), trees).prop_map(|(a, b)| Test::Less(a, b)).prop_recursive(2, 4, 2, |inner| {
        let connect =
            (any::<bool>(), [inner.clone(), inner.clone()]).prop_map(|(is_or, pair)| Test::Connect(is_or, pair.into()));
        prop_oneof![1 => inner.prop_map(|test| Test::Not(test.into())), 3 => connect]
    })
}

fn trees() -> BoxedStrategy<Tree> {
    let leaves = prop_oneof![2 => (0..2_usize).prop_map(Tree::Column), 1 => value().prop_map(Tree::Literal)];
    let branches = |inner: BoxedStrategy<Tree>| {
        prop_oneof![
            [inner.clone(), inner.clone()].prop_map(|pair| Tree::Divide(pair.into())),
            [inner.clone(), inner.clone()].prop_map(|pair| Tree::Coalesce(pair.into())),
            (tests(inner.clone()), inner.clone(), inner).prop_map(|case| Tree::Case(case.into())),
        ]
    };
    leaves.prop_recursive(3, 12, 2, branches).boxed()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, ..crate::config() })]

    /// Rows that would fail are left out, but their values stay among the entries and reach the branches not taken.
    #[test]
    fn only_the_branch_that_a_row_takes_counts(tree in trees(), test in tests(trees()), rows in prop::collection::vec([value(), value()], 0..90), coded: [bool; 2]) {
        let rows: Vec<_> = rows.into_iter().filter(|&row| tree.model(row).is_some() && test.model(row).is_some()).collect();
        let entries: ArrayRef = Arc::new(Int64Array::from_iter((-2..4).map(Some).chain([None])));
        let columns = [0, 1].map(|position| {
            let codes = rows.iter().map(|row| row[position].map_or(6, |value| (value + 2) as u32)).collect();
            let column = Column::Dictionary { codes, entries: entries.clone() };
            if coded[position] { column } else { Column::Flat(column.to_array().unwrap()) }
        });
        let (batch, symbols) = (Batch::new(columns.into(), rows.len()), ["a", "b"].map(|name| Symbol::new(name, DataType::Int64)));
        let mut evaluator = Evaluator::new(&[tree.expr(&symbols), test.expr(&symbols)], &symbols)?;
        let mut predicate = Predicate::new(&test.expr(&symbols), &symbols)?;
        // The second round meets what the first has remembered.
        for _ in 0..2 {
            let results = evaluator.evaluate(&batch)?;
            let (values, truths) = (results[0].to_array()?, results[1].to_array()?);
            prop_assert!(values.as_primitive::<Int64Type>().iter().eq(rows.iter().flat_map(|&row| tree.model(row))));
            prop_assert!(truths.as_boolean().iter().eq(rows.iter().flat_map(|&row| test.model(row))));
            prop_assert!(predicate.test(&batch)?.iter().eq(rows.iter().map(|&row| test.model(row) == Some(Some(true)))));
        }
    }
}

/// The identity, and a count of the rows that it has been given.
fn counted(symbol: &Symbol) -> (Expr, Arc<AtomicUsize>) {
    let count = Arc::new(AtomicUsize::new(0));
    let seen = count.clone();
    let body = move |args: &[ArrayRef], rows| {
        seen.fetch_add(rows, Ordering::Relaxed);
        Ok(args[0].clone())
    };
    (Expr::custom("counted", vec![Expr::column(symbol)], DataType::Int64, body), count)
}

#[test]
fn a_shared_subexpression_runs_once() {
    let input = [Symbol::new("x", DataType::Int64)];
    let (shared, count) = counted(&input[0]);
    let exprs = [Expr::call("+", vec![shared.clone(), shared.clone()]).unwrap(), shared];
    let batch = Batch::new(vec![Column::Flat(Arc::new(Int64Array::from_iter_values(0..10)))], 10);
    Evaluator::new(&exprs, &input).unwrap().evaluate(&batch).unwrap();
    assert_eq!(count.load(Ordering::Relaxed), 10);
}

#[test]
fn a_dictionary_is_computed_once_when_enough_rows_have_come() {
    let input = [Symbol::new("x", DataType::Int64)];
    let (expr, count) = counted(&input[0]);
    let column =
        Column::Dictionary { codes: (0..40).collect(), entries: Arc::new(Int64Array::from_iter_values(0..100)) };
    let (mut evaluator, batch) = (Evaluator::new(&[expr], &input).unwrap(), Batch::new(vec![column], 40));
    let results: Vec<_> = (0..5).map(|_| evaluator.evaluate(&batch).unwrap().remove(0)).collect();
    assert_eq!(count.load(Ordering::Relaxed), 40 + 40 + 100);
    assert!(matches!(results[2], Column::Dictionary { .. }) && Arc::ptr_eq(results[2].values(), results[4].values()));
}
