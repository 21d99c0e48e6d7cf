//! Bounds on an expression over all cells of a box, by interval arithmetic.
//!
//! A term of one axis is looked up in a table of its values, so it may be any function. Only what combines several axes
//! needs a rule, which its entry gives. Truth is 1 and falsehood 0.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use querna_expr::ranges::{RealRange, RealRule, scale};
use querna_expr::types::{is_stored_as_integer, values};
use querna_expr::{Comparison, Expr, Op, Type, with_integer_storage};

use super::axes::{Axes, Dependence};
use crate::indices::Indices;

/// Each level of a table has the bounds of this many entries of the level below.
const FANOUT: usize = 8;

pub(super) enum Bounds {
    Constant(RealRange),
    /// The indices along a dimension.
    Index(usize, Indices),
    Term(usize, Table, Rounding),
    Call(RealRule, Vec<Bounds>, Rounding),
    Compare(Comparison, Box<[Bounds; 2]>),
    /// The AND of terms if the flag is true, else their OR.
    Connect(bool, Vec<Bounds>),
    Not(Box<Bounds>),
}

/// How a type's values differ from the doubles that stand for them here.
#[derive(Clone, Copy)]
pub(super) enum Rounding {
    None,
    Single,
    Integer,
    Decimal,
}

impl Rounding {
    fn of(data_type: &Type) -> Option<Self> {
        Some(match data_type.physical() {
            DataType::Float64 | DataType::Boolean => Self::None,
            DataType::Float32 => Self::Single,
            _ if matches!(data_type, Type::Decimal(..)) => Self::Decimal,
            other if is_stored_as_integer(&other) => Self::Integer,
            _ => return None,
        })
    }

    #[inline]
    fn apply(self, range: RealRange) -> RealRange {
        const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
        match self {
            Self::None => range,
            Self::Single => range.rising(|value| f64::from(value as f32)),
            Self::Integer if -EXACT < range.low && range.high < EXACT => range,
            Self::Integer | Self::Decimal => range.widened(),
        }
    }
}

impl Bounds {
    /// `None` if some part of `expr` has no rule.
    pub fn of(axes: &Axes, expr: &Expr) -> Option<Self> {
        let rounding = Rounding::of(&expr.data_type)?;
        if let Some((at, _)) = expr.as_column().and_then(|it| axes.coordinate(it)).filter(|(_, it)| !it.are_listed) {
            return Some(Self::Index(at, axes.selection[at].clone()));
        }
        if let Dependence::Axis(at) = axes.dependence(expr) {
            return Some(Self::Term(at, Table::of(axes, at, expr)?, rounding));
        }
        let args = || expr.args.iter().map(|arg| Self::of(axes, arg)).collect::<Option<Vec<_>>>();
        let is_of_numbers = expr.data_type.is_numeric() && expr.args.iter().all(|arg| arg.data_type.is_numeric());
        Some(match &expr.op {
            Op::Literal(value) => Self::Constant(rounding.apply(RealRange::point(reals(value.array())?[0]))),
            Op::Call(function) if is_of_numbers => Self::Call(function.real_rule()?, args()?, rounding),
            Op::Cast { lenient: false } if is_of_numbers && keeps_value(&expr.args[0].data_type, &expr.data_type) => {
                Self::Call(|args| args[0], args()?, rounding)
            }
            Op::Compare(comparison) => Self::Compare(*comparison, args()?.try_into().ok()?),
            Op::And | Op::Or => Self::Connect(expr.op == Op::And, args()?),
            Op::Not => Self::Not(Box::new(args()?.pop()?)),
            _ => return None,
        })
    }

