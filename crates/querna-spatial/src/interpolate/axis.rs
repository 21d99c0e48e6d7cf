//! Weights along one dimension whose coordinate is monotonic.

use querna_expr::stop::Pace;
use querna_source::Result;

use super::coordinates::{Coordinates, Kind};
use super::stencils::Stencils;
use super::{Method, invalid};

const FULL_CIRCLE: f64 = 360.0;

/// Longitudes go round the Earth if the gap between their ends is no more than this many of their longest step.
const WIDEST_SEAM: f64 = 1.5;

/// The stencil of each target, along one dimension.
pub(super) fn stencils(coordinates: &Coordinates, method: Method) -> Result<Stencils> {
    let axis = Axis::new(&coordinates.source, coordinates, "the grid")?;
    if method == Method::Conservative {
        let targets = Axis::new(&coordinates.targets, coordinates, "onto")?;
        let [own_bounds, target_bounds] = &coordinates.bounds;
        let mut target_cells = targets.cells(target_bounds.as_deref())?;
        if targets.is_reversed {
            target_cells.reverse();
        }
        return Ok(axis.overlaps(&axis.cells(own_bounds.as_deref())?, &target_cells));
    }
    let (mut stencils, mut pace) = (Stencils::new(1), Pace::default());
    for &target in &coordinates.targets {
        pace.step();
        if let Some((below, above, share)) = axis.bracket(target) {
            // As in SciPy, the lower of two nodes that are equally near.
            let share = if method == Method::Nearest { f64::from(u8::from(share > 0.5)) } else { share };
            stencils.add(&[axis.index(below)], 1.0 - share);
            stencils.add(&[axis.index(above)], share);
        }
        stencils.end_target();
    }
    Ok(stencils)
}

struct Axis<'a> {
    /// The coordinate's values, ascending. There is at least one.
    nodes: Vec<f64>,
    is_reversed: bool,
    coordinates: &'a Coordinates,
    owner: &'static str,
    /// The gap from the last longitude to the first, if it is one more step.
    seam: Option<f64>,
}

impl<'a> Axis<'a> {
    fn new(values: &[f64], coordinates: &'a Coordinates, owner: &'static str) -> Result<Self> {
        let (name, is_longitude) = (&coordinates.name, coordinates.kind == Kind::Longitude);
        if let Some(index) = values.iter().position(|value| !value.is_finite()) {
            return Err(invalid(format!("the coordinate '{name}' of {owner} has no finite value at index {index}")));
        }
        let mut nodes = values.to_vec();
        if is_longitude && first_turn(&nodes).is_some() {
            // They may cross the meridian at which their numbering starts again.
            for node in 1..nodes.len() {
                nodes[node] -= ((nodes[node] - nodes[node - 1]) / FULL_CIRCLE).round() * FULL_CIRCLE;
            }
        }
        if let Some(index) = first_turn(&nodes) {
            let fault =
                format!("the coordinate '{name}' of {owner} is not monotonic: it repeats or turns at index {index}");
            return Err(invalid(fault));
        }
        let is_reversed = nodes.first() > nodes.last();
        if is_reversed {
            nodes.reverse();
        }
        let longest_step = nodes.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
        let gap = nodes[0] + FULL_CIRCLE - nodes[nodes.len() - 1];
        let seam = (is_longitude && gap > 0.0 && gap <= WIDEST_SEAM * longest_step).then_some(gap);
        Ok(Self { nodes, is_reversed, coordinates, owner, seam })
    }

    /// The index along the dimension of a node.
    fn index(&self, node: usize) -> u32 {
        (if self.is_reversed { self.nodes.len() - 1 - node } else { node }) as u32
    }

    /// About the error in a value of this size.
    fn rounding(&self, size: f64) -> f64 {
        size * if self.coordinates.is_single { f32::EPSILON.into() } else { f64::EPSILON }
    }

    /// The nodes on either side of a place, and its share of the way from the first to the second.
    fn bracket(&self, place: f64) -> Option<(usize, usize, f64)> {
        let (nodes, last) = (&self.nodes, self.nodes.len() - 1);
        let wraps = self.coordinates.kind == Kind::Longitude && !(nodes[0]..=nodes[last]).contains(&place);
        let place = if wraps { nodes[0] + (place - nodes[0]).rem_euclid(FULL_CIRCLE) } else { place };
        let is_at = |node: f64| match wraps {
            true => (node - place).abs() <= self.rounding(FULL_CIRCLE),
            false => node == place || self.coordinates.is_single && node as f32 == place as f32,
        };
        let above = nodes.partition_point(|&node| node < place);
        let on_node = (above.saturating_sub(1)..=above.min(last)).find(|&node| is_at(nodes[node]));
        match on_node.or((wraps && is_at(nodes[0] + FULL_CIRCLE)).then_some(0)) {
            Some(node) => Some((node, node, 0.0)),
            None if above == 0 => None,
            None if above > last => self.seam.map(|seam| (last, 0, (place - nodes[last]) / seam)),
            None => Some((above - 1, above, (place - nodes[above - 1]) / (nodes[above] - nodes[above - 1]))),
        }
    }

