//! All that an export will have, once its rows have been seen: the dimensions, and the arrays with their chunks.

use arrow::array::{ArrayRef, new_null_array};
use querna_source::Result;

use super::attributes::{mend_references, name_coordinates};
use super::encoding::{Encoding, refusal};
use super::export::{CoordinateRule, Export};
use super::layer::{Findings, Layer, LayerKind};
use super::marker::Survey;
use super::medium::Medium;
use super::placement::Tiling;
use super::scale::{Guide, Scale};
use crate::model::{Attribute, Attributes, slab_shape};

/// A chunk that nothing else decides has at most this many cells: a megabyte or two.
const DEFAULT_CHUNK_CELLS: u64 = 1 << 18;

/// Nor much more text than this.
const DEFAULT_CHUNK_TEXT: u64 = 2 << 20;

pub(super) struct Blueprint {
    /// Those of `DIMS`, and then any that bounds have.
    pub extents: Vec<Extent>,
    pub layers: Vec<Layer>,
    /// The layers whose values are known, each with those from the start of its extents on.
    pub held: Vec<(usize, ArrayRef)>,
    pub attributes: Attributes,
}

pub(super) struct Extent {
    pub name: String,
    pub len: u64,
    /// The first index that is written.
    pub start: u64,
    /// Whether it is the dimension of NetCDF's records, or the one along which a store grows.
    pub grows: bool,
}

impl Blueprint {
    /// The layer that a column is written to, unless its values are held.
    pub fn layer_of(&self, column: usize) -> Option<usize> {
        self.layers.iter().position(|layer| layer.column == Some(column))
    }

    /// The names of a layer's dimensions.
    pub fn names(&self, layer: &Layer) -> Vec<&str> {
        layer.axes.iter().map(|&axis| self.extents[axis].name.as_str()).collect()
    }

    /// A dimension of two for the edges of cells, under a name that nothing else has.
    fn edge_axis(&mut self, name: &str, export: &Export) -> usize {
        let mut name = name.to_owned();
        while export.encodings.iter().any(|column| column.name.eq_ignore_ascii_case(&name)) {
            name.push('_');
        }
        self.extents.iter().position(|extent| extent.name == name).unwrap_or_else(|| {
            self.extents.push(Extent { name, len: 2, start: 0, grows: false });
            self.extents.len() - 1
        })
    }
}

/// Where the values of a layer are.
enum Values {
    Column(usize),
    Held(ArrayRef),
}

struct Draft<'a> {
    export: &'a Export,
    blueprint: Blueprint,
    /// Along each of `DIMS`.
    chunk_shape: Vec<u64>,
}

impl Export {
    /// `findings` has those of each column. `natural` is a shape of chunks that would cost least to write.
    pub(super) fn blueprint(
        &self,
        scales: &[Scale],
        findings: Vec<Findings>,
        natural: Option<Vec<u64>>,
    ) -> Result<Blueprint> {
        let extent = |(axis, scale): (usize, &Scale)| {
            let Encoding { name, given, provenance, .. } = self.along(axis);
            let has_records =
                self.medium == Medium::NetCdf && axis == 0 && (given.has_date() || provenance.is_unlimited);
            let grows = has_records || matches!(self.dimensions[axis].guide, Guide::After { .. });
            Extent { name: name.clone(), len: scale.len, start: scale.start, grows }
        };
        let extents: Vec<Extent> = scales.iter().enumerate().map(extent).collect();
        let chunk_shape =
            self.shards.clone().or(self.chunks.clone()).unwrap_or_else(|| default_chunks(&extents, natural));
        let blueprint =
            Blueprint { extents, layers: Vec::new(), held: Vec::new(), attributes: self.attributes.clone() };
        let mut draft = Draft { export: self, blueprint, chunk_shape };

        let is_used = |axis: usize| self.variables.iter().any(|&column| findings[column].axes.contains(&axis));
        let is_written = |&axis: &usize| match self.dimensions[axis].coordinate {
            CoordinateRule::Always => true,
            CoordinateRule::UnlessIndices => !scales[axis].are_indices || !is_used(axis),
            CoordinateRule::Never => false,
        };
        let written: Vec<usize> = (0..scales.len()).filter(is_written).collect();
        let mut findings: Vec<_> = findings.into_iter().map(Some).collect();
        let mut take =
            |column: usize| findings[column].take().unwrap_or_else(|| Findings::new(&self.encodings[column]));
        for axis in written {
            draft.add_coordinate(axis, &scales[axis], take(self.dimensions[axis].column))?;
        }
        for (encoding, values) in &self.copied {
            draft.add(encoding, LayerKind::Auxiliary, Findings::new(encoding), Values::Held(values.clone()))?;
        }
        for &column in &self.variables {
            let encoding = &self.encodings[column];
            draft.add(encoding, LayerKind::of(&encoding.provenance), take(column), Values::Column(column))?;
        }
        let mut blueprint = draft.blueprint;
        mend_references(&mut blueprint.layers);
        if self.medium != Medium::Memory {
            name_coordinates(&mut blueprint.layers, &mut blueprint.attributes);
        }
        Ok(blueprint)
    }
}

