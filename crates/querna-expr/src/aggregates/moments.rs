//! Variance, covariance and correlation.
//!
//! States hold sums of squared distances from the mean, never sums of squares, which would cancel. They are combined
//! by the formula of Chan, Golub and LeVeque, of which adding one row is a special case.

use bytemuck::{Pod, Zeroable};

use super::{Aggregate, AggregateFunction, AggregateTraits, Entry, Fold, Formula, Mergeable, Primitive, State};
use crate::Result;
use crate::Type::Float64;
use crate::function::{Call, define};

pub(super) const ENTRIES: &[Entry] = &[
    define("var_samp variance", "number", "The sample variance.", |call| bind(call, |of: Spread| of.variance(SAMPLE))),
    define("var_pop", "number", "The population variance.", |call| bind(call, |of: Spread| of.variance(POPULATION))),
    define("stddev_samp stddev", "number", "The sample standard deviation.", |call| {
        bind_in_units(call, |of| of.variance(SAMPLE).map(f64::sqrt))
    }),
    define("stddev_pop", "number", "The population standard deviation.", |call| {
        bind_in_units(call, |of| of.variance(POPULATION).map(f64::sqrt))
    }),
    define("sem", "number", "The standard error of the mean, from the population's deviation.", |call| {
        bind_in_units(call, |of| of.variance(POPULATION).map(|variance| variance.sqrt() / of.count.sqrt()))
    }),
    define("covar_samp", "y, x", "The sample covariance.", |call| bind(call, |of: JointSpread| of.covariance(SAMPLE))),
    define("covar_pop", "y, x", "The population covariance.", |call| {
        bind(call, |of: JointSpread| of.covariance(POPULATION))
    }),
    define("regr_slope", "y, x", "The slope of the line of least squares.", |call| bind(call, JointSpread::slope)),
    define("corr", "y, x", "Pearson's correlation.", |call| bind(call, JointSpread::correlation)),
    define("regr_avgx", "y, x", "The mean of `x` in the rows that have both.", |call| {
        bind(call, |of: JointSpread| of.if_any(of.x.mean))
    }),
    define("regr_avgy", "y, x", "Likewise, that of `y`.", |call| bind(call, |of: JointSpread| of.if_any(of.y.mean))),
    define("regr_sxx", "y, x", "The sum of the squared distances of `x` from that mean.", |call| {
        bind(call, |of: JointSpread| of.if_any(of.x.squares))
    }),
    define("regr_syy", "y, x", "Likewise for `y`.", |call| bind(call, |of: JointSpread| of.if_any(of.y.squares))),
    define("regr_sxy", "y, x", "The sum of the products of the two distances.", |call| {
        bind(call, |of: JointSpread| of.if_any(of.products))
    }),
];

/// The degrees of freedom that estimating the mean takes away.
const SAMPLE: f64 = 1.0;
const POPULATION: f64 = 0.0;

pub(super) fn bind<F: Fold<N>, const N: usize>(call: Call, finish: fn(F) -> Option<f64>) -> Result<Formula> {
    let function = Moment { name: call.name, finish, keeps_units: false };
    Formula::plain(function, call.takes(&[const { Float64 }; N])?, Float64)
}

fn bind_in_units(call: Call, finish: fn(Spread) -> Option<f64>) -> Result<Formula> {
    Formula::plain(Moment { name: call.name, finish, keeps_units: true }, call.takes(&[Float64])?, Float64)
}

struct Moment<F, const N: usize> {
    name: &'static str,
    finish: fn(F) -> Option<f64>,
    keeps_units: bool,
}

impl<F: Fold<N>, const N: usize> AggregateFunction for Moment<F, N> {
    fn name(&self) -> &str {
        self.name
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        Ok(State::Mergeable(Mergeable { handles_no_rows: true, ..Mergeable::fold(call, self.finish) }))
    }

