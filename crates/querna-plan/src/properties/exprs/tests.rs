//! What is claimed about an expression holds of the values that it gives.

use std::collections::HashMap;

use arrow::datatypes::TimeUnit;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use querna_expr::{Comparison, Expr, Scalar, Symbol, Type};
use querna_source::ColumnStatistics;

/// A recipe for an expression. Some do not type, and are skipped.
#[derive(Clone, Debug)]
enum Recipe {
    /// A column of this type, whose range is these distances around the value that it holds.
    Column(Type, Option<i128>, (i128, i128)),
    Literal(i64),
    Call(&'static str, Vec<Recipe>),
    Cast(Box<Recipe>, Type, bool),
    Choice(Box<[Recipe; 2]>, bool),
}

fn number_type() -> impl Strategy<Value = Type> + Clone {
    use Type::*;
    proptest::sample::select(vec![
        Int8,
        UInt8,
        Int32,
        Int64,
        Type::Decimal(4, 1),
        Type::Decimal(12, 2),
        Type::Decimal(30, 3),
    ])
}

fn recipe() -> impl Strategy<Value = Recipe> {
    let slack = || (0..3_i128, 0..3_i128);
    let column = (number_type(), proptest::option::weighted(0.9, -128..256_i128), slack());
    let column = column.prop_map(|(data_type, value, slack)| Recipe::Column(data_type, value, slack));
    let part =
        proptest::sample::select(&["year", "quarter", "month", "week", "day", "dayofweek", "dayofyear", "hour"][..]);
    let date_part = (part, -400..400_i128, -2..3_i128, any::<bool>()).prop_map(|(part, year, offset, is_date)| {
        let day = (year * 146_097).div_euclid(400) + offset;
        let timestamp = (Type::Timestamp(TimeUnit::Microsecond, None), day * 86_400_000_000 + offset);
        let (data_type, value) = if is_date { (Type::Date, day) } else { timestamp };
        Recipe::Call(part, vec![Recipe::Column(data_type, Some(value), (0, 0))])
    });
    prop_oneof![3 => column, 1 => (-9..10_i64).prop_map(Recipe::Literal), 1 => date_part].prop_recursive(
        3,
        12,
        2,
        |inner| {
            let pair = [inner.clone(), inner.clone()];
            let (unary, binary) = (
                proptest::sample::select(&["-", "abs"][..]),
                proptest::sample::select(&["+", "-", "*", "%", "//"][..]),
            );
            prop_oneof![
                (unary, inner.clone()).prop_map(|(name, arg)| Recipe::Call(name, vec![arg])),
                (binary, pair.clone()).prop_map(|(name, args)| Recipe::Call(name, args.into())),
                (inner, number_type(), any::<bool>()).prop_map(|(arg, to, lenient)| Recipe::Cast(
                    arg.into(),
                    to,
                    lenient
                )),
                (pair, any::<bool>()).prop_map(|(args, by_null)| Recipe::Choice(args.into(), by_null)),
            ]
        },
    )
}

/// One row, and what is known about its columns.
#[derive(Default)]
struct Row {
    values: HashMap<Symbol, Scalar>,
    statistics: HashMap<Symbol, ColumnStatistics>,
}

impl Row {
    fn expr(&mut self, recipe: &Recipe) -> Option<Expr> {
        match recipe {
            Recipe::Column(data_type, value, (below, above)) => {
                let (symbol, middle) = (Symbol::new("x", data_type.clone()), value.unwrap_or(0));
                let scalar =
                    value.map_or(Some(Scalar::null(data_type)), |it| Scalar::from_stored_integer(data_type, it))?;
                let range = Some(middle - below..=middle + above);
                let known = ColumnStatistics { range, never_null: value.is_some(), ..ColumnStatistics::default() };
                self.values.insert(symbol.clone(), scalar);
                self.statistics.insert(symbol.clone(), known);
                Some(Expr::column(&symbol))
            }
            Recipe::Literal(value) => Some(Expr::literal(*value)),
            Recipe::Call(name, args) => {
                Expr::call(name, args.iter().map(|arg| self.expr(arg)).collect::<Option<_>>()?).ok()
            }
            Recipe::Cast(arg, to, true) => self.expr(arg)?.try_cast(to).ok(),
            Recipe::Cast(arg, to, false) => self.expr(arg)?.cast(to).ok(),
            Recipe::Choice(args, by_null) => {
                let (a, b) = (self.expr(&args[0])?, self.expr(&args[1])?);
                if *by_null {
                    return Expr::coalesce(vec![a, b]).ok();
                }
                Expr::case(vec![(Expr::compare(Comparison::Less, a.clone(), b.clone()).ok()?, a)], Some(b)).ok()
            }
        }
    }

    /// What is claimed about the expression, and its value.
    fn evaluate(&mut self, recipe: &Recipe) -> Option<(ColumnStatistics, Scalar)> {
        let mut expr = self.expr(recipe)?;
        let claimed = super::statistics(&expr, &|symbol| self.statistics.get(symbol));
        expr.replace(&mut |node| Some(Expr::literal(self.values[node.as_column()?].clone())));
        Some((claimed, expr.evaluate_constant().ok()?))
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn values_are_as_claimed(recipe in recipe()) {
        if let Some((claimed, value)) = Row::default().evaluate(&recipe) {
            prop_assert!(!(claimed.never_null && value.is_null()));
            if let Some((range, value)) = claimed.range.zip(value.stored_integer()) {
                prop_assert!(range.contains(&value), "{value} is outside {range:?}");
            }
        }
    }
}

#[test]
fn bounds_are_tight() {
    let range = |recipe| Row::default().evaluate(&recipe).and_then(|(claimed, _)| claimed.range);
    // 1992-01-01 to 1998-12-31.
    let dates = Recipe::Column(Type::Date, Some(8035), (0, 2556));
    assert_eq!(range(Recipe::Call("year", vec![dates])), Some(1992..=1998));
    let small = || Recipe::Column(Type::Int32, Some(0), (2, 5));
    assert_eq!(range(Recipe::Call("-", vec![small(), small()])), Some(-7..=7));
    assert_eq!(range(Recipe::Cast(small().into(), Type::Decimal(12, 2), false)), Some(-200..=500));
}
