//! `APPEND`: more cells along one dimension of a Zarr store, in the forms and the chunks that it has.
//!
//! Only the chunks that get cells are written, and of the old ones only those at the end are read.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use querna_expr::Type;
use querna_files::{Amendment, Location, Output};
use querna_source::{Cause, Failure, InFile, Result};

use super::blueprint::Blueprint;
use super::canvas::{Canvas, Stroke, strokes};
use super::encoding::Encoding;
use super::export::{Bounds, CoordinateRule, Export, find_dimensions};
use super::form::Form;
use super::key::keys;
use super::layer::Layer;
use super::medium::Medium;
use super::scale::Guide;
use super::writer::{Destination, Target};
use super::{Inputs, like};
use crate::element::{Element, Integer};
use crate::error::quoted_list;
use crate::format::ArrayFormat;
use crate::model::{Array, Attributes};
use crate::provenance::Provenance;
use crate::table::{Member, Outline};
use crate::variable::{Reader, Variable};
use crate::zarr::{Encoder, GrowingStore};
use crate::{values, zarr};

const OWNER: &str = "the store";

/// A store that is locked for an append.
pub(super) struct Store {
    amendment: Box<dyn Amendment>,
    documents: GrowingStore,
    outline: Outline,
    /// The number of the dimension that grows.
    along: usize,
    path: Arc<Path>,
}

impl Store {
    pub fn open(output: &dyn Output, along: &str) -> Result<Self> {
        let path = output.name();
        let refused = |cause: &str| Failure::invalid(cause).writing(path);
        let is_store = |folder: Option<Location>| {
            folder.map_or(Ok(false), |folder| zarr::is_node_at(&folder).map_err(|fault| fault.in_file(path)))
        };
        let place = || output.location().writing(path);
        let no_store = || refused("APPEND adds to a Zarr store, and there is none; write it once without");
        if !is_store(place()?)? {
            return Err(no_store().into());
        } else if is_store(place()?.and_then(|store| store.parent()))? {
            return Err(refused("APPEND adds to the root of a store, and this lies within one").into());
        }
        let amendment = output.amendment().writing(path)?;
        let location = place()?.ok_or_else(no_store)?;
        let outline = Outline::of(ArrayFormat::Zarr, &location)?;
        let documents = GrowingStore::open(&location).map_err(|fault| fault.in_file(path))?;
        let found = outline.member(along).filter(|member| member.provenance.is_dimension());
        let along = found.map(|member| member.dimensions[0]).ok_or_else(|| {
            let known = quoted_list(&outline.dimensions.iter().map(|(name, _)| name).collect::<Vec<_>>());
            refused(&format!("APPEND names '{along}', but its dimensions are {known}"))
        })?;
        Ok(Self { amendment, documents, outline, along, path: path.into() })
    }

