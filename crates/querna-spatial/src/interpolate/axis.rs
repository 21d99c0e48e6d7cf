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
        return axis.overlaps(&Axis::new(&coordinates.targets, coordinates, "onto")?);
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

    /// The index along the dimension of a node, or the node of an index.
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

    /// The edges of the cells, which lie halfway between the nodes.
    fn edges(&self) -> Result<Vec<f64>> {
        let (&[first, second, ..], &[.., before_last, last]) = (&self.nodes[..], &self.nodes[..]) else {
            let (name, owner) = (&self.coordinates.name, self.owner);
            return Err(invalid(format!("the coordinate '{name}' of {owner} has one value, so its cell has no size")));
        };
        let start = first - self.seam.unwrap_or(second - first) / 2.0;
        let end = last + self.seam.unwrap_or(last - before_last) / 2.0;
        let between = self.nodes.windows(2).map(|pair| pair[0].midpoint(pair[1]));
        let on_the_sphere = |edge: f64| match self.coordinates.kind {
            Kind::Latitude => edge.clamp(-90.0, 90.0),
            // Some grids repeat their first meridian at the end.
            Kind::Longitude => edge.min(start + FULL_CIRCLE),
            Kind::Plain => edge,
        };
        Ok([start].into_iter().chain(between).chain([end]).map(on_the_sphere).collect())
    }

    /// For each cell of `targets`, the cells of this that it overlaps, weighted by the size of what they share.
    fn overlaps(&self, targets: &Self) -> Result<Stencils> {
        let (edges, target_edges, kind) = (self.edges()?, targets.edges()?, self.coordinates.kind);
        let area_up_to = |edge: f64| if kind == Kind::Latitude { edge.to_radians().sin() } else { edge };
        let (mut stencils, mut pace) = (Stencils::new(1), Pace::default());
        for index in 0..targets.nodes.len() {
            pace.step();
            let target = targets.index(index) as usize;
            let (start, end) = (target_edges[target], target_edges[target + 1]);
            let turns = ((start - edges[0]) / FULL_CIRCLE).floor();
            let shifts = if kind == Kind::Longitude { &[turns, turns + 1.0][..] } else { &[0.0] };
            for shift in shifts.iter().map(|turns| turns * FULL_CIRCLE) {
                // Edges that are meant to be one must not leave a sliver, which would fill a gap with its neighbour.
                let sliver = self.rounding(start.abs().max(end.abs()) + shift.abs()).min((end - start) / 100.0);
                let (start, end) = (start - shift, end - shift);
                let first = edges.partition_point(|&edge| edge <= start).saturating_sub(1);
                for cell in (first..self.nodes.len()).take_while(|&cell| edges[cell] < end) {
                    let (low, high) = (edges[cell].max(start), edges[cell + 1].min(end));
                    if high - low > sliver.min((edges[cell + 1] - edges[cell]) / 100.0) {
                        stencils.add(&[self.index(cell)], area_up_to(high) - area_up_to(low));
                    }
                }
            }
            stencils.end_target();
        }
        Ok(stencils)
    }
}

/// The first index at which values stop going strictly the way that they began.
fn first_turn(values: &[f64]) -> Option<usize> {
    let ascends = values.first() < values.get(1);
    (1..values.len()).find(|&at| values[at - 1] == values[at] || (values[at - 1] < values[at]) != ascends)
}