    fn traits(&self) -> AggregateTraits {
        let device_form = match self.name {
            "stddev_samp" => Some(Primitive::Deviation),
            "corr" => Some(Primitive::Correlation),
            _ => None,
        };
        AggregateTraits { keeps_units: self.keeps_units, device_form, ..AggregateTraits::default() }
    }
}

/// How one variable spreads about its mean.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Spread {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
    fn variance(self, lost_freedom: f64) -> Option<f64> {
        (self.count > lost_freedom).then(|| self.squares / (self.count - lost_freedom))
    }
}

impl Fold<1> for Spread {
    type Value = f64;
    const NAME: &str = "spread";
    const EMPTY: Self = Self { count: 0.0, mean: 0.0, squares: 0.0 };

    #[inline(always)]
    fn of_row([value]: [f64; 1], weight: u64) -> Self {
        Self { count: weight as f64, mean: value, squares: 0.0 }
    }

    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        if other.count == 0.0 {
            return;
        }
        let count = self.count + other.count;
        let (share, distance) = (other.count / count, other.mean - self.mean);
        self.squares += other.squares + distance * (self.count * share) * distance;
        self.mean += distance * share;
        self.count = count;
    }

    /// Two passes over the rows, which need no division.
    #[inline(always)]
    fn of_rows([values]: [&[f64]; 1]) -> Self {
        let (count, first) = (values.len() as f64, values[0]);
        // Measuring from the first value makes the mean of equal values exact.
        let mean = first + sum_of(values, values, |value, _| value - first) / count;
        Self { count, mean, squares: sum_of(values, values, |value, _| (value - mean) * (value - mean)) }
    }
}

/// How two variables spread together.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct JointSpread {
    y: Spread,
    x: Spread,
    /// The sum of the products of their distances from their means.
    products: f64,
}

impl JointSpread {
    fn covariance(self, lost_freedom: f64) -> Option<f64> {
        Spread { squares: self.products, ..self.y }.variance(lost_freedom)
    }

    fn slope(self) -> Option<f64> {
        Some(self.covariance(POPULATION)? / self.x.variance(POPULATION)?)
    }

    fn if_any(self, value: f64) -> Option<f64> {
        (self.y.count > 0.0).then_some(value)
    }

    fn correlation(self) -> Option<f64> {
        self.if_any(self.products / (self.y.squares.sqrt() * self.x.squares.sqrt()))
    }
}

impl Fold<2> for JointSpread {
    type Value = f64;
    const NAME: &str = "joint spread";
    const EMPTY: Self = Self { y: Spread::EMPTY, x: Spread::EMPTY, products: 0.0 };

    #[inline(always)]
    fn of_row([y, x]: [f64; 2], weight: u64) -> Self {
        Self { y: Spread::of_row([y], weight), x: Spread::of_row([x], weight), products: 0.0 }
    }

    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        if other.y.count == 0.0 {
            return;
        }
        // With one count for both, the compiler divides once.
        self.x.count = self.y.count;
        let share = other.y.count / (self.y.count + other.y.count);
        let (y_distance, x_distance) = (other.y.mean - self.y.mean, other.x.mean - self.x.mean);
        self.products += other.products + y_distance * (self.y.count * share) * x_distance;
        self.y.merge(&other.y);
        self.x.merge(&Spread { count: other.y.count, ..other.x });
    }

    #[inline(always)]
    fn of_rows([ys, xs]: [&[f64]; 2]) -> Self {
        let (y, x) = (Spread::of_rows([ys]), Spread::of_rows([xs]));
        Self { y, x, products: sum_of(ys, xs, |y_value, x_value| (y_value - y.mean) * (x_value - x.mean)) }
    }
}

/// The sum of a `term` of each pair, in lanes that vectorise.
#[inline(always)]
fn sum_of(xs: &[f64], ys: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut lanes = [0.0; 8];
    for (xs, ys) in xs.chunks(8).zip(ys.chunks(8)) {
        lanes.iter_mut().zip(xs.iter().zip(ys)).for_each(|(lane, (&x, &y))| *lane += term(x, y));
    }
    lanes.iter().sum()
}
