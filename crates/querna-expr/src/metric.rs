//! Recognises expressions that grow with the distance between two points, so that an index can find their least values.

use crate::types::is_stored_as_integer;
use crate::{Expr, Op, Type};

/// Where points lie, and so what their coordinates are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// One value that is stored as an integer.
    Integers,
    /// A DOUBLE for each dimension.
    Flat,
    /// A latitude and a longitude, as DOUBLEs.
    Sphere,
    /// One list of DOUBLEs.
    Lists,
}

/// A distance between the points of two sides.
#[derive(Clone, Debug)]
pub struct Metric {
    /// What kind of distance it is.
    pub space: Space,
    /// Each coordinate, on the first side and on the second.
    pub coordinates: Vec<[Expr; 2]>,
}

impl Metric {
    /// The distance that orders pairs as `measure` does, if there is one. `is_on` says whether an expression can be
    /// computed on the side with this number.
    pub fn of(measure: &Expr, is_on: impl Fn(usize, &Expr) -> bool) -> Option<Self> {
        let Self { space, mut coordinates } = distance(measure).filter(|_| !measure.is_volatile())?;
        let is_in_place = |[first, second]: &[Expr; 2]| is_on(0, first) && is_on(1, second);
        // Flat differences may each be written either way round, but a place on a sphere goes whole.
        let together = if space == Space::Sphere { 2 } else { 1 };
        for pairs in coordinates.chunks_mut(together).filter(|pairs| !pairs.iter().all(is_in_place)) {
            pairs.iter_mut().for_each(|pair| pair.reverse());
        }
        coordinates.iter().all(is_in_place).then_some(Self { space, coordinates })
    }
}

/// A function's name and arguments, seen through casts to floats, which never put two values in the other order.
fn call(expr: &Expr) -> Option<(&str, &[Expr])> {
    match (&expr.op, &expr.args[..]) {
        (Op::Call(function), args) => Some((function.name(), args)),
        (Op::Cast { .. }, [from]) if expr.data_type.is_floating() && from.data_type.is_numeric() => call(from),
        _ => None,
    }
}

fn constant(expr: &Expr) -> Option<f64> {
    expr.as_literal()?;
    expr.clone().cast(Type::Float64).ok()?.evaluate_constant().ok()?.as_f64()
}

fn distance(expr: &Expr) -> Option<Metric> {
    let is_positive = |expr: &Expr| constant(expr).is_some_and(|value| value > 0.0 && value.is_finite());
    let pair = |a: &Expr, b: &Expr| [a.clone(), b.clone()];
    let flat = |pairs: Vec<[&Expr; 2]>| match pairs[..] {
        [[a, b]] if is_stored_as_integer(&a.data_type.physical()) => {
            Some(Metric { space: Space::Integers, coordinates: vec![pair(a, b)] })
        }
        _ => {
            let real = |expr: &Expr| expr.clone().cast(Type::Float64).ok().filter(|_| expr.data_type.is_numeric());
            let coordinates = pairs.iter().map(|[a, b]| Some([real(a)?, real(b)?])).collect::<Option<_>>()?;
            Some(Metric { space: Space::Flat, coordinates })
        }
    };
    if let Some(pairs) = squares(expr) {
        return flat(pairs);
    }
    match call(expr)? {
        ("abs", [inner]) => flat(vec![difference(inner)?]),
        ("great_circle", [lat1, lon1, lat2, lon2]) => {
            Some(Metric { space: Space::Sphere, coordinates: vec![pair(lat1, lat2), pair(lon1, lon2)] })
        }
        ("list_distance", [a, b]) => Some(Metric { space: Space::Lists, coordinates: vec![pair(a, b)] }),
        ("sqrt", [inner]) => distance(inner),
        ("*" | "/" | "pow", [inner, scale]) | ("*", [scale, inner]) if is_positive(scale) => distance(inner),
        _ => None,
    }
}

/// The differences whose squares add up to an expression.
fn squares(expr: &Expr) -> Option<Vec<[&Expr; 2]>> {
    match call(expr)? {
        ("+", [a, b]) => Some([squares(a)?, squares(b)?].concat()),
        ("pow", [base, exponent]) if constant(exponent) == Some(2.0) => Some(vec![difference(base)?]),
        ("*", [a, b]) if a == b => Some(vec![difference(a)?]),
        _ => None,
    }
}

/// The two values of one type that an expression is the difference of, apart from its sign and its unit.
fn difference(expr: &Expr) -> Option<[&Expr; 2]> {
    match call(expr)? {
        ("-", [a, b]) if a.data_type == b.data_type && (a.data_type.is_numeric() || a.data_type.has_date()) => {
            Some([a, b])
        }
        ("abs" | "epoch", [inner]) => difference(inner),
        _ => None,
    }
}
