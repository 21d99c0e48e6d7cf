//! Variance, covariance and correlation.
//!
//! States hold sums of squared distances from the mean, never sums of squares, which would cancel. They are combined
//! by the formula of Chan, Golub and LeVeque, of which adding one row is a special case.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, FixedSizeListArray, Float64Array};
use arrow::datatypes::{DataType, Field, Float64Type};
use querna_expr::{AggregateFunction, Batch, Column};
use querna_source::Result;

use super::{Accumulator, take_states, values};
use crate::keys::Groups;

/// The moments of `N` variables, one or two.
#[derive(Clone, Copy)]
struct State<const N: usize> {
    count: f64,
    /// The sum of the products of the first and the last variable's distances from their means.
    products: f64,
    means: [f64; N],
    squares: [f64; N],
}

impl<const N: usize> State<N> {
    const EMPTY: Self = Self::of([0.0; N], 0.0);
    const WIDTH: usize = 2 + 2 * N;

    const fn of(values: [f64; N], count: f64) -> Self {
        Self { count, products: 0.0, means: values, squares: [0.0; N] }
    }

    /// Two passes over the rows, which need no division.
    fn of_rows(columns: [&[f64]; N]) -> Self {
        let count = columns[0].len() as f64;
        // Measuring from the first value makes the mean of equal values exact.
        let means = columns.map(|column| column[0] + sum_of(column, column, |value, _| value - column[0]) / count);
        let products = |a: usize, b: usize| sum_of(columns[a], columns[b], |x, y| (x - means[a]) * (y - means[b]));
        let squares = std::array::from_fn(|variable| products(variable, variable));
        Self { count, products: if N == 1 { squares[0] } else { products(0, N - 1) }, means, squares }
    }

    #[inline(always)]
    fn absorb(&mut self, other: &Self) {
        let count = self.count + other.count;
        let share = other.count / count;
        let distances: [f64; N] = std::array::from_fn(|variable| other.means[variable] - self.means[variable]);
        let weight = self.count * share;
        self.products += other.products + distances[0] * weight * distances[N - 1];
        for (variable, distance) in distances.into_iter().enumerate() {
            self.means[variable] += distance * share;
            self.squares[variable] += other.squares[variable] + distance * weight * distance;
        }
        self.count = count;
    }

    fn fields(self) -> impl Iterator<Item = f64> {
        [self.count, self.products].into_iter().chain(self.means).chain(self.squares)
    }

    fn read(states: &Column) -> Result<Vec<Self>> {
        let states = states.to_array()?;
        let fields = states.as_fixed_size_list().values().as_primitive::<Float64Type>().values();
        let from = |fields: &[f64], start: usize| std::array::from_fn(|variable| fields[start + variable]);
        let state = |fields: &[f64]| Self {
            count: fields[0],
            products: fields[1],
            means: from(fields, 2),
            squares: from(fields, 2 + N),
        };
        Ok(fields.chunks_exact(Self::WIDTH).map(state).collect())
    }
}

#[inline(always)]
fn sum_of(xs: &[f64], ys: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut lanes = [0.0; 8];
    for (xs, ys) in xs.chunks(8).zip(ys.chunks(8)) {
        lanes.iter_mut().zip(xs.iter().zip(ys)).for_each(|(lane, (&x, &y))| *lane += term(x, y));
    }
    lanes.iter().sum()
}

#[derive(Default)]
pub(super) struct Moments<const N: usize>(Vec<State<N>>);

impl<const N: usize> Accumulator for Moments<N> {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.0.resize(group_count, State::EMPTY);
        let (states, columns) = (&mut self.0[..], args.columns.iter().map(values::<f64>).collect::<Result<Vec<_>>>()?);
        let columns: [&[f64]; N] = std::array::from_fn(|variable| &columns[variable][..]);
        let row_of = |row: usize, count| State::of(columns.map(|column| column[row]), count);
        match (groups, &args.weights) {
            (_, Some(weights)) => groups.for_each(|group, row| states[group].absorb(&row_of(row, weights[row] as f64))),
            (Groups::Each(_) | Groups::Strips(_), _) => {
                groups.for_each(|group, row| states[group].absorb(&row_of(row, 1.0)))
            }
            (Groups::Runs(runs), _) => {
                for (group, rows) in runs {
                    states[*group as usize].absorb(&State::of_rows(columns.map(|column| &column[rows.clone()])));
                }
            }
        }
        Ok(())
    }

    fn merge(&mut self, groups: &Groups, group_count: usize, states: &Batch) -> Result<()> {
        self.0.resize(group_count, State::EMPTY);
        let others = State::<N>::read(&states.columns[0])?;
        groups.for_each(|group, row| {
            if others[row].count > 0.0 {
                self.0[group].absorb(&others[row]);
            }
        });
        Ok(())
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        let fields = take_states(&mut self.0, group_count, State::EMPTY).into_iter().flat_map(State::fields);
        let (field, fields) = (Field::new_list_field(DataType::Float64, false), Float64Array::from_iter_values(fields));
        Ok(Column::Flat(Arc::new(FixedSizeListArray::try_new(
            field.into(),
            State::<N>::WIDTH as i32,
            Arc::new(fields),
            None,
        )?)))
    }
}

pub(super) fn finish(function: AggregateFunction, states: &Column) -> Result<ArrayRef> {
    use AggregateFunction::*;
    let lost_freedom = if matches!(function, VarSamp | StddevSamp | CovarSamp) { 1.0 } else { 0.0 };
    let spread = |count: f64, products: f64| (count > lost_freedom).then(|| products / (count - lost_freedom));
    let single =
        || State::<1>::read(states).map(|states| states.into_iter().map(|state| spread(state.count, state.products)));
    let correlation = |State { count, products, squares: [x, y], .. }: State<2>| {
        (count > 0.0).then(|| products / (x.sqrt() * y.sqrt()))
    };
    Ok(Arc::new(match function {
        VarSamp | VarPop => single()?.collect::<Float64Array>(),
        StddevSamp | StddevPop => single()?.map(|variance| variance.map(f64::sqrt)).collect(),
        Corr => State::read(states)?.into_iter().map(correlation).collect(),
        _ => State::<2>::read(states)?.into_iter().map(|state| spread(state.count, state.products)).collect(),
    }))
}
