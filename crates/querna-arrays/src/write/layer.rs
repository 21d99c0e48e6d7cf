//! One array to be written: its form, and the values that stand for NULL and for no row.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, Int8Array, Int64Array, StringViewArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use querna_expr::Type;
use querna_source::{Failure, Result};

use super::canvas::Canvas;
use super::encoding::{Encoding, refusal};
use super::form::Form;
use super::marker::Survey;
use super::medium::{Medium, ZarrVersion};
use super::placement::Tiling;
use crate::cf::OWN_TYPE;
use crate::model::{Attribute, Attributes};
use crate::provenance::{ArrayRole, Provenance};

/// What has been learnt from all values of a column.
pub(super) struct Findings {
    /// The dimensions that it lies on.
    pub axes: Vec<usize>,
    /// One for each of its forms.
    pub surveys: Vec<Survey>,
    /// Whether some cell has no row.
    pub has_gaps: bool,
    /// If none has: the value of most cells, whose chunks will not be given.
    pub background: Option<ArrayRef>,
}

impl Findings {
    /// Those of a column with no values.
    pub fn new(encoding: &Encoding) -> Self {
        Self { axes: encoding.axes.clone(), surveys: encoding.surveys(), has_gaps: false, background: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LayerKind {
    /// That of its one dimension.
    Coordinate,
    Bounds,
    Auxiliary,
    Data,
}

impl LayerKind {
    /// That of a column which is not among the dimensions.
    pub fn of(provenance: &Provenance) -> Self {
        if provenance.is_dimension() || provenance.role == Some(ArrayRole::Auxiliary) {
            Self::Auxiliary
        } else {
            Self::Data
        }
    }
}

pub(super) struct Layer {
    pub name: String,
    /// The name of the array that it comes from.
    pub source_name: String,
    pub kind: LayerKind,
    pub given: Type,
    pub form: Form,
    /// All but the one that declares the marker, which each format spells in its own way.
    pub attributes: Attributes,
    pub axes: Vec<usize>,
    pub tiling: Tiling,
    /// The value of cells that are given none.
    pub fill: ArrayRef,
    /// The value that stands for NULL, if one is to be declared. xarray reads integers that have one as floats.
    pub marker: Option<ArrayRef>,
    /// What the cells of a chunk that is left out read as, if one may be.
    pub absent: Option<ArrayRef>,
    /// In bytes, the fill and the marker included.
    pub longest_text: usize,
    /// The column that it is written from, unless its values are in the blueprint.
    pub column: Option<usize>,
    /// Whether its store has it whole, so that it is only compared. Its fill is then NULL.
    pub is_stored: bool,
}

impl Layer {
    pub fn new(
        encoding: &Encoding,
        kind: LayerKind,
        mut findings: Findings,
        tiling: Tiling,
        medium: Medium,
    ) -> Result<Self> {
        let background = findings.background.take().or(encoding.fill.clone());
        background.iter().for_each(|value| encoding.survey(&mut findings.surveys, value));
        let has_bare_gaps = findings.has_gaps && background.is_none();

        let mut fitting = encoding.forms.iter().zip(findings.surveys).filter(|(_, survey)| !survey.is_unfit);
        let (mut form, mut survey, marker) = loop {
            let (form, survey) = fitting.next().ok_or_else(|| refusal(&encoding.name, &encoding.misfit))?;
            let is_marked = survey.has_nulls
                || has_bare_gaps
                || form.stored.is_floating() && matches!(kind, LayerKind::Data | LayerKind::Auxiliary)
                || medium == Medium::NetCdf && survey.has_default_fill(&form.stored);
            let marker = match (&form.marker, &form.stored) {
                (Some(declared), _) => Some(declared.clone()),
                (_, float) if float.is_floating() && is_marked => {
                    Some(cast(&Float64Array::from(vec![f64::NAN]), float)?)
                }
                (_, stored) if medium == Medium::Memory => Some(new_null_array(stored, 1)),
                _ if !is_marked => None,
                _ if encoding.stored_chunks.is_some() => Some(undeclared_marker(encoding, form)?),
                _ => Some(survey.marker(encoding, &form.stored)?),
            };
            // Only a plain form can be widened to make room for a marker.
            if form.is_plain() || marker.as_ref().is_none_or(|marker| *marker.data_type() == form.stored) {
                break (form.clone(), survey, marker);
            }
        };
        if let Some(marker) = &marker {
            form.stored = marker.data_type().clone();
            survey.add(marker);
        }

        let fill = match background.filter(|value| value.is_valid(0)).and_then(|value| form.encode(&value)) {
            Some(value) => value,
            None => marker.clone().map_or_else(|| zero(&form.stored), Ok)?,
        };
        let is_text = form.stored == DataType::Utf8View;
        let absent = match medium {
            // The NetCDF library takes the fill of fixed-length text for a pointer, and crashes.
            Medium::NetCdf if is_text => Some(zero(&form.stored)?),
            Medium::NetCdf | Medium::Zarr(ZarrVersion::Three) => Some(fill.clone()),
            // xarray takes this version's fill value for the marker.
            Medium::Zarr(ZarrVersion::Two) => marker.clone().filter(|_| !is_text),
            Medium::Appended | Medium::Memory => None,
        };
        let mut attributes = encoding.provenance.attributes.clone().with(&form.attributes);
        attributes.remove("_FillValue");
        if encoding.given == Type::Boolean && marker.is_some() && medium != Medium::Memory {
            // Under its own mark for booleans, xarray would read NULL as true.
            attributes.set(Attribute::of_text(OWN_TYPE, "boolean"));
        }
        Ok(Self {
            name: encoding.name.clone(),
            source_name: encoding.provenance.name.clone(),
            given: encoding.given.clone(),
            axes: findings.axes,
            longest_text: survey.longest_text,
            column: None,
            is_stored: false,
            kind,
            form,
            attributes,
            tiling,
            fill,
            marker,
            absent,
        })
    }

    /// Whether its bytes are all true or false.
    pub fn is_boolean(&self) -> bool {
        self.given == Type::Boolean && self.marker.is_none()
    }

    /// Converts values of the given type, which have been surveyed.
    pub fn store(&self, values: &ArrayRef) -> Result<ArrayRef, Failure> {
        self.form.encode(values).ok_or_else(|| refusal(&self.name, "its values changed while it was being written"))
    }

    /// A chunk of fill.
    pub fn canvas(&self) -> Canvas {
        Canvas::new(&self.fill, self.marker.as_ref().unwrap_or(&self.fill), self.tiling.chunk_cells() as usize)
    }

    /// The cells of the chunk at a position that lie in the array.
    pub fn cells_at(&self, position: &[u64]) -> Vec<Range<u64>> {
        let sides = self.tiling.shape.iter().zip(&self.tiling.chunk_shape).zip(position);
        sides.map(|((&len, side), index)| index * side..len.min((index + 1) * side)).collect()
    }
}

pub(super) fn zero(stored: &DataType) -> Result<ArrayRef> {
    Ok(match stored {
        DataType::Utf8View => Arc::new(StringViewArray::from(vec![""])),
        _ => cast(&Int8Array::from(vec![0]), stored)?,
    })
}

/// What reads as NULL in an array of a store that declares nothing for it: NumPy's "not a time".
fn undeclared_marker(encoding: &Encoding, form: &Form) -> Result<ArrayRef, Failure> {
    match form.stored {
        DataType::Int64 if encoding.is_time() => Ok(Arc::new(Int64Array::from(vec![i64::MIN]))),
        _ => Err(refusal(
            &encoding.name,
            "it has a NULL or a cell with no row, and in the store no _FillValue for those",
        )),
    }
}
