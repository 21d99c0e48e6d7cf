//! Columns as points, and an index that finds the nearest of them.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use querna_expr::types::storage;
use querna_expr::{Lists, Space, with_integer_storage};
use querna_source::{Error, Result};

use crate::kd_tree::{KdTree, Neighbours};

/// One point for each row, apart from those with a NULL coordinate.
pub struct Points {
    coordinates: Coordinates,
    dimensions: usize,
    rows: usize,
    nulls: Option<NullBuffer>,
}

enum Coordinates {
    Exact(Vec<i128>),
    /// Row by row.
    Real(Vec<f64>),
}

impl Points {
    /// `columns` are those of one side of a [`Metric`](querna_expr::Metric) in this space.
    pub fn new(space: Space, columns: &[ArrayRef]) -> Result<Self> {
        let rows = columns[0].len();
        let nulls = columns.iter().fold(None, |all, column| NullBuffer::union(all.as_ref(), column.nulls()));
        let reals = || columns.iter().map(|column| storage::<f64>(column)).collect::<Vec<_>>();
        let (dimensions, coordinates) = match space {
            Space::Integers => {
                fn widened<T: Copy + Into<i128>>(values: &[T]) -> Vec<i128> {
                    values.iter().map(|&value| value.into()).collect()
                }
                let values = with_integer_storage!(columns[0].data_type(), T => widened(&storage::<T>(&columns[0])), _ => {
                    return Err(Error::internal("an exact coordinate is not stored as integers"));
                });
                (1, Coordinates::Exact(values))
            }
            Space::Flat => {
                let columns = reals();
                let point = |row: usize| columns.iter().map(move |column| column[row]);
                (columns.len(), Coordinates::Real((0..rows).flat_map(point).collect()))
            }
            Space::Sphere => {
                let columns = reals();
                let point = |row: usize| unit_vector(columns[0][row], columns[1][row]);
                (3, Coordinates::Real((0..rows).flat_map(point).collect()))
            }
            Space::Lists => vectors(&columns[0])?,
        };
        Ok(Self { coordinates, dimensions, rows, nulls })
    }

    /// About the bytes that these and an index of them take.
    pub fn indexed_bytes(&self) -> usize {
        let coordinates = match &self.coordinates {
            Coordinates::Exact(values) => size_of_val(&values[..]),
            Coordinates::Real(values) => size_of_val(&values[..]),
        };
        3 * coordinates + 3 * self.rows * size_of::<usize>()
    }

    /// The straight distance between two of the points, each given with its row. It is NaN if either is NULL.
    pub(crate) fn distance((a, a_row): (&Self, usize), (b, b_row): (&Self, usize)) -> f64 {
        match (&a.coordinates, &b.coordinates) {
            (Coordinates::Real(first), Coordinates::Real(second)) if a.has(a_row) && b.has(b_row) => {
                let pairs = a.point(first, a_row).iter().zip(b.point(second, b_row));
                pairs.map(|(first, second)| (first - second).powi(2)).sum::<f64>().sqrt()
            }
            _ => f64::NAN,
        }
    }

    fn has(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    fn point<'a, T>(&self, coordinates: &'a [T], row: usize) -> &'a [T] {
        &coordinates[row * self.dimensions..][..self.dimensions]
    }
}

/// The straight line between two such vectors grows with the arc, so the nearest by one is the nearest by the other.
fn unit_vector(latitude: f64, longitude: f64) -> [f64; 3] {
    let ((up, out), (east, front)) = (latitude.to_radians().sin_cos(), longitude.to_radians().sin_cos());
    [out * front, out * east, up]
}

fn vectors(column: &ArrayRef) -> Result<(usize, Coordinates)> {
    let lists = Lists::of(column)?;
    let items = storage::<f64>(&lists.items);
    let dimensions = (0..column.len()).find(|&row| column.is_valid(row)).map_or(0, |row| lists.row(row).len());
    let mut coordinates = Vec::with_capacity(column.len() * dimensions);
    for row in 0..column.len() {
        if column.is_valid(row) {
            coordinates.extend_from_slice(&items[lists.vector(row, dimensions)?]);
        } else {
            coordinates.resize(coordinates.len() + dimensions, 0.0);
        }
    }
    Ok((dimensions, Coordinates::Real(coordinates)))
}

/// Finds the nearest of some points, without a visit to each.
pub struct PointIndex {
    /// Unless there is no point.
    tree: Option<Tree>,
    dimensions: usize,
}

enum Tree {
    Exact(KdTree<i128>),
    Real(KdTree<f64>),
}

impl PointIndex {
    /// Searches give the rows of `points` counted from `first_row`.
    pub fn new(points: &Points, first_row: usize) -> Self {
        let (rows, dimensions) = (Vec::from_iter((0..points.rows).filter(|&row| points.has(row))), points.dimensions);
        let tree = (!rows.is_empty()).then(|| match &points.coordinates {
            Coordinates::Exact(values) => Tree::Exact(KdTree::new(values, dimensions, rows, first_row)),
            Coordinates::Real(values) => Tree::Real(KdTree::new(values, dimensions, rows, first_row)),
        });
        Self { tree, dimensions }
    }

    /// About the bytes that each point takes while it is indexed, if it is made of this many columns of numbers.
    pub fn bytes_per_point(columns: usize) -> usize {
        3 * (columns + 2) * size_of::<f64>()
    }

    /// Adds to `found` the points that are nearer to one row of `queries` than those it has.
    pub fn search(&self, queries: &Points, row: usize, found: &mut Neighbours) -> Result<()> {
        match (&self.tree, &queries.coordinates) {
            _ if !queries.has(row) => {}
            (None, _) => {}
            _ if queries.dimensions != self.dimensions => {
                return Err(Lists::unequal_lengths(queries.dimensions, self.dimensions).into());
            }
            (Some(Tree::Exact(tree)), Coordinates::Exact(values)) => tree.search(queries.point(values, row), found),
            (Some(Tree::Real(tree)), Coordinates::Real(values)) => tree.search(queries.point(values, row), found),
            _ => return Err(Error::internal("points of two spaces were compared")),
        }
        Ok(())
    }
}
