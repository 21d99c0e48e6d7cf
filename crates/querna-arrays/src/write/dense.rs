//! Arrays that are whole in memory, for a program that hands them to NumPy.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, Schema};
use parking_lot::Mutex;
use querna_source::{Cause, Result, Sink, Source};
use serde_json::json;

use super::GridSink;
use super::blueprint::Blueprint;
use super::canvas::{Canvas, strokes};
use super::encoding::Encoding;
use super::export::Export;
use super::layer::{Layer, LayerKind, zero};
use super::medium::Medium;
use super::writer::{Destination, Target};
use crate::model::Attributes;
use crate::provenance::{Provenance, to_json};

/// About what a cell takes whose type has no one width.
const VARIABLE_WIDTH: usize = 48;

/// The arrays that the rows of a result make.
pub struct DenseArrays {
    /// The cells of each, in C order. A float is NaN where any other value is NULL.
    pub arrays: Vec<(Field, ArrayRef)>,
    /// JSON with the `attributes` of all, and under `arrays` the `name`, `dims`, `shape`, `is_coordinate` and `attributes` of each.
    pub description: String,
}

/// Fails unless the process has room for so many bytes more.
type Admit = Box<dyn Fn(usize) -> Result<()> + Send>;

/// A sink that makes arrays on the columns at `dimensions`, and where those arrive once it has finished.
///
/// With `sources`, dimensions keep their order and arrays their dimensions. Without, the one ascend and the other have all.
pub fn dense_sink(
    schema: &Schema,
    dimensions: &[usize],
    sources: Option<&[Arc<dyn Source>]>,
    admit: Admit,
) -> Result<(Box<dyn Sink>, Receiver<DenseArrays>)> {
    let encoding = |field: &Arc<Field>| {
        let mut provenance = Provenance::of(field);
        // xarray shows these, since it does not apply them.
        provenance.attributes.0.extend(provenance.storage.0.iter().filter(|it| it.name.starts_with("valid_")).cloned());
        provenance.role.take_if(|_| sources.is_none());
        Encoding::new(field, provenance, &Attributes::default(), Medium::Memory)
    };
    let encodings = schema.fields().iter().map(encoding).collect::<Result<_, _>>()?;
    let mut export = Export::new(Medium::Memory, Path::new("arrays in memory"), encodings, dimensions)?;
    sources.map_or(Ok(()), |sources| export.follow_sources(schema, sources))?;
    let (sender, receiver) = channel();
    Ok((Box::new(GridSink::new(export, Box::new(Memory { admit, sender }))), receiver))
}

struct Memory {
    admit: Admit,
    sender: Sender<DenseArrays>,
}

struct MemoryTarget {
    canvases: Vec<Mutex<Canvas>>,
    sender: Sender<DenseArrays>,
}

impl Destination for Memory {
    fn declare(self: Box<Self>, blueprint: &Blueprint) -> Result<Box<dyn Target>> {
        let cells =
            |layer: &Layer| layer.tiling.shape.iter().fold(1usize, |cells, &len| cells.saturating_mul(len as usize));
        let bytes =
            |layer: &Layer| cells(layer).saturating_mul(layer.form.stored.primitive_width().unwrap_or(VARIABLE_WIDTH));
        (self.admit)(blueprint.layers.iter().map(bytes).fold(0, usize::saturating_add))?;
        let canvas = |layer: &Layer| {
            // Every chunk will be given, and pages of zeros cost nothing until then.
            let blank = if layer.form.stored.is_floating() { zero(&layer.form.stored)? } else { layer.fill.clone() };
            Ok(Mutex::new(Canvas::new(&blank, layer.marker.as_ref().unwrap_or(&layer.fill), cells(layer))))
        };
        Ok(Box::new(MemoryTarget {
            canvases: blueprint.layers.iter().map(canvas).collect::<Result<_>>()?,
            sender: self.sender,
        }))
    }
}

impl Target for MemoryTarget {
    fn put(&self, number: usize, layer: &Layer, position: &[u64], cells: ArrayRef) -> Result<(), Cause> {
        let shape = &layer.tiling.shape;
        let offsets = |(axis, side): (usize, &u64)| {
            let stride = shape[axis + 1..].iter().product::<u64>();
            let indices = position[axis] * side..(position[axis] + 1) * side;
            indices.map(|index| (index < shape[axis]).then_some((index * stride) as usize)).collect()
        };
        let strokes = strokes(&layer.tiling.chunk_shape.iter().enumerate().map(offsets).collect::<Vec<_>>());
        self.canvases[number].lock().paint(&cells, &strokes);
        Ok(())
    }

    fn commit(self: Box<Self>, blueprint: &Blueprint) -> Result<(), Cause> {
        let about = |layer: &Layer| {
            json!({
                "name": layer.name,
                "dims": blueprint.names(layer),
                "shape": layer.tiling.shape,
                "is_coordinate": layer.kind != LayerKind::Data,
                "attributes": to_json(&layer.attributes.0),
            })
        };
        let about: Vec<_> = blueprint.layers.iter().map(about).collect();
        let description = json!({"attributes": to_json(&blueprint.attributes.0), "arrays": about}).to_string();
        let array = |(layer, canvas): (&Layer, Mutex<Canvas>)| {
            Ok((layer.given.field(&layer.name), canvas.into_inner().finish()?))
        };
        let arrays = blueprint.layers.iter().zip(self.canvases).map(array).collect::<Result<_>>()?;
        // A receiver that is gone wants nothing.
        _ = self.sender.send(DenseArrays { arrays, description });
        Ok(())
    }
}
