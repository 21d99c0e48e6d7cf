//! Distances between places on the Earth, and between lists of numbers.

use crate::Type::{self, *};
use crate::function::{Call, Definition, define};
use crate::list::Lists;
use crate::{Expr, Result, types};

/// The Earth's mean radius, in metres.
const EARTH_RADIUS: f64 = 6_371_008.8;

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "great_circle",
        "lat1, lon1, lat2, lon2",
        "The metres between two places given in degrees, on a sphere of radius 6,371,008.8 m.",
        |call| {
            call.takes(&[Float64, Float64, Float64, Float64])?.returns(Float64, |args| {
                let degrees = [0, 1, 2, 3].map(|position| args.get::<f64>(position));
                args.finish((0..args.rows).map(|row| great_circle(degrees.map(|angle| angle(row)))).collect())
            })
        },
    ),
    define("list_distance array_distance", "a, b", "The Euclidean distance between two lists of one length.", |call| {
        of_vectors(call, |a, b| Some(a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + (a - b) * (a - b)).sqrt()))
    }),
    define("list_cosine_similarity array_cosine_similarity", "a, b", "The cosine of the angle between them.", |call| {
        of_vectors(call, |a, b| (!a.is_empty()).then(|| (dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()).clamp(-1.0, 1.0)))
    }),
    define("list_cosine_distance", "a, b", "One minus that cosine.", |call| {
        Expr::call("-", vec![Expr::literal(1), Expr::call("list_cosine_similarity", call.args)?])
    }),
    define("list_inner_product list_dot_product", "a, b", "The sum of the items' products.", |call| {
        of_vectors(call, |a, b| Some(dot(a, b) + 0.0))
    }),
    define("list_negative_inner_product list_negative_dot_product", "a, b", "Its negative.", |call| {
        of_vectors(call, |a, b| Some(-(dot(a, b) + 0.0)))
    }),
];

/// The arctangent keeps its digits both for neighbours and for antipodes, as an arcsine or an arccosine would not.
fn great_circle([lat1, lon1, lat2, lon2]: [f64; 4]) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let cosines = lat1.to_radians().cos() * lat2.to_radians().cos();
    let near = haversine(lat2 - lat1) + cosines * haversine(lon2 - lon1);
    let far = haversine(lat2 + lat1) + cosines * haversine(180.0 - (lon2 - lon1));
    2.0 * EARTH_RADIUS * near.abs().sqrt().atan2(far.abs().sqrt())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// A function of two lists of numbers, whose result is a FLOAT if the items of both are.
fn of_vectors(call: Call, f: fn(&[f64], &[f64]) -> Option<f64>) -> Result<Expr> {
    let call = call.arity(2..=2)?;
    let items = [0, 1].map(|position| call.type_of(position).item());
    let is_vector = |position: usize| match &items[position] {
        Some(item) => item.is_numeric() || item.is_null(),
        None => call.type_of(position).is_null(),
    };
    if !is_vector(0) || !is_vector(1) {
        return Err(call.mismatch());
    }
    let result = call.convert_all(&Type::list(&Float64))?.fallible().returns(Float64, move |args| {
        let (a, b) = (Lists::of(&args.arrays[0])?, Lists::of(&args.arrays[1])?);
        let (a_items, b_items) = (types::values::<f64>(&a.items), types::values::<f64>(&b.items));
        args.each_or_null(|row| {
            let length = a.row(row).len();
            Ok(f(&a_items[a.vector(row, length)?], &b_items[b.vector(row, length)?]))
        })
    })?;
    if items == [Some(Float32), Some(Float32)] { result.cast(Float32) } else { Ok(result) }
}