    /// The export that adds these columns. Unless `allows_gaps`, they must have all of the store's other coordinates.
    pub fn export(
        &self,
        schema: &Schema,
        dims: Option<Vec<String>>,
        allows_gaps: bool,
        inputs: Inputs,
    ) -> Result<Export> {
        let outline = &self.outline;
        let dimensions = find_dimensions(schema, &dims.unwrap_or_else(|| like::dims(outline, schema)))?;
        // The export's axis for each of the store's dimensions.
        let (mut axes, mut members) = (vec![None; outline.dimensions.len()], Vec::new());
        for (column, field) in schema.fields().iter().enumerate() {
            let axis = dimensions.iter().position(|&dimension| dimension == column);
            let (member, kind) = match axis {
                Some(_) => (like::coordinate(outline, field, OWNER).writing(&self.path)?, "dimension"),
                None => (outline.member(field.name()).filter(|it| !it.provenance.is_dimension()), "array"),
            };
            let member = member.ok_or_else(|| self.refusal(format!("it has no {kind} '{}'", field.name())))?;
            axis.into_iter().for_each(|axis| axes[member.dimensions[0]] = Some(axis));
            members.push(member);
        }
        let Some(growing) = axes[self.along] else {
            return Err(self.refusal(format!("DIMS lacks '{}'", outline.dimensions[self.along].0)).into());
        };

        let encoding = |(field, member): (&Arc<Field>, &&Member)| self.encoding(field, member);
        let encodings = schema.fields().iter().zip(&members).map(encoding).collect::<Result<_>>()?;
        let mut export = Export::new(Medium::Appended, &self.path, encodings, &dimensions)?;
        export.follow_sources(schema, inputs.sources)?;
        for &column in &export.variables {
            let own = members[column].dimensions.iter().map(|&at| axes[at].ok_or(&outline.dimensions[at].0));
            export.encodings[column].axes = own.collect::<Result<_, _>>().map_err(|lacking| {
                self.refusal(format!("its '{}' lies on '{lacking}', which DIMS lacks", members[column].field.name()))
            })?;
        }
        let mut grown = members.clone();
        for (axis, dimension) in export.dimensions.iter_mut().enumerate() {
            let (member, bounds) = (members[dimension.column], dimension.bounds.take());
            if axis != growing {
                let values = outline.values(member)?;
                dimension.guide = Guide::Fixed { values, owner: OWNER, needs_all: !allows_gaps };
                dimension.coordinate = CoordinateRule::Never;
                continue;
            }
            let values = member.variable.as_ref().map(|_| outline.values(member)).transpose()?;
            dimension.coordinate = if values.is_some() { CoordinateRule::Always } else { CoordinateRule::Never };
            dimension.guide = Guide::After { len: outline.dimensions[self.along].1, values };
            let stored = member.provenance.attributes.text("bounds").and_then(|name| outline.member(name));
            let has_two_edges = |it: &&Member| matches!(it.dimensions[..], [at, edge] if at == self.along && outline.dimensions[edge].1 == 2);
            if let Some((stored, bounds)) = stored.filter(has_two_edges).zip(bounds) {
                let encoding = self.encoding(&bounds.encoding.given.field(stored.field.name()), stored)?;
                dimension.bounds = Some(Bounds { encoding, files: bounds.files });
                grown.push(stored);
            }
        }
        let is_left_behind = |member: &&Member| {
            let grows = member.dimensions.contains(&self.along) || member.variable.is_none() && member.fault.is_some();
            grows && !grown.iter().any(|known| std::ptr::eq(*known, *member))
        };
        match outline.members.iter().find(is_left_behind) {
            Some(Member { fault: Some(fault), .. }) => Err(fault.clone().into()),
            Some(Member { field, .. }) => {
                Err(self.refusal(format!("the rows lack its '{}', which must grow too", field.name())).into())
            }
            None => Ok(export),
        }
    }

    /// How a column goes into one of the store's arrays.
    fn encoding(&self, field: &Field, member: &Member) -> Result<Encoding> {
        member.fault.clone().map_or(Ok(()), Err)?;
        let (name, own, known) = (member.field.name(), Type::of(field), Type::of(&member.field));
        let Some(variable) = &member.variable else {
            return Ok(Encoding::new(
                &member.field,
                member.provenance.clone(),
                &Attributes::default(),
                Medium::Appended,
            )?);
        };
        variable.check_readable()?;
        self.check_units(field, member)?;
        let is_double = matches!(own, Type::Decimal(..) | Type::WideDecimal(..))
            || own.is_floating() && variable.decoding.is_packed();
        let is_alike = match (&own, &known) {
            _ if member.provenance.is_dimension() || like::are_times_alike(&own, &known) => true,
            (_, Type::Float32 | Type::Float64) if is_double => known == Type::Float64 || variable.decoding.is_packed(),
            (Type::HugeInt, Type::Int64) | (Type::Uuid, Type::Text) => true,
            _ => own.computed() == known.computed(),
        };
        if !is_alike || known.is_nested() {
            return Err(self.refusal(format!("'{name}' is {own}, and in the store {known}; cast it")).into());
        }
        let encoder = self.documents.encoder(&variable.array.path).map_err(|fault| variable.array.error(fault))?;
        let units = variable.array.attributes.text("units").filter(|_| variable.decoding.is_time());
        Ok(Encoding {
            name: name.clone(),
            // A cast would drop what is finer than the store's times, where the check refuses it.
            given: if own.has_date() && !member.provenance.is_dimension() { own } else { known },
            forms: vec![Form::of_variable(variable)],
            misfit: match units {
                Some(units) => format!("a time does not fit the store's {} of {units}", variable.array.element),
                None => "a value does not fit the store's packing or range, or would read as NULL there".to_owned(),
            },
            fill: None,
            provenance: member.provenance.clone(),
            axes: Vec::new(),
            stored_chunks: Some(encoder.value_shape),
        })
    }

    fn check_units(&self, field: &Field, member: &Member) -> Result<()> {
        match [&Provenance::of(field), &member.provenance].map(|it| it.attributes.text("units")) {
            [Some(own), Some(known)] if own != known => {
                let name = field.name();
                Err(self
                    .refusal(format!(
                        "'{name}' is in '{own}', and in the store in '{known}'; convert it, if only by * 1"
                    ))
                    .into())
            }
            _ => Ok(()),
        }
    }

    fn refusal(&self, cause: String) -> Failure {
        Failure::invalid(cause).writing(&self.path)
    }
}

