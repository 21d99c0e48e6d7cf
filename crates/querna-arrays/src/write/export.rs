//! What the columns and the options say of an export, before any row has come.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::interleave;
use arrow::datatypes::{Field, Schema};
use hashbrown::HashMap;
use querna_expr::{Column, Type};
use querna_source::{Error, Failure, Result, Source};

use super::encoding::{Encoding, refusal};
use super::key::{has_keys, keys};
use super::medium::Medium;
use super::scale::Guide;
use crate::error::quoted_list;
use crate::model::{Attributes, MAX_DIMENSIONS};
use crate::provenance::{ArrayRole, Provenance, source_of};
use crate::values;

pub(super) struct Export {
    pub medium: Medium,
    /// The name that errors give.
    pub path: PathBuf,
    /// One for each column.
    pub encodings: Vec<Encoding>,
    pub dimensions: Vec<Dimension>,
    /// The columns that become arrays on those.
    pub variables: Vec<usize>,
    /// Arrays that come whole from the dataset of `LIKE`.
    pub copied: Vec<(Encoding, ArrayRef)>,
    pub chunks: Option<Vec<u64>>,
    pub shards: Option<Vec<u64>>,
    /// Those of the file.
    pub attributes: Attributes,
}

pub(super) struct Dimension {
    pub column: usize,
    pub guide: Guide,
    pub bounds: Option<Bounds>,
    pub coordinate: CoordinateRule,
}

/// Whether a dimension's values are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CoordinateRule {
    Always,
    /// Its source had none.
    UnlessIndices,
    /// The store has them.
    Never,
}

/// The two edges of each cell along a dimension.
pub(super) struct Bounds {
    pub encoding: Encoding,
    /// For each file, the dimension's values and their edges.
    pub files: Vec<(ArrayRef, ArrayRef)>,
}

impl Bounds {
    /// Those of a dimension whose source has them.
    fn of(field: &Field, sources: &[Arc<dyn Source>], medium: Medium) -> Result<Option<Self>> {
        let Some((source, column)) = source_of(field, sources) else { return Ok(None) };
        let Some((own, edges)) = source.bounds(column)? else { return Ok(None) };
        let files = source.coordinates(column)?.into_iter().zip(edges).collect();
        Ok(Self::new(&own, field, files, medium))
    }

    /// `None` if the array `own` cannot be written beside its coordinate.
    pub fn new(own: &Field, coordinate: &Field, files: Vec<(ArrayRef, ArrayRef)>, medium: Medium) -> Option<Self> {
        let encoding = Encoding::new(own, Provenance::of(own), &Attributes::default(), medium).ok()?;
        let is_alike =
            encoding.given == Type::of(coordinate) || encoding.given.is_numeric() && Type::of(coordinate).is_numeric();
        (is_alike && encoding.provenance.dimensions.len() == 2).then_some(Self { encoding, files })
    }

    /// The edges of the cells that have these values, if all are known.
    pub fn edges_of(&self, values: &ArrayRef) -> Option<ArrayRef> {
        let known = self.files.iter().map(|(known, _)| values::strictly(known, values.data_type()));
        let (known, mut places): (Vec<_>, _) = (known.collect::<Option<_>>()?, HashMap::new());
        for (file, known) in known.iter().enumerate() {
            places.extend(
                keys(known).into_iter().enumerate().map(|(row, key)| (key, [(file, 2 * row), (file, 2 * row + 1)])),
            );
        }
        let picks: Vec<_> = keys(values).iter().map(|key| places.get(key).copied()).collect::<Option<_>>()?;
        let edges: Vec<&dyn Array> = self.files.iter().map(|(_, edges)| edges.as_ref()).collect();
        values::strictly(&interleave(&edges, picks.as_flattened()).ok()?, &self.encoding.given.physical())
    }
}

impl Export {
    /// An export with all dimensions ascending, and each array on them all.
    pub fn new(medium: Medium, path: &Path, mut encodings: Vec<Encoding>, dimensions: &[usize]) -> Result<Self> {
        for (column, encoding) in encodings.iter_mut().enumerate() {
            let own = dimensions.iter().position(|&dimension| dimension == column);
            if own.is_some() && !has_keys(&encoding.given.physical()) {
                return Err(
                    refusal(&encoding.name, format!("a dimension cannot be of the type {}", encoding.given)).into()
                );
            }
            encoding.axes = own.map_or_else(|| (0..dimensions.len()).collect(), |own| vec![own]);
        }
        let globals =
            dimensions.iter().map(|&column| &encodings[column].provenance.global).filter(|it| !it.0.is_empty());
        let mut globals: Vec<&Attributes> = globals.collect();
        // Dimensions of two datasets leave it open which one the export is about.
        globals
            .dedup_by(|a, b| a.0.iter().map(|it| (&it.name, &it.text)).eq(b.0.iter().map(|it| (&it.name, &it.text))));
        let ascending = |&column: &usize| Dimension {
            column,
            guide: Guide::Ascending,
            bounds: None,
            coordinate: CoordinateRule::Always,
        };
        Ok(Self {
            attributes: if let [only] = globals[..] { only.clone() } else { Attributes::default() },
            variables: (0..encodings.len()).filter(|column| !dimensions.contains(column)).collect(),
            dimensions: dimensions.iter().map(ascending).collect(),
            path: path.to_owned(),
            copied: Vec::new(),
            chunks: None,
            shards: None,
            medium,
            encodings,
        })
    }

