//! A k-d tree, in which each node knows the box around its points.
//!
//! A search passes over a node whose box is no nearer than the worst neighbour so far. Ties go to the earlier row, and a
//! node also knows its first row, so that even a million copies of one point are not all visited.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;

use querna_expr::stop;

const LEAF_POINTS: usize = 16;

/// A number that orders as the distance that it stands for.
type Distance = u128;

pub(crate) trait Coordinate: Copy + PartialOrd {
    /// Between `point` and the one with the `other` coordinates.
    fn distance(point: &[Self], other: impl Iterator<Item = Self>) -> Distance;

    fn approximate(self) -> f64;
}

/// Points on a line, whose distances no rounding confuses.
impl Coordinate for i128 {
    fn distance(point: &[Self], mut other: impl Iterator<Item = Self>) -> Distance {
        other.next().map_or(0, |other| point[0].abs_diff(other))
    }

    fn approximate(self) -> f64 {
        self as f64
    }
}

/// As in SQL, NaN is farther than infinity.
impl Coordinate for f64 {
    fn distance(point: &[Self], other: impl Iterator<Item = Self>) -> Distance {
        let gaps = point.iter().zip(other).map(|(own, other)| own - other);
        // A square could overflow, or vanish.
        let distance: f64 = if point.len() == 1 { gaps.map(f64::abs).sum() } else { gaps.map(|gap| gap * gap).sum() };
        if distance.is_nan() { Distance::MAX } else { distance.abs().to_bits().into() }
    }

    fn approximate(self) -> f64 {
        self
    }
}

/// The nearest rows that searches have found for one point.
#[derive(Clone, Debug)]
pub struct Neighbours {
    wanted: usize,
    /// The worst is on top.
    best: BinaryHeap<(Distance, usize)>,
}

impl Neighbours {
    /// None yet, of at most `wanted`.
    pub fn new(wanted: usize) -> Self {
        Self { wanted, best: BinaryHeap::new() }
    }

    /// About the bytes that one holds when it is full.
    pub fn bytes(wanted: usize) -> usize {
        wanted.next_power_of_two().max(4).saturating_mul(size_of::<(Distance, usize)>()) + size_of::<Self>()
    }

    /// Takes out the rows, the nearest first.
    pub fn take_rows(&mut self) -> impl Iterator<Item = usize> + use<> {
        std::mem::take(&mut self.best).into_sorted_vec().into_iter().map(|(_, row)| row)
    }

    fn would_take(&self, candidate: (Distance, usize)) -> bool {
        self.best.len() < self.wanted || self.best.peek().is_some_and(|&worst| candidate < worst)
    }

    fn offer(&mut self, candidate: (Distance, usize)) {
        if self.best.len() < self.wanted {
            self.best.push(candidate);
        } else if let Some(mut worst) = self.best.peek_mut().filter(|worst| candidate < **worst) {
            *worst = candidate;
        }
    }
}

struct Node {
    /// Its part of `rows`.
    points: Range<usize>,
    first_row: usize,
    /// Its first child is the next node. A leaf has none.
    second_child: Option<usize>,
}

pub(crate) struct KdTree<T> {
    dimensions: usize,
    nodes: Vec<Node>,
    /// For each node, the least and the greatest coordinate along each dimension.
    boxes: Vec<[T; 2]>,
    /// The rows in the order of the leaves, and their coordinates.
    rows: Vec<usize>,
    coordinates: Vec<T>,
    /// Rows at no finite place, with their distance from any point that is at one. They ascend.
    strays: Vec<(Distance, usize)>,
}

impl<T: Coordinate> KdTree<T> {
    /// Indexes these `rows` of `coordinates`, in which each row has `dimensions` numbers. Searches give each row as its
    /// number plus `first_row`.
    pub(crate) fn new(coordinates: &[T], dimensions: usize, mut rows: Vec<usize>, first_row: usize) -> Self {
        let point = |row: usize| &coordinates[row * dimensions..][..dimensions];
        let has = |row: usize, test: fn(f64) -> bool| point(row).iter().any(|value| test(value.approximate()));
        let stray = |row| {
            let distance = if has(row, f64::is_nan) { Distance::MAX } else { f64::INFINITY.to_bits().into() };
            (distance, first_row + row)
        };
        let mut strays: Vec<_> = rows.extract_if(.., |row| has(*row, |value| !value.is_finite())).map(stray).collect();
        strays.sort_unstable();

        let (nodes, boxes) = Default::default();
        let mut tree = Self { dimensions, nodes, boxes, rows: Vec::new(), coordinates: Vec::new(), strays };
        if !rows.is_empty() {
            tree.divide(coordinates, &mut rows, 0);
        }
        tree.coordinates = rows.iter().flat_map(|&row| point(row)).copied().collect();
        tree.nodes.iter_mut().for_each(|node| node.first_row += first_row);
        tree.rows = rows.into_iter().map(|row| first_row + row).collect();
        tree
    }

