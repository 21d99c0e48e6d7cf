//! `LIKE`: an export on the grid of another dataset.

use std::path::Path;

use arrow::datatypes::{Field, Schema};
use querna_expr::Type;
use querna_files::{Access, Location};
use querna_source::{Failure, InFile, Result};

use super::encoding::Encoding;
use super::export::{Bounds, CoordinateRule, Export};
use super::scale::Guide;
use crate::format::ArrayFormat;
use crate::model::Attributes;
use crate::provenance::{ArrayRole, Provenance};
use crate::table::{Member, Outline};

pub(super) fn open(path: &str, access: &Access) -> Result<Outline> {
    let path = Path::new(path);
    let location = Location::new(path, access).reading(path)?;
    location.check().reading(path)?;
    let format = match ArrayFormat::from_path(path) {
        Some(format) => format,
        None if ArrayFormat::is_zarr_store(&location)? => ArrayFormat::Zarr,
        None => ArrayFormat::Hdf5,
    };
    Outline::of(format, &location)
}

/// The dimensions of a dataset's main table that are among the columns.
pub(super) fn dims(template: &Outline, schema: &Schema) -> Vec<String> {
    let is_column = |name: &&String| schema.fields().iter().any(|field| field.name().eq_ignore_ascii_case(name));
    template.main.iter().map(|&at| &template.dimensions[at].0).filter(is_column).cloned().collect()
}

/// The dataset's coordinate or indices for a column that is a dimension. Its values must be of the same kind.
pub(super) fn coordinate<'a>(template: &'a Outline, field: &Field, owner: &str) -> Result<Option<&'a Member>, Failure> {
    let Some(member) = template.member(field.name()).filter(|member| member.provenance.is_dimension()) else {
        return Ok(None);
    };
    let (own, known) = (Type::of(field), Type::of(&member.field));
    let are_numbers = own.is_numeric() && known.is_numeric() && (own.is_integer() || !known.is_integer());
    if own != known && !are_numbers && !are_times_alike(&own, &known) {
        return Err(Failure::invalid(format!("'{}' is {own}, and in {owner} {known}; cast it", field.name())));
    }
    Ok(Some(member))
}

/// Whether both are times of one calendar.
pub(super) fn are_times_alike(own: &Type, known: &Type) -> bool {
    own.has_date() && known.has_date() && own.calendar() == known.calendar()
}

/// A column with the type that it is to be stored in, and described by the dataset as far as it says nothing itself.
pub(super) fn described(template: &Outline, field: &Field, is_dimension: bool) -> Result<(Field, Provenance), Failure> {
    let own = Provenance::of(field);
    if is_dimension {
        let known = coordinate(template, field, "the dataset of LIKE")?;
        return Ok(known.map_or((field.clone(), own), |known| {
            (Type::of(&known.field).field(field.name()), known.provenance.clone())
        }));
    }
    let Some(known) = template.member(field.name()).map(|member| member.provenance.clone()) else {
        return Ok((field.clone(), own));
    };
    let attributes = known.attributes.clone().with(&own.attributes);
    Ok((field.clone(), Provenance { attributes, ..if own.role.is_some() { own } else { known } }))
}

impl Export {
    /// Takes the coordinates, their bounds and the chunks from the dataset.
    pub(super) fn follow_template(&mut self, template: &Outline) -> Result<()> {
        // The export's axis for each of the dataset's dimensions.
        let mut axes = vec![None; template.dimensions.len()];
        for (axis, dimension) in self.dimensions.iter_mut().enumerate() {
            let name = &self.encodings[dimension.column].name;
            let Some(member) = template.member(name).filter(|member| member.provenance.is_dimension()) else {
                continue;
            };
            let values = template.values(member)?;
            let bounds = member.provenance.attributes.text("bounds").and_then(|name| template.member(name));
            dimension.bounds = match bounds
                .filter(|it| it.variable.as_ref().is_some_and(|it| it.array.shape() == [values.len() as u64, 2]))
            {
                Some(it) => {
                    Bounds::new(&it.field, &member.field, vec![(values.clone(), template.values(it)?)], self.medium)
                }
                None => None,
            };
            dimension.coordinate =
                if member.variable.is_some() { CoordinateRule::Always } else { CoordinateRule::UnlessIndices };
            dimension.guide = Guide::Fixed { values, owner: "the dataset of LIKE", needs_all: false };
            axes[member.dimensions[0]] = Some(axis);
        }
        let axes_of = |member: &Member| member.dimensions.iter().map(|&at| axes[at]).collect::<Option<Vec<usize>>>();

        for member in template.members.iter().filter(|it| it.provenance.role == Some(ArrayRole::Auxiliary)) {
            let Some(own) = axes_of(member).filter(|own| !own.is_empty()) else { continue };
            // A selection has a curved grid's latitudes only where it has rows.
            let column = self.encodings.iter().position(|column| column.name.eq_ignore_ascii_case(member.field.name()));
            if column.is_none_or(|column| self.variables.contains(&column)) {
                let encoding = match column {
                    Some(column) if self.encodings[column].given == Type::of(&member.field) => {
                        self.encodings[column].clone()
                    }
                    _ => Encoding::new(&member.field, member.provenance.clone(), &Attributes::default(), self.medium)?,
                };
                self.variables.retain(|&variable| Some(variable) != column);
                self.copied.push((Encoding { axes: own, fill: None, ..encoding }, template.values(member)?));
            }
        }

        let is_main =
            |member: &&Member| member.dimensions == template.main && member.provenance.role == Some(ArrayRole::Data);
        let main = template.members.iter().filter(is_main).find_map(|member| member.variable.as_ref());
        if let Some(main) = main.filter(|_| self.chunks.is_none()) {
            let side = |axis: usize| {
                Some(main.array.axes[template.main.iter().position(|&at| axes[at] == Some(axis))?].chunk_len)
            };
            self.chunks = (0..self.dimensions.len()).map(side).collect();
        }
        Ok(())
    }
}
