//! Arithmetic, comparisons and the calendar, against scalar code.

use std::cmp::Ordering;

use arrow::array::*;
use arrow::datatypes::{DataType, Int64Type};
use chrono::Datelike;
use proptest::prelude::*;
use querna_expr::{Column, Comparison, Expr, Scalar, Type, types};

use crate::{run, sliced};

type Holds = fn(Ordering) -> bool;
type Operator = fn(i128, i128) -> Option<i128>;
type Part = fn(chrono::NaiveDate) -> i64;

const COMPARISONS: [(Comparison, Holds); 6] = [
    (Comparison::Equal, Ordering::is_eq),
    (Comparison::NotEqual, Ordering::is_ne),
    (Comparison::Less, Ordering::is_lt),
    (Comparison::LessOrEqual, Ordering::is_le),
    (Comparison::Greater, Ordering::is_gt),
    (Comparison::GreaterOrEqual, Ordering::is_ge),
];

fn integers() -> impl Strategy<Value = i64> {
    prop_oneof![200 => -50..50_i64, 1 => any::<i64>(), 1 => Just(i64::MIN), 1 => Just(i64::MAX), 1 => Just(1 << 32)]
}

fn column<T: Strategy>(values: T) -> impl Strategy<Value = Vec<Option<T::Value>>> {
    prop::collection::vec(prop::option::weighted(0.9, values), 2..150)
}

fn booleans(array: &ArrayRef) -> Vec<Option<bool>> {
    array.as_boolean().iter().collect()
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn arithmetic_is_exact_or_an_error(rows in column((integers(), integers()))) {
        let operators: [(&str, Operator); 5] =
            [("+", i128::checked_add), ("-", i128::checked_sub), ("*", i128::checked_mul), ("//", i128::checked_div), ("%", i128::checked_rem)];
        for (name, model) in operators {
            let a = sliced::<Int64Array, _>(rows.iter().map(|row| row.map(|(a, _)| a)));
            // Values that would fail lie beside the NULLs of `a`.
            let b = sliced::<Int64Array, _>(rows.iter().map(|row| Some(row.map_or(0, |(_, b)| b))));
            let exact = |(a, b): (i64, i64)| i64::try_from(model(a.into(), b.into())?).ok();
            let expected: Option<Vec<_>> = rows.iter().map(|row| row.map_or(Some(None), |row| exact(row).map(Some))).collect();
            let found = run([a, b], |args| Expr::call(name, args.into())).ok();
            prop_assert_eq!(found.map(|found| found.as_primitive::<Int64Type>().iter().collect()), expected);
        }
    }

    #[test]
    fn a_comparison_with_a_finer_constant_keeps_its_meaning(values in column(-3..4_i8), tenths in -35..35_i128) {
        let constant = Scalar::from_stored_integer(types::decimal(2, 1), tenths).unwrap();
        for (comparison, model) in COMPARISONS {
            let found = run([sliced::<Int8Array, _>(values.clone())], |[x]| Expr::compare(comparison.mirrored(), Expr::literal(constant.clone()), x))?;
            let expected: Vec<_> = values.iter().map(|&x| Some(model((i128::from(x?) * 10).cmp(&tenths)))).collect();
            prop_assert_eq!(booleans(&found), expected);
        }
    }

    #[test]
    fn two_bounds_are_one_range(values in column(integers()), low in integers(), high in integers()) {
        for ((first, first_model), (second, second_model)) in COMPARISONS.into_iter().zip(COMPARISONS.into_iter().rev()) {
            let both = |[x]: [Expr; 1]| {
                Ok(Expr::all([Expr::compare(first, x.clone(), Expr::literal(low))?, Expr::compare(second, x, Expr::literal(high))?]))
            };
            let expected: Vec<_> = values.iter().map(|&x| Some(first_model(x?.cmp(&low)) && second_model(x?.cmp(&high)))).collect();
            prop_assert_eq!(booleans(&run([sliced::<Int64Array, _>(values.clone())], both)?), expected);
        }
    }

    #[test]
    fn floats_have_one_nan_and_one_zero(ranks in column((0..7_usize, 0..7_usize))) {
        let floats = [(f64::NEG_INFINITY, 0), (-0.0, 1), (0.0, 1), (5e-324, 2), (f64::INFINITY, 3), (f64::NAN, 4), (-f64::NAN, 4)];
        for (comparison, model) in COMPARISONS {
            let side = |pick: fn((usize, usize)) -> usize| sliced::<Float64Array, _>(ranks.iter().map(|&row| Some(floats[pick(row?)].0)));
            let found = run([side(|row| row.0), side(|row| row.1)], |[a, b]| Expr::compare(comparison, a, b))?;
            let expected: Vec<_> = ranks.iter().map(|row| row.map(|(a, b)| model(floats[a].1.cmp(&floats[b].1)))).collect();
            prop_assert_eq!(booleans(&found), expected);
        }
    }

    #[test]
    fn in_lists_of_any_length_are_three_valued(values in column(-50..50_i32), list in prop::collection::vec(prop::option::weighted(0.98, -50..50_i32), 1..64)) {
        for data_type in [DataType::Int8, DataType::Int32, DataType::Int64, DataType::Float64, DataType::Utf8View] {
            let item = |item: &Option<i32>| item.map_or(Expr::literal(Scalar::null(&data_type)), Expr::literal).cast(&data_type);
            let found = run([sliced::<Int32Array, _>(values.clone())], |[x]| Expr::in_list(x.cast(&data_type)?, list.iter().map(item).collect::<Result<_, _>>()?))?;
            let expected = values.iter().map(|x| x.and(if list.contains(x) { Some(true) } else { (!list.contains(&None)).then_some(false) }));
            prop_assert_eq!(booleans(&found), Vec::from_iter(expected));
        }
    }

    #[test]
    fn the_calendar_agrees_with_chrono(days in column(prop_oneof![-30_000..30_000, -90_000_000..90_000_000])) {
        let dates = sliced::<Date32Array, _>(days.clone());
        let parts: [(&str, Part); 6] = [
            ("year", |date| date.year().into()),
            ("month", |date| date.month().into()),
            ("day", |date| date.day().into()),
            ("dayofyear", |date| date.ordinal().into()),
            ("week", |date| date.iso_week().week().into()),
            ("isodow", |date| date.weekday().number_from_monday().into()),
        ];
        for (name, model) in parts {
            let expected = Int64Array::from_iter(days.iter().map(|&day| chrono::NaiveDate::from_epoch_days(day?).map(model)));
            let found = run([dates.clone()], |args| Expr::call(name, args.into()))?;
            prop_assert_eq!(found.as_primitive(), &expected);
        }
        prop_assert_eq!(&through_text(&dates)?, dates.values());
    }

    #[test]
    fn numbers_survive_text(floats in column(any::<f64>()), decimals in column(1 - 10_i128.pow(38)..10_i128.pow(38))) {
        for column in [sliced::<Float64Array, _>(floats), sliced::<Decimal128Array, _>(decimals)] {
            prop_assert_eq!(&through_text(&column)?, column.values());
        }
    }
}