    /// Adds the node of some rows, which come after `start` others, and halves them along their widest dimension.
    fn divide(&mut self, coordinates: &[T], rows: &mut [usize], start: usize) {
        stop::checkpoint();
        let (node, dimensions) = (self.nodes.len(), self.dimensions);
        let point = |row: usize| &coordinates[row * dimensions..][..dimensions];
        self.boxes.extend(point(rows[0]).iter().map(|&value| [value, value]));
        let sides = &mut self.boxes[node * dimensions..];
        for &row in &*rows {
            for ([least, greatest], &value) in sides.iter_mut().zip(point(row)) {
                *least = if value < *least { value } else { *least };
                *greatest = if value > *greatest { value } else { *greatest };
            }
        }
        let width = |&dimension: &usize| sides[dimension][1].approximate() - sides[dimension][0].approximate();
        let widest = (0..dimensions).max_by(|a, b| width(a).total_cmp(&width(b)));

        let first_row = rows.iter().copied().min().unwrap_or_default();
        self.nodes.push(Node { points: start..start + rows.len(), first_row, second_child: None });
        if rows.len() > LEAF_POINTS {
            let (key, half) = (|row: usize| (widest.map(|widest| point(row)[widest]), row), rows.len() / 2);
            rows.select_nth_unstable_by(half, |&a, &b| key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal));
            let (low, high) = rows.split_at_mut(half);
            self.divide(coordinates, low, start);
            self.nodes[node].second_child = Some(self.nodes.len());
            self.divide(coordinates, high, start + half);
        }
    }

    pub(crate) fn search(&self, point: &[T], found: &mut Neighbours) {
        if !self.nodes.is_empty() {
            self.visit(0, point, found);
        }
        self.strays.iter().take(found.wanted).for_each(|&stray| found.offer(stray));
    }

    fn visit(&self, node: usize, point: &[T], found: &mut Neighbours) {
        let Some(second) = self.nodes[node].second_child else {
            for place in self.nodes[node].points.clone() {
                let other = self.coordinates[place * self.dimensions..][..self.dimensions].iter().copied();
                found.offer((T::distance(point, other), self.rows[place]));
            }
            return;
        };
        let mut children = [node + 1, second].map(|child| (self.best_possible(child, point), child));
        children.sort_unstable();
        for (best_possible, child) in children {
            if found.would_take(best_possible) {
                self.visit(child, point, found);
            }
        }
    }

    fn best_possible(&self, node: usize, point: &[T]) -> (Distance, usize) {
        let sides = &self.boxes[node * self.dimensions..][..self.dimensions];
        let clamp = |(&[least, greatest], &value): (&[T; 2], &T)| match value {
            _ if value < least => least,
            _ if value > greatest => greatest,
            _ => value,
        };
        (T::distance(point, sides.iter().zip(point).map(clamp)), self.nodes[node].first_row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_finds_what_sorting_all_points_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (dimensions, count, spread) = (random.usize(1..4), random.usize(..300), random.i32(1..40));
            let wanted = random.choice([1, 1, 2, 3, 20, 400]).unwrap();
            let mut number = |may_stray: bool| match random.u8(..60) {
                0 if may_stray => f64::NAN,
                1 if may_stray => f64::NEG_INFINITY,
                _ => f64::from(random.i32(-spread..spread)) / 4.0,
            };
            let coordinates: Vec<_> = (0..count * dimensions).map(|_| number(true)).collect();
            let tree = KdTree::new(&coordinates, dimensions, (0..count).collect(), 7);
            for _ in 0..5 {
                let point: Vec<_> = (0..dimensions).map(|_| 2.0 * number(false)).collect();
                let squared = |other: &[f64]| point.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum::<f64>().abs();
                let mut all: Vec<_> = coordinates.chunks(dimensions).map(squared).zip(7_usize..).collect();
                all.sort_by(|a, b| a.0.total_cmp(&b.0));
                let mut found = Neighbours::new(wanted);
                tree.search(&point, &mut found);
                assert!(found.take_rows().eq(all.into_iter().map(|(_, row)| row).take(wanted)));
            }
        }
    }
}