/// One of the store's arrays.
struct Stored {
    path: String,
    encoder: Encoder,
    /// Its axis that grows, and the length that it had.
    growth: Option<(usize, u64)>,
    /// Of the cells that new ones meet, as they are stored.
    reader: Reader,
    /// What its absent chunks hold.
    fill: ArrayRef,
}

struct AppendTarget {
    amendment: Box<dyn Amendment>,
    documents: GrowingStore,
    /// One for each layer.
    arrays: Vec<Stored>,
}

impl Destination for Store {
    fn declare(self: Box<Self>, blueprint: &Blueprint) -> Result<Box<dyn Target>> {
        let stored = |layer: &Layer| -> Result<Stored> {
            let variable = self.outline.member(&layer.name).and_then(|member| member.variable.as_ref());
            let variable = variable.ok_or_else(|| querna_source::Error::internal("a layer is not in the store"))?;
            let mut array = Array::clone(&variable.array);
            if let Element::Instant(order, _) | Element::Duration(order, _) = array.element {
                array.element = Element::Integer(Integer::new(8, order, true));
            }
            let encoder = self.documents.encoder(&array.path).map_err(|fault| array.error(fault))?;
            let growth =
                variable.dimensions.iter().position(|&at| at == self.along).map(|axis| (axis, array.axes[axis].len));
            let last = growth.map(|(axis, len)| (axis, len - len % encoder.value_shape[axis]));
            let is_met = |axis: usize, cells: Range<u64>| {
                last.is_none_or(|(growing, start)| axis != growing || cells.end > start)
            };
            let (path, fill) = (array.path.clone(), cast(&array.fill, &layer.form.stored)?);
            Ok(Stored { reader: Reader::within(&Variable::stored(array), &is_met)?, path, encoder, growth, fill })
        };
        let arrays = blueprint.layers.iter().map(stored).collect::<Result<_>>()?;
        Ok(Box::new(AppendTarget { amendment: self.amendment, documents: self.documents, arrays }))
    }
}

impl Stored {
    /// The new cells of a chunk, with the store's own over those within `sides`.
    fn merged(&self, layer: &Layer, position: &[u64], new: &ArrayRef, sides: &[Range<u64>]) -> Result<ArrayRef> {
        let mut canvas = Canvas::new(&layer.fill, &layer.fill, new.len());
        canvas.paint(new, &[Stroke { from: 0, to: 0, len: new.len(), step: 1 }]);
        let offsets =
            |(axis, side): (usize, &Range<u64>)| side.clone().map(layer.tiling.offset(position, axis)).collect();
        let old = cast(&self.reader.read(sides)?, &layer.form.stored)?;
        canvas.paint(&old, &strokes(&sides.iter().enumerate().map(offsets).collect::<Vec<_>>()));
        canvas.finish()
    }
}

impl Target for AppendTarget {
    fn put(&self, number: usize, layer: &Layer, position: &[u64], mut cells: ArrayRef) -> Result<(), Cause> {
        let (array, mut sides) = (&self.arrays[number], layer.cells_at(position));
        let Some((axis, len)) = array.growth else {
            let old = array.merged(layer, position, &cells, &sides)?;
            let mut pairs = keys(&cells).into_iter().zip(keys(&old)).enumerate();
            return match pairs.all(|(cell, (new, old))| new == old || cells.is_null(cell)) {
                true => Ok(()),
                false => {
                    Err(format!("'{}' differs from the store's, which an append cannot change", layer.name).into())
                }
            };
        };
        if sides[axis].start < len {
            sides[axis].end = len;
            cells = array.merged(layer, position, &cells, &sides)?;
        }
        // A chunk beyond the end may have been left by an append that was killed.
        let key = array.encoder.key(position);
        let can_be_absent = *cells.data_type() != DataType::Utf8View && values::are_all(&cells, &array.fill);
        if can_be_absent && !self.amendment.has(&key)? {
            return Ok(());
        }
        let bytes = array.encoder.encode(&cells, Some(&array.fill)).map_err(|fault| fault.within(&layer.name).0)?;
        Ok(self.amendment.put(&key, &bytes)?)
    }

    fn commit(self: Box<Self>, blueprint: &Blueprint) -> Result<(), Cause> {
        let has_grown =
            |(array, layer): &(&Stored, &Layer)| array.growth.is_some_and(|(axis, len)| layer.tiling.shape[axis] > len);
        let grown = self.arrays.iter().zip(&blueprint.layers).filter(has_grown);
        let shapes: Vec<_> = grown.map(|(array, layer)| (array.path.as_str(), &layer.tiling.shape[..])).collect();
        if shapes.is_empty() {
            return Ok(());
        }
        Ok(self.amendment.commit(&self.documents.resized(&shapes).map_err(|fault| fault.0)?)?)
    }
}