impl Draft<'_> {
    fn add_coordinate(&mut self, axis: usize, scale: &Scale, mut findings: Findings) -> Result<()> {
        let (export, dimension) = (self.export, &self.export.dimensions[axis]);
        let coordinate = export.along(axis);
        let Some(values) = &scale.values else {
            return self.add(coordinate, LayerKind::Coordinate, findings, Values::Column(dimension.column));
        };
        let is_free = |name: &str| !export.encodings.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        let bounds = dimension.bounds.as_ref().filter(|bounds| is_free(&bounds.encoding.name));
        let Some((bounds, edges)) = bounds.and_then(|bounds| Some((&bounds.encoding, bounds.edges_of(values)?))) else {
            if let Some(stored) = bounds.map(|bounds| &bounds.encoding).filter(|it| it.stored_chunks.is_some()) {
                return Err(refusal(&stored.name, "the source lacks the bounds of some cells").into());
            }
            return self.add(coordinate, LayerKind::Coordinate, findings, Values::Held(values.clone()));
        };
        let mut bounds = bounds.clone();
        bounds.axes = vec![axis, self.blueprint.edge_axis(&bounds.provenance.dimensions[1], export)];
        let mut own = Findings::new(&bounds);
        // CF has the bounds of times in the units of their coordinate, so both must fit one form.
        if coordinate.is_time() && bounds.stored_chunks.is_none() {
            bounds.forms = coordinate.forms.clone();
            coordinate.survey(&mut findings.surveys, values);
            coordinate.survey(&mut findings.surveys, &edges);
            own.surveys = findings.surveys.clone();
        }
        self.add(coordinate, LayerKind::Coordinate, findings, Values::Held(values.clone()))?;
        if let Some(layer) = self.blueprint.layers.last_mut() {
            layer.attributes.set(Attribute::of_text("bounds", &bounds.name));
        }
        self.add(&bounds, LayerKind::Bounds, own, Values::Held(edges))
    }

    fn add(&mut self, encoding: &Encoding, kind: LayerKind, mut findings: Findings, values: Values) -> Result<()> {
        let Self { export, blueprint, .. } = self;
        let shape: Vec<u64> = findings.axes.iter().map(|&axis| blueprint.extents[axis].len).collect();
        let lengths = || shape.iter().map(|&len| len.max(1));
        let mut chunk_shape = match (&encoding.stored_chunks, &values) {
            (Some(stored), _) => stored.clone(),
            (_, Values::Column(_)) if kind != LayerKind::Coordinate => {
                let sides = findings.axes.iter().map(|&axis| self.chunk_shape[axis]).collect();
                let mean_text =
                    findings.surveys.iter().map(Survey::mean_text).max().filter(|_| export.chunks.is_none());
                halved(sides, DEFAULT_CHUNK_TEXT.checked_div(mean_text.unwrap_or(0)).unwrap_or(u64::MAX))
            }
            _ => slab_shape(&shape, DEFAULT_CHUNK_CELLS),
        };
        if export.medium == Medium::NetCdf {
            // HDF5 does not allow a chunk to exceed an array that cannot grow.
            chunk_shape.iter_mut().zip(lengths()).for_each(|(side, len)| *side = len.min(*side));
        }
        let column = match values {
            Values::Column(column) => Some(column),
            Values::Held(values) => {
                if encoding.needs_survey(export.medium) || values.null_count() > 0 {
                    encoding.survey(&mut findings.surveys, &values);
                }
                blueprint.held.push((blueprint.layers.len(), values));
                None
            }
        };
        let grows = findings.axes.iter().any(|&axis| blueprint.extents[axis].grows);
        let is_stored = export.medium == Medium::Appended && !grows;
        findings.has_gaps &= !is_stored;
        let layer = Layer::new(encoding, kind, findings, Tiling::new(shape, chunk_shape)?, export.medium)?;
        let fill = if is_stored { new_null_array(&layer.form.stored, 1) } else { layer.fill.clone() };
        blueprint.layers.push(Layer { column, is_stored, fill, ..layer });
        Ok(())
    }
}

fn default_chunks(extents: &[Extent], natural: Option<Vec<u64>>) -> Vec<u64> {
    let shape: Vec<u64> = extents.iter().map(|extent| extent.len.max(1)).collect();
    if let Some(natural) = natural {
        return natural.into_iter().zip(shape).map(|(side, len)| side.clamp(1, len)).collect();
    }
    // CDO and NCO read one record after another.
    if extents[0].grows {
        return slab_shape(&shape, DEFAULT_CHUNK_CELLS);
    }
    halved(shape, DEFAULT_CHUNK_CELLS)
}

/// Halving the longest side leaves no direction of reading slow.
fn halved(mut shape: Vec<u64>, most_cells: u64) -> Vec<u64> {
    while shape.iter().fold(1u64, |cells, &side| cells.saturating_mul(side)) > most_cells.max(1) {
        if let Some(longest) = shape.iter_mut().rev().max() {
            *longest = longest.div_ceil(2);
        }
    }
    shape
}