    /// Gives each dimension the order and the bounds, and each array the dimensions, that it has in its source.
    pub fn follow_sources(&mut self, schema: &Schema, sources: &[Arc<dyn Source>]) -> Result<()> {
        for dimension in &mut self.dimensions {
            let (field, Encoding { provenance, given, .. }) =
                (schema.field(dimension.column), &self.encodings[dimension.column]);
            let mut files =
                source_of(field, sources).map_or(Ok(Vec::new()), |(source, column)| source.coordinates(column))?;
            files.retain(|values| *values.data_type() == given.physical());
            dimension.guide = if provenance.is_descending { Guide::Descending } else { Guide::of_files(&files) };
            if provenance.role == Some(ArrayRole::Indices) && provenance.attributes.0.is_empty() {
                dimension.coordinate = CoordinateRule::UnlessIndices;
            }
            if self.medium != Medium::Memory && provenance.attributes.get("bounds").is_some() {
                dimension.bounds = Bounds::of(field, sources, self.medium)?;
            }
        }
        for &column in &self.variables {
            let own = &self.encodings[column].provenance;
            let of_axis = |axis: usize| &self.encodings[self.dimensions[axis].column].provenance;
            let mut axes: Vec<usize> = (0..self.dimensions.len()).filter(|&axis| !own.lacks(of_axis(axis))).collect();
            if axes.len() < self.dimensions.len() && has_keys(&self.encodings[column].given.physical()) {
                axes.sort_by_key(|&axis| {
                    own.dimensions.iter().position(|name| of_axis(axis).dimensions.contains(name))
                });
                self.encodings[column].axes = axes;
            }
        }
        Ok(())
    }

    /// The column of a dimension.
    pub fn along(&self, axis: usize) -> &Encoding {
        &self.encodings[self.dimensions[axis].column]
    }

    /// The dimensions of a column whose values differ along one that it was expected to lack.
    pub fn widened(&self, column: usize) -> Result<Vec<usize>, Failure> {
        match &self.encodings[column] {
            Encoding { stored_chunks: None, .. } => Ok((0..self.dimensions.len()).collect()),
            Encoding { name, .. } => Err(refusal(name, "it varies along a dimension that it lacks in the store")),
        }
    }

    pub fn check_present(&self, axis: usize, values: &Column) -> Result<()> {
        if values.nulls().is_some_and(|nulls| nulls.null_count() > 0) {
            let name = &self.along(axis).name;
            return Err(
                self.misplaced(format!("the dimension '{name}' is NULL in some row, which therefore has no cell"))
            );
        }
        Ok(())
    }

    /// `cell` has the number and one value of each dimension.
    pub fn duplicate(&self, cell: &[(usize, ArrayRef)]) -> Error {
        let cell: Vec<String> = cell.iter().map(|(axis, value)| self.along(*axis).cell(value, 0)).collect();
        self.misplaced(format!("two rows are for the cell {}; aggregate them, or name more DIMS", cell.join(", ")))
    }

    /// With no file, it is the values that are at fault.
    fn misplaced(&self, message: String) -> Error {
        if self.medium == Medium::Memory {
            querna_expr::Error::Value(message).into()
        } else {
            Failure::invalid(message).into()
        }
    }
}

/// The columns that `DIMS` names.
pub(super) fn find_dimensions(schema: &Schema, dims: &[String]) -> Result<Vec<usize>, Failure> {
    let names: Vec<String> = schema.fields().iter().map(|field| field.name().to_lowercase()).collect();
    if let Some(repeated) = (0..names.len()).find(|&column| names[..column].contains(&names[column])) {
        return Err(Failure::invalid(format!("two columns are named '{}'; rename one with AS", names[repeated])));
    }
    let known = quoted_list(&schema.fields().iter().map(|field| field.name()).collect::<Vec<_>>());
    if dims.is_empty() {
        return Err(Failure::invalid(format!(
            "arrays need DIMS (...), the columns among {known} that say which cell a row is for"
        )));
    }
    if dims.len() > MAX_DIMENSIONS {
        return Err(Failure::invalid(format!("DIMS names more than {MAX_DIMENSIONS} columns")));
    }
    let mut dimensions = Vec::new();
    for name in dims {
        match names.iter().position(|known| *known == name.to_lowercase()) {
            None => return Err(Failure::invalid(format!("DIMS names '{name}', but the columns are {known}"))),
            Some(column) if dimensions.contains(&column) => {
                return Err(Failure::invalid(format!("DIMS names '{name}' twice")));
            }
            Some(column) => dimensions.push(column),
        }
    }
    Ok(dimensions)
}
