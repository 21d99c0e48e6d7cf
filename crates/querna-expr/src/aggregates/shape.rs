//! Skewness and kurtosis, from the central moments, which merge by Pébay's formulas.

use bytemuck::{Pod, Zeroable};

use super::moments::bind;
use super::{Entry, Fold};
use crate::function::define;

pub(super) const ENTRIES: &[Entry] = &[
    define("skewness", "number", "The sample skewness.", |call| bind(call, Shape::skewness)),
    define("kurtosis", "number", "The sample's excess kurtosis.", |call| bind(call, Shape::sample_kurtosis)),
    define("kurtosis_pop", "number", "The population's excess kurtosis.", |call| bind(call, Shape::kurtosis)),
];

/// The sums of the second, third and fourth powers of the distances from the mean.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Shape {
    count: f64,
    mean: f64,
    squares: f64,
    cubes: f64,
    fourths: f64,
}

impl Shape {
    fn skewness(self) -> Option<f64> {
        let Self { count, squares, cubes, .. } = self;
        (count > 2.0 && squares != 0.0)
            .then(|| count * (count - 1.0).sqrt() / (count - 2.0) * cubes / squares.powf(1.5))
    }

    fn kurtosis(self) -> Option<f64> {
        (self.squares != 0.0).then(|| self.count * self.fourths / (self.squares * self.squares) - 3.0)
    }

    fn sample_kurtosis(self) -> Option<f64> {
        let (count, excess) = (self.count, self.kurtosis()?);
        (count > 3.0).then(|| (count - 1.0) * ((count + 1.0) * excess + 6.0) / ((count - 2.0) * (count - 3.0)))
    }
}

impl Fold<1> for Shape {
    type Value = f64;
    const NAME: &str = "shape";
    const EMPTY: Self = Self { count: 0.0, mean: 0.0, squares: 0.0, cubes: 0.0, fourths: 0.0 };

    fn of_row([value]: [f64; 1], weight: u64) -> Self {
        Self { count: weight as f64, mean: value, ..Self::EMPTY }
    }

    fn merge(&mut self, other: &Self) {
        if self.count == 0.0 || other.count == 0.0 {
            *self = if other.count == 0.0 { *self } else { *other };
            return;
        }
        let count = self.count + other.count;
        let (own, added, distance) = (self.count / count, other.count / count, other.mean - self.mean);
        let between = distance * distance * own * other.count;
        self.fourths += other.fourths
            + between * distance * distance * (own * own - own * added + added * added)
            + 6.0 * distance * distance * (own * own * other.squares + added * added * self.squares)
            + 4.0 * distance * (own * other.cubes - added * self.cubes);
        self.cubes += other.cubes
            + between * distance * (own - added)
            + 3.0 * distance * (own * other.squares - added * self.squares);
        self.squares += other.squares + between;
        self.mean += distance * added;
        self.count = count;
    }
}