    /// Where each node's cell starts and ends. `bounds` has two for each index.
    fn cells(&self, bounds: Option<&[f64]>) -> Result<Vec<[f64; 2]>> {
        let mut cells = match bounds {
            Some(bounds) => self.bounded_cells(bounds)?,
            None => self.halfway_cells()?,
        };
        let start = cells[0][0];
        for edge in cells.as_flattened_mut() {
            *edge = match self.coordinates.kind {
                Kind::Latitude => edge.clamp(-90.0, 90.0),
                // Some grids repeat their first meridian at the end.
                Kind::Longitude => edge.min(start + FULL_CIRCLE),
                Kind::Plain => *edge,
            };
        }
        Ok(cells)
    }

    fn bounded_cells(&self, bounds: &[f64]) -> Result<Vec<[f64; 2]>> {
        let ordered = |[a, b]: [f64; 2]| if a < b { [a, b] } else { [b, a] };
        let cell = |(node, &centre): (usize, &f64)| {
            let [start, end] = ordered(bounds.as_chunks().0[self.index(node) as usize]);
            let is_numbered_otherwise = self.coordinates.kind == Kind::Longitude && !(start..=end).contains(&centre);
            let near = |edge: f64| edge - ((edge - centre) / FULL_CIRCLE).round() * FULL_CIRCLE;
            if is_numbered_otherwise { ordered([start, end].map(near)) } else { [start, end] }
        };
        let cells: Vec<_> = self.nodes.iter().enumerate().map(cell).collect();
        let follows = |before: &[f64; 2], after: &[f64; 2]| before[0] <= after[0] && before[1] <= after[1];
        if !cells.as_flattened().iter().all(|edge| edge.is_finite()) || !cells.is_sorted_by(follows) {
            let (name, owner) = (&self.coordinates.name, self.owner);
            return Err(invalid(format!(
                "the bounds of the coordinate '{name}' of {owner} are missing or out of order"
            )));
        }
        Ok(cells)
    }

    fn halfway_cells(&self) -> Result<Vec<[f64; 2]>> {
        let (&[first, second, ..], &[.., before_last, last]) = (&self.nodes[..], &self.nodes[..]) else {
            let (name, owner) = (&self.coordinates.name, self.owner);
            return Err(invalid(format!("the coordinate '{name}' of {owner} has one value, so its cell has no size")));
        };
        let start = first - self.seam.unwrap_or(second - first) / 2.0;
        let end = last + self.seam.unwrap_or(last - before_last) / 2.0;
        let between = self.nodes.windows(2).map(|pair| pair[0].midpoint(pair[1]));
        let edges: Vec<_> = [start].into_iter().chain(between).chain([end]).collect();
        Ok(edges.array_windows().copied().collect())
    }

    /// For each target, the `cells` of this that it overlaps, weighted by the size of what they share.
    fn overlaps(&self, cells: &[[f64; 2]], targets: &[[f64; 2]]) -> Stencils {
        let kind = self.coordinates.kind;
        let area_up_to = |edge: f64| if kind == Kind::Latitude { edge.to_radians().sin() } else { edge };
        let (mut stencils, mut pace) = (Stencils::new(1), Pace::default());
        for &[start, end] in targets {
            pace.step();
            let turns = ((start - cells[0][0]) / FULL_CIRCLE).floor();
            let shifts = if kind == Kind::Longitude { &[turns, turns + 1.0][..] } else { &[0.0] };
            for shift in shifts.iter().map(|turns| turns * FULL_CIRCLE) {
                // Edges that are meant to be one must not leave a sliver, which would fill a gap with its neighbour.
                let sliver = self.rounding(start.abs().max(end.abs()) + shift.abs()).min((end - start) / 100.0);
                let (start, end) = (start - shift, end - shift);
                let first = cells.partition_point(|cell| cell[1] <= start);
                for (node, &[low, high]) in (first..).zip(&cells[first..]).take_while(|(_, cell)| cell[0] < end) {
                    let (from, to) = (low.max(start), high.min(end));
                    if to - from > sliver.min((high - low) / 100.0) {
                        stencils.add(&[self.index(node)], area_up_to(to) - area_up_to(from));
                    }
                }
            }
            stencils.end_target();
        }
        stencils
    }
}

/// The first index at which values stop going strictly the way that they began.
fn first_turn(values: &[f64]) -> Option<usize> {
    let ascends = values.first() < values.get(1);
    (1..values.len()).find(|&at| values[at - 1] == values[at] || (values[at - 1] < values[at]) != ascends)
}