    /// The bounds over the box with these sides.
    pub fn over(&self, sides: &[Range<u64>]) -> RealRange {
        match self {
            Self::Constant(range) => *range,
            Self::Index(at, indices) => {
                let [low, high] = [sides[*at].start, sides[*at].end - 1].map(|rank| indices.nth(rank) as f64);
                Rounding::Integer.apply(RealRange::new(low, high))
            }
            Self::Term(at, table, rounding) => rounding.apply(table.over(&sides[*at])),
            Self::Call(rule, args, rounding) => rounding.apply(match &args[..] {
                [a] => rule(&[a.over(sides)]),
                [a, b] => rule(&[a.over(sides), b.over(sides)]),
                _ => RealRange::UNKNOWN,
            }),
            Self::Compare(comparison, args) => of_truth(args[0].over(sides).compare(*comparison, args[1].over(sides))),
            Self::Connect(neutral, terms) => {
                let mut whole = Some(*neutral);
                for term in terms {
                    match term.truth(sides) {
                        Some(truth) if truth != *neutral => return of_truth(Some(truth)),
                        truth => whole = whole.and(truth),
                    }
                }
                of_truth(whole)
            }
            Self::Not(condition) => of_truth(condition.truth(sides).map(|truth| !truth)),
        }
    }

    /// Whether a condition is true or false, if it is the same throughout the box.
    pub fn truth(&self, sides: &[Range<u64>]) -> Option<bool> {
        self.over(sides).only_value().map(|value| value == 1.0)
    }
}

fn of_truth(truth: Option<bool>) -> RealRange {
    truth.map_or(RealRange::UNKNOWN, |truth| RealRange::point(u8::from(truth).into()))
}

/// Whether a cast between numbers gives the same number, or the nearest float.
fn keeps_value(from: &Type, to: &Type) -> bool {
    to.is_floating() || scale(from).zip(scale(to)).is_some_and(|(from, to)| from <= to)
}

/// Doubles that order as the values do, with NaN for NULL.
fn reals(array: &ArrayRef) -> Option<Vec<f64>> {
    let data_type = array.data_type();
    let mut reals = match data_type.is_temporal() {
        true => with_integer_storage!(data_type, T => values::<T>(array).iter().map(|&it| it as f64).collect(), _ => {
            return None;
        }),
        false => values::<f64>(&cast(array, &DataType::Float64).ok()?).to_vec(),
    };
    array.nulls().into_iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| reals[row] = f64::NAN));
    Some(reals)
}

/// A term's value at each rank of its axis, and a tree of their bounds.
pub(super) struct Table {
    values: Vec<f64>,
    levels: Vec<Vec<RealRange>>,
}

impl Table {
    fn of(axes: &Axes, at: usize, term: &Expr) -> Option<Self> {
        let mut values = Vec::with_capacity(axes.selection[at].len() as usize);
        axes.tabulate(at, std::slice::from_ref(term), |arrays| reals(&arrays[0]).map(|reals| values.extend(reals)))?;
        let mut levels: Vec<Vec<_>> = vec![values.chunks(FANOUT).map(hull_of_values).collect()];
        while let Some(below) = levels.last().filter(|level| level.len() > FANOUT) {
            levels.push(below.chunks(FANOUT).map(hull).collect());
        }
        Some(Self { values, levels })
    }

    fn over(&self, side: &Range<u64>) -> RealRange {
        let (mut entries, mut all) = (side.start as usize..side.end as usize, RealRange::EMPTY);
        for height in 0..=self.levels.len() {
            let bounds = |entries: Range<usize>| match height {
                0 => hull_of_values(&self.values[entries]),
                _ => hull(&self.levels[height - 1][entries]),
            };
            let parents = entries.start.div_ceil(FANOUT)..entries.end / FANOUT;
            if parents.is_empty() || height == self.levels.len() {
                return all.hull(bounds(entries));
            }
            all =
                all.hull(bounds(entries.start..parents.start * FANOUT)).hull(bounds(parents.end * FANOUT..entries.end));
            entries = parents;
        }
        all
    }
}

fn hull_of_values(values: &[f64]) -> RealRange {
    values.iter().fold(RealRange::EMPTY, |all, &value| all.hull(RealRange::point(value)))
}

fn hull(ranges: &[RealRange]) -> RealRange {
    ranges.iter().copied().fold(RealRange::EMPTY, RealRange::hull)
}