fn through_text(column: &Column) -> querna_expr::Result<ArrayRef> {
    run([column.clone()], |[x]| x.cast(DataType::Utf8View)?.cast(column.data_type()))
}

#[test]
fn a_column_is_not_cast_for_a_constant() {
    let column = Expr::column(&querna_expr::Symbol::new("x", types::decimal(15, 2)));
    let shown = |constant| Expr::compare(Comparison::Less, column.clone(), constant).unwrap().to_string();
    assert_eq!(shown(Expr::literal(24_i64)), "x < 24.00");
    assert_eq!(shown(Expr::literal(Scalar::from_stored_integer(types::decimal(4, 3), -5).unwrap())), "x <= -0.01");
}

proptest! {
    #![proptest_config(crate::config())]

    /// The standard library reads digits as the nearest double.
    #[test]
    fn a_decimal_becomes_the_nearest_double(values in prop::collection::vec((any::<i128>(), 1..127_u32), 1..100), scale in 0..=38_i8) {
        let values: Vec<_> = values.into_iter().map(|(bits, shift)| bits >> shift).collect();
        let decimals = Decimal128Array::from(values.clone()).with_precision_and_scale(38, scale).unwrap();
        let doubles = run([Column::Flat(std::sync::Arc::new(decimals))], |[x]| x.cast(Type::Float64)).unwrap();
        let expected: Vec<f64> = values.iter().map(|value| format!("{value}e-{scale}").parse().unwrap()).collect();
        prop_assert_eq!(types::values::<f64>(&doubles), expected);
    }

    #[test]
    fn hugeints_are_exact_or_overflow(a in hugeints(), b in hugeints()) {
        let literal = |value| Expr::literal(Scalar::from_stored_integer(Type::HugeInt, value).unwrap());
        let operators: [(_, Operator); 4] =
            [("+", i128::checked_add), ("-", i128::checked_sub), ("*", i128::checked_mul), ("//", i128::checked_div)];
        for (name, exact) in operators {
            let result = Expr::call(name, vec![literal(a), literal(b)]).unwrap().evaluate_constant();
            prop_assert_eq!(result.ok().and_then(|result| result.stored_integer()), exact(a, b), "{} {} {}", a, name, b);
        }
    }
}

fn hugeints() -> impl Strategy<Value = i128> {
    let any_length = (any::<i128>(), 0..128_u32).prop_map(|(bits, shift)| bits >> shift);
    prop_oneof![any_length, prop::sample::select(vec![i128::MIN, i128::MAX, -1, 0, 1, 1 << 63, -1 << 64])]
}
